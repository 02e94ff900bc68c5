/** A scan gives only the place and size of a blob. This fetches the content, a bounded amount at a time. */
import type { Table } from "@lancedb/lancedb";
import { item } from "../../feed/item.js";
import { expect } from "../../feed/malformed.js";
import { ColumnBuilder } from "../../feed/values/column-builder.js";
import { bigintAt, type Column, isNull } from "../../feed/values/column.js";
import { BYTE, STRING, type ValueType } from "../../feed/values/value-type.js";
import type { LanceColumn } from "./format/columns.js";
import type { Manifest } from "./format/manifest.js";
import { ADDRESS_TYPE as U64, addressAt, type StoredRows } from "./stored-rows.js";
import { readPart } from "./table-files.js";
import type { TableFolder } from "./table-folder.js";

const PART_BYTES = 8 << 20;
/** In base64, as before and after images, two of these still fit in one JavaScript string. */
export const MAX_BLOB_BYTES = 128 << 20;

const PLACES = {
  "in-file": { position: U64, size: U64 },
  managed: { kind: BYTE, position: U64, size: U64, id: { kind: "int", bits: 32, signed: false }, uri: STRING },
} as const;

export interface BlobReader {
  readonly table: Table;
  readonly folder: TableFolder;
  readonly manifest: Manifest;
  readonly columns: readonly LanceColumn[];
}

export class BlobTooLarge extends Error {
  constructor(
    readonly column: string,
    readonly bytes: number,
  ) {
    super("a blob is too large");
  }
}

/** What a scan gives for a blob column. */
export function blobPlaceType({ blob }: LanceColumn): ValueType | undefined {
  return blob && { kind: "struct", fields: Object.entries(PLACES[blob]).map(([name, type]) => ({ name, type })) };
}

export async function* withBlobs(
  reader: BlobReader,
  rows: StoredRows,
  rowIds: Column | undefined,
): AsyncGenerator<StoredRows> {
  const bytesAt = (at: number): number =>
    reader.columns.reduce(
      (sum, column, index) => sum + (column.blob ? sizeAt(column, item(rows.columns, index), at) : 0),
      0,
    );
  for (let start = rows.start, end = start; start < rows.end; start = end) {
    for (let bytes = 0; end < rows.end && bytes < PART_BYTES; end++) bytes += bytesAt(end);
    const part = { ...rows, start, end };
    const columns: Column[] = [];
    for (const [index, column] of reader.columns.entries()) {
      const places = item(rows.columns, index);
      columns.push(column.blob === undefined ? places : await contents(reader, column, places, part, rowIds));
    }
    yield { ...part, columns };
  }
}

async function contents(
  reader: BlobReader,
  column: LanceColumn,
  places: Column,
  { addresses, start, end }: StoredRows,
  rowIds: Column | undefined,
): Promise<Column> {
  const builder = new ColumnBuilder({ kind: "binary" });
  for (let at = 0; at < start; at++) builder.append(null);
  if (column.blob === "managed" && rowIds !== undefined) {
    const ids = Array.from({ length: end - start }, (_, index) => bigintAt(rowIds, start + index));
    const fetched = await reader.table.fetchBlobs(column.queryName, ids);
    expect(fetched.length === ids.length, "Lance gave the wrong number of blobs");
    fetched.forEach((content, index) =>
      builder.append(isNull(places, start + index) ? null : (content ?? new Uint8Array())),
    );
    return builder.finish();
  }
  for (let at = start; at < end; at++) {
    const [position, size] = [Number(bigintAt(item(places.children, 0), at)), sizeAt(column, places, at)];
    // Format 2.0 has no null struct, and marks a null by a position without a size.
    if (isNull(places, at) || (size === 0 && position !== 0)) builder.append(null);
    else builder.append(await readRange(reader, column, addressAt(addresses, at).fragment, position, size));
  }
  return builder.finish();
}

function sizeAt({ blob, name }: LanceColumn, places: Column, at: number): number {
  const size = isNull(places, at) ? 0 : Number(bigintAt(item(places.children, blob === "managed" ? 2 : 1), at));
  if (size > MAX_BLOB_BYTES) throw new BlobTooLarge(name, size);
  return size;
}

async function readRange(
  { folder, manifest }: BlobReader,
  column: LanceColumn,
  fragment: number,
  position: number,
  size: number,
): Promise<Buffer> {
  if (size === 0) return Buffer.alloc(0);
  const file = manifest.fragments
    .find(({ id }) => id === fragment)
    ?.files.find(({ fieldIds }) => fieldIds.includes(column.id));
  expect(file !== undefined, "a blob has no data file");
  const content = await readPart(folder.pathOf(manifest, file), position, size);
  expect(content.length === size, "a blob runs past the end of its file");
  return content;
}
