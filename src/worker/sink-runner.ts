import type { Logger } from "pino";
import { backoffMs, within } from "../../feed/backoff.js";
import { Diverged, RefusedValue } from "../../feed/block-sink.js";
import { GraphfeedError, hasCode, messageOf } from "../../feed/errors.js";
import { Occupied, RetryLater, type Sink, TakenOver } from "../../feed/sink.js";
import { WAIT_SECONDS } from "../../feed/subscription.js";
import { BlockDeliverer } from "./block-deliverer.js";
import { type Checkpoint, readCheckpoint, writeCheckpoint } from "./checkpoint.js";
import { Deliverer, type Delivery, type Outlet } from "./deliverer.js";
import { type FirstRun, SourceAwaited } from "./first-run.js";
import { isLasting } from "./lasting.js";
import { snapshotOfAddedTypes, withFilterTypes } from "./partial-snapshots.js";
import type { Subscription } from "./subscription.js";

export const ATTEMPTS_WHEN_ONCE = 5;
const VERIFY_SECONDS = 1;
/** How often a source that does not exist yet is looked for. */
const AWAIT_MS = 2000;
/** How long a stop waits for the delivery in flight. Cutting one off is as safe as a crash. */
const DRAIN_MS = 10_000;

export interface SinkRun {
  /** It may give up, with undefined, when `stop` is signalled. */
  readonly subscribe: () => Promise<Subscription | undefined>;
  readonly connect: () => Promise<Sink>;
  /** Ends when caught up, and gives up on a sink that stays unreachable. */
  readonly once: boolean;
  readonly stop: AbortSignal;
  /** Ends early, without an error, when `stop` is signalled. */
  readonly pause: (milliseconds: number) => Promise<void>;
  /** Where a lease decides who works: whether this process still has it. It signals `stop` when it answers no. */
  readonly holdsLease?: (() => Promise<boolean>) | undefined;
  /** Decides where a sink without a checkpoint starts. By default, that is the subscription's `start`. */
  readonly firstRun?: Pick<FirstRun, "start" | "end">;
  readonly log: Logger;
  readonly onOpened?: (checkpoint: Checkpoint) => void;
  readonly onDelivered: (delivery: Delivery) => void;
  readonly onResynced?: Outlet["onResynced"];
  readonly onCaughtUp?: () => void;
  readonly onRetry: (error: unknown) => void;
}

/** Unwinds a run that has been told to stop. */
class Stopped extends Error {}

/** Feeds one sink. It is the one owner of retries: each starts over from the checkpoint that the sink itself holds. */
export class SinkRunner {
  private failures = 0;
  private lastFailure: unknown;
  private denials = 0;
  /** Those that a sink which takes blocks has needed since it last caught up. */
  private snapshots = 0;
  private singly = false;
  private checkpoint: Checkpoint | undefined;
  private inFlight: Promise<unknown> = Promise.resolve();
  private nextHeartbeat = 0;
  /** The commit of the gap that the last new snapshot was meant to pass, and whether that is still to be begun. */
  private gap: { readonly commit: string; due: boolean } | undefined;
  /** For a sink that takes blocks. Its checkpoint stays where it is until the whole snapshot has been written. */
  private needsSnapshot = false;

  constructor(private readonly run: SinkRun) {}

  /** Rejects with the error that stops the sink. */
  async feed(): Promise<void> {
    const { subscribe, connect, stop, pause } = this.run;
    let subscription: Subscription | undefined;
    while (!stop.aborted) {
      let sink: Sink | undefined;
      let wait: number;
      try {
        sink = await connect();
        subscription ??= await subscribe();
        if (subscription === undefined) return;
        await within(this.deliverAll(subscription, sink), Infinity, stop);
        await within(this.inFlight, DRAIN_MS);
        return;
      } catch (error) {
        if (error instanceof Stopped) return;
        if (sink?.progressed === true) this.failures = 0;
        wait =
          (sink?.blocks && subscription && this.recoverBySnapshot(error, subscription)) ??
          this.recover(error, subscription, sink?.blocks === undefined);
      } finally {
        await sink?.close().catch(() => undefined);
      }
      if (wait > 0) await pause(wait);
    }
  }

