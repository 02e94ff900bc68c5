/**
 * Delimited text to rows of cells, as in RFC 4180. What a cell means depends on whether it was quoted, and csv-parse
 * tells that only at ten times its usual cost.
 */
import { inputError } from "../../graph/write/input-error.js";

export const MAX_QUOTED_CHARACTERS = 128 << 20;

const [LF, CR, SPACE, QUOTE, BOM] = [0x0a, 0x0d, 0x20, 0x22, 0xfeff];

export interface Dialect {
  readonly delimiter: string;
  /** Without it, a quote is a character like any other. */
  readonly quotes: boolean;
  /** Spaces may stand before an opening quote. */
  readonly padded: boolean;
}

export interface CsvRow {
  /** Where it starts. */
  readonly line: number;
  readonly cells: string[];
  /** True at the places of the cells that were in quotes. */
  readonly quoted: boolean[];
}

export function isFilled(cell: string): boolean {
  return cell.trim() !== "";
}

export function countLines(text: string): number {
  return text.match(/\r\n?|\n/g)?.length ?? 0;
}

export class RowSplitter {
  private row: CsvRow | undefined;
  /** A quoted cell that has not closed yet, and the line that it starts on. */
  private open: { text: string; readonly line: number } | undefined;
  private readonly delimiter: number;

  constructor(
    private readonly dialect: Dialect,
    /** Of the next character. */
    public line: number,
  ) {
    this.delimiter = dialect.delimiter.charCodeAt(0);
  }

  /** Each text ends with a line, or with the file. */
  *rows(text: string): Generator<CsvRow> {
    const { delimiter } = this;
    const { quotes, padded } = this.dialect;
    for (let at = 0; at < text.length;) {
      if (this.row === undefined && text.charCodeAt(at) === BOM) at++;
      const row = (this.row ??= { line: this.line, cells: [], quoted: [] });
      let code: number;
      do {
        let end = at;
        if (padded && this.open === undefined) end = this.afterSpaces(text, at);
        if (this.open !== undefined || (quotes && text.charCodeAt(end) === QUOTE)) {
          end = this.quotedCell(text, this.open === undefined ? end + 1 : at, row);
          if (end < 0) return;
          code = text.charCodeAt(end);
        } else {
          code = text.charCodeAt(end);
          while (code !== delimiter && code !== LF && code !== CR && end < text.length) code = text.charCodeAt(++end);
          row.cells.push(text.slice(at, end));
        }
        at = end + 1;
      } while (code === delimiter);
      if (code === CR && text.charCodeAt(at) === LF) at++;
      this.line++;
      this.row = undefined;
      yield row;
    }
  }

  end(): void {
    if (this.open !== undefined)
      throw inputError(
        this.open.line,
        "a quote opens here and never closes; the file may be cut short, or need --no-quotes",
      );
  }

  /** Answers where the cell ends, or -1 if it goes on in the next text. */
  private quotedCell(text: string, start: number, row: CsvRow): number {
    let close = text.indexOf('"', start);
    while (close >= 0 && text.charCodeAt(close + 1) === QUOTE) close = text.indexOf('"', close + 2);
    const part = text.slice(start, close < 0 ? undefined : close);
    const open = this.open ?? { text: "", line: this.line };
    open.text += part.replaceAll('""', '"');
    this.line += countLines(part);
    this.open = close < 0 ? open : undefined;
    if (open.text.length > MAX_QUOTED_CHARACTERS)
      throw inputError(open.line, `a quote opens here and is not closed within ${MAX_QUOTED_CHARACTERS >> 20} MiB`);
    if (close < 0) return -1;

    const end = this.afterSpaces(text, close + 1);
    if (end < text.length && ![this.delimiter, LF, CR].includes(text.charCodeAt(end)))
      throw inputError(
        open.line,
        `column ${row.cells.length + 1} starts with a quote, and text follows the next quote${this.line > open.line ? `, on line ${this.line}` : ""}. ` +
          "Close the quote and double any inside it, or pass --no-quotes if this file never quotes its cells",
      );
    row.quoted[row.cells.length] = true;
    row.cells.push(open.text);
    return end;
  }

  private afterSpaces(text: string, start: number): number {
    let at = start;
    while (this.delimiter !== SPACE && text.charCodeAt(at) === SPACE) at++;
    return at;
  }
}
