/** What a merge would do to its target's schema, and which data would go with that. */
import type { TypeCounts } from "../../../feed/changes/counts.js";
import { compare } from "../../../feed/changes/intervals.js";
import { schemaDifferences } from "../../../feed/changes/compare-schemas.js";
import type { SchemaDifferences } from "../../../feed/changes/schema-differences.js";
import { Filter } from "../../../feed/view/filter.js";
import type { GraphStore } from "../store/graph-store.js";
import type { Plan } from "./land.js";
import { PreviewSource } from "./preview-source.js";

interface SchemaPreview extends SchemaDifferences {
  /** The rows of the types that it would drop, which reach the feed as deletes. */
  readonly deletes: readonly TypeCounts[];
}

export async function previewSchema(store: GraphStore, plan: Plan): Promise<SchemaPreview> {
  const { target, catalog } = plan;
  if (catalog.id === target.catalog.id) return { deletes: [] };
  const [source, filter] = [new PreviewSource(store, plan), new Filter({ schema_changes: "emit" })];
  const comparison = await compare(source, { from: target, to: source.merged }, filter);
  const kept = new Set(source.merged.pins.map(({ type }) => type.id));
  const deletes = target.pins
    .filter(({ type, rows }) => rows > 0 && !kept.has(type.id))
    .map(({ type, rows }) => ({ kind: type.kind, type: type.name, inserted: 0, updated: 0, deleted: rows }));
  return { ...(await schemaDifferences(source, comparison, filter)), deletes };
}
