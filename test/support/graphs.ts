import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { LocalStore } from "../../connectors/objects/local-store.js";
import { inParallel } from "../../feed/in-parallel.js";
import { LocalGraph, objectsAt } from "../../src/api/local-graph.js";
import { tempFolder } from "./folders.js";

export async function newGraph(schema: string, path = join(tempFolder(), "graph")) {
  await LocalGraph.init(new LocalStore(path), schema);
  return reopen(path);
}

/** A graph of format 1, as an earlier release makes it. Each commit keeps its own files. */
export async function unpackedGraph(schema: string) {
  const graph = await newGraph(schema);
  writeFileSync(join(graph.uri, "graph.json"), '{"graphfeed":"graph","format":1}\n');
  return graph;
}

/** A handle with cold caches, as a new process would have. */
export function reopen(path: string) {
  return LocalGraph.open(new LocalStore(path));
}

/** Records are objects, or JSON text where the exact digits matter. */
export function jsonl(records: unknown[]) {
  return records.map((record) => `${typeof record === "string" ? record : JSON.stringify(record)}\n`).join("");
}

/** Loads the records and answers the commit's id. */
export async function put(graph, records: unknown[], mode = "merge", request = {}) {
  return (await graph.load([Buffer.from(jsonl(records))], { mode, ...request })).commit?.graph_commit_id;
}

/** The error that a call is refused with. */
export function refusal(call: Promise<unknown>) {
  return call.then(
    () => Promise.reject(new Error("the call was not refused")),
    (error) => error,
  );
}

/** Every object of a graph, as pairs of key and bytes. */
export async function objectsOf({ store: { objects } }) {
  const found = [];
  for (const name of await objects.list(""))
    for (const { key } of name.includes(".") ? [{ key: name }] : await objects.walk(name))
      found.push([key, await objects.read(key)]);
  return found;
}

/** Writes what `objectsOf` gave to another folder or prefix. */
export async function copyTo(place: string, files) {
  const objects = objectsAt(place);
  await inParallel(files, ([key, bytes]) => objects.overwrite(key, bytes));
  return place;
}
