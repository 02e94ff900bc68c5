import type { TimeUnit } from "./value-type.js";

const PER_SECOND: Record<TimeUnit, bigint> = { s: 1n, ms: 1000n, us: 1_000_000n, ns: 1_000_000_000n };
const DAY_MS = 86_400_000;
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
