/** The Kafka sink: each delivery is one transaction, with its checkpoint inside. */

import { badRequest, GraphfeedError, quote } from "../../feed/errors.js";
import type { MarkerMessage, Message, Sink } from "../../feed/sink.js";
import type { Log } from "./broker-connection.js";
import { CheckpointTopic } from "./checkpoint-topic.js";
import { Cluster } from "./cluster.js";
import { Delivery } from "./delivery.js";
import { checkFirstRun } from "./first-run.js";
import { Names, type Naming } from "./names.js";
import type { Security } from "./security.js";
import { ensureTopic, type Topic } from "./topics.js";
import { TransactionalWriter } from "./transactional-writer.js";

export interface KafkaOptions extends Naming, Security {
  /** Each as `host:port`. */
  brokers: readonly string[];
  gzip?: boolean;
  /** For the event topics that the sink creates. Default 1. A topic that exists keeps its own count. */
  partitions?: number;
  /** For the topics that the sink creates. Default: the broker's. */
  replicationFactor?: number;
  /** Follow each delete with a null value, so that compaction removes the key. */
  tombstones?: boolean;
  /** How long a delivery may take, and how long a dead worker's transaction can hold readers up. Default 60,000. */
  transactionTimeoutMs?: number;
}

const TRANSACTION_TIMEOUT_MS = 60_000;

interface Session {
  readonly cluster: Cluster;
  readonly names: Names;
  readonly checkpoints: CheckpointTopic;
  readonly topics: Map<string, Topic>;
  readonly writer: TransactionalWriter;
  /** Where the checkpoint topic ended after the fence. */
  readonly openedAt: bigint;
}

export class KafkaSink implements Sink {
  readonly splitBytes = 16 << 20;
  private cluster: Cluster | undefined;
  private session: Session | undefined;

  constructor(
    private readonly name: string,
    private readonly options: KafkaOptions,
    private readonly log: Log,
  ) {}

  async open(afresh = false): Promise<string | undefined> {
    const { replicationFactor, transactionTimeoutMs } = this.options;
    const names = new Names(this.options);
    const cluster = this.connect();
    const checkpoints = await CheckpointTopic.ensure(cluster, names.checkpointTopic, replicationFactor, this.name);
    await checkpoints.peek(afresh);
    const timeoutMs = transactionTimeoutMs ?? TRANSACTION_TIMEOUT_MS;
    const writer = await TransactionalWriter.fence(cluster, names.transactionalId, timeoutMs);
    const checkpoint = await checkpoints.read(afresh);
    if (checkpoint === undefined && !afresh) await checkFirstRun(cluster, names);

    const openedAt = (await checkpoints.stableRange()).end;
    const commits = await this.ensureCommitsTopic(cluster, names.markerTopics.commit);
    this.session = { cluster, names, checkpoints, topics: new Map([[commits.name, commits]]), writer, openedAt };
    return checkpoint;
  }

  async peek(): Promise<string | undefined> {
    const { checkpointTopic } = new Names(this.options);
    return (await CheckpointTopic.find(this.connect(), checkpointTopic, this.name))?.peek(false);
  }

  async deliver(messages: readonly Message[], checkpoint: string): Promise<void> {
    const session = this.session;
    if (session === undefined) throw new GraphfeedError("internal", "the Kafka sink is not open for a delivery");
    // It comes back only on success. After a failure, a second delivery would commit the remains of the first.
    this.session = undefined;
    const { names, checkpoints, topics, writer } = session;

    const delivery = new Delivery(this.options.gzip === true);
    for (const message of messages) {
      if (message.about === "entity") {
        const name = names.topicOf(message);
        const topic = topics.get(name) ?? (await this.ensureEventTopic(session, name));
        delivery.addEntity(topic, names.keyOf(message), message, this.options.tombstones ?? false);
      } else if (message.about !== "schema") {
        // Schema steps are in the commit's marker.
        delivery.addMarker(await this.markerTopic(session, message.about), message);
      }
    }
    delivery.addCheckpoint(checkpoints.topic, checkpoints.record(checkpoint));

    await writer.commit(delivery.writes, () => checkpoints.writtenByAnother(writer.producer, session.openedAt));
    this.session = session;
  }

  close(): Promise<void> {
    this.release();
    return Promise.resolve();
  }

  private connect(): Cluster {
    this.release();
    return (this.cluster = new Cluster(this.options.brokers, this.options, this.log));
  }

  private release(): void {
    this.cluster?.close();
    this.cluster = undefined;
    this.session = undefined;
  }

  private async ensureEventTopic({ cluster, topics }: Session, name: string): Promise<Topic> {
    const { partitions = 1, replicationFactor } = this.options;
    const topic = await ensureTopic(cluster, { name, partitions, replicationFactor, settings: {} });
    if (this.options.partitions !== undefined && topic.partitions !== partitions) {
      this.log("warn", `the Kafka topic ${quote(name)} keeps its ${topic.partitions} partitions, not ${partitions}`);
    }
    topics.set(name, topic);
    return topic;
  }

  private async markerTopic(
    { cluster, names, topics }: Session,
    about: Exclude<MarkerMessage["about"], "schema">,
  ): Promise<Topic> {
    const name = names.markerTopics[about === "snapshot" ? "commit" : about];
    const { replicationFactor } = this.options;
    const topic =
      topics.get(name) ?? (await ensureTopic(cluster, { name, partitions: 1, replicationFactor, settings: {} }));
    topics.set(name, topic);
    return topic;
  }

  private async ensureCommitsTopic(cluster: Cluster, name: string): Promise<Topic> {
    const { replicationFactor } = this.options;
    const settings = { "cleanup.policy": "delete" };
    const topic = await ensureTopic(cluster, { name, partitions: 1, replicationFactor, settings });
    if (topic.settings.get("cleanup.policy")?.includes("compact")) {
      throw badRequest(
        `the Kafka topic ${quote(name)} is compacted, but its records have no keys. Set its cleanup.policy to delete`,
      );
    }
    return topic;
  }
}
