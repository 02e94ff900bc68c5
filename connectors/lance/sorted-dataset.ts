/**
 * Look-ups without Lance in a local dataset that has no deletions, and whose rows are in the order of the UTF-8 bytes
 * of a unique string key. A position counts rows from the dataset's first. Undefined always means: ask Lance.
 */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { item } from "../../feed/item.js";
import { memo } from "../../feed/memo.js";
import { ColumnBuilder } from "../../feed/values/column-builder.js";
import type { Column } from "../../feed/values/column.js";
import { BYTE, sameType, STRING, type StructField } from "../../feed/values/value-type.js";
import { declining, placeOf, readDirectly, shapeOf, type TypedColumn } from "./direct-rows.js";
import type { DataFile, Fragment } from "./format/fragments.js";
import { expect } from "./format/malformed.js";
import { Manifest } from "./format/manifest.js";
import type { ColumnCursor } from "./format/pages/column-pages.js";
import { withDataFile } from "./format/pages/data-file.js";
import { KeySearch } from "./format/pages/key-search.js";
import { Cell, lastAtMost } from "./format/pages/page.js";
import type { Address } from "./stored-rows.js";
import { manifestName, oldManifestName } from "./version-index.js";

export const ABSENT = -1;

/** If the key is there, it is at a position from `start` up to, but not at, `end`. */
export interface KeyWindow {
  readonly key: string;
  readonly start: number;
  readonly end: number;
}

export class SortedDataset {
  readonly rows: number;
  /** Each fragment's first position. */
  private readonly starts: number[] = [];
  private readonly pathOf: (file: DataFile) => string;

  /** `folder` is the dataset's own. Only the manifest is read, so a data file that is gone shows when it is needed. */
  static open(folder: string, version: number, keyColumn: string): SortedDataset | undefined {
    return declining(() => {
      const named = (name: string): Buffer => readFileSync(join(folder, "_versions", name));
      const manifest = Manifest.read(declining(() => named(manifestName(version))) ?? named(oldManifestName(version)));
      const plain = ({ deletions, files }: Fragment): boolean =>
        deletions === undefined && files.every(({ base }) => base === undefined);
      const key = typed(manifest, { name: keyColumn, type: STRING });
      return manifest.version === version && !manifest.opaque && manifest.fragments.every(plain) && shapeOf(key)
        ? new SortedDataset(folder, manifest, key)
        : undefined;
    });
  }

  private constructor(
    folder: string,
    private readonly manifest: Manifest,
    private readonly key: TypedColumn,
  ) {
    const data = join(folder, "data");
    this.pathOf = ({ name }) => `${data}/${name}`;
    this.rows = 0;
    for (const { physicalRows } of manifest.fragments) {
      this.starts.push(this.rows);
      this.rows += physicalRows;
    }
  }

  /** Whether `find` can read every page and chunk of the key. */
  readsKeys(): boolean {
    const cell = new Cell();
    const reads = (fragment: Fragment): boolean =>
      this.withKeys(fragment, (cursor) => {
        for (let row = 0; row < fragment.physicalRows; row = cursor.chunkEnd(row))
          if (!cursor.read(row, cell)) return false;
        return true;
      });
    return declining(() => this.manifest.fragments.every(reads)) ?? false;
  }

  /** Each key's position, or `ABSENT`. Every fragment that a window touches is searched. */
  find(windows: readonly KeyWindow[]): number[] | undefined {
    const { starts, manifest } = this;
    const asked = new Map<number, number[]>();
    windows.forEach(({ key, start, end }, index) => {
      // Half of a surrogate pair has no UTF-8, and would be taken for U+FFFD.
      if (!key.isWellFormed()) return;
      for (let at = lastAtMost(starts, start); (starts[at] ?? Infinity) < end; at++)
        if (asked.get(at)?.push(index) === undefined) asked.set(at, [index]);
    });
    return declining(() => {
      const positions = windows.map(() => ABSENT);
      for (const [at, indexes] of asked) {
        const [fragment, first] = [item(manifest.fragments, at), item(starts, at)];
        this.withKeys(fragment, (cursor) => {
          const search = new KeySearch(cursor);
          for (const index of indexes) {
            const { key, start, end } = item(windows, index);
            const row = search.find(key, Math.max(0, start - first), Math.min(fragment.physicalRows, end - first));
            if (row !== undefined) positions[index] = first + row;
          }
        });
      }
      return positions;
    });
  }

  /** A row for each position, in their order. A Bool may be stored as a byte. */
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
    const columns = declining(() => fields.map((field) => typed(this.manifest, field)));
    const read = columns && readDirectly(parts, columns, this.pathOf);
    return (
      read &&
      new Map(
        fields.map(({ name, type }, index) => {
          const column = { ...item(read, index), type };
          if (rising) return [name, column];
          const builder = new ColumnBuilder(type);
          for (const position of positions) builder.copy(column, lastAtMost(sorted, position));
          return [name, builder.finish()];
        }),
      )
    );
  }

  addresses(positions: readonly number[]): Address[] {
    return positions.map((position) => {
      const { fragment, offset } = this.locate(position);
      return { fragment: fragment.id, offset };
    });
  }

  private locate(position: number): { fragment: Fragment; offset: number } {
    if (!Number.isInteger(position) || position < 0 || position >= this.rows)
      throw new RangeError(`a dataset of ${this.rows} rows has no position ${position}`);
    const at = lastAtMost(this.starts, position);
    return { fragment: item(this.manifest.fragments, at), offset: position - item(this.starts, at) };
  }

  private withKeys<T>(fragment: Fragment, use: (cursor: ColumnCursor) => T): T {
    const [place, shape] = [placeOf(fragment, this.key), shapeOf(this.key)];
    expect(place !== undefined && shape !== undefined, "a fragment has no keys");
    const file = { path: this.pathOf(place.file), rows: fragment.physicalRows, bytes: place.file.bytes };
    return withDataFile(file, (open) => use(open(place.index, shape)));
  }
}

const columnsByName = memo(({ columns }: Manifest) => new Map(columns.map((column) => [column.name, column])));

function typed(manifest: Manifest, { name, type }: StructField): TypedColumn {
  const column = columnsByName(manifest).get(name);
  expect(
    column?.type !== undefined &&
      (sameType(column.type, type) || (type.kind === "bool" && sameType(column.type, BYTE))),
    "a dataset has no such column",
  );
  return { ...column, type: column.type };
}
