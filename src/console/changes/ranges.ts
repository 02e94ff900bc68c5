/** The three ways to name a set of changes, behind one way to read it. */
import type { TypeCounts } from "../../../feed/changes/counts.js";
import type { SchemaStep } from "../../../feed/changes/schema-steps.js";
import { GraphfeedError } from "../../../feed/errors.js";
import type { CommitChangesRequest } from "../../../feed/paging/commit-changes.js";
import type { DiffPage } from "../../../feed/wire.js";
import type { GraphApi } from "../../client/api.js";
import { type Change, IMAGES, keyOf, readChange } from "./change.js";

export interface RangePage {
  /** The commits that the two ends stood for. */
  readonly from: string;
  readonly to: string;
  readonly steps: readonly SchemaStep[] | undefined;
  readonly changes: readonly Change[];
  readonly next: string | undefined;
  /** The same changes, wherever branches have moved since. */
  readonly pinned: Range;
}

export type Range = (request: CommitChangesRequest) => Promise<RangePage>;

export function commitRange(api: GraphApi, id: string): Range {
  const pinned: Range = async (request) => {
    const { cause, schema, changes, next_page_token: next } = await api.commitChanges(id, { ...IMAGES, ...request });
    const [from, to] = [cause.parent_commit_id ?? "", cause.graph_commit_id];
    return { from, to, steps: schema, changes: changes.map(readChange), next, pinned };
  };
  return pinned;
}

export function diffRange(api: GraphApi, from: string, to: string): Range {
  return async (request) => rangePage(api, await api.diff({ from, to, ...IMAGES, ...request }));
}

export function branchRange(api: GraphApi, source: string, target: string): Range {
  return async (request) => rangePage(api, await api.branchDiff({ source, target, ...IMAGES, ...request }));
}

function rangePage(api: GraphApi, page: DiffPage): RangePage {
  const { from_commit_id: from, to_commit_id: to, schema: steps, next_page_token: next } = page;
  return { from, to, steps, changes: page.changes.map(readChange), next, pinned: diffRange(api, from, to) };
}

export async function summaryOf(
  api: GraphApi,
  { from, to }: Pick<RangePage, "from" | "to">,
): Promise<{ counts: readonly TypeCounts[]; steps: readonly SchemaStep[] }> {
  const { summary = [], schema = [] } = await api.diff({ from, to, summary: true, schema_changes: "emit" });
  return { counts: summary, steps: schema };
}

/** A page token is bound to `vectors`, so the change is sought from the start: no further than the viewer has paged. */
export async function withVectors(range: Range, change: Change, signal: AbortSignal): Promise<Change> {
  const scope = { vectors: "full", kind: [change.kind], type: [change.typeName], op: [change.op], limit: 100 };
  let page_token: string | undefined;
  do {
    const page = await range({ ...scope, page_token });
    const found = page.changes.find((other) => keyOf(other) === keyOf(change));
    if (found !== undefined) return found;
    page_token = page.next;
  } while (page_token !== undefined && !signal.aborted);
  throw new GraphfeedError("not_found", "the change is not among those that the server gives with whole vectors");
}
