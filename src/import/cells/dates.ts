/** Dates and times as people write them, to ISO 8601. Each is judged alone, so no other row can change what it means. */
import { quote } from "../../../feed/errors.js";
import { DAY_MS } from "../../../feed/values/time-text.js";
import { MAX_MILLISECONDS, parseDate, parseDateTime } from "../../../feed/values/time-input.js";
import { BadValue } from "../../graph/write/value-input.js";
import { DATE_NUMBERS, type FileOptions } from "../file-options.js";
import { isWeekday, monthNamed } from "./date-words.js";
import { numberJson } from "./numbers.js";

type DateStyle = Pick<FileOptions, "dateOrder" | "dateNumbers" | "yearsFrom" | "decimal" | "truncateTimes">;

const LONGEST = 80;
/** These need no second look: the load checks that the day and the time exist. */
const ISO_DATE = /^(?:\d{4}|[+-]\d{6})-\d\d-\d\d$/;
const ISO_DATE_TIME = /^(?:\d{4}|[+-]\d{6})-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d{1,3}0*)?(?:Z|[+-]\d\d:\d\d)?$/;
const CLOCK =
  /^(?<date>.+?)(?:t|,? (?:at )?)(?<hour>\d\d?)(?::(?<minute>\d\d)(?::(?<second>\d\d(?:[.,]\d+)?))?|(?= ?[ap]\.?m))(?: ?(?<half>[ap])\.?m\.?)?(?: ?(?:z|utc|gmt))?(?: ?(?<offset>[+-]\d\d(?::?\d\d)?))?$/;
/** As C's ctime has it: the year after the time. */
const YEAR_LAST = /^(\D+ \d\d?) (\d\d:\d\d:[\d.]+)((?: utc| gmt| [+-]\d{4})?) (\d{4})\b/;
const EAST_ASIAN_WEEKDAY = / ?(?:[(（][日月火水木金土](?:曜日)?[)）]|星期.|.요일)/;
const EAST_ASIAN_CLOCK = /(\d\d?)[時时시] ?(\d\d)[分분](?: ?(\d\d)[秒초])?$/;
/** Thai spreadsheets show 2026 as 2569. */
const BUDDHIST_YEAR = /^2[45]\d\d-/;
const BELOW_MILLISECOND = /(?<=:\d\d[.,]\d{3})\d+/;

/** A unit in milliseconds, and the count that 1970 starts at. */
const COUNTS: Record<(typeof DATE_NUMBERS)[number], readonly [unit: number, epoch: number]> = {
  excel: [DAY_MS, 25_569],
  "excel-1904": [DAY_MS, 24_107],
  days: [DAY_MS, 0],
  seconds: [1000, 0],
  milliseconds: [1, 0],
};
/** Excel counts a 29 February 1900 and other spreadsheets do not, so they agree only from the day after. */
const FIRST_SURE_SERIAL = 61;

export function dateJson(text: string, style: DateStyle): string {
  if (ISO_DATE.test(text)) return `"${text}"`;
  const [date, clock] = dateAndClock(text, style);
  if (/[1-9]/.test(clock)) throw new BadValue(`${quote(text)} has a time of day or an offset, and a Date has neither`);
  return `"${date}"`;
}

export function dateTimeJson(text: string, style: DateStyle): string {
  if (ISO_DATE_TIME.test(text) || ISO_DATE.test(text)) return `"${text}"`;
  const exact = dateAndClock(text, style).join("T");
  if (style.truncateTimes !== true && /[1-9]/.test(BELOW_MILLISECOND.exec(exact)?.[0] ?? ""))
    throw belowMillisecond(quote(text));
  const iso = exact.replace(BELOW_MILLISECOND, "");
  const fault = parseDateTime(iso);
  if (typeof fault === "string") throw new BadValue(`${quote(text)} is not a DateTime: ${fault}`);
  return `"${iso}"`;
}

export function belowMillisecond(shown: string): BadValue {
  return new BadValue(`${shown} has digits below a millisecond; pass --truncate-times to drop them`);
}

function dateAndClock(text: string, style: DateStyle): [date: string, clock: string] {
  if (text.length > LONGEST) throw notADate(text);
  const compact = /^([12]\d{3})(\d\d)(\d\d)(?:T(\d\d)(\d\d)(\d\d)Z?)?$/.exec(text);
  if (/^-?\d+(?:[.,]\d+)?$/.test(text) && (compact === null || style.dateNumbers !== undefined))
    return fromCount(text, style);
  if (compact !== null)
    return [dayOf(compact.slice(1, 4).join("-"), text, style), compact[4] ? compact.slice(4).join(":") : "00:00"];

  const plain = text
    .toLowerCase()
    .replace(/\s+/g, " ")
    .replace(YEAR_LAST, "$1 $4 $2$3")
    .replace(EAST_ASIAN_WEEKDAY, "")
    .replace(
      EAST_ASIAN_CLOCK,
      (_, hour: string, minute: string, second?: string) => `${hour}:${minute}:${second ?? "00"}`,
    );
  const { date = plain, hour = "0", minute = "00", second = "00", half, offset = "" } = CLOCK.exec(plain)?.groups ?? {};
  if (half !== undefined && (Number(hour) < 1 || Number(hour) > 12)) throw notADate(text);
  const hours = half === undefined ? Number(hour) : (Number(hour) % 12) + (half === "p" ? 12 : 0);
  return [dayOf(date, text, style), `${padded(hours, 2)}:${minute}:${second}${offset}`];
}

