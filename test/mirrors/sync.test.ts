/** `graphfeed sync`, and whole databases. */
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { readTopic } from "../rig/kafka.js";
import { describeWithKafka } from "../rig/needs.js";
import { describeWithPylance } from "../rig/pylance.js";
import { sharedKafka } from "../rig/shared-kafka.js";
import { graphfeed, start, startNode, MAIN } from "../support/command.js";
import { tempFolder } from "../support/folders.js";
import { put } from "../support/graphs.js";
import { lancePlace } from "../support/mirrors.js";
import { linesOf } from "../support/replay.js";
import { DOCS, docs, lancedb, newTable } from "../support/tables.js";
import { configured, items, newItems, soon } from "../support/workers.js";

const addTable = (db, name, rows, columns = DOCS) => newTable(rows, columns, { db, name });

describeWithPylance("sync", () => {
  it("copies, catches up, verifies and repairs, with a line of counts", async () => {
    const [{ db, upsert, owner }, place] = [await newTable(docs([1, 2, 3])), lancePlace()];
    // Each run has another temporary folder, as in a new container.
    const sync = (...flags) =>
      graphfeed(["sync", "--lancedb", db, "--table", "docs", "--to", place.to, ...flags], {
        env: { TMPDIR: tempFolder() },
      });
    expect((await sync("--verify")).stderr).toContain("nothing has been delivered");
    expect(await sync()).toMatchObject({
      code: 0,
      stderr: "",
      stdout: expect.stringMatching(/^synced to v1-\w+: 3 inserted, 0 updated, 0 deleted\n$/),
    });
    await upsert(docs([3, 4], "b"));
    await owner.delete("id = 1");
    expect(JSON.parse((await sync("--json")).stdout)).toEqual({
      ok: true,
      commit: expect.stringMatching(/^v3-/),
      inserted: 1,
      updated: 1,
      deleted: 1,
    });
    await (await (await lancedb.connect(place.path)).openTable("docs")).delete("id = 2");
    expect(await sync("--verify")).toMatchObject({ code: 9, stdout: expect.stringContaining('missing    "2"') });
    expect(await sync("--verify", "--repair")).toMatchObject({ code: 0 });
    expect(await sync("--verify")).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/^docs: 3 rows, equal to the source at v3-/),
    });

    const narrowed = await sync("--exclude", "docs.text");
    expect(narrowed).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/other filters.*add --verify --repair once.*--name/),
    });
    expect(await sync("--exclude", "docs.text", "--verify", "--repair")).toMatchObject({ code: 0 });
    expect(await sync("--exclude", "docs.text")).toMatchObject({ code: 0 });
    expect(await place.rows("docs")).toEqual([{ id: 2 }, { id: 3 }, { id: 4 }]);
    expect((await sync("--name", "other")).stderr).toContain('the sink "sync.docs" did');
    expect(
      (await graphfeed(["sync", "--lancedb", db, "--table", "docs", "--to", "lancedb:."], { cwd: db })).stderr,
    ).toContain("own database");
    expect((await sync("--op", "insert")).stderr).toContain("needs every kind of change");
  });

  it("follows a whole database, in which tables come and go", async () => {
    const [{ db, upsert, connection }, place] = [await newTable(docs([1])), lancePlace()];
    await addTable(db, "keyless", [{ n: 1 }], { n: "int" });
    const args = ["sync", "--lancedb", db, "--all-tables", "--to", place.to, "--exclude", "*.text"];
    const running = start([...args, "--follow"]);
    await running.printed("stderr", /keyless: left out: table keyless has no column "id"/);
    await addTable(db, "later", [{ id: 5 }], { id: "int" });
    await soon(async () => expect(await place.tables()).toEqual({ docs: [{ id: 1 }], later: [{ id: 5 }] }));
    await connection.dropTable("later");
    await running.printed("stderr", /"later" is no longer in the source/);
    await (await (await lancedb.connect(place.path)).openTable("docs")).delete("id = 1");
    expect(await graphfeed([...args.with(3, "--table=docs"), "--verify", "--repair"])).toMatchObject({ code: 0 });
    await upsert(docs([2]));
    await soon(async () => expect(await place.tables()).toEqual({ docs: [{ id: 1 }, { id: 2 }], later: [{ id: 5 }] }));
    running.child.kill("SIGTERM");
    expect(await running.ended).toMatchObject({ code: 1, stdout: expect.stringContaining("synced 1 of 2 tables") });

    await connection.dropTable("keyless");
    expect(await graphfeed(args, { env: { TMPDIR: tempFolder() } })).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('"later" is no longer in the source'),
    });
    const verified = JSON.parse((await graphfeed([...args, "--verify", "--json"])).stdout);
    expect(verified).toMatchObject({ ok: true, types: [{ name: "docs", rows: 2 }] });
    const mistyped = await graphfeed([...args.with(5, lancePlace().to).with(7, "*.txet")]);
    expect(mistyped).toMatchObject({ code: 1, stderr: expect.stringContaining('no property "*.txet"') });
  });

  it("lets out no excluded column of a database, whether it is renamed in a gap or its name is mistyped", async () => {
    const [{ db, owner, cleanUp }, place] = [await newTable(docs([1])), lancePlace()];
    const other = await addTable(db, "other", [{ id: 5 }], { id: "int" });
    await addTable(db, "third", docs([7]));
    const sync = (name, ...flags) =>
      graphfeed(["sync", "--lancedb", db, "--all-tables", "--to", place.to, "--exclude", name, ...flags]);
    await sync("*.text");
    await owner.alterColumns([{ path: "text", rename: "note" }]);
    await other.add([{ id: 6 }]);
    await Promise.all([cleanUp(), other.cleanUp()]);
    expect(await sync("*.text")).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/error: docs: .*was renamed/),
    });
    expect(await sync("*.txet", "--verify", "--repair")).toMatchObject({ code: 1 });
    expect(await sync("*.text", "--type", "dcos", "--verify")).toMatchObject({ code: 1 });
    expect(await place.tables()).toEqual({ docs: [{ id: 1 }], other: [{ id: 5 }, { id: 6 }], third: [{ id: 7 }] });
  });

  it("loads a destination's library only when that is used", async () => {
    const graph = await newItems();
    const probe = join(tempFolder(), "probe.cjs");
    writeFileSync(probe, "process.on('exit', () => console.error(Object.keys(require.cache).join()))");
    const file = configured(graph, { log: { file: { path: join(tempFolder(), "log") } } });
    const loaded = async (...args) => (await startNode(["--require", probe, MAIN, ...args]).ended).stderr;
    expect(await loaded("worker", "--once", "--config", file.path)).not.toMatch(
      /node_modules\/(pg|parquet-wasm|@lancedb)\//,
    );
    expect(await loaded("sync", "--store", graph.uri, "--to", lancePlace().to)).toContain("node_modules/@lancedb/");
  });
});

