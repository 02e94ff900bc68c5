import type { Change, Row } from "../../../feed/source.js";
import type { GraphType } from "../schema/catalog.js";

/** How a write decides again about the rows that the winners of a race changed. */
export interface Redo {
  /**
   * Each of `touched` has the row that the write last saw, and the row as it is now. Returns what the write makes of
   * those that it has a say in, by id, or undefined if the whole write must be staged again.
   */
  rows(type: GraphType, touched: readonly Change[]): Promise<ReadonlyMap<string, Row | undefined> | undefined>;

  /** Whether the edges of these nodes, which the write removes, go with them. The ids are in order. */
  cascades(type: GraphType, ids: readonly string[]): Promise<boolean>;

  /** For a write that may be left with nothing to do: whether it still makes a commit. */
  commits?(): boolean;
}
