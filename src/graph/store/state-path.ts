/**
 * The change between any two states of a type. Each state but the first was made by a commit from one earlier state,
 * so they form a tree, and commits that left the type alone are not in it.
 */
import { mapBatches } from "../../../feed/changes/merge.js";
import { compareRows, composeChanges, netChange, sameIn, type SameRow } from "../../../feed/changes/net.js";
import type { Batches, Change } from "../../../feed/source.js";
import type { GraphType } from "../schema/catalog.js";
import { readChange, segmentsOf } from "./change-segments.js";
import { type GraphPin, pinOf } from "./commit-log.js";
import type { GraphStore } from "./graph-store.js";
import type { ChangeRef } from "./records.js";
import { afterFields, beforeFields, columnsLost } from "./segment-columns.js";
import { windowBytes } from "./segment-writer.js";

/** Every step is open at once, each with a window in memory. */
const OPEN_BYTES = 64 << 20;
const STEP_BYTES = 4096;
/** Reading a step costs about as much as this many rows, besides its own. */
const STEP_ROWS = 64;
const FREE_ROWS = 4096;

export interface Path {
  /** The changes to undo, newest first, and then those to make, oldest first. */
  readonly up: readonly ChangeRef[];
  readonly down: readonly ChangeRef[];
  /** A property of the first state is dropped on the way, so later changes lack it in their before images. */
  readonly drops: boolean;
  /** A step has a property that the last state lacks, and may have changed nothing else of a row. */
  readonly wider?: boolean;
}

/** By the path between them where that is possible and cheaper, and otherwise by comparing their rows. */
export async function changesBetween(store: GraphStore, from: GraphPin, to: GraphPin): Promise<Batches<Change>> {
  return (
    (from.state === "" || to.state === "" ? undefined : await changesAlongPath(store, from, to, "")) ??
    compareRows((await store.state(from)).rows(""), (await store.state(to)).rows(""))
  );
}

/** Takes a path's steps one by one, and says whether reading them all is still cheaper than comparing the two states. */
export function pathBudget(from: GraphPin, to: GraphPin): (step: ChangeRef) => boolean {
  let [rows, bytes] = [0, 0];
  return (step) => {
    for (const ref of segmentsOf(step)) {
      rows += STEP_ROWS + ("dataset" in ref ? ref.rows : 0);
      bytes += STEP_BYTES + Math.min(ref.bytes, windowBytes(2 * to.type.fields.length));
    }
    return rows <= from.rows + to.rows + FREE_ROWS && bytes <= OPEN_BYTES;
  };
}

/** Undefined when the path is reclaimed, or comparing the two states costs less. */
export async function changesAlongPath(
  store: GraphStore,
  from: GraphPin,
  to: GraphPin,
  floor: string,
): Promise<Batches<Change> | undefined> {
  const { key } = to.type;
  const ends: [GraphPin, GraphPin] = [from, to];
  const steps: [ChangeRef[], ChangeRef[]] = [[], []];
  const affords = pathBudget(from, to);
  let [drops, wider] = [false, false];
  while (ends[0].state !== ends[1].state) {
    const side = ends[0].version > ends[1].version ? 0 : 1;
    const { record, catalog } = await store.commits.require(ends[side].state);
    const segment = record.changes.find((change) => change.type === key)?.segment;
    const earlier =
      record.parent === undefined ? undefined : pinOf(await store.commits.require(record.parent), to.type);
    if (segment === undefined || earlier === undefined || (await store.cleanups.isReclaimed(record))) return undefined;
    const dropped = columnsLost(earlier.type, catalog.type(key));
    const has = ({ type }: GraphPin): boolean => type.fields.some(({ column }) => dropped.includes(column));
    // Undoing a drop gives values back to rows that no change names.
    if (has(to)) return undefined;
    drops ||= has(from);
    wider ||= columnsLost(catalog.type(key), to.type).length > 0;
    if (!affords(segment)) return undefined;
    steps[side].push(segment);
    ends[side] = earlier;
  }
  return changesOn(store, from, to, { up: steps[0], down: steps[1].reverse(), drops, wider }, floor);
}

/** Each image has the columns of its own end. */
export async function changesOn(
  store: GraphStore,
  from: GraphPin,
  { type }: GraphPin,
  { up, down, drops, wider = false }: Path,
  floor: string,
): Promise<Batches<Change>> {
  const streams: Batches<Change>[] = [];
  for (const ref of up) {
    const undone = await readChange(store, type, ref, floor, afterFields(from.type), beforeFields(type));
    streams.push(mapBatches(undone, ({ id, before, after }) => ({ id, before: after, after: before })));
  }
  for (const ref of down)
    streams.push(await readChange(store, type, ref, floor, afterFields(type), beforeFields(from.type)));
  const only = streams.length === 1 ? streams[0] : undefined;
  const exact = !drops && from.type === type && !wider;
  if (only !== undefined && exact) return only;
  const same = sameColumnsOf(from.type, type);
  const changes = only ?? composeChanges(streams, same);
  if (!drops)
    return exact ? changes : mapBatches(changes, ({ id, before, after }) => netChange(id, before, after, same));
  return mapBatches((await store.state(from)).join(changes, "rows"), ([{ id, after }, before]) =>
    netChange(id, before, after, same),
  );
}

/** A column that `from` lacks was null there. */
function sameColumnsOf(from: GraphType, to: GraphType): SameRow {
  const earlier = new Map(from.fields.map(({ column, index }) => [column, index]));
  return sameIn(to.fields.map(({ column, index }) => ({ from: earlier.get(column), to: index })));
}
