import type { ColumnCursor } from "./column-pages.js";
import { Cell } from "./page.js";

/** About 200,000 short keys, which start the chunks of 50 million rows. Past that, all are forgotten. */
const KNOWN_BYTES = 16 << 20;
const ENTRY_BYTES = 64;

/** By column and row, the first keys of chunks. A string has a character for each byte, so that it sorts as they do. */
const known = new Map<number, Map<number, string | null>>();
let knownBytes = 0;

/** Bisects a column of strings that are in the order of their bytes, nulls first: its chunks, then one chunk's rows. */
export class KeySearch {
  private readonly cell = new Cell();

  constructor(private readonly cursor: ColumnCursor) {}

  /** The row of a key that no other row has, if it is one from `start` up to `end`. */
  find(key: string, start: number, end: number): number | undefined {
    const row = this.firstAbove(key, start, end) - 1;
    return row >= start && this.holds(row, key) ? row : undefined;
  }

  holds(row: number, key: string): boolean {
    return this.compare(row, asBytes(key)) === 0;
  }

  /** `end` when there is no such row. */
  firstAtLeast(key: string, start: number, end: number): number {
    return this.bisect(asBytes(key), start, end, false);
  }

  firstAbove(key: string, start: number, end: number): number {
    return this.bisect(asBytes(key), start, end, true);
  }

  private bisect(wanted: string, start: number, end: number, pastEqual: boolean): number {
    if (start >= end) return start;
    const { cursor } = this;
    let low = start;
    let high = end;
    for (;;) {
      const middle = (low + high) >>> 1;
      let edge = cursor.chunkStart(middle);
      if (edge <= low) edge = cursor.chunkEnd(middle);
      if (edge >= high) break;
      const first = this.firstKey(edge);
      if (first === null || (pastEqual ? first <= wanted : first < wanted)) low = edge;
      else high = edge;
    }
    while (low < high) {
      const middle = (low + high) >>> 1;
      const order = this.compare(middle, wanted);
      if (order < 0 || (order === 0 && pastEqual)) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  private firstKey(row: number): string | null {
    const { cursor, cell } = this;
    const found = known.get(cursor.identity)?.get(row);
    if (found !== undefined) return found;
    const key = cursor.read(row, cell) ? cell.data.toString("latin1", 0, cell.length) : null;
    if (knownBytes > KNOWN_BYTES) {
      known.clear();
      knownBytes = 0;
    }
    knownBytes += ENTRY_BYTES + (key?.length ?? 0);
    if (known.get(cursor.identity)?.set(row, key) === undefined) {
      known.set(cursor.identity, new Map([[row, key]]));
      knownBytes += 4 * ENTRY_BYTES;
    }
    return key;
  }

  private compare(row: number, wanted: string): number {
    if (!this.cursor.read(row, this.cell)) return -1;
    const { data, length } = this.cell;
    for (let at = 0; at < length && at < wanted.length; at++) {
      const order = (data[at] ?? 0) - wanted.charCodeAt(at);
      if (order !== 0) return order;
    }
    return length - wanted.length;
  }
}

function asBytes(key: string): string {
  return Buffer.byteLength(key) === key.length ? key : Buffer.from(key).toString("latin1");
}
