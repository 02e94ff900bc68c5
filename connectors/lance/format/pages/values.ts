/** Finds one value among the encoded ones of a chunk or a dictionary, leaving the others as they are. */
import { expect, Malformed } from "../../../../feed/malformed.js";
import type { Encoding } from "./encoding.js";
import { type Cell, unsignedAt } from "./page.js";

/** Values are bit-packed in groups of this many. A group takes 128 bytes for each bit that a value keeps. */
const GROUP = 1024;
const STRIPE = GROUP / 8;
const LANE_ORDER = [0, 4, 2, 6, 1, 5, 3, 7];

/** `index` must be below the count of the values. */
export type Values = (index: number, cell: Cell) => void;

/** The values of a chunk that has them in one buffer, from `start` to `end`. */
export function chunkValues(encoding: Encoding, bytes: Buffer, start: number, end: number, count: number): Values {
  if (encoding.kind !== "variable") return fixedValues(encoding, bytes, start, end, count);
  const first = (count + 1) * encoding.offsetBytes;
  expect(start + first <= end && unsignedAt(bytes, start, encoding.offsetBytes) === first, "a chunk has other offsets");
  return variableValues(encoding, bytes, start, start, first, end);
}

/** A dictionary or definition levels. With one buffer for everything, a header tells its parts apart. */
export function blockValues(encoding: Encoding, bytes: Buffer, start: number, end: number, count: number): Values {
  if (encoding.kind === "runs") {
    const lengths = start + 8 + unsignedAt(bytes, start, 8);
    return runValues(encoding.bits / 8, bytes, start + 8, lengths, lengths, end, count);
  }
  if (encoding.kind !== "variable") return fixedValues(encoding, bytes, start, end, count);
  const width = encoding.offsetBytes;
  const data = start + (count + 3) * width;
  expect(
    encoding.symbols === undefined &&
      data <= end &&
      unsignedAt(bytes, start, width) === 8 * width &&
      unsignedAt(bytes, start + width, width) === data - start &&
      unsignedAt(bytes, start + 2 * width, width) === 0 &&
      unsignedAt(bytes, data - width, width) === end - data,
    "a dictionary has another header",
  );
  return variableValues(encoding, bytes, start + 2 * width, data, 0, end);
}

/** All of some levels, in the start of `room` if they fit there. That is many times faster than finding each by itself. */
export function allLevels(
  encoding: Encoding,
  bytes: Buffer,
  start: number,
  end: number,
  count: number,
  room?: ArrayBufferLike,
): Uint16Array {
  // This checks the sizes of the buffers.
  blockValues(encoding, bytes, start, end, count);
  const size = 2 * GROUP * Math.ceil(count / GROUP);
  const levels = new Uint16Array(room !== undefined && room.byteLength >= size ? room : new ArrayBuffer(size));
  let [at, done] = [start, 0];
  if (encoding.kind === "runs") {
    for (let lengths = (at += 8) + unsignedAt(bytes, start, 8); lengths < end; lengths++, at += 2) {
      const level = wordAt(bytes, at);
      for (const runEnd = done + (bytes[lengths] ?? 0); done < runEnd;) levels[done++] = level;
    }
  } else if (encoding.kind === "packed") {
    unpackLevels(bytes, start + 2, wordAt(bytes, start), levels, 0);
    done = count;
  } else if (encoding.kind === "evenly-packed") {
    const kept = encoding.packedBits;
    for (
      ;
      count - done >= GROUP || (done < count && end - at !== 2 * (count - done));
      done += GROUP, at += kept * STRIPE
    )
      unpackLevels(bytes, at, kept, levels, done);
  }
  for (; done < count; at += 2) levels[done++] = wordAt(bytes, at);
  return levels.subarray(0, count);
}

export function runValues(
  width: number,
  bytes: Buffer,
  start: number,
  end: number,
  lengths: number,
  lengthsEnd: number,
  count: number,
): Values {
  expect(lengths < lengthsEnd && end - start === (lengthsEnd - lengths) * width, "runs and their lengths differ");
  let total = 0;
  for (let at = lengths; at < lengthsEnd; at++) total += bytes[at] ?? 0;
  expect(total === count, "runs have the wrong length");
  let run = 0;
  let first = 0;
  return (index, cell) => {
    while (index < first) first -= bytes[lengths + --run] ?? count;
    while (index >= first + (bytes[lengths + run] ?? count)) first += bytes[lengths + run++] ?? 0;
    cell.set(bytes, start + run * width, start + (run + 1) * width);
  };
}

