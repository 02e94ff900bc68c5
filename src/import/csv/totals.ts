/** The rows that a spreadsheet adds up its columns in. One looks just like the row of a firm that is called Total. */
import { quote } from "../../../feed/errors.js";
import { inputError } from "../../graph/write/input-error.js";
import { isFigure } from "../cells/amounts.js";
import type { FileOptions } from "../file-options.js";
import { type CsvRow, isFilled } from "./split-rows.js";

const WORDS = [
  "totals?|sum|result|summe|gesamt(?:summe|ergebnis|betrag)?|insgesamt|ergebnis|somme|résultat|suma|soma|resultado|somma|totale",
  "(?:eind)?totaal|som|(?:total)?summa|totalt|i alt|yhteensä|razem|celkem|итого|всего|合計|総計|合计|总计|總計|합계|총계",
].join("|");
const GRAND = "result|général|general|geral|complessivo|generale";
const TOTAL = new RegExp(`^(?:grand )?(?:${WORDS})(?: (?:${GRAND}))?\\s?[:：]?$`, "i");
const SUBTOTAL = /^(?:sub-?tota(?:ls?|le|al)|sous-total|zwischensumme|delsumma|小計|小计)\s?[:：]?$/i;
/** How spreadsheets label the total of a group, and how some products are named. */
const GROUP_TOTAL = new RegExp(` (?:${WORDS})$|^total `, "i");
const REMOVE = "remove the totals from the file, and pass --totals keep";

export class Totals {
  /** A total that was passed over, after which the data should be at its end. */
  private skipped: { readonly line: number; readonly label: string } | undefined;

  constructor(private readonly options: Pick<FileOptions, "totals" | "currency">) {}

  /** It is given each row that is not empty, in order. */
  skips({ line, cells }: CsvRow): boolean {
    const choice = this.options.totals;
    if (choice === "keep") return false;
    const label = cells.find(isFilled)?.trim() ?? "";
    const isTotal = (TOTAL.test(label) || SUBTOTAL.test(label)) && this.hasOnlyFigures(cells);
    if (this.skipped !== undefined && (!isTotal || label === this.skipped.label))
      throw inputError(
        this.skipped.line,
        `${quote(this.skipped.label)} may be data, since more rows follow it; ${REMOVE}`,
      );
    if (!isTotal) {
      if (choice === "skip" && GROUP_TOTAL.test(label) && this.hasOnlyFigures(cells))
        throw inputError(line, `${quote(label)} may be data or the total of a group; ${REMOVE}`);
      return false;
    }
    if (choice === undefined)
      throw inputError(line, `${quote(label)} may start a row of totals; pass --totals skip or --totals keep`);
    if (!SUBTOTAL.test(label)) this.skipped = { line, label };
    return true;
  }

  /** After the label. */
  private hasOnlyFigures(cells: readonly string[]): boolean {
    const figures = cells.filter(isFilled).slice(1);
    return figures.length > 0 && figures.every((cell) => isFigure(cell.trim(), this.options.currency));
  }
}
