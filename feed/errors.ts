/** The one family of errors. HTTP statuses and exit codes are both derived from `code`. */

export type ErrorCode =
  | "bad_request"
  | "api_contract_mismatch"
  | "unauthorized"
  | "forbidden"
  | "not_found"
  | "method_not_allowed"
  | "unsupported_media_type"
  | "conflict"
  | "change_feed_gap"
  | "branch_start_refusal"
  | "unattached_cannot_publish"
  | "precondition_failed"
  | "actor_mismatch"
  | "payload_too_large"
  | "service_unavailable"
  | "internal"
  | "outcome_unknown";

/** One entity's images in a merge, when details were asked for. Null where the entity is absent. */
export interface MergeImages {
  readonly base?: unknown;
  readonly source?: unknown;
  readonly target?: unknown;
}

export interface MergeEntity extends MergeImages {
  readonly entity_kind: "node" | "edge";
  readonly type_name: string;
  readonly entity_id: string;
}

export interface MergeConflict extends MergeEntity {
  readonly kind:
    | "divergent_insert"
    | "divergent_update"
    | "delete_vs_update"
    | "orphan_edge"
    | "unique_violation"
    | "cardinality_violation"
    | "value_constraint_violation";
  readonly message: string;
  /** With details: the row that has the same unique value, the node that was deleted, or the edges that break `@card`. */
  readonly clashes_with?: readonly MergeEntity[];
}

/** What gets past an error. Each surface turns it into its own advice, such as a command to run. */
export type Remedy =
  /** Try the same again: later, or once the cause is fixed. */
  | { readonly action: "retry" }
  /** Take a new baseline, and go on from its cursor. */
  | { readonly action: "baseline" }
  /** Try again with this option, which is named as in a query or a configuration file. */
  | { readonly action: "set_option"; readonly option: string; readonly value: string }
  /** Install a newer graphfeed. */
  | { readonly action: "upgrade" }
  /** Put damaged files back from a backup. */
  | { readonly action: "restore" };

/** What a program can act on, spelled as in HTTP error bodies. */
export interface ErrorDetails {
  /** The cause, where `code` alone does not tell it. Programs compare this, and never a message's words. */
  reason?: string;
  /** Absent where only a person can decide what to do. */
  remedy?: Remedy;
  /** On a refusal of `/readyz`, where Omnigraph's clients look for it. */
  ready?: false;
  /** The place in a schema, data or configuration file. Lines and columns count from 1. */
  input_error?: { line: number; column?: number; type_name?: string; property?: string };
  /** What is wrong with a load's record: the message without its line. */
  record_problem?: string;
  /** The record at `input_error` has the id of an earlier one. */
  repeated_id?: { id: string; first_line: number };
  /** Where the name could also have been a commit's, `newest_commit_id` is main's. */
  missing_branch?: { name: string; newest_commit_id?: string };
  key_conflict?: { entity_kind: "node" | "edge"; type_name: string; entity_id: string };
  read_set_conflict?: { member: string; expected: string | null; actual: string | null };
  change_diff_refusal?: {
    reason: "parentless_commit" | "schema_boundary";
    graph_commit_id: string;
    type_name?: string;
  };
  change_feed_gap?: { first_unreadable_commit_id: string; cursor?: string };
  merge_conflicts?: readonly MergeConflict[];
  /** Only when there are too many to list. */
  merge_conflicts_total?: number;
  branch_start_refusal?: { reason: "unpublished_commit" | "unattached_snapshot"; graph_commit_id: string };
  precondition_failure?: { expected: string; actual?: string };
  duplicate_key?: { type_name: string; id: string; graph_commit_id: string };
  /** The entity that the message names. */
  entity_id?: string;
  null_key?: { type_name: string; id: null; graph_commit_id: string };
  resource_limit?: { resource: string; limit: number; actual: number };
}

/** A failure with a known cause. Its message is safe to show: it holds no secret. */
export class GraphfeedError extends Error {
  override readonly name = "GraphfeedError";

  constructor(
    readonly code: ErrorCode,
    message: string,
    readonly details: ErrorDetails = {},
    options?: ErrorOptions,
  ) {
    super(message, options);
  }

  /** The position that was given is damaged, or belongs to another source, branch or filter. */
  get rejectsCursor(): boolean {
    return this.details.reason === "cursor_rejected" || this.details.reason === "not_on_branch";
  }
}

export function badRequest(message: string, details?: ErrorDetails): GraphfeedError {
  return new GraphfeedError("bad_request", message, details);
}

export function overLimit(message: string, resource: string, limit: number, actual: number): GraphfeedError {
  return new GraphfeedError("payload_too_large", message, {
    reason: "over_limit",
    resource_limit: { resource, limit, actual },
  });
}

export function noSuchCommit(id: string): GraphfeedError {
  return new GraphfeedError("not_found", `there is no commit ${quote(id)}`, { reason: "no_such_commit" });
}

/** `more` follows the name, and may say what exists instead. */
export function noSuchBranch(name: string, more = ""): GraphfeedError {
  const details = { reason: "no_such_branch", missing_branch: { name } };
  return new GraphfeedError("not_found", `there is no branch ${quote(name)}${more}`, details);
}

/** `newest` is main's newest commit, which shows what a commit's id looks like, if the caller may know of it. */
export function noSuchBranchOrCommit(name: string, newest: string | undefined, suggestion = ""): GraphfeedError {
  const example = newest === undefined ? "" : `; the newest commit of main is ${newest}`;
  return new GraphfeedError("not_found", `there is no branch or commit ${quote(name)}${suggestion}${example}`, {
    reason: "no_such_branch",
    missing_branch: { name, ...(newest !== undefined && { newest_commit_id: newest }) },
  });
}

/** The message's opening is part of the HTTP API: clients of older releases know the error by it. */
export function cursorRejected(problem: string, details?: ErrorDetails): GraphfeedError {
  return badRequest(`change cursor rejected: ${problem}`, { reason: "cursor_rejected", ...details });
}

export function hasCode(error: unknown, code: ErrorCode): error is GraphfeedError {
  return error instanceof GraphfeedError && error.code === code;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** A user's text as it appears in a message: quoted, escaped and cut to a readable length. */
export function quote(text: string): string {
  return text.length > 120 ? `${JSON.stringify(text.slice(0, 120))}…` : JSON.stringify(text);
}

/** What exists, for a message about something that does not. */
export function listed(names: readonly string[]): string {
  const shown = names.slice(0, 40).map((name) => (/^[\w./-]{1,120}$/.test(name) ? name : quote(name)));
  if (names.length > shown.length) shown.push(`and ${names.length - shown.length} more`);
  return shown.join(", ") || "none";
}
