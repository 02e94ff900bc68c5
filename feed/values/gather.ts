import { ColumnBuilder } from "./column-builder.js";
import { type Column, NO_OFFSETS } from "./column.js";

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
    const offsets = offsetsIn(column.offsets, order);
    return { type, length, width, valid, offsets, data: varying(column, order, offsets), children };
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
  for (let part = 0; part < width; part++)
    for (let at = 0; at < order.length; at++) to[at * width + part] = from[(order[at] ?? 0) * width + part] ?? 0;
  return bytes;
}

function offsetsIn(from: Int32Array, order: Uint32Array): Int32Array {
  const offsets = new Int32Array(order.length + 1);
  for (let at = 0, end = 0; at < order.length; at++) {
    const row = order[at] ?? 0;
    offsets[at + 1] = end += (from[row + 1] ?? 0) - (from[row] ?? 0);
  }
  return offsets;
}

/** It copies four bytes at a time, and so up to three too many, which the next value overwrites. */
function varying({ data, offsets: starts }: Column, order: Uint32Array, offsets: Int32Array): Buffer {
  const size = offsets[order.length] ?? 0;
  const bytes = Buffer.allocUnsafe(size + 3);
  const from = new DataView(data.buffer, data.byteOffset, data.length);
  const to = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  for (let at = 0; at < order.length; at++) {
    const end = offsets[at + 1] ?? 0;
    let source = starts[order[at] ?? 0] ?? 0;
    let target = offsets[at] ?? 0;
    for (; target < end && source + 4 <= data.length; source += 4, target += 4)
      to.setInt32(target, from.getInt32(source, true), true);
    while (target < end) bytes[target++] = data[source++] ?? 0;
  }
  return bytes.subarray(0, size);
}
