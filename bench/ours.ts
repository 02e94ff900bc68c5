/** Setting our own side up. */
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { LocalGraph, objectsAt } from "../src/api/local-graph.js";
import { command, type Run } from "./measure.js";
import { jsonl, person, scattered, SCHEMA } from "./people.js";

/** The first `count` of `rows` people, in scattered order. */
export async function peopleFile(folder: string, rows: number, revision = 0, count = rows): Promise<string> {
  const path = join(folder, `people-${rows}-${revision}.jsonl`);
  await writeFile(
    path,
    jsonl(count, (step) => ({ type: "Person", data: person(scattered(step, rows), revision) })),
  );
  return path;
}

export async function emptyGraph(store: string, schema = SCHEMA): Promise<string> {
  await LocalGraph.init(objectsAt(store), schema);
  return store;
}

export function openGraph(store: string): Promise<LocalGraph> {
  return LocalGraph.open(objectsAt(store));
}

export async function headOf(store: string): Promise<string> {
  return (await (await openGraph(store)).source.head("main")).commit.id;
}

export function loadFile(store: string, data: string, ...more: string[]): Promise<Run> {
  return command("load", "--data", data, "--mode", "merge", store, ...more);
}

export async function exportTo(store: string, out: string): Promise<string> {
  await writeFile(out, await (await openGraph(store)).export({}));
  return out;
}
