import type { EntityKind, EntityType, Property, PropertyMatch } from "../source.js";
import { typeText } from "../values/value-type.js";

export type SchemaStep = { readonly type_kind: EntityKind } & (
  | { readonly kind: "add_type"; readonly name: string }
  | { readonly kind: "drop_type"; readonly name: string; readonly mode: "soft" }
  | { readonly kind: "rename_type"; readonly from: string; readonly to: string }
  | {
      readonly kind: "drop_property";
      readonly type_name: string;
      readonly property_name: string;
      readonly mode: "soft";
    }
  | { readonly kind: "rename_property"; readonly type_name: string; readonly from: string; readonly to: string }
  | {
      readonly kind: "add_property";
      readonly type_name: string;
      readonly property_name: string;
      readonly property_type: string;
    }
);

/** What became of a type, as far as the reader sees it: drops, then renames, which hold all at once, then additions. */
export function schemaSteps(
  from: EntityType | undefined,
  to: EntityType | undefined,
  match: PropertyMatch,
  hidden: ReadonlySet<Property>,
): SchemaStep[] {
  if (from === undefined) return to === undefined ? [] : [{ kind: "add_type", type_kind: to.kind, name: to.name }];
  if (to === undefined) return [{ kind: "drop_type", type_kind: from.kind, name: from.name, mode: "soft" }];

  const steps: SchemaStep[] = [];
  if (from.name !== to.name) steps.push({ kind: "rename_type", type_kind: to.kind, from: from.name, to: to.name });
  const about = { type_kind: to.kind, type_name: to.name };
  const visible = to.properties.filter((property) => !hidden.has(property));
  const kept = new Set(visible.map((property) => match.get(property)));
  for (const property of from.properties) {
    if (!kept.has(property) && !hidden.has(property))
      steps.push({ kind: "drop_property", ...about, property_name: property.name, mode: "soft" });
  }
  for (const property of visible) {
    const was = match.get(property)?.name ?? property.name;
    if (was !== property.name) steps.push({ kind: "rename_property", ...about, from: was, to: property.name });
  }
  for (const property of visible.filter((candidate) => !match.has(candidate)))
    steps.push({ kind: "add_property", ...about, property_name: property.name, property_type: declaredType(property) });
  return steps;
}

export function declaredType({ type, required }: Pick<Property, "type" | "required">): string {
  return typeText(type) + (required === true ? "" : "?");
}
