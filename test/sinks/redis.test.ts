import { afterAll, beforeAll, expect, it, onTestFinished, vi } from "vitest";
import { Deployment } from "../../src/app/deployment.js";
import { LiveFeed } from "../../src/push/live-feed.js";
import { describeWithRedis } from "../rig/needs.js";
import { startRedis } from "../rig/redis.js";
import { jsonl, put } from "../support/graphs.js";
import { oneTestIn } from "../support/sample.js";
import { configured, items, newItems, soon } from "../support/workers.js";

const itOnSample = oneTestIn(3);

let redis;
const ids = async (stream, from = redis) => {
  let text = "";
  for await (const event of from.events(stream)) text += JSON.parse(event).id;
  return text;
};
const sink = (more = {}, url = redis.url) => ({ start: "beginning", redis: { url, ...more } });
const shared = (prefix, lease_ms = 1000) => ({ coordination: { redis: redis.url, prefix, lease_ms } });
const withRedis = (name, suite) =>
  describeWithRedis(name, () => {
    beforeAll(async () => void (redis = await startRedis()));
    afterAll(() => redis?.stop());
    suite();
  });

withRedis("a Redis sink", () => {
  itOnSample("sends again what a restarted server has lost, without waiting for a commit", async () => {
    const graph = await newItems();
    await put(graph, items("a"));
    const running = await configured(graph, { lossy: sink() }).launch("worker");
    await soon(async () => expect(await ids("lossy")).toBe("a"));
    await redis.cli("SAVE");
    await put(graph, items("b"));
    await soon(async () => expect(await ids("lossy")).toBe("ab"));
    await redis.restart();
    await soon(async () => expect(await ids("lossy")).toBe("ab"));
    expect((await running.stop()).code).toBe(0);
  });

  itOnSample("does not start at now again when the server has lost everything", async () => {
    const graph = await newItems();
    const config = configured(graph, { wiped: { ...sink(), start: "now" } }, shared("wipe"));
    const running = await config.launch("worker");
    await soon(async () => expect(await running.metric('sink_state{sink="wiped",state="streaming"}')).toBe(1));
    await redis.cli("FLUSHALL");
    expect(await running.ended).toMatchObject({ code: 1, stderr: expect.stringContaining("would skip commits") });
    expect((await config.run("worker", "--once")).stderr).toContain("would skip commits");
  });

  it("writes nothing while the server is out of memory, and everything after", async () => {
    const graph = await newItems();
    const running = await configured(graph, { full: sink() }).launch("worker");
    await soon(async () => expect(await running.metric('sink_state{sink="full",state="streaming"}')).toBe(1));
    await redis.cli("CONFIG", "SET", "maxmemory", "1");
    await put(graph, items("abc"));
    await running.printed("stderr", /OOM/);
    await redis.cli("CONFIG", "SET", "maxmemory", "0");
    await soon(async () => expect(await ids("full")).toBe("abc"));
  });

  it("takes an empty stream that a consumer group made, keeps about max_length, and minds the server's limit", async () => {
    await redis.cli("XGROUP", "CREATE", "a stream {1}", "readers", "$", "MKSTREAM");
    await redis.cli("CONFIG", "SET", "proto-max-bulk-len", "1mb");
    onTestFinished(() => redis.cli("CONFIG", "SET", "proto-max-bulk-len", "512mb"));
    const graph = await newItems();
    await put(graph, items(Array.from({ length: 1000 }, (_, n) => `k${n}`)));
    await put(graph, items(["huge"], 0, "x".repeat(2 << 20)));
    const { stderr } = await configured(graph, { short: sink({ stream: "a stream {1}", max_length: 100 }) }).run(
      "worker",
      "--once",
    );
    expect(stderr).toMatch(/stopped: the insert of node Item "huge" .*proto-max-bulk-len/);
    const length = Number(await redis.cli("XLEN", "a stream {1}"));
    expect([length >= 100, length < 250]).toEqual([true, true]);
  });

  it("logs in, and names a refusal without the password", async () => {
    await redis.cli("ACL", "SETUSER", "feed", "on", ">p@ss/hunter2", "~*", "+@all");
    await redis.cli("SET", "text", "x");
    const as = (credentials, path = "") => redis.url.replace("//", `//${credentials}@`) + path;
    const graph = await newItems();
    await put(graph, items("a"));
    const { stderr } = await configured(graph, {
      right: sink({}, as("feed:p%40ss%2Fhunter2", "/3")),
      wrong: sink({}, as("feed:hunter2")),
      far: sink({}, `${redis.url}/99`),
      text: sink(),
    }).run("worker", "--once");
    expect(stderr.match(/sink \w+ stopped: .*/g)).toEqual([
      expect.stringMatching(/^sink wrong.*WRONGPASS/),
      expect.stringMatching(/^sink far.*DB index/),
      expect.stringMatching(/^sink text.*holds a string/),
    ]);
    expect(stderr).not.toContain("hunter2");
    expect([await redis.cli("-n", "3", "XLEN", "right"), await redis.cli("EXISTS", "far")]).toEqual([["1"], ["0"]]);
  });
});

