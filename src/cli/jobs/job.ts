/** `changes poll` and `changes follow`: rounds that each catch up with the head, and then move the cursor. */
import { existsSync } from "node:fs";
import type { Command } from "commander";
import { backoffMs, pause } from "../../../feed/backoff.js";
import { badRequest, GraphfeedError, hasCode, messageOf } from "../../../feed/errors.js";
import type { PollRequest } from "../../../feed/paging/poll.js";
import type { FeedPage } from "../../../feed/wire.js";
import { catchUp } from "../../client/catch-up.js";
import { pollOnce, WAIT_SECONDS } from "../../client/follow.js";
import { restated } from "../../client/protocol.js";
import { readCursorFile, withCursorFile, writeCursorFile } from "../cursor-file.js";
import { changeOptionsOf, type Format, formatOf } from "../options.js";
import { ClosedPipe, note, print } from "../output.js";
import { stopSignal } from "../stop-signal.js";
import { openTarget, type Target } from "../target.js";
import { noteUnknownTypes } from "../typos.js";
import { ExecOutput } from "./exec-output.js";
import { type JobOutput, PrintedOutput } from "./job-output.js";
import { jobFailure } from "./recovery.js";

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
  const { exec, out } = options;
  const asked = formatOf(command);
  const format = exec !== undefined || (follows && asked === "json") ? "ndjson" : asked;
  if (exec !== undefined && (options.format ?? format) !== format)
    command.error("error: --exec gives its command ndjson");
  if ((format === "arrow") !== (out !== undefined))
    command.error("error: --format arrow and --out go together; redirect any other format with >");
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
  const { branch, limit, until, onGap, exec, out } = options;
  const stop = follows ? stopSignal() : undefined;
  const output: JobOutput =
    out !== undefined
      ? await (await import("./arrow-output.js")).ArrowOutput.in(out)
      : exec !== undefined
        ? new ExecOutput(exec, lock, stop)
        : new PrintedOutput(format, options.cursorFile !== undefined);
  const scope = {
    branch,
    limit,
    until,
    on_gap: onGap,
    ...changeOptionsOf(command),
    ...(out !== undefined && { types: true }),
  };
  const job = new Job(target, output, scope, options, stop);
  try {
    await job.run();
  } catch (error) {
    if (error instanceof ClosedPipe) return;
    if (job.cursor !== undefined) note(`cursor: ${job.cursor}`);
    throw jobFailure(error, command, job.cursor, follows || options.detailedExitCodes === true);
  } finally {
    await output.close?.().catch(() => undefined);
  }
  if (job.cursor === undefined || format === "json") return;
  if (!(output instanceof PrintedOutput) || format !== "text" || follows) note(`cursor: ${job.cursor}`);
  else await print(`${output.printer.printedAny ? "" : "no new commits\n"}\ncursor: ${job.cursor}\n`);
}

class Job {
  /** Everything before it has been handed over. */
  cursor: string | undefined;
  /** Everything before it has been written. */
  private reached: string | undefined;
  private saved: string | undefined;

  /** With a `stop`, it follows until that is signalled. */
  constructor(
    private readonly target: Target,
    private readonly output: JobOutput,
    private readonly scope: PollRequest,
    private readonly options: JobOptions,
    private readonly stop: AbortSignal | undefined,
  ) {}

  async run(): Promise<void> {
    const { cursorFile, start, cursor } = this.options;
    if (cursorFile !== undefined) this.saved = await readCursorFile(cursorFile);
    const resumed = this.saved !== undefined;
    try {
      await this.patiently(() => noteUnknownTypes(this.target.graph, this.scope));
      await this.rounds(resumed ? { cursor: this.saved } : { start, cursor });
    } catch (error) {
      if (this.saved === undefined) throw await this.withoutFutileBaseline(error);
      if (!resumed || !hasCode(error, "bad_request") || error.details.reason !== "cursor_rejected") throw error;
      throw restated(error, `${error.message} (the cursor is from ${cursorFile ?? ""})`);
    }
  }

  /** Only from a cursor file does a baseline learn that an excluded property was there once, and is no typo. */
  private async withoutFutileBaseline(error: unknown): Promise<unknown> {
    const { branch, exclude } = this.scope;
    if (exclude === undefined || !(error instanceof GraphfeedError)) return error;
    const { remedy, ...details } = error.details;
    if (remedy?.action !== "baseline") return error;
    const refusal = await this.target.graph.poll({ branch, exclude }).catch((failure: unknown) => failure);
    if (!hasCode(refusal, "bad_request") || refusal.details.reason !== "no_such_property") return error;
    return restated(error, `${error.message}. A baseline needs another --exclude: ${refusal.message}`, details);
  }

  private async rounds(first: PollRequest): Promise<void> {
    const { graph } = this.target;
    const { scope, stop } = this;
    const patient = {
      commits: (request: Parameters<typeof graph.commits>[0]) => this.patiently(() => graph.commits(request)),
      poll: (request: PollRequest) =>
        this.patiently((failures) => (stop ? pollOnce(graph, request, stop, failures) : graph.poll(request))),
    };
    await this.round(catchUp(patient, { ...scope, ...first }));
    while (stop?.aborted === false && scope.until === undefined) {
      const from = { ...scope, cursor: this.reached };
      await this.round(
        (async function* (): AsyncGenerator<FeedPage> {
          let page = await patient.poll({ ...from, wait: WAIT_SECONDS });
          for (yield page; page.cursor === undefined; yield page)
            page = await patient.poll({ ...scope, page_token: page.next_page_token });
          if (page.caught_up !== true) yield* catchUp(patient, { ...scope, cursor: page.cursor });
        })(),
      );
    }
  }

  private async round(pages: AsyncGenerator<FeedPage>): Promise<void> {
    const { output, stop } = this;
    for (;;) {
      let next: IteratorResult<FeedPage>;
      try {
        next = await pages.next();
      } catch (error) {
        // The blocks before a refusal count. Only a failure of the output itself leaves the cursor where it was.
        if (output.salvages) await this.settle();
        if (stop?.aborted === true) return;
        throw error;
      }
      if (next.done === true) break;
      await output.write(next.value);
      this.reached = next.value.cursor ?? this.reached;
      if (stop?.aborted === true) break;
      if (output.eager && next.value.cursor !== undefined) await this.settle();
    }
    await this.settle();
  }

  private async settle(): Promise<void> {
    const { reached, saved } = this;
    const { cursorFile } = this.options;
    if (reached === undefined || reached === this.cursor) return;
    await this.output.settle();
    if (cursorFile !== undefined && reached !== saved) {
      // Not everything that writes the file takes its lock, nor does every file system have locks.
      if ((await readCursorFile(cursorFile)) !== saved)
        throw badRequest(
          `another run has moved ${cursorFile} meanwhile, so this one leaves it alone; run one job on it at a time`,
        );
      await writeCursorFile(cursorFile, (this.saved = reached));
      await this.target.release?.(reached);
    }
    this.cursor = reached;
  }

  /** A follower waits for a server that is out of reach, and repeats the very request, so nothing is printed twice. */
  private async patiently<T>(call: (failures: number) => Promise<T>): Promise<T> {
    for (let failures = 1; ; failures++) {
      try {
        return await call(failures - 1);
      } catch (error) {
        if (this.stop?.aborted !== false || !hasCode(error, "service_unavailable")) throw error;
        const wait = backoffMs(failures);
        note(`warning: ${messageOf(error)}; trying again in ${(wait / 1000).toFixed(1)} s`);
        await pause(wait, this.stop);
      }
    }
  }
}
