/** Follows what a view's names stand for from one commit to the next, through renames and casts. */
import { matchProperties } from "../changes/property-match.js";
import type { Commit, EntityType, Kinship, Pin, Property, PropertyMatch, Source } from "../source.js";
import { type Aliases, followsType, typeAlias } from "./aliases.js";
import type { Condition } from "./condition.js";
import type { Filter } from "./filter.js";
import { aliasesOf, type BoundCondition, type Meaning } from "./meaning.js";
import type { PropertyNames } from "./property-names.js";

/** One type's step from one commit to a later one. A reader that starts at `to` has no `from`. */
export interface Succession extends Kinship {
  readonly from: Pin | undefined;
  readonly to: Pin;
  readonly before: Meaning | undefined;
  /** The commits whose names the filter may be using. */
  readonly references: readonly Commit[];
}

/** The same type at a reference. `match` leads from its properties to those of the pin. */
interface Namesake {
  readonly type: EntityType;
  readonly match: PropertyMatch;
}

/** For a reader without a cursor, whose filter may use the names that things have at one of the references. */
export async function aliasesAt(
  source: Source,
  filter: Filter,
  { pins }: Commit,
  references: readonly Commit[],
): Promise<Aliases> {
  const followed = pins.filter(({ type }) => followsType(filter, type, [], references));
  const aliases = followed.flatMap(({ type }) => (filter.takesType(type) ? [] : typeAlias(type)));
  for (const to of filter.namesProperties ? pins : []) {
    const succession = { from: undefined, to, match: new Map(), before: undefined, references };
    aliases.push(...aliasesOf(filter, await meaningAfter(source, filter, succession, followed.includes(to))));
  }
  return aliases;
}

/** Only a type that the reader follows has a condition. */
export async function meaningAfter(
  source: Source,
  filter: Filter,
  succession: Succession,
  followed: boolean,
): Promise<Meaning> {
  const { to, match, before } = succession;
  const { type } = to;
  const addsAny = filter.namesProperties && match.size < type.properties.length;
  const namesakes = addsAny ? await namesakesOf(source, to, succession.references) : [];
  const namings = [...(before ? [] : namesakes.map((other) => other.type)), type];

  const carried = (names: PropertyNames, earlier: readonly Property[] = []): Property[] => {
    if (names.isEmpty) return [];
    // Hiding more than was asked for is safe. But a property is not included in advance beside one that has the name now.
    const isDue = ({ name }: Property): boolean =>
      names.option !== "include" || !type.properties.some((property) => property.name === name);
    const namedLater = namesakes.flatMap((other) =>
      [...other.match].flatMap(([there, here]) => (names.has(other.type, there) && isDue(there) ? here : [])),
    );
    return type.properties.filter((property) => {
      if (names.has(type, property)) return true;
      const partner = match.get(property);
      if (partner !== undefined) return earlier.includes(partner);
      // A cast makes a new property with the old one's name and content.
      return namedLater.includes(property) || earlier.some(({ name }) => name === property.name);
    });
  };
  const narrows = before?.included !== undefined || namings.some((naming) => filter.included.countFor(naming) > 0);
  const condition = before?.where?.condition ?? namings.map((naming) => filter.conditionOf(naming)).find(Boolean);
  return {
    type,
    excluded: carried(filter.excluded, before?.excluded),
    included: narrows ? carried(filter.included, before?.included) : undefined,
    masked: carried(filter.masked, before?.masked),
    where: followed && condition ? boundAfter(condition, succession, namesakes) : undefined,
  };
}

/** A name stays with its property. Once it has none, it takes the one that has the name, now or at a reference. */
function boundAfter(condition: Condition, { to, match, before }: Succession, namesakes: Namesake[]): BoundCondition {
  const { properties: all } = to.type;
  const byName = condition.propertiesIn(to.type);
  const properties = condition.names.map((_, index) => {
    const was = before?.where?.properties[index];
    if (was !== undefined) {
      const cast = all.find((property) => property.name === was.name && !match.has(property));
      return all.find((property) => match.get(property) === was) ?? cast ?? byName[index];
    }
    const elsewhere = namesakes.flatMap((other) => {
      const there = condition.propertiesIn(other.type)[index];
      return (there && other.match.get(there)) ?? [];
    });
    return elsewhere[0] ?? byName[index];
  });
  return { condition, properties };
}

/** A property that may be one of `earlier` under another name. Showing it could leak, and hiding it could lose changes. */
export function doubtfulIn(
  names: PropertyNames,
  earlier: readonly Property[],
  { from, to, match, guessed, revives }: Succession,
): Property | undefined {
  if (from === undefined || names.isEmpty) return undefined;
  const known = new Set(from.type.properties.map(({ name }) => name));
  const newlyNamed = to.type.properties.filter(
    (property) => !known.has(property.name) && !names.has(to.type, property),
  );
  const isOneLost = earlier.some((property) => guessed?.has(property));
  const wasOneDropped = revives === true && earlier.length < names.countFor(to.type);
  return newlyNamed.find(
    (property) => (isOneLost && guessed?.has(property)) || (wasOneDropped && !match.has(property)),
  );
}

async function namesakesOf(source: Source, pin: Pin, references: readonly Commit[]): Promise<Namesake[]> {
  const namesakes: Namesake[] = [];
  for (const other of references.flatMap(({ pins }) => pins.filter(({ type }) => type.id === pin.type.id)))
    namesakes.push({ type: other.type, match: (await matchProperties(source, pin, other)).match });
  return namesakes;
}
