/** Lays one delivery out over partitions. Every record is checked here, before any is sent. */

import { overLimit, quote } from "../../feed/errors.js";
import type { EntityMessage, MarkerMessage } from "../../feed/sink.js";
import { partitionOf } from "./partitioner.js";
import { bytesAlone, type KafkaRecord } from "./records.js";
import type { Topic } from "./topics.js";
import type { PartitionWrite } from "./transactional-writer.js";

export class Delivery {
  private readonly byPartition = new Map<string, PartitionWrite & { records: KafkaRecord[] }>();

  get writes(): PartitionWrite[] {
    return [...this.byPartition.values()];
  }

  addEntity(topic: Topic, keyText: string, message: EntityMessage, tombstones: boolean): void {
    const key = Buffer.from(keyText);
    const partition = partitionOf(key, topic.partitions);
    const subject = (): string => `the ${message.op} of ${message.kind} ${message.typeName} ${quote(message.id)}`;
    this.add(topic, partition, { key, value: Buffer.from(message.json) }, subject);
    if (tombstones && message.op === "delete") this.add(topic, partition, { key, value: null }, subject);
  }

  addMarker(topic: Topic, message: MarkerMessage): void {
    this.add(topic, 0, { key: null, value: Buffer.from(message.json) }, () => `a ${message.about} marker`);
  }

  addCheckpoint(topic: Topic, record: KafkaRecord): void {
    this.add(topic, 0, record, () => "the checkpoint");
  }

  private add(topic: Topic, partition: number, record: KafkaRecord, subject: () => string): void {
    const { name, maxBatchBytes } = topic;
    const bytes = bytesAlone(record);
    if (bytes > maxBatchBytes) {
      const message =
        `${subject()} takes ${bytes} bytes, and the Kafka topic ${quote(name)} accepts ${maxBatchBytes}. ` +
        "Raise the topic's max.message.bytes";
      throw overLimit(message, "max.message.bytes", maxBatchBytes, bytes);
    }
    const key = `${name}/${partition}`;
    const write = this.byPartition.get(key);
    if (write === undefined) this.byPartition.set(key, { topic: name, partition, maxBatchBytes, records: [record] });
    else write.records.push(record);
  }
}
