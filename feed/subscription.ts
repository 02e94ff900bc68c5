/** The one loop that pages through a feed, for the worker, for jobs and for the client's `follow`. */
import { backoffMs, pause } from "./backoff.js";
import type { BlockPage, TypedPage } from "./blocks.js";
import { hasCode } from "./errors.js";
import type { Feed, FeedRequest } from "./feed.js";
import type { PageEnd } from "./wire.js";

export const WAIT_SECONDS = 25;
/** A connection that is silent for this long is taken for dead. The server goes on with the page, and the next request waits longer. */
const SILENCE_MS = (WAIT_SECONDS + 35) * 1000;
const NEW_HEADS = 5;

/** Pages of any kind will do, since the loop looks only at how each ends. */
export interface Pollable<P extends PageEnd> {
  head?(branch?: string): Promise<string | undefined>;
  poll(request: FeedRequest, signal?: AbortSignal): Promise<P>;
}

export interface Patience {
  /** Ends the loop, without an error. */
  readonly signal?: AbortSignal | undefined;
  /** How many times in a row a request to an unreachable source is repeated. The default is none. */
  readonly retries?: number | undefined;
  readonly onRetry?: ((error: unknown, waitMs: number) => void) | undefined;
}

export interface Paging extends Patience {
  /** With this, the loop goes on after it has caught up, and each poll waits this many seconds for a commit. */
  readonly waitSeconds?: (() => number) | undefined;
  /** The most changes that the next page may hold, where that varies. */
  readonly limit?: (() => number) | undefined;
}

/** Where pages end up. A subscriber keeps its own position, and moves it only over what it has handed over for good. */
export interface Subscriber {
  /** Whether it should settle what it has when the feed fails before it has caught up. */
  readonly salvages: boolean;
  write(page: TypedPage): Promise<void>;
  /** Hands over what has been written, as far as that ends with a whole commit. */
  settle(): Promise<void>;
  /** Called after `settle`, whenever there is nothing more to read for now. */
  caughtUp?(): Promise<void>;
}

export async function subscribe(
  feed: Feed,
  request: FeedRequest,
  subscriber: Subscriber,
  paging: Paging,
): Promise<void> {
  const pages = pagesOf(feed, request, paging);
  for (;;) {
    const next = await pages.next().catch(async (error: unknown) => {
      // The commits before a refusal count. Only a failure of the subscriber itself leaves its position where it was.
      if (subscriber.salvages) await subscriber.settle();
      throw error;
    });
    if (next.done === true) return subscriber.settle();
    await subscriber.write(next.value);
    if (next.value.caught_up !== true) continue;
    await subscriber.settle();
    await subscriber.caughtUp?.();
  }
}

/**
 * Every page up to `until`, or else up to the head. A reader that is behind aims at the head as it is at that moment, so
 * it catches up however much is committed meanwhile.
 */
export async function* pagesOf<P extends PageEnd>(
  feed: Pollable<P>,
  request: FeedRequest,
  paging: Paging = {},
): AsyncGenerator<P, void> {
  const { start, cursor, page_token, until: last, ...scope } = request;
  const { signal, waitSeconds, limit = () => scope.limit } = paging;
  const head = (): Promise<string | undefined> => patiently(async () => feed.head?.(scope.branch), paging);
  let position: FeedRequest = { start, cursor, page_token };
  let until = last;
  let [idle, resumed, missedHeads] = [false, page_token !== undefined, 0];

  while (!isAborted(signal)) {
    let page: P;
    try {
      if (!idle) until ??= await head();
      // The first poll never waits, since `now` must be fixed by a cursor before a connection can break.
      const wait = waitSeconds && (idle ? waitSeconds() : 0);
      const next = { ...scope, ...position, until, wait, limit: limit() };
      page = await patiently(
        (failures) => (wait === undefined ? feed.poll(next) : pollOnce(feed, next, signal, failures)),
        paging,
      );
    } catch (error) {
      if (isAborted(signal)) return;
      // The head that was aimed at may itself have been cleaned up, and coalescing can reach the new one.
      const aim = until;
      if (last !== undefined || aim === undefined || !hasCode(error, "change_feed_gap")) throw error;
      if (++missedHeads > NEW_HEADS || (until = await head()) === aim) throw error;
      continue;
    }
    // A poll that was resumed inside a commit is caught up only with the head that it first saw.
    if (resumed && page.cursor !== undefined) [resumed, page] = [false, { ...page, caught_up: false }];
    yield page;
    [idle, missedHeads] = [page.caught_up === true, 0];
    if (idle && (waitSeconds === undefined || last !== undefined)) return;
    if (idle) until = undefined;
    position = { cursor: page.cursor, page_token: page.next_page_token };
  }
}

/** Every page of a snapshot or a diff. */
export async function* blockPagesOf<P extends BlockPage>(
  read: (pageToken: string | undefined) => Promise<P>,
  pageToken?: string,
): AsyncGenerator<P, void> {
  do {
    const page = await read(pageToken);
    pageToken = page.next_page_token;
    yield page;
  } while (pageToken !== undefined);
}

/** Repeats the very same call while its source is unreachable, so nothing is delivered twice. */
export async function patiently<T>(call: (failures: number) => Promise<T>, patience: Patience): Promise<T> {
  const { signal, retries = 0, onRetry } = patience;
  for (let failures = 0; ;) {
    try {
      return await call(failures);
    } catch (error) {
      if (isAborted(signal) || !hasCode(error, "service_unavailable") || ++failures > retries) throw error;
      const wait = backoffMs(failures);
      onRetry?.(error, wait);
      await pause(wait, signal);
      if (isAborted(signal)) throw error;
    }
  }
}

/** A poll that is given up when its connection stays silent. */
export async function pollOnce<P extends PageEnd>(
  feed: Pollable<P>,
  request: FeedRequest,
  signal: AbortSignal | undefined,
  failures = 0,
): Promise<P> {
  const ending = new AbortController();
  const end = (): void => ending.abort();
  const timer = setTimeout(end, SILENCE_MS * Math.min(1 + failures, 5));
  if (isAborted(signal)) end();
  signal?.addEventListener("abort", end);
  try {
    return await feed.poll(request, ending.signal);
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", end);
  }
}

function isAborted(signal: AbortSignal | undefined): boolean {
  return signal?.aborted === true;
}
