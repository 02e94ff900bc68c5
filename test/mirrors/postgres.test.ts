import { beforeAll, expect, it } from "vitest";
import { verifySink } from "../../src/worker/verify-sink.js";
import { describeNeeding } from "../rig/needs.js";
import { missingForPostgres, PASSWORD } from "../rig/postgres.js";
import { missingForPylance } from "../rig/pylance.js";
import { graphfeed } from "../support/command.js";
import { tempFolder } from "../support/folders.js";
import { newGraph, put, refusal } from "../support/graphs.js";
import { exported, inProcess, postgresPlace, postgresServer, python } from "../support/mirrors.js";
import { arrow, docs, newTable, range } from "../support/tables.js";
import { configured, items, newItems, soon } from "../support/workers.js";

describeNeeding([...missingForPostgres(), ...missingForPylance()], "the PostgreSQL sink", () => {
  const newDatabase = postgresServer();
  let database;
  beforeAll(async () => {
    database = await newDatabase();
    await database.sql("create schema extensions", "create extension vector schema extensions");
    await database.sql("alter database db1 set standard_conforming_strings = off");
  });
  const mirrorOf = async (source, place = postgresPlace(database)) => {
    const file = configured(source, { pg: place.config });
    return { ...place, file, worker: await inProcess(file) };
  };
  const VECTORS = { id: "int", text: "text", v: "vec" };

  it("keeps its users' indexes, grants, views and columns through changes and a new snapshot", async () => {
    const { db, owner, upsert, cleanUp } = await newTable([{ id: 1, text: "a", v: [1, 2] }], VECTORS);
    const { sql, worker, schema } = await mirrorOf({ lancedb: db, table: "docs" });
    await worker.once();
    await sql(
      "create index nearest on docs using hnsw (v extensions.vector_l2_ops)",
      "create index by_text on docs (text)",
      "create view short as select id, text from docs",
      `create role ${schema}_reader`,
      `grant select (text) on docs to ${schema}_reader`,
      "alter table docs add mine text default 'kept'",
    );
    await upsert([{ id: 2, text: "b", v: [0.5, -0] }]);
    await owner.alterColumns([{ path: "text", rename: "title" }]);
    await owner.addColumns([{ name: "n", valueSql: "cast(id as int)" }]);
    await worker.once();
    await sql("create index by_n on docs (n)");
    await owner.alterColumns([{ path: "n", dataType: new arrow.Int64() }]);
    await worker.once();
    const untouched = () => sql("select xmin from docs where id = 1");
    const before = await untouched();
    await owner.update({ values: { title: "c" }, where: "id = 2" });
    await cleanUp();
    await worker.once();
    expect([worker.warnings.length, await untouched()]).toEqual([1, before]);
    expect(
      await sql(
        "select id, title, v, pg_typeof(v), pg_typeof(n), mine from docs order by id",
        "select text from short order by id",
        "select indexname from pg_indexes where schemaname = current_schema and indexname !~ 'graphfeed' order by 1",
        `select has_column_privilege('${schema}_reader', 'docs', 'title', 'select')`,
      ),
    ).toEqual([
      ...["1|a|[1,2]|extensions.vector|bigint|kept", "2|c|[0.5,-0]|extensions.vector|bigint|kept"],
      ...["a", "c", "by_n", "by_text", "nearest", "t"],
    ]);
    expect(await verifySink(worker.sink("pg"), false)).toMatchObject({ ok: true });

    await owner.dropColumns(["title"]);
    expect((await refusal(worker.once())).message).toMatch(
      /view \S*short depends on column title.*drop or change that/,
    );
    await sql("drop view short");
    await owner.addColumns([{ name: "mine", valueSql: "'theirs'" }]);
    expect((await refusal(worker.once())).message).toContain(
      '"mine" that this sink did not add, and the source now has one',
    );
    expect(await sql("select distinct mine from docs")).toEqual(["kept"]);
    await sql("alter table docs rename mine to my");
    await worker.once();
    expect(await sql("select distinct mine, my from docs")).toEqual(["theirs|kept"]);
    await owner.alterColumns([{ path: "id", dataType: new arrow.Int64() }]);
    expect((await refusal(worker.once())).message).toContain("which would empty it");
  });

  it("notices a TRUNCATE, and never takes that as leave to write another view's rows", async () => {
    const { db } = await newTable(docs([1]));
    const place = postgresPlace(database);
    const run = async (view) =>
      (await inProcess(configured({ lancedb: db, table: "docs" }, { pg: { ...place.config, ...view } }))).once();
    await run({ exclude: ["docs.text"] });
    await place.sql("truncate docs");
    expect((await refusal(run({}))).message).toContain("other filters");
    await run({ exclude: ["docs.text"] });
    expect(await place.rows("docs")).toEqual([{ id: 1 }]);
  });

  it("keeps a deferrable foreign key true at each commit, and says what to do about any other", async () => {
    const graph = await newGraph("node P { key: String @key } edge K: P -> P {}");
    await put(graph, [
      { type: "P", data: { key: "a" } },
      { edge: "K", id: "k", from: "a", to: "a" },
    ]);
    const { sql, worker, tables } = await mirrorOf(graph);
    await worker.once();
    await sql('alter table "K" add constraint own foreign key ("from") references "P"');
    await put(graph, [{ type: "P", id: "a", op: "delete" }]);
    expect((await refusal(worker.once())).message).toContain("DEFERRABLE");
    await sql('alter table "K" alter constraint own deferrable');
    await worker.once();
    expect(await tables()).toEqual({ P: [], K: [] });
  });

  it("leaves a column real[] when pgvector is installed later", async () => {
    const { db, upsert } = await newTable([{ id: 1, v: [NaN, 2] }], VECTORS);
    const { sql, worker } = await mirrorOf({ lancedb: db, table: "docs" }, postgresPlace(await newDatabase()));
    await worker.once();
    await sql("create extension vector");
    await upsert([{ id: 2, v: [3, 4] }]);
    await worker.once();
    expect([await sql("select v from docs order by id"), worker.warnings]).toEqual([["{NaN,2}", "{3,4}"], []]);
  });

  it.each([
    ["text", { text: "a\0b" }, "holds the character NUL"],
    ["v", { v: [1, NaN] }, "holds NaN, which a vector of pgvector cannot"],
  ])(
    "refuses a value of %s by row and column, after the commits before it, and goes on once it is fixed",
    async (column, bad, problem) => {
      const { db, upsert } = await newTable([{ id: 1 }], VECTORS);
      const { sql, worker } = await mirrorOf({ lancedb: db, table: "docs" });
      await worker.once();
      await upsert([{ id: 2 }]);
      await upsert([{ id: 3 }, { id: 4, ...bad }]);
      expect((await refusal(worker.once())).message).toContain(`the column "${column}" of docs "4" ${problem}`);
      expect(await sql("select id from docs order by id")).toEqual(["1", "2"]);
      expect(await verifySink(worker.sink("pg"), false)).toMatchObject({ ok: true });
      await upsert([{ id: 4 }]);
      await upsert([{ id: 5 }]);
      await worker.once();
      expect(await sql("select count(*) from docs")).toEqual(["5"]);
    },
  );

  it.each([
    ['"id": [1], "c": pa.array([2**62], pa.timestamp("ms"))', "PostgreSQL's timestamp cannot hold"],
    ['"id": [1], "c": pa.array([-3000000], pa.int32()).view(pa.date32())', "PostgreSQL's date cannot hold"],
    ['"id": [1], "c": [["a\\0"]]', "the character NUL"],
    ['"id": ["k" * 3000]', "makes a key of more than 2600 bytes"],
  ])("refuses %s", async (columns, problem) => {
    const db = tempFolder();
    await python(`lance.write_dataset(pa.table({${columns}}), db + "/docs.lance")`, { db });
    const { tables, worker } = await mirrorOf({ lancedb: db, table: "docs" });
    expect([(await refusal(worker.once())).message, await tables()]).toEqual([expect.stringContaining(problem), {}]);
  });

  it("keeps names as data, and maps those that PostgreSQL cannot hold", async () => {
    const [db, long] = [tempFolder(), "é".repeat(40)];
    const names = ["id", 'a"; drop table x; --', "$1 %s \\", "xmin", "xmin_", `${long}1`, `${long}2`, "problem", "c0"];
    const table = `it's "${"t".repeat(70)}`;
    const write = (n) =>
      python(
        `lance.write_dataset(pa.table({name: [1, n] for name in names}), f"{db}/{table}.lance", mode="overwrite")`,
        { db, names, table, n },
      );
    await write(2);
    const { sql, worker, schema } = await mirrorOf({ lancedb: db, table });
    await worker.once();
    await write(3);
    await worker.once();
    const [name] = await sql(`select tablename from pg_tables where schemaname = '${schema}' and tablename !~ '^_'`);
    expect(name).toMatch(/^it's "t{48}_[0-9a-f]{8}$/);
    const [row] = await sql(`select to_json(t) from "${name.replaceAll('"', '""')}" t where id > 1`);
    const cut = expect.stringMatching(/^é{27}_[0-9a-f]{8}$/);
    expect(Object.keys(JSON.parse(row))).toEqual([...names.slice(0, 3), "_xmin", "xmin_", cut, cut, "problem", "c0"]);
    expect(Object.values(JSON.parse(row))).toEqual(names.map(() => 3));
    expect(await verifySink(worker.sink("pg"), false)).toMatchObject({ ok: true });
  });

  it("shows its readers whole commits only, however many pages and tables they have", async () => {
    const graph = await newGraph("node A { key: String @key  n: I32 } node B { key: String @key  n: I32 }");
    const commit = (n) =>
      put(
        graph,
        ["A", "B"].flatMap((type) => range(9000).map((key) => ({ type, data: { key: `${key}`, n } }))),
      );
    await commit(0);
    const { sql, worker } = await mirrorOf(graph);
    await worker.once();
    for (const n of [1, 2, 3]) await commit(n);
    let isDone = false;
    const delivered = worker.once().finally(() => (isDone = true));
    const seen = new Set();
    const states = 'select count(distinct n), count(*), max(n) from (table "A" union all table "B") t';
    while (!isDone) for (const state of await sql(...Array(20).fill(states))) seen.add(state);
    await delivered;
    expect([...seen].filter((state) => !/^1\|18000\|/.test(state))).toEqual([]);
    expect([seen.has("1|18000|0"), await sql(states)]).toEqual([true, ["1|18000|3"]]);
  });

  it("goes on after a crash of the server", async () => {
    const graph = await newItems();
    await put(graph, items("a"));
    const { file, tables } = await mirrorOf(graph);
    const running = await file.launch("worker");
    await running.printed("stderr", /"delivered"/);
    await newDatabase.restart(async () => {
      await put(graph, items("b"));
      await running.printed("stderr", /is unreachable/);
    });
    await soon(async () => expect(await tables()).toEqual(await exported(graph)));
    const { code, stderr } = await running.stop();
    expect([code, stderr]).toEqual([0, expect.not.stringContaining(PASSWORD)]);
  });

  it("says what is wrong with an address or a role, and never repeats a password", async () => {
    const { db } = await newTable(docs([1]));
    const { host } = new URL(database.url);
    await database.sql("create role humble login password 'secret-one'");
    const outcomes = await Promise.all(
      [
        `postgres://postgres:secret-two@${host}/db1`,
        `postgres://postgres@${host}/db1`,
        `postgres://humble:secret-one@${host}/db1`,
        `postgres://humble:secret-one@${host}/absent`,
        `postgres://humble:12/secret@${host}/db1`,
        `postgress://humble:secret-one@${host}/db1`,
      ].map((to) => graphfeed(["sync", "--lancedb", db, "--table", "docs", "--to", to])),
    );
    expect(outcomes.map(({ code, stdout, stderr }) => `${code} ${stdout}${stderr}`)).toEqual(
      [
        "refused the login",
        "wants a password",
        "permission denied for schema public. Grant",
        'database "absent" does not exist',
        "write the / \\? # @ % of a password",
        "--to must be postgres://",
      ].map((words) => expect.stringMatching(new RegExp(`^1 error: (?!.*secret).*${words}.*\n$`))),
    );
  });
});
