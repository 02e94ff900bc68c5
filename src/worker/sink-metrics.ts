import { Counter, Gauge, type Registry } from "prom-client";
import { byteCount } from "../../feed/sink.js";
import { SINK_STATES, type SinkVerification } from "../client/api.js";
import { type Delivery, eventCount } from "./deliverer.js";
import type { SinkSupervisor } from "./sink-supervisor.js";

/** The only labels are the sinks and the states, so no request can add to them. */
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
          const values = new Map<string, number | undefined>();
          for (const supervisor of supervisors())
            values.set(supervisor.sink.name, await Promise.resolve(read(supervisor)).catch(() => undefined));
          // The sink of a dropped table must not keep its last values.
          this.reset();
          for (const [sink, value] of values) if (value !== undefined) this.set({ sink }, value);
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
    const verification = ({ sink }: SinkSupervisor): Promise<SinkVerification | undefined> =>
      sink.deployment.board.verification(sink.name);
    gauge(
      "verify_differences",
      "Rows that the last verification found wrong, and did not repair",
      async (supervisor) => {
        const last = await verification(supervisor);
        return last && (last.ok ? 0 : Math.max(1, last.missing + last.extra + last.different));
      },
    );
    gauge("verify_timestamp_seconds", "When it was last verified", async (supervisor) => {
      const last = await verification(supervisor);
      return last && last.at / 1e6;
    });
    new Gauge({
      ...about("state", "1 for the state that the sink has in this process"),
      labelNames: ["sink", "state"],
      collect() {
        this.reset();
        for (const supervisor of supervisors())
          for (const state of SINK_STATES)
            this.set({ sink: supervisor.sink.name, state }, Number(state === supervisor.state));
      },
    });
  }

  begin(sink: string): void {
    for (const counter of [this.events, this.bytes, this.retries]) counter.inc({ sink }, 0);
  }

  forget(sink: string): void {
    for (const counter of [this.events, this.bytes, this.retries]) counter.remove({ sink });
  }

  /** It returns the number of events. */
  delivered(sink: string, delivery: Delivery): number {
    const events = eventCount(delivery);
    this.events.inc({ sink }, events);
    this.bytes.inc(
      { sink },
      delivery.messages.reduce((sum, message) => sum + (message.about === "entity" ? byteCount(message) : 0), 0),
    );
    return events;
  }

  retried(sink: string): void {
    this.retries.inc({ sink });
  }
}
