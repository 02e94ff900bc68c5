/** The last hour of a sink's lag, in this process's memory. */
import { pause } from "../../feed/backoff.js";
import type { LagSample, SinkStatus } from "../client/api.js";
import type { ConfiguredSink } from "./configured-sink.js";
import { reportedLag } from "./sink-status.js";

const SAMPLE_MS = 10_000;
const KEPT = 360;

type Lag = Partial<Pick<SinkStatus, "lag_commits" | "lag_seconds">>;

export class LagHistory {
  private readonly samples: LagSample[] = [];

  /** A lag that is not known leaves a hole. */
  add(lag: Lag): void {
    this.samples.push(...sampleOf(lag));
    if (this.samples.length > KEPT) this.samples.shift();
  }

  /** Oldest first, ending with the present. */
  upTo(present: Lag): LagSample[] {
    const now = sampleOf(present);
    const oldest = (Date.now() - KEPT * SAMPLE_MS) * 1000;
    return [...this.samples.filter(({ at }) => at >= oldest), ...now];
  }

  /** Nobody has asked for these samples yet, so they rest on the workers' reports and never connect to an output. */
  async record(sink: ConfiguredSink, stop: AbortSignal): Promise<void> {
    while (!stop.aborted) {
      this.add(await reportedLag(sink).catch(() => ({})));
      await pause(SAMPLE_MS, stop);
    }
  }
}

function sampleOf({ lag_commits, lag_seconds }: Lag): LagSample[] {
  if (typeof lag_commits !== "number" || typeof lag_seconds !== "number") return [];
  return [{ at: Date.now() * 1000, lag_commits, lag_seconds }];
}
