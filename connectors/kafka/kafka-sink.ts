/** The Kafka sink: each delivery is one transaction, with its checkpoint inside. */

import { GraphfeedError, quote } from "../../feed/errors.js";
import type { Destination, Message, Sink } from "../../feed/sink.js";
import type { Log } from "./broker-connection.js";
import { CheckpointTopic, wantedCheckpointTopic } from "./checkpoint-topic.js";
import { Cluster } from "./cluster.js";
import { Delivery } from "./delivery.js";
import { checkFirstRun } from "./first-run.js";
import { Names, type Naming } from "./names.js";
import { Pace } from "./pace.js";
import { preflight } from "./preflight.js";
import type { Security } from "./security.js";
import { topicNameOf, type TopicOptions, wantedTopic } from "./sink-topics.js";
import { ensureTopic, type Topic, type WantedTopic } from "./topics.js";
import { TooSlow, TransactionalWriter } from "./transactional-writer.js";

export interface KafkaOptions extends Naming, Security, TopicOptions {
  /** Each as `host:port`. */
  brokers: readonly string[];
  gzip?: boolean;
  /** Follow each delete with a null value, so that compaction removes the key. */
  tombstones?: boolean;
  /** How long a delivery may take, and how long a dead worker's transaction can hold readers up. Default 60,000. */
  transactionTimeoutMs?: number;
}

const TRANSACTION_TIMEOUT_MS = 60_000;
const COMMITS: Destination = { about: "commit" };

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
    private readonly pace = new Pace(),
  ) {}

  async open(afresh = false): Promise<string | undefined> {
    const names = new Names(this.options);
    const cluster = this.connect();
    const checkpoints = await CheckpointTopic.ensure(cluster, this.checkpointTopic(names), this.name);
    await checkpoints.peek(afresh);
    const writer = await TransactionalWriter.fence(cluster, names.transactionalId, this.timeoutMs, this.pace);
    const checkpoint = await checkpoints.read(afresh);
    if (checkpoint === undefined && !afresh) await checkFirstRun(cluster, names);

    const openedAt = (await checkpoints.stableRange()).end;
    const session = { cluster, names, checkpoints, topics: new Map<string, Topic>(), writer, openedAt };
    await this.addTopic(session, COMMITS);
    this.session = session;
    return checkpoint;
  }

  peek(): Promise<string | undefined> {
    return this.storedCheckpoint(this.connect(), new Names(this.options));
  }

  async probe(destinations: readonly Destination[]): Promise<void> {
    const names = new Names(this.options);
    const cluster = this.connect();
    const outputs = [COMMITS, ...destinations].map((destination) => wantedTopic(names, this.options, destination));
    const distinct = new Map(outputs.map((topic) => [topic.name, topic]));
    await preflight(cluster, names, [this.checkpointTopic(names), ...distinct.values()], this.timeoutMs);
    if ((await this.storedCheckpoint(cluster, names)) === undefined) await checkFirstRun(cluster, names);
  }

  async deliver(messages: readonly Message[], checkpoint: string): Promise<void> {
    const session = this.session;
    if (session === undefined) throw new GraphfeedError("internal", "the Kafka sink is not open for a delivery");
    // It comes back only on success. After a failure, a second delivery would commit the remains of the first.
    this.session = undefined;
    const { names, checkpoints, topics, writer } = session;

    const delivery = new Delivery(this.options.gzip === true);
    for (const message of messages) {
      // Schema steps are in the commit's marker.
      if (message.about === "schema") continue;
      const topic = topics.get(topicNameOf(names, message)) ?? (await this.addTopic(session, message));
      if (message.about === "entity")
        delivery.addEntity(topic, names.keyOf(message), message, this.options.tombstones ?? false);
      else delivery.addMarker(topic, message);
    }
    delivery.addCheckpoint(checkpoints.topic, checkpoints.record(checkpoint));

    try {
      const hasSuccessor = (): Promise<boolean> => checkpoints.writtenByAnother(writer.producer, session.openedAt);
      this.pace.committed(messages, await writer.commit(delivery.writes, hasSuccessor));
    } catch (error) {
      if (error instanceof TooSlow) this.pace.timedOut(messages, error.timeShare, error.throttled);
      throw error;
    }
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

  private get timeoutMs(): number {
    return this.options.transactionTimeoutMs ?? TRANSACTION_TIMEOUT_MS;
  }

  private checkpointTopic(names: Names): WantedTopic {
    return wantedCheckpointTopic(names.checkpointTopic, this.options.replicationFactor);
  }

  private async storedCheckpoint(cluster: Cluster, names: Names): Promise<string | undefined> {
    return (await CheckpointTopic.find(cluster, this.checkpointTopic(names), this.name))?.peek(false);
  }

  private async addTopic({ cluster, names, topics }: Session, destination: Destination): Promise<Topic> {
    const topic = await ensureTopic(cluster, wantedTopic(names, this.options, destination));
    const { partitions = topic.partitions } = this.options;
    if (destination.about === "entity" && topic.partitions !== partitions)
      this.log(
        "warn",
        `the Kafka topic ${quote(topic.name)} keeps its ${topic.partitions} partitions, not ${partitions}`,
      );
    topics.set(topic.name, topic);
    return topic;
  }
}
