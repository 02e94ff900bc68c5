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
import { type Aliases, aliasesOf, doubtfulIn, hiddenAfter, hiddenIn } from "../view/exclusion.js";
import type { Filter } from "../view/filter.js";
import { followsType, typeAlias } from "../view/type-aliases.js";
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

export interface Comparison {
  readonly range: Range;
  /** In the order of a block. Types that the reader does not follow, or whose rows are the same at both ends, are left out. */
  readonly intervals: readonly Interval[];
  /** For the types whose schema changed, if the reader takes schema changes. */
  readonly schema: readonly { readonly interval: Interval; readonly steps: readonly SchemaStep[] }[];
  /** The reader's, at `to`. */
  readonly aliases: Aliases;
}

interface Ends {
  readonly type: EntityType;
  readonly from: Pin | undefined;
  readonly to: Pin | undefined;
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
  const { references = [] } = range;
  const hasPast = range.from !== undefined && !range.from.origin;
  const intervals: Interval[] = [];
  const schema: Comparison["schema"][number][] = [];
  const aliases: string[] = [];

  const tracksNames = filter.excludesAny || (range.aliases ?? []).length > 0;

  for (const ends of pairPins(range.from?.pins ?? [], range.to.pins, tracksNames)) {
    const { type, from, to } = ends;
    // The usual case, and what the rest would work out for it.
    if (!tracksNames && from?.type === to?.type && source.match === undefined && filter.takesType(type)) {
      intervals.push({ type, from, to, hidden: NOTHING_HIDDEN, pairs: ownPairs(type) });
      continue;
    }
    const kinship = from && to ? await matchProperties(source, from, to) : { match: NO_MATCH };
    const { match } = kinship;
    const hiddenBefore = from ? hiddenIn(filter, from.type, range.aliases) : [];
    const succession = to && { ...kinship, from, to, hiddenBefore, references };
    const doubtful = succession && doubtfulIn(filter, succession);
    if (doubtful !== undefined) {
      const advice =
        `If it is, exclude ${quote(`${type.name}.${doubtful.name}`)} in place of the old name, and take a new baseline. ` +
        `A reader without a cursor file may instead exclude both and start after:${range.from?.id ?? ""}`;
      const cause = `has a property ${quote(doubtful.name)} that may be an excluded one under a new name. ${advice}`;
      throw boundary(range.to, type, cause, { action: "baseline" });
    }
    const hiddenNow =
      range.from === undefined
        ? hiddenIn(filter, type, range.aliases)
        : succession
          ? await hiddenAfter(source, filter, succession)
          : [];
    aliases.push(...aliasesOf(filter, type, hiddenNow));
    const followed = [type, from?.type ?? type].some((one) => followsType(filter, one, range.aliases, references));
    if (followed && to !== undefined && !filter.takesType(type)) aliases.push(typeAlias(type));

    const hidden = new Set([...hiddenBefore, ...hiddenNow]);
    // Values of two types cannot be compared, so a property that changed its type counts as dropped and added.
    const comparable = new Map([...match].filter(([now, was]) => sameType(now.type, was.type)));
    if (hasPast && from?.type !== to?.type) {
      await refuseBoundary(source, range.to, ends, filter.emitsSchema ? undefined : comparable);
      const steps = filter.emitsSchema && followed ? schemaSteps(from?.type, to?.type, comparable, hidden) : [];
      if (steps.length > 0) schema.push({ interval: { ...ends, hidden, pairs: [] }, steps });
    }
    if (followed && from?.state !== to?.state)
      intervals.push({ ...ends, hidden, pairs: from && to ? pairsOf(from.type, to.type, comparable, hidden) : [] });
  }
  return { range, intervals, schema, aliases };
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
    boundary(commit, type, `${cause}. Go on with schema_changes=emit`, remedy);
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
