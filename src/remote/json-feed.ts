/** What is the same for every server that sends only JSON: diffs and snapshots, typed by the server's schema. */
import {
  type BlockPage,
  type ShownChange,
  type ShownType,
  type SnapshotPage,
  type TypeChanges,
  type TypedPage,
} from "../../feed/blocks.js";
import { pairsWithin, type ViewedInterval } from "../../feed/changes/intervals.js";
import { opOf, sameIn } from "../../feed/changes/net.js";
import { GraphfeedError, hasCode } from "../../feed/errors.js";
import type { Feed, FeedRequest } from "../../feed/feed.js";
import { item } from "../../feed/item.js";
import type { BaselineRequest } from "../../feed/paging/baseline.js";
import type { DiffRequest } from "../../feed/paging/diff.js";
import type { FeedScope } from "../../feed/paging/poll.js";
import type { SnapshotRequest } from "../../feed/paging/snapshot.js";
import { Filter, filterOptions, type FilterRequest } from "../../feed/view/filter.js";
import { hiddenBy } from "../../feed/view/meaning.js";
import { changeWithin, testedBy, testOf } from "../../feed/view/subset.js";
import type { ValueStyle } from "../../feed/view/value-style.js";
import { ChangeView, type ViewOptions } from "../../feed/view/view.js";
import { causeOfInfo } from "../../feed/wire.js";
import type { Baseline } from "../client/api.js";
import type { RemoteGraph } from "../client/remote-graph.js";
import { BaselineSpool, type RecordType } from "./baseline-spool.js";
import { byType, type JsonChange, readChange, typedChanges } from "./json-rows.js";
import { ServerHistory } from "./server-history.js";
import { schemaGap, ServerSchema, type ServerType } from "./server-schema.js";

/** Baselines in a row during which the schema may change. */
const BASELINE_ATTEMPTS = 3;

export abstract class JsonFeed implements Feed {
  protected readonly schema = new ServerSchema((branch) => this.schemaText(branch));
  private readonly spools = new Map<string, BaselineSpool>();
  /** The last snapshot that was read to its end. Its last pages may be asked for again, if their delivery fails. */
  private finished: { readonly spool: BaselineSpool; readonly cursor: string } | undefined;

  constructor(
    protected readonly graph: RemoteGraph,
    protected readonly history: ServerHistory,
  ) {}

  abstract head(branch?: string): Promise<string | undefined>;
  abstract poll(request: FeedRequest, signal?: AbortSignal): Promise<TypedPage>;
  abstract schemaText(branch: string | undefined): Promise<{ readonly schema_source: string }>;
  /** The server's baseline, and the style that it has already given the values. */
  protected abstract download(request: BaselineRequest): Promise<{ baseline: Baseline; style: ValueStyle }>;

  async snapshot(request: SnapshotRequest): Promise<SnapshotPage> {
    const { page_token: token, limit } = request;
    const known = this.spools.get(token?.split(":")[0] ?? "");
    const spool = known ?? (await this.spoolBaseline(request));
    const page = await spool.page(known && token, limit);
    if (page.next_page_token === undefined) this.finished = { spool, cursor: page.cursor };
    return page;
  }

  /** Refuses a view that names a type or a property which the server's schema lacks. */
  async requireView(scope: FeedScope): Promise<void> {
    await this.schema.types(scope);
  }

  async release(cursor: string): Promise<void> {
    if (this.finished?.cursor !== cursor) return;
    const { spool } = this.finished;
    this.finished = undefined;
    await spool.close();
  }

  async diff(request: DiffRequest): Promise<BlockPage> {
    const { from, to, limit, page_token } = request;
    const asked = { from, to, ...upstreamFilters(request), limit, page_token };
    const { changes, next_page_token, ...ends } = await this.graph.diff(asked);
    const commit = await this.history.commit(ends.to_commit_id, undefined);
    const since = commit.parent_commit_id === ends.from_commit_id ? {} : { coalesced_from: ends.from_commit_id };
    const runs = await this.viewed(changes, ends.to_commit_id, request);
    const cause = { ...causeOfInfo(commit), ...since };
    const block = {
      cause,
      version: commit.graph_manifest_version,
      continues: page_token !== undefined,
      schema: [],
      runs,
    };
    return { block, ...(next_page_token !== undefined && { next_page_token }) };
  }

