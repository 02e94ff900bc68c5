/** Narrows one type's changes to the rows that match its condition. */
import { netChange, type SameRow } from "../changes/net.js";
import { GraphfeedError, hasCode, quote } from "../errors.js";
import type { Change, Commit, Property, PropertyMatch } from "../source.js";
import { isBuiltIn, type RowTest } from "./condition.js";
import type { Meaning } from "./meaning.js";

/** The tests of an interval's two sides. A side without one has all of its rows. */
export interface Subset {
  readonly before: RowTest | undefined;
  readonly after: RowTest | undefined;
}

/** A row that comes to match is an insert, and one that stops matching is a delete. */
export function changeWithin(subset: Subset | undefined, change: Change, same: SameRow): Change | undefined {
  const { id, before, after } = change;
  return netChange(
    id,
    before && subset?.before?.(before) !== false ? before : undefined,
    after && subset?.after?.(after) !== false ? after : undefined,
    same,
  );
}

export function testOf(meaning: Meaning | undefined): RowTest | undefined {
  return meaning?.where?.condition.compile(meaning.type, meaning.where.properties);
}

export function testedBy(meaning: Meaning | undefined): Property[] {
  return meaning?.where?.properties.filter((property) => property !== undefined) ?? [];
}

/** It refuses a condition whose property is gone, or has a type that does not fit. */
export function subsetOf(
  before: Meaning | undefined,
  after: Meaning | undefined,
  { from, to }: { readonly from: Commit | undefined; readonly to: Commit },
): Subset | undefined {
  const where = after?.where ?? before?.where;
  if (where === undefined) return undefined;
  const unusable = (cause: string): GraphfeedError =>
    new GraphfeedError(
      "conflict",
      `the condition cannot be applied at commit ${to.id}: ${cause}. Change the condition, and take a new baseline`,
      { reason: "condition_unusable" },
    );
  const lost = after && before?.where?.properties.find((was, index) => was && where.properties[index] === undefined);
  if (after && where.unknown !== undefined)
    throw unusable(
      `where ${quote(where.condition.text)} now applies to a type ${after.type.name} that has no ${quote(where.unknown)}`,
    );
  // On the way back, a property that is missing has not been added yet.
  if (after && lost && to.depth >= (from?.depth ?? 0))
    throw unusable(
      `where ${quote(where.condition.text)} tests ${quote(`${after.type.name}.${lost.name}`)}, which was dropped`,
    );
  try {
    return { before: testOf(before), after: testOf(after) };
  } catch (error) {
    throw hasCode(error, "bad_request") ? unusable(error.message) : error;
  }
}

/** Whether a row that has not changed matches at both ends or at neither. `match` has the properties that kept their type. */
export function testsAlike({ where: earlier }: Meaning, { where, type }: Meaning, match: PropertyMatch): boolean {
  if (where === undefined || where.condition !== earlier?.condition) return where === earlier;
  return where.condition.names.every((name, index) => {
    const [was, now] = [earlier.properties[index], where.properties[index]];
    if (now === undefined) return was === undefined;
    // A new property was null, and the source reports each row in which it no longer is.
    return match.get(now) === was && (was !== undefined || !isBuiltIn(type, name));
  });
}
