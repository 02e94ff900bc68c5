import { existsSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { float16Bits, shortestFloat16 } from "../../feed/values/float-text.js";
import { LocalTable } from "../../src/api/local-table.js";
import { describeWithPylance, pylance } from "../rig/pylance.js";
import { item, json, newShop, newShopWithGap, SCHEMA, served } from "../server/shop.js";
import { graphfeed } from "../support/command.js";
import { tempFolder } from "../support/folders.js";
import { newGraph, put } from "../support/graphs.js";
import { job, JOB } from "../support/jobs.js";
import { linesOf } from "../support/replay.js";
import { arrow, docs, newTable, range } from "../support/tables.js";
import { CASES } from "../table/type-cases.js";

const ARROW = ["--format", "arrow", "--out", "out"];
const read = (cwd, name) => arrow.tableFromIPC(readFileSync(join(cwd, "out", name)));
const filesIn = (cwd) => readdirSync(join(cwd, "out")).sort();
const stepsIn = (table) =>
  JSON.parse(table.schema.metadata.get("graphfeed.schema_steps") ?? "[]").map(({ kind }) => kind);
const gap = await newShopWithGap({ headSurvives: true });

describe("change files", () => {
  it("writes a file for each type, the same through a server, and never replaces one", async () => {
    const { graph, path, commits } = await newShop();
    const [direct, remote] = [
      job("--store", path, ...JOB, ...ARROW),
      job("--server", (await served(graph)).url, "--graph", "shop", ...JOB, ...ARROW),
    ];
    const names = ["000001.edge.Sits.arrow", "000001.node.Item.arrow", "000001.node.Shelf.arrow"];
    expect(linesOf((await direct.poll()).stdout).sort()).toEqual(names.map((name) => `out/${name}`));
    await remote.poll();
    for (const name of names) expect(remote.text(`out/${name}`)).toBe(direct.text(`out/${name}`));
    const table = read(direct.cwd, names[1]);
    expect(table.schema.names).toEqual([
      "_op",
      "_commit",
      "_id",
      "before",
      "after",
      "_version",
      "_time",
      "_changed",
      "_coalesced_from",
    ]);
    expect(table.toArray().map((row) => [row._op, row._commit, row._id, row.before?.count, row.after?.count])).toEqual([
      ["insert", commits[0], "a", undefined, 9007199254740992n],
      ["insert", commits[0], "b", undefined, null],
      ["update", commits[1], "a", 9007199254740992n, 9007199254740993n],
      ["delete", commits[2], "b", null, undefined],
    ]);
    expect(read(direct.cwd, names[0]).get(0).after.toJSON()).toEqual({ from: "b", to: "top" });

    await put(graph, [item("new")]);
    await direct.poll();
    await direct.poll();
    expect(readdirSync(join(direct.cwd, "out")).sort()).toEqual([...names, "000002.node.Item.arrow"]);
  });

  it("starts a new file when the properties change, and leaves out what is excluded", async () => {
    const { db, owner } = await newTable(docs([1]));
    await owner.addColumns([{ name: "n", valueSql: "CAST(1 AS INT)" }]);
    await owner.delete("id = 1");
    const { poll, cwd } = job("--lancedb", db, "--table", "docs", ...JOB, ...ARROW, "--exclude", "docs.text");
    await poll();
    const sides = (name) =>
      read(cwd, name)
        .schema.fields.slice(3, 5)
        .map(({ type }) => type.children.map((field) => field.name).join());
    expect(readdirSync(join(cwd, "out")).sort().map(sides)).toEqual([
      ["id", "id"],
      ["id", "id,n"],
      ["id,n", "id,n"],
    ]);
  });

  it("keeps the whole blocks before a gap", async () => {
    const { poll, cwd } = job("--store", gap.path, ...JOB, ...ARROW, "--limit", "300");
    expect([(await poll()).code, readdirSync(join(cwd, "out"))]).toEqual([1, ["000001.node.Item.arrow"]]);
    expect(read(cwd, "000001.node.Item.arrow").numRows).toBe(1000);
  });

  it("finds every half float again from its shortest digits", () => {
    for (const brain of [false, true]) {
      const differs = (bits) =>
        !Number.isNaN(shortestFloat16(bits, brain)) && float16Bits(shortestFloat16(bits, brain), brain) !== bits;
      expect(range(1 << 16).filter(differs)).toEqual([]);
    }
  });

  it("give each change its commit's version and time, and an update the properties that differ", async () => {
    const { graph, path } = await newShop();
    const { poll, cwd } = job("--store", path, ...JOB, ...ARROW);
    await poll();
    const commits = new Map((await graph.commits({})).commits.map((commit) => [commit.graph_commit_id, commit]));
    const table = read(cwd, "000001.node.Item.arrow");
    const times = table.getChild("_time").data.flatMap(({ values, length }) => [...values.subarray(0, length)]);
    const wanted = table.toArray().map(({ _commit }) => commits.get(_commit));
    expect([...table.getChild("_version")]).toEqual(wanted.map((commit) => BigInt(commit.graph_manifest_version)));
    expect(times).toEqual(wanted.map((commit) => BigInt(commit.created_at)));
    expect([...table.getChild("_changed")].map((names) => names?.toJSON())).toEqual([
      undefined,
      undefined,
      ["count", "price"],
      undefined,
    ]);
  });

  it("carry schema steps that change no row, and a coalesced block's start", async () => {
    const { db, owner, upsert, cleanUp } = await newTable([{ id: 1, text: "a" }], {
      id: "int",
      text: "text",
      n: "int",
    });
    const { poll, cwd } = job(
      "--lancedb",
      db,
      "--table",
      "docs",
      ...JOB,
      ...ARROW,
      "--keep-copy",
      "copy",
      "--on-gap",
      "coalesce",
    );
    await poll();
    await upsert([{ id: 2 }]);
    await upsert([{ id: 3 }]);
    await cleanUp();
    await poll();
    expect(
      read(cwd, filesIn(cwd)[1])
        .toArray()
        .map((row) => [row._id, row._coalesced_from?.slice(0, 3)]),
    ).toEqual([
      ["2", "v1-"],
      ["3", "v1-"],
    ]);

    await owner.alterColumns([{ path: "text", rename: "body" }]);
    await owner.dropColumns(["n"]);
    await owner.addColumns([{ name: "n", valueSql: "CAST(NULL AS INT)" }]);
    await poll();
    const later = filesIn(cwd)
      .slice(2)
      .map((name) => read(cwd, name));
    expect(later.map((table) => [table.numRows, stepsIn(table)])).toEqual([
      [0, ["rename_property"]],
      [0, ["drop_property"]],
      [0, ["add_property"]],
    ]);
  });

  it.each([
    ["a cursor file", JOB],
    ["none", ["--start", "beginning"]],
  ])("never repeat a number, whatever is removed from the folder, with %s", async (_, position) => {
    const { graph, path } = await newShop();
    const { poll, cwd } = job("--store", path, ...position, ...ARROW, "--type", "Item");
    const names = [];
    for (const clear of [
      () => renameSync(join(cwd, "out"), join(cwd, "done")),
      () => rmSync(join(cwd, "out"), { recursive: true }),
      () => undefined,
    ]) {
      await put(graph, [item(`new${names.length}`)]);
      names.push((await poll()).stdout);
      clear();
    }
    expect(names).toEqual([1, 2, 3].map((number) => `out/00000${number}.node.Item.arrow\n`));
  });

  it("go on from a stored number, and refuse one of a newer format", async () => {
    const { poll, cwd } = job("--store", (await newShop()).path, ...JOB, ...ARROW, "--type", "Shelf");
    writeFileSync(join(cwd, ".job.cursor.number"), '{"format":2,"number":41}\n');
    expect(await poll()).toMatchObject({ code: 1, stderr: expect.stringContaining("format 2") });
    writeFileSync(join(cwd, ".job.cursor.number"), '{"format":1,"number":41}\n');
    expect((await poll()).stdout).toBe("out/000042.node.Shelf.arrow\n");
  });

  it("are given to --exec by their paths, and come again until it succeeds", async () => {
    const { poll, cwd, text } = job("--store", (await newShop()).path, ...JOB, ...ARROW, "--type", "Item");
    expect((await poll("--exec", "cat > first; exit 3")).code).not.toBe(0);
    expect([text("first"), filesIn(cwd)]).toEqual(["out/000001.node.Item.arrow\n", []]);
    expect((await poll("--exec", "cat > second")).code).toBe(0);
    expect([text("second"), read(cwd, "000002.node.Item.arrow").numRows]).toEqual(["out/000002.node.Item.arrow\n", 4]);
    await poll("--exec", "cat > third");
    expect(existsSync(join(cwd, "third"))).toBe(false);
  });

  it("hold a diff", async () => {
    const [{ path, commits }, cwd] = [await newShop(), tempFolder()];
    await graphfeed(["diff", "--store", path, "--from", commits[0], "--to", "main", ...ARROW], { cwd });
    const changes = filesIn(cwd).flatMap((name) => read(cwd, name).toArray());
    expect(changes.map((row) => [row._op, row._id, row._coalesced_from])).toEqual([
      ["delete", '["b","top"]', commits[0]],
      ["update", "a", commits[0]],
      ["delete", "b", commits[0]],
    ]);
  });
});

describe("a name that a rename frees and a new type takes", () => {
  it.each([
    [
      "in the next commit",
      ['node B @rename_from("A") { k: String @key }', "node B { k: String @key } node A { n: I32 @key }"],
    ],
    ["after a drop", ["node Z { k: String @key }", "node Z { k: String @key } node A { n: I32 @key }"]],
  ])("%s has its steps in order, in files and over HTTP", async (_, schemas) => {
    const graph = await newGraph("node A { k: String @key }");
    await put(graph, [{ type: "A", data: { k: "old" } }]);
    for (const schema_source of schemas) await graph.applySchema({ schema_source, allow_data_loss: true });
    const other = /\w/.exec(schemas[0].slice(5))[0];
    await put(graph, [{ type: other, data: { k: "more" } }]);
    const { poll, cwd } = job("--store", graph.uri, ...JOB, ...ARROW, "--schema-changes", "emit");
    await poll();
    const stepped = filesIn(cwd).filter((name) => stepsIn(read(cwd, name)).length > 0);
    expect(stepped.at(-1)).toMatch(/node\.A\.arrow$/);
    expect(new Set(stepped.map((name) => name.slice(0, 6))).size).toBe(stepped.length);

    const { send } = await served(graph);
    for (let position = "start=beginning", done = false; !done;) {
      const response = await send(`changes?type=A&schema_changes=emit&${position}`, {
        headers: { Accept: "application/vnd.apache.arrow.stream" },
      });
      const table = arrow.tableFromIPC(Buffer.from(await response.arrayBuffer()));
      const { metadata } = table.schema;
      if (stepsIn(table).includes("add_type"))
        expect([metadata.get("graphfeed.type"), table.numRows]).toEqual(["A", 0]);
      [position, done] = [`cursor=${metadata.get("graphfeed.cursor")}`, metadata.get("graphfeed.caught_up") === "true"];
    }
  });
});

describe("row files", () => {
  it("hold an export or a baseline, flat, from which a job goes on", async () => {
    const [{ graph, path }, cwd] = [await newShop(), tempFolder()];
    const run = (...args) => graphfeed([...args, "--store", path], { cwd });
    await run("changes", "baseline", ...ARROW, "--cursor-file", "job.cursor");
    const contents = () =>
      filesIn(cwd).map((name) => [name, read(cwd, name).schema.names.join(), read(cwd, name).numRows]);
    const wanted = (items) => [
      ["edge.Sits.arrow", "id,from,to", 0],
      ["node.Item.arrow", "id,sku,count,price,weight,note", items],
      ["node.Shelf.arrow", "id,name", 1],
    ];
    expect(contents()).toEqual(wanted(1));
    await put(graph, [item("new")]);
    expect(
      linesOf((await run("changes", "poll", "--cursor-file", "job.cursor", "--format", "ndjson")).stdout),
    ).toHaveLength(1);
    await run("export", ...ARROW);
    expect(contents()).toEqual(wanted(2));

    const copy = await newGraph(SCHEMA);
    await graphfeed(["load", "--data", "out/node.Item.arrow", "--type", "Item", "--mode", "append", copy.uri], { cwd });
    const items = (store) => graphfeed(["export", "--type", "Item", "--store", store]).then(({ stdout }) => stdout);
    expect(await items(copy.uri)).toBe(await items(path));
  });
});

describe("Arrow over HTTP", () => {
  const headers = { Accept: "application/vnd.apache.arrow.stream" };
  const tableOf = async (response) => {
    expect([response.status, response.headers.get("content-type")]).toEqual([200, headers.Accept]);
    return arrow.tableFromIPC(Buffer.from(await response.arrayBuffer()));
  };

  it("pages one type's changes, with the position in the schema's metadata", async () => {
    const { send } = await served((await newShop()).graph);
    const seen = [];
    for (let position = "start=beginning", done = false; !done;) {
      const table = await tableOf(await send(`changes?type=Item&limit=1&${position}`, { headers }));
      const [token, cursor, caughtUp] = ["next_page_token", "cursor", "caught_up"].map((name) =>
        table.schema.metadata.get(`graphfeed.${name}`),
      );
      seen.push(...table.toArray().map((row) => `${row._op} ${row._id}`));
      [position, done] = [token === undefined ? `cursor=${cursor}` : `page_token=${token}`, caughtUp === "true"];
    }
    expect(seen).toEqual(["insert a", "insert b", "update a", "delete b"]);
  });

  it("serves a commit, a diff, a baseline and an export, and refuses several types", async () => {
    const { graph, commits } = await newShop();
    const { send, ask } = await served(graph);
    const ids = async (path, init, column) => [...(await tableOf(await send(path, init))).getChild(column)];
    expect(await ids(`commits/${commits[1]}/changes?type=Item`, { headers }, "_id")).toEqual(["a"]);
    expect(await ids(`diff?from=${commits[0]}&to=main&type=Item`, { headers }, "_op")).toEqual(["update", "delete"]);
    expect(await ids("export", json({ type_names: ["Shelf"] }, headers), "name")).toEqual(["top"]);
    const baseline = await tableOf(await send("changes/baseline", json({ type: ["Item"] }, headers)));
    await put(graph, [item("new")]);
    expect(
      await ids(`changes?type=Item&cursor=${baseline.schema.metadata.get("graphfeed.cursor")}`, { headers }, "_id"),
    ).toEqual(["new"]);
    expect(await ask("changes?start=beginning", { headers })).toMatchObject({
      status: 400,
      body: { reason: "several_types" },
    });
  });
});

describeWithPylance("read by pyarrow", () => {
  const python = pylance("current");
  const columns = Object.entries(CASES).map(([name, [array]]) => `"${name}": ${array}`);
  /** With padding, the rows are wide and many enough to be gathered from a temporary file. */
  const write = `
arrays = {${columns.join(", ")}}
def rows(ids, shift):
    taken = {name: pa.array(["a"] * len(ids)) if name == "stringView" else values.take([(n + shift) % len(values) for n in ids]) for name, values in arrays.items()}
    pad = pa.FixedSizeListArray.from_arrays(pa.array(np.repeat(np.array(ids, np.float32), padding)), padding)
    table = pa.table({"id": ids, **taken, "unset": pa.nulls(len(ids), pa.bool_()), "pad": pad})
    return table.cast(table.schema.set(0, pa.field("id", pa.int64(), nullable=False)))
def differing(ours, theirs):
    ours, theirs = (table.take(pa.compute.sort_indices(table["id"])) for table in (ours, theirs))
    def same(name):
        a, b = ours[name], theirs[name]
        # A NaN equals nothing, and a dictionary may number its values in another order.
        return repr(a.to_pylist()) == repr(b.to_pylist()) if "loat" in name or "ictionary" in name else a == b
    return [field.name for field in theirs.schema if ours.schema.field(field.name) != field or not same(field.name)]
def image(path, side):
    table = pa.ipc.open_file(path).read_all()
    table.validate(full=True)
    return pa.Table.from_struct_array(table.filter(table[side].is_valid())[side])
import pyarrow.compute
lance.write_dataset(rows(list(range(count)), 0), root)`;

  it.each([
    ["narrow", 7, 1],
    ["wide", 1500, 1024],
  ])("%s rows of every type have the table's own types and values, and merge back", async (_, count, padding) => {
    const db = tempFolder();
    const root = `${db}/docs.lance`;
    await python(write, { root, count, padding });
    await python(
      `lance.write_dataset(pa.concat_tables([rows(list(range(1, count, 2)), 1), rows(list(range(2, count, 2)), 0)]), root, mode="overwrite")`,
    );
    const { poll, cwd } = job("--lancedb", db, "--table", "docs", ...JOB, ...ARROW);
    for (const until of ["v1", "v2"]) expect((await poll("--until", until)).code).toBe(0);
    await graphfeed(["export", "--lancedb", db, "--table", "docs", ...ARROW], { cwd });
    const compare = `
first, second = (lance.dataset(root, version=version).to_table() for version in (1, 2))
odd = lambda table, more: table.take([at for at, id in enumerate(table["id"].to_pylist()) if id % 2 or id in more])
result = [
    differing(image(inserts, "after"), first),
    differing(image(updates, "before"), odd(first, [0])),
    differing(image(updates, "after"), odd(second, [])),
    differing(pa.ipc.open_file(exported).read_all(), second),
]
copy = lance.write_dataset(image(inserts, "after"), root + "-copy")
copy.merge_insert("id").when_matched_update_all().execute(image(updates, "after"))
copy.delete("id = 0")
result.append(differing(lance.dataset(root + "-copy").to_table(), second))
lance.dataset(root).merge_insert("id").when_matched_update_all().when_not_matched_insert_all().execute(image(inserts, "after"))
result.append(differing(lance.dataset(root).to_table(), first))`;
    const [inserts, updates, exported] = filesIn(cwd).map((name) => join(cwd, "out", name));
    expect(await python(compare, { inserts, updates, exported })).toEqual([[], [], [], [], [], []]);
  });

  async function arrowOf(write) {
    const db = tempFolder();
    await python(write, { root: `${db}/docs.lance` });
    const [table, { poll, cwd }] = [
      ["--lancedb", db, "--table", "docs"],
      job("--lancedb", db, "--table", "docs", ...JOB, ...ARROW),
    ];
    expect(await poll()).toMatchObject({ code: 0 });
    return { db, table, cwd, paths: filesIn(cwd).map((name) => join(cwd, "out", name)) };
  }

  it("has blobs that merge back, one file for many commits, and an export that keeps its key", async () => {
    const { table, cwd, paths } = await arrowOf(`
key = pa.field("key", pa.int64(), False, {"lance-schema:unenforced-primary-key": "true", "a": "1", "b": "2", "c": "3"})
schema = pa.schema([key, lance.blob_field("blob")])
for n in range(8): lance.write_dataset(pa.table([[2 * n, 2 * n + 1], lance.blob_array([b"x" * n, None])], schema=schema), root, mode="append", data_storage_version="2.2")`);
    expect(paths).toHaveLength(1);
    await graphfeed(["export", ...table, ...ARROW], { cwd });
    const back = `
after = pa.Table.from_struct_array(pa.ipc.open_file(changes).read_all()["after"])
lance.dataset(root).merge_insert("key").when_matched_update_all().execute(after)
lance.write_dataset(pa.ipc.open_file(exported).read_all(), root.replace("docs.lance", "copy.lance"), data_storage_version="2.2")`;
    await python(back, { changes: paths[0], exported: join(cwd, "out/node.docs.arrow") });
    const records = async (...source) => (await graphfeed(["export", ...source])).stdout.replaceAll('"copy"', '"docs"');
    expect(await records(...table.with(3, "copy"))).toBe(await records(...table));
    expect((await graphfeed(["diff", ...table, "--from", "v8", "--to", "v9"])).stdout).toContain("(no changes)");
  });

  it("goes on in another file or batch when a dictionary in a list is full", async () => {
    const { db, paths } = await arrowOf(`
def tags(n): return pa.ListArray.from_arrays(range(0, 101, 10), pa.DictionaryArray.from_arrays(pa.array(range(100), pa.int8()), [f"{n}-{at}" for at in range(100)]))
for n in range(3): lance.write_dataset(pa.table({"id": range(10 * n, 10 * n + 10), "tags": tags(n)}), root, mode="append")`);
    const { send } = await served(await LocalTable.open(db, "docs"));
    const stream = join(db, "page.arrows");
    writeFileSync(
      stream,
      Buffer.from(
        await (
          await send("changes?start=beginning", { headers: { Accept: "application/vnd.apache.arrow.stream" } })
        ).arrayBuffer(),
      ),
    );
    const all = `
tags_in = lambda readers: [tag for reader in readers for row in reader.read_all()["after"].to_pylist() for tag in row["tags"]]
result = [tags_in(map(pa.ipc.open_file, paths)), tags_in([pa.ipc.open_stream(stream)])]`;
    const wanted = range(300).map((at) => `${Math.floor(at / 100)}-${at % 100}`);
    expect(await python(all, { paths, stream })).toEqual([wanted, wanted]);
  });
});
