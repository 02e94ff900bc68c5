/** Finds the rows of a page of lists among its chunks, which count values and not rows. */
import { item } from "../../../../feed/item.js";
import { expect } from "../../../../feed/malformed.js";
import type { Nesting } from "./nesting.js";
import type { OpenFile } from "./open-file.js";
import { type Cell, type Extent, lastAtMost, type RowReader, unsignedAt } from "./page.js";

/** It lies in the file's window, until the next read. */
export interface ListChunk {
  readonly reads: number;
  readonly repetitions: Uint16Array;
  readonly levels: Uint16Array | undefined;
  readonly value: (index: number, cell: Cell) => void;
}

/** How far a chunk has been gone through, so that rising rows take one pass. */
interface Walk {
  readonly index: number;
  readonly chunk: ListChunk;
  entry: number;
  value: number;
  /** The row of the entry before. */
  row: number;
}

export class ChunkedLists {
  /** For each chunk: how many rows start before it, and 1 if its last row goes on in the next. */
  private readonly firstRows: Uint32Array;
  private readonly continues: Uint8Array;

  /** The index has two 64-bit numbers for each chunk: the rows that end in it, and the entries left over after those. */
  constructor(
    private readonly nesting: Nesting,
    rows: number,
    chunks: number,
    index: Extent,
    file: OpenFile,
  ) {
    expect(index.length === 16 * chunks, "a page has another index of lists");
    const at = file.load(index.position, index.length);
    const [firstRows, continues] = [new Uint32Array(chunks), new Uint8Array(chunks)];
    let ended = 0;
    for (let chunk = 0; chunk < chunks; chunk++) {
      firstRows[chunk] = ended + (continues[chunk - 1] ?? 0);
      ended += unsignedAt(file.window, at + 16 * chunk, 8);
      continues[chunk] = Number(unsignedAt(file.window, at + 16 * chunk + 8, 8) > 0);
    }
    expect(ended === rows && continues.at(-1) === 0, "lists do not add up to their page");
    [this.firstRows, this.continues] = [firstRows, continues];
  }

  reader(file: OpenFile, chunkAt: (index: number) => ListChunk): RowReader {
    const { firstRows, continues } = this;
    let walk: Walk | undefined;
    return (row, cell) => {
      let index = lastAtMost(firstRows, row);
      do {
        if (walk?.index !== index || walk.chunk.reads !== file.reads || walk.row >= row) {
          // The chunks share their arrays of levels, which a failed read may leave half overwritten.
          walk = undefined;
          walk = { index, chunk: chunkAt(index), entry: 0, value: 0, row: item(firstRows, index) - 1 };
        }
        if (this.walkThrough(walk, row, cell)) return true;
      } while (continues[index++] === 1);
      expect(walk.row === row, "a chunk has too few lists");
      return true;
    };
  }

  /** Returns true if the next row starts in the same chunk. */
  private walkThrough(walk: Walk, wanted: number, cell: Cell): boolean {
    const { nesting } = this;
    const { rowStart, lastStored } = nesting;
    const { repetitions, levels } = walk.chunk;
    let { entry, value, row } = walk;
    for (; entry < repetitions.length; entry++) {
      const repetition = repetitions[entry] ?? 0;
      const level = levels === undefined ? 0 : (levels[entry] ?? 0);
      if (repetition === rowStart) {
        if (row === wanted) break;
        row++;
      }
      if (row === wanted) {
        if (level === 0) walk.chunk.value(value, cell);
        nesting.enter(repetition, level, cell);
      }
      if (level <= lastStored) value++;
    }
    walk.entry = entry;
    walk.value = value;
    walk.row = row;
    return entry < repetitions.length;
  }
}
