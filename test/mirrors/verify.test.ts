/** `sink verify`, and what is the same for both kinds of mirror when a table or its source is not as expected. */
import { beforeAll, expect, it } from "vitest";
import { verifySink } from "../../src/worker/verify-sink.js";
import { describeNeeding } from "../rig/needs.js";
import { missingForPostgres } from "../rig/postgres.js";
import { describeWithPylance, missingForPylance } from "../rig/pylance.js";
import { tempFolder } from "../support/folders.js";
import { newGraph, put, refusal } from "../support/graphs.js";
import { exported, inProcess, lancePlace, postgresPlace, postgresServer, python } from "../support/mirrors.js";
import { oneTestIn, sized } from "../support/sample.js";
import { docs, newTable, range } from "../support/tables.js";
import { configured, items, newItems, soon } from "../support/workers.js";

describeNeeding([...missingForPostgres(), ...missingForPylance()], "verifying PostgreSQL", () => {
  const newDatabase = postgresServer();
  let database;
  // In this collation, case and punctuation count last.
  beforeAll(async () => void (database = await newDatabase("locale_provider icu icu_locale 'en-u-ka-shifted'")));
  suite(0, () => {
    const place = postgresPlace(database);
    return {
      ...place,
      update: (table, column, value, where) => place.sql(`update "${table}" set ${column} = ${value} where ${where}`),
      remove: (table, where) => place.sql(`delete from "${table}" where ${where}`),
      insert: (table, id) => place.sql(`insert into "${table}" (id) values ('${id}')`),
      dropColumn: (table, column) => place.sql(`alter table "${table}" drop ${column}`),
      dropTable: (table) => place.sql(`drop table "${table}"`),
      createTable: (table) => place.sql(`create schema ${place.schema}`, `create table "${table}" as select 7 as id`),
    };
  });
});

describeWithPylance("verifying LanceDB", () =>
  suite(1, () => {
    const place = lancePlace();
    const on = (table, code, values = {}) => python(code, { root: `${place.path}/${table}.lance`, ...values });
    return {
      ...place,
      update: (table, column, value, where) =>
        on(table, "lance.dataset(root).update({column: value}, where)", { column, value, where }),
      remove: (table, where) => on(table, "lance.dataset(root).delete(where)", { where }),
      insert: (table, id) =>
        on(table, "t = lance.dataset(root); t.insert(pa.Table.from_pylist([{'id': id}], t.schema))", { id }),
      dropColumn: (table, column) => on(table, "lance.dataset(root).drop_columns([column])", { column }),
      dropTable: (table) => on(table, "import shutil; shutil.rmtree(root)"),
      createTable: (table) => on(table, "lance.write_dataset(pa.table({'id': [7]}), root)"),
    };
  }),
);

