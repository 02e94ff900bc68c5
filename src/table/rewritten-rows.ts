/**
 * For two versions that share no file, as after an overwrite. Most rows usually come back as they were, and pairing those
 * by a hash of their keys costs far less than sorting both tables. Cells are still compared, so a hash decides nothing.
 */
import { pickedRows, type StoredRows } from "../../connectors/lance/stored-rows.js";
import type { SameRow } from "../../feed/changes/net.js";
import { GraphfeedError } from "../../feed/errors.js";
import { item } from "../../feed/item.js";
import { bytesOf, type Column, isNull, startOf } from "../../feed/values/column.js";
import { entityId, type KeyMember } from "./table-key.js";

/** How far a row may have moved and still be paired here. Any other is paired by the sort that follows. */
const WINDOW_BYTES = 96 << 20;
const BUCKETS = 1 << 21;
const NONE = -1;
/** Node cuts small buffers from shared ones, which are not worth counting. */
const POOLED_BYTES = 64 << 10;

export interface Version {
  readonly rows: AsyncIterable<StoredRows>;
  readonly key: readonly KeyMember[];
  /** Takes the rows that have no equal in the other version. */
  readonly keep: (rows: StoredRows) => Promise<void>;
}

/** Some of the earlier version's rows. A row's number counts from that version's first. */
interface Batch {
  readonly rows: StoredRows;
  readonly first: number;
  readonly bytes: number;
  readonly hashes: Float64Array;
  /** For each row, the number of the one before it in its bucket. */
  readonly chain: Float64Array;
  readonly unpaired: Uint8Array;
  left: number;
}

/**
 * `same` must compare the keys too. It throws a conflict if a key is null or may be repeated, since the rows that it has
 * passed over would then count.
 */
export async function keepUnequalRows(
  before: Version,
  after: Version,
  same: SameRow,
  windowBytes = WINDOW_BYTES,
): Promise<void> {
  const [window, later] = [new Window(before, windowBytes), new KeyHashes(after.key)];
  try {
    for await (const rows of after.rows) {
      const [hashes, unpaired] = [later.of(rows), new Uint8Array(rows.end - rows.start)];
      const row = { id: "", columns: rows.columns, at: 0 };
      for (let index = 0; index < hashes.length; index++) {
        const hash = hashes[index] ?? 0;
        row.at = rows.start + index;
        let found = window.pair(hash, row, same);
        while (found === undefined && window.hasRoom && (await window.readMore())) found = window.pair(hash, row, same);
        if (found !== true) unpaired[index] = 1;
      }
      await keepFlagged(after, rows, unpaired);
      await window.slide();
    }
    do await window.slide(true);
    while (await window.readMore());
  } finally {
    await window.close();
  }
  for (const hashes of [window.hashes, later]) hashes.requireDistinct();
}

/** The earlier version's rows that a later row can still be paired with. */
class Window {
  readonly hashes: KeyHashes;
  private readonly source: AsyncIterator<StoredRows, unknown>;
  private ahead: Promise<IteratorResult<StoredRows, unknown>> | undefined;
  private readonly batches: Batch[] = [];
  /** The number of each bucket's last row. */
  private readonly buckets = new Float64Array(BUCKETS).fill(NONE);
  private count = 0;
  private bytes = 0;
  private isAtEnd = false;
  /** Where the last key was found. */
  private recent: Batch | undefined;
  private readonly row: { id: string; columns: readonly Column[]; at: number } = { id: "", columns: [], at: 0 };

  constructor(
    private readonly version: Version,
    private readonly budget: number,
  ) {
    this.hashes = new KeyHashes(version.key);
    this.source = version.rows[Symbol.asyncIterator]();
  }

  get hasRoom(): boolean {
    return !this.isAtEnd && this.bytes < this.budget;
  }

  /** Undefined if no row has that hash. Otherwise, whether its row is the same, in which case both are done with. */
  pair(hash: number, later: Parameters<SameRow>[1], same: SameRow): boolean | undefined {
    const { row } = this;
    for (let number = this.buckets[hash % BUCKETS] ?? NONE; ;) {
      const batch = this.batchOf(number);
      if (batch === undefined) return undefined;
      const index = number - batch.first;
      number = batch.chain[index] ?? NONE;
      if (batch.hashes[index] !== hash) continue;
      [this.recent, row.columns, row.at] = [batch, batch.rows.columns, batch.rows.start + index];
      if (batch.unpaired[index] === 0 || !same(row, later)) return false;
      batch.unpaired[index] = 0;
      batch.left--;
      return true;
    }
  }

