import { hash } from "node:crypto";
import { GraphfeedError } from "../errors.js";
import { isFirstParentEdge } from "../lineage/chain.js";
import {
  type Batches,
  type Change,
  type Commit,
  type EntityKind,
  type EntityType,
  type Interval,
  type Source,
  Unretained,
} from "../source.js";
import type { Filter } from "./filter.js";
import { refuseSchemaBoundary, tableIntervals } from "./intervals.js";
import { compareRows, opOf } from "./net.js";
import { compareTypes, prefixOf } from "./order.js";

/** Two commits to compare. With no `from` it is a snapshot: every row is an insert, whatever the filter's ops. */
export interface Range {
  readonly from: Commit | undefined;
  readonly to: Commit;
}

/** The place of one change in a range. An id may be longer than a token, so it is told by its start and its digest. */
export interface Place {
  readonly kind: EntityKind;
  readonly type: string;
  readonly prefix: string;
  readonly digest: string;
}

export interface TypedChanges {
  readonly type: EntityType;
  readonly changes: readonly Change[];
}

/** JSON may spend six bytes on a unit, and a token must stay under 4096 in base64. */
const PREFIX_UNITS = 320;

export function placeOf(type: EntityType, id: string): Place {
  return { kind: type.kind, type: type.id, prefix: prefixOf(id, PREFIX_UNITS), digest: digestOf(id) };
}

function digestOf(id: string): string {
  return hash("sha256", id, "base64url").slice(0, 22);
}

/** Thrown for a place that the range does not hold. */
export class UnknownPlace extends Error {}

/** A range's net changes in the frozen order, from the change at `start` on. */
export async function* rangeChanges(
  source: Source,
  range: Range,
  filter: Filter,
  start?: Place,
): AsyncGenerator<TypedChanges> {
  try {
    const intervals = tableIntervals(range.from?.pins ?? [], range.to.pins);
    if (range.from !== undefined)
      for (const interval of intervals) await refuseSchemaBoundary(source, range.to, interval);

    let sought = start;
    for (const interval of intervals) {
      const { type } = interval;
      if (!filter.takesType(type)) continue;
      if (sought !== undefined && compareTypes(type, { kind: sought.kind, id: sought.type }) !== 0) continue;
      for await (let changes of await intervalChanges(source, range, interval, sought?.prefix ?? "")) {
        if (sought !== undefined) {
          changes = changesFrom(changes, sought);
          if (changes.length > 0) sought = undefined;
        }
        if (range.from !== undefined) changes = changes.filter((change) => filter.takesOp(opOf(change)));
        if (changes.length > 0) yield { type, changes };
      }
    }
    if (sought !== undefined) throw new UnknownPlace();
  } catch (error) {
    throw error instanceof Unretained ? gapAt(range.to.id, error) : error;
  }
}

async function intervalChanges(
  source: Source,
  range: Range,
  interval: Interval,
  floor: string,
): Promise<Batches<Change>> {
  const { from, to } = interval;
  const adjacent = range.from !== undefined && isFirstParentEdge(range.from, range.to);
  const direct = adjacent ? await source.changes(range.to, interval, floor) : undefined;
  return direct ?? compareRows(from && source.rows(from, floor), to && source.rows(to, floor));
}

function changesFrom(changes: readonly Change[], place: Place): readonly Change[] {
  for (const [index, { id }] of changes.entries()) {
    if (!id.startsWith(place.prefix)) throw new UnknownPlace();
    if (digestOf(id) === place.digest) return changes.slice(index);
  }
  return [];
}

export function gapAt(commitId: string, cause: unknown): GraphfeedError {
  return new GraphfeedError(
    "change_feed_gap",
    `commit ${commitId} can no longer be read, because data that it needs was removed. ` +
      "Take a new baseline (graphfeed changes baseline) and resume from its cursor",
    { change_feed_gap: { first_unreadable_commit_id: commitId } },
    { cause },
  );
}
