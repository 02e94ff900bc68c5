/** Changes as a person reads them. */
import { type Json, type JsonObject, readJson, writeJson } from "../../feed/values/json-reader.js";
import type { Cause } from "../../feed/wire.js";
import { printable } from "./output.js";

const VALUE_WIDTH = 72;
const LEAD_IN = 16;

export function timeText(microseconds: number): string {
  return `${new Date(Math.floor(microseconds / 1000)).toISOString().slice(0, 19).replace("T", " ")} UTC`;
}

export function causeText({ graph_commit_id, authored_branch, authored_at, actor_id }: Cause): string {
  return printable(
    `commit ${graph_commit_id}  ${authored_branch}  ${timeText(authored_at)}${actor_id === undefined ? "" : `  by ${actor_id}`}`,
  );
}

export function changeText(json: string): string {
  const change = objectOf(readJson(json));
  const [before, after] = [change.get("before"), change.get("after")];
  const name = objectOf(change.get("type")).get("name");
  const subject = `${idText(name)} ${idText(change.get("id"))}`;
  if (before !== undefined && after !== undefined)
    return printable(`  ~ ${subject}${endpointsText(after)}  ${differences(before, after)}`);

  const image = after ?? before;
  const values = [...objectOf(objectOf(image).get("properties"))]
    .filter(([, value]) => value !== null)
    .map(([property, value]) => `${property}: ${clip(writeJson(value), 0)}`);
  return printable(
    `  ${after === undefined ? "-" : "+"} ${subject}${endpointsText(image)}  ${values.join(", ")}`.trimEnd(),
  );
}

function differences(before: Json, after: Json): string {
  const old = valuesOf(before);
  const parts: string[] = [];
  for (const [property, text] of valuesOf(after)) {
    const was = old.get(property) ?? "null";
    if (was === text) continue;
    let first = 0;
    while (was[first] === text[first]) first++;
    parts.push(`${property}: ${clip(was, first)} → ${clip(text, first)}`);
  }
  return parts.join(", ");
}

function valuesOf(image: Json): Map<string, string> {
  const members = ["endpoints", "properties"].flatMap((part) => [...objectOf(objectOf(image).get(part))]);
  return new Map(members.map(([name, value]) => [name, writeJson(value)]));
}

function endpointsText(image: Json | undefined): string {
  const ends = objectOf(objectOf(image).get("endpoints"));
  return ends.size === 0 ? "" : ` (${idText(ends.get("from"))} -> ${idText(ends.get("to"))})`;
}

/** Bare where that cannot be misread. */
function idText(id: Json = null): string {
  return clip(typeof id === "string" && /^(?!")\S+$/.test(id) ? id : writeJson(id), 0);
}

/** A long value is shown around `focus`, so that two which differ never look the same. */
function clip(text: string, focus: number): string {
  if (text.length <= VALUE_WIDTH) return text;
  const start = focus < VALUE_WIDTH - LEAD_IN ? 0 : focus - LEAD_IN;
  const end = start + VALUE_WIDTH;
  return `${start > 0 ? "…" : ""}${text.slice(start, end).toWellFormed()}${end < text.length ? "…" : ""}`;
}

function objectOf(json: Json | undefined): JsonObject {
  return json instanceof Map ? json : new Map<string, Json>();
}
