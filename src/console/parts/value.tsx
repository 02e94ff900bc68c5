/** A property's value. A long one is folded to the places where it differs from another. */
import type { ComponentChildren, VNode } from "preact";
import { useMemo } from "preact/hooks";
import { type Json, JsonNumber, writeJson } from "../../../feed/values/json-reader.js";
import { countCharacters, cutAfter, cutBefore, differingSpans, type Span } from "./differences.js";
import { counted, figure } from "./figures.js";
import { FOLD, Folded, isLong, marked, quoted } from "./stored-text.js";

const CONTEXT = 24;
/** Of a text, and of a list. */
const [PLACES, ELEMENTS] = [5, 6];
/** Counting the characters of a longer text would stall the page. */
const MOST_COUNTED = 100_000;

/** Undefined is a property that the image does not have. */
export function Value({ value, other }: { value: Json | undefined; other?: Json | undefined }): VNode {
  const shown = useMemo(() => value !== undefined && contentOf(value, other), [value, other]);
  if (value === undefined) return <span class="absent">absent</span>;
  const kind = value === null ? "null" : value instanceof JsonNumber ? "number" : typeof value;
  return (
    <bdi class={`value ${kind}`} dir="ltr">
      {shown}
    </bdi>
  );
}

function contentOf(value: Json, other: Json | undefined): ComponentChildren {
  const text = textOf(value);
  if (!isLong(text)) return marked(text);
  let excerpt: ComponentChildren;
  if (Array.isArray(value) && Array.isArray(other) && value.length === other.length)
    excerpt = differingElements(value, other);
  else if (other !== undefined && other !== null) excerpt = differingPlaces(text, differingSpans(text, textOf(other)));
  return <Folded text={text} excerpt={excerpt} size={sizeOf(value)} />;
}

function textOf(value: Json): string {
  return typeof value === "string" ? quoted(value) : writeJson(value);
}

function sizeOf(value: Json): string | undefined {
  if (Array.isArray(value)) return counted(value.length, "value");
  if (typeof value !== "string") return undefined;
  if (value.length > MOST_COUNTED) return counted(new Blob([value]).size, "byte");
  return counted(countCharacters(value), "character");
}

/** Each with its index, which counts from 0. */
function differingElements(list: readonly Json[], other: readonly Json[]): ComponentChildren {
  const differing = list.flatMap((element, at) => {
    const text = writeJson(element);
    return text === writeJson(other[at] ?? null) ? [] : { at, text };
  });
  const first = differing.slice(0, ELEMENTS);
  if (first.length === 0 || first.some(({ text }) => isLong(text)))
    return differingPlaces(writeJson([...list]), differingSpans(writeJson([...list]), writeJson([...other])));
  return (
    <>
      {first.map(({ at, text }) => [<span class="muted">[{at}] </span>, <b>{marked(text)}</b>, " "])}
      <span class="muted">
        {differing.length > first.length && "… "}({figure(differing.length)} changed)
      </span>
    </>
  );
}

function differingPlaces(text: string, spans: readonly Span[]): ComponentChildren {
  if (spans.length === 0) return undefined;
  const pieces: ComponentChildren[] = [];
  let at = 0;
  const showUpTo = (end: number): void => {
    pieces.push(marked(text.slice(at, end)));
    at = end;
  };
  const skipTo = (start: number): void => {
    if (start <= at) return;
    pieces.push(<span class="muted">…</span>);
    at = start;
  };
  for (const [index, [start, end]] of spans.slice(0, PLACES).entries()) {
    skipTo(cutBefore(text, start - CONTEXT));
    showUpTo(start);
    at = Math.min(end, cutAfter(text, start + FOLD));
    pieces.push(<b>{marked(text.slice(start, at))}</b>);
    if (at === end) showUpTo(Math.min(cutAfter(text, end + CONTEXT), spans[index + 1]?.[0] ?? Infinity));
  }
  skipTo(text.length);
  if (spans.length > PLACES) pieces.push(<span class="muted"> ({figure(spans.length)} places changed)</span>);
  return pieces;
}
