/** What a sink provides whose events can be read back, as a consumer that keeps the last value of each key would. */
import type { EntityKind } from "../source.js";

export interface TypeName {
  readonly kind: EntityKind;
  readonly name: string;
}

/** `M` is the sink's message. */
export interface Replay<M> {
  topicOf(type: TypeName): string;
  keyOf(message: M): Buffer;
  /** Why the topics cannot be read, if the sink lacks a right for that. */
  refusal(): Promise<string | undefined>;
  /** It needs no `open`, and a worker may go on writing. */
  read(): Promise<Readback>;
  /** The next delivery leaves these topics without a row, and another sink may then take them. */
  giveUp(topics: readonly string[]): void;
}

export interface Readback {
  /** The last one. */
  readonly checkpoint: string | undefined;
  /** As of that checkpoint: the topics of these types, and all others that the sink has sent events to. */
  topics(types: readonly TypeName[]): Promise<StoredTopic[]>;
}

export interface StoredTopic {
  readonly name: string;
  /** Undefined for the one topic that all of a sink's types go to. */
  readonly type: TypeName | undefined;
  /** Nothing was ever written to it. */
  readonly isUnused: boolean;
  /** Retention has removed its oldest records. */
  readonly isIncomplete: boolean;
  /** Each partition's records, in their order. */
  records(): AsyncIterable<readonly StoredRecord[]>;
}

export interface StoredRecord {
  readonly key: Buffer;
  readonly value: Buffer | null;
  /**
   * `moved` is in a partition that its key no longer belongs to. `later` came after the checkpoint, and compaction may
   * have removed the key's earlier records for it.
   */
  readonly standing: "settled" | "moved" | "later";
}
