/** Sorts strings by their bytes without decoding them: by radix, four bytes at a time. */
import type { Column } from "./column.js";

/** Up to this many are sorted by insertion. */
const FEW = 24;

/** The positions of a string column's values, in their order. Equal ones keep theirs. */
export function byteOrder({ length, offsets, data }: Column): Uint32Array {
  const order = new Uint32Array(length);
  for (let at = 0; at < length; at++) order[at] = at;
  const keys = new Uint32Array(length);
  const spare = new Spare(length > FEW ? length : 0);
  const sizeOf = (row: number): number => (offsets[row + 1] ?? 0) - (offsets[row] ?? 0);
  // Threes of start, end and depth. Ids can share more bytes than the call stack has room for.
  const ranges = [0, length, 0];
  while (ranges.length > 0) {
    const depth = ranges.pop() ?? 0;
    const end = ranges.pop() ?? 0;
    const start = ranges.pop() ?? 0;
    let ended = true;
    let differing = 0;
    for (let at = start; at < end; at++) {
      const row = order[at] ?? 0;
      const from = (offsets[row] ?? 0) + depth;
      const left = (offsets[row + 1] ?? 0) - from;
      let key = 0;
      for (let byte = 0; byte < 4; byte++) key = (key << 8) | (byte < left ? (data[from + byte] ?? 0) : 0);
      keys[at] = key;
      differing |= key ^ (keys[start] ?? 0);
      if (left > 4) ended = false;
    }
    if (end - start <= FEW) insertionSort(keys, order, start, end);
    else
      for (let shift = 0; shift < 32; shift += 8)
        if ((differing >>> shift) & 0xff) spare.pass(keys, order, start, end, shift);

    for (let first = start, next = start + 1; first < end; first = next++) {
      while (next < end && keys[next] === keys[first]) next++;
      if (next - first === 1) continue;
      if (!ended) ranges.push(first, next, depth + 4);
      // They differ at most in how many NULs end them.
      else if (hasSizes(order, first, next, sizeOf))
        order.subarray(first, next).sort((a, b) => sizeOf(a) - sizeOf(b) || a - b);
    }
  }
  return order;
}

function hasSizes(order: Uint32Array, start: number, end: number, sizeOf: (row: number) => number): boolean {
  for (let at = start + 1; at < end; at++) if (sizeOf(order[at] ?? 0) !== sizeOf(order[start] ?? 0)) return true;
  return false;
}

function insertionSort(keys: Uint32Array, order: Uint32Array, start: number, end: number): void {
  for (let next = start + 1; next < end; next++) {
    const key = keys[next] ?? 0;
    const row = order[next] ?? 0;
    let at = next;
    for (; at > start && (keys[at - 1] ?? 0) > key; at--) {
      keys[at] = keys[at - 1] ?? 0;
      order[at] = order[at - 1] ?? 0;
    }
    keys[at] = key;
    order[at] = row;
  }
}

const places = new Uint32Array(256);

class Spare {
  private readonly keys: Uint32Array;
  private readonly order: Uint32Array;

  constructor(length: number) {
    this.keys = new Uint32Array(length);
    this.order = new Uint32Array(length);
  }

  /** A stable sort by one byte of the keys. */
  pass(keys: Uint32Array, order: Uint32Array, start: number, end: number, shift: number): void {
    const { keys: movedKeys, order: movedOrder } = this;
    places.fill(0);
    for (let at = start; at < end; at++) {
      const byte = ((keys[at] ?? 0) >>> shift) & 0xff;
      places[byte] = (places[byte] ?? 0) + 1;
    }
    for (let byte = 0, place = start; byte < 256; byte++) {
      const count = places[byte] ?? 0;
      places[byte] = place;
      place += count;
    }
    for (let at = start; at < end; at++) {
      const key = keys[at] ?? 0;
      const place = places[(key >>> shift) & 0xff] ?? 0;
      places[(key >>> shift) & 0xff] = place + 1;
      movedKeys[place] = key;
      movedOrder[place] = order[at] ?? 0;
    }
    keys.set(movedKeys.subarray(start, end), start);
    order.set(movedOrder.subarray(start, end), start);
  }
}
