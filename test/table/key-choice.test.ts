import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { memberText, pathOf, splitKey } from "../../src/table/key-names.js";
import { LocalTable } from "../../src/api/local-table.js";
import { describeWithPylance, pylance } from "../rig/pylance.js";
import { graphfeed } from "../support/command.js";
import { tempFolder } from "../support/folders.js";
import { refusal } from "../support/graphs.js";
import { seeded } from "../support/random.js";
import { brief, feedOf, slowly } from "../support/tables.js";

const pythons = { current: pylance("current"), old: pylance("old") };
const HELP = `
KEY = "lance-schema:unenforced-primary-key"
def key(name, kind, position=None):
    return pa.field(name, kind, False, {KEY: "true", **({} if position is None else {KEY + ":position": str(position)})})
def write(rows, mode="append"):
    return lance.write_dataset(pa.Table.from_pylist(rows, schema), root, mode=mode)
`;

async function written(code, age = "current") {
  const db = tempFolder();
  await pythons[age](HELP + code, { root: join(db, "docs.lance") });
  return { db, open: (options?) => LocalTable.open(db, "docs", options, { onSkipped: () => undefined }) };
}

const changesOf = async (table, start = "beginning") => brief((await feedOf(table, { start })).changes);

const nested = (tenant, doc) => `
meta = pa.struct([pa.field("note", pa.string()), key("doc", pa.int32(), ${doc})])
schema = pa.schema([key("tenant", pa.string(), ${tenant}), pa.field("meta", meta, False)])
write([{"tenant": "t", "meta": {"doc": 1}}], "create")
write([{"tenant": "t", "meta": {"doc": 2}}])
`;

describeWithPylance("a declared primary key", () => {
  it.each([
    ["current", "None", "None", ['insert ["t","1"]', 'insert ["t","2"]']],
    ["current", 2, 1, ['insert ["1","t"]', 'insert ["2","t"]']],
    ["old", "None", 1, ['insert ["1","t"]', 'insert ["2","t"]']],
  ])(
    "with a nested field is followed whole and in order (%s pylance, positions %s and %s)",
    async (age, tenant, doc, changes) => {
      const { open } = await written(nested(tenant, doc), age);
      for (const options of [{}, { on_duplicate_key: "last" }])
        expect(await changesOf(await open(options))).toEqual(changes);
    },
  );

  it("with a nested field finds a true duplicate, and is not a key of a typed output", async () => {
    const { open } = await written(`${nested(1, 2)}write([{"tenant": "t", "meta": {"doc": 1, "note": "twin"}}])`);
    const table = await open();
    expect((await refusal(table.commitChanges("v3", {}))).details.duplicate_key.id).toBe('["t","1"]');
    expect((await table.commitChanges("v2", { types: true })).types[0].key).toBeUndefined();
  });

  it("that an old writer let be null is read", async () => {
    const code = 'schema = pa.schema([key("k", pa.string()).with_nullable(True)])\nwrite([{"k": "a"}], "create")';
    expect(await changesOf(await (await written(code, "old")).open())).toEqual(["insert a"]);
  });

  it.each([
    ["inside a list", 'pa.field("parts", pa.list_(pa.struct([key("n", pa.int32())])))', "parts.item.n"],
    ["with a position that is no number", 'pa.field("n", pa.int32(), True, {KEY + ":position": "last"})', "n"],
    ["with an unknown mark", 'pa.field("n", pa.int32(), True, {KEY: "second"})', "n"],
  ])("that has a member %s is refused, until a key is chosen", async (_, field, member) => {
    const { open } = await written(
      `schema = pa.schema([key("id", pa.string()), ${field}])\nwrite([{"id": "a"}], "create")`,
      "old",
    );
    const { message, details } = await refusal((await open()).poll({ start: "beginning" }));
    expect([details.reason, message]).toEqual([
      "unusable_primary_key",
      expect.stringContaining(`followed: "${member}"`),
    ]);
    expect(await changesOf(await open({ key: ["id"] }))).toEqual(["insert a"]);
  });
});

