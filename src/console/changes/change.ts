/** A change as the console holds it. Numbers keep the digits that were written, so `3.0` and `-0.0` stay as they are. */
import type { SchemaStep } from "../../../feed/changes/schema-steps.js";
import { type Json, type JsonObject, readJson, writeJson } from "../../../feed/values/json-reader.js";

/** What is asked of every page of changes. */
export const IMAGES = { vectors: "digest", changed: true, schema_changes: "emit" } as const;

export interface Change {
  readonly kind: string;
  readonly typeId: string;
  readonly typeName: string;
  readonly id: string;
  readonly op: string;
  /** Undefined where it was not asked for. */
  readonly changed: readonly string[] | undefined;
  readonly before: Image | undefined;
  readonly after: Image | undefined;
}

export interface Image {
  readonly properties: JsonObject;
  readonly endpoints: JsonObject;
}

export interface PropertyPair {
  readonly name: string;
  /** Its name in the before image, where that is another. */
  readonly was?: string | undefined;
  readonly before: Json | undefined;
  readonly after: Json | undefined;
  readonly differs: boolean;
}

function objectOf(json: Json | undefined): JsonObject {
  return json instanceof Map ? json : new Map<string, Json>();
}

export function textOf(json: Json | undefined): string {
  return typeof json === "string" ? json : "";
}

export function imageOf(json: Json | undefined): Image | undefined {
  if (!(json instanceof Map)) return undefined;
  return { properties: objectOf(json.get("properties")), endpoints: objectOf(json.get("endpoints")) };
}

export function readChange(text: string): Change {
  const change = objectOf(readJson(text));
  const [type, changed] = [objectOf(change.get("type")), change.get("changed")];
  return {
    kind: textOf(change.get("kind")),
    typeId: textOf(type.get("id")),
    typeName: textOf(type.get("name")),
    id: textOf(change.get("id")),
    op: textOf(change.get("op")),
    changed: Array.isArray(changed) ? changed.map(textOf) : undefined,
    before: imageOf(change.get("before")),
    after: imageOf(change.get("after")),
  };
}

export function keyOf({ typeId, id }: Change): string {
  return `${typeId} ${id}`;
}

export function isSame(one: Json | undefined, other: Json | undefined): boolean {
  return one === undefined || other === undefined ? one === other : writeJson(one) === writeJson(other);
}

/** An update's two images, side by side. Each follows its own schema, so the steps say which names belong together. */
export function pairsOf(change: Change, steps: readonly SchemaStep[]): PropertyPair[] {
  const { before, after, changed } = change;
  if (before === undefined || after === undefined) return [];
  const oldNames = new Map<string, string | undefined>();
  for (const step of steps) {
    if (step.type_kind !== change.kind || !("type_name" in step) || step.type_name !== change.typeName) continue;
    if (step.kind === "rename_property") oldNames.set(step.to, step.from);
    if (step.kind === "add_property") oldNames.set(step.property_name, undefined);
  }
  const unpaired = new Map(before.properties);
  const pairs = Array.from(after.properties, ([name, value]): PropertyPair => {
    const old = oldNames.has(name) ? oldNames.get(name) : name;
    if (old !== undefined) unpaired.delete(old);
    const earlier = old === undefined ? undefined : before.properties.get(old);
    return {
      name,
      was: old === name ? undefined : old,
      before: earlier,
      after: value,
      differs: changed?.includes(name) ?? !isSame(earlier ?? null, value),
    };
  });
  for (const [name, value] of unpaired) pairs.push({ name, before: value, after: undefined, differs: value !== null });
  for (const [end, value] of after.endpoints) {
    const earlier = before.endpoints.get(end);
    if (earlier !== value) pairs.push({ name: `(${end})`, before: earlier, after: value, differs: true });
  }
  return pairs;
}
