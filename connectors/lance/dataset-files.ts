import { type FileSource, Interruption } from "./format/pages/file-source.js";

/** The files of one dataset, by their names in its folder. Nothing may parse a byte that has not come through here. */
export interface DatasetFiles {
  /** Each read is a request. */
  readonly remote: boolean;
  /** All of a small file. */
  whole(name: string): Promise<Buffer>;
  /** For Lance, which reads the file by itself. */
  verify(name: string): Promise<void>;
  /** Only during `reading`. */
  source(name: string): FileSource;
  /** Runs a read of sources, again and again until they have fetched all that it needs. */
  reading<T>(read: () => T): Promise<T>;
}

/** A read went wrong, and damage to one of these files may be the reason. It is not known yet. */
export class Suspect extends Interruption {
  /** `finding` says what was wrong, for a fault that lasts if the same is found twice. */
  constructor(
    readonly files: readonly string[],
    readonly finding?: string,
    options?: ErrorOptions,
  ) {
    super(`${files.join(", ")} may be damaged`, options);
  }
}
