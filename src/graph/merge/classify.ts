/** The merge's truth table. The unit is the whole entity: fields are never combined. */
import { groupById, mapBatches, mergeSorted } from "../../../feed/changes/merge.js";
import { compareRows, netChange } from "../../../feed/changes/net.js";
import { item } from "../../../feed/item.js";
import type { Batches, Change } from "../../../feed/source.js";
import type { GraphPin } from "../store/commit-log.js";
import type { GraphStore } from "../store/graph-store.js";
import { changesAlongPath } from "../store/state-path.js";

/** One type at the three commits. */
export interface ThreePins {
  readonly base: GraphPin;
  readonly source: GraphPin;
  readonly target: GraphPin;
}

/** What each side did to an entity since the base. */
export interface Sides {
  readonly id: string;
  readonly source?: Change | undefined;
  readonly target?: Change | undefined;
}

export type Verdict = "keep" | "take" | "divergent_insert" | "divergent_update" | "delete_vs_update";

export function verdictOn({ id, source, target }: Sides): Verdict {
  if (source === undefined) return "keep";
  if (target === undefined) return "take";
  if (netChange(id, source.after, target.after) === undefined) return "keep";
  if (source.before === undefined) return "divergent_insert";
  return source.after === undefined || target.after === undefined ? "delete_vs_update" : "divergent_update";
}

export async function bothSides(store: GraphStore, { base, source, target }: ThreePins): Promise<Batches<Sides>> {
  const streams = [
    mapBatches(await between(store, base, source), (change): Sides => ({ id: change.id, source: change })),
    mapBatches(await between(store, base, target), (change): Sides => ({ id: change.id, target: change })),
  ];
  return mapBatches(groupById(mergeSorted(streams)), (group) =>
    group.length === 1 ? group[0] : { ...item(group, 0), ...item(group, 1) },
  );
}

async function between(store: GraphStore, from: GraphPin, to: GraphPin): Promise<Batches<Change>> {
  return (
    (from.state === "" || to.state === "" ? undefined : await changesAlongPath(store, from, to, "")) ??
    compareRows((await store.state(from)).rows(""), (await store.state(to)).rows(""))
  );
}
