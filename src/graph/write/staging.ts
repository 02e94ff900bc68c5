import type { Batches, Change } from "../../../feed/source.js";
import type { Catalog, GraphType } from "../schema/catalog.js";
import type { Outset } from "../store/cleanup-log.js";
import { emptyPin, type GraphCommit, type GraphPin, pinOf } from "../store/commit-log.js";
import type { GraphStore } from "../store/graph-store.js";
import type { DatasetRef, Layout, SegmentShape } from "../store/records.js";
import { type InlineSegment, SegmentWriter } from "../store/segment-writer.js";
import { inlineSegment } from "../store/segments.js";
import type { TypeState } from "../store/type-state.js";

const INLINE_SEGMENT_BYTES = 256 << 10;
const INLINE_COMMIT_BYTES = 1 << 20;

export interface StagedType {
  readonly rowsAfter: number;
  readonly segment: DatasetRef | InlineSegment;
}

/** A change to an empty type is all inserts, so it serves as the type's base as it is. */
export function changeShape({ rows }: GraphPin): SegmentShape {
  return rows === 0 ? "rows" : "changes";
}

/** A write's net changes against one captured commit, stored where no reader can see them. */
export class Staging {
  readonly staged = new Map<string, StagedType>();
  /** Types whose rows stay as they are, in a layout written anew. */
  readonly rewritten = new Map<string, Layout>();
  /** The schema that the commit will have, if that is not its parent's. */
  schema: Catalog | undefined;
  private readonly read = new Map<string, Promise<TypeState>>();
  private readonly writers: SegmentWriter[] = [];
  private readonly relied = new Set<string>();
  /** The latest head that the write is known to hold on. */
  private checked: GraphCommit;
  private inlineBytes = 0;

  constructor(
    private readonly store: GraphStore,
    readonly base: GraphCommit,
    readonly outset: Outset,
  ) {
    this.checked = base;
  }

  /** A type as captured. It must be unchanged for the write to land on a later head. */
  before(type: GraphType): Promise<TypeState> {
    this.relied.add(type.key);
    return this.captured(type);
  }

  /** A type with the write applied, only for asking which ids it has. A later head may change rows, but not remove any. */
  async after(type: GraphType): Promise<TypeState> {
    const before = await this.captured(type);
    const segment = this.staged.get(type.key)?.segment;
    if (segment === undefined) return before;
    return before.withSegment(
      "dataset" in segment
        ? await this.store.segments.open(type, segment)
        : inlineSegment(type, segment.shape, segment.encoded),
    );
  }

  async stage(type: GraphType, changes: Batches<Change>): Promise<void> {
    const pin = this.pinOf(type);
    const writer = new SegmentWriter(this.store.segments, type, changeShape(pin));
    this.writers.push(writer);
    let rowsAfter = pin.rows;
    for await (const batch of changes) {
      for (const { before, after } of batch) rowsAfter += (after ? 1 : 0) - (before ? 1 : 0);
      await writer.write(batch);
    }
    const inline = writer.inline(Math.min(INLINE_SEGMENT_BYTES, INLINE_COMMIT_BYTES - this.inlineBytes));
    this.inlineBytes += inline?.encoded.length ?? 0;
    const segment = inline ?? (await writer.finish());
    if (segment !== undefined) this.staged.set(type.key, { rowsAfter, segment });
  }

  /** Stores the captured rows again as one segment, with the columns that `type` has. */
  async rewrite(type: GraphType): Promise<void> {
    const writer = new SegmentWriter(this.store.segments, type, "rows");
    this.writers.push(writer);
    for await (const rows of (await this.before(type)).rows(""))
      await writer.write(rows.map((after) => ({ id: after.id, before: undefined, after })));
    const dataset = await writer.finish();
    this.rewritten.set(type.key, dataset === undefined ? [] : [dataset]);
  }

  /** Whether validating against `head` would give exactly what it gave here. */
  async holdsOn(head: GraphCommit): Promise<boolean> {
    const { checked } = this;
    if (head.catalog.id !== checked.catalog.id || head.depth < checked.depth) return false;
    const moved = head.pins.filter(
      (pin) => this.read.has(pin.type.key) && pin.state !== pinOf(checked, pin.type)?.state,
    );
    if (moved.some((pin) => this.relied.has(pin.type.key))) return false;
    for (const pin of moved) if (await this.mayHaveLostRows(pin, head)) return false;
    this.checked = head;
    return true;
  }

  /** Only when it is certain that no published commit names any of it. */
  async discard(): Promise<void> {
    for (const writer of this.writers) await writer.discard();
  }

  private captured(type: GraphType): Promise<TypeState> {
    const state = this.read.get(type.key) ?? this.store.state(this.pinOf(type));
    this.read.set(type.key, state);
    return state;
  }

  /** Reads only what the winners changed, so that it is quicker than they are. */
  private async mayHaveLostRows({ type }: GraphPin, head: GraphCommit): Promise<boolean> {
    let commit = head;
    for (; commit.depth > this.checked.depth; commit = await this.store.commits.ancestor(commit.id, commit.depth - 1)) {
      const change = commit.record.changes.find((recorded) => recorded.type === type.key);
      if (change === undefined) continue;
      if (await this.store.cleanups.isReclaimed(commit.record)) return true;
      for await (const changes of (await this.store.segments.open(type, change.segment)).changes("", []))
        if (changes.some(({ after }) => after === undefined)) return true;
    }
    return commit.id !== this.checked.id;
  }

  /** It reads as `type`, which may be the type as the new schema has it. */
  private pinOf(type: GraphType): GraphPin {
    return { ...(pinOf(this.base, type) ?? emptyPin(type)), type };
  }
}
