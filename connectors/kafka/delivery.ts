/** Lays one delivery out over partitions. Every record is checked here, before any is sent. */

import { quote } from "../../feed/errors.js";
import { type EntityMessage, type MarkerMessage, type Message, referenceTo } from "../../feed/sink.js";
import type { Codec } from "./compression.js";
import { routedKey } from "./names.js";
import type { PartitionWrite } from "./partition-queue.js";
import { partitionOf } from "./partitioner.js";
import { compressedBytesAlone } from "./record-batch.js";
import { bytesAlone, header, type Header, type KafkaRecord } from "./records.js";
import type { Topic } from "./topics.js";

export interface RecordOptions {
  /** Follow each delete with a null value, so that compaction removes the key. */
  readonly tombstones?: boolean;
  /** Each event's op, type, commit and version are in its headers too. */
  readonly headers?: boolean;
}

export class Delivery {
  private readonly byPartition = new Map<string, PartitionWrite & { records: KafkaRecord[] }>();
  /** Most events have the headers of the one before them. */
  private last: { readonly message: EntityMessage; readonly headers: Header[] } | undefined;

  /** With `deadLetters`, the reference to an event that is too large goes there. */
  constructor(
    private readonly options: RecordOptions,
    private readonly codec: Codec | undefined,
    private readonly deadLetters: Topic | undefined,
  ) {}

  get writes(): PartitionWrite[] {
    return [...this.byPartition.values()];
  }

  addEntity(topic: Topic, key: Buffer, message: EntityMessage): void {
    const { deadLetters, options } = this;
    const headers = options.headers === true ? this.headersOf(message) : undefined;
    const isDead = deadLetters !== undefined && message.truncated === true;
    const [target, targetKey] = isDead ? [deadLetters, Buffer.from(routedKey(message))] : [topic, key];
    const record = { key: targetKey, value: valueOf(message), headers };
    const reference = this.referenceIfOversized(target, record, message);
    if (reference?.about === "entity") {
      this.addEntity(topic, key, reference);
      return;
    }
    this.add(target, targetKey, record);
    if (options.tombstones === true && message.op === "delete" && record.value !== null)
      this.add(topic, key, { key, value: null, headers });
  }

  addMarker(topic: Topic, message: MarkerMessage): void {
    const record = { key: message.key === undefined ? null : Buffer.from(message.key), value: valueOf(message) };
    this.referenceIfOversized(topic, record, message);
    this.recordsOf(topic, 0, this.codec).push(record);
  }

  /** The first release reads it back with a decoder that knows no compression. */
  addCheckpoint(topic: Topic, record: KafkaRecord): void {
    this.recordsOf(topic, 0, undefined).push(record);
  }

  private add(topic: Topic, key: Buffer, record: KafkaRecord): void {
    this.recordsOf(topic, partitionOf(key, topic.partitions), this.codec).push(record);
  }

  /** It throws for a message that is too large and has no reference. */
  private referenceIfOversized(topic: Topic, record: KafkaRecord, message: Message): Message | undefined {
    const { name, maxBatchBytes, settings } = topic;
    const bytes = bytesAlone(record);
    if (bytes <= maxBatchBytes) return undefined;
    // The limit is on the batch as it is stored, which for any other setting is not the one that was sent.
    const storedAs = settings.get("compression.type") === "producer" ? this.codec : undefined;
    if (storedAs && compressedBytesAlone(record, storedAs) <= maxBatchBytes) return undefined;
    const refusal = `the Kafka topic ${quote(name)} accepts ${maxBatchBytes}. Raise the topic's max.message.bytes`;
    return referenceTo(message, bytes, { bytes: maxBatchBytes, setting: "max.message.bytes", refusal });
  }

  private headersOf(message: EntityMessage): Header[] {
    const [{ op, typeName, origin }, { last }] = [message, this];
    if (last?.message.op === op && last.message.typeName === typeName && last.message.origin === origin)
      return last.headers;
    const values = Object.entries({ op, type: typeName, commit: origin?.commit, version: origin?.version });
    const headers = values.flatMap(([name, value]) =>
      value === undefined ? [] : header(`graphfeed.${name}`, String(value)),
    );
    this.last = { message, headers };
    return headers;
  }

  private recordsOf({ name, maxBatchBytes }: Topic, partition: number, codec: Codec | undefined): KafkaRecord[] {
    const key = `${name}/${partition}`;
    let write = this.byPartition.get(key);
    if (write === undefined)
      this.byPartition.set(key, (write = { topic: name, partition, maxBatchBytes, codec, records: [] }));
    return write.records;
  }
}

function valueOf({ json, value }: Message): Buffer | null {
  return value === undefined ? Buffer.from(json) : value;
}
