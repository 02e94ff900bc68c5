import { hasCode } from "../../../feed/errors.js";
import type { CommitInfo } from "../../../feed/wire.js";
import type { GraphApi } from "../../client/api.js";
import { branchOf } from "../parts/commit-labels.js";
import { unlessUnreadable } from "../shell/session.js";
import { IMAGES } from "./change.js";

/** A policy may let a token read a branch's changes but not look commits up. Their cause says nearly as much. */
export async function commitInfo(api: GraphApi, id: string): Promise<CommitInfo> {
  try {
    return await api.commit(id);
  } catch (error) {
    if (!hasCode(error, "forbidden")) throw error;
  }
  const { cause } = await api.commitChanges(id, { ...IMAGES, limit: 1 });
  const { commits } = await api.commits({ branch: cause.authored_branch, listing: "unpublished" });
  return (
    commits.find((proposal) => proposal.graph_commit_id === cause.graph_commit_id) ?? {
      graph_commit_id: cause.graph_commit_id,
      graph_branch: cause.authored_branch,
      graph_manifest_version: 0,
      parent_commit_id: cause.parent_commit_id ?? null,
      merged_parent_commit_id: cause.merged_parent_commit_id ?? null,
      actor_id: cause.actor_id ?? null,
      created_at: cause.authored_at,
      kind: "published",
      published: true,
    }
  );
}

/**
 * The name of a branch that a merged commit is on. A merge does not record its source, so that is the branch that the
 * address names if it has the commit, and otherwise the one on which the commit was made.
 */
export async function mergedBranch(api: GraphApi, merged: string, named: string | null): Promise<string> {
  const listed = named && (await api.commits({ branch: named, until: merged, limit: 1 }).catch(unlessUnreadable));
  return named && listed ? named : branchOf(await commitInfo(api, merged));
}
