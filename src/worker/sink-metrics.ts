import { Counter, Gauge, type Registry } from "prom-client";
import { SINK_STATES } from "../client/api.js";
import type { Delivery } from "./deliverer.js";
import type { SinkSupervisor } from "./sink-supervisor.js";

/** The only labels are the configuration's sinks and the states, so their number is fixed. */
export class SinkMetrics {
  private readonly events: Counter;
  private readonly bytes: Counter;
  private readonly retries: Counter;

  constructor(registry: Registry, supervisors: () => readonly SinkSupervisor[]) {
    const about = (
      name: string,
      help: string,
    ): { name: string; help: string; labelNames: string[]; registers: Registry[] } => ({
      name: `graphfeed_sink_${name}`,
      help,
      labelNames: ["sink"],
      registers: [registry],
    });
    this.events = new Counter(about("events_total", "Changes and snapshot rows delivered"));
    this.bytes = new Counter(about("bytes_total", "Bytes of those events, before any compression"));
    this.retries = new Counter(about("retries_total", "Attempts that failed and were repeated"));

    const gauge = (
      name: string,
      help: string,
      read: (supervisor: SinkSupervisor) => Promise<number | undefined> | number,
    ): Gauge =>
      new Gauge({
        ...about(name, help),
        async collect() {
          for (const supervisor of supervisors()) {
            const value = await Promise.resolve(read(supervisor)).catch(() => undefined);
            if (value === undefined) this.remove({ sink: supervisor.sink.name });
            else this.set({ sink: supervisor.sink.name }, value);
          }
        },
      });
    gauge("stopped", "1 while an error has the sink stopped", (supervisor) => Number(supervisor.failure !== undefined));
    gauge("lease", "1 while this process holds the sink's lease", (supervisor) => Number(supervisor.hasLease));
    gauge("lag_commits", "Commits that are not delivered yet", async (supervisor) => (await supervisor.lag())?.commits);
    gauge("lag_seconds", "The age of the oldest of them", async (supervisor) => (await supervisor.lag())?.seconds);
    // Gaps come just after a start, before the first scrape, where a counter's rise would go unseen.
    gauge(
      "last_gap_timestamp_seconds",
      "When it last met a gap, or 0",
      (supervisor) => supervisor.sink.lastGapAt / 1000,
    );
    new Gauge({
      ...about("state", "1 for the state that the sink has in this process"),
      labelNames: ["sink", "state"],
      collect() {
        for (const supervisor of supervisors())
          for (const state of SINK_STATES)
            this.set({ sink: supervisor.sink.name, state }, Number(state === supervisor.state));
      },
    });
  }

  begin(sink: string): void {
    for (const counter of [this.events, this.bytes, this.retries]) counter.inc({ sink }, 0);
  }

  /** Answers the number of events. */
  delivered(sink: string, { messages }: Delivery): number {
    const events = messages.filter(({ about }) => about === "entity");
    this.events.inc({ sink }, events.length);
    this.bytes.inc(
      { sink },
      events.reduce((sum, { json }) => sum + Buffer.byteLength(json), 0),
    );
    return events.length;
  }

  retried(sink: string): void {
    this.retries.inc({ sink });
  }
}