  async readMore(): Promise<boolean> {
    const next = await (this.ahead ?? this.source.next());
    if (next.done === true) return !(this.isAtEnd = true);
    (this.ahead = this.source.next()).catch(() => undefined);
    const [rows, { buckets, count: first }] = [next.value, this];
    const hashes = this.hashes.of(rows);
    const [{ length }, chain] = [hashes, new Float64Array(hashes.length)];
    for (let index = 0; index < length; index++) {
      const bucket = (hashes[index] ?? 0) % BUCKETS;
      chain[index] = buckets[bucket] ?? NONE;
      buckets[bucket] = first + index;
    }
    const bytes = heldBytes([...rows.columns, rows.addresses]) + chain.byteLength;
    this.batches.push({ rows, first, bytes, hashes, chain, unpaired: new Uint8Array(length).fill(1), left: length });
    [this.count, this.bytes] = [first + length, this.bytes + bytes];
    return true;
  }

  /** Lets go of the oldest rows that are all paired, and of those that lie half a window behind the last key if it is full. */
  async slide(toTheEnd = false): Promise<void> {
    const { batches, recent } = this;
    const passed = batches.slice(0, Math.max(0, recent === undefined ? 0 : batches.indexOf(recent)));
    let behind = this.hasRoom || this.isAtEnd ? 0 : passed.reduce((sum, { bytes }) => sum + bytes, 0);
    for (let oldest = batches[0]; oldest !== undefined; oldest = batches[0]) {
      if (!toTheEnd && oldest.left > 0 && behind <= this.budget / 2) return;
      batches.shift();
      [behind, this.bytes] = [behind - oldest.bytes, this.bytes - oldest.bytes];
      await keepFlagged(this.version, oldest.rows, oldest.unpaired);
    }
  }

  async close(): Promise<void> {
    await this.source.return?.();
  }

  /** Undefined for a row that has left the window. */
  private batchOf(number: number): Batch | undefined {
    const { batches, recent } = this;
    if (number < (batches[0]?.first ?? Infinity)) return undefined;
    if (recent !== undefined && number >= recent.first && number < recent.first + recent.chain.length) return recent;
    let [low, high] = [0, batches.length - 1];
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (item(batches, middle).first <= number) low = middle;
      else high = middle - 1;
    }
    return batches[low];
  }
}

/** 53 bits for each key of one version, so that two keys of ten million seldom share them. */
class KeyHashes {
  private readonly parts: Float64Array[] = [];

  constructor(private readonly key: readonly KeyMember[]) {}

  of({ columns, start, end }: StoredRows): Float64Array {
    const [hashes, { index, steps, type }] = [new Float64Array(end - start), item(this.key, 0)];
    // Making an id would be most of the cost, and these types have the same id exactly when they have the same bytes.
    const isPlain = this.key.length === 1 && steps.length === 0 && (type.kind === "string" || type.kind === "int");
    const column = item(columns, index);
    for (let at = start; at < end; at++) {
      if (isPlain && !isNull(column, at))
        hashes[at - start] = hashOf(column.data, startOf(column, at), startOf(column, at + 1));
      else {
        const id = Buffer.from(entityId(columns, this.key, at) ?? unfit());
        hashes[at - start] = hashOf(id, 0, id.length);
      }
    }
    this.parts.push(hashes);
    return hashes;
  }

  requireDistinct(): void {
    const all = new Float64Array(this.parts.reduce((sum, { length }) => sum + length, 0));
    let at = 0;
    for (const part of this.parts.splice(0)) all.set(part, (at += part.length) - part.length);
    all.sort();
    for (at = 1; at < all.length; at++) if (all[at] === all[at - 1]) unfit();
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

function hashOf(bytes: Uint8Array, start: number, end: number): number {
  let [low, high] = [0x811c9dc5, 0x9747b28c];
  for (let at = start; at < end; at++) {
    const byte = bytes[at] ?? 0;
    low = Math.imul(low ^ byte, 0x01000193);
    high = Math.imul(high ^ byte, 0x5bd1e995);
    high ^= high >>> 15;
  }
  return (high >>> 11) * 2 ** 32 + ((low ^ (low >>> 16)) >>> 0);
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

function unfit(): never {
  throw new GraphfeedError("conflict", "a key is null, or may be repeated");
}
