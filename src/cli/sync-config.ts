/** The configuration that a `sync` command stands for. */
import { hash } from "node:crypto";
import { lstatSync, mkdirSync, mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Command } from "commander";
import { postgresPlace } from "../../connectors/postgres/address.js";
import { badRequest } from "../../feed/errors.js";
import { item } from "../../feed/item.js";
import type { FilterRequest } from "../../feed/view/filter.js";
import { checkSinks } from "../config/check-sinks.js";
import { type Config, connectorsOf, type SinkConfig, type SourceConfig } from "../config/config-shape.js";
import { locatorIn } from "../config/read-config.js";
import { setting } from "../process/environment.js";
import { tableSuffix } from "../worker/configured-sink.js";
import { globalsOf, storeOf, tablesOf } from "./target.js";

const SOURCE = "source";
const DESTINATIONS = "postgres://<host>/<database>, lancedb:<path>, parquet:<path> or kafka://<broker>/<topic prefix>";

type SyncOptions = Pick<SinkConfig, keyof FilterRequest | "branch" | "mask"> & {
  readonly to: string;
  readonly name?: string;
  readonly maskSecret?: string;
};

/** `name` is that of its one sink. */
export function syncConfig(command: Command): { readonly config: Config; readonly name: string } {
  const { to, name: given = "sync", branch, mask, maskSecret, ...options } = command.opts<SyncOptions>();
  const { kind, type, op, id, where, include, exclude, vectors, int64 } = options;
  if (mask !== undefined && maskSecret === undefined)
    command.error("error: --mask needs a secret in GRAPHFEED_MASK_SECRET");
  const view = { kind, type, op, id, where, include, exclude, vectors, int64, mask, mask_secret: mask && maskSecret };
  const source = sourceConfig(command);
  // A table has the same checkpoint whether it is synced alone or with --all-tables.
  const name = source.table === undefined ? given : `${given}.${tableSuffix(source.table)}`;
  const sink = { source: SOURCE, branch, ...view, ...destinationOf(to) };
  const { connector, settings } = item(connectorsOf(sink), 0);
  connector.locate?.(settings, locatorIn("."));
  const config = { sources: { [SOURCE]: source }, sinks: { [name]: sink }, state: noticeFolder(settings) };
  checkSinks({ error: (_path, cause) => badRequest(cause) }, config);
  return { config, name };
}

function sourceConfig(command: Command): SourceConfig {
  const [{ server, graph }, store, tables] = [globalsOf(command), storeOf(command), tablesOf(command)];
  if (tables !== undefined) return { ...tables, lancedb: locatorIn(".").place(tables.lancedb) };
  if (store !== undefined) return { store };
  if (server === undefined || graph === undefined)
    command.error(
      "error: name a source with --lancedb <path> and --table <name> or --all-tables, with --store <path>, or with --server <url> --graph <id>",
    );
  return { server, graph, token: setting("BEARER_TOKEN")?.trim() };
}

/** No message repeats the address, which may hold a password. */
function destinationOf(to: string): object {
  const [, scheme = "", rest = ""] = /^([a-z]+):(.+)$/s.exec(to) ?? [];
  if (scheme === "lancedb" || scheme === "parquet") return { [scheme]: { path: rest.replace(/^\/\/(?=[/.])/, "") } };
  if (scheme === "postgres" || scheme === "postgresql") {
    postgresPlace(to);
    return { postgres: { url: to, schema: new URL(to).searchParams.get("schema") ?? undefined } };
  }
  const [, brokers, topic_prefix] = (scheme === "kafka" && /^\/\/([^/@]+)\/([^/]+)\/?$/.exec(rest)) || [];
  if (brokers === undefined) throw badRequest(`--to must be ${DESTINATIONS}`);
  // The other destinations pass a gap by default, and a sync has no other way to ask for a snapshot.
  return { kafka: { brokers: brokers.split(","), topic_prefix }, on_gap: "snapshot" };
}

/** Only notices go there, by which `--repair` asks a running sync on this machine to step aside. Losing them loses nothing. */
function noticeFolder(destination: unknown): string {
  const user = process.getuid?.();
  const folder = join(tmpdir(), `graphfeed-sync-${user ?? ""}`);
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    if (user !== undefined && lstatSync(folder).uid !== user) return mkdtempSync(`${folder}-`);
  } catch {
    // The worker warns that it cannot post its notices, and goes on.
  }
  return join(folder, hash("sha256", JSON.stringify(destination, withoutLogin)).slice(0, 16));
}

function withoutLogin(key: string, value: unknown): unknown {
  return key === "url" ? postgresPlace(String(value)) : value;
}
