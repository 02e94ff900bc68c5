import { item } from "../item.js";
import { childTypes, hasOffsets, type Value, type ValueType, widthOf } from "./value-type.js";

/**
 * A column in Arrow's buffer layout, except that flags take a byte each. Values are read straight from the buffers:
 * apache-arrow's own getters round timestamps through doubles and drop a leading U+FEFF.
 */
export interface Column {
  readonly type: ValueType;
  readonly length: number;
  /** Bytes per value in `data`, or 0 when `offsets` delimit the values, and for a struct. */
  readonly width: number;
  /** 0 for a null. Absent when the column has none. */
  readonly valid: Uint8Array | undefined;
  /** Into `data` for strings and binaries, into the child for lists. */
  readonly offsets: Int32Array;
  readonly data: Buffer;
  readonly children: readonly Column[];
}

export const NO_OFFSETS = new Int32Array(0);
export const NO_DATA = Buffer.alloc(0);
/** A text that is cut from another keeps all of it alive. */
const SHARED_TEXT_BYTES = 512;

export function nullColumn(type: ValueType, length: number): Column {
  const width = widthOf(type);
  return {
    type,
    length,
    width,
    valid: new Uint8Array(length),
    offsets: hasOffsets(type) ? new Int32Array(length + 1) : NO_OFFSETS,
    data: Buffer.alloc(width * length),
    children: childTypes(type).map((child) => nullColumn(child, type.kind === "list" ? 0 : length)),
  };
}

export function isNull(column: Column, at: number): boolean {
  return column.valid !== undefined && column.valid[at] === 0;
}

/** Where a value starts: in `data`, or for a list in its child. The next value's start is its end. */
export function startOf(column: Column, at: number): number {
  return column.width > 0 ? at * column.width : (column.offsets[at] ?? 0);
}

export function textAt(column: Column, at: number): string {
  return column.data.toString(undefined, startOf(column, at), startOf(column, at + 1));
}

/** Decoding costs far more for each call than for each byte, so short texts are cut from one that holds several. */
export function textsOf(column: Column, first = 0, last = column.length): string[] {
  const { offsets, data } = column;
  const texts: string[] = [];
  for (let at = first; at < last;) {
    const start = offsets[at] ?? 0;
    let end = at + 1;
    while (end < last && (offsets[end + 1] ?? 0) - start <= SHARED_TEXT_BYTES) end++;
    const bytes = (offsets[end] ?? 0) - start;
    const run = data.toString(undefined, start, start + bytes);
    if (run.length !== bytes) for (; at < end; at++) texts.push(textAt(column, at));
    else for (; at < end; at++) texts.push(run.slice((offsets[at] ?? 0) - start, (offsets[at + 1] ?? 0) - start));
  }
  return texts;
}

/** An integer of at most 32 bits, or a float of at least 32. */
export function numberAt(column: Column, at: number): number {
  const { type, data, width } = column;
  if (type.kind === "float") return width === 4 ? data.readFloatLE(at * 4) : data.readDoubleLE(at * 8);
  if (type.kind === "int" && !type.signed) return data.readUIntLE(at * width, width);
  return width === 4 ? data.readInt32LE(at * 4) : data.readIntLE(at * width, width);
}

export function bigintAt(column: Column, at: number): bigint {
  const { type, data } = column;
  return type.kind === "int" && !type.signed ? data.readBigUInt64LE(at * 8) : data.readBigInt64LE(at * 8);
}

/** For the types that a graph has. */
export function valueAt(column: Column, at: number): Value {
  if (isNull(column, at)) return null;
  const start = startOf(column, at);
  const end = startOf(column, at + 1);
  switch (column.type.kind) {
    case "bool":
      return column.data[at] !== 0;
    case "int":
    case "date":
    case "timestamp":
      return column.width === 8 ? bigintAt(column, at) : numberAt(column, at);
    case "float":
      return numberAt(column, at);
    case "string":
      return textAt(column, at);
    case "binary":
      return column.data.subarray(start, end);
    case "list":
      return Array.from({ length: end - start }, (_, index) => valueAt(item(column.children, 0), start + index));
    default:
      throw new TypeError(`a graph has no ${column.type.kind} values`);
  }
}

export function bytesOf(column: Column): number {
  const own = (column.valid?.length ?? 0) + column.offsets.byteLength + column.data.length;
  return column.children.reduce((sum, child) => sum + bytesOf(child), own);
}

/** What the cells from `start` to `end` take, flags aside. */
export function rangeBytes(column: Column, start: number, end: number): number {
  if (column.width > 0) return (end - start) * column.width;
  const [from, to] = column.type.kind === "struct" ? [start, end] : [startOf(column, start), startOf(column, end)];
  let bytes = 4 * (end - start) + (column.children.length === 0 ? to - from : 0);
  for (const child of column.children) bytes += rangeBytes(child, from, to);
  return bytes;
}

export function viewOf({ buffer, byteOffset, length }: Buffer): DataView {
  return new DataView(buffer, byteOffset, length);
}

/** Arrow's bits as a column's flags. */
export function unpackBits(bits: Uint8Array, length: number): Buffer {
  const flags = Buffer.alloc(length);
  for (let at = 0; at < length; at++) flags[at] = ((bits[at >> 3] ?? 0) >> (at & 7)) & 1;
  return flags;
}
