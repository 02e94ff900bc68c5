import { freshBytes, joinBytes } from "./arena.js";
import { type Column, NO_DATA, NO_OFFSETS } from "./column.js";
import { childTypes, hasOffsets, type ValueType, widthOf } from "./value-type.js";

/**
 * Columns as bytes, for small stored segments and for spills. Arrow IPC would do, but reading its metadata costs
 * more than the whole of a small commit.
 *
 * A column is three little-endian u32 (its length, and the byte counts of its flags and its data), then its flags,
 * its offsets if its type has them, and its data, each padded to 4 bytes, then its children.
 */
export function encodeColumns(columns: readonly Column[], allocate = freshBytes): Buffer {
  const parts: Uint8Array[] = [];
  const put = (view: ArrayBufferView): void => {
    parts.push(new Uint8Array(view.buffer, view.byteOffset, view.byteLength));
    if (view.byteLength % 4 > 0) parts.push(new Uint8Array(padded(view.byteLength) - view.byteLength));
  };
  const putColumn = (column: Column): void => {
    put(Uint32Array.of(column.length, column.valid?.length ?? 0, column.data.length));
    put(column.valid ?? NO_DATA);
    put(column.offsets);
    put(column.data);
    column.children.forEach(putColumn);
  };
  columns.forEach(putColumn);
  return joinBytes(parts, allocate);
}

/** The columns are views of `encoded` where its alignment allows. */
export function decodeColumns(types: readonly ValueType[], encoded: Buffer): Column[] {
  const bytes = encoded.byteOffset % 4 === 0 ? encoded : Buffer.from(new Uint8Array(encoded).buffer);
  let position = 0;
  const skip = (count: number): number => {
    const start = position;
    position += padded(count);
    return start;
  };
  const take = (count: number): Buffer => {
    const start = skip(count);
    return count === 0 ? NO_DATA : bytes.subarray(start, start + count);
  };
  const takeColumn = (type: ValueType): Column => {
    const length = bytes.readUInt32LE(skip(4));
    const flagBytes = bytes.readUInt32LE(skip(4));
    const dataBytes = bytes.readUInt32LE(skip(4));
    return {
      type,
      length,
      width: widthOf(type),
      valid: flagBytes === 0 ? undefined : take(flagBytes),
      offsets: hasOffsets(type)
        ? new Int32Array(bytes.buffer, bytes.byteOffset + skip(4 * length + 4), length + 1)
        : NO_OFFSETS,
      data: take(dataBytes),
      children: childTypes(type).map(takeColumn),
    };
  };
  return types.map(takeColumn);
}

function padded(count: number): number {
  return Math.ceil(count / 4) * 4;
}
