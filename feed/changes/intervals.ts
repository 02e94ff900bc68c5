import type { Masks } from "../blocks.js";
import { GraphfeedError, quote, type Remedy } from "../errors.js";
import { item } from "../item.js";
import { memo } from "../memo.js";
import {
  type Commit,
  type EntityType,
  type Interval,
  type Pair,
  type Pin,
  type Property,
  type PropertyMatch,
  type Source,
  Unretained,
} from "../source.js";
import { sameType } from "../values/value-type.js";
import { type Aliases, followsType, typeAlias } from "../view/aliases.js";
import { type Filter, needsType } from "../view/filter.js";
import { masksOf } from "../view/mask.js";
import { aliasesOf, hiddenBy, type Meaning, meaningAt } from "../view/meaning.js";
import { type Subset, subsetOf, testedBy, testsAlike } from "../view/subset.js";
import { doubtfulIn, meaningAfter, type Succession } from "../view/tracking.js";
import { compareTypes } from "./order.js";
import { matchProperties } from "./property-match.js";
import { type SchemaStep, schemaSteps } from "./schema-steps.js";

/** Two commits to compare. With no `from` it is a snapshot: every row is an insert, whatever the filter's ops. */
export interface Range {
  readonly from: Commit | undefined;
  readonly to: Commit;
  /** The reader's, at `from`, or for a snapshot at `to`. */
  readonly aliases?: Aliases | undefined;
  /** The commits whose names the filter may be using. */
  readonly references?: readonly Commit[];
}

/** An interval as one reader sees it. */
export interface ViewedInterval extends Interval {
  /** What the source is asked for, where a condition tests properties that are hidden. */
  readonly asked?: Interval;
  readonly subset?: Subset | undefined;
  /** The view differs between the two ends, so rows that the source left alone may have changed for the reader. */
  readonly rescans?: boolean;
  readonly masks?: Masks | undefined;
}

export interface Comparison {
  readonly range: Range;
  /** In the order of a block. Types that the reader does not follow, or whose rows are the same at both ends, are left out. */
  readonly intervals: readonly ViewedInterval[];
  /** For the types whose schema changed, if the reader takes schema changes. */
  readonly schema: readonly { readonly interval: ViewedInterval; readonly steps: readonly SchemaStep[] }[];
  /** The reader's, at `to`. */
  readonly aliases: Aliases;
}

interface Ends {
  readonly type: EntityType;
  readonly from: Pin | undefined;
  readonly to: Pin | undefined;
}

/** One type, and what the reader's names stand for at each end. */
interface Sides extends Ends {
  readonly before: Meaning | undefined;
  readonly after: Meaning | undefined;
  readonly match: PropertyMatch;
  readonly followed: boolean;
}

const NO_MATCH: PropertyMatch = new Map();
export const NOTHING_HIDDEN: ReadonlySet<Property> = new Set();

const ownPairs = memo((type: EntityType) => pairsWithin(type, NOTHING_HIDDEN));

/** For two rows of one type. */
export function pairsWithin(type: EntityType, hidden: ReadonlySet<Property>): Pair[] {
  return pairsOf(type, type, new Map(type.properties.map((property) => [property, property])), hidden);
}

