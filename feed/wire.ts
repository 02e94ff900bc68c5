/** The shapes that consumers see. Changes are carried as JSON text, so that no digit depends on a JavaScript number. */
import type { TypeCounts } from "./changes/counts.js";
import type { SchemaDifferences } from "./changes/schema-differences.js";
import type { SchemaStep } from "./changes/schema-steps.js";
import type { Commit, EntityKind, EntityType } from "./source.js";
import type { ValueType } from "./values/value-type.js";

export const MAIN = "main";

export interface Cause {
  readonly graph_commit_id: string;
  readonly parent_commit_id?: string;
  readonly merged_parent_commit_id?: string;
  readonly authored_branch: string;
  readonly actor_id?: string;
  /** Microseconds since 1970 UTC. */
  readonly authored_at: number;
  /** The block holds the net change since this commit, because those between can no longer be read. */
  readonly coalesced_from?: string;
  /** What the writer of a table's version said about it. */
  readonly message?: string;
}

export interface CommitInfo {
  readonly graph_commit_id: string;
  /** Null for a commit made on main. */
  readonly graph_branch: string | null;
  readonly graph_manifest_version: number;
  readonly parent_commit_id: string | null;
  readonly merged_parent_commit_id: string | null;
  readonly actor_id: string | null;
  /** Microseconds since 1970 UTC. */
  readonly created_at: number;
  readonly kind: "published" | "unpublished" | "unattached";
  readonly published: boolean;
  readonly root_commit_id?: string;
  /** For a proposal in a history: when it joined its branch, which is later than `created_at`. */
  readonly published_at?: number;
  /** A cleanup has removed its rows, so neither its own changes nor those of the next commit can be read. */
  readonly reclaimed?: true;
}

export interface CommitsPage {
  readonly commits: readonly CommitInfo[];
  readonly head_commit_id: string;
  /** In a list by `type` or `id`: how many commits were passed over because their changes can no longer be read. */
  readonly unreadable_commits?: number;
  readonly next_page_token?: string;
}

export interface ImageField {
  readonly name: string;
  readonly type: ValueType;
  readonly required?: true;
}

/** What one type's images hold in a block, for a reader that turns them into typed values. */
export interface ImageTypes {
  readonly kind: EntityKind;
  readonly id: string;
  readonly name: string;
  /** The properties that identify a row, when the reader sees them and they stand for its id. */
  readonly key?: readonly string[];
  readonly before: readonly ImageField[];
  readonly after: readonly ImageField[];
}

export interface Block<C = string> {
  readonly cause: Cause;
  /** Only on the block's first page. */
  readonly schema?: readonly SchemaStep[];
  /** When they were asked for: the types of this page's changes. */
  readonly types?: readonly ImageTypes[];
  /** When it was asked for, on the page where the block ends: the feed's position after it. */
  readonly cursor?: string;
  readonly changes: readonly C[];
}

/** Only a first page has schema differences, and only a summary counts the dropped values. */
export interface DiffPage<C = string> extends Omit<Block<C>, "cause">, SchemaDifferences {
  readonly from_commit_id: string;
  readonly to_commit_id: string;
  readonly base_commit_id?: string;
  /** When it was asked for. Then `changes` is empty, and absent from JSON. */
  readonly summary?: readonly TypeCounts[];
  readonly next_page_token?: string;
}

export interface CommitChangesPage<C = string> extends Block<C>, Pick<SchemaDifferences, "schema_rules"> {
  readonly next_page_token?: string;
}

/** A page ends either inside its last block, with `next_page_token`, or after it, with `cursor` and `caught_up`. */
export interface PageEnd {
  readonly next_page_token?: string;
  readonly cursor?: string;
  readonly caught_up?: boolean;
}

export interface FeedPage<C = string> extends PageEnd {
  readonly blocks: readonly Block<C>[];
}

export interface Handshake {
  readonly snapshot_commit_id: string;
  readonly resume_cursor: string;
}

/** As reports spell a type, such as `node:Person`. */
export function qualifiedName({ kind, name }: Pick<EntityType, "kind" | "name">): string {
  return `${kind}:${name}`;
}

export function causeOf(commit: Commit, coalescedFrom?: Commit, message?: string): Cause {
  return {
    graph_commit_id: commit.id,
    ...(commit.parent !== undefined && { parent_commit_id: commit.parent }),
    ...(commit.mergedParent !== undefined && { merged_parent_commit_id: commit.mergedParent }),
    authored_branch: commit.branch,
    ...(commit.actor !== undefined && { actor_id: commit.actor }),
    authored_at: commit.time,
    ...(coalescedFrom && { coalesced_from: coalescedFrom.id }),
    ...(message !== undefined && { message }),
  };
}

export function causeOfInfo(info: CommitInfo): Cause {
  return {
    graph_commit_id: info.graph_commit_id,
    ...(info.parent_commit_id !== null && { parent_commit_id: info.parent_commit_id }),
    ...(info.merged_parent_commit_id !== null && { merged_parent_commit_id: info.merged_parent_commit_id }),
    authored_branch: info.graph_branch ?? MAIN,
    ...(info.actor_id !== null && { actor_id: info.actor_id }),
    authored_at: info.created_at,
  };
}

export function versionOf({ version, depth }: Commit): number {
  return version ?? depth + 1;
}

export function commitInfo(commit: Commit): CommitInfo {
  return {
    graph_commit_id: commit.id,
    graph_branch: commit.branch === MAIN ? null : commit.branch,
    graph_manifest_version: versionOf(commit),
    parent_commit_id: commit.parent ?? null,
    merged_parent_commit_id: commit.mergedParent ?? null,
    actor_id: commit.actor ?? null,
    created_at: commit.time,
    kind: commit.draft?.kind ?? "published",
    published: commit.draft === undefined,
    ...(commit.draft?.root !== undefined && { root_commit_id: commit.draft.root }),
    ...(commit.reclaimed && { reclaimed: true }),
  };
}

export function blockJson({ changes, next_page_token, ...heading }: CommitChangesPage | DiffPage): string {
  if ("summary" in heading) return JSON.stringify(heading);
  return `${blockOpening(heading)}${changes.join(",")}]${closing({ next_page_token })}`;
}

/** A block or diff up to its first change. */
export function blockOpening(heading: object): string {
  return `${JSON.stringify(heading).slice(0, -1)},"changes":[`;
}

export function feedPageJson({ blocks, next_page_token, cursor, caught_up }: FeedPage): string {
  return `{"blocks":[${blocks.map(blockJson).join(",")}]${closing({ next_page_token, cursor, caught_up })}`;
}

/** What closes a change to make it an event: the cause, and for the last change of a whole block, a mark. */
export function eventEnding(cause: Cause, last: boolean, more?: object): string {
  // Built by hand: object spread was a twentieth of the time of catching up over small commits.
  const members = more === undefined ? "" : closing(more).slice(0, -1);
  return `${members},"cause":${JSON.stringify(cause)}${last ? ',"last":true}' : "}"}`;
}

export function schemaEvent(cause: Cause, steps: readonly SchemaStep[]): string {
  return JSON.stringify({ op: "schema", cause, steps });
}

/** The end of an object that has some members already, with these added. */
function closing(members: object): string {
  const added = JSON.stringify(members);
  return added === "{}" ? "}" : `,${added.slice(1)}`;
}
