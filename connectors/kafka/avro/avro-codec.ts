/** The only user of avsc: values to Avro's bytes in Confluent's framing, and back. */
import avro from "avsc";
import type { AvroSchema } from "./avro-types.js";

export type CompiledType = avro.Type;

/** A zero, and the schema's id. */
export const FRAME_BYTES = 5;

const SLAB_BYTES = 256 << 10;
const longBytes = Buffer.alloc(8);

/** avsc's own `long` throws for a bigint, and turns some large negative numbers into positive ones. */
const EXACT_LONG = avro.types.LongType.__with({
  fromBuffer: (bytes: Buffer) => bytes.readBigInt64LE(),
  toBuffer: (value: bigint | number) => {
    longBytes.writeBigInt64LE(BigInt(value));
    return longBytes;
  },
  fromJSON: BigInt,
  toJSON: Number,
  isValid: (value: unknown) => typeof value === "bigint" || Number.isSafeInteger(value),
  compare: (a: bigint, b: bigint) => Number(a > b) - Number(a < b),
});

export function compile(schema: AvroSchema): CompiledType {
  const isLong = (part: unknown): boolean =>
    part === "long" || (typeof part === "object" && part !== null && "type" in part && part.type === "long");
  return avro.Type.forSchema(schema as avro.Schema, {
    wrapUnions: false,
    omitRecordMethods: true,
    typeHook: (part) => (isLong(part) ? EXACT_LONG : undefined),
  });
}

/** A record's fields by name. Any other type has none. A record that may be null counts as that record. */
export function fieldsOf(type: CompiledType | undefined): Map<string, CompiledType> {
  const record = type instanceof avro.types.UnwrappedUnionType ? type.types[1] : type;
  return new Map(record instanceof avro.types.RecordType ? record.fields.map((field) => [field.name, field.type]) : []);
}

/** Undefined for bytes that are not in the framing. */
export function schemaIdOf(bytes: Buffer): number | undefined {
  return bytes.length >= FRAME_BYTES && bytes[0] === 0 ? bytes.readInt32BE(1) : undefined;
}

/** Undefined if the bytes there are not of that type. */
export function decode(type: CompiledType, bytes: Buffer, at: number): { value: unknown; offset: number } | undefined {
  try {
    const decoded = type.decode(bytes, at);
    return decoded.offset < 0 ? undefined : decoded;
  } catch {
    return undefined;
  }
}

/** Writes one record after another into shared buffers, since a buffer for each would cost more than its encoding. */
export class RecordBytes {
  private slab = Buffer.allocUnsafeSlow(SLAB_BYTES);
  private start = 0;
  private end = 0;

  begin(schemaId: number): this {
    this.end = this.start;
    this.reserve(FRAME_BYTES);
    this.slab[this.end] = 0;
    this.end = this.slab.writeInt32BE(schemaId, this.end + 1);
    return this;
  }

  value(type: CompiledType, value: unknown): this {
    let end = type.encode(value, this.slab, this.end);
    // A negative result says how many bytes are missing.
    if (end < 0) {
      this.reserve(this.slab.length - this.end - end);
      end = type.encode(value, this.slab, this.end);
    }
    this.end = end;
    return this;
  }

  bytes(bytes: Buffer): this {
    this.reserve(bytes.length);
    this.slab.set(bytes, this.end);
    this.end += bytes.length;
    return this;
  }

  take(): Buffer {
    return this.slab.subarray(this.start, (this.start = this.end));
  }

  private reserve(count: number): void {
    if (this.end + count <= this.slab.length) return;
    const slab = Buffer.allocUnsafeSlow(Math.max(SLAB_BYTES, 2 * (this.end - this.start + count)));
    [this.end, this.start, this.slab] = [this.slab.copy(slab, 0, this.start, this.end), 0, slab];
  }
}
