/** What the fuzz tests share: ways to damage a text, and what every refusal must look like. */
import { expect } from "vitest";
import { GraphfeedError } from "../../feed/errors.js";

const AWKWARD = [
  ..."{}()[]:,;?@$\"'\\=<>-.*/ \t\r\n\0\u00a0\u2028\uFEFFé😀",
  ...[
    "\ud800",
    "\udc00",
    "",
    "",
    "..",
    "->",
    "/*",
    "*/",
    "//",
    "\r\n",
    "\\u",
    "\\ud83d",
    "null",
    "true",
    "-0",
    "1e999",
  ],
  ...["0", "1.", "00", "9".repeat(30), "2147483648", "__proto__", "constructor", "x".repeat(1100)],
];

export function some(random, most: number, make: (index: number) => unknown, least = 0) {
  return Array.from({ length: least + random.below(most - least + 1) }, (_, index) => make(index));
}

/** One to three edits, of characters or of whole tokens. */
export function mutated(random, text: string, words: readonly string[] = []) {
  let result = text;
  for (let edits = 1 + random.below(random.chance(0.7) ? 1 : 3); edits > 0; edits--) {
    const parts = random.chance(0.3) ? result.split("") : (result.match(/"(?:[^"\\]|\\.)*"|[@$]?\w+|\s+|[^]/g) ?? []);
    const at = random.below(parts.length);
    const piece = random.pick([random.pick(AWKWARD), random.pick(words), random.pick(parts)]) ?? "";
    random.pick([
      () => parts.splice(at, 1, piece),
      () => parts.splice(at, 1, piece),
      () => parts.splice(at, 0, piece),
      () => parts.splice(at, 1 + random.below(3)),
      () => parts.splice(at, 0, ...parts.slice(at, at + 1 + random.below(12))),
      () =>
        random.chance(0.2) ? parts.splice(at) : parts.splice(at, 0, piece.slice(0, 9).repeat(random.pick([2, 5000]))),
    ])();
    result = parts.join("");
  }
  return result;
}

/** A call's result, or its refusal. Anything else that it throws fails the test, and shows the input. */
export async function attempt(input: unknown, call: () => unknown) {
  try {
    return { result: await call() };
  } catch (error) {
    if (error instanceof GraphfeedError && !["internal", "outcome_unknown", "service_unavailable"].includes(error.code))
      return { error };
    throw new Error(`${JSON.stringify(input).slice(0, 3000)} caused ${error.stack}`, { cause: error });
  }
}

/** The message starts with a place, which the details repeat and the text has. Answers that place. */
export function expectPlace(error, text: string) {
  const about = `${error.message.slice(0, 300)} for ${JSON.stringify(text).slice(0, 2000)}`;
  const { line, column } = error.details.input_error ?? {};
  expect(error.message, about).toMatch(column === undefined ? `line ${line}: ` : `line ${line}, column ${column}: `);
  const lines = text.split(/\r\n|\r|\n/);
  expect(line >= 1 && line <= lines.length, about).toBe(true);
  if (column !== undefined) expect(column >= 1 && column <= [...lines[line - 1]].length + 1, about).toBe(true);
  return { line, column };
}

/** Counts how far the inputs got, since a fuzzer that is always refused at once tests nothing. */
export class Shares {
  private readonly counts = new Map<string, number>();
  private total = 0;

  add(outcome: string) {
    this.counts.set(outcome, (this.counts.get(outcome) ?? 0) + 1);
    this.total++;
  }

  expectAtLeast(shares: Record<string, number>) {
    for (const [outcome, share] of Object.entries(shares))
      expect((this.counts.get(outcome) ?? 0) / this.total, outcome).toBeGreaterThanOrEqual(share);
  }
}
