/** Follows a feed by long polls, which any proxy passes and which lose nothing when they break. */
import type { PollRequest } from "../../feed/paging/poll.js";
import { pagesOf, WAIT_SECONDS } from "../../feed/subscription.js";
import type { Block, FeedPage } from "../../feed/wire.js";
import type { GraphApi } from "./api.js";
import { type Change, parsedBlock } from "./typed-graph.js";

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
  const { signal, split, retries = Infinity, onRetry, ...scope } = request;
  const paging = { signal, retries, onRetry, waitSeconds: () => WAIT_SECONDS };
  let open: (FollowedBlock & { changes: Change[] }) | undefined;
  for await (const page of pagesOf<FeedPage>(graph, { ...scope, cursors: true }, paging)) {
    for (const piece of page.blocks) {
      const block = open === undefined ? parsedBlock(piece) : joined(open, parsedBlock(piece));
      open = block.cursor === undefined && split !== true ? block : undefined;
      if (open === undefined) yield block;
      if (signal?.aborted === true) return;
    }
  }
}

function joined<B extends FollowedBlock & { changes: Change[] }>(
  block: B,
  { changes, cursor, types = [] }: FollowedBlock,
): B {
  for (const change of changes) block.changes.push(change);
  const known = block.types?.concat(types.filter(({ id }) => id !== block.types?.at(-1)?.id));
  return { ...block, ...(known && { types: known }), ...(cursor !== undefined && { cursor }) };
}