/** Works out what a range compares with what, and refuses one that the reader cannot follow. */
export async function compare(source: Source, range: Range, filter: Filter): Promise<Comparison> {
  const gone = [range.from, range.to].find((commit) => commit?.gone ?? commit?.reclaimed);
  if (gone !== undefined) throw new Unretained(`${gone.id} is past the source's retention`);
  const tracksNames = filter.namesProperties || (range.aliases ?? []).length > 0;
  const paired = pairPins(range.from?.pins ?? [], range.to.pins, tracksNames);
  const { ids } = filter;
  // The usual case, and what the rest would work out for it.
  const isPlain = ({ type, from, to }: Ends): boolean => from?.type === to?.type && filter.takesType(type);
  if (!tracksNames && source.match === undefined && paired.every(isPlain)) {
    const intervals = paired.map(({ type, from, to }) => ({
      type,
      from,
      to,
      hidden: NOTHING_HIDDEN,
      pairs: ownPairs(type),
      ids,
    }));
    return { range, intervals, schema: [], aliases: [] };
  }

  const all: Sides[] = [];
  for (const ends of paired) all.push(await sidesOf(source, range, filter, ends));
  const inScope = all.flatMap(({ to, followed }) => (followed && to ? to.type : []));
  if (filter.bareOption !== undefined && inScope.length > 1) throw needsType(filter.bareOption, inScope);

  const intervals: ViewedInterval[] = [];
  const schema: Comparison["schema"][number][] = [];
  const aliases: string[] = [];
  for (const sides of all) {
    const { type, from, to, before, after, followed } = sides;
    if (after !== undefined) aliases.push(...aliasesOf(source, filter, after));
    if (followed && to !== undefined && !filter.takesType(type)) aliases.push(typeAlias(type));

    const hidden = new Set([before, after].flatMap((meaning) => (meaning ? hiddenBy(meaning) : [])));
    // Values of two types cannot be compared, so a property that changed its type counts as dropped and added.
    const typed = new Map([...sides.match].filter(([now, was]) => sameType(now.type, was.type)));
    // So does one that comes into the view or leaves it.
    const comparable = new Map([...typed].filter(([now, was]) => hidden.has(now) === hidden.has(was)));
    const masks = filter.masked.isEmpty ? undefined : masksAmong(sides, all);
    if (range.from !== undefined && !range.from.origin && from?.type !== to?.type) {
      await refuseBoundary(source, range.to, sides, filter.emitsSchema ? undefined : comparable);
      const steps = filter.emitsSchema && followed ? schemaSteps(from?.type, to?.type, comparable, hidden) : [];
      if (steps.length > 0) schema.push({ interval: { type, from, to, hidden, pairs: [], masks }, steps });
    }
    if (!followed) continue;

    const subset = subsetOf(before, after, range);
    const uncovers = [...typed].some(([now, was]) => hidden.has(was) && !hidden.has(now));
    const rescans = uncovers || (before !== undefined && after !== undefined && !testsAlike(before, after, typed));
    if (from?.state === to?.state && !rescans) continue;
    const tested = [...testedBy(before), ...testedBy(after)];
    const unread = new Set([...hidden].filter((property) => !tested.includes(property)));
    const reading = (left: ReadonlySet<Property>): Interval => {
      const pairs = from && to ? pairsOf(from.type, to.type, comparable, left) : [];
      return { type, from, to, hidden: left, pairs, ids };
    };
    intervals.push({
      ...reading(hidden),
      ...(unread.size < hidden.size && { asked: reading(unread) }),
      subset,
      rescans,
      masks,
    });
  }
  return { range, intervals, schema, aliases };
}

async function sidesOf(source: Source, range: Range, filter: Filter, ends: Ends): Promise<Sides> {
  const { type, from, to } = ends;
  const { aliases, references = [] } = range;
  const followed = [type, from?.type ?? type].some((one) => followsType(filter, one, aliases, references));
  if (range.from === undefined) {
    const after = meaningAt(filter, type, aliases);
    // Taken for null, a property that went during a gap would leave the snapshot without rows.
    if (followed) after.where?.condition.requireNames(type, after.where.properties);
    return {
      ...ends,
      before: undefined,
      after: followed ? after : { ...after, where: undefined },
      match: NO_MATCH,
      followed,
    };
  }
  const before = from && meaningAt(filter, from.type, aliases);
  if (to === undefined) return { ...ends, before, after: undefined, match: NO_MATCH, followed };
  const kinship = from ? await matchProperties(source, from, to) : { match: NO_MATCH };
  const succession = { ...kinship, from, to, before, references };
  const after = await meaningAfter(source, filter, succession, followed);
  refuseExposure(range, filter, succession, after);
  return { ...ends, before, after, match: kinship.match, followed };
}

/** Refuses a step after which something that the reader hides may be shown. */
function refuseExposure(range: Range, filter: Filter, succession: Succession, { type, masked }: Meaning): void {
  const { before, match } = succession;
  const refusal = (cause: string): GraphfeedError => boundary(range.to, type, cause, { action: "baseline" });
  const excluded = doubtfulIn(filter.excluded, before?.excluded ?? [], succession);
  if (excluded !== undefined)
    throw refusal(
      `has a property ${quote(excluded.name)} that may be an excluded one under a new name. ` +
        `If it is, exclude ${quote(`${type.name}.${excluded.name}`)} in place of the old name, and take a new baseline. ` +
        `A reader without a cursor file may instead exclude both and start after:${range.from?.id ?? ""}`,
    );
  const doubtful = doubtfulIn(filter.masked, before?.masked ?? [], succession);
  if (doubtful !== undefined)
    throw refusal(
      `has a property ${quote(doubtful.name)} that may be a masked one under a new name. ` +
        `If it is, mask ${quote(`${type.name}.${doubtful.name}`)} in place of the old name, and take a new baseline`,
    );
  const covered = [...match].find(([now, was]) => masked.includes(now) && before?.masked.includes(was) === false);
  // From an origin, names are only traced for a new snapshot.
  if (covered !== undefined && range.from?.origin !== true)
    throw refusal(
      `has a property ${quote(covered[0].name)} that was not masked before, and now has a name that the mask lists`,
    );
}

