import { setImmediate as otherWork } from "node:timers/promises";
import { beforeAll, describe, expect, it } from "vitest";
import { threadTask } from "../../connectors/threads/thread-pool.js";
import { pagesOf } from "../../feed/subscription.js";
import { BlockPrinter } from "../../src/cli/block-printer.js";
import { EventPrinter } from "../../src/cli/jobs/event-printer.js";
import { encodeEvents } from "../../src/cli/jobs/event-task.js";
import { newGraph, put } from "../support/graphs.js";
import { AWKWARD_IDS, seeded } from "../support/random.js";

const SCHEMA = `node Doc { key: String @key  text: String?  score: F64?  tags: [String]?  vector: Vector(64)? }
node Note { key: String @key  size: I32 }
edge Cites: Doc -> Doc { page: I32? }`;

const random = seeded(19);
const many = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const orNull = (value) => (random.chance(0.1) ? null : value);
const doc = (index) => ({
  type: "Doc",
  data: {
    key: `d${index}`,
    text: orNull(random.pick(AWKWARD_IDS) + "word ".repeat(1000 + random.below(500))),
    score: orNull(random.below(10 ** 6) / 64),
    tags: orNull(many(random.below(3), () => random.pick(AWKWARD_IDS))),
    vector: orNull(many(64, () => random.below(10 ** 6) / 10 ** 6)),
  },
});

async function pagesIn(graph, request) {
  const pages = [];
  for await (const page of pagesOf(graph.feed, { start: "beginning", ...request })) pages.push(page);
  return pages;
}

function plainText(pages) {
  const printer = new BlockPrinter("ndjson");
  return pages.map(({ blocks, cursor }) => printer.page(blocks, cursor === undefined).toString()).join("");
}

/** Each answer of the thread comes before the next page, or with `slow` only some of them. */
async function printed(pages, encode, { slow = false, failAt = Infinity } = {}) {
  const [texts, answers] = [[], []];
  const printer = new EventPrinter(
    async (bytes) => {
      await otherWork();
      if (texts.length === failAt) throw texts[texts.push(new Error("the disk is full")) - 1];
      texts.push(Buffer.from(bytes).toString());
    },
    (parcel) => answers[answers.push(encode(parcel)) - 1],
  );
  try {
    for (const [index, page] of pages.entries()) {
      await printer.page(page);
      await import("../../feed/encode/page-transport.js");
      if (!slow || answers.length === 1 || random.chance(0.5)) await Promise.allSettled(answers);
      if (page.cursor !== undefined && failAt === Infinity)
        expect(texts.join("").length).toBe(plainText(pages.slice(0, index + 1)).length);
    }
  } catch (error) {
    if (failAt === Infinity) throw error;
  }
  await printer.flush();
  return { texts, tasks: answers.length };
}

describe("a job's NDJSON", () => {
  const onThread = threadTask<typeof encodeEvents>("src/cli/jobs/event-task.js", "encodeEvents");
  let graph, wide;
  beforeAll(async () => {
    graph = await newGraph(SCHEMA);
    await put(graph, many(900, doc));
    await put(graph, [
      ...many(300, (index) => doc(2 * index)),
      ...many(20, (index) => ({ type: "Doc", id: `d${800 + index}`, op: "delete" })),
      ...many(30, (index) => ({ edge: "Cites", from: `d${index}`, to: "d0", data: { page: orNull(index) } })),
    ]);
    await put(
      graph,
      many(3000, (size) => ({ type: "Note", data: { key: `n${size}`, size } })),
    );
    wide = await pagesIn(graph, { limit: 70, changed: true, type: ["Doc", "Cites"] });
  });

  it.each([false, true])("has the same bytes when a thread encodes wide pages (slowly: %s)", async (slow) => {
    const { texts, tasks } = await printed(wide, onThread, { slow });
    expect(tasks).toBeGreaterThan(2);
    expect(texts.join("") === plainText(wide)).toBe(true);
  });

  it("starts no thread for a few wide rows, or for any number of narrow ones", async () => {
    const narrow = await pagesIn(graph, { limit: 1400, type: ["Note"] });
    for (const pages of [wide.slice(0, 5), many(10, () => narrow).flat()]) {
      const { texts, tasks } = await printed(pages, onThread);
      expect([tasks, texts.join("") === plainText(pages)]).toEqual([0, true]);
    }
  });

  it("is whole where no thread can start", async () => {
    const { texts } = await printed(wide, () => Promise.reject(new Error("no thread")));
    expect(texts.join("") === plainText(wide)).toBe(true);
  });

  it("prints nothing after a write that failed", async () => {
    const inPlace = async ({ value }) => encodeEvents(value).value;
    const { length } = (await printed(wide, inPlace)).texts;
    const { texts } = await printed(wide, inPlace, { failAt: length - 3 });
    expect(texts.at(-1)).toBeInstanceOf(Error);
  });
});
