/**
 * Compares rows with partners that lie anywhere in memory. Going column by column, in loops that do not branch on what
 * they load, lets the processor wait for many partners at once.
 */
import type { StoredRows } from "../../connectors/lance/stored-rows.js";
import { item } from "../../feed/item.js";
import type { Pair } from "../../feed/source.js";
import { type Column, isNull, startOf } from "../../feed/values/column.js";
import { sameCell } from "../../feed/values/equality.js";

/** Beyond this mean size, values are better compared by a native call. */
const LOOPED_BYTES = 64;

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
  { batchOf, at }: Partners,
  later: Column,
  start: number,
  unequal: Uint8Array,
): void {
  const [{ length }, { width, data }] = [unequal, later];
  const contents = earlier.map((column) => column.data);
  const [starts, ends] = [new Int32Array(length), new Int32Array(length)];
  const offsets = earlier.map((column) => column.offsets);
  for (let row = 0; row < length; row++) {
    const own = at[row] ?? 0;
    const bounds = width > 0 || unequal[row] === 1 ? undefined : offsets[batchOf[row] ?? 0];
    starts[row] = bounds === undefined ? own * width : (bounds[own] ?? 0);
    ends[row] = bounds === undefined ? (own + 1) * width : (bounds[own + 1] ?? 0);
  }
  const flags = earlier.map((column) => column.valid);
  const [valid, firstBytes] = [new Uint8Array(length), new Uint8Array(length)];
  for (let row = 0; row < length; row++) {
    if (unequal[row] === 1) continue;
    const batch = batchOf[row] ?? 0;
    valid[row] = flags[batch]?.[at[row] ?? 0] ?? 1;
    // This brings the value into the cache.
    firstBytes[row] = contents[batch]?.[starts[row] ?? 0] ?? 0;
  }
  for (let row = 0; row < length; row++) {
    if (unequal[row] === 1) continue;
    let other = startOf(later, start + row);
    let own = starts[row] ?? 0;
    const end = ends[row] ?? 0;
    if (valid[row] === 0 || isNull(later, start + row))
      unequal[row] = Number((valid[row] === 0) !== isNull(later, start + row));
    else if (end - own !== startOf(later, start + row + 1) - other) unequal[row] = 1;
    else if (own < end) {
      const bytes = item(contents, batchOf[row] ?? 0);
      let difference = (firstBytes[row] ?? 0) ^ (data[other] ?? 0);
      while (++own < end) difference |= (bytes[own] ?? 0) ^ (data[++other] ?? 0);
      unequal[row] = Number(difference !== 0);
    }
  }
}
