import { ColumnBuilder } from "./column-builder.js";
import { type Column, NO_OFFSETS, viewOf } from "./column.js";

/** Beyond this mean size, a value is better copied by a native call. */
const LOOPED_BYTES = 48;

/** The cells at these positions, as a column. The column must be a builder's, whose buffers are aligned. */
export function gather(column: Column, order: Uint32Array): Column {
  const { type, width, data, children } = column;
  const { length } = order;
  if (children.length > 0 || data.length > LOOPED_BYTES * column.length || type.kind === "struct") {
    const builder = new ColumnBuilder(type);
    for (const at of order) builder.copy(column, at);
    return builder.finish();
  }
  const valid = column.valid && fixed(column.valid, 1, order);
  if (width === 0) {
    const [offsets, bytes] = varying(column, order);
    return { type, length, width, valid, offsets, data: bytes, children };
  }
  const cells = width % 4 === 0 ? words(data, width / 4, order) : fixed(data, width, order);
  return { type, length, width, valid, offsets: NO_OFFSETS, data: cells, children };
}

function fixed(from: Uint8Array, width: number, order: Uint32Array): Buffer {
  const to = Buffer.allocUnsafe(order.length * width);
  for (let part = 0; part < width; part++)
    for (let at = 0; at < order.length; at++) to[at * width + part] = from[(order[at] ?? 0) * width + part] ?? 0;
  return to;
}

function words(data: Buffer, width: number, order: Uint32Array): Buffer {
  const from = new Int32Array(data.buffer, data.byteOffset, data.length / 4);
  const bytes = Buffer.allocUnsafe(order.length * width * 4);
  const to = new Int32Array(bytes.buffer, bytes.byteOffset, order.length * width);
  for (let at = 0, target = 0; at < order.length; at++)
    for (let source = (order[at] ?? 0) * width, end = source + width; source < end;) to[target++] = from[source++] ?? 0;
  return bytes;
}

function varying({ data, offsets: stored }: Column, order: Uint32Array): [offsets: Int32Array, data: Buffer] {
  const [starts, offsets] = [new Int32Array(order.length), new Int32Array(order.length + 1)];
  let size = 0;
  for (let at = 0; at < order.length; at++) {
    const row = order[at] ?? 0;
    offsets[at + 1] = size += (stored[row + 1] ?? 0) - (starts[at] = stored[row] ?? 0);
  }
  const bytes = Buffer.allocUnsafe(size + 16);
  copyValues(viewOf(data), starts, viewOf(bytes), offsets);
  return [offsets, bytes.subarray(0, size)];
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
