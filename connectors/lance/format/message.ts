import { isUtf8 } from "node:buffer";
import { expect } from "../../../feed/malformed.js";

const VARINT = 0;
const DELIMITED = 2;
const EMPTY = Buffer.alloc(0);
const FIXED_BYTES = new Map([
  [1, 8],
  [5, 4],
]);
/** Seven bytes hold 49 bits, which a number has room for. */
const SHORT_VARINT = 7;

interface Entry {
  readonly field: number;
  readonly wire: number;
  /** Where its tag starts, where its value starts, and where it ends. */
  readonly start: number;
  readonly value: number;
  readonly end: number;
}

/** Where the values of a field lie that may be repeated thousands of times. Each starts with its tag. */
export interface Repeated {
  readonly field: number;
  readonly starts: number[];
  readonly ends: number[];
}

/**
 * A protobuf message read by field number. Generated readers drop unknown fields, and those must be noticed here.
 * Importing protobufjs for its varints alone would cost every new process 25 ms.
 */
export class Message {
  private readonly entries: Entry[] = [];

  /**
   * The message lies from `from` to `to`, since making a view for a nested one costs more than reading it. The values of
   * the field to set `aside` are noted there, and are then no part of the message.
   */
  constructor(
    private readonly encoded: Buffer = EMPTY,
    from = 0,
    to = encoded.length,
    aside?: Repeated,
  ) {
    for (let start = from; start < to;) {
      let value = varintEnd(encoded, start, to);
      const tag = varint(encoded, start, value);
      const field = tag >>> 3;
      const wire = tag & 7;
      let end: number;
      if (wire === VARINT) {
        end = varintEnd(encoded, value, to);
      } else if (wire === DELIMITED) {
        const length = value;
        value = varintEnd(encoded, length, to);
        end = value + varint(encoded, length, value);
      } else {
        end = value + (FIXED_BYTES.get(wire) ?? Infinity);
      }
      expect(field > 0 && tag < 2 ** 32 && end <= to, "a protobuf field is not valid");
      if (field === aside?.field) {
        aside.starts.push(start);
        aside.ends.push(end);
      } else this.entries.push({ field, wire, start, value, end });
      start = end;
    }
  }

  get fields(): number[] {
    return this.entries.map((entry) => entry.field);
  }

  has(field: number): boolean {
    return this.entries.some((entry) => entry.field === field);
  }

  hasOnly(fields: readonly number[]): boolean {
    return this.entries.every((entry) => fields.includes(entry.field));
  }

  /** An unsigned 64-bit integer, 0 when absent. */
  bigint(field: number): bigint {
    const entry = this.last(field, VARINT);
    return entry === undefined ? 0n : longVarint(this.encoded, entry.value, entry.end);
  }

  /** A count or a signed id. */
  number(field: number): number {
    const entry = this.last(field, VARINT);
    return entry === undefined ? 0 : signedVarint(this.encoded, entry.value, entry.end);
  }

  text(field: number): string {
    const bytes = this.bytes(field);
    expect(isUtf8(bytes), "a text is not UTF-8");
    return bytes.toString();
  }

  bytes(field: number): Buffer {
    const entry = this.last(field, DELIMITED);
    return entry === undefined ? EMPTY : this.encoded.subarray(entry.value, entry.end);
  }

  message(field: number): Message {
    const entry = this.last(field, DELIMITED);
    return entry === undefined ? new Message() : new Message(this.encoded, entry.value, entry.end);
  }

  messages(field: number): Message[] {
    return this.all(field, DELIMITED).map((entry) => new Message(this.encoded, entry.value, entry.end));
  }

  /** The same, undecoded, as strings of one byte a character. */
  encodings(field: number): string[] {
    return this.all(field, DELIMITED).map((entry) => this.encoded.toString("latin1", entry.value, entry.end));
  }

  /** A packed list of counts or signed ids. */
  integers(field: number): number[] {
    const values: number[] = [];
    for (const entry of this.all(field, DELIMITED)) {
      for (let at = entry.value; at < entry.end;)
        values.push(signedVarint(this.encoded, at, (at = varintEnd(this.encoded, at, entry.end))));
    }
    return values;
  }

  /** The message again, with some fields left out and the nested messages of others edited. */
  edited(without: readonly number[], edits: Readonly<Record<number, (nested: Message) => Buffer>> = {}): Buffer {
    const kept = this.entries.filter(({ field }) => !without.includes(field));
    return Buffer.concat(
      kept.map(({ field, start, value, end }) => {
        const edited = edits[field]?.(new Message(this.encoded, value, end));
        if (edited === undefined) return this.encoded.subarray(start, end);
        return delimitedField(field, edited);
      }),
    );
  }

  private all(field: number, wire: number): Entry[] {
    const found = this.entries.filter((entry) => entry.field === field);
    expect(
      found.every((entry) => entry.wire === wire),
      "a protobuf field has another wire type",
    );
    return found;
  }

  /** Lance never repeats such a field, and protobuf would merge two nested messages where this takes one. */
  private last(field: number, wire: number): Entry | undefined {
    let found: Entry | undefined;
    for (const entry of this.entries) {
      if (entry.field !== field) continue;
      expect(entry.wire === wire, "a protobuf field has another wire type");
      expect(found === undefined, "a protobuf field is repeated");
      found = entry;
    }
    return found;
  }
}

export function numberField(field: number, value: number): Buffer {
  return varints((field << 3) | VARINT, value);
}

/** A text, or a nested message made of these parts. */
export function delimitedField(field: number, ...parts: Buffer[]): Buffer {
  const length = parts.reduce((sum, part) => sum + part.length, 0);
  return Buffer.concat([varints((field << 3) | DELIMITED, length), ...parts]);
}

/** Encodes counts. */
function varints(...values: number[]): Buffer {
  const bytes: number[] = [];
  for (let value of values) {
    for (; value >= 0x80; value = Math.floor(value / 0x80)) bytes.push(0x80 + (value % 0x80));
    bytes.push(value);
  }
  return Buffer.from(bytes);
}

function varintEnd(bytes: Buffer, start: number, limit: number): number {
  let last = start;
  while (last < limit && (bytes[last] ?? 0) >= 0x80) last++;
  expect(last < limit && last - start < 10, "a protobuf number has no end");
  return last + 1;
}

/** Rounded above 2^53. */
function varint(bytes: Buffer, start: number, end: number): number {
  let value = 0;
  for (let at = end - 1; at >= start; at--) value = value * 0x80 + ((bytes[at] ?? 0) & 0x7f);
  return value;
}

function longVarint(bytes: Buffer, start: number, end: number): bigint {
  const middle = Math.min(end, start + SHORT_VARINT);
  return BigInt.asUintN(64, (BigInt(varint(bytes, middle, end)) << 49n) | BigInt(varint(bytes, start, middle)));
}

function signedVarint(bytes: Buffer, start: number, end: number): number {
  if (end - start <= SHORT_VARINT) return varint(bytes, start, end);
  const value = Number(BigInt.asIntN(64, longVarint(bytes, start, end)));
  expect(Number.isSafeInteger(value), "a number is too large");
  return value;
}
