/** Writes the elements of a vector as JSON, without a string for each. The digits are those of `shortestFloat32`. */

/** The most that one number and its comma touch. */
export const FLOAT32_BYTES = 20;

const [MINUS, COMMA, POINT, ZERO] = [0x2d, 0x2c, 0x2e, 0x30];
const LEAST_EXPONENT = -5;
/** Ten to the powers from `LEAST_EXPONENT` up. */
const POWERS = Float64Array.from({ length: 20 }, (_, index) => Number(`1e${index + LEAST_EXPONENT}`));
/** Adding and subtracting it rounds a double to a whole number, with ties to the even one. */
const ROUNDER = 2 ** 52;
const ZERO_POINT_ZERO = Buffer.from("0.0,").readInt32LE();
const [LEADING, ZEROS] = [Buffer.from("0.00").readInt32LE(), Buffer.from("0000").readInt32LE()];

/** The four digits of each number under 10,000, as they lie in memory. */
const DIGITS = new Int32Array(10_000);
for (let n = 0; n < DIGITS.length; n++)
  DIGITS[n] = ZEROS | (n / 1000) | (((n / 100) % 10) << 8) | (((n / 10) % 10) << 16) | ((n % 10) << 24);

/**
 * Writes the floats from `start` on, each with a comma after it, and moves `out.at`. It returns the index of the first one
 * that it leaves to the general code: one that needs an exponent, is large, or is a power of two, whose two neighbours
 * are not equally far away.
 */
export function writeFloat32s(
  values: DataView,
  start: number,
  end: number,
  text: DataView,
  out: { at: number },
): number {
  let { at } = out;
  let index = start;
  for (; index < end; index++) {
    const bits = values.getInt32(4 * index, true);
    if (bits === 0) {
      text.setInt32(at, ZERO_POINT_ZERO, true);
      at += 4;
      continue;
    }
    const size = Math.abs(values.getFloat32(4 * index, true));
    if (!(size >= 1e-5 && size < 1e5) || (bits & 0x7fffff) === 0) break;

    // 77 / 256 is near log10(2), so this is the decimal exponent or one less.
    let exponent = ((((bits >>> 23) & 0xff) - 127) * 77) >> 8;
    exponent += Number(size >= (POWERS[exponent + 1 - LEAST_EXPONENT] ?? 0));
    const digits = nineDigits(size, exponent);
    if (digits >= 1e9) break;

    text.setUint8(at, MINUS);
    at += bits >>> 31;
    text.setInt32(at, LEADING, true);
    text.setInt32(at + 4, ZEROS, true);
    const first = at + (exponent < 0 ? 1 - exponent : 1);
    const upper = (digits / 10_000) | 0;
    const top = (upper / 10_000) | 0;
    text.setUint8(first, ZERO + top);
    text.setInt32(first + 1, DIGITS[upper - 10_000 * top] ?? 0, true);
    text.setInt32(first + 5, DIGITS[digits - 10_000 * upper] ?? 0, true);
    if (exponent >= 0) {
      for (let place = at; place <= at + exponent; place++) text.setUint8(place, text.getUint8(place + 1));
      text.setUint8(first + exponent, POINT);
    }
    at = first + 9;
    while (text.getUint8(at - 1) === ZERO && text.getUint8(at - 2) !== POINT) at--;
    text.setUint8(at++, COMMA);
  }
  out.at = at;
  return index;
}

/** The shortest decimal that reads back as the float, filled up to nine digits. Among those of six or fewer, only one can. */
function nineDigits(size: number, exponent: number): number {
  const six = POWERS[5 - exponent - LEAST_EXPONENT] ?? 0;
  const [seven, eight, nine] = [six * 10, six * 100, six * 1000];
  const ofSeven = size * seven + ROUNDER - ROUNDER;
  if (Math.fround(ofSeven / seven) === size) {
    const ofSix = size * six + ROUNDER - ROUNDER;
    return (Math.fround(ofSix / six) === size ? ofSix * 1000 : ofSeven * 100) | 0;
  }
  const ofEight = size * eight + ROUNDER - ROUNDER;
  return (Math.fround(ofEight / eight) === size ? ofEight * 10 : size * nine + ROUNDER - ROUNDER) | 0;
}
