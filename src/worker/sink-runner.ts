import type { Logger } from "pino";
import { isTransient } from "../../connectors/objects/transient.js";
import { hasCode, messageOf } from "../../feed/errors.js";
import { releaseBefore } from "../../feed/paging/position.js";
import type { Sink } from "../../feed/sink.js";
import { readCheckpoint, writeCheckpoint } from "./checkpoint.js";
import { deliveries, type Delivery, firstCheckpoint, type Subscription } from "./deliveries.js";

const IDLE_MS = 100;
const FIRST_RETRY_MS = 200;
const LONGEST_RETRY_MS = 30_000;
const ATTEMPTS_WHEN_ONCE = 5;

export interface SinkRun {
  readonly subscribe: () => Promise<Subscription>;
  readonly connect: () => Sink;
  /** Ends when caught up, and gives up on a sink that stays unreachable. */
  readonly once: boolean;
  readonly stop: AbortSignal;
  /** Ends early, without an error, when `stop` is signalled. */
  readonly pause: (milliseconds: number) => Promise<void>;
  readonly log: Logger;
  readonly onDelivered: (delivery: Delivery) => void;
  readonly onRetry: () => void;
}

/** Feeds one sink. It is the one owner of retries: each starts over from the checkpoint that the sink itself holds. */
export class SinkRunner {
  private failures = 0;
  private singly = false;

  constructor(private readonly run: SinkRun) {}

  /** Rejects with the error that stops the sink. */
  async feed(): Promise<void> {
    const { subscribe, connect, stop } = this.run;
    let subscription: Subscription | undefined;
    while (!stop.aborted) {
      const sink = connect();
      try {
        subscription ??= await subscribe();
        await this.deliverAll(subscription, sink);
        return;
      } catch (error) {
        await this.recover(error, subscription?.scope.on_gap === "coalesce");
      } finally {
        await sink.close();
      }
    }
  }

  private async deliverAll(subscription: Subscription, sink: Sink): Promise<void> {
    const { once, stop, pause, onDelivered } = this.run;
    const stored = await sink.open();
    let checkpoint = stored === undefined ? await firstCheckpoint(subscription) : readCheckpoint(stored);
    // Stored before any output, so that `now` keeps its meaning and output never exists without a checkpoint.
    if (stored === undefined) await sink.deliver([], writeCheckpoint(checkpoint));
    do {
      for await (const delivery of deliveries(subscription, checkpoint, this.singly)) {
        await sink.deliver(delivery.messages, writeCheckpoint(delivery.checkpoint));
        checkpoint = delivery.checkpoint;
        if (checkpoint.phase === "stream") await releaseBefore(subscription.source, checkpoint.cursor);
        this.failures = 0;
        onDelivered(delivery);
        if (stop.aborted) return;
      }
      if (once) return;
      await pause(IDLE_MS);
    } while (!stop.aborted);
  }

  private async recover(error: unknown, coalesces: boolean): Promise<void> {
    const { once, pause, log, onRetry } = this.run;
    // The commits before the one with the oversized record can still be delivered.
    if (hasCode(error, "payload_too_large") && !this.singly) {
      this.singly = true;
      return;
    }
    // Cleanup may have overtaken a commit that was being read. From the checkpoint, coalescing passes over it.
    if (coalesces && hasCode(error, "change_feed_gap") && ++this.failures < ATTEMPTS_WHEN_ONCE) return;
    const passing = hasCode(error, "service_unavailable") || isTransient(error);
    if (!passing || (++this.failures >= ATTEMPTS_WHEN_ONCE && once)) throw error;
    const wait = Math.min(LONGEST_RETRY_MS, FIRST_RETRY_MS * 2 ** (this.failures - 1)) * (0.5 + Math.random() / 2);
    log.warn({ retry_in_ms: Math.round(wait) }, messageOf(error));
    onRetry();
    await pause(wait);
  }
}
