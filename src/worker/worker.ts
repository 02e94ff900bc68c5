import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { Counter, Gauge } from "prom-client";
import { KafkaSink } from "../../connectors/kafka/kafka-sink.js";
import { isNamed } from "../../feed/changes/filter.js";
import { badRequest, GraphfeedError, messageOf, quote } from "../../feed/errors.js";
import type { Sink } from "../../feed/sink.js";
import { MAIN } from "../../feed/wire.js";
import type { Config, SinkConfig } from "../config/config-shape.js";
import { openSource } from "../config/open-sources.js";
import type { Telemetry } from "../server/telemetry.js";
import type { Subscription } from "./deliveries.js";
import { SinkRunner } from "./sink-runner.js";

/** Runs every sink of a configuration. One that fails leaves the others running. */
export class Worker {
  /** Why each stopped sink stopped. */
  readonly failures = new Map<string, string>();
  private readonly events: Counter<"sink">;
  private readonly retries: Counter<"sink">;
  private readonly stopped: Gauge<"sink">;

  constructor(
    private readonly config: Config,
    private readonly telemetry: Telemetry,
  ) {
    if (Object.keys(config.sinks ?? {}).length === 0) throw badRequest("the configuration has no sinks");
    const common = { labelNames: ["sink" as const], registers: [telemetry.metrics] };
    this.events = new Counter({
      name: "graphfeed_sink_events_total",
      help: "Changes and snapshot rows delivered",
      ...common,
    });
    this.retries = new Counter({
      name: "graphfeed_sink_retries_total",
      help: "Attempts that failed and were repeated",
      ...common,
    });
    this.stopped = new Gauge({
      name: "graphfeed_sink_stopped",
      help: "1 once an error has stopped the sink",
      ...common,
    });
  }

  /** Ends when every sink has caught up (with `once`), been stopped or failed. It then rejects if any failed. */
  async run(once: boolean, stop: AbortSignal): Promise<void> {
    await Promise.all(
      Object.entries(this.config.sinks ?? {}).map(([name, sink]) => this.runSink(name, sink, once, stop)),
    );
    if (this.failures.size === 0) return;
    throw new GraphfeedError(
      "conflict",
      [...this.failures].map(([name, cause]) => `sink ${name} stopped: ${cause}`).join("\n"),
    );
  }

  private async runSink(sink: string, config: SinkConfig, once: boolean, stop: AbortSignal): Promise<void> {
    const log = this.telemetry.log.child({ sink });
    for (const metric of [this.events, this.retries, this.stopped]) metric.inc({ sink }, 0);
    const runner = new SinkRunner({
      subscribe: () => this.subscribe(sink, config),
      connect: () => connect(sink, config, log),
      once,
      stop,
      pause: (milliseconds) => sleep(milliseconds, undefined, { signal: stop }).catch(() => undefined),
      log,
      onDelivered: ({ messages, checkpoint }) => {
        const events = messages.filter(({ about }) => about === "entity").length;
        this.events.inc({ sink }, events);
        log.info({ events, phase: checkpoint.phase }, "delivered");
      },
      onRetry: () => this.retries.inc({ sink }),
    });
    try {
      await runner.feed();
    } catch (error) {
      this.failures.set(sink, messageOf(error));
      this.stopped.set({ sink }, 1);
      log.error({ err: error }, "the sink has stopped");
    }
  }

  private async subscribe(name: string, sink: SinkConfig): Promise<Subscription> {
    const { source: id, branch, kind, type, op, exclude, vectors, int64, changed, on_gap, keep_copy } = sink;
    const { start = "snapshot", schema_changes = "emit" } = sink;
    const config = this.config.sources[id];
    if (config === undefined) throw badRequest(`there is no source ${quote(id)}`);
    const copy = keep_copy === undefined ? undefined : { folder: keep_copy, branch, reader: `sink ${name}` };
    const api = await openSource(id, config, this.telemetry.metrics, copy);
    // A mistyped name would make a sink that runs and delivers nothing.
    const { pins } = (await api.source.head(branch ?? MAIN)).commit;
    const unknown = type?.find((typeName) => !pins.some((pin) => isNamed(pin.type, typeName)));
    if (unknown !== undefined) throw badRequest(`the source ${id} has no type ${quote(unknown)}`);
    const scope = { branch, kind, type, op, exclude, vectors, int64, changed, schema_changes, on_gap };
    return { source: api.source, scope: api.withDefaults(scope), start };
  }
}

function connect(name: string, { kafka }: SinkConfig, log: Logger): Sink {
  const { brokers, topic_prefix = name, topic, partitions, replication_factor, tombstones } = kafka;
  const options = {
    brokers,
    topicPrefix: topic_prefix,
    topic,
    partitions,
    replicationFactor: replication_factor,
    tombstones,
  };
  return new KafkaSink(name, options, (level, message) => log[level](message));
}
