/** One worker's part in one sink: it works on it whenever it may, and says how that is going. */
import type { Logger } from "pino";
import { systemErrorName } from "../../connectors/objects/errno.js";
import { backoffMs, pause, within } from "../../feed/backoff.js";
import { GraphfeedError, messageOf } from "../../feed/errors.js";
import { Occupied, TakenOver } from "../../feed/sink.js";
import type { Lease } from "../app/leases.js";
import { type Pause, REPORT_MS } from "../app/notice-board.js";
import type { SinkError, SinkState } from "../client/api.js";
import { type Checkpoint, readCheckpoint, writeCheckpoint } from "./checkpoint.js";
import type { ConfiguredSink } from "./configured-sink.js";
import type { Delivery } from "./deliverer.js";
import { FirstRun } from "./first-run.js";
import { isLasting } from "./lasting.js";
import { ATTEMPTS_WHEN_ONCE, SinkRunner } from "./sink-runner.js";
import type { BranchHead, Lag, Subscription } from "./subscription.js";

const TICK_MS = 400;
/** Between tries for a lease, which are cheap. */
const LONGEST_PAUSE_MS = 3000;
/** How long `--once` waits on another worker that gets nowhere. */
const STANDSTILL_MS = 60_000;

export interface SupervisorEvents {
  delivered(delivery: Delivery): void;
  retried(): void;
  stopped(): void;
}

export class SinkSupervisor {
  state: SinkState = "starting";
  hasLease = false;
  /** The error that has the sink stopped, if one has. */
  failure: unknown;
  checkpoint: Checkpoint | undefined;
  private lastError: SinkError | undefined;
  private seenPause: Pause | undefined;
  private posted = { text: "", at: 0, failed: false };
  /** In a row, outside the runner, which counts its own. */
  private failures = 0;
  private readonly firstRun: FirstRun;
  private hasFoundSource = false;
  private rival: { readonly goal: BranchHead; checkpoint?: string; since: number } | undefined;

  constructor(
    readonly sink: ConfiguredSink,
    private readonly log: Logger,
    private readonly events: SupervisorEvents,
  ) {
    this.firstRun = new FirstRun(sink, log);
  }

  /** With `once` it ends when the sink has caught up or stopped. Otherwise a stopped sink waits for a command to move it. */
  async run(once: boolean, stop: AbortSignal): Promise<void> {
    while (!stop.aborted) {
      try {
        if (await this.isPaused()) this.state = "paused";
        else if (this.failure === undefined && (await this.turn(once, stop))) return;
      } catch (error) {
        await this.fail(error);
      }
      if (once && this.failure !== undefined) return;
      await pause(TICK_MS, stop);
    }
  }

  async lag(): Promise<Lag | undefined> {
    const { checkpoint } = this;
    if (checkpoint === undefined || this.state === "standby") return undefined;
    return (await this.sink.head()).lagOf(checkpoint);
  }

  /** True when there is nothing left to do. */
  private async turn(once: boolean, stop: AbortSignal): Promise<boolean> {
    const { leases, name } = this.sink;
    let lease: Lease | undefined;
    try {
      lease = await leases?.take(name, !once);
    } catch (error) {
      return this.backOff(error, "no lease can be had", once, stop);
    }
    try {
      if (leases === undefined || lease !== undefined) return await this.work(once, stop, lease);
    } catch (error) {
      if (!(error instanceof Occupied)) throw error;
    } finally {
      this.hasLease = false;
      await lease?.release();
    }
    if (this.state !== "standby") this.log.info("another process has the sink");
    this.state = "standby";
    try {
      const caughtUp = once && (await this.rivalHasCaughtUp());
      this.failures = 0;
      return caughtUp;
    } catch (error) {
      return this.backOff(error, "the other worker's progress is not known", once, stop);
    }
  }

  /** Throws the error if there is to be no other attempt. */
  private async backOff(error: unknown, problem: string, once: boolean, stop: AbortSignal): Promise<false> {
    if (isLasting(error) || error instanceof Occupied || (++this.failures >= ATTEMPTS_WHEN_ONCE && once)) throw error;
    if (this.failures === 1) this.log.warn(`${problem}: ${messageOf(error)}`);
    this.retrying(error);
    await pause(Math.min(backoffMs(this.failures), LONGEST_PAUSE_MS), stop);
    return false;
  }

  private async work(once: boolean, stop: AbortSignal, lease: Lease | undefined): Promise<boolean> {
    const { sink, log } = this;
    const ending = new AbortController();
    const end = (): void => ending.abort();
    for (const signal of [stop, lease?.ended]) signal?.addEventListener("abort", end);
    if (stop.aborted) end();
    this.hasLease = lease !== undefined;
    if (this.hasLease) this.failures = 0;
    // So that the lag is known although the output may be down.
    this.checkpoint ??= await this.reportedCheckpoint().catch(() => undefined);
    if (this.state !== "standby" || lease !== undefined) this.state = "starting";
    const runner = new SinkRunner({
      subscribe: () => this.subscribe(once, ending.signal),
      connect: () => sink.connect((level, message) => log[level](message)),
      once,
      stop: ending.signal,
      pause: (milliseconds) => pause(milliseconds, ending.signal),
      holdsLease: lease?.holds,
      firstRun: this.firstRun,
      log,
      onOpened: (checkpoint) => this.advance(checkpoint, this.state !== "retrying"),
      onDelivered: (delivery) => {
        this.advance(delivery.checkpoint, true);
        this.events.delivered(delivery);
      },
      onCaughtUp: () => (this.state = "streaming"),
      onRetry: (error) => this.retrying(error),
    });
    const watching = this.watch(ending);
    let finished: boolean;
    try {
      await runner.feed();
      finished = !ending.signal.aborted || stop.aborted;
    } finally {
      end();
      stop.removeEventListener("abort", end);
      await watching;
    }
    // After a lost lease the report is the successor's to write.
    this.state = lease?.ended.aborted === true ? "standby" : finished ? "idle" : "paused";
    if (this.state === "standby") log.info("the lease has passed on");
    else await this.post();
    return finished;
  }

