import type { Batches, Row } from "../source.js";
import type { Value, ValueType } from "../values/value-type.js";
import { mergeBlocks } from "./merge-blocks.js";
import { type RowBlock, RowBuffer, rowsOf } from "./row-buffer.js";
import { SortedRows, type Spill } from "./sorted-rows.js";

/** A run of level n was merged from runs of level n - 1. */
interface Run {
  readonly level: number;
  readonly rows: SortedRows;
}

const BUDGET_BYTES = 16 << 20;
const MERGE_WIDTH = 64;
const IN_MEMORY: Spill = { put: (bytes) => Promise.resolve(() => Promise.resolve(bytes)) };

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
  /** Takes the next rows. A spill replaces it. */
  filling: RowBuffer;
  private spilled = 0;
  private runs: Run[] = [];

  constructor(
    private readonly types: readonly ValueType[],
    private readonly spill: Spill,
  ) {
    this.filling = new RowBuffer(types);
  }

  get count(): number {
    return this.spilled + this.filling.ids.length;
  }

  get bytes(): number {
    return this.filling.bytes;
  }

  add(id: string, values: readonly Value[]): void {
    this.filling.add(id, values);
  }

  copy(rows: readonly Row[]): void {
    for (let start = 0; start < rows.length;) start = this.filling.copyRun(rows, start);
  }

  /** Everything added so far. It can be read again. */
  async *sorted(): Batches<Row> {
    for await (const block of this.blocks()) yield* rowsOf(block);
  }

  /** Everything added so far, in a form that can be searched by id. It stays in memory if it has fitted there. */
  async searchable(): Promise<SortedRows> {
    const rows = new SortedRows(this.types, this.runs.length === 0 ? IN_MEMORY : this.spill);
    for await (const block of this.blocks()) await rows.put(block);
    return rows;
  }

  private blocks(): AsyncIterable<RowBlock> | Iterable<RowBlock> {
    const last = this.filling.sorted();
    return this.runs.length === 0
      ? last
      : mergeBlocks(this.types, [...this.runs.map((run) => run.rows.blocks()), last]);
  }

  async spillRows(): Promise<void> {
    const full = this.filling;
    this.filling = new RowBuffer(this.types);
    this.spilled += full.ids.length;
    this.runs.push(await this.write(full.sorted(), 0));
    for (let level = 0; this.runs.at(-MERGE_WIDTH)?.level === level; level++) {
      const runs = this.runs.splice(-MERGE_WIDTH).map((run) => run.rows.blocks());
      this.runs.push(await this.write(mergeBlocks(this.types, runs), level + 1));
    }
  }

  private async write(blocks: AsyncIterable<RowBlock> | Iterable<RowBlock>, level: number): Promise<Run> {
    const rows = new SortedRows(this.types, this.spill);
    for await (const block of blocks) await rows.put(block);
    return { level, rows };
  }
}
