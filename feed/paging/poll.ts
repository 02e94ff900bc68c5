import type { TypedBlock, TypedPage } from "../blocks.js";
import type { Place } from "../changes/place.js";
import { badRequest, GraphfeedError, hasCode } from "../errors.js";
import { commitAt, retainedDepths } from "../lineage/chain.js";
import { type Commit, type Head, type Source, Unretained } from "../source.js";
import { type ChangesRequest, Filter, isSecond } from "../view/filter.js";
import { causeOf, type FeedPage, MAIN, versionOf } from "../wire.js";
import { JSON_PAGES, jsonBody } from "./page-formats.js";
import { type Packed, type PageFormat, PagePacker } from "./page-packer.js";
import { type Standing, withAdvice } from "./poll-advice.js";
import { cursorAt, holdCommit, namedCommit, type Position, startPosition, tokenCommit } from "./position.js";
import { damaged, readToken, writeToken } from "./token.js";

export const COMMITS_PER_POLL = 128;
const HOLD_ATTEMPTS = 5;

/** What stays the same from one poll to the next. */
export interface FeedScope extends ChangesRequest {
  readonly branch?: string | undefined;
  /** `fail` (the default) or `coalesce`. */
  readonly on_gap?: string | undefined;
}

export interface PollRequest extends FeedScope {
  /** `now` (the default), `beginning`, `after:<commit id>` or `at:<time>`. At most one of this, `cursor` and `page_token`. */
  readonly start?: string | undefined;
  readonly cursor?: string | undefined;
  readonly page_token?: string | undefined;
  /** The feed ends with this commit, which may be named as `at:<time>`. */
  readonly until?: string | undefined;
  /** Changes in a page. */
  readonly limit?: number | undefined;
  /** Each block that ends in the page has a cursor of its own. */
  readonly cursors?: boolean | undefined;
  /** Seconds to wait for a block. Waiting is not done here. */
  readonly wait?: number | undefined;
}

/** One commit's changes in a page. It doubles as the position to resume from. */
interface PolledBlock<C> extends Packed<C>, TypedBlock<C> {
  readonly commit: Commit;
}

/** What a poll reads up to. */
export interface Horizon {
  /** As it was when the page was made. */
  readonly head: Head;
  /** The commit that `until` names, or else the head. */
  readonly tip: Commit;
}

export interface Polled<C> extends TypedPage<C> {
  readonly horizon: Horizon;
}

interface Progress {
  /** What the reader has in full. */
  readonly done: Position;
  readonly inside?: { readonly commit: Commit; readonly place: Place };
  /** The head as it was when the poll began. */
  readonly tip: Commit;
  readonly stop: number;
}

/** One page of a branch's feed. `known` spares looking the horizon up again, and is that of the same branch and `until`. */
export async function poll<C>(
  source: Source,
  request: PollRequest,
  format: PageFormat<C>,
  known?: Horizon,
): Promise<Polled<C>> {
  if ([request.cursor, request.start, request.page_token].filter((given) => given !== undefined).length > 1) {
    throw badRequest("give at most one of cursor, start and page_token");
  }
  for (let attempt = 1; ; attempt++) {
    const reading = new Poll(source, request, format);
    const { needed, ...page } = await reading.read(known).catch((error: unknown) => {
      throw withAdvice(error, reading.standing);
    });
    try {
      for (const commit of needed) await holdCommit(source, commit);
      return page;
    } catch (error) {
      // Cleanup took a commit between its reading and its holding. Nobody has seen this page, so it is made again.
      if (!hasCode(error, "change_feed_gap") || attempt === HOLD_ATTEMPTS) throw withAdvice(error, reading.standing);
    }
  }
}

/** The same page in the JSON of the HTTP API. */
export async function pollJson(source: Source, request: PollRequest): Promise<{ page: FeedPage; head: Head }> {
  const { horizon, blocks, ...end } = await poll(source, request, JSON_PAGES);
  const shown = blocks.map((block) => ({
    cause: block.cause,
    ...(block.cursor !== undefined && { cursor: block.cursor }),
    ...jsonBody(block, request.types),
  }));
  return { page: { blocks: shown, ...end }, head: horizon.head };
}

class Poll<C> {
  standing: Standing = {};
  private readonly filter: Filter;
  private readonly packer: PagePacker<C>;
  private readonly coalesces: boolean;

  constructor(
    private readonly source: Source,
    private readonly request: PollRequest,
    private readonly format: PageFormat<C>,
  ) {
    this.filter = new Filter(request);
    this.packer = new PagePacker(source, this.filter, format, request.limit);
    this.coalesces = isSecond("on_gap", request.on_gap, "fail", "coalesce");
  }

