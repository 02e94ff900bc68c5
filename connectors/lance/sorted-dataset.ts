/**
 * Look-ups without Lance in a dataset that has no deletions, and whose rows are in the order of the UTF-8 bytes of a
 * unique string key. A position counts rows from the dataset's first. Undefined always means: let Lance scan instead.
 */
import { item } from "../../feed/item.js";
import { expect, Malformed } from "../../feed/malformed.js";
import { ColumnBuilder } from "../../feed/values/column-builder.js";
import type { Column } from "../../feed/values/column.js";
import { BYTE, sameType, STRING, type StructField, type ValueType } from "../../feed/values/value-type.js";
import { addressesAt, indexFolder, type IndexRange, rangesOf } from "./btree-index.js";
import { type DatasetFiles, Suspect } from "./dataset-files.js";
import { declining } from "./declines.js";
import { placeOf, readDirectly, shapesOf, type TypedColumn } from "./direct-rows.js";
import type { LanceColumn } from "./format/columns.js";
import type { DataFile, Fragment } from "./format/fragments.js";
import { Manifest } from "./format/manifest.js";
import { withDataFile } from "./format/pages/data-file.js";
import { gathering } from "./format/pages/file-source.js";
import { KeySearch } from "./format/pages/key-search.js";
import { lastAtMost } from "./format/pages/page.js";
import { manifestName } from "./version-index.js";

export const ABSENT = -1;

/** If the key is there, it is at a position from `start` up to, but not at, `end`. */
export interface KeyWindow {
  readonly key: string;
  readonly start: number;
  readonly end: number;
}

/** Its methods that read must be called during the files' `reading`. */
export class SortedDataset {
  readonly rows: number;
  /** Each fragment's first position. */
  private readonly starts: number[] = [];
  private readonly columns: ReadonlyMap<string, LanceColumn>;

  /** Only the manifest is read, so a data file that is gone shows when it is needed. */
  static async open(files: DatasetFiles, version: number): Promise<SortedDataset> {
    const name = `_versions/${manifestName(version)}`;
    const bytes = await files.whole(name);
    try {
      const manifest = Manifest.read(bytes);
      const plain = ({ id, deletions, files: [file, ...more] }: Fragment, index: number): boolean =>
        id === index && deletions === undefined && file !== undefined && file.base === undefined && more.length === 0;
      expect(
        manifest.version === version && !manifest.opaque && manifest.fragments.every(plain),
        "a manifest is not of a dataset that was written once",
      );
      return new SortedDataset(files, name, manifest);
    } catch (error) {
      throw error instanceof Malformed ? new Suspect([name], error.message) : error;
    }
  }

  private constructor(
    private readonly files: DatasetFiles,
    readonly manifestFile: string,
    private readonly manifest: Manifest,
  ) {
    this.columns = new Map(manifest.columns.map((column) => [column.name, column]));
    this.rows = 0;
    for (const { physicalRows } of manifest.fragments) {
      this.starts.push(this.rows);
      this.rows += physicalRows;
    }
  }

  /** The names of the files that hold these positions. */
  dataFiles(start: number, end: number): string[] {
    return this.fragmentsOf(start, end).flatMap((at) => item(this.manifest.fragments, at).files.map(nameOf));
  }

  /** Each key's position, or `ABSENT`. Every fragment that a window touches is searched. */
  find(keyColumn: string, windows: readonly KeyWindow[]): number[] | undefined {
    const asked = new Map<number, number[]>();
    windows.forEach(({ key, start, end }, index) => {
      // Half of a surrogate pair has no UTF-8, and would be taken for U+FFFD.
      if (!key.isWellFormed()) return;
      for (const at of this.fragmentsOf(start, end))
        if (asked.get(at)?.push(index) === undefined) asked.set(at, [index]);
    });
    return declining(() => {
      const keys = this.typed({ name: keyColumn, type: STRING });
      const positions = windows.map(() => ABSENT);
      gathering(asked, ([at, indexes]) => {
        const [fragment, first] = [item(this.manifest.fragments, at), item(this.starts, at)];
        const [place, shape, rows] = [placeOf(fragment, keys), shapesOf(keys)?.[0], fragment.physicalRows];
        expect(place !== undefined && shape !== undefined, "a fragment has no keys");
        withDataFile({ source: this.files.source(nameOf(place.file)), rows, bytes: place.file.bytes }, (open) => {
          const search = new KeySearch(open(item(place.indexes, 0), shape));
          gathering(indexes, (index) => {
            const { key, start, end } = item(windows, index);
            const row = search.find(key, Math.max(0, start - first), Math.min(rows, end - first));
            if (row !== undefined) positions[index] = first + row;
          });
        });
      });
      return positions;
    });
  }

