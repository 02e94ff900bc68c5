/** Which of a table's versions are read without Lance, and that it makes no difference. */
import { cpSync, readdirSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterEach, describe, expect, it, vi } from "vitest";
import { onDecline } from "../../connectors/lance/declines.js";
import * as dataFile from "../../connectors/lance/format/pages/data-file.js";
import { TableHandles } from "../../connectors/lance/table-handles.js";
import { VersionReader } from "../../connectors/lance/version-reader.js";
import { Malformed } from "../../feed/malformed.js";
import { LocalTable } from "../../src/api/local-table.js";
import { PinRows } from "../../src/table/pin-rows.js";
import { describeWithPylance, pylance } from "../rig/pylance.js";
import { tempFolder } from "../support/folders.js";
import { arrowTable, brief, docs, feedOf, lancedb, newTable, range } from "../support/tables.js";
import { CASES } from "./type-cases.js";

afterEach(() => vi.restoreAllMocks());

/** The feed, which must be the one that Lance gives, and whether Lance was asked. */
async function bothWays(open, request) {
  const feed = async () => (await feedOf(await open({ assume_unique_keys: true }), request)).blocks;
  const opens = vi.spyOn(TableHandles.prototype, "open");
  const blocks = await feed();
  const askedLance = opens.mock.calls.length > 0;
  vi.spyOn(VersionReader.prototype, "direct").mockResolvedValue(undefined);
  expect(blocks).toEqual(await feed());
  vi.restoreAllMocks();
  return { askedLance, changes: blocks.flatMap(({ changes }) => brief(changes)) };
}

it("announces why it declines, and tells a fault of its own from a file's", async () => {
  const heard = [];
  onDecline(({ reason, unexpected }) => heard.push([reason, unexpected?.name]));
  const { upsert, open } = await newTable(docs([1]));
  await upsert(docs([1], "b"));
  const read = async () => brief((await feedOf(await open(), { start: "after:v1" })).blocks[0].changes);
  for (const error of [new Malformed("an encoding is not known"), new TypeError("a bug")]) {
    vi.spyOn(dataFile, "withDataFile").mockImplementationOnce(() => {
      throw error;
    });
    expect(await read()).toEqual(["update 1"]);
  }
  expect(heard).toEqual([
    ["an encoding is not known", undefined],
    ["unexpected", "TypeError"],
  ]);
});

describe("a small version", () => {
  it("needs no Lance, also with columns that were added, dropped, cast or written anew", async () => {
    const { owner, upsert, open } = await newTable(docs(range(50)));
    await upsert(docs([3, 50], "b"));
    await owner.addColumns([{ name: "note", valueSql: "CAST(NULL AS STRING)" }]);
    await owner.delete("id IN (4, 50)");
    await owner.addColumns([{ name: "twice", valueSql: "id * 2" }]);
    await owner.createIndex("id", { config: lancedb.Index.btree() });
    await owner
      .mergeInsert("id")
      .whenMatchedUpdateAll()
      .execute(arrowTable({ id: "int", text: "text" }, docs([5], "c")));
    await owner.alterColumns([{ path: "twice", dataType: "int64" }]);
    await owner.dropColumns(["text"]);
    await owner.update({ where: "id = 5", values: { note: "é" } });
    const { askedLance, changes } = await bothWays(open, { start: "after:v1" });
    expect([askedLance, changes.slice(0, 4), changes.at(-1)]).toEqual([
      false,
      ["update 3", "insert 50", "delete 4", "delete 50"],
      "update 5",
    ]);
  });

  it("needs no Lance on a branch, whose older files are its parent's", async () => {
    const { owner, connection, open } = await newTable(docs(range(50)));
    await (await owner.branches()).create("side");
    await (
      await connection.openTable("docs", undefined, { branch: "side" })
    ).update({ where: "id = 7", values: { text: "b" } });
    expect(await bothWays(open, { branch: "side", start: "after:v1" })).toEqual({
      askedLance: false,
      changes: ["update 7"],
    });
  });

  it("is read by Lance when one column has to be, unless that is excluded", async () => {
    const { owner, open } = await newTable(docs(range(50)));
    await owner.addColumns([{ name: "tags", valueSql: "arrow_cast(text, 'Dictionary(Int32, Utf8)')" }]);
    await owner.delete("id = 1");
    expect(await bothWays(open, { start: "after:v2" })).toEqual({ askedLance: true, changes: ["delete 1"] });
    expect((await bothWays(open, { start: "after:v2", exclude: ["docs.tags"] })).askedLance).toBe(false);
  });

  it("is not read from the files of a table that took its place", async () => {
    const [first, second] = [await newTable(docs([1, 2], "a")), await newTable(docs([1, 2], "b"))];
    const [pin] = (await (await first.open()).source.head("main")).commit.pins;
    const [name, other] = [first, second].map(({ root }) => readdirSync(join(root, "data"))[0]);
    rmSync(first.root, { recursive: true });
    cpSync(second.root, first.root, { recursive: true });
    renameSync(join(first.root, "data", other), join(first.root, "data", name));
    const rows = new PinRows(pin, [0, 1]).selected([{ fragment: pin.manifest.fragments[0] }]);
    await expect(rows.next()).rejects.toThrow(/is gone/);
  });
});