  private async deliverAll(subscription: Subscription, sink: Sink): Promise<void> {
    const { once, stop, log, onCaughtUp, onResynced } = this.run;
    const send = (delivery: Delivery): Promise<void> => this.send(subscription, sink, delivery);
    const opened = await this.open(subscription, sink);
    const { splitBytes, resumedEvents, blocks, replay } = sink;
    const outlet = { replay, onResynced, warn: (message: string) => log.warn(message) };
    const deliverer =
      blocks === undefined
        ? new Deliverer({ splitBytes, resumedEvents, ...subscription }, opened, send, this.singly, outlet)
        : new BlockDeliverer(subscription, blocks, opened, send, this.singly);
    const untilHeartbeat = (): number =>
      subscription.encoder?.heartbeat === undefined ? Infinity : Math.max(0, this.nextHeartbeat - performance.now());
    const waitSeconds = (): number =>
      Math.min(sink.verify === undefined ? WAIT_SECONDS : VERIFY_SECONDS, Math.ceil(untilHeartbeat()) / 1000);
    let rested: Checkpoint | undefined;
    await deliverer.run(once ? {} : { signal: stop, waitSeconds }, async () => {
      const { checkpoint } = deliverer;
      this.failures = this.denials = this.snapshots = 0;
      if (blocks !== undefined) this.singly = false;
      onCaughtUp?.();
      if (checkpoint === rested && !stop.aborted) await sink.verify?.();
      rested = checkpoint;
      if (untilHeartbeat() === 0) await send({ messages: [], checkpoint });
    });
  }

  private async open(subscription: Subscription, sink: Sink): Promise<Checkpoint> {
    await this.requireRight();
    const stored = await sink.open();
    const { firstRun, log } = this.run;
    const { gap } = this;
    const first = stored === undefined ? ((await firstRun?.start(subscription)) ?? subscription.start) : undefined;
    const reached = sink.blocks === undefined || stored === undefined ? undefined : readCheckpoint(stored);
    // A snapshot in blocks cannot be resumed, so it begins again at the head.
    const restarts = reached !== undefined && (this.needsSnapshot || reached.phase !== "stream");
    // A snapshot would go ahead over the rows of another source or view.
    if (restarts && reached.phase === "stream")
      await subscription.positions.requireResumable(subscription.scope, reached);
    const start = gap?.due === true || restarts ? "snapshot" : first;
    const checkpoint = await startingPoint(subscription, start, stored);
    // Stored before any output, so that `now` keeps its meaning and output never exists without a checkpoint.
    if (start !== undefined && !restarts) await this.write(subscription, sink, { messages: [], checkpoint });
    if (first !== undefined)
      log.warn({ first_run: true }, `the sink has no checkpoint, so it starts as on a first run, with start: ${first}`);
    await firstRun?.end();
    if (gap !== undefined) gap.due = false;
    this.run.onOpened?.((this.checkpoint = checkpoint));
    return checkpoint;
  }

  private async send(subscription: Subscription, sink: Sink, given: Delivery): Promise<void> {
    const [{ feed, encoder }, { messages, checkpoint }] = [subscription, given];
    const heartbeat = performance.now() >= this.nextHeartbeat ? encoder?.heartbeat : undefined;
    if (heartbeat !== undefined) this.nextHeartbeat = performance.now() + heartbeat.everyMs;
    const delivery = heartbeat === undefined ? given : { ...given, messages: [...messages, heartbeat.message()] };
    await this.write(subscription, sink, delivery, async () => {
      this.failures = this.denials = 0;
      this.checkpoint = checkpoint;
      this.needsSnapshot = false;
      this.run.onDelivered(delivery);
      if (checkpoint.phase === "stream") await feed.release?.(checkpoint.cursor);
    });
  }

  private async write(
    subscription: Subscription,
    sink: Sink,
    { messages, checkpoint }: Delivery,
    then?: () => Promise<void>,
  ): Promise<void> {
    // Also the first write after `open`: a process that stalled before its fence has by now fenced its successor.
    await this.requireRight();
    const written = sink.deliver(messages, writeCheckpoint(withFilterTypes(subscription, checkpoint))).then(then);
    this.inFlight = written.catch(() => undefined);
    await written;
  }

  private async requireRight(): Promise<void> {
    const { holdsLease, stop } = this.run;
    if ((holdsLease !== undefined && !(await holdsLease())) || stop.aborted) throw new Stopped();
  }

