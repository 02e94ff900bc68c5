/** `sync` and `--verify` into PostgreSQL and LanceDB. Times are those of whole processes, unless a row says otherwise. */
import { deepStrictEqual } from "node:assert";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { pino } from "pino";
import { Registry } from "prom-client";
import { item } from "../feed/item.js";
import { Deployment } from "../src/app/deployment.js";
import { Worker } from "../src/worker/worker.js";
import { type Database, startPostgres } from "../test/rig/postgres.js";
import { Contender } from "./contender.js";
import { atMost, type Benchmark, command, faster, inMemory, type Result, type Run, Timings } from "./measure.js";
import { edit } from "./people.js";

const ROWS = 1_000_000;
const UPDATES = 200_000;
const ROUNDS = 3;
/** More than the deliveries between two compactions of a LanceDB mirror. */
const SMALL_ROUNDS = 70;
const SETTINGS = ["max_wal_size=4GB"];
const COLUMNS = "key text, name text, city text, age integer, score double precision";

const people = (folder: string): string[] => ["sync", "--lancedb", folder, "--table", "people", "--key", "key"];
const remove = (path: string): Promise<void> => rm(path, { recursive: true, force: true });

export const postgresBenchmark: Benchmark = async function* (folder) {
  const [root, all, changed] = [join(folder, "people.lance"), join(folder, "all"), join(folder, "changed")];
  const [owner, server] = [Contender.python(), await startPostgres(...SETTINGS)];
  await owner.call("mirrors.create", root, ROWS);
  await owner.call("mirrors.dump", root, all);
  const sides = (): Record<"ours" | "psql" | "dlt", Timings> => ({
    ours: new Timings(),
    psql: new Timings(),
    dlt: new Timings(),
  });
  const [first, later, bare, verified] = [sides(), sides(), new Timings(), new Timings()];
  const databases: Database[] = [];
  let verification: Run | undefined;

  const inTurns = async (times: typeof first, database: Database, file: string): Promise<void> => {
    const { url } = database;
    await database.sql("checkpoint");
    await times.ours.time(() => command(...people(folder), "--to", url));
    await database.sql("checkpoint");
    await times.psql.time(() => upsertByPsql(database, file));
    await database.sql("checkpoint");
    await Contender.coldPython(times.dlt, ["mirrors.dlt_merge", url, file, join(folder, `dlt-${url.at(-1) ?? ""}`)]);
    const differing =
      "select count(*), count(*) filter (where p is distinct from t) from people p full join theirs t using (key)";
    deepStrictEqual(await database.sql(differing), [`${ROWS}|0`]);
  };
  while (databases.length < ROUNDS) {
    const database = await server.newDatabase();
    databases.push(database);
    await database.sql(`create table theirs (${COLUMNS}, primary key (key))`);
    await inTurns(first, database, all);
    verification = await verified.time(() => command(...people(folder), "--to", database.url, "--verify"));
    const copy = `\\copy bare from '${all}.csv' (format csv, header, freeze)`;
    await bare.time(() =>
      database.sql("begin", `create table bare (${COLUMNS})`, copy, "alter table bare add primary key (key)", "commit"),
    );
  }
  await owner.call("mirrors.update", root, UPDATES, ROWS, 1, changed);
  for (const database of databases) await inTurns(later, database, changed);
  await Promise.all([owner.close(), server.stop()]);

  yield faster("The first copy of 1M rows to PostgreSQL, against psql's COPY and upsert", 0.6, first.ours, first.psql);
  yield faster("The same against a bare COPY with the key added last", undefined, first.ours, bare);
  yield faster("The same against dlt's merge from Arrow", 1, first.ours, first.dlt);
  yield faster("200,000 updates to it, against psql's COPY and upsert", 0.6, later.ours, later.psql);
  yield faster("The same against dlt", 1, later.ours, later.dlt);
  yield atMost("Verifying it, against the first copy", 1, verified, first.ours);
  if (verification !== undefined) yield inMemory("The same", verification);
};

function upsertByPsql(database: Database, file: string): Promise<unknown> {
  const assignments = ["name", "city", "age", "score"].map((name) => `${name} = excluded.${name}`);
  return database.sql(
    "begin",
    "create temporary table staged (like theirs) on commit drop",
    `\\copy staged from '${file}.csv' (format csv, header)`,
    `insert into theirs select * from staged on conflict (key) do update set ${assignments.join()}`,
    "commit",
  );
}

