/** Files that Python's csv module and pyarrow write, against the same rows as JSONL. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, it } from "vitest";
import { describeWithPylance, pylance } from "../rig/pylance.js";
import { tempFolder } from "../support/folders.js";
import { newGraph, refusal } from "../support/graphs.js";
import { seeds } from "../support/random.js";
import { dataFile, exported, loadFile, textOf } from "./data-files.js";

const SCHEMA = `node Row {
  key: String @key  text: String?  size: enum(small, large)?  flag: Bool?  count: I32?  big: U64?  ratio: F64?
  day: Date?  at: DateTime?  bytes: Blob?  tags: [String]?  vector: Vector(2)?
}`;
const python = pylance("current");

/** Leaves `rows` and their `table` in Python, and answers them as JSONL. */
const MAKE_ROWS = String.raw`
import base64, csv, json, random
r = random.Random(seed)
word = lambda: "".join(r.choices(["a", "é", "😀", " ", ",", ";", "\t", "|", '"', "\n", "\r\n", "\r", "\\", "long enough for a view"], k=r.randrange(6))) + "z"
makers = dict(
    text=word, size=lambda: r.choice(["small", "large"]), flag=lambda: r.random() < 0.5,
    count=lambda: r.randrange(-2**31, 2**31), big=lambda: r.randrange(2**64),
    ratio=lambda: r.uniform(-1, 1) * 10 ** r.randrange(-30, 30),
    day=lambda: dt.date(1900, 1, 1) + dt.timedelta(r.randrange(70000)),
    at=lambda: dt.datetime(1900, 1, 1, tzinfo=dt.timezone.utc) + dt.timedelta(milliseconds=r.randrange(6 * 10**12)),
    bytes=lambda: r.randbytes(r.randrange(20)), tags=lambda: [r.choice([None, word()]) for _ in range(r.randrange(3))],
    vector=lambda: [r.randrange(99) / 8, r.randrange(99) / 8])
rows = [dict(key=f"{n:05}", **{k: make() if r.random() < 0.8 else None for k, make in makers.items()}) for n in range(600)]
plain = lambda v: "base64:" + base64.b64encode(v).decode() if isinstance(v, bytes) else v.isoformat()
table = pa.Table.from_pylist(rows, pa.schema(dict(
    key=pa.string(), text=pa.string(), size=pa.string(), flag=pa.bool_(), count=pa.int32(), big=pa.uint64(), ratio=pa.float64(),
    day=pa.date32(), at=pa.timestamp("ms", "UTC"), bytes=pa.binary(), tags=pa.list_(pa.string()), vector=pa.list_(pa.float32(), 2))))
result = "".join(json.dumps(dict(type="Row", data=row), default=plain) + "\n" for row in rows)`;

const WRITE_CSV = String.raw`
def spelled(v):
    if isinstance(v, list): return json.dumps(v)
    if isinstance(v, bytes): return plain(v)
    if not local: return v
    if isinstance(v, float): return repr(v).replace(".", ",")
    if isinstance(v, dt.datetime): return v.strftime("%d.%m.%Y %I:%M:%S.%f %p")
    if isinstance(v, dt.date): return v.strftime("%d.%m.%Y")
    return f"{v:,}".replace(",", ".") if type(v) is int else v
with open(path, "w", newline="", encoding=encoding) as file:
    writer = csv.writer(file, delimiter=delimiter, quoting=quoting)
    writer.writerows([list(rows[0])] + [[spelled(v) for v in row.values()] for row in r.sample(rows, len(rows))])`;

const WRITE_ARROW = `
def write(t, path, stream=False, **options):
    with (pa.ipc.new_stream if stream else pa.ipc.new_file)(path, t.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(t, max_chunksize=250)
def recast(**types):
    return pa.table({name: table[name].cast(types.get(name, table[name].type)) for name in table.column_names})`;

async function written(code, values = {}) {
  const path = join(tempFolder(), "file");
  await python(code, { path, ...values });
  return readFileSync(path);
}

