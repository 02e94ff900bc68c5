/** What the layouts of a page have in common. Field numbers here are those of Lance's `encodings_v2_1.proto`. */
import { expect } from "../../../../feed/malformed.js";
import type { Message } from "../message.js";
import { MOST_BYTES, type OpenFile } from "./open-file.js";

const ALL_VALID = 1;
const NULLABLE = 3;

export type Parent = "list" | "struct";

/** Where an entry of a nested column ends. The column itself is at depth 0, and a value at that of the leaf. */
export interface Ending {
  readonly depth: number;
  readonly kind: "value" | "null" | "empty";
}

/** How a column's values are stored. */
export interface Shape {
  /** Of one value, or 0 when their lengths vary. */
  readonly bits: number;
  /** The elements of a vector, or 0 for any other value. */
  readonly items: number;
  /** What the values lie in, from the column itself inwards. Absent for a flat column. */
  readonly parents?: readonly Parent[];
}

/** Of a repetition or definition level. */
export const LEVEL: Shape = { bits: 16, items: 0 };

export interface Extent {
  readonly position: number;
  readonly length: number;
}

export interface StoredPage {
  readonly rows: number;
  readonly buffers: readonly Extent[];
}

/** Puts a row's value in the cell, or returns false for a null. A nested row's entries go to `onEntry` instead. */
export type RowReader = (row: number, cell: Cell) => boolean;

/** A page's metadata, decoded. It holds on to no file. */
export interface Page {
  readonly bytes: number;
  /** The first row of each run of rows that is read together, and then the number of rows. Absent if each is read alone. */
  readonly chunkRows?: Uint32Array | readonly number[];
  reader(file: OpenFile): RowReader;
}

/** One value's bytes, as a column has them. */
export class Cell {
  data = Buffer.alloc(64);
  length = 0;
  /** Called for each entry of a nested row, which adds a cell to the columns from `firstDepth` inwards. */
  onEntry: (firstDepth: number, ending: Ending) => void = () => undefined;

  /** The content is lost. */
  resize(length: number): Buffer {
    if (length > this.data.length) {
      expect(length <= MOST_BYTES, "a value is too large");
      this.data = Buffer.alloc(2 * length);
    }
    this.length = length;
    return this.data;
  }

  set(source: Buffer, start: number, end: number): void {
    const data = this.resize(end - start);
    // Making a view costs more than a short loop.
    if (end - start > 64) source.copy(data, 0, start, end);
    else for (let at = start; at < end; at++) data[at - start] = source[at] ?? 0;
  }
}

/** The message, provided that it has no other fields. */
export function only(message: Message, fields: readonly number[]): Message {
  expect(message.hasOnly(fields), "a page has a field that is not known");
  return message;
}

/** Any other layers are those of a list or a struct. */
export function hasNulls(layout: Message, field: number): boolean {
  const layers = layout.integers(field);
  expect(layers.length === 1 && (layers[0] === ALL_VALID || layers[0] === NULLABLE), "a page is nested");
  return layers[0] === NULLABLE;
}

export function isValid(level: number): boolean {
  expect(level <= 1, "a definition level is out of range");
  return level === 0;
}

/** An unsigned integer of 1, 2, 4 or 8 bytes, which the caller knows to be in bounds. Rounded above 2^53. */
export function unsignedAt(bytes: Buffer, at: number, width: number): number {
  let value = 0;
  for (let byte = at + width - 1; byte >= at; byte--) value = value * 256 + (bytes[byte] ?? 0);
  return value;
}

/** The index of the last of these rising numbers that is at most `value`. */
export function lastAtMost(rising: ArrayLike<number>, value: number): number {
  let low = 0;
  for (let high = rising.length; high - low > 1;) {
    const middle = (low + high) >>> 1;
    if ((rising[middle] ?? Infinity) <= value) low = middle;
    else high = middle;
  }
  return low;
}
