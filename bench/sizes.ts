/** The cost of a 100-row commit against the size of its table. `GRAPHFEED_CHART=<file>` also draws it. */
import { mkdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { chart, type Panel } from "./chart.js";
import { Contenders, Field, Times } from "./field.js";
import type { Benchmark, Timings } from "./measure.js";
import { edits } from "./people.js";

const SIZES = [10_000, 100_000, 1_000_000, 10_000_000];
const WARM_UP = 100;
const [UNCOUNTED, ROUNDS, JOINS] = [2, 11, 3];

const LINES: Record<string, Record<string, (times: Times) => Timings>> = {
  "Read a 100-row commit": {
    "graphfeed, graph": ({ read }) => read.graph,
    "graphfeed, table": ({ follow }) => follow.checked,
    "graphfeed, keys assumed": ({ follow }) => follow.assumed,
    "Delta's feed": ({ read }) => read.delta,
    "pylance's delta": ({ read }) => read.lance,
    "DuckDB's join": ({ read }) => read.duckdb,
  },
  "Make one, between folds or compactions": {
    "graphfeed, synced": ({ make }) => make.graph,
    "Lance in place": ({ make }) => make.lance,
    "Delta's merge": ({ make }) => make.delta,
  },
};

export const sizeBenchmark: Benchmark = async function* (folder) {
  const who = new Contenders();
  async function measure(rows: number, uncounted: number): Promise<Times> {
    const place = join(folder, `${rows}-${uncounted}`);
    await mkdir(place);
    const [field, times] = [await Field.of(place, rows, who), new Times()];
    await field.commit(edits(0, uncounted, rows), new Times());
    await field.follow(edits(0, uncounted, rows), new Times(), 1);
    await field.commit(edits(uncounted, ROUNDS, rows), times);
    await field.follow(edits(uncounted, ROUNDS, rows), times, JOINS);
    await rm(place, { recursive: true });
    return times;
  }
  await measure(10_000, WARM_UP);
  const measured: Times[] = [];
  for (const rows of SIZES) measured.push(await measure(rows, UNCOUNTED));
  await who.close();

  const panels = Object.entries(LINES).map(([title, lines]): Panel => ({
    title,
    lines: Object.entries(lines).map(([name, of]) => ({
      name,
      milliseconds: measured.map((times) => of(times).median),
    })),
  }));
  for (const { title, lines } of panels)
    for (const { name, milliseconds } of lines)
      yield {
        work: `${title} in 10k, 100k, 1M and 10M rows: ${name}`,
        measured: `${milliseconds.map((value) => Number(value.toPrecision(3))).join(", ")} ms`,
      };
  const file = process.env["GRAPHFEED_CHART"];
  if (file !== undefined) await writeFile(file, chart(SIZES, panels));
};
