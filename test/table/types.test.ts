/** Every Arrow type that Lance stores, written by pylance, against JSON that is spelled out here. */
import { createHash } from "node:crypto";
import { expect, it } from "vitest";
import { shortestFloat16 } from "../../feed/values/float-text.js";
import { LocalTable } from "../../src/api/local-table.js";
import { describeWithPylance, pylance } from "../rig/pylance.js";
import { tempFolder } from "../support/folders.js";
import { refusal } from "../support/graphs.js";
import { parseExact } from "../support/replay.js";
import { brief, feedOf, range } from "../support/tables.js";
import { CASES, of, raw } from "./type-cases.js";

/** Version 2 rewrites the rows unchanged, and version 3 gives each the next one's value. */
const HISTORY = `
n = len(values)
def table(order):
    field = pa.field("A b", values.type, metadata=metadata)
    return pa.table([pa.array(order, pa.int32()), values], schema=pa.schema([("id", pa.int32()), field]))
lance.write_dataset(table(range(n)), root, **options)
lance.write_dataset(table(range(n)), root, mode="overwrite", **options)
lance.write_dataset(table([(i - 1) % n for i in range(n)]), root, mode="overwrite", **options).delete("id = 0")
`;

async function expectHistory(python, array, spaced, { options = {}, metadata = null } = {}) {
  const db = tempFolder();
  await python(`values = ${array}${HISTORY}`, { root: `${db}/docs.lance`, options, metadata });
  const texts = spaced.split(" ");
  const image = (id, shift) => `{"properties":{"id":${id},"A b":${texts[(id + shift) % texts.length]}}}`;
  const { blocks } = await feedOf(await LocalTable.open(db, "docs"), { start: "beginning" });
  expect(blocks.map(({ changes }) => changes.map((change) => change.replace(/^.*?"op":"\w+",/, "")))).toEqual([
    texts.map((_, id) => `"after":${image(id, 0)}}`),
    [],
    texts.map((_, id) => `"before":${image(id, 0)},"after":${image(id, 1)}}`),
    [`"before":${image(0, 1)}}`],
  ]);
}

