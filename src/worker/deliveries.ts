/** Cuts a feed into deliveries: messages, and the checkpoint that holds once they are written. */
import type { TypeCounts } from "../../feed/changes/counts.js";
import {
  addCounts,
  commitMarker,
  eventEncoder,
  type MessageEncoder,
  snapshotMarker,
} from "../../feed/encode/events.js";
import { badRequest, GraphfeedError, quote } from "../../feed/errors.js";
import { item } from "../../feed/item.js";
import { MAX_LIMIT } from "../../feed/paging/page-packer.js";
import { type FeedScope, poll, type PolledBlock } from "../../feed/paging/poll.js";
import { cursorAt, holdCommit, startPosition, tokenCommit } from "../../feed/paging/position.js";
import { snapshotAt, snapshotPage } from "../../feed/paging/snapshot.js";
import { readToken, type Token } from "../../feed/paging/token.js";
import { type Message, referenceTo } from "../../feed/sink.js";
import type { Head, Source } from "../../feed/source.js";
import { didYouMean } from "../../feed/suggest.js";
import { Filter, isNamed } from "../../feed/view/filter.js";
import { MAIN } from "../../feed/wire.js";
import { newId } from "../graph/store/new-id.js";
import { type Checkpoint, readCheckpoint } from "./checkpoint.js";

const EVENTS = eventEncoder(false);

export interface Delivery {
  readonly messages: readonly Message[];
  readonly checkpoint: Checkpoint;
}

export interface Subscription {
  readonly source: Source;
  readonly scope: FeedScope;
  /** `snapshot`, or a feed's `start`. It counts only on the first run. */
  readonly start: string;
  /** Events, by default. */
  readonly envelope?: MessageEncoder;
  /** A commit with more event text than this is split between deliveries. */
  readonly splitBytes?: number | undefined;
  /** For an output that has proved slow: the most changes that a delivery may hold now. */
  readonly maxChanges?: () => number;
  readonly maxEventBytes?: number | undefined;
  readonly snapshotsOnGap?: boolean;
  readonly keepsCopy?: boolean;
  /** A commit that was due cannot be read, whether that stops the sink or is passed. */
  readonly onGap?: () => void;
}

/** `former` is the checkpoint that it replaces, sound or not. */
export async function firstCheckpoint({ source, scope, start }: Subscription, former?: string): Promise<Checkpoint> {
  const head = await source.head(scope.branch ?? MAIN);
  const filter = new Filter(scope);
  const position = await startPosition(
    source,
    head,
    filter,
    start === "snapshot" ? "now" : start,
    tokenIn(former, head, filter),
  );
  // A mistyped name would make a sink that runs and delivers nothing.
  const types = [position.commit, head.commit].flatMap(({ pins }) => pins.map((pin) => pin.type));
  const unknown = scope.type?.find((name) => !types.some((type) => isNamed(type, name)));
  if (unknown !== undefined && (former === undefined || (position.aliases ?? []).length === 0)) {
    const names = types.map(({ name }) => name);
    throw badRequest(`the source has no type ${quote(unknown)}${didYouMean(unknown, names)}`);
  }
  await holdCommit(source, position.commit);
  if (start !== "snapshot") return { phase: "stream", cursor: cursorAt(head, filter, position) };
  return { phase: "snapshot", snapshot: newId(), page_token: snapshotAt(head, filter, position), counts: [] };
}

/** Throws what a delivery from the checkpoint would throw if that is not of this source, branch and filter. */
export async function requireResumable({ source, scope }: Subscription, checkpoint: Checkpoint): Promise<void> {
  const head = await source.head(scope.branch ?? MAIN);
  const token = tokenOf(checkpoint, head, new Filter(scope));
  if (token !== undefined) await tokenCommit(source, head.commit, token.at);
}

/** Undefined unless the checkpoint is of this branch and filter. */
function tokenIn(stored: string | undefined, head: Head, filter: Filter): Token | undefined {
  try {
    return tokenOf(readCheckpoint(stored ?? ""), head, filter);
  } catch (error) {
    if (error instanceof GraphfeedError) return undefined;
    throw error;
  }
}

function tokenOf(checkpoint: Checkpoint, head: Head, filter: Filter): Token | undefined {
  if (checkpoint.phase === "stream") return readToken(checkpoint.cursor, "cursor", { head, filter });
  if (checkpoint.page_token === undefined) return undefined;
  return readToken(checkpoint.page_token, checkpoint.phase === "commit" ? "feed" : "snapshot", { head, filter });
}