/** A type that is dropped has only its earlier side. */
function masksAmong({ before, after }: Sides, all: readonly Sides[]): Masks | undefined {
  const [meaning, side] = after ? [after, "after" as const] : [before, "before" as const];
  return (
    meaning &&
    masksOf(
      before,
      meaning,
      all.flatMap((other) => other[side] ?? []),
    )
  );
}

/** By type identity, in the order of a block. Unless `all` are wanted, only those that differ. */
function pairPins(from: readonly Pin[], to: readonly Pin[], all: boolean): Ends[] {
  const aligned = from.length === to.length && from.every((pin, index) => pin.type === to[index]?.type);
  const unpaired = aligned ? undefined : new Map(from.map((pin) => [pin.type.id, pin]));
  const paired: Ends[] = [];
  for (let index = 0; index < to.length; index++) {
    const pin = item(to, index);
    const old = aligned ? from[index] : unpaired?.get(pin.type.id);
    unpaired?.delete(pin.type.id);
    if (all || old?.state !== pin.state || old.type !== pin.type) paired.push({ type: pin.type, from: old, to: pin });
  }
  for (const pin of unpaired?.values() ?? []) paired.push({ type: pin.type, from: pin, to: undefined });
  // A dropped type's deletes must not follow the rows of a type that took its name: they share keys and a Kafka topic.
  const rank = ({ type, to: kept }: Ends): Pick<EntityType, "kind" | "id"> =>
    kept === undefined && to.some((pin) => pin.type.kind === type.kind && pin.type.name === type.name)
      ? { kind: type.kind, id: `\0${type.id}` }
      : type;
  return paired.sort((a, b) => compareTypes(rank(a), rank(b)));
}

function pairsOf(from: EntityType, to: EntityType, match: PropertyMatch, hidden: ReadonlySet<Property>): Pair[] {
  const [earlier, later] = [from.properties, to.properties];
  const positions = new Map<Property | undefined, number>(earlier.map((property, index) => [property, index]));
  const pairs = later.flatMap((property, index) =>
    hidden.has(property) ? [] : { from: positions.get(match.get(property)), to: index },
  );
  const endpoints = to.kind === "edge" ? [0, 1] : [];
  return [...pairs, ...endpoints.map((end) => ({ from: earlier.length + end, to: later.length + end }))];
}

/** With a `match`, the two ends must have images of one shape. Without one, they need only the same key. */
async function refuseBoundary(
  source: Source,
  commit: Commit,
  ends: Ends,
  match: PropertyMatch | undefined,
): Promise<void> {
  const { type, from, to } = ends;
  if (from && to && from.type.key !== to.type.key) {
    const cause = `changed its key from (${from.type.key ?? "none"}) to (${to.type.key ?? "none"}), so its rows cannot be paired`;
    throw boundary(commit, type, cause);
  }
  if (match === undefined) return;
  const remedy: Remedy = { action: "set_option", option: "schema_changes", value: "emit" };
  const refusal = (cause: string): GraphfeedError =>
    boundary(commit, type, `${cause}. To continue, use schema_changes=emit (--schema-changes emit)`, remedy);
  const only = from ?? to;
  if (from && to) {
    if (schemaSteps(from.type, to.type, match, new Set()).some(({ kind }) => kind !== "rename_type"))
      throw refusal("has different properties at the two ends");
  } else if (only !== undefined && (await hasRows(source, only))) {
    throw refusal("has rows and exists at only one end");
  }
}

function boundary(commit: Commit, type: EntityType, cause: string, remedy?: Remedy): GraphfeedError {
  return new GraphfeedError("conflict", `the schema changed at commit ${commit.id}: ${type.name} ${cause}`, {
    reason: "schema_boundary",
    ...(remedy && { remedy }),
    change_diff_refusal: { reason: "schema_boundary", graph_commit_id: commit.id, type_name: type.name },
  });
}

async function hasRows(source: Source, pin: Pin): Promise<boolean> {
  for await (const rows of source.rows(pin, "")) if (rows.length > 0) return true;
  return false;
}
