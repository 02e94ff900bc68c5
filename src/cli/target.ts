/** Which graph a command is about. What it takes to open one is imported only then, which keeps `--help` quick. */
import type { Command } from "commander";
import type { GraphApi } from "../client/api.js";
import { setting } from "../config/environment.js";

export interface GlobalOptions {
  readonly store?: string;
  readonly server?: string;
  readonly graph?: string;
  readonly as?: string;
  readonly json?: boolean;
  readonly quiet?: boolean;
  readonly yes?: boolean;
  /** Some commands' own spelling of `--store`. */
  readonly uri?: string;
}

export interface Target {
  readonly graph: GraphApi;
  readonly name: string;
  readonly remote: boolean;
}

export function globalsOf(command: Command): GlobalOptions {
  return command.optsWithGlobals<GlobalOptions>();
}

/** The folder that the command names, in whichever way, or undefined when it names a server. */
export function storeOf(command: Command, positional?: string): string | undefined {
  const { store, uri, server } = globalsOf(command);
  const stores = [positional, store, uri].filter((given) => given !== undefined);
  if (stores.length > 1) command.error("error: name the graph's folder once");
  if (stores.length === 1 && server !== undefined) command.error("error: a folder and --server exclude each other");
  return stores[0];
}

export async function openTarget(command: Command, positional?: string): Promise<Target> {
  const { server, graph, as: actor } = globalsOf(command);
  const store = storeOf(command, positional);
  if (store !== undefined) {
    const { LocalGraph, objectsAt } = await import("../graph/local-graph.js");
    return { graph: (await LocalGraph.open(objectsAt(store))).as(actor), name: store, remote: false };
  }
  if (server === undefined || graph === undefined)
    command.error("error: name a graph with --store <path>, or with --server <url> --graph <id>");
  const { RemoteGraph } = await import("../client/remote-graph.js");
  const remote = new RemoteGraph({ url: server, graph, actor, token: setting("BEARER_TOKEN")?.trim() });
  return { graph: remote, name: `graph ${graph} at ${new URL(server).origin}`, remote: true };
}
