/**
 * Compares rows with partners that lie anywhere in memory. Going column by column, in short loops,
 * lets the processor wait for many partners at once.
 */
import type { StoredRows } from "../../connectors/lance/stored-rows.js";
import { item } from "../../feed/item.js";
import type { Pair } from "../../feed/source.js";
import { type Column, isNull, NO_DATA, NO_OFFSETS } from "../../feed/values/column.js";
import { sameCell } from "../../feed/values/equality.js";

/** Beyond this mean size, values are better compared by a native call. */
const LOOPED_BYTES = 64;
const NULL_LENGTH = -1;

/** For each of some later rows, the earlier row to compare it with. */
export interface Partners {
  /** The columns of all batches that hold a partner. */
  readonly batches: readonly (readonly Column[])[];
  /** A position among those, or -1 for a row without a partner. */
  readonly batchOf: Int32Array;
  readonly at: Int32Array;
}

/** For each row, 1 unless it has a partner that is the same in all the pairs of columns. */
export function unequalToPartners(rows: StoredRows, partners: Partners, pairs: readonly Pair[]): Uint8Array {
  const unequal = new Uint8Array(rows.end - rows.start);
  for (let row = 0; row < unequal.length; row++) unequal[row] = Number((partners.batchOf[row] ?? -1) < 0);
  for (const { from, to } of pairs) {
    const later = item(rows.columns, to);
    if (from === undefined) {
      for (let row = 0; row < unequal.length; row++) if (!isNull(later, rows.start + row)) unequal[row] = 1;
      continue;
    }
    const earlier = partners.batches.map((columns) => item(columns, from));
    const isFlat = later.type.kind !== "list" && later.type.kind !== "struct";
    const compare = isFlat && later.data.length <= LOOPED_BYTES * later.length ? compareShortCells : compareCells;
    compare(earlier, partners, later, rows.start, unequal);
  }
  return unequal;
}

function compareCells(
  earlier: readonly Column[],
  { batchOf, at }: Partners,
  later: Column,
  start: number,
  unequal: Uint8Array,
): void {
  for (let row = 0; row < unequal.length; row++)
    if (unequal[row] === 0 && !sameCell(item(earlier, batchOf[row] ?? 0), at[row] ?? 0, later, start + row))
      unequal[row] = 1;
}

function compareShortCells(
  earlier: readonly Column[],
  partners: Partners,
  later: Column,
  start: number,
  unequal: Uint8Array,
): void {
  const { batchOf } = partners;
  const { width, data, offsets, valid } = later;
  const contents = earlier.map((column) => column.data);
  const { starts, lengths } = placesOf(earlier, partners, width, unequal);
  const firstBytes = firstBytesOf(contents, batchOf, starts, lengths);
  for (let row = 0; row < unequal.length; row++) {
    if (unequal[row] === 1) continue;
    const at = start + row;
    const other = width > 0 ? at * width : (offsets[at] ?? 0);
    const length = valid?.[at] === 0 ? NULL_LENGTH : width || (offsets[at + 1] ?? 0) - other;
    if (length !== lengths[row]) unequal[row] = 1;
    else if (length > 0) {
      const bytes = contents[batchOf[row] ?? 0] ?? NO_DATA;
      const own = starts[row] ?? 0;
      let difference = (firstBytes[row] ?? 0) ^ (data[other] ?? 0);
      for (let byte = 1; byte < length; byte++) difference |= (bytes[own + byte] ?? 0) ^ (data[other + byte] ?? 0);
      if (difference !== 0) unequal[row] = 1;
    }
  }
}

/** Of the partners' bytes, for the rows that are equal so far. */
function placesOf(
  earlier: readonly Column[],
  { batchOf, at }: Partners,
  width: number,
  unequal: Uint8Array,
): { starts: Int32Array; lengths: Int32Array } {
  const [starts, lengths] = [new Int32Array(unequal.length), new Int32Array(unequal.length)];
  const [offsets, flags] = [earlier.map((column) => column.offsets), earlier.map((column) => column.valid)];
  for (let row = 0; row < unequal.length; row++) {
    if (unequal[row] === 1) continue;
    const batch = batchOf[row] ?? 0;
    const own = at[row] ?? 0;
    const bounds = offsets[batch] ?? NO_OFFSETS;
    const first = (starts[row] = width > 0 ? own * width : (bounds[own] ?? 0));
    lengths[row] = flags[batch]?.[own] === 0 ? NULL_LENGTH : width || (bounds[own + 1] ?? 0) - first;
  }
  return { starts, lengths };
}

/** A loop this short brings many values into the cache at once. */
function firstBytesOf(
  contents: readonly Buffer[],
  batchOf: Int32Array,
  starts: Int32Array,
  lengths: Int32Array,
): Uint8Array {
  const bytes = new Uint8Array(starts.length);
  for (let row = 0; row < bytes.length; row++)
    if ((lengths[row] ?? 0) > 0) bytes[row] = contents[batchOf[row] ?? 0]?.[starts[row] ?? 0] ?? 0;
  return bytes;
}
