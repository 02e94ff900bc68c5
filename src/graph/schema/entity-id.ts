import { hash } from "node:crypto";
import { item } from "../../../feed/item.js";
import type { Row } from "../../../feed/source.js";
import { valueAt } from "../../../feed/values/column.js";
import { plainDecimal, shortestFloat32 } from "../../../feed/values/float-text.js";
import type { Value } from "../../../feed/values/value-type.js";
import type { Field, UniqueKey } from "./catalog.js";

const LONGEST_PLAIN_KEY = 96;

/** The id that a key's values give, or undefined if one of them is missing. */
export function tupleText(fields: readonly Field[], valueOf: (field: Field) => Value | undefined): string | undefined {
  const texts: string[] = [];
  for (const field of fields) {
    const value = valueOf(field);
    // Lists and Blobs are never members of a key, so an object here is a null.
    if (value === undefined || typeof value === "object") return undefined;
    const { type } = field;
    if (type.kind === "float")
      texts.push(plainDecimal(type.bits === 32 ? shortestFloat32(Number(value)) : Number(value)));
    else texts.push(String(value));
  }
  return texts.length === 1 ? texts[0] : JSON.stringify(texts);
}

export function rowTupleText(fields: readonly Field[], row: Row): string | undefined {
  return tupleText(fields, (field) => valueAt(item(row.columns, field.index), row.at));
}

/** What a unique key's column stores for a row: "=" and the tuple, or "#" and its digest when that is long. */
export function uniqueText(key: UniqueKey, row: Row): string | undefined {
  const text = rowTupleText(key.fields, row);
  if (text === undefined) return undefined;
  return text.length <= LONGEST_PLAIN_KEY ? `=${text}` : `#${hash("sha256", text, "base64url")}`;
}
