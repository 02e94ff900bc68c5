/** What one configuration names, opened once for everything in the process. */
import { isDeepStrictEqual } from "node:util";
import type { Logger } from "pino";
import { Counter, Histogram, Registry } from "prom-client";
import type { ObjectStore } from "../../connectors/objects/object-store.js";
import { isS3 } from "../../connectors/objects/s3-address.js";
import { RedisCoordination } from "../../connectors/redis/coordination.js";
import { badRequest, messageOf, quote } from "../../feed/errors.js";
import { membersOf } from "../../feed/values/json-reader.js";
import { LocalGraph, objectsAt } from "../api/local-graph.js";
import { LocalTable, type TableUse } from "../api/local-table.js";
import type { SourceApi } from "../api/source-api.js";
import { type Config, sourceOf } from "../config/config-shape.js";
import { LiveFeed } from "../push/live-feed.js";
import { RemoteFeed } from "../remote/remote-feed.js";
import { listTables } from "../table/find-table.js";
import { Leases } from "./leases.js";
import { NoticeBoard } from "./notice-board.js";

/** What lasts as long as the process, whichever configuration it has. */
interface Shared {
  readonly redis: RedisCoordination | undefined;
  readonly leases: Leases | undefined;
  /** By id, address and token. */
  readonly remotes: Map<string, RemoteFeed>;
  /** Held weakly, so that a source which has left the configuration gives its memory back. */
  readonly opened: { readonly id: string; readonly api: WeakRef<SourceApi> }[];
  readonly derivations: Histogram<"source">;
  readonly fallbacks: Counter<"source">;
  readonly skipped: Counter<"source">;
}

function sharedFor({ coordination }: Config, metrics: Registry): Shared {
  const redis = coordination && new RedisCoordination(coordination.redis, coordination.prefix ?? "graphfeed");
  const bySource = { labelNames: ["source" as const], registers: [metrics] };
  return {
    redis,
    leases: redis && new Leases(redis, coordination.lease_ms),
    remotes: new Map(),
    opened: [],
    derivations: new Histogram({
      name: "graphfeed_source_derivation_seconds",
      help: "Time to work out one page of one commit's changes",
      buckets: [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60],
      ...bySource,
    }),
    fallbacks: new Counter({
      name: "graphfeed_source_fallbacks_total",
      help: "Times that two states had to be compared in full",
      ...bySource,
    }),
    skipped: new Counter({
      name: "graphfeed_source_skipped_rows_total",
      help: "Rows of a table that were left out because their key is null",
      ...bySource,
    }),
  };
}

export class Deployment {
  readonly redis: RedisCoordination | undefined;
  readonly leases: Leases | undefined;
  private stateStore: ObjectStore | undefined;
  private readonly opening = new Map<string, Promise<SourceApi>>();
  /** The handles without a copy that have opened, by id. */
  private readonly plain = new Map<string, SourceApi>();

  constructor(
    readonly config: Config,
    private readonly metrics = new Registry(),
    private readonly log?: Logger,
    private readonly shared = sharedFor(config, metrics),
  ) {
    this.redis = shared.redis;
    this.leases = shared.leases;
  }

  /**
   * For a configuration with the same state and coordination. This deployment stays usable, and closing either closes both.
   * Unchanged sources keep their handles, but a kept copy is opened and checked anew.
   */
  reconfigured(config: Config): Deployment {
    const next = new Deployment(config, this.metrics, this.log, this.shared);
    next.stateStore = this.stateStore;
    for (const [id, api] of this.plain) if (this.readsAlike(next, id)) next.plain.set(id, api);
    return next;
  }

  /** Whether a reader gets the same of this source from both. A policy and promotion make no difference to that. */
  readsAlike(other: Deployment, id: string): boolean {
    const settings = ({ config }: Deployment): object => ({ ...sourceOf(config, id), policy: null, promote: null });
    return isDeepStrictEqual(settings(this), settings(other));
  }

  get state(): ObjectStore {
    return (this.stateStore ??= objectsAt(this.config.state ?? "", "state"));
  }

  get board(): NoticeBoard {
    return new NoticeBoard(this.redis ?? this.state);
  }

