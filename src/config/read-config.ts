import { dirname, resolve } from "node:path";
import type { Locator } from "../../connectors/connector.js";
import { messageOf, quote } from "../../feed/errors.js";
import { GRAPH_ID } from "../client/protocol.js";
import { Transport } from "../client/transport.js";
import { checkSinks } from "./check-sinks.js";
import { type Config, ConfigShape, connectorsOf } from "./config-shape.js";
import { folderAt, inFile, placeAt, readUserText } from "./user-files.js";
import { YamlFile } from "./yaml-file.js";

const DEFAULT_STATE = "graphfeed-state";

/** The first key of each says that a source is of that kind. */
const SOURCE_KINDS: readonly { readonly name: string; readonly keys: readonly [string, ...string[]] }[] = [
  { name: "a graph", keys: ["store", "policy", "promote"] },
  {
    name: "a LanceDB table",
    keys: [
      "lancedb",
      "table",
      "tables",
      "policy",
      "key",
      "keys",
      "on_duplicate_key",
      "on_null_key",
      "assume_unique_keys",
    ],
  },
  { name: "another server", keys: ["server", "graph", "token", "policy"] },
];

/** Paths in the answer are absolute. */
export async function readConfig(path: string): Promise<Config> {
  const text = await readUserText(path, "the configuration");
  return inFile(path, () => {
    const file = new YamlFile(text);
    file.expand(process.env);
    const config = file.read(ConfigShape);
    checkSources(file, config);

    const located = (place: string): string => locatedIn(dirname(path), place);
    for (const source of Object.values(config.sources)) {
      if (source.store !== undefined) source.store = located(source.store);
      if (source.policy !== undefined) source.policy = located(source.policy);
      if (source.lancedb !== undefined) source.lancedb = located(source.lancedb);
    }
    for (const sink of Object.values(config.sinks ?? {})) {
      if (sink.keep_copy !== undefined) sink.keep_copy = located(sink.keep_copy);
      for (const { connector, settings } of connectorsOf(sink)) connector.locate?.(settings, locatorIn(dirname(path)));
    }
    checkSinks(file, config);
    if (config.server?.tokens_file !== undefined) config.server.tokens_file = located(config.server.tokens_file);
    if (config.server?.policy !== undefined) config.server.policy = located(config.server.policy);
    if (config.state !== undefined || config.sinks !== undefined) config.state = located(config.state ?? DEFAULT_STATE);
    return Promise.resolve(config);
  });
}

/** For paths that are relative to a folder. */
export function locatorIn(folder: string): Locator {
  return {
    file: (path) => resolve(folderAt(locatedIn(folder, path), "a sink's file")),
    place: (path) => locatedIn(folder, placeAt(path, "a sink's path")),
  };
}

function locatedIn(folder: string, place: string): string {
  return /^[a-z][a-z0-9+.-]*:\/\//i.test(place) ? place : resolve(folder, place);
}

function checkSources(file: YamlFile, { sources }: Config): void {
  const ids = Object.keys(sources);
  if (ids.length === 0) throw file.error(["sources"], "name at least one source");
  const badId = ids.find((id) => !GRAPH_ID.test(id));
  if (badId !== undefined)
    throw file.error(
      ["sources", badId],
      `a source's name must be 1 to 64 letters, digits, '_' and '-', not ${quote(badId)}`,
    );

  for (const [id, source] of Object.entries(sources)) {
    const { store, server, graph, token, lancedb, table, tables } = source;
    if (store === undefined && source.promote !== undefined)
      throw file.error(["sources", id, "promote"], "promote applies only to a graph");
    const own = SOURCE_KINDS.find(({ keys }) => keys[0] in source);
    if (own === undefined || (lancedb !== undefined && own.keys[0] === "lancedb" && (table ?? tables) === undefined))
      throw file.error(["sources", id], "a source needs store, or lancedb and table (or tables), or server and graph");
    const stray = Object.keys(source).find((key) => !own.keys.includes(key));
    if (stray !== undefined) {
      const meant = SOURCE_KINDS.find(({ keys }) => keys.includes(stray))?.name ?? "";
      throw file.error(["sources", id, stray], `${stray} is for ${meant}, and ${own.keys[0]} names ${own.name}`);
    }
    if (table !== undefined && tables !== undefined)
      throw file.error(["sources", id, "tables"], "give table for one table, or tables for several");
    if (source.keys !== undefined && tables === undefined)
      throw file.error(["sources", id, "keys"], "keys applies only with tables; for one table, use key");
    if (server === undefined) continue;
    if (graph === undefined)
      throw file.error(["sources", id], "add graph, to say which of the server's tables or graphs to read");
    // A secret from a file often ends with a newline.
    source.token = token?.trim();
    try {
      new Transport({ url: server, graph, token: source.token });
    } catch (error) {
      throw file.error(["sources", id], messageOf(error));
    }
  }
}
