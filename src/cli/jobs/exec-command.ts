import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { type FileHandle, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { writeAt } from "../../../connectors/objects/durable-files.js";
import { writingIn } from "../../../connectors/objects/no-space.js";
import { openNameless } from "../../../connectors/objects/temp-spill.js";
import { GraphfeedError } from "../../../feed/errors.js";
import { STOP_SIGNALS } from "../stop-signal.js";
import { signalTree } from "./process-tree.js";

/** Scripts reuse the low descriptors, which would drop the lock. */
const LOCK_DESCRIPTOR = 63;

/** The shell command of `--exec`. */
export class ExecCommand {
  /** The command inherits `lock`, since a signal may end the job or the shell, and leave what the shell started. Only a follower has a `stop`. */
  constructor(
    private readonly command: string,
    private readonly lock: number | undefined,
    private readonly stop: AbortSignal | undefined,
  ) {}

  /** Runs it with the file as its standard input, and throws unless it exits 0. */
  async run(input: FileHandle): Promise<void> {
    const { exitCode, signalCode } = await this.runToEnd(input);
    if (exitCode === 0) return;
    // The command's text is not repeated: it may hold a password.
    const outcome = signalCode === null ? `exited with ${exitCode ?? "no code"}` : `was killed by ${signalCode}`;
    throw new GraphfeedError("conflict", `the --exec command ${outcome}, so the cursor has not moved`, {
      reason: "command_failed",
      remedy: { action: "retry" },
    });
  }

  /** Runs it with the paths as its input. The next run writes the same changes again, so a failure removes the files. */
  readonly runOnFiles = async (paths: readonly string[]): Promise<void> => {
    const input = await openNameless();
    try {
      await writingIn(tmpdir(), () => writeAt(input, Buffer.from(paths.map((path) => `${path}\n`).join("")), 0));
      await this.run(input);
    } catch (error) {
      for (const path of paths) await rm(path, { force: true });
      throw error;
    } finally {
      await input.close();
    }
  };

  /** Runs the command to its end, and passes signals on. Left running, it would hold up the next run, which gets the same events. */
  private async runToEnd(input: FileHandle): Promise<ChildProcess> {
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
      stdio: [input.fd, "inherit", "inherit", ...unused, this.lock ?? "ignore"],
    });
    await once(child, "close").finally(() => signals.map((signal) => process.off(signal, forward)));
    return child;
  }
}
