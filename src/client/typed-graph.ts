/** A source's calls as programs see them: changes are objects, and no integer loses a digit. */
import type { Op } from "../../feed/changes/net.js";
import { badRequest } from "../../feed/errors.js";
import type { BaselineRequest, ExportRequest } from "../../feed/paging/baseline.js";
import type { CommitChangesRequest } from "../../feed/paging/commit-changes.js";
import type { BranchDiffRequest, BranchPair, DiffRequest, MergeBase } from "../../feed/paging/diff.js";
import type { PollRequest } from "../../feed/paging/poll.js";
import type { EntityKind } from "../../feed/source.js";
import { type Json, JsonNumber, readJson } from "../../feed/values/json-reader.js";
import type { Block, CommitChangesPage, CommitInfo, CommitsPage, DiffPage, FeedPage } from "../../feed/wire.js";
import type {
  Baseline,
  BranchCreated,
  BranchDeleted,
  CommitsRequest,
  CreateBranchRequest,
  GraphApi,
  GraphWriter,
  Loaded,
  LoadRequest,
  Merged,
  MergeRequest,
  MutateRequest,
  Read,
  SchemaApplied,
  SchemaPlan,
  SchemaRequest,
  Snapshot,
  Written,
} from "./api.js";
import { checked } from "./check-request.js";

/** An integer that a double cannot hold exactly is a bigint. */
export type PropertyValue =
  null | boolean | number | bigint | string | PropertyValue[] | { [name: string]: PropertyValue };

export interface Image {
  readonly properties: Readonly<Record<string, PropertyValue>>;
  readonly endpoints?: { readonly from: string; readonly to: string };
}

export interface Change {
  readonly kind: EntityKind;
  readonly type: { readonly id: string; readonly name: string };
  readonly id: string;
  readonly op: Op;
  /** With `changed: true`, on updates. */
  readonly changed?: readonly string[];
  readonly before?: Image;
  readonly after?: Image;
}

/** Requests and answers are those of the HTTP routes. Failures are `GraphfeedError`s. */
export interface Graph {
  load(jsonl: string | Uint8Array | AsyncIterable<Uint8Array>, request?: LoadRequest): Promise<Loaded>;
  /** JSONL text, in pieces that each hold whole lines. */
  export(request?: ExportRequest): Promise<AsyncIterable<string>>;
  snapshot(request?: { readonly branch?: string }): Promise<Snapshot>;
  schema(request?: { readonly branch?: string }): Promise<{ readonly schema_source: string }>;
  planSchema(request: SchemaRequest): Promise<SchemaPlan>;
  applySchema(request: SchemaRequest): Promise<SchemaApplied>;
  commits(request?: CommitsRequest): Promise<CommitsPage>;
  commit(id: string): Promise<CommitInfo>;
  commitChanges(id: string, request?: CommitChangesRequest): Promise<CommitChangesPage<Change>>;
  diff(request: DiffRequest): Promise<DiffPage<Change>>;
  branches(): Promise<{ readonly branches: readonly string[] }>;
  createBranch(request: CreateBranchRequest): Promise<BranchCreated>;
  deleteBranch(name: string): Promise<BranchDeleted>;
  mergeBase(request: BranchPair): Promise<MergeBase>;
  branchDiff(request: BranchDiffRequest): Promise<DiffPage<Change>>;
  merge(request: MergeRequest): Promise<Merged>;
  publishCommit(id: string): Promise<CommitInfo>;
  dropCommit(id: string): Promise<void>;
  query(request: { readonly query: string }): Promise<Read<Readonly<Record<string, PropertyValue>>>>;
  mutate(
    request: Omit<MutateRequest, "params"> & { readonly params?: Readonly<Record<string, PropertyValue>> },
  ): Promise<Written>;
  poll(request?: PollRequest): Promise<FeedPage<Change>>;
  baseline(request?: BaselineRequest): Promise<Baseline>;
}

/** A LanceDB table reads as a graph with one node type. */
export type Table = Omit<
  Graph,
  | "load"
  | "createBranch"
  | "deleteBranch"
  | "merge"
  | "publishCommit"
  | "dropCommit"
  | "mutate"
  | "planSchema"
  | "applySchema"
>;

export function typedGraph(api: GraphApi & GraphWriter): Graph {
  return {
    ...typedReads(api),
    createBranch: async (request) => api.createBranch(checked(request)),
    deleteBranch: (name) => api.deleteBranch(name),
    planSchema: async (request) => api.planSchema(checked(request)),
    applySchema: async (request) => api.applySchema(checked(request)),
    merge: async (request) => api.merge(checked(request)),
    publishCommit: (id) => api.publishCommit(id),
    dropCommit: async (id) => {
      await api.dropCommit(id);
    },
    mutate: async ({ params, ...request }) => api.mutate({ ...checked(request), params: params && exactJson(params) }),
    load: async (jsonl, request = {}) =>
      api.load(
        typeof jsonl === "string" ? [utf8(jsonl)] : jsonl instanceof Uint8Array ? [jsonl] : jsonl,
        checked(request),
      ),
  };
}

export function typedReads(api: GraphApi): Table {
  return {
    export: async (request = {}) => api.export(checked(request)),
    snapshot: async (request = {}) => api.snapshot(checked(request).branch),
    schema: async (request = {}) => api.schema(checked(request).branch),
    commits: async (request = {}) => api.commits(checked(request)),
    commit: (id) => api.commit(id),
    commitChanges: async (id, request = {}) => parsedBlock(await api.commitChanges(id, checked(request))),
    diff: async (request) => parsedBlock(await api.diff(checked(request))),
    query: async (request) => {
      const read = await api.query(checked(request));
      return { ...read, rows: read.rows.map((row) => plain(readJson(row)) as Record<string, PropertyValue>) };
    },
    branches: () => api.branches(),
    mergeBase: async (request) => api.mergeBase(checked(request)),
    branchDiff: async (request) => parsedBlock(await api.branchDiff(checked(request))),
    poll: async (request = {}) => {
      const page = await api.poll(checked(request));
      return { ...page, blocks: page.blocks.map(parsedBlock) };
    },
    baseline: async (request = {}) => api.baseline(checked(request)),
  };
}

function exactJson(value: PropertyValue): string {
  if (typeof value === "bigint" || typeof value === "number") return String(value);
  if (Array.isArray(value)) return `[${value.map(exactJson).join(",")}]`;
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  return `{${Object.entries(value)
    .map(([key, member]) => `${JSON.stringify(key)}:${exactJson(member)}`)
    .join(",")}}`;
}

function utf8(text: string): Uint8Array {
  if (text.isWellFormed()) return new TextEncoder().encode(text);
  const line = text.split("\n").findIndex((part) => !part.isWellFormed()) + 1;
  throw badRequest(`line ${line}: the text holds half of a surrogate pair`, { input_error: { line } });
}

export function parsedBlock<B extends Pick<Block, "changes">>(block: B): Omit<B, "changes"> & { changes: Change[] } {
  return { ...block, changes: block.changes.map((change) => plain(readJson(change)) as Change) };
}

function plain(json: Json): unknown {
  if (json instanceof Map) return Object.fromEntries([...json].map(([key, value]) => [key, plain(value)]));
  if (Array.isArray(json)) return json.map(plain);
  if (!(json instanceof JsonNumber)) return json;
  const value = Number(json.text);
  return Number.isSafeInteger(value) || /[.e]/i.test(json.text) ? value : BigInt(json.text);
}
