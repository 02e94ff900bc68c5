import { existsSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { connect, Index } from "@lancedb/lancedb";
import { afterEach, describe, expect, it, vi } from "vitest";
import { check } from "../../src/graph/maintain/check.js";
import { cleanup } from "../../src/graph/maintain/cleanup.js";
import { optimize } from "../../src/graph/maintain/optimize.js";
import { promote } from "../../src/graph/promote/promote.js";
import { Promoter } from "../../src/graph/promote/promoter.js";
import { seams } from "../../src/graph/store/seams.js";
import { describeWithPylance, pylance } from "../rig/pylance.js";
import { filesOf } from "../support/folders.js";
import { newGraph, put, refusal, reopen } from "../support/graphs.js";
import { linesOf, parseExact, readFeed, replay, stateOf, textOf } from "../support/replay.js";

const ITEM = "node Item { key: String @key  n: I32? }";
const { linkRows, linkBytes, smallFragments } = Promoter;
afterEach(() => {
  seams.hook = undefined;
  Object.assign(Promoter, { linkRows, linkBytes, smallFragments });
  vi.restoreAllMocks();
});

const items = (keys, n = 0) => [...keys].map((key) => ({ type: "Item", data: { key, n } }));
const many = (count) => Array.from({ length: count }, (_, index) => `k${index}`);
const remove = (graph, keys, branch = "main", type = "Item") =>
  graph.mutate({
    query: `query q($keys: [String]) { delete ${type} where key in $keys }`,
    params: JSON.stringify({ keys: [...keys] }),
    branch,
  });
const change = (graph, schema_source, branch = "main") =>
  graph.applySchema({ schema_source, allow_data_loss: true, branch });
const exportOf = async (graph, branch = "main") => textOf(await graph.export({ branch }));
const states = ({ datasets }) => datasets.map(({ promotion }) => promotion);
const open = async (graph, name = "node.Item", branch = undefined) =>
  (await connect(`${graph.uri}/tables`)).openTable(name, undefined, { branch: branch ?? undefined });
const prune = (table) => table.optimize({ cleanupOlderThan: new Date(Date.now() + 1000), deleteUnverified: true });
const damage = (folder) => readdirSync(folder).forEach((name) => writeFileSync(`${folder}/${name}`, "damaged"));
const byId = (a, b) => (a.id < b.id ? -1 : 1);

async function sweep(graph) {
  for (let pass = 0; pass < 2; pass++) await cleanup(graph.store, { keep: 1, graceMs: 0, confirm: true });
}

async function promotedItems(keys = "abc", schema = ITEM) {
  const graph = await newGraph(schema);
  await put(graph, items(keys));
  await promote(graph.store);
  return graph;
}

/** Runs `act` when the seam is reached for the nth time. */
function at(wanted, nth, act) {
  seams.hook = async (seam) => {
    if (seam !== wanted || --nth > 0) return;
    seams.hook = undefined;
    await act();
  };
}

async function interrupt(graph, seam, nth, branch = "main") {
  at(seam, nth, () => Promise.reject(new Error("interrupted")));
  await expect(promote(graph.store, branch)).rejects.toThrow("interrupted");
}

/** Promotes, and compares each table as plain LanceDB reads it with the export. */
async function expectPromoted(graph, branch = "main", rebuild = false) {
  const { datasets } = await promote(graph.store, branch, rebuild);
  expect(datasets.filter(({ promotion }) => promotion !== "promoted")).toEqual([]);
  const records = linesOf(await exportOf(graph, branch)).map((line) => JSON.parse(line));
  for (const { type_key, native_dataset_branch } of datasets) {
    const table = await open(graph, type_key.replace(":", "."), native_dataset_branch);
    const rows = (await table.query().toArray()).map((row) =>
      Object.fromEntries(Object.entries(row.toJSON()).filter(([, value]) => value !== null)),
    );
    const wanted = records
      .filter(({ type, edge }) => type_key === (edge ? `edge:${edge}` : `node:${type}`))
      .map(({ id, from, to, data }) => ({ id, src: from, dst: to, ...data }));
    expect(rows.sort(byId), type_key).toEqual(wanted.sort(byId));
  }
  return datasets;
}

describe("a promoted table equals the export", () => {
  it("with awkward ids, edges and cascading deletes", async () => {
    const graph = await newGraph(`${ITEM}  edge Link: Item -> Item { n: I32?  @key(@src, @dst) }`);
    const keys = ["it's", "back\\", "\\'", '"q"', "`t`", "a,b", "%_", " ", "nul\0", "line\n", "😀", "\uFFFD", "A", "a"];
    const links = keys.map((to) => ({ edge: "Link", from: "hub", to, data: { n: 1 } }));
    expect(states(await graph.snapshot())).toEqual(["pending", "pending"]);
    await expectPromoted(graph);
    await put(graph, [...items([...keys, "hub", "stays"]), ...links, { edge: "Link", from: "hub", to: "hub" }]);
    await expectPromoted(graph);
    await put(graph, items(keys, 1));
    expect(states(await graph.snapshot())).toEqual(["promoted", "pending"]);
    await expectPromoted(graph);
    await remove(graph, keys);
    await expectPromoted(graph);
    await remove(graph, ["hub", "stays"]);
    await expectPromoted(graph);
  });

  it("after folds and merges that adopt files, and a fold alone writes nothing", async () => {
    const graph = await promotedItems(many(3), `${ITEM}  node Note { key: String @key  text: String }`);
    await graph.createBranch({ name: "draft" });
    const notes = many(300).map((key) => ({ type: "Note", data: { key, text: "x".repeat(1000) } }));
    await put(graph, notes, "merge", { branch: "draft" });
    for (let n = 1; n < 12; n++) await put(graph, items([`k${n % 7}`], n));
    await graph.merge({ source: "draft", delete_branch: true });
    await expectPromoted(graph);
    const files = filesOf(`${graph.uri}/tables`);
    await optimize(graph.store, undefined);
    await expectPromoted(graph);
    expect(filesOf(`${graph.uri}/tables`)).toEqual(files);
    await remove(graph, ["k1"], "main", "Note");
    await expectPromoted(await reopen(graph.uri));
  });

  it("after properties are added, renamed, dropped and added again", async () => {
    const graph = await promotedItems();
    const columns = async () => (await (await open(graph)).schema()).fields.map(({ name }) => name).join(" ");
    await change(graph, 'node Item { key: String @key  m: I32? @rename_from("n")  note: String? }');
    await put(graph, [{ type: "Item", data: { key: "d", m: 4, note: "hi" } }]);
    await expectPromoted(graph);
    expect(await columns()).toBe("id key m note");
    await change(graph, "node Item { key: String @key  note: String? }");
    await change(graph, "node Item { key: String @key  m: I32?  note: String? }");
    await expectPromoted(graph);
    await change(graph, "node Item { key: String @key }");
    await expectPromoted(graph);
    expect(await columns()).toBe("id key");
  });

  it("after types are renamed, dropped and added again, and the old name's table is gone", async () => {
    const graph = await promotedItems();
    await change(graph, 'node Thing @rename_from("Item") { key: String @key  n: I32? }');
    await expectPromoted(graph);
    expect(readdirSync(`${graph.uri}/tables`)).not.toContain("node.Item.lance");
    await change(graph, ITEM);
    await put(graph, items("z"));
    await expectPromoted(graph);
    await change(graph, "node Other { key: String @key }");
    await change(graph, ITEM);
    await put(graph, items("y"));
    await expectPromoted(graph);
  });

  it("after so many links that it is compacted", async () => {
    const graph = await newGraph(ITEM);
    Object.assign(Promoter, { linkRows: 1, smallFragments: 4 });
    await put(graph, items(many(4)));
    await expectPromoted(graph);
    expect((await (await open(graph)).stats()).fragmentStats.numFragments).toBe(1);
    await put(graph, items("a", 1));
    await expectPromoted(graph);
  });
});

it("a property named id, src or dst keeps its name", async () => {
  const graph = await newGraph("node A { id: String @key }  node B { id: I32 @key }  edge E: A -> B { src: Bool }");
  await put(graph, [
    { type: "A", data: { id: "a" } },
    { type: "B", data: { id: 7 } },
    { type: "B", data: { id: 8 } },
    { edge: "E", id: "e", from: "a", to: "7", data: { src: true } },
  ]);
  await promote(graph.store);
  await put(graph, [{ type: "B", data: { id: 9 } }]);
  await graph.mutate({ query: "query q() { delete B where id = 8 }" });
  await promote(graph.store);
  const rows = async (name) => (await (await open(graph, name)).query().toArray()).map((row) => row.toJSON());
  expect(await rows("node.A")).toEqual([{ id: "a" }]);
  expect(await rows("node.B")).toEqual([7, 9].map((id) => ({ _id: String(id), id })));
  expect(await rows("edge.E")).toEqual([{ id: "e", _src: "a", dst: "7", src: true }]);
});

describe("every property type", () => {
  /** A value as JSON text, and the Arrow type that holds it. */
  const TYPES = [
    ["String", '"a\\u0000😀"', "string"],
    ["Bool", "true", "bool"],
    ["I32", "-2147483648", "int32"],
    ["U32", "4294967295", "uint32"],
    ["I64", "-9223372036854775807", "int64"],
    ["U64", "18446744073709551615", "uint64"],
    ["F32", "0.5", "float"],
    ["F64", "1.0e-300", "double"],
    ["Date", '"1969-12-31"', "date32[day]"],
    ["DateTime", '"1998-03-02T08:30:00.250"', "timestamp[ms]"],
    ["Blob", '"base64:AP8="', "binary"],
    ["enum(b, a-1)", '"a-1"', "string"],
    ["[String]", '["",null]', "list<item: string>"],
    ["[Bool]", "[true,null,false]", "list<item: bool>"],
    ["[I64]", "[9007199254740993,null]", "list<item: int64>"],
    ["[F64]", "[]", "list<item: double>"],
    ["[Date]", '["1998-03-02"]', "list<item: date32[day]>"],
    ["[DateTime]", '["1969-12-31T23:59:59.999"]', "list<item: timestamp[ms]>"],
    ["Vector(3)", "[0.25,1.0,-2.0]", "fixed_size_list<item: float>[3]"],
  ];
  const full = (key) =>
    `{"type":"All","data":{"key":"${key}",${TYPES.map(([, value], index) => `"p${index}":${value}`).join()}}}`;
  const bare = (key) => ({ type: "All", data: { key } });

  /** Values and nulls, each written by a first promotion, by an update and by an insert. */
  async function allTypes() {
    const properties = TYPES.map(([type], index) => `p${index}: ${type}?`).join(" ");
    const graph = await newGraph(`node All { key: String @key ${properties} }  edge To: All -> All`);
    await put(graph, [full("a"), bare("b"), full("c"), bare("d"), full("gone")]);
    await promote(graph.store);
    await put(graph, [bare("c"), full("d"), full("e"), bare("f"), { edge: "To", id: "t", from: "a", to: "b" }]);
    await remove(graph, ["gone"], "main", "All");
    expect(states(await promote(graph.store))).toEqual(["promoted", "promoted"]);
    return graph;
  }

  it("is read back by LanceDB, and by the check that follows an interruption", async () => {
    const graph = await allTypes();
    await put(graph, [full("g")]);
    await interrupt(graph, "link", 1);
    expect(states(await promote(graph.store))).toEqual(["promoted", "promoted"]);
    const spell = (value, type) => {
      if (value === null) return null;
      if (/^(\[|Vector)/.test(type)) return [...value].map((one) => spell(one, type.slice(1, -1).replace("ector", "")));
      if (type === "Blob") return `base64:${Buffer.from(value).toString("base64")}`;
      if (type.startsWith("Date")) return new Date(value).toISOString().slice(0, type === "Date" ? 10 : -1);
      return typeof value === "bigint" ? String(value) : value;
    };
    const rows = (await (await open(graph, "node.All")).query().toArray()).map((row) => ({
      id: row.id,
      cells: TYPES.map(([type], index) => spell(row[`p${index}`], type)),
    }));
    const wanted = linesOf(await exportOf(graph))
      .map((line) => JSON.parse(line.replace(/-?\d{16,}/g, '"$&"')))
      .filter(({ type }) => type === "All")
      .map(({ id, data }) => ({ id, cells: TYPES.map((_, index) => data[`p${index}`] ?? null) }));
    expect(rows.sort(byId)).toEqual(wanted);
  });

  describeWithPylance("is read back by pylance", () => {
    it.each(["current", "old"] as const)("%s", async (age) => {
      const graph = await allTypes();
      if (age === "old") await promote(graph.store, "main", true);
      const { rows, wanted, types } = await pylance(age)(
        `
        import base64, json
        def spell(v):
            if isinstance(v, list): return [spell(one) for one in v]
            if isinstance(v, bytes): return "base64:" + base64.b64encode(v).decode()
            if isinstance(v, dt.datetime): return v.replace(tzinfo=None).isoformat(timespec="milliseconds")
            return v.isoformat() if isinstance(v, dt.date) else v
        def lines(rows):
            return sorted(json.dumps({k: spell(v) for k, v in row.items() if v is not None}, sort_keys=True) for row in rows)
        nodes, edges = [lance.dataset(f"{uri}/tables/{name}.lance").to_table() for name in ["node.All", "edge.To"]]
        records = [json.loads(line) for line in exported]
        result = {
            "rows": lines(nodes.to_pylist() + edges.to_pylist()),
            "wanted": lines({"id": r["id"], "src": r.get("from"), "dst": r.get("to"), **r.get("data", {})} for r in records),
            "types": [str(field.type) for field in nodes.schema][2:],
        }`,
        { uri: graph.uri, exported: linesOf(await exportOf(graph)) },
      );
      expect(rows).toHaveLength(7);
      expect(rows).toEqual(wanted);
      expect(types).toEqual(TYPES.map(([, , arrow]) => arrow));
    });
  });
});

it("vector search finds the head's rows, and the user's index outlives promotions", async () => {
  const graph = await newGraph("node Doc { key: String @key  v: Vector(2)? }");
  const doc = (key, v) => ({ type: "Doc", data: { key, v } });
  const nearest = async () =>
    (await (await open(graph, "node.Doc")).vectorSearch([5.2, 0]).limit(2).toArray()).map(({ id }) => id);
  await put(graph, [doc("none", null), ...many(300).map((key, index) => doc(key, [index, 0]))]);
  await promote(graph.store);
  expect(await nearest()).toEqual(["k5", "k6"]);
  await (await open(graph, "node.Doc")).createIndex("v", { config: Index.ivfFlat({ numPartitions: 1 }) });
  await put(graph, [
    doc("k200", [5.25, 0]),
    ...many(1100)
      .slice(300)
      .map((key) => doc(key, [-9, -9])),
  ]);
  await remove(graph, ["k5"], "main", "Doc");
  expect(states(await promote(graph.store))).toEqual(["promoted"]);
  expect(await nearest()).toEqual(["k200", "k6"]);
  const indexed = (await (await open(graph, "node.Doc")).listIndices()).flatMap(({ columns }) => columns);
  expect(indexed.sort()).toEqual(["id", "v"]);
  await put(graph, [doc("k6", [99, 99])]);
  expect(states(await promote(graph.store))).toEqual(["promoted"]);
  expect(await nearest()).toEqual(["k200", "k4"]);
  expect(await (await open(graph, "node.Doc")).countRows()).toBe(1100);
});

describe("another branch", () => {
  const forks = (datasets) => datasets.map(({ native_dataset_branch }) => native_dataset_branch);
  const forksOf = async (graph) => Object.keys(await (await (await open(graph)).branches()).list()).sort();

  async function withDraft(name = "draft") {
    const graph = await promotedItems();
    await graph.createBranch({ name });
    await put(graph, items("cd", 1), "merge", { branch: name });
    return graph;
  }

  it("shares main's table until it differs, and its fork leaves main's untouched", async () => {
    const graph = await promotedItems("abc", `${ITEM}  node Note { key: String @key }`);
    await graph.createBranch({ name: "draft" });
    expect(forks(await expectPromoted(graph, "draft"))).toEqual([null, null]);
    await put(graph, items("cd", 1), "merge", { branch: "draft" });
    await remove(graph, "a", "draft");
    expect(forks(await expectPromoted(graph, "draft"))).toEqual(["draft", null]);
    expect(await (await open(graph)).version()).toBe(1);
    await put(graph, [...items("x"), { type: "Note", data: { key: "n" } }]);
    await expectPromoted(graph);
    expect(states(await graph.snapshot("draft"))).toEqual(["promoted", "pending"]);
    await prune(await open(graph));
    expect(forks(await expectPromoted(graph, "draft"))).toEqual(["draft", "draft"]);
    await graph.merge({ source: "draft" });
    await expectPromoted(graph);
    await expectPromoted(graph, "draft", true);
  });

  it("is emptied of a type that has a vector and a list", async () => {
    const graph = await promotedItems("a", "node Item { key: String @key  n: I32?  v: Vector(2)?  l: [String]? }");
    await graph.createBranch({ name: "draft" });
    await remove(graph, "a", "draft");
    expect(forks(await expectPromoted(graph, "draft"))).toEqual(["draft"]);
  });

  it("may have a schema of its own, and keep a type that main drops", async () => {
    const graph = await withDraft();
    await change(graph, "node Item { key: String @key }  node New { key: String @key }", "draft");
    await put(graph, [{ type: "New", data: { key: "n" } }], "merge", { branch: "draft" });
    await expectPromoted(graph, "draft");
    await expectPromoted(graph);
    expect(await (await open(graph, "node.New")).countRows()).toBe(0);
    await change(graph, "node Other { key: String @key }");
    await expectPromoted(graph, "draft");
    expect(await (await open(graph)).countRows()).toBe(0);
  });

  it("may have a name that lies inside another's", async () => {
    const graph = await promotedItems();
    const fork = async (name) => {
      await graph.createBranch({ name });
      await put(graph, items([name]), "merge", { branch: name });
      await expectPromoted(graph, name);
    };
    for (const name of ["a/v1.2", "a", "a/data"]) await fork(name);
    await graph.deleteBranch("a/data");
    await expectPromoted(graph, "a");
    await graph.deleteBranch("a");
    await expectPromoted(graph, "a/v1.2");
    await fork("a");
    await expectPromoted(graph, "a/v1.2");
  });

  it.each(["whole", "half made"])("is continued after an interruption that left its fork %s", async (left) => {
    const graph = await withDraft();
    await interrupt(graph, "forked", 1, "draft");
    if (left === "half made") rmSync(`${graph.uri}/tables/node.Item.lance/_refs/branches/draft.json`);
    expect(states(await graph.snapshot("draft"))).toEqual(["pending"]);
    await expectPromoted(await reopen(graph.uri), "draft");
  });

  it("is blocked by damage to its fork, and rebuilt without a write to main's table", async () => {
    const graph = await withDraft();
    await promote(graph.store, "draft");
    damage(`${graph.uri}/tables/node.Item.lance/tree/draft/_versions`);
    expect(states(await promote(graph.store, "draft"))).toEqual(["blocked"]);
    await expectPromoted(graph, "draft", true);
    expect(await (await open(graph)).version()).toBe(1);
  });

  it("is promoted while main's table is blocked, without the foreign row", async () => {
    const graph = await withDraft();
    await (await open(graph)).add([{ id: "z", key: "z", n: 9 }]);
    await expectPromoted(graph, "draft");
    expect(states(await graph.snapshot())).toEqual(["blocked"]);
  });

  it("loses its fork when it is deleted, and starts afresh under the same name", async () => {
    const graph = await withDraft();
    await (await (await open(graph)).branches()).create("theirs");
    for (const promotesBetween of [false, true]) {
      await expectPromoted(graph, "draft");
      await graph.deleteBranch("draft");
      await sweep(graph);
      if (promotesBetween) await expectPromoted(graph);
      expect(await forksOf(graph)).toEqual(promotesBetween ? ["theirs"] : ["draft", "theirs"]);
      await graph.createBranch({ name: "draft" });
      await put(graph, items([`${promotesBetween}`]), "merge", { branch: "draft" });
      await sweep(graph);
    }
    await expectPromoted(graph, "draft");
  });
});

describe("an interrupted promotion", () => {
  it.each([
    ["a first one", async () => newGraph(ITEM), 3],
    ["an edit", () => promotedItems("abcx"), 5],
  ])("goes on link by link: %s", async (_, start, versions) => {
    const graph = await start();
    Promoter.linkRows = 2;
    await put(graph, items("abcdef", 1), "overwrite");
    await interrupt(graph, "link", 2);
    expect(states(await graph.snapshot())).toEqual(["pending"]);
    expect(await (await open(graph)).countRows("n = 1")).toBe(4);
    await interrupt(await reopen(graph.uri), "link", 1);
    expect(await (await open(graph)).countRows("n = 1")).toBe(6);
    await expectPromoted(await reopen(graph.uri));
    expect(await (await open(graph)).version()).toBe(versions);
  });

  it("is finished, and then brought to a head that has moved, with a cleanup between", async () => {
    const graph = await promotedItems();
    Promoter.linkBytes = 1;
    await put(graph, items("abcd", 1));
    await interrupt(graph, "link", 2);
    await put(graph, items("ad", 0), "overwrite");
    await optimize(graph.store, undefined);
    await sweep(graph);
    await expectPromoted(await reopen(graph.uri));
  });

  it("does not take a foreign write for its own", async () => {
    const graph = await promotedItems();
    await put(graph, items("a", 1));
    await interrupt(graph, "link", 1);
    await (await open(graph)).delete("id = 'c'");
    expect((await promote(graph.store)).datasets).toMatchObject([
      { promotion: "blocked", blocked_reason: expect.stringContaining('"c"') },
    ]);
  });
});

describe("racing promoters", () => {
  it("take turns, and converge", async () => {
    const graph = await newGraph(ITEM);
    Promoter.linkRows = 2;
    for (const n of [0, 1]) {
      await put(graph, items("abcde", n));
      const handles = await Promise.all([1, 2, 3].map(() => reopen(graph.uri)));
      const ends = await Promise.allSettled(handles.map(({ store }) => promote(store)));
      for (const { reason } of ends.filter(({ status }) => status === "rejected"))
        expect(reason.message).toContain("another process is promoting");
      await expectPromoted(graph);
    }
  });

  it("converge when one outlasts its turn and another takes over", async () => {
    const graph = await promotedItems();
    Promoter.linkRows = 1;
    await put(graph, items("abc", 1));
    at("link", 1, async () => {
      expect((await refusal(promote(graph.store))).code).toBe("service_unavailable");
      vi.spyOn(Date, "now").mockReturnValue(Date.now() + 600_000);
      await put(graph, items("abc", 2));
      await expectPromoted(await reopen(graph.uri));
    });
    expect((await refusal(promote(graph.store))).message).toContain("another process is promoting");
    await expectPromoted(graph);
  });

  it("are detected when the stalled one still writes", async () => {
    const graph = await promotedItems();
    await put(graph, items("a", 1));
    at("captured", 1, async () => {
      vi.spyOn(Date, "now").mockReturnValue(Date.now() + 600_000);
      await put(graph, items("a", 2));
      await expectPromoted(await reopen(graph.uri));
    });
    expect((await refusal(promote(graph.store))).message).toContain("another process is promoting");
    expect(states(await graph.snapshot())).toEqual(["blocked"]);
    await expectPromoted(graph, "main", true);
  });

  it("never take a table back to an older head", async () => {
    const graph = await promotedItems("a", `node First { key: String @key }  ${ITEM}`);
    await put(graph, [{ type: "First", data: { key: "f" } }, ...items("a", 1)]);
    at("link", 1, async () => {
      // The rival's head has no First, so it passes the table that is taken.
      await change(graph, ITEM);
      await put(graph, items("a", 2));
      await refusal(promote((await reopen(graph.uri)).store));
    });
    await promote(graph.store).catch((error) => expect(error.message).toContain("another process is promoting"));
    expect(await (await open(graph)).countRows("n = 2")).toBe(1);
    await expectPromoted(graph);
  });

  it("converge when a stalled one's write undoes a link", async () => {
    const graph = await promotedItems();
    Promoter.linkRows = 1;
    await put(graph, items("abc", 1));
    at("link", 2, async () => (await open(graph)).update({ where: "id = 'b'", values: { n: 0 } }));
    await expectPromoted(graph);
  });

  it("converge when a stalled one's write makes the next link", async () => {
    const graph = await newGraph(ITEM);
    Promoter.linkRows = 1;
    await put(graph, items("abcd"));
    at("link", 2, async () => (await open(graph)).add([{ id: "c", key: "c", n: 0 }]));
    await expectPromoted(graph);
  });
});

describe("someone else's", () => {
  it.each([
    ["append", (table) => table.add([{ id: "a", key: "a", n: 9 }])],
    ["update", (table) => table.update({ values: { n: 9 } })],
    ["overwrite", (table) => table.add([{ id: "z", key: "z", n: 9 }], { mode: "overwrite" })],
    ["new column", (table) => table.addColumns([{ name: "extra", valueSql: "1" }])],
    ["delete, hidden by pruning,", async (table) => (await table.delete("id = 'b'"), prune(table))],
    ["damage to a manifest", (_, folder) => damage(folder)],
  ])("%s blocks that table until a rebuild, and no write or merge", async (_, write) => {
    const graph = await promotedItems("abc", `${ITEM}  node Note { key: String @key }`);
    await write(await open(graph), `${graph.uri}/tables/node.Item.lance/_versions`);
    const files = filesOf(`${graph.uri}/tables/node.Item.lance`);
    await graph.createBranch({ name: "draft" });
    await put(graph, items("d"), "merge", { branch: "draft" });
    await put(graph, [...items("e"), { type: "Note", data: { key: "n" } }]);
    expect((await graph.merge({ source: "draft" })).outcome).toBe("merged");
    expect(states(await promote(graph.store))).toEqual(["blocked", "promoted"]);
    expect((await graph.snapshot()).datasets[0].blocked_reason).toMatch(/table/);
    expect(filesOf(`${graph.uri}/tables/node.Item.lance`)).toEqual(files);
    await expectPromoted(graph, "main", true);
  });

  it("index builds, compactions and pruning block nothing, between links either", async () => {
    const graph = await promotedItems();
    Promoter.linkRows = 1;
    const chores = [(table) => table.createIndex("n"), (table) => table.optimize(), prune];
    for (const [n, chore] of chores.entries()) {
      await put(graph, items("abd", n + 1));
      at("link", 2, async () => chore(await open(graph)));
      await expectPromoted(graph);
      await chore(await open(graph));
      expect(states(await graph.snapshot())).not.toEqual(["blocked"]);
    }
    await expectPromoted(graph);
  });

  it("removal of the table has it written again", async () => {
    const graph = await promotedItems();
    rmSync(`${graph.uri}/tables`, { recursive: true });
    expect(states(await graph.snapshot())).toEqual(["pending"]);
    await expectPromoted(graph);
  });

  it("rows are not removed with a dropped type", async () => {
    const graph = await promotedItems();
    await (await open(graph)).add([{ id: "z", key: "z", n: 9 }]);
    await change(graph, "node Other { key: String @key }");
    await expectPromoted(graph);
    expect(existsSync(`${graph.uri}/tables/node.Item.lance`)).toBe(true);
  });
});

it("diffs and the feed are right over pending, adopted and blocked pins, mid-promotion and on a stale handle", async () => {
  const graph = await newGraph(ITEM);
  const first = await put(graph, items("abc"));
  const original = await exportOf(graph);
  const stale = await reopen(graph.uri);
  const expectRight = async (wanted) => {
    for (const handle of [stale, await reopen(graph.uri)]) {
      const head = stateOf(await exportOf(handle));
      expect([...head.values()].map(({ data }) => data.key + data.n.slice(1)).join(" ")).toBe(wanted);
      const { changes } = await readFeed((request) => handle.poll(request), { start: "beginning" });
      expect(replay(new Map(), changes.map(parseExact))).toEqual(head);
      const diff = await handle.diff({ from: first, to: "main" });
      expect(replay(stateOf(original), diff.changes.map(parseExact))).toEqual(head);
    }
  };
  await expectRight("a0 b0 c0");
  await promote(graph.store);
  await graph.createBranch({ name: "draft" });
  await put(graph, items("bcd", 1), "overwrite", { branch: "draft" });
  await promote(graph.store, "draft");
  await graph.merge({ source: "draft" });
  await expectRight("b1 c1 d1");
  Promoter.linkRows = 1;
  at("link", 2, () => expectRight("b1 c1 d1"));
  await expectPromoted(graph);
  await (await open(graph)).delete("true");
  await put(graph, items("e", 2));
  expect(states(await promote(graph.store))).toEqual(["blocked"]);
  await expectRight("b1 c1 d1 e2");
  await expectPromoted(stale, "main", true);
});

it.each(["pending", "blocked"])("cleanup beside a %s pin leaves the table, and promotion goes on", async (state) => {
  const keys = many(300).map((key) => key.padEnd(1000, "x"));
  const graph = await promotedItems(keys);
  if (state === "blocked") await (await open(graph)).update({ values: { n: 9 } });
  if (state === "blocked") await promote(graph.store);
  const [files, datasets] = [filesOf(`${graph.uri}/tables`), readdirSync(`${graph.uri}/data`)];
  await put(graph, items(keys.slice(1), 1), "overwrite");
  await put(graph, items("a"));
  await optimize(graph.store, undefined);
  await sweep(graph);
  expect(filesOf(`${graph.uri}/tables`)).toEqual(files);
  const cold = await reopen(graph.uri);
  expect(states(await cold.snapshot())).toEqual([state]);
  await expectPromoted(cold, "main", state === "blocked");
  await sweep(cold);
  expect(readdirSync(`${graph.uri}/data`).filter((name) => datasets.includes(name))).toEqual([]);
  expect(await check(cold.store)).toMatchObject({ ok: true });
});
