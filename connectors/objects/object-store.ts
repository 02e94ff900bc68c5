import { GraphfeedError } from "../../feed/errors.js";

export interface StoredObject {
  readonly key: string;
  readonly bytes: number;
}

/** A write got no answer, and reading did not settle whether it took effect. It may yet. */
export class Unsettled extends GraphfeedError {
  constructor(message: string) {
    super("service_unavailable", message);
  }
}

/**
 * What a graph needs of its storage. Keys are `/`-separated and are never a user's text. An object appears whole or
 * not at all, and is durable once the call that wrote it returns.
 */
export interface ObjectStore {
  /** Undefined only when the object is absent. A denied or failed read throws. `range` is the first byte and the count. */
  read(key: string, range?: readonly [number, number]): Promise<Buffer | undefined>;

  /** Writes the object if it is absent, and says whether it did. Of any number of racing calls, one wins. */
  create(key: string, bytes: Uint8Array): Promise<boolean>;

  /** Writes an object whether it exists or not. Unless it is `durable`, a crash of the machine may lose or damage it. */
  overwrite(key: string, bytes: Uint8Array, durable?: boolean): Promise<void>;

  /** Where a small object takes a whole block of a disk: frees those of these objects by giving them all one content. Their names stay taken throughout. */
  shrink?(keys: readonly string[], bytes: Uint8Array): Promise<void>;

  /** For a store that might not honour `create`'s condition: throws if it does not. The key is of an object that never changes. */
  requireConditional?(key: string): Promise<void>;

  /** Calls `wake` when an object may have appeared directly under a prefix, until the answer is called. */
  watch?(prefix: string, wake: () => void): () => void;

  /** The names directly under a prefix, or under the root for "". */
  list(prefix: string): Promise<string[]>;

  /** One name, at the cost of one request however many there are. It is only a hint: not every store lists in order. */
  first?(prefix: string): Promise<string | undefined>;

  /** Every object at any depth under a prefix, half-written ones too. */
  walk(prefix: string): Promise<StoredObject[]>;

  /** Where a write can leave a half-written object: only those, directly under a prefix. */
  halfWritten?(prefix: string): Promise<StoredObject[]>;

  /**
   * Removes an object, or everything under a prefix that ends in `.lance`. Absence is no error.
   * What a writer adds under the prefix meanwhile may stay.
   */
  remove(key: string): Promise<void>;

  /** Where Lance finds a prefix. */
  locate(prefix: string): string;

  /** Makes what Lance wrote under a prefix durable, or just what it wrote since a time. Lance never syncs. */
  persist(prefix: string, sinceMs?: number): Promise<void>;
}
