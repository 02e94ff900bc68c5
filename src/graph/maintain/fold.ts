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
const MAX_UNSETTLED = 32;
const MAX_UNSETTLED_DATASETS = 4;
const MAX_INLINE_BYTES = 2 << 20;
const SPARE_ROWS = 1024;

/**
 * The layout that a write should build on: the pin's own `layout`, folded first if that is due. Every writer on a pin asks
 * this, so no crash or race can let the number of segments grow past its bound.
 */
export async function foldedLayout(store: GraphStore, pin: GraphPin, layout: Layout, outset: Outset): Promise<Layout> {
  const first = isMostlyDead(layout, pin.rows) ? 0 : foldStart(layout);
  if (first === undefined) return layout;

  const state = await store.open(pin.type, layout);
  const writer = new SegmentWriter(store.segments, pin.type, first === 0 ? "rows" : "delta");
  const ids = first === 0 ? undefined : new IdFilter();
  let folded: Layout;
  try {
    for await (const entries of state.entries("", first)) {
      if (ids !== undefined) for (const { id } of entries) ids.add(id);
      await writer.write(first === 0 ? entries.filter((entry) => entry.after !== undefined) : entries);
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
  return store.layout(pin);
}

/** Deletes are too small to unsettle a base, yet every scan would go on reading the rows that they removed. */
function isMostlyDead(layout: Layout, liveRows: number): boolean {
  return layout.reduce((sum, ref) => sum + ("dataset" in ref ? ref.rows : 0), 0) > 3 * liveRows + SPARE_ROWS;
}

/** Where the unsettled segments start, once there are enough of them to fold. */
function foldStart(layout: Layout): number | undefined {
  let first = layout.length;
  let above = 0;
  for (const [index, ref] of [...layout.entries()].reverse()) {
    if (!("dataset" in ref) || ref.bytes <= (index === 0 ? BASE_RATIO : TIER_RATIO) * above) first = index;
    above += ref.bytes;
  }
  const unsettled = layout.slice(first);
  const inline = unsettled.filter((ref) => !("dataset" in ref));
  const due =
    unsettled.length >= MAX_UNSETTLED ||
    unsettled.length - inline.length >= MAX_UNSETTLED_DATASETS ||
    inline.reduce((sum, ref) => sum + ref.bytes, 0) >= MAX_INLINE_BYTES;
  return due ? first : undefined;
}
