/** Sorts strings by their bytes without decoding them: by radix, four bytes at a time. */
import { type Allocate, freshBytes, uint32sFrom } from "./arena.js";
import { type Column, viewOf } from "./column.js";

/** Up to this many are sorted by insertion. */
const FEW = 24;

/** The positions of a string column's values, in their order. Equal ones keep theirs. */
export function byteOrder(column: Column, allocate = freshBytes): Uint32Array {
  const { length } = column;
  const order = uint32sFrom(allocate, length);
  for (let at = 0; at < length; at++) order[at] = at;
  const keys = uint32sFrom(allocate, length);
  const spare = new Spare(length > FEW ? length : 0, allocate);
  const bytes = viewOf(column.data);
  // Threes of start, end and depth. Ids can share more bytes than the call stack has room for.
  const ranges = [0, length, 0];
  while (ranges.length > 0) {
    const depth = ranges.pop() ?? 0;
    const end = ranges.pop() ?? 0;
    const start = ranges.pop() ?? 0;
    const ended = readKeys(column.offsets, bytes, keys, order, start, end, depth);
    if (end - start <= FEW) insertionSort(keys, order, start, end);
    else spare.sort(keys, order, start, end);

    for (let first = start, next = start + 1; first < end; first = next++) {
      while (next < end && keys[next] === keys[first]) next++;
      if (next - first === 1) continue;
      if (ended) shortestFirst(column.offsets, order, first, next);
      else ranges.push(first, next, depth + 4);
    }
  }
  return order;
}

/** Each value's next four bytes, with zeros past its end. Answers whether all of them end there. */
function readKeys(
  offsets: Int32Array,
  bytes: DataView,
  keys: Uint32Array,
  order: Uint32Array,
  start: number,
  end: number,
  depth: number,
): boolean {
  let ended = true;
  for (let at = start; at < end; at++) {
    const row = order[at] ?? 0;
    const from = (offsets[row] ?? 0) + depth;
    const left = (offsets[row + 1] ?? 0) - from;
    let key = left >= 4 ? bytes.getInt32(from) : 0;
    if (left < 4) for (let byte = 0; byte < left; byte++) key |= bytes.getUint8(from + byte) << (24 - 8 * byte);
    keys[at] = key;
    if (left > 4) ended = false;
  }
  return ended;
}

/** For values that differ at most in how many NULs end them. */
function shortestFirst(offsets: Int32Array, order: Uint32Array, start: number, end: number): void {
  const sizeOf = (row = 0): number => (offsets[row + 1] ?? 0) - (offsets[row] ?? 0);
  let at = start + 1;
  while (at < end && sizeOf(order[at]) === sizeOf(order[start])) at++;
  if (at < end) order.subarray(start, end).sort((a, b) => sizeOf(a) - sizeOf(b) || a - b);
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

const places = new Int32Array(256);

/** Room to move keys and their rows through. */
class Spare {
  private readonly keys: Uint32Array;
  private readonly order: Uint32Array;

  constructor(length: number, allocate: Allocate) {
    this.keys = uint32sFrom(allocate, length);
    this.order = uint32sFrom(allocate, length);
  }

  sort(keys: Uint32Array, order: Uint32Array, start: number, end: number): void {
    let differing = 0;
    for (let at = start; at < end; at++) differing |= (keys[at] ?? 0) ^ (keys[start] ?? 0);
    for (let shift = 0; shift < 32; shift += 8) {
      if (((differing >>> shift) & 0xff) === 0) continue;
      countPlaces(keys, start, end, shift);
      this.deal(keys, order, start, end, shift);
      keys.set(this.keys.subarray(start, end), start);
      order.set(this.order.subarray(start, end), start);
    }
  }

  private deal(keys: Uint32Array, order: Uint32Array, start: number, end: number, shift: number): void {
    const { keys: dealtKeys, order: dealtOrder } = this;
    for (let at = start; at < end; at++) {
      const key = keys[at] ?? 0;
      const place = places[(key >>> shift) & 0xff] ?? 0;
      places[(key >>> shift) & 0xff] = place + 1;
      dealtKeys[place] = key;
      dealtOrder[place] = order[at] ?? 0;
    }
  }
}

/** Where the keys with each value of one byte will start. */
function countPlaces(keys: Uint32Array, start: number, end: number, shift: number): void {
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
}
