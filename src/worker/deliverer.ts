/** Turns a feed's pages into deliveries: messages, and the checkpoint that holds once they are written. */
import type { TypedBlock, TypedPage } from "../../feed/blocks.js";
import { count, type TypeCounts } from "../../feed/changes/counts.js";
import type { Op } from "../../feed/changes/net.js";
import {
  addCounts,
  commitMarker,
  eventEncoder,
  type MessageEncoder,
  resyncMarker,
  snapshotMarker,
} from "../../feed/encode/events.js";
import { listed } from "../../feed/errors.js";
import { item } from "../../feed/item.js";
import { MAX_LIMIT } from "../../feed/paging/page-packer.js";
import { byteCount, eventsAmong, type Message, referenceTo, roughSize, type Sink } from "../../feed/sink.js";
import { type Paging, subscribe } from "../../feed/subscription.js";
import { newId } from "../graph/store/new-id.js";
import type { Checkpoint, SnapshotCheckpoint } from "./checkpoint.js";
import { resyncAfter, snapshotAtCursor, snapshotPageOf, type SnapshotScope } from "./partial-snapshots.js";
import { type Findings, type Replaying, Resync } from "./resync.js";
import type { Subscription } from "./subscription.js";

const EVENTS = eventEncoder(false);

export interface Delivery {
  readonly messages: readonly Message[];
  /** What a sink that takes typed blocks has been given, in place of messages. */
  readonly counts?: readonly TypeCounts[];
  readonly checkpoint: Checkpoint;
}

/** The changes and snapshot rows in a delivery. */
export function eventsIn({ messages, counts = [] }: Delivery): Record<Op, number> {
  const events = { insert: 0, update: 0, delete: 0 };
  for (const message of messages) if (message.about === "entity") events[message.op]++;
  for (const { inserted, updated, deleted } of counts) {
    events.insert += inserted;
    events.update += updated;
    events.delete += deleted;
  }
  return events;
}

export function eventCount(delivery: Delivery): number {
  return Object.values(eventsIn(delivery)).reduce((sum, count) => sum + count);
}

/** What a deliverer needs of an open sink, and who hears of its resyncs. */
export interface Outlet extends Pick<Sink, "replay"> {
  readonly warn?: (message: string) => void;
  readonly onResynced?: ((findings: Findings & { readonly commit: string }) => void) | undefined;
}

/** Leaves the feed, for the snapshot that the checkpoint now names. */
class SnapshotDue extends Error {}

/** At most one delivery is made ahead of the one being sent, which is all the back-pressure that it takes. */
export class Deliverer {
  private readonly encoder: MessageEncoder;
  private sending = Promise.resolve();
  /** The messages that wait for the next delivery. */
  private held: Message[] = [];
  /** Of what has been encoded of the commit that the last page ended inside. */
  private counts: readonly TypeCounts[];
  /** The last commit that has been encoded in full. */
  private commit: string | undefined;
  private leastEvents: number;
  private readonly replaying: Replaying | undefined;

  /** With `singly`, no delivery holds more than one commit. */
  constructor(
    private readonly subscription: Subscription,
    public checkpoint: Checkpoint,
    private readonly send: (delivery: Delivery) => Promise<void>,
    private readonly singly = false,
    private readonly outlet: Outlet = {},
  ) {
    const [{ format, encoder = EVENTS }, { replay }] = [subscription, outlet];
    this.encoder = encoder;
    this.replaying = replay && format && { replay, format, encoder };
    this.counts = checkpoint.phase === "commit" ? checkpoint.counts : [];
    this.commit = checkpoint.commit;
    this.leastEvents = subscription.resumedEvents ?? 0;
  }

  /** Finishes the checkpoint's snapshot, if it is inside one, and then follows the feed. */
  async run(paging: Paging = {}, caughtUp?: () => Promise<void>): Promise<void> {
    const { feed, scope } = this.subscription;
    const subscriber = { salvages: true, write: this.write.bind(this), settle: () => this.sending, caughtUp };
    await this.encoder.prepare?.([]);
    for (;;) {
      const from = this.checkpoint;
      try {
        if (from.phase === "snapshot") await this.snapshot(from, paging.signal).finally(() => this.sending);
        else {
          const position = from.phase === "stream" ? { cursor: from.cursor } : { page_token: from.page_token };
          const limit = (): number => Math.max(1, this.room);
          await subscribe(feed, { ...scope, ...position, cursors: true }, subscriber, { ...paging, limit });
          return;
        }
      } catch (error) {
        if (!(error instanceof SnapshotDue)) throw error;
        await this.sending;
      }
    }
  }

