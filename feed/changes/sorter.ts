import { item } from "../item.js";
import type { Batches, Row } from "../source.js";
import { builtBytes, ColumnBuilder } from "../values/column-builder.js";
import { decodeColumns, encodeColumns } from "../values/column-codec.js";
import { type Column, textsOf } from "../values/column.js";
import { STRING, type Value, type ValueType } from "../values/value-type.js";
import { mergeSorted } from "./merge.js";
import { compareIds } from "./order.js";

/** Scratch space outside the source. `put` answers the way to read the bytes back, any number of times. */
export interface Spill {
  put(bytes: Buffer): Promise<() => Promise<Buffer>>;
}

/** Sorted rows on the spill, in blocks. A run of level n was merged from runs of level n - 1. */
interface Run {
  readonly level: number;
  readonly blocks: readonly (() => Promise<Buffer>)[];
}

const BUDGET_BYTES = 16 << 20;
const BLOCK_BYTES = 128 << 10;
const BATCH_ROWS = 4096;
const MERGE_WIDTH = 64;
/** What sorting spends on a row besides its cells: its id as a string, and its place in the order. */
const ROW_OVERHEAD = 48;

/** One memory budget for any number of sorters. */
export class SortSpace {
  private readonly sorters = new Set<Sorter>();

  constructor(
    private readonly spill: Spill,
    private readonly budget = BUDGET_BYTES,
  ) {}

  sorter(types: readonly ValueType[]): Sorter {
    const sorter = new Sorter(types, this.spill);
    this.sorters.add(sorter);
    return sorter;
  }

  /** Spills the largest sorters until the rest fit. Call it between batches of additions. */
  async relieve(): Promise<void> {
    const sorters = [...this.sorters].sort((a, b) => b.bytes - a.bytes);
    let total = sorters.reduce((sum, sorter) => sum + sorter.bytes, 0);
    for (const sorter of sorters) {
      if (total <= this.budget) return;
      total -= sorter.bytes;
      await sorter.spillRows();
    }
  }
}

/** A stable sort by id. Lance's own sort does not spill. */
export class Sorter {
  count = 0;
  private filling: RowBuffer;
  private runs: Run[] = [];

  constructor(
    private readonly types: readonly ValueType[],
    private readonly spill: Spill,
  ) {
    this.filling = new RowBuffer(types);
  }

  get bytes(): number {
    return this.filling.bytes;
  }

  add(id: string, values: readonly Value[]): void {
    this.filling.add(id, values);
    this.count++;
  }

  /** Everything added so far. It can be read again. */
  sorted(): Batches<Row> {
    return mergeSorted([...this.runs.map((run) => this.read(run)), this.filling.sorted()]);
  }

  async spillRows(): Promise<void> {
    const full = this.filling;
    this.filling = new RowBuffer(this.types);
    this.runs.push(await this.write(full.sorted(), 0));
    for (let level = 0; this.runs.at(-MERGE_WIDTH)?.level === level; level++) {
      const merged = mergeSorted(this.runs.splice(-MERGE_WIDTH).map((run) => this.read(run)));
      this.runs.push(await this.write(merged, level + 1));
    }
  }

  private async write(sorted: Batches<Row>, level: number): Promise<Run> {
    const blocks = [];
    let block = new RowBuffer(this.types);
    for await (const rows of sorted) {
      for (const row of rows) {
        block.copy(row);
        if (block.bytes < BLOCK_BYTES) continue;
        blocks.push(await this.spill.put(encodeColumns(block.columns())));
        block = new RowBuffer(this.types);
      }
    }
    blocks.push(await this.spill.put(encodeColumns(block.columns())));
    return { level, blocks };
  }

  private async *read(run: Run): Batches<Row> {
    for (const block of run.blocks) {
      const stored = decodeColumns([STRING, ...this.types], await block());
      const columns = stored.slice(1);
      yield textsOf(item(stored, 0)).map((id, at) => ({ id, columns, at }));
    }
  }
}

class RowBuffer {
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

  // eslint-disable-next-line @typescript-eslint/require-await -- it joins streams that do wait
  async *sorted(): Batches<Row> {
    const ids = textsOf(this.ids.finish());
    const columns = this.cells.map((cell) => cell.finish());
    const order = ids.map((_, at) => at).sort((a, b) => compareIds(item(ids, a), item(ids, b)));
    for (let start = 0; start < order.length; start += BATCH_ROWS) {
      yield order.slice(start, start + BATCH_ROWS).map((at) => ({ id: item(ids, at), columns, at }));
    }
  }
}
