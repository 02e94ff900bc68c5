import { mapBatches } from "../../../feed/changes/merge.js";
import { netChange } from "../../../feed/changes/net.js";
import type { RowBlock } from "../../../feed/changes/row-buffer.js";
import { item } from "../../../feed/item.js";
import type { Batches, Change } from "../../../feed/source.js";
import type { Catalog, GraphType } from "../schema/catalog.js";
import { lastOfEachId, segmentsOf } from "../store/change-segments.js";
import type { Outset } from "../store/cleanup-log.js";
import { emptyPin, type GraphCommit, type GraphPin, pinOf } from "../store/commit-log.js";
import type { GraphStore } from "../store/graph-store.js";
import type { ChangeRef, DatasetRef, Layout, SegmentRef, SegmentShape } from "../store/records.js";
import { afterFields, beforeFields } from "../store/segment-columns.js";
import { type InlineSegment, SegmentWriter } from "../store/segment-writer.js";
import type { Segment } from "../store/segment.js";
import { inlineSegment } from "../store/segments.js";
import { changesBetween } from "../store/state-path.js";
import type { TypeState } from "../store/type-state.js";
import type { Redo } from "./redo.js";

const INLINE_SEGMENT_BYTES = 256 << 10;
const INLINE_COMMIT_BYTES = 1 << 20;
/** Room of their own, so that a commit whose payload is full does not make a dataset for each race that it loses. */
const INLINE_AMENDMENT_BYTES = 256 << 10;
/** More of the winners' segments than this are copied into one, so that a layout stays short. */
const BORROWED_SEGMENTS = 32;

export interface StagedType {
  /** Rows inserted, less rows deleted. */
  readonly added: number;
  /** The change, then its amendments. Only the last can be inline. */
  readonly segments: readonly (DatasetRef | InlineSegment)[];
}

/** What a write does to an id on a later head. The two images are equal where it no longer changes the row. */
export interface Amendment extends Change {
  /** What this adds to the number of rows that the write adds. */
  readonly added: number;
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
  /** Without it, the write is staged again whenever a lost race has changed what it read. */
  redo: Redo | undefined;
  /** How many rows the write has handled, which is what staging it again would cost. */
  work = 0;
  private readonly read = new Set<string>();
  private readonly states = new Map<string, Promise<TypeState>>();
  private readonly writers = new Set<SegmentWriter>();
  private readonly relied = new Set<string>();
  private inlineBytes = 0;

  constructor(
    private readonly store: GraphStore,
    /** The commit that was captured, or the latest head that the write has been moved to. */
    public base: GraphCommit,
    readonly outset: Outset,
  ) {}

  /** A type as captured. It must be unchanged for the write to land on a later head. */
  before(type: GraphType): Promise<TypeState> {
    this.rely(type);
    return this.captured(type);
  }

  /** A type with the write applied, only for asking which ids it has. A later head may change rows, but not remove any. */
  async after(type: GraphType): Promise<TypeState> {
    const before = await this.captured(type);
    return (await this.segmentsOf(type)).reduce((state, segment) => state.withSegment(segment), before);
  }

  /** Of one of the base's pins. What the write has read already is not read again. */
  async layoutOf(pin: GraphPin): Promise<Layout> {
    return (await this.states.get(pin.type.key))?.layout ?? this.store.layout(pin);
  }

  rely(type: GraphType): void {
    this.read.add(type.key);
    this.relied.add(type.key);
  }

  hasRead(type: GraphType): boolean {
    return this.read.has(type.key);
  }

  /** What is staged for a type, oldest first. */
  async segmentsOf(type: GraphType): Promise<Segment[]> {
    const opened: Segment[] = [];
    for (const segment of this.staged.get(type.key)?.segments ?? [])
      opened.push(
        "dataset" in segment
          ? await this.store.segments.open(type, segment)
          : inlineSegment(type, segment.shape, segment.encoded),
      );
    return opened;
  }

  /** Passes rows through, and adds them to `work`. */
  async *counted<T>(rows: Batches<T>): Batches<T> {
    for await (const batch of rows) {
      this.work += batch.length;
      yield batch;
    }
  }

  async stage(type: GraphType, changes: Batches<Change>): Promise<void> {
    const writer = this.writer(type, changeShape(this.pinOf(type)));
    let added = 0;
    for await (const batch of changes) {
      for (const { before, after } of batch) added += (after ? 1 : 0) - (before ? 1 : 0);
      await writer.write(batch);
    }
    const segment = await this.finish(writer, INLINE_COMMIT_BYTES);
    if (segment !== undefined) this.staged.set(type.key, { added, segments: [segment] });
  }

  /** The same for the rows of a type that has none yet, and no unique key. */
  async stageFirstRows(type: GraphType, blocks: AsyncIterable<RowBlock>): Promise<void> {
    const writer = this.writer(type, changeShape(this.pinOf(type)));
    let added = 0;
    for await (const block of blocks) {
      added += item(block, 0).length;
      await writer.writeBlock(block);
    }
    this.work += added;
    const segment = await this.finish(writer, INLINE_COMMIT_BYTES);
    if (segment !== undefined) this.staged.set(type.key, { added, segments: [segment] });
  }

