import type { TypedBlock, TypedPage } from "../../feed/blocks.js";
import { hasCode } from "../../feed/errors.js";
import type { FeedRequest } from "../../feed/feed.js";
import { timeOf } from "../../feed/lineage/time-point.js";
import type { CommitInfo } from "../../feed/wire.js";
import type { RemoteGraph } from "../client/remote-graph.js";

const PAGE_COMMITS = 1000;

/** A branch's newest commits, newest first. */
export interface History {
  readonly commits: readonly CommitInfo[];
  /** There are older ones. */
  readonly more: boolean;
}

export class ServerHistory {
  /** Omnigraph 0.10 lists commits only all at once, so for it `pages` is false. */
  constructor(
    private readonly graph: RemoteGraph,
    private readonly pages: boolean,
  ) {}

  /** At least `limit` commits, if the branch has as many. */
  async newest(branch: string | undefined, limit: number): Promise<History> {
    const { commits, next_page_token } = await this.graph.commits({ branch, limit: this.pages ? limit : undefined });
    return { commits, more: next_page_token !== undefined };
  }

  /** For a server that does not know `at:`. Undefined for a time before the branch's first commit. */
  async atTime(point: string, branch: string | undefined): Promise<string | undefined> {
    const time = timeOf(point);
    let page_token: string | undefined;
    do {
      const page = await this.graph.commits({ branch, ...(this.pages && { limit: PAGE_COMMITS, page_token }) });
      const found = page.commits.find(({ created_at }) => created_at <= time);
      if (found !== undefined) return found.graph_commit_id;
      page_token = page.next_page_token;
    } while (page_token !== undefined);
    return undefined;
  }

  /** A token that may read only some branches is refused a single commit, but may list those of its branch. */
  async commit(id: string, branch: string | undefined): Promise<CommitInfo> {
    try {
      return await this.graph.commit(id);
    } catch (error) {
      if (hasCode(error, "service_unavailable")) throw error;
      const listed = (await this.newest(branch, PAGE_COMMITS)).commits.find(
        ({ graph_commit_id }) => graph_commit_id === id,
      );
      if (listed === undefined) throw error;
      return listed;
    }
  }

  /** Looks each block's version up, if the request wants them. */
  async withVersions(page: TypedPage, { versions, branch }: FeedRequest): Promise<TypedPage> {
    if (versions !== true) return page;
    const blocks: TypedBlock[] = [];
    for (const block of page.blocks)
      blocks.push({
        ...block,
        version: (await this.commit(block.cause.graph_commit_id, branch)).graph_manifest_version,
      });
    return { ...page, blocks };
  }
}
