/** From a sink's configuration to the things that run it. */
import { hash } from "node:crypto";
import { join } from "node:path";
import type { Connector, Output } from "../../connectors/connector.js";
import { CheckpointLog, sinkFolder } from "../../connectors/objects/checkpoint-log.js";
import { eventEncoder } from "../../feed/encode/events.js";
import { GraphfeedError, listed, quote } from "../../feed/errors.js";
import { item } from "../../feed/item.js";
import { withDigest } from "../../feed/mirror/layout.js";
import type { Sink } from "../../feed/sink.js";
import type { Commit, EntityType } from "../../feed/source.js";
import { didYouMean } from "../../feed/suggest.js";
import { Condition } from "../../feed/view/condition.js";
import { Filter, PART_OF_DATABASE } from "../../feed/view/filter.js";
import { typePart } from "../../feed/view/property-names.js";
import { MAIN } from "../../feed/wire.js";
import { keyExclusionWarnings } from "../api/key-exclusions.js";
import type { TableUse } from "../api/local-table.js";
import { SourceApi } from "../api/source-api.js";
import type { Deployment } from "../app/deployment.js";
import type { Leases } from "../app/leases.js";
import { connectorsOf, filtersOfSink, type SinkConfig } from "../config/config-shape.js";
import { VERSION } from "../process/version.js";
import { commitOfCheckpoint } from "./checkpoint.js";
import { RemotePositions } from "./remote-positions.js";
import { SinkMask } from "./sink-mask.js";
import { SourcePositions } from "./source-positions.js";
import type { BranchHead, Subscription } from "./subscription.js";

/** A table's part in the name of its sink, and of that sink's topics and files. */
export function tableSuffix(table: string): string {
  return /^[\w.-]{1,100}$/.test(table) ? table : withDigest(table.replace(/[^\w.-]/g, "_").slice(0, 80), table);
}

export class ConfiguredSink {
  readonly name: string;
  readonly config: SinkConfig;
  readonly branch: string;
  readonly connector: Connector;
  readonly output: Output;
  readonly mask: SinkMask | undefined;
  /** When this process last met a gap on the sink's behalf, in milliseconds since 1970. */
  lastGapAt = 0;
  /** Told of each further count of rows or changes that has been read. */
  onRead: ((count: number) => void) | undefined;
  /** As the configuration has it, which for one table's sink is that of the whole database's. */
  private readonly given: SinkConfig;

  /** As the configuration has them. One of a whole database stands for its tables' sinks, and delivers nothing itself. */
  static all(deployment: Deployment): ConfiguredSink[] {
    return Object.keys(deployment.config.sinks ?? {}).map((name) => new ConfiguredSink(deployment, name));
  }

  /** With `table`, the sink of that table within a sink of a whole database. */
  constructor(
    readonly deployment: Deployment,
    configuredName: string,
    readonly table?: string,
  ) {
    const sinks = new Map(Object.entries(deployment.config.sinks ?? {}));
    const given = sinks.get(configuredName);
    if (given === undefined) throw noSuchSink(configuredName, [...sinks.keys()]);
    this.given = given;
    const name = (this.name = table === undefined ? configuredName : `${configuredName}.${tableSuffix(table)}`);
    const config = (this.config = table === undefined ? given : forTable(given, table));
    this.branch = config.branch ?? MAIN;
    const { mask = [], mask_secret = "" } = config;
    this.mask = mask.length === 0 ? undefined : new SinkMask(mask, mask_secret);
    const { connector, settings: common } = item(connectorsOf(config), 0);
    const settings = table === undefined ? common : (connector.forTable?.(common, tableSuffix(table)) ?? common);
    this.connector = connector;
    this.output = connector.open(settings, {
      sink: name,
      source: config.source,
      branch: this.branch,
      version: VERSION,
      oversized: config.oversized ?? "fail",
      types: async () => {
        const filter = new Filter({ kind: config.kind, type: config.type });
        return (await this.types()).filter((type) => filter.takesType(type));
      },
      checkpoints: () => new CheckpointLog(deployment.state, name),
      commitOf: commitOfCheckpoint,
    });
  }

  get isOfDatabase(): boolean {
    return this.deployment.isDatabase(this.config.source);
  }

  get leases(): Leases | undefined {
    return this.output.locksItself === true ? undefined : this.deployment.leases;
  }

  /** Nothing is connected until it is used. */
  connect(log: Parameters<Output["connect"]>[0] = () => undefined): Promise<Sink> {
    return this.output.connect(log).then((sink) => this.mask?.sink(sink) ?? sink);
  }

  /** Runs one call on a connection of its own. */
  async using<T>(call: (sink: Sink) => Promise<T>): Promise<T> {
    const sink = await this.connect();
    try {
      return await call(sink);
    } finally {
      await sink.close();
    }
  }

  /**
   * Some outputs can lose their content and their checkpoint together, which looks like a first run. That is harmless unless the sink
   * starts at `now`, so such a sink leaves a mark in the state folder.
   */
  get runMark(): { isSet(): Promise<boolean>; set(): Promise<void> } | undefined {
    const { volatilePlace: place } = this.output;
    if (place === undefined || this.config.start !== "now") return undefined;
    const { state } = this.deployment;
    const key = `${sinkFolder(this.name)}/ran-${hash("sha256", place).slice(0, 16)}`;
    const isSet = async (): Promise<boolean> => (await state.read(key)) !== undefined;
    return {
      isSet,
      set: async () => {
        if (!(await isSet())) await state.create(key, Buffer.from('{"format":1}\n'));
      },
    };
  }

