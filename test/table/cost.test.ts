/** Cost is counted in the cells that are read, by Lance or without it, and the folders that are listed. */
import { randomBytes } from "node:crypto";
import { rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { afterEach, describe, expect, it, vi } from "vitest";
import { LocalVersions } from "../../connectors/lance/version-index.js";
import { VersionReader } from "../../connectors/lance/version-reader.js";
import { parseExact, replay, stateOf, textOf } from "../support/replay.js";
import { oneTestIn } from "../support/sample.js";
import { arrow, arrowTable, brief, docs, feedOf, lancedb, newTable, range } from "../support/tables.js";

const itOnSample = oneTestIn(2, 1);

afterEach(() => vi.restoreAllMocks());

/** Rows read, by column. */
async function reading(call) {
  const rows = {};
  const { read, direct } = VersionReader.prototype;
  const count = ({ columns }, batch) => {
    for (const { name } of columns) rows[name] = (rows[name] ?? 0) + batch.end - batch.start;
  };
  const directSpy = vi.spyOn(VersionReader.prototype, "direct").mockImplementation(async function (parts) {
    const batch = await direct.call(this, parts);
    if (batch !== undefined) count(this, batch);
    return batch;
  });
  const spy = vi.spyOn(VersionReader.prototype, "read").mockImplementation(async function* (...args) {
    for await (const batch of read.apply(this, args)) {
      count(this, batch);
      yield batch;
    }
  });
  const result = await call();
  spy.mockRestore();
  directSpy.mockRestore();
  return { rows, result };
}

const WIDE = { id: "int", text: "text", vec: "vec" };
const wide = (ids, text = "a") => ids.map((id) => ({ id, text, vec: [id, 1] }));

describe("a table's cost", () => {
  it("with include has no other column, but for one that a condition tests", async () => {
    const { upsert, open } = await newTable(wide(range(2000)), WIDE);
    await upsert(wide(range(500), "b"));
    const columnsOf = async (view) =>
      Object.keys((await reading(async () => feedOf(await open(), { start: "beginning", ...view }))).rows);
    expect(await columnsOf({ include: ["text"] })).toEqual(["id", "text"]);
    expect(await columnsOf({ include: ["id"] })).toEqual(["id"]);
    expect(await columnsOf({ include: ["id"], where: ['text = "b"'] })).toEqual(["id", "text"]);
  });

  it("with id has only the key of other rows", async () => {
    const { upsert, open } = await newTable(wide(range(2000)), WIDE);
    await upsert(wide(range(500), "b"));
    await upsert(wide(range(500, 1000), "c"));
    const { rows, result } = await reading(async () => feedOf(await open(), { start: "beginning", id: ["7"] }));
    expect([brief(result.changes), rows.text, rows.vec]).toEqual([["insert 7", "update 7"], 3, 3]);
  });

  it("follows the change, with one more look at the keys unless they are assumed unique", async () => {
    const { owner, upsert, open } = await newTable(docs(range(20_000)));
    await upsert(docs([5, 19_000, 30_000], "b"));
    await owner.delete("id = 7");
    const poll = async (options) =>
      (await reading(async () => feedOf(await open(options), { start: "after:v1" }))).rows;
    expect(await poll({ assume_unique_keys: true })).toEqual({ id: 6, text: 6 });
    expect(await poll({})).toEqual({ id: 9, text: 6 });
  });

  it("stops including a search for keys once that has cost as much as reading them all", async () => {
    const { add, open } = await newTable(docs(range(20_000)));
    for (const id of range(12, 20_000)) await add(docs([id]));
    await add(docs([777]));
    const table = await open();
    const searches = vi.spyOn(VersionReader.prototype, "matching");
    const { cursor } = await feedOf(table, { start: "after:v1", until: "v12" });
    expect(searches.mock.calls.length).toBeLessThan(6);
    searches.mockClear();
    const { rows, result } = await reading(() => table.poll({ cursor }));
    expect([rows.id < 10, searches.mock.calls.length, brief(result.blocks[0].changes)]).toEqual([
      true,
      0,
      ["insert 20011"],
    ]);
    await expect(table.poll({ cursor: result.cursor })).rejects.toThrow(/several rows with the key "777"/);
  });

  it("is nothing for a compaction, an index, a rename, a drop or a column of nulls", async () => {
    const { owner, add, open } = await newTable(wide(range(2000)), WIDE);
    await add(wide([2000]));
    await owner.optimize();
    await owner.createIndex("id", { config: lancedb.Index.btree() });
    await owner.alterColumns([{ path: "text", rename: "body" }]);
    await owner.dropColumns(["vec"]);
    await owner.addColumns([{ name: "note", valueSql: "CAST(NULL AS STRING)" }]);
    const { rows, result } = await reading(async () => feedOf(await open(), { start: "after:v2" }));
    expect([rows, result.changes, result.blocks.length]).toEqual([{}, [], 6]);
  });

  it("follows the change in a diff across a compaction", async () => {
    const { owner, upsert, open } = await newTable(docs(range(20_000)));
    await upsert(docs([1, 2], "b"));
    await owner.optimize();
    await upsert([...docs([2]), ...docs([3], "c")]);
    const { rows, result } = await reading(async () => (await open()).diff({ from: "v1", to: "main" }));
    expect([rows.text, brief(result.changes)]).toEqual([8, ["update 1", "update 3"]]);
  });

  it("lets a diff pass over duplicates that lie between its ends", async () => {
    const { owner, add, open } = await newTable(docs(range(20_000)));
    await add(docs([1], "twin"));
    await owner.optimize();
    await owner.delete("text = 'twin' OR id = 2");
    expect(brief((await (await open()).diff({ from: "v1", to: "main" })).changes)).toEqual(["delete 2"]);
  });

  it("leaves the other columns unread when one is written anew for a whole fragment", async () => {
    const { owner, open } = await newTable(wide(range(5000)), WIDE);
    await owner.createIndex("id", { config: lancedb.Index.btree() });
    await owner
      .mergeInsert("id")
      .whenMatchedUpdateAll()
      .execute(arrowTable({ id: "int", text: "text" }, docs([4], "b")));
    const { rows, result } = await reading(async () => (await open()).commitChanges("v3", {}));
    expect([rows.text > 5000, rows.vec, brief(result.changes)]).toEqual([true, 2, ["update 4"]]);
  });

  it("leaves an excluded column unread, also when it is backfilled", async () => {
    const { owner, open } = await newTable(docs(range(2000)));
    await owner.addColumns([{ name: "embedding", valueSql: "id * 2" }]);
    await owner.delete("id = 1");
    const { rows, result } = await reading(async () =>
      feedOf(await open(), { start: "after:v1", exclude: ["docs.embedding"] }),
    );
    expect([rows, brief(result.changes)]).toEqual([{ id: 1, text: 1 }, ["delete 1"]]);
  });

  itOnSample("is one pass for any number of pages, through a sort that spills", async () => {
    const count = 40_000;
    const rowsOf = (mark) =>
      new arrow.Table({
        id: arrow.vectorFromArray(
          range(count).map((n) => (n * 7919) % count),
          new arrow.Int32(),
        ),
        text: arrow.vectorFromArray(
          range(count).map((n) => `${n % 4 === 0 ? mark : ""}${n}`.padEnd(500)),
          new arrow.Utf8(),
        ),
      });
    const { owner, open } = await newTable(docs([0]));
    await owner.add(rowsOf("a"), { mode: "overwrite" });
    const table = await open();
    const before = stateOf(await textOf(await table.export({})));
    await owner.add(rowsOf("b").slice(1), { mode: "overwrite" });
    const { rows, result } = await reading(() => feedOf(table, { start: "after:v2", limit: 500 }));
    expect([rows.text, result.pages, result.changes.length]).toEqual([2 * count - 1, 20, count / 4]);
    expect(replay(before, result.changes.map(parseExact))).toEqual(stateOf(await textOf(await table.export({}))));
  });

  itOnSample("takes large rows a few at a time, also after small ones", async () => {
    const { add, open } = await newTable(docs(range(3000)));
    await add(range(300, 3000).map((id) => ({ id, text: randomBytes(50_000).toString("hex") })));
    const limits = vi.spyOn(lancedb.Query.prototype, "limit");
    await textOf(await (await open()).export({}));
    const windows = limits.mock.calls.map(([rows]) => rows);
    expect([windows[0] < 3200, Math.max(...windows.slice(1)) < 200]).toEqual([true, true]);
  });

  it("reads a compaction that first stores a struct, which can change its nulls", async () => {
    const { owner, add, open } = await newTable(docs([1]));
    await add(docs([2]));
    await owner.addColumns(
      new arrow.Schema([new arrow.Field("s", new arrow.Struct([new arrow.Field("a", new arrow.Int32(), true)]), true)]),
    );
    await owner.optimize();
    expect((await reading(async () => feedOf(await open(), { start: "after:v3" }))).rows.s).toBe(4);
  });

  it("is no listing for a version that is named and there, unless the table was made again", async () => {
    const { db, root, add } = await newTable(docs([1]));
    const upheaval = vi.fn();
    const folder = new LocalVersions(`${root}/_versions`, upheaval);
    const listings = vi.spyOn(folder, "all");
    const reaches = (version) => [folder.reaches(version), listings.mock.calls.length, upheaval.mock.calls.length];
    expect(reaches(1)).toEqual([true, 1, 0]);
    await add(docs([2]));
    expect([2, 1, 3].map(reaches)).toEqual([
      [true, 1, 0],
      [true, 1, 0],
      [false, 2, 0],
    ]);
    rmSync(root, { recursive: true });
    await (await newTable(docs([1]), undefined, { db })).add(docs([2]));
    expect(reaches(1)).toEqual([true, 3, 1]);
  });

  it("is no new listing while nothing changes", async () => {
    const { root, add } = await newTable(docs([1]));
    const folder = new LocalVersions(`${root}/_versions`, () => undefined);
    const now = vi.spyOn(performance, "now");
    const at = (milliseconds) => now.mockReturnValue(milliseconds) && folder.all();
    await sleep(30);
    const [early, unsettled, settled, idle, stale] = [0, 10, 40, 900, 1100].map(at);
    expect([unsettled === early, settled === unsettled, idle === settled, stale === idle]).toEqual([
      false,
      false,
      true,
      false,
    ]);
    await add(docs([2]));
    expect(at(1101)).toEqual([1, 2]);
  });
});
