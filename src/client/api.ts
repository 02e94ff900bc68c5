/** What can be asked of a graph. A local graph and the HTTP client both provide it, with the same answers. */
import type { TypeCounts } from "../../feed/changes/counts.js";
import type { SchemaDifferences } from "../../feed/changes/schema-differences.js";
import { type ErrorCode, GraphfeedError, type Remedy } from "../../feed/errors.js";
import type { BaselineRequest, ExportRequest, Lines } from "../../feed/paging/baseline.js";
import type { CommitChangesRequest } from "../../feed/paging/commit-changes.js";
import type { BranchDiffRequest, BranchPair, DiffRequest, MergeBase } from "../../feed/paging/diff.js";
import type { HistoryRequest } from "../../feed/paging/history.js";
import type { PollRequest } from "../../feed/paging/poll.js";
import type { EntityKind } from "../../feed/source.js";
import type { Bytes } from "../../feed/values/text-lines.js";
import type { CommitChangesPage, CommitInfo, CommitsPage, DiffPage, FeedPage, Handshake } from "../../feed/wire.js";
import type { ErrorBody } from "./protocol.js";

export interface LoadProgress {
  readonly phase: "reading" | "writing";
  readonly type?: string;
  readonly records: number;
}

export interface LoadRequest {
  /** `append`, `merge` (the default), `overwrite` or `upsert`. */
  readonly mode?: string | undefined;
  readonly branch?: string | undefined;
  /** The branch to fork when `branch` does not exist. */
  readonly from?: string | undefined;
  /** For an overwrite: the most rows of any one type that it may delete, as a count or as a share such as `10%`. */
  readonly max_deletes?: string | undefined;
  readonly onProgress?: ((progress: LoadProgress) => void) | undefined;
}

export interface Loaded {
  readonly branch: string;
  readonly base_branch: string | null;
  readonly branch_created: boolean;
  readonly mode: string;
  readonly nodes: readonly { readonly name: string; readonly entities_loaded: number }[];
  readonly edges: Loaded["nodes"];
  readonly total_entities: number;
  readonly actor_id: string | null;
  /** Null when the input had no record. */
  readonly commit: CommitInfo | null;
  readonly embedding_generation: "unsupported" | null;
}

export interface Snapshot {
  readonly graph_branch: string;
  readonly graph_manifest_version: number;
  readonly internal_schema_version: number;
  readonly datasets: readonly {
    readonly entity_kind: EntityKind;
    readonly type_name: string;
    readonly dataset_path: string;
    readonly published_dataset_version: number;
    readonly native_dataset_branch: string | null;
    readonly entity_count: number;
    /** On a graph: whether the table at `dataset_path` holds these rows. */
    readonly promotion?: "promoted" | "pending" | "blocked";
    readonly blocked_reason?: string;
  }[];
}

export function typesOf({ datasets }: Snapshot): { kind: EntityKind; name: string }[] {
  return datasets.map(({ entity_kind, type_name }) => ({ kind: entity_kind, name: type_name }));
}

export interface Baseline {
  readonly records: Lines;
  /** Only once `records` has been read to its end. */
  handshake(): Handshake;
}

export interface CreateBranchRequest {
  readonly name: string;
  /** A branch, by default main; or instead a commit. */
  readonly from?: string | undefined;
  readonly from_commit?: string | undefined;
}

export interface BranchDeleted {
  readonly uri: string;
  readonly name: string;
  readonly actor_id: string | null;
}

export interface BranchCreated extends BranchDeleted {
  /** The branch or the commit that was named. */
  readonly from: string;
  readonly from_commit_id: string;
}

export interface MergeRequest extends BranchPair {
  readonly delete_branch?: boolean | undefined;
  readonly dry_run?: boolean | undefined;
  /** Makes a proposal, which moves no branch until it is published. */
  readonly as_commit?: boolean | undefined;
  /** Conflicts between entities show their three images. */
  readonly details?: boolean | undefined;
  /** With `details`: each image is a string of the feed's exact JSON, with vectors as digests. */
  readonly images_as_text?: boolean | undefined;
  /** With `dry_run`: count what the target would receive. */
  readonly summary?: boolean | undefined;
}

/** Only a dry run has schema differences, which are those that the target would receive. */
export interface Merged extends SchemaDifferences {
  readonly source: string;
  readonly target: string;
  readonly outcome: "already_up_to_date" | "fast_forward" | "merged";
  readonly commit: CommitInfo | null;
  readonly actor_id: string | null;
  readonly dry_run?: true;
  readonly summary?: readonly TypeCounts[];
  readonly branch_deleted?: boolean;
  readonly branch_delete_error_details?: ErrorBody;
}

export interface CommitsRequest extends HistoryRequest {
  readonly listing?: "history" | "unpublished" | "unattached" | undefined;
}

export interface MutateRequest {
  /** GQ text. */
  readonly query: string;
  readonly name?: string | undefined;
  /** The text of a JSON object, so that every digit is kept. */
  readonly params?: string | undefined;
  readonly branch?: string | undefined;
  /** The head that the branch must have. */
  readonly if_commit?: string | undefined;
}

export interface Written {
  readonly branch: string;
  readonly query_name: string;
  readonly affected_nodes: number;
  readonly affected_edges: number;
  readonly actor_id: string | null;
  /** Null when nothing matched. */
  readonly commit: CommitInfo | null;
  readonly outcome?: (Readonly<Record<string, string>> & { readonly kind: string }) | undefined;
}

