/** Two brokers, a Schema Registry, a Redis primary with its replica, PostgreSQL, S3 and two workers, and the faults that can be done to them. */
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import kafkajs, { type Admin } from "kafkajs";
import { type RunningKafka, startKafka } from "../../test/rig/kafka.js";
import { type Database, type RunningPostgres, startPostgres } from "../../test/rig/postgres.js";
import { RedisPair } from "../../test/rig/redis-pair.js";
import { type RunningRegistry, startRegistry } from "../../test/rig/registry.js";
import { type Service, service } from "../measure.js";
import type { FlakyS3 } from "./flaky-s3.js";

export const FAULTS = [
  "SIGKILL of a worker",
  "SIGSTOP of a worker",
  "restart of Redis",
  "leader move",
  "restart of a broker",
  "outage of S3",
  "failover of Redis",
  "crash of PostgreSQL",
] as const;
export type Fault = (typeof FAULTS)[number];

export const SINKS = ["kafka", "avro", "flat", "redis", "file", "postgres", "lancedb", "parquet"] as const;

const LEASE_MS = 1000;
/** Longer than the S3 client's own retries, so that the sinks' are needed. */
const LONGEST_OUTAGE_MS = 9000;
const PATIENCE_MS = 120_000;
const BROKER_SETTINGS = `
transaction.state.log.replication.factor=2
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=4000
leader.imbalance.check.interval.seconds=1`;

export class Stage {
  readonly config: string;
  readonly file: string;
  readonly replica: string;
  readonly log: string;
  /** How many deliveries the workers have logged, by sink. */
  readonly deliveries = new Map<string, number>();
  /** A worker that ended by itself, or a sink that stopped. */
  readonly troubles: string[] = [];
  private readonly workers: Service[];
  private readonly admin: Admin;

  static async start(folder: string, s3: FlakyS3): Promise<Stage> {
    const [kafka, registry, redis, postgres] = await Promise.all([
      startKafka(2, { properties: BROKER_SETTINGS }),
      startRegistry(),
      RedisPair.start("--appendonly", "yes", "--appendfsync", "always"),
      startPostgres(),
    ]);
    return new Stage(folder, s3, kafka, registry, redis, postgres, await postgres.newDatabase());
  }

  private constructor(
    folder: string,
    private readonly s3: FlakyS3,
    readonly kafka: RunningKafka,
    readonly registry: RunningRegistry,
    readonly redis: RedisPair,
    private readonly postgres: RunningPostgres,
    readonly database: Database,
  ) {
    const { brokers } = kafka;
    const from = { source: "g", start: "beginning" };
    [this.config, this.file] = [join(folder, "graphfeed.yaml"), join(folder, "events.ndjson")];
    [this.replica, this.log] = [`${s3.store}-replica`, join(folder, "changes")];
    const topics = { brokers, partitions: 4, replication_factor: 2 };
    const avro = { format: "debezium", encoding: "avro", schema_registry: { url: registry.url }, compression: "zstd" };
    // Compaction would remove events that the judge has to count.
    const flat = { format: "flat", topic_config: { "cleanup.policy": "delete" }, compression: "lz4", headers: true };
    const sinks = {
      kafka: { ...from, kafka: { ...topics, topic: "events" } },
      avro: { ...from, kafka: { ...topics, ...avro } },
      flat: { ...from, kafka: { ...topics, ...flat } },
      redis: { ...from, redis: { url: redis.url } },
      file: { ...from, file: { path: this.file } },
      postgres: { source: "g", postgres: { url: database.url } },
      lancedb: { source: "g", lancedb: { path: this.replica } },
      parquet: { ...from, parquet: { path: this.log, max_file_seconds: 0, max_file_bytes: 8 << 20 } },
    };
    const coordination = { redis: redis.url, lease_ms: LEASE_MS };
    writeFileSync(this.config, JSON.stringify({ sources: { g: { store: s3.store } }, coordination, sinks }));
    this.admin = new kafkajs.Kafka({ brokers, logLevel: kafkajs.logLevel.NOTHING }).admin();
    this.workers = [this.worker(), this.worker()];
  }

