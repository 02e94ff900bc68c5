/** Our types as Avro's, and cells as the values that avsc writes for those. Nothing is rounded or cut. */
import { isTime, type ConnectSchema, twosComplement } from "../../../feed/encode/debezium/connect-types.js";
import { OutOfRange } from "../../../feed/encode/record-layout.js";
import { item } from "../../../feed/item.js";
import { cellJson, shortestAt, unscaledAt } from "../../../feed/values/cell-json.js";
import { bigintAt, type Column, isNull, numberAt, startOf, textAt } from "../../../feed/values/column.js";
import type { TimeUnit, ValueType } from "../../../feed/values/value-type.js";

/** As it stands in a schema's JSON. */
export type AvroSchema = string | object;

export interface AvroType {
  readonly schema: AvroSchema;
  /** It is not called for a null. */
  readonly read: (column: Column, at: number) => unknown;
}

const UNITS = { s: "millis", ms: "millis", us: "micros", ns: "nanos" } as const;
const DIGITS = { 128: 38, 256: 76 } as const;
/** What Avro forbids, the underscore that begins what looks like an escape, and the one name that JavaScript reserves. */
const ESCAPED = /^\d|\W|_(?=x[0-9a-f]*(?![a-zA-Z0-9]|$))|^_(?=_proto__$)/gu;

/** A character that Avro forbids becomes `_x<its code point in hex>_`. No two names come out the same. */
export function avroName(name: string): string {
  return name === "" ? "_x_" : name.replace(ESCAPED, (found) => `_x${(found.codePointAt(0) ?? 0).toString(16)}_`);
}

/** With a default, a field can come and go in a compatible version. `doc` has the name that could not be kept. */
export function avroField(name: string, schema: AvroSchema, isOptional: boolean): object {
  const named = { name: avroName(name), ...(avroName(name) !== name && { doc: name }) };
  return isOptional ? { ...named, type: ["null", schema], default: null } : { ...named, type: schema };
}

export function cellOf({ read }: AvroType, column: Column, at: number): unknown {
  return isNull(column, at) ? null : read(column, at);
}

/** `namespace` is for a struct's record, and no other type has the same. */
export function avroType(type: ValueType, namespace: string, isoTimes: boolean): AvroType {
  if (isoTimes && isTime(type)) return { schema: "string", read: (column, at) => cellJson(column, at).slice(1, -1) };
  switch (type.kind) {
    case "null":
      return { schema: "string", read: () => null };
    case "bool":
      return { schema: "boolean", read: (column, at) => column.data[at] !== 0 };
    case "int":
      if (type.bits < 64) return { schema: type.bits === 32 && !type.signed ? "long" : "int", read: numberAt };
      return type.signed ? { schema: "long", read: bigintAt } : decimal(20, 0, bigintAt);
    case "float":
      return { schema: type.bits === 64 ? "double" : "float", read: type.bits === 16 ? halfAt : numberAt };
    case "decimal": {
      // Avro has no negative scale, and none above the precision.
      const [digits, zeros] = [DIGITS[type.bits], Math.max(0, -type.scale)];
      const read = (column: Column, at: number): bigint => unscaledAt(column, at) * 10n ** BigInt(zeros);
      return decimal(Math.max(digits + zeros, type.scale), Math.max(0, type.scale), read);
    }
    case "string":
      return { schema: "string", read: textAt };
    case "binary":
      return {
        schema: "bytes",
        read: (column, at) => column.data.subarray(startOf(column, at), startOf(column, at + 1)),
      };
    case "date":
      if (type.bits === 32) return { schema: { type: "int", logicalType: "date" }, read: numberAt };
      return counted("long", "local-timestamp", "ms");
    case "time":
      if (type.unit === "ns") return { schema: { type: "long", unit: "ns" }, read: bigintAt };
      return counted(type.unit === "us" ? "long" : "int", "time", type.unit);
    case "timestamp":
      return counted("long", type.zoned ? "timestamp" : "local-timestamp", type.unit);
    case "duration":
      return { schema: { type: "long", unit: type.unit }, read: bigintAt };
    case "list": {
      const element = avroType(type.of, namespace, isoTimes);
      const read = (column: Column, at: number): unknown[] => {
        const [values, items, end]: [unknown[], Column, number] = [
          [],
          item(column.children, 0),
          startOf(column, at + 1),
        ];
        for (let index = startOf(column, at); index < end; index++) values.push(cellOf(element, items, index));
        return values;
      };
      return { schema: { type: "array", items: ["null", element.schema] }, read };
    }
    case "struct": {
      const members = type.fields.map(({ name, type: of }) => ({
        ...avroType(of, `${namespace}.${avroName(name)}`, isoTimes),
        name,
        field: avroName(name),
      }));
      const fields = members.map(({ name, schema }) => avroField(name, schema, true));
      const read = (column: Column, at: number): object =>
        Object.fromEntries(
          members.map((member, index) => [member.field, cellOf(member, item(column.children, index), at)]),
        );
      return { schema: { type: "record", name: "Struct", namespace, fields }, read };
    }
  }
}

/** For the parts of Debezium's schemas that do not depend on a type. */
export function avroOfConnect({ type, name, items, fields = [] }: ConnectSchema): AvroSchema {
  if (items !== undefined) return { type: "array", items: avroOfConnect(items) };
  if (type !== "struct") return type === "int64" ? "long" : type;
  return {
    type: "record",
    name,
    fields: fields.map((one) => avroField(one.field, avroOfConnect(one), one.optional === true)),
  };
}

function decimal(precision: number, scale: number, unscaled: (column: Column, at: number) => bigint): AvroType {
  const schema = { type: "bytes", logicalType: "decimal", precision, scale };
  return { schema, read: (column, at) => twosComplement(unscaled(column, at)) };
}

/** Avro has no unit coarser than the millisecond. */
function counted(type: "int" | "long", name: string, unit: TimeUnit): AvroType {
  const logicalType = `${name}-${UNITS[unit]}`;
  const read = (column: Column, at: number): number | bigint => {
    const count =
      (column.width === 8 ? bigintAt(column, at) : BigInt(numberAt(column, at))) * (unit === "s" ? 1000n : 1n);
    if (BigInt.asIntN(type === "int" ? 32 : 64, count) !== count)
      throw new OutOfRange(
        `${cellJson(column, at).slice(1, -1)} is ${count} as ${logicalType}, which does not fit its ${type}`,
      );
    return type === "int" ? Number(count) : count;
  };
  return { schema: { type, logicalType }, read };
}

/** The exact value of a 16-bit float, which its shortest digits only stand for. */
function halfAt(column: Column, at: number): number {
  const shortest = shortestAt(column, at);
  if (!Number.isFinite(shortest) || shortest === 0) return shortest;
  const [fractionBits, bias] = column.type.kind === "float" && column.type.brain ? [7, 127] : [10, 15];
  const bits = column.data.readUInt16LE(2 * at) & 0x7fff;
  const [exponent, fraction] = [bits >> fractionBits, bits % 2 ** fractionBits];
  const size = (exponent === 0 ? 2 * fraction : 2 ** fractionBits + fraction) * 2 ** (exponent - bias - fractionBits);
  return Math.sign(shortest) * size;
}
