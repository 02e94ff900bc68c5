/**
 * `--exec`. Events are gathered in a temporary file first, and that is the command's standard input. Through a pipe, a
 * feed that failed part-way would look to the command like one that had ended.
 */
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import type { FileHandle } from "node:fs/promises";
import { tmpdir } from "node:os";
import { writeAt } from "../../../connectors/objects/durable-files.js";
import { writingIn } from "../../../connectors/objects/no-space.js";
import { openNameless } from "../../../connectors/objects/temp-spill.js";
import { GraphfeedError } from "../../../feed/errors.js";
import type { FeedPage } from "../../../feed/wire.js";
import { BlockPrinter } from "../block-printer.js";
import { STOP_SIGNALS } from "../stop-signal.js";
import type { JobOutput } from "./job-output.js";
import { signalTree } from "./process-tree.js";

/** Scripts reuse the low descriptors, which would drop the lock. */
const LOCK_DESCRIPTOR = 63;

export class ExecOutput implements JobOutput {
  readonly eager = false;
  readonly salvages = true;
  private printer = new BlockPrinter("ndjson");
  private file: FileHandle | undefined;
  private written = 0;
  private whole = 0;

  /** The command inherits `lock`, since a signal may end the job or the shell, and leave what the shell started. Only a follower has a `stop`. */
  constructor(
    private readonly command: string,
    private readonly lock: number | undefined,
    private readonly stop: AbortSignal | undefined,
  ) {}

  async write({ blocks, cursor }: FeedPage): Promise<void> {
    const bytes = this.printer.page(blocks, cursor === undefined);
    if (bytes.length > 0)
      await writingIn(tmpdir(), async () => writeAt((this.file ??= await openNameless()), bytes, this.written));
    this.written += bytes.length;
    if (cursor !== undefined) this.whole = this.written;
  }

  async settle(): Promise<void> {
    const { file, whole } = this;
    try {
      if (file === undefined || whole === 0) return;
      await file.truncate(whole);
      const { exitCode, signalCode } = await this.run(file);
      if (exitCode === 0) return;
      // The command's text is not repeated: it may hold a password.
      const outcome = signalCode === null ? `exited with ${exitCode ?? "no code"}` : `was killed by ${signalCode}`;
      throw new GraphfeedError("conflict", `the --exec command ${outcome}, so the cursor has not moved`, {
        reason: "command_failed",
        remedy: { action: "retry" },
      });
    } finally {
      await this.close();
    }
  }

  async close(): Promise<void> {
    const { file } = this;
    [this.file, this.written, this.whole, this.printer] = [undefined, 0, 0, new BlockPrinter("ndjson")];
    await file?.close();
  }

  /** Runs the command to its end, and passes signals on. Left running, it would hold up the next run, which gets the same events. */
  private async run(events: FileHandle): Promise<ChildProcess> {
    // A follower's first signal asks for a clean stop, which lets the command finish.
    let spared = this.stop?.aborted === false;
    const forward = (signal: NodeJS.Signals): void => {
      if (!spared && child.pid !== undefined) signalTree(child.pid, signal);
      spared = false;
    };
    const signals = this.stop === undefined ? [...STOP_SIGNALS, "SIGHUP"] : STOP_SIGNALS;
    // These come first, or a signal just after the start would end the job alone.
    for (const signal of signals) process.on(signal, forward);
    const unused = new Array<"ignore">(LOCK_DESCRIPTOR - 3).fill("ignore");
    const child = spawn(this.command, {
      shell: true,
      stdio: [events.fd, "inherit", "inherit", ...unused, this.lock ?? "ignore"],
    });
    await once(child, "close").finally(() => signals.map((signal) => process.off(signal, forward)));
    return child;
  }
}
