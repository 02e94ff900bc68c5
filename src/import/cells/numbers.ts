/** Numbers as people write them, to JSON's digits. Each is judged alone, so no other row can change what it means. */
import { quote } from "../../../feed/errors.js";
import { BadValue } from "../../graph/write/value-input.js";

export type DecimalMark = "point" | "comma";

export interface NumberStyle {
  /** From `--decimal`. */
  readonly decimal: DecimalMark | undefined;
  /** The format has decimal points unless the flag says otherwise, as a file with commas between its cells does. */
  readonly pointByDefault: boolean;
}

const PLAIN_WHOLE = /^(?:0|-?[1-9]\d*)$/;
/** No thousands separator stands before other than three digits. */
const PLAIN_DECIMAL = /^-?(?:0|[1-9]\d*)\.(?:\d\d?|\d{4,})$/;
const LONGEST = 2000;

/** Thousands are in threes, or as in India in twos before the last three. */
function spelling(mark: string, separator: string): RegExp {
  const grouped = `[1-9]\\d{0,2}(?<gap>[${separator} \u00a0\u202f\u2009'’])(?:(?:\\d{3}\\k<gap>)*|(?:\\d\\d\\k<gap>)+)\\d{3}`;
  return new RegExp(
    `^(?<sign>[-+\u2212]?)(?=[${mark}]?\\d)(?<whole>\\d*|${grouped})(?:[${mark}](?<fraction>\\d*))?(?<exponent>[eE][-+\u2212]?\\d+)?$`,
  );
}
const SPELLINGS = { point: spelling(".", ","), comma: spelling(",", ".") };

/** East Asian keyboards type full-width digits. Normalising all of the text would also read "10²" as 102. */
function narrowed(text: string): string {
  return text.replace(/[０-９．－＋]/g, (wide) => wide.normalize("NFKC"));
}

function readAs(mark: DecimalMark, text: string): string | undefined {
  const parts = text.length > LONGEST ? undefined : SPELLINGS[mark].exec(narrowed(text))?.groups;
  if (parts === undefined || (parts.gap !== undefined && parts.exponent !== undefined)) return undefined;
  const { sign = "", whole = "", fraction = "", exponent = "" } = parts;
  const digits = whole.replace(/\D/g, "").replace(/^0+/, "") || "0";
  return `${sign === "" || sign === "+" ? "" : "-"}${digits}${fraction === "" ? "" : `.${fraction}`}${exponent.replace("\u2212", "-")}`;
}

export function numberJson(text: string, { decimal, pointByDefault }: NumberStyle): string {
  if (PLAIN_WHOLE.test(text) || (decimal !== "comma" && PLAIN_DECIMAL.test(text))) return text;
  const [point, comma] = [readAs("point", text), readAs("comma", text)];
  const either = point ?? comma;
  if (either === undefined) {
    const advice = /[\d\p{Sc}]|^#+$/u.test(text) ? "; format the column as plain numbers" : "";
    throw new BadValue(`${quote(text)} is not a number${advice}`);
  }
  if (decimal !== undefined) {
    const read = decimal === "point" ? point : comma;
    if (read === undefined) throw new BadValue(`${quote(text)} is not a number with --decimal ${decimal}`);
    return read;
  }
  // Were this taken, "1.234" in the same file or in tomorrow's would be read by the other convention.
  if (pointByDefault && point === undefined)
    throw new BadValue(`${quote(text)} is a number only where the comma is the decimal mark; pass --decimal comma`);
  if (point === undefined || comma === undefined || point === comma) return either;
  if (pointByDefault && !text.includes(",")) return point;
  throw ambiguous(text, point, comma);
}

export function wholeJson(text: string, style: NumberStyle): string {
  if (PLAIN_WHOLE.test(text)) return text;
  const json = numberJson(text, style);
  // No writer gives a whole number three decimals by habit, so "1.000" must pass without the default too.
  if (style.pointByDefault) numberJson(text, { ...style, pointByDefault: false });
  // Decimal types spell a zero with many places as 0E-8.
  if (/^0e-/i.test(json)) return "0";
  // A data frame turns whole numbers into floats when one is missing, and writes those with ".0".
  if (/e/i.test(json) || (/\.0+$/.test(json) && !Number.isSafeInteger(Number(json))))
    throw new BadValue(
      `${quote(text)} may have lost digits; format the column so that it shows every digit, or in pandas keep it as Int64`,
    );
  const digits = /^(-?\d+)(?:\.0+)?$/.exec(json)?.[1];
  if (digits === undefined) throw new BadValue(`${quote(text)} is not a whole number`);
  return digits;
}

function ambiguous(text: string, point: string, comma: string): BadValue {
  return new BadValue(
    `${quote(text)} is ambiguous; pass --decimal point to read it as ${point}, or --decimal comma to read it as ${comma}`,
  );
}
