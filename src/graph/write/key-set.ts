import { groupById, mapBatches } from "../../../feed/changes/merge.js";
import type { Sorter, SortSpace } from "../../../feed/changes/sorter.js";
import type { Batches } from "../../../feed/source.js";

/** A set of texts that may be larger than memory. */
export class KeySet {
  private readonly sorter: Sorter;

  constructor(space: SortSpace) {
    this.sorter = space.sorter([]);
  }

  add(key: string): void {
    this.sorter.add(key, []);
  }

  /** In order, each key once. */
  batches(): Batches<string> {
    return mapBatches(groupById(this.sorter.sorted()), (group) => group[0]?.id);
  }
}