function fromCount(text: string, { dateNumbers, decimal, truncateTimes }: DateStyle): [string, string] {
  if (dateNumbers === undefined)
    throw new BadValue(
      `${quote(text)} is a number; say what it counts with --date-numbers ${DATE_NUMBERS.join("|")} (the last three since 1970)`,
    );
  const json = numberJson(text, { decimal, pointByDefault: false });
  const count = Number(json);
  if (dateNumbers === "excel" && count < FIRST_SURE_SERIAL)
    throw new BadValue(`${quote(text)} is before March 1900, where spreadsheets count differently`);
  const [unit, epoch] = COUNTS[dateNumbers];
  // A fraction of a day is never exact, so it is rounded. One of a second is, so its digits are cut as in a clock's text.
  const below = unit < DAY_MS ? (json.split(".")[1] ?? "").slice(Math.log10(unit)) : "";
  const isFiner = /[1-9]/.test(below);
  if (isFiner && truncateTimes !== true) throw belowMillisecond(quote(text));
  const kept = Number(json.slice(0, json.length - below.length));
  const milliseconds = Math.round((kept - epoch) * unit) - (isFiner && count < 0 ? 1 : 0);
  if (Math.abs(milliseconds) > MAX_MILLISECONDS) throw new BadValue(`${quote(text)} is out of range as ${dateNumbers}`);
  const [date = "", clock = ""] = new Date(milliseconds).toISOString().split("T");
  return [date, clock];
}

/** `text` is the whole cell, for messages. */
function dayOf(date: string, text: string, { dateOrder, yearsFrom }: DateStyle): string {
  if (ISO_DATE.test(date) && typeof parseDate(date) === "number") return date;
  const parts = partsOf(date);
  if (parts.length !== 3) throw notADate(text);
  const named = parts.findIndex((part) => !/^\d+$/.test(part));
  const long = parts.findIndex((part) => /^\d{4}$/.test(part));
  // A year of four digits or a month's name leaves fewer orders, and the flag chooses only among those.
  const possible = (
    long === 0 || /^\d+[年년]/.test(date) ? ["ymd"] : long === 2 ? ["dmy", "mdy"] : ["dmy", "mdy", "ymd"]
  ).filter((order) => named < 0 || order[named] === "m");
  const flagged = possible.filter((order) => order === dateOrder);
  const readings = (flagged.length > 0 ? flagged : possible).flatMap((order) => {
    const [year = "", month = "", day = ""] = ["y", "m", "d"].map((letter) => parts[order.indexOf(letter)]);
    if (!/^(\d\d){1,2}$/.test(year) || !/^\d\d?$/.test(day)) return [];
    const first = yearsFrom ?? 2000;
    const fullYear = year.length === 4 ? Number(year) : first + ((Number(year) - (first % 100) + 100) % 100);
    const iso = `${padded(fullYear, 4)}-${padded(named < 0 ? Number(month) : monthNamed(month), 2)}-${padded(Number(day), 2)}`;
    return typeof parseDate(iso) === "number" ? [{ order, iso }] : [];
  });

  const [first] = readings;
  if (first === undefined)
    throw flagged.length > 0 && possible.length > 1
      ? new BadValue(`${quote(text)} is not a date with --date-order ${flagged.join()}`)
      : notADate(text);
  const century =
    long < 0 && yearsFrom === undefined ? "--years-from 1950 to read two-digit years as 1950 to 2049" : "";
  if (readings.some(({ iso }) => iso !== first.iso)) {
    const choices = readings.map(({ order, iso }) => `--date-order ${order} to read it as ${iso}`);
    throw new BadValue(`${quote(text)} is ambiguous; pass ${choices.join(", or ")}${century && `; and ${century}`}`);
  }
  if (BUDDHIST_YEAR.test(first.iso))
    throw new BadValue(
      `${quote(text)} may have a year of the Buddhist era; write the Gregorian date, as in 2026-03-02`,
    );
  if (century !== "") throw new BadValue(`${quote(text)} does not say its century; pass, for example, ${century}`);
  return first.iso;
}

/** Without the weekday and the words that join them. */
function partsOf(date: string): string[] {
  const parts = date
    .replace(/(?<=\d)(?:st|nd|rd|th|er)\b| (?:of|de|den)(?= )|-feira|[年月日년월일]/g, " ")
    .split(/[-/., ]+/)
    .filter((part) => part !== "");
  const [first = "", ...rest] = parts;
  if (rest.length !== 3 || !isWeekday(first)) return parts;
  // "mar" is Tuesday in Spanish, but only where another word is the month.
  return rest.some((part) => /\D/.test(part)) || monthNamed(first) === 0 ? rest : parts;
}

function padded(value: number, digits: number): string {
  return String(value).padStart(digits, "0");
}

function notADate(text: string): BadValue {
  return new BadValue(
    `${quote(text)} is not a date that exists, or not in a known spelling; write it as 2026-03-02, or 2026-03-02 08:30:00+01:00`,
  );
}
