/** Fills the start of `into` with these bytes of a file, or throws. */
export type ReadBytes = (into: Buffer, position: number, length: number) => void;

/** A file that never changes, wherever it is stored. */
export interface FileSource {
  /** What has been decoded from the file is cached under this. */
  readonly identity: string;
  readonly size: number;
  /** Present when reads are verified against checksums. Each must then start and end at the edge of a block. */
  readonly blockBytes?: number;
  during<T>(use: (read: ReadBytes) => T): T;
}

/** Thrown by a source that cannot give its bytes. That is no reason to ask Lance instead, so it passes every reader. */
export class Interruption extends Error {}

/** The source has noted which bytes it must fetch. The whole read is repeated once it has them. */
export const NOT_FETCHED = new Interruption("a part of a file has not been fetched");

/** Goes on past the steps that lack bytes, so that one round of requests can fetch what all of them need. */
export function gathering<T>(items: Iterable<T>, step: (item: T) => void): void {
  let lacking = false;
  for (const item of items) {
    try {
      step(item);
    } catch (error) {
      if (error !== NOT_FETCHED) throw error;
      lacking = true;
    }
  }
  if (lacking) throw NOT_FETCHED;
}
