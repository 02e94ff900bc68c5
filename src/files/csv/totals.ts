/** The rows that a spreadsheet adds up its columns in. One looks just like the row of a firm that is called Total. */
import { quote } from "../../../feed/errors.js";
import { inputError } from "../../graph/write/input-error.js";
import type { FileOptions } from "../file-options.js";
import { type CsvRow, isFilled } from "./split-rows.js";

const TOTAL =
  /^(?:(?:grand |sub-?)?totals?|sum|summe|gesamt(?:summe|ergebnis)?|ergebnis|somme|totale|totaal|total général):?$/i;
const FIGURE = /^[-+\p{Sc}]?\d[\d.,'\s]*\p{Sc}?$/u;

export class Totals {
  /** A total that was passed over, after which the data should be at its end. */
  private skipped: { readonly line: number; readonly label: string } | undefined;

  constructor(private readonly choice: FileOptions["totals"]) {}

  /** It is given each row that is not empty, in order. */
  skips({ line, cells }: CsvRow): boolean {
    if (this.choice === "keep") return false;
    const label = cells.find(isFilled)?.trim() ?? "";
    const figures = TOTAL.test(label) ? cells.filter(isFilled).slice(1) : [];
    const isTotal = figures.length > 0 && figures.every((cell) => FIGURE.test(cell.trim()));
    if (this.skipped !== undefined && (!isTotal || label === this.skipped.label))
      throw inputError(
        this.skipped.line,
        `${quote(this.skipped.label)} may be data, since more rows follow it; remove the totals from the file, and pass --totals keep`,
      );
    if (!isTotal) return false;
    if (this.choice === undefined)
      throw inputError(line, `${quote(label)} may start a row of totals; pass --totals skip or --totals keep`);
    if (!/^sub/i.test(label)) this.skipped = { line, label };
    return true;
  }
}
