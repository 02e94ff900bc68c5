/** The layout of small values: chunks of a few kilobytes, a table of their sizes, and perhaps a dictionary. */
import { item } from "../../../../feed/item.js";
import { expect } from "../../../../feed/malformed.js";
import { expandLz4 } from "../../../../feed/values/lz4.js";
import type { Message } from "../message.js";
import { ChunkedLists, type ListChunk } from "./chunked-lists.js";
import { type Encoding, giving, readEncoding } from "./encoding.js";
import { SYMBOL_TABLE_BYTES } from "./fsst.js";
import { Nesting } from "./nesting.js";
import { type OpenFile, ownCopy } from "./open-file.js";
import {
  type Cell,
  hasNulls,
  isValid,
  lastAtMost,
  LEVEL,
  only,
  type Page,
  type RowReader,
  type Shape,
  type StoredPage,
  unsignedAt,
} from "./page.js";
import { allLevels, blockValues, chunkValues, runValues, type Values } from "./values.js";

const LAYOUT = { levels: 2, values: 3, dictionary: 4, entries: 5, layers: 6, buffers: 7, items: 9, largeChunks: 10 };
const LISTS = { repetitions: 1, indexDepth: 8 };
const FIELDS = Object.values(LAYOUT);
const LIST_FIELDS = [...FIELDS, ...Object.values(LISTS)];
const INDEX: Shape = { bits: 32, items: 0 };
const MOST_CHUNK_ROWS = 1 << 15;

export class MiniBlockPage implements Page {
  readonly bytes: number;
  /** In a page of lists these count the lists' values. */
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
  private readonly nesting: Nesting | undefined;
  private readonly lists: { readonly repetitions: Encoding; readonly rows: ChunkedLists } | undefined;

