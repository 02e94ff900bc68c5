/** The way back from `cellJson`, for the outputs that are typed. It is only given text that `cellJson` wrote. */
import { item } from "../item.js";
import { type Json, JsonNumber } from "./json-reader.js";
import { clockTicks, dateDays, timestampTicks } from "./time-text.js";
import type { ValueType } from "./value-type.js";

type Of<Kind> = Extract<ValueType, { kind: Kind }>;

/** A number's digits, or a string's text. */
export function scalarText(cell: Json): string {
  if (cell instanceof JsonNumber) return cell.text;
  if (typeof cell !== "string") throw misfit();
  return cell;
}

/** A date, time or timestamp as the count that stores it. */
export function ticksOf(cell: Json, type: Of<"date" | "time" | "timestamp">): bigint {
  const text = scalarText(cell);
  if (type.kind === "time") return clockTicks(text, type.unit);
  if (type.kind === "timestamp") return timestampTicks(text, type.unit);
  return type.bits === 32 ? BigInt(dateDays(text)) : timestampTicks(text, "ms");
}

export function unscaledOf(cell: Json, { scale }: Of<"decimal">): bigint {
  const digits = BigInt(scalarText(cell).replace(".", ""));
  return scale < 0 ? digits / 10n ** BigInt(-scale) : digits;
}

export function base64Of(cell: Json): string {
  return scalarText(cell).slice("base64:".length);
}

export function elementsOf(cell: Json): Json[] {
  if (!Array.isArray(cell)) throw misfit();
  return cell;
}

/** In the order of the struct's fields. */
export function memberCells(cell: Json, { fields, pair }: Of<"struct">): Json[] {
  return fields.map(({ name }, index) => (pair ? item(elementsOf(cell), index) : memberOf(cell, name)));
}

/** Null where the object lacks it, or is null itself. */
export function memberOf(object: Json, name: string): Json {
  if (object === null) return null;
  if (!(object instanceof Map)) throw misfit();
  return object.get(name) ?? null;
}

function misfit(): TypeError {
  return new TypeError("a value in an image does not have the type that its block states");
}
