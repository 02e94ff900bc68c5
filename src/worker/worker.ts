import { setMaxListeners } from "node:events";
import { isDeepStrictEqual } from "node:util";
import { pause } from "../../feed/backoff.js";
import { badRequest, GraphfeedError } from "../../feed/errors.js";
import type { Deployment } from "../app/deployment.js";
import type { Telemetry } from "../process/telemetry.js";
import { ConfiguredSink } from "./configured-sink.js";
import { DatabaseSupervisor } from "./database-sinks.js";
import type { Delivery } from "./deliverer.js";
import { promotedBranches } from "./promotions.js";
import { SinkMetrics } from "./sink-metrics.js";
import { sinkError, SinkSupervisor } from "./sink-supervisor.js";

/** `once` ends when every sink has caught up or stopped, `alone` when every one has stopped, and `lasting` never by itself. */
export type WorkerMode = "once" | "alone" | "lasting";

/** For a command that shows progress. */
export interface WorkerObserver {
  readonly read: (count: number) => void;
  readonly delivered: (delivery: Delivery) => void;
}

/** The names of the sinks that a new configuration affected. */
export type SinkChanges = Record<"started" | "stopped" | "restarted", string[]>;

/** One sink of the configuration, which can be ended apart from the others. */
interface Member {
  readonly supervisor: SinkSupervisor | DatabaseSupervisor;
  /** The names that it has in the metrics. A sink of a database has one for each table that it has met. */
  readonly measured: Set<string>;
  readonly ending: AbortController;
  running?: Promise<void>;
}

/** Runs every sink of a configuration. Each goes at its own pace, and one that fails leaves the others running. */
export class Worker {
  private members: readonly Member[];
  private readonly metrics: SinkMetrics;
  private readonly ending = new AbortController();
  private isRunning = false;
  private replacing: Promise<void> | undefined;

  constructor(
    deployment: Deployment,
    private readonly telemetry: Telemetry,
    private readonly mode: WorkerMode,
    private readonly observer?: WorkerObserver,
  ) {
    const sinks = sinksToRun(deployment);
    this.metrics = new SinkMetrics(telemetry.metrics, () => this.supervisors);
    this.members = sinks.map((sink) => this.memberFor(sink));
  }

  /** As the configuration has them. A sink remains the same object for as long as it is unchanged. */
  get sinks(): ConfiguredSink[] {
    return this.members.map(({ supervisor }) => supervisor.sink);
  }

  get supervisors(): SinkSupervisor[] {
    return this.members.flatMap(({ supervisor }) =>
      supervisor instanceof DatabaseSupervisor ? supervisor.supervisors : supervisor,
    );
  }

  /** Each stopped sink, with the error that stopped it. */
  get failures(): Map<ConfiguredSink, unknown> {
    return new Map(
      [...this.supervisors, ...this.members.map(({ supervisor }) => supervisor)].flatMap(({ sink, failure }) =>
        failure === undefined ? [] : [[sink, failure]],
      ),
    );
  }

  /** At its end it rejects if any sink is stopped. */
  async run(stop: AbortSignal): Promise<void> {
    if (stop.aborted) return;
    stop.addEventListener("abort", () => this.ending.abort());
    this.isRunning = true;
    this.startMembers();
    if (this.mode !== "once") await pause(Infinity, this.ending.signal);
    await this.replacing;
    await Promise.all(this.members.flatMap(({ running }) => running ?? []));
    const causes = [...this.failures].map(
      ([sink, error]) => `sink ${sink.name} stopped: ${sinkError(error, sink).message}`,
    );
    if (causes.length > 0) throw new GraphfeedError("conflict", causes.join("\n"));
  }

