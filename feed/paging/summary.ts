import { count, type TypeCounts } from "../changes/counts.js";
import { compare, type Range } from "../changes/intervals.js";
import { opOf } from "../changes/net.js";
import { rangeChanges } from "../changes/range.js";
import { schemaDifferences } from "../changes/compare-schemas.js";
import type { SchemaDifferences } from "../changes/schema-differences.js";
import { asGap } from "../gap.js";
import type { Source } from "../source.js";
import type { Filter } from "../view/filter.js";
import { ChangeView } from "../view/view.js";

export interface Summary extends SchemaDifferences {
  readonly summary: readonly TypeCounts[];
}

/** Counts a range's changes by type. For a reader that asks for `changed`, it also counts the updates by property. */
export async function summarise(source: Source, range: Range, filter: Filter): Promise<Summary> {
  try {
    const comparison = await compare(source, range, filter);
    const counts: TypeCounts[] = [];
    const byProperty: Map<string, number>[] = [];
    for await (const { interval, changes } of rangeChanges(source, comparison, filter)) {
      for (const change of changes) count(counts, interval.type, opOf(change));
      if (!filter.listsChanged) continue;
      const [view, rows] = [
        new ChangeView(interval, filter),
        (byProperty[counts.length - 1] ??= new Map<string, number>()),
      ];
      for (const change of changes)
        for (const name of view.changedIn(change) ?? []) rows.set(name, (rows.get(name) ?? 0) + 1);
    }
    const summary = counts.map((entry, index) => {
      const rows = byProperty[index];
      return rows === undefined ? entry : { ...entry, properties: Object.fromEntries(rows) };
    });
    return { ...(await schemaDifferences(source, comparison, filter)), summary };
  } catch (error) {
    throw asGap(error, range.to.id);
  }
}
