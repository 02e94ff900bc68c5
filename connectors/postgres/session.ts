/** One sink's use of a database. It holds a connection only during a transaction, so that many sinks share a few. */
import { once } from "node:events";
import { userInfo } from "node:os";
import { pipeline } from "node:stream/promises";
import pg from "pg";
import { from as copyFrom } from "pg-copy-streams";
import { GraphfeedError } from "../../feed/errors.js";
import { postgresPlace } from "./address.js";
import { postgresFailure } from "./failures.js";

const MAX_CONNECTIONS = 8;
const CONNECT_MS = 10_000;
/** A role's own limits are meant for its queries, and would end the first copy of a large table every time. */
const SETTINGS = "set local statement_timeout = 0; set local idle_in_transaction_session_timeout = 0";

const pools = new Map<string, pg.Pool>();

export const { escapeIdentifier: quoted } = pg;

export class Session {
  readonly place: string;
  private readonly pool: pg.Pool;
  private client: pg.PoolClient | undefined;
  private closed = false;
  /** Why the server has ended the transaction's connection. */
  private loss: unknown;

  constructor(url: string) {
    this.place = postgresPlace(url);
    this.pool = pools.get(url) ?? newPool(url);
    pools.set(url, this.pool);
  }

  get isInTransaction(): boolean {
    return this.client !== undefined;
  }

  /** The statements in `first` run before the transaction takes its snapshot. */
  async begin(isolation: "read committed" | "repeatable read", first = ""): Promise<void> {
    const client = await this.pool.connect().catch(this.fail);
    [this.client, this.loss] = [client.on("error", this.noteLoss), undefined];
    if (this.closed) this.abandon();
    await this.query(`begin isolation level ${isolation}; ${SETTINGS}; ${first}`);
  }

  async end(how: "commit" | "rollback"): Promise<void> {
    await this.query(how);
    this.client?.off("error", this.noteLoss).release();
    this.client = undefined;
  }

  /** Within the transaction, if there is one. */
  async query<Row extends pg.QueryResultRow>(text: string, values?: unknown[]): Promise<pg.QueryResult<Row>> {
    return (this.client ?? this.requireOpen()).query<Row>(text, values).catch(this.fail);
  }

  /** A failure of `content` passes through as it is. */
  async copy(statement: string, content: AsyncIterable<Buffer>): Promise<void> {
    let own: { readonly error: unknown } | undefined;
    async function* watched(): AsyncGenerator<Buffer> {
      const pieces = content[Symbol.asyncIterator]();
      const next = (): Promise<IteratorResult<Buffer>> =>
        pieces.next().catch((error: unknown) => {
          own = { error };
          return { done: true, value: undefined };
        });
      for (let piece = await next(); piece.done !== true; piece = await next()) yield piece.value;
    }
    const { client } = this;
    this.requireOpen();
    if (client === undefined) throw new TypeError("COPY needs a transaction");
    if (this.loss !== undefined) this.fail(this.loss);
    // The stream waits for ever for the answer of a connection that has ended.
    const copied = new AbortController();
    const ended = once(client, "end", { signal: copied.signal }).then(() =>
      Promise.reject(new Error("the connection has ended")),
    );
    const stream = client.query(copyFrom(statement, { highWaterMark: 4 << 20 }));
    await Promise.race([pipeline(watched(), stream), ended])
      .catch((error: unknown) => own ?? this.fail(error))
      .finally(() => copied.abort());
    if (own !== undefined) throw own.error;
  }

  /** Ends the transaction's connection, which rolls it back and fails a call that waits on it. */
  abandon(): void {
    this.client?.release(true);
    this.client = undefined;
  }

  close(): void {
    this.closed = true;
    this.abandon();
  }

  private requireOpen(): pg.Pool {
    if (this.closed) throw new GraphfeedError("service_unavailable", "the connection to PostgreSQL was closed");
    return this.pool;
  }

  private readonly noteLoss = (error: unknown): void => void (this.loss ??= error);

  private readonly fail = (error: unknown): never => {
    throw postgresFailure(this.loss ?? error, this.place);
  };
}

/** The pool's own timeout would also end the wait for a free connection, which may rightly be long. */
class TimedClient extends pg.Client {
  constructor(config?: pg.ClientConfig) {
    super({ ...config, connectionTimeoutMillis: CONNECT_MS });
  }
}

function newPool(url: string): pg.Pool {
  // The same address must mean the same here as in psql: its `sslmode`, and the user when it names none.
  const address = new URL(url);
  if (!address.searchParams.has("uselibpqcompat")) address.searchParams.set("uselibpqcompat", "true");
  if (address.username === "" && process.env.PGUSER === undefined) pg.defaults.user ??= userInfo().username;
  return new pg.Pool({
    Client: TimedClient,
    connectionString: address.href,
    fallback_application_name: "graphfeed",
    client_encoding: "UTF8",
    keepAlive: true,
    keepAliveInitialDelayMillis: 30_000,
    max: MAX_CONNECTIONS,
    allowExitOnIdle: true,
  }).on("error", () => undefined);
}
