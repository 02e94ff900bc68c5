import type { VNode } from "preact";
import type { LagSample } from "../../client/api.js";
import { duration, figure } from "../parts/figures.js";

const [WIDTH, HEIGHT] = [600, 100];
const SHORTEST_SPAN = 60e6;
/** Samples that are further apart have a time between them of which nothing is known. */
const LONGEST_STEP = 35e6;

interface Props {
  readonly title: string;
  readonly samples: readonly LagSample[];
  readonly measure: "lag_commits" | "lag_seconds";
}

export function LagChart({ title, samples, measure }: Props): VNode {
  const end = samples.at(-1)?.at ?? 0;
  const span = Math.max(SHORTEST_SPAN, end - (samples[0]?.at ?? 0));
  const peak = Math.max(0, ...samples.map((sample) => sample[measure]));
  const words = measure === "lag_commits" ? figure : duration;
  const runs: LagSample[][] = [];
  for (const sample of samples) {
    const run = runs.at(-1);
    if (run !== undefined && sample.at - (run.at(-1)?.at ?? 0) <= LONGEST_STEP) run.push(sample);
    else runs.push([sample]);
  }
  const x = (sample: LagSample | undefined): string => (WIDTH * (1 - (end - (sample?.at ?? end)) / span)).toFixed(1);
  const point = (sample: LagSample): string =>
    `${x(sample)} ${(HEIGHT * (1 - sample[measure] / (peak || 1))).toFixed(1)}`;
  const points = (run: readonly LagSample[]): string => run.map(point).join("L");
  const summary = `${title}: at most ${words(peak)} in the last ${duration(span / 1e6)}`;
  return (
    <figure class="chart">
      <figcaption>
        <span>{title}</span>
        {samples.length > 0 && <span>peak {words(peak)}</span>}
      </figcaption>
      {samples.length === 0 ? (
        <p class="plot muted">No lag is known until the sink has a position.</p>
      ) : (
        <>
          <svg
            class="plot"
            viewBox={`0 0 ${WIDTH} ${HEIGHT}`}
            preserveAspectRatio="none"
            role="img"
            aria-label={summary}
          >
            <path class="area" d={runs.map((run) => `M${x(run[0])} ${HEIGHT}L${points(run)}V${HEIGHT}Z`).join("")} />
            <path class="line" d={runs.map((run) => `M${points(run)}h0`).join("")} />
          </svg>
          <div class="axis" aria-hidden="true">
            <span>{duration(span / 1e6)} ago</span>
            <span>now</span>
          </div>
        </>
      )}
    </figure>
  );
}
