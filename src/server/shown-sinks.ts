/** The sinks whose status a server shows, each with the history of its lag. */
import { splitId } from "../client/protocol.js";
import { ConfiguredSink } from "../worker/configured-sink.js";
import { LagHistory } from "../worker/lag-history.js";

/** How soon the histories follow a reload when no request comes. */
const FOLLOW_MS = 10_000;

interface ShownSink {
  readonly sink: ConfiguredSink;
  /** The sink itself, or that of the whole database for a table's sink. */
  readonly configured: ConfiguredSink;
  readonly history: LagHistory;
  readonly recording: AbortController;
}

export class ShownSinks {
  private readonly byName = new Map<string, ShownSink>();
  /** Undefined unless the histories are being recorded. */
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly configured: () => readonly ConfiguredSink[]) {}

  start(): void {
    this.timer = setInterval(() => this.follow(), FOLLOW_MS);
    this.follow();
  }

  close(): void {
    clearInterval(this.timer);
    this.timer = undefined;
    for (const { recording } of this.byName.values()) recording.abort();
  }

  /** The sinks of a database's table are known from the first request about it. */
  of(id: string): ShownSink[] {
    this.follow();
    const [source, table] = splitId(id);
    for (const whole of this.configured()) {
      const { deployment, name, config } = whole;
      if (table === undefined || config.source !== source || config.type?.includes(table) === false) continue;
      if (whole.isOfDatabase) this.add(new ConfiguredSink(deployment, name, table), whole);
    }
    return [...this.byName.values()].filter(({ sink }) => sink.config.source === id);
  }

  private follow(): void {
    const present = this.configured();
    for (const [name, { configured, recording }] of this.byName) {
      if (present.includes(configured)) continue;
      recording.abort();
      this.byName.delete(name);
    }
    for (const sink of present) if (!sink.isOfDatabase) this.add(sink, sink);
  }

  private add(sink: ConfiguredSink, configured: ConfiguredSink): void {
    if (this.byName.has(sink.name)) return;
    const [history, recording] = [new LagHistory(), new AbortController()];
    this.byName.set(sink.name, { sink, configured, history, recording });
    if (this.timer !== undefined) void history.record(sink, recording.signal);
  }
}
