/** Reads the rows of one version of a table through Lance, in windows of bounded size, or a few without it. */
import type { Query } from "@lancedb/lancedb";
import { item } from "../../feed/item.js";
import { expect } from "../../feed/malformed.js";
import { bytesOf, type Column } from "../../feed/values/column.js";
import { childTypes, type ValueType, widthOf } from "../../feed/values/value-type.js";
import { isS3 } from "../objects/s3-address.js";
import { blobPlaceType, type BlobReader, withBlobs } from "./blobs.js";
import { readDirectly, type TypedColumn } from "./direct-rows.js";
import type { LanceColumn } from "./format/columns.js";
import { type DataFile, type Fragment, liveRows } from "./format/fragments.js";
import type { Manifest } from "./format/manifest.js";
import { batchesOf } from "./native-calls.js";
import { wholeProjection } from "./projection.js";
import { readRemotely } from "./remote-files.js";
import { atAddresses, holdsLiteral, quotedName, withoutIndex } from "./sql.js";
import { type Address, ADDRESS_TYPE, addressColumn, type FragmentRows, type StoredRows } from "./stored-rows.js";
import type { TableHandles } from "./table-handles.js";

const WINDOW_BYTES = 8 << 20;
const WINDOW_ROWS = 65_536;
const TAKE_ROWS = 1024;
/** In a file with fewer rows, its own metadata would pass for their size. */
const SAMPLE_ROWS = 64;
/** A file tells only the mean size of its rows. This bounds what a run of large ones takes at once. */
const BATCH_ROWS = 512;
/** For rows that both their files and an earlier window show to be so small that a batch's own cost is most of theirs. */
const SMALL_ROWS_IN_BATCH = 2048;

/** A column, or the field that the `nested` names lead to, holds one of some SQL literals. */
export interface FieldTest {
  readonly column: LanceColumn;
  readonly nested: readonly string[];
  readonly literals: readonly string[];
}

export class VersionReader {
  /** The size of a row: at first by its types, then as seen. */
  private rowBytes: number;
  /** What the types of all the table's columns give a row. Undefined when those that are read have no other size. */
  private readonly leastStored: number | undefined;

  constructor(
    private readonly handles: TableHandles,
    private readonly manifest: Manifest,
    private readonly columns: readonly TypedColumn[],
  ) {
    this.rowBytes = columns.reduce((sum, { type }) => sum + leastBytes(type), 8);
    const varies = columns.some(({ type }) => variesInSize(type));
    this.leastStored = varies
      ? manifest.columns.reduce((sum, { type }) => sum + (type ? leastBytes(type) : 0), 0)
      : undefined;
  }

  /** `count` live rows, from the one at `start` in the order of a scan. It ends early at the end of the table. */
  async *scan(start = 0, count = Infinity): AsyncGenerator<StoredRows> {
    for (let done = 0; done < count;) {
      const rows = Math.min(count - done, this.windowAt(start + done));
      const wanted = done + rows;
      const batchRows = done > 0 && rows === WINDOW_ROWS ? SMALL_ROWS_IN_BATCH : BATCH_ROWS;
      for await (const batch of this.read((query) => query.offset(start + done).limit(rows), batchRows)) {
        done += batch.end - batch.start;
        yield batch;
      }
      if (done < wanted) return;
    }
  }

  /** The live ones of these rows. */
  async *take(addresses: readonly Address[]): AsyncGenerator<StoredRows> {
    const ids = new Set(addresses.map(({ fragment }) => fragment));
    const fragments = this.manifest.fragments.filter(({ id }) => ids.has(id));
    const stored = fragments.reduce((most, fragment) => Math.max(most, this.storedRowBytes(fragment)), 0);
    for (let start = 0; start < addresses.length;) {
      const part = addresses.slice(start, (start += this.rowsIn(TAKE_ROWS, stored)));
      yield* this.read((query) => query.where(atAddresses(part)));
    }
  }

  /** These rows, which must be live, straight from their files. Undefined when Lance has to read them. */
  async direct(parts: readonly FragmentRows[]): Promise<StoredRows | undefined> {
    const { manifest } = this;
    const { folder } = this.handles;
    if (manifest.opaque) return undefined;
    const pathOf = (file: DataFile): string => folder.pathOf(manifest, file);
    const columns = isS3(folder.root)
      ? await readRemotely((sourceOf) => readDirectly(parts, this.columns, (file) => sourceOf(file, pathOf(file))))
      : readDirectly(parts, this.columns, pathOf);
    if (columns === undefined) return undefined;
    // A table that is made again may have other files under the same names, if they were imported.
    if ((await folder.manifest(manifest.version))?.fingerprint !== manifest.fingerprint) return undefined;
    const addresses = addressColumn(parts);
    return { columns, addresses, start: 0, end: addresses.length };
  }

