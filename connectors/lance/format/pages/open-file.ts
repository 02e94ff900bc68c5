import { closeSync, constants, fstatSync, openSync, readSync, type Stats } from "node:fs";
import { expect } from "../malformed.js";

/** The most that is read or expanded at once, whatever a file says. */
export const MOST_BYTES = 4 << 20;
const WINDOW_BYTES = 64 << 10;

let spareWindow: Buffer | undefined;

/** A file for the length of one synchronous call, read through one window. */
export class OpenFile {
  /** Counts the reads. Each one overwrites the window. */
  reads = 0;
  private start = 0;
  private end = 0;

  static during<T>(path: string, use: (file: OpenFile) => T): T {
    // Opening a pipe would otherwise stop the whole process.
    const descriptor = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    const window = spareWindow ?? Buffer.allocUnsafeSlow(WINDOW_BYTES);
    spareWindow = undefined;
    try {
      return use(new OpenFile(descriptor, fstatSync(descriptor), window));
    } finally {
      spareWindow = window;
      closeSync(descriptor);
    }
  }

  private constructor(
    private readonly descriptor: number,
    readonly stat: Stats,
    public window: Buffer,
  ) {}

  /** Brings these bytes into the window, and answers where they start in it. A small file is read whole, once. */
  load(position: number, length: number): number {
    const { size } = this.stat;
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
    expect(length <= MOST_BYTES, "a part of a data file is too large");
    if (length > this.window.length) this.window = Buffer.allocUnsafeSlow(length);
    this.reads++;
    expect(readSync(this.descriptor, this.window, 0, length, position) === length, "a data file ends early");
    this.start = position;
    this.end = position + length;
  }
}

/** For what is cached: a slice of Node's pool would keep all of the pool alive. */
export function ownCopy(bytes: Buffer): Buffer {
  const copy = Buffer.alloc(bytes.length);
  copy.set(bytes);
  return copy;
}
