/** The layout of small values: chunks of a few kilobytes, a table of their sizes, and perhaps a dictionary. */
import { item } from "../../../../feed/item.js";
import { expect } from "../../../../feed/malformed.js";
import { expandLz4 } from "../../../../feed/values/lz4.js";
import type { Message } from "../message.js";
import { type Encoding, giving, readEncoding } from "./encoding.js";
import { SYMBOL_TABLE_BYTES } from "./fsst.js";
import { type OpenFile, ownCopy } from "./open-file.js";
import {
  type Cell,
  type Extent,
  hasNulls,
  isValid,
  lastAtMost,
  LEVEL,
  nullListLevel,
  only,
  type Page,
  type RowReader,
  type Shape,
  type StoredPage,
  unsignedAt,
} from "./page.js";
import { blockValues, chunkValues, runValues, type Values } from "./values.js";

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
  private readonly lists: Lists | undefined;

  constructor(layout: Message, page: StoredPage, shape: Shape, file: OpenFile) {
    const indexed = only(layout, shape.list ? LIST_FIELDS : FIELDS).has(LAYOUT.dictionary);
    const { buffers } = page;
    const rows = shape.list ? layout.number(LAYOUT.items) : page.rows;
    const large = layout.number(LAYOUT.largeChunks);
    this.sizeBytes = large === 1 ? 4 : 2;
    this.entries = layout.number(LAYOUT.entries);
    this.values = giving(indexed ? INDEX : shape, readEncoding(layout.message(LAYOUT.values)));
    this.levels = layout.has(LAYOUT.levels) ? giving(LEVEL, readEncoding(layout.message(LAYOUT.levels))) : undefined;
    expect(
      (large === 0 || large === 1) &&
        (shape.list ?? hasNulls(layout, LAYOUT.layers) === (this.levels !== undefined)) &&
        layout.number(LAYOUT.items) === rows &&
        layout.number(LAYOUT.buffers) === (this.values.kind === "runs" ? 2 : 1) &&
        buffers.length === (indexed ? 3 : 2) + (shape.list ? 1 : 0) &&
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

    this.lists = shape.list && listsOf(layout, page.rows, count, item(buffers, buffers.length - 1), file);
    this.bytes =
      (shape.list ? 13 : 8) * count + (this.values.kind === "variable" && this.values.symbols ? SYMBOL_TABLE_BYTES : 0);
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
    const { chunkRows, lists } = this;
    if (lists !== undefined) return (row, cell) => this.readList(file, lists, row, cell);
    let chunk: Chunk | undefined;
    return (row, cell) => {
      if (chunk?.reads !== file.reads || row < chunk.first || row >= chunk.end)
        chunk = this.chunk(file, lastAtMost(chunkRows, row));
      if (chunk.levels !== undefined) {
        chunk.levels(row - chunk.first, cell);
        if (!isValid(unsignedAt(cell.data, 0, 2))) return false;
      }
      this.value(chunk, row - chunk.first, cell);
      return true;
    };
  }

  /** Each value has a level, and so has each list that is null or empty. A repetition of 1 starts a list. */
  private readList(file: OpenFile, { firstRows, continues, nullLevel }: Lists, row: number, cell: Cell): boolean {
    const read = (levels: Values | undefined, at: number): number => {
      levels?.(at, cell);
      return levels === undefined ? 0 : unsignedAt(cell.data, 0, 2);
    };
    let index = lastAtMost(firstRows, row);
    let current = item(firstRows, index) - 1;
    do {
      const chunk = this.chunk(file, index);
      for (let at = 0, value = 0; at < chunk.levelCount; at++) {
        if ((current += read(chunk.repetitions, at)) > row) return true;
        const level = read(chunk.levels, at);
        if (level === 0) value++;
        if (current < row) continue;
        if (level > 0) return level !== nullLevel;
        expect(value <= chunk.end - chunk.first, "a chunk has too few values");
        this.value(chunk, value - 1, cell);
        cell.onItem();
      }
    } while (continues[index++] === 1);
    expect(current === row, "a chunk has too few lists");
    return true;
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
      repetitions:
        lists && blockValues(lists.repetitions, bytes, repetitionsAt, repetitionsAt + repetitionBytes, levelCount),
      levels: levels && blockValues(levels, bytes, levelsAt, levelsAt + levelBytes, levelCount),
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
  readonly repetitions: Values | undefined;
  readonly levels: Values | undefined;
  readonly values: Values;
}

interface Lists {
  readonly repetitions: Encoding;
  readonly nullLevel: number;
  /** For each chunk: how many lists start before it, and 1 if its last list goes on in the next. */
  readonly firstRows: Uint32Array;
  readonly continues: Uint8Array;
}

/** The index has two 64-bit numbers for each chunk: the lists that end in it, and the levels left over after those. */
function listsOf(layout: Message, rows: number, chunks: number, index: Extent, file: OpenFile): Lists {
  expect(layout.number(LISTS.indexDepth) === 1 && index.length === 16 * chunks, "a page has another index of lists");
  const at = file.load(index.position, index.length);
  const [firstRows, continues] = [new Uint32Array(chunks), new Uint8Array(chunks)];
  let ended = 0;
  for (let chunk = 0; chunk < chunks; chunk++) {
    firstRows[chunk] = ended + (continues[chunk - 1] ?? 0);
    ended += unsignedAt(file.window, at + 16 * chunk, 8);
    continues[chunk] = Number(unsignedAt(file.window, at + 16 * chunk + 8, 8) > 0);
  }
  expect(ended === rows && continues.at(-1) === 0, "lists do not add up to their page");
  const repetitions = giving(LEVEL, readEncoding(layout.message(LISTS.repetitions)));
  return { repetitions, nullLevel: nullListLevel(layout, LAYOUT.layers), firstRows, continues };
}

function padded(bytes: number): number {
  return Math.ceil(bytes / 8) * 8;
}
