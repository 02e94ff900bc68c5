/** How a connector describes its sink. `all-connectors.ts` lists the descriptions, and nothing else names a connector. */
import type { ShownType } from "../feed/blocks.js";
import type { MessageEncoder } from "../feed/encode/events.js";
import { messageOf } from "../feed/errors.js";
import type { TypeName } from "../feed/replay/replay.js";
import type { Destination, Sink } from "../feed/sink.js";
import type { CheckpointLog } from "./objects/checkpoint-log.js";
import type { TSchema } from "./typebox/typebox.js";

export interface Connector<Settings = unknown> {
  /** The key of a sink's configuration that holds its settings. */
  readonly name: string;
  readonly shape: TSchema;
  /** For a sink that takes typed blocks: whether it holds the source's present rows, or a log of their changes. */
  readonly keeps?: "rows" | "changes";
  /** It takes `oversized: dead_letter`. */
  readonly hasDeadLetters?: boolean;
  /** Makes the settings' paths absolute, in place. */
  locate?(settings: Settings, locator: Locator): void;
  /** For a sink of a whole database: the settings for one table, where its tables cannot share a place. */
  forTable?(settings: Settings, suffix: string): Settings;
  /** Refuses what the shape cannot. `earlier` has the sinks before this one that use the same connector. */
  check(settings: Settings, checks: SinkChecks, earlier: readonly CheckedSink<Settings>[]): void;
  /** It is called once for each sink in a process, and connects to nothing. */
  open(settings: Settings, context: SinkContext): Output;
}

export interface Locator {
  readonly file: (path: string) => string;
  /** A folder, or an `s3://` address. */
  readonly place: (path: string) => string;
}

/** `keys` lead from the connector's settings to the one that is at fault. */
export interface SinkChecks extends Pick<SinkContext, "sink" | "source" | "oversized"> {
  /** The `type` of its filter. */
  readonly types: readonly string[] | undefined;
  /** The absolute place of its source, if that is in a LanceDB database. */
  readonly database: string | undefined;
  readonly refuse: (keys: readonly string[], cause: string) => never;
  /** Refuses a place that an earlier sink has claimed. `how` completes "the sink <name> … too". */
  readonly claim: (keys: readonly string[], place: string, how: string) => void;
}

export interface CheckedSink<Settings = unknown> extends Pick<SinkChecks, "sink" | "source" | "oversized" | "types"> {
  readonly settings: Settings;
}

export interface SinkContext {
  readonly sink: string;
  readonly source: string;
  readonly branch: string;
  /** Of graphfeed. */
  readonly version: string;
  /** What becomes of an event that is too large. */
  readonly oversized: "fail" | "reference" | "dead_letter";
  /** Those that the sink takes at the source's head. */
  readonly types: () => Promise<TypeName[]>;
  /** For an output that cannot hold its own checkpoint. */
  readonly checkpoints: () => CheckpointLog;
  /** The commit after which a checkpoint stands, if it stands between two. */
  readonly commitOf: (checkpoint: string) => string | undefined;
}

/** One sink's destination. It outlasts connections, so it can remember what it learns about the destination's limits. */
export interface Output {
  /** Where it writes, as the sink's status shows it. It holds no secret. */
  readonly destination: string;
  /** A library that takes long to load is imported only here. */
  connect(log: (level: "debug" | "warn", message: string) => void): Promise<Sink>;
  /** The default is graphfeed's own events. Unless it `delivers`, an encoder changes nothing anywhere. */
  readonly encoder?: (delivers: boolean) => Promise<MessageEncoder>;
  /** Throws what the encoder would throw for these types, and writes nothing. */
  readonly probe?: (types: readonly ShownType[]) => Promise<void>;
  /** About settings that work, and may not do what their user expects. */
  readonly warnings?: readonly string[];
  /** Its messages state their commit's number, which some sources tell only when asked. */
  readonly needsVersions?: boolean;
  /** For a destination that has proved slow: the most changes that a delivery may hold now. */
  readonly maxChanges?: () => number;
  /** It uses `checkpoints`, and so needs the state folder. */
  readonly usesState?: boolean;
  /** It is locked for as long as its process lives, so no lease could move it. */
  readonly locksItself?: boolean;
  /** Names a destination that can lose its content and its checkpoint together. */
  readonly volatilePlace?: string;
  /** Where it writes besides each type's events and the commit markers. */
  readonly markers?: readonly Destination[];
}

/** Turns any failure of `check` into a refusal of that setting. */
export function checkSetting<T>({ refuse }: SinkChecks, keys: readonly string[], check: () => T): T {
  try {
    return check();
  } catch (error) {
    return refuse(keys, messageOf(error));
  }
}
