import { type Fragment, liveRows, liveRowsIn } from "../../connectors/lance/format/fragments.js";
import { type Address, addressAt, pickedRows, type StoredRows } from "../../connectors/lance/stored-rows.js";
import { newerFeatures } from "../../connectors/lance/table-features.js";
import { type FieldTest, VersionReader } from "../../connectors/lance/version-reader.js";
import { badRequest, quote } from "../../feed/errors.js";
import { item } from "../../feed/item.js";
import { expect } from "../../feed/malformed.js";
import { nullColumn, viewOf } from "../../feed/values/column.js";
import { NULL, type ValueType } from "../../feed/values/value-type.js";
import { needsNewerLance } from "./newer-version.js";
import { allBut, includes } from "./offsets.js";
import { readFailure, type TablePin } from "./table-pin.js";

/** Scanning a row costs less than an eighth of fetching it by address, but small fragments are better fetched together. */
const SCAN_SHARE = 8;
const SCAN_LEAST_ROWS = 512;
const PENDING_ROWS = 8192;
/** Reading without Lance holds up the process, for as much as a read of the disk for each cell. */
const DIRECT_CELLS = 16_384;

/** Live rows of one fragment. Without `offsets`, all of them. */
export interface Selection {
  readonly fragment: Fragment;
  readonly offsets?: Uint32Array;
}

export function rowsIn(selections: readonly Selection[]): number {
  return selections.reduce((sum, { fragment, offsets }) => sum + (offsets?.length ?? liveRows(fragment)), 0);
}

export async function deletedRows(pin: TablePin, fragment: Fragment): Promise<Uint32Array> {
  try {
    return await pin.handles.folder.deleted(pin.manifest, fragment);
  } catch (error) {
    throw readFailure(pin, error);
  }
}

/** For each of the fragments. On S3 their files are requested together. */
export async function deletedRowsIn(pin: TablePin, fragments: readonly Fragment[]): Promise<Uint32Array[]> {
  try {
    return await pin.handles.folder.deletedIn(pin.manifest, fragments);
  } catch (error) {
    throw readFailure(pin, error);
  }
}

/** Some columns of one version. Each comes at its property's position, with null columns for those that are not read. */
export class PinRows {
  readonly types: readonly ValueType[];
  private readonly reader: VersionReader;
  private readonly leafCount: number;
  /** For each property that is read, its position among those. */
  private readonly wanted: ReadonlyMap<number, number>;

  constructor(
    readonly pin: TablePin,
    wanted: Iterable<number>,
  ) {
    const { type, handles, manifest } = pin;
    this.wanted = new Map([...new Set(wanted)].map((index, position) => [index, position]));
    const columns = [...this.wanted.keys()].map((index) => {
      const column = item(type.columns, index);
      if (column.type !== undefined) return { ...column, type: column.type };
      const advice = type.keyIndexes?.includes(index)
        ? "choose another key"
        : `exclude ${quote(`${type.name}.${column.name}`)}`;
      throw badRequest(`column ${quote(column.name)} cannot be read, because its type is not supported; ${advice}`, {
        reason: "unsupported_type",
      });
    });
    this.types = type.properties.map((property, index) => (this.wanted.has(index) ? property.type : NULL));
    this.leafCount = columns.reduce((sum, { leaves }) => sum + (leaves?.length ?? 1), 0);
    this.reader = new VersionReader(handles, manifest, columns);
  }

  /** As Lance scans it, whatever the manifest seems to say. */
  all(): AsyncGenerator<StoredRows> {
    return this.placed(this.reader.scan());
  }

  matching(tests: readonly FieldTest[], usesIndex: boolean): AsyncGenerator<StoredRows> {
    return this.placed(this.reader.matching(tests, usesIndex));
  }

  /** Exactly these rows in this order, or a failure. */
  selected(selections: readonly Selection[]): AsyncGenerator<StoredRows> {
    return this.placed(this.select(selections));
  }

  /** An estimate of the whole version, which reads no rows. */
  size(): { readonly rows: number; readonly rowBytes: number } {
    try {
      return { rows: this.pin.manifest.liveRows, rowBytes: this.reader.meanRowBytes() };
    } catch (error) {
      throw this.failure(error);
    }
  }

  count(): Promise<number> {
    return this.reader.count().catch((error: unknown) => {
      throw this.failure(error);
    });
  }

