/** Every Arrow type that Lance stores, written by pylance, against JSON that is spelled out here. */
import { createHash } from "node:crypto";
import { expect, it } from "vitest";
import { shortestFloat16 } from "../../feed/values/float-text.js";
import { LocalTable } from "../../src/table/local-table.js";
import { describeWithPylance, pylance } from "../rig/pylance.js";
import { tempFolder } from "../support/folders.js";
import { refusal } from "../support/graphs.js";
import { parseExact } from "../support/replay.js";
import { brief, feedOf, range } from "../support/tables.js";

const raw = (values, bits, type) => `pa.array(${values}, pa.int${bits}()).view(${type})`;
const of = (values, type) => `pa.array(${values}, ${type})`;
const FLOATS = `[float("nan"), float("inf"), -float("inf"), -0.0, 0.0, 0.1, None]`;
const FLOAT_TEXTS = '"NaN" "Infinity" "-Infinity" -0.0 0.0 0.1 null';

/** An array in Python, and its values as JSON, separated by spaces. No two are equal. */
const CASES = {
  bool: [of("[True, False, None]", "pa.bool_()"), "true false null"],
  int8: [of("[-128, 127]", "pa.int8()"), "-128 127"],
  uint8: [of("[255, None]", "pa.uint8()"), "255 null"],
  int16: [of("[-32768, 32767]", "pa.int16()"), "-32768 32767"],
  uint16: [of("[65535, 0]", "pa.uint16()"), "65535 0"],
  uint32: [of("[4294967295, 0]", "pa.uint32()"), "4294967295 0"],
  int64: [of("[-2**63, 2**53, 2**53 + 1]", "pa.int64()"), "-9223372036854775808 9007199254740992 9007199254740993"],
  uint64: [of("[2**64 - 1, 2**64 - 2]", "pa.uint64()"), "18446744073709551615 18446744073709551614"],
  float16: [`pa.array(${FLOATS}, pa.float32()).cast(pa.float16())`, FLOAT_TEXTS],
  float32: [of(FLOATS, "pa.float32()"), FLOAT_TEXTS],
  float64: [of(FLOATS, "pa.float64()"), FLOAT_TEXTS],
  bfloat16: [
    "__import__('importlib').import_module('lance._arrow.bf16').bfloat16_array([1.5, -0.1, None])",
    "1.5 -0.1 null",
  ],
  decimal: [
    of('[Decimal("123.45"), Decimal("-0.05"), Decimal("0"), None]', "pa.decimal128(10, 2)"),
    '"123.45" "-0.05" "0.00" null',
  ],
  decimal256: [
    of('[Decimal("-" + "9" * 70 + ".001"), Decimal(1)]', "pa.decimal256(76, 3)"),
    `"-${"9".repeat(70)}.001" "1.000"`,
  ],
  negativeScale: [of('[Decimal("1200"), Decimal(0)]', "pa.decimal128(5, -2)"), '"1200" "0"'],
  string: [of('["", None, "\\ufeffa\\x00\\"😀"]', "pa.string()"), '"" null "\uFEFFa\\u0000\\"😀"'],
  largeString: [of('["a", "", None]', "pa.large_string()"), '"a" "" null'],
  stringView: [of('["a-string-longer-than-twelve", None]', "pa.string_view()"), '"a-string-longer-than-twelve" null'],
  json: [of(`['{"a":1}', None]`, "pa.json_()"), '"{\\"a\\":1}" null'],
  binary: [of('[b"\\x00\\xff", b"", None]', "pa.binary()"), '"base64:AP8=" "base64:" null'],
  largeBinary: [of('[b"a", None]', "pa.large_binary()"), '"base64:YQ==" null'],
  fixedBinary: [of('[b"ab", None]', "pa.binary(2)"), '"base64:YWI=" null'],
  uuid: [
    'pa.ExtensionArray.from_storage(pa.uuid(), pa.array([b"0123456789abcdef", None], pa.binary(16)))',
    '"base64:MDEyMzQ1Njc4OWFiY2RlZg==" null',
  ],
  date32: [raw("[10287, -719529]", 32, "pa.date32()"), '"1998-03-02" "-000001-12-31"'],
  date64: [raw("[86400000, None]", 64, "pa.date64()"), '"1970-01-02" null'],
  time32: [raw("[3661, 0]", 32, 'pa.time32("s")'), '"01:01:01" "00:00:00"'],
  timeMs: [raw("[1500, None]", 32, 'pa.time32("ms")'), '"00:00:01.500" null'],
  timeNs: [
    raw("[1, 1000, 86399999999999]", 64, 'pa.time64("ns")'),
    '"00:00:00.000000001" "00:00:00.000001" "23:59:59.999999999"',
  ],
  seconds: [raw("[-1, 2**40]", 64, 'pa.timestamp("s")'), '"1969-12-31T23:59:59" "+036812-02-20T00:36:16"'],
  micros: [
    raw("[-1, 250000]", 64, 'pa.timestamp("us", "UTC")'),
    '"1969-12-31T23:59:59.999999Z" "1970-01-01T00:00:00.250Z"',
  ],
  nanos: [
    raw("[1700000000123456789, 1700000000123456788]", 64, 'pa.timestamp("ns", "+02:00")'),
    '"2023-11-14T22:13:20.123456789Z" "2023-11-14T22:13:20.123456788Z"',
  ],
  duration: [raw("[2**62 + 1, -5]", 64, 'pa.duration("us")'), "4611686018427387905 -5"],
  list: [of('[["a,b"], ["a", "b"], [], None, [None]]', "pa.list_(pa.string())"), '["a,b"] ["a","b"] [] null [null]'],
  floatList: [of(`[${FLOATS}, [0.0]]`, "pa.list_(pa.float64())"), `[${FLOAT_TEXTS.replaceAll(" ", ",")}] [0.0]`],
  largeList: [of("[[[1], []], [[], [1]], None]", "pa.large_list(pa.large_list(pa.int8()))"), "[[1],[]] [[],[1]] null"],
  vector: [of("[[0.1, 0.0], [0.1, None], None]", "pa.list_(pa.float32(), 2)"), "[0.1,0.0] [0.1,null] null"],
  halfVector: [
    "pa.FixedSizeListArray.from_arrays(pa.array(np.array([0.1, 2, 0.1, 3], np.float16)), 2)",
    "[0.1,2.0] [0.1,3.0]",
  ],
  multiVector: [of("[[[1, 2], [3, 4]], []]", "pa.list_(pa.list_(pa.float32(), 2))"), "[[1.0,2.0],[3.0,4.0]] []"],
  tensor: [
    "pa.FixedShapeTensorArray.from_numpy_ndarray(np.arange(8, dtype=np.int32).reshape(2, 2, 2))",
    "[0,1,2,3] [4,5,6,7]",
  ],
  struct: [
    of(
      '[{"__proto__": 1, "b": {"c": True}}, {"__proto__": None, "b": None}, {"b": {}}, None]',
      'pa.struct([("__proto__", pa.int8()), ("b", pa.struct([("c", pa.bool_())]))])',
    ),
    '{"__proto__":1,"b":{"c":true}} {"__proto__":null,"b":null} {"__proto__":null,"b":{"c":null}} null',
  ],
  structList: [
    of('[[{"a": "x"}, None], [{"a": None}]]', 'pa.list_(pa.struct([("a", pa.string())]))'),
    '[{"a":"x"},null] [{"a":null}]',
  ],
  nestedJson: [`pa.StructArray.from_arrays([pa.array(['[1]', None], pa.json_())], ["j"])`, '{"j":"[1]"} {"j":null}'],
  map: [of('[[("a", 1), ("b", None)], [], None]', "pa.map_(pa.string(), pa.int64())"), '[["a",1],["b",null]] [] null'],
  dictionary: ['pa.array(["x", "y", None]).dictionary_encode()', '"x" "y" null'],
  smallDictionary: ["pa.DictionaryArray.from_arrays(pa.array([1, 0], pa.int8()), pa.array([7, 9]))", "9 7"],
  dictionaryList: [
    'pa.ListArray.from_arrays([0, 1, 3], pa.array(["x", "y", "x"]).dictionary_encode())',
    '["x"] ["y","x"]',
  ],
};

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

  it("that Lance cannot select is named, and can be excluded", async () => {
    const table = await tableOf('{"id": [1], "a`b": [2]}');
    expect((await refusal(table.commitChanges("v1", {}))).message).toMatch(/backtick; exclude "docs.a`b"/);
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
