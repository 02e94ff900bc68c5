/** The members of a key and of a row, in the formats that have a plain row: Debezium's and the flat one. */
import { fieldsOf, type ShownField, type ShownType } from "../blocks.js";
import { GraphfeedError, quote } from "../errors.js";
import { STRING } from "../values/value-type.js";
import { visibleKey } from "./image-types.js";

/** One of a row's columns, or without `index` the entity's id. */
export type RecordField = Omit<ShownField, "index"> & { readonly index?: number };

export type Side = "before" | "after";

/** A value that the format's type cannot hold. */
export class OutOfRange extends Error {}

export function recordLayout(type: ShownType, side: Side): Record<"key" | "row", RecordField[]> {
  const image = type[side];
  const keyed = visibleKey(type)?.flatMap((part) => image.properties.filter(({ name }) => name === part));
  if (keyed !== undefined) return { key: keyed.map((field) => ({ ...field, required: true })), row: fieldsOf(image) };
  const id = { name: "id", type: STRING, required: true };
  while ([...type.before.properties, ...type.after.properties].some(({ name }) => name === id.name))
    id.name = `_${id.name}`;
  return { key: [id], row: [id, ...fieldsOf(image)] };
}

/** Whether a step about this property can rename the id in a record's key. */
export function bearsOnKey(property: string): boolean {
  return /^_*id$/.test(property);
}

/** `where` completes "cannot be sent in …". */
export function refusedValue(
  type: ShownType,
  column: string,
  id: string,
  where: string,
  { message }: OutOfRange,
): GraphfeedError {
  const { kind, name } = type;
  return new GraphfeedError(
    "conflict",
    `column ${quote(column)} of ${kind} ${name} ${quote(id)} cannot be sent in ${where}: ${message}. ` +
      `Correct the value or exclude ${quote(`${name}.${column}`)}, and then send a new snapshot with graphfeed sink snapshot`,
    { reason: "value_out_of_range" },
  );
}
