import { item } from "../item.js";
import type { Row } from "../source.js";
import type { Column } from "../values/column.js";
import { concatenate } from "../values/concatenate.js";
import type { ValueType } from "../values/value-type.js";
import { liesAfter } from "./row-buffer.js";

/** The columns of some rows, with a null for each row that is missing. `index` is a column's position in a row. */
export function gatherRows(
  rows: readonly (Row | undefined)[],
  fields: readonly { readonly index: number; readonly type: ValueType }[],
): Column[] {
  const runs = runsOf(rows);
  return fields.map(({ index, type }) =>
    concatenate(
      type,
      runs.map(({ first, length }) => {
        const start = first?.at ?? 0;
        return { column: first && item(first.columns, index), start, end: start + length };
      }),
    ),
  );
}

function runsOf(rows: readonly (Row | undefined)[]): { readonly first: Row | undefined; readonly length: number }[] {
  const runs = [];
  for (let start = 0, end = 1; start < rows.length; start = end++) {
    while (end < rows.length && liesAfter(rows[end], rows[start], end - start)) end++;
    runs.push({ first: rows[start], length: end - start });
  }
  return runs;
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
