/**
 * Reads Arrow IPC into the feed's columns. apache-arrow 18 can decode neither a LargeList nor compressed buffers, and
 * flechette needs all of its input at once and accepts a stream that was cut short. Slots and type codes are those of
 * Arrow's `.fbs` files.
 */
import { decompress } from "fzstd";
import { item } from "../item.js";
import { expect } from "../malformed.js";
import { ColumnBuilder } from "../values/column-builder.js";
import { type Column, isNull, NO_DATA, NO_OFFSETS, nullColumn, unpackBits } from "../values/column.js";
import { expandLz4Frame } from "../values/lz4.js";
import { childTypes, type ValueType, widthOf } from "../values/value-type.js";
import { FlatTable } from "./flatbuffer.js";

export const FOOTER = { schema: 1, dictionaries: 2, batches: 3 };
export const FIELD = { name: 0, typeCode: 2, type: 3, dictionary: 4, children: 5 };
export const MESSAGE = { kind: 1, header: 2, bodyBytes: 3 };
export const BATCH = { length: 0, nodes: 1, buffers: 2, compression: 3, viewBuffers: 4 };
const [LZ4, ZSTD] = [0, 1];
const [VIEW_BYTES, INLINE_BYTES] = [16, 12];

const [FIXED_BINARY, FIXED_LIST, LARGE_BINARY, LARGE_STRING, LARGE_LIST] = [15, 16, 19, 20, 21];
const [BOOL, UNION, BINARY_VIEW, STRING_VIEW] = [6, 14, 23, 24];
/** By type code, without the data buffers of views and the offsets of a dense union. */
const BUFFER_COUNTS = [0, 0, 2, 2, 3, 3, 2, 2, 2, 2, 2, 2, 2, 1, 1, 2, 1, 2, 2, 3, 3, 2, 0, 2, 2, 3, 3];
const TYPE_CODES: Record<ValueType["kind"], readonly number[]> = {
  null: [1],
  int: [2],
  float: [3, FIXED_BINARY],
  binary: [4, FIXED_BINARY, LARGE_BINARY, BINARY_VIEW],
  string: [5, LARGE_STRING, STRING_VIEW],
  // A graph stores a Bool as a byte.
  bool: [BOOL, 2],
  decimal: [7],
  date: [8],
  time: [9],
  timestamp: [10],
  list: [12, FIXED_LIST, 17, LARGE_LIST],
  struct: [13],
  duration: [18],
};

/** The types of all of a file's columns, or by name those of the columns that are wanted. A dictionary counts as its values. */
export type WantedColumns = readonly ValueType[] | Map<string, ValueType>;

/** Each batch's columns, in the order in which they were asked for. */
export function readIpc(file: Buffer, wanted: WantedColumns): Column[][] {
  const footerEnd = file.length - 10;
  expect(file.toString("latin1", footerEnd + 4) === "ARROW1", "an Arrow file has no footer");
  const footer = FlatTable.root(slice(file, footerEnd - file.readInt32LE(footerEnd), file.readInt32LE(footerEnd)));
  const fields = footer.table(FOOTER.schema)?.tables(1) ?? [];
  const names = wanted instanceof Map ? fields.map((field) => field.text(FIELD.name)) : [];
  const types = wanted instanceof Map ? names.map((name) => wanted.get(name)) : wanted;
  const positions = new Map(names.map((name, index) => [name, index]));
  const order = Array.from<string | number, number>(wanted.keys(), (key) =>
    typeof key === "number" ? key : (positions.get(key) ?? -1),
  );
  expect(fields.length === types.length && !order.includes(-1), "an Arrow file has other columns than expected");
  const open = (block: Buffer): { header: FlatTable; body: Buffer } => {
    const [start, headerBytes] = [countAt(block, 0), block.readInt32LE(8)];
    const header = FlatTable.root(slice(file, start + (file.readInt32LE(start) === -1 ? 8 : 4), headerBytes - 8)).table(
      MESSAGE.header,
    );
    expect(header !== undefined, "an Arrow message has no header");
    return { header, body: slice(file, start + headerBytes, countAt(block, 16)) };
  };

  const dictionaries = footer.structs(FOOTER.dictionaries, 24).map(open);
  const dictionary: Dictionaries = (id, field, type) => {
    const [found, ...deltas] = dictionaries.filter(({ header }) => header.int(0, 8) === id);
    const batch = found?.header.table(1);
    expect(
      found !== undefined && batch !== undefined && deltas.length === 0,
      "an Arrow dictionary is missing or in parts",
    );
    return new BatchReader(batch, found.body, dictionary).values(field, type);
  };
  return footer.structs(FOOTER.batches, 24).map((block) => {
    const { header, body } = open(block);
    const reader = new BatchReader(header, body, dictionary);
    const columns = reader.columns(fields, (index) => types[index]);
    return order.map((index) => item(columns, index));
  });
}

