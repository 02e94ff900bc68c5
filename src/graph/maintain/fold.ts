import { Pace } from "../pace.js";
import type { Outset } from "../store/cleanup-log.js";
import type { GraphPin } from "../store/commit-log.js";
import { foldKey, type GraphStore } from "../store/graph-store.js";
import { IdFilter } from "../store/id-filter.js";
import type { Layout } from "../store/records.js";
import { SegmentWriter } from "../store/segment-writer.js";

/** A dataset is settled while it is this many times the size of everything above it. A higher ratio means fewer datasets, and rewriting each more often. */
const TIER_RATIO = 1.5;
/** Higher, since what the datasets above it replace still takes room. */
const BASE_RATIO = 4;
/** A fold is due when the unsettled segments reach one of these. Only tests change them. */
export const foldLimits = { segments: 32, datasets: 4, inlineBytes: 2 << 20 };
/** Writers may get this many times as far ahead of the folds in the background. */
const OVERDUE_FACTOR = 4;
const SPARE_ROWS = 1024;
/** A small commit needs about ten turns of the event loop, and a fold beside it delays each of them by this much. */
const TURN_MS = 1;
const STEP_ROWS = 256;

export interface Fold {
  readonly pin: GraphPin;
  /** It must be the pin's own, as the store gives it: cleanup spares no other for a fold that is yet to be recorded. */
  readonly layout: Layout;
  /** The segments from here on are folded. */
  readonly first: number;
  readonly outset: Outset;
}

/** Writes the fold and records it. Returns the pin's new layout, or undefined if another writer has folded the pin. */
export async function makeFold(
  store: GraphStore,
  { pin, layout, first, outset }: Fold,
  stop?: AbortSignal,
): Promise<Layout | undefined> {
  const state = await store.open(pin.type, layout);
  const writer = new SegmentWriter(store.segments, pin.type, first === 0 ? "rows" : "delta");
  const ids = first === 0 ? undefined : new IdFilter();
  const pace = new Pace(TURN_MS);
  let folded: Layout;
  try {
    for await (const batch of state.entries("", first)) {
      for (let start = 0; start < batch.length; start += STEP_ROWS) {
        if (pace.due) await pace.rest();
        stop?.throwIfAborted();
        const entries = batch.slice(start, start + STEP_ROWS);
        if (ids !== undefined) for (const { id } of entries) ids.add(id);
        await writer.write(first === 0 ? entries.filter((entry) => entry.after !== undefined) : entries);
      }
    }
    const dataset = await writer.finish(foldKey(pin));
    if (dataset !== undefined && ids !== undefined) store.segments.noteIds(dataset.dataset, ids);
    folded = [...layout.slice(0, first), ...(dataset ? [dataset] : [])];
    await outset.confirm();
  } catch (error) {
    await writer.discard();
    throw error;
  }
  if (await store.recordFold(pin, folded)) return folded;
  await writer.discard();
  return undefined;
}

/** Where a fold should start, if one is due. The first `taken` segments are left to folds that have begun already. */
export function foldStart(layout: Layout, liveRows: number, taken = 0): number | undefined {
  if (taken === 0 && isMostlyDead(layout, liveRows)) return 0;
  const first = firstUnsettled(layout, taken);
  return reachesLimit(layout.slice(first), 1) ? first : undefined;
}

/** No writer may add to such a layout. */
export function isOverdue(layout: Layout): boolean {
  return reachesLimit(layout.slice(firstUnsettled(layout)), OVERDUE_FACTOR);
}

/** Deletes are too small to unsettle a base, yet every scan would go on reading the rows that they removed. */
function isMostlyDead(layout: Layout, liveRows: number): boolean {
  return layout.reduce((sum, ref) => sum + ("dataset" in ref ? ref.rows : 0), 0) > 3 * liveRows + SPARE_ROWS;
}

function firstUnsettled(layout: Layout, from = 0): number {
  let first = layout.length;
  let above = 0;
  for (const [index, ref] of [...layout.entries()].slice(from).reverse()) {
    if (!("dataset" in ref) || ref.bytes <= (index === 0 ? BASE_RATIO : TIER_RATIO) * above) first = index;
    above += ref.bytes;
  }
  return first;
}

function reachesLimit(unsettled: Layout, factor: number): boolean {
  const inline = unsettled.filter((ref) => !("dataset" in ref));
  return (
    unsettled.length >= factor * foldLimits.segments ||
    unsettled.length - inline.length >= factor * foldLimits.datasets ||
    inline.reduce((sum, ref) => sum + ref.bytes, 0) >= factor * foldLimits.inlineBytes
  );
}
