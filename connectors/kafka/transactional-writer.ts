/** Writes records in transactions, as the one producer that holds a transactional id. */

import { GraphfeedError, hasCode, quote } from "../../feed/errors.js";
import type { Producer } from "./broker-connection.js";
import type { Cluster } from "./cluster.js";
import { failureType, isPassing, NO_ANSWER, type RequestFailure } from "./failures.js";
import { batchesOf, type KafkaRecord, type TopicPartition } from "./records.js";

/** All that one transaction appends to one partition, in order. */
export interface PartitionWrite extends TopicPartition {
  readonly records: readonly KafkaRecord[];
  readonly maxBatchBytes: number;
}

/** A broker serves a connection's requests in turn, so with more in flight the last would only time out sooner. */
const PARTITIONS_AT_ONCE = 4;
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
    const waiting = [...writes];
    const errors: unknown[] = [];
    const drain = async (): Promise<void> => {
      for (let write = waiting.shift(); write !== undefined && errors.length === 0; write = waiting.shift()) {
        await this.append(write).catch((error: unknown) => errors.push(error));
      }
    };
    await Promise.all(Array.from({ length: PARTITIONS_AT_ONCE }, drain));
    if (errors.length === 0) return;
    // An open transaction holds readers up. After a passing failure the next writer aborts it; otherwise none follows.
    if (!hasCode(errors[0], "service_unavailable")) await this.end("abort").catch(() => undefined);
    throw errors[0];
  }

  /** One batch at a time keeps the order. A repeated batch has the same sequence number, so Kafka stores it once. */
  private async append(write: PartitionWrite): Promise<void> {
    const key = `${write.topic}/${write.partition}`;
    for (const batch of batchesOf(write.records, write.maxBatchBytes)) {
      const sequence = this.sequences.get(key) ?? 0;
      await this.cluster.attempt(`write to partition ${write.partition} of ${quote(write.topic)}`, async () =>
        (await this.cluster.leader(write)).produce(this.producer, write, sequence, batch),
      );
      this.sequences.set(key, (sequence + batch.length) % SEQUENCE_WRAP);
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
  private async explain(error: unknown, elapsedMs: number, hasSuccessor: () => Promise<boolean>): Promise<unknown> {
    const type = failureType(error);
    const staleEpoch = type === "INVALID_PRODUCER_EPOCH";
    if (!staleEpoch && type !== "INVALID_TXN_STATE" && type !== "INVALID_PRODUCER_ID_MAPPING") return error;
    const overdue = elapsedMs >= this.timeoutMs;
    if ((staleEpoch && !overdue) || (await hasSuccessor().catch(() => false))) {
      const message =
        `another worker took over the Kafka transactional id ${quote(this.producer.transactionalId)} and fenced ` +
        "this one. Run one worker for each sink, and give each sink its own topic_prefix";
      return new GraphfeedError("conflict", message, {}, { cause: error });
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