  /** Undefined unless the source is behind another server. Nothing is connected until it is used. */
  remote(id: string): RemoteFeed | undefined {
    const { server: url, graph = id, token } = this.config.sources[id] ?? {};
    if (url === undefined) return undefined;
    const key = JSON.stringify([id, url, graph, token]);
    const feed = this.shared.remotes.get(key) ?? new RemoteFeed({ url, graph, token });
    this.shared.remotes.set(key, feed);
    return feed;
  }

  /** A source that fails to open is tried again by the next call. A reader with a copy has a handle of its own. */
  source(id: string, copy?: TableUse["copy"]): Promise<SourceApi> {
    const plain = copy === undefined ? this.plain.get(id) : undefined;
    if (plain !== undefined) return Promise.resolve(plain);
    const key = JSON.stringify([id, copy?.folder]);
    let opening = this.opening.get(key);
    if (opening === undefined) {
      this.opening.set(key, (opening = this.open(id, copy)));
      opening.catch(() => this.opening.delete(key));
    }
    return opening;
  }

  /** Whether the source is a whole LanceDB database, whose tables are the sources `<id>.<table>`. */
  isDatabase(id: string): boolean {
    return sourceOf(this.config, id)?.tables !== undefined;
  }

  /** Those of a database's tables that the configuration asks for. One that it names in full counts before it exists. */
  async tablesOf(id: string): Promise<string[]> {
    const { lancedb = "", tables = [] } = sourceOf(this.config, id) ?? {};
    const named = [tables].flat().filter((pattern) => !pattern.includes("*"));
    const present = (await listTables(lancedb)).filter((table) => sourceOf(this.config, `${id}.${table}`));
    return [...new Set([...present, ...named])];
  }

  /** How long to wait between two looks at a database's list of tables. */
  listingMs(id: string): number {
    return isS3(sourceOf(this.config, id)?.lancedb ?? "") ? 10_000 : 1000;
  }

  /** A wrong key is better told at the start than to the first client. */
  async checkedSource(id: string): Promise<SourceApi> {
    const api = await this.source(id);
    await api.poll({});
    return api;
  }

  /** From now on a commit that another process announces wakes those who wait here. */
  listenForCommits(): void {
    this.redis?.subscribe((message) => {
      const { source, branch } = Object.fromEntries(membersOf(message));
      for (const { id, api } of this.shared.opened) {
        const woken = id === source ? api.deref() : undefined;
        if (woken !== undefined) LiveFeed.of(woken.source).heads.nudge(String(branch));
      }
    });
  }

  async close(): Promise<void> {
    this.redis?.close();
    for (const feed of this.shared.remotes.values()) feed.close();
    await Promise.all(this.shared.opened.flatMap(({ api }) => api.deref()?.writer?.store.upkeep.close() ?? []));
  }

  private async open(id: string, copy: TableUse["copy"]): Promise<SourceApi> {
    const config = sourceOf(this.config, id);
    if (config === undefined) throw badRequest(`there is no source ${quote(id)}`);
    const { derivations, fallbacks, skipped, opened } = this.shared;
    const labels = { source: id };
    const onSkipped = (message: string, rows: number): void => {
      skipped.inc(labels, rows);
      this.log?.warn({ ...labels, rows }, message);
    };
    const api: SourceApi =
      config.lancedb === undefined
        ? await LocalGraph.open(objectsAt(config.store ?? ""))
        : await LocalTable.open(config.lancedb, config.table, config, { copy, onSkipped });
    fallbacks.inc(labels, 0);
    if (config.on_null_key === "skip") skipped.inc(labels, 0);
    api.source.meter = {
      derived: (seconds) => derivations.observe(labels, seconds),
      fellBack: () => fallbacks.inc(labels),
    };
    api.writer?.store.branches.listeners.add(
      (branch) => void this.redis?.publish(JSON.stringify({ source: id, branch })).catch(() => undefined),
    );
    api.writer?.store.upkeep.moveToBackground((error) =>
      this.log?.warn(
        labels,
        `background maintenance of the graph's files failed, and a later write tries again: ${messageOf(error)}`,
      ),
    );
    opened.push({ id, api: new WeakRef(api) });
    if (copy === undefined) this.plain.set(id, api);
    return api;
  }
}
