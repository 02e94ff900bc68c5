import { quote } from "./errors.js";

/** Longer text is no mistyped name, and comparing costs the product of the lengths. */
const LONGEST_NAME = 128;

/** Insertions, deletions, substitutions and swaps of neighbours. Without swaps, "mian" would be two edits from "main". */
function editsBetween(a: string, b: string): number {
  let older: number[] = [];
  let above = Array.from({ length: b.length + 1 }, (_, j) => j);
  for (let i = 1; i <= a.length; i++) {
    const row = [i];
    for (let j = 1; j <= b.length; j++) {
      const swapped = i > 1 && j > 1 && a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1];
      row[j] = Math.min(
        (above[j] ?? Infinity) + 1,
        (row[j - 1] ?? Infinity) + 1,
        (above[j - 1] ?? Infinity) + (a[i - 1] === b[j - 1] ? 0 : 1),
        swapped ? (older[j - 2] ?? Infinity) + 1 : Infinity,
      );
    }
    [older, above] = [above, row];
  }
  return above[b.length] ?? Infinity;
}

/** ` (did you mean "main"?)` to follow a name that does not exist, or nothing if no known name is near it. */
export function didYouMean(name: string, known: Iterable<string>, mostEdits = 3): string {
  if (name.length > LONGEST_NAME) return "";
  let best: string | undefined;
  let fewest = Math.min(mostEdits, Math.floor((name.length + 1) / 3)) + 1;
  for (const candidate of known) {
    if (candidate === name || Math.abs(candidate.length - name.length) >= fewest) continue;
    const edits = editsBetween(name.toLowerCase(), candidate.toLowerCase());
    if (edits < fewest) [best, fewest] = [candidate, edits];
  }
  return best === undefined ? "" : ` (did you mean ${quote(best)}?)`;
}
