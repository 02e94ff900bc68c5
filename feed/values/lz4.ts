import { expect } from "../malformed.js";

const LEAST_MATCH = 4;
const FRAME_MAGIC = 0x184d2204;
const [HAS_SIZE, HAS_BLOCK_SUMS] = [0x08, 0x10];

/** An LZ4 block that follows its expanded size. */
export function expandLz4(block: Buffer, mostBytes: number): Buffer {
  const size = block.readUInt32LE(0);
  expect(size <= mostBytes, "a compressed buffer is too large");
  const expanded = Buffer.alloc(size);
  expect(expandBlock(block.subarray(4), expanded, 0) === size, "a compressed buffer has the wrong size");
  return expanded;
}

/** An LZ4 frame, whose blocks may refer back to earlier ones. Its checksums are passed over. */
export function expandLz4Frame(frame: Buffer, size: number): Buffer {
  const flags = frame.readUInt8(4);
  expect(frame.readUInt32LE(0) === FRAME_MAGIC && (flags & 0xc1) === 0x40, "a compressed buffer is no LZ4 frame");
  const expanded = Buffer.alloc(size);
  let used = 0;
  for (let at = flags & HAS_SIZE ? 15 : 7; frame.readUInt32LE(at) !== 0;) {
    const header = frame.readInt32LE(at);
    const block = frame.subarray(at + 4, at + 4 + (header & 0x7fffffff));
    // The top bit marks a block that is stored as it is.
    if (header < 0) expanded.set(block, used);
    used = header < 0 ? used + block.length : expandBlock(block, expanded, used);
    at += 4 + block.length + (flags & HAS_BLOCK_SUMS ? 4 : 0);
  }
  expect(used === size, "a compressed buffer has the wrong size");
  return expanded;
}

/** Answers where the expanded bytes end. */
function expandBlock(block: Buffer, expanded: Buffer, start: number): number {
  const size = expanded.length;
  let at = 0;
  let used = start;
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
  return used;
}
