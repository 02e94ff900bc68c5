/**
 * What a sink provides.
 *
 * The worker calls `open`, then `deliver` any number of times, one call at a time, then `close`. After any error it
 * closes the sink and opens a new one, so the checkpoint that `open` answers is the only position it ever believes.
 *
 * A sink throws `service_unavailable` when trying again later may work. Any other error stops it.
 */

/** One change or snapshot row. */
export interface EntityMessage {
  readonly about: "entity";
  readonly kind: "node" | "edge";
  readonly typeName: string;
  readonly id: string;
  readonly op: "insert" | "update" | "delete";
  /** The Event, as JSON text. */
  readonly json: string;
}

/** The end of a commit's events, or either end of a snapshot. */
export interface MarkerMessage {
  readonly about: "commit" | "snapshot";
  readonly json: string;
}

export type Message = EntityMessage | MarkerMessage;

export interface Sink {
  /**
   * Shuts out any earlier writer, then answers the checkpoint of the last delivery that took effect, or undefined on
   * a first run. Output without a checkpoint is an error, never a first run.
   */
  open(): Promise<string | undefined>;

  /**
   * Writes the messages in order, with the checkpoint, which is opaque text. The stored checkpoint is never ahead of
   * the stored messages. With no messages, only the checkpoint moves.
   */
  deliver(messages: readonly Message[], checkpoint: string): Promise<void>;

  /** Releases connections. Safe after a failed `open` or `deliver`. */
  close(): Promise<void>;
}
