/** Stored text on the screen: never markup, nothing in it unseen, and no more of it than was asked for. */
import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import { countCharacters, cutAfter } from "./differences.js";

export const FOLD = 140;
/** Each unfolding shows this many times more, since a value can be a hundred megabytes. */
const GROWTH = 200;
/** In UTF-16 units. A text that is longer is long, however few characters it draws. */
const LONGEST_UNFOLDED = 2000;
/** What draws nothing, passes for a space, or reorders its neighbours. */
const UNSEEN = /((?:(?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800])+)/u;
/** Inside a well-known emoji, joiners and selectors are seen in what it draws. */
const JOINED_EMOJI = new RegExp("(\\p{RGI_Emoji})", "v");
const PLAIN_NAME = /^(?!["\s])[^\\]+(?<!\s)$/;

function escaped(run: string): string {
  return run.replace(/[^]/g, (unit) =>
    unit < " " ? JSON.stringify(unit).slice(1, -1) : `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

export function marked(text: string): ComponentChildren {
  if (!UNSEEN.test(text)) return text;
  return text.split(JOINED_EMOJI).map((piece, at) => {
    if (at % 2 === 1) return piece;
    return piece
      .split(UNSEEN)
      .map((part, index) => (index % 2 === 0 ? part : <span class="unseen">{escaped(part)}</span>));
  });
}

export function isLong(text: string): boolean {
  return text.length > LONGEST_UNFOLDED || (text.length > FOLD && countCharacters(text, FOLD + 1) > FOLD);
}

interface FoldProps {
  readonly text: string;
  /** What stands for a long text while it is folded, in place of its start. */
  readonly excerpt?: ComponentChildren;
  /** What the whole is, such as "768 values". */
  readonly size?: string | undefined;
}

export function Folded({ text, excerpt, size }: FoldProps): VNode {
  const [room, setRoom] = useState(FOLD);
  if (!isLong(text)) return <>{marked(text)}</>;
  const end = cutAfter(text, room);
  const whole = room > FOLD && end >= text.length;
  const toggle = (event: Event): void => {
    // The text may stand inside a link.
    event.preventDefault();
    setRoom(whole ? FOLD : room * GROWTH);
  };
  const start = [marked(text.slice(0, end)), end < text.length && <span class="muted">…</span>];
  return (
    <>
      {room === FOLD ? (excerpt ?? start) : start}
      <button class="fold" aria-expanded={whole} onClick={toggle}>
        {whole ? "fold" : (size ?? "show more")}
      </button>
    </>
  );
}

/** JSON's quoting. Its other escapes are left to `marked`, which makes them stand out. */
export function quoted(text: string): string {
  return `"${text.replace(/["\\]/g, "\\$&")}"`;
}

/** An id or a name. It is quoted only where it could be misread without. */
export function Name({ text }: { text: string }): VNode {
  return (
    <bdi class="name">
      <Folded text={PLAIN_NAME.test(text) ? text : quoted(text)} />
    </bdi>
  );
}

/** For places that take no elements, such as an option. */
export function plainName(text: string): string {
  return text.replace(new RegExp(UNSEEN, "gu"), escaped);
}

/** A message, whose lines stay lines. */
export function Prose({ text }: { text: string }): VNode {
  return <bdi class="prose">{text.split("\n").map((line, index) => [index > 0 && "\n", marked(line)])}</bdi>;
}
