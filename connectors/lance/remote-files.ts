/**
 * A table's data files on S3, for reading a few rows without Lance. Opening a version in Lance lists the table's versions,
 * reads manifests and deletion files again, and keeps no data from one query to the next.
 */
import { LRUCache } from "lru-cache";
import { hasCode } from "../../feed/errors.js";
import { inParallel } from "../../feed/in-parallel.js";
import { expect, Malformed } from "../../feed/malformed.js";
import { S3Store } from "../objects/s3-store.js";
import { announce } from "./declines.js";
import type { DataFile } from "./format/fragments.js";
import { type FileSource, NOT_FETCHED } from "./format/pages/file-source.js";
import { ownCopy } from "./format/pages/open-file.js";

/** What is fetched and cached as one. */
const PART_BYTES = 16 << 10;
/** A request costs more than transferring this many parts that nobody has asked for. */
const SPARE_PARTS = 4;
/** Up to this size a file is fetched whole, which saves the rounds that lead from its footer to its rows. */
const SMALL_FILE_BYTES = 256 << 10;
/** One read holds at most this many parts. Lance reads what takes more. */
const MOST_PARTS = 2048;
/** Both sides of a version are read at once, and the S3 client has 50 connections. */
const REQUESTS_AT_ONCE = 24;
/** The names that Lance gives. They are random, so no other file is ever stored under one, not even by a table that is made again. */
const RANDOM_NAME = /^([01]{24}[\da-f]{26}|[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12})\.lance$/;

const cache = new LRUCache<string, Buffer>({ maxSize: 48 << 20, sizeCalculation: ({ length }) => 512 + length });

interface RemoteFile {
  readonly address: string;
  readonly size: number;
  /** By their numbers. The cache must not evict these before the read ends. */
  readonly held: Map<number, Buffer>;
  readonly lacking: Set<number>;
}

interface Run {
  readonly file: RemoteFile;
  readonly first: number;
  last: number;
}

/** Repeats `read` until it has all the bytes that it asks its sources for. Undefined when Lance has to read the rows. */
export async function readRemotely<T>(
  read: (sourceOf: (file: DataFile, address: string) => FileSource) => T | undefined,
): Promise<T | undefined> {
  const files = new Map<string, RemoteFile>();
  const sourceOf = ({ name, bytes: size, format }: DataFile, address: string): FileSource => {
    expect(format.major === 2 && format.minor > 0, "a data file's format is not known");
    expect(RANDOM_NAME.test(name) && size > 0, "a data file was imported, or its size is not known");
    const file = files.get(address) ?? { address, size, held: new Map(), lacking: new Set() };
    files.set(address, file);
    return { identity: address, size, during: (use) => use((...wanted) => copyOut(file, ...wanted)) };
  };
  for (;;) {
    try {
      return read(sourceOf);
    } catch (error) {
      if (error !== NOT_FETCHED) throw error;
    }
    const runs = [...files.values()].flatMap(runsOf);
    const held = [...files.values()].reduce((sum, file) => sum + file.held.size, 0);
    const fits = runs.reduce((sum, { first, last }) => sum + last + 1 - first, held) <= MOST_PARTS;
    if (fits && (await fetchAll(runs))) continue;
    announce({ reason: fits ? "a file cannot be read" : "the rows lie in too many places" });
    return undefined;
  }
}

function copyOut(file: RemoteFile, into: Buffer, position: number, length: number): void {
  let lacks = false;
  for (let index = Math.floor(position / PART_BYTES); index * PART_BYTES < position + length; index++) {
    const part = file.held.get(index) ?? cache.get(keyOf(file, index));
    if (part === undefined) {
      file.lacking.add(index);
      lacks = true;
      continue;
    }
    file.held.set(index, part);
    const start = index * PART_BYTES - position;
    part.copy(into, Math.max(0, start), Math.max(0, -start), Math.min(part.length, length - start));
  }
  if (lacks) throw NOT_FETCHED;
}

/** Parts that lie close together come in one request. */
function runsOf(file: RemoteFile): Run[] {
  const { size, lacking } = file;
  if (lacking.size > 0 && size <= SMALL_FILE_BYTES) return [{ file, first: 0, last: Math.ceil(size / PART_BYTES) - 1 }];
  const runs: Run[] = [];
  for (const index of [...lacking].sort((a, b) => a - b)) {
    const run = runs.at(-1);
    if (run !== undefined && index <= run.last + 1 + SPARE_PARTS) run.last = index;
    else runs.push({ file, first: index, last: index });
  }
  return runs;
}

/** Returns false if a file is absent, refused or too short. Lance then finds out what that means. */
async function fetchAll(runs: readonly Run[]): Promise<boolean> {
  try {
    await inParallel(runs, fetchRun, REQUESTS_AT_ONCE);
    return true;
  } catch (error) {
    if (error instanceof Malformed || hasCode(error, "internal")) return false;
    throw error;
  }
}

async function fetchRun({ file, first, last }: Run): Promise<void> {
  const position = first * PART_BYTES;
  const length = Math.min(file.size, (last + 1) * PART_BYTES) - position;
  const bytes = await new S3Store(file.address).read("", [position, length]);
  expect(bytes?.length === length, "a data file is absent or ends early");
  for (let index = first; index <= last; index++) {
    const start = (index - first) * PART_BYTES;
    const part = ownCopy(bytes.subarray(start, start + PART_BYTES));
    cache.set(keyOf(file, index), part);
    if (file.lacking.delete(index)) file.held.set(index, part);
  }
}

function keyOf({ address, size }: RemoteFile, index: number): string {
  return `${index} ${size} ${address}`;
}