  /** A worker that stands by for a file sink does this at each of its tries, so only the first looks at the source. */
  private async subscribe(once: boolean, stop: AbortSignal): Promise<Subscription | undefined> {
    const { sink } = this;
    if (!this.hasFoundSource) {
      const looking = this.firstRun.requireSource(!once, stop).then(() => sink.exclusionWarnings());
      const warnings = await within(looking, Infinity, stop);
      if (warnings === undefined) return undefined;
      for (const warning of warnings) this.log.warn(warning);
      this.hasFoundSource = true;
    }
    return sink.subscribe();
  }

  /** Reports while the runner works, and ends the work when a command asks for that. */
  private async watch(ending: AbortController): Promise<void> {
    for (;;) {
      await pause(TICK_MS, ending.signal);
      if (ending.signal.aborted) return;
      const before = this.seenPause?.id;
      // A command that came and went between two looks has fenced the runner.
      if ((await this.isPaused()) || this.seenPause?.id !== before) ending.abort();
      else if (this.state !== "standby") await this.post();
    }
  }

  private async isPaused(): Promise<boolean> {
    const { deployment, name } = this.sink;
    const found = (await deployment.board.pause(name).catch(() => undefined)) ?? this.seenPause;
    if (found?.id !== this.seenPause?.id || found?.until !== this.seenPause?.until)
      this.failure = this.lastError = undefined;
    this.seenPause = found;
    return found !== undefined && found.until > Date.now();
  }

  private async reportedCheckpoint(): Promise<Checkpoint | undefined> {
    const stored = (await this.sink.deployment.board.report(this.sink.name))?.checkpoint;
    return stored === undefined ? undefined : readCheckpoint(stored);
  }

  private async rivalHasCaughtUp(): Promise<boolean> {
    const rival = (this.rival ??= { goal: await this.sink.head(), since: performance.now() });
    const checkpoint = await this.sink.using((sink) => sink.peek()).catch(() => rival.checkpoint);
    if (checkpoint !== rival.checkpoint) Object.assign(rival, { checkpoint, since: performance.now() });
    if (checkpoint !== undefined && ((await rival.goal.lagOf(readCheckpoint(checkpoint)))?.commits ?? 0) === 0)
      return true;
    if (performance.now() - rival.since < STANDSTILL_MS) return false;
    throw new Occupied(`another process has the sink, and has delivered nothing for ${STANDSTILL_MS / 1000} s`);
  }

  private advance(checkpoint: Checkpoint, healthy: boolean): void {
    this.checkpoint = checkpoint;
    if (healthy) this.state = checkpoint.phase === "snapshot" ? "snapshotting" : "streaming";
  }

  private retrying(error: unknown): void {
    this.state = "retrying";
    this.lastError = sinkError(error, this.sink);
    this.events.retried();
  }

  private async fail(error: unknown): Promise<void> {
    this.state = "stopped";
    this.lastError = sinkError(error, this.sink);
    this.failure = error;
    // Where another process has the sink, the report is that one's.
    if (!(error instanceof Occupied || error instanceof TakenOver)) await this.post();
    this.log.error({ err: error }, "the sink has stopped");
    this.events.stopped();
  }

  private async post(): Promise<void> {
    const { deployment, name } = this.sink;
    const { state, lastError: last_error, posted } = this;
    const report = { state, checkpoint: this.checkpoint && writeCheckpoint(this.checkpoint), last_error };
    const text = JSON.stringify(report);
    if (text === posted.text && performance.now() - posted.at < REPORT_MS - TICK_MS) return;
    try {
      await deployment.board.postReport(name, report);
      this.posted = { text, at: performance.now(), failed: false };
    } catch (error) {
      if (!posted.failed) this.log.warn(`other processes will not see this sink's status: ${messageOf(error)}`);
      posted.failed = true;
    }
  }
}

/** The feed's own messages tell a poller how to go on. A sink has other ways. */
export function sinkError(error: unknown, sink: ConfiguredSink): SinkError {
  const { code = "internal", details = {} } = error instanceof GraphfeedError ? error : {};
  const { reason = systemErrorName(error), remedy } = details;
  // A snapshot also gets past a gap or a null key for which the feed recommends something milder.
  const helps =
    remedy?.action === "baseline" || reason === "cursor_rejected" || (details.change_feed_gap ?? details.null_key);
  const advice = helps
    ? `. For this sink, take the new baseline with: graphfeed sink snapshot ${sink.name} --config <file>`
    : "";
  return {
    code,
    message: messageOf(error) + advice,
    at: Date.now() * 1000,
    ...(reason && { reason }),
    ...(remedy && { remedy }),
  };
}