/** Each offset counts from `base`, and none is below `least`. */
function variableValues(
  { offsetBytes, symbols }: Encoding & { kind: "variable" },
  bytes: Buffer,
  offsets: number,
  base: number,
  least: number,
  end: number,
): Values {
  return (index, cell) => {
    const from = unsignedAt(bytes, offsets + index * offsetBytes, offsetBytes);
    const to = unsignedAt(bytes, offsets + (index + 1) * offsetBytes, offsetBytes);
    expect(least <= from && from <= to && base + to <= end, "a value is out of bounds");
    if (symbols === undefined) cell.set(bytes, base + from, base + to);
    else symbols.expand(bytes, base + from, base + to, cell);
  };
}

function fixedValues(encoding: Encoding, bytes: Buffer, start: number, end: number, count: number): Values {
  switch (encoding.kind) {
    case "flat": {
      const width = encoding.bits / 8;
      expect(end - start === Math.ceil(count * width), "a buffer has the wrong size");
      if (encoding.bits > 1)
        return (index, cell) => cell.set(bytes, start + index * width, start + (index + 1) * width);
      return (index, cell) => {
        cell.resize(1)[0] = ((bytes[start + (index >> 3)] ?? 0) >> (index & 7)) & 1;
      };
    }
    case "packed": {
      const width = encoding.bits >> 3;
      const kept = unsignedAt(bytes, start, width);
      expect(
        count <= GROUP && kept <= encoding.bits && end - start === width + kept * STRIPE,
        "a buffer has the wrong size",
      );
      return (index, cell) => unpack(bytes, start + width, width, kept, index, cell);
    }
    case "evenly-packed": {
      const [width, kept, rest] = [encoding.bits >> 3, encoding.packedBits, count % GROUP];
      const tail = start + Math.floor(count / GROUP) * kept * STRIPE;
      // Only its size tells whether a last, short group was packed. Where both would fit, it was not.
      const packed = end - tail === rest * width ? count - rest : count;
      expect(
        kept >= 0 &&
          kept <= encoding.bits &&
          (end - tail === rest * width || (rest > 0 && end - tail === kept * STRIPE)),
        "a buffer has the wrong size",
      );
      return (index, cell) => {
        if (index < packed) unpack(bytes, start + (index >> 10) * kept * STRIPE, width, kept, index % GROUP, cell);
        else cell.set(bytes, tail + (index - packed) * width, tail + (index - packed + 1) * width);
      };
    }
    default:
      throw new Malformed("an encoding is not known in this place");
  }
}

function wordAt(bytes: Buffer, at: number): number {
  return (bytes[at] ?? 0) | ((bytes[at + 1] ?? 0) << 8);
}

/** A whole group of 16-bit values, in the layout that `unpack` describes. */
function unpackLevels(bytes: Buffer, start: number, kept: number, into: Uint16Array, first: number): void {
  const mask = (1 << kept) - 1;
  for (let rank = 0; rank < 16; rank++) {
    const stripe = start + ((rank * kept) >> 4) * STRIPE;
    const skipped = (rank * kept) & 15;
    const target = first + 16 * (LANE_ORDER[rank >> 3] ?? 0) + STRIPE * (rank & 7);
    for (let lane = 0; lane < STRIPE / 2; lane++) {
      const high = skipped + kept > 16 ? wordAt(bytes, stripe + STRIPE + 2 * lane) : 0;
      into[target + lane] = ((wordAt(bytes, stripe + 2 * lane) | (high << 16)) >>> skipped) & mask;
    }
  }
}

/**
 * The FastLanes layout. A group is dealt out to lanes, and each lane packs its values into words of their own width.
 * A stripe holds one word of every lane. Going byte by byte spares 64-bit values a bigint.
 */
function unpack(bytes: Buffer, start: number, width: number, kept: number, index: number, cell: Cell): void {
  const inWord = width - 1;
  const wordShift = 31 - Math.clz32(width);
  const lane = index & ((STRIPE >> wordShift) - 1);
  const rank = 8 * (LANE_ORDER[((index & (STRIPE - 1)) - lane) >> 4] ?? 0) + (index >> 7);
  const skipped = (rank * kept) & 7;
  const laneStart = start + lane * width;
  const data = cell.resize(width);
  let byte = (rank * kept) >> 3;
  let low = bytes[laneStart + (byte >> wordShift) * STRIPE + (byte & inWord)] ?? 0;
  for (let at = 0, left = kept; at < width; at++, left -= 8) {
    byte++;
    const high = skipped + left > 8 ? (bytes[laneStart + (byte >> wordShift) * STRIPE + (byte & inWord)] ?? 0) : 0;
    data[at] = left <= 0 ? 0 : ((low | (high << 8)) >> skipped) & (left < 8 ? (1 << left) - 1 : 255);
    low = high;
  }
}
