/** It must change no answer, and be safe to cut short at any point. It should end soon after `stop` is aborted. */
export type UpkeepTask = (stop: AbortSignal) => Promise<void>;

/**
 * Work on a graph's files that no write depends on. A command does it before it returns, so that it leaves nothing
 * running. A process that lives on does it in the background, so that no write waits for it.
 */
export class Upkeep {
  private readonly running = new Map<string, Promise<void>>();
  private readonly closing = new AbortController();
  private onFailure: ((error: unknown) => void) | undefined;

  get isInBackground(): boolean {
    return this.onFailure !== undefined;
  }

  /** For a process that lives on. Nobody waits for a task from now on, so `onFailure` is told when one fails. */
  moveToBackground(onFailure: (error: unknown) => void): void {
    this.onFailure = onFailure;
  }

  /**
   * Starts the task, unless one with this key is running, and waits for it unless upkeep is in the background.
   * It never rejects, since the write that asks for it has taken effect. A later write asks again.
   */
  async run(key: string, task: UpkeepTask): Promise<void> {
    if (this.closing.signal.aborted) return;
    if (!this.running.has(key)) {
      const ended = this.attempt(task).finally(() => this.running.delete(key));
      this.running.set(key, ended);
    }
    if (!this.isInBackground) await this.ended(key);
  }

  /** Waits for the task with this key, if one is running. */
  async ended(key: string): Promise<void> {
    await this.running.get(key);
  }

  /** Waits until no task is running. */
  async idle(): Promise<void> {
    while (this.running.size > 0) await Promise.all(this.running.values());
  }

  /** Tells the running tasks to stop, and waits for them. No task starts afterwards. */
  close(): Promise<void> {
    this.closing.abort();
    return this.idle();
  }

  private async attempt(task: UpkeepTask): Promise<void> {
    const { signal } = this.closing;
    try {
      await task(signal);
    } catch (error) {
      if (!signal.aborted) this.onFailure?.(error);
    }
  }
}