  /** `needed` is what the next page will start from, newest first. */
  async read(known: Horizon | undefined): Promise<Polled<C> & { needed: readonly Commit[] }> {
    const { source, filter, request } = this;
    const head = known?.head ?? (await source.head(request.branch ?? MAIN));
    this.standing = { lacksKey: head.lacksKey };
    let progress =
      request.page_token === undefined
        ? await this.begin(head, known?.tip)
        : await this.resume(head, request.page_token);
    const { tip, stop } = progress;
    // A first run that fails before it stores a cursor will name this start again.
    if (request.start !== undefined) await source.hold?.(progress.done.commit).catch(unlessUnretained);
    const blocks: PolledBlock<C>[] = [];
    while (progress.done.commit.depth < stop) {
      const { done } = progress;
      let block: PolledBlock<C>;
      try {
        block = await this.nextBlock(head, progress);
      } catch (error) {
        // What is readable comes first. The next poll starts at the refusal, and reports it.
        if (blocks.length > 0 && error instanceof GraphfeedError) break;
        const mayCoalesce = !this.coalesces && isGapSparing(error, done.commit) && isGapSparing(error, tip);
        this.standing = { ...this.standing, cursor: cursorAt(head, filter, done), mayCoalesce };
        throw error;
      }
      const { commit: at, next: place } = block;
      if (place !== undefined && block.runs.length === 0) break;
      if (this.format.oneShape === true && blocks.length > 0 && block.schema.length > 0) break;
      blocks.push(
        request.cursors === true && place === undefined ? { ...block, cursor: cursorAt(head, filter, block) } : block,
      );
      if (place !== undefined) {
        const from = block.cause.coalesced_from === undefined ? undefined : done.commit;
        const token = { at, from, aliases: done.aliases, tip, stop: Math.max(stop, at.depth), place };
        return {
          horizon: { head, tip },
          blocks,
          next_page_token: writeToken("feed", { head, filter }, token),
          needed: [at, done.commit],
        };
      }
      progress = { done: block, tip, stop };
    }
    const { done } = progress;
    const cursor = cursorAt(head, filter, done);
    return { horizon: { head, tip }, blocks, cursor, caught_up: done.commit.depth >= tip.depth, needed: [done.commit] };
  }

  private async nextBlock(head: Head, { done, inside, tip }: Progress): Promise<PolledBlock<C>> {
    if (inside !== undefined) return this.block(head, done, inside.commit, inside.place);
    const next = done.commit.depth + 1;
    const bridgeable = (error: unknown): boolean => this.coalesces && isGapSparing(error, done.commit);
    try {
      return await this.block(head, done, await commitAt(this.source, tip, next));
    } catch (gap) {
      if (!bridgeable(gap)) throw gap;
      for await (const depth of retainedDepths(this.source, tip, next + 1, 1)) {
        try {
          // Held first: an owner that cleans up more often than a long block can be read would otherwise always win.
          return await this.block(head, done, await holdCommit(this.source, await commitAt(this.source, tip, depth)));
        } catch (error) {
          if (!hasCode(error, "change_feed_gap")) throw error;
          if (!bridgeable(error)) break;
        }
      }
      throw gap;
    }
  }

  private async block(
    head: Head,
    { commit: from, aliases }: Position,
    commit: Commit,
    place?: Place,
  ): Promise<PolledBlock<C>> {
    const adjacent = commit.depth === from.depth + 1;
    const packed = await this.packer.pack({ from, to: commit, aliases, references: [head.commit] }, place);
    // The id of a parent that is gone is only the start of what it was.
    if (adjacent && commit.parent !== undefined && !from.id.startsWith(commit.parent)) {
      throw new GraphfeedError(
        "conflict",
        `commit ${commit.id} does not follow ${from.id}: the source was replaced, or is damaged. Take a new baseline`,
        { reason: "source_replaced", remedy: { action: "baseline" } },
      );
    }
    const cause = causeOf(commit, adjacent ? undefined : from, await this.source.messageOf?.(commit));
    // Object spread was the largest cost in the profile of a small commit.
    return Object.assign(packed, { commit, cause, version: versionOf(commit), continues: place !== undefined });
  }

  private async begin(head: Head, knownTip: Commit | undefined): Promise<Progress> {
    const { source, filter, request } = this;
    const token = request.cursor === undefined ? undefined : readToken(request.cursor, "cursor", { head, filter });
    const done =
      token === undefined
        ? await startPosition(source, head, filter, request.start ?? "now")
        : { commit: await tokenCommit(source, head.commit, token.at), aliases: token.aliases };
    const tip =
      knownTip ?? (request.until === undefined ? head.commit : await namedCommit(source, head, request.until));
    return { done, tip, stop: Math.min(tip.depth, done.commit.depth + COMMITS_PER_POLL) };
  }

  private async resume(head: Head, pageToken: string): Promise<Progress> {
    const { source, filter } = this;
    const { at, from, aliases, tip: tipPoint, stop, place } = readToken(pageToken, "feed", { head, filter });
    if (tipPoint === undefined || stop === undefined || place === undefined) throw damaged();
    if (at.depth <= (from?.depth ?? 0) || stop < at.depth || stop > tipPoint.depth) throw damaged();
    if (stop >= at.depth + COMMITS_PER_POLL) throw damaged();
    const tip = await tokenCommit(source, head.commit, tipPoint);
    const commit = await tokenCommit(source, tip, at);
    const before = from ? await tokenCommit(source, commit, from) : await commitAt(source, commit, at.depth - 1);
    return { done: { commit: before, aliases }, inside: { commit, place }, tip, stop };
  }
}

/** A gap that leaves `commit` itself readable, as far as is known. */
function isGapSparing(error: unknown, commit: Commit): boolean {
  if (!hasCode(error, "change_feed_gap") || commit.gone || commit.reclaimed) return false;
  const { cause } = error;
  return !(cause instanceof Unretained && commit.pins.some((pin) => pin.state === cause.state));
}

function unlessUnretained(error: unknown): void {
  if (!(error instanceof Unretained)) throw error;
}
