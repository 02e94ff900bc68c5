/** The layout of a page whose rows are all null, or all one value apart from nulls. */
import { item } from "../../../../feed/item.js";
import { expect } from "../../../../feed/malformed.js";
import type { Message } from "../message.js";
import { giving, readEncoding } from "./encoding.js";
import { type OpenFile, ownCopy } from "./open-file.js";
import {
  Cell,
  type Extent,
  hasNulls,
  isValid,
  LEVEL,
  nullListLevel,
  only,
  type Page,
  type RowReader,
  type Shape,
  type StoredPage,
  unsignedAt,
} from "./page.js";
import { blockValues, type Values } from "./values.js";

const LAYOUT = { layers: 5, value: 6 };
const FIELDS = Object.values(LAYOUT);
const LISTS = { repetitions: 7, levels: 8, repetitionCount: 9, levelCount: 10 };
const ONLY_NULL_LISTS = 4;
const ONLY_EMPTY_LISTS = 5;
const LEVELS_AT_ONCE = 1024;

export class ConstantPage implements Page {
  readonly bytes: number = 0;
  readonly chunkRows: readonly number[];
  private readonly value: Buffer | undefined;
  /** Where two bytes for each row say whether it is null. */
  private readonly levels: number | undefined;

  constructor(layout: Message, { rows, buffers }: StoredPage, shape: Shape, file: OpenFile) {
    const nullable = hasNulls(only(layout, FIELDS), LAYOUT.layers);
    const inline = layout.has(LAYOUT.value);
    this.chunkRows = [0, rows];
    if (nullable && !inline && buffers.length === 0) return;

    expect(shape.items === 0 && buffers.length === (inline ? 0 : 1) + (nullable ? 2 : 0), "a page has other buffers");
    const value = inline
      ? layout.bytes(LAYOUT.value)
      : scalarIn(file.view(item(buffers, 0).position, item(buffers, 0).length), shape);
    expect(
      shape.bits === 0
        ? !inline
        : value.length === Math.ceil(shape.bits / 8) && (shape.bits > 1 || item(value, 0) <= 1),
      "a page holds a value of another type",
    );
    this.value = ownCopy(value);
    this.bytes = value.length;
    if (!nullable) return;
    const [repetitions, levels] = [item(buffers, buffers.length - 2), item(buffers, buffers.length - 1)];
    expect(repetitions.length === 0 && levels.length === 2 * rows, "a page has other levels");
    this.levels = levels.position;
  }

  reader(file: OpenFile): RowReader {
    const { value, levels } = this;
    const rows = item(this.chunkRows, 1);
    return (row, cell) => {
      if (value === undefined) return false;
      if (levels !== undefined) {
        const first = row - (row % LEVELS_AT_ONCE);
        const at = file.load(levels + 2 * first, 2 * Math.min(LEVELS_AT_ONCE, rows - first));
        if (!isValid(unsignedAt(file.window, at + 2 * (row - first), 2))) return false;
      }
      cell.set(value, 0, value.length);
      return true;
    };
  }
}

/** Lists that hold nothing but one value, or no value at all. Only their lengths differ. */
export class ConstantListPage implements Page {
  readonly bytes: number = 0;
  private readonly value: Buffer = Buffer.alloc(0);
  /** Of each list, and -1 for a null. There is only one where all are alike. */
  private readonly lengths: Int32Array;

  constructor(layout: Message, { rows, buffers }: StoredPage, shape: Shape, file: OpenFile) {
    const nullLevel = nullListLevel(only(layout, [...FIELDS, ...Object.values(LISTS)]), LAYOUT.layers);
    const [, layer] = layout.integers(LAYOUT.layers);
    const inline = layout.has(LAYOUT.value);
    const hasValue = inline || buffers.length === 3;
    if (!hasValue && (layer === ONLY_NULL_LISTS || layer === ONLY_EMPTY_LISTS)) {
      this.lengths = Int32Array.of(layer === ONLY_NULL_LISTS ? -1 : 0);
      return;
    }

    const view = ({ position, length }: Extent): Buffer => ownCopy(file.view(position, length));
    if (hasValue) this.value = inline ? ownCopy(layout.bytes(LAYOUT.value)) : scalarIn(view(item(buffers, 0)), shape);
    expect(!hasValue || shape.bits === 0 || 8 * this.value.length === shape.bits, "a page holds another type");
    const [repetitions, levels] = [view(item(buffers, buffers.length - 2)), view(item(buffers, buffers.length - 1))];
    const count = layout.has(LISTS.repetitions) ? layout.number(LISTS.repetitionCount) : repetitions.length / 2;
    const decoded = (field: number, bytes: Buffer): Values => {
      const encoding = layout.has(field) ? readEncoding(layout.message(field)) : { kind: "flat" as const, ...LEVEL };
      return blockValues(giving(LEVEL, encoding), bytes, 0, bytes.length, count);
    };
    const repetitionAt = decoded(LISTS.repetitions, repetitions);
    const levelAt = levels.length === 0 ? undefined : decoded(LISTS.levels, levels);
    const [repetition, level] = [new Cell(), new Cell()];
    expect(rows <= count && count <= file.mostBytes, "a page has other levels");
    this.lengths = new Int32Array(rows);
    this.bytes = this.value.length + 4 * rows;
    let row = -1;
    for (let at = 0; at < count; at++) {
      repetitionAt(at, repetition);
      levelAt?.(at, level);
      row += repetition.data[0] ?? 0;
      if (level.data[0] === 0) this.lengths[row] = item(this.lengths, row) + 1;
      else if (level.data[0] === nullLevel) this.lengths[row] = -1;
    }
    expect(row === rows - 1, "lists do not add up to their page");
  }

  reader(): RowReader {
    const { value, lengths } = this;
    return (row, cell) => {
      const length = lengths[row] ?? item(lengths, 0);
      cell.set(value, 0, value.length);
      for (let at = 0; at < length; at++) cell.onItem();
      return length >= 0;
    };
  }
}

/** An Arrow array of one value: the number of its buffers, their sizes, and then each. */
function scalarIn(stored: Buffer, { bits }: Shape): Buffer {
  const [count, size] = [stored.readUInt32LE(0), stored.readUInt32LE(4)];
  if (bits > 0) {
    expect(count === 1 && stored.length === 8 + size, "a constant has other buffers");
    return stored.subarray(8);
  }
  const length = stored.readUInt32LE(8);
  expect(
    count === 2 &&
      (size === 8 || size === 16) &&
      stored.length === 12 + size + length &&
      unsignedAt(stored, 12, size / 2) === 0 &&
      unsignedAt(stored, 12 + size / 2, size / 2) === length,
    "a constant has other buffers",
  );
  return stored.subarray(12 + size);
}
