/** The feed of a graph behind a server. The first request finds out which kind of server that is. */
import type { BlockPage, SnapshotPage, TypedPage } from "../../feed/blocks.js";
import { ImageJson } from "../../feed/encode/change-json.js";
import { GraphfeedError, hasCode } from "../../feed/errors.js";
import type { Feed, FeedRequest } from "../../feed/feed.js";
import { isTimePoint } from "../../feed/lineage/time-point.js";
import type { BaselineRequest, ExportRequest, Lines } from "../../feed/paging/baseline.js";
import type { DiffRequest } from "../../feed/paging/diff.js";
import type { FeedScope } from "../../feed/paging/poll.js";
import type { SnapshotRequest } from "../../feed/paging/snapshot.js";
import { isOwnToken } from "../../feed/paging/token.js";
import type { EntityType } from "../../feed/source.js";
import { blockPagesOf } from "../../feed/subscription.js";
import { membersOf } from "../../feed/values/json-reader.js";
import { viewOptions } from "../../feed/view/filter.js";
import type { CommitInfo } from "../../feed/wire.js";
import { type Baseline, typesOf } from "../client/api.js";
import { API_HEADER, RemoteError, TYPED_PAGE } from "../client/protocol.js";
import { RemoteGraph } from "../client/remote-graph.js";
import type { ServerAddress } from "../client/transport.js";
import { GraphfeedFeed } from "./graphfeed-feed.js";
import { JsonFeed } from "./json-feed.js";
import { OlderGraphfeedFeed } from "./older-graphfeed-feed.js";
import { OmnigraphFeed } from "./omnigraph-feed.js";
import { BEGINNING } from "./omnigraph-positions.js";
import { OpenRequests } from "./open-requests.js";
import { type History, ServerHistory } from "./server-history.js";

const CHUNK_UNITS = 64 << 10;

interface Server {
  readonly feed: Feed;
  readonly history: ServerHistory;
}

export class RemoteFeed implements Feed {
  private server: Server | undefined;

  private readonly requests = new OpenRequests();
  private readonly graph: RemoteGraph;

  constructor(address: ServerAddress) {
    this.graph = new RemoteGraph(address, this.requests.signalFor);
  }

  async head(branch?: string): Promise<string | undefined> {
    return (await this.connect(branch)).feed.head(branch).catch(unlessGateway);
  }

  async poll(request: FeedRequest, signal?: AbortSignal): Promise<TypedPage> {
    const from = request.cursor === BEGINNING ? { ...request, cursor: undefined, start: "beginning" } : request;
    const { feed, history } = await this.connect(request.branch, signal);
    if (!(feed instanceof JsonFeed)) return feed.poll(from, signal).catch(unlessGateway);
    const { branch, start = "", until = "" } = from;
    const last = isTimePoint(until) ? await history.atTime(until, branch) : from.until;
    if (last === undefined && until !== "") return { blocks: [], cursor: request.cursor ?? BEGINNING, caught_up: true };
    const resolved = {
      ...from,
      start: isTimePoint(start) ? await this.startAt(start, branch) : from.start,
      until: last,
    };
    return feed.poll(resolved, signal).catch(unlessGateway);
  }

  /** The `start` that `at:<time>` stands for. A server that sends typed pages takes the time in place of a commit's id. */
  async startAt(point: string, branch: string | undefined): Promise<string> {
    const { feed, history } = await this.connect(branch);
    const id = feed instanceof JsonFeed ? await history.atTime(point, branch) : point;
    return id === undefined ? "beginning" : `after:${id}`;
  }

  async snapshot(request: SnapshotRequest): Promise<SnapshotPage> {
    return (await this.connect(request.branch)).feed.snapshot(request).catch(unlessGateway);
  }

  /** Throws what is known to keep a snapshot from beginning, at the cost of one that selects no type. */
  async requireSnapshot(scope: FeedScope): Promise<void> {
    const { feed } = await this.connect(scope.branch);
    if (feed instanceof JsonFeed) await feed.requireView(scope);
    const body = { type: "application/json", content: JSON.stringify({ branch: scope.branch, type: ["-"] }) };
    await this.graph.transport.text({ path: "/changes/baseline", body }).catch((error: unknown) => {
      if (hasCode(error, "forbidden")) throw error;
    });
  }

  async readsAnyCommit(branch: string | undefined): Promise<boolean> {
    return (await this.connect(branch)).feed instanceof GraphfeedFeed;
  }

  close(): void {
    this.requests.close();
  }

  async diff(request: DiffRequest): Promise<BlockPage> {
    return (await this.connect(undefined)).feed.diff(request);
  }

