/** The layout of small values: chunks of a few kilobytes, a table of their sizes, and perhaps a dictionary. */
import { item } from "../../../../feed/item.js";
import { expect } from "../malformed.js";
import type { Message } from "../message.js";
import { type Encoding, giving, readEncoding } from "./encoding.js";
import { SYMBOL_TABLE_BYTES } from "./fsst.js";
import { expandLz4 } from "./lz4.js";
import { type OpenFile, ownCopy } from "./open-file.js";
import {
  hasNulls,
  isValid,
  lastAtMost,
  only,
  type Page,
  type RowReader,
  type Shape,
  type StoredPage,
  unsignedAt,
} from "./page.js";
import { blockValues, chunkValues, runValues, type Values } from "./values.js";

const LAYOUT = { levels: 2, values: 3, dictionary: 4, entries: 5, layers: 6, buffers: 7, items: 9, largeChunks: 10 };
const FIELDS = Object.values(LAYOUT);
const LEVEL: Shape = { bits: 16, items: 0 };
const INDEX: Shape = { bits: 32, items: 0 };
const MOST_CHUNK_ROWS = 1 << 15;

export class MiniBlockPage implements Page {
  readonly bytes: number;
  readonly chunkRows: Uint32Array;
  /** From `position`, with the end of the last. */
  private readonly chunkStarts: Uint32Array;
  private readonly position: number;
  /** Of an entry in the table of chunks, and of a buffer's size in a chunk's header. */
  private readonly sizeBytes: number;
  private readonly levels: Encoding | undefined;
  private readonly values: Encoding;
  private readonly dictionary: Values | undefined;
  private readonly entries: number;

  constructor(layout: Message, { rows, buffers }: StoredPage, shape: Shape, file: OpenFile) {
    const indexed = only(layout, FIELDS).has(LAYOUT.dictionary);
    const large = layout.number(LAYOUT.largeChunks);
    this.sizeBytes = large === 1 ? 4 : 2;
    this.entries = layout.number(LAYOUT.entries);
    this.values = giving(indexed ? INDEX : shape, readEncoding(layout.message(LAYOUT.values)));
    this.levels = layout.has(LAYOUT.levels) ? giving(LEVEL, readEncoding(layout.message(LAYOUT.levels))) : undefined;
    expect(
      (large === 0 || large === 1) &&
        hasNulls(layout, LAYOUT.layers) === (this.levels !== undefined) &&
        layout.number(LAYOUT.items) === rows &&
        layout.number(LAYOUT.buffers) === (this.values.kind === "runs" ? 2 : 1) &&
        buffers.length === (indexed ? 3 : 2) &&
        (indexed ? this.entries > 0 : this.entries === 0),
      "a page's layout does not agree with itself",
    );

    const [table, chunks] = [item(buffers, 0), item(buffers, 1)];
    const at = file.load(table.position, table.length);
    const count = table.length / this.sizeBytes;
    expect(Number.isInteger(count) && count > 0 && chunks.length < 2 ** 32, "a table of chunks has the wrong size");
    this.position = chunks.position;
    this.chunkRows = new Uint32Array(count + 1);
    this.chunkStarts = new Uint32Array(count + 1);
    let row = 0;
    let start = 0;
    for (let chunk = 0; chunk < count; chunk++) {
      // Four bits for the logarithm of its rows, which the last may leave out, and the rest for its eight-byte words.
      const entry = unsignedAt(file.window, at + chunk * this.sizeBytes, this.sizeBytes);
      const length = chunk === count - 1 && (entry & 15) === 0 ? rows - row : 1 << (entry & 15);
      expect(length > 0 && length <= MOST_CHUNK_ROWS, "a chunk has the wrong number of rows");
      this.chunkRows[chunk + 1] = row += length;
      this.chunkStarts[chunk + 1] = start += ((entry >>> 4) + 1) * 8;
    }
    expect(row === rows && start === chunks.length, "chunks do not add up to their page");

    this.bytes = 8 * count + (this.values.kind === "variable" && this.values.symbols ? SYMBOL_TABLE_BYTES : 0);
    if (!indexed) return;
    const encoding = giving(shape, readEncoding(layout.message(LAYOUT.dictionary)));
    const stored = file.view(item(buffers, 2).position, item(buffers, 2).length);
    const entries = encoding.kind === "lz4" ? expandLz4(stored) : ownCopy(stored);
    this.dictionary = blockValues(
      encoding.kind === "lz4" ? encoding.inner : encoding,
      entries,
      0,
      entries.length,
      this.entries,
    );
    this.bytes += entries.length;
  }

  reader(file: OpenFile): RowReader {
    const { chunkRows, dictionary, entries } = this;
    let chunk: Chunk | undefined;
    return (row, cell) => {
      if (chunk?.reads !== file.reads || row < chunk.first || row >= chunk.end)
        chunk = this.chunk(file, lastAtMost(chunkRows, row));
      if (chunk.levels !== undefined) {
        chunk.levels(row - chunk.first, cell);
        if (!isValid(unsignedAt(cell.data, 0, 2))) return false;
      }
      chunk.values(row - chunk.first, cell);
      if (dictionary === undefined) return true;
      const index = unsignedAt(cell.data, 0, 4);
      expect(index < entries, "an index is outside its dictionary");
      dictionary(index, cell);
      return true;
    };
  }

  /** A chunk starts with the number of its levels and the size of each buffer. Every part is padded to eight bytes. */
  private chunk(file: OpenFile, index: number): Chunk {
    const { levels, values, sizeBytes } = this;
    const first = this.chunkRows[index] ?? 0;
    const count = (this.chunkRows[index + 1] ?? 0) - first;
    const offset = this.chunkStarts[index] ?? 0;
    const length = (this.chunkStarts[index + 1] ?? 0) - offset;
    const start = file.load(this.position + offset, length);
    const bytes = file.window;

    const hasRuns = values.kind === "runs";
    const sizes = levels === undefined ? 2 : 4;
    const levelBytes = levels === undefined ? 0 : unsignedAt(bytes, start + 2, 2);
    const valueBytes = unsignedAt(bytes, start + sizes, sizeBytes);
    const runBytes = hasRuns ? unsignedAt(bytes, start + sizes + sizeBytes, sizeBytes) : 0;
    const levelsAt = start + padded(sizes + (hasRuns ? 2 : 1) * sizeBytes);
    const valuesAt = levelsAt + padded(levelBytes);
    const runsAt = valuesAt + padded(valueBytes);
    expect(
      runsAt + padded(runBytes) === start + length &&
        unsignedAt(bytes, start, 2) === (levels === undefined ? 0 : count),
      "a chunk's header does not fit it",
    );
    return {
      reads: file.reads,
      first,
      end: first + count,
      levels: levels && blockValues(levels, bytes, levelsAt, levelsAt + levelBytes, count),
      values: hasRuns
        ? runValues(values.bits / 8, bytes, valuesAt, valuesAt + valueBytes, runsAt, runsAt + runBytes, count)
        : chunkValues(values, bytes, valuesAt, valuesAt + valueBytes, count),
    };
  }
}

/** It lies in the file's window, until the next read. */
interface Chunk {
  readonly reads: number;
  readonly first: number;
  readonly end: number;
  readonly levels: Values | undefined;
  readonly values: Values;
}

function padded(bytes: number): number {
  return Math.ceil(bytes / 8) * 8;
}
