import { expect, it } from "vitest";
import { LocalTable } from "../../src/api/local-table.js";
import { wholeSnapshot } from "../../feed/paging/whole-snapshot.js";
import { verifySink } from "../../src/worker/verify-sink.js";
import { describeWithPylance } from "../rig/pylance.js";
import { tempFolder } from "../support/folders.js";
import { put } from "../support/graphs.js";
import { inProcess, lancePlace, python } from "../support/mirrors.js";
import { describeOnS3 } from "../support/s3.js";
import { brief, docs, feedOf, lancedb, newTable, range } from "../support/tables.js";
import { configured, items, newItems } from "../support/workers.js";

const mirrorOf = async (source, path?) => {
  const place = lancePlace(path);
  const worker = await inProcess(configured(source, { m: place.config }));
  await worker.once();
  const open = async (name = "docs") => (await lancedb.connect(place.path)).openTable(name);
  const indexes = async (name?) => (await (await open(name)).listIndices()).map((index) => index.name).sort();
  return { ...place, worker, open, indexes, verify: (repairs = false) => verifySink(worker.sink("m"), repairs) };
};

describeWithPylance("the LanceDB sink", () => {
  const VECTORS = { id: "int", text: "text", v: "vec" };
  const vectors = (ids, text = "a") => ids.map((id) => ({ id, text, v: [id, 1] }));
  const addVectorIndex = (table) => table.createIndex("v", { config: lancedb.Index.ivfFlat({ numPartitions: 2 }) });

  it("indexes the key, compacts its fragments, and keeps a user's vector index through all of it", async () => {
    const { db, owner, upsert, cleanUp } = await newTable(vectors(range(300)), VECTORS);
    const { worker, open, indexes, verify } = await mirrorOf({ lancedb: db, table: "docs" });
    await addVectorIndex(await open());
    for (const id of range(66, 290)) {
      await upsert(vectors([id], "b"));
      await worker.once();
    }
    expect((await (await open()).stats()).fragmentStats.numFragments).toBeLessThan(8);
    expect((await (await open()).indexStats("v_idx")).numIndexedRows).toBeGreaterThan(340);
    await owner.alterColumns([{ path: "v", rename: "w" }]);
    await worker.once();
    await owner.delete("id < 10");
    await cleanUp();
    await worker.once();
    expect([await indexes(), (await verify()).ok]).toEqual([["id_idx", "v_idx"], true]);
    const [nearest] = await (await open()).vectorSearch([0, 1]).limit(1).toArray();
    expect(nearest.id).toBe(10);
  });

  it("keeps an index that was made after a delivery was cut off, and is still exact", async () => {
    const { db, owner, upsert, open: openSource } = await newTable(vectors(range(300)), VECTORS);
    const { worker, open, indexes, rows } = await mirrorOf({ lancedb: db, table: "docs" });
    await upsert(vectors([1000]));
    await worker.sink("m").using(async (sink) => {
      await sink.open();
      await sink.blocks.replace(await wholeSnapshot((await openSource()).feed, {}));
    });
    await addVectorIndex(await open());
    await owner.delete("id > 0");
    await worker.once();
    expect([await indexes(), await rows("docs")]).toEqual([["id_idx", "v_idx"], vectors([0])]);
  });

  it("notices that its table was restored, and compares it anew", async () => {
    const { db, upsert } = await newTable(docs([1]));
    const { worker, open, rows } = await mirrorOf({ lancedb: db, table: "docs" });
    const table = await open();
    const first = await table.version();
    await upsert(docs([2]));
    await worker.once();
    await table.checkout(first);
    await table.restore();
    await upsert(docs([3]));
    await worker.once();
    expect([await rows("docs"), worker.warnings.length]).toEqual([docs([1, 2, 3]), 1]);
  });

  it("finds and removes a second row with a key, and one without a key", async () => {
    const { db } = await newTable(docs([1, 2]));
    const { open, verify, rows } = await mirrorOf({ lancedb: db, table: "docs" });
    await (await open()).update({ values: { text: "changed" }, where: "id = 2" });
    await (await open()).add([...docs([1]), ...docs([2], "again"), { id: null, text: "lost" }]);
    expect(await verify(true)).toMatchObject({ types: [{ missing: 0, extra: 3, different: 1 }] });
    expect(await rows("docs")).toEqual(docs([1, 2]));
  });

  it("takes blobs, awkward names, a column that comes to allow nulls, and keys without a literal", async () => {
    const db = tempFolder();
    const run = (code) => python(code, { root: `${db}/my docs.lance` });
    await run(`
      blob = pa.field("file", pa.large_binary(), metadata={"lance-encoding:blob": "true"})
      schema = pa.schema([pa.field("Big Key", pa.uint64()), pa.field("it's", pa.string(), False), blob])
      lance.write_dataset(pa.table([[1, 2**64 - 1], ["a", "b"], [b"x", b"y"]], schema=schema), root, data_storage_version="2.1")`);
    const { worker, path, verify } = await mirrorOf({ lancedb: db, table: "my docs", key: ["Big Key"] });
    await run(`
      t = lance.dataset(root)
      t.alter_columns({"path": "it's", "nullable": True})
      t.insert(pa.table([[5], [None], [b"z"]], schema=t.schema))
      t.delete("\`it's\` = 'b'")`);
    await worker.once();
    const read = `import glob; (root,) = glob.glob(path + "/my_docs_*.lance"); result = repr(lance.dataset(root).to_table().to_pydict())`;
    expect(await python(read, { path })).toBe(`{'Big Key': [1, 5], "it's": ['a', None], 'file': [b'x', b'z']}`);
    expect([worker.warnings, (await verify()).ok]).toEqual([[], true]);
  });

  it.each([
    ["a large string as its key", '"id": pa.array(keys, pa.large_string())', ["id"]],
    ["a binary as its key", '"id": [key.encode() for key in keys]', ["id"]],
    ["a UUID as its key", '"id": pa.array([key.rjust(16).encode() for key in keys], pa.binary(16))', ["id"]],
    ["a quote in its key's name", `'k"2': keys`, ['k"2']],
    [
      "NaN in a vector",
      '"id": keys, "v": pa.array([[float("nan"), 1]] * len(keys), pa.list_(pa.float32(), 2))',
      ["id"],
    ],
    [
      "more values than its dictionary numbers",
      '"id": keys, "c": pa.array(keys).dictionary_encode().cast(pa.dictionary(pa.int8(), pa.string()))',
      ["id"],
    ],
  ])("takes a table with %s", async (_, columns, key) => {
    const db = tempFolder();
    const run = (code, round) =>
      python(`keys = [f"{round}-{n}" for n in range(50)]; rows = pa.table({${columns}, "n": range(50)})\n${code}`, {
        root: `${db}/docs.lance`,
        round,
      });
    await run("lance.write_dataset(rows, root)", 0);
    const { worker, verify } = await mirrorOf({ lancedb: db, table: "docs", key });
    for (const round of [1, 2, 3]) {
      await run(`t = lance.write_dataset(rows, root, mode="append"); t.delete(f"n = {round}")`, round);
      await worker.once();
    }
    await run(`lance.write_dataset(rows.set_column(rows.num_columns - 1, "n", [[7] * 50]), root, mode="overwrite")`, 1);
    await worker.once();
    expect([worker.warnings, await verify()]).toMatchObject([[], { ok: true, types: [{ rows: 50 }] }]);
  });

  it("follows a nested field that comes to allow nulls", async () => {
    const db = tempFolder();
    const run = (code) => python(code, { root: `${db}/docs.lance` });
    await run(
      `lance.write_dataset(pa.table({"id": [1], "s": pa.array([{"x": 1}], pa.struct([pa.field("x", pa.int32(), False)]))}), root)`,
    );
    const { worker, rows } = await mirrorOf({ lancedb: db, table: "docs" });
    await run(
      `t = lance.dataset(root); t.alter_columns({"path": "s.x", "nullable": True}); t.insert(pa.table([[2], [{"x": None}]], schema=t.schema))`,
    );
    await worker.once();
    expect(await rows("docs")).toEqual([
      { id: 1, s: { x: 1 } },
      { id: 2, s: { x: null } },
    ]);
  });

  it("makes no version when nothing changed, and can itself be followed", async () => {
    const graph = await newItems();
    await put(graph, items("a"));
    const { worker, open, path } = await mirrorOf(graph);
    const version = await (await open("Item")).version();
    await worker.once();
    expect(await (await open("Item")).version()).toBe(version);
    await put(graph, items("ab", 1));
    await worker.once();
    const { changes } = await feedOf(await LocalTable.open(path, "Item"), { start: `after:v${version}` });
    expect(brief(changes)).toEqual(["update a", "insert b"]);
  });
});

describeOnS3("the LanceDB sink on S3", (s3) => {
  it("follows rows and a renamed type, and undoes a delivery that was cut off", async () => {
    const graph = await newItems();
    await put(graph, items("ab"));
    const { worker, open, verify } = await mirrorOf(graph, s3.place());
    const ids = async (name) => (await (await open(name)).query().toArray()).map(({ id }) => id).sort();
    await put(graph, items("x"));
    await worker.sink("m").using(async (sink) => {
      await sink.open();
      await sink.blocks.replace(await wholeSnapshot(graph.feed, {}));
    });
    expect([await ids("Item"), (await verify()).ok]).toEqual([["a", "b", "x"], true]);
    await put(graph, [...["a", "x"].map((id) => ({ type: "Item", id, op: "delete" })), ...items("c")]);
    await worker.once();
    expect([await ids("Item"), worker.warnings]).toEqual([["b", "c"], []]);
    await graph.applySchema({
      schema_source: 'node Thing @rename_from("Item") { key: String @key  n: I64?  text: String? }',
    });
    await worker.once();
    expect([await ids("Thing"), (await verify()).ok]).toEqual([["b", "c"], true]);
    await expect(open("Item")).rejects.toThrow();
  });
});
