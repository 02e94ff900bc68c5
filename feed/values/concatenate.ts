/** Joins parts of columns into one, with a single copy. */
import { item } from "../item.js";
import { type Allocate, freshBytes, int32sFrom } from "./arena.js";
import { type Column, NO_DATA, NO_OFFSETS, startOf } from "./column.js";
import { type ValueType, widthOf } from "./value-type.js";

/** The cells from `start` to `end` of a column. Without a column, it is a gap of that many cells. */
export interface Span {
  readonly column: Column | undefined;
  readonly start: number;
  readonly end: number;
}

/** Up to here a loop costs less than a native call. */
const LOOPED_BYTES = 48;

/** A buffer of zeros that is shared, and never written to. Its pages take no memory until they are read. */
const ZEROS = Buffer.alloc(16 << 20);

export function isSharedZeros(bytes: Uint8Array): boolean {
  return bytes.buffer === ZEROS.buffer;
}

/** The cells of a gap are null, or with `fills` they are zero or empty. */
export function concatenate(type: ValueType, spans: readonly Span[], fills = false, allocate = freshBytes): Column {
  const [only] = spans;
  if (spans.length === 1 && only?.start === 0 && only.end === only.column?.length) return only.column;
  const length = cellsIn(spans);
  const width = widthOf(type);
  const valid = flagsOf(spans, length, fills, allocate);
  if (width > 0)
    return {
      type,
      length,
      width,
      valid,
      offsets: NO_OFFSETS,
      data: bytesIn(spans, length, width, allocate),
      children: [],
    };
  if (type.kind === "struct") {
    const children = type.fields.map((field, index) =>
      concatenate(field.type, childSpans(spans, index), fills, allocate),
    );
    return { type, length, width, valid, offsets: NO_OFFSETS, data: NO_DATA, children };
  }

  const offsets = int32sFrom(allocate, length + 1).fill(0, 0, 1);
  const contents: Span[] = [];
  let [row, size] = [0, 0];
  for (const { column, start, end } of spans) {
    if (column === undefined) {
      offsets.fill(size, row + 1, (row += end - start) + 1);
      continue;
    }
    const first = startOf(column, start);
    shiftOffsets(column.offsets, start + 1, end + 1, size - first, offsets, row + 1);
    size = offsets[(row += end - start)] ?? 0;
    contents.push({ column, start: first, end: startOf(column, end) });
  }
  if (type.kind !== "list")
    return { type, length, width, valid, offsets, data: bytesIn(contents, size, 1, allocate), children: [] };
  const children = [concatenate(type.of, childSpans(contents, 0), false, allocate)];
  return { type, length, width, valid, offsets, data: NO_DATA, children };
}

/** A function of its own, since a hot loop in a recursive one makes V8 spend more on compiling than on running. */
function shiftOffsets(from: Int32Array, start: number, end: number, shift: number, to: Int32Array, at: number): void {
  for (let source = start, target = at; source < end;) to[target++] = (from[source++] ?? 0) + shift;
}

function cellsIn(spans: readonly Span[]): number {
  return spans.reduce((sum, { start, end }) => sum + end - start, 0);
}

function childSpans(spans: readonly Span[], index: number): Span[] {
  return spans.map(({ column, start, end }) => ({ column: column && item(column.children, index), start, end }));
}

function flagsOf(spans: readonly Span[], length: number, fills: boolean, allocate: Allocate): Uint8Array | undefined {
  if (!spans.some(({ column }) => (column === undefined ? !fills : column.valid !== undefined))) return undefined;
  const flags = allocate(length).fill(1);
  let row = 0;
  for (const { column, start, end } of spans) {
    if (column?.valid !== undefined) copyBytes(column.valid, start, end, flags, row);
    else if (column === undefined && !fills) flags.fill(0, row, row + end - start);
    row += end - start;
  }
  return flags.includes(0) ? flags : undefined;
}

function bytesIn(spans: readonly Span[], length: number, width: number, allocate: Allocate): Buffer {
  const size = length * width;
  if (size <= ZEROS.length && spans.every(({ column }) => column === undefined)) return ZEROS.subarray(0, size);
  const bytes = allocate(size);
  let at = 0;
  for (const { column, start, end } of spans) {
    const count = (end - start) * width;
    if (column === undefined) bytes.fill(0, at, at + count);
    else copyBytes(column.data, start * width, end * width, bytes, at);
    at += count;
  }
  return bytes;
}

/** Returns the number of bytes. */
export function copyBytes(from: Uint8Array, start: number, end: number, to: Uint8Array, at: number): number {
  if (end - start > LOOPED_BYTES) to.set(new Uint8Array(from.buffer, from.byteOffset + start, end - start), at);
  else for (let source = start, target = at; source < end;) to[target++] = from[source++] ?? 0;
  return end - start;
}
