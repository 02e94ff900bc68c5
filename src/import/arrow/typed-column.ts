/**
 * From an Arrow column to a property's column, with the very values that a load would read from the column's JSON. The
 * common types are converted whole, and any other by way of each cell's JSON.
 */
import { isAscii, isUtf8 } from "node:buffer";
import { item } from "../../../feed/item.js";
import { Malformed } from "../../../feed/malformed.js";
import { ColumnBuilder } from "../../../feed/values/column-builder.js";
import { type Column, isNull, NO_DATA, NO_OFFSETS, startOf } from "../../../feed/values/column.js";
import { JsonSyntaxError, readJson } from "../../../feed/values/json-reader.js";
import type { ValueType } from "../../../feed/values/value-type.js";
import { valueType } from "../../graph/schema/catalog.js";
import type { PropertyType } from "../../graph/schema/definition.js";
import { BadValue, valueReader } from "../../graph/write/value-input.js";
import type { ColumnReader } from "./column-reader.js";
import { convertNumbers } from "./typed-numbers.js";

/** The cells from `start` to `end`. Undefined if one of them has a fault. */
export type ColumnConverter = (column: Column, start: number, end: number) => Column | undefined;

/** `read` gives a cell's JSON. With `hasNullWords` some texts stand for null, which only that knows. */
export function columnConverter(to: PropertyType, read: ColumnReader, hasNullWords: boolean): ColumnConverter {
  const [type, readValue] = [valueType(to), valueReader(to)];
  return (column, start, end) => {
    const holdsText = (column.children[0] ?? column).type.kind === "string";
    const isLiteral = to.form !== "enum" && !(hasNullWords && holdsText);
    const converted = isLiteral ? convertWhole(column, start, end, type) : undefined;
    if (converted !== undefined) return converted;
    const builder = new ColumnBuilder(type);
    try {
      for (let at = start; at < end; at++) {
        const json = readJson(read(column, at));
        builder.append(json === null ? null : readValue(json));
      }
    } catch (error) {
      if ([BadValue, JsonSyntaxError, Malformed].some((fault) => error instanceof fault)) return undefined;
      throw error;
    }
    return builder.finish();
  };
}

/** Undefined where the cells must be looked at one by one. */
function convertWhole(column: Column, start: number, end: number, type: ValueType): Column | undefined {
  const flags = column.valid?.subarray(start, end);
  const valid = flags?.includes(0) === true ? flags : undefined;
  const empty = { type, length: end - start, width: 0, valid, offsets: NO_OFFSETS, data: NO_DATA, children: [] };
  if (column.width > 0) {
    const data = convertNumbers(column, start, end, type);
    return data && { ...empty, width: data.length / (end - start), data };
  }
  if (column.type.kind !== type.kind) return undefined;
  const items = column.children[0];
  const offsets = offsetsFromZero(column, start, end, items?.length ?? column.data.length);
  if (offsets === undefined) return undefined;
  const [from, to] = [startOf(column, start), startOf(column, end)];
  if (type.kind !== "list") {
    const data = column.data.subarray(from, to);
    return type.kind === "binary" || holdsUtf8(data, offsets) ? { ...empty, offsets, data } : undefined;
  }
  const child =
    from === to ? new ColumnBuilder(type.of).finish() : convertWhole(item(column.children, 0), from, to, type.of);
  if (child === undefined) return undefined;
  const list = { ...empty, offsets, children: [child] };
  return type.size === undefined || holdsVectors(list, type.size) ? list : undefined;
}

/** Undefined if they are out of order or out of bounds, or if a null has content. */
function offsetsFromZero({ offsets, valid }: Column, start: number, end: number, most: number): Int32Array | undefined {
  const shifted = new Int32Array(end - start + 1);
  const first = offsets[start] ?? -1;
  let last = first;
  for (let at = start; at < end; at++) {
    const next = offsets[at + 1] ?? -1;
    if (next < last || (valid !== undefined && valid[at] === 0 && next !== last)) return undefined;
    shifted[at - start + 1] = (last = next) - first;
  }
  return first >= 0 && last <= most ? shifted : undefined;
}

/** The whole must be valid, and no value may start inside a character. */
function holdsUtf8(data: Buffer, offsets: Int32Array): boolean {
  if (isAscii(data)) return true;
  return isUtf8(data) && offsets.every((start) => start === data.length || ((data[start] ?? 0) & 0xc0) !== 0x80);
}

function holdsVectors(list: Column, size: number): boolean {
  for (let at = 0; at < list.length; at++)
    if (!isNull(list, at) && startOf(list, at + 1) - startOf(list, at) !== size) return false;
  return item(list.children, 0).valid === undefined;
}
