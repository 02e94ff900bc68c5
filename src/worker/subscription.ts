import type { MessageEncoder } from "../../feed/encode/events.js";
import { badRequest } from "../../feed/errors.js";
import type { Feed, FeedRequest } from "../../feed/feed.js";
import { unknownType } from "../../feed/paging/baseline.js";
import type { FeedScope } from "../../feed/paging/poll.js";
import type { RecordFormat } from "../../feed/replay/record-format.js";
import type { TypeName } from "../../feed/replay/replay.js";
import type { EntityType } from "../../feed/source.js";
import type { MaskRequest } from "../../feed/view/filter.js";
import type { Checkpoint } from "./checkpoint.js";

/** What one sink reads, and how that becomes messages. */
export interface Subscription {
  readonly feed: Feed;
  readonly positions: Positions;
  readonly scope: FeedScope & MaskRequest & Pick<FeedRequest, "versions">;
  /** `snapshot`, or a feed's `start`. It counts only on the first run. */
  readonly start: string;
  /** The default is graphfeed's own events. */
  readonly encoder?: MessageEncoder | undefined;
  /** For a sink that is to replay to its source: what reads its events. One that leaves out an op cannot. */
  readonly format?: RecordFormat | undefined;
  /** An event that is too large may be replaced by a reference. */
  readonly hasReferences?: boolean;
  /** The source's types at its head. */
  readonly types?: () => Promise<TypeName[]>;
  /** A commit with more event text than this is split between deliveries. */
  readonly splitBytes?: number | undefined;
  /** The least that the first delivery holds, if the feed has as many. */
  readonly resumedEvents?: number | undefined;
  /** For an output that has proved slow: the most changes that a delivery may hold now. */
  readonly maxChanges?: (() => number) | undefined;
  readonly maxEventBytes?: number | undefined;
  readonly snapshotsOnGap?: boolean;
  readonly keepsCopy?: boolean;
  /** A commit that was due cannot be read, whether that stops the sink or is passed. */
  readonly onGap?: () => void;
  /** That many more changes or snapshot rows have been read. */
  readonly onRead?: ((count: number) => void) | undefined;
}

/** Relates checkpoints to a source's history. */
export interface Positions {
  /** Its cursors do not tell their commit, so a checkpoint has to. */
  readonly namesCommits: boolean;
  /** Where a sink starts. `former` is the checkpoint that this one replaces, sound or not. */
  first(scope: FeedScope, start: string, former?: string): Promise<Checkpoint>;
  /** Throws if a snapshot would be refused, where `first` cannot tell. A working checkpoint is not given up for one. */
  requireSnapshot?(scope: FeedScope): Promise<void>;
  /** Throws what a delivery from the checkpoint would throw if that is not of this source, branch and filter. */
  requireResumable(scope: FeedScope, checkpoint: Checkpoint): Promise<void>;
  /** Whether a snapshot can be of an earlier commit than the head. */
  readsAnyCommit(branch: string | undefined): Promise<boolean>;
  head(branch: string): Promise<BranchHead>;
  canStartAfter(branch: string, commitId: string): Promise<boolean>;
  /** A `start` that skips nothing that the branch has gained since main was at this commit. */
  startSince(branch: string, mainCommitId: string): Promise<string>;
}

export interface BranchHead {
  readonly commitId: string;
  /** Undefined for a checkpoint from beyond this head, which belongs to another history. */
  lagOf(checkpoint: Checkpoint): Promise<Lag | undefined>;
}

export interface Lag {
  /** The last commit that is delivered in full, or the one that a snapshot is of. */
  readonly commitId: string | undefined;
  /** An unfinished snapshot counts as one. */
  readonly commits: number;
  /** The age of the oldest commit that is not delivered, or of an unfinished snapshot. */
  readonly seconds: number;
}

export function secondsSince(milliseconds: number): number {
  return Math.max(0, Math.round(Date.now() - milliseconds) / 1000);
}

/** A mistyped name would make a sink that runs and delivers nothing. */
export function requireKnownTypes(scope: FeedScope, types: readonly Pick<EntityType, "kind" | "name">[]): void {
  const unknown = unknownType(scope.type, types);
  if (unknown !== undefined) throw badRequest(`the source has no type ${unknown}`);
}
