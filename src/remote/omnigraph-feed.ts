/**
 * Omnigraph's feed. It refuses any parameter that it does not know, so waiting, `until`, each block's cursor and the view
 * of properties are all done on this side.
 */
import { pause } from "../../feed/backoff.js";
import type { TypedBlock, TypedPage } from "../../feed/blocks.js";
import { GraphfeedError, hasCode } from "../../feed/errors.js";
import type { FeedRequest } from "../../feed/feed.js";
import { item } from "../../feed/item.js";
import type { BaselineRequest } from "../../feed/paging/baseline.js";
import { Filter } from "../../feed/view/filter.js";
import type { ValueStyle } from "../../feed/view/value-style.js";
import type { Handshake } from "../../feed/wire.js";
import type { Baseline } from "../client/api.js";
import { JsonFeed, upstreamFilters } from "./json-feed.js";
import { notTheApi } from "./json-rows.js";
import { BEGINNING, OmnigraphPositions, type UpstreamPosition } from "./omnigraph-positions.js";
import { schemaGap } from "./server-schema.js";

const POLL_INTERVAL_MS = 1000;

export class OmnigraphFeed extends JsonFeed {
  /** The page after the last one that was returned, which has been read already. */
  private ahead: { readonly key: string; readonly page: TypedPage } | undefined;
  private readonly lastVersions = new Map<string, number>();

  /** Without `until`, a poll still ends at the head that it first sees. */
  head(): Promise<undefined> {
    return Promise.resolve(undefined);
  }

  async poll(request: FeedRequest, signal?: AbortSignal): Promise<TypedPage> {
    const positions = new OmnigraphPositions(request);
    const from = positions.upstream(request);
    if (request.cursor === undefined && request.page_token === undefined && new Filter(request).namesProperties)
      await this.requireView(request);
    // A reader that waits has just caught up, so it is the pause that comes first.
    await pause(Math.min(POLL_INTERVAL_MS, 1000 * (request.wait ?? 0)), signal);
    const page =
      request.until === undefined
        ? await this.wholePage(request, from, signal)
        : await this.pageUntil(request.until, request, from, signal);
    const { blocks, cursor, next_page_token, caught_up } = page;
    // A filter on a type that has been renamed gives empty blocks, which must not move the position.
    if (request.type !== undefined && blocks.some(({ runs }) => runs.length === 0)) await this.requireView(request);
    const whole = next_page_token === undefined ? blocks.length : blocks.length - 1;
    const last = blocks.at(-1)?.cause.graph_commit_id;
    const stays =
      from.start?.startsWith("after:") === true
        ? positions.after(from.start.slice("after:".length))
        : (request.cursor ?? BEGINNING);
    const end =
      next_page_token !== undefined
        ? { next_page_token: positions.pageToken(next_page_token) }
        : {
            cursor:
              cursor !== undefined ? positions.cursor(cursor) : last === undefined ? stays : positions.after(last),
            caught_up,
          };
    const placed = blocks.map((block, index) =>
      request.cursors === true && index < whole
        ? { ...block, cursor: positions.after(block.cause.graph_commit_id) }
        : block,
    );
    return this.history.withVersions({ blocks: placed, ...end }, request);
  }

  schemaText(): Promise<{ readonly schema_source: string }> {
    return this.graph.schema();
  }

  protected async download(request: BaselineRequest): Promise<{ baseline: Baseline; style: ValueStyle }> {
    const baseline = await this.graph.baseline({ branch: request.branch, ...upstreamFilters(request) });
    const handshake = (): Handshake => {
      const given = baseline.handshake();
      return { ...given, resume_cursor: new OmnigraphPositions(request).cursor(given.resume_cursor) };
    };
    return { baseline: { records: baseline.records, handshake }, style: {} };
  }

