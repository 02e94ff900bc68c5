import { item } from "../item.js";
import type { Row } from "../source.js";
import { byteOrder } from "../values/byte-order.js";
import { builtBytes, ColumnBuilder } from "../values/column-builder.js";
import { type Column, rangeBytes, textsOf } from "../values/column.js";
import { gather } from "../values/gather.js";
import { STRING, type Value, type ValueType } from "../values/value-type.js";

/** Rows without an object for each: their ids, then their cells. */
export type RowBlock = readonly Column[];

export const BLOCK_BYTES = 256 << 10;
/** What sorting spends on a row besides its cells. */
const ROW_OVERHEAD = 16;

export function rowsOf(block: RowBlock): Row[] {
  const columns = block.slice(1);
  return textsOf(item(block, 0)).map((id, at) => ({ id, columns, at }));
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

  copy({ id, columns, at }: Row): void {
    this.ids.append(id);
    for (let index = 0; index < this.cells.length; index++) item(this.cells, index).copy(item(columns, index), at);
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
    const whole = this.block();
    const order = byteOrder(item(whole, 0));
    const rows = Math.ceil((BLOCK_BYTES * order.length) / (this.bytes || 1));
    // The mean says little about rows that are not all short.
    const sized = whole.filter((column) => column.width === 0 && longest(column) > BLOCK_BYTES / rows);
    for (let start = 0, end = 0; start < order.length; start = end) {
      const last = Math.min(order.length, start + rows);
      if (sized.length === 0) end = last;
      for (let bytes = 0; end < last && bytes < BLOCK_BYTES; end++)
        for (const column of sized) bytes += rangeBytes(column, item(order, end), item(order, end) + 1);
      const part = order.subarray(start, end);
      yield whole.map((column) => gather(column, part));
    }
  }
}

function longest({ children, offsets, length }: Column): number {
  let most = children.length > 0 ? Infinity : 0;
  for (let at = 0; at < length && children.length === 0; at++)
    most = Math.max(most, (offsets[at + 1] ?? 0) - (offsets[at] ?? 0));
  return most;
}
