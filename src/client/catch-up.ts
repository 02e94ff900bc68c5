import type { PollRequest } from "../../feed/paging/poll.js";
import type { FeedPage } from "../../feed/wire.js";
import type { GraphApi } from "./api.js";

/** Every page up to the head as it is now, however much is committed meanwhile. The last page has a cursor. */
export async function* catchUp(
  graph: GraphApi,
  request: Omit<PollRequest, "page_token" | "until">,
): AsyncGenerator<FeedPage> {
  const { start, cursor, ...scope } = request;
  const until = (await graph.commits({ branch: scope.branch, limit: 1 })).head_commit_id;
  let position: PollRequest = { start, cursor };
  for (;;) {
    const page = await graph.poll({ ...scope, ...position, until });
    yield page;
    if (page.caught_up === true) return;
    position = { cursor: page.cursor, page_token: page.next_page_token };
  }
}
