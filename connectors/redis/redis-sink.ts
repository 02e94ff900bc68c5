/**
 * The Redis sink: one script appends a delivery's entries and moves the checkpoint, so both happen or neither.
 *
 * The checkpoint is a stored format: the hash `graphfeed:checkpoint:{<stream>}`, with the fields `format` (1), `sink`
 * and `checkpoint`, and the fence in `epoch` and `writer`.
 */
import { randomUUID } from "node:crypto";
import { LRUCache } from "lru-cache";
import { badRequest, GraphfeedError, quote } from "../../feed/errors.js";
import { eventsAmong, type Message, referenceTo, refuseNewerFormat, type Sink, TakenOver } from "../../feed/sink.js";
import { RedisConnection } from "./connection.js";

export interface RedisOptions {
  readonly url: string;
  readonly stream: string;
  /** About this many entries are kept. By default, all. */
  readonly maxLength?: number | undefined;
}

const FORMAT = 1;
const TIMEOUT_MS = 15_000;
const DEFAULT_BULK_BYTES = 512 << 20;

const READ = `
local held = redis.call('HMGET', KEYS[2], 'format', 'sink', 'checkpoint')
local kind = redis.call('TYPE', KEYS[1]).ok
local used = 0
if kind == 'stream' and not held[3] then
  local info = redis.call('XINFO', 'STREAM', KEYS[1])
  for at = 1, #info, 2 do
    if info[at] == 'last-generated-id' and info[at + 1] ~= '0-0' then used = 1 end
  end
end
return {held[1], held[2], held[3], kind, used, epoch}`;

const PEEK = `local epoch = 0 ${READ}`;
const FENCE = `
local epoch = redis.call('HINCRBY', KEYS[2], 'epoch', 1)
redis.call('HSET', KEYS[2], 'writer', ARGV[1]) ${READ}`;

/** A server that has lost its last writes can show an earlier fence, or this one with an earlier checkpoint. */
const CHECK = `
local held = redis.call('HMGET', KEYS[2], 'writer', 'epoch', 'checkpoint')
if held[1] ~= ARGV[1] then return tonumber(held[2] or 0) >= tonumber(ARGV[2]) and {'taken', held[1]} or 'lost' end
if (held[3] or '') ~= ARGV[3] then return 'lost' end`;

const VERIFY = `${CHECK} return 'ok'`;

/** A script is not rolled back. But what can refuse a write (memory, a wrong type, a read-only replica) refuses the first. */
const APPEND = `${CHECK}
for at = 7, #ARGV do
  if ARGV[6] == '' then redis.call('XADD', KEYS[1], '*', 'event', ARGV[at])
  else redis.call('XADD', KEYS[1], 'MAXLEN', '~', ARGV[6], '*', 'event', ARGV[at]) end
end
redis.call('HSET', KEYS[2], 'format', ${FORMAT}, 'sink', ARGV[4], 'checkpoint', ARGV[5])
return 'ok'`;

interface Stored {
  readonly checkpoint: string | undefined;
  /** The field as it is, sound or not. */
  readonly raw: string;
  readonly used: boolean;
  readonly epoch: number;
}

/** This process's writers whose fence got no answer. One that reaches Redis late is not another worker. */
const unanswered = new LRUCache<string, true>({ max: 1024 });

export class RedisSink implements Sink {
  /** Redis serves nobody else while a script runs. */
  readonly splitBytes = 4 << 20;
  private readonly redis: RedisConnection;
  private readonly keys: readonly [stream: string, checkpoint: string];
  private readonly writer = randomUUID();
  private held = { epoch: 0, raw: "" };
  private bulkBytes = DEFAULT_BULK_BYTES;

  constructor(
    private readonly name: string,
    private readonly options: RedisOptions,
  ) {
    this.redis = new RedisConnection(options.url, TIMEOUT_MS);
    this.keys = [options.stream, `graphfeed:checkpoint:{${options.stream}}`];
  }

