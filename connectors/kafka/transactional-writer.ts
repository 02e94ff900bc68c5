/** Writes records in transactions, as the one producer that holds a transactional id. */

import { GraphfeedError, hasCode, quote } from "../../feed/errors.js";
import { TakenOver } from "../../feed/sink.js";
import type { Append, BrokerConnection, Produced, Producer } from "./broker-connection.js";
import type { Cluster } from "./cluster.js";
import { failureOf, isPassing, NO_ANSWER, RequestFailure } from "./failures.js";
import type { Pace } from "./pace.js";
import { PartitionQueue, type PartitionWrite, type QueuedBatch } from "./partition-queue.js";
import { encodeBatch } from "./record-batch.js";
import type { TopicPartition } from "./records.js";

export const SEQUENCE_WRAP = 2 ** 31;
/** A throttled transaction is given up once it looks like needing more than this part of its timeout. */
const GIVE_UP_SHARE = 0.8;
/** No broker's limit is this low, so the loss of a smaller request says nothing about its size. */
const SMALL_REQUEST_BYTES = 16 << 10;
const TOO_LARGE: readonly string[] = ["MESSAGE_TOO_LARGE", "RECORD_LIST_TOO_LARGE"];

/** A transaction timed out, or was given up because it would have. */
export class TooSlow extends GraphfeedError {
  constructor(
    message: string,
    /** How many times its timeout the whole of it would take. */
    readonly timeShare: number,
    readonly throttled: boolean,
    options?: ErrorOptions,
  ) {
    super("service_unavailable", message, { reason: "transaction_timed_out", remedy: { action: "retry" } }, options);
  }
}

interface EncodedBatch extends Append {
  readonly queued: QueuedBatch;
}

export class TransactionalWriter {
  /** For each partition, the sequence number of the first record that is not acknowledged. */
  private readonly sequences = new Map<string, number>();

  private constructor(
    private readonly cluster: Cluster,
    readonly producer: Producer,
    private readonly timeoutMs: number,
    private readonly pace: Pace,
  ) {}

  /** Shuts out earlier holders of the id. Kafka answers only once their last transaction is committed or aborted. */
  static async fence(
    cluster: Cluster,
    transactionalId: string,
    timeoutMs: number,
    pace: Pace,
  ): Promise<TransactionalWriter> {
    const producer = await cluster.attempt(`take the transactional id ${quote(transactionalId)}`, async () =>
      (await cluster.coordinator(transactionalId)).initProducer(transactionalId, timeoutMs),
    );
    return new TransactionalWriter(cluster, producer, timeoutMs, pace);
  }

  /**
   * Commits all the writes or none. After an error the outcome is unknown, and the writer must not be used again.
   * `hasSuccessor` looks for evidence that another writer took over. It returns the part of the timeout that the
   * transaction took, with the throttle time that it caused.
   */
  async commit(writes: readonly PartitionWrite[], hasSuccessor: () => Promise<boolean>): Promise<number> {
    const queue = new PartitionQueue(writes);
    await this.cluster.wait(this.pace.throttleMs);
    // The wall clock, as on the broker: a monotonic one stands still while the machine is suspended.
    const began = Date.now();
    try {
      await this.cluster.attempt("begin a transaction", async () =>
        (await this.cluster.coordinator(this.producer.transactionalId)).addToTransaction(this.producer, writes),
      );
      await this.appendOrAbort(queue, began);
      await this.end("commit");
      // Kafka accepts a commit before it writes the markers that show it to readers, and confirms a repeated one after.
      await this.end("commit");
    } catch (error) {
      throw await this.explain(error, Date.now() - began, queue, hasSuccessor);
    }
    return this.timeShare(began);
  }

  /** For each partition that this producer has written to, the sequence number that follows these writes. */
  sequencesAfter(writes: readonly PartitionWrite[]): Record<string, number> {
    const next = writes.map(
      (write) => [keyOf(write), (this.sequenceOf(write) + write.records.length) % SEQUENCE_WRAP] as const,
    );
    return Object.fromEntries([...this.sequences, ...next]);
  }

  private async appendOrAbort(queue: PartitionQueue, began: number): Promise<void> {
    try {
      while (!queue.isEmpty) {
        await this.waitOutThrottle(queue, began);
        await this.appendRound(queue);
      }
    } catch (error) {
      // An open transaction holds readers up. After a passing failure the next writer aborts it; otherwise none follows.
      if (!hasCode(error, "service_unavailable")) await this.end("abort").catch(() => undefined);
      throw error;
    }
  }

  private timeShare(began: number): number {
    return (Date.now() - began + this.pace.throttleMs) / this.timeoutMs;
  }

  /** What a transaction sends before it times out is stored in vain, and counts against the quota too. */
  private async waitOutThrottle(queue: PartitionQueue, began: number): Promise<void> {
    const { throttleMs } = this.pace;
    const progress = throttleMs === 0 ? 0 : queue.progress();
    if (progress === 0) return;
    const timeShare = this.timeShare(began) / progress;
    if (timeShare <= GIVE_UP_SHARE) return this.cluster.wait(throttleMs);
    const message =
      `Kafka throttles this client, so a transaction would take ${Math.round(timeShare * this.timeoutMs)} ms or more, ` +
      `and risks its timeout of ${this.timeoutMs} ms. It is sent again in smaller parts`;
    throw new TooSlow(message, timeShare, true);
  }

