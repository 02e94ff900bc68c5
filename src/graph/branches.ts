import { compareIds } from "../../feed/changes/order.js";
import { gapAt } from "../../feed/gap.js";
import { badRequest, GraphfeedError, noSuchCommit, quote } from "../../feed/errors.js";
import { lookUpCommit } from "../../feed/lineage/time-point.js";
import { MAIN } from "../../feed/wire.js";
import type { CreateBranchRequest } from "../client/api.js";
import { GraphSource } from "./graph-source.js";
import type { Outset } from "./store/cleanup-log.js";
import type { GraphCommit } from "./store/commit-log.js";
import type { GraphStore } from "./store/graph-store.js";
import type { Slot } from "./store/records.js";

export async function listBranches(store: GraphStore): Promise<string[]> {
  return (await store.branches.live()).map(({ branch }) => branch).sort(compareIds);
}

/** One slot is all that it adds. */
export async function createBranch(
  store: GraphStore,
  { name, from, from_commit }: CreateBranchRequest,
  mayRead: (branch: string) => boolean,
): Promise<Slot> {
  if (from !== undefined && from_commit !== undefined) throw badRequest("give from or from_commit, not both");
  const outset = await store.cleanups.outset();
  const start = await store.branches.head(from ?? MAIN);
  let id = start.commit;
  if (from_commit !== undefined) {
    const commit = await lookUpCommit(new GraphSource(store), from_commit);
    if (commit === undefined || !mayRead(commit.branch)) throw noSuchCommit(from_commit);
    if (commit.draft !== undefined) {
      const reason = commit.draft.kind === "unpublished" ? "unpublished_commit" : "unattached_snapshot";
      throw new GraphfeedError(
        "branch_start_refusal",
        `commit ${from_commit} is ${commit.draft.kind}, so no branch can start there`,
        { branch_start_refusal: { reason, graph_commit_id: from_commit } },
      );
    }
    ({ id } = commit);
  }
  const slot = await forkAt(store, start.graph, name, await store.commits.require(id), outset);
  if (slot === undefined) throw new GraphfeedError("conflict", `there is a branch ${quote(name)} already`);
  return slot;
}

/** Undefined when the name is taken. */
export async function forkAt(
  store: GraphStore,
  graph: string,
  name: string,
  commit: GraphCommit,
  outset: Outset,
): Promise<Slot | undefined> {
  return store.fork(graph, name, commit.id, async () => {
    await outset.confirm();
    await refuseReclaimed(store, commit);
  });
}

/** No operation starts from condemned data. */
export async function refuseReclaimed(store: GraphStore, { id, record }: GraphCommit): Promise<void> {
  if (await store.cleanups.isReclaimed(record)) throw gapAt(id);
}

/** It claims the slot right after `head`, so it can never discard a commit that its caller has not seen. */
export async function deleteBranch(store: GraphStore, head: Slot): Promise<void> {
  if (head.branch === MAIN) throw badRequest("main cannot be deleted");
  if (await store.branches.claim({ ...head, number: head.number + 1, event: "deleted" })) return;
  throw await branchMoved(store, head, "it was not deleted");
}

export function branchMoved(store: GraphStore, expected: Slot, consequence: string): Promise<GraphfeedError> {
  return headConflict(
    store,
    expected,
    `another writer moved branch ${quote(expected.branch)} meanwhile, so ${consequence}`,
  );
}

export async function headConflict(
  store: GraphStore,
  expected: Pick<Slot, "branch" | "commit">,
  message: string,
): Promise<GraphfeedError> {
  const newest = await store.branches.newest(expected.branch);
  const actual = newest?.event === "deleted" ? null : (newest?.commit ?? null);
  return new GraphfeedError("conflict", message, {
    read_set_conflict: { member: `graph_head:${expected.branch}`, expected: expected.commit, actual },
  });
}
