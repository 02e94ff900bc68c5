/** How data that is gone for good reaches a reader. */
import { GraphfeedError } from "./errors.js";
import { Unretained } from "./source.js";

/** Any other error stays as it is. */
export function asGap(error: unknown, commitId: string): unknown {
  return error instanceof Unretained ? gapAt(commitId, error) : error;
}

/** It gives no advice, since only a feed can go on from a gap, and only a poll knows how. */
export function gapAt(commitId: string, cause?: Unretained): GraphfeedError {
  return new GraphfeedError(
    "change_feed_gap",
    `commit ${commitId} can no longer be read, because data that it needs was removed`,
    { reason: "gap", change_feed_gap: { first_unreadable_commit_id: commitId } },
    { cause },
  );
}