describeWithPylance("a column", () => {
  const [python, old] = [pylance("current"), pylance("old")];

  it.each(Object.entries(CASES))("of %s is exact, and only a real change counts", (_name, [array, texts]) =>
    expectHistory(python, array, texts),
  );

  it.each(["int64", "float32", "string", "decimal", "micros", "list", "largeList", "dictionary"])(
    "of %s from an old pylance is the same",
    (name) => expectHistory(old, ...CASES[name]),
  );

  it.each(["uint64", "micros", "halfVector", "smallDictionary"])(
    "of %s in the oldest file format is the same",
    (name) => expectHistory(old, ...CASES[name], { options: { data_storage_version: "legacy" } }),
  );

  const blobs = '"base64:aGk=" null "base64:"';
  it.each(["2.0", "2.1", "2.2"])("of blobs in format %s has their content", (version) =>
    expectHistory(python, of('[b"hi", None, b""]', "pa.large_binary()"), blobs, {
      options: { data_storage_version: version },
      metadata: { "lance-encoding:blob": "true" },
    }),
  );

  it("of managed blobs has their content, wherever Lance puts it", () => {
    const sized = (bytes) => `"base64:${Buffer.alloc(bytes, "x").toString("base64")}"`;
    const array = 'lance.blob_array([b"hi", None, b"", b"x" * 100000, b"x" * 9000000])';
    return expectHistory(python, array, `${blobs} ${sized(100_000)} ${sized(9_000_000)}`);
  });

  it("of half floats has numpy's shortest digits, for every value", async () => {
    const texts = await python(
      "result = [str(value) for value in np.arange(0x7c00, dtype=np.uint16).view(np.float16)]",
    );
    expect(range(0x7c00).map((bits) => shortestFloat16(bits, false))).toEqual(texts.map(Number));
  });

  async function tableOf(columns: string, options?) {
    const db = tempFolder();
    await python(`lance.write_dataset(pa.table(${columns}), root).delete("true")`, { root: `${db}/docs.lance` });
    return LocalTable.open(db, "docs", options);
  }
  const firstImage = async (table, options) =>
    parseExact((await table.commitChanges("v1", options)).changes[0]).after.properties;

  it("of nulls, and names that differ in case or break objects and SQL, are kept apart", async () => {
    const table = await tableOf(
      `{"id": [1], "Name": ["A"], "name": ["b"], "it's \\"é\\"": [None], "constructor": [2], "select": [3]}`,
    );
    expect((await table.commitChanges("v2", {})).changes[0]).toContain(
      '{"id":1,"Name":"A","name":"b","it\'s \\"é\\"":null,"constructor":2,"select":3}',
    );
  });

  it("whose name Lance cannot quote is read, and can be excluded", async () => {
    const table = await tableOf('{"id": [1], "a`b": [2]}');
    expect(await firstImage(table, {})).toEqual({ id: "#1", "a`b": "#2" });
    expect(await firstImage(table, { exclude: ["docs.a`b"] })).toEqual({ id: "#1" });
  });

  it("is digested or quoted at any depth when asked", async () => {
    const table = await tableOf(
      `{"id": pa.array([1], pa.int32()), "many": ${CASES.multiVector[0]}[:1], "m": ${CASES.map[0]}[:1], "l": [[1.5]]}`,
    );
    const digest = (...floats) => `sha256:${createHash("sha256").update(Float32Array.from(floats)).digest("hex")}`;
    expect(await firstImage(table, { vectors: "digest", int64: "string" })).toEqual({
      id: "#1",
      many: [digest(1, 2), digest(3, 4)],
      m: [
        ["a", "1"],
        ["b", null],
      ],
      l: ["#1.5"],
    });
  });

  it.each([
    [of("[2**53, 2**53 + 1]", "pa.int64()"), ["9007199254740992", "9007199254740993"]],
    [of("[2**64 - 2, 2**64 - 1]", "pa.uint64()"), ["18446744073709551614", "18446744073709551615"]],
    [of('[b"\\x00", b"\\xff\'"]', "pa.binary()"), ["base64:AA==", "base64:/yc="]],
    [of('[b"a", b"b"]', "pa.binary(1)"), ["base64:YQ==", "base64:Yg=="]],
    [of("[0.5, 3e10]", "pa.float64()"), ["0.5", "30000000000"]],
    [of("[False, True]", "pa.bool_()"), ["false", "true"]],
    [raw("[0, 1]", 64, 'pa.timestamp("ns")'), ["1970-01-01T00:00:00", "1970-01-01T00:00:00.000000001"]],
    ['pa.array(["a", "b\'"]).dictionary_encode()', ["a", "b'"]],
  ])("%s is a key, and a second row with it is found", async (array, ids) => {
    const db = tempFolder();
    const write = `
      rows = pa.table({"The Key": ${array}, "n": [0, 1]})
      lance.write_dataset(rows, root).update({"n": "5"}, "n = 1")
      lance.write_dataset(rows.take([0]), root, mode="append")`;
    await python(write, { root: `${db}/docs.lance` });
    const table = await LocalTable.open(db, "docs", { key: ["The Key"] });
    expect(brief((await table.commitChanges("v2", {})).changes)).toEqual([`update ${ids[1]}`]);
    expect((await refusal(table.commitChanges("v3", {}))).details.duplicate_key.id).toBe(ids[0]);
  });

  it("that is declared the primary key is the key, in its declared order", async () => {
    const db = tempFolder();
    const write = `
      def member(name, kind, position):
          return pa.field(name, kind, False, {"lance-schema:unenforced-primary-key": "true", "lance-schema:unenforced-primary-key:position": position})
      schema = pa.schema([("id", pa.int8()), member("bay", pa.int32(), "2"), member("room", pa.string(), "1")])
      lance.write_dataset(pa.table([[1], [4], ["east"]], schema=schema), root)`;
    await python(write, { root: `${db}/docs.lance` });
    const idWith = async (key?) =>
      brief((await (await LocalTable.open(db, "docs", { key })).commitChanges("v1", {})).changes);
    expect(await idWith()).toEqual(['insert ["east","4"]']);
    expect(await idWith(["bay", "room"])).toEqual(['insert ["4","east"]']);
  });
});