  constructor(layout: Message, page: StoredPage, shape: Shape, file: OpenFile) {
    const nesting = (this.nesting = shape.parents && new Nesting(layout.integers(LAYOUT.layers), shape.parents));
    const hasLists = nesting !== undefined && nesting.rowStart > 0;
    const indexed = only(layout, hasLists ? LIST_FIELDS : FIELDS).has(LAYOUT.dictionary);
    const { buffers } = page;
    const rows = hasLists ? layout.number(LAYOUT.items) : page.rows;
    const large = layout.number(LAYOUT.largeChunks);
    this.sizeBytes = large === 1 ? 4 : 2;
    this.entries = layout.number(LAYOUT.entries);
    this.values = giving(indexed ? INDEX : shape, readEncoding(layout.message(LAYOUT.values)));
    this.levels = layout.has(LAYOUT.levels) ? giving(LEVEL, readEncoding(layout.message(LAYOUT.levels))) : undefined;
    expect(
      (large === 0 || large === 1) &&
        (nesting ? nesting.lastLevel > 0 : hasNulls(layout, LAYOUT.layers)) === (this.levels !== undefined) &&
        layout.number(LISTS.indexDepth) === Number(hasLists) &&
        layout.number(LAYOUT.items) === rows &&
        layout.number(LAYOUT.buffers) === (this.values.kind === "runs" ? 2 : 1) &&
        buffers.length === (indexed ? 3 : 2) + Number(hasLists) &&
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

    if (hasLists)
      this.lists = {
        repetitions: giving(LEVEL, readEncoding(layout.message(LISTS.repetitions))),
        rows: new ChunkedLists(nesting, page.rows, count, item(buffers, buffers.length - 1), file),
      };
    this.bytes =
      (hasLists ? 13 : 8) * count + (this.values.kind === "variable" && this.values.symbols ? SYMBOL_TABLE_BYTES : 0);
    if (!indexed) return;
    const encoding = giving(shape, readEncoding(layout.message(LAYOUT.dictionary)));
    const stored = file.view(item(buffers, 2).position, item(buffers, 2).length);
    const entries = encoding.kind === "lz4" ? expandLz4(stored, file.mostBytes) : ownCopy(stored);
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
    const { chunkRows, levels, lists, nesting } = this;
    if (lists !== undefined) {
      let last: ListChunk | undefined;
      return lists.rows.reader(file, (index) => (last = this.listChunk(file, index, lists.repetitions, last)));
    }
    let chunk: Chunk | undefined;
    let levelAt: Values | undefined;
    return (row, cell) => {
      if (chunk?.reads !== file.reads || row < chunk.first || row >= chunk.end) {
        chunk = this.chunk(file, lastAtMost(chunkRows, row));
        levelAt = levels && blockValues(levels, file.window, chunk.levelsAt, chunk.levelsEnd, chunk.levelCount);
      }
      levelAt?.(row - chunk.first, cell);
      const level = levelAt === undefined ? 0 : unsignedAt(cell.data, 0, 2);
      if (level === 0) this.value(chunk, row - chunk.first, cell);
      nesting?.enter(0, level, cell);
      return nesting !== undefined || isValid(level);
    };
  }

  /** It overwrites the levels of the `last` one. */
  private listChunk(file: OpenFile, index: number, repetitions: Encoding, last: ListChunk | undefined): ListChunk {
    const chunk = this.chunk(file, index);
    const { reads, levelCount, repetitionsAt, repetitionsEnd, levelsAt, levelsEnd } = chunk;
    const { window } = file;
    return {
      reads,
      repetitions: allLevels(repetitions, window, repetitionsAt, repetitionsEnd, levelCount, last?.repetitions.buffer),
      levels: this.levels && allLevels(this.levels, window, levelsAt, levelsEnd, levelCount, last?.levels?.buffer),
      value: (at, cell) => {
        expect(at < chunk.end - chunk.first, "a chunk has too few values");
        this.value(chunk, at, cell);
      },
    };
  }

  private value(chunk: Chunk, at: number, cell: Cell): void {
    chunk.values(at, cell);
    if (this.dictionary === undefined) return;
    const index = unsignedAt(cell.data, 0, 4);
    expect(index < this.entries, "an index is outside its dictionary");
    this.dictionary(index, cell);
  }

  /** A chunk starts with the number of its levels and the size of each buffer. Every part is padded to eight bytes. */
  private chunk(file: OpenFile, index: number): Chunk {
    const { levels, values, sizeBytes, lists } = this;
    const first = this.chunkRows[index] ?? 0;
    const count = (this.chunkRows[index + 1] ?? 0) - first;
    const offset = this.chunkStarts[index] ?? 0;
    const length = (this.chunkStarts[index + 1] ?? 0) - offset;
    const start = file.load(this.position + offset, length);
    const bytes = file.window;

    const hasRuns = values.kind === "runs";
    const sizes = 2 + (lists === undefined ? 0 : 2) + (levels === undefined ? 0 : 2);
    const levelCount = unsignedAt(bytes, start, 2);
    const repetitionBytes = lists === undefined ? 0 : unsignedAt(bytes, start + 2, 2);
    const levelBytes = levels === undefined ? 0 : unsignedAt(bytes, start + sizes - 2, 2);
    const valueBytes = unsignedAt(bytes, start + sizes, sizeBytes);
    const runBytes = hasRuns ? unsignedAt(bytes, start + sizes + sizeBytes, sizeBytes) : 0;
    const repetitionsAt = start + padded(sizes + (hasRuns ? 2 : 1) * sizeBytes);
    const levelsAt = repetitionsAt + padded(repetitionBytes);
    const valuesAt = levelsAt + padded(levelBytes);
    const runsAt = valuesAt + padded(valueBytes);
    expect(
      runsAt + padded(runBytes) === start + length &&
        (lists !== undefined || levelCount === (levels === undefined ? 0 : count)),
      "a chunk's header does not fit it",
    );
    return {
      reads: file.reads,
      first,
      end: first + count,
      levelCount,
      repetitionsAt,
      repetitionsEnd: repetitionsAt + repetitionBytes,
      levelsAt,
      levelsEnd: levelsAt + levelBytes,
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
  readonly levelCount: number;
  readonly repetitionsAt: number;
  readonly repetitionsEnd: number;
  readonly levelsAt: number;
  readonly levelsEnd: number;
  readonly values: Values;
}

function padded(bytes: number): number {
  return Math.ceil(bytes / 8) * 8;
}
