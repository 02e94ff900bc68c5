/** CSV and TSV to JSONL. Each record stands on the line that its row starts on, so the load's refusals name the user's lines. */
import { GraphfeedError, quote } from "../../../feed/errors.js";
import { type Bytes, wholeLines } from "../../../feed/values/text-lines.js";
import { inputError } from "../../graph/write/input-error.js";
import type { FileOptions } from "../file-options.js";
import type { TableTarget } from "../table-target.js";
import { fileFault } from "../unpacking.js";
import { cellReader } from "./cell-reader.js";
import { findHeader, type Header, SEARCHED_LINES } from "./find-header.js";
import { countLines, type CsvRow, type Dialect, isFilled, RowSplitter } from "./split-rows.js";
import { Totals } from "./totals.js";

const SEARCHED_CHARACTERS = 16 << 20;
const PIECE_CHARACTERS = 256 << 10;
const PSQL_FOOTER = /^\(\d+ rows?\)$/;

/** `usual` is the delimiter where the header shows none. */
export async function* csvRecords(
  input: Bytes,
  target: TableTarget,
  options: FileOptions,
  usual: string,
  warn: (text: string) => void,
): AsyncGenerator<Buffer> {
  let start = "";
  let startLines = 0;
  let table: CsvTable | undefined;
  const begin = (): CsvTable => new CsvTable(findHeader(start, target, options, usual), target, options, warn);

  for await (const bytes of wholeLines(input, () => table?.splitter.line ?? startLines + 1)) {
    let text = bytes.toString();
    if (table === undefined) {
      start += text;
      startLines += countLines(text);
      if (startLines < SEARCHED_LINES + (options.headerLine ?? 0) && start.length < SEARCHED_CHARACTERS) continue;
      table = begin();
      text = table.header.text;
    }
    yield* table.records(text);
  }
  if (table === undefined) yield* (table = begin()).records(table.header.text);
  table.end();
}

/** Many writers of tabs and bars never quote, and some of those escape. */
function mayBeRaw({ delimiter }: Dialect): boolean {
  return "\t|".includes(delimiter);
}

class CsvTable {
  readonly splitter: RowSplitter;
  private readonly write: (row: CsvRow) => string;
  /** Up to the last column that has a name. */
  private readonly width: number;
  /** How many columns name a part of the type. */
  private readonly named: number;
  /** The places of the columns with no name. */
  private readonly mustBeEmpty: number[];
  /** The first row. Every other must have as many cells, or one has gained or lost a delimiter. */
  private first: CsvRow | undefined;
  private readonly totals: Totals;
  private rows = 0;
  private nextLine = 1;

  constructor(
    readonly header: Header,
    private readonly target: TableTarget,
    private readonly options: FileOptions,
    warn: (text: string) => void,
  ) {
    const { row, dialect } = header;
    const bound = target.bind(row.cells, options, (cause) => this.headerFault(cause), warn);
    this.width = row.cells.findLastIndex(isFilled) + 1;
    this.named = target.partsNamed(row.cells).size;
    this.mustBeEmpty = row.cells.flatMap((name, index) =>
      isFilled(name) || options.ignoreUnknownColumns === true ? [] : index,
    );
    this.splitter = new RowSplitter(dialect, row.line || 1);
    this.totals = new Totals(options);
    const style = {
      ...options,
      decimal: options.decimal,
      pointByDefault: dialect.delimiter === "," && row.cells.length > 1,
      padded: dialect.padded,
      quotes: dialect.quotes,
      mayBeRaw: mayBeRaw(dialect),
      quotesAll: bound.every(({ index }) => row.quoted[index]),
    };
    this.write = target.recordWriter(
      bound.map((column) => ({ ...column, read: cellReader(column.part, style) })),
      ({ read, index }, { cells, quoted }: CsvRow) => read(cells[index] ?? "", quoted[index] === true),
      ({ line }, column, cause) => target.cellError("line", line, column, cause),
    );
    if (options.headerLine === undefined) this.checkTitles(warn);
  }

  *records(text: string): Generator<Buffer> {
    let jsonl = "";
    for (const row of this.splitter.rows(text)) {
      if (row.line === this.header.row.line || !row.cells.some(isFilled) || this.totals.skips(row)) {
        jsonl += "\n".repeat(row.line + 1 - this.nextLine);
      } else {
        this.checkIsOneRecord(row);
        this.checkShape(row);
        jsonl += "\n".repeat(row.line - this.nextLine) + this.write(row);
        this.rows++;
      }
      this.nextLine = row.line + 1;
      if (jsonl.length < PIECE_CHARACTERS) continue;
      yield Buffer.from(jsonl);
      jsonl = "";
    }
    yield Buffer.from(jsonl);
  }

