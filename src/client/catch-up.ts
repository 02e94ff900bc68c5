import { hasCode } from "../../feed/errors.js";
import type { PollRequest } from "../../feed/paging/poll.js";
import type { FeedPage } from "../../feed/wire.js";
import type { GraphApi } from "./api.js";

const NEW_HEADS = 5;

/** Every page up to the head as it is now, however much is committed meanwhile, or up to `until`. The last page has a cursor. */
export async function* catchUp(
  graph: Pick<GraphApi, "commits" | "poll">,
  request: Omit<PollRequest, "page_token">,
): AsyncGenerator<FeedPage> {
  const { start, cursor, ...scope } = request;
  const head = async (): Promise<string> => (await graph.commits({ branch: scope.branch, limit: 1 })).head_commit_id;
  let until = request.until ?? (await head());
  let position: PollRequest = { start, cursor };
  for (let heads = 0; ;) {
    let page: FeedPage;
    try {
      page = await graph.poll({ ...scope, ...position, until });
    } catch (error) {
      // The head that was aimed at may itself have been cleaned up, and coalescing can reach the new one.
      const missed = until;
      if (
        request.until !== undefined ||
        !hasCode(error, "change_feed_gap") ||
        ++heads > NEW_HEADS ||
        (until = await head()) === missed
      )
        throw error;
      continue;
    }
    heads = 0;
    yield page;
    if (page.caught_up === true) return;
    position = { cursor: page.cursor, page_token: page.next_page_token };
  }
}
