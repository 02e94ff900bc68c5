import { item } from "../item.js";
import type { Row } from "../source.js";
import { freshBytes } from "../values/arena.js";
import { byteOrder } from "../values/byte-order.js";
import { builtBytes, ColumnBuilder } from "../values/column-builder.js";
import { type Column, rangeBytes, textsOf } from "../values/column.js";
import { gather } from "../values/gather.js";
import { STRING, type Value, type ValueType } from "../values/value-type.js";

/** Rows without an object for each: their ids, then their cells. */
export type RowBlock = readonly Column[];

const BLOCK_BYTES = 128 << 10;
const COLUMN_BYTES = 256;
/** With more, the objects of a batch live through a garbage collection, which must then copy them. */
const BATCH_ROWS = 1024;
/** What sorting spends on a row besides its cells. */
const ROW_OVERHEAD = 16;

/** The size at which a block is full. Each column of a block has a fixed cost, so wide rows get larger blocks. */
export function blockLimit(columns: number): number {
  return Math.max(BLOCK_BYTES, columns * COLUMN_BYTES);
}

export function* rowsOf(block: RowBlock, first = 0): Generator<Row[]> {
  const columns = block.slice(1);
  const ids = item(block, 0);
  for (let start = first; start < ids.length; start += BATCH_ROWS)
    yield textsOf(ids, start, Math.min(ids.length, start + BATCH_ROWS)).map((id, at) => ({
      id,
      columns,
      at: start + at,
    }));
}

export function blockBytes(block: RowBlock, start = 0, end = block[0]?.length ?? 0): number {
  return block.reduce((sum, column) => sum + rangeBytes(column, start, end), 0);
}

/** Whether a row is stored this many places after another. Having no row goes with having none. */
export function liesAfter(row: Row | undefined, first: Row | undefined, places: number): boolean {
  return row?.columns === first?.columns && (row === undefined || row.at - places === first?.at);
}

export class RowBuffer {
  /** A row is whole once each of these has its value. */
  readonly ids = new ColumnBuilder(STRING);
  readonly cells: readonly ColumnBuilder[];

  constructor(types: readonly ValueType[]) {
    this.cells = types.map((type) => new ColumnBuilder(type));
  }

  get bytes(): number {
    return this.ids.bytes + builtBytes(this.cells) + this.ids.length * ROW_OVERHEAD;
  }

  add(id: string, values: readonly Value[]): void {
    this.ids.append(id);
    for (let index = 0; index < this.cells.length; index++) item(this.cells, index).append(values[index] ?? null);
  }

  /** The row at `start`, and those after it that are stored right behind it. Answers where they end. */
  copyRun(rows: readonly Row[], start: number): number {
    const first = item(rows, start);
    let end = start;
    do this.ids.append(rows[end++]?.id ?? "");
    while (end < rows.length && liesAfter(rows[end], first, end - start));
    this.cells.forEach((cell, index) => cell.copyRange(item(first.columns, index), first.at, first.at + end - start));
    return end;
  }

  copyRange(block: RowBlock, start: number, end: number): void {
    this.ids.copyRange(item(block, 0), start, end);
    this.cells.forEach((cell, index) => cell.copyRange(item(block, index + 1), start, end));
  }

  /** Starts again in the same memory, which spoils the blocks that `block` has given. */
  clear(): void {
    for (const builder of [this.ids, ...this.cells]) builder.clear();
  }

  block(): RowBlock {
    return [this.ids, ...this.cells].map((builder) => builder.finish());
  }

  /** In the order of their ids, and of their coming where those are equal. */
  sorted(): Generator<RowBlock> {
    return sortedBlocks(this.block());
  }
}

/** The rows in blocks of the usual size, in the order of their ids, and of their places where those are equal. */
export function* sortedBlocks(rows: RowBlock, allocate = freshBytes): Generator<RowBlock> {
  const order = byteOrder(item(rows, 0), allocate);
  const limit = blockLimit(rows.length);
  const step = Math.ceil((limit * order.length) / (blockBytes(rows) + order.length * ROW_OVERHEAD || 1));
  const orders: Uint32Array[] = [];
  for (let start = 0; start < order.length; start += step) orders.push(order.subarray(start, start + step));
  // A column at a time, since all of them together are too large for the processor's cache.
  const columns = rows.map((column) => orders.map((part) => gather(column, part, allocate)));
  for (const [index, { length }] of orders.entries()) {
    const block = columns.map((parts) => item(parts, index));
    for (let start = 0, count = 0; start < length; start += count) {
      for (count = length - start; count > 1 && blockBytes(block, start, start + count) > limit;) count >>= 1;
      yield count === length ? block : block.map((column) => partOf(column, start, start + count));
    }
  }
}

/** A copy, so that a row keeps no more than its block alive. */
function partOf(column: Column, start: number, end: number): Column {
  const builder = new ColumnBuilder(column.type);
  builder.copyRange(column, start, end);
  return builder.finish();
}
