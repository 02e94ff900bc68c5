import { quote } from "../errors.js";

/** A number with the digits that were written. */
export class JsonNumber {
  constructor(readonly text: string) {}
}

/** Objects are Maps, so that no key is special. */
export type Json = null | boolean | string | JsonNumber | Json[] | JsonObject;
export type JsonObject = Map<string, Json>;

export class JsonSyntaxError extends Error {
  constructor(
    message: string,
    readonly offset: number,
  ) {
    super(message);
  }
}

/** Something stands where the grammar does not allow it, as opposed to a bad string, a repeated key or a limit. */
export class UnexpectedText extends JsonSyntaxError {}

const MAX_DEPTH = 128;
/** For input. Each value becomes an object, so a long line of short ones would take gigabytes. */
export const MAX_RECORD_VALUES = 1 << 22;
const NUMBER = /-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/y;
const WORD = /[^\s,:[\]{}"]{1,40}|./suy;
const LITERALS = [
  ["true", true],
  ["false", false],
  ["null", null],
] as const;

/**
 * Strict JSON, read exactly. `JSON.parse` passes integers through doubles, lets a repeated key win in silence, and
 * accepts half a surrogate pair, which becomes U+FFFD in UTF-8 and so could make two ids collide.
 */
export class JsonReader {
  offset = 0;

  private values = 0;

  /** `maxValues` is for each outermost value, with all that it holds. */
  constructor(
    private readonly text: string,
    private readonly maxValues = Infinity,
  ) {}

  /** Skips white space and says whether the text has ended. */
  atEnd(): boolean {
    return Number.isNaN(this.peek());
  }

  /** The next value as it was written. */
  raw(): string {
    this.peek();
    const start = this.offset;
    this.value();
    return this.text.slice(start, this.offset);
  }

  /** The same without checking it, for text that a program has written. */
  skip(): string {
    this.peek();
    const { text, offset: start } = this;
    let [at, depth] = [start, 0];
    for (; at < text.length; at++) {
      const code = text.charCodeAt(at);
      if (code === 0x22)
        while (++at < text.length && text.charCodeAt(at) !== 0x22) at += Number(text.charCodeAt(at) === 0x5c);
      else if (code === 0x7b || code === 0x5b) depth++;
      else if (code === 0x7d || code === 0x5d ? --depth < 0 : code === 0x2c && depth === 0) break;
    }
    return text.slice(start, (this.offset = at));
  }

  value(depth = 0): Json {
    if (depth > MAX_DEPTH) throw new JsonSyntaxError(`values are nested more than ${MAX_DEPTH} deep`, this.offset);
    this.values = depth === 0 ? 1 : this.values + 1;
    if (this.values > this.maxValues)
      throw new JsonSyntaxError(`a record holds at most ${this.maxValues} values`, this.offset);
    switch (this.peek()) {
      case 0x22:
        return this.string();
      case 0x7b: {
        const object: JsonObject = new Map();
        this.members((key, keyOffset) => {
          if (object.has(key)) throw new JsonSyntaxError(`the key ${quote(key)} is repeated`, keyOffset);
          object.set(key, this.value(depth + 1));
        });
        return object;
      }
      case 0x5b: {
        const list: Json[] = [];
        this.elements(() => list.push(this.value(depth + 1)));
        return list;
      }
      default:
        return this.scalar();
    }
  }

  /** Walks an object. `read` must consume each member's value. */
  members(read: (key: string, keyOffset: number) => void): void {
    this.expect(0x7b, "'{'");
    if (this.take(0x7d)) return;
    do {
      if (this.peek() !== 0x22) this.fail("a key in double quotes");
      const keyOffset = this.offset;
      const key = this.string();
      this.expect(0x3a, "':'");
      read(key, keyOffset);
    } while (this.take(0x2c));
    this.expect(0x7d, "',' or '}'");
  }

  /** Walks an array. `read` must consume each element. */
  elements(read: () => void): void {
    this.expect(0x5b, "'['");
    if (this.take(0x5d)) return;
    do read();
    while (this.take(0x2c));
    this.expect(0x5d, "',' or ']'");
  }

  private scalar(): Json {
    const start = this.offset;
    NUMBER.lastIndex = start;
    if (NUMBER.test(this.text)) {
      this.offset = NUMBER.lastIndex;
      return new JsonNumber(this.text.slice(start, this.offset));
    }
    for (const [word, value] of LITERALS) {
      if (!this.text.startsWith(word, start)) continue;
      this.offset += word.length;
      return value;
    }
    return this.fail("a JSON value");
  }

  private string(): string {
    const { text } = this;
    const start = this.offset;
    let plain = true;
    let end = start + 1;
    for (let code = text.charCodeAt(end); code !== 0x22; code = text.charCodeAt(++end)) {
      if (code === 0x5c) {
        plain = false;
        end++;
      } else if (code >= 0xd800) {
        plain = false;
      } else if (!(code >= 0x20)) {
        if (end >= text.length) throw new JsonSyntaxError("this string is never closed", start);
        throw new JsonSyntaxError("a string holds a raw control character; write it as \\t, \\n or \\u00XX", end);
      }
    }
    this.offset = end + 1;
    return plain ? text.slice(start + 1, end) : unescape(text.slice(start, end + 1), start);
  }

  private peek(): number {
    let code = this.text.charCodeAt(this.offset);
    while (code === 0x20 || code === 0x0a || code === 0x0d || code === 0x09) code = this.text.charCodeAt(++this.offset);
    return code;
  }

  private take(code: number): boolean {
    if (this.peek() !== code) return false;
    this.offset++;
    return true;
  }

  private expect(code: number, expected: string): void {
    if (!this.take(code)) this.fail(expected);
  }

  private fail(expected: string): never {
    WORD.lastIndex = this.offset;
    const found = WORD.exec(this.text)?.[0];
    throw new UnexpectedText(
      `expected ${expected}, found ${found === undefined ? "the end" : quote(found)}`,
      this.offset,
    );
  }
}

function unescape(literal: string, offset: number): string {
  let text: string;
  try {
    text = String(JSON.parse(literal));
  } catch {
    throw new JsonSyntaxError("this string has an invalid escape; a backslash is written \\\\", offset);
  }
  if (!text.isWellFormed()) throw new JsonSyntaxError("this string holds half of a surrogate pair", offset);
  return text;
}

/** The text must hold exactly one value. */
export function readJson(text: string): Json {
  const reader = new JsonReader(text);
  const value = reader.value();
  if (!reader.atEnd()) throw new UnexpectedText("more text follows the JSON value", reader.offset);
  return value;
}

/** Compact JSON text, with numbers as they were written. */
export function writeJson(value: Json): string {
  if (value instanceof JsonNumber) return value.text;
  if (Array.isArray(value)) return `[${value.map(writeJson).join(",")}]`;
  if (!(value instanceof Map)) return JSON.stringify(value);
  return `{${Array.from(value, ([key, member]) => `${JSON.stringify(key)}:${writeJson(member)}`).join(",")}}`;
}

/** The members of a small stored object. Text that is not one has none. */
export function membersOf(text: string): Map<string, unknown> {
  try {
    const parsed: unknown = JSON.parse(text);
    return new Map(typeof parsed === "object" && parsed !== null ? Object.entries(parsed) : []);
  } catch {
    return new Map();
  }
}
