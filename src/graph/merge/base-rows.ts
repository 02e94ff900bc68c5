/** One type's rows at a virtual base. */
import { groupById, mapBatches, mergeSorted } from "../../../feed/changes/merge.js";
import { netChange, type SameRow } from "../../../feed/changes/net.js";
import { item } from "../../../feed/item.js";
import type { Batches, Change, Row } from "../../../feed/source.js";
import { refuseReclaimed } from "../branches.js";
import type { TypeReader, View } from "./type-reader.js";
import type { AtBase, VirtualBase } from "./virtual-base.js";

/** An entity's row at some commit. */
export interface Held {
  readonly id: string;
  readonly row: Row | undefined;
}

export class BaseRows {
  /** The type's different states among the bases. */
  readonly states: readonly View[];

  /** Without a `base`, the type did not exist there. */
  constructor(
    private readonly reader: TypeReader,
    private readonly base: VirtualBase | undefined,
  ) {
    const views = (base?.commits ?? [undefined]).map((commit) => reader.at(commit));
    this.states = [...new Map(views.map((view) => [view.state, view])).values()];
  }

  /** The state, if all the bases have the same one. */
  get only(): View | undefined {
    return this.states.length === 1 ? this.states[0] : undefined;
  }

  /** The ids must be sorted. `same` says which differences between two bases count. */
  async rows(ids: readonly string[], same?: SameRow): Promise<AtBase<Row>[]> {
    const { reader, base, only } = this;
    if (base === undefined || only !== undefined) return reader.lookup(item(this.states, 0), ids);
    const rows = await base.values<Row>(ids, {
      async read(commit, wanted) {
        const view = reader.at(commit);
        if (view.rows > 0) await refuseReclaimed(reader.store, commit);
        return reader.lookup(view, wanted);
      },
      same: (one, other) => netChange(one.id, one, other, same) === undefined,
    });
    return ids.map((id) => rows.get(id));
  }

  /** The entities in which a commit differs from any of the bases, as that commit has them. */
  async candidates(to: View, floor = ""): Promise<Batches<Held>> {
    const { reader } = this;
    const first = item(this.states, 0);
    const held = (changes: Batches<Change>, image: "before" | "after"): Batches<Held> =>
      mapBatches(changes, (change) => ({ id: change.id, row: change[image] }));
    const streams = [held(await reader.changes(first, to, floor), "after")];
    // What that first stream does not name is as the first base has it.
    for (const other of this.states.slice(1)) streams.push(held(await reader.changes(first, other, floor), "before"));
    return mapBatches(groupById(mergeSorted(streams)), (group) => group[0]);
  }
}
