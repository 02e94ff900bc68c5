import { item } from "../item.js";
import type { Row } from "../source.js";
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

  block(): RowBlock {
    return [this.ids, ...this.cells].map((builder) => builder.finish());
  }

  /** In the order of their ids, and of their coming where those are equal. */
  *sorted(): Generator<RowBlock> {
    const unsorted = this.block();
    const order = byteOrder(item(unsorted, 0));
    // A column at a time, since all of them together are too large for the processor's cache.
    const whole = unsorted.map((column) => gather(column, order));
    const limit = blockLimit(whole.length);
    const most = Math.ceil((limit * order.length) / (this.bytes || 1));
    for (let start = 0, rows = 0; start < order.length; start += rows) {
      for (rows = Math.min(most, order.length - start); rows > 1 && blockBytes(whole, start, start + rows) > limit;)
        rows >>= 1;
      yield rows === order.length ? whole : whole.map((column) => partOf(column, start, start + rows));
    }
  }
}

/** A copy, so that a row keeps no more than its block alive. */
function partOf(column: Column, start: number, end: number): Column {
  const builder = new ColumnBuilder(column.type);
  builder.copyRange(column, start, end);
  return builder.finish();
}
