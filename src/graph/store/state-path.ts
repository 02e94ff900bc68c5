/**
 * The change between any two states of a type. Each state but the first was made by a commit from one earlier state,
 * so they form a tree, and commits that left the type alone are not in it.
 */
import { mapBatches } from "../../../feed/changes/merge.js";
import { composeChanges } from "../../../feed/changes/net.js";
import type { Batches, Change } from "../../../feed/source.js";
import type { GraphPin } from "./commit-log.js";
import type { GraphStore } from "./graph-store.js";
import type { SegmentRef } from "./records.js";
import { afterFields, beforeFields } from "./segment-columns.js";

/** Every step is open at once, with a window of up to 1 MiB. */
const OPEN_BYTES = 64 << 20;
const WINDOW_BYTES = 1 << 20;
const STEP_BYTES = 4096;
/** Reading a step costs about as much as this many rows, besides its own. */
const STEP_ROWS = 64;
const FREE_ROWS = 4096;

/** Undefined when comparing the two states costs less. */
export async function changesAlongPath(
  store: GraphStore,
  from: GraphPin,
  to: GraphPin,
  floor: string,
): Promise<Batches<Change> | undefined> {
  const { type } = to;
  const ends: [GraphPin, GraphPin] = [from, to];
  const steps: [SegmentRef[], SegmentRef[]] = [[], []];
  let [rows, bytes] = [0, 0];
  while (ends[0].state !== ends[1].state) {
    const side = ends[0].version > ends[1].version ? 0 : 1;
    const { record } = await store.commits.require(ends[side].state);
    const segment = record.changes.find((change) => change.type === type.key)?.segment;
    const parent = record.parent === undefined ? undefined : await store.commits.require(record.parent);
    const earlier = parent?.pins.find((pin) => pin.type.key === type.key);
    if (
      segment === undefined ||
      earlier === undefined ||
      ends.some((pin) => pin.type.definition !== earlier.type.definition)
    )
      return undefined;
    rows += STEP_ROWS + ("dataset" in segment ? segment.rows : 0);
    bytes += STEP_BYTES + Math.min(segment.bytes, WINDOW_BYTES);
    if (rows > from.rows + to.rows + FREE_ROWS || bytes > OPEN_BYTES) return undefined;
    steps[side].push(segment);
    ends[side] = earlier;
  }

  const read = async (ref: SegmentRef): Promise<Batches<Change>> =>
    (await store.segments.open(type, ref)).changes(floor, afterFields(type), beforeFields(type));
  const streams: Batches<Change>[] = [];
  for (const ref of steps[0])
    streams.push(mapBatches(await read(ref), ({ id, before, after }) => ({ id, before: after, after: before })));
  for (const ref of steps[1].reverse()) streams.push(await read(ref));
  return composeChanges(streams);
}
