import { type Aliases, aliasesAt, aliasesLeftAt } from "../changes/exclusion.js";
import type { Filter } from "../changes/filter.js";
import { compare } from "../changes/intervals.js";
import { asGap } from "../gap.js";
import { badRequest, cursorRejected, hasCode, quote } from "../errors.js";
import { type ChainPoint, commitAt, findOnChain } from "../lineage/chain.js";
import { type Commit, type Head, type Source, Unretained } from "../source.js";
import { MAIN } from "../wire.js";
import { type Token, tokenPoints, writeToken } from "./token.js";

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
  if (!filter.namesAny) return [];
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

/** Where a feed with this `start` begins. A reader that stood elsewhere before keeps what its filter has followed through renames. */
export async function startPosition(
  source: Source,
  head: Head,
  filter: Filter,
  start: string,
  former?: Token,
): Promise<Position> {
  const commit = await startCommit(source, head, start);
  const aliases = former === undefined ? [] : await carriedAliases(source, head, filter, former, commit);
  return aliases.length > 0 ? { commit, aliases } : freshPosition(source, filter, commit, [head.commit]);
}

async function carriedAliases(source: Source, head: Head, filter: Filter, former: Token, to: Commit): Promise<Aliases> {
  const { aliases = [] } = former;
  const from = await findOnChain(source, head.commit, former.from ?? former.at);
  try {
    if (from !== undefined)
      return (await compare(source, { from, to, aliases, references: [head.commit] }, filter)).aliases;
  } catch (error) {
    if (!(error instanceof Unretained) && !hasCode(error, "conflict")) throw error;
  }
  if (aliasesLeftAt(to, aliases).length === aliases.length) return aliases;
  throw badRequest(
    "something that the filter names was renamed, and what has become of it since is not on record. Give the filter the present names",
  );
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
  if (commit !== undefined) return commit;
  const hint = head.branch === MAIN ? "" : ". For what a branch changed since a merge base, use branch diff";
  throw cursorRejected(
    `commit ${quote(id)} does not exist, or is not on the first-parent chain of branch ${quote(head.branch)}, whose newest commit is ${head.commit.id}${hint}`,
    // It is a typo more often than not, and a baseline is no cure for that.
    { reason: "not_on_branch" },
  );
}