/** The values of the dictionary with this id. */
export type Dictionaries = (id: number, field: FlatTable, type: ValueType) => Column;

/** Takes a batch's nodes and buffers in the order of its fields. */
export class BatchReader {
  readonly length: number;
  private readonly viewBuffers: Buffer[];
  private readonly nodes: Buffer[];
  private readonly buffers: Buffer[];
  private readonly compression: FlatTable | undefined;

  constructor(
    header: FlatTable,
    private readonly body: Buffer,
    private readonly dictionary: Dictionaries,
    /** How much more than its values a compressed buffer may hold, as one of a sliced array does. */
    private readonly slack = 64,
  ) {
    this.length = header.int(BATCH.length, 8);
    this.viewBuffers = header.structs(BATCH.viewBuffers, 8).reverse();
    this.nodes = header.structs(BATCH.nodes, 16).reverse();
    this.buffers = header.structs(BATCH.buffers, 16).reverse();
    this.compression = header.table(BATCH.compression);
  }

  /** By the fields' positions. A field without a type is passed over, and leaves a hole. */
  columns(fields: readonly FlatTable[], typeAt: (index: number) => ValueType | undefined): Column[] {
    const columns: Column[] = [];
    for (const [index, field] of fields.entries()) {
      const type = typeAt(index);
      if (type === undefined) this.skip(field);
      else columns[index] = this.column(field, type);
    }
    return columns;
  }

  private column(field: FlatTable, type: ValueType): Column {
    const encoding = field.table(FIELD.dictionary);
    if (encoding === undefined) return this.values(field, type);
    const values = this.dictionary(encoding.int(0, 8), field, type);
    const width = (encoding.table(1)?.int(0, 4) ?? 32) / 8;
    const { length, valid } = this.node();
    const indexes = this.buffer(length * width);
    const builder = new ColumnBuilder(type);
    for (let at = 0; at < length; at++) {
      const index = indexes.readUIntLE(at * width, Math.min(width, 6));
      expect(valid?.[at] === 0 || index < values.length, "an index is outside its dictionary");
      if (valid?.[at] === 0 || isNull(values, index)) builder.append(null);
      else builder.copy(values, index);
    }
    return builder.finish();
  }

  /** Passes over a column of any type. */
  private skip(field: FlatTable): void {
    const encoded = field.table(FIELD.dictionary) !== undefined;
    const code = encoded ? item(TYPE_CODES.int, 0) : field.int(FIELD.typeCode, 1);
    let buffers = item(BUFFER_COUNTS, code);
    if (code === UNION) buffers += field.table(FIELD.type)?.int(0, 2) ?? 0;
    if (code === BINARY_VIEW || code === STRING_VIEW) buffers += countAt(this.next(this.viewBuffers), 0);
    this.next(this.nodes);
    for (; buffers > 0; buffers--) this.next(this.buffers);
    if (!encoded) for (const child of field.tables(FIELD.children)) this.skip(child);
  }

  /** What a dictionary's batch holds, or a column that has no dictionary. */
  values(field: FlatTable, type: ValueType): Column {
    const code = field.int(FIELD.typeCode, 1);
    expect(TYPE_CODES[type.kind].includes(code), `a column of kind ${type.kind} came as Arrow type ${code}`);
    if (type.kind === "null") return nullColumn(type, countAt(this.next(this.nodes), 0));

    const { length, valid } = this.node();
    const width = widthOf(type);
    // Written out field by field: a spread gives V8 another shape of column, which slows every loop over cells.
    const column = (offsets: Int32Array, data: Buffer, children: Column[] = []): Column => ({
      type,
      length,
      width,
      valid,
      offsets,
      data,
      children,
    });
    if (code === BOOL) return column(NO_OFFSETS, unpackBits(this.buffer(Math.ceil(length / 8)), length));
    if (width > 0) return column(NO_OFFSETS, this.buffer(length * width));
    if (code === BINARY_VIEW || code === STRING_VIEW) return this.viewed(type, length, valid);

    const offsets = type.kind === "struct" ? NO_OFFSETS : this.offsets(field, code, length);
    const end = offsets.at(-1) ?? length;
    if (type.kind === "string" || type.kind === "binary") return column(offsets, this.buffer(end));
    const fields = field.tables(FIELD.children);
    const types = childTypes(type);
    expect(fields.length === types.length, "a nested column has other fields than expected");
    const children = fields.map((child, index) => this.column(child, item(types, index)));
    expect(
      children.every((child) => child.length >= end),
      "a nested column is too short",
    );
    return column(offsets, NO_DATA, children);
  }

