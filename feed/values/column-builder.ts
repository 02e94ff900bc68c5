import { item } from "../item.js";
import { type Column, isNull, NO_DATA, NO_OFFSETS, startOf, viewOf } from "./column.js";
import { childTypes, hasOffsets, type Value, type ValueType, widthOf } from "./value-type.js";

const FIRST_ROWS = 8;
/** Once a column grows at all. Making an array costs as much as filling a hundred places. */
const [GROWN_ROWS, FIRST_BYTES] = [128, 512];
/** Up to here a loop costs less than a native call. */
const LOOPED_BYTES = 48;
const NO_VIEW = new DataView(new ArrayBuffer(0));

/** Builds one column. Values must already fit the type: nothing is checked or converted here. */
export class ColumnBuilder {
  length = 0;
  private readonly width: number;
  private readonly floats: boolean;
  readonly children: readonly ColumnBuilder[];
  /** The child of a list. */
  private readonly items: ColumnBuilder | undefined;
  /** As long as the last null needs it to be. */
  private valid: Uint8Array | undefined;
  private offsets: Int32Array;
  private data: Buffer = NO_DATA;
  private view: DataView = NO_VIEW;
  private used = 0;

  constructor(readonly type: ValueType) {
    this.width = widthOf(type);
    this.floats = type.kind === "float";
    this.children = childTypes(type).map((child) => new ColumnBuilder(child));
    this.items = type.kind === "list" ? this.children[0] : undefined;
    this.offsets = hasOffsets(type) ? new Int32Array(FIRST_ROWS + 1) : NO_OFFSETS;
  }

  get bytes(): number {
    return this.used + (this.width === 0 ? this.length * 4 : 0) + builtBytes(this.children);
  }

  append(value: Value): void {
    if (typeof value === "string") this.appendText(value);
    else if (typeof value === "number") this.appendNumber(value);
    else if (value === null) this.appendNulls(1);
    else if (typeof value === "boolean") this.appendNumber(Number(value));
    else if (typeof value === "bigint") this.appendBigint(value);
    else if (value instanceof Uint8Array) this.appendBytes(value, 0, value.length);
    else this.appendList(value);
  }

  /** For a float, or an integer of at most 32 bits. */
  appendNumber(value: number): void {
    const { width, used } = this;
    this.reserve(width);
    const { view } = this;
    if (width === 8) view.setFloat64(used, value, true);
    else if (this.floats) view.setFloat32(used, value, true);
    else if (width === 4) view.setInt32(used, value, true);
    else if (width === 2) view.setInt16(used, value, true);
    else view.setInt8(used, value);
    this.used += width;
    this.length++;
  }

  /** One value, as it is stored. */
  appendBytes(source: Uint8Array, start: number, end: number): void {
    this.put(source, start, end);
    this.endValue();
  }

  /** The same for a string or a binary. It copies whole words, and the next value overwrites the bytes that were too many. */
  appendFrom(source: DataView, bytes: Uint8Array, start: number, end: number): void {
    const { used, view, offsets } = this;
    const size = end - start;
    if (
      size > LOOPED_BYTES ||
      end + 8 > bytes.length ||
      used + size + 8 > this.data.length ||
      this.length + 1 >= offsets.length
    ) {
      this.appendBytes(bytes, start, end);
      return;
    }
    for (let done = 0; done < size; done += 8) {
      view.setInt32(used + done, source.getInt32(start + done, true), true);
      view.setInt32(used + done + 4, source.getInt32(start + done + 4, true), true);
    }
    offsets[++this.length] = this.used = used + size;
  }

  appendNulls(count: number): void {
    const flags = this.flags(this.length + count);
    for (let at = this.length; at < this.length + count; at++) flags[at] = 0;
    this.reserve(count * this.width);
    for (const end = this.used + count * this.width; this.used < end;) this.data[this.used++] = 0;
    if (this.type.kind === "struct") for (const child of this.children) child.appendNulls(count);
    for (let left = count; left > 0; left--) this.endValue();
  }

  /** Copies a cell of the same type without decoding it. */
  copy(column: Column, at: number): void {
    if (isNull(column, at)) {
      this.appendNulls(1);
      return;
    }
    this.copyContent(column, at, at + 1);
    this.endValue();
  }

