/** Converts a column of numbers, times or flags to a property's type, where every value is kept as its JSON would be. */
import { type Column, viewOf } from "../../../feed/values/column.js";
import { MAX_DAYS, MAX_MILLISECONDS } from "../../../feed/values/time-input.js";
import { sameType, type ValueType, widthOf } from "../../../feed/values/value-type.js";

const WORD = 2 ** 32;
const TICKS_IN_MS = new Map([
  ["ms", 1],
  ["us", 1000],
]);

/** The new column's data, with zeros for nulls. Undefined for other pairs of types, and if any value does not fit. */
export function convertNumbers(column: Column, start: number, end: number, to: ValueType): Buffer | undefined {
  const { type: from, width } = column;
  const [data, valid] = [column.data.subarray(start * width, end * width), column.valid?.subarray(start, end)];
  if ((to.kind === "int" || to.kind === "bool") && sameType(from, to)) return withoutHidden(data, width, valid);
  const range = rangeOf(from, to);
  const numbers = range && numbersIn(data, from);
  if (range === undefined || numbers === undefined) return undefined;
  for (let at = 0; valid !== undefined && at < valid.length; at++) if (valid[at] === 0) numbers[at] = 0;
  if (range.divisor > 1 && !divide(numbers, range.divisor)) return undefined;
  return isWithin(numbers, range.least, range.most) ? stored(numbers, to) : undefined;
}

/** What the values must be divided by, and where they must then lie. */
function rangeOf(from: ValueType, to: ValueType): { least: number; most: number; divisor: number } | undefined {
  const around = (most: number, divisor = 1): ReturnType<typeof rangeOf> => ({ least: -most, most, divisor });
  if (to.kind === "float" && (from.kind === "float" || from.kind === "int"))
    return around(from.kind === "int" ? Number.MAX_SAFE_INTEGER : to.bits === 32 ? 3.4e38 : Number.MAX_VALUE);
  if (to.kind === "int" && from.kind === "int") {
    const most = Math.min(Number.MAX_SAFE_INTEGER, 2 ** (to.bits - Number(to.signed)) - 1);
    return { least: to.signed ? -most : 0, most, divisor: 1 };
  }
  if (to.kind === "date" && sameType(from, to)) return around(MAX_DAYS);
  const ticks = to.kind === "timestamp" && from.kind === "timestamp" ? TICKS_IN_MS.get(from.unit) : undefined;
  return ticks === undefined
    ? undefined
    : around(Math.min(MAX_MILLISECONDS, Math.floor(Number.MAX_SAFE_INTEGER / ticks)), ticks);
}

/** A 64-bit integer that no double holds comes out beyond the safe integers, and so outside every range above. */
function numbersIn(data: Buffer, type: ValueType): Float64Array | undefined {
  const width = widthOf(type);
  const signed = type.kind !== "int" || type.signed;
  // A copy, since a file's buffers need not be aligned.
  const { buffer } = new Uint8Array(data);
  if (type.kind === "float")
    return width === 8
      ? new Float64Array(buffer)
      : width === 4
        ? new Float64Array(new Float32Array(buffer))
        : undefined;
  if (width === 1) return new Float64Array(signed ? new Int8Array(buffer) : new Uint8Array(buffer));
  if (width === 2) return new Float64Array(signed ? new Int16Array(buffer) : new Uint16Array(buffer));
  if (width === 4) return new Float64Array(signed ? new Int32Array(buffer) : new Uint32Array(buffer));
  const [view, numbers] = [viewOf(data), new Float64Array(buffer)];
  for (let at = 0; at < numbers.length; at++) {
    const high = signed ? view.getInt32(8 * at + 4, true) : view.getUint32(8 * at + 4, true);
    numbers[at] = high * WORD + view.getUint32(8 * at, true);
  }
  return numbers;
}

/** False if that leaves a remainder. */
function divide(numbers: Float64Array, divisor: number): boolean {
  for (let at = 0; at < numbers.length; at++) {
    const number = numbers[at] ?? NaN;
    if (number % divisor !== 0) return false;
    numbers[at] = number / divisor;
  }
  return true;
}

function isWithin(numbers: Float64Array, least: number, most: number): boolean {
  for (let at = 0; at < numbers.length; at++) {
    const number = numbers[at] ?? NaN;
    if (!(number >= least && number <= most)) return false;
  }
  return true;
}

function stored(numbers: Float64Array, type: ValueType): Buffer {
  const isWide = widthOf(type) === 8;
  if (type.kind === "float") return Buffer.from((isWide ? numbers : new Float32Array(numbers)).buffer);
  if (!isWide) return Buffer.from(new Int32Array(numbers).buffer);
  const words = new Int32Array(2 * numbers.length);
  for (let at = 0; at < numbers.length; at++) {
    const number = numbers[at] ?? 0;
    words[2 * at] = number;
    words[2 * at + 1] = Math.floor(number / WORD);
  }
  return Buffer.from(words.buffer);
}

/** A null's place may hold anything, such as a value that was masked, and that must not be stored. */
function withoutHidden(data: Buffer, width: number, valid: Uint8Array | undefined): Buffer {
  if (valid === undefined) return data;
  const copy = Buffer.from(data);
  for (let at = 0; at < valid.length; at++)
    for (let byte = 0; valid[at] === 0 && byte < width; byte++) copy[at * width + byte] = 0;
  return copy;
}
