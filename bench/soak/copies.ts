/** Reads the soak's mirrors and its Parquet log back, each with a client that is not graphfeed. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";
import type * as Lance from "@lancedb/lancedb";
import type { Database } from "../../test/rig/postgres.js";
import { TYPES } from "./ledger.js";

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
  return outputOf(".cache/pylance-current/bin/python", ["-I", "-c", LOG_READER, folder]);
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
