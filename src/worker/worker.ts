import { setMaxListeners } from "node:events";
import { pause } from "../../feed/backoff.js";
import { badRequest, GraphfeedError } from "../../feed/errors.js";
import type { Deployment } from "../app/deployment.js";
import type { Telemetry } from "../process/telemetry.js";
import { ConfiguredSink } from "./configured-sink.js";
import { promotedBranches } from "./promotions.js";
import { SinkMetrics } from "./sink-metrics.js";
import { SinkSupervisor } from "./sink-supervisor.js";

/** `once` ends when every sink has caught up or stopped, `alone` when every one has stopped, and `lasting` never by itself. */
export type WorkerMode = "once" | "alone" | "lasting";

/** Runs every sink of a configuration. Each goes at its own pace, and one that fails leaves the others running. */
export class Worker {
  private readonly supervisors: readonly SinkSupervisor[];
  private readonly ending = new AbortController();

  constructor(
    deployment: Deployment,
    telemetry: Telemetry,
    private readonly mode: WorkerMode,
  ) {
    const sinks = ConfiguredSink.all(deployment);
    if (sinks.length + promotedBranches(deployment.config).length === 0)
      throw badRequest("the configuration has no sinks");
    setMaxListeners(0, this.ending.signal);
    const metrics = new SinkMetrics(telemetry.metrics, () => this.supervisors);
    this.supervisors = sinks.map((sink) => {
      const log = telemetry.log.child({ sink: sink.name });
      metrics.begin(sink.name);
      return new SinkSupervisor(sink, log, {
        delivered: (delivery) => {
          const events = metrics.delivered(sink.name, delivery);
          const beatOnly = delivery.messages.every(({ about }) => about === "heartbeat");
          log[beatOnly ? "debug" : "info"]({ events, phase: delivery.checkpoint.phase }, "delivered");
        },
        retried: () => metrics.retried(sink.name),
        stopped: () => {
          if (mode === "alone" && this.failures.size === sinks.length) this.ending.abort();
        },
      });
    });
  }

  /** Why each stopped sink stopped. */
  get failures(): Map<string, string> {
    return new Map(
      this.supervisors.flatMap(({ sink, failure }) => (failure === undefined ? [] : [[sink.name, failure]])),
    );
  }

  /** At its end it rejects if any sink is stopped. */
  async run(stop: AbortSignal): Promise<void> {
    if (stop.aborted) return;
    stop.addEventListener("abort", () => this.ending.abort());
    if (this.supervisors.length === 0 && this.mode !== "once") await pause(Infinity, stop);
    await Promise.all(this.supervisors.map((supervisor) => supervisor.run(this.mode === "once", this.ending.signal)));
    const causes = [...this.failures].map(([name, cause]) => `sink ${name} stopped: ${cause}`);
    if (causes.length > 0) throw new GraphfeedError("conflict", causes.join("\n"));
  }
}
