/** What processes share through Redis: leases, small notices and wake-ups. Losing any of it loses no event. */
import { randomUUID } from "node:crypto";
import { RedisConnection } from "./connection.js";

const TIMEOUT_MS = 2000;
const RESUBSCRIBE_MS = 1000;
const NOTICE_MS = 30 * 86_400_000;

/** A lease that nobody holds is taken, by its last holder too: Redis may have restarted without it. */
const CLAIM = `
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local holder = redis.call('GET', KEYS[1])
if holder and holder ~= ARGV[1] then
  if ARGV[3] ~= '' then
    redis.call('HSET', KEYS[2], ARGV[1], ARGV[3] .. ' ' .. string.format('%d', now + ARGV[2]))
    redis.call('PEXPIRE', KEYS[2], ARGV[2])
  end
  return {0}
end
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
local answer = {1}
local waiting = redis.call('HGETALL', KEYS[2])
for at = 1, #waiting, 2 do
  local load, expiry = string.match(waiting[at + 1], '(%d+) (%d+)')
  if waiting[at] == ARGV[1] or tonumber(expiry) < now then redis.call('HDEL', KEYS[2], waiting[at])
  else answer[#answer + 1] = tonumber(load) end
end
return answer`;

const RELEASE = `if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end return 0`;

export interface Claim {
  readonly held: boolean;
  /** How many leases each process has that is waiting for this one. */
  readonly rivals: readonly number[];
}

export class RedisCoordination {
  private readonly redis: RedisConnection;
  private readonly holder = randomUUID();
  private readonly endings: (() => void)[] = [];

  constructor(
    private readonly url: string,
    private readonly prefix: string,
  ) {
    this.redis = new RedisConnection(url, TIMEOUT_MS);
  }

  async ping(): Promise<void> {
    await this.redis.call("PING", []);
  }

  /** Takes or renews a lease. With a `load`, a refused process is listed as waiting for it. */
  async claim(name: string, milliseconds: number, load: number | undefined): Promise<Claim> {
    const keys = [this.key("lease", name), this.key("waiting", name)];
    const [held, ...rivals] = await this.redis.script(CLAIM, keys, [this.holder, milliseconds, load ?? ""]);
    return { held: held === 1, rivals: rivals.map(Number) };
  }

  async heldByAnother(name: string): Promise<boolean> {
    const holder = await this.redis.call("GET", [this.key("lease", name)]);
    return holder !== null && holder !== this.holder;
  }

  async release(name: string): Promise<void> {
    await this.redis.script(RELEASE, [this.key("lease", name)], [this.holder]);
  }

  async read(key: string): Promise<Buffer | undefined> {
    const text = await this.redis.call("GET", [this.key("notice", key)]);
    return typeof text === "string" ? Buffer.from(text) : undefined;
  }

  async overwrite(key: string, bytes: Uint8Array): Promise<void> {
    await this.redis.call("SET", [this.key("notice", key), Buffer.from(bytes), "PX", NOTICE_MS]);
  }

  async publish(message: string): Promise<void> {
    await this.redis.call("PUBLISH", [this.key("wake", "commits"), message]);
  }

  /** Until `close`. What is published while Redis is out of reach is lost. */
  subscribe(onMessage: (message: string) => void): void {
    const listener = new RedisConnection(this.url, TIMEOUT_MS, onMessage);
    // Subscribing again changes nothing on a live connection, and replaces a dead one.
    const listen = (): void => void listener.call("subscribe", [this.key("wake", "commits")]).catch(() => undefined);
    const timer = setInterval(listen, RESUBSCRIBE_MS).unref();
    listen();
    this.endings.push(() => {
      clearInterval(timer);
      listener.close();
    });
  }

  close(): void {
    for (const end of this.endings.splice(0)) end();
    this.redis.close();
  }

  private key(kind: string, name: string): string {
    return `${this.prefix}:${kind}:${name}`;
  }
}
