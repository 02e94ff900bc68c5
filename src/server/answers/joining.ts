/** Joins an answer's pieces. In Arrow a null vector takes as much room as any other, so a page can be hundreds of megabytes. */
import { setImmediate as otherWork } from "node:timers/promises";
import { sizeOf } from "../../../feed/arrow/writer.js";

/** Other requests are let in after each part of this size. */
const PART_BYTES = 1 << 20;

let lastJoin: Promise<unknown> = Promise.resolve();

export async function joined(pieces: readonly Uint8Array[]): Promise<Buffer> {
  const size = sizeOf(pieces);
  if (size <= PART_BYTES) return Buffer.concat(pieces, size);
  // One at a time, so that a crowd of requests does not hold the memory of all their answers at once.
  const join = lastJoin.then(() => joinInParts(pieces, size));
  lastJoin = join.then(
    () => undefined,
    () => undefined,
  );
  return join;
}

async function joinInParts(pieces: readonly Uint8Array[], size: number): Promise<Buffer> {
  await otherWork();
  const whole = Buffer.allocUnsafe(size);
  let [at, partEnd] = [0, PART_BYTES];
  for (const piece of pieces) {
    for (let start = 0; start < piece.length;) {
      const part = piece.subarray(start, start + partEnd - at);
      whole.set(part, at);
      start += part.length;
      if ((at += part.length) < partEnd) continue;
      partEnd += PART_BYTES;
      await otherWork();
    }
  }
  return whole;
}
