import { LocalGraph, objectsAt } from "../graph/local-graph.js";
import type { SourceConfig } from "./config-shape.js";

export function openSource({ store }: SourceConfig): Promise<LocalGraph> {
  return LocalGraph.open(objectsAt(store));
}

export async function openSources(sources: Readonly<Record<string, SourceConfig>>): Promise<Map<string, LocalGraph>> {
  const opened = new Map<string, LocalGraph>();
  for (const [id, source] of Object.entries(sources)) opened.set(id, await openSource(source));
  return opened;
}
