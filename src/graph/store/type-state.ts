import { groupById, mapBatches, mergeSorted } from "../../../feed/changes/merge.js";
import { item } from "../../../feed/item.js";
import type { Batches, Change, Row } from "../../../feed/source.js";
import type { GraphType } from "../schema/catalog.js";
import type { Layout } from "./records.js";
import { afterFields } from "./segment-columns.js";
import type { Match, Segment } from "./segment.js";

const LOOKUP_IDS = 4096;
const LOOKUP_BYTES = 4 << 20;

/** A type's rows at one pin: its segments, oldest first, read as one. */
export class TypeState {
  constructor(
    readonly type: GraphType,
    readonly layout: Layout,
    private readonly segments: readonly Segment[],
  ) {}

  /** With a staged change on top, for checking constraints before anything is published. */
  withSegment(segment: Segment): TypeState {
    return new TypeState(this.type, this.layout, [...this.segments, segment]);
  }

  /** Whether any of these columns is stored, even if the type no longer has it. */
  stores(columns: readonly string[]): boolean {
    return this.segments.some((segment) => columns.some((column) => segment.stores(column)));
  }

  rows(floor: string): Batches<Row> {
    return mapBatches(this.entries(floor), (entry) => entry.after);
  }

  /** Those of the entities that exist. */
  rowsOf(ids: readonly string[]): Batches<Row> {
    return mapBatches(this.join([ids.map((id) => ({ id }))], "rows"), ([, row]) => row);
  }

  /** For each id, what the newest of the segments from `first` on says. Deletes are kept; before images are not. */
  entries(floor: string, first = 0): Batches<Change> {
    const streams = this.segments.slice(first).map((segment) => segment.changes(floor, afterFields(this.type)));
    if (streams.length === 1) return item(streams, 0);
    return mapBatches(groupById(mergeSorted(streams)), (group) => group.at(-1));
  }

  /** Pairs each entry with the row that has its id. With `want: "presence"` the rows have no columns. */
  async *join<T extends { readonly id: string }>(
    entries: Batches<T> | Iterable<readonly T[]>,
    want: "rows" | "presence",
  ): Batches<readonly [T, Row | undefined]> {
    const fields = want === "rows" ? afterFields(this.type) : [];
    const rowBytes = Math.max(1, ...this.layout.map((ref) => ("dataset" in ref ? ref.bytes / ref.rows : 0)));
    const step = want === "rows" ? Math.min(LOOKUP_IDS, Math.ceil(LOOKUP_BYTES / rowBytes)) : LOOKUP_IDS;
    const newestFirst = this.segments.toReversed();
    for await (const batch of entries) {
      if (newestFirst.length === 0) {
        yield batch.map((entry) => [entry, undefined]);
        continue;
      }
      for (let start = 0; start < batch.length; start += step) {
        const part = batch.slice(start, start + step);
        const ids = part.map((entry) => entry.id);
        const answers = await Promise.all(newestFirst.map((segment) => segment.lookup(ids, fields)));
        yield part.map((entry, at) => {
          for (const found of answers) if (found[at] !== undefined) return [entry, found[at] ?? undefined];
          return [entry, undefined];
        });
      }
    }
  }

  /** The rows whose indexed column holds one of the keys, in no order. */
  async *find(column: string, keys: readonly string[]): Batches<Match> {
    if (keys.length === 0) return;
    for (const [index, segment] of this.segments.entries()) {
      const newer = this.segments.slice(index + 1);
      for await (const matches of segment.find(column, keys)) {
        if (matches.length === 0) continue;
        const ids = matches.map((match) => match.id);
        const superseded = await Promise.all(newer.map((other) => other.lookup(ids, [])));
        yield matches.filter((_, at) => superseded.every((found) => found[at] === undefined));
      }
    }
  }
}
