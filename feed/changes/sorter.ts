import { item } from "../item.js";
import type { Batches, Row } from "../source.js";
import { decodeColumns } from "../values/column-codec.js";
import { STRING, type Value, type ValueType } from "../values/value-type.js";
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
/** A shorter run is cheaper to sort again with other rows than to merge. */
const LEAST_RUN_BLOCKS = 4;
export const IN_MEMORY: Spill = { put: (bytes) => Promise.resolve(() => Promise.resolve(bytes)) };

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

  /** Everything added so far, without an object for each row. No block is empty, and with `lends` each may overwrite the last. */
  blocks(lends = false): AsyncIterable<RowBlock> | Iterable<RowBlock> {
    const last = this.filling.sorted();
    return this.runs.length === 0
      ? last
      : mergeBlocks(this.types, [...this.runs.map((run) => run.rows.lentBlocks()), last], lends);
  }

  async spillRows(): Promise<void> {
    const full = this.filling;
    this.filling = new RowBuffer(this.types);
    this.spilled += full.ids.length;
    await this.keep(await this.write(full.sorted(), 0));
  }

  /**
   * Takes rows that were sorted elsewhere, as if they were added now. `encoded` has their blocks as `encodeColumns`
   * gives them, and `amend` may change the cells of each in place. They are not kept.
   */
  async addRun(encoded: readonly Buffer[], amend: (block: RowBlock) => void): Promise<void> {
    const isShort = encoded.length < LEAST_RUN_BLOCKS;
    if (!isShort && this.filling.ids.length > 0) await this.spillRows();
    const rows = new SortedRows(this.types, this.spill);
    for (const bytes of encoded) {
      const block = decodeColumns([STRING, ...this.types], bytes);
      const { length } = item(block, 0);
      amend(block);
      if (isShort) {
        this.filling.copyRange(block, 0, length);
      } else {
        await rows.put(block, bytes);
        this.spilled += length;
      }
    }
    if (!isShort) await this.keep({ level: 0, rows });
  }

  private async keep(run: Run): Promise<void> {
    this.runs.push(run);
    for (let level = 0; this.runs.at(-MERGE_WIDTH)?.level === level; level++) {
      const runs = this.runs.splice(-MERGE_WIDTH).map((run) => run.rows.lentBlocks());
      this.runs.push(await this.write(mergeBlocks(this.types, runs, true), level + 1));
    }
  }

  private async write(blocks: AsyncIterable<RowBlock> | Iterable<RowBlock>, level: number): Promise<Run> {
    const rows = new SortedRows(this.types, this.spill);
    for await (const block of blocks) await rows.put(block);
    return { level, rows };
  }
}