  /** For a sink that takes blocks: how long to wait before the next attempt, if a snapshot of the head gets past the error. */
  private recoverBySnapshot(error: unknown, { scope, snapshotsOnGap, onGap }: Subscription): number | undefined {
    if (!(error instanceof GraphfeedError)) return undefined;
    const inSnapshot = this.needsSnapshot || this.checkpoint?.phase === "snapshot";
    const { change_feed_gap: gap, reason, remedy } = error.details;
    if (gap !== undefined) onGap?.();
    // The whole commits before the trouble can still be delivered, and coalescing may get past it from there.
    const isOfOneCommit = gap !== undefined || error instanceof RefusedValue || hasCode(error, "payload_too_large");
    if (isOfOneCommit && !inSnapshot && !this.singly) {
      this.singly = true;
      return 0;
    }
    // A later commit may have fixed the row.
    const isRefusal = error instanceof RefusedValue && !inSnapshot;
    // With an exclusion or a mask, the boundary may be a hidden property under a new name, which a snapshot would show.
    const hidesAny = Boolean(scope.exclude?.length) || scope.mask_names !== undefined;
    const changesKey = reason === "schema_boundary" && remedy?.action === "baseline" && !hidesAny;
    const passes = (gap !== undefined || changesKey) && (snapshotsOnGap === true || inSnapshot);
    if (!(passes || isRefusal || error instanceof Diverged) || ++this.snapshots > ATTEMPTS_WHEN_ONCE) return undefined;
    const cause =
      gap === undefined ? error.message.replace(/\. .*/s, "") : "the checkpoint's commit can no longer be read";
    this.run.log.warn(`${cause}, so the sink continues from a snapshot of the source's latest commit`);
    [this.needsSnapshot, this.singly] = [true, false];
    return this.snapshots === 1 ? 0 : backoffMs(this.snapshots);
  }

  /** Returns how long to wait before the next attempt, or throws if there is to be none. */
  private recover(error: unknown, subscription: Subscription | undefined, takesMessages: boolean): number {
    const { once, holdsLease, log, onRetry } = this.run;
    // The commits before the one with the oversized record can still be delivered.
    if (hasCode(error, "payload_too_large") && !this.singly) {
      this.singly = true;
      return 0;
    }
    if (takesMessages && error instanceof GraphfeedError && error.details.change_feed_gap !== undefined) {
      const commit = error.details.change_feed_gap.first_unreadable_commit_id;
      const snapshot = this.checkpoint?.phase === "snapshot" ? this.checkpoint : undefined;
      const unbegun = snapshot?.counts?.length === 0 && (snapshot.types ?? snapshot.resync) === undefined;
      if (!unbegun) subscription?.onGap?.();
      // The same commit twice is a head that cannot be read, and no snapshot will get past that.
      if (
        (unbegun || subscription?.snapshotsOnGap === true) &&
        (this.gap === undefined || this.gap.commit !== commit)
      ) {
        this.gap = { commit, due: true };
        log.warn({ commit }, "a commit can no longer be read, so a new snapshot follows");
        return 0;
      }
      // Cleanup may have overtaken a commit that was being read. From the checkpoint, coalescing passes over it.
      if (subscription?.scope.on_gap === "coalesce" && ++this.failures < ATTEMPTS_WHEN_ONCE) return 0;
    }
    const lasts =
      error instanceof TakenOver ? holdsLease === undefined : error instanceof Occupied || this.lasts(error);
    if (lasts || (++this.failures >= ATTEMPTS_WHEN_ONCE && once)) throw error;
    const awaited = error instanceof SourceAwaited;
    const backoff = Math.min(backoffMs(this.failures), awaited ? AWAIT_MS : Infinity);
    const wait = Math.max(backoff, error instanceof RetryLater ? error.milliseconds : 0);
    if (!awaited || !(this.lastFailure instanceof SourceAwaited))
      log.warn({ retry_in_ms: Math.round(wait), cause: causeOf(error) }, messageOf(error));
    this.lastFailure = error;
    onRetry(error);
    return wait;
  }

  /** Storage is asked several times before its denial is believed: a new key or policy takes seconds to take effect. */
  private lasts(error: unknown): boolean {
    const denied = hasCode(error, "internal") && error.details.reason === "permission_denied";
    return denied ? ++this.denials >= ATTEMPTS_WHEN_ONCE : isLasting(error);
  }
}

/** `start` is undefined for a sink that goes on from its checkpoint. */
async function startingPoint(subscription: Subscription, start?: string, stored?: string): Promise<Checkpoint> {
  const { positions, scope, format } = subscription;
  if (start === undefined) {
    const reached = readCheckpoint(stored ?? "");
    return (await snapshotOfAddedTypes(subscription, reached)) ?? reached;
  }
  const checkpoint = await positions.first(scope, start, stored);
  const sendsDifferences = stored !== undefined && format?.hasMarkers === false;
  return checkpoint.phase === "snapshot" && sendsDifferences ? { ...checkpoint, resync: "instead" } : checkpoint;
}

function causeOf(error: unknown): string | undefined {
  return error instanceof GraphfeedError && error.cause !== undefined ? messageOf(error.cause) : undefined;
}
