import { type ChangesRequest, Filter } from "../changes/filter.js";
import { gapAt } from "../changes/range.js";
import { GraphfeedError, hasCode, quote } from "../errors.js";
import type { ChainPoint } from "../lineage/chain.js";
import type { Commit, Source } from "../source.js";
import { type DiffPage, MAIN } from "../wire.js";
import { pageBody, PagePacker } from "./page-packer.js";
import { freshPosition, tokenCommit } from "./position.js";
import { damaged, readToken, rejected, writeToken } from "./token.js";

export interface DiffRequest extends ChangesRequest {
  /** Each a branch or a commit. */
  readonly from: string;
  readonly to: string;
  readonly page_token?: string | undefined;
  /** Changes in a page. */
  readonly limit?: number | undefined;
}

/** One page of the net change between any two points. Later pages stand while branches move. */
export async function diff(source: Source, request: DiffRequest): Promise<DiffPage> {
  const filter = new Filter(request);
  const packer = new PagePacker(source, filter, request.limit);
  const scope = { head: await source.head(MAIN), filter, sides: [request.from, request.to] };
  const token = request.page_token === undefined ? undefined : readToken(request.page_token, "diff", scope);
  if (token !== undefined && (token.from === undefined || token.place === undefined)) throw damaged();
  const from = await side(source, request.from, token?.from);
  const to = await side(source, request.to, token?.at);

  const references = filter.excludesAny ? [to, (await source.head(to.branch)).commit] : [];
  const { aliases } = token ?? (await freshPosition(source, filter, from, references));
  const packed = await packer.pack({ from, to, aliases, references }, token?.place);
  const place = packed.next;
  return {
    from_commit_id: from.id,
    to_commit_id: to.id,
    ...pageBody(packed, token !== undefined),
    ...(place && { next_page_token: writeToken("diff", scope, { at: to, from, aliases, place }) }),
  };
}

/** `pinned` is what the name stood for on the first page. */
async function side(source: Source, name: string, pinned: ChainPoint | undefined): Promise<Commit> {
  const head = await source.head(name).catch((error: unknown) => {
    if (hasCode(error, "not_found") || hasCode(error, "bad_request")) return undefined;
    throw error;
  });
  const commit =
    head && pinned ? await tokenCommit(source, head.commit, pinned) : (head?.commit ?? (await source.commit(name)));
  if (commit === undefined) {
    const newest = (await source.head(MAIN)).commit.id;
    throw new GraphfeedError(
      "not_found",
      `there is no branch or commit ${quote(name)}; the newest commit of main is ${newest}`,
    );
  }
  if (commit.gone) throw gapAt(commit.id);
  if (pinned !== undefined && pinned.id !== commit.id) throw rejected(`${quote(name)} names another commit now`);
  return commit;
}
