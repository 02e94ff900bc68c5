/** CSV and TSV to JSONL. Each record stands on the line that its row starts on, so the load's refusals name the user's lines. */
import { GraphfeedError, quote } from "../../../feed/errors.js";
import { type Bytes, wholeLines } from "../../../feed/values/text-lines.js";
import type { FileOptions } from "../file-options.js";
import type { TableTarget } from "../table-target.js";
import { cellReader } from "./cell-reader.js";
import { findHeader, type Header, SEARCHED_LINES } from "./find-header.js";
import { countLines, type CsvRow, lineError, RowSplitter } from "./split-rows.js";

const SEARCHED_CHARACTERS = 16 << 20;
const PIECE_CHARACTERS = 256 << 10;
const TOTAL =
  /^(?:(?:grand |sub-?)?totals?|sum|summe|gesamt(?:summe|ergebnis)?|ergebnis|somme|totale|totaal|total général):?$/i;
const FIGURE = /^[-+\p{Sc}]?\d[\d.,'\s]*\p{Sc}?$/u;

export async function* csvRecords(
  input: Bytes,
  target: TableTarget,
  options: FileOptions,
  warn: (text: string) => void,
): AsyncGenerator<Buffer> {
  let start = "";
  let startLines = 0;
  let table: CsvTable | undefined;
  const begin = (): CsvTable =>
    new CsvTable(findHeader(start, target, options, options.format === "tsv" ? "\t" : ","), target, options, warn);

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

class CsvTable {
  readonly splitter: RowSplitter;
  private readonly write: (row: CsvRow) => string;
  /** Up to the last column that has a name. */
  private readonly width: number;
  /** The places of the columns with no name. */
  private readonly mustBeEmpty: number[];
  /** The first row. Every other must have as many cells, or one has gained or lost a delimiter. */
  private first: CsvRow | undefined;
  private rows = 0;
  private nextLine = 1;

  constructor(
    readonly header: Header,
    private readonly target: TableTarget,
    private readonly options: FileOptions,
    warn: (text: string) => void,
  ) {
    const { row, dialect } = header;
    const bound = target.bind(row.cells, options, (cause) => lineError(row.line, cause), warn);
    this.width = row.cells.findLastIndex(isFilled) + 1;
    this.mustBeEmpty = row.cells.flatMap((name, index) =>
      isFilled(name) || options.ignoreUnknownColumns === true ? [] : index,
    );
    this.splitter = new RowSplitter(dialect, row.line);
    const style = {
      ...options,
      decimal: options.decimal,
      pointByDefault: dialect.delimiter === "," && row.cells.length > 1,
      padded: dialect.padded,
      quotesAll: bound.every(({ index }) => row.quoted[index]),
    };
    this.write = target.recordWriter(
      bound.map((column) => ({ ...column, read: cellReader(column.part, style) })),
      ({ read, index }, { cells, quoted }: CsvRow) => read(cells[index] ?? "", quoted[index] === true),
      ({ line }, column, cause) => target.cellError("line", line, column, cause),
    );
    const lost = options.headerLine === undefined ? header.above.find((above) => this.mayBeRecord(above)) : undefined;
    if (lost !== undefined)
      throw lineError(
        lost.line,
        `this may be a row, but it is above the header on line ${row.line}; pass --header-line ${row.line} to pass over all above that`,
      );
  }

  *records(text: string): Generator<Buffer> {
    let jsonl = "";
    for (const row of this.splitter.rows(text)) {
      if (row.line === this.header.row.line || !row.cells.some(isFilled) || this.isSkippedTotal(row)) {
        jsonl += "\n".repeat(row.line + 1 - this.nextLine);
      } else {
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
    this.target.checkRowCount(this.rows, this.options, (cause) => lineError(this.header.row.line, cause));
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
          ? "if it is no row of data, remove it"
          : `a cell that holds ${quote(this.header.dialect.delimiter)} must be in quotes`;
      throw lineError(
        faulty.line,
        `this row has ${count} cell${count === 1 ? "" : "s"} and the header has ${names.length}; ${advice}`,
      );
    }
    const stray = this.mustBeEmpty.find((index) => isFilled(cells[index] ?? ""));
    if (stray !== undefined)
      throw lineError(
        line,
        `column ${stray + 1} has no name in the header, but holds ${quote(cells[stray] ?? "")}; name it, or pass --ignore-unknown-columns`,
      );
    if (this.width > 1 && names.every((name, index) => name === (cells[index] ?? "")))
      throw lineError(line, "the header is here again, as in files that were joined; remove it");
  }

  /** A label, and after it nothing but figures. */
  private isSkippedTotal({ line, cells }: CsvRow): boolean {
    const label = cells.find(isFilled)?.trim() ?? "";
    if (this.options.totals === "keep" || !TOTAL.test(label)) return false;
    const figures = cells.filter(isFilled).slice(1);
    if (figures.length === 0 || !figures.every((cell) => FIGURE.test(cell.trim()))) return false;
    if (this.options.totals === "skip") return true;
    throw lineError(line, `${quote(label)} may start a row of totals; pass --totals skip or --totals keep`);
  }

  /** A title has one cell, or cells that do not fit the columns. */
  private mayBeRecord(row: CsvRow): boolean {
    const filled = row.cells.filter(isFilled).length;
    if (row.cells.length < this.width || filled < Math.min(2, this.width)) return false;
    if (filled >= this.width && filled > 2) return true;
    try {
      this.write(row);
      return true;
    } catch (error) {
      if (error instanceof GraphfeedError) return false;
      throw error;
    }
  }
}

function isFilled(cell: string): boolean {
  return cell.trim() !== "";
}
