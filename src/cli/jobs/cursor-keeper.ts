import { changeCount, type TypedPage } from "../../../feed/blocks.js";
import { badRequest } from "../../../feed/errors.js";
import type { Feed } from "../../../feed/feed.js";
import type { Subscriber } from "../../../feed/subscription.js";
import { readCursorFile, writeCursorFile } from "../cursor-file.js";
import { ProgressLine } from "../progress.js";

/** Where a job's pages go. */
export interface JobOutput extends Subscriber {
  /** Whether it is worth settling after every page, and not only once the job has caught up or failed. */
  readonly eager: boolean;
  /** Drops what is not settled, as far as it can. */
  close(): Promise<void>;
}

/** Passes pages to a job's output, and moves the job's cursor over what the output has settled. */
export class CursorKeeper implements Subscriber {
  readonly salvages: boolean;
  /** Everything before it has been handed over. */
  cursor: string | undefined;
  /** Everything before it has been written. */
  private reached: string | undefined;

  /** `saved` is what the cursor file holds. */
  constructor(
    private readonly feed: Feed,
    private readonly output: JobOutput,
    private readonly cursorFile: string | undefined,
    public saved: string | undefined,
    private readonly progress: ProgressLine | undefined,
  ) {
    this.salvages = output.salvages;
  }

  async write(page: TypedPage): Promise<void> {
    await this.output.write(page);
    for (const block of page.blocks) this.progress?.add(changeCount(block), "changes");
    this.reached = page.cursor ?? this.reached;
    if (this.output.eager && page.cursor !== undefined) await this.store();
  }

  settle(): Promise<void> {
    this.progress?.clear();
    return this.store();
  }

  private async store(): Promise<void> {
    const { reached, saved, cursorFile } = this;
    if (reached === undefined || reached === this.cursor) return;
    await this.output.settle();
    if (cursorFile !== undefined && reached !== saved) {
      // Not everything that writes the file takes its lock, nor does every file system have locks.
      if ((await readCursorFile(cursorFile)) !== saved)
        throw badRequest(
          `another run has moved ${cursorFile} meanwhile, so this one leaves it alone; run one job on it at a time`,
        );
      await writeCursorFile(cursorFile, (this.saved = reached));
      await this.feed.release?.(reached);
    }
    this.cursor = reached;
  }
}
