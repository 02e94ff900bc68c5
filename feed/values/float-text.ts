const POWERS_OF_TEN = Array.from({ length: 23 }, (_, exponent) => Number(`1e${exponent}`));

/** The double with the fewest decimal digits that still rounds to this 32-bit float. */
export function shortestFloat32(value: number): number {
  if (value === 0 || !Number.isFinite(value)) return value;
  const exponent = Math.floor(Math.log10(Math.abs(value)));
  for (let digits = 1; digits <= 9; digits++) {
    // Dividing by an exact power of ten is correctly rounded, and many times quicker than going through text.
    const scale = POWERS_OF_TEN[digits - 1 - exponent];
    const candidate = scale === undefined ? Number(value.toPrecision(digits)) : roundHalfEven(value * scale) / scale;
    // This one decimal reads as a different float when it is parsed directly than when it passes through a double.
    if (Math.fround(candidate) === value && Math.abs(candidate) !== 7.038531e-26) return candidate;
  }
  return Number(value.toPrecision(9));
}

const shortest16 = new Map<number, number>();

/** The same for the bits of an IEEE half float, or with `brain` of a bfloat16. */
export function shortestFloat16(bits: number, brain: boolean): number {
  const key = (bits & 0x7fff) + (brain ? 0x8000 : 0);
  const size = shortest16.get(key) ?? searchFloat16(bits & 0x7fff, brain ? 7 : 10);
  shortest16.set(key, size);
  return bits & 0x8000 ? -size : size;
}

/** The way back: the bits of the nearest half float or bfloat16. */
export function float16Bits(value: number, brain: boolean): number {
  const fractionBits = brain ? 7 : 10;
  const infinity = 0x8000 - (1 << fractionBits);
  if (Number.isNaN(value)) return infinity | (1 << (fractionBits - 1));
  const least = 2 - (0x4000 >> fractionBits);
  const size = Math.abs(value);
  const exponent = Math.max(least, Math.floor(Math.log2(size)));
  const bits = ((exponent - least) << fractionBits) + roundHalfEven(size / 2 ** (exponent - fractionBits));
  return (value < 0 || Object.is(value, -0) ? 0x8000 : 0) | (size === Infinity ? infinity : bits);
}

/** The exact value of a half float or a bfloat16. */
export function float16Value(bits: number, brain: boolean): number {
  const fractionBits = brain ? 7 : 10;
  if ((bits & 0x7fff) >= 0x8000 - (1 << fractionBits)) return shortestFloat16(bits, brain);
  return (bits & 0x8000 ? -1 : 1) * finiteSize(bits & 0x7fff, fractionBits);
}

function finiteSize(bits: number, fractionBits: number): number {
  const [one, bias] = [1 << fractionBits, (0x4000 >> fractionBits) - 1];
  return ((bits % one) + (bits < one ? 0 : one)) * 2 ** (Math.max(1, bits >> fractionBits) - bias - fractionBits);
}

function searchFloat16(bits: number, fractionBits: number): number {
  const infinity = 0x8000 - (1 << fractionBits);
  if (bits >= infinity) return bits === infinity ? Infinity : NaN;
  if (bits === 0) return 0;
  const valueOf = (pattern: number): number => finiteSize(pattern, fractionBits);
  const value = valueOf(bits);
  const [low, high] = [(valueOf(bits - 1) + value) / 2, (value + valueOf(bits + 1)) / 2];
  for (let digits = 1; ; digits++) {
    // Above a power of two the neighbour is further away, so the next decimal up may fit where the nearest does not.
    const exponent = Math.floor(Math.log10(value)) - digits + 1;
    const nearest = roundHalfEven(exponent < 0 ? value * 10 ** -exponent : value / 10 ** exponent);
    const fits = [nearest, nearest + 1]
      .map((units) => Number(`${units}e${exponent}`))
      .find((n) => (bits % 2 === 0 ? n >= low && n <= high : n > low && n < high));
    if (fits !== undefined) return fits;
  }
}

function roundHalfEven(value: number): number {
  const rounded = Math.round(value);
  return rounded - value === 0.5 && rounded % 2 !== 0 ? rounded - 1 : rounded;
}

/** A float as JSON: always with a fraction, and with an exponent from 1e10 up and under 1e-5. */
export function floatJson(value: number): string {
  if (!Number.isFinite(value)) return `"${value}"`;
  if (value === 0) return Object.is(value, -0) ? "-0.0" : "0.0";
  const size = Math.abs(value);
  if (size >= 1e-5 && size < 1e10) return Number.isInteger(value) ? `${value}.0` : String(value);
  const [digits = "", exponent] = value.toExponential().split("e");
  return `${digits.includes(".") ? digits : `${digits}.0`}e${Number(exponent)}`;
}

/** A finite float in plain decimal, without an exponent or a `.0`. Either zero is "0". */
export function plainDecimal(value: number): string {
  const [mantissa = "", exponent] = Math.abs(value).toExponential().split("e");
  const digits = mantissa.replace(".", "");
  const point = Number(exponent) + 1;
  const sign = value < 0 ? "-" : "";
  if (point <= 0) return `${sign}0.${"0".repeat(-point)}${digits}`;
  if (point >= digits.length) return sign + digits.padEnd(point, "0");
  return `${sign}${digits.slice(0, point)}.${digits.slice(point)}`;
}