  async release(cursor: string): Promise<void> {
    await this.server?.feed.release?.(cursor);
  }

  async history(branch: string | undefined, limit: number): Promise<History> {
    return (await this.connect(branch)).history.newest(branch, limit);
  }

  async commit(id: string, branch: string | undefined): Promise<CommitInfo> {
    return (await this.connect(branch)).history.commit(id, branch);
  }

  async schema(branch?: string): Promise<{ readonly schema_source: string }> {
    const { feed } = await this.connect(branch);
    return feed instanceof JsonFeed ? feed.schemaText(branch) : this.graph.schema(branch);
  }

  async types(branch: string | undefined): Promise<Pick<EntityType, "kind" | "name">[]> {
    return typesOf(await this.graph.snapshot(branch));
  }

  /** Omnigraph knows nothing of a view, and might pass over it in silence. */
  async export({ type_names: type, ...request }: ExportRequest): Promise<Lines> {
    const isViewed = Object.values(viewOptions(request)).some((option) => option !== undefined);
    if (isViewed && (await this.omnigraph(request.branch))) return (await this.baseline({ ...request, type })).records;
    return this.graph.export({ ...request, type_names: type });
  }

  /** A baseline as JSONL. Omnigraph's gets graphfeed's view and spelling. */
  async baseline(request: BaselineRequest): Promise<Baseline> {
    const feed = await this.omnigraph(request.branch);
    if (feed === undefined) return this.graph.baseline(request);
    const first = await feed.snapshot(request);
    async function* records(feed: Feed): Lines {
      const read = async (page_token: string | undefined): Promise<SnapshotPage> =>
        page_token === undefined ? first : feed.snapshot({ ...request, page_token });
      for await (const { block } of blockPagesOf(read)) {
        for (const { type, changes } of block.runs) {
          const rows = changes.flatMap(({ after }) => after ?? []);
          for (const [lines] of new ImageJson(type.after).records(type, rows, CHUNK_UNITS)) yield lines;
        }
      }
    }
    return {
      records: records(feed),
      handshake: () => ({ snapshot_commit_id: first.block.cause.graph_commit_id, resume_cursor: first.cursor }),
    };
  }

  /** Undefined for any other server. */
  private async omnigraph(branch: string | undefined): Promise<OmnigraphFeed | undefined> {
    const server = await this.connect(branch).catch((error: unknown) => {
      // A token may allow an export and no poll.
      if (hasCode(error, "forbidden")) return undefined;
      throw error;
    });
    return server?.feed instanceof OmnigraphFeed ? server.feed : undefined;
  }

  private async connect(branch: string | undefined, signal?: AbortSignal): Promise<Server> {
    if (this.server !== undefined) return this.server;
    const server = await this.identify(branch, signal);
    return (this.server ??= server);
  }

  /** It sends nothing that Omnigraph would refuse, unless the server's cursor is plainly a graphfeed's. */
  private async identify(branch: string | undefined, signal: AbortSignal | undefined): Promise<Server> {
    const { graph } = this;
    const accepted = { Accept: `${TYPED_PAGE}, application/json` };
    const { headers, body } = await graph.transport.answer({
      path: "/changes",
      query: { start: "now", branch },
      headers: accepted,
      signal,
    });
    const history = new ServerHistory(graph, headers.has(API_HEADER));
    if (headers.get("Content-Type") === TYPED_PAGE)
      return { history, feed: new GraphfeedFeed(graph.transport, history, () => (this.server = undefined)) };

    const cursor = membersOf(Buffer.from(body).toString()).get("cursor");
    if (typeof cursor !== "string")
      throw new GraphfeedError(
        "service_unavailable",
        `${graph.transport.origin} did not return a complete page of changes; check the address`,
      );
    // A gateway before a graphfeed may pass only Omnigraph's parameters.
    const isGraphfeed =
      isOwnToken(cursor) &&
      (await graph.poll({ branch, cursor, wait: 0 }, signal).then(
        () => true,
        (error: unknown) => {
          if (hasCode(error, "bad_request")) return false;
          throw error;
        },
      ));
    return { history, feed: isGraphfeed ? new OlderGraphfeedFeed(graph, history) : new OmnigraphFeed(graph, history) };
  }
}

/** The address has answered as a server of this API before, so a stranger's 404 is a gateway whose server is restarting. */
function unlessGateway(error: unknown): never {
  const isGateways = error instanceof RemoteError && error.code === "api_contract_mismatch" && error.status === 404;
  throw isGateways ? new GraphfeedError("service_unavailable", error.message) : error;
}
