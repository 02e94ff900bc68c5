/**
 * The commonest JSON values, written straight into bytes. Each function returns the position after what it wrote. The
 * caller has made room, and bytes beyond that position may have been overwritten.
 */

/** What a number takes at most, and how far past its end any value may write. */
export const SCALAR_BYTES = 24;
/** The answer for a value that needs the general path. */
export const DECLINED = -1;

const [QUOTE, MINUS, POINT, ZERO] = [0x22, 0x2d, 0x2e, 0x30];
const DIGIT_PAIRS = Uint16Array.from({ length: 100 }, (_, pair) => 0x3030 + Math.floor(pair / 10) + ((pair % 10) << 8));

/** For an integer of at most 32 bits. */
export function putInteger(out: DataView, at: number, value: number): number {
  if (value >= 0) return putDigits(out, at, value, digitsIn(value));
  out.setUint8(at, MINUS);
  return putDigits(out, at + 1, -value, digitsIn(-value));
}

/** A decimal of at most 15 digits that reads back as the double is the only such one, so it is the shortest. */
export function putFloat(out: DataView, start: number, value: number): number {
  const size = Math.abs(value);
  if (!(size >= 1e-5 && size < 2 ** 32)) return DECLINED;
  const whole = size >>> 0;
  // Most decimals that people write are short, and few places are quicker to strip of their zeros.
  let places = 3;
  let fraction = ((size - whole) * 1e3 + 0.5) | 0;
  if ((whole * 1e3 + fraction) / 1e3 !== size) {
    places = whole < 1e6 ? 9 : 5;
    const scale = places === 9 ? 1e9 : 1e5;
    fraction = Math.round((size - whole) * scale) | 0;
    if ((whole * scale + fraction) / scale !== size) return DECLINED;
  }
  for (; places > 1 && fraction % 10 === 0; places--) fraction = (fraction / 10) | 0;
  let at = start;
  if (value < 0) out.setUint8(at++, MINUS);
  at = putDigits(out, at, whole, digitsIn(whole));
  out.setUint8(at, POINT);
  return putDigits(out, at + 1, fraction, places);
}

/**
 * UTF-8 that needs no escape, in quotes. It is tested and copied four bytes at a time, so `from` must have three more
 * bytes after `end`. It may also decline a text because of those.
 */
export function putPlainText(out: DataView, at: number, from: DataView, start: number, end: number): number {
  out.setUint8(at, QUOTE);
  let special = 0;
  for (let source = start, target = at + 1; source < end; source += 4, target += 4) {
    const word = from.getInt32(source, true);
    out.setInt32(target, word, true);
    // A subtraction sets the top bit of a byte that is under 0x20, a quote or a backslash.
    special |= ((word - 0x20202020) | ((word ^ 0x22222222) - 0x01010101) | ((word ^ 0x5c5c5c5c) - 0x01010101)) & ~word;
  }
  if ((special & 0x80808080) !== 0) return DECLINED;
  out.setUint8(at + 1 + end - start, QUOTE);
  return at + 2 + end - start;
}

function digitsIn(value: number): number {
  if (value < 1e4) return value < 100 ? (value < 10 ? 1 : 2) : value < 1e3 ? 3 : 4;
  if (value < 1e8) return value < 1e6 ? (value < 1e5 ? 5 : 6) : value < 1e7 ? 7 : 8;
  return value < 1e9 ? 9 : 10;
}

/** A number under 2^32 as exactly `count` digits. */
function putDigits(out: DataView, start: number, value: number, count: number): number {
  let rest = value >>> 0;
  let at = start + count;
  while (at - start >= 2) {
    const next = (rest / 100) >>> 0;
    out.setUint16((at -= 2), DIGIT_PAIRS[rest - 100 * next] ?? 0, true);
    rest = next;
  }
  if (at > start) out.setUint8(start, ZERO + rest);
  return start + count;
}
