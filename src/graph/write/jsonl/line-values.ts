import { NO_DATA, viewOf } from "../../../../feed/values/column.js";

/** What a value was seen to be. `OTHER` has only been delimited, and may be no JSON at all. */
export const PLAIN_STRING = 0;
export const WHOLE = 1;
export const DECIMAL = 2;
export const NULL = 3;
export const OTHER = 4;
/** Enough for the widest type, with its id and endpoints. */
export const MOST_VALUES = 4100;

const [QUOTE, COMMA, MINUS, POINT, ZERO, BACKSLASH, CLOSE_LIST, CLOSE] = [
  0x22, 0x2c, 0x2d, 0x2e, 0x30, 0x5c, 0x5d, 0x7d,
];
/** Up to here digits are exact as a double, and so is the power of ten that divides them. */
const EXACT_DIGITS = 15;
const POWERS = Float64Array.from({ length: EXACT_DIGITS + 1 }, (_, exponent) => Number(`1e${exponent}`));

/** Where the values of one line lie, and the simplest of them decoded. */
export class LineValues {
  bytes: Buffer = NO_DATA;
  view = viewOf(NO_DATA);
  readonly forms: Uint8Array;
  readonly starts: Int32Array;
  readonly ends: Int32Array;
  readonly numbers: Float64Array;

  constructor(readonly size: number) {
    this.forms = new Uint8Array(size);
    this.starts = new Int32Array(size);
    this.ends = new Int32Array(size);
    this.numbers = new Float64Array(size);
  }

  /** Reads a value, and answers where it ends. It never passes the end of a line. */
  scan(index: number, start: number): number {
    const { bytes } = this;
    const first = bytes[start] ?? 0;
    let form = OTHER;
    let end = start + 1;
    if (first === QUOTE) {
      end = pastPlainWords(this.view, end, bytes.length - 4);
      let byte = bytes[end] ?? 0;
      while (byte > BACKSLASH || (byte > QUOTE ? byte !== BACKSLASH : byte >= 0x20 && byte !== QUOTE))
        byte = bytes[++end] ?? 0;
      if (byte === QUOTE) form = PLAIN_STRING;
      end++;
    } else if (first === MINUS || (first >= ZERO && first <= ZERO + 9)) {
      const from = first === MINUS ? start + 1 : start;
      let digits = 0;
      let point = -1;
      let byte = bytes[(end = from)] ?? 0;
      for (; (byte >= ZERO && byte <= ZERO + 9) || (byte === POINT && point < 0); byte = bytes[++end] ?? 0) {
        if (byte === POINT) point = end;
        else digits = digits * 10 + (byte - ZERO);
      }
      const wholeDigits = (point < 0 ? end : point) - from;
      const wellFormed = wholeDigits > 0 && point !== end - 1 && (wholeDigits === 1 || bytes[from] !== ZERO);
      if (wellFormed && end - from <= EXACT_DIGITS && (byte | 0x20) !== 0x65) {
        form = point < 0 ? WHOLE : DECIMAL;
        const size = point < 0 ? digits : digits / (POWERS[end - point - 1] ?? NaN);
        this.numbers[index] = first === MINUS ? -size : size;
      }
    } else if (first === 0x6e && bytes[end] === 0x75 && bytes[end + 1] === 0x6c && bytes[end + 2] === 0x6c) {
      form = NULL;
      end += 3;
    }
    if (form === OTHER) end = endOfOther(bytes, start);
    this.forms[index] = form;
    this.starts[index] = start;
    this.ends[index] = end;
    return end;
  }

  text(index: number): string {
    return this.bytes.toString(undefined, this.starts[index], this.ends[index]);
  }
}

/** Passes four bytes at a time, up to the first that may be a quote, a backslash or a control character. */
function pastPlainWords(view: DataView, start: number, last: number): number {
  let at = start;
  for (; at <= last; at += 4) {
    const word = view.getInt32(at, true);
    // Each subtraction sets the top bit of the first byte that is below it.
    const borrows = (word - 0x20202020) | ((word ^ 0x22222222) - 0x01010101) | ((word ^ 0x5c5c5c5c) - 0x01010101);
    const found = borrows & ~word & 0x80808080;
    if (found !== 0) return at + ((31 - Math.clz32(found & -found)) >> 3);
  }
  return at;
}

function endOfOther(bytes: Buffer, start: number): number {
  let inList = bytes[start] === 0x5b;
  let inString = false;
  for (let at = start; ; at++) {
    const byte = bytes[at] ?? 0;
    if (byte < 0x20) return at;
    if (byte === QUOTE) inString = !inString;
    else if (inString) at += byte === BACKSLASH && (bytes[at + 1] ?? 0) >= 0x20 ? 1 : 0;
    else if (byte === CLOSE_LIST) inList = false;
    else if (!inList && (byte === COMMA || byte === CLOSE || byte === 0x20)) return at;
  }
}
