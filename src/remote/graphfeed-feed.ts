import type { BlockPage, SnapshotPage, TypedPage } from "../../feed/blocks.js";
import { type AnyPage, decodePage } from "../../feed/encode/page-transport.js";
import { GraphfeedError, messageOf } from "../../feed/errors.js";
import type { Feed, FeedRequest } from "../../feed/feed.js";
import { item } from "../../feed/item.js";
import type { DiffRequest } from "../../feed/paging/diff.js";
import type { SnapshotRequest } from "../../feed/paging/snapshot.js";
import { filterOptions } from "../../feed/view/filter.js";
import { TYPED_PAGE } from "../client/protocol.js";
import type { Call, Transport } from "../client/transport.js";
import { isSpoolToken } from "./baseline-spool.js";
import { notTheApi } from "./json-rows.js";
import { ServerHistory } from "./server-history.js";

/** Another graphfeed's feed. Every call is one request, and the typed page arrives as the server made it. */
export class GraphfeedFeed implements Feed {
  /** `onOtherAnswer` is called if the server turns out to have been replaced by one that sends JSON. */
  constructor(
    private readonly transport: Transport,
    private readonly history: ServerHistory,
    private readonly onOtherAnswer: () => void,
  ) {}

  async head(branch?: string): Promise<string> {
    return item((await this.history.newest(branch, 1)).commits, 0).graph_commit_id;
  }

  poll({ versions: _, ...query }: FeedRequest, signal?: AbortSignal): Promise<TypedPage> {
    return this.page({ path: "/changes", query, signal });
  }

  async snapshot(request: SnapshotRequest): Promise<SnapshotPage> {
    const { branch, limit, cursor, page_token: token } = request;
    const position = token === undefined || isSpoolToken(token) ? { cursor } : { page_token: token };
    const content = JSON.stringify({ branch, ...filterOptions(request), limit, ...position });
    const page = await this.page({ path: "/changes/baseline", body: { type: "application/json", content } });
    const { blocks, types = [], cursor: after, ...rest } = page;
    if (after === undefined) throw notTheApi("a page of a snapshot has no cursor");
    return { ...rest, block: item(blocks, 0), types, cursor: after };
  }

  async diff(request: DiffRequest): Promise<BlockPage> {
    const { blocks, ...end } = await this.page({ path: "/diff", query: { ...request } });
    return { ...end, block: item(blocks, 0) };
  }

  private async page(call: Call): Promise<AnyPage> {
    const { origin } = this.transport;
    const { headers, body } = await this.transport.answer({ ...call, headers: { Accept: TYPED_PAGE } });
    if (headers.get("Content-Type") === TYPED_PAGE) {
      try {
        return decodePage(Buffer.from(body));
      } catch (error) {
        throw new GraphfeedError("service_unavailable", `the answer from ${origin} is damaged: ${messageOf(error)}`);
      }
    }
    this.onOtherAnswer();
    throw new GraphfeedError("service_unavailable", `the server at ${origin} has been replaced by another version`);
  }
}
