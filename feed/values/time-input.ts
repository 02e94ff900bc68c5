import { DAY_MS } from "./time-text.js";

/** The range of JavaScript's `Date`, a hundred million days either side of 1970. */
export const MAX_DAYS = 100_000_000;
export const MAX_MILLISECONDS = MAX_DAYS * DAY_MS;

const DATE = /^(\d{4}|[+-]\d{6})-(\d\d)-(\d\d)$/;
const TIME = /^(\d\d):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? ?(?:[Zz]|([+-])(\d\d)(?::?(\d\d))?)?$/;

/** Days since 1970, or what is wrong with the text. */
export function parseDate(text: string): number | string {
  const parts = DATE.exec(text)?.slice(1).map(Number);
  if (parts === undefined) {
    return /^[+-]?\d+-\d\d-\d\d[Tt ]\d/.test(text) ? "a Date has no time of day" : "write it as YYYY-MM-DD";
  }
  const [year = 0, month = 0, day = 0] = parts;
  // `Date.UTC` would read the years 0 to 99 as 1900 to 1999.
  const date = new Date(0);
  date.setUTCFullYear(year, month - 1, day);
  return date.getUTCMonth() === month - 1 && date.getUTCDate() === day
    ? date.getTime() / DAY_MS
    : "there is no such day";
}

/** Milliseconds since 1970, or what is wrong with the text. Without an offset the time is UTC. */
export function parseDateTime(text: string): number | string {
  const [, dateText = "", timeText = "00:00"] = /^([^Tt ]*)(?:[Tt ](.*))?$/s.exec(text) ?? [];
  const time = TIME.exec(timeText);
  if (time === null || !DATE.test(dateText))
    return "write it as YYYY-MM-DDThh:mm:ss, with an optional fraction and Z or offset";
  const days = parseDate(dateText);
  if (typeof days === "string") return days;

  const part = (index: number): number => Number(time[index] ?? 0);
  const fraction = time[4] ?? "";
  if (part(1) > 23 || part(2) > 59 || part(3) > 59 || part(6) > 23 || part(7) > 59) return "there is no such time";
  if (/[1-9]/.test(fraction.slice(3))) return "it has digits below a millisecond";
  const minutes = part(1) * 60 + part(2) - (time[5] === "-" ? -1 : 1) * (part(6) * 60 + part(7));
  const milliseconds = days * DAY_MS + (minutes * 60 + part(3)) * 1000 + Number(fraction.slice(0, 3).padEnd(3, "0"));
  return Math.abs(milliseconds) <= MAX_MILLISECONDS ? milliseconds : "it is out of range";
}

/** The same in nanoseconds, for times with up to nine digits after the second. */
export function parseInstant(text: string): bigint | string {
  const [, start = text, fine = "", zone = ""] = /^(.*:\d\d[.,]\d{3})(\d{1,6})(\D.*)?$/s.exec(text) ?? [];
  const milliseconds = parseDateTime(start + zone);
  return typeof milliseconds === "string"
    ? milliseconds
    : BigInt(milliseconds) * 1_000_000n + BigInt(fine.padEnd(6, "0"));
}
