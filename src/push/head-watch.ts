/** Tells those who wait when a branch has moved. However many wait, its head is read once at a time. */
import { within } from "../../feed/backoff.js";
import type { Head, Source } from "../../feed/source.js";

/** A hint can be lost, so heads are also read this often. */
const POLL_MS = 100;

interface Waiter {
  readonly seen: string;
  readonly wake: (moved: true) => void;
}

/** Two reads of a head that have the same mark found the same head. */
export function markOf({ source, life, commit }: Head): string {
  return `${source} ${life} ${commit.id}`;
}

export class HeadWatch {
  private readonly branches = new Map<string, BranchWatch>();

  constructor(
    private readonly source: Source,
    private readonly pollMs = POLL_MS,
  ) {}

  /** True once the head is another or cannot be read, and false if the time or the signal comes first. */
  async moved(head: Head, milliseconds: number, signal?: AbortSignal): Promise<boolean> {
    const { branch } = head;
    const watch =
      this.branches.get(branch) ??
      new BranchWatch(this.source, branch, this.pollMs, () => this.branches.delete(branch));
    this.branches.set(branch, watch);
    let wake: Waiter["wake"] = () => undefined;
    const woken = new Promise<true>((resolve) => (wake = resolve));
    const waiter = { seen: markOf(head), wake };
    watch.add(waiter);
    try {
      return (await within(woken, milliseconds, signal)) === true;
    } finally {
      watch.waiters.delete(waiter);
    }
  }

  /** A hint that the branch has moved. */
  nudge(branch: string): void {
    this.branches.get(branch)?.look();
  }
}

/** It ends itself when a turn of its timer finds nobody waiting. */
class BranchWatch {
  readonly waiters = new Set<Waiter>();
  private reading = false;
  private wanted = false;

  constructor(
    private readonly source: Source,
    private readonly branch: string,
    pollMs: number,
    onEnd: () => void,
  ) {
    const unwatch = source.watch?.(branch, () => this.look());
    const timer = setInterval(() => {
      if (this.waiters.size > 0) {
        this.look();
        return;
      }
      clearInterval(timer);
      unwatch?.();
      onEnd();
    }, pollMs).unref();
  }

  /** The branch may have moved between the waiter's own read and now. */
  add(waiter: Waiter): void {
    this.waiters.add(waiter);
    this.look();
  }

  look(): void {
    this.wanted = true;
    if (this.reading) return;
    this.reading = true;
    setImmediate(() => void this.read());
  }

  private async read(): Promise<void> {
    while (this.wanted && this.waiters.size > 0) {
      this.wanted = false;
      // One that comes during the read may have seen a newer head than it finds.
      const asking = [...this.waiters];
      const mark = await this.source.head(this.branch).then(markOf, () => undefined);
      for (const { seen, wake } of asking) if (seen !== mark) wake(true);
    }
    this.reading = false;
  }
}
