/** The backslashes of PostgreSQL's text format, which has tabs between its cells and no quotes. */
import { quote } from "../../../feed/errors.js";
import { BadValue } from "../../graph/write/value-input.js";

export const ESCAPED_NULL = "\\N";

/** ClickHouse and MySQL add the quote and the zero. */
const ESCAPES = new Map(
  Object.entries({ "\\": "\\", b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v", "'": "'", 0: "\0" }),
);
const ESCAPE = /\\(.?)/gs;

export function unescaped(cell: string): string {
  return cell.replace(ESCAPE, (escape, letter: string) => {
    const character = ESCAPES.get(letter);
    if (character === undefined)
      throw new BadValue(`${quote(cell)} has ${escape}, which is not a valid escape; check --escapes`);
    return character;
  });
}

/** One backslash that escapes nothing shows that the others do not either. */
export function mayBeEscaped(cell: string): boolean {
  if (cell === ESCAPED_NULL) return true;
  return cell.includes("\\") && [...cell.matchAll(ESCAPE)].every(([, letter = ""]) => ESCAPES.has(letter));
}
