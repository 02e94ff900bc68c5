/** The feed for readers that wait for it: long polls and streams. */
import { badRequest } from "../../feed/errors.js";
import type { PollRequest } from "../../feed/paging/poll.js";
import type { Source } from "../../feed/source.js";
import type { FeedPage } from "../../feed/wire.js";
import { within } from "../client/backoff.js";
import { HeadWatch } from "./head-watch.js";
import { SharedPages } from "./shared-pages.js";

const MAX_SECONDS = 60;
const HEARTBEAT_SECONDS = 15;

export interface StreamRequest extends PollRequest {
  /** Seconds of silence before a page without blocks. */
  readonly heartbeat?: number | undefined;
}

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

  /** The first page that has a block, or an empty one when the time is up or the signal comes. */
  async longPoll({ wait = 0, ...request }: PollRequest, signal?: AbortSignal): Promise<FeedPage> {
    const deadline = performance.now() + milliseconds("wait", wait, 0);
    let { page, head } = await this.pages.current(request);
    while (page.blocks.length === 0 && request.until === undefined) {
      if (!(await this.heads.moved(head, deadline - performance.now(), signal))) break;
      ({ page, head } = await this.pages.current(after(request, page)));
    }
    return page;
  }

  /** Pages for ever, or up to `until`. The first comes at once, and none is made before the one before it is taken. */
  async *stream(
    { heartbeat = HEARTBEAT_SECONDS, wait = 0, ...request }: StreamRequest,
    signal: AbortSignal,
  ): AsyncGenerator<FeedPage, void> {
    milliseconds("wait", wait, 0);
    const quiet = milliseconds("heartbeat", heartbeat, 0.1);
    let asked: PollRequest = request;
    let shared = await this.pages.current(asked);
    for (;;) {
      const { page, head } = shared;
      const { cursor, caught_up } = page;
      yield page;
      if (caught_up === true && request.until !== undefined) return;
      // A page that began inside a block is caught up only with the head that the block's first page saw.
      const idle = caught_up === true && asked.page_token === undefined;
      while (idle && !(await this.heads.moved(head, quiet, signal)) && !signal.aborted)
        yield { blocks: [], cursor, caught_up };
      if (signal.aborted) return;

      asked = after(request, page);
      const coming = this.pages.next(asked);
      let came = await within(coming, quiet, signal);
      for (; came === undefined; came = await within(coming, quiet, signal)) {
        // eslint-disable-next-line @typescript-eslint/no-unnecessary-condition -- it can change while waiting
        if (signal.aborted) return;
        if (cursor !== undefined) yield { blocks: [], cursor, caught_up: false };
      }
      shared = came;
    }
  }
}

function after(request: PollRequest, { cursor, next_page_token }: FeedPage): PollRequest {
  return { ...request, start: undefined, cursor, page_token: next_page_token };
}

function milliseconds(parameter: string, seconds: number, least: number): number {
  if (seconds >= least && seconds <= MAX_SECONDS) return seconds * 1000;
  throw badRequest(`${parameter} is from ${least} to ${MAX_SECONDS} seconds, not ${seconds}`);
}
