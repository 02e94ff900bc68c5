import type { Filter } from "../changes/filter.js";
import { badRequest, quote } from "../errors.js";
import { type ChainPoint, commitAt, findOnChain } from "../lineage/chain.js";
import type { Commit, Head, Source } from "../source.js";
import { rejected, writeToken } from "./token.js";

export function cursorAt(head: Head, filter: Filter, commit: Commit): string {
  return writeToken("cursor", { head, filter }, { at: commit });
}

/** The commit that a token names, which must lie on the chain that ends at `tip`. */
export async function tokenCommit(source: Source, tip: Commit, point: ChainPoint): Promise<Commit> {
  const commit = await findOnChain(source, tip, point);
  if (commit === undefined)
    throw rejected("it names a commit that is not in this branch's history. Take a new baseline");
  return commit;
}

/** The commit that a feed with this `start` continues after. */
export async function startCommit(source: Source, head: Head, start: string): Promise<Commit> {
  if (start === "now") return head.commit;
  if (start === "beginning") return commitAt(source, head.commit, 0);
  if (start.startsWith("after:")) return namedCommit(source, head, start.slice("after:".length));
  throw badRequest(`start must be now, beginning or after:<commit id>, not ${quote(start)}`);
}

/** The commit that a user names, which must lie on the branch's first-parent chain. */
export async function namedCommit(source: Source, head: Head, id: string): Promise<Commit> {
  const named = await source.commit(id);
  const commit = named && (await findOnChain(source, head.commit, named));
  // An unknown commit reads the same as one of another branch, which the caller may have no right to know of.
  if (commit === undefined)
    throw rejected(`commit ${quote(id)} is not on the first-parent chain of branch ${quote(head.branch)}`);
  return commit;
}
