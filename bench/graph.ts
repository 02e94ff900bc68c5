import { deepStrictEqual } from "node:assert";
import { cp, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { LocalGraph } from "../src/api/local-graph.js";
import { atMost, type Benchmark, inMemory, Timings } from "./measure.js";
import { emptyGraph, loadFile, openGraph, peopleFile } from "./ours.js";
import { edit, editJsonl, jsonl, keyOf, scattered } from "./people.js";

const SMALL = 10_000;
const LARGE = 1_000_000;
const WARM_UP = 10;
const ROUNDS = 100;

export const graphBenchmark: Benchmark = async function* (folder) {
  const [small, large] = [await emptyGraph(join(folder, "small")), await emptyGraph(join(folder, "large"))];
  const copy = join(folder, "copy");
  await loadFile(small, await peopleFile(folder, SMALL));
  yield inMemory("Load 1M unsorted nodes", await loadFile(large, await peopleFile(folder, LARGE)));
  await cp(large, copy, { recursive: true });

  // The two sizes take turns, so that the machine's moods reach both alike.
  const [few, many] = [await subject(small, SMALL), await subject(large, LARGE)];
  for (let round = 0; round < WARM_UP + ROUNDS; round++)
    for (const each of [few, many]) await commitAndRead(each, round);
  yield atMost("Read a 100-row commit, 1M rows against 10k", 1.5, many.reads, few.reads);
  const making = atMost("Make a 100-row commit, 1M rows against 10k", 4, many.writes, few.writes);
  yield {
    ...making,
    measured: `${making.measured}; means, with folds: ${many.writes.mean.toFixed(1)} and ${few.writes.mean.toFixed(1)} ms`,
  };

  yield inMemory("Load 1M updates onto 1M nodes", await loadFile(copy, await peopleFile(folder, LARGE, 1)));
  const knows = (step: number): object => ({
    edge: "Knows",
    from: keyOf(step),
    to: keyOf(scattered(step, LARGE)),
    data: { since: step },
  });
  const edges = join(folder, "edges.jsonl");
  await writeFile(edges, jsonl(LARGE, knows));
  yield inMemory("Load 1M edges between them", await loadFile(copy, edges));
};

interface Subject {
  readonly rows: number;
  readonly writer: LocalGraph;
  /** Another handle, so that each commit is read from storage and not from the writer's caches. */
  readonly reader: LocalGraph;
  readonly writes: Timings;
  readonly reads: Timings;
}

async function subject(store: string, rows: number): Promise<Subject> {
  return {
    rows,
    writer: await openGraph(store),
    reader: await openGraph(store),
    writes: new Timings(),
    reads: new Timings(),
  };
}

async function commitAndRead({ rows, writer, reader, writes, reads }: Subject, round: number): Promise<void> {
  const counted = (timings: Timings): Timings => (round < WARM_UP ? new Timings() : timings);
  const input = [Buffer.from(editJsonl(edit(round, rows)))];
  const { commit } = await counted(writes).time(() => writer.load(input, {}));
  const { changes } = await counted(reads).time(() => reader.commitChanges(commit?.graph_commit_id ?? "", {}));
  const count = (op: string): number => changes.filter((change) => change.includes(`"op":"${op}"`)).length;
  deepStrictEqual(["update", "insert", "delete"].map(count), [60, 20, 20]);
}
