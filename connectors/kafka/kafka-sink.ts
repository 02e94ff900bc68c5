/** The Kafka sink: each delivery is one transaction, with its checkpoint inside. */

import { GraphfeedError, quote } from "../../feed/errors.js";
import type { Replay, TypeName } from "../../feed/replay/replay.js";
import type { Destination, EntityMessage, Message, Sink } from "../../feed/sink.js";
import type { Log } from "./broker-connection.js";
import { CheckpointTopic, wantedCheckpointTopic } from "./checkpoint-topic.js";
import { Cluster } from "./cluster.js";
import { type Codec, type Compression, loadCodec } from "./compression.js";
import { Delivery, type RecordOptions } from "./delivery.js";
import { checkFirstRun } from "./first-run.js";
import { ownTopics, readBack, replayRefusal } from "./kafka-replay.js";
import { Names, type Naming } from "./names.js";
import { Pace } from "./pace.js";
import { preflight, readRefusal } from "./preflight.js";
import type { Security } from "./security.js";
import { plainTopic, topicNameOf, type TopicOptions, wantedTopic } from "./sink-topics.js";
import { ensureTopic, type Topic, type WantedTopic } from "./topics.js";
import { TooSlow, TransactionalWriter } from "./transactional-writer.js";

export interface KafkaOptions extends Naming, RecordOptions, Security, TopicOptions {
  /** Each as `host:port`. */
  brokers: readonly string[];
  compression?: Compression | undefined;
  /** Where types could come to share a topic that their keys do not tell apart: the sink's types at the source's head. */
  types?: (() => Promise<TypeName[]>) | undefined;
  /** How long a delivery may take, and how long a dead worker's transaction can hold readers up. Default 60,000. */
  transactionTimeoutMs?: number;
}

const TRANSACTION_TIMEOUT_MS = 60_000;
const COMMITS: Destination = { about: "commit" };

interface Session {
  readonly cluster: Cluster;
  readonly checkpoints: CheckpointTopic;
  readonly topics: Map<string, Topic>;
  /** Those that have had an event since the sink was opened, as `<kind> <name>`, with their topics. */
  readonly typeTopics: Map<string, Topic>;
  /** Those that may hold rows from the sink. */
  readonly own: Map<string, TypeName>;
  /** Those that leave that list with the next delivery. */
  readonly givenUp: string[];
  readonly deadLetters: Topic | undefined;
  readonly codec: Codec | undefined;
  readonly writer: TransactionalWriter;
  /** Where the checkpoint topic ended after the fence. */
  readonly openedAt: bigint;
}

export class KafkaSink implements Sink {
  readonly splitBytes = 16 << 20;
  readonly replay: Replay<EntityMessage> = {
    topicOf: (type) => this.names.topicOf(type),
    keyOf: (message) => this.names.keyOf(message),
    refusal: async () => {
      const cluster = this.cluster ?? this.connect();
      return replayRefusal(cluster, this.names, await this.findCheckpoints(cluster), await this.typeTopicNames());
    },
    read: async () => {
      const cluster = this.cluster ?? this.connect();
      return readBack(cluster, this.names, await this.findCheckpoints(cluster));
    },
    giveUp: (topics) => this.session?.givenUp.push(...topics),
  };
  private knownNames: Names | undefined;
  private cluster: Cluster | undefined;
  private session: Session | undefined;

  constructor(
    private readonly name: string,
    private readonly options: KafkaOptions,
    private readonly log: Log,
    private readonly pace = new Pace(),
  ) {}

  async open(afresh = false): Promise<string | undefined> {
    const { names, options } = this;
    const cluster = this.connect();
    const checkpoints = await CheckpointTopic.ensure(cluster, this.checkpointTopic, this.name);
    await checkpoints.peek(afresh);
    const writer = await TransactionalWriter.fence(cluster, names.transactionalId, this.timeoutMs, this.pace);
    const stored = await checkpoints.read(afresh);
    if (stored === undefined && !afresh) await checkFirstRun(cluster, names, await this.typeTopicNames());

    const session: Session = {
      ...{ cluster, checkpoints, writer, topics: new Map(), typeTopics: new Map(), givenUp: [] },
      openedAt: (await checkpoints.stableRange()).end,
      own: await ownTopics(cluster, names, stored),
      deadLetters:
        names.deadLetterTopic === undefined
          ? undefined
          : await ensureTopic(cluster, plainTopic(names.deadLetterTopic, options)),
      codec: await loadCodec(options.compression),
    };
    await this.addTopic(session, COMMITS);
    this.session = session;
    return stored?.checkpoint;
  }

