/** What writes Debezium's envelope in one encoding. */
import type { ShownType, TypedBlock } from "../../blocks.js";
import type { Image, RecordFormat, RecordReader } from "../../replay/record-format.js";
import type { MarkerMessage } from "../../sink.js";
import type { Change } from "../../source.js";

/** All of an envelope but its images. A writer may remember what it has made of one of these objects. */
export interface Details {
  /** In the order of its schema. */
  readonly source: Readonly<Record<string, string | number | bigint | null>>;
  readonly transaction: object | null;
  readonly op: string;
  /** When the event was made, in milliseconds since 1970. */
  readonly now: number;
}

export type Written = ReturnType<RecordFormat["correct"]>;

export interface EnvelopeWriter {
  readonly reader: RecordReader;
  prepare?(types: readonly ShownType[]): Promise<void>;
  changesOf(type: ShownType, block: TypedBlock): (change: Change, details: Details) => Written;
  /** A value around images that `reader` has given. `shape` is that of `after`, or else of `before`. */
  envelope(shape: string, before: Image | undefined, after: Image | undefined, details: Details): Written;
  marker(about: "transaction" | "heartbeat", key: object, value: object): MarkerMessage;
}