  /** It leaves a kept copy alone. */
  async head(branch = this.branch): Promise<BranchHead> {
    return (await this.open()).positions.head(branch);
  }

  /** For each excluded property whose value still shows in the ids. */
  async exclusionWarnings(): Promise<string[]> {
    const { deployment, config } = this;
    return keyExclusionWarnings(deployment.remote(config.source) ?? (await deployment.source(config.source)), config);
  }

  /** For a sink of a database or of one of its tables. A mistyped name would let out what it was meant to hide. */
  async requireViewInDatabase(): Promise<void> {
    const { deployment, branch } = this;
    const { source, mask } = this.given;
    const filter = new Filter({ ...filtersOfSink(this.given), mask_names: mask });
    if (!filter.namesProperties || !deployment.isDatabase(source)) return;
    const commits: Commit[] = [];
    for (const other of await deployment.tablesOf(source)) {
      const head = deployment.source(`${source}.${other}`).then((api) => api.source.head(branch));
      commits.push(
        ...(await head.then(
          ({ commit }) => [commit],
          () => [],
        )),
      );
    }
    filter.requireNamesIn(commits);
  }

  /** The types at the head. */
  async types(): Promise<Pick<EntityType, "kind" | "name">[]> {
    const { deployment, config, branch } = this;
    const remote = deployment.remote(config.source);
    if (remote !== undefined) return remote.types(config.branch);
    const { source } = await deployment.source(config.source);
    return (await source.head(branch)).commit.pins.map(({ type }) => type);
  }

  /** With `keeping` false, the folder of a kept copy is only checked. */
  async subscribe(keeping = true): Promise<Subscription> {
    const { branch, changed, keep_copy, oversized } = this.config;
    const { start = "snapshot", schema_changes = "emit", on_gap, max_event_bytes: maxEventBytes } = this.config;
    const reader = `sink ${this.name}`;
    const copy = keep_copy === undefined ? undefined : { folder: keep_copy, branch, reader, checkOnly: !keeping };
    const { feed: plain, positions, api } = await this.open(copy);
    const feed = this.mask?.feed(plain) ?? plain;
    const { keeps } = this.connector;
    // A sink that takes blocks passes a gap by default, and in one block where it can.
    const passesGaps = keeps !== undefined && on_gap === undefined;
    const snapshotsOnGap = passesGaps || on_gap === "snapshot";
    const asked = {
      ...{ branch, ...filtersOfSink(this.config), ...this.mask?.request, schema_changes },
      changed: keeps === undefined ? changed : keeps === "changes",
      on_gap: passesGaps ? "coalesce" : snapshotsOnGap ? undefined : on_gap,
      ...(this.table !== undefined && { [PART_OF_DATABASE]: true }),
    };
    const scope = api?.withDefaults(asked) ?? asked;
    const keepsCopy = keeping && copy !== undefined;
    const onGap = (): void => void (this.lastGapAt = Date.now());
    const { maxChanges, needsVersions } = this.output;
    const encoder = (await this.output.encoder?.(keeping)) ?? eventEncoder(oversized === "reference");
    const takesEveryOp = [0, 3].includes(new Set(this.config.op).size);
    return {
      ...{ feed, positions, start, encoder, snapshotsOnGap, keepsCopy, maxEventBytes, maxChanges, onGap },
      scope: needsVersions === true ? { ...scope, versions: true } : scope,
      format: takesEveryOp ? encoder.format : undefined,
      hasReferences: (oversized ?? "fail") !== "fail",
      types: () => this.types(),
      onRead: this.onRead,
    };
  }

  private async open(copy?: TableUse["copy"]): Promise<Pick<Subscription, "feed" | "positions"> & { api?: SourceApi }> {
    const { deployment, config } = this;
    const remote = deployment.remote(config.source);
    if (remote !== undefined) return { feed: remote, positions: new RemotePositions(remote) };
    const api = await deployment.source(config.source, copy);
    return { feed: api.feed, positions: new SourcePositions(api.source), api };
  }
}

export function noSuchSink(name: string, names: readonly string[]): GraphfeedError {
  return new GraphfeedError(
    "not_found",
    `there is no sink ${quote(name)}${didYouMean(name, names)}; the sinks are ${listed(names)}`,
  );
}

/** `type` chooses among the tables, and so is no part of one table's view. Nor is what names another table. */
function forTable(config: SinkConfig, table: string): SinkConfig {
  const { source, include, exclude, mask, keep_copy } = config;
  const isOwn = (typeName = "*"): boolean => typeName === "*" || typeName === table;
  const own = (names?: string[]): string[] | undefined => names?.filter((name) => isOwn(typePart(name)));
  return {
    ...config,
    source: `${source}.${table}`,
    type: undefined,
    where: filtersOfSink(config).where?.filter((text) => isOwn(new Condition(text).typeName)),
    include: own(include),
    exclude: own(exclude),
    mask: own(mask),
    keep_copy: keep_copy && join(keep_copy, tableSuffix(table)),
  };
}
