/** Our types as Kafka Connect's, and values as its JsonConverter writes them with Debezium's default settings. */
import { item } from "../../item.js";
import { cellJson, unscaledAt } from "../../values/cell-json.js";
import { bigintAt, type Column, isNull, numberAt, startOf } from "../../values/column.js";
import { JsonBytes, Literal } from "../../values/json-bytes.js";
import type { ValueType } from "../../values/value-type.js";
import { OutOfRange } from "../record-layout.js";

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
  readonly write: (out: JsonBytes, column: Column, at: number) => void;
}

export interface ConnectField extends ConnectType {
  readonly name: string;
  readonly optional: boolean;
}

export interface Spelling {
  /** `precise` is base64 of the unscaled integer, which only a reader with the schema can make sense of. */
  readonly decimals: "precise" | "string";
  /** Dates and times are text, in place of counts. */
  readonly isoTimes?: boolean;
}

const [LIST_START, COMMA, LIST_END] = [new Literal("["), new Literal(","), new Literal("]")];
const UNIT_NAMES = { s: "", ms: "", us: "Micro", ns: "Nano" } as const;

export function connectType(type: ValueType, spelling: Spelling): ConnectType {
  if (spelling.isoTimes === true && isTime(type) && !(type.kind === "timestamp" && type.zoned))
    return asItIs({ type: "string" });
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
      if (spelling.decimals === "string") return asItIs({ type: "string" });
      return {
        schema: decimalSchema(type.scale),
        write: (out, column, at) => out.string(twosComplement(unscaledAt(column, at)).toString("base64")),
      };
    case "binary":
      return {
        schema: { type: "bytes" },
        write: (out, column, at) =>
          out.string(column.data.toString("base64", startOf(column, at), startOf(column, at + 1))),
      };
    case "date":
      return type.bits === 32 ? counted(type, 32, "Date") : counted(type, 64, "Timestamp");
    case "time":
      return counted(type, UNIT_NAMES[type.unit] === "" ? 32 : 64, `${UNIT_NAMES[type.unit]}Time`);
    case "timestamp":
      if (!type.zoned) return counted(type, 64, `${UNIT_NAMES[type.unit]}Timestamp`);
      return asItIs(timeSchema("string", "ZonedTimestamp"));
    case "list": {
      const element = connectType(type.of, spelling);
      const floats = type.size !== undefined && type.of.kind === "float" ? type.of.bits : undefined;
      const vector = floats && { name: `io.debezium.data.${floats === 64 ? "Double" : "Float"}Vector`, version: 1 };
      const schema = { type: "array", items: { ...element.schema, optional: true }, ...vector };
      if (element.write === writeAsItIs) return asItIs(schema);
      const write: ConnectType["write"] = (out, column, at) => {
        out.literal(LIST_START);
        for (let index = startOf(column, at); index < startOf(column, at + 1); index++) {
          if (index > startOf(column, at)) out.literal(COMMA);
          writeCell(out, element, item(column.children, 0), index);
        }
        out.literal(LIST_END);
      };
      return { schema, write };
    }
    case "struct": {
      const fields = type.fields.map(({ name, type: of }) => ({ ...connectType(of, spelling), name, optional: true }));
      const leads = memberLeads(fields);
      const write: ConnectType["write"] = (out, column, at) => {
        fields.forEach((field, index) => {
          out.literal(item(leads, index));
          writeCell(out, field, item(column.children, index), at);
        });
        out.literal(item(leads, fields.length));
      };
      return { schema: structSchema(fields), write };
    }
  }
}

export function isTime({ kind }: ValueType): boolean {
  return kind === "date" || kind === "time" || kind === "timestamp";
}

export function structSchema(fields: readonly Omit<ConnectField, "write">[]): ConnectSchema {
  return { type: "struct", fields: fields.map(({ schema, optional, name }) => ({ ...schema, optional, field: name })) };
}

/** The text before each member of an object, and then the text that ends it. */
export function memberLeads(fields: readonly { readonly name: string }[]): Literal[] {
  const leads = fields.map(({ name }, index) => `${index === 0 ? "{" : ","}${JSON.stringify(name)}:`);
  return [...leads, fields.length === 0 ? "{}" : "}"].map((text) => new Literal(text));
}

export function writeCell(out: JsonBytes, { write }: ConnectType, column: Column, at: number): void {
  if (isNull(column, at)) out.cell(column, at);
  else write(out, column, at);
}

function writeAsItIs(out: JsonBytes, column: Column, at: number): void {
  out.cell(column, at);
}

export function asItIs(schema: ConnectSchema): ConnectType {
  return { schema, write: writeAsItIs };
}

/** Debezium has no unit coarser than the millisecond. */
function counted(
  type: Extract<ValueType, { kind: "date" | "time" | "timestamp" }>,
  bits: 32 | 64,
  name: string,
): ConnectType {
  const factor = type.kind !== "date" && type.unit === "s" ? 1000n : 1n;
  const write: ConnectType["write"] = (out, column, at) => {
    const count = (column.width === 8 ? bigintAt(column, at) : BigInt(numberAt(column, at))) * factor;
    if (BigInt.asIntN(bits, count) !== count) {
      const text = cellJson(column, at).slice(1, -1);
      throw new OutOfRange(`${text} is ${count} as Debezium's ${name}, which does not fit an int${bits}`);
    }
    out.json(String(count));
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

/** Big-endian, in the fewest bytes. */
export function twosComplement(value: bigint): Buffer {
  let bytes = 1;
  while (BigInt.asIntN(bytes * 8, value) !== value) bytes++;
  return Buffer.from(
    BigInt.asUintN(bytes * 8, value)
      .toString(16)
      .padStart(bytes * 2, "0"),
    "hex",
  );
}