  /**
   * Goes on with the sinks of another deployment, and leaves the unchanged ones alone. If it rejects, nothing has changed.
   * It returns undefined if the worker is ending. Calls must not overlap.
   */
  async reconfigure(deployment: Deployment): Promise<SinkChanges | undefined> {
    if (this.isEnding()) return undefined;
    const [before, after] = [this.sinks, sinksToRun(deployment)];
    const ended = before.filter((sink) => !after.some((other) => isUnchanged(sink, other)));
    const begun = after.filter((sink) => !before.some((other) => isUnchanged(sink, other)));
    await (this.replacing = this.replace(ended, begun));
    this.replacing = undefined;
    if (this.isEnding()) return undefined;
    if (this.isRunning) this.startMembers();
    this.endIfAllStopped();
    const [old, fresh] = [ended.map(({ name }) => name), begun.map(({ name }) => name)];
    return {
      started: fresh.filter((name) => !old.includes(name)),
      stopped: old.filter((name) => !fresh.includes(name)),
      restarted: fresh.filter((name) => old.includes(name)),
    };
  }

  private isEnding(): boolean {
    return this.ending.signal.aborted;
  }

  /** All the old runs end first, because a new sink may take over the file or the folder of any of them. */
  private async replace(ended: readonly ConfiguredSink[], begun: readonly ConfiguredSink[]): Promise<void> {
    const leaving = this.members.filter(({ supervisor }) => ended.includes(supervisor.sink));
    for (const { ending } of leaving) ending.abort();
    await Promise.all(leaving.flatMap(({ running }) => running ?? []));
    for (const { measured } of leaving) for (const name of measured) this.metrics.forget(name);
    const staying = this.members.filter((member) => !leaving.includes(member));
    this.members = [...staying, ...begun.map((sink) => this.memberFor(sink))];
  }

  private startMembers(): void {
    for (const member of this.members.filter(({ running }) => running === undefined)) {
      const stop = AbortSignal.any([this.ending.signal, member.ending.signal]);
      setMaxListeners(0, stop);
      member.running = member.supervisor.run(this.mode === "once", stop);
    }
  }

  private endIfAllStopped(): void {
    if (this.mode !== "alone" || this.replacing !== undefined || this.members.length === 0) return;
    // A database may gain a table at any time.
    const isOver = ({ supervisor }: Member): boolean =>
      supervisor instanceof SinkSupervisor && supervisor.failure !== undefined;
    if (this.members.every(isOver)) this.ending.abort();
  }

  private memberFor(sink: ConfiguredSink): Member {
    const measured = new Set<string>();
    const supervise = (one: ConfiguredSink): SinkSupervisor => {
      measured.add(one.name);
      return this.supervise(one);
    };
    const supervisor = sink.isOfDatabase
      ? new DatabaseSupervisor(sink, this.telemetry.log.child({ sink: sink.name }), supervise)
      : supervise(sink);
    return { supervisor, measured, ending: new AbortController() };
  }

  private supervise(sink: ConfiguredSink): SinkSupervisor {
    const { metrics, observer } = this;
    const log = this.telemetry.log.child({ sink: sink.name });
    metrics.begin(sink.name);
    sink.onRead = observer?.read;
    return new SinkSupervisor(sink, log, {
      delivered: (delivery) => {
        const events = metrics.delivered(sink.name, delivery);
        const beatOnly = events === 0 && delivery.messages.every(({ about }) => about === "heartbeat");
        log[beatOnly ? "debug" : "info"]({ events, phase: delivery.checkpoint.phase }, "delivered");
        observer?.delivered(delivery);
      },
      retried: () => metrics.retried(sink.name),
      stopped: () => this.endIfAllStopped(),
    });
  }
}

function sinksToRun(deployment: Deployment): ConfiguredSink[] {
  const sinks = ConfiguredSink.all(deployment);
  if (sinks.length + promotedBranches(deployment.config).length === 0)
    throw badRequest("the configuration has no sinks");
  return sinks;
}

function isUnchanged(one: ConfiguredSink, other: ConfiguredSink): boolean {
  return (
    one.name === other.name &&
    isDeepStrictEqual(one.config, other.config) &&
    one.deployment.readsAlike(other.deployment, one.config.source)
  );
}
