/** How large a webhook's batches are. What it learns about the receiver outlasts the sink's connections. */
import { item } from "../../feed/item.js";
import { LearnedLimit } from "../../feed/learned-limit.js";
import type { Message } from "../../feed/sink.js";

const BATCH_EVENTS = 1000;
const BATCH_BYTES = 1_000_000;
/** The receiver may have handled a batch that it did not answer, so it gets these chances to say so before a cut. */
const SILENCES_BEFORE_CUT = 3;

export function bodyOf(batch: readonly Message[]): Buffer {
  return Buffer.from(`{"events":[${batch.map(({ json }) => json).join(",")}]}`);
}

export class BatchSize {
  private readonly limit: LearnedLimit;
  private silences = 0;

  constructor(
    private readonly maxEvents = BATCH_EVENTS,
    maxBytes = BATCH_BYTES,
  ) {
    this.limit = new LearnedLimit(maxBytes);
  }

  /** So many requests in a row went unanswered that their size may be the cause. */
  get isSuspect(): boolean {
    return this.silences >= SILENCES_BEFORE_CUT;
  }

  /** Where the batch that begins at `start` ends. It has at least one event, however large. */
  end(events: readonly Message[], start: number): number {
    const last = Math.min(events.length, start + this.maxEvents);
    let bytes = bodyOf([]).length - 1;
    for (let end = start; end < last; end++) {
      bytes += Buffer.byteLength(item(events, end).json) + 1;
      if (bytes > this.limit.bytes && end > start) return end;
    }
    return last;
  }

  /** Batches grow again only while a larger one would still be answered in time. */
  accepted(bytes: number, quickly: boolean): void {
    this.silences = 0;
    if (quickly) this.limit.passed(bytes);
  }

  unanswered(): void {
    this.silences++;
  }

  tooLarge(bytes: number): void {
    this.limit.refused(bytes);
  }
}
