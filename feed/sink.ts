/**
 * What a sink provides.
 *
 * The worker calls `open`, then `deliver` any number of times, one call at a time, then `close`. After any error it
 * closes the sink and opens a new one, so the checkpoint that `open` answers is the only position it ever believes.
 *
 * Only a `GraphfeedError` whose cause is known to last stops a sink: any code but `service_unavailable` and
 * `outcome_unknown`, and `internal` only with a `reason`. Every other failure is retried.
 */
import type { BlockWriter, Snapshot, TypeDifferences } from "./block-sink.js";
import type { Op } from "./changes/net.js";
import { GraphfeedError, overLimit, quote } from "./errors.js";
import type { Replay } from "./replay/replay.js";
import type { EntityKind } from "./source.js";

/** What an encoder has made of an event or a marker. */
export interface Content {
  readonly json: string;
  /** For a Kafka record that is not JSON, in place of `json`, which is then empty. Null is a tombstone. */
  readonly value?: Buffer | null | undefined;
  /** An encoder's own key. */
  readonly key?: string | Buffer | undefined;
}

/** One change or snapshot row. */
export interface EntityMessage extends Content {
  readonly about: "entity";
  readonly kind: EntityKind;
  readonly typeName: string;
  readonly id: string;
  readonly op: Op;
  readonly origin?: Origin | undefined;
  /** What may be sent in place of `json` when that is too large. Without it, such a message stops the sink. */
  readonly reference?: (() => string) | undefined;
  /** An event with the same effect and all of the row, to try before a reference. */
  readonly smaller?: (() => EntityMessage) | undefined;
  /** `json` is a reference already. */
  readonly truncated?: true;
}

/** The commit that a message is from. All messages of a block share one. */
export interface Origin {
  readonly commit: string;
  readonly version: number | undefined;
}

/**
 * `schema` comes before a commit's events and `commit` after them, and `snapshot` at either end of a snapshot. The
 * other two belong to Debezium's envelope.
 */
export interface MarkerMessage extends Content {
  readonly about: "schema" | "commit" | "snapshot" | "transaction" | "heartbeat";
  /** Names the commit that is complete with this marker, or the snapshot that begins with it. */
  readonly position?: string;
}

export type Message = EntityMessage | MarkerMessage;

/** As much of a message as decides where in the output it goes. */
export type Destination = Pick<EntityMessage, "about" | "kind" | "typeName"> | Pick<MarkerMessage, "about">;

export interface Sink {
  /** A sink that has this takes typed blocks through it, and its deliveries have no messages. */
  readonly blocks?: BlockWriter;

  /** For a sink whose events can be read back. */
  readonly replay?: Replay<EntityMessage> | undefined;

  /** A commit with more event text than this is split between deliveries, at the end of a page. */
  readonly splitBytes?: number;

  /**
   * After `open`: an interrupted delivery had at least this many events, so the next one must have them too. Another
   * release, or another server, may end its pages sooner.
   */
  readonly resumedEvents?: number;

  /** Part of a delivery has taken effect, so a failure after it is not one more in a row. */
  readonly progressed?: boolean;

  /**
   * Shuts out any earlier writer, then answers the checkpoint of the last delivery that took effect, or undefined on
   * a first run. Output without a checkpoint is an error, never a first run.
   *
   * With `afresh` the caller is about to choose a new position. A missing or damaged checkpoint is then no error, and
   * the output is taken as it is.
   */
  open(afresh?: boolean): Promise<string | undefined>;

  /**
   * Writes the messages in order, with the checkpoint, which is opaque text. The stored checkpoint is never ahead of
   * the stored messages. With no messages, only the checkpoint moves.
   */
  deliver(messages: readonly Message[], checkpoint: string): Promise<void>;

  /** For an output that can lose its end by itself: throws if it has. It is called while there is nothing to deliver. */
  verify?(): Promise<void>;

  /** The checkpoint, without `open`. It writes nothing and shuts nobody out. */
  peek(): Promise<string | undefined>;

  /** Throws what `open`, or a delivery to these destinations, would throw and `peek` does not. It writes nothing. */
  probe?(destinations: readonly Destination[]): Promise<void>;

  /**
   * Compares the output with the snapshot that `read` gives for its checkpoint, without `open` and while a worker goes on
   * writing. Undefined if there is no checkpoint.
   */
  compare?(read: (checkpoint: string) => Promise<Snapshot>): Promise<TypeDifferences[] | undefined>;

  /** The names of all sinks that keep a checkpoint at this destination. */
  neighbors?(): Promise<string[]>;

  /** Releases connections, and fails a call that is waiting on one. Safe at any time, and more than once. */
  close(): Promise<void>;
}

export function byteCount({ json, value }: Content): number {
  return value?.length ?? Buffer.byteLength(json);
}

/** Nearly the same, without reading the text. */
export function roughSize({ json, value }: Content): number {
  return value?.length ?? json.length;
}

export function typeNamesIn(destinations: readonly Destination[]): string[] {
  return destinations.flatMap((destination) => (destination.about === "entity" ? destination.typeName : []));
}

/** A later `open` has shut this writer out. */
export class TakenOver extends GraphfeedError {
  constructor(
    message = "another worker took the sink over. Let several workers share it through coordination.redis",
    options?: ErrorOptions,
  ) {
    super("conflict", message, {}, options);
  }
}

/** A living writer has the output, and cannot be shut out. */
export class Occupied extends GraphfeedError {
  constructor(message: string) {
    super("service_unavailable", message);
  }
}

/** The receiver has said how long to stay away. */
export class RetryLater extends GraphfeedError {
  constructor(
    message: string,
    readonly milliseconds: number,
  ) {
    super("service_unavailable", message, { reason: "receiver_unavailable", remedy: { action: "retry" } });
  }
}

/** The messages of an output that is one sequence of Events. There, `last` marks a commit's end. */
export function eventsAmong(messages: readonly Message[]): Message[] {
  return messages.filter(({ about }) => about !== "commit");
}

export interface SizeLimit {
  readonly bytes: number;
  readonly setting: string;
  /** Completes "… takes N bytes, and …". */
  readonly refusal: string;
}

/** What to send for a message of `bytes` that is over a limit. */
export function referenceTo(message: Message, bytes: number, limit: SizeLimit): Message {
  if (message.about === "entity" && message.smaller !== undefined) return message.smaller();
  if (message.about === "entity" && message.reference !== undefined)
    return { ...message, json: message.reference(), value: undefined, reference: undefined, truncated: true };
  const subject =
    message.about === "entity"
      ? `the ${message.op} of ${message.kind} ${message.typeName} ${quote(message.id)}`
      : `a ${message.about} marker`;
  const wayOn =
    message.about !== "entity" || message.truncated === true
      ? ""
      : message.key === undefined
        ? ", or set oversized: reference to send it without images"
        : ", or set oversized: dead_letter to send a reference to another topic";
  throw overLimit(`${subject} takes ${bytes} bytes, and ${limit.refusal}${wayOn}`, limit.setting, limit.bytes, bytes);
}

/** Every stored checkpoint says its format. */
export function refuseNewerFormat(format: unknown, known: number, holder: string): void {
  if (typeof format !== "number" || format <= known) return;
  throw new GraphfeedError(
    "conflict",
    `${holder} holds a checkpoint in format ${format}, from a later release. Upgrade graphfeed`,
  );
}
