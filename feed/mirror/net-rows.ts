import type { ShownChange } from "../blocks.js";
import type { Row } from "../source.js";
import { bytesOf } from "../values/column.js";
import type { Layout } from "./layout.js";

/** What a change's objects take, besides its columns. */
const CHANGE_BYTES = 256;

/** The last change of each row of one table, over any number of commits. */
export class NetRows {
  /** An estimate of the memory that they keep alive. */
  bytes = 0;
  private readonly last = new Map<string, ShownChange>();
  private readonly counted = new WeakSet<Row["columns"]>();

  constructor(readonly layout: Layout) {}

  add(changes: readonly ShownChange[]): void {
    for (const change of changes) {
      this.last.set(change.id, change);
      this.count(change.before);
      this.count(change.after);
    }
    this.bytes += CHANGE_BYTES * changes.length;
  }

  split(): { readonly upserts: Row[]; readonly deletes: Row[] } {
    const [upserts, deletes]: [Row[], Row[]] = [[], []];
    for (const { before, after } of this.last.values()) {
      if (after !== undefined) upserts.push(after);
      else if (before !== undefined) deletes.push(before);
    }
    return { upserts, deletes };
  }

  private count(row: Row | undefined): void {
    if (row === undefined || this.counted.has(row.columns)) return;
    this.counted.add(row.columns);
    row.columns.forEach((column) => (this.bytes += bytesOf(column)));
  }
}
