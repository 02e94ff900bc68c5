/** Finds the header and the delimiter together: they are the line and the character that name most of the type's parts. */
import { GraphfeedError, listed, quote } from "../../../feed/errors.js";
import { item } from "../../../feed/item.js";
import { didYouMean } from "../../../feed/suggest.js";
import { inputError } from "../../graph/write/input-error.js";
import type { FileOptions } from "../file-options.js";
import type { TableTarget } from "../table-target.js";
import { type CsvRow, type Dialect, isFilled, RowSplitter } from "./split-rows.js";

export const SEARCHED_LINES = 100;
const DELIMITERS = [",", ";", "\t", "|"];
const NAMED = new Map([
  ["tab", "\t"],
  ["space", " "],
]);

export interface Header {
  /** Where `--columns` names the columns, it is on line 0. */
  readonly row: CsvRow;
  readonly dialect: Dialect;
  /** The lines above it that hold anything, each taken alone. */
  readonly above: readonly CsvRow[];
  /** The rest of the text, from the header on. */
  readonly text: string;
}

/** `start` is the first lines of the file. `usual` is the delimiter where the header shows none. */
export function findHeader(start: string, target: TableTarget, options: FileOptions, usual: string): Header {
  const lines = start.split(/(?<=\n|\r(?!\n))/, Math.max(SEARCHED_LINES, options.headerLine ?? 0));
  // Excel reads the delimiter from a first line such as this.
  const declared = /^\uFEFF?"?sep=(.)"?[,;\t]*\s*$/i.exec(lines[0] ?? "")?.[1];
  const given = NAMED.get(options.delimiter ?? "") ?? options.delimiter ?? declared;
  const delimiters = given === undefined ? [usual, ...DELIMITERS.filter((other) => other !== usual)] : [given];
  const quotes = options.quotes ?? options.escapes !== true;
  if (options.columns !== undefined) {
    const [cells, skipped] = [options.columns.split(","), declared === undefined ? 0 : 1];
    const text = "\n".repeat(skipped) + start.slice(skipped * (lines[0]?.length ?? 0));
    const dialects = delimiters.map((delimiter) => ({ delimiter, quotes, padded: options.spaces === "trim" }));
    const fits = (dialect: Dialect): boolean => firstRow(text.trimStart(), dialect, 1)?.cells.length === cells.length;
    return { row: { line: 0, cells, quoted: [] }, dialect: dialects.find(fits) ?? item(dialects, 0), above: [], text };
  }

  let best: { row: CsvRow; delimiter: string; score: number; offset: number } | undefined;
  let offset = 0;
  for (const [index, text] of lines.entries()) {
    for (const delimiter of (options.headerLine ?? index + 1) === index + 1 ? delimiters : []) {
      const row = firstRow(start.slice(offset), { delimiter, quotes, padded: true }, index + 1);
      const score = target.partsNamed(row?.cells ?? []).size;
      if (row !== undefined && score > (best?.score ?? 0)) best = { row, delimiter, score, offset };
    }
    offset += text.length;
  }
  if (best === undefined) throw noHeader(lines, target, options.headerLine);

  const { row, delimiter } = best;
  const text = start.slice(best.offset);
  const spaced = firstRow(text, { delimiter, quotes: false, padded: false }, row.line)?.cells ?? [];
  // Spaces after every delimiter, or before every one, are layout. A stray one in a header says nothing of the rows.
  const padded =
    options.spaces === undefined
      ? spaced.length > 1 &&
        (spaced.slice(1).every((cell) => cell.startsWith(" ")) ||
          (spaced.length > 2 && spaced.slice(0, -1).every((cell) => cell.endsWith(" "))))
      : options.spaces === "trim";
  const dialect = { delimiter, quotes, padded };
  const above = lines
    .slice(0, row.line - 1)
    .map((line, index) => firstRow(line, dialect, index + 1) ?? { line: index + 1, cells: [line.trim()], quoted: [] })
    .filter(({ line, cells }) => cells.some(isFilled) && (line > 1 || declared === undefined));
  return { row, dialect, above, text };
}

/** Undefined where the text cannot be split in this way, as a title with a stray quote cannot. */
function firstRow(text: string, dialect: Dialect, line: number): CsvRow | undefined {
  try {
    const [row] = new RowSplitter(dialect, line).rows(text);
    return row;
  } catch (error) {
    if (error instanceof GraphfeedError) return undefined;
    throw error;
  }
}

function noHeader(lines: readonly string[], target: TableTarget, headerLine: number | undefined): GraphfeedError {
  const index = headerLine === undefined ? lines.findIndex((line) => line.trim() !== "") : headerLine - 1;
  const text = lines[index]?.trim();
  if (text === undefined)
    return inputError(headerLine ?? 1, "there is no header; the file is empty, or ends before it");
  const names = target.parts.map(({ name }) => name);
  const hint = text.split(/[,;\t|]/, 1000).map((word) => didYouMean(word.replaceAll('"', "").trim(), names));
  return inputError(
    index + 1,
    `expected a header that names the columns of ${target.type.name} (${listed(names)}), found ${quote(text)}${hint.find(Boolean) ?? ""}. ` +
      "If they are separated by a character other than , ; | or a tab, pass --delimiter. If there is no header, name the columns with --columns",
  );
}
