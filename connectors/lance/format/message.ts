import { isUtf8 } from "node:buffer";
import protobuf from "protobufjs/minimal.js";
import { expect } from "./malformed.js";

const VARINT = 0;
const DELIMITED = 2;
const EMPTY = Buffer.alloc(0);

interface Entry {
  readonly field: number;
  readonly wire: number;
  /** Where its tag starts, where its value starts, and where it ends. */
  readonly start: number;
  readonly value: number;
  readonly end: number;
}

/** A protobuf message read by field number. Generated readers drop unknown fields, and those must be noticed here. */
export class Message {
  private readonly entries: Entry[] = [];

  constructor(private readonly encoded: Buffer = EMPTY) {
    const reader = new protobuf.Reader(encoded);
    while (reader.pos < reader.len) {
      const start = reader.pos;
      const tag = reader.uint32();
      const [field, wire] = [tag >>> 3, tag & 7];
      expect(field > 0 && [VARINT, 1, DELIMITED, 5].includes(wire), "a protobuf tag is not valid");
      const length = wire === DELIMITED ? reader.uint32() : undefined;
      const value = reader.pos;
      if (length === undefined) reader.skipType(wire);
      else reader.skip(length);
      this.entries.push({ field, wire, start, value, end: reader.pos });
    }
  }

  get fields(): number[] {
    return this.entries.map((entry) => entry.field);
  }

  has(field: number): boolean {
    return this.entries.some((entry) => entry.field === field);
  }

  /** An unsigned 64-bit integer, 0 when absent. */
  bigint(field: number): bigint {
    const entry = this.last(field, VARINT);
    let value = 0n;
    for (let at = (entry?.end ?? 0) - 1; at >= (entry?.value ?? 0); at--)
      value = (value << 7n) | BigInt(this.encoded.readUInt8(at) & 0x7f);
    return BigInt.asUintN(64, value);
  }

  /** A count or a signed id. */
  number(field: number): number {
    const value = Number(BigInt.asIntN(64, this.bigint(field)));
    expect(Number.isSafeInteger(value), "a number is too large");
    return value;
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
    return new Message(this.bytes(field));
  }

  messages(field: number): Message[] {
    return this.all(field, DELIMITED).map((entry) => new Message(this.encoded.subarray(entry.value, entry.end)));
  }

  /** The same, undecoded, as strings of one byte a character. */
  encodings(field: number): string[] {
    return this.all(field, DELIMITED).map((entry) => this.encoded.toString("latin1", entry.value, entry.end));
  }

  /** A packed list of 32-bit integers. */
  integers(field: number): number[] {
    const values: number[] = [];
    for (const entry of this.all(field, DELIMITED)) {
      const reader = new protobuf.Reader(this.encoded.subarray(entry.value, entry.end));
      while (reader.pos < reader.len) values.push(reader.int32());
    }
    return values;
  }

  /** The message again, with some fields left out and the nested messages of others edited. */
  edited(without: readonly number[], edits: Readonly<Record<number, (nested: Message) => Buffer>> = {}): Buffer {
    const kept = this.entries.filter(({ field }) => !without.includes(field));
    return Buffer.concat(
      kept.map(({ field, start, value, end }) => {
        const edited = edits[field]?.(new Message(this.encoded.subarray(value, end)));
        if (edited === undefined) return this.encoded.subarray(start, end);
        return new protobuf.Writer()
          .uint32((field << 3) | DELIMITED)
          .bytes(edited)
          .finish();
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
    const found = this.all(field, wire);
    expect(found.length <= 1, "a protobuf field is repeated");
    return found[0];
  }
}
