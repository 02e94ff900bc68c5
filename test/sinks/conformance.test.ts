/** What every sink promises, through the real command and against real servers. */
import { existsSync, readdirSync, readFileSync, rmSync, truncateSync } from "node:fs";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { Kafka, logLevel } from "kafkajs";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { TakenOver } from "../../feed/sink.js";
import { Deployment } from "../../src/app/deployment.js";
import { readConfig } from "../../src/config/read-config.js";
import { ConfiguredSink } from "../../src/worker/configured-sink.js";
import { startOmnigraph } from "../remote/omnigraph-stand-in.js";
import { readTopic } from "../rig/kafka.js";
import { describeWithKafka, describeWithRedis } from "../rig/needs.js";
import { startRedis } from "../rig/redis.js";
import { sharedKafka } from "../rig/shared-kafka.js";
import { graphfeed, ROOT, startNode } from "../support/command.js";
import { tempFolder } from "../support/folders.js";
import { put, refusal } from "../support/graphs.js";
import { SECRET, startReceiver } from "../support/receiver.js";
import { linesOf } from "../support/replay.js";
import { oneTestIn, sampleOfSteps, sized } from "../support/sample.js";
import { docs, newTable } from "../support/tables.js";
import { briefly, configured, items, newItems, soon } from "../support/workers.js";

const SINKS = ["kafka", "redis", "webhook", "file"];

const stateFiles = (folder, name) => {
  const sinks = join(folder, "graphfeed-state/sinks");
  const own = join(
    sinks,
    readdirSync(sinks).find((entry) => entry.slice(0, -9) === name),
    "checkpoint",
  );
  return readdirSync(own).map((file) => join(own, file));
};
const inState = {
  damage: async (name, folder) => stateFiles(folder, name).forEach((file) => truncateSync(file, 40)),
  lose: async (name, folder) => stateFiles(folder, name).forEach((file) => rmSync(file)),
};

describeWithKafka("the Kafka sink", () =>
  conformance("kafka", 80, async () => {
    const kafka = await sharedKafka();
    const admin = new Kafka({ brokers: kafka.brokers, logLevel: logLevel.NOTHING }).admin();
    const values = async (topic) => (await readTopic(kafka.brokers, topic)).map(({ value }) => JSON.parse(value));
    return {
      config: (name) => ({ kafka: { brokers: kafka.brokers, topic: `${name}.events` } }),
      events: (name) => values(`${name}.events`).catch(() => []),
      markers: (name) => values(`${name}.commits`),
      damage: async (name) =>
        execFileSync("kcat", ["-P", "-b", kafka.brokers[0], "-t", `${name}.checkpoint`, "-K", ":"], {
          input: 'checkpoint:{"form',
        }),
      lose: async (name) => {
        await admin.deleteTopics({ topics: [`${name}.checkpoint`] });
        await soon(async () => expect(await admin.listTopics()).not.toContain(`${name}.checkpoint`));
      },
      stop: () => admin.disconnect().then(kafka.stop),
    };
  }),
);

describeWithRedis("the Redis sink", () =>
  conformance("redis", 20, async () => {
    const redis = await startRedis();
    return {
      config: () => ({ redis: { url: redis.url } }),
      events: async (name) => {
        const events = [];
        for await (const event of redis.events(name)) events.push(JSON.parse(event));
        return events;
      },
      damage: (name) => redis.cli("HSET", `graphfeed:checkpoint:{${name}}`, "checkpoint", '{"format":1,"pha'),
      lose: (name) => redis.cli("DEL", `graphfeed:checkpoint:{${name}}`),
      stop: redis.stop,
    };
  }),
);

describe("the webhook sink", () =>
  conformance("webhook", 70, async () => {
    const receiver = await startReceiver();
    return {
      config: (name) => ({ webhook: { url: `${receiver.url}/${name}`, secret: SECRET, batch_events: 2 } }),
      events: async (name) => receiver.events(`/${name}`),
      damage: inState.damage,
      stop: receiver.stop,
    };
  }));

describe("the file sink", () =>
  conformance("file", 45, async () => {
    const folder = tempFolder();
    return {
      config: (name) => ({ file: { path: join(folder, name) } }),
      events: async (name) =>
        existsSync(join(folder, name))
          ? linesOf(readFileSync(join(folder, name), "utf8")).map((line) => JSON.parse(line))
          : [],
      ...inState,
      locks: true,
    };
  }));

