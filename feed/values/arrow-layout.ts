/**
 * Cells of images as Arrow's types and buffers. apache-arrow's builders would pass timestamps through doubles, and its
 * writer leaves out the values of a Bool column that is all null.
 */
import * as arrow from "apache-arrow";
import { item } from "../item.js";
import { base64Of, elementsOf, memberCells, scalarText, ticksOf, unscaledOf } from "./cell-reader.js";
import { float16Bits } from "./float-text.js";
import type { Json } from "./json-reader.js";
import { childTypes, type ValueType, widthOf } from "./value-type.js";

const { TimeUnit, Precision } = arrow;
const UNITS = { s: TimeUnit.SECOND, ms: TimeUnit.MILLISECOND, us: TimeUnit.MICROSECOND, ns: TimeUnit.NANOSECOND };

export interface Layout {
  /** For each column, parents first. */
  readonly nodes: { readonly length: number; readonly nulls: number }[];
  readonly buffers: Uint8Array[];
}

/** Arrow has no bfloat16. */
function stored(type: ValueType): ValueType {
  return type.kind === "float" && type.brain ? { kind: "float", bits: 32 } : type;
}

export function arrowField(name: string, type: ValueType, nullable = true): arrow.Field<arrow.DataType> {
  return new arrow.Field(name, arrowType(stored(type)), nullable);
}

function arrowType(type: ValueType): arrow.DataType {
  switch (type.kind) {
    case "null":
      return new arrow.Null();
    case "bool":
      return new arrow.Bool();
    case "int":
      return new arrow.Int(type.signed, type.bits);
    case "float":
      return new arrow.Float({ 16: Precision.HALF, 32: Precision.SINGLE, 64: Precision.DOUBLE }[type.bits]);
    case "decimal":
      return new arrow.Decimal(type.scale, type.bits === 128 ? 38 : 76, type.bits);
    case "string":
      return new arrow.Utf8();
    case "binary":
      return new arrow.Binary();
    case "date":
      return type.bits === 32 ? new arrow.DateDay() : new arrow.DateMillisecond();
    case "time":
      return new arrow.Time(UNITS[type.unit], widthOf(type) === 4 ? 32 : 64);
    case "timestamp":
      return new arrow.Timestamp(UNITS[type.unit], type.zoned ? "UTC" : null);
    case "duration":
      return new arrow.Duration(UNITS[type.unit]);
    case "list": {
      const { of, size } = type;
      if (of.kind === "struct" && of.pair) {
        const parts = of.fields.map((part, index) => arrowField(part.name, part.type, index > 0));
        const entries = new arrow.Struct<{ key: arrow.DataType; value: arrow.DataType }>(parts);
        return new arrow.Map_(new arrow.Field("entries", entries, false));
      }
      return size === undefined
        ? new arrow.List(arrowField("item", of))
        : new arrow.FixedSizeList(size, arrowField("item", of));
    }
    case "struct":
      return new arrow.Struct(type.fields.map((field) => arrowField(field.name, field.type)));
  }
}

/** How many values a row takes although it is null. */
export function slotsOf(type: ValueType): number {
  const inner = childTypes(type).reduce((sum, child) => sum + slotsOf(child), 0);
  return 1 + (type.kind === "list" ? inner * (type.size ?? 0) : inner);
}

export function layOut(type: ValueType, cells: readonly Json[], layout: Layout): void {
  const nulls = cells.reduce<number>((count, cell) => count + Number(cell === null), 0);
  layout.nodes.push({ length: cells.length, nulls });
  if (type.kind === "null") return;
  layout.buffers.push(nulls === 0 ? new Uint8Array() : bits(cells, (cell) => cell !== null));
  switch (type.kind) {
    case "bool":
      layout.buffers.push(bits(cells, (cell) => cell === true));
      return;
    case "string":
    case "binary": {
      const encode = (cell: Json): Buffer =>
        type.kind === "string" ? Buffer.from(scalarText(cell)) : Buffer.from(base64Of(cell), "base64");
      const values = cells.map((cell) => (cell === null ? new Uint8Array() : encode(cell)));
      layout.buffers.push(offsetsOf(values), Buffer.concat(values));
      return;
    }
    case "list": {
      const none = new Array<Json>(type.size ?? 0).fill(null);
      const lists = cells.map((cell) => (cell === null ? none : elementsOf(cell)));
      if (type.size === undefined) layout.buffers.push(offsetsOf(lists));
      const elements: Json[] = [];
      for (const list of lists) for (const element of list) elements.push(element);
      layOut(type.of, elements, layout);
      return;
    }
    case "struct": {
      const rows = cells.map((cell) => (cell === null ? undefined : memberCells(cell, type)));
      for (const [index, field] of type.fields.entries())
        layOut(
          field.type,
          rows.map((row) => (row === undefined ? null : item(row, index))),
          layout,
        );
      return;
    }
    default: {
      const width = widthOf(stored(type));
      const data = Buffer.alloc(cells.length * width);
      for (const [index, cell] of cells.entries())
        if (cell !== null) writeFixed(type, cell, data, index * width, width);
      layout.buffers.push(data);
    }
  }
}

function writeFixed(type: ValueType, cell: Json, data: Buffer, at: number, width: number): void {
  if (type.kind === "float") {
    const value = Number(scalarText(cell));
    if (type.bits === 16) data.writeUInt16LE(float16Bits(value, type.brain === true), at + width - 2);
    else if (type.bits === 32) data.writeFloatLE(value, at);
    else data.writeDoubleLE(value, at);
    return;
  }
  const counted = type.kind === "date" || type.kind === "time" || type.kind === "timestamp";
  const whole = counted
    ? ticksOf(cell, type)
    : type.kind === "decimal"
      ? unscaledOf(cell, type)
      : BigInt(scalarText(cell));
  if (width < 8) data.writeUIntLE(Number(BigInt.asUintN(width * 8, whole)), at, width);
  for (let word = 0; word + 8 <= width; word += 8)
    data.writeBigUInt64LE(BigInt.asUintN(64, whole >> BigInt(word * 8)), at + word);
}

function bits(cells: readonly Json[], isSet: (cell: Json) => boolean): Uint8Array {
  const bytes = new Uint8Array(Math.ceil(cells.length / 8));
  for (const [at, cell] of cells.entries()) if (isSet(cell)) bytes[at >> 3] = (bytes[at >> 3] ?? 0) | (1 << (at & 7));
  return bytes;
}

function offsetsOf(values: readonly { readonly length: number }[]): Uint8Array {
  const offsets = new Int32Array(values.length + 1);
  for (const [at, { length }] of values.entries()) offsets[at + 1] = (offsets[at] ?? 0) + length;
  return new Uint8Array(offsets.buffer);
}
