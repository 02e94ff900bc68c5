import type { Batches, Change, Pin, Row, Source } from "../source.js";
import type { Filter } from "../view/filter.js";
import { changeWithin } from "../view/subset.js";
import type { Comparison, Range, ViewedInterval } from "./intervals.js";
import { mapBatches } from "./merge.js";
import { compareRows, NEVER_SAME, opOf, sameIn } from "./net.js";
import { compareTypes } from "./order.js";
import { type Place, PlaceFinder, UnknownPlace } from "./place.js";

export interface TypedChanges {
  readonly interval: ViewedInterval;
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

/** The rows at the later end of an interval. */
export function intervalRows(source: Source, interval: ViewedInterval, floor: string): Batches<Row> | undefined {
  const { to, hidden, ids } = interval.asked ?? interval;
  const [rows, test] = [to && only(ids, source.rows(to, floor, hidden, ids)), interval.subset?.after];
  return rows && test ? mapBatches(rows, (row) => (test(row) ? row : undefined)) : rows;
}

async function intervalChanges(
  source: Source,
  range: Range,
  interval: ViewedInterval,
  floor: string,
): Promise<Batches<Change>> {
  const { subset, rescans, asked = interval } = interval;
  const { from, to, hidden, ids } = asked;
  const same = sameIn(interval.pairs);
  const direct = range.from && rescans !== true ? await source.changes(range.from, range.to, asked, floor) : undefined;
  const rowsOf = (pin: Pin | undefined): Batches<Row> | undefined => pin && source.rows(pin, floor, hidden, ids);
  const found = only(ids, direct ?? compareRows(rowsOf(from), rowsOf(to), subset ? NEVER_SAME : same));
  const isNet = direct === undefined || (hidden.size === 0 && from?.type === to?.type);
  return isNet && subset === undefined ? found : mapBatches(found, (change) => changeWithin(subset, change, same));
}

function only<T extends { readonly id: string }>(ids: readonly string[] | undefined, batches: Batches<T>): Batches<T> {
  if (ids === undefined) return batches;
  const wanted = new Set(ids);
  return mapBatches(batches, (entry) => (wanted.has(entry.id) ? entry : undefined));
}
