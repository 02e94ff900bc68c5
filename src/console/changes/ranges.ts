/** The ways to name a set of changes, behind one way to read it. */
import type { SchemaStep } from "../../../feed/changes/schema-steps.js";
import { GraphfeedError } from "../../../feed/errors.js";
import type { CommitChangesRequest } from "../../../feed/paging/commit-changes.js";
import type { DiffRequest } from "../../../feed/paging/diff.js";
import type { RuleChange } from "../../../feed/source.js";
import type { ChangesRequest, FilterRequest } from "../../../feed/view/filter.js";
import type { DiffPage } from "../../../feed/wire.js";
import type { RemoteGraph } from "../../client/remote-graph.js";
import { tableVersion } from "../parts/commit-labels.js";
import { type Change, IMAGES, keyOf, readChange } from "./change.js";

export interface RangePage {
  /** The commits that the two ends stood for. A table's first version comes from none. */
  readonly from: string | undefined;
  readonly to: string;
  readonly steps: readonly SchemaStep[];
  readonly rules: readonly RuleChange[];
  readonly changes: readonly Change[];
  readonly next: string | undefined;
  /** The same changes, wherever branches have moved since. */
  readonly pinned: Range;
  /** Of all pages. A table's first version has none. */
  readonly summary: (request: ChangesRequest, signal: AbortSignal) => Promise<DiffPage | undefined>;
}

type ReadDiff = (request: Omit<DiffRequest, "from" | "to">, signal: AbortSignal) => Promise<DiffPage>;

export type Range = (request: CommitChangesRequest, signal: AbortSignal) => Promise<RangePage>;

export function commitRange(api: RemoteGraph, id: string): Range {
  if (tableVersion(id) === "v1") return firstVersion(api, id);
  const pinned: Range = async (request, signal) => {
    const page = await api.commitChanges(id, { ...IMAGES, ...request }, signal);
    const { parent_commit_id: from, graph_commit_id: to } = page.cause;
    return {
      from,
      to,
      steps: page.schema ?? [],
      rules: page.schema_rules ?? [],
      changes: page.changes.map(readChange),
      next: page.next_page_token,
      pinned,
      summary: summaryOf(between(api, from ?? "", to)),
    };
  };
  return pinned;
}

/** It has no parent to be compared with, so only the feed gives its rows. */
function firstVersion(api: RemoteGraph, id: string): Range {
  const pinned: Range = async (request, signal) => {
    const start = request.page_token === undefined ? "beginning" : undefined;
    const { blocks, next_page_token: next } = await api.poll({ ...IMAGES, ...request, start, until: id }, signal);
    const changes = blocks.flatMap((block) => block.changes.map(readChange));
    return {
      from: undefined,
      to: id,
      steps: blocks[0]?.schema ?? [],
      rules: [],
      changes,
      next,
      pinned,
      summary: () => Promise.resolve(undefined),
    };
  };
  return pinned;
}

export function diffRange(api: RemoteGraph, from: string, to: string): Range {
  return rangeOf(between(api, from, to), (page) => between(api, page.from_commit_id, page.to_commit_id));
}

/** With several merge bases, no diff of two commits equals the review. So one stands in only once a branch has moved. */
export function branchRange(api: RemoteGraph, source: string, target: string): Range {
  const review: ReadDiff = (request, signal) => api.branchDiff({ source, target, ...request }, signal);
  return rangeOf(review, ({ from_commit_id: from, to_commit_id: to }) => async (request, signal) => {
    const now = await review(request, signal).catch(() => undefined);
    return now?.from_commit_id === from && now.to_commit_id === to ? now : between(api, from, to)(request, signal);
  });
}

function between(api: RemoteGraph, from: string, to: string): ReadDiff {
  return (request, signal) => api.diff({ from, to, ...request }, signal);
}

/** `pin` gives the way to read a page's range again. */
function rangeOf(read: ReadDiff, pin: (page: DiffPage) => ReadDiff): Range {
  return async (request, signal) => {
    const page = await read({ ...IMAGES, ...request }, signal);
    const {
      from_commit_id: from,
      to_commit_id: to,
      schema: steps = [],
      schema_rules: rules = [],
      next_page_token: next,
    } = page;
    const [changes, again] = [page.changes.map(readChange), pin(page)];
    return { from, to, steps, rules, changes, next, pinned: rangeOf(again, pin), summary: summaryOf(again) };
  };
}

function summaryOf(read: ReadDiff): RangePage["summary"] {
  return (request, signal) => read({ ...request, summary: true, schema_changes: "emit" }, signal);
}

export function filtered(range: Range, filters: FilterRequest): Range {
  return (request, signal) => range({ ...filters, ...request }, signal);
}

/** The range must have the filters with which the change was read, since a condition decides what its images are. */
export async function withVectors(range: Range, change: Change, signal: AbortSignal): Promise<Change> {
  const { changes } = await range({ vectors: "full", id: [change.id] }, signal);
  const found = changes.find((other) => keyOf(other) === keyOf(change));
  if (found !== undefined) return found;
  throw new GraphfeedError("not_found", "the change is not among those that the server gives with whole vectors");
}
