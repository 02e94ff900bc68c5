/**
 * The checksums that a dataset gets when it is written, since Lance's files have none. They form one table of
 * little-endian 32-bit numbers: those of each listed file's blocks, then those of each window's columns.
 */
import { crc32 } from "node:zlib";
import { item } from "../../../feed/item.js";
import { type Column, startOf } from "../../../feed/values/column.js";
import type { DatasetRecord } from "./records.js";

export const BLOCK_BYTES = 1024;
export const CHECKSUMS_VERSION = 1;
/** Holds the table, in the dataset's folder, unless it is small enough to be the payload of the dataset's record. */
export const TABLE_FILE = "_checksums";
export const INLINE_TABLE_BYTES = 32 << 10;

const LENGTHS = new Int32Array(8192);

export interface CheckedRecord extends DatasetRecord {
  /** The version of the table. A dataset without one, or with a later one, is verified by whole files. */
  readonly checksums?: number;
}

export interface FileSums {
  readonly bytes: number;
  readonly crc: number;
  /**
   * For each block, the CRC-32 of the file up to that block's end, so that any run of blocks is verified in one pass.
   * Each is XORed with the whole file's, so that another dataset's table does not fit even beside its own files.
   */
  readonly blocks: Uint32Array;
}

/** Every piece but the last must be of whole blocks. */
export async function fileSums(pieces: AsyncIterable<Buffer>): Promise<FileSums> {
  const running: number[] = [];
  let [bytes, crc] = [0, 0];
  for await (const piece of pieces) {
    for (let at = 0; at < piece.length; at += BLOCK_BYTES)
      running.push((crc = crc32(piece.subarray(at, at + BLOCK_BYTES), crc)));
    bytes += piece.length;
  }
  return { bytes, crc, blocks: new Uint32Array(running).map((sum) => sum ^ crc) };
}

/** Whether these bytes are the file's from the start of a block up to the end of one. `sumOf` gives a block's entry. */
export function matchesBlocks(
  bytes: Uint8Array,
  position: number,
  crc: number,
  sumOf: (block: number) => number,
): boolean {
  if (bytes.length === 0) return true;
  const before = position === 0 ? 0 : (sumOf(position / BLOCK_BYTES - 1) ^ crc) >>> 0;
  return crc32(bytes, before) === (sumOf(Math.ceil((position + bytes.length) / BLOCK_BYTES) - 1) ^ crc) >>> 0;
}

export function tableOf(parts: readonly Uint32Array[]): Buffer {
  return Buffer.concat(parts.map(({ buffer, byteOffset, byteLength }) => Buffer.from(buffer, byteOffset, byteLength)));
}

/**
 * The checksum of a column's cells. It does not depend on how they are cut into batches, or on what a null's place
 * holds, since Lance keeps neither.
 */
export class ContentSum {
  private lengths = 0;
  private values = 0;
  private items: ContentSum | undefined;

  get value(): number {
    return crc32(Uint32Array.of(this.lengths, this.values, this.items?.value ?? 0));
  }

  add(column: Column, start = 0, end = column.length): this {
    if (start === end) return this;
    const { valid } = column;
    const lengths = lengthsOf(column, start, end);
    for (let at = start; valid !== undefined && at < end; at++) if (valid[at] === 0) lengths[at - start] = -1;
    this.lengths = crc32(lengths, this.lengths);
    let from = startOf(column, start);
    for (let at = start; valid !== undefined && at < end; at++) {
      if (valid[at] !== 0 || startOf(column, at) === startOf(column, at + 1)) continue;
      this.addRun(column, from, startOf(column, at));
      from = startOf(column, at + 1);
    }
    this.addRun(column, from, startOf(column, end));
    return this;
  }

  private addRun(column: Column, from: number, to: number): void {
    if (from === to) return;
    if (column.type.kind === "list") (this.items ??= new ContentSum()).add(item(column.children, 0), from, to);
    else this.values = crc32(column.data.subarray(from, to), this.values);
  }
}

/** The next call may overwrite them. */
function lengthsOf({ width, offsets }: Column, start: number, end: number): Int32Array {
  const lengths = end - start <= LENGTHS.length ? LENGTHS.subarray(0, end - start) : new Int32Array(end - start);
  if (width > 0) return lengths.fill(width);
  for (let at = start; at < end; at++) lengths[at - start] = (offsets[at + 1] ?? 0) - (offsets[at] ?? 0);
  return lengths;
}
