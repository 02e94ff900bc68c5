/** Writes records in transactions, as the one producer that holds a transactional id. */

import { GraphfeedError, hasCode, quote } from "../../feed/errors.js";
import { TakenOver } from "../../feed/sink.js";
import type { Append, BrokerConnection, Producer } from "./broker-connection.js";
import type { Cluster } from "./cluster.js";
import { failureType, isPassing, NO_ANSWER, RequestFailure } from "./failures.js";
import { encodeBatch } from "./record-batch.js";
import { batchesOf, type KafkaRecord, type TopicPartition } from "./records.js";

/** All that one transaction appends to one partition, in order. */
export interface PartitionWrite extends TopicPartition {
  readonly records: readonly KafkaRecord[];
  readonly maxBatchBytes: number;
  readonly gzip: boolean;
}

/** A round of requests closes once it is this large. */
const ROUND_BYTES = 4 << 20;
const SEQUENCE_WRAP = 2 ** 31;

export class TransactionalWriter {
  private readonly sequences = new Map<string, number>();

  private constructor(
    private readonly cluster: Cluster,
    readonly producer: Producer,
    private readonly timeoutMs: number,
  ) {}

  /** Shuts out earlier holders of the id. Kafka answers only once their last transaction is committed or aborted. */
  static async fence(cluster: Cluster, transactionalId: string, timeoutMs: number): Promise<TransactionalWriter> {
    const producer = await cluster.attempt(`take the transactional id ${quote(transactionalId)}`, async () =>
      (await cluster.coordinator(transactionalId)).initProducer(transactionalId, timeoutMs),
    );
    return new TransactionalWriter(cluster, producer, timeoutMs);
  }

  /**
   * Commits all the writes or none. After an error the outcome is unknown, and the writer must not be used again.
   * `hasSuccessor` looks for evidence that another writer took over.
   */
  async commit(writes: readonly PartitionWrite[], hasSuccessor: () => Promise<boolean>): Promise<void> {
    // The wall clock, as on the broker: a monotonic one stands still while the machine is suspended.
    const began = Date.now();
    try {
      await this.cluster.attempt("begin a transaction", async () =>
        (await this.cluster.coordinator(this.producer.transactionalId)).addToTransaction(this.producer, writes),
      );
      await this.appendOrAbort(writes);
      await this.end("commit");
      // Kafka accepts a commit before it writes the markers that show it to readers, and confirms a repeated one after.
      await this.end("commit");
    } catch (error) {
      throw await this.explain(error, Date.now() - began, hasSuccessor);
    }
  }

  private async appendOrAbort(writes: readonly PartitionWrite[]): Promise<void> {
    try {
      for (const round of this.rounds(writes)) await this.append(await Promise.all(round));
    } catch (error) {
      // An open transaction holds readers up. After a passing failure the next writer aborts it; otherwise none follows.
      if (!hasCode(error, "service_unavailable")) await this.end("abort").catch(() => undefined);
      throw error;
    }
  }

  /** A round has at most one batch for a partition, which keeps the order. */
  private *rounds(writes: readonly PartitionWrite[]): Generator<Promise<Append>[]> {
    const lanes = writes.map((write) => ({ write, batches: batchesOf(write.records, write.maxBatchBytes) }));
    while (lanes.length > 0) {
      const round: Promise<Append>[] = [];
      for (let left = lanes.length, bytes = 0; left > 0 && bytes < ROUND_BYTES; left--) {
        const lane = lanes.shift();
        const next = lane?.batches.next();
        if (lane === undefined || next?.done !== false) continue;
        lanes.push(lane);
        bytes += next.value.bytes;
        const { topic, partition, gzip } = lane.write;
        const key = `${topic}/${partition}`;
        const sequence = this.sequences.get(key) ?? 0;
        this.sequences.set(key, (sequence + next.value.records.length) % SEQUENCE_WRAP);
        round.push(
          encodeBatch(next.value, this.producer, sequence, gzip).then((batch) => ({ topic, partition, batch })),
        );
      }
      if (round.length > 0) yield round;
    }
  }

  /** Each batch is sent until its own acknowledgement comes. A repeat has the same sequence number, so Kafka stores it once. */
  private async append(round: readonly Append[]): Promise<void> {
    const waiting = new Set(round);
    await this.cluster.attempt("write records", async () => {
      const requests = new Map<BrokerConnection, Append[]>();
      for (const append of waiting) {
        const leader = await this.cluster.leader(append);
        requests.set(leader, [...(requests.get(leader) ?? []), append]);
      }
      const errors: unknown[] = [];
      const send = async ([leader, appends]: [BrokerConnection, Append[]]): Promise<void> => {
        const failures = await leader.produce(this.producer, appends);
        for (const append of appends) if (!failures.has(append)) waiting.delete(append);
        errors.push(...failures.values());
      };
      await Promise.all([...requests].map((request) => send(request).catch((error: unknown) => errors.push(error))));
      if (waiting.size > 0)
        throw errors.find((error) => !(error instanceof RequestFailure && isPassing(error))) ?? errors[0];
    });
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
  private async explain(error: unknown, elapsedMs: number, hasSuccessor: () => Promise<boolean>): Promise<unknown> {
    const type = failureType(error);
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
    return new GraphfeedError("service_unavailable", message, {}, { cause: error });
  }
}

function mayRepeatEnd(failure: RequestFailure): boolean {
  // The request does not name its transaction. An unanswered one could arrive late and commit half of the next.
  if (failure.type === NO_ANSWER) return false;
  // A broker in the middle of fencing this writer answers UNKNOWN, and names the real cause when asked again.
  return failure.type === "UNKNOWN" || isPassing(failure);
}