  /** Every row that passes all of the tests. */
  matching(tests: readonly FieldTest[], usesIndex: boolean): AsyncGenerator<StoredRows> {
    const filters = tests.map(({ column, nested, literals }) => holdsLiteral([column.queryName, ...nested], literals));
    const filter = (usesIndex ? filters : filters.map(withoutIndex)).join(" AND ");
    return this.read((query) => query.where(filter), WINDOW_ROWS, usesIndex);
  }

  /** An estimate, from the types and from the files of the first and the last fragment. */
  meanRowBytes(): number {
    const { fragments } = this.manifest;
    const ends = [...fragments.slice(0, 1), ...fragments.slice(-1)].filter(
      ({ physicalRows }) => physicalRows >= SAMPLE_ROWS,
    );
    return this.rowBytes + Math.max(0, ...ends.map((fragment) => this.storedRowBytes(fragment)));
  }

  async count(): Promise<number> {
    return (await this.handles.open(this.manifest)).countRows();
  }

  private rowsIn(most: number, rowBytes = 0): number {
    return Math.max(1, Math.min(most, Math.floor(WINDOW_BYTES / Math.max(rowBytes, this.rowBytes))));
  }

  /** As many rows as fill a window, going by each fragment's own files. */
  private windowAt(position: number): number {
    let [skipped, rows, bytes] = [0, 0, 0];
    for (const fragment of this.manifest.fragments) {
      const ahead = Math.min(liveRows(fragment), (skipped += liveRows(fragment)) - position);
      if (ahead <= 0) continue;
      const rowBytes = Math.max(this.rowBytes, this.storedRowBytes(fragment));
      const fitting = Math.floor((WINDOW_BYTES - bytes) / rowBytes);
      if (fitting < ahead) return Math.max(1, Math.min(WINDOW_ROWS, rows + fitting));
      rows += ahead;
      bytes += ahead * rowBytes;
    }
    return this.rowsIn(Math.min(WINDOW_ROWS, rows + BATCH_ROWS));
  }

  private storedRowBytes({ files, physicalRows }: Fragment): number {
    if (this.leastStored === undefined) return 0;
    return files.reduce((sum, file) => sum + file.bytes, 0) / (physicalRows || 1) - this.leastStored;
  }

  private async *read(
    narrow: (query: Query) => Query,
    batchRows = BATCH_ROWS,
    usesIndex = false,
  ): AsyncGenerator<StoredRows> {
    const { columns, manifest, handles } = this;
    const table = await handles.open(manifest, usesIndex);
    const whole = wholeProjection(manifest, columns);
    const asked = whole ?? columns;
    const positions = new Map(asked.map(({ name }, index) => [name, index]));
    const names = [...(whole ? ["*"] : columns.map(({ queryName }) => quotedName(queryName))), "_rowaddr"];
    const types = [...asked.map((column) => blobPlaceType(column) ?? column.type), ADDRESS_TYPE];
    const managesBlobs = columns.some(({ blob }) => blob === "managed");
    if (managesBlobs) {
      names.push("_rowid");
      types.push(ADDRESS_TYPE);
    }
    const blobs: BlobReader = { table, folder: handles.folder, manifest, columns };
    // Rows that wait in a write-ahead log belong to no version yet.
    const query = narrow(table.query().select(names).useLsm(false));
    const maxRows = this.rowsIn(this.leastStored === undefined ? WINDOW_ROWS : batchRows);
    for await (const read of batchesOf(query, maxRows, types)) {
      const addresses = item(read, asked.length);
      expect(
        read.every(({ length }) => length === addresses.length),
        "Lance's answer has columns of different lengths",
      );
      this.note(read, addresses.length);
      const wanted = columns.map(({ name }) => item(read, positions.get(name) ?? -1));
      const rows = { columns: wanted, addresses, start: 0, end: addresses.length };
      if (columns.some(({ blob }) => blob !== undefined)) yield* withBlobs(blobs, rows, read[asked.length + 1]);
      else yield rows;
    }
  }

  private note(columns: readonly Column[], rows: number): void {
    if (rows === 0) return;
    const seen = columns.reduce((sum, column) => sum + bytesOf(column), 0) / rows;
    this.rowBytes = Math.max(seen, this.rowBytes / 2);
  }
}

function leastBytes(type: ValueType): number {
  const nested = childTypes(type).reduce((sum, child) => sum + leastBytes(child), 0);
  return widthOf(type) || 4 + nested * (type.kind === "list" ? (type.size ?? 1) : 1);
}

function variesInSize(type: ValueType): boolean {
  const fixed = widthOf(type) > 0 || type.kind === "struct" || (type.kind === "list" && type.size !== undefined);
  return !fixed || childTypes(type).some(variesInSize);
}
