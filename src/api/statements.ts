/** GQ's branch and commit statements. Each is a wrapper of one call, so it has that call's permissions and errors. */
import { badRequest } from "../../feed/errors.js";
import { JsonReader } from "../../feed/values/json-reader.js";
import { type CommitInfo, MAIN } from "../../feed/wire.js";
import {
  type GraphApi,
  type GraphWriter,
  type MutateRequest,
  type Read,
  writerOf,
  type Written,
} from "../client/api.js";
import { NO_READS, parseMutations } from "../graph/gq/parse-mutation.js";
import { parseStatement } from "../graph/gq/parse-statement.js";
import type { Statement } from "../graph/gq/syntax.js";

const DIFF_COLUMNS = ["kind", "type", "id", "op", "before", "after"];

/** Undefined for a text that declares queries. */
export function statementIn({ query, ...rest }: MutateRequest): Statement | undefined {
  const statement = parseStatement(query);
  const extra = Object.entries<unknown>(rest).find(([, value]) => value !== undefined)?.[0];
  if (statement !== undefined && extra !== undefined) throw badRequest(`${statement.verb} takes no ${extra}`);
  return statement;
}

export async function readStatement(api: GraphApi, request: MutateRequest): Promise<Read> {
  const statement = statementIn(request);
  if (statement === undefined) {
    if (/\bmatch\s*\{/.test(request.query)) throw badRequest(NO_READS);
    parseMutations(request.query);
    throw badRequest("this query writes; send it to mutate");
  }
  const answer = (columns: readonly string[], rows: readonly string[]): Read => ({
    query_name: statement.verb,
    target: { branch: null, snapshot: null },
    row_count: rows.length,
    columns,
    rows,
  });
  const oneRow = (row: object): Read => answer(Object.keys(row), [JSON.stringify(row)]);
  switch (statement.verb) {
    case "branch list":
      return answer(
        ["name"],
        (await api.branches()).branches.map((name) => JSON.stringify({ name })),
      );
    case "branch merge-base": {
      const { merge_base, ...ends } = await api.mergeBase(statement);
      return oneRow({ ...ends, merge_base_commit_id: merge_base.graph_commit_id });
    }
    case "branch diff": {
      const { source: from, to } = statement;
      const diff = await (to === undefined ? api.branchDiff(statement) : api.diff({ ...statement, from, to }));
      const { from_commit_id, to_commit_id, base_commit_id, next_page_token } = diff;
      return {
        ...answer(DIFF_COLUMNS, diff.changes.map(withPlainType)),
        page: { from_commit_id, to_commit_id, base_commit_id, next_page_token },
      };
    }
    default: {
      if (statement.verb !== "branch merge" || !statement.dry_run)
        throw badRequest(`${statement.verb} writes; send it to mutate`);
      const { source, target, outcome } = await writerOf(api).merge(statement);
      return oneRow({ source, target, outcome });
    }
  }
}

export async function writeStatement(
  api: GraphWriter,
  statement: Statement,
  actor: string | undefined,
): Promise<Written> {
  const answer = (branch: string, outcome: Written["outcome"], commit: CommitInfo | null = null): Written => ({
    branch,
    query_name: statement.verb,
    affected_nodes: 0,
    affected_edges: 0,
    actor_id: actor ?? null,
    commit,
    outcome,
  });
  switch (statement.verb) {
    case "branch create": {
      const { name, from, from_commit_id } = await api.createBranch(statement);
      return answer(name, { kind: "created", name, from, from_commit_id });
    }
    case "branch delete":
      await api.deleteBranch(statement.name);
      return answer(statement.name, { kind: "deleted", name: statement.name });
    case "commit publish": {
      const commit = await api.publishCommit(statement.id);
      return answer(commit.graph_branch ?? MAIN, { kind: "published", graph_commit_id: statement.id }, commit);
    }
    case "commit drop":
      return answer((await api.dropCommit(statement.id))?.branch ?? MAIN, {
        kind: "dropped",
        graph_commit_id: statement.id,
      });
    default: {
      if (statement.verb !== "branch merge" || statement.dry_run)
        throw badRequest(`this ${statement.verb} only reads; send it to query`);
      const { source, target, outcome, commit } = await api.merge(statement);
      return answer(target, { kind: "merged", source, target, merge: outcome }, commit);
    }
  }
}

function withPlainType(change: string): string {
  const reader = new JsonReader(change);
  const members: string[] = [];
  reader.members((key) => {
    const raw = reader.raw();
    members.push(`"${key}":${key === "type" ? JSON.stringify((JSON.parse(raw) as { name: string }).name) : raw}`);
  });
  return `{${members.join(",")}}`;
}
