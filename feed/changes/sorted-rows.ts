import { item } from "../item.js";
import type { Batches, Row } from "../source.js";
import { builtBytes, ColumnBuilder } from "../values/column-builder.js";
import { decodeColumns, encodeColumns } from "../values/column-codec.js";
import { type Column, textsOf } from "../values/column.js";
import { STRING, type Value, type ValueType } from "../values/value-type.js";
import { lowerBound } from "./order.js";

/** Scratch space outside the source. `put` answers the way to read the bytes back, any number of times. */
export interface Spill {
  put(bytes: Buffer): Promise<() => Promise<Buffer>>;
}

const BLOCK_BYTES = 128 << 10;
/** What sorting spends on a row besides its cells: its id as a string, and its place in the order. */
const ROW_OVERHEAD = 48;

/** Rows that arrive in id order, kept on a spill in blocks, so that reading can start at any id. */
export class SortedRows {
  private readonly blocks: (() => Promise<Buffer>)[] = [];
  private readonly lastIds: string[] = [];
  private filling: RowBuffer;
  private lastId = "";

  constructor(
    private readonly types: readonly ValueType[],
    private readonly spill: Spill,
  ) {
    this.filling = new RowBuffer(types);
  }

  async write(rows: readonly Row[]): Promise<void> {
    for (const row of rows) {
      this.filling.copy(row);
      this.lastId = row.id;
      if (this.filling.bytes >= BLOCK_BYTES) await this.flush();
    }
  }

  /** Without it, the last rows stay in memory. */
  async flush(): Promise<void> {
    this.blocks.push(await this.spill.put(encodeColumns(this.filling.columns())));
    this.lastIds.push(this.lastId);
    this.filling = new RowBuffer(this.types);
  }

  async *read(floor: string): Batches<Row> {
    for (let index = lowerBound(this.lastIds, floor); index <= this.blocks.length; index++) {
      const block = this.blocks[index];
      const stored = block ? decodeColumns([STRING, ...this.types], await block()) : this.filling.columns();
      const ids = textsOf(item(stored, 0));
      const columns = stored.slice(1);
      yield ids.map((id, at) => ({ id, columns, at })).slice(lowerBound(ids, floor));
    }
  }
}

export class RowBuffer {
  private readonly ids = new ColumnBuilder(STRING);
  private readonly cells: readonly ColumnBuilder[];

  constructor(types: readonly ValueType[]) {
    this.cells = types.map((type) => new ColumnBuilder(type));
  }

  get bytes(): number {
    return 2 * this.ids.bytes + builtBytes(this.cells) + this.ids.length * ROW_OVERHEAD;
  }

  add(id: string, values: readonly Value[]): void {
    this.ids.append(id);
    this.cells.forEach((cell, index) => cell.append(values[index] ?? null));
  }

  copy(row: Row): void {
    this.ids.append(row.id);
    this.cells.forEach((cell, index) => cell.copy(item(row.columns, index), row.at));
  }

  /** The ids, then the cells. */
  columns(): Column[] {
    return [this.ids, ...this.cells].map((builder) => builder.finish());
  }
}
