/** Text that stands for a value of another type than String, to the JSON that a load reads. The load checks ranges and rules. */
import { listed, quote } from "../../../feed/errors.js";
import { didYouMean } from "../../../feed/suggest.js";
import { JsonSyntaxError, readJson, writeJson } from "../../../feed/values/json-reader.js";
import type { PropertyType, Scalar } from "../../graph/schema/definition.js";
import { BadValue } from "../../graph/write/value-input.js";
import type { FileOptions } from "../file-options.js";
import { amountReader } from "./amounts.js";
import { dateJson, dateTimeJson } from "./dates.js";
import { literalElements } from "./list-literals.js";
import type { NumberStyle } from "./numbers.js";

export type CellStyle = Omit<FileOptions, "decimal"> & NumberStyle;

/** It is given trimmed text that is not empty. */
export type TextReader = (text: string) => string;

const TRUE =
  "true t yes y on 1 1.0 wahr vrai verdadero vero waar verdadeiro sant sand sann tosi prawda pravda истина 참";
const FALSE = "false f no n off 0 0.0 falsch faux falso onwaar falskt falsk usann epätosi fałsz nepravda ложь 거짓";
const BOOLEANS = new Map([
  ...TRUE.split(" ").map((word) => [word, "true"] as const),
  ...FALSE.split(" ").map((word) => [word, "false"] as const),
]);

export function textReader(type: PropertyType, style: CellStyle): TextReader {
  if (type.form === "scalar") return scalarReader(type.scalar, style);
  if (type.form === "enum") return enumReader(type.members);
  return listReader(type.form === "list" ? type.scalar : "F32", style);
}

function scalarReader(scalar: Scalar, style: CellStyle): TextReader {
  switch (scalar) {
    case "String":
      return (text) => JSON.stringify(text);
    case "Bool":
      return boolJson;
    case "F32":
    case "F64":
      return amountReader(false, style);
    case "Date":
      return (text) => dateJson(text, style);
    case "DateTime":
      return (text) => dateTimeJson(text, style);
    case "Blob":
      return blobJson;
    default:
      return amountReader(true, style);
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
  if (!isHex && !text.startsWith("base64:"))
    throw new BadValue(
      `${quote(text)} is not bytes as base64:AP8= or \\x00ff; write them so, as with DuckDB's 'base64:' || base64(column), or as Arrow`,
    );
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

function listReader(scalar: Scalar, style: CellStyle): TextReader {
  const read = scalarReader(scalar, style);
  const readLiteral = scalarReader(scalar, { ...style, decimal: "point" });
  const separator = style.listSeparator;
  return (text) => {
    const bracketed = /^[[{].*[\]}]$/s.test(text);
    if (bracketed && text.startsWith("[")) {
      try {
        const list = readJson(text);
        if (scalar !== "DateTime" || !Array.isArray(list)) return writeJson(list);
        return `[${list.map((element) => (typeof element === "string" ? read(element) : writeJson(element))).join(",")}]`;
      } catch (error) {
        if (!(error instanceof JsonSyntaxError)) throw error;
      }
    }
    const mayBeSplit = separator !== undefined && separator !== "," && text.includes(separator);
    const literal = bracketed && !mayBeSplit ? literalElements(text) : undefined;
    if (literal !== undefined)
      return `[${literal.map((element) => (element === null ? "null" : readLiteral(element))).join(",")}]`;
    // Splitting would keep the brackets and quotes as part of the elements.
    if (bracketed)
      throw new BadValue(
        `${quote(text)} is not a JSON array, such as ["a", "b"] or [1.5, 2]; write the column with SQL's to_json or Python's json.dumps, or the file as Arrow`,
      );
    if (separator === undefined)
      throw new BadValue(
        `${quote(text)} is not a JSON array; name the separator of its elements with --list-separator`,
      );
    const elements = text.split(separator).map((element) => element.trim());
    if (elements.includes("")) throw new BadValue(`${quote(text)} has an empty element`);
    return `[${elements.map(read).join(",")}]`;
  };
}
