import { typedIfTransient } from "../../connectors/objects/transient.js";
import type { BlockPage, ShownType, SnapshotPage, TypedPage } from "../../feed/blocks.js";
import type { Feed } from "../../feed/feed.js";
import { commitBlock, type CommitChangesRequest } from "../../feed/paging/commit-changes.js";
import { diffBlock, type DiffRequest } from "../../feed/paging/diff.js";
import { TYPED_PAGES } from "../../feed/paging/page-formats.js";
import { COMMITS_PER_POLL, type FeedScope, type Horizon, poll, type PollRequest } from "../../feed/paging/poll.js";
import { holdCommit, tokenCommit } from "../../feed/paging/position.js";
import { snapshotPage, type SnapshotRequest } from "../../feed/paging/snapshot.js";
import { tokenPoints } from "../../feed/paging/token.js";
import type { Head, Source } from "../../feed/source.js";
import { Filter } from "../../feed/view/filter.js";
import { typesAt } from "../../feed/view/view.js";
import { MAIN } from "../../feed/wire.js";
import { type Caller, demand } from "../policy/caller.js";
import { AT_ONCE, LiveFeed } from "../push/live-feed.js";

/** On S3, looking up the head takes more requests than reading a page of packed commits. */
const PAGES_PER_HEAD = 16;
const PLACE = ["branch", "cursor", "until"] as const;

/** Where a reader stands that is many commits from its `until`, and how many pages it has had since the head was read. */
interface Backlog {
  readonly branch: string | undefined;
  readonly cursor: string | undefined;
  readonly until: string;
  readonly horizon: Horizon;
  readonly pages: number;
}

/** The feed of a source that is opened on its storage. Each call checks its caller's permission. */
export class SourceFeed implements Feed {
  private backlog: Backlog | undefined;

  constructor(
    private readonly source: Source,
    private readonly caller: Caller,
    private readonly withDefaults: <R extends FeedScope>(request: R) => R,
    private readonly format = TYPED_PAGES,
  ) {}

  /** The same feed, in pages that each fit one Arrow stream. */
  get inOneShape(): SourceFeed {
    return new SourceFeed(this.source, this.caller, this.withDefaults, { ...this.format, oneShape: true });
  }

  async head(branch = MAIN): Promise<string> {
    demand(this.caller, "read", branch);
    return (await this.source.head(branch)).commit.id;
  }

  async poll(request: PollRequest, signal?: AbortSignal, inTurn = AT_ONCE): Promise<TypedPage> {
    demand(this.caller, "read", request.branch ?? MAIN);
    const read = async (next: PollRequest): Promise<{ page: TypedPage; head: Head }> => {
      const { backlog } = this;
      const goesOn = backlog !== undefined && PLACE.every((field) => backlog[field] === next[field]);
      const known = goesOn && backlog.pages < PAGES_PER_HEAD ? backlog : undefined;
      this.backlog = undefined;
      const { horizon, ...page } = await inTurn(() => poll(this.source, next, this.format, known?.horizon));
      const isFarBehind = page.caught_up === false && page.blocks.length === COMMITS_PER_POLL;
      if (isFarBehind && next.until !== undefined && this.source.hasFixedCommits === true)
        this.backlog = {
          branch: next.branch,
          cursor: page.cursor,
          until: next.until,
          horizon,
          pages: (known?.pages ?? 0) + 1,
        };
      return { page, head: horizon.head };
    };
    try {
      return await LiveFeed.of(this.source).waitForBlock(this.withDefaults(request), signal, read);
    } catch (error) {
      throw typedIfTransient(error);
    }
  }

  async snapshot(request: SnapshotRequest): Promise<SnapshotPage> {
    demand(this.caller, "export", request.branch ?? MAIN);
    return snapshotPage(this.source, request);
  }

  diff(request: DiffRequest): Promise<BlockPage> {
    return diffBlock(this.source, this.withDefaults(request), this.format, this.mayRead);
  }

  commitChanges(id: string, request: CommitChangesRequest): Promise<BlockPage> {
    return commitBlock(this.source, id, this.withDefaults(request), this.format, this.mayRead);
  }

  /** The types that a view takes, at a commit that the caller has read or else at a branch's head. */
  async typesIn(request: FeedScope, commitId?: string): Promise<ShownType[]> {
    const { branch = MAIN } = request;
    if (commitId === undefined) demand(this.caller, "read", branch);
    const commit =
      commitId === undefined ? (await this.source.head(branch)).commit : await this.source.commit(commitId);
    return commit === undefined ? [] : typesAt(commit, new Filter(request));
  }

  async hold(branch: string | undefined, cursor: string): Promise<void> {
    const { source } = this;
    const { commit } = await source.head(branch ?? MAIN);
    await holdCommit(source, await tokenCommit(source, commit, tokenPoints(cursor).at));
  }

  async release(cursor: string): Promise<void> {
    await this.source.release?.(tokenPoints(cursor).at.depth);
  }

  private readonly mayRead = (branch: string): boolean => this.caller.allows("read", branch);
}
