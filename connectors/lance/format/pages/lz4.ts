import { expect } from "../malformed.js";
import { MOST_BYTES } from "./open-file.js";

const LEAST_MATCH = 4;

/** An LZ4 block that follows its expanded size. */
export function expandLz4(block: Buffer): Buffer {
  const size = block.readUInt32LE(0);
  expect(size <= MOST_BYTES, "a compressed buffer is too large");
  const expanded = Buffer.alloc(size);
  let at = 4;
  let used = 0;
  const lengthFrom = (nibble: number): number => {
    let length = nibble;
    for (let more = nibble === 15 ? 255 : 0; more === 255; length += more) more = block[at++] ?? 0;
    return length;
  };
  for (;;) {
    const token = block[at++] ?? 0;
    const literals = lengthFrom(token >> 4);
    expect(at + literals <= block.length && used + literals <= size, "a compressed buffer is out of bounds");
    for (const end = used + literals; used < end;) expanded[used++] = block[at++] ?? 0;
    if (at === block.length) break;
    const distance = (block[at++] ?? 0) + 256 * (block[at++] ?? 0);
    const end = used + LEAST_MATCH + lengthFrom(token & 15);
    expect(distance > 0 && distance <= used && end <= size, "a compressed buffer is out of bounds");
    for (; used < end; used++) expanded[used] = expanded[used - distance] ?? 0;
  }
  expect(used === size, "a compressed buffer has the wrong size");
  return expanded;
}
