import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { open } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";

export interface Result {
  readonly work: string;
  readonly measured: string;
  /** None for a figure that is only reported. */
  readonly target?: string;
  readonly met?: boolean;
  /** Its target is for a warm process, so missing it here does not fail the run. */
  readonly cold?: boolean;
}

export type Benchmark = (folder: string) => AsyncIterable<Result>;

export class Timings {
  private readonly samples: number[] = [];

  static joined(all: readonly Timings[]): Timings {
    const joined = new Timings();
    for (const sample of all.flatMap(({ samples }) => samples)) joined.add(sample);
    return joined;
  }

  async time<T>(work: () => Promise<T>): Promise<T> {
    const start = performance.now();
    const result = await work();
    this.add(performance.now() - start);
    return result;
  }

  add(milliseconds: number): void {
    this.samples.push(milliseconds);
  }

  get median(): number {
    return this.quantile(0.5);
  }

  get p99(): number {
    return this.quantile(0.99);
  }

  get mean(): number {
    return this.samples.reduce((sum, sample) => sum + sample, 0) / this.samples.length;
  }

  /** The median, and the range of the middle half. */
  toString(): string {
    const [low, middle, high] = [0.25, 0.5, 0.75].map((share) => Number(this.quantile(share).toPrecision(3)));
    return `${middle ?? NaN} ms (${low ?? NaN}–${high ?? NaN})`;
  }

  private quantile(share: number): number {
    return this.samples.toSorted((a, b) => a - b)[Math.floor(share * this.samples.length)] ?? NaN;
  }
}

export function atMost(work: string, limit: number, large: Timings, small: Timings): Result {
  const ratio = large.median / small.median;
  return {
    work,
    measured: `${ratio.toFixed(2)}×: ${large.toString()} against ${small.toString()}`,
    target: `at most ${limit}×`,
    met: ratio <= limit,
  };
}

export function faster(work: string, least: number | undefined, ours: Timings, theirs: Timings): Result {
  const ratio = theirs.median / ours.median;
  const measured = `${Number(ratio.toPrecision(3))}×: ${ours.toString()} against ${theirs.toString()}`;
  return least === undefined
    ? { work, measured }
    : { work, measured, target: `at least ${least}×`, met: ratio >= least };
}

/** For work that now and then does much more. */
export function fasterOnAverage(work: string, least: number, ours: Timings, theirs: Timings): Result {
  const ratio = theirs.mean / ours.mean;
  const means = `means ${ours.mean.toFixed(1)} against ${theirs.mean.toFixed(1)} ms`;
  return {
    work,
    measured: `${Number(ratio.toPrecision(3))}×: ${means}; medians ${ours.toString()} against ${theirs.toString()}`,
    target: `at least ${least}×`,
    met: ratio >= least,
  };
}

export function coldPair(ours: Timings, theirs: Timings): Result {
  return { work: "The same, each in a new process", measured: `${ours.toString()} against ${theirs.toString()}` };
}

export function beside(result: Result, ours: { readonly peak: string }, theirs: { readonly peak: string }): Result {
  return { ...result, measured: `${result.measured}; peak RSS ${ours.peak} against ${theirs.peak}` };
}

export interface Run {
  readonly stdout: string;
  readonly seconds: number;
  readonly busyMilliseconds: number;
  readonly peakMegabytes: number;
  /** Its own code included. Linux only. */
  readonly readMegabytes: number;
}

export const MAIN = fileURLToPath(new URL("../src/cli/main.js", import.meta.url));
const REPORT_PEAK = new URL("report-peak.js", import.meta.url).href;

/** Runs the real command in a process of its own, with Node's default settings. */
export function command(...args: string[]): Promise<Run> {
  return run(args, text);
}

export async function commandInto(path: string, ...args: string[]): Promise<Run> {
  const file = await open(path, "w");
  return run(args, text, file.fd).finally(() => file.close());
}

/** For more output than is worth keeping. It must hold `part` this many times. */
export function commandCounting(part: string, expected: number, ...args: string[]): Promise<Run> {
  return run(args, async (stdout) => {
    const count = await occurrences(stdout, part);
    if (count !== expected) throw new Error(`graphfeed ${args.join(" ")} printed ${part} ${count} times`);
    return "";
  });
}

export async function occurrences(stream: AsyncIterable<Buffer>, part: string): Promise<number> {
  const sought = Buffer.from(part);
  let [count, held] = [0, Buffer.alloc(0)];
  for await (const chunk of stream) {
    const bytes = Buffer.concat([held, chunk]);
    for (let at = bytes.indexOf(sought); at >= 0; at = bytes.indexOf(sought, at + 1)) count++;
    held = bytes.subarray(Math.max(0, bytes.length - sought.length + 1));
  }
  return count;
}

async function run(
  args: readonly string[],
  read: (output: Readable) => Promise<string>,
  output: number | "pipe" = "pipe",
): Promise<Run> {
  const start = performance.now();
  const child = spawn(process.execPath, ["--import", REPORT_PEAK, MAIN, ...args], {
    stdio: ["ignore", output, "pipe"],
  });
  const [stdout, stderr] = await Promise.all([
    child.stdout === null ? "" : read(child.stdout),
    child.stderr === null ? "" : text(child.stderr),
    once(child, "close"),
  ]);
  if (child.exitCode !== 0) throw new Error(`graphfeed ${args.join(" ")} failed:\n${stderr}`);
  const [kibibytes = NaN, bytesRead = NaN, microseconds = NaN] =
    stderr.trim().split("\n").at(-1)?.split(" ").map(Number) ?? [];
  return {
    stdout,
    seconds: (performance.now() - start) / 1000,
    busyMilliseconds: microseconds / 1000,
    peakMegabytes: Math.round((kibibytes * 1024) / 1e6),
    readMegabytes: bytesRead / 1e6,
  };
}

export interface Service {
  readonly child: ChildProcess;
  readonly url: Promise<string>;
}

/** Starts `serve` or `worker` on a free loopback port. It is killed when this process exits. */
export function service(
  args: readonly string[],
  onLog?: (line: string) => void,
  variables: Record<string, string> = {},
): Service {
  const child = spawn(process.execPath, [MAIN, ...args, "--bind", "127.0.0.1:0"], {
    env: { ...process.env, ...variables },
    stdio: ["ignore", "pipe", "pipe"],
  });
  const kill = (): void => void child.kill("SIGKILL");
  process.on("exit", kill);
  child.on("exit", () => process.off("exit", kill));
  if (onLog === undefined) child.stderr.resume();
  else createInterface({ input: child.stderr }).on("line", onLog);
  const url = once(child.stdout, "data").then(([line]) => `http://${String(line).trim().split("=")[1] ?? ""}`);
  return { child, url };
}

export function inMemory(work: string, { seconds, peakMegabytes }: Run): Result {
  return {
    work,
    measured: `${peakMegabytes} MB RSS, ${seconds.toFixed(1)} s`,
    target: "under 512 MB",
    met: peakMegabytes < 512,
  };
}

export function scratchFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), "graphfeed-bench-"));
  process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
  return folder;
}
