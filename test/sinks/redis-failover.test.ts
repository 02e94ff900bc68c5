import { Redis } from "ioredis";
import { pino } from "pino";
import { afterAll, beforeAll, expect, it, onTestFinished, vi } from "vitest";
import { RedisConnection } from "../../connectors/redis/connection.js";
import { RedisCoordination } from "../../connectors/redis/coordination.js";
import { RedisSink } from "../../connectors/redis/redis-sink.js";
import { SinkRunner } from "../../src/worker/sink-runner.js";
import { describeWithRedis } from "../rig/needs.js";
import { RedisPair } from "../rig/redis-pair.js";
import { startRedis } from "../rig/redis.js";
import { startRelay } from "../rig/relay.js";
import { put, refusal } from "../support/graphs.js";
import { FULL, sample } from "../support/sample.js";
import { subscriptionTo } from "../support/subscriptions.js";
import { configured, items, newItems, soon } from "../support/workers.js";

describeWithRedis("Redis behind an address that moves", () => {
  let pair;
  beforeAll(async () => void (pair = await RedisPair.start()));
  afterAll(() => pair?.stop());
  const ids = async (stream, from = pair.primary) => {
    let text = "";
    for await (const event of from.events(stream)) text += JSON.parse(event).id;
    return text;
  };

  it("ends a connection once, however many commands fail on it", async () => {
    const [connection, spy] = [new RedisConnection(pair.url, 200), vi.spyOn(Redis.prototype, "disconnect")];
    onTestFinished(() => spy.mockRestore());
    await Promise.all(Array.from({ length: 20 }, () => refusal(connection.call("BLPOP", ["nothing", 0]))));
    connection.close();
    expect(spy).toHaveBeenCalledTimes(1);
  });

  it("keeps a sink, its lease and its status going through a failover and back, exactly", async () => {
    const graph = await newItems();
    const coordination = { redis: pair.url, lease_ms: 1000 };
    const config = configured(graph, { moved: { start: "beginning", redis: { url: pair.url } } }, { coordination });
    const worker = await config.launch("worker");
    await put(graph, items("a"));
    await soon(async () => expect(await ids("moved")).toBe("a"));
    for (const [during, after, all] of [
      ["bc", "d", "abcd"],
      ["ef", "g", "abcdefg"],
    ]) {
      const failover = pair.failOver();
      for (const key of during) await put(graph, items(key));
      await failover;
      const commit = await put(graph, items(after));
      await soon(async () => {
        expect(await ids("moved")).toBe(all);
        expect(await config.status("moved")).toMatchObject({ state: "streaming", commit_id: commit });
        expect(await worker.metric('sink_lease{sink="moved"}')).toBe(1);
      });
    }
    expect((await worker.stop()).code).toBe(0);
  });

  /** Each puts a server into a state that it would stay in. */
  const TROUBLES = {
    READONLY: (old) => old.cli("REPLICAOF", "127.0.0.1", new URL(pair.primary.url).port),
    MASTERDOWN: async (old) => {
      const gone = await startRelay(old.url);
      gone.stop();
      await old.cli("CONFIG", "SET", "replica-serve-stale-data", "no");
      await old.cli("REPLICAOF", ...gone.address.split(":"));
    },
    NOREPLICAS: (old) => old.cli("CONFIG", "SET", "min-replicas-to-write", "1"),
    OOM: (old) => old.cli("CONFIG", "SET", "maxmemory", "1"),
    BUSY: async (old) => {
      await old.cli("CONFIG", "SET", "lua-time-limit", "10");
      old.cli("EVAL", "while true do end", "0").catch(() => undefined);
      await soon(() => expect(old.cli("PING")).rejects.toThrow());
    },
    LOADING: async (old) => {
      await old.cli("DEBUG", "POPULATE", "5000");
      await old.cli("CONFIG", "SET", "key-load-delay", "20000", "loading-process-events-interval-bytes", "1024");
      old.cli("DEBUG", "RELOAD").catch(() => undefined);
      await soon(() => expect(old.cli("GET", "x")).rejects.toThrow());
    },
    MISCONF: async (old) => {
      await old.cli("CONFIG", "SET", "save", "3600 1", "dir", "/proc");
      await old.cli("BGSAVE");
      await soon(() => expect(old.cli("SET", "x", "y")).rejects.toThrow());
    },
  };

  it.each(sample(Object.keys(TROUBLES), 3))("leaves a server that answers %s for its successor", async (answer) => {
    const old = await startRedis("--enable-debug-command", "yes", "--enable-protected-configs", "yes");
    const relay = await startRelay(old.url);
    const url = `redis://${relay.address}`;
    const leases = new RedisCoordination(url, answer);
    onTestFinished(() => (leases.close(), relay.stop(), old.stop()));
    await leases.claim("s", 1000, undefined);
    await TROUBLES[answer](old);
    const refused = await refusal(leases.claim("s", 1000, undefined));
    expect(refused).toMatchObject({ code: "service_unavailable", message: expect.stringContaining(answer) });

    const graph = await newItems();
    await put(graph, items("ab"));
    const retried = [];
    await new SinkRunner({
      subscribe: async () => subscriptionTo(graph, { start: "beginning" }),
      connect: () => new RedisSink("s", { url, stream: answer }),
      once: true,
      stop: new AbortController().signal,
      pause: async () => relay.moveTo(pair.primary.url),
      log: pino({ level: "silent" }),
      onDelivered: () => undefined,
      onRetry: (error) => retried.push(error.message),
    }).feed();
    expect([retried, await ids(answer)]).toEqual([[expect.stringContaining(answer)], "ab"]);
    expect((await leases.claim("s", 1000, undefined)).held).toBe(true);
  });

  it("does not go on reading from a server that the address has left", async () => {
    const old = await startRedis();
    const relay = await startRelay(old.url);
    const notices = new RedisCoordination(`redis://${relay.address}`, "left");
    onTestFinished(() => (notices.close(), relay.stop(), old.stop()));
    await notices.overwrite("k", Buffer.from("old"));
    await pair.primary.cli("SET", "left:notice:k", "new");
    relay.moveTo(pair.primary.url);
    const later = vi.spyOn(performance, "now").mockReturnValue(performance.now() + 60_000);
    onTestFinished(() => later.mockRestore());
    expect(String(await notices.read("k"))).toBe("new");
  });

  it("does not take its own fence, which a silent connection delivers late, for another worker's", async () => {
    const [first, second] = [1, 2].map(() => new RedisSink("s", { url: pair.url, stream: "late" }));
    onTestFinished(() => second.close());
    const deliverLate = pair.relay.silence(/HINCRBY/);
    const direct = new RedisSink("s", { url: pair.primary.url, stream: "late" });
    onTestFinished(() => direct.close());
    const opening = refusal(first.open());
    await soon(() => expect(pair.relay.holds()).toBe(true));
    await first.close();
    await opening;
    await direct.open();
    deliverLate();
    await soon(async () => expect((await refusal(direct.verify())).code).toBe("service_unavailable"));
    await direct.open();
    await second.open();
    expect((await refusal(direct.verify())).code).toBe("conflict");
  });

  // It waits out the sink's timeout of 15 s.
  it.runIf(FULL)("goes on after its connections have fallen silent", async () => {
    const graph = await newItems();
    const coordination = { redis: pair.url, prefix: "silent", lease_ms: 30_000 };
    const config = configured(graph, { silent: { start: "beginning", redis: { url: pair.url } } }, { coordination });
    const worker = await config.launch("worker");
    await put(graph, items("a"));
    await soon(async () => expect(await ids("silent")).toBe("a"));
    const deliverLate = pair.relay.silence();
    await put(graph, items("b"));
    await worker.printed("stderr", /retry_in_ms.*timed out/);
    deliverLate();
    await put(graph, items("c"));
    await soon(async () => expect(await ids("silent")).toBe("abc"));
    expect((await worker.stop()).code).toBe(0);
  });
});
