/** Lays one delivery out over partitions. Every record is checked here, before any is sent. */

import { quote } from "../../feed/errors.js";
import { type EntityMessage, type MarkerMessage, type Message, referenceTo } from "../../feed/sink.js";
import type { PartitionWrite } from "./partition-queue.js";
import { partitionOf } from "./partitioner.js";
import { gzippedBytesAlone } from "./record-batch.js";
import { bytesAlone, type KafkaRecord } from "./records.js";
import type { Topic } from "./topics.js";

export class Delivery {
  private readonly byPartition = new Map<string, PartitionWrite & { records: KafkaRecord[] }>();

  constructor(private readonly gzip: boolean) {}

  get writes(): PartitionWrite[] {
    return [...this.byPartition.values()];
  }

  addEntity(topic: Topic, keyText: string, message: EntityMessage, tombstones: boolean): void {
    const key = Buffer.from(keyText);
    const records = this.recordsOf(topic, partitionOf(key, topic.partitions), this.gzip);
    records.push(this.fitted(topic, key, message));
    if (tombstones && message.op === "delete") records.push({ key, value: null });
  }

  addMarker(topic: Topic, message: MarkerMessage): void {
    const key = message.key === undefined ? null : Buffer.from(message.key);
    this.recordsOf(topic, 0, this.gzip).push(this.fitted(topic, key, message));
  }

  /** It is read back by our own decoder, which knows no compression. */
  addCheckpoint(topic: Topic, record: KafkaRecord): void {
    this.recordsOf(topic, 0, false).push(record);
  }

  private fitted(topic: Topic, key: Buffer | null, message: Message): KafkaRecord {
    const { name, maxBatchBytes, settings } = topic;
    const record = { key, value: Buffer.from(message.json) };
    const bytes = bytesAlone(record);
    if (bytes <= maxBatchBytes) return record;
    // The limit is on the batch as it is stored, which for any other setting is not the one that was sent.
    const storedAsSent = this.gzip && settings.get("compression.type") === "producer";
    if (storedAsSent && gzippedBytesAlone(record) <= maxBatchBytes) return record;
    const refusal = `the Kafka topic ${quote(name)} accepts ${maxBatchBytes}. Raise the topic's max.message.bytes`;
    const limit = { bytes: maxBatchBytes, setting: "max.message.bytes", refusal };
    return this.fitted(topic, key, referenceTo(message, bytes, limit));
  }

  private recordsOf({ name, maxBatchBytes }: Topic, partition: number, gzip: boolean): KafkaRecord[] {
    const key = `${name}/${partition}`;
    let write = this.byPartition.get(key);
    if (write === undefined)
      this.byPartition.set(key, (write = { topic: name, partition, maxBatchBytes, gzip, records: [] }));
    return write.records;
  }
}
