/** What small operations read and write, in graphs that differ only in rows, history or types. */
import { beforeAll, describe, expect, it, vi } from "vitest";
import { Datasets } from "../../connectors/lance/datasets.js";
import { OpenFile } from "../../connectors/lance/format/pages/open-file.js";
import { LocalStore } from "../../connectors/objects/local-store.js";
import { newGraph, put, reopen } from "../support/graphs.js";
import { oneTestIn } from "../support/sample.js";

const itOnSample = oneTestIn(2);

const SCHEMA = "node Item { key: String @key  n: I32  note: String? }  edge Link: Item -> Item";
const PLAIN = { rows: 30_000, commits: 10, types: 2 };
const item = (index, n) => ({ type: "Item", data: { key: `k${index}`, n, note: `note ${(index * 7919) % 100_003}` } });

async function counted(call) {
  const spies = {
    objects: vi.spyOn(LocalStore.prototype, "read"),
    listings: vi.spyOn(LocalStore.prototype, "list"),
    writes: vi.spyOn(LocalStore.prototype, "create"),
    queries: vi.spyOn(Datasets.prototype, "read"),
    chunks: vi.spyOn(OpenFile.prototype, "read"),
  };
  await call();
  const counts = Object.fromEntries(Object.entries(spies).map(([name, { mock }]) => [name, mock.calls.length]));
  vi.restoreAllMocks();
  return counts;
}

async function costs({ rows, commits, types }) {
  const others = Array.from({ length: types - 2 }, (_, index) => `Other${index}`);
  const writer = await newGraph([SCHEMA, ...others.map((name) => `node ${name} { key: String @key }`)].join("\n"));
  const loaded = Array.from({ length: rows }, (_, index) => item(index, 0));
  let from = await put(writer, [...loaded, ...others.map((type) => ({ type, data: { key: "one" } }))]);
  for (let n = 1; n < commits; n++) from = await put(writer, [item(n % 50, n)]);
  const hundred = (shift) => Array.from({ length: 100 }, (_, step) => item((step * rows) / 100 + shift, -1));
  await put(writer, hundred(70), "merge", { branch: "draft", from: "main" });

  const found = {};
  for (const [index, heat] of ["cold", "warm"].entries()) {
    const measure = async (name, work) => {
      found[`${name}, ${heat}`] = await counted(async () => work(heat === "cold" ? await reopen(writer.uri) : writer));
    };
    await measure("one-row commit", (graph) => put(graph, [item(rows / 2 + 60, -1 - index)]));
    await measure("poll", async (graph) =>
      expect((await graph.poll({ start: `after:${from}` })).blocks).toHaveLength(1),
    );
    await measure("diff", async (graph) => expect((await graph.diff({ from, to: "main" })).changes).toHaveLength(1));
    await measure("100-row commit", async (graph) => (from = await put(graph, hundred(80 + index))));
    await measure("dry run", (graph) => graph.merge({ source: "draft", dry_run: true }));
  }
  return found;
}

let plain;
beforeAll(async () => (plain = await costs(PLAIN)));

describe("small operations", () => {
  it("never ask Lance, and read the table only for the rows that a commit names", () => {
    for (const [work, { queries, chunks, writes }] of Object.entries(plain)) {
      expect([work, queries, writes, chunks > 0]).toEqual([
        work,
        0,
        work.includes("commit") ? 2 : 0,
        work.includes("commit"),
      ]);
      expect(chunks, work).toBeLessThan(work.includes("100") ? 500 : 30);
    }
  });

  it("cost the same with 100 types as with 2", async () => {
    const wide = await costs({ ...PLAIN, types: 100 });
    for (const [work, { chunks, ...rest }] of Object.entries(wide)) {
      expect(plain[work], work).toMatchObject(rest);
      expect(chunks, work).toBeLessThanOrEqual(plain[work].chunks + 15);
    }
  });

  itOnSample("read no more of 600,000 rows than a chunk for each cell, beside the files' metadata", async () => {
    for (const [work, { chunks, ...rest }] of Object.entries(await costs({ ...PLAIN, rows: 600_000 }))) {
      expect(plain[work], work).toMatchObject(rest);
      const most =
        { "100-row commit, cold": 1100, "100-row commit, warm": 500 }[work] ?? (work.includes("commit") ? 30 : 0);
      expect(chunks, work).toBeLessThanOrEqual(most);
    }
  });

  // Thirty folds later, and as far from the last as the plain graph is from its start.
  itOnSample("add only the search for the head after a long history", async () => {
    for (const [work, { objects, queries, listings, writes }] of Object.entries(
      await costs({ ...PLAIN, commits: 972 }),
    )) {
      expect(plain[work], work).toMatchObject({ queries, listings, writes });
      expect(objects, work).toBeLessThanOrEqual(plain[work].objects + (work.includes("cold") ? 16 : 2));
    }
  });
});
