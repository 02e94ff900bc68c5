/** Whole-table work on ten million rows, against the same on one million. */
import { deepStrictEqual } from "node:assert";
import { spawn } from "node:child_process";
import { createReadStream } from "node:fs";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import kafkajs from "kafkajs";
import { startKafka } from "../test/rig/kafka.js";
import { type Benchmark, command, commandCounting, inMemory, occurrences, type Run } from "./measure.js";
import { emptyGraph, loadFile, openGraph, peopleFile } from "./ours.js";
import { editJsonl, person } from "./people.js";

const [FEW, MANY] = [1_000_000, 10_000_000];
/** Ten times the rows may take this many times as long. */
const LINEAR = 13;

export const memoryBenchmark: Benchmark = async function* (folder) {
  const kafka = await startKafka();
  try {
    const few = await runs(join(folder, "few"), FEW, kafka.brokers);
    for (const [work, run] of await runs(join(folder, "many"), MANY, kafka.brokers)) {
      const { measured, met } = inMemory(work, run);
      const growth = run.seconds / (few.get(work)?.seconds ?? NaN);
      yield {
        work: `${work}, 10M rows`,
        measured: `${measured}, ${growth.toFixed(1)}× the time for 1M`,
        target: `under 512 MB, at most ${LINEAR}×`,
        met: met === true && growth <= LINEAR,
      };
    }
  } finally {
    await kafka.stop();
  }
};

async function runs(folder: string, rows: number, brokers: string[]): Promise<Map<string, Run>> {
  await mkdir(folder);
  const [store, out] = [await emptyGraph(join(folder, "graph")), join(folder, "baseline.jsonl")];
  const done = new Map<string, Run>();
  done.set("Load", await loadFile(store, await peopleFile(folder, rows)));
  done.set("Baseline", await command("changes", "baseline", "--store", store, "--out", out));
  deepStrictEqual(await occurrences(createReadStream(out), "\n"), rows);
  done.set("Kafka snapshot", await snapshot(store, rows, brokers));

  const graph = await openGraph(store);
  await graph.createBranch({ name: "draft" });
  done.set("Load as updates", await loadFile(store, await peopleFile(folder, rows, 1), "--branch", "draft"));
  const diff = ["diff", "--from", "main", "--to", "draft", "--store", store, "--json"];
  done.set("Diff", await commandCounting('"op":"update"', rows, ...diff));
  // Otherwise the merge would adopt the branch's state unread.
  await graph.load([Buffer.from(editJsonl({ puts: [{ ...person(0), key: "other" }], deletes: [] }))], {});
  done.set(
    "Merge",
    await commandCounting('"outcome":"merged"', 1, "branch", "merge", "draft", "--store", store, "--json"),
  );
  const { summary } = await graph.diff({ from: "draft", to: "main", summary: true });
  deepStrictEqual(summary, [{ kind: "node", type: "Person", inserted: 1, updated: 0, deleted: 0 }]);
  await rm(folder, { recursive: true });
  return done;
}

async function snapshot(store: string, rows: number, brokers: string[]): Promise<Run> {
  const [topic, config] = [`rows${rows}`, `${store}.yaml`];
  const sinks = { [topic]: { source: "g", start: "snapshot", kafka: { brokers, topic } } };
  await writeFile(config, JSON.stringify({ sources: { g: { store } }, sinks }));
  const admin = new kafkajs.Kafka({ brokers, logLevel: kafkajs.logLevel.NOTHING }).admin();
  await admin.createTopics({ topics: [{ topic, numPartitions: 3 }] });
  const run = await command("worker", "--config", config, "--once");
  await admin.disconnect();
  const reading = [
    "-C",
    "-b",
    brokers.join(),
    "-t",
    topic,
    "-e",
    "-q",
    "-f",
    "\n",
    "-X",
    "isolation.level=read_committed",
  ];
  deepStrictEqual(
    await occurrences(spawn("kcat", reading, { stdio: ["ignore", "pipe", "inherit"] }).stdout, "\n"),
    rows,
  );
  return run;
}
