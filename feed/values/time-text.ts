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

/** ISO 8601 in UTC, without a `Z`, and without a fraction when that is zero. */
export function timestampText(milliseconds: bigint): string {
  const day = BigInt(DAY_MS);
  const inDay = ((milliseconds % day) + day) % day;
  const seconds = Math.floor(Number(inDay) / 1000);
  const fraction = Number(inDay) % 1000;
  const clock = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60, seconds % 60].map((n) => digits(n, 2));
  return `${dateText(Number((milliseconds - inDay) / day))}T${clock.join(":")}${fraction > 0 ? `.${digits(fraction, 3)}` : ""}`;
}

function digits(value: number, count: number): string {
  return String(value).padStart(count, "0");
}