describeWithPylance("a chosen key", () => {
  it("may be a nested field, or have any name", async () => {
    const { db } = await written(
      `
row = {"a,b": 1, "Page Count": 2, "x\`y": 3, "meta": {"doc": 4, "v 2": 5, "p\`q": 6}}
lance.write_dataset(pa.Table.from_pylist([row]), root)
lance.write_dataset(pa.Table.from_pylist([row]), root, mode="append")`,
      "old",
    );
    const key = "`a,b`,Page Count,x`y,meta.doc,meta.v 2,`meta`.`p``q`";
    const poll = ["changes", "poll", "--lancedb", db, "--table", "docs", "--start", "after:v1", "--key", key];
    const { stderr } = await graphfeed(poll);
    expect(stderr).toContain(`several rows with the key ${JSON.stringify('["1","2","3","4","5","6"]')}`);
    expect(stderr).toContain(`--key '${key}'`);
  });

  it("may have a name that Lance has since reserved", async () => {
    const { open } = await written(
      `lance.write_dataset(pa.table({"_rowid": [7, 8], "_rowaddr": [1, 1]}), root)`,
      "old",
    );
    expect(await changesOf(await open({ key: ["_rowid", "_rowaddr"] }))).toEqual([
      'insert ["7","1"]',
      'insert ["8","1"]',
    ]);
  });

  it("of any type finds its duplicates", async () => {
    const { open } = await written(`
def table(ns):
    of = lambda kind, value: pa.array([value(n) for n in ns], kind)
    return pa.table({
        "u64": of(pa.uint64(), lambda n: 2**64 - 1 - n), "large": of(pa.large_string(), lambda n: f"it's {n}\\\\"),
        "bytes": of(pa.binary(), lambda n: bytes([n, 0])), "uuid": of(pa.uuid(), lambda n: bytes([n]) * 16),
        "dictionary": of(pa.string(), str).dictionary_encode(), "decimal": of(pa.decimal128(9, 2), Decimal),
        "date": of(pa.date32(), int), "time": of(pa.timestamp("ns", "UTC"), int), "float": of(pa.float64(), lambda n: n / 3),
        "list": of(pa.list_(pa.int8()), lambda n: [n]), "struct": pa.array([{"n": n} for n in ns]), "json": of(pa.json_(), str)})
lance.write_dataset(table([1, 2]), root)
for n in [3, 2]: lance.write_dataset(table([n]), root, mode="append")`);
    for (const name of "u64 large bytes uuid dictionary decimal date time float list struct json".split(" ")) {
      const table = await open({ key: [name] });
      expect([name, (await table.commitChanges("v2", {})).changes.length]).toEqual([name, 1]);
      expect([name, (await refusal(table.commitChanges("v3", {}))).details.reason]).toEqual([name, "duplicate_key"]);
    }
  });

  it("in a struct is null where the struct is, and outlasts a change of the struct's other fields", async () => {
    const { open } = await written(`
schema = pa.schema([("meta", pa.struct([("note", pa.string()), ("doc", pa.int32())])), ("n", pa.int32())])
write([{"meta": {"doc": 1, "note": "a"}}, {"meta": {"doc": 2}}], "create").drop_columns(["meta.note"])
schema = lance.dataset(root).schema
write([{"meta": None}, {"meta": {"doc": 3}}])`);
    expect((await refusal((await open({ key: ["meta.doc"] })).commitChanges("v3", {}))).details.reason).toBe(
      "null_key",
    );
    const skipping = () => open({ key: ["meta.doc"], on_null_key: "skip" });
    for (const [exclude, changes] of [
      [[], ["update 1", "update 2", "insert 3"]],
      [["docs.meta"], ["insert 3"]],
    ])
      for (const table of [await skipping(), slowly(await skipping())])
        expect(brief((await feedOf(table, { start: "after:v1", exclude })).changes)).toEqual(changes);
  });
});

describe("a key's text", () => {
  it("gives back any names", () => {
    const random = seeded(1);
    const some = (make) => Array.from({ length: 1 + random.below(3) }, make);
    for (let round = 0; round < 500; round++) {
      const paths = some(() => some(() => some(() => random.pick(["a", ".", ",", "`", " ", "é"])).join("")));
      expect(splitKey(paths.map(memberText).join(",")).map(pathOf)).toEqual(paths);
    }
  });

  it("without backticks is split at every comma", () => {
    for (const text of ["a", "a,b.c", "a,,b", ",a", "a,", "a`b,c`d"]) expect(splitKey(text)).toEqual(text.split(","));
  });
});
