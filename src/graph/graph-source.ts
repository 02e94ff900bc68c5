import { lowerBound } from "../../feed/changes/order.js";
import { isFirstParentEdge } from "../../feed/lineage/chain.js";
import {
  type Batches,
  type Change,
  type Commit,
  type Head,
  type Interval,
  type Meter,
  type Row,
  type RuleChange,
  type Source,
  Unretained,
} from "../../feed/source.js";
import type { Catalog, GraphType } from "./schema/catalog.js";
import { ruleChangesBetween } from "./schema/rule-changes.js";
import { branchFolder } from "./store/branch-log.js";
import type { GraphCommit, GraphPin } from "./store/commit-log.js";
import type { GraphStore } from "./store/graph-store.js";
import type { SegmentRef } from "./store/records.js";
import { afterFields, beforeFields, columnsLost } from "./store/segment-columns.js";
import { inlineChanges } from "./store/segments.js";
import { changesAlongPath, changesOn } from "./store/state-path.js";

const SMALL_CHANGE_BYTES = 4096;

/** The older end of a comparison. One that stands for several merge bases has the schema of each. */
export interface OlderEnd extends Commit {
  readonly catalog: Catalog;
  readonly catalogs?: readonly Catalog[];
}

/** A graph as the feed reads it. The commits and pins that it is asked about are those that it handed out. */
export class GraphSource implements Source {
  meter?: Meter;
  readonly hasFixedCommits = true;

  constructor(private readonly store: GraphStore) {}

  watch(branch: string, wake: () => void): () => void {
    return this.store.branches.watch(branch, wake);
  }

  async head(branch: string): Promise<Omit<Head, "commit"> & { commit: GraphCommit }> {
    this.store.cleanups.expire();
    const slot = await this.store.branches.head(branch);
    return {
      source: slot.graph,
      branch,
      life: String(slot.life),
      commit: await this.store.commits.require(slot.commit),
    };
  }

  async commit(id: string): Promise<GraphCommit | undefined> {
    await this.store.cleanups.newest();
    // In this order, a proposal that is published meanwhile is not missed.
    const draft = await this.store.drafts.live(id);
    const commit = draft ?? (await this.store.commits.published(id));
    return draft ?? (commit && this.marked(commit));
  }

  async ancestor(commit: Commit, depth: number): Promise<GraphCommit> {
    await this.store.cleanups.current();
    return this.marked(await this.store.commits.ancestor(commit.id, depth));
  }

  /** A fold may have replaced the layout since it was resolved, and cleanup removed the old one. */
  async *rows(pin: GraphPin, floor: string, _hidden?: unknown, ids?: readonly string[]): Batches<Row> {
    let last: string | undefined;
    for (let tried = ""; ;) {
      const layout = await this.store.layout(pin);
      try {
        const resumed = last;
        const [state, start] = [await this.store.open(pin.type, layout), resumed ?? floor];
        for await (const rows of ids === undefined ? state.rows(start) : state.rowsOf(idsFrom(ids, start))) {
          yield rows[0]?.id === resumed ? rows.slice(1) : rows;
          last = rows.at(-1)?.id ?? last;
        }
        return;
      } catch (error) {
        if (!(error instanceof Unretained)) throw error;
        if (tried === JSON.stringify(layout)) throw new Unretained(error.message, { cause: error.cause }, pin.state);
        tried = JSON.stringify(layout);
      }
    }
  }

  async changes(
    from: GraphCommit,
    commit: GraphCommit,
    interval: Interval,
    floor: string,
  ): Promise<Batches<Change> | undefined> {
    const [earlier, later] = [
      from.pins.find((pin) => pin === interval.from),
      commit.pins.find((pin) => pin === interval.to),
    ];
    if (earlier === undefined || later === undefined) return undefined;
    const own = commit.record.changes.find((recorded) => recorded.type === later.type.key)?.segment;
    const { ids } = interval;
    if (own !== undefined && isFirstParentEdge(from, commit)) {
      const isSmall = "commit" in own && own.commit === commit.id && own.bytes <= SMALL_CHANGE_BYTES;
      if (isSmall && own.amended === undefined && earlier.type === later.type && floor === "")
        return inlineChanges(commit, later.type, own);
      const drops = columnsLost(earlier.type, later.type).length > 0;
      if (ids === undefined) return changesOn(this.store, earlier, later, { up: [], down: [own], drops }, floor);
      if (!drops && own.amended === undefined)
        return this.changesTo(idsFrom(ids, floor), own, earlier.type, later.type);
    }
    // Looking a few entities up at both ends costs less than any path between them.
    if (ids !== undefined) return undefined;
    const along = await changesAlongPath(this.store, earlier, later, floor);
    if (along === undefined) this.meter?.fellBack();
    return along;
  }

  ruleChanges({ catalog, catalogs = [catalog] }: OlderEnd, to: GraphCommit): Promise<RuleChange[]> {
    if (catalogs.every(({ id }) => id === to.catalog.id)) return Promise.resolve([]);
    const earlier = catalogs.map(({ stored }) => stored);
    return Promise.resolve(ruleChangesBetween(earlier, to.catalog.stored));
  }

  /** Each step of a blind search would decode another block of a pack. Within a branch's life, slots and depths rise together. */
  async depthsNear({ record, depth }: GraphCommit, time: number): Promise<number[]> {
    const block = await this.store.packs.blockAround(branchFolder(record.branch), time);
    const slots = block === undefined ? [] : [block.first, block.last, block.last + 1, block.first - 1];
    return slots.filter((slot) => slot >= record.life).map((slot) => depth - (record.slot - slot));
  }

  async publishedAt({ record, time }: GraphCommit): Promise<number> {
    if (record.kind === "published") return time;
    return Math.max(time, (await this.store.branches.slot(record.branch, record.slot))?.time ?? 0);
  }

  private async *changesTo(ids: readonly string[], ref: SegmentRef, from: GraphType, to: GraphType): Batches<Change> {
    yield await (await this.store.segments.open(to, ref)).changesTo(ids, afterFields(to), beforeFields(from));
  }

  private async marked(commit: GraphCommit): Promise<GraphCommit> {
    return (await this.store.cleanups.isReclaimed(commit.record)) ? { ...commit, reclaimed: true } : commit;
  }
}

function idsFrom(ids: readonly string[], floor: string): readonly string[] {
  return ids.slice(lowerBound(ids, floor));
}