it("a large version is read by Lance", async () => {
  const { add, open } = await newTable(docs([0]));
  await add(docs(range(9000, 1)));
  const opens = vi.spyOn(TableHandles.prototype, "open");
  await (await open({ assume_unique_keys: true })).commitChanges("v2", { limit: 1 });
  expect(opens).toHaveBeenCalled();
});

describeWithPylance("a small version with lists", () => {
  const python = pylance("current");
  /** `lists` are the columns, as Python. The second version deletes a few rows, whose before images are then read. */
  async function tableOf(lists, format) {
    const db = tempFolder();
    await python(
      `
      def lists(values, holes, kind=pa.ListArray, rows=3000):
          values = values.drop_null() if not holes else values
          ends = np.cumsum([0] + [n * 7 % 4 for n in range(rows)])
          taken = values.take(np.arange(ends[-1]) % len(values))
          return kind.from_arrays(ends.tolist(), taken, mask=pa.array([n % 11 == 0 and n % 4 == 0 for n in range(rows)]))
      table = lance.write_dataset(pa.table({"id": range(3000), ${lists.join(", ")}}), root, data_storage_version=format)
      table.delete("id % 401 < 5")`,
      { root: `${db}/docs.lance`, format },
    );
    return (options) => LocalTable.open(db, "docs", options);
  }
  const SCALARS =
    "bool int8 uint32 int64 float16 float64 decimal decimal256 string largeString binary fixedBinary date32 timeNs micros duration".split(
      " ",
    );

  it.each(["2.1", "2.2"])("of scalars needs no Lance in format %s", async (format) => {
    const lists = SCALARS.map((name) => `"${name}": lists(${CASES[name][0]}, False)`);
    const more = [
      '"large": lists(pa.array([f"tag {n}" for n in range(999)]), False, pa.LargeListArray)',
      '"none": pa.nulls(3000, pa.list_(pa.string()))',
      '"empty": pa.array([[]] * 3000, pa.list_(pa.int32()))',
    ];
    const { askedLance, changes } = await bothWays(await tableOf([...lists, ...more], format), { start: "after:v1" });
    expect([askedLance, changes.length]).toEqual([false, 40]);
  });

  it.each([
    ["a null among its values", false, 'lists(pa.array(["a", None]), True)'],
    ["nothing but null values", false, "lists(pa.nulls(1, pa.int32()), True)"],
    ["vectors", false, "lists(pa.array([[1.0, 2.0]], pa.list_(pa.float32(), 2)), False)"],
    ["structs", false, 'lists(pa.array([{"a": 1, "b": ["x", None]}, None, {"a": None, "b": []}]), True)'],
    ["JSON", true, `lists(${CASES.json[0]}, False)`],
  ])("that has %s needs Lance: %s", async (_, needed, list) => {
    expect((await bothWays(await tableOf([`"list": ${list}`], "2.2"), { start: "after:v1" })).askedLance).toBe(needed);
  });

  it("of structs reads as Lance does after fields were added, dropped and packed", async () => {
    const db = tempFolder();
    await python(
      `
      kind = pa.struct([("a", pa.int32()), ("b", pa.int32())])
      values = pa.array([None if n % 3 == 0 else {"a": n, "b": n + 1} for n in range(30)], kind)
      packed = pa.field("packed", kind, metadata={"lance-encoding:packed": "true"})
      schema = pa.schema([("id", pa.int64()), ("point", kind), packed])
      table = lance.write_dataset(pa.table([range(30), values, [{"a": 1, "b": 2}] * 30], schema=schema), root, data_storage_version="2.2")
      def delete(): table.delete(f"id IN ({table.version}, {table.version + 13})")
      delete()
      table.add_columns(pa.field("later", pa.list_(kind)))
      table.add_columns(pa.field("other", kind))
      delete()
      table.drop_columns(["point.a"])
      delete()
      table.add_columns(pa.field("point", pa.struct([("c", pa.int32())])))
      delete()
      table.drop_columns(["point.b"])
      delete()`,
      { root: `${db}/docs.lance` },
    );
    const open = (options) => LocalTable.open(db, "docs", options);
    const request = { start: "after:v1", exclude: ["packed"] };
    expect((await bothWays(open, { ...request, until: "v7" })).askedLance).toBe(false);
    expect((await bothWays(open, request)).askedLance).toBe(true);
    expect((await bothWays(open, { start: "after:v1", until: "v2" })).askedLance).toBe(true);
  });
});
