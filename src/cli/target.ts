/** Which graph a command is about. What it takes to open one is imported only then, which keeps `--help` quick. */
import { basename } from "node:path";
import type { Command } from "commander";
import type { Feed } from "../../feed/feed.js";
import type { GraphApi } from "../client/api.js";
import type { SourceConfig } from "../config/config-shape.js";
import { setting } from "../process/environment.js";
import { note } from "./output.js";

export interface GlobalOptions {
  readonly store?: string;
  readonly lancedb?: string;
  readonly table?: string;
  readonly key?: string[];
  readonly onDuplicateKey?: "fail" | "last";
  readonly onNullKey?: "fail" | "skip";
  readonly assumeUniqueKeys?: boolean;
  readonly server?: string;
  readonly graph?: string;
  readonly as?: string;
  readonly json?: boolean;
  readonly quiet?: boolean;
  readonly yes?: boolean;
  /** Some commands' own spelling of `--store`. */
  readonly uri?: string;
  /** The commands that keep a cursor have these. */
  readonly branch?: string;
  readonly cursorFile?: string;
  readonly keepCopy?: string;
}

export interface Target {
  readonly graph: GraphApi;
  readonly name: string;
  readonly remote: boolean;
  /** The same source in typed blocks. A server's takes code that most commands do not need. */
  feed(): Promise<Feed & Partial<Pick<GraphApi, "schema" | "baseline" | "export">>>;
}

export function globalsOf(command: Command): GlobalOptions {
  return command.optsWithGlobals<GlobalOptions>();
}

/** The folder that the command names, in whichever way, or undefined when it names a server. */
export function storeOf(command: Command, positional?: string): string | undefined {
  const { store, uri, server, lancedb } = globalsOf(command);
  const stores = [positional, store, uri].filter((given) => given !== undefined);
  if (stores.length > 1) command.error("error: name the graph's folder once");
  if (stores.length === 1 && server !== undefined) command.error("error: give a graph's folder or --server, not both");
  if (lancedb !== undefined && (stores[0] ?? server) !== undefined)
    command.error("error: --lancedb cannot be used with a graph's folder or --server");
  return stores[0];
}

/** The table that the command names, if it names one. */
export function tableOf(command: Command): (SourceConfig & { lancedb: string }) | undefined {
  const { lancedb, table, key, onDuplicateKey, onNullKey, assumeUniqueKeys, keepCopy } = globalsOf(command);
  if (lancedb !== undefined)
    return {
      lancedb,
      table,
      key,
      on_duplicate_key: onDuplicateKey,
      on_null_key: onNullKey,
      assume_unique_keys: assumeUniqueKeys,
    };
  const flags = {
    table,
    key,
    "on-duplicate-key": onDuplicateKey,
    "on-null-key": onNullKey,
    "assume-unique-keys": assumeUniqueKeys,
    "keep-copy": keepCopy,
  };
  const stray = Object.entries(flags).find(([, value]) => value !== undefined)?.[0];
  if (stray !== undefined) command.error(`error: --${stray} needs --lancedb <path>`);
  return undefined;
}

/** The same for a command that also takes `--all-tables`. */
export function tablesOf(command: Command): (SourceConfig & { lancedb: string }) | undefined {
  const [source, { allTables }] = [tableOf(command), command.opts<{ allTables?: boolean }>()];
  if (allTables !== true) return source;
  if (source === undefined || source.table !== undefined)
    command.error("error: --all-tables needs --lancedb <path>, and takes the place of --table");
  return { ...source, tables: "*" };
}

/** What the running command has opened, for a suggestion after its failure. */
export const opened: { graph?: GraphApi } = {};

export async function openTarget(command: Command, positional?: string): Promise<Target> {
  const target = await targetOf(command, positional);
  opened.graph = target.graph;
  const scope = command.opts<{ branch?: string; exclude?: string[] }>();
  if (scope.exclude !== undefined) {
    const { keyExclusionWarnings } = await import("../api/key-exclusions.js");
    // The caller may lack the right to read the schema, and any other failure is the command's own to report.
    const feed = await target.feed();
    const schema = (branch?: string): ReturnType<GraphApi["schema"]> =>
      feed.schema?.(branch) ?? target.graph.schema(branch);
    for (const warning of await keyExclusionWarnings({ schema }, scope).catch(() => [])) note(`warning: ${warning}`);
  }
  return target;
}

async function targetOf(command: Command, positional?: string): Promise<Target> {
  const { server, graph, as: actor } = globalsOf(command);
  const store = storeOf(command, positional);
  const table = tableOf(command);
  if (table !== undefined) return openTable(command, table);
  if (store !== undefined) {
    const { LocalGraph, objectsAt } = await import("../api/local-graph.js");
    const local = (await LocalGraph.open(objectsAt(store))).as(actor);
    return { graph: local, name: store, remote: store.startsWith("s3://"), feed: () => Promise.resolve(local.feed) };
  }
  if (server === undefined)
    command.error(
      "error: name a source with --lancedb <path> --table <name>, with --store <path>, or with --server <url> --graph <id>",
    );
  if (graph === undefined)
    command.error("error: add --graph <id>, to say which of the server's tables or graphs to use");
  const { RemoteGraph } = await import("../client/remote-graph.js");
  const address = { url: server, graph, actor, token: setting("BEARER_TOKEN")?.trim() };
  const remote = new RemoteGraph(address);
  let opening: ReturnType<Target["feed"]> | undefined;
  const feed: Target["feed"] = () =>
    (opening ??= import("../remote/remote-feed.js").then(({ RemoteFeed }) => new RemoteFeed(address)));
  return { graph: remote, name: `graph ${graph} at ${new URL(server).origin}`, remote: true, feed };
}

async function openTable(command: Command, table: SourceConfig & { lancedb: string }): Promise<Target> {
  const { keepCopy: folder, cursorFile, branch } = globalsOf(command);
  if (folder !== undefined && cursorFile === undefined && command.getOptionValue("out") !== "-")
    command.error("error: --keep-copy needs --cursor-file");
  const reader =
    cursorFile === undefined ? "a program that keeps its own cursor" : `cursor file ${basename(cursorFile)}`;
  const copy = folder === undefined ? undefined : { folder, branch, reader };
  const { LocalTable } = await import("../api/local-table.js");
  const graph = await LocalTable.open(table.lancedb, table.table, table, {
    copy,
    onSkipped: (message) => note(`warning: ${message}`),
  });
  return {
    graph,
    name: `table ${table.table ?? ""}`,
    remote: false,
    feed: () => Promise.resolve(graph.feed),
  };
}
