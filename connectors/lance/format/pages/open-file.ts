import { closeSync, constants, fstatSync, openSync, readSync, type Stats } from "node:fs";
import { expect } from "../../../../feed/malformed.js";
import type { FileSource, ReadBytes } from "./file-source.js";

/** The most that is read or expanded at once, whatever a file says. */
export const MOST_BYTES = 4 << 20;
/** The dictionary of an index's page can be several times that. */
const MOST_VERIFIED_BYTES = 32 << 20;
const WINDOW_BYTES = 64 << 10;

type Sizes = Pick<FileSource, "size" | "blockBytes">;

let spareWindow: Buffer | undefined;

/** A file for the length of one synchronous call, read through one window. */
export class OpenFile {
  /** Counts the reads. Each one overwrites the window. */
  reads = 0;
  private start = 0;
  private end = 0;

  static during<T>(path: string, use: (file: OpenFile, stat: Stats) => T): T {
    const descriptor = openForReading(path);
    try {
      const stat = fstatSync(descriptor);
      const read: ReadBytes = (into, position, length) =>
        expect(readSync(descriptor, into, 0, length, position) === length, "a data file ends early");
      return OpenFile.over(read, stat, (file) => use(file, stat));
    } finally {
      closeSync(descriptor);
    }
  }

  static over<T>(read: ReadBytes, { size, blockBytes }: Sizes, use: (file: OpenFile) => T): T {
    const window = spareWindow ?? Buffer.allocUnsafeSlow(WINDOW_BYTES);
    spareWindow = undefined;
    try {
      return use(new OpenFile(read, size, blockBytes, window));
    } finally {
      spareWindow = window;
    }
  }

  private constructor(
    private readonly readBytes: ReadBytes,
    readonly size: number,
    private readonly blockBytes: number | undefined,
    public window: Buffer,
  ) {}

  /** Its bytes are known to be those that Lance wrote. */
  get verified(): boolean {
    return this.blockBytes !== undefined;
  }

  /** The most that is read or expanded at once. */
  get mostBytes(): number {
    return this.verified ? MOST_VERIFIED_BYTES : MOST_BYTES;
  }

  /** Brings these bytes into the window, and answers where they start in it. A small file is read whole, once. */
  load(position: number, length: number): number {
    const { size } = this;
    expect(position >= 0 && length >= 0 && position + length <= size, "a part of a data file is out of bounds");
    if (position < this.start || position + length > this.end) {
      if (size <= WINDOW_BYTES) this.read(0, size);
      else this.read(position, length);
    }
    return position - this.start;
  }

  /** Valid until the next read. */
  view(position: number, length: number): Buffer {
    const start = this.load(position, length);
    return this.window.subarray(start, start + length);
  }

  private read(position: number, length: number): void {
    const { blockBytes = 1 } = this;
    expect(length <= this.mostBytes, "a part of a data file is too large");
    const start = position - (position % blockBytes);
    const end = Math.min(this.size, Math.ceil((position + length) / blockBytes) * blockBytes);
    if (end - start > this.window.length) this.window = Buffer.allocUnsafeSlow(end - start);
    this.reads++;
    // A read that fails leaves the window half overwritten.
    this.end = -1;
    this.readBytes(this.window, start, end - start);
    this.start = start;
    this.end = end;
  }
}

/** Opening a pipe would otherwise stop the whole process. */
export function openForReading(path: string): number {
  return openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
}

/** For what is cached: a slice of Node's pool would keep all of the pool alive. */
export function ownCopy(bytes: Buffer): Buffer {
  const copy = Buffer.alloc(bytes.length);
  copy.set(bytes);
  return copy;
}
