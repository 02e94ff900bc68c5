import { setImmediate as nextTurn } from "node:timers/promises";

const TURN_MS = 50;

/** Lets other requests in during long work. Awaiting what is in memory already does not. */
export class Pace {
  private since = performance.now();

  constructor(private readonly turnMs = TURN_MS) {}

  get due(): boolean {
    return performance.now() - this.since > this.turnMs;
  }

  async rest(): Promise<void> {
    await nextTurn();
    this.since = performance.now();
  }
}