describeWithPylance("a file from another writer", () => {
  it.each(seeds(1))("loads as the same rows in JSONL do (seed %i)", async (seed) => {
    const reference = await newGraph(SCHEMA);
    await reference.load([Buffer.from(await python(MAKE_ROWS, { seed }))], {});
    const expected = await exported(reference);
    expect(expected.split("\n")).toHaveLength(601);
    await python(WRITE_ARROW);

    const csv = { delimiter: ",", encoding: "utf-8", quoting: 0, local: false };
    const views = "text=pa.string_view(), bytes=pa.binary_view(), tags=pa.large_list(pa.large_string())";
    const wide = `at=pa.timestamp("ns", "Asia/Tokyo"), day=pa.date64(), count=pa.decimal128(20, 2), vector=pa.list_(pa.float64())`;
    for (const [code, values, options] of [
      [WRITE_CSV, csv],
      [WRITE_CSV, { ...csv, delimiter: "\t", encoding: "utf-16", quoting: 1 }, { quotedEmpty: "null" }],
      [
        WRITE_CSV,
        { ...csv, delimiter: ";", encoding: "utf-8-sig", local: true },
        { decimal: "comma", dateOrder: "dmy" },
      ],
      ["write(table, path)"],
      ["import pyarrow.feather; pa.feather.write_feather(table, path)"],
      [`write(recast(${views}), path, compression="lz4")`],
      [`write(recast(${views}, ${wide}), path, stream=True, compression="zstd")`],
      [
        `write(recast(size=pa.dictionary(pa.int8(), pa.string()), text=pa.dictionary(pa.int32(), pa.string())), path, stream=True)`,
      ],
    ]) {
      const graph = await newGraph(SCHEMA);
      await loadFile(graph, await written(code, values), { type: "Row", mode: "overwrite", ...options }, 4099);
      expect((await exported(graph)) === expected, `${code} ${JSON.stringify(values)}`).toBe(true);
    }
  });

  const column = async (type, array, options = {}) => {
    await python(WRITE_ARROW);
    const bytes = await written(`write(pa.table({"V": ${array}}), path)`);
    const text = await textOf(dataFile(bytes, `node T { v: ${type} }`, { type: "T", ...options }).jsonl());
    return [...text.matchAll(/"v":(.*)}}/g)].map(([, json]) => json).join(" ");
  };

  it.each([
    ["I64?", "[3.0, None]", "3 null"],
    ["F64", "pa.array([0.1], pa.float32())", "0.10000000149011612"],
    ["F64", "pa.array(np.array([-0.1], np.float16))", "-0.0999755859375"],
    ["F64?", "[float('nan'), -0.0]", "null -0.0", { null: ["NaN"] }],
    ["String", "[17]", '"17"'],
    ["String?", "['', ' NULL', None]", '"" " NULL" null'],
    ["String?", "pa.nulls(1)", "null"],
    ["Date", "['25/12/2026']", '"2026-12-25"'],
    ["Date", "[dt.datetime(2026, 3, 4)]", '"2026-03-04"'],
    ["DateTime", "pa.array([1999, -1], pa.timestamp('us'))", "1 -1", { truncateTimes: true }],
    ["DateTime", "pa.array([-1], pa.timestamp('s'))", '"1969-12-31T23:59:59"'],
  ])("in Arrow gives a %s from %s", async (type, array, json, options = {}) => {
    expect(await column(type, array, options)).toBe(json);
  });

  it.each([
    ["I64", "[1.0, 2.0**53]", /^row 2, column "V": .*may have lost digits/],
    ["F64?", "[float('nan')]", /--null NaN/],
    ["DateTime", "pa.array([1001], pa.timestamp('us'))", /00:00:00.001001" has digits below a millisecond/],
    ["DateTime", "[5]", /--date-numbers/],
    ["Date", "[dt.datetime(2026, 3, 4, 5)]", /has a time of day/],
    ["Date", "pa.array([0], pa.timestamp('s', 'America/Lima'))", /is DateTime\(s, UTC\), and T.v is Date/],
    ["String", "[1.5]", /"V" is F64, and T.v is String; cast/],
    ["String", "[{'a': 1}]", /"V" is struct/],
    ["String", "pa.array([b'\\xff']).view(pa.string())", /not valid UTF-8/],
  ])("in Arrow is refused for a %s from %s", async (type, array, message) => {
    expect((await refusal(column(type, array))).message).toMatch(message);
  });

  it("in Arrow may have LZ4 frames of many blocks, both packed and stored", async () => {
    const bytes = await written(`
      import pyarrow.feather, random
      data = random.Random(1).randbytes(200_000) + b"abcdefg" * 40_000
      pa.feather.write_feather(pa.table({"v": [data]}), path)`);
    const { data } = JSON.parse(await textOf(dataFile(bytes, "node T { v: Blob }", { type: "T" }).jsonl()));
    expect(bytes.length).toBeLessThan(220_000);
    expect(data.v === (await python("import base64; result = 'base64:' + base64.b64encode(data).decode()"))).toBe(true);
  });

  it("in Arrow may grow its dictionaries, and have columns of any type to pass over", async () => {
    await python(WRITE_ARROW);
    for (const stream of ["True", "False"]) {
      const bytes = await written(`
        others = dict(
            a=[{"x": [1], "y": "s"}], b=pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int8())), c=pa.nulls(1),
            d=pa.array(["long enough for a view"], pa.string_view()), e=pa.array([[1]], pa.list_view(pa.int8())),
            f=pa.RunEndEncodedArray.from_arrays([1], ["x"]), g=pa.array(["x"]).dictionary_encode(), h=[dt.time(1)],
            i=pa.UnionArray.from_dense(pa.array([0], pa.int8()), pa.array([0], pa.int32()), [pa.array([1])]),
            j=pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])]))
        parts = [pa.table({**others, "v": pa.DictionaryArray.from_arrays([n], ["p", "q", "r"][:n + 1])}) for n in range(3)]
        write(pa.concat_tables(parts), path, stream=${stream}, emit_dictionary_deltas=True)`);
      const file = dataFile(bytes, "node T { v: String }", { type: "T", ignoreUnknownColumns: true });
      expect((await textOf(file.jsonl())).match(/"."(?=})/g)).toEqual(['"p"', '"q"', '"r"']);
    }
  });

  it("in Arrow is refused wherever it is cut, or when two are joined, and its faults name rows", async () => {
    await python(WRITE_ARROW);
    const schema = "node T { v: U32 @key }";
    const graph = await newGraph(schema);
    for (const stream of ["True", "False"]) {
      const bytes = await written(
        `write(pa.concat_tables([pa.table({"v": [n]}) for n in (1, 2, 1)]), path, stream=${stream})`,
      );
      const cuts = Array.from({ length: bytes.length / 4 - 2 }, (_, n) => bytes.subarray(0, 8 + 4 * n));
      for (const broken of [...cuts, Buffer.concat([bytes, bytes])])
        expect((await refusal(textOf(dataFile(broken, schema, { type: "T" }).jsonl()))).message).toMatch(
          /^the Arrow file is cut short or damaged/,
        );
      expect((await refusal(loadFile(graph, gzipSync(bytes), { type: "T" }))).message).toMatch(
        /^row 3: T: the id "1" is in row 1 too/,
      );
    }
  });
});