function suite(turn, newPlace) {
  const itOnSample = oneTestIn(2, turn);
  const mirrorOf = async (source, more = {}) => {
    const place = newPlace();
    const file = configured(source, { m: { ...place.config, ...more } });
    const worker = await inProcess(file);
    return { place, file, worker, verify: (repairs = false) => verifySink(worker.sink("m"), repairs) };
  };

  it("finds one changed cell, one missing row and one extra row, and repairs just those", async () => {
    const [db, count] = [tempFolder(), sized(20_000, 1_000_000)];
    await python(
      `
      ids = [("a", "B", "a-b", "é", "😀", "～", " ")[n % 7] + str(n) for n in range(count)]
      lance.write_dataset(pa.table({"id": ids, "n": range(count), "x": [0.0] * count}), db + "/docs.lance")`,
      { db, count },
    );
    const { place, file, worker, verify } = await mirrorOf({ lancedb: db, table: "docs" });
    await worker.once();
    expect(await verify()).toMatchObject({ ok: true, types: [{ name: "docs", rows: count, examples: [] }] });
    await place.update("docs", "x", "x * -1", "n = 7002");
    await place.remove("docs", "n = 11");
    await place.insert("docs", "b1");

    const { code, stdout } = await file.run("sink", "verify", "m", "--json");
    const found = JSON.parse(stdout);
    expect([code, found]).toMatchObject([
      9,
      { ok: false, types: [{ rows: count, missing: 1, extra: 1, different: 1 }] },
    ]);
    expect(found.types[0].examples.toSorted((a, b) => a.problem.localeCompare(b.problem))).toEqual([
      { id: "a-b7002", problem: "different", columns: ["x"] },
      { id: "b1", problem: "extra" },
      { id: "😀11", problem: "missing" },
    ]);
    expect((await file.status("m")).last_verification).toMatchObject({ ok: false, commit: found.commit, missing: 1 });
    expect(await verify(true)).toMatchObject({
      ok: true,
      repaired: true,
      types: [{ missing: 1, extra: 1, different: 1 }],
    });
    expect(await verify()).toMatchObject({ ok: true, repaired: false });
  });

  itOnSample("finds nothing while the source and the worker go on, and repairs beside them", async () => {
    const graph = await newItems();
    await put(graph, items("abcz"));
    const { place, file, verify } = await mirrorOf(graph);
    const running = await file.launch("worker");
    await soon(() => verify());
    let [writes, n] = [true, 0];
    const writer = (async () => {
      while (writes)
        await put(graph, [...items("ab", ++n), n % 2 ? { type: "Item", id: "c", op: "delete" } : items("c")[0]]);
    })();
    const commits = new Set();
    while (commits.size < sized(3, 20)) {
      const { ok, commit } = await verify();
      expect(ok).toBe(true);
      commits.add(commit);
    }
    writes = false;
    await writer;
    await soon(async () => expect(await place.tables()).toEqual(await exported(graph)));

    await place.remove("Item", "id = 'z'");
    await verify();
    expect(await running.metric('sink_verify_differences{sink="m"}')).toBe(1);
    expect(await file.succeed("sink", "verify", "m", "--repair")).toMatch(
      /repaired 1 missing, 0 extra, 0 different\n {2}missing +"z"/,
    );
    await put(graph, items("d"));
    await soon(async () => expect(await place.tables()).toEqual(await exported(graph)));
    expect(await running.metric('sink_verify_differences{sink="m"}')).toBe(0);
    expect((await running.stop()).code).toBe(0);
  });

  it("compares through the sink's view, and keys rows by id where the view hides the key", async () => {
    const { db, upsert } = await newTable([{ n: 1, secret: "s", v: [1, 2] }], { n: "int", secret: "text", v: "vec" });
    const view = { exclude: ["docs.secret", "docs.n"], vectors: "digest" };
    const { place, worker, verify } = await mirrorOf({ lancedb: db, table: "docs", key: ["n"] }, view);
    await worker.once();
    await upsert([{ n: 2, secret: "t" }]);
    await worker.once();
    expect(await place.rows("docs")).toEqual([
      { id: "1", v: expect.stringMatching(/^sha256:/) },
      { id: "2", v: null },
    ]);
    expect(await verify()).toMatchObject({ ok: true });
  });

  it("reports a column or a table that was dropped, and the next run puts it back", async () => {
    const { db } = await newTable(docs([1, 2]));
    const { place, worker, verify } = await mirrorOf({ lancedb: db, table: "docs" });
    await worker.once();
    await place.dropColumn("docs", "text");
    expect(await verify()).toMatchObject({
      ok: false,
      types: [{ different: 2, examples: [{ id: null, columns: ["text"] }] }],
    });
    await worker.once();
    expect(await place.rows("docs")).toEqual(docs([1, 2]));
    await place.dropTable("docs");
    expect(await verify()).toMatchObject({ ok: false, types: [{ missing: 2 }] });
    await worker.once();
    expect([await place.rows("docs"), worker.warnings]).toEqual([docs([1, 2]), [expect.stringContaining("is gone")]]);
  });

  it("does not touch a table that it did not create", async () => {
    const { db } = await newTable(docs([1]));
    const { place, file, worker, verify } = await mirrorOf({ lancedb: db, table: "docs" });
    await place.createTable("docs");
    expect((await file.run("config", "check")).stdout).toMatch(/FAILED +sink m: .*did not create/);
    expect((await refusal(worker.once())).message).toContain('a table "docs", which this sink did not create');
    expect((await refusal(verify(true))).details.reason).toBe("foreign_table");
    expect(await place.rows("docs")).toEqual([{ id: 7 }]);
  });

  itOnSample("follows a cast, a swap of names, a composite key and a key that is cast", async () => {
    const db = tempFolder();
    const run = (code) =>
      python(
        `t = lance.dataset(root) if made else None\n${code}\nresult = lance.dataset(root).to_table().to_pylist()`,
        { root: `${db}/docs.lance`, made: !code.includes("write_dataset") },
      );
    await run(
      `lance.write_dataset(pa.table({"Doc's": ["x", "x", "y"], "id": pa.array([1, 2, 1], pa.int32()), "a": pa.array([1, None, 3], pa.int16()), "b": ["p", "q", None]}), root)`,
    );
    const { place, worker, verify } = await mirrorOf({ lancedb: db, table: "docs", key: ["Doc's", "id"] });
    await worker.once();
    const follows = async (code, needsSnapshot = false) => {
      const wanted = await run(code);
      await worker.once();
      const rows = await place.rows("docs");
      expect([rows, rows.length]).toEqual([expect.arrayContaining(wanted), wanted.length]);
      expect([worker.warnings.length, (await verify()).ok]).toEqual([Number(needsSnapshot), true]);
    };
    await follows(`t.alter_columns({"path": "a", "data_type": pa.int64()})`);
    await follows(`for old, new in ["at", "ba", "tb"]: t.alter_columns({"path": old, "name": new})`);
    await follows(`t.insert(pa.Table.from_pylist([{"Doc's": "y", "id": 2}], t.schema))`);
    await follows(`t.delete("b = 1 OR (id = 2 AND a IS NULL)")`);
    await follows(`t.drop_columns(["b"]); t.add_columns({"b": "'new'"})`);
    await follows(`t.alter_columns({"path": "id", "data_type": pa.int64()})`, true);
    await follows(`t.delete("id = 2")`);
  });

  it("gives a node type and an edge type of one name a table each", async () => {
    const graph = await newGraph("node Knows { id: I32 @key } edge Knows: Knows -> Knows {}");
    await put(graph, [
      ...range(2).map((id) => ({ type: "Knows", data: { id } })),
      { edge: "Knows", id: "e", from: "0", to: "1" },
    ]);
    const { place, worker } = await mirrorOf(graph);
    await worker.once();
    expect(await place.tables()).toEqual({
      Knows: [{ id: 0 }, { id: 1 }],
      Knows_edge: [{ id: "e", from: "0", to: "1" }],
    });
  });
}
