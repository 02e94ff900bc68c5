/** Finds a row of one version by the hash of its key. It keeps no key, so what it finds must still be compared. */
import type { StoredRows } from "../../connectors/lance/stored-rows.js";
import { GraphfeedError } from "../../feed/errors.js";
import { item } from "../../feed/item.js";
import { isNull, startOf } from "../../feed/values/column.js";
import { entityId, type KeyMember } from "./table-key.js";

export const NOT_FOUND = -1;
const SLOTS_PER_ROW = 1.5;

/** Two numbers for each row: one chooses its slot, and the other tells it from its neighbours there. */
export type KeyHashes = Int32Array;

/** It throws a conflict if a key may be repeated, among the rows that are added or among those that claim them. */
export class KeyTable {
  /** The rows so far. A row's number counts from the first. */
  count = 0;
  /** Pairs of a hash and its row's number plus one, which is negated once the row is claimed, and 0 in a free slot. */
  private readonly slots: Int32Array;

  constructor(private readonly mostRows: number) {
    this.slots = new Int32Array(2 * Math.ceil(SLOTS_PER_ROW * mostRows + 1));
  }

  add(hashes: KeyHashes): void {
    const { slots } = this;
    if (this.count + hashes.length / 2 > this.mostRows) unfit();
    for (let at = 0; at < hashes.length; at += 2) {
      const slot = this.slotOf(hashes, at);
      if (slots[slot + 1] !== 0) unfit();
      slots[slot] = hashes[at + 1] ?? 0;
      slots[slot + 1] = ++this.count;
    }
  }

  /** The number of the row that has the same hash as the one at `index`. Each can be claimed once. */
  claim(hashes: KeyHashes, index: number): number {
    const slot = this.slotOf(hashes, 2 * index);
    const entry = this.slots[slot + 1] ?? 0;
    if (entry < 0) unfit();
    this.slots[slot + 1] = 0 - entry;
    return entry - 1;
  }

  /** The slot that has the hash, or else the free one where it belongs. */
  private slotOf(hashes: KeyHashes, at: number): number {
    const { slots } = this;
    const hash = hashes[at + 1];
    let slot = 2 * Math.floor((((hashes[at] ?? 0) >>> 0) * slots.length) / 2 ** 33);
    while (slots[slot + 1] !== 0 && slots[slot] !== hash) slot = slot + 2 === slots.length ? 0 : slot + 2;
    return slot;
  }
}

/** It throws a conflict for a null key. */
export function keyHashes({ columns, start, end }: StoredRows, key: readonly KeyMember[]): KeyHashes {
  const [hashes, { index, steps, type }] = [new Int32Array(2 * (end - start)), item(key, 0)];
  // Making an id would be most of the cost, and these types have the same id exactly when they have the same bytes.
  const isPlain = key.length === 1 && steps.length === 0 && (type.kind === "string" || type.kind === "int");
  const column = item(columns, index);
  for (let at = start; at < end; at++) {
    if (isPlain && !isNull(column, at))
      putHash(column.data, startOf(column, at), startOf(column, at + 1), hashes, 2 * (at - start));
    else {
      const id = Buffer.from(entityId(columns, key, at) ?? unfit());
      putHash(id, 0, id.length, hashes, 2 * (at - start));
    }
  }
  return hashes;
}

function putHash(bytes: Uint8Array, start: number, end: number, hashes: KeyHashes, place: number): void {
  let low = 0x811c9dc5 | 0;
  let high = 0x9747b28c | 0;
  for (let at = start; at < end; at++) {
    const byte = bytes[at] ?? 0;
    low = Math.imul(low ^ byte, 0x01000193);
    high = Math.imul(high ^ byte, 0x5bd1e995);
    high ^= high >>> 15;
  }
  hashes[place] = Math.imul(low ^ (low >>> 16), 0x85ebca6b);
  hashes[place + 1] = high;
}

function unfit(): never {
  throw new GraphfeedError("conflict", "a key is null, or may be repeated");
}