export const lanceMirrorBenchmark: Benchmark = async function* (folder) {
  const [root, replica, theirCopy] = [join(folder, "docs.lance"), join(folder, "replica"), join(folder, "copy")];
  const [owner, to] = [Contender.python(), ["--to", `lancedb:${replica}`]];
  const [ours, theirs, copied, verified] = [new Timings(), new Timings(), new Timings(), new Timings()];
  await owner.call("documents.create", root, 100_000);
  await owner.call("mirrors.create", join(folder, "people.lance"), ROWS);
  const runs: Run[] = [];
  for (let round = 0; round < ROUNDS; round++) {
    await Promise.all([replica, theirCopy].map(remove));
    runs[0] = await ours.time(() => command("sync", "--lancedb", folder, "--table", "docs", ...to));
    await Contender.coldPython(theirs, ["mirrors.copy", root, theirCopy]);
    await copied.time(() => command(...people(folder), ...to));
    runs[1] = await verified.time(() => command(...people(folder), ...to, "--verify"));
  }
  deepStrictEqual(await owner.call("mirrors.are_equal", root, join(replica, "docs.lance"), "id"), true);
  await owner.close();
  yield atMost("The first copy of 100,000 documents to LanceDB, against pylance's read and write", 3, ours, theirs);
  yield { work: "Its memory", measured: `${item(runs, 0).peakMegabytes} MB RSS` };
  yield atMost("Verifying 1M rows in LanceDB, against their first copy", 1, verified, copied);
  yield inMemory("The same", item(runs, 1));
};

export const smallVersionBenchmark: Benchmark = async function* (folder) {
  const [owner, server] = [Contender.python(), await startPostgres(...SETTINGS)];
  const sides = [];
  for (const rows of [ROWS, 10_000]) {
    const place = join(folder, String(rows));
    const root = join(place, "people.lance");
    await owner.call("mirrors.create", root, rows);
    await owner.call("lance_table.index", root);
    const { url } = await server.newDatabase();
    const mirrors = [{ postgres: { url } }, { lancedb: { path: join(place, "replica") } }].map((destination) => ({
      times: new Timings(),
      deployment: new Deployment({
        sources: { people: { lancedb: place, table: "people", key: ["key"] } },
        sinks: { mirror: { source: "people", ...destination } },
        state: join(place, "state"),
      }),
    }));
    for (const { deployment } of mirrors) await catchUp(deployment);
    sides.push({ rows, root, mirrors });
  }
  for (let round = 0; round < SMALL_ROUNDS; round++) {
    for (const { rows, root, mirrors } of sides) {
      await owner.call("lance_table.edit", root, edit(round, rows));
      for (const { times, deployment } of mirrors) await times.time(() => catchUp(deployment));
    }
  }
  await Promise.all([owner.close(), server.stop()]);
  const [large, small] = [item(sides, 0), item(sides, 1)];
  yield* ["PostgreSQL", "LanceDB"].map((name, index): Result => {
    const [ours, base] = [item(large.mirrors, index).times, item(small.mirrors, index).times];
    const result = atMost(`A 100-row version to ${name} in a warm process, 1M rows against 10k`, 2, ours, base);
    return {
      ...result,
      measured: `${result.measured}; means ${ours.mean.toFixed(0)} against ${base.mean.toFixed(0)} ms`,
    };
  });
};

function catchUp(deployment: Deployment): Promise<void> {
  const telemetry = { log: pino({ level: "error" }), metrics: new Registry() };
  return new Worker(deployment, telemetry, "once").run(new AbortController().signal);
}

export const largeMirrorBenchmark: Benchmark = async function* (folder) {
  const [owner, server] = [Contender.python(), await startPostgres(...SETTINGS)];
  await owner.call("mirrors.create", join(folder, "people.lance"), 10 * ROWS);
  await owner.close();
  const places = { PostgreSQL: (await server.newDatabase()).url, LanceDB: `lancedb:${join(folder, "replica")}` };
  for (const [name, to] of Object.entries(places)) {
    const { peakMegabytes, seconds } = await command(...people(folder), "--to", to);
    yield {
      work: `The first copy of 10M rows to ${name}`,
      measured: `${peakMegabytes} MB RSS, ${seconds.toFixed(1)} s`,
    };
    yield inMemory("Verifying it", await command(...people(folder), "--to", to, "--verify"));
  }
  await server.stop();
};
