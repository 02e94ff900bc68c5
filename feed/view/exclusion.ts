/**
 * Keeps an excluded property hidden through renames. A property is hidden at a commit if the filter names it there, or
 * if it is one of the reader's aliases, which its cursor carries from commit to commit.
 */
import { hash } from "node:crypto";
import { matchProperties } from "../changes/property-match.js";
import type { Commit, EntityType, Kinship, Pin, Property, Source } from "../source.js";
import type { Filter } from "./filter.js";
import { followsType, typeAlias } from "./type-aliases.js";

/** Digests of one commit's properties that are hidden, and types that are followed, although the filter does not have their names. */
export type Aliases = readonly string[];

export function hiddenIn(filter: Filter, type: EntityType, aliases: Aliases = []): Property[] {
  if (!filter.excludesAny) return [];
  return type.properties.filter(
    (property) => filter.excludes(type, property) || (aliases.length > 0 && aliases.includes(aliasOf(type, property))),
  );
}

/** Those that still name something at a commit. */
export function aliasesLeftAt({ pins }: Commit, aliases: Aliases): Aliases {
  const there = pins.flatMap(({ type }) => [
    typeAlias(type),
    ...type.properties.map((property) => aliasOf(type, property)),
  ]);
  return aliases.filter((alias) => there.includes(alias));
}

/** One table of a database may rightly lack an excluded name, so only its aliases can show that it had one before a gap. */
export function aliasesOf(filter: Filter, type: EntityType, hidden: readonly Property[]): string[] {
  const unnamed = filter.isPartOfDatabase ? hidden : hidden.filter((property) => !filter.excludes(type, property));
  return unnamed.map((property) => aliasOf(type, property));
}

/** The types and properties of a commit that the filter names as they are called at one of the references. */
export async function aliasesAt(
  source: Source,
  filter: Filter,
  commit: Commit,
  references: readonly Commit[],
): Promise<Aliases> {
  const aliases = commit.pins.flatMap(({ type }) =>
    !filter.takesType(type) && followsType(filter, type, [], references) ? typeAlias(type) : [],
  );
  if (!filter.excludesAny) return aliases;
  for (const pin of commit.pins)
    aliases.push(...aliasesOf(filter, pin.type, await namedElsewhere(source, filter, pin, references)));
  return aliases;
}

export interface Succession extends Kinship {
  readonly from: Pin | undefined;
  readonly to: Pin;
  readonly hiddenBefore: readonly Property[];
  readonly references: readonly Commit[];
}

/** What is hidden at the later end of an interval. */
export async function hiddenAfter(
  source: Source,
  filter: Filter,
  { to, match, hiddenBefore, references }: Succession,
): Promise<Property[]> {
  if (!filter.excludesAny) return [];
  const addsAny = match.size < to.type.properties.length;
  const namedLater = addsAny ? await namedElsewhere(source, filter, to, references) : [];
  return to.type.properties.filter((property) => {
    if (filter.excludes(to.type, property)) return true;
    const partner = match.get(property);
    if (partner !== undefined) return hiddenBefore.includes(partner);
    // A cast makes a new property with the old one's name and content.
    return namedLater.includes(property) || hiddenBefore.some(({ name }) => name === property.name);
  });
}

/** A property that may be an excluded one under another name. Showing it could leak, and hiding it could lose changes. */
export function doubtfulIn(
  filter: Filter,
  { from, to, match, guessed, revives, hiddenBefore }: Succession,
): Property | undefined {
  if (from === undefined || !filter.excludesAny) return undefined;
  const names = new Set(from.type.properties.map(({ name }) => name));
  const newlyNamed = to.type.properties.filter(
    (property) => !names.has(property.name) && !filter.excludes(to.type, property),
  );
  const isOneLost = hiddenBefore.some((property) => guessed?.has(property));
  const wasOneDropped = revives === true && hiddenBefore.length < filter.exclusionsFor(to.type);
  return newlyNamed.find(
    (property) => (isOneLost && guessed?.has(property)) || (wasOneDropped && !match.has(property)),
  );
}

async function namedElsewhere(
  source: Source,
  filter: Filter,
  pin: Pin,
  references: readonly Commit[],
): Promise<Property[]> {
  const named = new Set<Property>();
  for (const other of references.flatMap(({ pins }) => pins.filter(({ type }) => type.id === pin.type.id))) {
    for (const [there, here] of (await matchProperties(source, pin, other)).match)
      if (filter.excludes(other.type, there)) named.add(here);
  }
  return [...named];
}

function aliasOf(type: EntityType, property: Property): string {
  return hash("sha256", JSON.stringify([type.id, property.name]), "base64url").slice(0, 8);
}
