/** Delivery to Kafka against a bare kafkajs transactional producer, which is handed the same records ready-made. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { pino } from "pino";
import { Deployment } from "../src/app/deployment.js";
import { initGraph } from "../src/index.js";
import { ConfiguredSink } from "../src/worker/configured-sink.js";
import { SinkRunner } from "../src/worker/sink-runner.js";
import { readTopic, startKafka } from "../test/rig/kafka.js";
import { type Result, service, Timings } from "./measure.js";
import { jsonl, person, SCHEMA } from "./people.js";
import kafkajs, { type Kafka, type Message, type Producer } from "kafkajs";

const ROWS = 10_000;
const COMMITS = 20;
const PARTITIONS = 3;
const ROUNDS = 7;
const SAMPLES = 500;
/** kafkajs groups a send's records in quadratic time, so its best size is found by trying. */
const SEND_SIZES = [250, 500, 1000, 2000, 5000];

export async function* kafkaBenchmark(folder: string): AsyncGenerator<Result> {
  const running = await startKafka();
  const { brokers } = running;
  const retry = { initialRetryTime: 1, maxRetryTime: 100, retries: 100 };
  const kafka = new kafkajs.Kafka({ brokers, logLevel: kafkajs.logLevel.NOTHING, retry });
  const producer = kafka.producer({
    transactionalId: "bare",
    createPartitioner: kafkajs.Partitioners.DefaultPartitioner,
    retry,
  });
  try {
    await producer.connect();
    yield await throughput(join(folder, "backlog"), brokers, kafka, producer);
    yield await latency(folder, brokers, kafka, producer);
  } finally {
    await producer.disconnect();
    await running.stop();
  }
}

async function createTopic(kafka: Kafka, topic: string, numPartitions: number): Promise<void> {
  const admin = kafka.admin();
  // kafkajs's own wait fails if it asks before the broker has heard of the topic. A producer waits for it anyway.
  await admin.createTopics({ topics: [{ topic, numPartitions }], waitForLeaders: false });
  await sleep(500);
  await admin.disconnect();
}

async function transact(producer: Producer, topic: string, records: readonly Message[], size = 1): Promise<void> {
  const transaction = await producer.transaction();
  for (let at = 0; at < records.length; at += size)
    await transaction.send({ topic, messages: records.slice(at, at + size) });
  await transaction.commit();
}

async function throughput(store: string, brokers: string[], kafka: Kafka, producer: Producer): Promise<Result> {
  const graph = await initGraph(store, SCHEMA);
  const load = (revision: number): ReturnType<typeof graph.load> =>
    graph.load([...jsonl(ROWS, (index) => ({ type: "Person", data: person(index, revision) }))].join(""));
  const start = `after:${(await load(0)).commit?.graph_commit_id ?? ""}`;
  for (let revision = 1; revision <= COMMITS; revision++) await load(revision);

  const [ours, theirs] = [new Timings(), new Timings()];
  let records: Message[] = [];
  let best = { size: 0, ms: Infinity };
  for (let round = 0; round <= ROUNDS; round++) {
    const [name, topic, bare] = [`round${round}`, `ours${round}`, `bare${round}`];
    for (const created of [topic, bare]) await createTopic(kafka, created, PARTITIONS);
    // A new handle, so that nothing is read from the last round's caches.
    const sinks = { [name]: { source: "g", start, kafka: { brokers, topic } } };
    const sink = new ConfiguredSink(new Deployment({ sources: { g: { store } }, sinks }), name);
    let opened = 0;
    await new SinkRunner({
      subscribe: () => sink.subscribe(),
      connect: () => sink.connect(),
      once: true,
      stop: new AbortController().signal,
      pause: sleep,
      log: pino({ level: "silent" }),
      onOpened: () => (opened = performance.now()),
      onDelivered: () => undefined,
      onRetry: () => undefined,
    }).feed();
    if (round > 0) ours.add(performance.now() - opened);
    else
      records = (await readTopic(brokers, topic)).map(({ key, value }) => ({
        key: Buffer.from(key ?? ""),
        value: Buffer.from(value ?? ""),
      }));
    if (records.length !== ROWS * COMMITS) throw new Error(`${records.length} events arrived`);

    // They were read partition by partition.
    const mixed = records.map((_, at) => records[(at * 7919) % records.length] ?? { value: null });
    for (const size of round > 0 ? [best.size] : SEND_SIZES) {
      const began = performance.now();
      for (let at = 0; at < mixed.length; at += ROWS) await transact(producer, bare, mixed.slice(at, at + ROWS), size);
      const ms = performance.now() - began;
      if (round > 0) theirs.add(ms);
      else if (ms < best.ms) best = { size, ms };
    }
  }
  const share = theirs.median / ours.median;
  const rate = (timings: Timings): string =>
    `${Math.round(records.length / timings.median)}k events/s, ${timings.toString()}`;
  return {
    work: `Deliver ${records.length} updates to Kafka, against bare kafkajs`,
    measured: `${Math.round(share * 100)}%: ${rate(ours)} against ${rate(theirs)} in sends of ${best.size}`,
    target: "at least 70%",
    met: share >= 0.7,
  };
}

/** The worker is a process of its own, and so is the consumer. A commit's time starts when its load returns. */
async function latency(folder: string, brokers: string[], kafka: Kafka, producer: Producer): Promise<Result> {
  const [store, config] = [join(folder, "live"), join(folder, "live.yaml")];
  const graph = await initGraph(store, SCHEMA);
  await createTopic(kafka, "live", 1);
  const sinks = { worker: { source: "g", start: "beginning", kafka: { brokers, topic: "live" } } };
  writeFileSync(config, JSON.stringify({ sources: { g: { store } }, sinks }));
  const worker = service(["worker", "--config", config]);
  const settings = ["-o", "beginning", "-u", "-q", "-X", "isolation.level=read_committed"];
  const consumer = spawn("kcat", ["-C", "-b", brokers.join(), "-t", "live", ...settings], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  const lines = createInterface({ input: consumer.stdout });
  const arrival = async (): Promise<[number, string]> => {
    const [line] = (await once(lines, "line")) as [string];
    return [performance.now(), line];
  };

  const [ours, theirs] = [new Timings(), new Timings()];
  for (let sample = -100; sample < SAMPLES; sample++) {
    const event = arrival();
    await graph.load(JSON.stringify({ type: "Person", data: person(1, sample) }));
    const committed = performance.now();
    const [arrived, value] = await event;
    await sleep(20);
    const [record, began] = [arrival(), performance.now()];
    await transact(producer, "live", [{ key: "p", value }]);
    const [seen] = await record;
    await sleep(20);
    if (sample < 0) continue;
    ours.add(arrived - committed);
    theirs.add(seen - began);
  }
  for (const child of [worker.child, consumer]) child.kill("SIGKILL");
  const ratio = ours.p99 / theirs.p99;
  const shown = ({ p99, median }: Timings): string => `${p99.toFixed(1)} ms (median ${median.toFixed(1)})`;
  return {
    work: "From a commit to a Kafka consumer, p99, against bare kafkajs",
    measured: `${ratio.toFixed(2)}×: ${shown(ours)} against ${shown(theirs)}`,
    target: "at most 3×",
    met: ratio <= 3,
  };
}
