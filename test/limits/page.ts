import { readFileSync } from "node:fs";
import { onTestFinished, vi } from "vitest";
import { ROOT } from "../support/command.js";

const UNITS = { KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30 };

/** The table of docs/reference/limits.md, by its first column. */
export const STATED = new Map(
  [
    ...readFileSync(`${ROOT}docs/reference/limits.md`, "utf8").matchAll(
      /^\| ([^|]+) \| (?:About )?([\d,]+) ?(\w*) \| (\d*)/gm,
    ),
  ].map(([, what, digits, unit, status]) => [
    what.replace(/\[(.+?)\]\(.+?\)/, "$1"),
    { limit: Number(digits.replaceAll(",", "")) * (UNITS[unit] ?? 1), status: Number(status) },
  ]),
);

/** Makes the timers that are set for exactly this long come soon. One that is set for another time is left to run. */
export function hurry(seconds: number, ms: number) {
  const real = setTimeout;
  const spy = vi
    .spyOn(globalThis, "setTimeout")
    .mockImplementation((run, delay, ...rest) => real(run, delay === seconds * 1000 ? ms : delay, ...rest));
  onTestFinished(() => spy.mockRestore());
}
