import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import type { Timings } from "./measure.js";
import { busyMilliseconds, peakMegabytes } from "./process-status.js";

const ROOT = new URL("../../", import.meta.url);
const PYTHON = fileURLToPath(new URL(".cache/peers/bin/python", ROOT));

/** A function under `peers/`, and its arguments. */
export type Call = readonly [name: string, ...args: unknown[]];

/** One of the compared systems, warm in a process of its own, which times each call itself. */
export class Contender {
  private readonly child;
  private readonly answers;

  static graphfeed(variables?: NodeJS.ProcessEnv): Contender {
    return new Contender(process.execPath, [fileURLToPath(new URL("peers/graphfeed.js", import.meta.url))], variables);
  }

  static python(variables?: NodeJS.ProcessEnv): Contender {
    if (!existsSync(PYTHON)) throw new Error("this benchmark needs the peers: run test/rig/fetch-pylance.sh peers");
    return new Contender(PYTHON, ["-B", "-E", "-s", fileURLToPath(new URL("bench/peers/serve.py", ROOT))], variables);
  }

  /** From the start of a new Python to its end. */
  static async coldPython(timings: Timings, call: Call): Promise<void> {
    await timings.time(async () => {
      const peer = Contender.python();
      await peer.call(...call);
      await peer.close();
    });
  }

  private constructor(program: string, args: readonly string[], variables?: NodeJS.ProcessEnv) {
    this.child = spawn(program, args, {
      stdio: ["pipe", "pipe", "inherit"],
      env: { ...process.env, LANCE_LOG: "error", ...variables },
    });
    this.answers = createInterface({ input: this.child.stdout })[Symbol.asyncIterator]();
  }

  get peak(): string {
    return `${Math.round(peakMegabytes(this.child.pid))} MB`;
  }

  get busyMilliseconds(): number {
    return busyMilliseconds(this.child.pid);
  }

  async call<T>(...call: Call): Promise<T> {
    return this.timed(undefined, call);
  }

  async timed<T>(timings: Timings | undefined, call: Call): Promise<T> {
    const [answer] = await this.each<T>(timings, [call]);
    return answer as T;
  }

  /** One after another, with nothing between them. */
  async each<T>(timings: Timings | undefined, calls: readonly Call[]): Promise<T[]> {
    this.child.stdin.write(`${JSON.stringify(calls)}\n`);
    const line = await this.answers.next();
    if (line.done === true) throw new Error(`the process that was to run ${calls[0]?.[0] ?? ""} has stopped`);
    const results = JSON.parse(line.value) as { milliseconds: number; answer: T }[];
    for (const { milliseconds } of results) timings?.add(milliseconds);
    return results.map(({ answer }) => answer);
  }

  async close(): Promise<void> {
    this.child.stdin.end();
    await once(this.child, "close");
  }
}
