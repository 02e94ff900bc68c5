import { item } from "../item.js";
import { type Column, isNull, NO_DATA, NO_OFFSETS, startOf } from "./column.js";
import { childTypes, hasOffsets, type Value, type ValueType, widthOf } from "./value-type.js";

const FIRST_ROWS = 8;

/** Builds one column. Values must already fit the type: nothing is checked or converted here. */
export class ColumnBuilder {
  length = 0;
  private readonly width: number;
  private readonly children: readonly ColumnBuilder[];
  /** The child of a list. */
  private readonly items: ColumnBuilder | undefined;
  private capacity = FIRST_ROWS;
  private nulls: number[] = [];
  private offsets: Int32Array;
  private data: Buffer = NO_DATA;
  private used = 0;

  constructor(readonly type: ValueType) {
    this.width = widthOf(type);
    this.children = childTypes(type).map((child) => new ColumnBuilder(child));
    this.items = type.kind === "list" ? this.children[0] : undefined;
    this.offsets = hasOffsets(type) ? new Int32Array(FIRST_ROWS + 1) : NO_OFFSETS;
  }

  get bytes(): number {
    return this.used + (this.width === 0 ? this.length * 4 : 0) + builtBytes(this.children);
  }

  append(value: Value): void {
    if (value === null) {
      this.nulls.push(this.length);
      this.reserve(this.width);
      this.used += this.width;
      if (this.type.kind === "struct") for (const child of this.children) child.append(null);
    } else if (typeof value === "string") {
      this.reserve(value.length > 1024 ? Buffer.byteLength(value) : value.length * 3);
      this.used += this.data.write(value, this.used);
    } else if (Array.isArray(value)) {
      for (const element of value) this.items?.append(element);
    } else if (value instanceof Uint8Array) {
      this.appendBytes(value, 0, value.length);
    } else {
      this.appendFixed(value);
    }
    this.endValue();
  }

  /** Copies a cell of the same type without decoding it. */
  copy(column: Column, at: number): void {
    if (isNull(column, at)) {
      this.append(null);
      return;
    }
    const start = startOf(column, at);
    const end = startOf(column, at + 1);
    if (this.items !== undefined) this.items.copyRun(item(column.children, 0), start, end);
    else if (this.type.kind !== "struct") this.appendBytes(column.data, start, end);
    else this.children.forEach((child, index) => child.copy(item(column.children, index), at));
    this.endValue();
  }

  /** A view of what has been appended so far. */
  finish(): Column {
    let valid: Uint8Array | undefined;
    if (this.nulls.length > 0) {
      valid = new Uint8Array(this.length).fill(1);
      for (const at of this.nulls) valid[at] = 0;
    }
    return {
      type: this.type,
      length: this.length,
      width: this.width,
      valid,
      offsets: this.offsets === NO_OFFSETS ? NO_OFFSETS : this.offsets.subarray(0, this.length + 1),
      data: this.data.subarray(0, this.used),
      children: this.children.map((child) => child.finish()),
    };
  }

  private copyRun(column: Column, start: number, end: number): void {
    if (this.width > 0 && column.valid === undefined) {
      this.appendBytes(column.data, start * this.width, end * this.width);
      this.length += end - start;
    } else {
      for (let at = start; at < end; at++) this.copy(column, at);
    }
  }

  private appendFixed(value: boolean | number | bigint): void {
    const { type, width, used } = this;
    this.reserve(width);
    if (typeof value === "bigint") this.data.writeBigUInt64LE(BigInt.asUintN(64, value), used);
    else if (typeof value === "boolean") this.data[used] = value ? 1 : 0;
    else if (type.kind === "float" && width === 4) this.data.writeFloatLE(value, used);
    else if (type.kind === "float") this.data.writeDoubleLE(value, used);
    else if (value < 0) this.data.writeIntLE(value, used, width);
    else this.data.writeUIntLE(value, used, width);
    this.used += width;
  }

  private appendBytes(source: Uint8Array, start: number, end: number): void {
    this.reserve(end - start);
    const { data, used } = this;
    // Making a view costs more than a short loop.
    if (end - start > 64) data.set(source.subarray(start, end), used);
    else for (let from = start, to = used; from < end; from++, to++) data[to] = source[from] ?? 0;
    this.used += end - start;
  }

  private reserve(bytes: number): void {
    if (this.used + bytes <= this.data.length) return;
    const grown = Buffer.alloc(Math.max(64, this.data.length * 2, this.used + bytes));
    this.data.copy(grown, 0, 0, this.used);
    this.data = grown;
  }

  private endValue(): void {
    this.length++;
    if (this.offsets === NO_OFFSETS) return;
    if (this.length > this.capacity) {
      this.capacity *= 2;
      const grown = new Int32Array(this.capacity + 1);
      grown.set(this.offsets);
      this.offsets = grown;
    }
    this.offsets[this.length] = this.items?.length ?? this.used;
  }
}

export function builtBytes(builders: readonly ColumnBuilder[]): number {
  let bytes = 0;
  for (const builder of builders) bytes += builder.bytes;
  return bytes;
}
