import { Counter, type Registry } from "prom-client";
import { LocalGraph, objectsAt } from "../graph/local-graph.js";
import type { SourceApi } from "../source-api.js";
import { LocalTable, type TableUse } from "../table/local-table.js";
import type { SourceConfig } from "./config-shape.js";

const FALLBACKS = "graphfeed_source_fallbacks_total";

export function openSource(
  id: string,
  config: SourceConfig,
  metrics: Registry,
  copy?: TableUse["copy"],
): Promise<SourceApi> {
  if (config.lancedb === undefined) return LocalGraph.open(objectsAt(config.store ?? ""));
  const known = metrics.getSingleMetric(FALLBACKS);
  const help = "Times that two versions of a table had to be compared in full";
  const fallbacks =
    known instanceof Counter
      ? known
      : new Counter({ name: FALLBACKS, help, labelNames: ["source"], registers: [metrics] });
  fallbacks.inc({ source: id }, 0);
  return LocalTable.open(config.lancedb, config.table, config, {
    copy,
    onFallback: () => fallbacks.inc({ source: id }),
  });
}

export async function openSources(
  sources: Readonly<Record<string, SourceConfig>>,
  metrics: Registry,
): Promise<Map<string, SourceApi>> {
  const opened = new Map<string, SourceApi>();
  for (const [id, config] of Object.entries(sources)) {
    const api = await openSource(id, config, metrics);
    // A wrong key is better told at the start than to the first client.
    await api.poll({});
    opened.set(id, api);
  }
  return opened;
}
