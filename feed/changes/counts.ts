import type { EntityKind, EntityType } from "../source.js";
import type { Op } from "./net.js";

export interface TypeCounts {
  readonly kind: EntityKind;
  readonly type: string;
  inserted: number;
  updated: number;
  deleted: number;
  /** In a summary with `changed`: for each property that an update changed, in how many rows. */
  readonly properties?: Readonly<Record<string, number>>;
}

const COUNTERS = { insert: "inserted", update: "updated", delete: "deleted" } as const;

/** Changes come type by type, so only the last entry can be continued. */
export function count(counts: TypeCounts[], type: Pick<EntityType, "kind" | "name">, op: Op): void {
  let entry = counts.at(-1);
  if (entry?.kind !== type.kind || entry.type !== type.name) {
    entry = { kind: type.kind, type: type.name, inserted: 0, updated: 0, deleted: 0 };
    counts.push(entry);
  }
  entry[COUNTERS[op]]++;
}
