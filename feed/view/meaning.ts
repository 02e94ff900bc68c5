/** What a view's names stand for in one type at one commit, and how a cursor's aliases record that. */
import type { EntityType, Property, Source } from "../source.js";
import { type Aliases, identityAlias, MARKS, NO_PROPERTY, propertyAlias, typeAlias } from "./aliases.js";
import type { Condition } from "./condition.js";
import type { Filter } from "./filter.js";
import type { Named, PropertyNames } from "./property-names.js";

export interface Meaning {
  readonly type: EntityType;
  /** The names that the view has for the type, and that it has at another commit. */
  readonly otherNames: readonly string[];
  readonly excluded: readonly Property[];
  /** Undefined for a type that `include` does not name, which keeps all of its properties. */
  readonly included: readonly Property[] | undefined;
  readonly masked: readonly Property[];
  readonly where: BoundCondition | undefined;
}

export interface BoundCondition {
  readonly condition: Condition;
  /** For each of the condition's names. A property that has not been added yet is missing. */
  readonly properties: readonly (Property | undefined)[];
  /** A name that stands for nothing, now or later, in a type that has just come under the condition. */
  readonly unknown?: string | undefined;
}

export function namingsOf({ type, otherNames }: Pick<Meaning, "type" | "otherNames">): Named[] {
  return [type, ...otherNames.map((name) => ({ kind: type.kind, name }))];
}

export function hiddenBy({ type, excluded, included }: Meaning): readonly Property[] {
  if (included === undefined) return excluded;
  const isShown = (property: Property): boolean =>
    included.includes(property) || type.idParts?.includes(property.name) === true;
  return type.properties.filter((property) => excluded.includes(property) || !isShown(property));
}

export function meaningAt(filter: Filter, type: EntityType, aliases: Aliases = []): Meaning {
  const otherNames = filter.typeNames.filter((_, index) => aliases.includes(`@${index} ${typeAlias(type)}`));
  const namings = namingsOf({ type, otherNames });
  const among = (names: PropertyNames): Property[] =>
    names.isEmpty
      ? []
      : type.properties.filter(
          (property) =>
            namings.some((naming) => names.has(naming, property)) ||
            (aliases.length > 0 && aliases.includes(MARKS[names.option] + propertyAlias(type, property))),
        );
  return {
    type,
    otherNames,
    excluded: among(filter.excluded),
    included: namings.some((naming) => filter.included.countFor(naming) > 0) ? among(filter.included) : undefined,
    masked: among(filter.masked),
    where: conditionAt(filter, type, aliases),
  };
}

/** The aliases from which `meaningAt` gives this meaning back. Some more serve to check a view after a gap in the source's records. */
export function aliasesOf(source: Source, filter: Filter, meaning: Meaning): string[] {
  const { type, otherNames, excluded, included = [], masked, where } = meaning;
  const [namings, mayLoseRecords] = [namingsOf(meaning), source.retained !== undefined];
  const unnamed = (names: PropertyNames, properties: readonly Property[]): Property[] =>
    properties.filter((property) => !namings.some((naming) => names.has(naming, property)));
  const marked = (option: keyof typeof MARKS, properties: readonly Property[]): string[] =>
    properties.map((property) => MARKS[option] + propertyAlias(type, property));
  const renamed = unnamed(filter.included, included);
  const aliases = [
    ...otherNames.map((name) => `@${filter.typeNames.indexOf(name)} ${typeAlias(type)}`),
    // One table of a database may rightly lack an excluded name, so only its aliases can show that it had one before a gap.
    ...marked("exclude", filter.excluded.isPartOfDatabase ? excluded : unnamed(filter.excluded, excluded)),
    // Once one of them has been renamed, the names no longer tell whether all are still there.
    ...marked("include", mayLoseRecords && renamed.length > 0 ? included : renamed),
    ...marked("mask", mayLoseRecords ? masked : unnamed(filter.masked, masked)),
    ...(mayLoseRecords ? masked.map((property) => identityAlias(type, property)) : []),
  ];
  if (where === undefined) return aliases;
  const { condition, properties } = where;
  const byName = filter.conditionOf(type) === condition ? condition.propertiesIn(type) : undefined;
  if (byName?.every((property, index) => property === properties[index]) === true) return aliases;
  const targets = properties.map((property) => (property ? propertyAlias(type, property) : NO_PROPERTY));
  return [...aliases, [`?${filter.conditions.indexOf(condition)}`, typeAlias(type), ...targets].join(" ")];
}

function conditionAt(filter: Filter, type: EntityType, aliases: Aliases): BoundCondition | undefined {
  const [number, , ...targets] =
    aliases
      .map((alias) => alias.split(" "))
      .find(([first, second]) => first?.startsWith("?") === true && second === typeAlias(type)) ?? [];
  const condition = number === undefined ? filter.conditionOf(type) : filter.conditions[Number(number.slice(1))];
  if (condition === undefined) return undefined;
  if (number === undefined) return { condition, properties: condition.propertiesIn(type) };
  const properties = condition.names.map((_, index) =>
    type.properties.find((property) => propertyAlias(type, property) === targets[index]),
  );
  return { condition, properties };
}