  /** Replaces what is staged for some ids. A dataset is never written again, so the cost follows the amendments. */
  async amend(type: GraphType, amendments: Batches<Amendment>): Promise<void> {
    const { segments = [], added: addedBefore = 0 } = this.staged.get(type.key) ?? {};
    let added = addedBefore;
    const noted = mapBatches(amendments, (amendment): Change => {
      added += amendment.added;
      return amendment;
    });
    const datasets = segments.filter((segment) => "dataset" in segment);
    const inline = segments.find((segment) => "shape" in segment);
    this.inlineBytes -= inline?.encoded.length ?? 0;
    const earlier = inline === undefined ? [] : [inlineSegment(type, inline.shape, inline.encoded)];
    const streams = [...earlier.map((segment) => segment.changes("", afterFields(type), beforeFields(type))), noted];
    const isFirst = datasets.length === 0;
    const writer = this.writer(type, isFirst ? changeShape(this.pinOf(type)) : "changes");
    for await (const batch of lastOfEachId(streams))
      await writer.write(isFirst ? batch.filter(({ id, before, after }) => netChange(id, before, after)) : batch);
    const last = await this.finish(writer, INLINE_COMMIT_BYTES + INLINE_AMENDMENT_BYTES);
    if (isFirst && last === undefined) this.staged.delete(type.key);
    else this.staged.set(type.key, { added, segments: last === undefined ? datasets : [...datasets, last] });
  }

  /** From here on the write is read against `head`. What is staged must hold there, or be amended until it does. */
  moveTo(head: GraphCommit): void {
    this.base = head;
    this.states.clear();
  }

  /** Stores the captured rows again as one segment, with the columns that `type` has. */
  async rewrite(type: GraphType): Promise<void> {
    const rows = this.counted((await this.before(type)).rows(""));
    const inserts = mapBatches(rows, (after) => ({ id: after.id, before: undefined, after }));
    this.rewritten.set(type.key, await this.dataset(type, "rows", inserts));
  }

  /** Lays what the winners changed over each rewritten type, and moves the write to `head`. False if that is not on record. */
  async extendRewrites(head: GraphCommit): Promise<boolean> {
    for (const [key, layout] of this.rewritten) {
      const type = head.catalog.type(key);
      const [later, now] = [await this.segmentsSince(type, head), pinOf(head, type)];
      if (later === undefined || now === undefined) return false;
      const added =
        later.length <= BORROWED_SEGMENTS
          ? later
          : await this.dataset(type, "delta", await changesBetween(this.store, this.pinOf(type), now));
      this.rewritten.set(key, [...layout, ...added]);
    }
    this.moveTo(head);
    return true;
  }

  /** Whether validating against `head` would give exactly what it gave here. If so, the write is moved there. */
  async holdsOn(head: GraphCommit): Promise<boolean> {
    const { base } = this;
    if (head.catalog.id !== base.catalog.id || head.depth < base.depth) return false;
    const moved = head.pins.filter((pin) => this.hasRead(pin.type) && pin.state !== pinOf(base, pin.type)?.state);
    if (moved.some((pin) => this.relied.has(pin.type.key))) return false;
    for (const pin of moved) if (await this.mayHaveLostRows(pin, head)) return false;
    this.moveTo(head);
    return true;
  }

  /** Only when it is certain that no published commit names any of it. */
  async discard(): Promise<void> {
    for (const writer of this.writers) await writer.discard();
  }

  private writer(type: GraphType, shape: SegmentShape): SegmentWriter {
    const writer = new SegmentWriter(this.store.segments, type, shape);
    this.writers.add(writer);
    return writer;
  }

  private async dataset(type: GraphType, shape: SegmentShape, changes: Batches<Change>): Promise<Layout> {
    const writer = this.writer(type, shape);
    for await (const batch of changes) await writer.write(batch);
    const dataset = await writer.finish();
    return dataset === undefined ? [] : [dataset];
  }

  private async finish(writer: SegmentWriter, commitBytes: number): Promise<DatasetRef | InlineSegment | undefined> {
    const inline = writer.inline(Math.min(INLINE_SEGMENT_BYTES, commitBytes - this.inlineBytes));
    if (inline === undefined) return writer.finish();
    this.inlineBytes += inline.encoded.length;
    // It has stored nothing, and would only keep its buffers alive.
    this.writers.delete(writer);
    return inline;
  }

  private captured(type: GraphType): Promise<TypeState> {
    const state = this.states.get(type.key) ?? this.store.state(this.pinOf(type));
    this.states.set(type.key, state);
    this.read.add(type.key);
    return state;
  }

  /** Reads only what the winners changed, so that it is quicker than they are. */
  private async mayHaveLostRows({ type }: GraphPin, head: GraphCommit): Promise<boolean> {
    const later = await this.segmentsSince(type, head);
    for (const ref of later ?? [])
      for await (const changes of (await this.store.segments.open(type, ref)).changes("", []))
        if (changes.some(({ after }) => after === undefined)) return true;
    return later === undefined;
  }

  /** The changes to a type from the base to `head`, oldest first. Undefined if one is reclaimed, or `head` does not follow the base. */
  private async segmentsSince(type: GraphType, head: GraphCommit): Promise<SegmentRef[] | undefined> {
    const changes: ChangeRef[] = [];
    let commit = head;
    for (; commit.depth > this.base.depth; commit = await this.store.commits.ancestor(commit.id, commit.depth - 1)) {
      const change = commit.record.changes.find((recorded) => recorded.type === type.key);
      if (change === undefined) continue;
      if (await this.store.cleanups.isReclaimed(commit.record)) return undefined;
      changes.push(change.segment);
    }
    return commit.id === this.base.id ? changes.reverse().flatMap(segmentsOf) : undefined;
  }

  /** It reads as `type`, which may be the type as the new schema has it. */
  private pinOf(type: GraphType): GraphPin {
    return { ...(pinOf(this.base, type) ?? emptyPin(type)), type };
  }
}
