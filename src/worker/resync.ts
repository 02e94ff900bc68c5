/** Reads a sink's topics back, compares them with a snapshot, and makes the events that correct them. */
import { TempSpill } from "../../connectors/objects/temp-spill.js";
import type { TypeDifferences } from "../../feed/block-sink.js";
import { fieldsOf, type ShownType, type SnapshotPage } from "../../feed/blocks.js";
import { SortSpace } from "../../feed/changes/sorter.js";
import { type MessageEncoder, originOf, withoutImages } from "../../feed/encode/events.js";
import { recordLayout } from "../../feed/encode/record-layout.js";
import { MAX_LIMIT } from "../../feed/paging/page-packer.js";
import { continuing } from "../../feed/paging/whole-snapshot.js";
import { Comparison, type KeyedCorrection } from "../../feed/replay/comparison.js";
import type { Image, RecordFormat } from "../../feed/replay/record-format.js";
import type { Readback, Replay } from "../../feed/replay/replay.js";
import type { EntityMessage } from "../../feed/sink.js";
import { propertyPart } from "../../feed/view/property-names.js";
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

const PROBLEMS = ["extra", "different", "missing"] as const;
const MASKED_VALUE = /^"[0-9a-f]{64}"$/;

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
    const [{ types, formers = [], resync }, commit] = [checkpoint, first.block.cause.graph_commit_id];
    const only = types && [...first.types.map(qualifiedName), ...formers];
    // A source that gives only its head may have moved on since the rows were sent.
    const hasSentAll = resync === "gone" && (checkpoint.commit ?? commit) === commit;
    const problems = hasSentAll ? PROBLEMS.slice(0, 1) : resync === "held" ? PROBLEMS.slice(0, 2) : PROBLEMS;
    const sides = { ...replaying, types: first.types, only, problems, trustsReferences: resync !== "instead" };
    this.comparison = new Comparison(sides, new SortSpace(this.spill));
  }

  async compare(readback: Readback, signal?: AbortSignal): Promise<Findings> {
    const { subscription, checkpoint, comparison } = this;
    const { encoder } = this.replaying;
    const topics = await readback.topics(this.first.types);
    // The source comes first, since a cleanup may soon take its commit.
    for (let page = this.first; ;) {
      signal?.throwIfAborted();
      await encoder.prepare?.(page.block.runs.map(({ type }) => type));
      const rows = encoder.rows(page, [], checkpoint.snapshot);
      await comparison.addRows(page, rows);
      subscription.onRead?.(rows.length);
      if (page.next_page_token === undefined) break;
      page = continuing(await snapshotPageOf(subscription, checkpoint, page.next_page_token, MAX_LIMIT));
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
    const { format } = this.replaying;
    const event = (correction: KeyedCorrection, isLast: boolean, snapshot = occasion.snapshot): EntityMessage => {
      const { key, type, id, op } = correction;
      const { kind, name } = type;
      const present = types.find((one) => one.kind === kind && one.name === name);
      const before = correction.before && this.withoutHidden(correction.before, present);
      const { json, value, reference } = format.correct({ ...correction, before, isLast }, { ...occasion, snapshot });
      const named = present ?? { kind, name, id: qualifiedName(type) };
      const own = subscription.hasReferences === true ? withoutImages(named, id, op, cause, isLast) : undefined;
      // A row may fit where both images do not.
      const smaller =
        before && op === "update"
          ? () => event({ ...correction, op: "insert", before: undefined }, isLast, checkpoint.snapshot)
          : undefined;
      return {
        about: "entity",
        kind,
        typeName: name,
        id,
        op,
        origin,
        json,
        value,
        key,
        smaller,
        reference: reference ?? own,
      };
    };
    let left = comparison.differenceCount;
    for await (const corrections of comparison.corrections()) yield corrections.map((one) => event(one, --left === 0));
  }

  /** The topics that hold nothing once the events have been sent. */
  get retired(): readonly string[] {
    return this.comparison.retired;
  }

  /** A record may be from before the view hid a property. Its key cannot be hidden, since the delete needs it. */
  private withoutHidden(image: Image, type: ShownType | undefined): Image {
    const { exclude = [], include = [], mask_names = [] } = this.subscription.scope;
    const { format } = this.replaying;
    if (exclude.length + include.length + mask_names.length === 0) return image;
    const columnsNamed = (names: readonly string[]): string[] => names.map((name) => format.columnName?.(name) ?? name);
    const [excluded, masked] = [exclude, mask_names].map((names) => columnsNamed(names.map(propertyPart)));
    const shown = type && columnsNamed(fieldsOf(type.after).map(({ name }) => name));
    const key = type === undefined ? ["id"] : columnsNamed(recordLayout(type, "after").key.map(({ name }) => name));
    const hidden = [...(format.columnsOf(image) ?? [])].flatMap(([name, text]) => {
      const isLeftOut = shown?.includes(name) !== true && (excluded?.includes(name) || (shown && include.length > 0));
      return !key.includes(name) && (isLeftOut || (masked?.includes(name) && !MASKED_VALUE.test(text))) ? name : [];
    });
    return hidden.length === 0 ? image : (format.without?.(image, hidden) ?? image);
  }

  close(): Promise<void> {
    return this.spill.close();
  }
}
