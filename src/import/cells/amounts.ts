/** Numbers that a spreadsheet shows with a currency or a percent sign. Neither is dropped unless a flag says so. */
import { quote } from "../../../feed/errors.js";
import { BadValue } from "../../graph/write/value-input.js";
import type { FileOptions } from "../file-options.js";
import { numberJson, type NumberStyle, wholeJson } from "./numbers.js";

type AmountStyle = NumberStyle & Pick<FileOptions, "currency" | "percent">;

const LONGEST = 80;
const BARE = /^[-+\u2212]?[\d.,].*\d$|^-?\d$/;
const CURRENCY = /\p{Lu}{0,3}\p{Sc}|(?<!\p{L})(?:[A-Z]{3}|kr\.?|Fr\.|zł|Kč|Ft|lei|円|元)(?!\p{L})/u;
const DIGITS = /^[-+\u2212(]?[.,]?\d(?:[\d.,'’\s]*\d)?[-)]?$/;

/** Whether a cell is a number in any dress, without saying which. */
export function isFigure(text: string, currencies: readonly string[] = []): boolean {
  return (
    text.length <= LONGEST &&
    [CURRENCY, ...currencies].some((sign) => DIGITS.test(without(text, sign).replace(/\s*%$|E[-+\u2212]\d+$/i, "")))
  );
}

export function amountReader(isWhole: boolean, style: AmountStyle): (text: string) => string {
  const read = isWhole ? wholeJson : numberJson;
  // Only a spreadsheet writes these signs, and it writes its own locale's marks whatever the delimiter is.
  const shown = { decimal: style.decimal, pointByDefault: false };
  const currencies = (style.currency ?? []).toSorted((a, b) => b.length - a.length);
  return (text) => {
    if (text.length > LONGEST || BARE.test(text)) return read(text, style);
    if (text.endsWith("%") && isFigure(text)) {
      const points = read(text.slice(0, -1).trim(), shown);
      if (style.percent === "points") return points;
      const fraction = hundredth(points);
      if (style.percent === undefined)
        throw new BadValue(
          `${quote(text)} is a percentage; pass --percent points to read it as ${points}` +
            (isWhole ? "" : `, or --percent fraction to read it as ${Number(fraction)}`),
        );
      if (isWhole) throw new BadValue(`${quote(text)} is read as a fraction, and this takes whole numbers`);
      return fraction;
    }
    const named = currencies.find((sign) => DIGITS.test(without(text, sign)));
    if (named !== undefined) return read(withMinusFirst(without(text, named)), shown);
    const sign = CURRENCY.exec(text)?.[0];
    if (sign !== undefined && DIGITS.test(without(text, sign)))
      throw new BadValue(`${quote(text)} has a currency; pass --currency '${sign}' to read the number alone`);
    return read(text, style);
  };
}

/** A sign between digits is left, or "1€50" would be 150. */
function without(text: string, sign: string | RegExp): string {
  const found = typeof sign === "string" ? sign : (sign.exec(text)?.[0] ?? "");
  const at = text.indexOf(found);
  if (at < 0) return text;
  const [before, after] = [text.slice(0, at).trim(), text.slice(at + found.length).trim()];
  return /\d/.test(before) && /\d/.test(after) ? text : before + after;
}

/** Accountants write a debt in brackets, and the Dutch with its minus last. */
function withMinusFirst(text: string): string {
  return text.replace(/^\((.*)\)$|^(.*)-$/, "-$1$2");
}

/** By the exponent, since dividing 1.1 by 100 does not give the float nearest to 0.011. */
function hundredth(json: string): string {
  const [digits = "", exponent = "0"] = json.split(/e/i);
  return `${digits}e${Number(exponent) - 2}`;
}
