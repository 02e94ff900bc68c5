/**
 * For two versions that share no file, as after an overwrite. Most rows usually come back as they were, and pairing those
 * by a hash of their keys costs far less than sorting both tables. Cells are still compared, so a hash decides nothing.
 */
import { lastAtMost } from "../../connectors/lance/format/pages/page.js";
import { joinedRows, pickedRows, type StoredRows } from "../../connectors/lance/stored-rows.js";
import { item } from "../../feed/item.js";
import type { Pair } from "../../feed/source.js";
import { bytesOf, type Column } from "../../feed/values/column.js";
import { unequalToPartners } from "./equal-partners.js";
import { type KeyHashes, keyHashes, KeyTable, NOT_FOUND } from "./key-table.js";
import type { KeyMember } from "./table-key.js";

/** How far a row may have moved and still be paired here. Any other is paired by the sort that follows. */
const WINDOW_BYTES = 96 << 20;
/** Partners that are spread over thousands of small batches cost more to reach than those batches cost to join. */
const BATCHES_IN_WINDOW = 48;
/** Node cuts small buffers from shared ones, which are not worth counting. */
const POOLED_BYTES = 64 << 10;

export interface Version {
  readonly rows: AsyncIterable<StoredRows>;
  readonly rowCount: number;
  readonly key: readonly KeyMember[];
  /** Takes the rows that have no equal in the other version. */
  readonly keep: (rows: StoredRows) => Promise<void>;
}

/** Some of the earlier version's rows. */
interface Batch {
  readonly rows: StoredRows;
  readonly bytes: number;
  readonly unpaired: Uint8Array;
  left: number;
}

/**
 * The `pairs` of columns must include the keys. It throws a conflict if a key is null, or if one that it has passed over
 * may be repeated, since those rows would then count.
 */
export async function keepUnequalRows(
  before: Version,
  after: Version,
  pairs: readonly Pair[],
  windowBytes = WINDOW_BYTES,
): Promise<void> {
  const window = new Window(before, windowBytes);
  const unknown: KeyHashes[] = [];
  try {
    for await (const rows of readingAhead(after.rows)) {
      const [hashes, numbers] = [keyHashes(rows, after.key), new Int32Array(rows.end - rows.start)];
      let found = window.claim(hashes, numbers, 0);
      while (found < numbers.length) {
        await window.readMore();
        found = window.claim(hashes, numbers, found);
      }
      if (numbers.includes(NOT_FOUND)) unknown.push(hashes.filter((_, at) => numbers[at >> 1] === NOT_FOUND));
      await keepFlagged(after, rows, window.pair(rows, numbers, pairs));
      await window.slide();
    }
    do await window.slide(true);
    while (await window.readMore());
  } finally {
    await window.close();
  }
  // Such a key may have come into the window afterwards, and been paired with another row that has it too.
  for (const hashes of unknown)
    for (let index = 0; 2 * index < hashes.length; index++) window.keys.claim(hashes, index);
}

/** The earlier version's rows that a later row can still be paired with. */
class Window {
  /** Of all rows that have been read, also those that have left. */
  readonly keys: KeyTable;
  private readonly source: AsyncIterator<StoredRows, unknown>;
  private readonly batches: Batch[] = [];
  /** The number of each batch's first row. */
  private readonly firstRows: number[] = [];
  private bytes = 0;
  private isAtEnd = false;
  /** Where the last key was found. */
  private recent: Batch | undefined;

  constructor(
    private readonly version: Version,
    private readonly budget: number,
  ) {
    this.keys = new KeyTable(version.rowCount);
    this.source = joined(readingAhead(version.rows), budget / BATCHES_IN_WINDOW);
  }

  get hasRoom(): boolean {
    return !this.isAtEnd && this.bytes < this.budget;
  }

  /** Notes the number of each key's row from `start` on. It stops at a key that reading more might find, and returns where. */
  claim(hashes: KeyHashes, numbers: Int32Array, start: number): number {
    const { keys, hasRoom } = this;
    for (let index = start; index < numbers.length; index++) {
      const number = (numbers[index] = keys.claim(hashes, index));
      if (hasRoom && number === NOT_FOUND) return index;
    }
    return numbers.length;
  }

