import { readIpc } from "../../../feed/arrow/reader.js";
import { item } from "../../../feed/item.js";
import { decoding, expect } from "../../../feed/malformed.js";
import type { DeletionFile } from "./fragments.js";

const WITHOUT_RUNS = 12346;
const WITH_RUNS = 12347;
const LARGEST_ARRAY = 4096;
const RADIX_BITS = 10;
const RADIX = 1 << RADIX_BITS;

/** The offsets of a fragment's deleted rows, rising. */
export function readDeletions(file: DeletionFile, bytes: Buffer, physicalRows: number): Uint32Array {
  return decoding("a deletion file", () => {
    const offsets = new Uint32Array(file.count);
    let count = 0;
    const add = (offset: number): void => {
      expect(count < offsets.length && offset < physicalRows, "a deletion file does not fit its fragment");
      offsets[count++] = offset;
    };
    (file.encoding === "arrow" ? readArrow : readRoaring)(bytes, add);
    expect(count === offsets.length, "a deletion file has the wrong count");
    if (rises(offsets)) return offsets;
    const sorted = sortedBelow(physicalRows, offsets);
    expect(rises(sorted), "a deletion file has the wrong count");
    return sorted;
  });
}

function rises(offsets: Uint32Array): boolean {
  for (let at = 1; at < offsets.length; at++) if ((offsets[at] ?? 0) <= (offsets[at - 1] ?? 0)) return false;
  return true;
}

/** By radix, which is several times faster than `sort`. Each version lists all of a fragment's deletions anew, in no order. */
function sortedBelow(limit: number, offsets: Uint32Array): Uint32Array {
  let from = offsets;
  let to: Uint32Array = new Uint32Array(offsets.length);
  for (let shift = 0; 2 ** shift < limit; shift += RADIX_BITS) {
    const places = new Uint32Array(RADIX + 1);
    for (const offset of from) {
      const next = ((offset >>> shift) % RADIX) + 1;
      places[next] = (places[next] ?? 0) + 1;
    }
    for (let digit = 1; digit < RADIX; digit++) places[digit] = (places[digit] ?? 0) + (places[digit - 1] ?? 0);
    for (const offset of from) {
      const digit = (offset >>> shift) % RADIX;
      const place = places[digit] ?? 0;
      to[place] = offset;
      places[digit] = place + 1;
    }
    [from, to] = [to, from];
  }
  return from;
}

/** Its form alone, for a fragment whose counts may be unknown. */
export function checkArrowDeletions(bytes: Buffer): void {
  decoding("a deletion file", () => readArrow(bytes, () => undefined));
}

function readArrow(bytes: Buffer, add: (offset: number) => void): void {
  for (const columns of readIpc(bytes, [{ kind: "int", bits: 32, signed: false }])) {
    const { data, length, valid } = item(columns, 0);
    expect(valid === undefined, "a deletion file holds a null");
    for (let at = 0; at < length; at++) add(data.readUInt32LE(at * 4));
  }
}

/** The portable form of a 32-bit Roaring bitmap. */
export function readRoaring(bytes: Buffer, add: (offset: number) => void): void {
  const hasRuns = bytes.readUInt16LE(0) === WITH_RUNS;
  expect(hasRuns || bytes.readUInt32LE(0) === WITHOUT_RUNS, "a deletion file is no Roaring bitmap");
  const containers = hasRuns ? bytes.readUInt16LE(2) + 1 : bytes.readUInt32LE(4);
  const header = hasRuns ? 4 + Math.ceil(containers / 8) : 8;
  let position = header + containers * (hasRuns && containers < 4 ? 4 : 8);
  const next = (): number => bytes.readUInt16LE((position += 2) - 2);

  for (let index = 0; index < containers; index++) {
    const base = bytes.readUInt16LE(header + index * 4) * 0x10000;
    const count = bytes.readUInt16LE(header + index * 4 + 2) + 1;
    if (hasRuns && (bytes.readUInt8(4 + (index >> 3)) >> (index & 7)) & 1) {
      for (let runs = next(); runs > 0; runs--) {
        const first = base + next();
        for (let offset = first, last = first + next(); offset <= last; offset++) add(offset);
      }
    } else if (count <= LARGEST_ARRAY) {
      const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
      for (let taken = 0; taken < count; taken++) add(base + view.getUint16(position + 2 * taken, true));
      position += 2 * count;
    } else {
      for (let word = 0; word < 0x1000; word++)
        for (let bits = next(); bits !== 0; bits &= bits - 1) add(base + word * 16 + 31 - Math.clz32(bits & -bits));
    }
  }
}
