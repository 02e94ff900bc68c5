import { hash } from "node:crypto";
import { type Batches, type Change, type EntityKind, type EntityType, type Interval, type Source } from "../source.js";
import type { Filter } from "./filter.js";
import type { Comparison, Range } from "./intervals.js";
import { mapBatches } from "./merge.js";
import { compareRows, netChange, opOf, sameIn } from "./net.js";
import { compareTypes, prefixOf } from "./order.js";

/** The place of one change in a range. An id may be longer than a token, so it is told by its start and its digest. */
export interface Place {
  readonly kind: EntityKind;
  readonly type: string;
  readonly prefix: string;
  readonly digest: string;
}

export interface TypedChanges {
  readonly interval: Interval;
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
  { range, intervals }: Comparison,
  filter: Filter,
  start?: Place,
): AsyncGenerator<TypedChanges> {
  let sought = start;
  for (const interval of intervals) {
    const { type } = interval;
    if (sought !== undefined && compareTypes(type, { kind: sought.kind, id: sought.type }) !== 0) continue;
    for await (let changes of await intervalChanges(source, range, interval, sought?.prefix ?? "")) {
      if (sought !== undefined) {
        changes = changesFrom(changes, sought);
        if (changes.length > 0) sought = undefined;
      }
      if (range.from !== undefined && !filter.takesEveryOp)
        changes = changes.filter((change) => filter.takesOp(opOf(change)));
      if (changes.length > 0) yield { interval, changes };
    }
  }
  if (sought !== undefined) throw new UnknownPlace();
}

async function intervalChanges(
  source: Source,
  range: Range,
  interval: Interval,
  floor: string,
): Promise<Batches<Change>> {
  const { from, to, hidden } = interval;
  const same = sameIn(interval.pairs);
  const direct = range.from && (await source.changes(range.from, range.to, interval, floor));
  if (direct === undefined)
    return compareRows(from && source.rows(from, floor, hidden), to && source.rows(to, floor, hidden), same);
  if (hidden.size === 0 && from?.type === to?.type) return direct;
  return mapBatches(direct, ({ id, before, after }) => netChange(id, before, after, same));
}

function changesFrom(changes: readonly Change[], place: Place): readonly Change[] {
  for (const [index, { id }] of changes.entries()) {
    if (!id.startsWith(place.prefix)) throw new UnknownPlace();
    if (digestOf(id) === place.digest) return changes.slice(index);
  }
  return [];
}
