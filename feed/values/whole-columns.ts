/** Columns that are made in one step, which for a small batch is much quicker than a builder. */
import { columnOfValues } from "./column-builder.js";
import { type Column, NO_DATA, NO_OFFSETS } from "./column.js";
import { STRING, type ValueType } from "./value-type.js";

export const TEXT_LIST: ValueType = { kind: "list", of: STRING };

export function textColumn(texts: readonly string[]): Column {
  const joined = texts.join("");
  const data = Buffer.from(joined);
  // Only in ASCII is each text as long as its bytes.
  if (data.length !== joined.length) return columnOfValues(STRING, texts);
  const { length } = texts;
  const offsets = newOffsets(length);
  for (let at = 0, end = 0; at < length; at++) offsets[at + 1] = end += texts[at]?.length ?? 0;
  return { type: STRING, length, width: 0, valid: undefined, offsets, data, children: [] };
}

export function textListColumn(lists: readonly (readonly string[] | undefined)[]): Column {
  const { length } = lists;
  const [offsets, valid] = [newOffsets(length), Buffer.allocUnsafe(length)];
  const texts: string[] = [];
  for (let at = 0; at < length; at++) {
    const list = lists[at];
    if (list !== undefined) for (const text of list) texts.push(text);
    valid[at] = list === undefined ? 0 : 1;
    offsets[at + 1] = texts.length;
  }
  return { type: TEXT_LIST, length, width: 0, valid, offsets, data: NO_DATA, children: [textColumn(texts)] };
}

/** Each text as many times as its count says. An undefined one gives nulls. */
export function repeatedTexts(texts: readonly (string | undefined)[], counts: readonly number[]): Column {
  const length = sumOf(counts);
  const sizes = texts.map((text) => Buffer.byteLength(text ?? ""));
  const data = Buffer.allocUnsafe(sumOf(sizes.map((size, run) => size * (counts[run] ?? 0))));
  const offsets = newOffsets(length);
  const valid = texts.includes(undefined) ? Buffer.allocUnsafe(length) : undefined;
  let [row, end] = [0, 0];
  texts.forEach((text, run) => {
    const [size, last] = [sizes[run] ?? 0, row + (counts[run] ?? 0)];
    valid?.fill(text === undefined ? 0 : 1, row, last);
    if (text) data.fill(text, end, end + size * (last - row));
    while (row < last) offsets[++row] = end += size;
  });
  return { type: STRING, length, width: 0, valid, offsets, data, children: [] };
}

/** The same for a type that is stored as a signed 64-bit integer. */
export function repeatedInt64s(type: ValueType, values: readonly bigint[], counts: readonly number[]): Column {
  const length = sumOf(counts);
  const data = Buffer.allocUnsafe(8 * length);
  const cells = new BigInt64Array(data.buffer, data.byteOffset, length);
  let row = 0;
  values.forEach((value, run) => cells.fill(value, row, (row += counts[run] ?? 0)));
  return { type, length, width: 8, valid: undefined, offsets: NO_OFFSETS, data, children: [] };
}

/** From Node's pool of small buffers, since an array with memory of its own costs more to make and free than to fill. */
function newOffsets(rows: number): Int32Array {
  const { buffer, byteOffset } = Buffer.allocUnsafe(4 * rows + 4);
  const offsets = new Int32Array(buffer, byteOffset, rows + 1);
  offsets[0] = 0;
  return offsets;
}

function sumOf(counts: readonly number[]): number {
  return counts.reduce((sum, count) => sum + count, 0);
}
