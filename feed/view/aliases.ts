/**
 * A view names types and properties, and those can be renamed. So a cursor carries an alias for each one that the view
 * applies to although it does not have its name. Aliases are about the cursor's own commit. This is a stored format:
 *
 * - `<type>`: the reader follows the type.
 * - `<property>`, `+<property>`, `#<property>`: the property is excluded, included or masked.
 * - `=<identity>`: a masked property has this id. Only a source whose history can be lost has these.
 * - `@<n> <type>`: the nth of the type names in the view's properties is this type's.
 * - `?<n> <type> <property or ->…`: the nth condition is the type's, and these are what its names stand for.
 */
import { hash } from "node:crypto";
import type { Commit, EntityType, Property } from "../source.js";
import type { Filter } from "./filter.js";

export type Aliases = readonly string[];

export const MARKS = { exclude: "", include: "+", mask: "#" } as const;
export const NO_PROPERTY = "-";

export function typeAlias({ id }: EntityType): string {
  return `.${id.slice(-10)}`;
}

export function propertyAlias(type: EntityType, property: Pick<Property, "name">): string {
  return hash("sha256", JSON.stringify([type.id, property.name]), "base64url").slice(0, 8);
}

export function identityAlias(type: EntityType, property: Property): string {
  return `=${propertyAlias(type, { name: property.id })}`;
}

/** Whether each of them still names something at a commit. */
export function holdAt({ pins }: Commit, aliases: Aliases): boolean {
  const there = new Set([NO_PROPERTY]);
  for (const { type } of pins) {
    there.add(typeAlias(type));
    for (const property of type.properties) there.add(propertyAlias(type, property));
  }
  const targets = aliases.flatMap((alias) =>
    alias.startsWith("=") ? [] : alias.replace(/^([+#]|[?@]\d+ )/, "").split(" "),
  );
  return targets.every((target) => there.has(target));
}

/** By its name here, earlier (the aliases), or at one of the references. Otherwise a reader would fall silent at a rename. */
export function followsType(
  filter: Filter,
  type: EntityType,
  aliases: Aliases = [],
  references: readonly Commit[] = [],
): boolean {
  if (filter.takesType(type) || aliases.includes(typeAlias(type))) return true;
  return references.some(({ pins }) => pins.some((pin) => pin.type.id === type.id && filter.takesType(pin.type)));
}
