/** From a sink's configuration to the things that run it. */
import { hash } from "node:crypto";
import { FileSink } from "../../connectors/file/file-sink.js";
import { KafkaSink } from "../../connectors/kafka/kafka-sink.js";
import { Pace } from "../../connectors/kafka/pace.js";
import { CheckpointLog, sinkFolder } from "../../connectors/objects/checkpoint-log.js";
import { redisOrigin } from "../../connectors/redis/address.js";
import { RedisSink } from "../../connectors/redis/redis-sink.js";
import { BatchSize } from "../../connectors/webhook/batch-size.js";
import { keyOf } from "../../connectors/webhook/signature.js";
import { WebhookSink } from "../../connectors/webhook/webhook-sink.js";
import { GraphfeedError, listed, quote } from "../../feed/errors.js";
import { didYouMean } from "../../feed/suggest.js";
import type { Sink } from "../../feed/sink.js";
import type { Head, Source } from "../../feed/source.js";
import { MAIN } from "../../feed/wire.js";
import { namingOf, outputOf } from "../config/check-sinks.js";
import type { KafkaConfig, SinkConfig } from "../config/config-shape.js";
import type { Deployment } from "../config/deployment.js";
import { readTls } from "../config/tls-files.js";
import { commitOfCheckpoint } from "./checkpoint.js";
import { DebeziumEnvelope } from "./debezium/envelope.js";
import type { Subscription } from "./deliveries.js";
import { type Envelope, nativeEnvelope } from "./events.js";
import type { Leases } from "./leases.js";

type Log = (level: "debug" | "warn", message: string) => void;

export class ConfiguredSink {
  readonly config: SinkConfig;
  readonly branch: string;
  readonly output: ReturnType<typeof outputOf>;
  /** When this process last met a gap on the sink's behalf, in milliseconds since 1970. */
  lastGapAt = 0;
  /** What the output has shown of its limits, which a new connection must not forget. */
  private readonly pace = new Pace();
  private readonly batchSize: BatchSize;

  static all(deployment: Deployment): ConfiguredSink[] {
    return Object.keys(deployment.config.sinks ?? {}).map((name) => new ConfiguredSink(deployment, name));
  }

  constructor(
    readonly deployment: Deployment,
    readonly name: string,
  ) {
    const sinks = new Map(Object.entries(deployment.config.sinks ?? {}));
    const config = sinks.get(name);
    if (config === undefined)
      throw new GraphfeedError(
        "not_found",
        `there is no sink ${quote(name)}${didYouMean(name, sinks.keys())}; there is ${listed([...sinks.keys()])}`,
      );
    this.config = config;
    this.branch = config.branch ?? MAIN;
    this.output = outputOf(config);
    this.batchSize = new BatchSize(config.webhook?.batch_events, config.webhook?.batch_bytes);
  }

  /** A file's lock lasts as long as its holder, so no lease could move it. */
  get leases(): Leases | undefined {
    return this.output === "file" ? undefined : this.deployment.leases;
  }

  /** Nothing is connected until it is used. Certificates are read anew, so that a renewed one is picked up. */
  connect(log: Log = () => undefined): Sink {
    const { kafka, redis, webhook, file } = this.config;
    if (kafka !== undefined) return this.kafkaSink(kafka, log);
    if (redis !== undefined)
      return new RedisSink(this.name, {
        url: redis.url,
        stream: redis.stream ?? this.name,
        maxLength: redis.max_length,
      });
    const checkpoints = new CheckpointLog(this.deployment.state, this.name);
    if (webhook === undefined) return new FileSink(file?.path ?? "", checkpoints);
    const { url, secret, headers, timeout_ms: timeoutMs } = webhook;
    const keys = [secret].flat().flatMap((one) => keyOf(one) ?? []);
    const options = { url: new URL(url), keys, headers, timeoutMs, commitOf: commitOfCheckpoint };
    return new WebhookSink(options, checkpoints, this.batchSize);
  }

