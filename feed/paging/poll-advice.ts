/** How a feed can go on after a refusal. Diffs and exports meet the same refusals, and a baseline is of no use to them. */
import { GraphfeedError } from "../errors.js";

const BASELINE = { action: "baseline" } as const;

/** Where the reader stood when the poll met the refusal, as far as the poll had found out. */
export interface Standing {
  readonly cursor?: string;
  /** The reader has not asked for coalescing, and it would get past a gap here. */
  readonly mayCoalesce?: boolean;
  /** A baseline would be refused, until a person chooses another key. */
  readonly lacksKey?: boolean | undefined;
}

export function withAdvice(error: unknown, standing: Standing): unknown {
  if (!(error instanceof GraphfeedError) || error.details.remedy !== undefined) return error;
  const advice = baselineAdvice(error, standing);
  if (advice === undefined) return error;
  const { code, message, details, cause } = error;
  const { cursor, lacksKey = false } = standing;
  const gap = details.change_feed_gap;
  const more = {
    ...(gap !== undefined && cursor !== undefined && { change_feed_gap: { ...gap, cursor } }),
    ...(!lacksKey && { remedy: BASELINE }),
  };
  const caveat = lacksKey
    ? ". The newest version lacks the key column, so first choose another key with --key (key in a configuration)"
    : "";
  return new GraphfeedError(code, message + advice + caveat, { ...details, ...more }, { cause });
}

/** What the message gains. Undefined where a baseline does not help. */
function baselineAdvice({ details }: GraphfeedError, { mayCoalesce, lacksKey }: Standing): string | undefined {
  if (details.reason === "cursor_rejected") return "";
  if (details.change_diff_refusal !== undefined) return ". Take a new baseline to continue";
  if (details.change_feed_gap === undefined) return undefined;
  const coalescing = ", or get the net change across the gap with on_gap=coalesce (--on-gap coalesce)";
  return `. Take a new baseline and resume from its cursor${mayCoalesce === true && lacksKey !== true ? coalescing : ""}`;
}
