/**
 * A mirror in PostgreSQL. Rows, DDL and the checkpoint commit in one transaction.
 *
 * The checkpoint is the sink's row in the table `_graphfeed_sinks`, which is a stored format. `open` writes a new owner
 * into that row, and a transaction commits only if it finds its own there, which is the fence.
 */
import { hash, randomUUID } from "node:crypto";
import { pause } from "../../feed/backoff.js";
import type { BlockWriter, Snapshot, TypeDifferences } from "../../feed/block-sink.js";
import { badRequest, GraphfeedError, hasCode, quote } from "../../feed/errors.js";
import { item } from "../../feed/item.js";
import { type MirrorTable, storedTables } from "../../feed/mirror/layout.js";
import { Mirror } from "../../feed/mirror/mirror.js";
import { type Destination, refuseNewerFormat, type Sink, TakenOver, typeNamesIn } from "../../feed/sink.js";
import { membersOf } from "../../feed/values/json-reader.js";
import { type Place, PostgresTables } from "./postgres-tables.js";
import { quoted, Session } from "./session.js";

const FORMAT = 1;
const SINKS = "_graphfeed_sinks";
const LOCK_ATTEMPTS = 100;
/** A wait for a lock holds up the table's readers and one of few connections, so the delivery gives up and is tried again. */
const WRITING = "set local lock_timeout = '5s'; set constraints all deferred";

const SURVEY = `
  select name as schema, current_setting('server_encoding') as encoding,
    (select nspname from pg_extension e join pg_namespace n on n.oid = e.extnamespace where extname = 'vector') as "vectorSchema",
    n.oid is not null as "hasSchema",
    exists (select from pg_class where relnamespace = n.oid and relname = '${SINKS}') as "hasSinks",
    has_database_privilege(current_database(), 'temporary')
      and coalesce(has_schema_privilege(n.oid, 'create'), has_database_privilege(current_database(), 'create')) as "mayCreate"
  from (select coalesce($1::text, current_schema(), 'public') as name) chosen left join pg_namespace n on nspname = name`;

interface Survey extends Place {
  readonly encoding: string;
  readonly hasSchema: boolean;
  readonly hasSinks: boolean;
  readonly mayCreate: boolean;
}

interface SinkRow {
  readonly format: number;
  readonly owner: string;
  readonly checkpoint: string | null;
  /** JSON: `{"tables":[…],"files":[[table, number]…]}`. */
  readonly state: string;
}

export class PostgresSink implements Sink {
  private readonly session: Session;
  private readonly owner = randomUUID();
  private place: Place = { schema: "", vectorSchema: null };
  private opened: { readonly mirror: Mirror; readonly store: PostgresTables } | undefined;

  constructor(
    private readonly name: string,
    private readonly url: string,
    private readonly schema: string | undefined,
  ) {
    this.session = new Session(url);
  }

  readonly blocks: BlockWriter = {
    write: (block) => this.fenced((mirror) => mirror.write(block)),
    replace: (snapshot) => this.fenced((mirror) => mirror.replace(snapshot)),
    requireIntact: () => this.fenced((mirror) => mirror.requireIntact()),
    waitMs: (caughtUp) => this.opened?.mirror.waitMs(caughtUp) ?? 0,
  };

  async open(afresh = false): Promise<string | undefined> {
    const { hasSinks, hasSchema } = await this.survey();
    if (!hasSinks) await this.createSinks(hasSchema);
    const row = await this.claim();
    const store = new PostgresTables(this.session, this.place, this.name, filesIn(row), () => this.beginWriting());
    this.opened = { store, mirror: new Mirror(store, this.tablesIn(row, afresh)) };
    return row.checkpoint ?? undefined;
  }

  deliver(_messages: unknown, checkpoint: string): Promise<void> {
    return this.fenced(async (mirror, store) => {
      const state = JSON.stringify({ tables: await mirror.settle(), files: await store.recordedFiles() });
      const { rowCount } = await this.session.query(
        `update ${this.sinks} set checkpoint = $3, state = $4, delivered_at = clock_timestamp() where sink = $1 and owner = $2`,
        [this.name, this.owner, checkpoint, state],
      );
      if (rowCount !== 1) throw new TakenOver();
      if (this.session.isInTransaction) await this.session.end("commit");
    });
  }

  async peek(): Promise<string | undefined> {
    return (await this.survey()).hasSinks ? ((await this.row())?.checkpoint ?? undefined) : undefined;
  }

  async probe(destinations: readonly Destination[]): Promise<void> {
    const { schema, mayCreate } = await this.survey();
    if (!mayCreate) {
      const rights = `CREATE on the schema ${quote(schema)} (or on the database, to create that), and TEMPORARY on the database`;
      throw new GraphfeedError("forbidden", `the sink's role at ${this.session.place} needs ${rights}`);
    }
    await new Mirror(new PostgresTables(this.session, this.place, this.name), []).requireFree(
      typeNamesIn(destinations),
    );
  }

  /** One snapshot of the database shows the checkpoint and the rows that belong to it. */
  async compare(read: (checkpoint: string) => Promise<Snapshot>): Promise<TypeDifferences[] | undefined> {
    const { session } = this;
    const { hasSinks } = await this.survey();
    for (let row = hasSinks ? await this.row() : undefined; typeof row?.checkpoint === "string";) {
      const { state } = row;
      const store = new PostgresTables(session, this.place, this.name);
      // A table that is rewritten after the snapshot would look empty in it, so each is locked before.
      const locks: string[] = [];
      for (const { name } of this.tablesIn(row))
        if (await store.find(name)) locks.push(`lock ${store.qualified(name)} in access share mode`);
      await session.begin("repeatable read", locks.join("; ")).catch(async (error: unknown) => {
        session.abandon();
        if ((await this.row())?.state === state) throw error;
      });
      row = await this.row();
      if (row?.state === state && row.checkpoint !== null)
        return new Mirror(store, this.tablesIn(row)).compare(await read(row.checkpoint));
      session.abandon();
    }
    return undefined;
  }

