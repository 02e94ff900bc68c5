import { GraphfeedError } from "../../feed/errors.js";
import type { Message, Sink } from "../../feed/sink.js";

export interface KafkaOptions {
  brokers: readonly string[];
  topicPrefix: string;
  topic?: string;
  partitions?: number;
  replicationFactor?: number;
  tombstones?: boolean;
}

export class KafkaSink implements Sink {
  constructor(
    readonly name: string,
    readonly options: KafkaOptions,
    readonly log: (level: "debug" | "warn", message: string) => void,
  ) {}

  open(): Promise<string | undefined> {
    return Promise.reject(new GraphfeedError("internal", "the Kafka sink is not implemented"));
  }

  deliver(messages: readonly Message[], checkpoint: string): Promise<void> {
    return Promise.reject(new GraphfeedError("internal", `cannot deliver ${messages.length} up to ${checkpoint}`));
  }

  close(): Promise<void> {
    return Promise.resolve();
  }
}
