/** The feed for readers that wait for it: long polls and streams. */
import { within } from "../../feed/backoff.js";
import { badRequest } from "../../feed/errors.js";
import type { PollRequest } from "../../feed/paging/poll.js";
import type { Head, Source } from "../../feed/source.js";
import type { FeedPage, PageEnd } from "../../feed/wire.js";
import { HeadWatch } from "./head-watch.js";
import { type InTurn, type SharedPage, SharedPages } from "./shared-pages.js";

const MAX_SECONDS = 60;
const HEARTBEAT_SECONDS = 15;

export interface StreamRequest extends PollRequest {
  /** Seconds of silence before a page without blocks. */
  readonly heartbeat?: number | undefined;
}

export const AT_ONCE: InTurn = (make) => make();

const feeds = new WeakMap<Source, LiveFeed>();

export class LiveFeed {
  /** Everyone who waits on a source shares one. */
  static of(source: Source): LiveFeed {
    const feed = feeds.get(source) ?? new LiveFeed(source);
    feeds.set(source, feed);
    return feed;
  }

  readonly heads: HeadWatch;
  private readonly pages: SharedPages;

  private constructor(source: Source) {
    this.heads = new HeadWatch(source);
    this.pages = new SharedPages(source);
  }

  /** A long poll in JSON, whose pages are shared with other readers at the same position. */
  longPoll(request: PollRequest, signal?: AbortSignal, inTurn = AT_ONCE): Promise<FeedPage> {
    return this.waitForBlock(request, signal, (next) => this.pages.current(next, inTurn));
  }

  /** The first page that has a block, or an empty one when the time is up or the signal comes. */
  async waitForBlock<P extends PageEnd & { readonly blocks: readonly unknown[] }>(
    { wait = 0, ...request }: PollRequest,
    signal: AbortSignal | undefined,
    read: (request: PollRequest) => Promise<{ readonly page: P; readonly head: Head }>,
  ): Promise<P> {
    const deadline = performance.now() + milliseconds("wait", wait, 0);
    let { page, head } = await read(request);
    while (page.blocks.length === 0 && request.until === undefined && wait > 0) {
      if (!(await this.heads.moved(head, deadline - performance.now(), signal))) break;
      ({ page, head } = await read(after(request, page)));
    }
    return page;
  }

  /**
   * Pages for ever, or up to `until`. The first comes at once, and none is made before the one before it is taken.
   * `check` may refuse the reader, before the first page is made and before each is given.
   */
  stream(
    request: StreamRequest,
    signal: AbortSignal,
    check: () => void,
    inTurn = AT_ONCE,
  ): AsyncIterableIterator<FeedPage, void> {
    const stream = new PageStream(this.heads, this.pages, request, signal, inTurn);
    return {
      async next() {
        check();
        const value = await stream.next();
        check();
        return value === undefined ? { done: true, value } : { value };
      },
      [Symbol.asyncIterator]() {
        return this;
      },
    };
  }
}

/** It is no generator, because a generator would keep its last page in memory for as long as it waits. */
class PageStream {
  private readonly request: PollRequest;
  private readonly quietMs: number;
  /** Where the last page ended, and the head that it saw. */
  private last: (PageEnd & { readonly head: Head; readonly idle: boolean }) | undefined;
  private coming: Promise<SharedPage> | undefined;

  constructor(
    private readonly heads: HeadWatch,
    private readonly pages: SharedPages,
    { heartbeat = HEARTBEAT_SECONDS, wait = 0, ...request }: StreamRequest,
    private readonly signal: AbortSignal,
    private readonly inTurn: InTurn,
  ) {
    milliseconds("wait", wait, 0);
    this.quietMs = milliseconds("heartbeat", heartbeat, 0.1);
    this.request = request;
  }

  /** Undefined at the end. */
  async next(): Promise<FeedPage | undefined> {
    const { request, last, quietMs, signal } = this;
    if (last === undefined) return this.given(await this.pages.current(request, this.inTurn), request.page_token);
    const { cursor, caught_up } = last;
    if (caught_up === true && request.until !== undefined) return undefined;
    if (this.coming === undefined) {
      const moved = !last.idle || (await this.heads.moved(last.head, quietMs, signal));
      if (signal.aborted) return undefined;
      if (!moved) return { blocks: [], cursor, caught_up };
      this.coming = this.pages.next(after(request, last), this.inTurn);
    }
    for (;;) {
      const came = await within(this.coming, quietMs, signal);
      if (came !== undefined) return this.given(came, last.next_page_token);
      if (signal.aborted) return undefined;
      if (cursor !== undefined) return { blocks: [], cursor, caught_up: false };
    }
  }

  private given({ page, head }: SharedPage, pageToken: string | undefined): FeedPage {
    const { cursor, next_page_token, caught_up } = page;
    // A page that began inside a block is caught up only with the head that the block's first page saw.
    this.last = { cursor, next_page_token, caught_up, head, idle: caught_up === true && pageToken === undefined };
    this.coming = undefined;
    return page;
  }
}

function after(request: PollRequest, { cursor, next_page_token }: PageEnd): PollRequest {
  return { ...request, start: undefined, cursor, page_token: next_page_token };
}

function milliseconds(parameter: string, seconds: number, least: number): number {
  if (seconds >= least && seconds <= MAX_SECONDS) return seconds * 1000;
  throw badRequest(`${parameter} is from ${least} to ${MAX_SECONDS} seconds, not ${seconds}`);
}