  /** A page that is cut at a commit. Where the server went further, it has neither a cursor nor a token. */
  private async pageUntil(
    until: string,
    request: FeedRequest,
    from: UpstreamPosition,
    signal?: AbortSignal,
  ): Promise<TypedPage> {
    const { branch } = request;
    const key = JSON.stringify([until, branch]);
    const versionOf = async (id: string): Promise<number> =>
      (await this.history.commit(id, branch)).graph_manifest_version;
    const startsThere = from.start === `after:${until}`;
    if (startsThere || !this.lastVersions.has(key)) {
      // The server refuses this start unless the commit is on the branch.
      const beyond = await this.graph
        .poll({ branch, ...upstreamFilters(request), start: `after:${until}`, limit: 1 }, signal)
        .catch((error: unknown) => {
          if (hasCode(error, "change_feed_gap") || hasCode(error, "conflict")) return undefined;
          throw error;
        });
      if (startsThere)
        return { blocks: [], caught_up: true, ...(beyond?.blocks.length === 0 && { cursor: beyond.cursor }) };
      this.lastVersions.set(key, await versionOf(until));
    }
    const isBeyond = async (id: string): Promise<boolean> =>
      (await versionOf(id)) > (this.lastVersions.get(key) ?? Infinity);
    let page: TypedPage;
    try {
      page = await this.wholePage(request, from, signal, until);
    } catch (error) {
      const unreadable =
        error instanceof GraphfeedError ? error.details.change_feed_gap?.first_unreadable_commit_id : undefined;
      if (unreadable === undefined || !(await isBeyond(unreadable).catch(() => false))) throw error;
      return { blocks: [], caught_up: true };
    }
    const count = page.blocks.findIndex(({ cause }) => cause.graph_commit_id === until) + 1;
    if (count === page.blocks.length && count > 0)
      return page.cursor === undefined ? page : { ...page, caught_up: true };
    if (count > 0) return { blocks: page.blocks.slice(0, count), caught_up: true };
    const first = page.blocks[0]?.cause.graph_commit_id;
    return first !== undefined && (await isBeyond(first)) ? { blocks: [], caught_up: true } : page;
  }

  /**
   * A page that ends inside a commit must have some of its changes and leave some, or no event could be marked as the last.
   * The view may hide all on either side, and then the two pages are joined.
   */
  private async wholePage(
    request: FeedRequest,
    from: UpstreamPosition,
    signal?: AbortSignal,
    until?: string,
  ): Promise<TypedPage> {
    let page = await this.read(request, from, signal);
    while (page.next_page_token !== undefined && new Filter(request).thinsChanges) {
      const last = item(page.blocks, page.blocks.length - 1);
      if (page.blocks.slice(0, -1).some(({ cause }) => cause.graph_commit_id === until)) break;
      const position = { page_token: page.next_page_token };
      const next = await this.read(request, position, signal);
      const [rest, ...later] = next.blocks;
      if (rest === undefined) throw notTheApi("a page token led to no block");
      if (last.runs.length > 0 && rest.runs.length > 0) {
        this.ahead = { key: keyOf(request, position), page: next };
        break;
      }
      page = {
        ...next,
        blocks: [...page.blocks.slice(0, -1), { ...last, runs: [...last.runs, ...rest.runs] }, ...later],
      };
    }
    return page;
  }

  private async read(request: FeedRequest, from: UpstreamPosition, signal?: AbortSignal): Promise<TypedPage> {
    const { ahead } = this;
    this.ahead = undefined;
    if (ahead?.key === keyOf(request, from)) return ahead.page;
    const { branch, limit } = request;
    const page = await this.graph
      .poll({ branch, ...upstreamFilters(request), limit, ...from }, signal)
      .catch((error: unknown) => {
        const refusal = hasCode(error, "conflict") ? error.details.change_diff_refusal : undefined;
        if (refusal?.reason !== "schema_boundary" || !(error instanceof GraphfeedError)) throw error;
        throw schemaGap(error, refusal.graph_commit_id, refusal.type_name);
      });
    const { cursor, next_page_token, caught_up = false } = page;
    const blocks: TypedBlock[] = [];
    for (const { cause, changes } of page.blocks) {
      try {
        const runs = await this.viewed(changes, cause.graph_commit_id, request);
        blocks.push({
          cause,
          version: undefined,
          continues: blocks.length === 0 && from.page_token !== undefined,
          schema: [],
          runs,
        });
      } catch (error) {
        // What is readable comes first. The next poll starts at the refusal, and reports it.
        if (blocks.length === 0) throw error;
        return { blocks, caught_up: false };
      }
    }
    return next_page_token === undefined ? { blocks, cursor, caught_up } : { blocks, next_page_token };
  }
}

function keyOf(request: FeedRequest, from: UpstreamPosition): string {
  const { branch, limit, changed, int64 } = request;
  return JSON.stringify([
    branch,
    limit,
    changed,
    int64,
    new Filter(request).binding,
    from.start,
    from.cursor,
    from.page_token,
  ]);
}
