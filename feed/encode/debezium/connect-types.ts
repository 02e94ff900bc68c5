/** Our types as Kafka Connect's, and values as its JsonConverter writes them with Debezium's default settings. */
import { item } from "../../item.js";
import { base64Of, elementsOf, memberCells, scalarText, ticksOf, unscaledOf } from "../../values/cell-reader.js";
import { type Json, writeJson } from "../../values/json-reader.js";
import type { ValueType } from "../../values/value-type.js";

export interface ConnectSchema {
  readonly type: string;
  readonly optional?: boolean;
  readonly name?: string;
  readonly version?: number;
  readonly parameters?: Readonly<Record<string, string>>;
  readonly default?: string;
  readonly items?: ConnectSchema;
  readonly fields?: readonly (ConnectSchema & { readonly field: string })[];
}

export interface ConnectType {
  readonly schema: ConnectSchema;
  /** It is not called for a null. */
  readonly write: (cell: Json) => string;
}

export interface ConnectField extends ConnectType {
  readonly name: string;
  readonly optional: boolean;
}

/** `precise` is base64 of the unscaled integer, which only a reader with the schema can make sense of. */
export type Decimals = "precise" | "string";

/** A value that Connect's type cannot hold. */
export class OutOfRange extends Error {}

const UNIT_NAMES = { s: "", ms: "", us: "Micro", ns: "Nano" } as const;

export function connectType(type: ValueType, decimals: Decimals): ConnectType {
  switch (type.kind) {
    case "null":
    case "string":
      return asItIs({ type: "string" });
    case "bool":
      return asItIs({ type: "boolean" });
    case "int":
      // Connect has no unsigned types. Its converter takes a bare number for a Decimal too.
      if (!type.signed && type.bits === 64) return asItIs(decimalSchema(0));
      return asItIs({ type: `int${type.signed ? type.bits : type.bits * 2}` });
    case "float":
      return asItIs({ type: type.bits === 64 ? "double" : "float" });
    case "duration":
      return asItIs({ type: "int64", parameters: { unit: type.unit } });
    case "decimal":
      if (decimals === "string") return asItIs({ type: "string" });
      return { schema: decimalSchema(type.scale), write: (cell) => `"${twosComplement(unscaledOf(cell, type))}"` };
    case "binary":
      return { schema: { type: "bytes" }, write: (cell) => `"${base64Of(cell)}"` };
    case "date":
      return type.bits === 32 ? counted(type, 32, "Date") : counted(type, 64, "Timestamp");
    case "time":
      return counted(type, UNIT_NAMES[type.unit] === "" ? 32 : 64, `${UNIT_NAMES[type.unit]}Time`);
    case "timestamp":
      if (!type.zoned) return counted(type, 64, `${UNIT_NAMES[type.unit]}Timestamp`);
      return { schema: timeSchema("string", "ZonedTimestamp"), write: (cell) => `"${scalarText(cell)}"` };
    case "list": {
      const element = connectType(type.of, decimals);
      const floats = type.size !== undefined && type.of.kind === "float" ? type.of.bits : undefined;
      const vector = floats && { name: `io.debezium.data.${floats === 64 ? "Double" : "Float"}Vector`, version: 1 };
      return {
        schema: { type: "array", items: { ...element.schema, optional: true }, ...vector },
        write: (cell) =>
          `[${elementsOf(cell)
            .map((one) => cellText(element, one))
            .join(",")}]`,
      };
    }
    case "struct": {
      const fields = type.fields.map(({ name, type: of }) => ({ ...connectType(of, decimals), name, optional: true }));
      return { schema: structSchema(fields), write: (cell) => structText(fields, memberCells(cell, type)) };
    }
  }
}

export function structSchema(fields: readonly Omit<ConnectField, "write">[]): ConnectSchema {
  return { type: "struct", fields: fields.map(({ schema, optional, name }) => ({ ...schema, optional, field: name })) };
}

export function memberText(field: ConnectField, cell: Json): string {
  return `${JSON.stringify(field.name)}:${cellText(field, cell)}`;
}

function structText(fields: readonly ConnectField[], cells: readonly Json[]): string {
  return `{${fields.map((field, at) => memberText(field, item(cells, at))).join(",")}}`;
}

function cellText({ write }: ConnectType, cell: Json): string {
  return cell === null ? "null" : write(cell);
}

function asItIs(schema: ConnectSchema): ConnectType {
  return { schema, write: writeJson };
}

/** Debezium has no unit coarser than the millisecond. */
function counted(type: Parameters<typeof ticksOf>[1], bits: 32 | 64, name: string): ConnectType {
  const factor = type.kind !== "date" && type.unit === "s" ? 1000n : 1n;
  const write = (cell: Json): string => {
    const count = ticksOf(cell, type) * factor;
    if (BigInt.asIntN(bits, count) === count) return String(count);
    throw new OutOfRange(`${scalarText(cell)} is ${count} as Debezium's ${name}, which does not fit an int${bits}`);
  };
  return { schema: timeSchema(`int${bits}`, name), write };
}

function timeSchema(type: string, name: string): ConnectSchema {
  return { type, name: `io.debezium.time.${name}`, version: 1 };
}

function decimalSchema(scale: number): ConnectSchema {
  const parameters = { scale: String(scale) };
  return { type: "bytes", name: "org.apache.kafka.connect.data.Decimal", version: 1, parameters };
}

/** Big-endian, in the fewest bytes, as base64. */
function twosComplement(value: bigint): string {
  let bytes = 1;
  while (BigInt.asIntN(bytes * 8, value) !== value) bytes++;
  return Buffer.from(
    BigInt.asUintN(bytes * 8, value)
      .toString(16)
      .padStart(bytes * 2, "0"),
    "hex",
  ).toString("base64");
}
