/** Delivery to Kafka against a bare kafkajs transactional producer, which is handed the same records ready-made. */
import { deepStrictEqual } from "node:assert";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { pino } from "pino";
import type { KafkaSettings } from "../connectors/kafka/settings.js";
import type { SourceConfig } from "../src/config/config-shape.js";
import { Deployment } from "../src/app/deployment.js";
import { initGraph } from "../src/index.js";
import { ConfiguredSink } from "../src/worker/configured-sink.js";
import { SinkRunner } from "../src/worker/sink-runner.js";
import { readTopic, startKafka } from "../test/rig/kafka.js";
import { startRegistry } from "../test/rig/registry.js";
import { type Result, service, Timings } from "./measure.js";
import { jsonl, person, SCHEMA } from "./people.js";
import kafkajs, { type Kafka, type Message, type Producer } from "kafkajs";

const ROWS = 10_000;
const COMMITS = 20;
const PARTITIONS = 3;
const ROUNDS = 7;
const FORMAT_ROUNDS = 3;
const SAMPLES = 500;
/** kafkajs groups a send's records in quadratic time, so its best size is found by trying. */
const SEND_SIZES = [250, 500, 1000, 2000, 5000];

export async function* kafkaBenchmark(folder: string): AsyncGenerator<Result> {
  const [running, registry] = await Promise.all([startKafka(), startRegistry()]);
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
    yield* await throughput(join(folder, "backlog"), brokers, registry.url, kafka, producer);
    yield await latency(folder, brokers, kafka, producer);
  } finally {
    await producer.disconnect();
    await Promise.all([running.stop(), registry.stop()]);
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

/** Returns the start that comes before its updates. */
async function makeBacklog(store: string): Promise<string> {
  const graph = await initGraph(store, SCHEMA);
  const load = (revision: number): ReturnType<typeof graph.load> =>
    graph.load([...jsonl(ROWS, (index) => ({ type: "Person", data: person(index, revision) }))].join(""));
  const start = `after:${(await load(0)).commit?.graph_commit_id ?? ""}`;
  for (let revision = 1; revision <= COMMITS; revision++) await load(revision);
  return start;
}

/** From a sink's connection until it has caught up. The source is opened anew, so that nothing comes from its caches. */
async function deliveryTime(name: string, source: SourceConfig, start: string, kafka: KafkaSettings): Promise<number> {
  const config = { sources: { g: source }, sinks: { [name]: { source: "g", start, type: ["Person"], kafka } } };
  const sink = new ConfiguredSink(new Deployment(config), name);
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
  return performance.now() - opened;
}

/** The same backlog as native events, in Debezium's envelope, and through a server that is a process of its own. */
export async function* deliveryBenchmark(folder: string): AsyncGenerator<Result> {
  const [store, config] = [join(folder, "backlog"), join(folder, "server.yaml")];
  const start = await makeBacklog(store);
  writeFileSync(config, JSON.stringify({ sources: { g: { store } } }));
  const server = service(["serve", "--config", config, "--unauthenticated"]);
  const remote = { server: await server.url, graph: "g" };
  const running = await startKafka();
  const { brokers } = running;
  const kafka = new kafkajs.Kafka({ brokers, logLevel: kafkajs.logLevel.NOTHING });
  const [native, debezium, served] = [new Timings(), new Timings(), new Timings()];
  try {
    for (let round = 0; round <= ROUNDS; round++) {
      for (const [kind, timings, source, format] of [
        ["native", native, { store }, {}],
        ["debezium", debezium, { store }, { format: "debezium" }],
        ["served", served, remote, {}],
      ] as const) {
        const topic = `${kind}${round}`;
        await createTopic(kafka, topic, PARTITIONS);
        const milliseconds = await deliveryTime(topic, source, start, { brokers, topic, ...format });
        if (round > 0) timings.add(milliseconds);
        else deepStrictEqual((await readTopic(brokers, topic)).length, ROWS * COMMITS);
      }
    }
  } finally {
    server.child.kill("SIGKILL");
    await running.stop();
  }
  yield rateShare("Debezium's envelope to Kafka, against native events", 70, debezium, native);
  yield rateShare("A worker through a server, against one on the store", 60, served, native);
}

function rateShare(work: string, leastPercent: number, ours: Timings, theirs: Timings, note = ""): Result {
  const percent = (100 * theirs.median) / ours.median;
  const rate = (timings: Timings): string =>
    `${Math.round((ROWS * COMMITS) / timings.median)}k events/s, ${timings.toString()}`;
  return {
    work,
    measured: `${Math.round(percent)}%: ${rate(ours)} against ${rate(theirs)}${note}`,
    target: `at least ${leastPercent}%`,
    met: percent >= leastPercent,
  };
}

async function throughput(
  store: string,
  brokers: string[],
  url: string,
  kafka: Kafka,
  producer: Producer,
): Promise<Result[]> {
  const start = await makeBacklog(store);
  const avro = { encoding: "avro", schema_registry: { url } } as const;
  const formats = Object.entries<Partial<KafkaSettings>>({
    "native events": {},
    "Debezium's envelope": { format: "debezium" },
    "Debezium's envelope in Avro": { format: "debezium", ...avro },
    "flat rows": { format: "flat" },
    "flat rows in Avro": { format: "flat", ...avro },
    "native events with headers and zstd": { headers: true, compression: "zstd" },
    "native events with lz4": { compression: "lz4" },
  }).map(([name, settings]) => ({ name, settings, ours: new Timings() }));
  const theirs = new Timings();
  let records: Message[] = [];
  let best = { size: 0, ms: Infinity };
  for (let round = 0; round <= FORMAT_ROUNDS; round++) {
    const bare = `bare${round}`;
    await createTopic(kafka, bare, PARTITIONS);
    for (const [index, { settings, ours }] of formats.entries()) {
      const topic = `ours${round}-${index}`;
      await createTopic(kafka, topic, PARTITIONS);
      const milliseconds = await deliveryTime(topic, { store }, start, { brokers, topic, ...settings });
      if (round > 0) ours.add(milliseconds);
      else deepStrictEqual((await readTopic(brokers, topic)).length, ROWS * COMMITS);
    }
    if (round === 0)
      records = (await readTopic(brokers, "ours0-0")).map(({ key, value }) => ({
        key: Buffer.from(key ?? ""),
        value: Buffer.from(value ?? ""),
      }));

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
  return formats.map(({ name, ours }) =>
    rateShare(
      `Deliver ${records.length} updates as ${name}, against bare kafkajs`,
      100,
      ours,
      theirs,
      ` in sends of ${best.size}`,
    ),
  );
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
