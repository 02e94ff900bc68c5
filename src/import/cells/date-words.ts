/** The names of months and weekdays, in lower case and without a dot. */

const LANGUAGES = ["en", "en-GB", "de", "fr", "es", "it", "nl", "pt", "sv", "da", "nb", "fi", "pl", "ru"];
/** Beside a day, some languages decline the name. */
const MONTH_FORMS = [{ month: "long" }, { month: "short" }, { month: "long", day: "numeric" }] as const;

let months: Map<string, number> | undefined;
let weekdays: string[] | undefined;

/** 0 for a word that is no month's name, or that names different ones in two languages. */
export function monthNamed(word: string): number {
  if (months === undefined) {
    const names = MONTH_FORMS.flatMap((form) => namesOf(form, "month", 12, (month) => Date.UTC(2000, month - 1)));
    // Programs differ in where they cut a name. A cut one yields to a whole one: the Finnish November begins with "mar".
    const cut = names.map(([name, month]) => [name.slice(0, 3), month] as const);
    months = new Map([["mrz", 3], ...unambiguous(cut), ...unambiguous(names)]);
  }
  return months.get(word) ?? 0;
}

/** A name, or its first two letters or more. */
export function isWeekday(word: string): boolean {
  weekdays ??= (["long", "short"] as const)
    .flatMap((weekday) => namesOf({ weekday }, "weekday", 7, (day) => Date.UTC(2000, 0, day)))
    .map(([name]) => name);
  return word.length > 1 && weekdays.some((name) => name.startsWith(word));
}

/** In every language, each with its number from 1. */
function namesOf(
  form: Intl.DateTimeFormatOptions,
  part: "month" | "weekday",
  count: number,
  timeOf: (number: number) => number,
): (readonly [string, number])[] {
  return LANGUAGES.flatMap((language) => {
    const format = new Intl.DateTimeFormat(language, { ...form, timeZone: "UTC" });
    return Array.from({ length: count }, (_, index) => {
      const name = format.formatToParts(timeOf(index + 1)).find(({ type }) => type === part)?.value ?? "";
      return [name.toLowerCase().replace(".", ""), index + 1] as const;
    });
  });
}

function unambiguous(names: readonly (readonly [string, number])[]): Map<string, number> {
  const found = new Map<string, number>();
  for (const [name, month] of names) found.set(name, (found.get(name) ?? month) === month ? month : 0);
  return found;
}
