import { item } from "../item.js";
import type { Batches, Change, Row } from "../source.js";
import { sameCell } from "../values/equality.js";
import { groupById, mapBatches, mergeSorted } from "./merge.js";

export type Op = "insert" | "update" | "delete";

export function opOf(change: Change): Op {
  if (change.before === undefined) return "insert";
  return change.after === undefined ? "delete" : "update";
}

/** The one definition of a change: what it takes to get from one state of an entity to another, if anything. */
export function netChange(id: string, before: Row | undefined, after: Row | undefined): Change | undefined {
  const same = before === undefined || after === undefined ? before === after : sameRow(before, after);
  return same ? undefined : { id, before, after };
}

function sameRow(a: Row, b: Row): boolean {
  return a.columns.every((column, index) => sameCell(column, a.at, item(b.columns, index), b.at));
}

/** The net result of successive steps: for each id, the first before and the last after. */
export function composeChanges(steps: readonly Batches<Change>[]): Batches<Change> {
  return mapBatches(groupById(mergeSorted(steps)), (group) => {
    const first = item(group, 0);
    return group.length === 1 ? first : netChange(first.id, first.before, item(group, group.length - 1).after);
  });
}

/** The slow path, which costs both tables: everything deleted, then everything inserted. */
export function compareRows(from: Batches<Row> | undefined, to: Batches<Row> | undefined): Batches<Change> {
  const steps: Batches<Change>[] = [];
  if (from !== undefined) steps.push(mapBatches(from, (row) => ({ id: row.id, before: row, after: undefined })));
  if (to !== undefined) steps.push(mapBatches(to, (row) => ({ id: row.id, before: undefined, after: row })));
  return composeChanges(steps);
}
