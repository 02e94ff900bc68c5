/** Reads a server's changes and records from JSON into typed rows. */
import { fieldsOf, type ShownChange, type ShownField, type ShownType } from "../../feed/blocks.js";
import { GraphfeedError, quote } from "../../feed/errors.js";
import type { Row } from "../../feed/source.js";
import { ColumnBuilder } from "../../feed/values/column-builder.js";
import type { Column } from "../../feed/values/column.js";
import { type Json, type JsonObject, readJson } from "../../feed/values/json-reader.js";
import { typeText } from "../../feed/values/value-type.js";
import { qualifiedName } from "../../feed/wire.js";
import { appendJson, Misfit } from "./json-cells.js";

/** One change as the HTTP API has it. */
export interface JsonChange {
  readonly type: Pick<ShownType, "kind" | "id" | "name">;
  readonly id: string;
  readonly changed: readonly string[] | undefined;
  readonly before: JsonImage | undefined;
  readonly after: JsonImage | undefined;
}

export interface JsonImage {
  readonly properties: JsonObject;
  readonly endpoints: JsonObject | undefined;
}

export function readChange(text: string): JsonChange {
  const change = objectIn(readJson(text));
  const [type, changed] = [objectIn(change.get("type")), change.get("changed")];
  const imageAt = (side: string): JsonImage | undefined => {
    const image = change.get(side) ?? null;
    if (image === null) return undefined;
    const endpoints = objectIn(image).get("endpoints") ?? null;
    return {
      properties: objectIn(objectIn(image).get("properties")),
      endpoints: endpoints === null ? undefined : objectIn(endpoints),
    };
  };
  const [before, after] = [imageAt("before"), imageAt("after")];
  const op = before === undefined ? "insert" : after === undefined ? "delete" : "update";
  if (change.get("op") !== op || (before ?? after) === undefined) throw notTheApi("a change lacks one of its images");
  return {
    type: {
      kind: change.get("kind") === "edge" ? "edge" : "node",
      id: textIn(type.get("id")),
      name: textIn(type.get("name")),
    },
    id: textIn(change.get("id")),
    changed: Array.isArray(changed) ? changed.map(textIn) : undefined,
    before,
    after,
  };
}

/** A line of a baseline, as an insert. A record does not tell its type's id. */
export function readRecord(line: string): JsonChange {
  const record = objectIn(readJson(line));
  const properties = objectIn(record.get("data"));
  const kind = record.has("edge") ? "edge" : "node";
  const name = textIn(record.get(kind === "edge" ? "edge" : "type"));
  // Omnigraph 0.10 puts the id among the properties.
  const id = textIn(record.get("id") ?? properties.get("id"));
  const after = { properties, endpoints: kind === "edge" ? record : undefined };
  return { type: { kind, id: qualifiedName({ kind, name }), name }, id, changed: undefined, before: undefined, after };
}

/** Changes of one type, with the values of the fields that `type` has. A missing value is null. */
export function typedChanges(type: ShownType, changes: readonly JsonChange[]): ShownChange[] {
  const [before, after] = [rowsOn("before", type, changes), rowsOn("after", type, changes)];
  return changes.map(({ id, changed }, at) => ({ id, before: before[at], after: after[at], changed }));
}

/** Splits a block's changes wherever the type changes. */
export function byType(changes: readonly JsonChange[]): JsonChange[][] {
  const runs: JsonChange[][] = [];
  for (const change of changes) {
    const run = runs.at(-1);
    if (run?.[0]?.type.id === change.type.id) run.push(change);
    else runs.push([change]);
  }
  return runs;
}

function rowsOn(side: "before" | "after", type: ShownType, changes: readonly JsonChange[]): (Row | undefined)[] {
  const image = type[side];
  const columns: Column[] = [];
  for (const field of fieldsOf(image)) {
    const builder = new ColumnBuilder(field.type);
    const part = image.endpoints.includes(field) ? "endpoints" : "properties";
    for (const change of changes) {
      const cell = change[side]?.[part]?.get(field.name) ?? null;
      try {
        appendJson(builder, cell);
      } catch (error) {
        throw error instanceof Misfit ? misfit(type, field, change.id) : error;
      }
    }
    columns[field.index] = builder.finish();
  }
  return changes.map((change, at) => change[side] && { id: change.id, columns, at });
}

/** The value is not repeated, since it may be large or private. */
function misfit({ name }: ShownType, field: ShownField, id: string): GraphfeedError {
  const problem = `the server's value for ${quote(field.name)} of ${name} ${quote(id)} is no ${typeText(field.type)}`;
  if (field.type.kind !== "binary")
    return new GraphfeedError("conflict", `${problem}, so the schema may have changed since`, {
      reason: "unreadable_value",
      entity_id: id,
    });
  const advice = `It may be the URI of an external object. Exclude ${quote(`${name}.${field.name}`)}`;
  return new GraphfeedError("conflict", `${problem}. ${advice}`, { reason: "external_blob", entity_id: id });
}

export function notTheApi(problem: string): GraphfeedError {
  return new GraphfeedError("api_contract_mismatch", `the server's answer does not follow the HTTP API: ${problem}`);
}

function objectIn(json: Json | undefined): JsonObject {
  if (json instanceof Map) return json;
  throw notTheApi("a change or a record lacks one of its parts");
}

function textIn(json: Json | undefined): string {
  if (typeof json === "string") return json;
  throw notTheApi("a name or an id is no string");
}
