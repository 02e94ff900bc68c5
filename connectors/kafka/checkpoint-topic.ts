/**
 * The topic that holds a sink's checkpoint, in partition 0.
 *
 * The record is a stored format. Its key is `checkpoint`, and its value is
 * `{"format":1,"sink":"<the sink's name>","checkpoint":"<the checkpoint>"}`. The last committed one counts.
 * Its header `graphfeed.written`, which the first release did not write, is the JSON of a `Written`.
 */

import { GraphfeedError, quote } from "../../feed/errors.js";
import type { TypeName } from "../../feed/replay/replay.js";
import { refuseNewerFormat } from "../../feed/sink.js";
import { membersOf } from "../../feed/values/json-reader.js";
import type { Producer } from "./broker-connection.js";
import type { Cluster } from "./cluster.js";
import { lastCommitted, settledRange, type OffsetRange } from "./committed-log.js";
import { recordsOf, type StoredBatch } from "./fetch-response.js";
import { header, type KafkaRecord, type TopicPartition } from "./records.js";
import { checkedTopic, ensureTopic, type Topic, type WantedTopic, wrongSetting } from "./topics.js";

const FORMAT = 1;
const KEY = Buffer.from("checkpoint");

const WRITTEN = "graphfeed.written";

/** What the sink had written when it stored a checkpoint. */
export interface Written {
  /** By `<topic>/<partition>`: the next sequence number of the producer that stored it. */
  readonly sequences?: Readonly<Record<string, number>> | undefined;
  /** The topics that may hold rows from the sink, each with its type. It is empty where all types share a topic. */
  readonly topics?: Readonly<Record<string, TypeName>> | undefined;
}

export interface StoredCheckpoint extends Written, Pick<StoredBatch, "producerId" | "producerEpoch"> {
  readonly checkpoint: string;
}

const SETTINGS = {
  "cleanup.policy": "compact",
  "compression.type": "producer",
  // The segment being written is never compacted, and by default it grows to a gigabyte.
  "segment.bytes": String(64 * 1024 * 1024),
};

export function wantedCheckpointTopic(name: string, replicationFactor: number | undefined): WantedTopic {
  const check = (topic: Topic): void => {
    requireSetting(topic, "cleanup.policy", ["compact"], "so Kafka would delete the checkpoint in time");
    requireSetting(topic, "compression.type", ["producer", "uncompressed"], "which graphfeed cannot read");
  };
  return { name, partitions: 1, replicationFactor, settings: SETTINGS, check };
}

export class CheckpointTopic {
  private readonly place: TopicPartition;

  private constructor(
    private readonly cluster: Cluster,
    readonly topic: Topic,
    private readonly sink: string,
  ) {
    this.place = { topic: topic.name, partition: 0 };
  }

  static async ensure(cluster: Cluster, wanted: WantedTopic, sink: string): Promise<CheckpointTopic> {
    return new CheckpointTopic(cluster, await ensureTopic(cluster, wanted), sink);
  }

  /** Undefined when there is no such topic. */
  static async find(cluster: Cluster, wanted: WantedTopic, sink: string): Promise<CheckpointTopic | undefined> {
    const { name } = wanted;
    const { leaders } = await cluster.attempt(`look for ${quote(name)}`, () => cluster.metadata([name]));
    return leaders.has(name) ? new CheckpointTopic(cluster, await checkedTopic(cluster, wanted), sink) : undefined;
  }

  record(checkpoint: string, written: Written): KafkaRecord {
    const value = Buffer.from(JSON.stringify({ format: FORMAT, sink: this.sink, checkpoint }));
    return { key: KEY, value, headers: [header(WRITTEN, JSON.stringify(written))] };
  }

  /** The last committed checkpoint. It is final only once earlier writers are fenced. */
  async read(afresh: boolean): Promise<StoredCheckpoint | undefined> {
    const batch = await lastCommitted(this.cluster, this.place, await settledRange(this.cluster, this.place));
    return batch && this.decode(batch, afresh);
  }

  /** Throws if the checkpoint is not this sink's to continue. Needs no fence, so the rightful writer runs on. */
  async peek(afresh: boolean): Promise<StoredCheckpoint | undefined> {
    const batch = await this.lastStable();
    return batch && this.decode(batch, afresh);
  }

  /** Whether the last checkpoint was committed, at the offset or later, by some other producer. */
  async writtenByAnother(producer: Producer, since: bigint): Promise<boolean> {
    const batch = await this.lastStable();
    if (batch === undefined || batch.firstOffset < since) return false;
    return batch.producerId !== BigInt(producer.producerId) || batch.producerEpoch !== producer.producerEpoch;
  }

  /** The offsets in which every transaction is already decided. */
  stableRange(): Promise<OffsetRange> {
    return this.cluster.attempt(`read ${quote(this.topic.name)}`, async () => {
      const leader = await this.cluster.leader(this.place);
      return { start: await leader.offset(this.place, "start"), end: await leader.offset(this.place, "stable") };
    });
  }

  private async lastStable(): Promise<StoredBatch | undefined> {
    return lastCommitted(this.cluster, this.place, await this.stableRange());
  }

  private decode(batch: StoredBatch, afresh: boolean): StoredCheckpoint | undefined {
    const where = `the Kafka topic ${quote(this.topic.name)}`;
    const record = batch.codec === 0 ? recordsOf(batch).at(-1) : undefined;
    const fields = membersOf(record?.key?.equals(KEY) === true ? String(record.value) : "");
    const { format, sink, checkpoint } = Object.fromEntries(fields);
    refuseNewerFormat(format, FORMAT, where);
    if (format !== FORMAT || typeof sink !== "string" || typeof checkpoint !== "string") {
      if (afresh) return undefined;
      throw conflict(
        `the record at offset ${batch.lastOffset} of ${where} is not a checkpoint. ` +
          "Write the last good record to the topic again, uncompressed, or choose a position with graphfeed sink reset",
        "damaged_checkpoint",
      );
    }
    if (sink !== this.sink) {
      throw conflict(
        `${where} holds the checkpoint of the sink ${quote(sink)}, not of ${quote(this.sink)}. ` +
          "Give each sink its own topic_prefix, or give a renamed sink its name back",
        "foreign_checkpoint",
      );
    }
    const written = membersOf(String(record?.headers?.find(({ key }) => String(key) === WRITTEN)?.value));
    const { producerId, producerEpoch } = batch;
    return { ...(Object.fromEntries(written) as Written), checkpoint, producerId, producerEpoch };
  }
}

function requireSetting(topic: Topic, setting: string, allowed: readonly [string, ...string[]], why: string): void {
  const actual = topic.settings.get(setting) ?? "";
  if (allowed.includes(actual)) return;
  const problem = `the checkpoint topic ${quote(topic.name)} has ${setting}=${actual}, ${why}`;
  throw wrongSetting(problem, topic.name, setting, allowed[0]);
}

function conflict(message: string, reason: string): GraphfeedError {
  return new GraphfeedError("conflict", message, { reason });
}
