import { item } from "../item.js";
import type { Batches, Row } from "../source.js";
import { textsOf } from "../values/column.js";
import type { Value, ValueType } from "../values/value-type.js";
import { mergeSorted } from "./merge.js";
import { compareIds } from "./order.js";
import { RowBuffer, SortedRows, type Spill } from "./sorted-rows.js";

/** A run of level n was merged from runs of level n - 1. */
interface Run {
  readonly level: number;
  readonly rows: SortedRows;
}

const BUDGET_BYTES = 16 << 20;
const BATCH_ROWS = 4096;
const MERGE_WIDTH = 64;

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

  copy(row: Row): void {
    this.filling.copy(row);
    this.count++;
  }

  /** Everything added so far. It can be read again. */
  sorted(): Batches<Row> {
    return mergeSorted([...this.runs.map((run) => run.rows.read("")), inOrder(this.filling)]);
  }

  async spillRows(): Promise<void> {
    const full = this.filling;
    this.filling = new RowBuffer(this.types);
    this.runs.push(await this.write(inOrder(full), 0));
    for (let level = 0; this.runs.at(-MERGE_WIDTH)?.level === level; level++) {
      const merged = mergeSorted(this.runs.splice(-MERGE_WIDTH).map((run) => run.rows.read("")));
      this.runs.push(await this.write(merged, level + 1));
    }
  }

  private async write(sorted: Batches<Row>, level: number): Promise<Run> {
    const rows = new SortedRows(this.types, this.spill);
    for await (const batch of sorted) await rows.write(batch);
    await rows.flush();
    return { level, rows };
  }
}

// eslint-disable-next-line @typescript-eslint/require-await -- it joins streams that do wait
async function* inOrder(buffer: RowBuffer): Batches<Row> {
  const stored = buffer.columns();
  const ids = textsOf(item(stored, 0));
  const columns = stored.slice(1);
  const order = ids.map((_, at) => at).sort((a, b) => compareIds(item(ids, a), item(ids, b)));
  for (let start = 0; start < order.length; start += BATCH_ROWS) {
    yield order.slice(start, start + BATCH_ROWS).map((at) => ({ id: item(ids, at), columns, at }));
  }
}
