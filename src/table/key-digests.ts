/**
 * A checksum of every key, in memory. Asking Lance for a key costs a scan, or with many fragments a file for each. A
 * process that keeps asking builds this instead, once its questions have cost as much as building does. From then on
 * it reads only the keys of new fragments.
 */
import { crc32 } from "node:zlib";
import { type Fragment, liveRows, liveRowsIn } from "../../connectors/lance/format/fragments.js";
import { addressAt } from "../../connectors/lance/stored-rows.js";
import { item } from "../../feed/item.js";
import { fieldStorage } from "./candidates.js";
import { includes, without } from "./offsets.js";
import { deletedRows, PinRows } from "./pin-rows.js";
import { entityId } from "./table-key.js";
import { keyIndexesOf, type TablePin } from "./table-pin.js";
import { keyFieldIds } from "./table-type.js";

/** At eight bytes each. */
const MOST_ROWS = 8 << 20;
/** As measured, in units of the time that digesting one key takes. */
const COST = { query: 4000, fragment: 200, scannedRow: 1 / 8, indexedKey: 250 };
const SIEVE_SIZE = 1 << 15;
/** One binary search costs as much as passing this many checksums through the sieve. */
const ROWS_PER_SEARCH = 32;

interface Digests {
  readonly storage: string;
  /** Pairs of an offset and its key's checksum, in the order of the checksums. */
  readonly pairs: Uint32Array;
  /** The rows that are missing because they were deleted, and the last fragment seen to have them all deleted. */
  readonly lacking: Uint32Array;
  fits: Fragment;
}

export class KeyDigests {
  private known = new Map<number, Digests>();
  private keyFields = "";
  private spent = 0;

  /**
   * The offsets by fragment of the live rows that may have one of the ids, leaving out the fragments to `skip`.
   * Undefined when asking Lance is the cheaper way, which depends on whether it may use an index.
   */
  async find(
    pin: TablePin,
    ids: ReadonlySet<string>,
    skip: ReadonlySet<number>,
    indexed: boolean,
  ): Promise<Map<number, number[]> | undefined> {
    const keyFields = JSON.stringify([
      keyFieldIds(pin.type),
      pin.type.keyMembers.map(({ steps, type }) => [steps, type]),
    ]);
    const fragments = pin.manifest.fragments.filter(({ id }) => !skip.has(id));
    const digests = new Map<number, Digests>();
    const missing: Fragment[] = [];
    for (const fragment of fragments) {
      const known = keyFields === this.keyFields ? this.known.get(fragment.id) : undefined;
      // Nearly all are the very same fragment, and an `await` for each would cost more than the rest of this loop.
      if (known !== undefined && (known.fits === fragment || (await stillFits(known, pin, fragment))))
        digests.set(fragment.id, known);
      else missing.push(fragment);
    }

    const rows = liveRowsIn(fragments);
    const asking =
      COST.query + COST.fragment * fragments.length + (indexed ? COST.indexedKey * ids.size : COST.scannedRow * rows);
    const building = COST.fragment * missing.length + liveRowsIn(missing);
    if (rows > MOST_ROWS || building > this.spent + (digests.size > 0 ? asking : 0)) {
      this.spent += asking;
      return undefined;
    }
    this.spent = 0;
    await build(pin, missing, digests);
    [this.known, this.keyFields] = [digests, keyFields];

    const wanted = new Set([...ids].map((id) => crc32(id)));
    const sieve = new Uint8Array(SIEVE_SIZE);
    for (const checksum of wanted) sieve[checksum % SIEVE_SIZE] = 1;
    const found = new Map<number, number[]>();
    for (const fragment of fragments) {
      const offsets = offsetsIn(digests.get(fragment.id)?.pairs ?? new Uint32Array(), wanted, sieve);
      if (offsets.length === 0) continue;
      const deleted = await deletedRows(pin, fragment);
      const live = offsets.filter((offset) => !includes(deleted, offset));
      if (live.length > 0) found.set(fragment.id, live);
    }
    return found;
  }
}

function keyStorage(pin: TablePin, fragment: Fragment): string {
  return `${fragment.physicalRows}\n${fieldStorage(pin.manifest, fragment, keyFieldIds(pin.type))}`;
}

/** A restore, or an earlier version, may have rows that were deleted when the digests were made. */
async function stillFits(digests: Digests, pin: TablePin, fragment: Fragment): Promise<boolean> {
  if (
    digests.storage !== keyStorage(pin, fragment) ||
    without(digests.lacking, await deletedRows(pin, fragment)).length > 0
  )
    return false;
  digests.fits = fragment;
  return true;
}

async function build(pin: TablePin, fragments: readonly Fragment[], digests: Map<number, Digests>): Promise<void> {
  const keyIndexes = keyIndexesOf(pin);
  const filling = new Map(
    fragments.map((fragment) => [fragment.id, { pairs: new Uint32Array(2 * liveRows(fragment)), used: 0 }]),
  );
  for await (const { columns, addresses, start, end } of new PinRows(pin, keyIndexes).selected(
    fragments.map((fragment) => ({ fragment })),
  )) {
    for (let at = start; at < end; at++) {
      const { fragment, offset } = addressAt(addresses, at);
      const [target, id] = [filling.get(fragment), entityId(columns, pin.type.keyMembers, at)];
      if (target === undefined || id === undefined) continue;
      target.pairs[target.used++] = offset;
      target.pairs[target.used++] = crc32(id);
    }
  }
  for (const fragment of fragments) {
    const { pairs, used } = filling.get(fragment.id) ?? { pairs: new Uint32Array(), used: 0 };
    new BigUint64Array(pairs.buffer, 0, used / 2).sort();
    digests.set(fragment.id, {
      storage: keyStorage(pin, fragment),
      pairs: pairs.subarray(0, used),
      lacking: await deletedRows(pin, fragment),
      fits: fragment,
    });
  }
}

/** `sieve` has a 1 for the remainder of each wanted checksum. */
function offsetsIn(pairs: Uint32Array, wanted: ReadonlySet<number>, sieve: Uint8Array): number[] {
  const count = pairs.length / 2;
  const checksumAt = (index: number): number => pairs[2 * index + 1] ?? -1;
  const offsets: number[] = [];
  if (count <= ROWS_PER_SEARCH * wanted.size) {
    for (let at = 0; at < pairs.length; at += 2) {
      const checksum = pairs[at + 1] ?? 0;
      if (sieve[checksum & (SIEVE_SIZE - 1)] === 1 && wanted.has(checksum)) offsets.push(item(pairs, at));
    }
    return offsets;
  }
  for (const checksum of wanted) {
    let [low, high] = [0, count];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (checksumAt(middle) < checksum) low = middle + 1;
      else high = middle;
    }
    for (; checksumAt(low) === checksum; low++) offsets.push(item(pairs, 2 * low));
  }
  return offsets;
}
