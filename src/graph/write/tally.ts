import type { Sorter, SortSpace } from "../../../feed/changes/sorter.js";
import { item } from "../../../feed/item.js";
import type { Batches } from "../../../feed/source.js";
import { numberAt, textAt } from "../../../feed/values/column.js";
import { NUMBER, STRING } from "../../../feed/values/value-type.js";
import type { TypeState } from "../store/type-state.js";

/** How many rows will hold one key once the write lands. */
export interface Count {
  /** The key. */
  readonly id: string;
  count: number;
  /** The last record that took the key, and the last that gave it up. */
  taker?: { readonly line: number; readonly id: string };
  giverLine?: number;
  /** Some row other than the taker that has the key or takes it too. */
  other?: string;
}

/**
 * Counts the rows that share a value of an indexed column, for the values that a write touches. `@unique` and `@card`
 * are both bounds on such a count: what is stored, plus what the write adds, less what it removes.
 */
export class Tally {
  private readonly moves: Sorter;

  constructor(
    space: SortSpace,
    private readonly column: string,
  ) {
    this.moves = space.sorter([NUMBER, NUMBER, STRING]);
  }

  move(id: string, line: number, before: string | undefined, after: string | undefined): void {
    if (before === after) return;
    if (before !== undefined) this.moves.add(before, [-1, line, null]);
    if (after !== undefined) this.moves.add(after, [1, line, id]);
  }

  /**
   * Only keys whose count rises, or with `falling` changes at all, are looked up in the state before the write. A count
   * that reaches `enough` may stop there.
   */
  async *counts(stored: TypeState, falling: boolean, enough = Infinity): Batches<Count> {
    for await (const deltas of this.deltas()) {
      const counts = new Map(
        deltas
          .filter(({ count }) => (count > 0 && count < enough) || (falling && count < 0))
          .map((delta) => [delta.id, delta]),
      );
      let short = counts.size;
      for await (const matches of stored.find(this.column, [...counts.keys()])) {
        for (const match of matches) {
          const count = counts.get(match.key);
          if (count === undefined) continue;
          if (++count.count === enough) short--;
          count.other ??= match.id;
        }
        if (short === 0) break;
      }
      yield [...counts.values()];
    }
  }

  private async *deltas(): Batches<Count> {
    let open: Count | undefined;
    for await (const moves of this.moves.sorted()) {
      const closed: Count[] = [];
      for (const { id, columns, at } of moves) {
        if (open?.id !== id) {
          if (open !== undefined) closed.push(open);
          open = { id, count: 0 };
        }
        const step = numberAt(item(columns, 0), at);
        const line = numberAt(item(columns, 1), at);
        open.count += step;
        if (step < 0) {
          open.giverLine = line;
          continue;
        }
        const taker = { line, id: textAt(item(columns, 2), at) };
        const later = open.taker === undefined || line > open.taker.line;
        open.other = later ? open.taker?.id : taker.id;
        if (later) open.taker = taker;
      }
      yield closed;
    }
    if (open !== undefined) yield [open];
  }
}
