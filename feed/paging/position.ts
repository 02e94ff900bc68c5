import { compare } from "../changes/intervals.js";
import { badRequest, cursorRejected, hasCode, quote } from "../errors.js";
import { asGap } from "../gap.js";
import { type ChainPoint, commitAt, findOnChain } from "../lineage/chain.js";
import { commitAtTime, isTimePoint, timeOf } from "../lineage/time-point.js";
import { type Commit, type Head, type Source, Unretained } from "../source.js";
import type { Aliases } from "../view/aliases.js";
import type { Filter } from "../view/filter.js";
import { aliasesAt, requireUnchanged } from "../view/tracking.js";
import { MAIN } from "../wire.js";
import { readToken, type Token, writeToken } from "./token.js";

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
  filter.requireNamesIn([commit, ...references]);
  return { commit, aliases: await aliasesAt(source, filter, commit, references) };
}

/** The commit that a token names, which must lie on the chain that ends at `tip`. */
export async function tokenCommit(source: Source, tip: Commit, point: ChainPoint): Promise<Commit> {
  const commit = await findOnChain(source, tip, point);
  if (commit === undefined)
    throw cursorRejected(
      "it names a commit that is not in this branch's history: it is from another source, or this one was recreated or restored from a backup. Take a new baseline",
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
  if (former === undefined) return freshPosition(source, filter, commit, [head.commit]);
  const { aliases, traced } = await carriedAliases(source, head, filter, former, commit);
  if (aliases.length > 0) return { commit, aliases };
  // An excluded property that is known to have been dropped is no typo, and cannot be here under another name.
  if (!traced) filter.requireNamesIn([commit, head.commit]);
  return { commit, aliases: await aliasesAt(source, filter, commit, [head.commit]) };
}

/**
 * Where a reader stands after a baseline of the head. The cursor that it replaces, if it is of this branch and filter,
 * shows that the excluded names were right once, and keeps those hidden that were renamed.
 */
export async function baselinePosition(source: Source, head: Head, filter: Filter, cursor?: string): Promise<Position> {
  const { commit } = head;
  const former = cursor === undefined ? undefined : cursorIfOwn(cursor, head, filter);
  if (former !== undefined)
    return { commit, aliases: (await carriedAliases(source, head, filter, former, commit)).aliases };
  filter.requireNamesIn([commit]);
  return { commit };
}

function cursorIfOwn(cursor: string, head: Head, filter: Filter): Token | undefined {
  try {
    return readToken(cursor, "cursor", { head, filter });
  } catch (error) {
    if (hasCode(error, "bad_request") && error.rejectsCursor) return undefined;
    throw error;
  }
}

/** `traced` means that every property was followed forwards from the former position. */
async function carriedAliases(
  source: Source,
  head: Head,
  filter: Filter,
  former: Token,
  to: Commit,
): Promise<{ aliases: Aliases; traced: boolean }> {
  const { aliases = [] } = former;
  const from = await findOnChain(source, head.commit, former.from ?? former.at);
  try {
    if (from !== undefined) {
      // Only names are compared. Those of a reclaimed commit are known, and from an origin no schema change is refused.
      const names: Commit = { ...from, reclaimed: undefined, origin: true };
      const compared = await compare(source, { from: names, to, aliases, references: [head.commit] }, filter);
      return { aliases: compared.aliases, traced: from.depth <= to.depth && from.origin !== true };
    }
  } catch (error) {
    if (!(error instanceof Unretained) && !hasCode(error, "conflict")) throw error;
  }
  requireUnchanged(filter, aliases, to);
  return { aliases, traced: false };
}

async function startCommit(source: Source, head: Head, start: string): Promise<Commit> {
  if (start === "now") return head.commit;
  if (start === "beginning") return commitAt(source, head.commit, 0);
  if (start.startsWith("after:")) return namedCommit(source, head, start.slice("after:".length));
  if (isTimePoint(start)) return namedCommit(source, head, start);
  throw unknownStart(start);
}

export function unknownStart(start: string): Error {
  return badRequest(`start must be now, beginning, after:<commit id> or at:<time>, not ${quote(start)}`);
}

/** The commit that a user names, by its id or by a time. It must lie on the branch's first-parent chain. */
export async function namedCommit(source: Source, head: Head, id: string): Promise<Commit> {
  if (isTimePoint(id)) return commitAtTime(source, head.commit, timeOf(id));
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
