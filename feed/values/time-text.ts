import type { TimeUnit } from "./value-type.js";

export const PER_SECOND: Record<TimeUnit, bigint> = { s: 1n, ms: 1000n, us: 1_000_000n, ns: 1_000_000_000n };
export const DAY_MS = 86_400_000;
/** The Gregorian calendar repeats every 400 years. */
const ERA_DAYS = 146_097;

/** ISO 8601. A year outside 0000 to 9999 has a sign and at least six digits. */
export function dateText(days: number): string {
  // `Date` covers only 100 million days, so it is asked about the same day of the era that starts in 1970.
  const eras = Math.floor(days / ERA_DAYS);
  const date = new Date((days - eras * ERA_DAYS) * DAY_MS);
  const year = date.getUTCFullYear() + eras * 400;
  const yearText = year >= 0 && year <= 9999 ? digits(year, 4) : (year < 0 ? "-" : "+") + digits(Math.abs(year), 6);
  return `${yearText}-${digits(date.getUTCMonth() + 1, 2)}-${digits(date.getUTCDate(), 2)}`;
}

/** ISO 8601, without a zone. */
export function timestampText(ticks: bigint, unit: TimeUnit): string {
  const day = 86_400n * PER_SECOND[unit];
  const inDay = ((ticks % day) + day) % day;
  return `${dateText(Number((ticks - inDay) / day))}T${clockText(inDay, unit)}`;
}

/** Every stored digit, in groups of three, and no fraction when it is zero. */
export function clockText(ticks: bigint, unit: TimeUnit): string {
  if (ticks < 0n) return `-${clockText(-ticks, unit)}`;
  const seconds = Number(ticks / PER_SECOND[unit]);
  const nanoseconds = Number((ticks % PER_SECOND[unit]) * (PER_SECOND.ns / PER_SECOND[unit]));
  const clock = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60, seconds % 60].map((n) => digits(n, 2));
  return clock.join(":") + (nanoseconds === 0 ? "" : `.${digits(nanoseconds, 9).replace(/(000){1,2}$/, "")}`);
}

function digits(value: number, count: number): string {
  return String(value).padStart(count, "0");
}

export function dateDays(text: string): number {
  const year = Number(text.slice(0, -6));
  const eras = Math.floor((year - 2000) / 400);
  return Date.UTC(year - eras * 400, Number(text.slice(-5, -3)) - 1, Number(text.slice(-2))) / DAY_MS + eras * ERA_DAYS;
}

export function timestampTicks(text: string, unit: TimeUnit): bigint {
  const [date = "", clock = "00:00:00"] = text.replace(/Z$/, "").split("T");
  return BigInt(dateDays(date)) * 86_400n * PER_SECOND[unit] + clockTicks(clock, unit);
}

export function clockTicks(text: string, unit: TimeUnit): bigint {
  if (text.startsWith("-")) return -clockTicks(text.slice(1), unit);
  const [clock = "", fraction = ""] = text.split(".");
  const seconds = clock.split(":").reduce((sum, part) => sum * 60n + BigInt(part), 0n);
  return seconds * PER_SECOND[unit] + BigInt(fraction.padEnd(9, "0")) / (PER_SECOND.ns / PER_SECOND[unit]);
}
