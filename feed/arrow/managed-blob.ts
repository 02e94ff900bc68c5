/** Lance's type `lance.blob.v2`, which is a struct in Arrow. The feed has just the bytes, and those go into its first field. */
import { type Column, NO_DATA, NO_OFFSETS, nullColumn } from "../values/column.js";
import { STRING, type ValueType } from "../values/value-type.js";
import type { ArrowField, ArrowForm } from "./field.js";

const U64: ValueType = { kind: "int", bits: 64, signed: false };
const EMPTY_FIELDS = [
  { name: "uri", type: STRING },
  { name: "position", type: U64 },
  { name: "size", type: U64 },
];
const type: ValueType = { kind: "struct", fields: [{ name: "data", type: { kind: "binary" } }, ...EMPTY_FIELDS] };

export function blobField(form: ArrowForm): ArrowField {
  return { name: form.name, type, form: { ...form, children: [{ name: "data", nullable: true, large: true }] } };
}

export function blobColumn(bytes: Column): Column {
  const { length, valid } = bytes;
  const children = [bytes, ...EMPTY_FIELDS.map((field) => nullColumn(field.type, length))];
  return { type, length, width: 0, valid, offsets: NO_OFFSETS, data: NO_DATA, children };
}
