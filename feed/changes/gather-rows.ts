import { item } from "../item.js";
import type { Row } from "../source.js";
import { bytesOf, type Column, isNull, startOf } from "../values/column.js";
import { concatenate } from "../values/concatenate.js";
import type { ValueType } from "../values/value-type.js";
import { liesAfter } from "./row-buffer.js";

/** Copying this much costs more than handling a batch of its own does. */
const LARGE_BATCH_BYTES = 256 << 10;

/** The columns of some rows, with a null for each row that is missing. `index` is a column's position in a row. */
export function gatherRows(
  rows: readonly (Row | undefined)[],
  fields: readonly { readonly index: number; readonly type: ValueType }[],
): Column[] {
  const whole = wholeBatchOf(rows);
  let runs: ReturnType<typeof runsOf> | undefined;
  return fields.map(({ index, type }) => {
    const stored = whole?.columns[index];
    if (whole !== undefined && stored?.length === rows.length && isBlankAt(stored, whole.gaps)) return stored;
    return concatenate(
      type,
      (runs ??= runsOf(rows)).map(({ first, length }) => {
        const start = first?.at ?? 0;
        return { column: first && item(first.columns, index), start, end: start + length };
      }),
    );
  });
}

/** For rows that each lie at their own place in one batch, as those of a graph's small commit do. */
function wholeBatchOf(rows: readonly (Row | undefined)[]): { columns: Row["columns"]; gaps: number[] } | undefined {
  let columns: Row["columns"] | undefined;
  const gaps: number[] = [];
  for (let at = 0; at < rows.length; at++) {
    const row = rows[at];
    if (row === undefined) gaps.push(at);
    else if (row.at !== at || row.columns !== (columns ??= row.columns)) return undefined;
  }
  return columns && { columns, gaps };
}

/** Whether a column is flat, has no bytes but its cells', and at these places has nulls that hide no value. */
function isBlankAt(column: Column, places: readonly number[]): boolean {
  const { data, length } = column;
  if (column.children.length > 0 || startOf(column, 0) !== 0 || startOf(column, length) !== data.length) return false;
  for (const at of places) {
    const [start, end] = [startOf(column, at), startOf(column, at + 1)];
    if (!isNull(column, at) || (column.width === 0 && end > start)) return false;
    for (let byte = start; byte < end; byte++) if (data[byte] !== 0) return false;
  }
  return true;
}

function runsOf(rows: readonly (Row | undefined)[]): { readonly first: Row | undefined; readonly length: number }[] {
  const runs = [];
  for (let start = 0, end = 1; start < rows.length; start = end++) {
    while (end < rows.length && liesAfter(rows[end], rows[start], end - start)) end++;
    runs.push({ first: rows[start], length: end - start });
  }
  return runs;
}

/**
 * Cuts a list so that each large batch whose rows it has, all and in their order, is a part by itself. Gathering such a
 * part copies nothing.
 */
export function* cutAtWholeBatches<T>(
  list: readonly T[],
  rowOf: (entry: T) => Row | undefined,
): Generator<readonly T[]> {
  let rest = 0;
  for (let start = 0, end = 1; start < list.length; start = end++) {
    const first = rowOf(item(list, start));
    if (first?.at !== 0) continue;
    while (end < list.length && liesAfter(rowOf(item(list, end)), first, end - start)) end++;
    if (!first.columns.every(({ length }) => length === end - start)) continue;
    if (first.columns.reduce((sum, column) => sum + bytesOf(column), 0) < LARGE_BATCH_BYTES) continue;
    if (rest < start) yield list.slice(rest, start);
    yield list.slice(start, (rest = end));
  }
  if (rest < list.length) yield rest === 0 ? list : list.slice(rest);
}

/** The same rows in columns of their own, which hold nothing else. `convert` may replace each column. */
export function copyRows<R extends Row | undefined, F extends { readonly index: number; readonly type: ValueType }>(
  rows: readonly R[],
  fields: readonly F[],
  convert: (column: Column, field: F) => Column = (column) => column,
): R[] {
  const columns: Column[] = [];
  const gathered = gatherRows(
    rows.filter((row) => row !== undefined),
    fields,
  );
  fields.forEach((field, position) => (columns[field.index] = convert(item(gathered, position), field)));
  let at = 0;
  return rows.map((row) => row && { ...row, columns, at: at++ });
}
