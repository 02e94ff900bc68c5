/** Changes as a person reads them. */
import type { TypeCounts } from "../../feed/changes/counts.js";
import { type SchemaDifferences, valuesDroppedBy } from "../../feed/changes/schema-differences.js";
import type { SchemaStep } from "../../feed/changes/schema-steps.js";
import { type Json, type JsonObject, readJson, writeJson } from "../../feed/values/json-reader.js";
import type { Cause } from "../../feed/wire.js";
import { printable } from "./output.js";

const VALUE_WIDTH = 72;
const LEAD_IN = 16;

export function timeText(microseconds: number): string {
  return `${new Date(Math.floor(microseconds / 1000)).toISOString().slice(0, 19).replace("T", " ")} UTC`;
}

export function causeText(cause: Cause): string {
  const { graph_commit_id, authored_branch, authored_at, actor_id, coalesced_from, message } = cause;
  const said = message === undefined ? "" : `  ${clip(JSON.stringify(message), 0)}`;
  const since = coalesced_from === undefined ? "" : `  (all changes since ${coalesced_from})`;
  return printable(
    `commit ${graph_commit_id}  ${authored_branch}  ${timeText(authored_at)}${actor_id === undefined ? "" : `  by ${actor_id}`}${said}${since}`,
  );
}

/** A property's earlier name, by "<type>.<its name now>". */
export type Renames = ReadonlyMap<string, string>;

export function renamesIn(steps: readonly SchemaStep[]): Renames {
  return new Map(
    steps.flatMap((step) => (step.kind === "rename_property" ? [[`${step.type_name}.${step.to}`, step.from]] : [])),
  );
}

/** A line for each step, then for each rule. */
export function schemaLines({ schema = [], schema_rules = [], dropped_values = [] }: SchemaDifferences): string[] {
  const steps = schema.map((step) => {
    const lost = valuesDroppedBy(step, dropped_values);
    return stepText(step) + (lost === undefined ? "" : ` (${lost} ${lost === 1 ? "value is" : "values are"} lost)`);
  });
  const rules = schema_rules.map(({ change, type_name, property_name, rule }) => {
    const subject = idText(type_name) + (property_name === undefined ? "" : `.${idText(property_name)}`);
    return printable(`  * ${subject}: ${change === "added" ? "add" : "remove"} ${rule}`);
  });
  return [...steps, ...rules];
}

function stepText(step: SchemaStep): string {
  const subject =
    "from" in step
      ? `${idText(step.from)} → ${idText(step.to)}`
      : idText("name" in step ? step.name : step.property_name);
  const owner = "type_name" in step ? `${idText(step.type_name)}: ` : "";
  return printable(
    `  * ${owner}${step.kind.replace("_", " ")} ${subject}${"property_type" in step ? ` ${step.property_type}` : ""}`,
  );
}

export function countsText({ kind, type, inserted, updated, deleted, properties = {} }: TypeCounts): string {
  const byProperty = Object.entries(properties).map(([name, rows]) => `${idText(name)} ~${rows}`);
  const more = byProperty.length === 0 ? "" : `  (${byProperty.join(", ")})`;
  return printable(`  ${kind} ${idText(type)}  +${inserted} ~${updated} -${deleted}${more}`);
}

export function changeText(json: string, renames: Renames): string {
  const change = objectOf(readJson(json));
  const [before, after] = [change.get("before"), change.get("after")];
  const name = objectOf(change.get("type")).get("name");
  const earlierName = (property: string): string =>
    renames.get(`${typeof name === "string" ? name : ""}.${property}`) ?? property;
  const subject = `${idText(name)} ${idText(change.get("id"))}`;
  if (before !== undefined && after !== undefined)
    return printable(`  ~ ${subject}${endpointsText(after)}  ${differences(before, after, earlierName)}`.trimEnd());

  const image = after ?? before;
  const values = [...objectOf(objectOf(image).get("properties"))]
    .filter(([, value]) => value !== null)
    .map(([property, value]) => `${property}: ${clip(writeJson(value), 0)}`);
  return printable(
    `  ${after === undefined ? "-" : "+"} ${subject}${endpointsText(image)}  ${values.join(", ")}`.trimEnd(),
  );
}

function differences(before: Json, after: Json, earlierName: (property: string) => string): string {
  const old = valuesOf(before);
  const parts: string[] = [];
  for (const [property, text] of valuesOf(after)) {
    const was = old.get(earlierName(property)) ?? "null";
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
