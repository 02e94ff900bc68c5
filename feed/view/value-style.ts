/** Shows some values as text: a vector as its digest, or a 64-bit integer as its digits. */
import { hash } from "node:crypto";
import { item } from "../item.js";
import { ColumnBuilder } from "../values/column-builder.js";
import { bigintAt, type Column, isNull, startOf } from "../values/column.js";
import { childTypes, isVector, STRING, type ValueType } from "../values/value-type.js";

export interface ValueStyle {
  /** For readers whose numbers are doubles. */
  readonly quotesInt64?: boolean;
  readonly digestsVectors?: boolean;
}

const PAIR = ["key", "value"];

function becomesText(type: ValueType, style: ValueStyle): boolean {
  if (isVector(type) && style.digestsVectors === true) return true;
  return style.quotesInt64 === true && (type.kind === "duration" || (type.kind === "int" && type.bits === 64));
}

export function isRestyled(type: ValueType, style: ValueStyle): boolean {
  return becomesText(type, style) || childTypes(type).some((child) => isRestyled(child, style));
}

/** The type that the reader sees. In it, the two parts of a map's entry have names. */
export function styledType(type: ValueType, style: ValueStyle): ValueType {
  if (becomesText(type, style)) return STRING;
  if (type.kind === "list") return { ...type, of: styledType(type.of, style) };
  if (type.kind !== "struct") return type;
  const fields = type.fields.map((field, index) => ({
    name: type.pair ? item(PAIR, index) : field.name,
    type: styledType(field.type, style),
  }));
  return { ...type, fields };
}

/** A stored column as one of the type that `styledType` gave for it. */
export function restyle(column: Column, shown: ValueType): Column {
  if (shown.kind === column.type.kind) {
    const children = childTypes(shown).map((child, index) => restyle(item(column.children, index), child));
    return { ...column, type: shown, children };
  }
  const texts = new ColumnBuilder(STRING);
  for (let at = 0; at < column.length; at++) {
    if (isNull(column, at)) texts.append(null);
    else texts.append(column.type.kind === "list" ? `sha256:${digestAt(column, at)}` : String(bigintAt(column, at)));
  }
  return texts.finish();
}

/** A null element counts as zero bytes, whatever is stored under it. */
function digestAt(vectors: Column, row: number): string {
  const items = item(vectors.children, 0);
  const [start, end, { width }] = [startOf(vectors, row), startOf(vectors, row + 1), items];
  let bytes = items.data.subarray(start * width, end * width);
  if (items.valid?.subarray(start, end).includes(0) === true) {
    bytes = Buffer.from(bytes);
    for (let at = start; at < end; at++)
      if (isNull(items, at)) bytes.fill(0, (at - start) * width, (at - start + 1) * width);
  }
  return hash("sha256", bytes);
}
