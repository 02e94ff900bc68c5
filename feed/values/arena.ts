/** Gives memory that holds anything, and starts at a multiple of 8. */
export type Allocate = (bytes: number) => Buffer;

const FILLED_BYTES = 1024;

export const freshBytes: Allocate = (bytes) => Buffer.allocUnsafe(bytes);

export function int32sFrom(allocate: Allocate, length: number): Int32Array {
  const { buffer, byteOffset } = allocate(4 * length);
  return new Int32Array(buffer, byteOffset, length);
}

export function uint32sFrom(allocate: Allocate, length: number): Uint32Array {
  const { buffer, byteOffset } = allocate(4 * length);
  return new Uint32Array(buffer, byteOffset, length);
}

/** V8 copies to shared memory byte by byte unless both sides are aligned alike, and `fill` does not. */
export function copyInto(target: Buffer, at: number, bytes: Uint8Array): void {
  if (bytes.length < FILLED_BYTES) target.set(bytes, at);
  else target.fill(bytes, at, at + bytes.length);
}

export function joinBytes(parts: readonly Uint8Array[], allocate: Allocate): Buffer {
  const joined = allocate(parts.reduce((sum, { length }) => sum + length, 0));
  let at = 0;
  for (const part of parts) {
    copyInto(joined, at, part);
    at += part.length;
  }
  return joined;
}

/**
 * Memory for work that is repeated in rounds, each of which overwrites the last one's. V8 collects its whole heap after
 * every few dozen megabytes of new buffers, which can cost as much as the work that fills them.
 */
export class Arena {
  private asked = 0;

  constructor(private memory: Buffer = Buffer.alloc(0)) {}

  readonly allocate: Allocate = (bytes) => {
    const start = this.asked;
    this.asked += Math.ceil(bytes / 8) * 8;
    return this.asked <= this.memory.length ? this.memory.subarray(start, start + bytes) : freshBytes(bytes);
  };

  /** Starts a round. Nothing that was allocated before may be used any more. */
  reset(): void {
    if (this.asked > this.memory.length) this.memory = Buffer.allocUnsafeSlow(Math.ceil(1.25 * this.asked));
    this.asked = 0;
  }
}