describeWithKafka("sync to Kafka", () => {
  it("sends a snapshot and then the changes, once", async () => {
    const [graph, kafka] = [await newItems(), await sharedKafka()];
    const sync = () => graphfeed(["sync", "--store", graph.uri, "--to", `kafka://${kafka.brokers[0]}/synced`]);
    await put(graph, items("a"));
    await sync();
    await put(graph, items("a", 1));
    expect((await sync()).stdout).toContain("0 inserted, 1 updated, 0 deleted");
    expect((await readTopic(kafka.brokers, "synced.node.Item")).map(({ value }) => JSON.parse(value).op)).toEqual([
      "insert",
      "update",
    ]);
    await kafka.stop();
  });

  it("passes a cleanup of its checkpoint's version with a snapshot, and deletes the keys that are gone", async () => {
    const [{ db, owner, upsert, cleanUp }, kafka] = [await newTable(docs([1, 2])), await sharedKafka()];
    const sync = (...flags) =>
      graphfeed(["sync", "--lancedb", db, "--table", "docs", "--to", `kafka://${kafka.brokers[0]}/cleaned`, ...flags]);
    await sync();
    await owner.delete("id = 1");
    await upsert(docs([2, 3], "b"));
    await cleanUp();
    expect(await sync()).toMatchObject({ code: 0, stderr: expect.stringContaining("a new snapshot follows") });
    expect(await sync("--verify")).toMatchObject({ code: 0, stdout: expect.stringContaining("2 rows, equal") });
    await kafka.stop();
  });
});