export interface Read<Row = string> {
  readonly query_name: string;
  readonly target: { readonly branch: null; readonly snapshot: null };
  readonly row_count: number;
  readonly columns: readonly string[];
  readonly rows: readonly Row[];
  readonly page?: Pick<DiffPage, "from_commit_id" | "to_commit_id" | "base_commit_id" | "next_page_token">;
}

export interface SchemaRequest {
  readonly schema_source: string;
  /** A dropped property also leaves the current rows at once. History keeps it until cleanup. */
  readonly allow_data_loss?: boolean | undefined;
  readonly branch?: string | undefined;
}

export type PlanStep = Readonly<Record<string, unknown>> & { readonly kind: string };

export interface SchemaPlan {
  readonly supported: boolean;
  readonly steps: readonly PlanStep[];
}

export interface SchemaApplied extends SchemaPlan {
  readonly uri: string;
  /** False when there was nothing to do. */
  readonly applied: boolean;
  readonly step_count: number;
  readonly graph_manifest_version: number;
  readonly commit: CommitInfo | null;
}

export const SINK_STATES = [
  "starting",
  "snapshotting",
  "streaming",
  "retrying",
  "stopped",
  "paused",
  "standby",
  "idle",
] as const;

export type SinkState = (typeof SINK_STATES)[number];

export interface SinkError {
  readonly code: ErrorCode;
  readonly reason?: string;
  readonly remedy?: Remedy;
  readonly message: string;
  /** Microseconds since 1970 UTC. */
  readonly at: number;
}

export interface LagSample {
  /** Microseconds since 1970 UTC. */
  readonly at: number;
  readonly lag_commits: number;
  readonly lag_seconds: number;
}

/** What `sink verify` found, over all types. */
export interface SinkVerification {
  /** The destination was equal to the source, or has been repaired. */
  readonly ok: boolean;
  readonly repaired: boolean;
  readonly commit: string;
  /** Microseconds since 1970. */
  readonly at: number;
  readonly rows: number;
  readonly missing: number;
  readonly extra: number;
  readonly different: number;
}

export interface SinkStatus {
  readonly name: string;
  readonly source: string;
  readonly branch: string;
  /** The connector, such as `kafka`. */
  readonly output: string;
  /** Where it writes, for a person to read. It holds no secret. A server of an earlier release does not say. */
  readonly destination?: string;
  readonly state: SinkState;
  /** The `host:pid` that is at work on it. */
  readonly worker: string | null;
  /** Inside a snapshot, between two commits, or inside one. Null before the first run. */
  readonly phase: "snapshot" | "stream" | "commit" | null;
  /** The last commit that is delivered in full, or the one that a snapshot is of. */
  readonly commit_id: string | null;
  readonly head_commit_id: string | null;
  readonly lag_commits: number | null;
  readonly lag_seconds: number | null;
  readonly last_error: SinkError | null;
  /** Why some of the above is missing, or is only what a worker last reported. */
  readonly status_error: SinkError | null;
  /** For a sink that has been verified. */
  readonly last_verification?: SinkVerification;
  /** When it was asked for: the last hour as the server saw it, oldest first. */
  readonly lag_history?: readonly LagSample[];
}

/** What a merge into a sink's branch would send it, through its view. */
export interface SinkPreview extends Pick<SchemaDifferences, "schema"> {
  readonly summary: readonly TypeCounts[];
  /** The first few. */
  readonly changes: readonly string[];
}

/** The calls that change a graph, or that only make sense where it can be changed. */
export interface GraphWriter {
  load(jsonl: Bytes, request: LoadRequest): Promise<Loaded>;
  mutate(request: MutateRequest): Promise<Written>;
  planSchema(request: SchemaRequest): Promise<SchemaPlan>;
  applySchema(request: SchemaRequest): Promise<SchemaApplied>;
  createBranch(request: CreateBranchRequest): Promise<BranchCreated>;
  deleteBranch(name: string): Promise<BranchDeleted>;
  merge(request: MergeRequest): Promise<Merged>;
  publishCommit(id: string): Promise<CommitInfo>;
  /** A server does not say which branch the commit belonged to. */
  dropCommit(id: string): Promise<{ readonly branch: string } | undefined>;
}

export interface GraphApi {
  /** Absent for a source that can only be read. */
  readonly writer?: GraphWriter | undefined;
  query(request: MutateRequest): Promise<Read>;
  branches(): Promise<{ readonly branches: readonly string[] }>;
  mergeBase(request: BranchPair): Promise<MergeBase>;
  branchDiff(request: BranchDiffRequest): Promise<DiffPage>;
  export(request: ExportRequest): Promise<Lines>;
  snapshot(branch?: string): Promise<Snapshot>;
  schema(branch?: string): Promise<{ readonly schema_source: string }>;
  commits(request: CommitsRequest): Promise<CommitsPage>;
  commit(id: string): Promise<CommitInfo>;
  commitChanges(id: string, request: CommitChangesRequest): Promise<CommitChangesPage>;
  diff(request: DiffRequest): Promise<DiffPage>;
  poll(request: PollRequest, signal?: AbortSignal): Promise<FeedPage>;
  baseline(request: BaselineRequest): Promise<Baseline>;
}

export function writerOf<W>({ writer }: { readonly writer?: W | undefined }): W {
  if (writer !== undefined) return writer;
  throw new GraphfeedError("method_not_allowed", "a LanceDB table is read-only here; write to it with LanceDB");
}
