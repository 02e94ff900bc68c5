import { setMaxListeners } from "node:events";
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

/** Runs every sink of a configuration. Each goes at its own pace, and one that fails leaves the others running. */
export class Worker {
  private readonly plain: readonly SinkSupervisor[];
  private readonly databases: readonly DatabaseSupervisor[];
  private readonly metrics: SinkMetrics;
  private readonly ending = new AbortController();

  constructor(
    deployment: Deployment,
    private readonly telemetry: Telemetry,
    private readonly mode: WorkerMode,
    private readonly observer?: WorkerObserver,
  ) {
    const sinks = ConfiguredSink.all(deployment);
    if (sinks.length + promotedBranches(deployment.config).length === 0)
      throw badRequest("the configuration has no sinks");
    setMaxListeners(0, this.ending.signal);
    this.metrics = new SinkMetrics(telemetry.metrics, () => this.supervisors);
    this.plain = sinks.filter((sink) => !sink.isOfDatabase).map((sink) => this.supervise(sink));
    this.databases = sinks
      .filter((sink) => sink.isOfDatabase)
      .map(
        (sink) => new DatabaseSupervisor(sink, telemetry.log.child({ sink: sink.name }), (one) => this.supervise(one)),
      );
  }

  get supervisors(): SinkSupervisor[] {
    return [...this.plain, ...this.databases.flatMap(({ supervisors }) => supervisors)];
  }

  /** Each stopped sink, with the error that stopped it. */
  get failures(): Map<ConfiguredSink, unknown> {
    return new Map(
      [...this.supervisors, ...this.databases].flatMap(({ sink, failure }) =>
        failure === undefined ? [] : [[sink, failure]],
      ),
    );
  }

  /** At its end it rejects if any sink is stopped. */
  async run(stop: AbortSignal): Promise<void> {
    if (stop.aborted) return;
    stop.addEventListener("abort", () => this.ending.abort());
    const all = [...this.plain, ...this.databases];
    if (all.length === 0 && this.mode !== "once") await pause(Infinity, stop);
    await Promise.all(all.map((supervisor) => supervisor.run(this.mode === "once", this.ending.signal)));
    const causes = [...this.failures].map(
      ([sink, error]) => `sink ${sink.name} stopped: ${sinkError(error, sink).message}`,
    );
    if (causes.length > 0) throw new GraphfeedError("conflict", causes.join("\n"));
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
      // A database may gain a table at any time.
      stopped: () => {
        const isOver = this.databases.length === 0 && this.failures.size === this.plain.length;
        if (this.mode === "alone" && isOver) this.ending.abort();
      },
    });
  }
}