describe("a whole database", () => {
  const newLake = async () => {
    const { db, connection } = await newTable(docs([1, 2]));
    await addTable(db, "chunks", [{ doc: 1, n: 2 }], { doc: "int", n: "int" });
    await addTable(db, "scratch", [{ n: 1 }], { n: "int" });
    return { db, connection };
  };

  it("lists its tables", async () => {
    const { db } = await newLake();
    expect(await graphfeed(["tables", "--lancedb", db])).toMatchObject({
      code: 0,
      stdout:
        "table    key  version  rows\nchunks   -          1     1\ndocs     id         1     2\nscratch  -          1     1\n",
      stderr: expect.stringContaining("table scratch has no column"),
    });
    const { tables } = JSON.parse((await graphfeed(["tables", "--lancedb", db, "--json"])).stdout);
    expect(tables[1]).toEqual({ name: "docs", key: ["id"], version: 1, rows: 2, error: null });
  });

  it("is served and delivered table by table", async () => {
    const [{ db, connection }, folder] = [await newLake(), tempFolder()];
    const lake = { lancedb: db, tables: ["chunks", "d*"], keys: { chunks: ["doc", "n"] } };
    const file = configured(
      lake,
      { out: { source: "my_lake", file: { path: "events" } } },
      { sources: { my_lake: lake } },
      folder,
    );
    expect(await file.succeed("config", "check")).toContain("ok      sink out.chunks");
    const server = await file.launch("serve", "--worker", "--unauthenticated");
    const get = async (path) => (await fetch(`${server.url}${path}`)).json();
    await addTable(db, "drafts", docs([9]));
    await soon(async () =>
      expect((await get("/graphs/my_lake.drafts/sinks")).sinks).toMatchObject([{ name: "out.drafts", lag_commits: 0 }]),
    );
    const ids = (await get("/graphs/discovery")).graphs.map(({ graph_id }) => graph_id);
    expect(ids).toEqual(["my_lake.chunks", "my_lake.docs", "my_lake.drafts"]);
    const polled = await graphfeed([
      "changes",
      "poll",
      "--server",
      server.url,
      "--graph",
      "my_lake.chunks",
      "--start",
      "beginning",
      "--format",
      "ndjson",
    ]);
    expect(JSON.parse(polled.stdout).id).toBe('["1","2"]');
    await connection.dropTable("docs");
    await soon(async () => expect((await get("/graphs/my_lake.docs/changes")).code).toBe("not_found"));
    await server.printed("stderr", /no longer in the source/);
    expect((await server.stop()).code).toBe(0);

    expect(readdirSync(join(folder, "events"))).toEqual(["chunks.ndjson", "docs.ndjson", "drafts.ndjson"]);
    expect(linesOf(readFileSync(join(folder, "events/docs.ndjson"), "utf8"))).toHaveLength(4);
    const { sinks } = await file.status("out");
    expect(sinks.map(({ name, status_error }) => [name, status_error?.reason])).toEqual([
      ["out.chunks", undefined],
      ["out.drafts", undefined],
      ["out.docs", "no_such_table"],
    ]);
    expect(await file.succeed("sink", "snapshot", "out.drafts")).toContain("sent a snapshot of 1 rows");
  });
});