/** `steps` is more than a run of the crash test takes. */
function conformance(kind, steps, start) {
  let output;
  beforeAll(async () => void (output = await start()));
  afterAll(() => output?.stop?.());

  /** For what the worker does in the same way for every sink. */
  const itOnSample = oneTestIn(SINKS.length, SINKS.indexOf(kind));
  const one = (graph, name, sink = {}, folder?) =>
    configured(graph, { [name]: { ...output.config(name), ...sink } }, {}, folder);
  const entities = async (name) => (await output.events(name)).filter(({ id }) => id !== undefined);
  const markers = async (name) =>
    (await (output.markers ?? output.events)(name)).filter(({ op }) => op?.startsWith("snapshot_"));

  it("sends a snapshot, and then the very events that a poll prints", async () => {
    const graph = await newItems();
    const seed = await put(graph, items(["a", "b\n😀"]));
    const worker = one(graph, "plain");
    await worker.once();
    await put(graph, [...items("ac", 1), { type: "Item", id: "b\n😀", op: "delete" }]);
    await put(graph, items("a", 1));
    await put(graph, items("a", 2));
    await worker.once();
    await worker.once();

    const printed = await graphfeed([
      "changes",
      "poll",
      "--store",
      graph.uri,
      "--start",
      `after:${seed}`,
      "--format",
      "ndjson",
    ]);
    const events = await entities("plain");
    const [begin, end] = await markers("plain");
    expect(events.slice(0, 2).map(({ op, id, snapshot }) => [op, id, snapshot])).toEqual([
      ["insert", "a", begin.snapshot],
      ["insert", "b\n😀", end.snapshot],
    ]);
    expect(events.slice(2)).toEqual(linesOf(printed.stdout).map((line) => JSON.parse(line)));
    expect(events).toHaveLength(6);
    expect(await worker.status("plain")).toMatchObject({
      state: "idle",
      lag_commits: 0,
      lag_seconds: 0,
      last_error: null,
    });
  });

  it("loses and repeats nothing, whichever step around a send or a checkpoint it is killed at", async () => {
    const graph = await newItems();
    // Four of these fill a page, so the snapshot takes two deliveries.
    const [wide, keys] = ["x".repeat(950_000), [..."abcde"]];
    await put(graph, items(keys, 0, wide));
    const tried = sampleOfSteps(steps);
    const names = tried.map((step) => `crash-${step}`);
    const sink = (name) => ({ ...output.config(name), max_event_bytes: 2000, oversized: "reference" });
    const worker = configured(graph, Object.fromEntries(names.map((name) => [name, sink(name)])));
    const crash = async () => {
      // The command's bundle has its own copies of the classes that crash-points.js changes.
      const program = `${ROOT}dist/src/cli/program.js`;
      const args = [
        "--import",
        `${ROOT}test/sinks/crash-points.js`,
        program,
        "worker",
        "--once",
        "--config",
        worker.path,
      ];
      const { signal, stdout, stderr } = await startNode(args).ended;
      expect(signal, stderr).toBe("SIGKILL");
      const crashed = JSON.parse(stdout);
      expect(crashed.length, "every step is tried").toBeLessThan(tried.length);
      expect(crashed.length).toBeGreaterThanOrEqual(sized(1, 6));
    };

    await crash();
    await worker.once();
    await put(graph, [{ type: "Item", id: "a", op: "delete" }, ...items("fg")]);
    await put(graph, items("fg", 1));
    await crash();
    // Newer events must not change what is sent again.
    await put(graph, items("g", 2));
    await worker.once();

    const expected = [
      ...keys.map((key) => `insert ${key}`),
      "delete a",
      "insert f",
      "insert g",
      "update f",
      "update g",
      "update g",
    ];
    for (const name of names) {
      expect(briefly(await entities(name)), name).toEqual(expected);
      expect(briefly(await markers(name)), name).toEqual(["snapshot_begin", "snapshot_end"]);
    }
  });

  itOnSample("follows Omnigraph from its baseline on, and loses and repeats nothing when it is killed", async () => {
    const server = await startOmnigraph("0.10");
    server.write({ a: { day: "2026-01-02" }, b: {} });
    const worker = one(server.source, "remote");
    const running = await worker.launch("worker");
    await soon(async () => expect(await entities("remote")).toHaveLength(2));
    server.write({ b: null, c: {} });
    await soon(async () => expect(await entities("remote")).toHaveLength(4));
    running.child.kill("SIGKILL");
    await running.ended;
    server.write({ c: { n: 1 } });
    await worker.once();
    const events = await entities("remote");
    expect(briefly(events)).toEqual(["insert a", "insert b", "delete b", "insert c", "update c"]);
    expect([events[0].after.properties.day, server.refused]).toEqual(["2026-01-02", []]);
  });

  itOnSample("stops at a damaged checkpoint, and goes on from where it is reset to", async () => {
    const graph = await newItems();
    const first = await put(graph, items("a"));
    const worker = one(graph, "damaged", { start: "beginning" });
    await worker.once();
    await put(graph, items("b"));
    await output.damage("damaged", worker.folder);
    const { code, stderr } = await worker.run("worker", "--once");
    expect([code, stderr]).toEqual([1, expect.stringMatching(/sink damaged stopped: .*sink reset/)]);
    expect(await worker.status("damaged")).toMatchObject({ state: "stopped", last_error: { code: "conflict" } });
    expect(briefly(await entities("damaged"))).toEqual(["insert a"]);

    await worker.succeed("sink", "reset", "damaged", "--start", `after:${first}`);
    expect(await worker.status("damaged")).toMatchObject({ state: "idle", commit_id: first, lag_commits: 1 });
    await worker.once();
    expect(briefly(await entities("damaged"))).toEqual(["insert a", "insert b"]);
  });

  it("never takes output without a checkpoint for a first run", async ({ skip }) => {
    if (output.lose === undefined) skip("a receiver cannot be asked what it has");
    const graph = await newItems();
    await put(graph, items("a"));
    const worker = one(graph, "lost");
    await worker.once();
    await output.lose("lost", worker.folder);
    expect(await worker.run("worker", "--once")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("not a first run"),
    });
    expect(await entities("lost")).toHaveLength(1);
  });

  itOnSample("stops alone at an oversized event and names it, or sends a reference", async () => {
    const graph = await newItems();
    for (const [key, text] of [["a"], ["big", "x".repeat(3000)], ["c"]]) await put(graph, items([key], 0, text));
    const sink = (name, more) => [name, { ...output.config(name), start: "beginning", max_event_bytes: 2000, ...more }];
    const worker = configured(graph, Object.fromEntries([sink("strict"), sink("lenient", { oversized: "reference" })]));
    expect(await worker.run("worker", "--once")).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(
        /error: sink strict stopped: the insert of node Item "big" .*oversized: reference[^\n]*\n$/,
      ),
    });
    expect(briefly(await entities("strict"))).toEqual(["insert a"]);
    const [, reference, last] = await entities("lenient");
    expect(Object.keys(reference)).toEqual(["kind", "type", "id", "op", "truncated", "cause", "last"]);
    expect([reference.truncated, last.after.properties.key]).toEqual([true, "c"]);
  });

  it("has one writer at a time, and a look at its checkpoint disturbs none", async () => {
    const sink = new ConfiguredSink(new Deployment(await readConfig(one(await newItems(), "rivals").path)), "rivals");
    const event = (id) => [
      { about: "entity", kind: "node", typeName: "Item", id, op: "insert", json: JSON.stringify({ id }) },
    ];
    const [older, newer] = [await sink.connect(), await sink.connect()];
    try {
      expect([await sink.using((other) => other.peek()), await older.open()]).toEqual([undefined, undefined]);
      await older.deliver(event("1"), "one");
      expect(await sink.using((other) => other.peek())).toBe("one");
      await older.deliver(event("2"), "two");
      if (output.locks) {
        expect((await refusal(sink.using((other) => other.open()))).message).toContain("another process is writing");
        await older.close();
      }
      expect(await newer.open()).toBe("two");
      if (!output.locks) expect(await refusal(older.deliver(event("late"), "late"))).toBeInstanceOf(TakenOver);
      await newer.deliver(event("3"), "three");
      expect((await entities("rivals")).map(({ id }) => id)).toEqual(["1", "2", "3"]);
    } finally {
      await Promise.all([older.close(), newer.close()]);
    }
  });

  itOnSample("takes a new snapshot by command while its worker runs, and that goes on after it", async () => {
    const graph = await newItems();
    await put(graph, items("a"));
    const worker = one(graph, "again");
    const running = await worker.launch("worker");
    await soon(async () => expect(await entities("again")).toHaveLength(1));
    expect(await worker.succeed("sink", "snapshot", "again")).toContain("sent a snapshot of 1 rows");
    await put(graph, items("b"));
    await soon(async () => expect(briefly(await entities("again"))).toEqual(["insert a", "insert a", "insert b"]));
    expect(new Set((await markers("again")).map(({ snapshot }) => snapshot)).size).toBe(2);
    expect((await running.stop()).code).toBe(0);
  });

  itOnSample("stops at a gap and names the way on, or with on_gap: snapshot takes it", async () => {
    const { db, upsert, owner, cleanUp } = await newTable(docs([1, 2]));
    const sinks = { gap: output.config("gap"), leap: { ...output.config("leap"), on_gap: "snapshot" } };
    const worker = configured({ lancedb: db, table: "docs" }, sinks);
    await worker.once();
    await upsert(docs([3]));
    await owner.delete("id = 1");
    await cleanUp();
    expect(await worker.run("worker", "--once")).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/error: sink gap stopped: .*graphfeed sink snapshot gap [^\n]*\n$/),
    });
    expect(await entities("gap")).toHaveLength(2);
    expect(briefly(await entities("leap"))).toEqual([
      "insert 1",
      "insert 2",
      "insert 2",
      "insert 3",
      ...(kind === "kafka" ? ["delete 1"] : []),
    ]);
    expect(await markers("leap")).toHaveLength(4);
  });
}
