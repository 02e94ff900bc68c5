import { Filter, type FilterRequest } from "../changes/filter.js";
import type { Place } from "../changes/range.js";
import { badRequest, GraphfeedError, hasCode } from "../errors.js";
import { commitAt } from "../lineage/chain.js";
import type { Commit, Head, Source } from "../source.js";
import { causeOf, type FeedPage, MAIN } from "../wire.js";
import { type Packed, type PackedChange, PagePacker } from "./page-packer.js";
import { cursorAt, namedCommit, startCommit, tokenCommit } from "./position.js";
import { damaged, readToken, writeToken } from "./token.js";

const COMMITS_PER_POLL = 128;

export interface PollRequest extends FilterRequest {
  readonly branch?: string | undefined;
  /** `now` (the default), `beginning` or `after:<commit id>`. At most one of this, `cursor` and `page_token`. */
  readonly start?: string | undefined;
  readonly cursor?: string | undefined;
  readonly page_token?: string | undefined;
  /** The feed ends with this commit. */
  readonly until?: string | undefined;
  /** Changes in a page. */
  readonly limit?: number | undefined;
}

export interface PolledBlock {
  readonly commit: Commit;
  readonly changes: readonly PackedChange[];
}

export interface Polled {
  readonly head: Head;
  readonly blocks: readonly PolledBlock[];
  /** A page token means that the last block goes on. */
  readonly end: { readonly next_page_token: string } | { readonly cursor: string; readonly caught_up: boolean };
}

interface Position {
  /** The last commit that the reader has in full. */
  readonly done: Commit;
  readonly place: Place | undefined;
  /** The head as it was when the poll began. */
  readonly tip: Commit;
  readonly stop: number;
}

/** One page of a branch's feed. */
export async function poll(source: Source, request: PollRequest): Promise<Polled> {
  const filter = new Filter(request);
  const packer = new PagePacker(source, filter, request.limit);
  if ([request.cursor, request.start, request.page_token].filter((given) => given !== undefined).length > 1) {
    throw badRequest("give at most one of cursor, start and page_token");
  }
  const head = await source.head(request.branch ?? MAIN);
  const position =
    request.page_token === undefined
      ? await beginPoll(source, head, filter, request)
      : await resumePoll(source, head, filter, request.page_token);

  const { tip, stop } = position;
  let { done, place } = position;
  const blocks: PolledBlock[] = [];
  while (done.depth < stop) {
    let commit: Commit;
    let packed: Packed;
    try {
      commit = await commitAt(source, tip, done.depth + 1);
      packed = await packer.pack({ from: done, to: commit }, place);
    } catch (error) {
      // What is readable comes first. The next poll starts at the refusal, and reports it.
      if (blocks.length > 0 && (hasCode(error, "change_feed_gap") || hasCode(error, "conflict"))) break;
      throw withCursor(error, cursorAt(head, filter, done));
    }
    if (packed.next !== undefined && packed.changes.length === 0) break;
    blocks.push({ commit, changes: packed.changes });
    if (packed.next !== undefined) {
      const next_page_token = writeToken("feed", { head, filter }, { at: commit, tip, stop, place: packed.next });
      return { head, blocks, end: { next_page_token } };
    }
    done = commit;
    place = undefined;
  }
  return { head, blocks, end: { cursor: cursorAt(head, filter, done), caught_up: done.depth >= tip.depth } };
}

export function feedPage({ blocks, end }: Polled): FeedPage {
  return {
    blocks: blocks.map(({ commit, changes }) => ({ cause: causeOf(commit), changes: changes.map(({ json }) => json) })),
    ...end,
  };
}

async function beginPoll(source: Source, head: Head, filter: Filter, request: PollRequest): Promise<Position> {
  const done =
    request.cursor === undefined
      ? await startCommit(source, head, request.start ?? "now")
      : await tokenCommit(source, head.commit, readToken(request.cursor, "cursor", { head, filter }).at);
  const tip = request.until === undefined ? head.commit : await namedCommit(source, head, request.until);
  return { done, place: undefined, tip, stop: Math.min(tip.depth, done.depth + COMMITS_PER_POLL) };
}

async function resumePoll(source: Source, head: Head, filter: Filter, pageToken: string): Promise<Position> {
  const { at, tip: tipPoint, stop, place } = readToken(pageToken, "feed", { head, filter });
  if (tipPoint === undefined || stop === undefined || place === undefined) throw damaged();
  if (at.depth < 1 || stop < at.depth || stop > tipPoint.depth || stop >= at.depth + COMMITS_PER_POLL) throw damaged();
  const tip = await tokenCommit(source, head.commit, tipPoint);
  const inside = await tokenCommit(source, tip, at);
  return { done: await commitAt(source, inside, at.depth - 1), place, tip, stop };
}

function withCursor(error: unknown, cursor: string): unknown {
  if (!hasCode(error, "change_feed_gap") || error.details.change_feed_gap === undefined) return error;
  const details = { change_feed_gap: { ...error.details.change_feed_gap, cursor } };
  return new GraphfeedError(error.code, error.message, details, { cause: error.cause });
}
