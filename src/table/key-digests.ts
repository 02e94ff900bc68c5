/**
 * A checksum of every key, in memory. Asking Lance for a key costs a scan, or with many fragments a file for each. A
 * process that keeps asking builds this instead, once its questions have cost as much as building does. From then on
 * it reads only the keys of new fragments.
 */
import { crc32 } from "node:zlib";
import { unsharedFragments } from "../../connectors/lance/format/fragment-list.js";
import { type Fragment, liveRowsIn } from "../../connectors/lance/format/fragments.js";
import { addressAt } from "../../connectors/lance/stored-rows.js";
import { item } from "../../feed/item.js";
import { fieldStorage } from "./candidates.js";
import { ChecksumRuns } from "./checksum-runs.js";
import { includes, without } from "./offsets.js";
import { deletedRows, deletedRowsIn, PinRows } from "./pin-rows.js";
import { entityId } from "./table-key.js";
import { keyIndexesOf, type TablePin } from "./table-pin.js";
import { keyFieldIds } from "./table-type.js";

/** At eight bytes each. */
const MOST_ROWS = 8 << 20;
/** As measured, in units of the time that digesting one key takes. */
const COST = { query: 4000, fragment: 200, scannedRow: 1 / 8, indexedKey: 250 };
/** Rows are numbered in 32 bits, deleted ones included. */
const MOST_PHYSICAL_ROWS = 2 ** 30;

/** A fragment whose keys have been read. */
interface Digested {
  readonly physicalRows: number;
  readonly storage: string;
  /** The rows that are missing because they were deleted. */
  readonly lacking: Uint32Array;
  /** As the version that was searched last has it. */
  fragment: Fragment;
}

export class KeyDigests {
  private keyFields = "";
  private runs = new ChecksumRuns<Digested>();
  /** The fragments of the version that was searched last. Each is either known, by its id, or was skipped. */
  private fragments: readonly Fragment[] = [];
  private readonly known = new Map<number, Digested>();
  private skipped: readonly Fragment[] = [];
  private basePathsText = "";
  private physicalRows = 0;
  private spent = 0;
  private lastSearch: Promise<unknown> = Promise.resolve();

  /**
   * The offsets by fragment of the live rows that may have one of the ids, leaving out the fragments to `skip`.
   * Undefined when asking Lance is the cheaper way, which depends on whether it may use an index.
   */
  find(
    pin: TablePin,
    ids: ReadonlySet<string>,
    skip: ReadonlySet<number>,
    indexed: boolean,
  ): Promise<Map<number, number[]> | undefined> {
    // Each search moves what is known to its own version, so they take turns.
    const search = this.lastSearch.then(async () =>
      (await this.moveTo(pin, skip, indexed ? ids.size : undefined)) ? this.search(pin, ids, skip) : undefined,
    );
    this.lastSearch = search.catch(() => undefined);
    return search;
  }

  private async search(
    pin: TablePin,
    ids: ReadonlySet<string>,
    skip: ReadonlySet<number>,
  ): Promise<Map<number, number[]>> {
    const found = new Map<number, number[]>();
    for (const [{ fragment }, offsets] of this.runs.find(new Set(Array.from(ids, (id) => crc32(id))))) {
      if (skip.has(fragment.id)) continue;
      const deleted = await deletedRows(pin, fragment);
      const live = offsets.filter((offset) => !includes(deleted, offset));
      if (live.length > 0) found.set(fragment.id, live);
    }
    return found;
  }

