import { typedIfTransient } from "../../connectors/objects/transient.js";
import { badRequest, hasCode } from "../../feed/errors.js";
import {
  baseline,
  type BaselineRequest,
  exportRecords,
  type ExportRequest,
  type Lines,
} from "../../feed/paging/baseline.js";
import { commitChanges, type CommitChangesRequest } from "../../feed/paging/commit-changes.js";
import {
  branchDiff,
  type BranchDiffRequest,
  branchMergeBase,
  type BranchPair,
  diff,
  type DiffRequest,
  type MergeBase,
} from "../../feed/paging/diff.js";
import { findCommit, history } from "../../feed/paging/history.js";
import { type FeedScope, pollJson, type PollRequest } from "../../feed/paging/poll.js";
import type { Head, Source } from "../../feed/source.js";
import {
  type CommitChangesPage,
  type CommitInfo,
  commitInfo,
  type CommitsPage,
  type DiffPage,
  type FeedPage,
  MAIN,
} from "../../feed/wire.js";
import type {
  Baseline,
  CommitsRequest,
  GraphApi,
  GraphWriter,
  Loaded,
  LoadRequest,
  MutateRequest,
  Read,
  Snapshot,
} from "../client/api.js";
import { GraphStore } from "../graph/store/graph-store.js";
import { type Action, type Caller, demand, owner } from "../policy/caller.js";
import { LiveFeed, type StreamRequest } from "../push/live-feed.js";
import type { InTurn } from "../push/shared-pages.js";
import { SourceFeed } from "./source-feed.js";
import { readStatement } from "./statements.js";

/** What a graph that is opened on its storage can do beyond what a server's client can. */
export interface LocalWriter extends GraphWriter {
  readonly store: GraphStore;
  /** Records may spread over lines and have extra keys. */
  loadLenient(text: string, request: LoadRequest): Promise<Loaded>;
}

export interface BranchDetail {
  readonly name: string;
  readonly head: CommitInfo;
  readonly from_commit_id: string | undefined;
  /** The time of the head, in microseconds since 1970. */
  readonly updated_at: number;
}

type Defaults = Pick<FeedScope, "schema_changes" | "on_gap">;

/**
 * A source opened directly on its storage. Every route, command and statement is a wrapper of one of these calls, and
 * each call checks its caller's permission itself.
 */
export abstract class SourceApi<S extends Source = Source> implements GraphApi {
  readonly writer: LocalWriter | undefined;

  protected constructor(
    readonly source: S,
    readonly uri: string,
    protected readonly defaults: Defaults,
    protected readonly caller: Caller = owner(),
  ) {}

  /** The same source, for another caller. */
  abstract for(caller: Caller): SourceApi<S>;
  abstract branches(): Promise<{ readonly branches: readonly string[] }>;
  abstract snapshot(branch?: string): Promise<Snapshot>;
  abstract schema(branch?: string): Promise<{ readonly schema_source: string }>;

  /** The same source in typed blocks, for the same caller. */
  get feed(): SourceFeed {
    return new SourceFeed(this.source, this.caller, (request) => this.withDefaults(request));
  }

  /** A branch that the caller may not read has no details, and one that is deleted meanwhile is left out. */
  async detailedBranches(): Promise<{ branches: string[]; details: BranchDetail[] }> {
    const branches = new Set((await this.branches()).branches);
    const details: BranchDetail[] = [];
    for (const name of branches) {
      if (!this.mayRead(name)) continue;
      try {
        const head = await this.source.head(name);
        const [info, from_commit_id] = [commitInfo(head.commit), name === MAIN ? undefined : await this.startOf(head)];
        details.push({ name, head: info, from_commit_id, updated_at: info.created_at });
      } catch (error) {
        if (!hasCode(error, "not_found")) throw error;
        branches.delete(name);
      }
    }
    return { branches: [...branches], details };
  }

  query(request: MutateRequest): Promise<Read> {
    return readStatement(this, request);
  }

  async export(request: ExportRequest): Promise<Lines> {
    this.demand("export", request.branch ?? MAIN);
    return exportRecords(this.source, request);
  }

  async commits(request: CommitsRequest): Promise<CommitsPage> {
    const { branch = MAIN, listing = "history" } = request;
    this.demand("read", branch);
    if (listing === "history") return history(this.source, request);
    if ((request.type ?? request.id ?? request.until) !== undefined)
      throw badRequest(`until, type and id can filter only published commits, not ${listing} commits`);
    const head_commit_id = (await this.source.head(branch)).commit.id;
    return { commits: await this.drafts(branch, listing), head_commit_id };
  }

  async commit(id: string): Promise<CommitInfo> {
    this.demand("read");
    return commitInfo(await findCommit(this.source, id));
  }

  commitChanges(id: string, request: CommitChangesRequest): Promise<CommitChangesPage> {
    return commitChanges(this.source, id, this.withDefaults(request), (branch) => this.mayRead(branch));
  }

  diff(request: DiffRequest): Promise<DiffPage> {
    return diff(this.source, this.withDefaults(request), (branch) => this.mayRead(branch));
  }

  async branchDiff(request: BranchDiffRequest): Promise<DiffPage> {
    this.demandBoth(request);
    return branchDiff(this.source, this.withDefaults(request));
  }

  async mergeBase(request: BranchPair): Promise<MergeBase> {
    this.demandBoth(request);
    return branchMergeBase(this.source, request);
  }

  /** The signal ends a wait early. */
  async poll(request: PollRequest, signal?: AbortSignal, inTurn?: InTurn): Promise<FeedPage> {
    try {
      if (request.wait === undefined) return (await this.pollNow(request)).page;
      this.demand("read", request.branch ?? MAIN);
      return await LiveFeed.of(this.source).longPoll(this.withDefaults(request), signal, inTurn);
    } catch (error) {
      throw typedIfTransient(error);
    }
  }

  /** Without a wait, and with the head that it saw. */
  async pollNow(request: PollRequest): Promise<{ page: FeedPage; head: Head }> {
    this.demand("read", request.branch ?? MAIN);
    return pollJson(this.source, this.withDefaults(request));
  }

  stream(request: StreamRequest, signal: AbortSignal, inTurn?: InTurn): AsyncIterableIterator<FeedPage, void> {
    const check = (): void => this.demand("read", request.branch ?? MAIN);
    return LiveFeed.of(this.source).stream(this.withDefaults(request), signal, check, inTurn);
  }

  async baseline(request: BaselineRequest): Promise<Baseline> {
    this.demand("export", request.branch ?? MAIN);
    const { records, handshake } = await baseline(this.source, request);
    return { records, handshake: () => handshake };
  }

  withDefaults<R extends Defaults>(request: R): R {
    const { schema_changes = this.defaults.schema_changes, on_gap = this.defaults.on_gap } = request;
    // A spread that gains members is many times slower.
    return Object.assign({}, request, { schema_changes, on_gap });
  }

  protected drafts(..._of: [branch: string, kind: "unpublished" | "unattached"]): Promise<CommitInfo[]> {
    return Promise.resolve([]);
  }

  /** The commit that a branch was started at, if the source knows it. */
  protected startOf(..._of: [head: Head]): Promise<string | undefined> {
    return Promise.resolve(undefined);
  }

  protected demand(action: Action, branch?: string): void {
    demand(this.caller, action, branch);
  }

  protected demandBoth({ source, target = MAIN }: BranchPair): void {
    for (const branch of [source, target]) this.demand("read", branch);
  }

  mayRead(branch: string): boolean {
    return this.caller.allows("read", branch);
  }
}