  private viewed(type: ValueType, length: number, valid: Uint8Array | undefined): Column {
    const views = this.buffer(length * VIEW_BYTES);
    const data: Buffer[] = [];
    for (let left = countAt(this.next(this.viewBuffers), 0); left > 0; left--) data.push(this.wholeBuffer(0));
    const builder = new ColumnBuilder(type);
    for (let at = 0; at < length; at++) {
      if (valid?.[at] === 0) {
        builder.append(null);
        continue;
      }
      const view = at * VIEW_BYTES;
      const size = views.readUInt32LE(view);
      const source = size <= INLINE_BYTES ? views : item(data, views.readUInt32LE(view + 8));
      const start = size <= INLINE_BYTES ? view + 4 : views.readUInt32LE(view + 12);
      expect(start + size <= source.length, "a view is outside its buffer");
      builder.appendBytes(source, start, start + size);
    }
    return builder.finish();
  }

  private offsets(field: FlatTable, code: number, length: number): Int32Array {
    const offsets = new Int32Array(length + 1);
    if (code === FIXED_BINARY || code === FIXED_LIST) {
      const size = field.table(FIELD.type)?.int(0, 4) ?? 0;
      expect(size * length < 2 ** 31, "a batch is larger than 2 GiB");
      for (let at = 0; at <= length; at++) offsets[at] = at * size;
      return offsets;
    }
    const width = [LARGE_BINARY, LARGE_STRING, LARGE_LIST].includes(code) ? 8 : 4;
    const stored = this.buffer(length === 0 ? 0 : (length + 1) * width);
    if (length === 0) return offsets;
    expect(stored.readUIntLE(length * width, Math.min(width, 6)) < 2 ** 31, "a batch is larger than 2 GiB");
    if (width === 4) new Uint8Array(offsets.buffer).set(stored);
    else for (let at = 0; at <= length; at++) offsets[at] = stored.readInt32LE(at * width);
    return offsets;
  }

  private node(): { length: number; valid: Uint8Array | undefined } {
    const node = this.next(this.nodes);
    const length = countAt(node, 0);
    const hasNulls = countAt(node, 8) > 0;
    const bytes = Math.ceil(length / 8);
    const flags = this.buffer(bytes, hasNulls ? bytes : 0);
    return { length, valid: hasNulls ? unpackBits(flags, length) : undefined };
  }

  /** The first `needed` bytes of the next buffer, which has about `bytes` or is empty. */
  private buffer(bytes: number, needed = bytes): Buffer {
    return slice(this.wholeBuffer(bytes), 0, needed);
  }

  private wholeBuffer(bytes: number): Buffer {
    const place = this.next(this.buffers);
    const stored = slice(this.body, countAt(place, 0), countAt(place, 8));
    return this.compression === undefined || stored.length === 0 ? stored : this.expand(stored, bytes);
  }

  private expand(stored: Buffer, bytes: number): Buffer {
    const size = Number(stored.readBigInt64LE(0));
    if (size === -1) return stored.subarray(8);
    const codec = this.compression?.int(0, 1);
    expect(codec === ZSTD || codec === LZ4, "a buffer's compression is not known");
    expect(size >= 0 && size <= bytes + this.slack, "a compressed buffer is too large");
    if (size === 0) return NO_DATA;
    if (codec === LZ4) return expandLz4Frame(stored.subarray(8), size);
    const expanded = decompress(stored.subarray(8));
    expect(expanded.length === size, "a buffer has the wrong size");
    return Buffer.from(expanded.buffer, expanded.byteOffset, size);
  }

  private next(list: Buffer[]): Buffer {
    const next = list.pop();
    expect(next !== undefined, "an Arrow batch is too short");
    return next;
  }
}

function slice(bytes: Buffer, start: number, length: number): Buffer {
  expect(start >= 0 && length >= 0 && start + length <= bytes.length, "a part of an Arrow file is out of bounds");
  return bytes.subarray(start, start + length);
}

export function countAt(bytes: Buffer, at: number): number {
  const count = bytes.readUInt32LE(at) + bytes.readUInt32LE(at + 4) * 2 ** 32;
  expect(Number.isSafeInteger(count), "a count is out of range");
  return count;
}
