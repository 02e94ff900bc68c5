/** `changes poll` and `changes follow`: they hand the feed to an output, and move a cursor over what it has taken. */
import { existsSync } from "node:fs";
import type { Command } from "commander";
import { GraphfeedError, hasCode, messageOf } from "../../../feed/errors.js";
import type { Feed } from "../../../feed/feed.js";
import { MAX_LIMIT } from "../../../feed/paging/page-packer.js";
import type { FeedScope } from "../../../feed/paging/poll.js";
import { type Paging, patiently, subscribe, WAIT_SECONDS } from "../../../feed/subscription.js";
import { restated } from "../../client/protocol.js";
import { readCursorFile, withCursorFile } from "../cursor-file.js";
import { changeOptionsOf, fileFormatOf, fileOutputOf, type Format, formatOf, printsStreams } from "../options.js";
import { ClosedPipe, note, print, printPaths } from "../output.js";
import { ProgressLine } from "../progress.js";
import { stopSignal } from "../stop-signal.js";
import { globalsOf, openTarget, type Target } from "../target.js";
import { noteUnknownTypes } from "../typos.js";
import { CursorKeeper, type JobOutput } from "./cursor-keeper.js";
import { ExecCommand } from "./exec-command.js";
import { ExecOutput } from "./exec-output.js";
import { PrintedOutput } from "./printed-output.js";
import { jobFailure } from "./recovery.js";

/** An empty page is printed this often, since only a write can tell that the reader has gone. */
const STREAM_WAIT_SECONDS = 1;

interface JobOptions {
  readonly branch?: string;
  readonly start?: string;
  readonly cursor?: string;
  readonly cursorFile?: string;
  readonly until?: string;
  readonly limit?: number;
  readonly onGap?: string;
  readonly format?: Format;
  readonly out?: string;
  readonly exec?: string;
  readonly detailedExitCodes?: boolean;
}

export async function runJob(command: Command, follows: boolean): Promise<void> {
  const options = command.opts<JobOptions>();
  const { exec } = options;
  const asked = formatOf(command);
  const format =
    fileFormatOf(command) === undefined && (exec !== undefined || (follows && asked === "json")) ? "ndjson" : asked;
  if (exec !== undefined && (options.format ?? format) !== format)
    command.error("error: --exec gives its command ndjson, or with --format arrow or parquet the paths of the files");
  fileOutputOf(command);
  if (printsStreams(options) && (exec ?? options.cursorFile) !== undefined)
    command.error(
      "error: the reader of --out - keeps its own cursor, so --out - cannot be used with --exec or --cursor-file",
    );
  if (options.cursor !== undefined && existsSync(options.cursor))
    command.error("error: --cursor takes a cursor, and that is a file; use --cursor-file");
  const target = await openTarget(command);
  await withCursorFile(options.cursorFile, (lock) => deliver(command, target, format, follows, lock));
}

async function deliver(
  command: Command,
  target: Target,
  format: Format,
  follows: boolean,
  lock?: number,
): Promise<void> {
  const options = command.opts<JobOptions>();
  const { branch, limit, until, onGap, exec, cursorFile, start, cursor } = options;
  const [out, streams] = [fileOutputOf(command), printsStreams(options)];
  const signal = follows ? stopSignal() : undefined;
  const shell = exec === undefined ? undefined : new ExecCommand(exec, lock, signal);
  const output: JobOutput =
    out !== undefined
      ? await (await import("../files/change-output.js")).changeOutput(out, shell?.runOnFiles ?? printPaths, cursorFile)
      : shell !== undefined
        ? new ExecOutput(shell)
        : new PrintedOutput(format, cursorFile !== undefined);
  const typed = out !== undefined && {
    changed: true,
    versions: true,
    ...(streams && { cursors: true }),
  };
  // Where the output does not show its pages, the largest cost least.
  const pageLimit = limit ?? (out !== undefined || format === "ndjson" ? MAX_LIMIT : undefined);
  const scope = { branch, limit: pageLimit, until, on_gap: onGap, ...changeOptionsOf(command), ...typed };
  const paging: Paging = follows
    ? {
        signal,
        retries: Infinity,
        onRetry: warnOfRetry,
        waitSeconds: () => (streams ? STREAM_WAIT_SECONDS : WAIT_SECONDS),
      }
    : {};
  const progress = ProgressLine.of(command, output instanceof PrintedOutput);
  const feed = await target.feed();
  signal?.addEventListener("abort", () => feed.close?.());
  let keeper: CursorKeeper | undefined;
  try {
    const saved = cursorFile === undefined ? undefined : await readCursorFile(cursorFile);
    const job = (keeper = new CursorKeeper(feed, output, cursorFile, saved, progress));
    const position = saved === undefined ? { start, cursor } : { cursor: saved };
    try {
      await patiently(() => noteUnknownTypes(target.graph, scope), paging);
      // Its reader has kept the cursor that it gives, and is known to have kept no later one.
      if (streams && cursor !== undefined && globalsOf(command).keepCopy !== undefined) {
        await feed.poll({ ...scope, cursor, limit: 1 });
        await feed.release?.(cursor);
      }
      await subscribe(feed, { ...scope, ...position }, job, paging);
    } catch (error) {
      if (job.saved === undefined) throw await withoutFutileBaseline(error, feed, scope);
      if (saved === undefined || !hasCode(error, "bad_request") || error.details.reason !== "cursor_rejected")
        throw error;
      throw restated(error, `${error.message} (the cursor is from ${cursorFile ?? ""})`);
    }
  } catch (error) {
    progress?.clear();
    if (error instanceof ClosedPipe) return;
    if (keeper?.cursor !== undefined) note(`cursor: ${keeper.cursor}`);
    throw jobFailure(error, command, keeper?.cursor, follows || options.detailedExitCodes === true);
  } finally {
    await output.close().catch(() => undefined);
  }
  if (keeper.cursor === undefined || format === "json") return;
  if (!(output instanceof PrintedOutput) || format !== "text" || follows) note(`cursor: ${keeper.cursor}`);
  else await print(`${output.printer.printedAny ? "" : "no new commits\n"}\ncursor: ${keeper.cursor}\n`);
}

function warnOfRetry(error: unknown, waitMs: number): void {
  note(`warning: ${messageOf(error)}; trying again in ${(waitMs / 1000).toFixed(1)} s`);
}

/** Only from a cursor file does a baseline learn that an excluded property was there once, and is no typo. */
async function withoutFutileBaseline(
  error: unknown,
  feed: Feed,
  { branch, kind, type, exclude }: FeedScope,
): Promise<unknown> {
  if (exclude === undefined || !(error instanceof GraphfeedError)) return error;
  const { remedy, ...details } = error.details;
  if (remedy?.action !== "baseline") return error;
  const refusal = await feed.poll({ branch, kind, type, exclude }).catch((failure: unknown) => failure);
  if (!hasCode(refusal, "bad_request") || refusal.details.reason !== "no_such_property") return error;
  return restated(error, `${error.message}. A baseline needs another --exclude: ${refusal.message}`, details);
}