  private async write({ blocks, cursor, next_page_token, caught_up }: TypedPage): Promise<void> {
    const { subscription, encoder } = this;
    const whole = cursor === undefined ? blocks.length - 1 : blocks.length;
    for (const [index, given] of blocks.entries()) {
      if (given.cause.coalesced_from !== undefined) subscription.onGap?.();
      const resync = given.schema.length === 0 ? undefined : await this.resyncAfter(given);
      const block = resync && this.replaying?.format.hasMarkers === false ? withoutRenamedTypes(given) : given;
      try {
        const preparing = encoder.prepare?.(block.runs.map(({ type }) => type));
        if (preparing !== undefined) await preparing;
        for (const message of this.fitted(encoder.changes(block, this.counts, index < whole))) this.held.push(message);
      } catch (error) {
        // The commits before one that is refused are still delivered.
        if (index > 0 && this.held.length > 0) await this.deliverThrough(item(blocks, index - 1));
        await this.sending;
        throw error;
      }
      this.counts = addCounts(this.counts, block);
      if (index === whole) break;
      this.held.push(commitMarker(block, this.counts));
      [this.counts, this.commit] = [[], block.cause.graph_commit_id];
      if (resync !== undefined || this.singly || (index === whole - 1 && (caught_up === true || !this.holdsTooFew)))
        await this.deliverThrough(block, index === blocks.length - 1 ? cursor : undefined, resync);
      if (resync !== undefined) throw new SnapshotDue();
    }
    // Commits that were held back for more must go now, also if this last page has none.
    if (caught_up === true && cursor !== undefined && this.held.length > 0)
      await this.deliver({ phase: "stream", cursor });
    if (next_page_token === undefined || this.holdsTooFew) return;
    const bytes = this.held.reduce((sum, message) => sum + roughSize(message), 0);
    if (bytes >= (subscription.splitBytes ?? Infinity) || this.room <= 0)
      await this.deliver({ phase: "commit", page_token: next_page_token, counts: this.counts });
  }

  private get holdsTooFew(): boolean {
    return this.leastEvents > 0 && eventsAmong(this.held).length < this.leastEvents;
  }

  /** How many changes the next page may add to the delivery. */
  private get room(): number {
    return Math.min(MAX_LIMIT, (this.subscription.maxChanges?.() ?? Infinity) - this.held.length);
  }

  private async resyncAfter({ schema }: TypedBlock): Promise<SnapshotScope | undefined> {
    const { replaying, subscription } = this;
    const resync = replaying && resyncAfter(schema, replaying.format.hasMarkers);
    if (resync === undefined) return undefined;
    const readsCommit = await subscription.positions.readsAnyCommit(subscription.scope.branch);
    const obstacle = readsCommit ? await replaying?.replay.refusal() : "the source can export only its latest commit";
    if (obstacle === undefined) return resync;
    const types = listed(resync.types ?? []);
    this.outlet.warn?.(
      `the earlier records of ${types} stay as they are after this change of the schema, because ${obstacle}`,
    );
    return undefined;
  }

  /** It ends with the checkpoint after the snapshot, which may be that of a resync. */
  private async snapshot(given: SnapshotCheckpoint, signal: AbortSignal | undefined): Promise<void> {
    const { replaying } = this;
    const isNew = (given.counts ?? []).length === 0;
    const refusal = isNew || given.resync !== undefined ? await replaying?.replay.refusal() : undefined;
    if (refusal !== undefined)
      this.outlet.warn?.(`keys that are gone from the source stay in the topics, because ${refusal}`);
    const readable = refusal === undefined ? replaying : undefined;
    if (given.resync === undefined || given.resync === "after") return this.sendRows(given, readable);
    if (readable !== undefined) return this.resync(readable, given, signal);
    // All rows stand in for the differences, and what a resync has counted is not of that snapshot.
    return this.sendRows({ ...given, counts: [] }, undefined);
  }

  private async sendRows(from: SnapshotCheckpoint, replaying: Replaying | undefined): Promise<void> {
    const { types, replaces } = from;
    let { snapshot, page_token, counts = [] } = from;
    let resync = replaying && from.resync;
    for (let hasBegun = counts.length > 0; ; hasBegun = true) {
      const page = await snapshotPageOf(this.subscription, from, page_token, this.room);
      const { block, cursor } = page;
      // A snapshot that is begun again is another one, so that a consumer drops what it has of the first.
      if (!block.continues && hasBegun) [snapshot, counts, hasBegun, this.held] = [newId(), [], false, []];
      if (!hasBegun && replaying !== undefined) {
        await this.sending;
        const topics = await (await replaying.replay.read()).topics(page.types);
        resync = topics.some(({ isUnused }) => !isUnused) ? "after" : undefined;
      }
      await this.encoder.prepare?.(block.runs.map(({ type }) => type));
      this.held = this.held.concat(this.fitted(this.encoder.rows(page, counts, snapshot)));
      if (!hasBegun) this.held.unshift(snapshotMarker(block.cause, { snapshot, types }));
      [counts, page_token, this.commit] = [addCounts(counts, block), page.next_page_token, block.cause.graph_commit_id];
      if (page_token === undefined) {
        this.held.push(snapshotMarker(block.cause, { snapshot, types }, counts));
        return this.deliver(resync ? snapshotAtCursor(cursor, { types, resync: "gone" }) : { phase: "stream", cursor });
      }
      if (!this.holdsTooFew && counts.length > 0)
        await this.deliver({ phase: "snapshot", snapshot, page_token, counts, replaces, types, resync });
    }
  }