  async neighbors(): Promise<string[]> {
    if (!(await this.survey()).hasSinks) return [];
    const { rows } = await this.session.query<{ sink: string }>(`select sink from ${this.sinks}`);
    return rows.map(({ sink }) => sink);
  }

  close(): Promise<void> {
    this.session.close();
    return Promise.resolve();
  }

  private get sinks(): string {
    return `${quoted(this.place.schema)}.${SINKS}`;
  }

  private async survey(): Promise<Survey> {
    const survey = item((await this.session.query<Survey>(SURVEY, [this.schema])).rows, 0);
    if (!["UTF8", "SQL_ASCII"].includes(survey.encoding))
      throw badRequest(
        `the database ${this.session.place} has the encoding ${survey.encoding}, and a mirror needs UTF8`,
      );
    return (this.place = survey);
  }

  /** `if not exists` alone fails for the loser of a race. */
  private async createSinks(hasSchema: boolean): Promise<void> {
    const { session } = this;
    await session.begin("read committed", `select pg_advisory_xact_lock(${this.lockKey("")})`);
    if (!hasSchema) await session.query(`create schema if not exists ${quoted(this.place.schema)}`);
    await session.query(`create table if not exists ${this.sinks} (sink text primary key, format integer not null,
      owner text not null, checkpoint text, state text not null, delivered_at timestamp with time zone)`);
    await session.end("commit");
  }

  private async claim(): Promise<SinkRow> {
    const { session } = this;
    await this.row();
    for (let attempt = 1; ; attempt++) {
      try {
        await session.begin("read committed", "set local lock_timeout = '1s'");
        const { rows } = await session.query<SinkRow>(
          `insert into ${this.sinks} (sink, format, owner, state) values ($1, ${FORMAT}, $2, '{"tables":[]}')
            on conflict (sink) do update set owner = excluded.owner returning *`,
          [this.name, this.owner],
        );
        await session.end("commit");
        return item(rows, 0);
      } catch (error) {
        session.abandon();
        // An earlier worker has stalled between writing its checkpoint and committing it.
        if (attempt > 1 || !hasCode(error, "service_unavailable") || error.details.reason !== "destination_locked")
          throw error;
        await this.endOtherWriters();
      }
    }
  }

  /** A writer holds the sink's advisory lock, by which its successor finds it. Its locks on rows would block that one for ever. */
  private async beginWriting(): Promise<void> {
    const { session } = this;
    for (let attempt = 1; !session.isInTransaction; attempt++) {
      await session.begin("read committed", WRITING);
      const { rows } = await session.query<{ locked: boolean }>(
        `select pg_try_advisory_xact_lock(${this.lockKey(this.name)}) as locked from ${this.sinks} where sink = $1 and owner = $2`,
        [this.name, this.owner],
      );
      if (rows.length === 0) throw new TakenOver();
      if (item(rows, 0).locked) return;
      await session.end("rollback");
      if (attempt === LOCK_ATTEMPTS)
        throw new GraphfeedError(
          "service_unavailable",
          "an earlier worker's transaction is still open, and this role cannot end it",
        );
      await this.endOtherWriters();
    }
  }

  private async endOtherWriters(): Promise<void> {
    await this.session
      .query(
        `select pg_terminate_backend(pid) from pg_locks where locktype = 'advisory' and granted and objsubid = 2
          and (classid::integer, objid::integer) = (${this.lockKey(this.name)})
          and database = (select oid from pg_database where datname = current_database())`,
      )
      .catch((error: unknown) => {
        if (!hasCode(error, "forbidden")) throw error;
      });
    await pause(50);
  }

  private lockKey(sink: string): string {
    const digest = hash("sha256", JSON.stringify(["graphfeed", this.place.schema, sink]), "buffer");
    return `${digest.readUInt32BE(0) >>> 1}, ${digest.readUInt32BE(4) >>> 1}`;
  }

  /** A successor ends this writer's connection. Taken for a passing failure, that would make the two take turns for ever. */
  private async fenced<T>(work: (mirror: Mirror, store: PostgresTables) => Promise<T>): Promise<T> {
    if (this.opened === undefined) throw new TypeError("the sink is not open");
    try {
      return await work(this.opened.mirror, this.opened.store);
    } catch (error) {
      this.opened = undefined;
      this.session.close();
      const row = error instanceof TakenOver ? undefined : await this.row(new Session(this.url)).catch(() => undefined);
      throw row !== undefined && row.owner !== this.owner ? new TakenOver() : error;
    }
  }

  private async row(session = this.session): Promise<SinkRow | undefined> {
    const [row] = (await session.query<SinkRow>(`select * from ${this.sinks} where sink = $1`, [this.name])).rows;
    refuseNewerFormat(row?.format, FORMAT, `the table ${SINKS}`);
    return row;
  }

  private tablesIn({ state }: SinkRow, afresh = false): MirrorTable[] {
    const tables = storedTables(membersOf(state).get("tables"));
    if (tables !== undefined || afresh) return tables ?? [];
    throw new GraphfeedError(
      "conflict",
      `the sink's row in the table ${SINKS} is damaged. Restore it, or choose a position with graphfeed sink reset`,
      { reason: "damaged_checkpoint" },
    );
  }
}

function filesIn({ state }: SinkRow): Map<string, string> {
  const files = membersOf(state).get("files");
  return new Map(
    Array.isArray(files) ? files.filter(Array.isArray).map(([table, file]) => [String(table), String(file)]) : [],
  );
}
