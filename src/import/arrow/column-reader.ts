/** From an Arrow column's values to JSON for a property, where nothing is lost or made up on the way. */
import { isUtf8 } from "node:buffer";
import { item } from "../../../feed/item.js";
import { expect } from "../../../feed/malformed.js";
import { cellJson } from "../../../feed/values/cell-json.js";
import { bigintAt, type Column, isNull, numberAt, startOf, textAt } from "../../../feed/values/column.js";
import { floatJson } from "../../../feed/values/float-text.js";
import type { ValueType } from "../../../feed/values/value-type.js";
import type { PropertyType, Scalar } from "../../graph/schema/definition.js";
import { BadValue } from "../../graph/write/value-input.js";
import { belowMillisecond } from "../cells/dates.js";
import { type CellStyle, textReader } from "../cells/typed-text.js";
import { isText } from "../table-target.js";

export type ColumnReader = (column: Column, at: number) => string;

const WHOLE: readonly Scalar[] = ["I32", "I64", "U32", "U64"];
/** From here up, a float of this width no longer tells each whole number from the next. */
const EXACT_BELOW = { 16: 2 ** 11, 32: 2 ** 24, 64: 2 ** 53 };
const TICKS_IN_MS = { ms: 1n, us: 1000n, ns: 1_000_000n };

/** Undefined if such values are not of this type. */
export function columnReader(from: ValueType, to: PropertyType, style: CellStyle): ColumnReader | undefined {
  const read = valueReader(from, to, style);
  return read && ((column, at) => (isNull(column, at) ? "null" : read(column, at)));
}

function valueReader(from: ValueType, to: PropertyType, style: CellStyle): ColumnReader | undefined {
  const scalar = to.form === "scalar" ? to.scalar : undefined;
  const isWhole = WHOLE.some((name) => name === scalar);
  const isNumber = isWhole || scalar === "F32" || scalar === "F64";
  const isTime = scalar === "Date" || scalar === "DateTime";
  const fromText = textReader(to, style);
  const words = new Set(style.null === false ? [] : style.null);
  switch (from.kind) {
    case "null":
      return () => "null";
    case "string":
      return (column, at) => {
        const text = checkedText(column, at);
        if (words.has(text)) return "null";
        return isText({ type: to }) ? JSON.stringify(text) : text.trim() === "" ? "null" : fromText(text.trim());
      };
    case "bool":
      return scalar === "Bool" ? cellJson : undefined;
    case "binary":
      return scalar === "Blob" ? cellJson : undefined;
    case "int":
      if (isNumber) return cellJson;
      return scalar === "Blob" || to.form === "list" || to.form === "vector"
        ? undefined
        : (column, at) => fromText(cellJson(column, at));
    case "decimal":
      return isNumber ? (column, at) => cellJson(column, at).slice(1, -1) : undefined;
    case "float":
      return isNumber ? floatReader(isWhole ? EXACT_BELOW[from.bits] : Infinity, words.has("NaN")) : undefined;
    case "date":
    case "timestamp":
      if (scalar === "Date" && from.kind === "date" && from.bits === 32)
        return (column, at) => String(numberAt(column, at));
      if (scalar === "DateTime" && from.kind === "timestamp" && from.unit !== "s")
        return millisecondsReader(TICKS_IN_MS[from.unit], style.truncateTimes === true);
      // Its day depends on the zone, and midnight in UTC is the evening before in Lima.
      if (scalar === "Date" && from.kind === "timestamp" && from.zoned) return undefined;
      return isTime ? (column, at) => fromText(cellJson(column, at).slice(1, -1)) : undefined;
    case "list": {
      if (to.form !== "list" && to.form !== "vector") return undefined;
      const read = columnReader(from.of, { form: "scalar", scalar: to.form === "list" ? to.scalar : "F32" }, style);
      return read && listReader(read);
    }
    default:
      return undefined;
  }
}

function listReader(read: ColumnReader): ColumnReader {
  return (column, at) => {
    const items = item(column.children, 0);
    const [start, end] = checkedRange(column, at, items.length);
    return `[${Array.from({ length: end - start }, (_, index) => read(items, start + index)).join(",")}]`;
  };
}

/** A narrow float is given with all the digits of a double, so that a wider property gets the very same value. */
function floatReader(exactBelow: number, nanIsNull: boolean): ColumnReader {
  return (column, at) => {
    const value = column.width === 2 ? halfFloat(column.data.readUInt16LE(at * 2)) : numberAt(column, at);
    if (Number.isNaN(value) && nanIsNull) return "null";
    if (!Number.isFinite(value))
      throw new BadValue(
        `a graph holds no ${value}${Number.isNaN(value) ? "; pass --null NaN to read it as null" : ""}`,
      );
    if (Math.abs(value) >= exactBelow)
      throw new BadValue(`${value} is a float that may have lost digits; write the column as integers`);
    return exactBelow === Infinity ? floatJson(value) : String(value);
  };
}

function halfFloat(bits: number): number {
  const [exponent, fraction] = [(bits >> 10) & 31, bits & 1023];
  const size = exponent === 0 ? fraction * 2 ** -24 : (1024 + fraction) * 2 ** (exponent - 25);
  return (bits >> 15 === 1 ? -1 : 1) * (exponent < 31 ? size : fraction === 0 ? Infinity : NaN);
}

function millisecondsReader(ticksInMs: bigint, truncates: boolean): ColumnReader {
  return (column, at) => {
    const ticks = bigintAt(column, at);
    const rest = ticks % ticksInMs;
    if (rest !== 0n && !truncates) throw belowMillisecond(cellJson(column, at));
    // Division goes toward 1970, and dropping digits from the text goes toward the past.
    return String(ticks / ticksInMs - (rest < 0n ? 1n : 0n));
  };
}

function checkedText(column: Column, at: number): string {
  const [start, end] = checkedRange(column, at, column.data.length);
  const text = textAt(column, at);
  if (text.includes("\uFFFD") && !isUtf8(column.data.subarray(start, end)))
    throw new BadValue("the text is not valid UTF-8");
  return text;
}

function checkedRange(column: Column, at: number, length: number): [start: number, end: number] {
  const [start, end] = [startOf(column, at), startOf(column, at + 1)];
  expect(start >= 0 && start <= end && end <= length, "a column's offsets are out of order");
  return [start, end];
}