  /**
   * Each batch is sent until its own acknowledgement comes. A repeat has the same sequence number, so Kafka stores it
   * once. When requests have to shrink, the rest of the round stays in the queue and is cut anew. Should Kafka have
   * stored such a batch after all, it refuses the parts for their sequence numbers, and the transaction fails.
   */
  private async appendRound(queue: PartitionQueue): Promise<void> {
    const limit = this.pace.roundBytes;
    const waiting = new Set(await Promise.all(queue.nextRound(limit).map((batch) => this.encode(batch))));
    await this.cluster.attempt("write records", async () => {
      const requests = new Map<BrokerConnection, EncodedBatch[]>();
      for (const batch of waiting) {
        const leader = await this.cluster.leader(batch);
        requests.set(leader, [...(requests.get(leader) ?? []), batch]);
      }
      const errors: unknown[] = [];
      const send = async ([leader, batches]: [BrokerConnection, EncodedBatch[]]): Promise<void> => {
        const failures = await this.produce(leader, batches);
        for (const batch of batches.filter((one) => !failures.has(one))) {
          waiting.delete(batch);
          queue.acknowledge(batch.queued);
          this.sequences.set(keyOf(batch), (this.sequenceOf(batch) + batch.queued.records.length) % SEQUENCE_WRAP);
        }
        errors.push(...failures.values());
      };
      await Promise.all([...requests].map((request) => send(request).catch((error: unknown) => errors.push(error))));
      const hasShrunk = this.pace.roundBytes < limit;
      if (waiting.size > 0 && !hasShrunk)
        throw errors.find((error) => !(error instanceof RequestFailure && isPassing(error))) ?? errors[0];
    });
  }

  private async encode(queued: QueuedBatch): Promise<EncodedBatch> {
    const { topic, partition, codec } = queued.write;
    const batch = await encodeBatch(queued, this.producer, this.sequenceOf(queued.write), codec);
    return { topic, partition, batch, queued };
  }

  private sequenceOf(place: TopicPartition): number {
    return this.sequences.get(keyOf(place)) ?? 0;
  }

  /** One request, from whose fate the pace learns. */
  private async produce(leader: BrokerConnection, batches: readonly EncodedBatch[]): Promise<Produced["failures"]> {
    const bytes = batches.reduce((sum, { queued }) => sum + queued.bytes, 0);
    const isDivisible = batches.reduce((sum, { queued }) => sum + queued.records.length, 0) > 1;
    try {
      const { failures, throttleMs } = await leader.produce(this.producer, batches);
      this.pace.requestAnswered(bytes, throttleMs);
      for (const { queued } of batches.filter((batch) => TOO_LARGE.includes(failures.get(batch)?.type ?? "")))
        if (queued.records.length > 1) this.pace.requestRefused(queued.bytes);
      return failures;
    } catch (error) {
      if (!(error instanceof RequestFailure) || error.options.lost !== true) throw error;
      const isLarge = bytes > SMALL_REQUEST_BYTES;
      if (isLarge && isDivisible) this.pace.requestLost(bytes);
      const advice =
        isLarge && !isDivisible
          ? `The request held one record of ${bytes} bytes. If that is over the broker's socket.request.max.bytes, ` +
            "raise that, or set max_event_bytes below it with oversized: reference"
          : undefined;
      throw new RequestFailure(error.type, error.message, { cause: error.cause, advice });
    }
  }

  private end(outcome: "commit" | "abort"): Promise<void> {
    return this.cluster.attempt(
      `${outcome} a transaction`,
      async () =>
        (await this.cluster.coordinator(this.producer.transactionalId)).endTransaction(this.producer, outcome),
      mayRepeatEnd,
    );
  }

  /** Kafka gives the same answers to a writer that was replaced and to one whose transaction timed out. */
  private async explain(
    error: unknown,
    elapsedMs: number,
    queue: PartitionQueue,
    hasSuccessor: () => Promise<boolean>,
  ): Promise<unknown> {
    const type = failureOf(error)?.type;
    const staleEpoch = type === "INVALID_PRODUCER_EPOCH";
    if (!staleEpoch && type !== "INVALID_TXN_STATE" && type !== "INVALID_PRODUCER_ID_MAPPING") return error;
    const overdue = elapsedMs >= this.timeoutMs;
    if ((staleEpoch && !overdue) || (await hasSuccessor().catch(() => false))) {
      const message =
        `another worker took over the Kafka transactional id ${quote(this.producer.transactionalId)} and fenced ` +
        "this one. Give each sink its own topic_prefix, and let several workers share it through coordination.redis";
      return new TakenOver(message, { cause: error });
    }
    if (!overdue) return error;
    const message = `a Kafka transaction timed out: it took ${elapsedMs} ms, and ${this.timeoutMs} ms are allowed`;
    return new TooSlow(message, elapsedMs / this.timeoutMs / queue.progress(), false, { cause: error });
  }
}

export function keyOf({ topic, partition }: TopicPartition): string {
  return `${topic}/${partition}`;
}

function mayRepeatEnd(failure: RequestFailure): boolean {
  // The request does not name its transaction. An unanswered one could arrive late and commit half of the next.
  if (failure.type === NO_ANSWER) return false;
  // A broker in the middle of fencing this writer answers UNKNOWN, and names the real cause when asked again.
  return failure.type === "UNKNOWN" || isPassing(failure);
}
