/**
 * Reads an event topic as it was at a checkpoint, while a worker may go on writing. The checkpoint's transaction is the
 * last that counts, and the producer's sequence numbers in its record tell where that ended in each partition.
 */
import { GraphfeedError, messageOf, quote } from "../../feed/errors.js";
import type { StoredRecord, StoredTopic, TypeName } from "../../feed/replay/replay.js";
import type { StoredCheckpoint } from "./checkpoint-topic.js";
import type { Cluster } from "./cluster.js";
import { committedBatches, type OffsetRange, settledRange, stableOffset } from "./committed-log.js";
import { decompress } from "./compression.js";
import { recordsOf, type StoredBatch } from "./fetch-response.js";
import { partitionOf } from "./partitioner.js";
import type { TopicPartition } from "./records.js";
import type { Topic } from "./topics.js";
import { keyOf, SEQUENCE_WRAP } from "./transactional-writer.js";

/** What anybody writes after this call does not count. */
export async function storedTopic(
  cluster: Cluster,
  { name, partitions, settings }: Topic,
  type: TypeName | undefined,
  checkpoint: StoredCheckpoint | undefined,
): Promise<StoredTopic> {
  const parts = await Promise.all(
    Array.from({ length: partitions }, async (_, partition) => {
      const place = { topic: name, partition };
      return { place, range: await settledRange(cluster, place) };
    }),
  );
  const policy = settings.get("cleanup.policy") ?? "";

  async function* recordsIn(
    place: TopicPartition,
    range: OffsetRange,
    isPast: boolean,
  ): AsyncGenerator<StoredRecord[]> {
    for await (const batch of committedBatches(cluster, place, range)) {
      const isLater = isPast || (checkpoint !== undefined && follows(checkpoint, batch, place, range.end));
      if (isLater && !policy.includes("compact")) continue;
      // A partition can begin inside a batch.
      const removed = Number(range.start - batch.firstOffset);
      yield (await unpacked(batch, place)).flatMap(({ offsetDelta, key, value }) => {
        if (key === null || offsetDelta < removed) return [];
        const standing = isLater ? "later" : partitionOf(key, partitions) === place.partition ? "settled" : "moved";
        return { key, value, standing };
      });
    }
  }

  return {
    name,
    type,
    isUnused: parts.every(({ range }) => range.end === 0n),
    isIncomplete: policy.includes("delete") && parts.some(({ range }) => range.start > 0n),
    async *records() {
      for (const { place, range } of parts) {
        // Retention may have moved the start since.
        yield* recordsIn(place, { ...(await settledRange(cluster, place)), end: range.end }, false);
        if (policy.includes("compact"))
          yield* recordsIn(place, { start: range.end, end: await stableOffset(cluster, place) }, true);
      }
    },
  };
}

function follows(checkpoint: StoredCheckpoint, batch: StoredBatch, place: TopicPartition, end: bigint): boolean {
  const { producerId, producerEpoch, sequences } = checkpoint;
  if (batch.producerId !== producerId || batch.producerEpoch < producerEpoch) return false;
  if (batch.producerEpoch > producerEpoch) return true;
  if (sequences === undefined) return false;
  // Sequence numbers wrap around, so only those near the end can be compared.
  const ahead = (batch.sequence - (sequences[keyOf(place)] ?? 0) + SEQUENCE_WRAP) % SEQUENCE_WRAP;
  return ahead < SEQUENCE_WRAP / 2 && end - batch.firstOffset < SEQUENCE_WRAP / 2;
}

async function unpacked(
  batch: StoredBatch,
  { topic, partition }: TopicPartition,
): Promise<ReturnType<typeof recordsOf>> {
  try {
    return recordsOf(batch, await decompress(batch.codec, batch.body));
  } catch (error) {
    const place = `offset ${batch.firstOffset} of partition ${partition} of the Kafka topic ${quote(topic)}`;
    throw new GraphfeedError("conflict", `the records at ${place} cannot be read: ${messageOf(error)}`);
  }
}
