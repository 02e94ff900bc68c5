/** Where a long text differs from another, and where it can be cut without changing what a piece seems to say. */
import { diffArrays } from "diff";

/** Positions in a text. It is empty where only the other text has something. */
export type Span = readonly [start: number, end: number];

const TOKEN = /-?\d+(?:\.\d+)?\b|[\p{L}\p{N}\p{M}]+|[^]/gu;
const IN_TOKEN = /[\p{L}\p{N}\p{M}.-]/u;
/** A longer word is no word, and is marked only where it differs. */
const LONGEST_TOKEN = 24;
/** Past either, all that lies between the first difference and the last counts as one. */
const [MOST_COMPARED, MOST_EDITS] = [200_000, 200];
/** Two differences with less than this between them read better as one. */
const NEAR = 3;
const LONGEST_CHARACTER = 32;
const CHARACTERS = new Intl.Segmenter();

export function differingSpans(text: string, other: string): Span[] {
  if (text === other) return [];
  const shorter = Math.min(text.length, other.length);
  let [same, sameAtEnd] = [0, 0];
  while (same < shorter && text[same] === other[same]) same++;
  while (same + sameAtEnd < shorter && text.at(-1 - sameAtEnd) === other.at(-1 - sameAtEnd)) sameAtEnd++;
  const [start, end] = [cutBefore(text, same), cutAfter(text, text.length - sameAtEnd)];
  const [ours, theirs] = [text.slice(start, end), other.slice(start, other.length - (text.length - end))];
  const parts =
    ours.length + theirs.length > MOST_COMPARED
      ? undefined
      : diffArrays(ours.match(TOKEN) ?? [], theirs.match(TOKEN) ?? [], { maxEditLength: MOST_EDITS });
  if (parts === undefined) return [[start, end]];

  const spans: Span[] = [];
  let at = start;
  for (const { value, added, removed } of parts) {
    const from = at;
    if (!added) at += value.join("").length;
    if (!added && !removed) continue;
    const [first, last] = [characterStart(text, from), characterEnd(text, at)];
    const near = spans.at(-1);
    if (near !== undefined && first - near[1] < NEAR) spans[spans.length - 1] = [near[0], last];
    else spans.push([first, last]);
  }
  return spans;
}

/** The start of the word or number at a position, or else that of the character. */
export function cutBefore(text: string, at: number): number {
  for (let start = Math.max(0, at); start >= at - LONGEST_TOKEN; start--)
    if (start === 0 || !IN_TOKEN.test(text.charAt(start - 1))) return characterStart(text, start);
  return characterStart(text, at);
}

export function cutAfter(text: string, at: number): number {
  for (let end = Math.min(text.length, at); end <= at + LONGEST_TOKEN; end++)
    if (!IN_TOKEN.test(text.charAt(end))) return characterEnd(text, end);
  return characterEnd(text, at);
}

/** As a reader counts them: an emoji is one, however it is encoded. It counts no further than `most`. */
export function countCharacters(text: string, most = Infinity): number {
  if (/^[ -~]*$/.test(text)) return Math.min(text.length, most);
  const characters = CHARACTERS.segment(text)[Symbol.iterator]();
  let count = 0;
  while (count < most && characters.next().done !== true) count++;
  return count;
}

function characterAt(text: string, at: number): Span {
  const offset = Math.max(0, at - LONGEST_CHARACTER);
  const found = CHARACTERS.segment(text.slice(offset, at + LONGEST_CHARACTER)).containing(at - offset);
  return found === undefined ? [at, at] : [offset + found.index, offset + found.index + found.segment.length];
}

function characterStart(text: string, at: number): number {
  return characterAt(text, at)[0];
}

function characterEnd(text: string, at: number): number {
  const [start, end] = characterAt(text, at);
  return start === at ? at : end;
}
