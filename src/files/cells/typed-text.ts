/** Text that stands for a value of another type than String, to the JSON that a load reads. The load checks ranges and rules. */
import { listed, quote } from "../../../feed/errors.js";
import { didYouMean } from "../../../feed/suggest.js";
import { JsonSyntaxError, readJson, writeJson } from "../../../feed/values/json-reader.js";
import type { PropertyType, Scalar } from "../../graph/schema/definition.js";
import { BadValue } from "../../graph/write/value-input.js";
import type { FileOptions } from "../file-options.js";
import { dateJson, dateTimeJson } from "./dates.js";
import { numberJson, type NumberStyle, wholeJson } from "./numbers.js";

export type CellStyle = Omit<FileOptions, "decimal"> & NumberStyle;

/** It is given trimmed text that is not empty. */
export type TextReader = (text: string) => string;

const BOOLEANS = new Map([
  ..."true t yes y on 1 wahr vrai verdadero vero waar verdadeiro".split(" ").map((word) => [word, "true"] as const),
  ..."false f no n off 0 falsch faux falso onwaar".split(" ").map((word) => [word, "false"] as const),
]);

export function textReader(type: PropertyType, style: CellStyle): TextReader {
  if (type.form === "scalar") return scalarReader(type.scalar, style);
  if (type.form === "enum") return enumReader(type.members);
  return listReader(scalarReader(type.form === "list" ? type.scalar : "F32", style), style.listSeparator);
}

function scalarReader(scalar: Scalar, style: CellStyle): TextReader {
  switch (scalar) {
    case "String":
      return (text) => JSON.stringify(text);
    case "Bool":
      return boolJson;
    case "F32":
    case "F64":
      return (text) => numberJson(text, style);
    case "Date":
      return (text) => dateJson(text, style);
    case "DateTime":
      return (text) => dateTimeJson(text, style);
    case "Blob":
      return blobJson;
    default:
      return (text) => wholeJson(text, style);
  }
}

function boolJson(text: string): string {
  const json = BOOLEANS.get(text.toLowerCase());
  if (json === undefined) throw new BadValue(`${quote(text)} is not true or false, yes or no, 1 or 0`);
  return json;
}

/** PostgreSQL writes bytes as `\x00ff`. */
function blobJson(text: string): string {
  const isHex = text.length % 2 === 0 && /^\\x[0-9a-f]*$/.test(text);
  return JSON.stringify(isHex ? `base64:${Buffer.from(text.slice(2), "hex").toString("base64")}` : text);
}

function enumReader(members: readonly string[]): TextReader {
  const exact = new Set(members);
  return (text) => {
    if (exact.has(text)) return `"${text}"`;
    const [member, rival] = members.filter((name) => name.toLowerCase() === text.toLowerCase());
    if (member !== undefined && rival === undefined) return `"${member}"`;
    throw new BadValue(`${quote(text)} is not one of ${listed(members)}${didYouMean(text, members)}`);
  };
}

function listReader(read: TextReader, separator: string | undefined): TextReader {
  return (text) => {
    const bracketed = /^[[{].*[\]}]$/s.test(text);
    if (bracketed) {
      try {
        return writeJson(readJson(text));
      } catch (error) {
        if (!(error instanceof JsonSyntaxError)) throw error;
      }
    }
    // Splitting ['a', 'b'] or {a,b} would keep the brackets and quotes as part of the elements.
    if (bracketed) throw new BadValue(`${quote(text)} is not a JSON array, such as ["a", "b"] or [1.5, 2]`);
    if (separator === undefined)
      throw new BadValue(
        `${quote(text)} is not a JSON array; name what stands between its elements with --list-separator`,
      );
    const elements = text.split(separator).map((element) => element.trim());
    if (elements.includes("")) throw new BadValue(`${quote(text)} has an empty element`);
    return `[${elements.map(read).join(",")}]`;
  };
}
