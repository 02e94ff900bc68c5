/** Reads a commit's change to a type. It is one segment, unless the commit amended it after losing a race. */
import type { StoredField } from "../../../connectors/lance/datasets.js";
import { groupById, mapBatches, mergeSorted } from "../../../feed/changes/merge.js";
import { netChange } from "../../../feed/changes/net.js";
import type { Batches, Change } from "../../../feed/source.js";
import type { GraphType } from "../schema/catalog.js";
import type { GraphStore } from "./graph-store.js";
import type { ChangeRef, SegmentRef } from "./records.js";
import { afterFields, beforeFields } from "./segment-columns.js";

/** Oldest first. */
export function segmentsOf(ref: ChangeRef): SegmentRef[] {
  const { amended, ...first } = ref;
  return [first, ...(amended?.segments ?? [])];
}

export function lastOfEachId(streams: readonly Batches<Change>[]): Batches<Change> {
  return mapBatches(groupById(mergeSorted(streams)), (group) => group.at(-1));
}

export async function readChange(
  store: GraphStore,
  type: GraphType,
  ref: ChangeRef,
  floor: string,
  after: readonly StoredField[],
  before: readonly StoredField[],
): Promise<Batches<Change>> {
  const first = (await store.segments.open(type, ref)).changes(floor, after, before);
  if (ref.amended === undefined) return first;

  // Two images are compared in the columns that they were written with, since the reader's may leave out the difference.
  const written = (await store.commits.require(ref.amended.commit)).catalog.type(type.key);
  const streams = [first];
  for (const amendment of ref.amended.segments) {
    const segment = await store.segments.open(type, amendment);
    const withdrawn = mapBatches(segment.changes(floor, afterFields(written), beforeFields(written)), (change) =>
      netChange(change.id, change.before, change.after)
        ? undefined
        : { ...change, before: undefined, after: undefined },
    );
    streams.push(segment.changes(floor, after, before), withdrawn);
  }
  return mapBatches(lastOfEachId(streams), (change) => ((change.before ?? change.after) ? change : undefined));
}
