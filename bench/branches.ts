import { deepStrictEqual } from "node:assert";
import { join } from "node:path";
import type { LocalGraph } from "../src/api/local-graph.js";
import { atMost, type Benchmark, Timings } from "./measure.js";
import { emptyGraph, loadFile, openGraph, peopleFile } from "./ours.js";
import { edit, editJsonl } from "./people.js";

const SIZES = [10_000, 1_000_000] as const;
const WARM_UP = 3;
const ROUNDS = 30;

export const branchBenchmark: Benchmark = async function* (folder) {
  const prepare = async (rows: number): Promise<Subject> => {
    const store = await emptyGraph(join(folder, String(rows)));
    await loadFile(store, await peopleFile(folder, rows));
    const graph = await openGraph(store);
    await graph.createBranch({ name: "draft" });
    return { rows, graph, diff: new Timings(), dry: new Timings(), merge: new Timings() };
  };
  const [few, many] = [await prepare(SIZES[0]), await prepare(SIZES[1])];

  // Every round but the first lies across the merges of the rounds before it.
  for (let round = 0; round < WARM_UP + ROUNDS; round++) {
    for (const { rows, graph, ...timings } of [few, many]) {
      const counted = (of: Timings): Timings => (round < WARM_UP ? new Timings() : of);
      await graph.load([Buffer.from(editJsonl(edit(2 * round, rows)))], { branch: "draft" });
      await graph.load([Buffer.from(editJsonl(edit(2 * round + 1, rows)))], {});
      const { changes } = await counted(timings.diff).time(() => graph.diff({ from: "main", to: "draft" }));
      await counted(timings.dry).time(() => graph.merge({ source: "draft", dry_run: true }));
      const { outcome } = await counted(timings.merge).time(() => graph.merge({ source: "draft" }));
      deepStrictEqual([changes.length, outcome], [200, "merged"]);
      await graph.merge({ source: "main", target: "draft" });
    }
  }
  for (const [work, name] of [
    ["Diff", "diff"],
    ["Dry-run", "dry"],
    ["Merge", "merge"],
  ] as const)
    yield atMost(`${work} two branches with 100 changes each, 1M rows against 10k`, 2, many[name], few[name]);
};

interface Subject {
  readonly rows: number;
  readonly graph: LocalGraph;
  readonly diff: Timings;
  readonly dry: Timings;
  readonly merge: Timings;
}