  /** One that is interrupted begins again, and finds only what it has not sent. */
  private async resync(replaying: Replaying, from: SnapshotCheckpoint, signal: AbortSignal | undefined): Promise<void> {
    const { subscription, outlet } = this;
    const first = await snapshotPageOf(subscription, from, from.page_token, MAX_LIMIT);
    const [{ cause }, resync] = [first.block, new Resync(subscription, replaying, from, first)];
    this.commit = cause.graph_commit_id;
    try {
      const findings = await resync.compare(await replaying.replay.read(), signal);
      if (findings.incomplete.length > 0)
        outlet.warn?.(
          `retention has removed records of ${listed(findings.incomplete)}, so no delete is sent for a key that was only among those`,
        );
      const counts = (from.counts ?? []).map((entry) => ({ ...entry }));
      let bytes = 0;
      for await (const events of resync.events()) {
        for (const event of events) {
          if (this.held.length >= MAX_LIMIT || this.room <= 0 || bytes >= (subscription.splitBytes ?? Infinity)) {
            await this.deliver({ ...from, counts: structuredClone(counts) });
            bytes = 0;
          }
          const type = { kind: event.kind, name: event.typeName };
          // A type's deletes come long before its other events.
          const entry = counts.find((one) => one.kind === type.kind && one.type === type.name);
          count(entry === undefined ? counts : [entry], type, event.op);
          bytes += roughSize(event);
          this.held.push(...this.fitted([event]));
        }
      }
      if (counts.length > 0) this.held.push(resyncMarker(cause, counts));
      await this.sending;
      replaying.replay.giveUp(resync.retired);
      outlet.onResynced?.({ ...findings, commit: this.commit });
      await this.deliver({ phase: "stream", cursor: first.cursor });
    } finally {
      await resync.close();
    }
  }

  private async deliverThrough(block: TypedBlock, pageCursor?: string, resync?: SnapshotScope): Promise<void> {
    const { feed, scope, keepsCopy } = this.subscription;
    const cursor = pageCursor ?? block.cursor;
    if (cursor === undefined) throw new TypeError("the feed gave a block without the cursor that was asked for");
    if (keepsCopy === true && pageCursor === undefined) await feed.hold?.(scope.branch, cursor);
    await this.deliver(resync === undefined ? { phase: "stream", cursor } : snapshotAtCursor(cursor, resync));
  }

  private async deliver(position: Checkpoint): Promise<void> {
    const { positions, keepsCopy } = this.subscription;
    const messages = this.held;
    [this.held, this.leastEvents] = [[], 0];
    this.subscription.onRead?.(eventCount({ messages, checkpoint: position }));
    await this.sending;
    this.checkpoint = positions.namesCommits ? { ...position, commit: this.commit } : position;
    this.sending = this.send({ messages, checkpoint: this.checkpoint });
    // A failure shows at the next delivery. A kept copy takes one step at a time.
    if (keepsCopy === true) await this.sending;
    else this.sending.catch(() => undefined);
  }

  private fitted(messages: Message[]): Message[] {
    const most = this.subscription.maxEventBytes;
    if (most === undefined) return messages;
    const limit = { bytes: most, setting: "max_event_bytes", refusal: `max_event_bytes is ${most}. Raise that` };
    const fit = (message: Message): Message => {
      const bytes = byteCount(message);
      return bytes <= most || message.about !== "entity" ? message : fit(referenceTo(message, bytes, limit));
    };
    return messages.map(fit);
  }
}

/** A topic under the new name gets each row once, as the resync finds it. */
function withoutRenamedTypes(block: TypedBlock): TypedBlock {
  const renamed = block.schema.filter(({ steps }) => steps.some(({ kind }) => kind === "rename_type"));
  return { ...block, runs: block.runs.filter((run) => !renamed.some(({ type }) => type.id === run.type.id)) };
}