  /** A row for each position, in their order. */
  take(positions: readonly number[], fields: readonly StructField[]): Map<string, Column> | undefined {
    const rising = positions.every((position, index) => position >= (positions[index - 1] ?? 0));
    const sorted = rising ? positions : positions.toSorted((a, b) => a - b);
    const parts: { fragment: Fragment; offsets: number[] }[] = [];
    for (const position of sorted) {
      const { fragment, offset } = this.locate(position);
      const last = parts.at(-1);
      if (last?.fragment === fragment) last.offsets.push(offset);
      else parts.push({ fragment, offsets: [offset] });
    }
    const columns = declining(() => fields.map((field) => this.typed(field)));
    const read = columns && readDirectly(parts, columns, (file) => this.files.source(nameOf(file)));
    return (
      read &&
      new Map(
        fields.map(({ name, type }, index) => {
          const column = withType(item(read, index), type);
          if (rising) return [name, column];
          const builder = new ColumnBuilder(type);
          for (const position of positions) builder.copy(column, lastAtMost(sorted, position));
          return [name, builder.finish()];
        }),
      )
    );
  }

  /** Where a column's index lists the rows that hold these keys. */
  indexRanges(column: string, keys: readonly string[]): IndexRange[] | undefined {
    return declining(() => rangesOf(this.files, this.indexOn(column), this.rows, keys));
  }

  /** The positions that those parts of the index list, in rising order. */
  indexed(column: string, ranges: readonly IndexRange[]): number[] {
    const folder = this.indexOn(column);
    const positions = declining(() =>
      addressesAt(this.files, folder, this.rows, ranges).map(({ fragment, offset }) => {
        expect(offset < item(this.manifest.fragments, fragment).physicalRows, "an index lists a row that is not there");
        return item(this.starts, fragment) + offset;
      }),
    );
    if (positions === undefined) throw new Suspect([this.manifestFile], "an index cannot be read");
    return positions.sort((a, b) => a - b);
  }

  private indexOn(column: string): string {
    return indexFolder(this.manifest, this.typed({ name: column, type: STRING }).id);
  }

  private fragmentsOf(start: number, end: number): number[] {
    const found: number[] = [];
    for (let at = lastAtMost(this.starts, start); (this.starts[at] ?? Infinity) < end; at++) found.push(at);
    return found;
  }

  private locate(position: number): { fragment: Fragment; offset: number } {
    if (!Number.isInteger(position) || position < 0 || position >= this.rows)
      throw new RangeError(`a dataset of ${this.rows} rows has no position ${position}`);
    const at = lastAtMost(this.starts, position);
    return { fragment: item(this.manifest.fragments, at), offset: position - item(this.starts, at) };
  }

  /** Every fragment has every column, so one that seems to be absent must not pass for null. */
  private typed({ name, type }: StructField): TypedColumn {
    const column = this.columns.get(name);
    const stored = column?.type;
    expect(column !== undefined && stored !== undefined && storesAs(type, stored), "a dataset has no such column");
    return { ...column, type: stored, required: true };
  }
}

function nameOf({ folder, name }: DataFile): string {
  return `${folder}/${name}`;
}

/** A Bool is stored as a byte, and a vector as a list of any length. */
function storesAs(type: ValueType, stored: ValueType): boolean {
  if (type.kind === "list") return stored.kind === "list" && stored.size === undefined && storesAs(type.of, stored.of);
  return sameType(stored, type) || (type.kind === "bool" && sameType(stored, BYTE));
}

function withType(column: Column, type: ValueType): Column {
  const children = type.kind === "list" ? [withType(item(column.children, 0), type.of)] : [];
  return { ...column, type, children };
}
