/** Keeps a `type` filter on its type through renames. Otherwise its reader would fall silent at the first one. */
import type { Commit, EntityType } from "../source.js";
import type { Filter } from "./filter.js";

export function typeAlias({ id }: EntityType): string {
  return `.${id.slice(-10)}`;
}

/** By its name here, earlier (the aliases), or at one of the references. */
export function followsType(
  filter: Filter,
  type: EntityType,
  aliases: readonly string[] = [],
  references: readonly Commit[] = [],
): boolean {
  if (filter.takesType(type) || aliases.includes(typeAlias(type))) return true;
  return references.some(({ pins }) => pins.some((pin) => pin.type.id === type.id && filter.takesType(pin.type)));
}
