/** `lance.table.DataFragment`: some rows, the files that hold their columns, and which of them are deleted. */
import { expect } from "../../../feed/malformed.js";
import type { Message } from "./message.js";

export const FRAGMENT = { id: 1, files: 2, deletions: 3, physicalRows: 4 };
export const DATA_FILE = { path: 1, fields: 2, columns: 3, major: 4, minor: 5, bytes: 6, base: 7 };
export const DELETION_FILE = { type: 1, readVersion: 2, id: 3, count: 4, base: 7 };

/** Row ids and row versions kept in the manifest: neither decides a cell. */
const HARMLESS_FIELDS = [5, 7, 9];

/** A file under the dataset's root, or under one of the manifest's base paths. */
export interface FileRef {
  readonly folder: "data" | "_deletions";
  readonly name: string;
  readonly base: number | undefined;
}

export interface DataFile extends FileRef {
  readonly fieldIds: readonly number[];
  /** Where each of those fields lies in the file. Empty in the oldest format. */
  readonly columns: readonly number[];
  readonly format: { readonly major: number; readonly minor: number };
  /** 0 when the writer did not say. */
  readonly bytes: number;
}

export interface DeletionFile extends FileRef {
  readonly encoding: "arrow" | "roaring";
  readonly count: number;
}

export interface Fragment {
  readonly id: number;
  readonly files: readonly DataFile[];
  readonly deletions: DeletionFile | undefined;
  readonly physicalRows: number;
  /** It has something that is not known here, or lacks a count that old writers left out. */
  readonly opaque: boolean;
}

export function liveRows({ physicalRows, deletions }: Fragment): number {
  return physicalRows - (deletions?.count ?? 0);
}

export function liveRowsIn(fragments: readonly Fragment[]): number {
  return fragments.reduce((sum, fragment) => sum + liveRows(fragment), 0);
}

export function readFragment(message: Message): Fragment {
  const id = message.number(FRAGMENT.id);
  const physicalRows = message.number(FRAGMENT.physicalRows);
  const files = message.messages(FRAGMENT.files);
  const deleted = message.has(FRAGMENT.deletions) ? message.message(FRAGMENT.deletions) : undefined;
  const deletions = deleted && readDeletionFile(id, deleted);
  expect(
    [id, physicalRows].every((count) => count >= 0 && count < 2 ** 32),
    "a fragment's id or size is out of range",
  );
  const known =
    hasOnly(message, FRAGMENT, HARMLESS_FIELDS) &&
    files.every((file) => hasOnly(file, DATA_FILE)) &&
    (deleted === undefined || (hasOnly(deleted, DELETION_FILE) && [0, 1].includes(deleted.number(DELETION_FILE.type))));
  const counted =
    physicalRows > 0 && (deletions === undefined || (deletions.count > 0 && deletions.count <= physicalRows));
  return { id, files: files.map(readDataFile), deletions, physicalRows, opaque: !known || !counted };
}

export function hasOnly(message: Message, read: Record<string, number>, harmless: readonly number[] = []): boolean {
  return message.hasOnly([...Object.values(read), ...harmless]);
}

function readDataFile(file: Message): DataFile {
  const name = file.text(DATA_FILE.path);
  expect(
    name.split("/").every((part) => !["", ".", ".."].includes(part) && !part.includes("\0")),
    "a data file's path is not valid",
  );
  return {
    folder: "data",
    name,
    base: file.has(DATA_FILE.base) ? file.number(DATA_FILE.base) : undefined,
    fieldIds: file.integers(DATA_FILE.fields),
    columns: file.integers(DATA_FILE.columns),
    format: { major: file.number(DATA_FILE.major), minor: file.number(DATA_FILE.minor) },
    bytes: file.number(DATA_FILE.bytes),
  };
}

function readDeletionFile(fragment: number, file: Message): DeletionFile {
  const encoding = file.number(DELETION_FILE.type) === 0 ? "arrow" : "roaring";
  const stem = `${fragment}-${file.bigint(DELETION_FILE.readVersion)}-${file.bigint(DELETION_FILE.id)}`;
  return {
    folder: "_deletions",
    name: `${stem}.${encoding === "arrow" ? "arrow" : "bin"}`,
    base: file.has(DELETION_FILE.base) ? file.number(DELETION_FILE.base) : undefined,
    encoding,
    count: file.number(DELETION_FILE.count),
  };
}