  /** Returns false if that is not worth its cost yet. It looks only at the fragments that differ from the last version's. */
  private async moveTo(pin: TablePin, skip: ReadonlySet<number>, indexedKeys: number | undefined): Promise<boolean> {
    const { manifest, type } = pin;
    const { fragments, liveRows } = manifest;
    const keyFields = JSON.stringify([keyFieldIds(type), type.keyMembers.map((key) => [key.steps, key.type])]);
    if (keyFields !== this.keyFields) this.forget(keyFields);
    // The same entry in two manifests may name other files if it lies under a base path.
    const [went, came] =
      manifest.basePathsText === this.basePathsText
        ? unsharedFragments(this.fragments, fragments)
        : [this.fragments, fragments];
    const gone = new Set(went);
    const unknown = [...this.skipped.filter((fragment) => !gone.has(fragment)), ...came].sort((a, b) => a.id - b.id);
    const stale = new Set(went.flatMap(({ id }) => this.known.get(id) ?? []));
    const [missing, skipped]: [Fragment[], Fragment[]] = [[], []];
    const fitting = new Map<Digested, Fragment>();
    for (const fragment of unknown) {
      const known = this.known.get(fragment.id);
      if (known !== undefined && (await stillFits(known, pin, fragment))) fitting.set(known, fragment);
      else (skip.has(fragment.id) ? skipped : missing).push(fragment);
    }
    for (const known of fitting.keys()) stale.delete(known);

    const rows = liveRows - liveRowsIn(skipped);
    const finding = indexedKeys === undefined ? COST.scannedRow * rows : COST.indexedKey * indexedKeys;
    const asking = COST.query + COST.fragment * (fragments.length - skipped.length) + finding;
    const building = COST.fragment * missing.length + liveRowsIn(missing);
    const physicalRows = this.physicalRows + physicalRowsIn(came) - physicalRowsIn(went);
    const fits = rows <= MOST_ROWS && physicalRows <= MOST_PHYSICAL_ROWS;
    if (!fits || building > this.spent + (this.known.size > stale.size ? asking : 0)) {
      this.spent += asking;
      return false;
    }

    // Nothing has changed so far, so a failure to read leaves what is known as it was.
    const digested = await this.digest(pin, missing);
    this.runs.remove(stale);
    for (const { fragment } of stale) this.known.delete(fragment.id);
    for (const [known, fragment] of fitting) known.fragment = fragment;
    for (const known of digested) this.known.set(known.fragment.id, known);
    [this.fragments, this.skipped, this.basePathsText] = [fragments, skipped, manifest.basePathsText];
    [this.physicalRows, this.spent] = [physicalRows, 0];
    return true;
  }

  private async digest(pin: TablePin, fragments: readonly Fragment[]): Promise<Digested[]> {
    if (fragments.length === 0) return [];
    const deleted = await deletedRowsIn(pin, fragments);
    const digested = fragments.map((fragment, index) => ({
      physicalRows: fragment.physicalRows,
      storage: keyStorage(pin, fragment),
      lacking: item(deleted, index),
      fragment,
    }));
    const byId = new Map(digested.map((one) => [one.fragment.id, one]));
    const keys = new PinRows(pin, keyIndexesOf(pin)).selected(fragments.map((fragment) => ({ fragment })));
    await this.runs.add(digested, liveRowsIn(fragments), async (note) => {
      for await (const { columns, addresses, start, end } of keys) {
        for (let at = start; at < end; at++) {
          const { fragment, offset } = addressAt(addresses, at);
          const [member, id] = [byId.get(fragment), entityId(columns, pin.type.keyMembers, at)];
          if (member !== undefined && id !== undefined) note(member, offset, crc32(id));
        }
      }
    });
    return digested;
  }

  private forget(keyFields: string): void {
    [this.keyFields, this.runs] = [keyFields, new ChecksumRuns()];
    [this.fragments, this.skipped, this.physicalRows] = [[], [], 0];
    this.known.clear();
  }
}

function physicalRowsIn(fragments: readonly Fragment[]): number {
  return fragments.reduce((sum, { physicalRows }) => sum + physicalRows, 0);
}

function keyStorage(pin: TablePin, fragment: Fragment): string {
  return `${fragment.physicalRows}\n${fieldStorage(pin.manifest, fragment, keyFieldIds(pin.type))}`;
}

/** A restore, or an earlier version, may have rows that were deleted when the digests were made. */
async function stillFits({ storage, lacking }: Digested, pin: TablePin, fragment: Fragment): Promise<boolean> {
  if (storage !== keyStorage(pin, fragment)) return false;
  return lacking.length === 0 || without(lacking, await deletedRows(pin, fragment)).length === 0;
}
