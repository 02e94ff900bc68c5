/** `npm run soak [-- --faults 200 --events 1000000 --seed 1]`. Exits 1 unless every event arrived once, and in order. */
import { hash } from "node:crypto";
import { createReadStream } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { initGraph, openGraph } from "../../src/index.js";
import { command, scratchFolder } from "../measure.js";
import { avroEvents, flatEvents, lanceRows, loggedEvents, outputOf, postgresRows } from "./copies.js";
import { FlakyS3 } from "./flaky-s3.js";
import { KEYS, Ledger, SCHEMA, TYPES } from "./ledger.js";
import { type Fault, FAULTS, persist, SINKS, Stage } from "./stage.js";

const number = (text: string): { type: "string"; default: string } => ({ type: "string", default: text });
const { values } = parseArgs({ options: { faults: number("200"), events: number("1000000"), seed: number("1") } });
const [faults, events] = [Number(values.faults), Number(values.events)];
/** Of 22 faults. A broker takes the longest to come back. */
const SHARES = [5, 4, 2, 2, 2, 3, 2, 2];
const VERIFY_EVERY = 10;

/** The seed fixes the faults and the commits. When each fault lands is up to the machine. */
function chooser(purpose: string): (count: number) => number {
  let drawn = 0;
  return (count) => hash("sha256", `${values.seed} ${purpose} ${drawn++}`, "buffer").readUInt32BE() % count;
}

// Each server that the soak starts adds one, to end with it.
process.setMaxListeners(20);
const began = performance.now();
const folder = scratchFolder();
const s3 = await FlakyS3.start();
const { store } = s3;
const graph = await initGraph(store, SCHEMA);
const stage = await Stage.start(folder, s3);
const ledger = new Ledger();
const writers = await Promise.all(
  TYPES.map(async (type) => ({ type, handle: await openGraph(store), choose: chooser(type) })),
);

/** Both writers commit until each has made its share. One commit in a hundred is too large for one transaction. */
async function write(count: number, onCommit: () => void): Promise<void> {
  await Promise.all(
    writers.map(async ({ type, handle, choose }) => {
      for (let left = count / writers.length; left > 0;) {
        const large = choose(100) === 0;
        const size = large ? 12_000 : 1 + choose([5, 200, 1500][choose(3)] ?? 1);
        const [first, pad] = [choose(KEYS), "x".repeat(large ? 1500 : choose(40))];
        const lines = Array.from({ length: size }, (_, step) => ledger.next(type, `k${(first + step) % KEYS}`, pad));
        await handle.load(lines.join("\n"));
        left -= size;
        onCommit();
      }
    }),
  );
}

function kcat(topic: string): AsyncGenerator<string> {
  const settings = ["-X", "isolation.level=read_committed", "-X", "check.crcs=true", "-o", "beginning", "-e", "-q"];
  return outputOf("kcat", ["-C", "-b", stage.kafka.brokers.join(), "-t", topic, ...settings]);
}

/** So that faults land on sinks that are at work, not on ones that are still getting over the last. */
async function untilAllDeliver(): Promise<void> {
  const before = new Map(stage.deliveries);
  await write(1, () => undefined);
  await persist(() => {
    const stuck = SINKS.filter((sink) => stage.deliveries.get(sink) === before.get(sink));
    if (stuck.length > 0 && stage.troubles.length === 0) throw new Error(`nothing more came to ${stuck.join(", ")}`);
  });
}

const choose = chooser("faults");
const wheel = FAULTS.flatMap((fault, index) => new Array<Fault>(SHARES[index] ?? 0).fill(fault));
const done = new Map<Fault, number>();
try {
  for (let round = 0; round < faults && stage.troubles.length === 0; round++) {
    await untilAllDeliver();
    const fault = FAULTS[round] ?? wheel[choose(wheel.length)] ?? FAULTS[0];
    const [share, delay] = [Math.max(500, (events - ledger.events) / (faults - round)), choose(40)];
    let inflicted: Promise<void> | undefined;
    await write(
      share,
      () => void (inflicted ??= sleep(delay).then(() => stage.inflict(fault, choose))).catch(() => undefined),
    );
    await inflicted;
    // The workers are still getting over the fault. A difference makes the command fail.
    if (round % VERIFY_EVERY === 1)
      for (const sink of ["postgres", "lancedb", "flat"])
        await command("sink", "verify", sink, "--config", stage.config);
    done.set(fault, (done.get(fault) ?? 0) + 1);
    if (process.stderr.isTTY) process.stderr.write(`\r${round + 1} faults, ${ledger.events} events`);
  }
  await untilAllDeliver();
  await command("worker", "--config", stage.config, "--once");
  await stage.stopWorkers();

  const commits = (await graph.commits()).commits
    .map((commit) => commit.graph_commit_id)
    .reverse()
    .slice(1);
  const marked: string[] = [];
  for await (const line of kcat("kafka.commits")) marked.push(/"graph_commit_id":"(\w+)"/.exec(line)?.[1] ?? "");
  if (marked.join() !== commits.join()) stage.troubles.push("Kafka's commit markers are not the history's commits");
  const verdicts = {
    kafka: await ledger.judge(kcat("events")),
    avro: await ledger.judge(avroEvents(stage.kafka.brokers, stage.registry.url)),
    flat: await ledger.judge(flatEvents(stage.kafka.brokers)),
    redis: await ledger.judge(stage.redis.primary.events("redis")),
    file: await ledger.judge(createInterface({ input: createReadStream(stage.file) })),
    parquet: await ledger.judge(loggedEvents(stage.log)),
    postgres: ledger.judgeRows(await postgresRows(stage.database)),
    lancedb: ledger.judgeRows(await lanceRows(stage.replica)),
  };
  const seconds = Math.round((performance.now() - began) / 1000);
  const summary = {
    seed: values.seed,
    seconds,
    commits: commits.length,
    events: ledger.events,
    faults: Object.fromEntries(done),
  };
  console.log(JSON.stringify({ ...summary, ...verdicts, troubles: stage.troubles }, undefined, 2));
  const flawed = Object.values(verdicts).some((one) => one.lost + one.duplicated + one.reordered + one.wrong > 0);
  if (flawed || stage.troubles.length > 0) process.exitCode = 1;
} catch (error) {
  console.error(error, stage.troubles);
  process.exitCode = 1;
}
await stage.close();
process.exit();
