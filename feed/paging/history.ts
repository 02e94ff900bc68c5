import { compare } from "../changes/intervals.js";
import { rangeChanges } from "../changes/range.js";
import { badRequest, hasCode, noSuchCommit } from "../errors.js";
import { gapAt } from "../gap.js";
import { commitAt, retainedDepths } from "../lineage/chain.js";
import { isTimePoint, lookUpCommit, timeOf } from "../lineage/time-point.js";
import { type Commit, type Source, Unretained } from "../source.js";
import { Filter } from "../view/filter.js";
import { type CommitInfo, commitInfo, type CommitsPage, MAIN } from "../wire.js";
import { namedCommit, tokenCommit } from "./position.js";
import { damaged, readToken, writeToken } from "./token.js";

const MAX_LIMIT = 1000;
const TOKEN_LIMIT = 100;
const PART_COMMITS = 64;
const KEY_FAULTS = ["schema_boundary", "duplicate_key", "null_key"];

export interface HistoryRequest {
  readonly branch?: string | undefined;
  /** With neither this nor `page_token`, the whole history is one page. */
  readonly limit?: number | undefined;
  readonly page_token?: string | undefined;
  /** The list begins with this commit, which may be named as `at:<time>`, and not with the head. */
  readonly until?: string | undefined;
  /** Only the commits that changed one of these types. */
  readonly type?: readonly string[] | undefined;
  /** Only the commits that changed one of these entities. */
  readonly id?: readonly string[] | undefined;
}

export async function findCommit(source: Source, id: string, visible?: (branch: string) => boolean): Promise<Commit> {
  const commit = await lookUpCommit(source, id);
  if (commit === undefined || visible?.(commit.branch) === false) throw noSuchCommit(id);
  if (commit.gone) throw gapAt(commit.id);
  return commit;
}

/** A branch's first-parent chain, newest first, without the commits that are gone. */
export async function history(source: Source, request: HistoryRequest): Promise<CommitsPage> {
  const { limit = request.page_token === undefined ? undefined : TOKEN_LIMIT } = request;
  if (limit !== undefined && !(Number.isInteger(limit) && limit >= 1 && limit <= MAX_LIMIT)) {
    throw badRequest(`limit must be a whole number from 1 to ${MAX_LIMIT}, not ${limit}`);
  }
  const head = await source.head(request.branch ?? MAIN);
  const { type, id } = request;
  const filter = type?.length || id?.length ? new Filter({ type, id, schema_changes: "emit" }) : undefined;
  let tip = head.commit;
  let commit = tip;
  if (request.page_token !== undefined) {
    const token = readToken(request.page_token, "history", { head, filter });
    if (token.tip === undefined) throw damaged();
    tip = await tokenCommit(source, head.commit, token.tip);
    commit = await tokenCommit(source, tip, token.at);
  } else if (request.until !== undefined) {
    commit = await namedCommit(source, head, request.until);
    // A time before the first commit names the start of the chain, which is no commit of that time.
    if (commit.origin === true || (isTimePoint(request.until) && commit.time > timeOf(request.until)))
      return { commits: [], head_commit_id: tip.id };
  }

  const commits: CommitInfo[] = [];
  let unreadable = 0;
  const page = (): CommitsPage => ({
    commits,
    head_commit_id: tip.id,
    ...(unreadable > 0 && { unreadable_commits: unreadable }),
  });
  for await (const depth of retainedDepths(source, tip, commit.depth, -1)) {
    commit = await commitAt(source, commit, depth);
    if (commit.gone) continue;
    const isListed = filter === undefined || (await changesAny(source, filter, commit, tip));
    if (isListed === undefined) unreadable++;
    if (isListed !== true) continue;
    if (commits.length === limit)
      return { ...page(), next_page_token: writeToken("history", { head, filter }, { at: commit, tip }) };
    const published_at = (await source.publishedAt?.(commit)) ?? commit.time;
    commits.push(published_at > commit.time ? { ...commitInfo(commit), published_at } : commitInfo(commit));
  }
  return page();
}

/** Undefined where that cannot be told, because of a cleanup or a key that is changed, repeated or null. Types have their names at `tip`. */
async function changesAny(source: Source, filter: Filter, commit: Commit, tip: Commit): Promise<boolean | undefined> {
  if (commit.depth === 0) return false;
  // A long search lets other requests in, which awaiting commits that are in memory does not.
  if (commit.depth % PART_COMMITS === 0) await new Promise(setImmediate);
  try {
    const range = { from: await commitAt(source, commit, commit.depth - 1), to: commit, references: [tip] };
    const changes = rangeChanges(source, await compare(source, range, filter), filter);
    const { done } = await changes.next();
    await changes.return(undefined);
    return done !== true;
  } catch (error) {
    if (error instanceof Unretained || (hasCode(error, "conflict") && KEY_FAULTS.includes(error.details.reason ?? "")))
      return undefined;
    throw error;
  }
}
