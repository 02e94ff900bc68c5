import type { BlockPage } from "../blocks.js";
import type { Range } from "../changes/intervals.js";
import { ruleChanges } from "../changes/compare-schemas.js";
import { cursorRejected, GraphfeedError } from "../errors.js";
import { commitAt } from "../lineage/chain.js";
import type { Source } from "../source.js";
import { type ChangesRequest, Filter } from "../view/filter.js";
import { causeOf, type CommitChangesPage, versionOf } from "../wire.js";
import { findCommit } from "./history.js";
import { JSON_PAGES, jsonBody } from "./page-formats.js";
import { type PageFormat, PagePacker } from "./page-packer.js";
import { freshPosition, referencesOf } from "./position.js";
import { damaged, readToken, writeToken } from "./token.js";

export interface CommitChangesRequest extends ChangesRequest {
  readonly page_token?: string | undefined;
  /** Changes in a page. */
  readonly limit?: number | undefined;
}

/** One page of a commit's changes against its first parent. A commit on a branch that is not `visible` reads as none. */
export async function commitBlock<C>(
  source: Source,
  id: string,
  request: CommitChangesRequest,
  format: PageFormat<C>,
  visible?: (branch: string) => boolean,
): Promise<BlockPage<C>> {
  return (await commitPage(source, id, request, format, visible)).page;
}

/** The same page in the JSON of the HTTP API. */
export async function commitChanges(
  source: Source,
  id: string,
  request: CommitChangesRequest,
  visible?: (branch: string) => boolean,
): Promise<CommitChangesPage> {
  const { page, range, filter } = await commitPage(source, id, request, JSON_PAGES, visible);
  const { block, ...end } = page;
  const rules = block.continues ? {} : await ruleChanges(source, range, filter);
  return { cause: block.cause, ...rules, ...jsonBody(block, request.types), ...end };
}

async function commitPage<C>(
  source: Source,
  id: string,
  request: CommitChangesRequest,
  format: PageFormat<C>,
  visible: ((branch: string) => boolean) | undefined,
): Promise<{ page: BlockPage<C>; range: Range; filter: Filter }> {
  const commit = await findCommit(source, id, visible);
  const filter = new Filter(request);
  const packer = new PagePacker(source, filter, format, request.limit);
  const token = request.page_token === undefined ? undefined : readToken(request.page_token, "commit", { filter });
  if (token !== undefined && token.at.id !== commit.id) throw cursorRejected("it belongs to another commit");
  if (token !== undefined && token.place === undefined) throw damaged();
  if (commit.depth === 0) {
    throw new GraphfeedError("conflict", `commit ${commit.id} is the first one, so it has no parent to compare with`, {
      change_diff_refusal: { reason: "parentless_commit", graph_commit_id: commit.id },
    });
  }

  const parent = await commitAt(source, commit, commit.depth - 1);
  const references = await referencesOf(source, filter, commit);
  const { aliases } = token ?? (await freshPosition(source, filter, parent, references));
  const range = { from: parent, to: commit, aliases, references };
  const { schema, runs, next: place } = await packer.pack(range, token?.place);
  const page = {
    block: {
      cause: causeOf(commit, undefined, await source.messageOf?.(commit)),
      version: versionOf(commit),
      commit,
      continues: token !== undefined,
      schema,
      runs,
    },
    ...(place && { next_page_token: writeToken("commit", { filter }, { at: commit, aliases, place }) }),
  };
  return { page, range, filter };
}
