/** The same amount of data in an awkward shape and in an easy one: ids with a long common prefix, and thousands of columns. */
import { deepStrictEqual } from "node:assert";
import { join } from "node:path";
import { connectTo } from "../connectors/lance/library.js";
import { changeCount } from "../feed/blocks.js";
import { pagesOf } from "../feed/subscription.js";
import { LocalTable } from "../src/api/local-table.js";
import type { SourceApi } from "../src/api/source-api.js";
import { initGraph } from "../src/index.js";
import { atMost, type Benchmark, type Result, Timings } from "./measure.js";
import { openGraph } from "./ours.js";

const IDS = 120_000;
const CELLS = 600_000;
const ROUNDS = 3;

type Rows = Record<string, string>[];

export const shapeBenchmark: Benchmark = async function* (folder) {
  const prefixed = (length: number): Rows =>
    Array.from({ length: IDS }, (_, row) => ({ key: "x".repeat(length) + String(row).padStart(6, "0") }));
  const ids = "120,000 ids that share 330 characters, against 300";
  yield* compared(join(folder, "ids"), ids, 1.5, prefixed(330), prefixed(300));

  const wide = (columns: number): Rows =>
    Array.from({ length: CELLS / columns }, (_, row) =>
      Object.fromEntries(Array.from({ length: columns }, (_, at) => [at === 0 ? "key" : `c${at}`, `${row}-${at}`])),
    );
  yield* compared(join(folder, "wide"), "600,000 cells as 2,000 columns, against 500", 2.5, wide(2000), wide(500));
};

async function* compared(
  folder: string,
  what: string,
  limit: number,
  awkward: Rows,
  easy: Rows,
): AsyncGenerator<Result> {
  const [hard, plain] = [
    await Sample.of(join(folder, "awkward"), awkward),
    await Sample.of(join(folder, "easy"), easy),
  ];
  for (let round = 0; round < ROUNDS; round++) for (const sample of [hard, plain]) await sample.measure(round);
  yield atMost(`Load ${what}`, limit, hard.load, plain.load);
  yield atMost("The same, read from a graph in pages", limit, hard.graph, plain.graph);
  yield atMost("The same, read from a table in pages", limit, hard.table, plain.table);
}

class Sample {
  readonly load = new Timings();
  readonly graph = new Timings();
  readonly table = new Timings();

  static async of(folder: string, rows: Rows): Promise<Sample> {
    (await (await connectTo(folder)).createTable("t", rows)).close();
    return new Sample(folder, rows);
  }

  private constructor(
    private readonly folder: string,
    private readonly rows: Rows,
  ) {}

  /** Each read opens its source anew, so that nothing is cached. */
  async measure(round: number): Promise<void> {
    const { folder, rows } = this;
    const properties = Object.keys(rows[0] ?? {}).map((name) => `${name}: String${name === "key" ? " @key" : ""}`);
    const store = join(folder, `graph-${round}`);
    const graph = await initGraph(store, `node Row { ${properties.join(" ")} }`);
    const records = rows.map((data) => JSON.stringify({ type: "Row", data })).join("\n");
    await this.load.time(() => graph.load(records));
    await this.graph.time(async () => this.read(await openGraph(store)));
    await this.table.time(async () => this.read(await LocalTable.open(folder, "t", { key: ["key"] })));
  }

  private async read(source: SourceApi): Promise<void> {
    let count = 0;
    for await (const { blocks } of pagesOf(source.feed, { start: "beginning" }))
      for (const block of blocks) count += changeCount(block);
    deepStrictEqual(count, this.rows.length);
  }
}
