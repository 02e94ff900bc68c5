/** Reads a sink's topics back, compares them with a snapshot, and makes the events that correct them. */
import { TempSpill } from "../../connectors/objects/temp-spill.js";
import type { TypeDifferences } from "../../feed/block-sink.js";
import type { SnapshotPage } from "../../feed/blocks.js";
import { SortSpace } from "../../feed/changes/sorter.js";
import { type MessageEncoder, originOf, withoutImages } from "../../feed/encode/events.js";
import { GraphfeedError } from "../../feed/errors.js";
import { MAX_LIMIT } from "../../feed/paging/page-packer.js";
import { Comparison } from "../../feed/replay/comparison.js";
import type { RecordFormat } from "../../feed/replay/record-format.js";
import type { Replay, StoredTopic } from "../../feed/replay/replay.js";
import type { EntityMessage } from "../../feed/sink.js";
import { qualifiedName } from "../../feed/wire.js";
import type { SnapshotCheckpoint } from "./checkpoint.js";
import { snapshotPageOf } from "./partial-snapshots.js";
import type { Subscription } from "./subscription.js";

export interface Replaying {
  readonly replay: Replay<EntityMessage>;
  readonly encoder: MessageEncoder;
  readonly format: RecordFormat;
}

/** What a comparison has found. */
export interface Findings {
  readonly types: readonly TypeDifferences[];
  /** The topics whose oldest records retention has removed. */
  readonly incomplete: readonly string[];
}

export class Resync {
  private readonly spill = new TempSpill();
  private readonly comparison: Comparison;

  /** `first` is the first page of the checkpoint's snapshot. */
  constructor(
    private readonly subscription: Subscription,
    private readonly replaying: Replaying,
    private readonly checkpoint: SnapshotCheckpoint,
    private readonly first: SnapshotPage,
  ) {
    const { types, formers = [], resync } = checkpoint;
    const only = types && [...first.types.map(({ name }) => name), ...formers];
    const sides = { ...replaying, types: first.types, only, heldOnly: resync === "held" };
    this.comparison = new Comparison(sides, new SortSpace(this.spill));
  }

  async compare(topics: readonly StoredTopic[], signal?: AbortSignal): Promise<Findings> {
    const { subscription, checkpoint, comparison } = this;
    const { encoder } = this.replaying;
    // The source comes first, since a cleanup may soon take its commit.
    for (let page = this.first; ;) {
      signal?.throwIfAborted();
      await encoder.prepare?.(page.block.runs.map(({ type }) => type));
      const rows = encoder.rows(page, [], checkpoint.snapshot);
      await comparison.addRows(page, rows);
      subscription.onRead?.(rows.length);
      if (page.next_page_token === undefined) break;
      page = await snapshotPageOf(subscription, checkpoint, page.next_page_token, MAX_LIMIT);
      if (!page.block.continues)
        throw new GraphfeedError("service_unavailable", "the snapshot was cut off and could not be continued");
    }
    for (const topic of topics) await comparison.addTopic(topic, signal);
    return { types: await comparison.finish(), incomplete: comparison.incomplete };
  }

  /** After `compare`. */
  async *events(): AsyncGenerator<EntityMessage[]> {
    const [{ subscription, checkpoint, comparison }, { block, types }] = [this, this.first];
    const [{ cause }, origin] = [block, originOf(block)];
    const mayBeKnown = checkpoint.types !== undefined || comparison.incomplete.length > 0;
    const occasion = {
      cause,
      types,
      listsChanged: subscription.scope.changed === true,
      snapshot: mayBeKnown ? checkpoint.snapshot : undefined,
    };
    let left = comparison.differenceCount;
    for await (const corrections of comparison.corrections()) {
      yield corrections.map((correction): EntityMessage => {
        const [{ key, type, id, op }, isLast] = [correction, --left === 0];
        const { json, value, reference } = this.replaying.format.correct({ ...correction, isLast }, occasion);
        const { kind, name } = type;
        const named = types.find((one) => one.kind === kind && one.name === name) ?? {
          kind,
          name,
          id: qualifiedName(type),
        };
        const own = subscription.hasReferences === true ? withoutImages(named, id, op, cause, isLast) : undefined;
        return { about: "entity", kind, typeName: name, id, op, origin, json, value, key, reference: reference ?? own };
      });
    }
  }

  close(): Promise<void> {
    return this.spill.close();
  }
}
