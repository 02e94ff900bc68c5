/** What one cell of delimited text is: null, text, or a value of its column's type. */
import { quote } from "../../../feed/errors.js";
import { BadValue } from "../../graph/write/value-input.js";
import { type CellStyle, textReader } from "../cells/typed-text.js";
import { isText, type Part } from "../table-target.js";
import { ESCAPED_NULL, mayBeEscaped, unescaped } from "./escapes.js";

export interface CsvStyle extends CellStyle {
  readonly padded: boolean;
  /** The delimiter is one that databases write with escapes. */
  readonly mayBeRaw: boolean;
  /** The header is quoted, so the writer quotes by habit, and a quote tells nothing about a cell. */
  readonly quotesAll: boolean;
}

export type CellReader = (cell: string, quoted: boolean) => string;

/** What databases and data frames write for null. */
const NULL_WORD = /^(?:NULL|null|\\N|#?N\/A|n\/a|NA|<NA>|None|NaN|nan|NaT)$/;
/** What a spreadsheet or a data frame makes of twelve digits or more. */
const SHORTENED = /^[-\u2212]?\d(?:[.,]\d+)?E\+0?(?:1[1-9]|[2-9]\d)$/i;
/** How exporters keep a spreadsheet from taking digits for a number. */
const TEXT_FORMULA = /^="([^"]*)"$/;

export function cellReader(part: Part, style: CsvStyle): CellReader {
  if (style.escapes === true) return escapedReader(part, style);
  const read = plainReader(part, style);
  if (!style.mayBeRaw || style.quotesAll || style.escapes === false) return read;
  return (cell, quoted) => {
    if (!mayBeEscaped(cell)) return read(cell, quoted);
    throw new BadValue(
      `${quote(cell)} may have escapes, as in PostgreSQL's text format; pass --escapes or --no-escapes`,
    );
  };
}

/** Where a null is \N, any other word is text, and so is the \N that an escaped backslash leaves. */
function escapedReader(part: Part, style: CsvStyle): CellReader {
  const read = plainReader(part, { ...style, null: style.null ?? false });
  return (cell, quoted) => {
    if (cell === ESCAPED_NULL) return nullJson(part.nullable, cell);
    const text = unescaped(cell);
    return text === ESCAPED_NULL && isText(part) ? JSON.stringify(text) : read(text, quoted);
  };
}

function plainReader(part: Part, style: CsvStyle): CellReader {
  return isText(part) ? stringReader(part, style) : typedReader(part, style);
}

function typedReader({ type, nullable }: Part, style: CsvStyle): CellReader {
  const read = textReader(type, style);
  const words = new Set(style.null === false ? [] : style.null);
  const isList = type.form === "list";
  const members = type.form === "enum" ? type.members.map((member) => member.toLowerCase()) : [];
  return (cell) => {
    const text = withoutFormula(cell.trim());
    if (text === "" && isList && !nullable) return emptyValue("[]", style);
    if (text === "" || words.has(text)) return nullJson(nullable, text);
    if (!NULL_WORD.test(text) || members.includes(text.toLowerCase())) return read(text);
    if (style.null !== undefined && isList) return read(text);
    // A float's NaN and a formula's #N/A may be a failed calculation, and in a list the word may be an element.
    if (!nullable) throw new BadValue(`${quote(text)} is not a value, and this is required`);
    if (style.null !== undefined)
      throw new BadValue(`${quote(text)} is not a value; pass --null '${text}' if it means null`);
    if (isList || /^(#|nan)/i.test(text)) throw maybeNull(text);
    return "null";
  };
}

function stringReader({ nullable, identifies, outerKey }: Part, style: CsvStyle): CellReader {
  const words = new Set(style.null === false ? [] : style.null);
  const quotesAreMeant = style.quotedEmpty === undefined ? !style.quotesAll : style.quotedEmpty === "text";
  // Only databases write \N, and then they leave an empty string bare.
  const emptyIsText =
    !identifies && style.quotedEmpty !== "null" && (style.escapes === true || words.has(ESCAPED_NULL));
  return (cell, quoted) => {
    const text = style.spaces === "trim" || (style.padded && !quoted) ? cell.trim() : cell;
    const meant = quoted && quotesAreMeant;
    if (text === "" || words.has(text)) {
      if (meant || (emptyIsText && text === "" && !quoted)) return JSON.stringify(text);
      if (quoted && nullable && outerKey === undefined && style.quotedEmpty === undefined)
        throw new BadValue(
          `${quote(text)} in quotes may be text or null, since the header is in quotes too; pass --quoted-empty text or --quoted-empty null`,
        );
      return text === "" && !nullable && !identifies ? emptyValue('""', style) : nullJson(nullable, text);
    }
    if (nullable && !meant && style.null === undefined && NULL_WORD.test(text)) throw maybeNull(text);
    if (SHORTENED.test(text) && style.allowShortened !== true)
      throw new BadValue(
        `${quote(text)} looks like a long number that a spreadsheet has cut short; export the column as text, or pass --allow-shortened if this is meant`,
      );
    if (identifies && !meant && style.spaces === undefined && text !== text.trim())
      throw new BadValue(
        `${quote(text)} has spaces around it, which would be part of an id; pass --spaces trim or --spaces keep`,
      );
    return JSON.stringify(quoted || style.quotes === false ? text : withoutFormula(text));
  };
}

function withoutFormula(text: string): string {
  return text.startsWith("=") ? (TEXT_FORMULA.exec(text)?.[1] ?? text) : text;
}

function nullJson(nullable: boolean, text: string): string {
  if (nullable) return "null";
  throw new BadValue(`this is required, and ${text === "" ? "the cell is empty" : `${quote(text)} means null`}`);
}

function emptyValue(json: string, { allowEmpty }: CsvStyle): string {
  if (allowEmpty === true) return json;
  throw new BadValue(`this is required, and the cell is empty; pass --allow-empty to read it as ${json}`);
}

function maybeNull(text: string): BadValue {
  return new BadValue(`${quote(text)} may mean null; pass --null '${text}' if it does, or --no-null if no word does`);
}
