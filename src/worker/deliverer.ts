/** Turns a feed's pages into deliveries: messages, and the checkpoint that holds once they are written. */
import type { TypedBlock, TypedPage } from "../../feed/blocks.js";
import type { TypeCounts } from "../../feed/changes/counts.js";
import type { Op } from "../../feed/changes/net.js";
import {
  addCounts,
  commitMarker,
  eventEncoder,
  type MessageEncoder,
  snapshotMarker,
} from "../../feed/encode/events.js";
import { item } from "../../feed/item.js";
import { MAX_LIMIT } from "../../feed/paging/page-packer.js";
import { eventsAmong, type Message, referenceTo } from "../../feed/sink.js";
import { type Paging, subscribe } from "../../feed/subscription.js";
import { newId } from "../graph/store/new-id.js";
import type { Checkpoint } from "./checkpoint.js";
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

  /** With `singly`, no delivery holds more than one commit. */
  constructor(
    private readonly subscription: Subscription,
    public checkpoint: Checkpoint,
    private readonly send: (delivery: Delivery) => Promise<void>,
    private readonly singly = false,
  ) {
    this.encoder = subscription.encoder ?? EVENTS;
    this.counts = checkpoint.phase === "commit" ? checkpoint.counts : [];
    this.commit = checkpoint.commit;
    this.leastEvents = subscription.resumedEvents ?? 0;
  }

  /** Finishes the checkpoint's snapshot, if it is inside one, and then follows the feed. */
  async run(paging: Paging = {}, caughtUp?: () => Promise<void>): Promise<void> {
    const { feed, scope } = this.subscription;
    const from = this.checkpoint.phase === "snapshot" ? await this.snapshot(this.checkpoint) : this.checkpoint;
    const position = from.phase === "stream" ? { cursor: from.cursor } : { page_token: from.page_token };
    const subscriber = { salvages: true, write: this.write.bind(this), settle: () => this.sending, caughtUp };
    await subscribe(feed, { ...scope, ...position, cursors: true }, subscriber, {
      ...paging,
      limit: () => Math.max(1, this.room),
    });
  }

  private async write({ blocks, cursor, next_page_token, caught_up }: TypedPage): Promise<void> {
    const { subscription, encoder } = this;
    const whole = cursor === undefined ? blocks.length - 1 : blocks.length;
    for (const [index, block] of blocks.entries()) {
      if (block.cause.coalesced_from !== undefined) subscription.onGap?.();
      try {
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
      if (this.singly || (index === whole - 1 && (caught_up === true || !this.holdsTooFew)))
        await this.deliverThrough(block, index === blocks.length - 1 ? cursor : undefined);
    }
    // Commits that were held back for more must go now, also if this last page has none.
    if (caught_up === true && cursor !== undefined && this.held.length > 0)
      await this.deliver({ phase: "stream", cursor });
    if (next_page_token === undefined || this.holdsTooFew) return;
    const bytes = this.held.reduce((sum, message) => sum + message.json.length, 0);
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

  private async snapshot(from: Checkpoint & { phase: "snapshot" }): Promise<Checkpoint & { phase: "stream" }> {
    const { feed, scope } = this.subscription;
    let { snapshot, page_token, counts = [] } = from;
    try {
      for (;;) {
        const page = await feed.snapshot({ ...scope, page_token, cursor: from.replaces, limit: this.room });
        const { block, cursor } = page;
        // A snapshot that is begun again is another one, so that a consumer drops what it has of the first.
        if (!block.continues && counts.length > 0) [snapshot, counts, this.held] = [newId(), [], []];
        this.held = this.held.concat(this.fitted(this.encoder.rows(page, counts, snapshot)));
        if (counts.length === 0) this.held.unshift(snapshotMarker(block.cause, snapshot));
        [counts, page_token, this.commit] = [
          addCounts(counts, block),
          page.next_page_token,
          block.cause.graph_commit_id,
        ];
        if (page_token === undefined) {
          this.held.push(snapshotMarker(block.cause, snapshot, counts));
          await this.deliver({ phase: "stream", cursor });
          return { phase: "stream", cursor };
        }
        if (!this.holdsTooFew)
          await this.deliver({ phase: "snapshot", snapshot, page_token, counts, replaces: from.replaces });
      }
    } finally {
      await this.sending;
    }
  }

  private async deliverThrough(block: TypedBlock, pageCursor?: string): Promise<void> {
    const { feed, scope, keepsCopy } = this.subscription;
    const cursor = pageCursor ?? block.cursor;
    if (cursor === undefined) throw new TypeError("the feed gave a block without the cursor that was asked for");
    if (keepsCopy === true && pageCursor === undefined) await feed.hold?.(scope.branch, cursor);
    await this.deliver({ phase: "stream", cursor });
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
      const bytes = Buffer.byteLength(message.json);
      return bytes <= most || message.about !== "entity" ? message : fit(referenceTo(message, bytes, limit));
    };
    return messages.map(fit);
  }
}
