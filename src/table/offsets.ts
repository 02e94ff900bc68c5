/** Sets of row offsets, as rising arrays. */

export const NO_ROWS = new Uint32Array(0);

/** Most differences are far smaller than their sets, and a new array costs more than filling it. */
const scratch = new Uint32Array(1 << 16);

export function allBut(count: number, left: Uint32Array): Uint32Array {
  const offsets = new Uint32Array(count - left.length);
  for (let offset = 0, skipped = 0; offset < count; offset++) {
    if (left[skipped] === offset) skipped++;
    else offsets[offset - skipped] = offset;
  }
  return offsets;
}

export function without(offsets: Uint32Array, left: Uint32Array): Uint32Array {
  if (left.length === 0) return offsets;
  const kept = offsets.length > scratch.length ? new Uint32Array(offsets.length) : scratch;
  let count = 0;
  for (let index = 0, at = 0; index < offsets.length; index++) {
    const offset = offsets[index] ?? 0;
    while (at < left.length && (left[at] ?? 0) < offset) at++;
    if (at === left.length || left[at] !== offset) kept[count++] = offset;
  }
  return kept.slice(0, count);
}

export function union(a: Uint32Array, b: Uint32Array): Uint32Array {
  const more = without(b, a);
  const both = new Uint32Array(a.length + more.length);
  both.set(a);
  both.set(more, a.length);
  return both.sort();
}

export function includes(offsets: Uint32Array, offset: number): boolean {
  let [low, high] = [0, offsets.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((offsets[middle] ?? Infinity) < offset) low = middle + 1;
    else high = middle;
  }
  return offsets[low] === offset;
}
