import { item } from "../item.js";
import type { Batches, Change, Pair, Row } from "../source.js";
import { isNull } from "../values/column.js";
import { sameCell } from "../values/equality.js";
import { groupById, mapBatches, mergeSorted } from "./merge.js";

export type Op = "insert" | "update" | "delete";

export function opOf(change: Change): Op {
  if (change.before === undefined) return "insert";
  return change.after === undefined ? "delete" : "update";
}

/** Whether two states of an entity are equal. */
export type SameRow = (before: Row, after: Row) => boolean;

/** For pairing rows that are compared later, or are known to differ. */
export const NEVER_SAME: SameRow = () => false;

/** The one definition of a change: what it takes to get from one state of an entity to another, if anything. */
export function netChange(
  id: string,
  before: Row | undefined,
  after: Row | undefined,
  same: SameRow = sameColumns,
): Change | undefined {
  const equal = before === undefined || after === undefined ? before === after : same(before, after);
  return equal ? undefined : { id, before, after };
}

function sameColumns(a: Row, b: Row): boolean {
  return a.columns.every((column, index) => sameCell(column, a.at, item(b.columns, index), b.at));
}

/** For rows whose columns differ in number or order, or do not all count. */
export function sameIn(pairs: readonly Pair[]): SameRow {
  return (before, after) => pairs.every((pair) => samePair(pair, before, after));
}

export function samePair({ from, to }: Pair, before: Row, after: Row): boolean {
  const column = item(after.columns, to);
  return from === undefined
    ? isNull(column, after.at)
    : sameCell(item(before.columns, from), before.at, column, after.at);
}

/** The net result of successive steps: for each id, the first before and the last after. */
export function composeChanges(steps: readonly Batches<Change>[], same?: SameRow): Batches<Change> {
  return mapBatches(groupById(mergeSorted(steps)), (group) => {
    const first = item(group, 0);
    return group.length === 1 ? first : netChange(first.id, first.before, item(group, group.length - 1).after, same);
  });
}

/** Everything of one side deleted, then everything of the other inserted. On whole tables this is the slow path. */
export function compareRows(
  from: Batches<Row> | undefined,
  to: Batches<Row> | undefined,
  same?: SameRow,
): Batches<Change> {
  const steps: Batches<Change>[] = [];
  if (from !== undefined) steps.push(mapBatches(from, (row) => ({ id: row.id, before: row, after: undefined })));
  if (to !== undefined) steps.push(mapBatches(to, (row) => ({ id: row.id, before: undefined, after: row })));
  return steps.length === 1 ? item(steps, 0) : composeChanges(steps, same);
}
