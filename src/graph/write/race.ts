import { setTimeout as sleep } from "node:timers/promises";
import type { GraphStore } from "../store/graph-store.js";

const MAX_LOSSES = 200;
/** A large write that must stage again after every race would otherwise take hours to run out of attempts. */
const MAX_RACE_MS = 300_000;
const MAX_PAUSE_MS = 100;
/** A writer asks for precedence once it has lost twice, and has been losing for this long. */
const PATIENCE_MS = 250;
/** What it asks for, besides twice the time of its last attempt. */
const SPARE_MS = 1000;

/** One write's attempts at a branch's next slot: when each begins, and when to give up. */
export class Race {
  private readonly began = performance.now();
  private losses = 0;
  private firstLoss = Infinity;
  private attemptBegan = 0;
  private hasPrecedence = false;

  constructor(
    private readonly store: GraphStore,
    private readonly branch: string,
    /** A draft claims no slot, so it is in nobody's way. */
    private readonly isDraft: boolean,
  ) {}

  /** It is too late to stage the whole write again. */
  get isOverdue(): boolean {
    return performance.now() - this.began > MAX_RACE_MS;
  }

  async begin(): Promise<void> {
    if (!this.hasPrecedence && !this.isDraft) await this.store.precedence.giveWay(this.branch);
    this.attemptBegan = performance.now();
  }

  /** Says whether to try again. A write that `catchesUp` takes no pause, which would only give it more to catch up with. */
  async lost(catchesUp: boolean): Promise<boolean> {
    const now = performance.now();
    this.firstLoss = Math.min(this.firstLoss, now);
    if (++this.losses >= MAX_LOSSES && !catchesUp) return false;
    if (now - this.firstLoss > MAX_RACE_MS) return false;
    if (now - this.firstLoss >= PATIENCE_MS) {
      const granted = await this.store.precedence.ask(this.branch, 2 * (now - this.attemptBegan) + SPARE_MS);
      this.hasPrecedence ||= granted;
    }
    if (!catchesUp && !this.hasPrecedence) await sleep(Math.random() * Math.min(MAX_PAUSE_MS, 2 ** this.losses));
    return true;
  }

  async end(): Promise<void> {
    if (this.hasPrecedence) await this.store.precedence.withdraw(this.branch);
  }
}
