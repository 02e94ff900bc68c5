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
