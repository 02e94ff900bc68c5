/** A sink of a whole database is one sink for each of its tables, each with a checkpoint of its own. */
import type { Logger } from "pino";
import { pause } from "../../feed/backoff.js";
import { hasCode, messageOf, quote } from "../../feed/errors.js";
import { requireTypes } from "../../feed/paging/baseline.js";
import type { Deployment } from "../app/deployment.js";
import { ConfiguredSink, noSuchSink, tableSuffix } from "./configured-sink.js";
import type { SinkSupervisor } from "./sink-supervisor.js";

/** Each first copy takes memory, so only this many tables start at a time. */
const STARTING_AT_ONCE = 3;
/** One that has not caught up after this long no longer keeps the others waiting. */
const STARTING_MS = 60_000;

/** The sinks that deliver. With `name`, just that sink or its tables' sinks. With `gone`, also those of dropped tables. */
export async function deliveringSinks(deployment: Deployment, name?: string, gone = false): Promise<ConfiguredSink[]> {
  const configured = ConfiguredSink.all(deployment);
  const found: ConfiguredSink[] = [];
  for (const sink of configured) {
    if (name !== undefined && name !== sink.name && !(sink.isOfDatabase && name.startsWith(`${sink.name}.`))) continue;
    if (!sink.isOfDatabase) found.push(sink);
    else {
      const tables = new Set([...(await tablesOf(sink)), ...(gone ? await deployment.board.tables(sink.name) : [])]);
      for (const table of tables) found.push(new ConfiguredSink(deployment, sink.name, table));
    }
  }
  if (name === undefined || configured.some((sink) => sink.name === name)) return found;
  const named = found.filter((sink) => sink.name === name);
  if (named.length > 0) return named;
  throw noSuchSink(name, [...new Set([...configured, ...found].map((sink) => sink.name))]);
}

/** Refuses a `type`, or a name in the view, that fits none of the database's tables. */
export async function requireNamesInDatabase(sink: ConfiguredSink): Promise<void> {
  const tables = await sink.deployment.tablesOf(sink.config.source);
  requireTypes(
    sink.config.type,
    tables.map((name) => ({ kind: "node", name })),
  );
  await sink.requireViewInDatabase();
}

async function tablesOf({ deployment, config: { source, type } }: ConfiguredSink): Promise<string[]> {
  return (await deployment.tablesOf(source)).filter((table) => type?.includes(table) ?? true);
}

/** Starts a supervisor for each table that appears, and ends that of one which is dropped. */
export class DatabaseSupervisor {
  /** For a run that ends when it has caught up: why the tables could not be listed. */
  failure: unknown;
  private readonly members = new Map<
    string,
    { readonly supervisor: SinkSupervisor; readonly ending: AbortController }
  >();
  private readonly running = new Set<Promise<void>>();
  private readonly starting = new Map<SinkSupervisor, number>();

  constructor(
    readonly sink: ConfiguredSink,
    private readonly log: Logger,
    private readonly supervise: (sink: ConfiguredSink) => SinkSupervisor,
  ) {}

  get supervisors(): SinkSupervisor[] {
    return Array.from(this.members.values(), ({ supervisor }) => supervisor);
  }

  async run(once: boolean, stop: AbortSignal): Promise<void> {
    const { deployment, config } = this.sink;
    let [known, trouble]: [string | undefined, string | undefined] = [undefined, undefined];
    do {
      try {
        const tables = await tablesOf(this.sink);
        if (known !== JSON.stringify(tables)) await this.report(tables, known === undefined);
        [known, trouble] = [JSON.stringify(tables), undefined];
        await this.follow(tables, once, stop);
      } catch (error) {
        if (once) this.failure = error;
        else if (trouble !== messageOf(error))
          this.log.warn(`the tables cannot be listed: ${(trouble = messageOf(error))}`);
      }
      if (!once) await pause(deployment.listingMs(config.source), stop);
    } while (!once && !stop.aborted);
    await Promise.all(this.running);
  }

  private async follow(tables: readonly string[], once: boolean, stop: AbortSignal): Promise<void> {
    const { deployment, name } = this.sink;
    for (const [table, { supervisor, ending }] of this.members) {
      // A table may have been dropped and made again between two listings.
      const isBack = hasCode(supervisor.failure, "not_found") && (await supervisor.sink.head().catch(() => undefined));
      if (tables.includes(table) && !isBack) continue;
      ending.abort();
      this.members.delete(table);
      if (!tables.includes(table)) this.warnOfDropped(table);
    }
    for (const table of tables.filter((one) => !this.members.has(one))) {
      while (this.countStarting() >= STARTING_AT_ONCE && !stop.aborted) await pause(10, stop);
      const [supervisor, ending] = [this.supervise(new ConfiguredSink(deployment, name, table)), new AbortController()];
      this.members.set(table, { supervisor, ending });
      this.starting.set(supervisor, performance.now());
      const running = supervisor.run(once, AbortSignal.any([stop, ending.signal])).finally(() => {
        this.starting.delete(supervisor);
        this.running.delete(running);
      });
      this.running.add(running);
    }
  }

  private countStarting(): number {
    for (const [supervisor, since] of this.starting) {
      const isBusy = ["starting", "snapshotting"].includes(supervisor.state) && performance.now() - since < STARTING_MS;
      if (!isBusy) this.starting.delete(supervisor);
    }
    return this.starting.size;
  }

  /** Notes the tables, so that `sink status` still shows one that is dropped, and tells of those dropped while no worker ran. */
  private async report(tables: readonly string[], isFirst: boolean): Promise<void> {
    const { deployment, name, connector } = this.sink;
    const earlier = await deployment.board.tables(name).catch(() => []);
    await deployment.board.postTables(name, [...new Set([...tables, ...earlier])]).catch(() => undefined);
    if (!isFirst) return;
    // The table that a name stood for may have been dropped, which must hold up no other.
    await requireNamesInDatabase(this.sink).catch((error: unknown) => this.log.warn(messageOf(error)));
    if (tables.length === 0) this.log.warn("the source has no table for this sink yet");
    const neighbors =
      connector.keeps && (await this.sink.using(async (output) => output.neighbors?.()).catch(() => []));
    const delivered = neighbors?.flatMap((other) => (other.startsWith(`${name}.`) ? other.slice(name.length + 1) : []));
    const present = new Set(tables.map(tableSuffix));
    for (const table of delivered ?? earlier) if (!present.has(tableSuffix(table))) this.warnOfDropped(table);
  }

  private warnOfDropped(table: string): void {
    this.log.warn(
      { table },
      `the table ${quote(table)} is no longer in the source, and what was delivered of it stays as it is`,
    );
  }
}
