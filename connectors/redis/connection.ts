/** One connection to Redis. A command is sent once: nothing is queued or repeated behind its caller's back. */
import { createRequire } from "node:module";
import type { Redis } from "ioredis";
import { type ErrorCode, GraphfeedError, messageOf } from "../../feed/errors.js";
import { redisOrigin } from "./address.js";

const CONNECT_TIMEOUT_MS = 5000;
/** After a failover the address leads to another server, and the old one may go on answering reads from stale data. */
const LIFETIME_MS = 30_000;

/** Refusals that last until somebody changes a setting. */
const LASTING: readonly (readonly [RegExp, ErrorCode, reason: string])[] = [
  [/^(WRONGPASS|NOAUTH)|invalid password/, "unauthorized", "login_refused"],
  [/^NOPERM|can't run this command|can't access at least one of the keys/, "forbidden", "permission_denied"],
  [/^(WRONGTYPE|MOVED|CROSSSLOT)|DB index is out of range|unknown command/, "bad_request", "unsuitable_server"],
];

const dropped = new WeakSet<Redis>();

export class RedisConnection {
  readonly origin: string;
  private client: Redis | undefined;
  private ready: Promise<void> | undefined;
  private closed = false;
  private connectedAt = 0;
  private calls = 0;

  /** `onMessage` gets what is published on the channels that this connection subscribes to. */
  constructor(
    private readonly url: string,
    private readonly timeoutMs: number,
    private readonly onMessage?: (message: string) => void,
  ) {
    this.origin = redisOrigin(url);
  }

  /** Connects first, if the last connection has ended. */
  async call(command: string, args: readonly (string | number | Buffer)[]): Promise<unknown> {
    if (this.closed) throw new GraphfeedError("service_unavailable", "the connection to Redis was closed");
    if (this.client !== undefined && this.calls === 0 && performance.now() - this.connectedAt > LIFETIME_MS)
      this.drop(this.client);
    const client = this.client === undefined || this.client.status === "end" ? this.connect() : this.client;
    this.calls++;
    try {
      await this.ready;
      return await client.call(command, [...args]);
    } catch (error) {
      // No cause is attached: ioredis's errors carry the command's arguments, and with them passwords and data.
      const words = messageOf(error instanceof AggregateError ? error.errors[0] : error).replace(/, with args.*/s, "");
      const [, code = "service_unavailable", reason = "redis_unavailable"] =
        LASTING.find(([pattern]) => pattern.test(words)) ?? [];
      // A server that is read-only, loading, busy or full may have been replaced, and only a new connection finds its successor.
      if (code === "service_unavailable") this.drop(client);
      throw new GraphfeedError(code, `Redis at ${this.origin}: ${words}`, { reason });
    } finally {
      this.calls--;
    }
  }

  async script(lua: string, keys: readonly string[], args: readonly (string | number)[]): Promise<unknown[]> {
    return [await this.call("EVAL", [lua, keys.length, ...keys, ...args])].flat();
  }

  close(): void {
    this.closed = true;
    if (this.client !== undefined) this.drop(this.client);
  }

  private connect(): Redis {
    // It is loaded only now, since most workers never use Redis.
    const library = createRequire(import.meta.url)("ioredis") as { Redis: typeof Redis };
    const client = new library.Redis(this.url, {
      protocol: 2,
      lazyConnect: true,
      retryStrategy: () => null,
      enableOfflineQueue: false,
      enableReadyCheck: false,
      autoResendUnfulfilledCommands: false,
      disableClientInfo: true,
      connectTimeout: CONNECT_TIMEOUT_MS,
      commandTimeout: this.timeoutMs,
      disconnectTimeout: 0,
      keepAlive: 30_000,
    });
    // A refused password or database comes only as an event, and after the second ioredis would go on in database 0.
    let refusal: Error | undefined;
    client.on("error", (error: Error) => (refusal ??= error));
    client.on("message", (_channel: string, message: string) => this.onMessage?.(message));
    this.connectedAt = performance.now();
    this.ready = client
      .connect()
      .then(() => client.ping())
      .catch((error: unknown) => (refusal ??= new Error(messageOf(error))))
      .then(() => {
        if (refusal === undefined) return;
        this.drop(client);
        throw refusal;
      });
    return (this.client = client);
  }

  private drop(client: Redis): void {
    if (this.client === client) this.client = undefined;
    // Each command that was in flight comes here, and ioredis adds a listener to the socket for each `disconnect`.
    if (client.status !== "end" && !dropped.has(client)) client.disconnect();
    dropped.add(client);
  }
}
