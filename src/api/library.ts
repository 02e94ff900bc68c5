import { messageOf } from "../../feed/errors.js";
import { checked } from "../client/check-request.js";
import { type Graph, type Table, typedGraph, typedReads } from "../client/typed-graph.js";
import type { TableOptions } from "../table/table-options.js";
import { LocalGraph, objectsAt } from "./local-graph.js";
import { LocalTable } from "./local-table.js";

export interface OpenOptions {
  /** Recorded on the commits made through this handle. */
  readonly actor?: string;
}

/** Creates a graph in a new or empty folder from the text of a `.pg` schema. */
export async function initGraph(path: string, schema: string, options: OpenOptions = {}): Promise<Graph> {
  await LocalGraph.init(objectsAt(path), schema, { actor: checked(options).actor });
  return openGraph(path, options);
}

/**
 * A handle holds nothing that must be closed, and always sees other processes' commits. Upkeep that a write has started
 * keeps the process alive until it is done, and is safe to cut short.
 */
export async function openGraph(path: string, options: OpenOptions = {}): Promise<Graph> {
  const graph = await LocalGraph.open(objectsAt(path));
  graph.store.upkeep.moveToBackground((error) =>
    process.emitWarning(
      `background maintenance of the graph's files failed, and a later write tries again: ${messageOf(error)}`,
    ),
  );
  return typedGraph(graph.as(checked(options).actor));
}

/** Follows a table of a LanceDB folder, and never writes to it. */
export async function openTable(path: string, table: string, options: TableOptions = {}): Promise<Table> {
  return typedReads(await LocalTable.open(path, table, checked(options)));
}
