import { deepStrictEqual } from "node:assert";
import { cp, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { LocalGraph, objectsAt } from "../src/graph/local-graph.js";
import { atMost, type Benchmark, command, inMemory, type Run, Timings } from "./measure.js";
import { edit, editJsonl, jsonl, keyOf, person, scattered, SCHEMA } from "./people.js";

const SMALL = 10_000;
const LARGE = 1_000_000;
const WARM_UP = 10;
const ROUNDS = 100;

export const graphBenchmark: Benchmark = async function* (folder) {
  const [small, large, copy] = [join(folder, "small"), join(folder, "large"), join(folder, "copy")];
  const load = async (store: string, count: number, record: (step: number) => object): Promise<Run> => {
    const data = join(folder, "data.jsonl");
    await writeFile(data, jsonl(count, record));
    return command("load", "--data", data, "--mode", "merge", store);
  };
  const people =
    (rows: number, revision = 0) =>
    (step: number) => ({ type: "Person", data: person(scattered(step, rows), revision) });
  for (const store of [small, large]) await LocalGraph.init(objectsAt(store), SCHEMA);
  await load(small, SMALL, people(SMALL));
  yield inMemory("Load 1M unsorted nodes", await load(large, LARGE, people(LARGE)));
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

  yield inMemory("Load 1M updates onto 1M nodes", await load(copy, LARGE, people(LARGE, 1)));
  const knows = (step: number): object => ({
    edge: "Knows",
    from: keyOf(step),
    to: keyOf(scattered(step, LARGE)),
    data: { since: step },
  });
  yield inMemory("Load 1M edges between them", await load(copy, LARGE, knows));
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
  const open = (): Promise<LocalGraph> => LocalGraph.open(objectsAt(store));
  return { rows, writer: await open(), reader: await open(), writes: new Timings(), reads: new Timings() };
}

async function commitAndRead({ rows, writer, reader, writes, reads }: Subject, round: number): Promise<void> {
  const counted = (timings: Timings): Timings => (round < WARM_UP ? new Timings() : timings);
  const input = [Buffer.from(editJsonl(edit(round, rows)))];
  const { commit } = await counted(writes).time(() => writer.load(input, {}));
  const { changes } = await counted(reads).time(() => reader.commitChanges(commit?.graph_commit_id ?? "", {}));
  const count = (op: string): number => changes.filter((change) => change.includes(`"op":"${op}"`)).length;
  deepStrictEqual(["update", "insert", "delete"].map(count), [60, 20, 20]);
}
