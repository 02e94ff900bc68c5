/** What a sink has learned about how much its cluster takes at a time. It outlasts the sink's connections. */

import { LearnedLimit } from "../../feed/learned-limit.js";
import { type Message, roughSize } from "../../feed/sink.js";

const ROUND_BYTES = 5 << 20;
/** The part of a transaction's timeout that a delivery is cut for. The rest allows for a wrong estimate. */
const TIME_SHARE = 1 / 3;
/** A quota is measured over about this long, and lets bursts through. A quick transaction in that time proves nothing. */
const QUOTA_WINDOW_MS = 15_000;
/** After this long without a slow transaction, commits are kept whole again. */
const MEMORY_MS = 300_000;

export class Pace {
  private readonly round = new LearnedLimit(ROUND_BYTES);
  /** The size of a request that was lost, until one as large has passed. */
  private suspectBytes: number | undefined;
  private changes = Infinity;
  private lastTimedOut = false;
  private slowAt = 0;
  private throttledUntil = -Infinity;

  /** The most that one round of requests may hold, before compression. */
  get roundBytes(): number {
    return this.round.bytes;
  }

  /** The most changes that one delivery may hold. */
  get maxChanges(): number {
    return performance.now() - this.slowAt < MEMORY_MS ? this.changes : Infinity;
  }

  /** What is left of the time for which a broker has asked to be sent no records. */
  get throttleMs(): number {
    return Math.max(0, this.throttledUntil - performance.now());
  }

  requestAnswered(bytes: number, throttleMs: number): void {
    if (throttleMs > 0) this.throttledUntil = Math.max(this.throttledUntil, performance.now() + throttleMs);
    if (bytes >= (this.suspectBytes ?? 0)) this.suspectBytes = undefined;
    this.round.passed(bytes);
  }

  /** A broker closes the connection on a request that is too large. One loss may be chance, so the second counts. */
  requestLost(bytes: number): void {
    if (this.suspectBytes === undefined) this.suspectBytes = bytes;
    else this.requestRefused(bytes);
  }

  requestRefused(bytes: number): void {
    this.suspectBytes = undefined;
    this.round.refused(bytes);
  }

  /** `timeShare` is the part of its timeout that the transaction took, with the throttle time that it caused. */
  committed(messages: readonly Message[], timeShare: number): void {
    const { maxChanges } = this;
    const quick = timeShare < TIME_SHARE / 2 && performance.now() - this.throttledUntil > QUOTA_WINDOW_MS;
    this.changes = quick ? Math.max(maxChanges, 2 * messages.length) : maxChanges;
    if (!quick) this.slowAt = performance.now();
    if (messages.length > 0) this.lastTimedOut = false;
  }

  /**
   * `timeShare` is how many times its timeout the transaction needed. Unless a broker throttled it, the cause may be
   * one pause of this process or of the broker, which is no reason to split commits before it happens again.
   */
  timedOut(messages: readonly Message[], timeShare: number, throttled: boolean): void {
    const shrinks = throttled || this.lastTimedOut;
    this.changes = shrinks ? Math.max(1, countWithin(messages, TIME_SHARE / timeShare)) : this.maxChanges;
    this.lastTimedOut = true;
    this.slowAt = performance.now();
  }
}

/** How many of the first messages make up at most that part of all their text. */
function countWithin(messages: readonly Message[], part: number): number {
  let room = part * messages.reduce((sum, message) => sum + roughSize(message), 0);
  return messages.findIndex((message) => (room -= roughSize(message)) < 0);
}
