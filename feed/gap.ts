/** How data that is gone for good reaches a reader. */
import { GraphfeedError } from "./errors.js";
import { Unretained } from "./source.js";

/** Any other error stays as it is. */
export function asGap(error: unknown, commitId: string): unknown {
  return error instanceof Unretained ? gapAt(commitId, error) : error;
}

export function gapAt(commitId: string, cause?: Unretained): GraphfeedError {
  return new GraphfeedError(
    "change_feed_gap",
    `commit ${commitId} can no longer be read, because data that it needs was removed. ` +
      "Take a new baseline and resume from its cursor, or pass the gap in one block with on_gap=coalesce (--on-gap coalesce), which needs the commit before it",
    { change_feed_gap: { first_unreadable_commit_id: commitId } },
    { cause },
  );
}
