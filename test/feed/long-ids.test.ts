import { describe, expect, it } from "vitest";
import { compareIds } from "../../feed/changes/order.js";
import { commitChanges } from "../../feed/paging/commit-changes.js";
import { diff } from "../../feed/paging/diff.js";
import { readToken, writeToken } from "../../feed/paging/token.js";
import { Filter } from "../../feed/view/filter.js";
import { ColumnBuilder } from "../../feed/values/column-builder.js";
import { newGraph, put } from "../support/graphs.js";
import { MemorySource, nodeType, TEXT } from "../support/memory-source.js";
import { byUtf8, seeded, seeds } from "../support/random.js";
import { sized } from "../support/sample.js";
import { pollPage, snapshotRows } from "../support/subscriptions.js";
import { docs, newTable, range } from "../support/tables.js";

const TYPE = nodeType("a", "A");
const random = seeded(1);
const noise = (length: number) =>
  range(length)
    .map(() => random.pick([..."abcdefgh"]))
    .join("");
const numbered = (index: number) => String(index).padStart(6, "0");

/** Counts the rows and changes that a source hands out. Each call of the answer is the source as a new process has it. */
function counted(source) {
  const count = { read: 0 };
  async function* counting(batches) {
    for await (const batch of batches) {
      count.read += batch.length;
      yield batch;
    }
  }
  const fresh = () =>
    new Proxy(source, {
      get: (_, name) =>
        ({
          rows: (...args) => counting(source.rows(...args)),
          changes: async (...args) => {
            const changes = await source.changes(...args);
            return changes && counting(changes);
          },
        })[name] ?? source[name]?.bind(source),
    });
  return { count, fresh };
}

/** One commit that inserts the ids. It seeks by bisection and hands out one row at a time, so every row counts. */
function inserting(ids: string[]) {
  const source = new MemorySource([TYPE]);
  const commit = source.add([[TYPE, { placeholder: [] }]]);
  const sorted = ids.toSorted(byUtf8);
  const builder = new ColumnBuilder(TEXT);
  builder.append(null);
  const columns = [builder.finish()];
  source.rows = async function* ({ state }, floor) {
    if (state !== source.commits[1].pins[0].state) return;
    let [low, high] = [0, sorted.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (byUtf8(sorted[middle], floor) < 0) low = middle + 1;
      else high = middle;
    }
    for (; low < sorted.length; low++) yield [{ id: sorted[low], columns, at: 0 }];
  };
  return { commit, sorted, source, ...counted(source) };
}

async function paged(page: (token: string | undefined) => Promise<{ changes; next_page_token? }>) {
  const [ids, tokens] = [[], []];
  do {
    const { changes, next_page_token } = await page(tokens.at(-1));
    for (const change of changes) ids.push(change.id ?? JSON.parse(change).id);
    tokens.push(next_page_token);
  } while (tokens.at(-1) !== undefined);
  return { ids, tokens: tokens.slice(0, -1) };
}

