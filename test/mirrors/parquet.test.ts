import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { LocalStore } from "../../connectors/objects/local-store.js";
import { S3Store } from "../../connectors/objects/s3-store.js";
import { describeWithPylance } from "../rig/pylance.js";
import { graphfeed, ROOT } from "../support/command.js";
import { tempFolder } from "../support/folders.js";
import { newGraph, put, refusal } from "../support/graphs.js";
import { exported, inProcess, parquetPlace, python } from "../support/mirrors.js";
import { describeOnS3, s3Error } from "../support/s3.js";
import { oneTestIn, sample } from "../support/sample.js";
import { docs, newTable, range } from "../support/tables.js";
import { configured, items, newItems } from "../support/workers.js";

const shortNames = (folder) => readdirSync(folder).map((name) => name.replace(/(?<!\d)0+|\.parquet/g, ""));

describeWithPylance("the Parquet sink", () => {
  const logOf = async (source, settings = {}, more = {}) => {
    const place = parquetPlace();
    const file = configured(source, { log: { parquet: { path: place.path, ...settings }, ...more } });
    return { ...place, file, worker: await inProcess(file) };
  };

  it("names files by their versions, and rolls them by size within a commit too", async () => {
    const { db, upsert } = await newTable(docs(range(20_000)));
    const { worker, path, rows } = await logOf({ lancedb: db, table: "docs" }, { max_file_bytes: 500_000 });
    await worker.once();
    for (const id of [1, 2, 3]) await upsert(docs([id], "b"));
    await worker.once();
    await worker.once();
    expect(shortNames(join(path, "node.docs"))).toEqual(["1-1.1", "1-1.2", "1-1.3", "2-4.4"]);
    expect(await rows("docs")).toHaveLength(20_000);
  });

  it("gathers a busy source's commits into one file, which it writes when that is old enough", async () => {
    const graph = await newItems();
    await put(graph, items("z"));
    const { file, path, tables } = await logOf(graph, { max_file_seconds: 3 });
    const running = await file.launch("worker");
    await running.printed("stderr", /"delivered"/);
    await Promise.all([..."abc"].map((key) => put(graph, items(key))));
    await running.printed("stderr", /"events":3/);
    expect([shortNames(join(path, "node.Item")), await tables()]).toEqual([["2-2.1", "3-5.2"], await exported(graph)]);
  });

  it("writes no file again that its reader has taken away, and never goes back in its versions", async () => {
    const graph = await newItems();
    const first = await put(graph, items("a"));
    const { worker, file, path } = await logOf(graph, {}, { start: "beginning" });
    await put(graph, items("b"));
    await put(graph, items("c"));
    await worker.once();
    rmSync(join(path, "node.Item"), { recursive: true });
    await put(graph, items("d"));
    await worker.once();
    expect(shortNames(join(path, "node.Item"))).toEqual(["5-5.2"]);
    await file.succeed("sink", "reset", "log", "--start", `after:${first}`);
    expect((await refusal(worker.once())).message).toContain("has reached version 5, and cannot go back to version 3");
  });

  it("makes a history table with the manual's query, also across a cleanup", async () => {
    const { db, upsert, owner, cleanUp } = await newTable(docs([1, 2, 3]));
    const { worker, path } = await logOf({ lancedb: db, table: "docs" });
    await worker.once();
    await upsert(docs([1], "b"));
    await owner.delete("id = 2");
    await worker.once();
    await owner.delete("id = 3");
    await cleanUp();
    await worker.once();
    const query = /```sql\n([^`]*)```/
      .exec(readFileSync(`${ROOT}docs/reference/parquet.md`, "utf8"))[1]
      .replace("changes/", `${path}/`);
    const history = await python(
      `
      import duckdb
      session = duckdb.connect()
      session.execute(query)
      result = session.sql("select id, text, from_version, to_version from docs_history order by id, from_version").fetchall()`,
      { query },
    );
    const head = await owner.version();
    expect(history).toEqual([
      [1, "a", 1, 2],
      [1, "b", 2, head],
      [1, "b", head, null],
      [2, "a", 1, 3],
      [3, "a", 1, head],
    ]);
  });
});

describeOnS3("the Parquet sink on S3", (s3) => {
  it("publishes each file once, also when the bucket fails between the checkpoint and the file", async () => {
    const [graph, path] = [await newItems(), s3.place()];
    await put(graph, items("ab"));
    const worker = await inProcess(configured(graph, { log: { parquet: { path } } }));
    await worker.once();
    await put(graph, [{ type: "Item", id: "a", op: "delete" }]);
    s3.meddle = (line) => (/^PUT .*\.parquet/.test(line) ? s3Error(400, "InvalidRequest") : undefined);
    await refusal(worker.once());
    s3.meddle = undefined;
    await worker.once();
    const [bucket, local] = [new S3Store(path), parquetPlace(tempFolder())];
    for (const { key } of await bucket.walk("node.Item"))
      await new LocalStore(local.path).create(key, await bucket.read(key));
    expect([shortNames(join(local.path, "node.Item")), await local.tables()]).toEqual([
      ["2-2.1", "3-3.2"],
      await exported(graph),
    ]);
    expect((await bucket.walk("_graphfeed")).map(({ key }) => key)).toEqual([expect.stringContaining("/checkpoint/")]);
  });
});

describeWithPylance("--format parquet", () => {
  const SCHEMA =
    "node Doc { key: String @key  n: I64?  at: DateTime?  tags: [String]?  v: Vector(2)? } edge Cites: Doc -> Doc {}";
  const RECORDS = [
    '{"type":"Doc","data":{"key":"a","n":9007199254740993,"at":"2026-01-02T03:04:05.006","tags":["x"],"v":[0.1,2]}}',
    { type: "Doc", data: { key: "b" } },
    { edge: "Cites", id: "c", from: "a", to: "b" },
  ];

  it.each(sample(["export", "changes baseline", "changes poll --start beginning", "diff --from FIRST --to main"], 1))(
    "gives %s the rows and the metadata of its Arrow files",
    async (words) => {
      const [graph, cwd] = [await newGraph(SCHEMA), tempFolder()];
      const first = await put(graph, RECORDS);
      await put(graph, [{ type: "Doc", data: { key: "b", n: 1 } }]);
      const args = [...words.replace("FIRST", first).split(" "), "--store", graph.uri];
      for (const format of ["arrow", "parquet"])
        expect(await graphfeed([...args, "--format", format, "--out", format], { cwd })).toMatchObject({ code: 0 });
      const [arrow, parquet] = await python(
        `
        import glob, os, pyarrow.parquet as pq
        def shown(format, read): return {os.path.basename(name).removesuffix(format): repr([read(name).to_pylist(), sorted(read(name).schema.metadata.items())]) for name in glob.glob(f"{cwd}/{format}/*")}
        result = [shown("arrow", lambda name: pa.ipc.open_file(name).read_all()), shown("parquet", pq.read_table)]`,
        { cwd },
      );
      expect([parquet, Object.keys(parquet).length > 0]).toEqual([arrow, true]);
    },
  );

  it("loads what export wrote, and refuses a damaged file without a crash", async () => {
    const [graph, copy, cwd] = [await newGraph(SCHEMA), await newGraph(SCHEMA), tempFolder()];
    await put(graph, RECORDS);
    await graphfeed(["export", graph.uri, "--format", "parquet", "--out", "."], { cwd });
    const load = (name, type, options?) =>
      graphfeed(["load", copy.uri, "--quiet", "--data", name, "--type", type], { cwd, ...options });
    const whole = readFileSync(join(cwd, "node.Doc.parquet"));
    writeFileSync(join(cwd, "short"), whole.subarray(0, -20));
    writeFileSync(join(cwd, "zeroed"), Buffer.from(whole).fill(0, 8, 200));
    for (const name of ["short", "zeroed"])
      expect(await load(name, "Doc")).toMatchObject({
        code: 1,
        stderr: expect.stringMatching(/^error: \w+: the Parquet file is cut short, damaged.*\n$/),
      });
    expect(await load("-", "Doc", { input: whole })).toMatchObject({ code: 0 });
    expect(await load("edge.Cites.parquet", "Cites")).toMatchObject({ code: 0 });
    expect(await exported(copy)).toEqual(await exported(graph));
  });

  oneTestIn(7).each(["snappy", "gzip", "zstd", "lz4", "brotli", "none", "duckdb"])(
    "loads a file of several row groups from %s",
    async (writer) => {
      const [graph, path] = [
        await newGraph("node Row { id: I64 @key  size: String?  mass: F64? }"),
        join(tempFolder(), "rows.parquet"),
      ];
      await python(
        `
      import duckdb, pyarrow.parquet as pq
      rows = pa.table({"id": range(20000), "size": pa.array([["s", "m", None][n % 3] for n in range(20000)]).dictionary_encode(), "Mass (g)": [n / 4 for n in range(20000)], "more": [{"a": 1}] * 20000})
      if writer == "duckdb": duckdb.from_arrow(rows).write_parquet(path, row_group_size=4096)
      else: pq.write_table(rows, path, compression=writer, row_group_size=9000)`,
        { path, writer },
      );
      const flags = ["--type", "Row", "--rename", "Mass (g)=mass", "--ignore-unknown-columns"];
      expect(await graphfeed(["load", graph.uri, "--data", path, ...flags])).toMatchObject({ code: 0 });
      expect((await exported(graph)).Row.toSorted((a, b) => a.id - b.id)).toEqual(
        range(20_000).map((id) => ({ id: `${id}`, size: ["s", "m", null][id % 3], mass: id / 4 })),
      );
    },
  );
});
