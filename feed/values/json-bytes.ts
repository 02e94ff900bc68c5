import { item } from "../item.js";
import { cellJson, shortestAt } from "./cell-json.js";
import { type Column, isNull, numberAt, startOf, viewOf } from "./column.js";
import { floatJson } from "./float-text.js";
import { FLOAT32_BYTES, writeFloat32s } from "./float32-digits.js";
import { DECLINED, putFloat, putInteger, SCALAR_BYTES } from "./json-scalars.js";

const FIRST_BYTES = 128 << 10;
const [QUOTE, COMMA, BACKSLASH] = [0x22, 0x2c, 0x5c];
/** Beyond this many bytes a native call is quicker than a loop. */
const LONGEST_LOOPED = 256;
/** Beyond this many bytes a literal is copied by a native call. */
const LONGEST_IN_WORDS = 56;

/** Text that is written many times, eight bytes at a time. No eight bytes of UTF-8 are a NaN, whose bits a copy might change. */
export class Literal {
  readonly length: number;
  readonly bytes: Uint8Array;
  readonly words: Float64Array;

  constructor(text: string) {
    this.length = Buffer.byteLength(text);
    const words = Math.ceil(this.length / 8);
    const padded = Buffer.allocUnsafeSlow(8 * words).fill(0, this.length);
    padded.write(text);
    this.bytes = new Uint8Array(padded.buffer, 0, this.length);
    this.words = new Float64Array(padded.buffer, 0, words);
  }
}

/** It may overwrite seven more bytes. Returns the position after the text. */
export function putLiteral(out: DataView, at: number, { length, words }: Literal): number {
  for (let word = 0; word < words.length; word++) out.setFloat64(at + 8 * word, words[word] ?? 0, true);
  return at + length;
}

export const NULL = new Literal("null");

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
  /** These two change whenever a write needs more room. */
  view = new DataView(this.bytes.buffer);
  capacity = FIRST_BYTES;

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

  literal(text: Literal): void {
    this.reserve(text.length + 8);
    if (text.length > LONGEST_IN_WORDS) this.bytes.set(text.bytes, this.length);
    else putLiteral(this.view, this.length, text);
    this.length += text.length;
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
    this.reserve(SCALAR_BYTES);
    this.length = putInteger(this.view, this.length, value);
  }

  private float(value: number): void {
    this.reserve(SCALAR_BYTES);
    const end = putFloat(this.view, this.length, value);
    if (end === DECLINED) this.json(floatJson(value));
    else this.length = end;
  }

  private byte(byte: number): void {
    this.reserve(1);
    this.bytes[this.length++] = byte;
  }

  private reserve(count: number): void {
    if (this.length + count > this.capacity) this.resize(Math.max(2 * this.capacity, this.length + count));
  }

  private resize(size: number): void {
    const bytes = Buffer.allocUnsafeSlow(size);
    this.bytes.copy(bytes, 0, 0, this.length);
    this.bytes = bytes;
    this.capacity = size;
    this.view = new DataView(bytes.buffer);
  }
}
