/** Follows what a view's names stand for from one commit to the next, through renames and casts. */
import { matchProperties } from "../changes/property-match.js";
import { badRequest, quote } from "../errors.js";
import type { Commit, EntityType, Kinship, Pin, Property, PropertyMatch, Source } from "../source.js";
import { type Aliases, followsType, holdAt, identityAlias, MARKS, typeAlias } from "./aliases.js";
import { type Condition, isBuiltIn } from "./condition.js";
import type { Filter } from "./filter.js";
import { aliasesOf, type BoundCondition, type Meaning, meaningAt, namingsOf } from "./meaning.js";
import { isNamed, type PropertyNames } from "./property-names.js";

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
    aliases.push(...aliasesOf(source, filter, await meaningAfter(source, filter, succession, followed.includes(to))));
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
  const earlier = before ? namingsOf(before) : namesakes.map((other) => other.type);
  const otherNames = filter.typeNames.filter(
    (name) => !isNamed(type, name) && earlier.some((naming) => isNamed(naming, name)),
  );
  const namings = namingsOf({ type, otherNames });

  const carried = (names: PropertyNames, former: readonly Property[] = []): Property[] => {
    if (names.isEmpty) return [];
    // Hiding more than was asked for is safe. But a property is not included in advance beside one that has the name now.
    const isDue = ({ name }: Property): boolean =>
      names.option !== "include" || !type.properties.some((property) => property.name === name);
    const namedLater = namesakes.flatMap((other) =>
      [...other.match].flatMap(([there, here]) => (names.has(other.type, there) && isDue(there) ? here : [])),
    );
    return type.properties.filter((property) => {
      if (namings.some((naming) => names.has(naming, property))) return true;
      const partner = match.get(property);
      if (partner !== undefined) return former.includes(partner);
      // A cast makes a new property with the old one's name and content.
      return namedLater.includes(property) || former.some(({ name }) => name === property.name);
    });
  };
  const narrows = namings.some((naming) => filter.included.countFor(naming) > 0);
  const condition =
    before?.where?.condition ??
    [...(before ? [] : namesakes.map((other) => other.type)), type]
      .map((naming) => filter.conditionOf(naming))
      .find(Boolean);
  return {
    type,
    otherNames,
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
  const isKnown = (name: string, index: number): boolean =>
    properties[index] !== undefined ||
    isBuiltIn(to.type, name) ||
    namesakes.some((other) => condition.propertiesIn(other.type)[index]);
  const unknown = before?.where ? undefined : condition.names.find((name, index) => !isKnown(name, index));
  return { condition, properties, unknown };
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

/** For aliases from before a stretch of history that is not on record. It refuses them unless they plainly still hold. */
export function requireUnchanged(filter: Filter, aliases: Aliases, commit: Commit): void {
  const unrecorded = (problem: string): Error => badRequest(problem, { reason: "renames_not_on_record" });
  const types = commit.pins.map(({ type }) => type);
  if (!holdAt(commit, aliases))
    throw unrecorded(
      "something that the filter names was renamed, and the history no longer shows its later names. Change the filter to use the current names",
    );
  if (!aliases.some((alias) => alias.startsWith(MARKS.include))) filter.included.requireIn(types, types);
  for (const type of types) {
    const { masked } = meaningAt(filter, type, aliases);
    const exposed = type.properties.find(
      (property) => !masked.includes(property) && aliases.includes(identityAlias(type, property)),
    );
    if (exposed !== undefined)
      throw unrecorded(
        `${quote(`${type.name}.${exposed.name}`)} may be a masked property under a new name. Add it to mask, or if it is not, choose a new mask_secret. Then take a new snapshot`,
      );
  }
}

async function namesakesOf(source: Source, pin: Pin, references: readonly Commit[]): Promise<Namesake[]> {
  const namesakes: Namesake[] = [];
  for (const other of references.flatMap(({ pins }) => pins.filter(({ type }) => type.id === pin.type.id)))
    namesakes.push({ type: other.type, match: (await matchProperties(source, pin, other)).match });
  return namesakes;
}