withRedis("workers with leases", () => {
  const holds = (worker, name) => worker.metric(`sink_lease{sink="${name}"}`);

  it("even out their sinks, and take over from one that is killed", async () => {
    const graph = await newItems();
    const names = ["s1", "s2", "s3", "s4"];
    const config = configured(graph, Object.fromEntries(names.map((name) => [name, sink()])), shared("even"));
    const load = async (worker) => (await Promise.all(names.map((name) => holds(worker, name)))).filter(Boolean).length;
    const first = await config.launch("worker");
    await soon(async () => expect(await load(first)).toBe(4));
    const second = await config.launch("worker");
    await put(graph, items("a"));
    await soon(async () => expect([await load(first), await load(second)]).toEqual([2, 2]));
    first.child.kill("SIGKILL");
    await put(graph, items("b"));
    await soon(async () => expect(await Promise.all(names.map((name) => ids(name)))).toEqual(["ab", "ab", "ab", "ab"]));
  });

  itOnSample("leave a stalled one without a say when it wakes", async () => {
    const graph = await newItems();
    const config = configured(graph, { stalled: sink() }, shared("stall"));
    const first = await config.launch("worker");
    await put(graph, items("a"));
    await soon(async () => expect(await ids("stalled")).toBe("a"));
    first.child.kill("SIGSTOP");
    await put(graph, items("b"));
    const second = await config.launch("worker");
    await soon(async () => expect(await ids("stalled")).toBe("ab"));
    first.child.kill("SIGCONT");
    await soon(async () => expect(await first.metric('sink_state{sink="stalled",state="standby"}')).toBe(1));
    await put(graph, items("c"));
    await soon(async () => expect(await ids("stalled")).toBe("abc"));
    expect([await first.metric('sink_events_total{sink="stalled"}'), await holds(second, "stalled")]).toEqual([1, 1]);
    expect([(await first.stop()).code, (await second.stop()).code]).toEqual([0, 0]);
    expect(await redis.cli("EXISTS", "stall:lease:stalled")).toEqual(["0"]);
  });

  it("write nothing once the lease is another's, although nobody has fenced them yet", async () => {
    const graph = await newItems();
    const running = await configured(graph, { stolen: sink() }, shared("steal", 600_000)).launch("worker");
    await soon(async () => expect(await running.metric('sink_state{sink="stolen",state="streaming"}')).toBe(1));
    await redis.cli("SET", "steal:lease:stolen", "another");
    await put(graph, items("a"));
    await soon(async () => expect(await holds(running, "stolen")).toBe(0));
    expect(await ids("stolen")).toBe("");
  });

  it("show their sinks through a server in another process, step aside for a reset, and let --once wait for them", async () => {
    const graph = await newItems();
    const commit = await put(graph, items("a"));
    const config = configured(graph, { seen: sink() }, shared("see", 10_000));
    const [worker, server] = await Promise.all([config.launch("worker"), config.launch("serve", "--unauthenticated")]);
    await soon(async () =>
      expect(await (await fetch(`${server.url}/graphs/g/sinks`)).json()).toMatchObject({
        sinks: [
          {
            name: "seen",
            output: "redis",
            state: "streaming",
            commit_id: commit,
            lag_commits: 0,
            worker: expect.stringContaining(`:${worker.child.pid}`),
          },
        ],
      }),
    );
    await config.once();
    await config.succeed("sink", "reset", "seen", "--start", "beginning");
    await soon(async () => expect(await ids("seen")).toBe("aa"));
    expect((await worker.stop()).code).toBe(0);
  });

  it("are woken through Redis by a commit in another process", async () => {
    const graph = await newItems();
    const server = await configured(graph, {}, shared("wake")).launch("serve", "--unauthenticated");
    const deployment = new Deployment({ sources: { g: { store: graph.uri } }, ...shared("wake") });
    onTestFinished(() => deployment.close());
    const nudge = vi.spyOn(LiveFeed.of((await deployment.source("g")).source).heads, "nudge");
    deployment.listenForCommits();
    const load = (key) =>
      fetch(`${server.url}/graphs/g/load/ndjson`, {
        method: "POST",
        headers: { "content-type": "application/x-ndjson" },
        body: jsonl(items(key)),
      });
    for (const key of "ab") {
      await soon(async () =>
        expect(await redis.cli("PUBSUB", "NUMSUB", "wake:wake:commits")).toEqual(["wake:wake:commits", "2"]),
      );
      nudge.mockClear();
      await load(key);
      await soon(() => expect(nudge).toHaveBeenCalledWith("main"));
      await redis.restart();
    }
  });
});
