import { deepStrictEqual } from "node:assert";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { LocalGraph, objectsAt } from "../src/graph/local-graph.js";
import { atMost, type Benchmark, command, inMemory, Timings } from "./measure.js";
import { edit, editJsonl, jsonl, person, scattered, SCHEMA } from "./people.js";

const SIZES = [10_000, 1_000_000] as const;
const WARM_UP = 3;
const ROUNDS = 30;

export const branchBenchmark: Benchmark = async function* (folder) {
  const load = async (store: string, rows: number, revision: number, ...more: string[]): Promise<void> => {
    const data = join(folder, "data.jsonl");
    await writeFile(
      data,
      jsonl(rows, (step) => ({ type: "Person", data: person(scattered(step, rows), revision) })),
    );
    await command("load", "--data", data, "--mode", "merge", store, ...more);
  };
  const prepare = async (rows: number): Promise<Subject> => {
    const store = join(folder, String(rows));
    await LocalGraph.init(objectsAt(store), SCHEMA);
    await load(store, rows, 0);
    const graph = await LocalGraph.open(objectsAt(store));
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

  const { uri: store } = many.graph;
  await load(store, SIZES[1], 100, "--branch", "draft");
  await many.graph.load([Buffer.from(JSON.stringify({ type: "Person", data: { ...person(0), key: "other" } }))], {});
  const run = await command("branch", "merge", "draft", "--store", store, "--json");
  deepStrictEqual((JSON.parse(run.stdout) as { outcome: string }).outcome, "merged");
  yield inMemory("Merge 1M changed rows", run);
};

interface Subject {
  readonly rows: number;
  readonly graph: LocalGraph;
  readonly diff: Timings;
  readonly dry: Timings;
  readonly merge: Timings;
}
