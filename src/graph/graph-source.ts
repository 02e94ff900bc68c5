import { isFirstParentEdge } from "../../feed/lineage/chain.js";
import {
  type Batches,
  type Change,
  type Commit,
  type Head,
  type Interval,
  type Meter,
  type Row,
  type Source,
  Unretained,
} from "../../feed/source.js";
import type { GraphCommit, GraphPin } from "./store/commit-log.js";
import type { GraphStore } from "./store/graph-store.js";
import { afterFields, beforeFields } from "./store/segment-columns.js";
import { changesAlongPath } from "./store/state-path.js";

/** A graph as the feed reads it. The commits and pins that it is asked about are those that it handed out. */
export class GraphSource implements Source {
  meter?: Meter;

  constructor(private readonly store: GraphStore) {}

  watch(branch: string, wake: () => void): () => void {
    return this.store.branches.watch(branch, wake);
  }

  async head(branch: string): Promise<Omit<Head, "commit"> & { commit: GraphCommit }> {
    const slot = await this.store.branches.head(branch);
    return {
      source: slot.graph,
      branch,
      life: String(slot.life),
      commit: await this.store.commits.require(slot.commit),
    };
  }

  async commit(id: string): Promise<GraphCommit | undefined> {
    // In this order, a proposal that is published meanwhile is not missed.
    return (await this.store.drafts.live(id)) ?? this.store.commits.published(id);
  }

  ancestor(commit: Commit, depth: number): Promise<GraphCommit> {
    return this.store.commits.ancestor(commit.id, depth);
  }

  async *rows(pin: GraphPin, floor: string): Batches<Row> {
    try {
      yield* (await this.store.state(pin)).rows(floor);
    } catch (error) {
      throw error instanceof Unretained ? new Unretained(error.message, { cause: error.cause }, pin.state) : error;
    }
  }

  async changes(
    from: GraphCommit,
    commit: GraphCommit,
    interval: Interval,
    floor: string,
  ): Promise<Batches<Change> | undefined> {
    const type = commit.pins.find((pin) => pin === interval.to)?.type;
    const change = commit.record.changes.find((recorded) => recorded.type === type?.key);
    if (type === undefined || change === undefined || !isFirstParentEdge(from, commit)) {
      const [earlier, later] = [
        from.pins.find((pin) => pin === interval.from),
        commit.pins.find((pin) => pin === interval.to),
      ];
      if (earlier === undefined || later === undefined) return undefined;
      const along = await changesAlongPath(this.store, earlier, later, floor);
      if (along === undefined) this.meter?.fellBack();
      return along;
    }
    return (await this.store.segments.open(type, change.segment)).changes(floor, afterFields(type), beforeFields(type));
  }
}
