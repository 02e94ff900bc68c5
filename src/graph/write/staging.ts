import { item } from "../../../feed/item.js";
import type { Batches, Change } from "../../../feed/source.js";
import type { GraphType } from "../schema/catalog.js";
import type { GraphCommit, GraphPin } from "../store/commit-log.js";
import type { GraphStore } from "../store/graph-store.js";
import type { DatasetRef } from "../store/records.js";
import { type InlineSegment, SegmentWriter } from "../store/segment-writer.js";
import { inlineSegment } from "../store/segments.js";
import type { TypeState } from "../store/type-state.js";

const INLINE_SEGMENT_BYTES = 256 << 10;
const INLINE_COMMIT_BYTES = 1 << 20;

export interface StagedType {
  /** The pin that the change was made against. */
  readonly pin: GraphPin;
  readonly rowsAfter: number;
  readonly segment: DatasetRef | InlineSegment;
}

/** A write's net changes against one captured commit, stored where no reader can see them. */
export class Staging {
  readonly staged = new Map<string, StagedType>();
  private readonly read = new Map<string, Promise<TypeState>>();
  private readonly writers: SegmentWriter[] = [];
  private inlineBytes = 0;

  constructor(
    private readonly store: GraphStore,
    readonly base: GraphCommit,
  ) {}

  /** A type as captured. Whatever is read here must be unchanged for the write to land on a later head. */
  before(type: GraphType): Promise<TypeState> {
    const state = this.read.get(type.key) ?? this.store.state(this.pinOf(type));
    this.read.set(type.key, state);
    return state;
  }

  async after(type: GraphType): Promise<TypeState> {
    const before = await this.before(type);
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
    // A change to an empty type is all inserts, so it serves as the type's base as it is.
    const writer = new SegmentWriter(this.store.segments, type, pin.rows === 0 ? "rows" : "changes");
    this.writers.push(writer);
    let rowsAfter = pin.rows;
    for await (const batch of changes) {
      for (const { before, after } of batch) rowsAfter += (after ? 1 : 0) - (before ? 1 : 0);
      await writer.write(batch);
    }
    const inline = writer.inline(Math.min(INLINE_SEGMENT_BYTES, INLINE_COMMIT_BYTES - this.inlineBytes));
    this.inlineBytes += inline?.encoded.length ?? 0;
    const segment = inline ?? (await writer.finish());
    if (segment !== undefined) this.staged.set(type.key, { pin, rowsAfter, segment });
  }

  /** Whether validating against `head` would see exactly what was seen here. */
  holdsOn(head: GraphCommit): boolean {
    if (head.catalog.id !== this.base.catalog.id) return false;
    return head.pins.every(
      (pin, index) => !this.read.has(pin.type.key) || pin.state === item(this.base.pins, index).state,
    );
  }

  /** Only when it is certain that no published commit names any of it. */
  async discard(): Promise<void> {
    for (const writer of this.writers) await writer.discard();
  }

  private pinOf(type: GraphType): GraphPin {
    const pin = this.base.pins.find((candidate) => candidate.type.key === type.key);
    if (pin === undefined) throw new RangeError(`commit ${this.base.id} has no pin for ${type.name}`);
    return pin;
  }
}
