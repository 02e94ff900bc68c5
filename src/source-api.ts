import {
  baseline,
  type BaselineRequest,
  exportRecords,
  type ExportRequest,
  type Lines,
} from "../feed/paging/baseline.js";
import { commitChanges, type CommitChangesRequest } from "../feed/paging/commit-changes.js";
import {
  branchDiff,
  type BranchDiffRequest,
  branchMergeBase,
  type BranchPair,
  diff,
  type DiffRequest,
  type MergeBase,
} from "../feed/paging/diff.js";
import { findCommit, history, type HistoryRequest } from "../feed/paging/history.js";
import { feedPage, type FeedScope, poll, type PollRequest } from "../feed/paging/poll.js";
import type { Source } from "../feed/source.js";
import type { Bytes } from "../feed/values/text-lines.js";
import {
  type CommitChangesPage,
  type CommitInfo,
  commitInfo,
  type CommitsPage,
  type DiffPage,
  type FeedPage,
} from "../feed/wire.js";
import type {
  Baseline,
  BranchCreated,
  BranchDeleted,
  CreateBranchRequest,
  GraphApi,
  Loaded,
  LoadRequest,
  Merged,
  MergeRequest,
  Snapshot,
} from "./client/api.js";

type Defaults = Pick<FeedScope, "schema_changes" | "on_gap">;

/** A source opened directly on its storage. Every route and command is a wrapper of one of these calls. */
export abstract class SourceApi<S extends Source = Source> implements GraphApi {
  protected constructor(
    readonly source: S,
    private readonly defaults: Defaults = {},
  ) {}

  abstract load(jsonl: Bytes, request: LoadRequest): Promise<Loaded>;
  abstract branches(): Promise<{ readonly branches: readonly string[] }>;
  abstract createBranch(request: CreateBranchRequest): Promise<BranchCreated>;
  abstract deleteBranch(name: string): Promise<BranchDeleted>;
  abstract merge(request: MergeRequest): Promise<Merged>;
  abstract snapshot(branch?: string): Promise<Snapshot>;
  abstract schema(): Promise<{ readonly schema_source: string }>;

  export(request: ExportRequest): Promise<Lines> {
    return exportRecords(this.source, request);
  }

  commits(request: HistoryRequest): Promise<CommitsPage> {
    return history(this.source, request);
  }

  async commit(id: string): Promise<CommitInfo> {
    return commitInfo(await findCommit(this.source, id));
  }

  commitChanges(id: string, request: CommitChangesRequest): Promise<CommitChangesPage> {
    return commitChanges(this.source, id, this.withDefaults(request));
  }

  diff(request: DiffRequest): Promise<DiffPage> {
    return diff(this.source, this.withDefaults(request));
  }

  branchDiff(request: BranchDiffRequest): Promise<DiffPage> {
    return branchDiff(this.source, this.withDefaults(request));
  }

  mergeBase(request: BranchPair): Promise<MergeBase> {
    return branchMergeBase(this.source, request);
  }

  async poll(request: PollRequest): Promise<FeedPage> {
    return feedPage(await poll(this.source, this.withDefaults(request)));
  }

  async baseline(request: BaselineRequest): Promise<Baseline> {
    const { records, handshake } = await baseline(this.source, request);
    return { records, handshake: () => handshake };
  }

  withDefaults<R extends Defaults>(request: R): R {
    const { schema_changes = this.defaults.schema_changes, on_gap = this.defaults.on_gap } = request;
    return { ...request, schema_changes, on_gap };
  }
}
