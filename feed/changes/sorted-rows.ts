import { item } from "../item.js";
import type { Batches, Row } from "../source.js";
import { type Allocate, Arena, freshBytes } from "../values/arena.js";
import { decodeColumns, encodeColumns } from "../values/column-codec.js";
import { textAt } from "../values/column.js";
import { STRING, type ValueType } from "../values/value-type.js";
import { compareIds, lowerBound } from "./order.js";
import { blockLimit, type RowBlock, RowBuffer, rowsOf } from "./row-buffer.js";

/** Scratch space outside the source. `put` answers the way to read the bytes back, any number of times. */
export interface Spill {
  put(bytes: Buffer): Promise<ReadBack>;
}

/** It may use `allocate` for the bytes that it returns. */
export type ReadBack = (allocate?: Allocate) => Promise<Buffer>;

/** A larger block is a single large row, whose memory should not be kept. */
const LENT_BYTES = 256 << 10;

export interface RowInBlock {
  readonly id: string;
  readonly block: RowBlock;
  readonly at: number;
}

/** Rows that arrive in id order, kept on a spill in blocks, so that reading can start at any id. */
export class SortedRows {
  private readonly stored: ReadBack[] = [];
  private readonly lastIds: string[] = [];
  private filling: RowBuffer | undefined;

  constructor(
    private readonly types: readonly ValueType[],
    private readonly spill: Spill,
  ) {}

  get isEmpty(): boolean {
    return this.stored.length === 0 && this.filling === undefined;
  }

  /** The last rows stay in memory. */
  async write(rows: readonly Row[]): Promise<void> {
    for (let start = 0; start < rows.length;) {
      const filling = (this.filling ??= new RowBuffer(this.types));
      start = filling.copyRun(rows, start);
      if (filling.bytes < blockLimit(this.types.length)) continue;
      this.filling = undefined;
      await this.put(filling.block());
    }
  }

  /** For a writer that has its rows in blocks already. None may be empty. */
  async put(block: RowBlock, encoded = encodeColumns(block)): Promise<void> {
    const ids = item(block, 0);
    this.stored.push(await this.spill.put(encoded));
    this.lastIds.push(textAt(ids, ids.length - 1));
  }

  /** From the one that `floor` would be in. */
  async *blocks(floor = ""): AsyncGenerator<RowBlock, void> {
    for (let index = lowerBound(this.lastIds, floor); index < this.stored.length; index++)
      yield await this.block(index);
    if (this.filling !== undefined) yield this.filling.block();
  }

  /** The blocks that were `put`, for a merge. Each overwrites the last but one. */
  async *lentBlocks(): AsyncGenerator<RowBlock, void> {
    const arenas = [new Arena(), new Arena()];
    for (let index = 0; index < this.stored.length; index++) {
      const arena = item(arenas, index % 2);
      arena.reset();
      yield await this.block(index, (bytes) => (bytes > LENT_BYTES ? freshBytes(bytes) : arena.allocate(bytes)));
    }
  }

  /** The last row that has each of these ids, which are in order. Only blocks that were `put` are searched. */
  async lastRows(ids: readonly string[]): Promise<RowInBlock[]> {
    const found: RowInBlock[] = [];
    let open: { index: number; block: RowBlock } | undefined;
    for (const id of ids) {
      let row: RowInBlock | undefined;
      for (let index = lowerBound(this.lastIds, id); index < this.stored.length; index++) {
        if (open?.index !== index) open = { index, block: await this.block(index) };
        row = lastRowIn(open.block, id) ?? row;
        if (this.lastIds[index] !== id) break;
      }
      if (row !== undefined) found.push(row);
    }
    return found;
  }

  async *read(floor: string): Batches<Row> {
    for await (const block of this.blocks(floor))
      yield* rowsOf(
        block,
        countWhile(block, (id) => compareIds(id, floor) < 0),
      );
  }

  private async block(index: number, allocate?: Allocate): Promise<RowBlock> {
    return decodeColumns([STRING, ...this.types], await item(this.stored, index)(allocate));
  }
}

function lastRowIn(block: RowBlock, id: string): RowInBlock | undefined {
  const at = countWhile(block, (other) => compareIds(other, id) <= 0) - 1;
  return at >= 0 && textAt(item(block, 0), at) === id ? { id, block, at } : undefined;
}

/** How many ids at the start of a block pass a test that all later ones fail. */
function countWhile(block: RowBlock, passes: (id: string) => boolean): number {
  const ids = item(block, 0);
  let [low, high] = [0, ids.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (passes(textAt(ids, middle))) low = middle + 1;
    else high = middle;
  }
  return low;
}
