/**
 * What a graph needs of its storage. Keys are `/`-separated and are never a user's text. An object appears whole or
 * not at all, and is durable once the call that wrote it returns.
 */
export interface ObjectStore {
  /** Undefined only when the object is absent. A denied or failed read throws. */
  read(key: string): Promise<Buffer | undefined>;

  /** Writes the object if it is absent, and says whether it did. Of any number of racing calls, one wins. */
  create(key: string, bytes: Uint8Array): Promise<boolean>;

  /** Writes an object whether it exists or not. It is for hints: a crash of the machine may lose or damage it. */
  overwrite(key: string, bytes: Uint8Array): Promise<void>;

  /** Calls `wake` when an object may have appeared directly under a prefix, until the answer is called. */
  watch?(prefix: string, wake: () => void): () => void;

  /** The names directly under a prefix, or under the root for "". */
  list(prefix: string): Promise<string[]>;

  /** Removes an object, or everything under a prefix. Absence is no error. */
  remove(key: string): Promise<void>;

  /** Where Lance finds a prefix. */
  locate(prefix: string): string;

  /** Makes what Lance wrote under a prefix durable. Lance never syncs. */
  persist(prefix: string): Promise<void>;
}
