/** Reads a partition as a `read_committed` consumer does, without a consumer group. */

import { quote } from "../../feed/errors.js";
import type { Cluster } from "./cluster.js";
import { NOT_READY, RequestFailure } from "./failures.js";
import { isAbortMarker, type Fetched, type StoredBatch } from "./fetch-response.js";
import type { TopicPartition } from "./records.js";

/** From `start` up to, and without, `end`. */
export interface OffsetRange {
  readonly start: bigint;
  readonly end: bigint;
}

const FIRST_WINDOW = 16n;
const WINDOW_GROWTH = 8n;

/**
 * All that the partition holds now, once every transaction in it is decided. Stopping at the last stable offset
 * instead would miss a committed record behind another producer's open transaction.
 */
export async function settledRange(cluster: Cluster, place: TopicPartition): Promise<OffsetRange> {
  const end = await cluster.attempt(reading(place), async () => (await cluster.leader(place)).offset(place, "end"));
  return cluster.attempt(reading(place), async () => {
    const leader = await cluster.leader(place);
    const stable = await leader.offset(place, "stable");
    if (stable < end) throw new RequestFailure(NOT_READY, `a transaction is still open at offset ${stable}`);
    return { start: await leader.offset(place, "start"), end };
  });
}

/** The last committed batch that has records. It searches back from the end, so the history's length costs nothing. */
export async function lastCommitted(
  cluster: Cluster,
  place: TopicPartition,
  range: OffsetRange,
): Promise<StoredBatch | undefined> {
  for (let end = range.end, width = FIRST_WINDOW; end > range.start; end -= width, width *= WINDOW_GROWTH) {
    const start = end - width > range.start ? end - width : range.start;
    let last: StoredBatch | undefined;
    for await (const batch of committedBatches(cluster, place, { start, end })) last = batch;
    if (last !== undefined) return last;
  }
  return undefined;
}

export async function* committedBatches(
  cluster: Cluster,
  place: TopicPartition,
  { start, end }: OffsetRange,
): AsyncGenerator<StoredBatch> {
  let position = start;
  while (position < end) {
    const { fetched, next } = await cluster.attempt(reading(place), async () => {
      const answer = await (await cluster.leader(place)).fetch(place, position);
      const last = answer.batches.at(-1);
      // Inside a gap left by compaction the broker answers with the next batch, so an empty answer is never a gap.
      if (last === undefined) throw new RequestFailure(NOT_READY, `the broker sent nothing from offset ${position}`);
      return { fetched: answer, next: last.lastOffset + 1n };
    });
    yield* withoutAborted(fetched).filter((batch) => batch.firstOffset < end);
    position = next;
  }
}

/** A producer's batches are aborted from the first offset that the broker lists until that producer's abort marker. */
function withoutAborted({ batches, aborted }: Fetched): StoredBatch[] {
  const ahead = aborted.toSorted((a, b) => Number(b.firstOffset - a.firstOffset));
  const aborting = new Set<bigint>();
  const committed: StoredBatch[] = [];
  for (const batch of batches) {
    for (let next = ahead.at(-1); next !== undefined && next.firstOffset <= batch.lastOffset; next = ahead.at(-1)) {
      aborting.add(next.producerId);
      ahead.pop();
    }
    if (isAbortMarker(batch)) aborting.delete(batch.producerId);
    const isAborted = batch.transactional && aborting.has(batch.producerId);
    if (!batch.control && !isAborted && batch.recordCount > 0) committed.push(batch);
  }
  return committed;
}

/** The first offset in a transaction that is not decided yet, or else the partition's end. */
export function stableOffset(cluster: Cluster, place: TopicPartition): Promise<bigint> {
  return cluster.attempt(reading(place), async () => (await cluster.leader(place)).offset(place, "stable"));
}

function reading({ topic, partition }: TopicPartition): string {
  return `read partition ${partition} of ${quote(topic)}`;
}
