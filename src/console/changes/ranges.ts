/** The ways to name a set of changes, behind one way to read it. */
import type { TypeCounts } from "../../../feed/changes/counts.js";
import type { SchemaStep } from "../../../feed/changes/schema-steps.js";
import { GraphfeedError } from "../../../feed/errors.js";
import type { CommitChangesRequest } from "../../../feed/paging/commit-changes.js";
import type { DiffPage } from "../../../feed/wire.js";
import type { RemoteGraph } from "../../client/remote-graph.js";
import { tableVersion } from "../parts/commit-labels.js";
import { type Change, IMAGES, keyOf, readChange } from "./change.js";

export interface RangePage {
  /** The commits that the two ends stood for. A table's first version comes from none. */
  readonly from: string | undefined;
  readonly to: string;
  readonly steps: readonly SchemaStep[];
  readonly changes: readonly Change[];
  readonly next: string | undefined;
  /** The same changes, wherever branches have moved since. */
  readonly pinned: Range;
}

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
      changes: page.changes.map(readChange),
      next: page.next_page_token,
      pinned,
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
    return { from: undefined, to: id, steps: blocks[0]?.schema ?? [], changes, next, pinned };
  };
  return pinned;
}

export function diffRange(api: RemoteGraph, from: string, to: string): Range {
  return async (request, signal) => rangePage(api, await api.diff({ from, to, ...IMAGES, ...request }, signal));
}

export function branchRange(api: RemoteGraph, source: string, target: string): Range {
  return async (request, signal) =>
    rangePage(api, await api.branchDiff({ source, target, ...IMAGES, ...request }, signal));
}

function rangePage(api: RemoteGraph, page: DiffPage): RangePage {
  const { from_commit_id: from, to_commit_id: to, schema: steps = [], next_page_token: next } = page;
  return { from, to, steps, changes: page.changes.map(readChange), next, pinned: diffRange(api, from, to) };
}

export async function countsOf(
  api: RemoteGraph,
  from: string,
  to: string,
  signal: AbortSignal,
): Promise<readonly TypeCounts[]> {
  const { summary = [] } = await api.diff({ from, to, summary: true, schema_changes: "emit" }, signal);
  return summary;
}

/** A page token is bound to `vectors`, so the change is sought from the start: no further than the viewer has paged. */
export async function withVectors(range: Range, change: Change, signal: AbortSignal): Promise<Change> {
  const scope = { vectors: "full", kind: [change.kind], type: [change.typeName], op: [change.op], limit: 100 };
  let page_token: string | undefined;
  do {
    const page = await range({ ...scope, page_token }, signal);
    const found = page.changes.find((other) => keyOf(other) === keyOf(change));
    if (found !== undefined) return found;
    page_token = page.next;
  } while (page_token !== undefined);
  throw new GraphfeedError("not_found", "the change is not among those that the server gives with whole vectors");
}
