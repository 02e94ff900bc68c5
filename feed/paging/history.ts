import { gapAt } from "../gap.js";
import { badRequest, noSuchCommit } from "../errors.js";
import { commitAt, retainedDepths } from "../lineage/chain.js";
import type { Commit, Source } from "../source.js";
import { type CommitInfo, commitInfo, type CommitsPage, MAIN } from "../wire.js";
import { tokenCommit } from "./position.js";
import { damaged, readToken, writeToken } from "./token.js";

const MAX_LIMIT = 1000;
const TOKEN_LIMIT = 100;

export interface HistoryRequest {
  readonly branch?: string | undefined;
  /** With neither this nor `page_token`, the whole history is one page. */
  readonly limit?: number | undefined;
  readonly page_token?: string | undefined;
}

export async function findCommit(source: Source, id: string, visible?: (branch: string) => boolean): Promise<Commit> {
  const commit = await source.commit(id);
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
  let tip = head.commit;
  let commit = tip;
  if (request.page_token !== undefined) {
    const token = readToken(request.page_token, "history", { head });
    if (token.tip === undefined) throw damaged();
    tip = await tokenCommit(source, head.commit, token.tip);
    commit = await tokenCommit(source, tip, token.at);
  }

  const commits: CommitInfo[] = [];
  for await (const depth of retainedDepths(source, tip, commit.depth, -1)) {
    commit = await commitAt(source, commit, depth);
    if (commit.gone) continue;
    if (commits.length === limit)
      return { commits, head_commit_id: tip.id, next_page_token: writeToken("history", { head }, { at: commit, tip }) };
    commits.push(commitInfo(commit));
  }
  return { commits, head_commit_id: tip.id };
}
