/**
 * A BTREE index on a string column, read from its two files. One has every row's value and address, sorted by value
 * with nulls first. The other has the least and greatest value of each page of those.
 */
import { expect } from "../../feed/malformed.js";
import type { DatasetFiles } from "./dataset-files.js";
import type { Manifest } from "./format/manifest.js";
import type { ColumnCursor } from "./format/pages/column-pages.js";
import { withDataFile } from "./format/pages/data-file.js";
import { gathering } from "./format/pages/file-source.js";
import { KeySearch } from "./format/pages/key-search.js";
import { Cell, type Shape } from "./format/pages/page.js";
import type { Address } from "./stored-rows.js";

const PAGE_ROWS = 4096;
/** Field numbers of `IndexSection` and `IndexMetadata` in Lance's `table.proto`. */
const INDEX = { list: 1, uuid: 1, fields: 2 };
const TEXT: Shape = { bits: 0, items: 0 };
const VALUES = { file: "page_data.lance", column: 0, shape: TEXT };
const ADDRESSES = { file: "page_data.lance", column: 1, shape: { bits: 64, items: 0 } };
const GREATEST = { file: "page_lookup.lance", column: 1, shape: TEXT };

/** Entries of an index, from `start` up to `end`. */
export interface IndexRange {
  readonly start: number;
  readonly end: number;
}

export function indexFolder({ indexSection }: Manifest, fieldId: number): string {
  const index = indexSection.messages(INDEX.list).find((entry) => entry.integers(INDEX.fields).includes(fieldId));
  expect(index !== undefined, "a column has no index");
  const uuid = index.message(INDEX.uuid).bytes(1).toString("hex");
  return `_indices/${uuid.replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-")}`;
}

/** One for each key that some row holds. The index must cover all `rows` of its dataset. */
export function rangesOf(files: DatasetFiles, folder: string, rows: number, keys: readonly string[]): IndexRange[] {
  const pages = Math.ceil(rows / PAGE_ROWS);
  const entriesOf = (page: number): [number, number] => [
    Math.min(rows, page * PAGE_ROWS),
    Math.min(rows, (page + 1) * PAGE_ROWS),
  ];
  const ranges: IndexRange[] = [];
  withColumn(files, folder, GREATEST, pages, (pageCursor) =>
    withColumn(files, folder, VALUES, rows, (valueCursor) => {
      const [greatest, values] = [new KeySearch(pageCursor), new KeySearch(valueCursor)];
      gathering(keys, (key) => {
        if (!key.isWellFormed()) return;
        const first = greatest.firstAtLeast(key, 0, pages);
        const start = values.firstAtLeast(key, ...entriesOf(first));
        if (start === rows || !values.holds(start, key)) return;
        const [from, to] = entriesOf(greatest.holds(first, key) ? greatest.firstAbove(key, first, pages) : first);
        ranges.push({ start, end: values.firstAbove(key, Math.max(start, from), to) });
      });
    }),
  );
  return ranges;
}

export function addressesAt(
  files: DatasetFiles,
  folder: string,
  rows: number,
  ranges: readonly IndexRange[],
): Address[] {
  const [cell, addresses]: [Cell, Address[]] = [new Cell(), []];
  withColumn(files, folder, ADDRESSES, rows, (cursor) =>
    gathering(ranges, ({ start, end }) => {
      for (let entry = start; entry < end; entry++) {
        expect(cursor.read(entry, cell), "an index has no address for a row");
        addresses.push({ fragment: cell.data.readUInt32LE(4), offset: cell.data.readUInt32LE(0) });
      }
    }),
  );
  return addresses;
}

function withColumn(
  files: DatasetFiles,
  folder: string,
  { file, column, shape }: typeof VALUES,
  rows: number,
  use: (cursor: ColumnCursor) => void,
): void {
  withDataFile({ source: files.source(`${folder}/${file}`), rows, bytes: 0 }, (open) => use(open(column, shape)));
}
