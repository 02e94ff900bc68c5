import { decodeTime } from "ulid";
import { commitAt, retainedDepths } from "../../feed/lineage/chain.js";
import { tokenPoints } from "../../feed/paging/token.js";
import type { Head, Source } from "../../feed/source.js";
import type { Checkpoint } from "./checkpoint.js";

export interface Lag {
  /** The last commit that is delivered in full, or the one that a snapshot is of. */
  readonly commitId: string | undefined;
  /** An unfinished snapshot counts as one. */
  readonly commits: number;
  /** The age of the oldest commit that is not delivered, or of an unfinished snapshot. */
  readonly seconds: number;
}

/** Undefined for a checkpoint from beyond the head, which belongs to another history. */
export async function lagOf(source: Source, { commit: tip }: Head, checkpoint: Checkpoint): Promise<Lag | undefined> {
  const since = (milliseconds: number): number => Math.max(0, Math.round(Date.now() - milliseconds) / 1000);
  if (checkpoint.phase === "snapshot") {
    const at = checkpoint.page_token === undefined ? undefined : tokenPoints(checkpoint.page_token).at;
    const commits = Math.max(0, tip.depth - (at ?? tip).depth) + 1;
    return { commitId: at?.id, commits, seconds: since(decodeTime(checkpoint.snapshot)) };
  }
  const { at, from } = tokenPoints(checkpoint.phase === "stream" ? checkpoint.cursor : checkpoint.page_token);
  if (at.depth > tip.depth) return undefined;
  const done = checkpoint.phase === "stream" ? at : (from ?? (await commitAt(source, tip, at.depth - 1)));
  const lag = { commitId: done.id, commits: tip.depth - done.depth, seconds: 0 };
  if (lag.commits === 0) return lag;
  for await (const depth of retainedDepths(source, tip, done.depth + 1, 1)) {
    const { gone, time } = await commitAt(source, tip, depth);
    if (gone !== true) return { ...lag, seconds: since(time / 1000) };
  }
  return lag;
}
