/** Reads the soak's mirrors, its Parquet log and its topics of rows back, each with a client that is not graphfeed. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";
import type * as Lance from "@lancedb/lancedb";
import type { Database } from "../../test/rig/postgres.js";
import { TYPES } from "./ledger.js";

const PYTHON = ".cache/pylance-current/bin/python";

/** Prints a log's changes as the events that the ledger judges. */
const LOG_READER = `
import glob, json, sys
import pyarrow.parquet as pq
for name in sorted(glob.glob(sys.argv[1] + "/node.*/*.parquet")):
    table = pq.read_table(name, columns=["_op", "_id", "before", "after"])
    type_name = table.schema.metadata[b"graphfeed.type"].decode()
    for row in table.to_pylist():
        images = {side: {"properties": {"n": row[side]["n"]}} for side in ("before", "after") if row[side]}
        print(json.dumps({"type": {"name": type_name}, "id": row["_id"], "op": row["_op"], **images}))`;

export async function* outputOf(program: string, args: readonly string[]): AsyncGenerator<string> {
  const child = spawn(program, args, { stdio: ["ignore", "pipe", "inherit"] });
  const closed = once(child, "close");
  yield* createInterface({ input: child.stdout });
  if ((await closed)[0] !== 0) throw new Error(`${program} failed`);
}

export function loggedEvents(folder: string): AsyncGenerator<string> {
  return outputOf(PYTHON, ["-I", "-c", LOG_READER, folder]);
}

interface Counted {
  readonly n: number;
}

interface TopicRecord {
  readonly key: unknown;
  readonly value: unknown;
}

async function* typeRecords(
  brokers: readonly string[],
  prefix: string,
  ...registry: string[]
): AsyncGenerator<[string, TopicRecord]> {
  for (const type of TYPES) {
    const args = ["-I", "test/rig/consumer.py", brokers.join(), `${prefix}.node.${type}`, ...registry];
    for await (const line of outputOf(PYTHON, args)) yield [type, JSON.parse(line) as TopicRecord];
  }
}

function eventText(
  type: string,
  id: string,
  op: string,
  before: Counted | null | undefined,
  after: Counted | null,
): string {
  const image = (row: Counted | null | undefined): object | undefined =>
    row ? { properties: { n: row.n } } : undefined;
  return JSON.stringify({ type: { name: type }, id, op, before: image(before), after: image(after) });
}

export async function* avroEvents(brokers: readonly string[], registry: string): AsyncGenerator<string> {
  for await (const [type, { key, value }] of typeRecords(brokers, "avro", registry)) {
    if (value === null) continue;
    const { op, before, after } = value as { op: string } & Record<"before" | "after", Counted | null>;
    yield eventText(
      type,
      (key as { id: string }).id,
      { c: "insert", u: "update", d: "delete" }[op] ?? op,
      before,
      after,
    );
  }
}

/** A flat record's `before` is its key's last row. So after a record that is lost or repeated, the next one is wrong too. */
export async function* flatEvents(brokers: readonly string[]): AsyncGenerator<string> {
  const rows = new Map<string, Counted | null>();
  for await (const [type, { key, value }] of typeRecords(brokers, "flat")) {
    const { id } = JSON.parse(key as string) as { id: string };
    const [before, after] = [
      rows.get(`${type}/${id}`),
      JSON.parse((value as string | null) ?? "null") as Counted | null,
    ];
    rows.set(`${type}/${id}`, after && { n: after.n });
    yield eventText(type, id, after ? (before ? "update" : "insert") : "delete", before, after);
  }
}

/** Each row as `<type>/<key>|<n>`. */
export function postgresRows(database: Database): Promise<string[]> {
  return database.sql(...TYPES.map((type) => `select '${type}/' || key, n from "${type}"`));
}

export async function lanceRows(path: string): Promise<string[]> {
  const { connect } = createRequire(import.meta.url)("@lancedb/lancedb") as typeof Lance;
  const storageOptions = { aws_endpoint: process.env.AWS_ENDPOINT_URL_S3 ?? "", allow_http: "true" };
  const connection = await connect(path, { storageOptions });
  const lines: string[][] = [];
  for (const type of TYPES) {
    const rows = (await (await connection.openTable(type)).query().select(["key", "n"]).toArray()) as {
      key: string;
      n: number;
    }[];
    lines.push(rows.map(({ key, n }) => `${type}/${key}|${n}`));
  }
  return lines.flat();
}
