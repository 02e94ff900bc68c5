/**
 * Which columns to ask Lance for. It plans a query that names its columns in a time that grows with their number times
 * the number in the table, which is seconds for two thousand. Asking for all of them costs only their number.
 */
import type { TypedColumn } from "./direct-rows.js";
import type { LanceColumn } from "./format/columns.js";
import type { Manifest } from "./format/manifest.js";

/** Up to this many, naming the columns costs less than getting all of them, however many those are. */
export const MOST_NAMED = 128;
/** For each wanted cell, how much may be read in vain. */
const SPARE_CELL_BYTES = 256;

/** All of the version's columns, in their order, when it is cheaper to read those than to name the wanted ones. */
export function wholeProjection(
  manifest: Manifest,
  wanted: readonly TypedColumn[],
): readonly TypedColumn[] | undefined {
  const { columns, fragments } = manifest;
  if (wanted.length <= MOST_NAMED || !columns.every(isTyped)) return undefined;
  const ids = new Set(wanted.map(({ id }) => id));
  if (ids.size === columns.length) return columns;
  // A column may be left out because it is large, or because it cannot be read.
  if (columns.some(({ id, blob }) => blob !== undefined && !ids.has(id))) return undefined;
  const rows = fragments.reduce((sum, { physicalRows }) => sum + physicalRows, 0);
  const bytes = fragments.flatMap(({ files }) => files).reduce((sum, file) => sum + file.bytes, 0);
  return bytes <= rows * wanted.length * SPARE_CELL_BYTES ? columns : undefined;
}

function isTyped(column: LanceColumn): column is TypedColumn {
  return column.type !== undefined;
}
