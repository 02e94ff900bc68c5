import { freshBytes, int32sFrom } from "./arena.js";
import { ColumnBuilder } from "./column-builder.js";
import { type Column, NO_OFFSETS, viewOf } from "./column.js";

/** Beyond this mean size, a value is better copied by a native call. */
const LOOPED_BYTES = 48;

/** The cells at these positions, as a column. The column's data must start at a multiple of 4, as a builder's does. */
export function gather(column: Column, order: Uint32Array, allocate = freshBytes): Column {
  const { type, width, data, children } = column;
  const { length } = order;
  if (children.length > 0 || data.length > LOOPED_BYTES * column.length || type.kind === "struct") {
    const builder = new ColumnBuilder(type);
    for (const at of order) builder.copy(column, at);
    return builder.finish();
  }
  const valid = column.valid && fixed(column.valid, 1, order, allocate(length));
  if (width === 0) {
    const [starts, offsets] = [int32sFrom(allocate, length), int32sFrom(allocate, length + 1)];
    const size = placeValues(column.offsets, order, starts, offsets);
    const bytes = allocate(size + 16);
    copyValues(viewOf(data), starts, viewOf(bytes), offsets);
    return { type, length, width, valid, offsets, data: bytes.subarray(0, size), children };
  }
  const cells = allocate(length * width);
  if (width % 4 === 0) words(wordsOf(data), width / 4, order, wordsOf(cells));
  else fixed(data, width, order, cells);
  return { type, length, width, valid, offsets: NO_OFFSETS, data: cells, children };
}

function fixed(from: Uint8Array, width: number, order: Uint32Array, to: Buffer): Buffer {
  for (let part = 0; part < width; part++)
    for (let at = 0; at < order.length; at++) to[at * width + part] = from[(order[at] ?? 0) * width + part] ?? 0;
  return to;
}

function wordsOf({ buffer, byteOffset, length }: Buffer): Int32Array {
  return new Int32Array(buffer, byteOffset, length >> 2);
}

function words(from: Int32Array, width: number, order: Uint32Array, to: Int32Array): void {
  for (let part = 0; part < width; part++)
    for (let at = 0; at < order.length; at++) to[at * width + part] = from[(order[at] ?? 0) * width + part] ?? 0;
}

/** Notes where each value starts and where it will end, and returns the size of them all. */
function placeValues(stored: Int32Array, order: Uint32Array, starts: Int32Array, offsets: Int32Array): number {
  let size = (offsets[0] = 0);
  for (let at = 0; at < order.length; at++) {
    const row = order[at] ?? 0;
    offsets[at + 1] = size += (stored[row + 1] ?? 0) - (starts[at] = stored[row] ?? 0);
  }
  return size;
}

/**
 * It copies sixteen bytes at a time, and the next value overwrites those that were too many. With no branch on a short
 * value's length, the processor can wait for many values' memory at once.
 */
function copyValues(from: DataView, starts: Int32Array, to: DataView, offsets: Int32Array): void {
  const last = from.byteLength - 16;
  for (let at = 0; at < starts.length; at++) {
    const end = offsets[at + 1] ?? 0;
    let source = starts[at] ?? 0;
    let target = offsets[at] ?? 0;
    for (; target < end && source <= last; source += 16, target += 16) {
      to.setInt32(target, from.getInt32(source, true), true);
      to.setInt32(target + 4, from.getInt32(source + 4, true), true);
      to.setInt32(target + 8, from.getInt32(source + 8, true), true);
      to.setInt32(target + 12, from.getInt32(source + 12, true), true);
    }
    while (target < end) to.setUint8(target++, from.getUint8(source++));
  }
}