  async peek(): Promise<string | undefined> {
    return (await (await this.findCheckpoints(this.connect()))?.peek(false))?.checkpoint;
  }

  async probe(destinations: readonly Destination[]): Promise<void> {
    const { names, options } = this;
    const cluster = this.connect();
    const typeTopics = await this.typeTopicNames();
    const outputs = [COMMITS, ...destinations].map((destination) => wantedTopic(names, options, destination));
    if (names.deadLetterTopic !== undefined) outputs.push(plainTopic(names.deadLetterTopic, options));
    const distinct = new Map(outputs.map((topic) => [topic.name, topic]));
    const read = destinations.flatMap((destination) =>
      destination.about === "entity" ? topicNameOf(names, destination) : [],
    );
    await preflight(cluster, names, [this.checkpointTopic, ...distinct.values()], read, this.timeoutMs);
    if ((await (await this.findCheckpoints(cluster))?.peek(false)) === undefined)
      await checkFirstRun(cluster, names, typeTopics);
  }

  async deliver(messages: readonly Message[], checkpoint: string): Promise<void> {
    const { names, session } = this;
    if (session === undefined) throw new GraphfeedError("internal", "the Kafka sink is not open for a delivery");
    // It comes back only on success. After a failure, a second delivery would commit the remains of the first.
    this.session = undefined;
    const { checkpoints, topics, typeTopics, own, givenUp, writer } = session;

    const delivery = new Delivery(this.options, session.codec, session.deadLetters);
    let apart: Promise<unknown> | undefined;
    for (const message of messages) {
      if (message.about === "entity") {
        let topic = typeTopics.get(`${message.kind} ${message.typeName}`);
        if (topic === undefined) {
          // One look at the source's types serves all that are new in this delivery.
          await (apart ??= this.typeTopicNames());
          topic = await this.addType(session, message);
        }
        delivery.addEntity(topic, names.keyOf(message), message);
      }
      // Schema steps are in the commit's marker.
      else if (message.about !== "schema")
        delivery.addMarker(topics.get(topicNameOf(names, message)) ?? (await this.addTopic(session, message)), message);
    }
    if (givenUp.length > 0) typeTopics.clear();
    for (const topic of givenUp.splice(0)) own.delete(topic);
    const written = { sequences: writer.sequencesAfter(delivery.writes), topics: Object.fromEntries(own) };
    delivery.addCheckpoint(checkpoints.topic, checkpoints.record(checkpoint, written));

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

  private get names(): Names {
    return (this.knownNames ??= new Names(this.options));
  }

  private get checkpointTopic(): WantedTopic {
    return wantedCheckpointTopic(this.names.checkpointTopic, this.options.replicationFactor);
  }

  private findCheckpoints(cluster: Cluster): Promise<CheckpointTopic | undefined> {
    return CheckpointTopic.find(cluster, this.checkpointTopic, this.name);
  }

  /** It throws if two of the types would share a topic. */
  private async typeTopicNames(): Promise<string[]> {
    const types = (await this.options.types?.()) ?? [];
    this.names.requireApart(types);
    return types.map((type) => this.names.topicOf(type));
  }

  private async addType(session: Session, message: EntityMessage): Promise<Topic> {
    const topic = session.topics.get(topicNameOf(this.names, message)) ?? (await this.addTopic(session, message));
    session.typeTopics.set(`${message.kind} ${message.typeName}`, topic);
    if (this.names.singleTopic === undefined)
      session.own.set(topic.name, { kind: message.kind, name: message.typeName });
    return topic;
  }

  private async addTopic({ cluster, topics }: Session, destination: Destination): Promise<Topic> {
    const { names } = this;
    const topic = await ensureTopic(cluster, wantedTopic(names, this.options, destination));
    const { partitions = topic.partitions } = this.options;
    if (destination.about === "entity" && topic.partitions !== partitions)
      this.log(
        "warn",
        `the Kafka topic ${quote(topic.name)} keeps its ${topic.partitions} partitions, not ${partitions}`,
      );
    const refusal = destination.about === "entity" ? await readRefusal(cluster, topic.name) : undefined;
    if (refusal !== undefined)
      this.log(
        "warn",
        `${refusal}, so a later snapshot will not delete keys that are gone, and the sink cannot be verified`,
      );
    topics.set(topic.name, topic);
    return topic;
  }
}
