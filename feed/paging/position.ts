import { type Aliases, aliasesAt } from "../changes/exclusion.js";
import type { Filter } from "../changes/filter.js";
import { asGap } from "../changes/range.js";
import { badRequest, cursorRejected, hasCode, quote } from "../errors.js";
import { type ChainPoint, commitAt, findOnChain } from "../lineage/chain.js";
import type { Commit, Head, Source } from "../source.js";
import { tokenPoints, writeToken } from "./token.js";

/** Where a reader stands between two blocks. */
export interface Position {
  readonly commit: Commit;
  readonly aliases?: Aliases | undefined;
}

export function cursorAt(head: Head, filter: Filter, { commit, aliases }: Position): string {
  return writeToken("cursor", { head, filter }, { at: commit, aliases });
}

/** Call it before a reader learns of a position at the commit. Reading what it answers cannot lose a race with cleanup. */
export async function holdCommit(source: Source, commit: Commit): Promise<Commit> {
  try {
    return (await source.hold?.(commit)) ?? commit;
  } catch (error) {
    throw asGap(error, commit.id);
  }
}

/** Call it once the reader has stored the cursor durably. */
export async function releaseBefore(source: Source, cursor: string): Promise<void> {
  await source.release?.(tokenPoints(cursor).at.depth);
}

/** A commit, and the head of its branch if that is still there: a filter may use the names of either. */
export async function referencesOf(source: Source, filter: Filter, commit: Commit): Promise<Commit[]> {
  if (!filter.excludesAny) return [];
  try {
    return [commit, (await source.head(commit.branch)).commit];
  } catch (error) {
    if (hasCode(error, "not_found")) return [commit];
    throw error;
  }
}

/** Where a reader without a cursor stands. `references` are the commits whose names its filter may be using. */
export async function freshPosition(
  source: Source,
  filter: Filter,
  commit: Commit,
  references: readonly Commit[],
): Promise<Position> {
  filter.requireExcludedIn([commit, ...references]);
  return { commit, aliases: await aliasesAt(source, filter, commit, references) };
}

/** The commit that a token names, which must lie on the chain that ends at `tip`. */
export async function tokenCommit(source: Source, tip: Commit, point: ChainPoint): Promise<Commit> {
  const commit = await findOnChain(source, tip, point);
  if (commit === undefined)
    throw cursorRejected(
      "it names a commit that is not in this branch's history: it is from another source, or this one was made again or restored from a backup. Take a new baseline",
    );
  return commit;
}

/** Where a feed with this `start` begins. */
export async function startPosition(source: Source, head: Head, filter: Filter, start: string): Promise<Position> {
  return freshPosition(source, filter, await startCommit(source, head, start), [head.commit]);
}

async function startCommit(source: Source, head: Head, start: string): Promise<Commit> {
  if (start === "now") return head.commit;
  if (start === "beginning") return commitAt(source, head.commit, 0);
  if (start.startsWith("after:")) return namedCommit(source, head, start.slice("after:".length));
  throw badRequest(`start must be now, beginning or after:<commit id>, not ${quote(start)}`);
}

/** The commit that a user names, which must lie on the branch's first-parent chain. */
export async function namedCommit(source: Source, head: Head, id: string): Promise<Commit> {
  const named = await source.commit(id, head.branch);
  const commit = named && (await findOnChain(source, head.commit, named));
  // An unknown commit reads the same as one of another branch, which the caller may have no right to know of.
  if (commit === undefined)
    throw cursorRejected(
      `commit ${quote(id)} is not on the first-parent chain of branch ${quote(head.branch)}. For what a branch changed since a merge base, use branch diff`,
    );
  return commit;
}