  /** Each later row that is the same as the earlier one with its number is done with, and so is that. The others get a 1. */
  pair(rows: StoredRows, numbers: Int32Array, pairs: readonly Pair[]): Uint8Array {
    const { batches, firstRows } = this;
    const [batchOf, at] = [new Int32Array(numbers.length).fill(-1), new Int32Array(numbers.length)];
    const [used, placeAmongUsed]: [Batch[], Int32Array] = [[], new Int32Array(batches.length).fill(-1)];
    for (let row = 0, index = 0; row < numbers.length; row++) {
      const number = numbers[row] ?? NOT_FOUND;
      if (number < (firstRows[0] ?? Infinity)) continue;
      if (number < (firstRows[index] ?? 0) || number >= (firstRows[index + 1] ?? Infinity))
        index = lastAtMost(firstRows, number);
      const batch = (this.recent = item(batches, index));
      if (placeAmongUsed[index] === -1) placeAmongUsed[index] = used.push(batch) - 1;
      batchOf[row] = placeAmongUsed[index] ?? -1;
      at[row] = batch.rows.start + number - (firstRows[index] ?? 0);
    }
    const unequal = unequalToPartners(rows, { batches: used.map((batch) => batch.rows.columns), batchOf, at }, pairs);
    for (let row = 0; row < unequal.length; row++) {
      if (unequal[row] === 1) continue;
      const batch = item(used, batchOf[row] ?? 0);
      batch.unpaired[(at[row] ?? 0) - batch.rows.start] = 0;
      batch.left--;
    }
    return unequal;
  }

  async readMore(): Promise<boolean> {
    const next = await this.source.next();
    if (next.done === true) return !(this.isAtEnd = true);
    const rows = next.value;
    const [length, bytes] = [rows.end - rows.start, heldBytes([...rows.columns, rows.addresses])];
    this.firstRows.push(this.keys.count);
    this.keys.add(keyHashes(rows, this.version.key));
    this.batches.push({ rows, bytes, unpaired: new Uint8Array(length).fill(1), left: length });
    this.bytes += bytes;
    return true;
  }

  /** Lets go of the oldest rows that are all paired, and of those that lie half a window behind the last key if it is full. */
  async slide(toTheEnd = false): Promise<void> {
    const { batches, recent } = this;
    const passed = this.hasRoom || this.isAtEnd || recent === undefined ? 0 : Math.max(0, batches.indexOf(recent));
    let behind = batches.slice(0, passed).reduce((sum, { bytes }) => sum + bytes, 0);
    for (let oldest = batches[0]; oldest !== undefined; oldest = batches[0]) {
      if (!toTheEnd && oldest.left > 0 && behind <= this.budget / 2) return;
      batches.shift();
      this.firstRows.shift();
      [behind, this.bytes] = [behind - oldest.bytes, this.bytes - oldest.bytes];
      await keepFlagged(this.version, oldest.rows, oldest.unpaired);
    }
  }

  async close(): Promise<void> {
    await this.source.return?.();
  }
}

/** The same rows, joined from batches that together hold about `bytes` of memory, or more. */
async function* joined(stream: AsyncIterable<StoredRows>, bytes: number): AsyncGenerator<StoredRows> {
  let [parts, held]: [StoredRows[], number] = [[], 0];
  for await (const rows of stream) {
    parts.push(rows);
    held += heldBytes(rows.columns);
    if (held < bytes) continue;
    const whole = joinedRows(parts);
    [parts, held] = [[], 0];
    yield whole;
  }
  if (parts.length > 0) yield joinedRows(parts);
}

/** Lance reads the next batch while this one is worked on. */
async function* readingAhead(stream: AsyncIterable<StoredRows>): AsyncGenerator<StoredRows> {
  const source: AsyncIterator<StoredRows, unknown> = stream[Symbol.asyncIterator]();
  try {
    for (let next = await source.next(); next.done !== true;) {
      const ahead = source.next();
      ahead.catch(() => undefined);
      yield next.value;
      next = await ahead;
    }
  } finally {
    await source.return?.();
  }
}

/** A column may be a view of a buffer that also has columns which nobody asked for. */
function heldBytes(columns: readonly Column[]): number {
  const buffersOf = ({ data, children }: Column): ArrayBufferLike[] => [data.buffer, ...children.flatMap(buffersOf)];
  const backing = [...new Set(columns.flatMap(buffersOf))].reduce((sum, { byteLength }) => sum + byteLength, 0);
  return Math.max(
    columns.reduce((sum, column) => sum + bytesOf(column), 0),
    backing > POOLED_BYTES ? backing : 0,
  );
}

function keepFlagged({ keep }: Version, rows: StoredRows, flags: Uint8Array): Promise<void> | undefined {
  const runs: { start: number; end: number }[] = [];
  for (let start = flags.indexOf(1); start >= 0;) {
    const end = flags.indexOf(0, start);
    runs.push({ start: rows.start + start, end: rows.start + (end < 0 ? flags.length : end) });
    start = end < 0 ? end : flags.indexOf(1, end);
  }
  return runs.length === 0 ? undefined : keep(pickedRows(rows, runs));
}
