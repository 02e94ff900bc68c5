/** The merge's truth table. The unit is the whole entity: fields are never combined. */
import { groupById, mapBatches, mergeSorted } from "../../../feed/changes/merge.js";
import { netChange } from "../../../feed/changes/net.js";
import { item } from "../../../feed/item.js";
import type { Batches, Change } from "../../../feed/source.js";
import type { BaseRows } from "./base-rows.js";
import type { TypeReader, View } from "./type-reader.js";
import { DISPUTED } from "./virtual-base.js";

/** One type at the base and on both sides. */
export interface ThreeWay {
  readonly reader: TypeReader;
  readonly base: BaseRows;
  readonly source: View;
  readonly target: View;
}

/** What each side did to an entity since the base. */
export interface Sides {
  readonly id: string;
  readonly source?: Change | undefined;
  readonly target?: Change | undefined;
  /** The bases disagree about it, so each side's change is from the other side. */
  readonly disputed?: true;
}

export type Verdict = "keep" | "take" | "divergent_insert" | "divergent_update" | "delete_vs_update";

export function verdictOn({ id, source, target, disputed }: Sides): Verdict {
  if (source === undefined) return "keep";
  if (target === undefined) return "take";
  if (netChange(id, source.after, target.after) === undefined) return "keep";
  if (source.before === undefined && disputed !== true) return "divergent_insert";
  return source.after === undefined || target.after === undefined ? "delete_vs_update" : "divergent_update";
}

/** Known without reading a row. */
export function isLeftAlone(way: ThreeWay, side: "source" | "target"): boolean {
  return way.base.only?.state === way[side].state;
}

/** It has every entity in which the two sides differ, and may leave out those that they changed alike. */
export async function bothSides(way: ThreeWay): Promise<Batches<Sides>> {
  const { reader, source, target } = way;
  const base = way.base.only;
  if (base === undefined) return againstBases(way.base, await reader.changes(target, source));
  const streams = [
    mapBatches(await reader.changes(base, source), (change): Sides => ({ id: change.id, source: change })),
    mapBatches(await reader.changes(base, target), (change): Sides => ({ id: change.id, target: change })),
  ];
  return mapBatches(groupById(mergeSorted(streams)), (group) =>
    group.length === 1 ? group[0] : { ...item(group, 0), ...item(group, 1) },
  );
}

/** Whether a side's rows differ from the base's. */
export async function wrote(base: BaseRows, side: View): Promise<boolean> {
  for await (const batch of await base.candidates(side)) {
    const rows = await base.rows(batch.map(({ id }) => id));
    if (rows.some((was, at) => was === DISPUTED || netChange("", was, item(batch, at).row) !== undefined)) return true;
  }
  return false;
}

/** `differences` lead from the target to the source. */
async function* againstBases(base: BaseRows, differences: Batches<Change>): Batches<Sides> {
  for await (const batch of differences) {
    const rows = await base.rows(batch.map(({ id }) => id));
    yield batch.map((difference, at): Sides => {
      const { id, before: target, after: source } = difference;
      const was = rows[at];
      return was === DISPUTED
        ? { id, source: difference, target: { id, before: source, after: target }, disputed: true }
        : { id, source: netChange(id, was, source), target: netChange(id, was, target) };
    });
  }
}
