import { item } from "../item.js";
import { cellJson, shortestAt } from "./cell-json.js";
import { type Column, isNull, numberAt, startOf, viewOf } from "./column.js";
import { floatJson } from "./float-text.js";
import { FLOAT32_BYTES, writeFloat32s } from "./float32-digits.js";

const FIRST_BYTES = 128 << 10;
const [QUOTE, COMMA, MINUS, POINT, ZERO, BACKSLASH] = [0x22, 0x2c, 0x2d, 0x2e, 0x30, 0x5c];
/** Beyond this many bytes a native call is quicker than a loop. */
const LONGEST_LOOPED = 256;

/** Text that is written many times, eight bytes at a time. No eight bytes of UTF-8 are a NaN, whose bits a copy might change. */
export class Literal {
  readonly length: number;
  readonly words: Float64Array;

  constructor(text: string) {
    this.length = Buffer.byteLength(text);
    this.words = new Float64Array(Math.ceil(this.length / 8));
    Buffer.from(this.words.buffer).write(text);
  }
}

const NULL = new Literal("null");

const run = { at: 0 };
const double = new Float64Array(1);
const halves = new Int32Array(double.buffer);

/** Buffer's own methods spend more on checking their argument. */
function int32At(data: Buffer, at: number): number {
  return (data[at] ?? 0) | ((data[at + 1] ?? 0) << 8) | ((data[at + 2] ?? 0) << 16) | ((data[at + 3] ?? 0) << 24);
}

function doubleAt(data: Buffer, at: number): number {
  halves[0] = int32At(data, at);
  halves[1] = int32At(data, at + 4);
  return double[0] ?? NaN;
}

/** JSON text in the making. The commonest cells go straight from their buffers, as the very bytes that `cellJson` gives. */
export class JsonBytes {
  length = 0;
  private bytes = Buffer.allocUnsafeSlow(FIRST_BYTES);
  private view = new DataView(this.bytes.buffer);

  /** Answers what has been written, and starts again. */
  take(): string {
    const text = this.bytes.toString(undefined, 0, this.length);
    this.length = 0;
    if (this.bytes.length > FIRST_BYTES) this.resize(FIRST_BYTES);
    return text;
  }

  /** The same as bytes, which the next write overwrites. */
  lend(): Buffer {
    const bytes = this.bytes.subarray(0, this.length);
    this.length = 0;
    return bytes;
  }

  literal({ length, words }: Literal): void {
    this.reserve(length + 8);
    const { view } = this;
    for (let word = 0, at = this.length; word < words.length; word++, at += 8)
      view.setFloat64(at, words[word] ?? 0, true);
    this.length += length;
  }

  /** Text that is JSON already. */
  json(text: string): void {
    this.reserve(text.length > FIRST_BYTES ? Buffer.byteLength(text) : 3 * text.length);
    this.length += this.bytes.write(text, this.length);
  }

  string(text: string): void {
    if (text.length > LONGEST_LOOPED || !this.plainText(text)) this.json(JSON.stringify(text));
  }

  cell(column: Column, at: number): void {
    const { type, width, data } = column;
    if (isNull(column, at)) this.literal(NULL);
    else if (type.kind === "int" && width < 8)
      this.integer(width === 4 && type.signed ? int32At(data, 4 * at) : numberAt(column, at));
    else if (type.kind === "float") this.float(width === 8 ? doubleAt(data, 8 * at) : shortestAt(column, at));
    else if (type.kind === "list") this.list(column, at);
    else if (type.kind !== "string" || !this.plainString(data, startOf(column, at), startOf(column, at + 1)))
      this.json(cellJson(column, at));
  }

  /** False, with nothing written, for one that needs an escape or is not ASCII. */
  private plainText(text: string): boolean {
    this.reserve(text.length + 2);
    const { bytes } = this;
    let at = this.length;
    bytes[at++] = QUOTE;
    for (let index = 0; index < text.length; index++) {
      const unit = text.charCodeAt(index);
      if (unit < 0x20 || unit > 0x7f || unit === QUOTE || unit === BACKSLASH) return false;
      bytes[at++] = unit;
    }
    bytes[at++] = QUOTE;
    this.length = at;
    return true;
  }

  /** False, with nothing written, for one that needs an escape. */
  private plainString(data: Buffer, start: number, end: number): boolean {
    this.reserve(end - start + 2);
    const { bytes } = this;
    let at = this.length;
    bytes[at++] = QUOTE;
    for (let from = start; from < end; from++) {
      const byte = data[from] ?? 0;
      if (byte <= QUOTE ? byte < 0x20 || byte === QUOTE : byte === BACKSLASH) return false;
      bytes[at++] = byte;
    }
    bytes[at++] = QUOTE;
    this.length = at;
    return true;
  }

  private list(column: Column, at: number): void {
    const items = item(column.children, 0);
    const [start, end] = [startOf(column, at), startOf(column, at + 1)];
    this.byte(0x5b);
    const floats = items.type.kind === "float" && items.width === 4 && items.valid === undefined;
    const values = floats ? viewOf(items.data) : undefined;
    for (let index = start; index < end; index++) {
      if (values !== undefined) {
        this.reserve((end - index) * FLOAT32_BYTES);
        run.at = this.length;
        index = writeFloat32s(values, index, end, this.view, run);
        this.length = run.at;
        if (index === end) break;
      }
      this.cell(items, index);
      this.byte(COMMA);
    }
    if (end > start) this.length--;
    this.byte(0x5d);
  }

  private integer(value: number): void {
    if (value < 0) this.byte(MINUS);
    this.digits(Math.abs(value), 1);
  }

  /** A decimal of at most 15 digits that reads back as the double is the only such one, so it is the shortest. */
  private float(value: number): void {
    const size = Math.abs(value);
    const whole = Math.floor(size);
    let places = whole < 1e6 ? 9 : 5;
    const scale = places === 9 ? 1e9 : 1e5;
    let fraction = Math.round((size - whole) * scale) | 0;
    if (!(size >= 1e-5 && size < 2 ** 32) || (whole * scale + fraction) / scale !== size) {
      this.json(floatJson(value));
      return;
    }
    for (; places > 4 && fraction % 10_000 === 0; places -= 4) fraction = (fraction / 10_000) | 0;
    for (; places > 1 && fraction % 10 === 0; places--) fraction = (fraction / 10) | 0;
    if (value < 0) this.byte(MINUS);
    this.digits(whole, 1);
    this.byte(POINT);
    this.digits(fraction, places);
  }

  /** A number under 2^32, with zeros before it up to `least` digits. */
  private digits(value: number, least: number): void {
    let count = 1;
    for (let power = 10; power <= value; power *= 10) count++;
    if (count < least) count = least;
    this.reserve(count);
    const { bytes, length } = this;
    for (let at = length + count - 1, rest = value >>> 0; at >= length; at--) {
      const next = (rest / 10) >>> 0;
      bytes[at] = ZERO + rest - 10 * next;
      rest = next;
    }
    this.length += count;
  }

  private byte(byte: number): void {
    this.reserve(1);
    this.bytes[this.length++] = byte;
  }

  private reserve(count: number): void {
    if (this.length + count > this.bytes.length) this.resize(Math.max(2 * this.bytes.length, this.length + count));
  }

  private resize(size: number): void {
    const bytes = Buffer.allocUnsafeSlow(size);
    this.bytes.copy(bytes, 0, 0, this.length);
    this.bytes = bytes;
    this.view = new DataView(bytes.buffer);
  }
}