  /** `choose` answers a whole number below its argument. */
  async inflict(fault: Fault, choose: (count: number) => number): Promise<void> {
    const which = choose(2);
    const { child } = this.workers[which] ?? {};
    switch (fault) {
      case "SIGKILL of a worker": {
        child?.removeAllListeners("close").kill("SIGKILL");
        await (this.workers[which] = this.worker()).url;
        return;
      }
      case "SIGSTOP of a worker":
        // Sometimes less than a lease, and mostly long enough for the other to take over.
        child?.kill("SIGSTOP");
        await sleep(LEASE_MS / 2 + choose(2 * LEASE_MS));
        child?.kill("SIGCONT");
        return;
      case "restart of Redis":
        return this.redis.primary.restart();
      case "failover of Redis":
        return this.redis.failOver();
      case "crash of PostgreSQL":
        return this.postgres.restart();
      case "outage of S3":
        return this.s3.failFor(500 + choose(LONGEST_OUTAGE_MS), choose);
      case "restart of a broker":
        return this.kafka.restart(which + 1, choose(2) === 0 ? "SIGKILL" : "SIGTERM");
      case "leader move":
        return this.moveLeaders(["events", "flat.node.A", "kafka.checkpoint", "__transaction_state"][choose(4)] ?? "");
    }
  }

  async stopWorkers(): Promise<void> {
    for (const { child } of this.workers) {
      if (child.removeAllListeners("close").kill("SIGTERM")) await once(child, "exit");
      if (child.exitCode !== 0) this.troubles.push(`a worker exited with ${child.exitCode ?? "a signal"} on SIGTERM`);
    }
  }

  async close(): Promise<void> {
    await this.admin.disconnect();
    await Promise.all([
      this.kafka.stop(),
      this.registry.stop(),
      this.redis.stop(),
      this.postgres.stop(),
      this.s3.stop(),
    ]);
  }

  private worker(): Service {
    const started = service(
      ["worker", "--config", this.config],
      (line) => {
        const sink = /"sink":"(\w+)".*"msg":"delivered"/.exec(line)?.[1];
        if (sink !== undefined) this.deliveries.set(sink, (this.deliveries.get(sink) ?? 0) + 1);
        else if (!/"level":"(info|warn)"/.test(line)) this.troubles.push(line);
        // It would mend whatever a fault had done to a mirror, and so hide that.
        if (line.includes("continues from a snapshot")) this.troubles.push(line);
        if (process.env.GRAPHFEED_SOAK_LOG !== undefined) console.error(line);
      },
      this.s3.workerVariables,
    );
    started.child.on("close", (code, signal) =>
      this.troubles.push(`a worker ended by itself, with ${signal ?? code ?? "no code"}`),
    );
    return started;
  }

  /** Gives each partition to its other replica, and waits until that is done. */
  private async moveLeaders(topic: string): Promise<void> {
    const leaders = async (): Promise<number[]> => {
      const { topics } = await this.admin.fetchTopicMetadata({ topics: [topic] });
      return (topics[0]?.partitions ?? []).sort((a, b) => a.partitionId - b.partitionId).map(({ leader }) => leader);
    };
    const wanted = (await persist(leaders)).map((leader) => (leader === 1 ? 2 : 1));
    const partitionAssignment = wanted.map((leader, partition) => ({ partition, replicas: [leader, 3 - leader] }));
    await persist(() => this.admin.alterPartitionReassignments({ topics: [{ topic, partitionAssignment }] }));
    await persist(async () => {
      if ((await leaders()).join() !== wanted.join()) throw new Error(`the leaders of ${topic} have not moved`);
    });
  }
}

export async function persist<T>(attempt: () => Promise<T> | T): Promise<T> {
  for (const deadline = performance.now() + PATIENCE_MS; ;) {
    try {
      return await attempt();
    } catch (error) {
      if (performance.now() > deadline) throw error;
    }
    await sleep(100);
  }
}
