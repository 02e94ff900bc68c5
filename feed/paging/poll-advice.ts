/** How a feed can go on after a refusal. Diffs and exports meet the same refusals, and a baseline is of no use to them. */
import { type ErrorDetails, GraphfeedError } from "../errors.js";

const BASELINE = { action: "baseline" } as const;

/** Where the reader stood when the poll met the refusal. */
export interface Standing {
  readonly cursor: string;
  /** The reader has not asked for coalescing, and it would get past a gap here. */
  readonly mayCoalesce: boolean;
}

export function withAdvice(error: unknown, standing?: Standing): unknown {
  if (!(error instanceof GraphfeedError) || error.details.remedy !== undefined) return error;
  const { code, message, details, cause } = error;
  const advised = (advice: string, more?: ErrorDetails): GraphfeedError =>
    new GraphfeedError(code, message + advice, { ...details, ...more, remedy: BASELINE }, { cause });
  if (details.reason === "cursor_rejected") return advised("");
  if (details.change_diff_refusal !== undefined) return advised(". Take a new baseline to go on");
  if (details.change_feed_gap === undefined) return error;
  const coalescing = ", or pass the gap in one block with on_gap=coalesce (--on-gap coalesce)";
  return advised(
    `. Take a new baseline and resume from its cursor${standing?.mayCoalesce === true ? coalescing : ""}`,
    standing && { change_feed_gap: { ...details.change_feed_gap, cursor: standing.cursor } },
  );
}
