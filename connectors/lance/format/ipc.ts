/**
 * Reads an Arrow IPC file into the feed's columns. apache-arrow 18, which Lance's Node API needs, can decode neither a
 * LargeList nor the compressed buffers of a deletion file. Slots and type codes are those of Arrow's `.fbs` files.
 */
import { decompress } from "fzstd";
import { item } from "../../../feed/item.js";
import { ColumnBuilder } from "../../../feed/values/column-builder.js";
import { type Column, isNull, NO_DATA, NO_OFFSETS, nullColumn, unpackBits } from "../../../feed/values/column.js";
import { childTypes, type ValueType, widthOf } from "../../../feed/values/value-type.js";
import { FlatTable } from "./flatbuffer.js";
import { expect } from "./malformed.js";

const FOOTER = { schema: 1, dictionaries: 2, batches: 3 };
const FIELD = { typeCode: 2, type: 3, dictionary: 4, children: 5 };
const BATCH = { nodes: 1, buffers: 2, compression: 3 };
const ZSTD = 1;

const [FIXED_BINARY, FIXED_LIST, LARGE_BINARY, LARGE_STRING, LARGE_LIST] = [15, 16, 19, 20, 21];
const TYPE_CODES: Record<ValueType["kind"], readonly number[]> = {
  null: [1],
  int: [2],
  float: [3, FIXED_BINARY],
  binary: [4, FIXED_BINARY, LARGE_BINARY],
  string: [5, LARGE_STRING],
  bool: [6],
  decimal: [7],
  date: [8],
  time: [9],
  timestamp: [10],
  list: [12, FIXED_LIST, 17, LARGE_LIST],
  struct: [13],
  duration: [18],
};

/** Each batch's columns. `types` says what they must be; a dictionary counts as its values. */
export function readIpc(file: Buffer, types: readonly ValueType[]): Column[][] {
  const footerEnd = file.length - 10;
  expect(file.toString("latin1", footerEnd + 4) === "ARROW1", "an Arrow file has no footer");
  const footer = FlatTable.root(slice(file, footerEnd - file.readInt32LE(footerEnd), file.readInt32LE(footerEnd)));
  const fields = footer.table(FOOTER.schema)?.tables(1) ?? [];
  expect(fields.length === types.length, "an Arrow file has other columns than expected");
  const open = (block: Buffer): { header: FlatTable; body: Buffer } => {
    const [start, headerBytes] = [countAt(block, 0), block.readInt32LE(8)];
    const header = FlatTable.root(slice(file, start + (file.readInt32LE(start) === -1 ? 8 : 4), headerBytes - 8)).table(
      2,
    );
    expect(header !== undefined, "an Arrow message has no header");
    return { header, body: slice(file, start + headerBytes, countAt(block, 16)) };
  };

  const dictionaries = footer.structs(FOOTER.dictionaries, 24).map(open);
  const dictionary = (id: number): BatchReader => {
    const [found, ...deltas] = dictionaries.filter(({ header }) => header.int(0, 8) === id);
    const batch = found?.header.table(1);
    expect(
      found !== undefined && batch !== undefined && deltas.length === 0,
      "an Arrow dictionary is missing or in parts",
    );
    return new BatchReader(batch, found.body, dictionary);
  };
  return footer.structs(FOOTER.batches, 24).map((block) => {
    const { header, body } = open(block);
    const reader = new BatchReader(header, body, dictionary);
    return fields.map((field, index) => reader.column(field, item(types, index)));
  });
}

/** Takes a batch's nodes and buffers in the order of its fields. */
class BatchReader {
  private readonly nodes: Buffer[];
  private readonly buffers: Buffer[];
  private readonly compression: FlatTable | undefined;

  constructor(
    header: FlatTable,
    private readonly body: Buffer,
    private readonly dictionary: (id: number) => BatchReader,
  ) {
    this.nodes = header.structs(BATCH.nodes, 16).reverse();
    this.buffers = header.structs(BATCH.buffers, 16).reverse();
    this.compression = header.table(BATCH.compression);
  }

  column(field: FlatTable, type: ValueType): Column {
    const encoding = field.table(FIELD.dictionary);
    if (encoding === undefined) return this.values(field, type);
    const values = this.dictionary(encoding.int(0, 8)).values(field, type);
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

  private values(field: FlatTable, type: ValueType): Column {
    const code = field.int(FIELD.typeCode, 1);
    expect(TYPE_CODES[type.kind].includes(code), `a column of kind ${type.kind} came as Arrow type ${code}`);
    if (type.kind === "null") return nullColumn(type, countAt(this.next(this.nodes), 0));

    const { length, valid } = this.node();
    const width = widthOf(type);
    const column = { type, length, width, valid, offsets: NO_OFFSETS, data: NO_DATA, children: [] };
    if (type.kind === "bool") return { ...column, data: unpackBits(this.buffer(Math.ceil(length / 8)), length) };
    if (width > 0) return { ...column, data: this.buffer(length * width) };

    const offsets = type.kind === "struct" ? NO_OFFSETS : this.offsets(field, code, length);
    const end = offsets.at(-1) ?? length;
    if (type.kind === "string" || type.kind === "binary") return { ...column, offsets, data: this.buffer(end) };
    const fields = field.tables(FIELD.children);
    const types = childTypes(type);
    expect(fields.length === types.length, "a nested column has other fields than expected");
    const children = fields.map((child, index) => this.column(child, item(types, index)));
    expect(
      children.every((child) => child.length >= end),
      "a nested column is too short",
    );
    return { ...column, offsets, children };
  }

  private offsets(field: FlatTable, code: number, length: number): Int32Array {
    const offsets = new Int32Array(length + 1);
    if (code === FIXED_BINARY || code === FIXED_LIST) {
      const size = field.table(FIELD.type)?.int(0, 4) ?? 0;
      expect(size * length < 2 ** 31, "a batch is larger than 2 GiB");
      return offsets.map((_, at) => at * size);
    }
    const width = [LARGE_BINARY, LARGE_STRING, LARGE_LIST].includes(code) ? 8 : 4;
    const stored = this.buffer(length === 0 ? 0 : (length + 1) * width);
    if (length === 0) return offsets;
    expect(stored.readUIntLE(length * width, Math.min(width, 6)) < 2 ** 31, "a batch is larger than 2 GiB");
    for (let at = 0; at <= length; at++) offsets[at] = stored.readInt32LE(at * width);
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
    const place = this.next(this.buffers);
    const stored = slice(this.body, countAt(place, 0), countAt(place, 8));
    const plain = this.compression === undefined || stored.length === 0;
    return slice(plain ? stored : this.expand(stored, bytes), 0, needed);
  }

  private expand(stored: Buffer, bytes: number): Buffer {
    const size = Number(stored.readBigInt64LE(0));
    if (size === -1) return stored.subarray(8);
    expect(
      this.compression?.int(0, 1) === ZSTD && size >= 0 && size <= bytes + 64,
      "a buffer's compression is not known",
    );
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

function countAt(bytes: Buffer, at: number): number {
  const count = bytes.readUInt32LE(at) + bytes.readUInt32LE(at + 4) * 2 ** 32;
  expect(Number.isSafeInteger(count), "a count is out of range");
  return count;
}