  /** Runs one call on a connection of its own. */
  async using<T>(call: (sink: Sink) => Promise<T>): Promise<T> {
    const sink = this.connect();
    try {
      return await call(sink);
    } finally {
      await sink.close();
    }
  }

  /**
   * Redis can lose a stream and its checkpoint together, which looks like a first run. That is harmless unless the sink
   * starts at `now`, so such a sink leaves a mark in the state folder.
   */
  get runMark(): { isSet(): Promise<boolean>; set(): Promise<void> } | undefined {
    const { redis, start } = this.config;
    if (redis === undefined || start !== "now") return undefined;
    const { state } = this.deployment;
    const place = JSON.stringify([redisOrigin(redis.url), new URL(redis.url).pathname, redis.stream]);
    const key = `${sinkFolder(this.name)}/ran-${hash("sha256", place).slice(0, 16)}`;
    const isSet = async (): Promise<boolean> => (await state.read(key)) !== undefined;
    return {
      isSet,
      set: async () => {
        if (!(await isSet())) await state.create(key, Buffer.from('{"format":1}\n'));
      },
    };
  }

  /** It leaves a kept copy alone. */
  async head(): Promise<{ source: Source; head: Head }> {
    const { source } = await this.deployment.source(this.config.source);
    return { source, head: await source.head(this.branch) };
  }

  /** With `keeping` false, the folder of a kept copy is only checked. */
  async subscribe(keeping = true): Promise<Subscription> {
    const { source: id, branch, kind, type, op, exclude, vectors, int64, changed, keep_copy } = this.config;
    const { start = "snapshot", schema_changes = "emit", on_gap, max_event_bytes: maxEventBytes } = this.config;
    const reader = `sink ${this.name}`;
    const copy = keep_copy === undefined ? undefined : { folder: keep_copy, branch, reader, checkOnly: !keeping };
    const api = await this.deployment.source(id, copy);
    const snapshotsOnGap = on_gap === "snapshot";
    const filters = { branch, kind, type, op, exclude, vectors, int64, changed, schema_changes };
    const scope = api.withDefaults({ ...filters, on_gap: snapshotsOnGap ? undefined : on_gap });
    const keepsCopy = keeping && copy !== undefined;
    const onGap = (): void => void (this.lastGapAt = Date.now());
    const envelope = this.envelope();
    const maxChanges = (): number => this.pace.maxChanges;
    return { source: api.source, scope, start, envelope, snapshotsOnGap, keepsCopy, maxEventBytes, maxChanges, onGap };
  }

  private envelope(): Envelope {
    const { source, kafka, oversized } = this.config;
    const truncates = oversized === "reference";
    if (kafka?.format !== "debezium") return nativeEnvelope(truncates);
    return new DebeziumEnvelope({
      source,
      branch: this.branch,
      prefix: namingOf(this.name, kafka).topicPrefix,
      schemas: kafka.schemas ?? false,
      decimals: kafka.decimals ?? "precise",
      transactions: kafka.transactions ?? false,
      heartbeatMs: kafka.heartbeat_ms === 0 ? undefined : kafka.heartbeat_ms,
      routed: kafka.topic !== undefined,
      truncates,
    });
  }

  private kafkaSink(kafka: KafkaConfig, log: Log): Sink {
    const { brokers, partitions, sasl, tombstones = kafka.format === "debezium" } = kafka;
    const options = {
      ...namingOf(this.name, kafka),
      brokers,
      partitions,
      tombstones,
      replicationFactor: kafka.replication_factor,
      transactionTimeoutMs: kafka.transaction_timeout_ms,
      gzip: kafka.compression === "gzip",
      tls: readTls(kafka.ssl),
      sasl: sasl && { ...sasl, mechanism: sasl.mechanism.toLowerCase() },
    };
    return new KafkaSink(this.name, options, log, this.pace);
  }
}