describe("paging through ids with long common prefixes", () => {
  const COUNT = 2000;
  const [long, middle, last] = [noise(5000), noise(400), noise(700)];
  const SHAPES = {
    "330 characters": (n) => long.slice(0, 330) + numbered(n),
    "5000 characters": (n) => long + numbered(n),
    "characters of four bytes": (n) => `a${"😀".repeat(400)}${String.fromCodePoint(0x1f300 + n)}`,
    "characters that JSON escapes": (n) => "\u0001".repeat(900) + numbered(n),
    "several different prefixes": (n) => `${n % 3}${middle}${numbered(n)}`,
    "prefixes within prefixes": (n) => `${last}${n % 2}${middle}${n % 3}${last}${numbered(n)}`,
    "a prefix whose own starts are ids too": (n) => (n < 30 ? long.slice(0, 330 + 40 * n) : long + numbered(n)),
  };

  it.each(Object.entries(SHAPES))(
    "reads each change about once, also in a new process for each page: %s",
    async (_, idOf) => {
      const { commit, sorted, count, fresh } = inserting(range(COUNT).map(idOf));
      const cold = await paged((page_token) => commitChanges(fresh(), commit, { limit: 50, page_token }));
      expect(count.read).toBeLessThan(2 * COUNT);
      expect(cold.ids).toEqual(sorted);
      const source = fresh();
      expect(await paged((page_token) => commitChanges(source, commit, { limit: 50, page_token }))).toEqual(cold);
    },
  );

  it("reads each change about once when prefixes nest deeper than a token can tell", async () => {
    const { commit, sorted, count, fresh } = inserting(
      range(COUNT).map((n) => long.slice(0, 330 + 40 * (n % 100)) + numbered(n)),
    );
    const source = fresh();
    const { ids } = await paged((page_token) => commitChanges(source, commit, { limit: 50, page_token }));
    expect([ids, count.read < 1.2 * COUNT]).toEqual([sorted, true]);
  });

  it("goes on from a token without hops, as format 1 first had them, and passes over the ids only once", async () => {
    const { commit, count, fresh } = inserting(range(COUNT).map(SHAPES["330 characters"]));
    const page = (page_token) => commitChanges(fresh(), commit, { limit: 50, page_token });
    const { tokens } = await paged(page);
    const scope = { filter: new Filter({}) };
    const token = readToken(tokens[20], "commit", scope);
    const plain = writeToken("commit", scope, { ...token, place: { ...token.place, hops: undefined } });
    expect(JSON.parse(Buffer.from(plain, "base64url").subarray(0, -6).toString()).place).toHaveLength(4);
    count.read = 0;
    const rest = await paged((page_token = plain) => page(page_token));
    expect([rest.tokens, count.read < 1.2 * COUNT]).toEqual([tokens.slice(21), true]);
  });

  it.each(seeds(sized(12, 200)))("gives every id once, with tokens that fit (seed %i)", async (seed) => {
    const { below, pick } = seeded(seed);
    const part = () => pick(["a", "\u0001", "😀", "～", "😁"]).repeat(pick([1, 2, 7, 8, 15, 16, 40, 159, 319]));
    const ids = [pick(["\u0001".repeat(320), "x".repeat(318), "😀".repeat(160)])];
    while (ids.length < 80) ids.push((below(4) === 0 ? pick(ids) : ids.at(-1)) + part());
    const { commit, sorted, fresh } = inserting([...new Set(ids)]);
    const by = (limit) => paged((page_token) => commitChanges(fresh(), commit, { limit, page_token }));
    const [single, triple] = [await by(1), await by(3)];
    expect([single.ids, triple.ids]).toEqual([sorted, sorted]);
    expect(Math.max(...single.tokens.map(({ length }) => length))).toBeLessThanOrEqual(4096);
  });

  it("refuses a token whose hops lead nowhere", async () => {
    const { commit, fresh } = inserting(range(100).map(SHAPES["330 characters"]));
    const scope = { filter: new Filter({}) };
    const token = readToken((await commitChanges(fresh(), commit, { limit: 50 })).next_page_token, "commit", scope);
    const [hop] = token.place.hops;
    for (const hops of [
      [{ ...hop, digest: "other" }],
      [{ ...hop, tail: "z" }],
      [{ ...hop, shared: -1 }],
      range(9).map(() => hop),
    ]) {
      const page_token = writeToken("commit", scope, { ...token, place: { ...token.place, hops } });
      await expect(commitChanges(fresh(), commit, { page_token })).rejects.toThrow(/change cursor rejected/);
    }
  });

  const ROWS = sized(16_000, 120_000);
  const ids = range(ROWS).map(SHAPES["330 characters"]);
  const SOURCES = {
    graph: async () => {
      const graph = await newGraph("node A { key: String @key }");
      for (const keys of [["first"], ids])
        await put(
          graph,
          keys.map((key) => ({ type: "A", data: { key } })),
        );
      return graph.source;
    },
    table: async () => {
      const table = await newTable(docs(["first"]), { id: "text", text: "text" });
      await table.add(docs(ids));
      return (await table.open()).source;
    },
  };

  it.each(Object.entries(SOURCES))("is linear in a %s's polls, diffs and snapshots", async (_, open) => {
    const source = await open();
    const { count, fresh } = counted(source);
    const { id: to, depth } = (await source.head("main")).commit;
    const { id: from } = await source.ancestor((await source.head("main")).commit, depth - 1);
    const WAYS = {
      poll: async (page_token) => {
        const page = await pollPage(fresh(), page_token ? { page_token } : { start: `after:${from}` });
        return { ...page, changes: page.blocks[0].changes };
      },
      diff: (page_token) => diff(fresh(), { from, to, page_token }),
      snapshot: async (page_token) => {
        const { changes, end } = await snapshotRows(fresh(), { page_token });
        return { ...end, changes: changes.filter(({ id }) => id !== "first") };
      },
    };
    for (const [way, page] of Object.entries(WAYS)) {
      count.read = 0;
      const read = await paged(page);
      expect([way, read.ids.join() === ids.join(), count.read < 2.5 * ROWS]).toEqual([way, true, true]);
    }
  });
});

it("long ids are ordered by their UTF-8 bytes", () => {
  const ids = ["", "é", "～"].flatMap((start) =>
    ["", "a", "é", "～", "😀", "😁"].map((end) => start + "x".repeat(70) + end),
  );
  for (const a of ids) for (const b of ids) expect(Math.sign(compareIds(a, b))).toBe(byUtf8(a, b));
});
