import type { BlockPage, ShownType, SnapshotPage, TypedPage } from "./blocks.js";
import type { DiffRequest } from "./paging/diff.js";
import type { FeedScope, PollRequest } from "./paging/poll.js";
import type { SnapshotRequest } from "./paging/snapshot.js";

export interface FeedRequest extends PollRequest {
  /** Each block must have its `version`, even if that costs a request. */
  readonly versions?: boolean | undefined;
}

/** What a subscriber reads: a source on its storage, or another server. Positions are opaque text. */
export interface Feed {
  /** The branch's newest commit, as an `until` for polls. Undefined where polls are better off without one. */
  head(branch?: string): Promise<string | undefined>;

  /** One page of commits. With `wait` it waits that long for a commit, or until the signal. */
  poll(request: FeedRequest, signal?: AbortSignal): Promise<TypedPage>;

  /**
   * One page of the rows at the head. If the snapshot that `page_token` belongs to cannot be continued, this is the
   * first page of a new one, which shows in its block's `continues`.
   */
  snapshot(request: SnapshotRequest): Promise<SnapshotPage>;

  /** One page of the net change between two points, as a block of the later one. */
  diff(request: DiffRequest): Promise<BlockPage>;

  /** For a feed that reads its source itself: the types that a view takes at a commit, or else at the head. */
  typesIn?(request: FeedScope, commitId?: string): Promise<ShownType[]>;

  /** For a feed with a kept copy: keeps a block's cursor usable. The cursor at a page's end is kept anyway. */
  hold?(branch: string | undefined, cursor: string): Promise<void>;

  /** The subscriber has stored this cursor durably, and needs nothing before it. */
  release?(cursor: string): Promise<void>;

  /** Ends the requests that are still open. */
  close?(): void;
}