  end(): void {
    this.splitter.end();
    this.target.checkRowCount(this.rows, this.options, (cause) => this.headerFault(cause));
  }

  private headerFault(cause: string): GraphfeedError {
    const { line } = this.header.row;
    return line === 0 ? fileFault(cause) : inputError(line, cause);
  }

  private checkShape(row: CsvRow): void {
    const { line, cells } = row;
    const names = this.header.row.cells;
    const first = (this.first ??= row);
    const odd = cells.length < this.width || cells.findLastIndex(isFilled) >= names.length;
    if (odd || cells.length !== first.cells.length) {
      // Of two rows that differ, the one that is unlike the header is at fault.
      const faulty = odd || cells.length !== names.length ? row : first;
      const count = faulty.cells.length;
      const advice =
        count < names.length
          ? "if it is not a row of data, remove it"
          : `a cell that holds ${quote(this.header.dialect.delimiter)} must be in quotes`;
      throw inputError(
        faulty.line,
        `this row has ${count} cell${count === 1 ? "" : "s"} and ${this.header.row.line === 0 ? "--columns" : "the header"} has ${names.length}; ${advice}`,
      );
    }
    const stray = this.mustBeEmpty.find((index) => isFilled(cells[index] ?? ""));
    if (stray !== undefined)
      throw inputError(
        line,
        `column ${stray + 1} has no name in the header, but holds ${quote(cells[stray] ?? "")}; name it, or pass --ignore-unknown-columns`,
      );
  }

  private checkIsOneRecord({ line, cells, quoted }: CsvRow): void {
    const { row: header, dialect } = this.header;
    if (header.line === 0 && this.isHeader(cells)) throw inputError(line, "this is a header, so leave out --columns");
    if (this.isHeader(cells))
      throw inputError(line, "the header is here again, as in files that were joined; remove it");
    if (cells.length === 1 && quoted[0] !== true && PSQL_FOOTER.test(cells[0] ?? ""))
      throw inputError(line, "this is the count that psql prints below a table; export with psql --csv");
    // Two stray quotes would swallow the rows between them.
    if (this.splitter.line <= line + 1 || this.options.quotes === true || !mayBeRaw(dialect)) return;
    const lines = cells
      .join(dialect.delimiter)
      .split(/\r\n?|\n/)
      .filter((text) => text !== "");
    if (lines.length > 1 && lines.every((text) => text.split(dialect.delimiter).length >= header.cells.length))
      throw inputError(
        line,
        `the ${lines.length} lines from here may be as many rows, or one row with a cell in quotes; pass --no-quotes or --quotes`,
      );
  }

  /** In any order and case. With one column, a name may as well be a value. */
  private isHeader(cells: readonly string[]): boolean {
    const names = this.header.row.cells;
    if (this.width > 1 && names.every((name, index) => name === (cells[index] ?? ""))) return true;
    // Most rows are settled by their first cell.
    const first = cells.find(isFilled) ?? "";
    if (!names.includes(first) && this.target.partNamed(first) === undefined) return false;
    return this.named > 1 && this.target.partsNamed(cells).size >= this.named;
  }

  /** A row with only its key looks just like a title, so no line is passed over in silence. */
  private checkTitles(warn: (text: string) => void): void {
    const { row, above } = this.header;
    const flag = `--header-line ${row.line}`;
    const refuse = ({ line }: CsvRow, what: string): GraphfeedError =>
      inputError(
        line,
        `this may be ${what}, but it is above the header on line ${row.line}; pass ${flag} to skip everything above that`,
      );
    const earlier = above.find(({ cells }) => {
      const parts = [...this.target.partsNamed(cells)];
      return parts.length > 1 || parts.some(({ identifies }) => identifies);
    });
    if (earlier !== undefined) throw refuse(earlier, "the header of another table");
    const lost = above.find((other) => this.mayBeRecord(other));
    if (lost !== undefined) throw refuse(lost, "a row");
    const [title] = above;
    if (title === undefined) return;
    const more = above.length === 1 ? "" : ` and ${above.length - 1} more`;
    warn(
      `line ${title.line} (${quote(title.cells.find(isFilled) ?? "")})${more} above the header: skipped as a title; pass ${flag} to confirm that`,
    );
  }

  /** A title has one cell, a label, or cells that do not fit the columns. */
  private mayBeRecord(row: CsvRow): boolean {
    const filled = row.cells.filter(isFilled).length;
    if (row.cells.length < this.width || filled < Math.min(2, this.width)) return false;
    if (filled >= this.width && (filled > 2 || (filled === 2 && row.cells[0]?.trim().endsWith(":") !== true)))
      return true;
    try {
      this.write(row);
      return true;
    } catch (error) {
      if (error instanceof GraphfeedError) return false;
      throw error;
    }
  }
}
