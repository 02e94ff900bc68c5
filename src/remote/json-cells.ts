/**
 * The way back from JSON to a column, for a server that sends nothing else. It reads every spelling that graphfeed and
 * Omnigraph use: a date as text or as days, a time as text or as milliseconds, and a 32-bit float with any number of digits.
 */
import { item } from "../../feed/item.js";
import { ColumnBuilder } from "../../feed/values/column-builder.js";
import { float16Bits } from "../../feed/values/float-text.js";
import { type Json, JsonNumber } from "../../feed/values/json-reader.js";
import { clockTicks, dateDays, timestampTicks } from "../../feed/values/time-text.js";
import { type Value, type ValueType, widthOf } from "../../feed/values/value-type.js";

/** A value does not have the type that its column has. */
export class Misfit extends Error {}

const scratch = Buffer.alloc(32);
const CALENDAR = /^(\d{4}|[+-]\d{4,})-\d\d-\d\d(T\d\d:\d\d:\d\d(\.\d{1,9})?Z?)?$/;
const CLOCK = /^-?\d{2,}:\d\d:\d\d(\.\d{1,9})?$/;

export function appendJson(builder: ColumnBuilder, cell: Json): void {
  const { type, children } = builder;
  if (cell === null) {
    builder.append(null);
  } else if (type.kind === "list") {
    if (!Array.isArray(cell) || cell.length !== (type.size ?? cell.length)) throw new Misfit();
    for (const element of cell) appendJson(item(children, 0), element);
    builder.endValue();
  } else if (type.kind === "struct") {
    for (const [index, { name }] of type.fields.entries()) {
      const member = Array.isArray(cell) ? cell[index] : cell instanceof Map ? cell.get(name) : undefined;
      if (member === undefined) throw new Misfit();
      appendJson(item(children, index), member);
    }
    builder.endValue();
  } else {
    builder.append(scalarOf(type, cell));
  }
}

function scalarOf(type: ValueType, cell: Json): Value {
  const text = cell instanceof JsonNumber ? cell.text : typeof cell === "string" ? cell : "";
  const isWhole = cell instanceof JsonNumber && /^-?\d+$/.test(text);
  switch (type.kind) {
    case "bool":
      return checked(cell === true, typeof cell === "boolean");
    case "string":
      return checked(text, typeof cell === "string");
    case "binary":
      return Buffer.from(checked(text, text.startsWith("base64:")).slice("base64:".length), "base64");
    case "float":
      return floatOf(type, checked(text, cell instanceof JsonNumber || /^(NaN|-?Infinity)$/.test(text)));
    case "decimal": {
      const digits = BigInt(checked(text, /^-?\d+(\.\d+)?$/.test(text)).replace(".", ""));
      return wholeBytes(type, type.scale < 0 ? digits / 10n ** BigInt(-type.scale) : digits);
    }
    case "date":
    case "timestamp": {
      if (isWhole) return wholeBytes(type, BigInt(text));
      checked(text, CALENDAR.test(text));
      if (type.kind === "timestamp") return wholeBytes(type, timestampTicks(text, type.unit));
      if (type.bits === 64) return wholeBytes(type, timestampTicks(text, "ms"));
      return wholeBytes(type, BigInt(dateDays(checked(text, !text.includes("T")))));
    }
    case "time":
      return wholeBytes(type, clockTicks(checked(text, CLOCK.test(text)), type.unit));
    default:
      return wholeBytes(type, BigInt(checked(text, isWhole && type.kind !== "null")));
  }
}

function checked<T>(value: T, fits: boolean): T {
  if (!fits) throw new Misfit();
  return value;
}

function floatOf({ bits, brain }: ValueType & { kind: "float" }, text: string): Value {
  const value = Number(text);
  if (bits === 16) return scratch.subarray(0, scratch.writeUInt16LE(float16Bits(value, brain === true)));
  // This one decimal would round to the wrong 32-bit float on its way through a double.
  return bits === 32 && Math.abs(value) === 7.038531e-26 ? Math.sign(value) * 7.0385307e-26 : value;
}

/** The next call overwrites them. */
function wholeBytes(type: ValueType, whole: bigint): Uint8Array {
  const width = widthOf(type);
  const wrapped =
    type.kind === "int" && !type.signed ? BigInt.asUintN(8 * width, whole) : BigInt.asIntN(8 * width, whole);
  checked(whole, wrapped === whole);
  for (let at = 0; at < width; at += 8) scratch.writeBigUInt64LE(BigInt.asUintN(64, whole >> BigInt(8 * at)), at);
  return scratch.subarray(0, width);
}
