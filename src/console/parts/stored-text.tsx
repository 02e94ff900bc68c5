/** Stored text on the screen: never markup, nothing in it unseen, and no more of it than was asked for. */
import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import { type Json, JsonNumber, writeJson } from "../../../feed/values/json-reader.js";
import { counted } from "./figures.js";

const FOLD = 140;
/** Each unfolding shows this many times more, since a value can be a hundred megabytes. */
const GROWTH = 200;
const LEAD = 24;
/** What draws nothing, passes for a space, or reorders its neighbours. */
const UNSEEN = /((?:(?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800])+)/u;
const PLAIN_NAME = /^(?!["\s])[^\\]+(?<!\s)$/;

function escaped(run: string): string {
  return run.replace(/[^]/g, (unit) =>
    unit < " " ? JSON.stringify(unit).slice(1, -1) : `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

function marked(text: string): ComponentChildren {
  if (!UNSEEN.test(text)) return text;
  return text
    .split(UNSEEN)
    .map((part, index) => (index % 2 === 0 ? part : <span class="unseen">{escaped(part)}</span>));
}

/** A cut inside a surrogate pair would show two halves that are not in the text. */
function boundary(text: string, at: number): number {
  return (text.codePointAt(at - 1) ?? 0) > 0xffff ? at + 1 : at;
}

interface FoldProps {
  readonly text: string;
  /** A long text is shown from a little before here. */
  readonly from?: number;
  /** What the whole is, such as "768 values". */
  readonly size?: string | undefined;
}

function Folded({ text, from = 0, size }: FoldProps): VNode {
  const [room, setRoom] = useState(FOLD);
  if (text.length <= FOLD) return <>{marked(text)}</>;
  const start = room === FOLD && from > FOLD - LEAD ? boundary(text, from - LEAD) : 0;
  const end = boundary(text, start + room);
  const whole = start === 0 && end >= text.length;
  return (
    <>
      {start > 0 && <span class="muted">…</span>}
      {marked(text.slice(start, end))}
      {end < text.length && <span class="muted">…</span>}
      <button class="fold" aria-expanded={whole} onClick={() => setRoom(whole ? FOLD : room * GROWTH)}>
        {whole ? "fold" : (size ?? "show more")}
      </button>
    </>
  );
}

/** JSON's quoting. Its other escapes are left to `marked`, which makes them stand out. */
function quoted(text: string): string {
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

function textOf(value: Json): string {
  return typeof value === "string" ? quoted(value) : writeJson(value);
}

/** A value as JSON. Undefined is a property that the image does not have. A long one opens where it departs from `other`. */
export function Value({ value, other }: { value: Json | undefined; other?: Json | undefined }): VNode {
  if (value === undefined) return <span class="absent">absent</span>;
  const text = textOf(value);
  const rival = other === undefined || text.length <= FOLD ? text : textOf(other);
  let from = 0;
  if (rival !== text) while (text[from] === rival[from]) from++;
  let size: string | undefined;
  if (Array.isArray(value)) size = counted(value.length, "value");
  else if (typeof value === "string") size = counted(value.length, "character");
  const kind = value === null ? "null" : value instanceof JsonNumber ? "number" : typeof value;
  return (
    <bdi class={`value ${kind}`} dir="ltr">
      <Folded text={text} from={from} size={size} />
    </bdi>
  );
}
