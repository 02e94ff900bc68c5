/** The destinations of the sinks that take typed blocks, each read by a client that is not graphfeed. */
import { readdirSync, rmSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { pino } from "pino";
import { Registry } from "prom-client";
import { afterAll, beforeAll, onTestFinished } from "vitest";
import { Deployment } from "../../src/app/deployment.js";
import { readConfig } from "../../src/config/read-config.js";
import { ConfiguredSink } from "../../src/worker/configured-sink.js";
import { Worker } from "../../src/worker/worker.js";
import { startPostgres } from "../rig/postgres.js";
import { pylance } from "../rig/pylance.js";
import { tempFolder } from "./folders.js";

export const python = pylance("current");

export const byId = (rows) => rows.toSorted((a, b) => (String(a.id) < String(b.id) ? -1 : 1));

/** A function that makes a new database, on a server that lasts as long as the suite. */
export function postgresServer() {
  let server;
  beforeAll(async () => void (server = await startPostgres("fsync=off", "max_connections=200")));
  afterAll(() => server?.stop());
  return Object.assign((options?) => server.newDatabase(options), {
    restart: (meanwhile) => server.restart(meanwhile),
  });
}

let schemas = 0;

/** A new schema of the database. Each has an address of its own, and so its own connections. */
export function postgresPlace({ url, sql }) {
  const schema = `s${++schemas}`;
  const own = `${url}?application_name=${schema}`;
  const rows = async (table) =>
    byId((await sql(`select to_json(t) from ${schema}."${table}" t`)).map((line) => JSON.parse(line)));
  return {
    schema,
    sql: (...statements) => sql(`set search_path = ${schema}, public`, ...statements),
    config: { postgres: { url: own, schema } },
    to: `${own}&schema=${schema}`,
    rows,
    tables: async () => {
      const names = await sql(`select tablename from pg_tables where schemaname = '${schema}' and tablename !~ '^_'`);
      return Object.fromEntries(await Promise.all(names.map(async (name) => [name, await rows(name)])));
    },
    damage: () => sql(`update ${schema}._graphfeed_sinks set checkpoint = '{"format":1,"pha'`),
    lose: () => sql(`delete from ${schema}._graphfeed_sinks`),
  };
}

function folderPlace(kind, path, tables) {
  const own = join(path, "_graphfeed");
  const records = () =>
    readdirSync(own, { recursive: true, encoding: "utf8" }).filter((name) => /\/\d{16}$/.test(name));
  const sorted = async () =>
    Object.fromEntries(Object.entries(await tables()).map(([name, rows]) => [name, byId(rows)]));
  return {
    path,
    config: { [kind]: { path } },
    to: `${kind}:${path}`,
    tables: sorted,
    rows: async (table) => (await sorted())[table],
    damage: async () => records().forEach((name) => truncateSync(join(own, name), 40)),
    lose: async () => rmSync(own, { recursive: true }),
  };
}

export function lancePlace(path = join(tempFolder(), "replica")) {
  const code = `
    import glob, os
    result = {os.path.basename(root)[:-6]: lance.dataset(root).to_table().to_pylist() for root in glob.glob(path + "/*.lance")}`;
  return folderPlace("lancedb", path, () => python(code, { path }));
}

/** Its tables are what a replay of the log gives. The replay fails at a change that does not follow from the earlier ones. */
export function parquetPlace(path = join(tempFolder(), "changes")) {
  const code = `
    import glob, json, pyarrow.parquet as pq
    result = {}
    for folder in glob.glob(path + "/[ne]*"):
        rows, dropped = {}, False
        for name in sorted(glob.glob(folder + "/*.parquet")):
            table = pq.read_table(name)
            steps = json.loads(table.schema.metadata.get(b"graphfeed.schema_steps", "[]"))
            gone = [step["property_name"] for step in steps if step["kind"] == "drop_property"]
            added = {step["property_name"]: None for step in steps if step["kind"] == "add_property"}
            names = {step["from"]: step["to"] for step in steps if step["kind"] == "rename_property"}
            earlier = dict(rows)
            rows = {id: {**{names.get(k, k): v for k, v in row.items() if k not in gone}, **added} for id, row in rows.items()}
            dropped = steps[0]["kind"] == "drop_type" if steps else dropped and table.num_rows == 0
            stepped = steps and int(table.schema.metadata[b"graphfeed.version"])
            for change in table.to_pylist():
                id, op = change["_id"], change["_op"]
                if change["_coalesced_from"] is None:
                    assert change["before"] == (earlier if change["_version"] == stepped else rows).get(id), (name, change)
                if op == "delete":
                    del rows[id]
                else:
                    rows[id] = change["after"]
        if not dropped or rows:
            result[table.schema.metadata[b"graphfeed.type"].decode()] = [{"id": id, **row} for id, row in rows.items()]`;
  return folderPlace("parquet", path, () => python(code, { path }));
}

/** A graph's rows as a mirror should have them, from its export and the names of its properties. */
export async function exported(graph) {
  const { pins } = (await graph.source.head("main")).commit;
  const tables = Object.fromEntries(pins.map(({ type }) => [type.name, []]));
  for await (const lines of await graph.export({}))
    for (const line of lines.trimEnd().split("\n")) {
      const { type, edge, data, ...rest } = JSON.parse(line);
      const { properties } = pins.find((pin) => pin.type.name === (type ?? edge)).type;
      tables[type ?? edge].push({
        ...Object.fromEntries(properties.map(({ name }) => [name, null])),
        ...data,
        ...rest,
      });
    }
  return Object.fromEntries(Object.entries(tables).map(([name, rows]) => [name, byId(rows)]));
}

/** The worker of a configuration in this process, which is many times quicker than the command. */
export async function inProcess({ path }) {
  const deployment = new Deployment(await readConfig(path));
  onTestFinished(() => deployment.close());
  const warnings = [];
  const log = pino({ level: "warn" }, { write: (line) => void warnings.push(JSON.parse(line).msg) });
  return {
    /** Those of the last run. */
    warnings,
    sink: (name) => new ConfiguredSink(deployment, name),
    once: () => {
      warnings.length = 0;
      return new Worker(deployment, { log, metrics: new Registry() }, "once").run(new AbortController().signal);
    },
  };
}
