import { expect } from "../malformed.js";
import type { ColumnCursor } from "./column-pages.js";
import { Cell } from "./page.js";

/** About 200,000 short keys, which start the chunks of 50 million rows. Past that, all are forgotten. */
const KNOWN_BYTES = 16 << 20;
const ENTRY_BYTES = 64;

/** By column and row, the first keys of chunks. A string has a character for each byte, so that it sorts as they do. */
const known = new Map<number, Map<number, string>>();
let knownBytes = 0;

/** Bisects a column of unique strings that are in the order of their bytes: first its chunks, then one chunk's rows. */
export class KeySearch {
  private readonly cell = new Cell();

  constructor(private readonly cursor: ColumnCursor) {}

  /** The key's row, if it is one from `start` up to `end`. */
  find(key: string, start: number, end: number): number | undefined {
    if (start >= end) return undefined;
    const { cursor } = this;
    const wanted = Buffer.byteLength(key) === key.length ? key : Buffer.from(key).toString("latin1");
    let low = start;
    let high = end;
    for (;;) {
      const middle = (low + high) >>> 1;
      let edge = cursor.chunkStart(middle);
      if (edge <= low) edge = cursor.chunkEnd(middle);
      if (edge >= high) break;
      if (this.firstKey(edge) <= wanted) low = edge;
      else high = edge;
    }
    while (low < high) {
      const middle = (low + high) >>> 1;
      const order = this.compare(middle, wanted);
      if (order === 0) return middle;
      if (order < 0) low = middle + 1;
      else high = middle;
    }
    return undefined;
  }

  private firstKey(row: number): string {
    const { identity } = this.cursor;
    const found = known.get(identity)?.get(row);
    if (found !== undefined) return found;
    const { data, length } = this.read(row);
    const key = data.toString("latin1", 0, length);
    if (knownBytes > KNOWN_BYTES) {
      known.clear();
      knownBytes = 0;
    }
    knownBytes += ENTRY_BYTES + length;
    if (known.get(identity)?.set(row, key) === undefined) {
      known.set(identity, new Map([[row, key]]));
      knownBytes += 4 * ENTRY_BYTES;
    }
    return key;
  }

  private compare(row: number, wanted: string): number {
    const { data, length } = this.read(row);
    for (let at = 0; at < length && at < wanted.length; at++) {
      const order = (data[at] ?? 0) - wanted.charCodeAt(at);
      if (order !== 0) return order;
    }
    return length - wanted.length;
  }

  private read(row: number): Cell {
    expect(this.cursor.read(row, this.cell), "a key is null");
    return this.cell;
  }
}