  /** The same for neighbouring cells. */
  copyRange(column: Column, start: number, end: number): void {
    if (end - start === 1) this.copy(column, start);
    if (end - start <= 1) return;
    const { length } = this;
    const valid = column.valid?.subarray(start, end);
    if (valid?.includes(0) === true) this.flags(length + valid.length).set(valid, length);
    if (this.offsets !== NO_OFFSETS) {
      const offsets = this.offsetsFor(length + end - start);
      const shift = (this.items?.length ?? this.used) - startOf(column, start);
      for (let from = start + 1, to = length + 1; from <= end; from++, to++)
        offsets[to] = (column.offsets[from] ?? 0) + shift;
    }
    this.copyContent(column, start, end);
    this.length += end - start;
  }

  /** Starts again in the same memory, which spoils the columns that `finish` has given. */
  clear(): void {
    this.length = this.used = 0;
    this.valid = undefined;
    for (const child of this.children) child.clear();
  }

  /** A view of what has been appended so far. */
  finish(): Column {
    return {
      type: this.type,
      length: this.length,
      width: this.width,
      valid: this.valid && this.flags(this.length).subarray(0, this.length),
      offsets: this.offsets === NO_OFFSETS ? NO_OFFSETS : this.offsets.subarray(0, this.length + 1),
      data: this.data.subarray(0, this.used),
      children: this.children.map((child) => child.finish()),
    };
  }

  private appendBigint(value: bigint): void {
    this.reserve(8);
    this.view.setBigUint64(this.used, value, true);
    this.used += 8;
    this.length++;
  }

  private appendList(elements: readonly Value[]): void {
    for (const element of elements) this.items?.append(element);
    this.endValue();
  }

  private appendText(text: string): void {
    this.reserve(text.length > 1024 ? Buffer.byteLength(text) : text.length * 3);
    const { data, used } = this;
    let ascii = 0;
    if (text.length <= LOOPED_BYTES)
      for (; ascii < text.length && text.charCodeAt(ascii) < 0x80; ascii++) data[used + ascii] = text.charCodeAt(ascii);
    this.used += ascii === text.length ? ascii : data.write(text, used);
    this.endValue();
  }

  private copyContent(column: Column, start: number, end: number): void {
    if (this.children.length === 0) this.put(column.data, startOf(column, start), startOf(column, end));
    else if (this.items) this.items.copyRange(item(column.children, 0), startOf(column, start), startOf(column, end));
    else this.children.forEach((child, index) => child.copyRange(item(column.children, index), start, end));
  }

  private put(source: Uint8Array, start: number, end: number): void {
    this.reserve(end - start);
    const { data, used } = this;
    if (end - start > LOOPED_BYTES) data.set(source.subarray(start, end), used);
    else for (let from = start, to = used; from < end; from++, to++) data[to] = source[from] ?? 0;
    this.used += end - start;
  }

  private reserve(bytes: number): void {
    if (this.used + bytes > this.data.length) this.grow(this.used + bytes);
  }

  private grow(bytes: number): void {
    const grown = Buffer.allocUnsafe(Math.max(FIRST_BYTES, this.data.length * 2, bytes));
    this.data.copy(grown, 0, 0, this.used);
    this.data = grown;
    this.view = viewOf(grown);
  }

  private flags(rows: number): Uint8Array {
    if (this.valid !== undefined && rows <= this.valid.length) return this.valid;
    const grown = new Uint8Array(Math.max(GROWN_ROWS, 2 * rows)).fill(1);
    grown.set(this.valid ?? []);
    return (this.valid = grown);
  }

  private offsetsFor(rows: number): Int32Array {
    if (rows < this.offsets.length) return this.offsets;
    const grown = new Int32Array(Math.max(GROWN_ROWS, 2 * this.offsets.length, rows + 1));
    grown.set(this.offsets);
    return (this.offsets = grown);
  }

  /** Ends a list or a struct whose parts have been appended to `children`. */
  endValue(): void {
    this.length++;
    if (this.offsets !== NO_OFFSETS) this.offsetsFor(this.length)[this.length] = this.items?.length ?? this.used;
  }
}

export function builtBytes(builders: readonly ColumnBuilder[]): number {
  let bytes = 0;
  for (const builder of builders) bytes += builder.bytes;
  return bytes;
}

export function columnOfValues(type: ValueType, values: Iterable<Value>): Column {
  const builder = new ColumnBuilder(type);
  for (const value of values) builder.append(value);
  return builder.finish();
}