/** From a checkpoint up to the head as it is now, which it answers. With `singly`, no delivery holds more than one commit. */
export async function* deliveries(
  subscription: Subscription,
  checkpoint: Checkpoint,
  singly = false,
): AsyncGenerator<Delivery, Head> {
  const { source, scope, envelope = EVENTS, splitBytes = Infinity } = subscription;
  const from = checkpoint.phase === "snapshot" ? yield* snapshotDeliveries(subscription, checkpoint) : checkpoint;
  const filter = new Filter(scope);
  const goal = await source.head(scope.branch ?? MAIN);
  const until = goal.commit.id;
  let position = from.phase === "stream" ? { cursor: from.cursor } : { page_token: from.page_token };
  let counts: readonly TypeCounts[] = from.phase === "commit" ? from.counts : [];
  let held: Message[] = [];

  for (;;) {
    const { head, blocks, end } = await poll(source, {
      ...scope,
      ...position,
      until,
      limit: Math.max(1, roomAfter(subscription, held.length)),
      types: envelope.needsTypes,
    });
    const whole = "cursor" in end ? blocks.length : blocks.length - 1;
    const upTo = async (block: PolledBlock): Promise<Delivery> => {
      await holdCommit(source, block.commit);
      return { messages: held, checkpoint: { phase: "stream", cursor: cursorAt(head, filter, block) } };
    };
    for (const [index, block] of blocks.entries()) {
      if (block.cause.coalesced_from !== undefined) subscription.onGap?.();
      try {
        for (const message of fitted(subscription, envelope.changes(block, counts, index < whole))) held.push(message);
      } catch (error) {
        // The commits before one that is refused are still delivered.
        if (index > 0 && held.length > 0) yield await upTo(item(blocks, index - 1));
        throw error;
      }
      counts = addCounts(counts, block.changes);
      if (index === whole) break;
      held.push(commitMarker(block, counts));
      counts = [];
      if (!singly && index < whole - 1) continue;
      yield await upTo(block);
      held = [];
    }

    if ("cursor" in end) {
      // A poll that was resumed inside a commit is caught up only with the head that it first saw.
      if (end.caught_up && ("cursor" in position || blocks.at(-1)?.commit.id === until)) return goal;
      position = { cursor: end.cursor };
      continue;
    }
    position = { page_token: end.next_page_token };
    const bytes = held.reduce((sum, message) => sum + message.json.length, 0);
    if (bytes < splitBytes && roomAfter(subscription, held.length) > 0) continue;
    yield { messages: held, checkpoint: { phase: "commit", ...position, counts } };
    held = [];
  }
}

async function* snapshotDeliveries(
  subscription: Subscription,
  checkpoint: Checkpoint & { phase: "snapshot" },
): AsyncGenerator<Delivery, Checkpoint & { phase: "stream" }> {
  const { source, scope, envelope = EVENTS } = subscription;
  const { snapshot } = checkpoint;
  let { page_token, counts = [] } = checkpoint;
  for (;;) {
    const limit = roomAfter(subscription, 0);
    const page = await snapshotPage(source, { ...scope, page_token, limit, types: envelope.needsTypes });
    const { commit, changes: rows, end } = page;
    const messages = fitted(subscription, envelope.rows(page, counts, snapshot));
    if (counts.length === 0) messages.unshift(snapshotMarker(commit, snapshot));
    counts = addCounts(counts, rows);
    if ("cursor" in end) {
      const streaming = { phase: "stream", cursor: end.cursor } as const;
      yield { messages: [...messages, snapshotMarker(commit, snapshot, counts)], checkpoint: streaming };
      return streaming;
    }
    page_token = end.next_page_token;
    yield { messages, checkpoint: { phase: "snapshot", snapshot, page_token, counts } };
  }
}

/** How many changes the next page may add to a delivery that has `count`. */
function roomAfter({ maxChanges }: Subscription, count: number): number {
  return Math.min(MAX_LIMIT, (maxChanges?.() ?? Infinity) - count);
}

function fitted({ maxEventBytes: most }: Subscription, messages: Message[]): Message[] {
  if (most === undefined) return messages;
  const limit = { bytes: most, setting: "max_event_bytes", refusal: `max_event_bytes is ${most}. Raise that` };
  const fit = (message: Message): Message => {
    const bytes = Buffer.byteLength(message.json);
    return bytes <= most || message.about !== "entity" ? message : fit(referenceTo(message, bytes, limit));
  };
  return messages.map(fit);
}
