/** What a view's names stand for in one type at one commit, and how a cursor's aliases record that. */
import type { EntityType, Property } from "../source.js";
import { type Aliases, MARKS, NO_PROPERTY, propertyAlias, typeAlias } from "./aliases.js";
import type { Condition } from "./condition.js";
import type { Filter } from "./filter.js";
import type { PropertyNames } from "./property-names.js";

export interface Meaning {
  readonly type: EntityType;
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
}

export function hiddenBy({ type, excluded, included }: Meaning): readonly Property[] {
  if (included === undefined) return excluded;
  const isShown = (property: Property): boolean =>
    included.includes(property) || type.idParts?.includes(property.name) === true;
  return type.properties.filter((property) => excluded.includes(property) || !isShown(property));
}

export function meaningAt(filter: Filter, type: EntityType, aliases: Aliases = []): Meaning {
  const among = (names: PropertyNames): Property[] =>
    names.isEmpty
      ? []
      : type.properties.filter(
          (property) =>
            names.has(type, property) ||
            (aliases.length > 0 && aliases.includes(MARKS[names.option] + propertyAlias(type, property))),
        );
  const narrows = filter.included.countFor(type) > 0 || aliases.includes(MARKS.include + typeAlias(type));
  return {
    type,
    excluded: among(filter.excluded),
    included: narrows ? among(filter.included) : undefined,
    masked: among(filter.masked),
    where: conditionAt(filter, type, aliases),
  };
}

/** The aliases from which `meaningAt` gives this meaning back. */
export function aliasesOf(filter: Filter, { type, excluded, included, masked, where }: Meaning): string[] {
  // One table of a database may rightly lack a name that hides, so only its aliases can show that it had one before a gap.
  const unnamed = (names: PropertyNames, properties: readonly Property[] = []): string[] =>
    properties
      .filter((property) => (names.isPartOfDatabase && names.option !== "include") || !names.has(type, property))
      .map((property) => MARKS[names.option] + propertyAlias(type, property));
  const aliases = [
    ...unnamed(filter.excluded, excluded),
    ...unnamed(filter.included, included),
    ...unnamed(filter.masked, masked),
  ];
  if (included !== undefined && filter.included.countFor(type) === 0) aliases.push(MARKS.include + typeAlias(type));
  if (where === undefined) return aliases;
  const { condition, properties } = where;
  const byName = filter.conditionOf(type) === condition ? condition.propertiesIn(type) : undefined;
  if (byName?.every((property, index) => property === properties[index]) === true) return aliases;
  const targets = properties.map((property) => (property ? propertyAlias(type, property) : NO_PROPERTY));
  return [...aliases, [`?${filter.conditions.indexOf(condition)}`, typeAlias(type), ...targets].join(" ")];
}

function conditionAt(filter: Filter, type: EntityType, aliases: Aliases): BoundCondition | undefined {
  const [number, , ...targets] =
    aliases.map((alias) => alias.split(" ")).find((parts) => parts[1] === typeAlias(type)) ?? [];
  const condition = number === undefined ? filter.conditionOf(type) : filter.conditions[Number(number.slice(1))];
  if (condition === undefined) return undefined;
  if (number === undefined) return { condition, properties: condition.propertiesIn(type) };
  const properties = condition.names.map((_, index) =>
    type.properties.find((property) => propertyAlias(type, property) === targets[index]),
  );
  return { condition, properties };
}
