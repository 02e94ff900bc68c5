/** Follows a feed by long polls, which any proxy passes and which lose nothing when they break. */
import { backoffMs, pause } from "../../feed/backoff.js";
import { hasCode } from "../../feed/errors.js";
import type { PollRequest } from "../../feed/paging/poll.js";
import type { Block, FeedPage } from "../../feed/wire.js";
import type { GraphApi } from "./api.js";
import { type Change, parsedBlock } from "./typed-graph.js";

export const WAIT_SECONDS = 25;
/** A connection that is silent for this long is taken for dead. The server goes on with the page, and the next one joins in and waits longer. */
const SILENCE_MS = (WAIT_SECONDS + 35) * 1000;

export interface FollowRequest extends Omit<PollRequest, "page_token" | "cursors" | "wait"> {
  /** Ends the loop, without an error. */
  readonly signal?: AbortSignal | undefined;
  /** Yields a block that spans pages piece by piece, so that memory does not grow with a commit. */
  readonly split?: boolean | undefined;
  /** Failures in a row after which the error is thrown. By default it never gives up. */
  readonly retries?: number | undefined;
  readonly onRetry?: ((error: unknown, waitMs: number) => void) | undefined;
}

/** `cursor` is the position after the block. With `split`, only a block's last piece has it. */
export type FollowedBlock = Block<Change>;

export async function* follow(graph: GraphApi, request: FollowRequest): AsyncGenerator<FollowedBlock, void> {
  const { signal, split, retries = Infinity, onRetry, start, cursor, ...scope } = request;
  // Without a wait, since `now` must be fixed by a cursor before a connection can break.
  let position: PollRequest = { start, cursor };
  let open: (FollowedBlock & { changes: Change[] }) | undefined;
  for (let failures = 0; signal?.aborted !== true;) {
    let page: FeedPage;
    try {
      page = await pollOnce(graph, { ...scope, ...position, cursors: true }, signal, failures);
    } catch (error) {
      if (isAborted(signal)) return;
      if (!hasCode(error, "service_unavailable") || ++failures > retries) throw error;
      const wait = backoffMs(failures);
      onRetry?.(error, wait);
      await pause(wait, signal);
      continue;
    }
    failures = 0;
    for (const piece of page.blocks) {
      const block = open === undefined ? parsedBlock(piece) : joined(open, parsedBlock(piece));
      open = block.cursor === undefined && split !== true ? block : undefined;
      if (open === undefined) yield block;
      if (isAborted(signal)) return;
    }
    if (page.caught_up === true && scope.until !== undefined) return;
    position = { cursor: page.cursor, page_token: page.next_page_token, wait: WAIT_SECONDS };
  }
}

export async function pollOnce(
  graph: GraphApi,
  request: PollRequest,
  signal: AbortSignal | undefined,
  failures: number,
): Promise<FeedPage> {
  const ending = new AbortController();
  const end = (): void => ending.abort();
  const timer = setTimeout(end, SILENCE_MS * Math.min(1 + failures, 5));
  if (isAborted(signal)) end();
  signal?.addEventListener("abort", end);
  try {
    return await graph.poll({ wait: 0, ...request }, ending.signal);
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", end);
  }
}

function isAborted(signal: AbortSignal | undefined): boolean {
  return signal?.aborted === true;
}

function joined<B extends FollowedBlock & { changes: Change[] }>(
  block: B,
  { changes, cursor, types = [] }: FollowedBlock,
): B {
  for (const change of changes) block.changes.push(change);
  const known = block.types?.concat(types.filter(({ id }) => id !== block.types?.at(-1)?.id));
  return { ...block, ...(known && { types: known }), ...(cursor !== undefined && { cursor }) };
}
