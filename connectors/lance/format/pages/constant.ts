/** The layout of a page whose rows are all null, or all one value apart from nulls. */
import { item } from "../../../../feed/item.js";
import { expect } from "../../../../feed/malformed.js";
import type { Message } from "../message.js";
import { giving, readEncoding } from "./encoding.js";
import { Nesting } from "./nesting.js";
import { type OpenFile, ownCopy } from "./open-file.js";
import {
  type Extent,
  hasNulls,
  isValid,
  LEVEL,
  only,
  type Page,
  type RowReader,
  type Shape,
  type StoredPage,
  unsignedAt,
} from "./page.js";
import { allLevels } from "./values.js";

const LAYOUT = { layers: 5, value: 6 };
const FIELDS = Object.values(LAYOUT);
const NESTED = { repetitions: 7, levels: 8, repetitionCount: 9, levelCount: 10 };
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

    expect(buffers.length === (inline ? 0 : 1) + (nullable ? 2 : 0), "a page has other buffers");
    this.value = constantIn(layout, buffers, shape, file);
    this.bytes = this.value.length;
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

/** Lists and structs that hold nothing but one value, or no value at all. Only their levels differ. */
export class NestedConstantPage implements Page {
  readonly bytes: number = 0;
  private readonly nesting: Nesting;
  private readonly value: Buffer | undefined;
  /** The level of every entry, where no levels are kept. */
  private readonly onlyLevel: number = 0;
  private readonly repetitions: Uint16Array | undefined;
  private readonly levels: Uint16Array | undefined;
  /** Each row's first entry, and then their number. Absent if each row is one entry. */
  private readonly firstEntries: Uint32Array | undefined;

  constructor(layout: Message, { rows, buffers }: StoredPage, { parents = [], ...shape }: Shape, file: OpenFile) {
    only(layout, [...FIELDS, ...Object.values(NESTED)]);
    const nesting = (this.nesting = new Nesting(layout.integers(LAYOUT.layers), parents));
    const hasLevels = nesting.rowStart + nesting.lastLevel > 0;
    const inline = layout.has(LAYOUT.value);
    if (inline || buffers.length % 2 === 1) this.value = constantIn(layout, buffers, shape, file);
    else if (nesting.hasOneGap) {
      this.onlyLevel = 1;
      return;
    }
    const valueBuffers = Number(this.value !== undefined && !inline);
    expect(buffers.length === valueBuffers + (hasLevels ? 2 : 0), "a page has other buffers");

    const decoded = (field: number, countField: number, { position, length }: Extent): Uint16Array => {
      const encoding = layout.has(field) ? readEncoding(layout.message(field)) : { kind: "flat" as const, ...LEVEL };
      const count = layout.has(field) ? layout.number(countField) : length / 2;
      expect(Number.isInteger(count) && rows <= count && count <= file.mostBytes, "a page has other levels");
      const start = file.load(position, length);
      return allLevels(giving(LEVEL, encoding), file.window, start, start + length, count);
    };
    if (nesting.rowStart > 0) {
      this.repetitions = decoded(NESTED.repetitions, NESTED.repetitionCount, item(buffers, valueBuffers));
      this.firstEntries = firstEntriesOf(this.repetitions, nesting.rowStart, rows);
    }
    if (nesting.lastLevel > 0) this.levels = decoded(NESTED.levels, NESTED.levelCount, item(buffers, valueBuffers + 1));
    const entries = this.repetitions?.length ?? rows;
    expect((this.levels?.length ?? entries) === entries, "a page has other levels");
    const kept = [this.value, this.repetitions, this.levels, this.firstEntries];
    this.bytes = kept.reduce((sum, part) => sum + (part?.byteLength ?? 0), 0);
  }

  reader(): RowReader {
    const { nesting, value, onlyLevel, repetitions, levels, firstEntries } = this;
    return (row, cell) => {
      if (value !== undefined) cell.set(value, 0, value.length);
      for (let at = firstEntries?.[row] ?? row, end = firstEntries?.[row + 1] ?? row + 1; at < end; at++) {
        const level = levels?.[at] ?? onlyLevel;
        expect(level > 0 || value !== undefined, "a page lacks its value");
        nesting.enter(repetitions?.[at] ?? nesting.rowStart, level, cell);
      }
      return true;
    };
  }
}

function firstEntriesOf(repetitions: Uint16Array, rowStart: number, rows: number): Uint32Array {
  const firstEntries = new Uint32Array(rows + 1);
  let row = 0;
  for (let at = 0; at < repetitions.length; at++) if (repetitions[at] === rowStart) firstEntries[row++] = at;
  expect(row === rows && firstEntries[0] === 0, "lists do not add up to their page");
  firstEntries[rows] = repetitions.length;
  return firstEntries;
}

/** It is stated in the layout, or else it is the first buffer. */
function constantIn(layout: Message, buffers: readonly Extent[], shape: Shape, file: OpenFile): Buffer {
  const inline = layout.has(LAYOUT.value);
  const value = inline
    ? layout.bytes(LAYOUT.value)
    : scalarIn(file.view(item(buffers, 0).position, item(buffers, 0).length), shape);
  const fits =
    shape.bits === 0 ? !inline : value.length === Math.ceil(shape.bits / 8) && (shape.bits > 1 || item(value, 0) <= 1);
  expect(shape.items === 0 && fits, "a page holds a value of another type");
  return ownCopy(value);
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