  async open(afresh = false): Promise<string | undefined> {
    // First without the fence, so that a sink which has no right to the stream does not stop the one that has.
    await this.read(PEEK, afresh);
    unanswered.set(this.writer, true);
    const stored = await this.read(FENCE, afresh);
    unanswered.delete(this.writer);
    if (!afresh) this.refuseUsed(stored);
    const { checkpoint, epoch, raw } = stored;
    this.held = { epoch, raw };
    // Hosted servers do not allow CONFIG.
    const setting = await this.redis.call("CONFIG", ["GET", "proto-max-bulk-len"]).catch(() => undefined);
    this.bulkBytes = Number([setting].flat()[1]) || DEFAULT_BULK_BYTES;
    return checkpoint;
  }

  async deliver(messages: readonly Message[], checkpoint: string): Promise<void> {
    const events = eventsAmong(messages).map((message) => this.fitted(message));
    await this.checked(APPEND, [this.name, checkpoint, this.options.maxLength ?? "", ...events]);
    this.held.raw = checkpoint;
  }

  verify(): Promise<void> {
    return this.checked(VERIFY, []);
  }

  async peek(): Promise<string | undefined> {
    return (await this.read(PEEK, false)).checkpoint;
  }

  async probe(): Promise<void> {
    this.refuseUsed(await this.read(PEEK, false));
  }

  close(): Promise<void> {
    this.redis.close();
    return Promise.resolve();
  }

  private refuseUsed({ used }: Stored): void {
    if (!used) return;
    throw new GraphfeedError(
      "conflict",
      `the Redis stream ${quote(this.options.stream)} has had entries, but ${quote(this.keys[1])} holds no checkpoint, ` +
        "so this is not a first run. Choose a position with graphfeed sink reset, or use another stream",
      { reason: "lost_checkpoint" },
    );
  }

  private fitted(message: Message): string {
    const { bulkBytes } = this;
    const bytes = message.json.length * 3 <= bulkBytes ? 0 : Buffer.byteLength(message.json);
    if (bytes <= bulkBytes) return message.json;
    const refusal = `Redis accepts ${bulkBytes}. Raise its proto-max-bulk-len`;
    return this.fitted(referenceTo(message, bytes, { bytes: bulkBytes, setting: "proto-max-bulk-len", refusal }));
  }

  private async checked(lua: string, args: readonly (string | number)[]): Promise<void> {
    const [outcome, rival] = await this.redis.script(lua, this.keys, [
      this.writer,
      this.held.epoch,
      this.held.raw,
      ...args,
    ]);
    if (outcome === "ok") return;
    const stream = `the Redis stream ${quote(this.options.stream)}`;
    if (outcome === "taken" && !unanswered.has(String(rival)))
      throw new TakenOver(
        `another worker took over ${stream}. Let several workers share it through coordination.redis`,
      );
    throw new GraphfeedError(
      "service_unavailable",
      `${stream} has lost its last writes, or its checkpoint was changed`,
    );
  }

  private async read(lua: string, afresh: boolean): Promise<Stored> {
    const [format, sink, checkpoint, kind, used, epoch] = await this.redis.script(lua, this.keys, [this.writer]);
    const where = `the Redis key ${quote(this.keys[1])}`;
    if (kind !== "stream" && kind !== "none")
      throw badRequest(`the Redis key ${quote(this.options.stream)} holds a ${String(kind)}, not a stream`);
    refuseNewerFormat(Number(format), FORMAT, where);
    if (typeof sink === "string" && sink !== this.name) {
      throw new GraphfeedError(
        "conflict",
        `${where} holds the checkpoint of the sink ${quote(sink)}, not of ${quote(this.name)}. ` +
          "Give each sink its own stream, or give a renamed sink its name back",
      );
    }
    const raw = typeof checkpoint === "string" ? checkpoint : "";
    const sound = format === String(FORMAT) && sink !== null && raw !== "";
    if (!sound && !afresh && (format ?? sink ?? checkpoint) !== null)
      throw new GraphfeedError(
        "conflict",
        `the checkpoint in ${where} is damaged. Choose a position with graphfeed sink reset`,
      );
    return { checkpoint: sound ? raw : undefined, raw, used: used === 1, epoch: Number(epoch) };
  }
}
