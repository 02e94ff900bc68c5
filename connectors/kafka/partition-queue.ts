/** The records that a transaction still has to append, and how they are cut into rounds of requests. */

import type { Codec } from "./compression.js";
import { type Batch, firstBatch, type KafkaRecord, type TopicPartition } from "./records.js";

/** All that one transaction appends to one partition, in order. */
export interface PartitionWrite extends TopicPartition {
  readonly records: readonly KafkaRecord[];
  readonly maxBatchBytes: number;
  readonly codec: Codec | undefined;
}

export interface QueuedBatch extends Batch {
  readonly write: PartitionWrite;
}

export class PartitionQueue {
  /** For each partition that has records left, how many are acknowledged. The one served longest ago is first. */
  private readonly done: Map<PartitionWrite, number>;

  constructor(private readonly writes: readonly PartitionWrite[]) {
    this.done = new Map(writes.map((write) => [write, 0]));
  }

  get isEmpty(): boolean {
    return this.done.size === 0;
  }

  /** The part of the bytes that is acknowledged, from 0 to 1. It reads every record, so only a slow transaction asks. */
  progress(): number {
    const left = [...this.done].flatMap(([{ records }, count]) => records.slice(count));
    return 1 - payloadBytes(left) / payloadBytes(this.writes.flatMap(({ records }) => records));
  }

  /** At most one batch for each partition, which keeps the order. A record that is over the limit goes alone. */
  nextRound(limit: number): QueuedBatch[] {
    const round: QueuedBatch[] = [];
    let room = limit;
    for (const [write, start] of this.done) {
      const batch = firstBatch(write.records, start, Math.min(room, write.maxBatchBytes));
      if (batch.bytes > room && round.length > 0) break;
      round.push({ ...batch, write });
      room -= batch.bytes;
    }
    return round;
  }

  acknowledge({ write, records }: QueuedBatch): void {
    const count = (this.done.get(write) ?? 0) + records.length;
    this.done.delete(write);
    if (count < write.records.length) this.done.set(write, count);
  }
}

function payloadBytes(records: readonly KafkaRecord[]): number {
  return records.reduce((sum, { key, value }) => sum + (key?.length ?? 0) + (value?.length ?? 0), 0);
}