  private async *select(selections: readonly Selection[]): AsyncGenerator<StoredRows> {
    const direct = await this.direct(selections);
    if (direct !== undefined) {
      yield direct;
      return;
    }
    let pending: Address[] = [];
    for (const { fragment, offsets: chosen } of selections) {
      const offsets = chosen ?? allBut(fragment.physicalRows, await deletedRows(this.pin, fragment));
      const ownQuery = selections.length === 1 || offsets.length >= SCAN_LEAST_ROWS;
      const scans = ownQuery && offsets.length * SCAN_SHARE >= liveRows(fragment);
      if (scans || pending.length >= PENDING_ROWS) {
        yield* this.take(pending);
        pending = [];
      }
      if (scans) yield* this.scan(fragment, offsets);
      else for (const offset of offsets) pending.push({ fragment: fragment.id, offset });
    }
    yield* this.take(pending);
  }

  private async direct(selections: readonly Selection[]): Promise<StoredRows | undefined> {
    const cells = rowsIn(selections) * Math.max(1, this.leafCount);
    if (cells === 0 || cells > DIRECT_CELLS) return undefined;
    const parts = [];
    const deletions = await deletedRowsIn(
      this.pin,
      selections.map(({ fragment }) => fragment),
    );
    for (const [index, { fragment, offsets }] of selections.entries()) {
      const deleted = item(deletions, index);
      if (offsets?.some((offset) => offset >= fragment.physicalRows || includes(deleted, offset))) return undefined;
      parts.push({ fragment, offsets: offsets ?? allBut(fragment.physicalRows, deleted) });
    }
    return this.reader.direct(parts);
  }

  private async *take(addresses: readonly Address[]): AsyncGenerator<StoredRows> {
    if (addresses.length === 0) return;
    let taken = 0;
    for await (const rows of this.reader.take(addresses)) {
      for (let at = rows.start; at < rows.end; at++) {
        const [found, wanted] = [addressAt(rows.addresses, at), addresses[taken++]];
        expect(
          found.fragment === wanted?.fragment && found.offset === wanted.offset,
          "Lance gave another row than was asked for",
        );
      }
      yield rows;
    }
    expect(taken === addresses.length, "Lance lacks a row that the manifest has");
  }

  private async *scan(fragment: Fragment, offsets: Uint32Array): AsyncGenerator<StoredRows> {
    const before = this.pin.manifest.fragments.filter(({ id }) => id < fragment.id);
    let taken = 0;
    for await (const rows of this.reader.scan(liveRowsIn(before), liveRows(fragment))) {
      const runs = runsAt(rows, fragment, offsets.subarray(taken));
      taken += runs.reduce((sum, { start, end }) => sum + end - start, 0);
      if (runs.length > 0) yield pickedRows(rows, runs);
    }
    expect(taken === offsets.length, "Lance lacks a row that the manifest has");
  }

  private failure(error: unknown): unknown {
    const failure = readFailure(this.pin, error);
    const features = newerFeatures(this.pin.manifest, error);
    return features.length === 0 ? failure : needsNewerLance(this.pin, features);
  }

  private async *placed(stream: AsyncIterable<StoredRows>): AsyncGenerator<StoredRows> {
    let read: StoredRows["columns"] | undefined;
    let columns: StoredRows["columns"] = [];
    try {
      for await (const rows of stream) {
        if (rows.columns !== read) {
          const unread = nullColumn(NULL, rows.addresses.length);
          columns = this.types.map((_, index) => rows.columns[this.wanted.get(index) ?? -1] ?? unread);
          read = rows.columns;
        }
        yield { ...rows, columns };
      }
    } catch (error) {
      throw this.failure(error);
    }
  }
}

/** The runs of scanned rows that have the first few of these offsets. */
function runsAt(rows: StoredRows, { id }: Fragment, offsets: Uint32Array): { start: number; end: number }[] {
  const addresses = viewOf(rows.addresses.data);
  const runs = [];
  let last = { start: -1, end: -1 };
  for (let at = rows.start, taken = 0; at < rows.end; at++) {
    expect(addresses.getUint32(8 * at + 4, true) === id, "Lance counts rows otherwise than the manifest");
    if (taken === offsets.length || addresses.getUint32(8 * at, true) !== offsets[taken]) continue;
    taken++;
    if (last.end === at) last.end++;
    else runs.push((last = { start: at, end: at + 1 }));
  }
  return runs;
}
