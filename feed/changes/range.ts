import type { Batches, Change, Interval, Source } from "../source.js";
import type { Filter } from "../view/filter.js";
import type { Comparison, Range } from "./intervals.js";
import { mapBatches } from "./merge.js";
import { compareRows, netChange, opOf, sameIn } from "./net.js";
import { compareTypes } from "./order.js";
import { type Place, PlaceFinder, UnknownPlace } from "./place.js";

export interface TypedChanges {
  readonly interval: Interval;
  readonly changes: readonly Change[];
  /** Of one of these changes. Asking for it must end the reading. */
  readonly placeOf: (change: Change) => Place;
}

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
    const finder = new PlaceFinder(source, type);
    const read = (floor: string): Promise<Batches<Change>> => intervalChanges(source, range, interval, floor);
    for await (const all of sought === undefined ? await read("") : finder.resume(sought, read)) {
      const takesAll = range.from === undefined || filter.takesEveryOp;
      const changes = takesAll ? all : all.filter((change) => filter.takesOp(opOf(change)));
      const placeOf = (change: Change): Place => {
        finder.pass(all.slice(0, all.indexOf(change) + 1));
        return finder.place();
      };
      if (changes.length > 0) yield { interval, changes, placeOf };
      finder.pass(all);
    }
    sought = undefined;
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