  /** Types a block's changes, and applies the parts of the view that the server knows nothing of. */
  protected async viewed(changes: readonly string[], commitId: string, scope: FeedScope): Promise<TypeChanges[]> {
    const filter = new Filter(scope);
    const runs: TypeChanges[] = [];
    for (const run of byType(changes.map(readChange))) {
      const type = await this.schema.typeOf(item(run, 0), commitId, scope, filter);
      const interval = intervalOf(type, filter);
      const net = narrowed(interval, filter, (read) => typedInCommit(read, run, commitId)).filter((change) =>
        filter.takesOp(opOf(change)),
      );
      const view = new ChangeView(interval, filter);
      if (net.length > 0) runs.push({ type: view.type, changes: view.show(net) });
    }
    return runs;
  }

  private async spoolBaseline(request: SnapshotRequest): Promise<BaselineSpool> {
    const { branch, cursor } = request;
    const filter = new Filter(request);
    this.schema.forget();
    for (let attempt = 1; attempt <= BASELINE_ATTEMPTS; attempt++) {
      const types = await this.schema.types(request);
      const { baseline, style } = await this.download({ branch, ...filterOptions(request), cursor });
      const wanted = types.filter((one) => filter.takesType(one)).map((one) => recordType(one, filter, style));
      const spool: BaselineSpool = new BaselineSpool(wanted, () => this.spools.delete(spool.id));
      try {
        const fitted = await spool.fill(baseline.records);
        if (!fitted || JSON.stringify(await this.schema.types(request)) !== JSON.stringify(types)) continue;
        const { snapshot_commit_id, resume_cursor } = baseline.handshake();
        spool.finish(resume_cursor, await this.history.commit(snapshot_commit_id, branch));
        this.spools.set(spool.id, spool);
        return spool;
      } finally {
        if (!this.spools.has(spool.id)) await spool.close();
      }
    }
    throw new GraphfeedError(
      "service_unavailable",
      "the server's baseline does not fit its schema, which may be changing",
    );
  }
}

const AS_STORED: ViewOptions = { style: {}, listsChanged: false };

/** A value that does not fit today's schema is from before a change of it. A blob's URI fits no snapshot either. */
function typedInCommit(type: ShownType, changes: readonly JsonChange[], commitId: string): ShownChange[] {
  try {
    return typedChanges(type, changes);
  } catch (error) {
    const isStale = hasCode(error, "conflict") && error.details.reason === "unreadable_value";
    throw isStale ? schemaGap(error, commitId, type.name) : error;
  }
}

/** The filters that such a server applies itself. A condition decides each change's op again, so then that one waits. */
export function upstreamFilters({ kind, type, op, where }: FilterRequest): FilterRequest {
  return { kind, type, op: where?.length ? undefined : op };
}

function intervalOf(type: ServerType, { ids }: Filter): ViewedInterval {
  const { masks, meaning: newest } = type;
  const present = newest.where?.properties.map((tested) => type.properties.find((property) => property === tested));
  const meaning = { ...newest, type, where: newest.where && { ...newest.where, properties: present ?? [] } };
  const [hidden, test] = [new Set(hiddenBy(meaning)), testOf(meaning)];
  const unread = new Set([...hidden].filter((property) => !testedBy(meaning).includes(property)));
  const shown = { type, from: undefined, to: undefined, hidden, pairs: pairsWithin(type, hidden), ids };
  return { ...shown, asked: { ...shown, hidden: unread }, subset: test && { before: test, after: test }, masks };
}

/** The changes that the view keeps. `typed` reads them with the columns of the type that it is given. */
function narrowed(interval: ViewedInterval, filter: Filter, typed: (type: ShownType) => ShownChange[]): ShownChange[] {
  const changes = typed(new ChangeView(interval.asked ?? interval, AS_STORED).type);
  if (!filter.thinsChanges) return changes;
  const [same, ids] = [sameIn(interval.pairs), interval.ids && new Set(interval.ids)];
  return changes.flatMap((change) =>
    ids?.has(change.id) === false ? [] : (changeWithin(interval.subset, change, same) ?? []),
  );
}

function recordType(stored: ServerType, filter: Filter, given: ValueStyle): RecordType {
  const interval = intervalOf(stored, filter);
  const sent = new ChangeView(interval, { ...AS_STORED, style: given });
  const view = new ChangeView(interval, { ...AS_STORED, style: filter.style });
  const isStyled = given.digestsVectors === true || given.quotesInt64 === true;
  return {
    stored,
    type: view.type,
    rows: (records) =>
      isStyled
        ? typedChanges(sent.type, records)
        : view.show(narrowed(interval, filter, (read) => typedChanges(read, records))),
  };
}
