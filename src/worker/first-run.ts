/** A sink that has no checkpoint: whether it may start, where it starts, and waiting for a source that is yet to be made. */
import { hash } from "node:crypto";
import type { Logger } from "pino";
import { isTransient } from "../../connectors/objects/transient.js";
import { GraphfeedError, hasCode, messageOf } from "../../feed/errors.js";
import { MAIN } from "../../feed/wire.js";
import type { Wait } from "../app/notice-board.js";
import { sourceOf } from "../config/config-shape.js";
import type { ConfiguredSink } from "./configured-sink.js";
import type { Subscription } from "./subscription.js";

/** The sink's source or branch does not exist yet. */
export class SourceAwaited extends GraphfeedError {
  constructor(absence: GraphfeedError) {
    super("service_unavailable", `waiting for the source to be created: ${absence.message}`, {
      reason: "source_awaited",
    });
  }
}

/** Throws unless a sink that has no checkpoint may take that for its first run. It writes nothing. */
export async function requireFirstRun(sink: ConfiguredSink): Promise<void> {
  const details = { reason: "no_checkpoint" };
  if (sink.config.require_checkpoint === true) {
    throw new GraphfeedError(
      "conflict",
      "the sink has no checkpoint, and require_checkpoint is set. Restore the checkpoint, or choose a position with: " +
        `graphfeed sink reset ${sink.name} --start <snapshot, now, beginning or after:commit> --config <file>`,
      details,
    );
  }
  if ((await sink.runMark?.isSet()) === true) {
    throw new GraphfeedError(
      "conflict",
      "the sink has lost its checkpoint along with its output, and to start at now again would skip commits. Choose a position with graphfeed sink reset",
      details,
    );
  }
}

export class FirstRun {
  private wait: Wait | undefined;

  constructor(
    private readonly sink: ConfiguredSink,
    private readonly log: Logger,
  ) {}

  /** With `patient`, an absent source is a `SourceAwaited`, unless the sink has run before: then it was deleted. */
  async requireSource(patient: boolean, stop: AbortSignal): Promise<void> {
    const { sink } = this;
    // Main is read first, so that nothing that is made on the branch can be part of it yet.
    const main = sink.config.start === "now" && sink.branch !== MAIN ? await this.headOfMain() : undefined;
    try {
      await sink.head();
    } catch (error) {
      if (!isAbsence(error) || (await sink.using((output) => output.peek())) !== undefined) throw error;
      await requireFirstRun(sink);
      // A run that has been stopped no longer waits for this answer, and its successor may have begun a wait of its own.
      if (sink.config.start === "now" && !stop.aborted) await this.beginWait(main);
      throw patient ? new SourceAwaited(error) : error;
    }
  }

  /** For a sink that has had to wait, `now` is the moment at which it began to: all that was made since is delivered. */
  async start({ positions, start }: Subscription): Promise<string> {
    await requireFirstRun(this.sink);
    await this.sink.requireViewInDatabase();
    const wait = start === "now" ? await this.earlierWait() : undefined;
    if (wait === undefined) return start;
    return wait.main === undefined ? "beginning" : positions.startSince(this.sink.branch, wait.main);
  }

  /** Call it whenever the sink is found to have a checkpoint. */
  async end(): Promise<void> {
    await this.sink.runMark?.set();
    if (this.wait !== undefined) await this.post(undefined);
  }

  private async headOfMain(): Promise<string | undefined> {
    try {
      return (await this.sink.head(MAIN)).commitId;
    } catch (error) {
      if (isAbsence(error)) return undefined;
      throw error;
    }
  }

  private async beginWait(main: string | undefined): Promise<void> {
    if ((await this.earlierWait()) === undefined) await this.post({ place: this.place(), main });
  }

  /** Of this process or another. One for another source is from before a correction of the configuration. */
  private async earlierWait(): Promise<Wait | undefined> {
    const { deployment, name } = this.sink;
    try {
      const posted = this.wait ?? (await deployment.board.wait(name));
      if (posted?.place === this.place()) this.wait = posted;
    } catch (error) {
      if (isTransient(error)) throw error;
    }
    return this.wait;
  }

  private async post(wait: Wait | undefined): Promise<void> {
    this.wait = wait;
    await this.sink.deployment.board.postWait(this.sink.name, wait).catch((error: unknown) => {
      if (wait !== undefined)
        this.log.warn(
          `if this worker ends before the source exists, start: now will skip commits: ${messageOf(error)}`,
        );
    });
  }

  private place(): string {
    const { deployment, config, branch } = this.sink;
    const { server, graph, store = server, lancedb, table = graph } = sourceOf(deployment.config, config.source) ?? {};
    return hash("sha256", JSON.stringify([store, lancedb, table, branch]));
  }
}

function isAbsence(error: unknown): error is GraphfeedError {
  return hasCode(error, "not_found") || (hasCode(error, "internal") && error.details.reason === "no_such_bucket");
}
