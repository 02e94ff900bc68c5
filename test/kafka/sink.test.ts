import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createServer, Socket } from "node:net";
import { Kafka, logLevel, type Admin, type Producer, type Transaction } from "kafkajs";
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, it, onTestFinished, vi } from "vitest";
import { BrokerConnection } from "../../connectors/kafka/broker-connection.js";
import { NO_ANSWER, RequestFailure } from "../../connectors/kafka/failures.js";
import { KafkaSink, type KafkaOptions } from "../../connectors/kafka/kafka-sink.js";
import type { EntityMessage, MarkerMessage } from "../../feed/sink.js";
import { readTopic, startKafka, type RunningKafka } from "../rig/kafka.js";
import { describeWithKafka } from "../rig/needs.js";
import { freeAddresses } from "../rig/ports.js";
import { oneTestIn } from "../support/sample.js";

const itOnSample = oneTestIn(2);

const SOON = { timeout: 30_000, interval: 50 };

function entity(id: string, fields: Partial<EntityMessage> = {}): EntityMessage {
  return { about: "entity", kind: "node", typeName: "Book", id, op: "insert", json: JSON.stringify({ id }), ...fields };
}

function marker(json: string, about: MarkerMessage["about"] = "commit"): MarkerMessage {
  return { about, json };
}

function failure(code: string, message: string): object {
  return {
    code,
    message: expect.stringContaining(message),
  };
}

function sinkWith(options: KafkaOptions, name = "shop"): KafkaSink {
  const sink = new KafkaSink(name, options, () => undefined);
  onTestFinished(() => sink.close());
  return sink;
}

describe("a Kafka sink without a broker", () => {
  it("names the brokers that it cannot reach, and may be tried again", async () => {
    const brokers = await freeAddresses(2);
    const connections = vi.spyOn(Socket.prototype, "connect");
    onTestFinished(() => connections.mockRestore());
    await expect(sinkWith({ brokers, topicPrefix: "shop" }).open()).rejects.toMatchObject(
      failure("service_unavailable", brokers.join(", ")),
    );
    expect(connections).toHaveBeenCalledTimes(brokers.length);
  });

  it("can be closed while a port keeps it waiting", async () => {
    const brokers = await freeAddresses(1);
    const server = createServer((socket) => socket.resume()).listen(Number(brokers[0]?.split(":")[1]), "127.0.0.1");
    await once(server, "listening");
    const sink = sinkWith({ brokers, topicPrefix: "shop" });
    const refused = expect(sink.open()).rejects.toMatchObject(failure("service_unavailable", "closed"));
    await once(server, "connection");
    await sink.close();
    await refused;
    await once(server.close(), "close");
  });

  it.each<[string, Partial<KafkaOptions>, string]>([
    ["an empty prefix", { topicPrefix: "" }, "cannot be empty"],
    ["a prefix with a space", { topicPrefix: "my shop" }, "not a valid Kafka topic name"],
    ["a prefix that is too long", { topicPrefix: "p".repeat(239) }, "over the limit of 249"],
    ["a topic named ..", { topic: ".." }, "not a valid Kafka topic name"],
    ["its commits topic as the topic for events", { topic: "shop.commits" }, "collides"],
    ["a topic that collides with its checkpoint topic", { topic: "shop_checkpoint" }, "collides"],
    ["a broker without a port", { brokers: ["127.0.0.1"] }, "host:port"],
    ["no brokers", { brokers: [] }, "at least one broker"],
  ])("refuses %s", async (_, options, message) => {
    const sink = sinkWith({ brokers: await freeAddresses(1), topicPrefix: "shop", ...options });
    await expect(sink.open()).rejects.toMatchObject(failure("bad_request", message));
  });
});

describeWithKafka("a Kafka sink", () => {
  let kafka: RunningKafka;
  let client: Kafka;
  let admin: Admin;
  let prefix: string;
  let tests = 0;
  const producers: Producer[] = [];

  beforeAll(async () => {
    kafka = await startKafka(2);
    client = new Kafka({
      brokers: kafka.brokers,
      logLevel: logLevel.NOTHING,
      connectionTimeout: 10_000,
      retry: { initialRetryTime: 5, maxRetryTime: 200, retries: 100 },
    });
    admin = client.admin();
    await admin.connect();
  });
  beforeEach(() => {
    prefix = `t${++tests}`;
  });
  afterEach(async () => {
    vi.restoreAllMocks();
    await Promise.all(producers.splice(0).map((producer) => producer.disconnect()));
  });
  afterAll(async () => {
    await admin?.disconnect();
    await kafka?.stop();
  });

  function newSink(options: Partial<KafkaOptions> = {}, name?: string): KafkaSink {
    return sinkWith({ brokers: kafka.brokers, topicPrefix: prefix, ...options }, name);
  }

  async function started(options: Partial<KafkaOptions> = {}): Promise<KafkaSink> {
    const sink = newSink(options);
    expect(await sink.open()).toBeUndefined();
    await sink.deliver([], "start");
    return sink;
  }

  const read = (suffix: string) => readTopic(kafka.brokers, `${prefix}.${suffix}`);
  const values = async (suffix: string) => (await read(suffix)).map((record) => record.value);
  const pairs = async (suffix: string) => (await read(suffix)).map((record) => [record.key, record.value]);
  const stored = (checkpoint: string) => JSON.stringify({ format: 1, sink: "shop", checkpoint });

  /** Waits until every broker has the same answer, since each learns of a change in its own time. */
  async function untilListed(topic: string, expected: RegExp): Promise<void> {
    await vi.waitFor(() => {
      const answers = new Set<string>();
      for (let round = 0; round < 3; round++) {
        for (const broker of kafka.brokers) {
          const listing = execFileSync("kcat", ["-L", "-b", broker, "-t", topic], { encoding: "utf8" });
          answers.add(listing.slice(listing.indexOf("topics:")));
        }
      }
      expect([...answers]).toEqual([expect.stringMatching(expected)]);
    }, SOON);
  }

  async function createTopic(suffix: string, settings: Record<string, string>, numPartitions = 1): Promise<void> {
    const topic = `${prefix}.${suffix}`;
    const configEntries = Object.entries(settings).map(([name, value]) => ({ name, value }));
    await admin.createTopics({ topics: [{ topic, numPartitions, configEntries }], waitForLeaders: false });
    await untilListed(topic, /leader \d/);
  }

  async function deleteTopic(suffix: string): Promise<void> {
    await admin.deleteTopics({ topics: [`${prefix}.${suffix}`] });
    await untilListed(`${prefix}.${suffix}`, /Unknown topic/);
  }

  /** Stands for an earlier worker, so that a test can stop it at any point of a transaction. */
  async function otherWriter(transactionalId = `graphfeed.${prefix}`): Promise<Producer> {
    const producer = client.producer({ transactionalId, allowAutoTopicCreation: false });
    producers.push(producer);
    await producer.connect();
    return producer;
  }

  async function begin(producer: Producer, checkpoint: string, topic = `${prefix}.checkpoint`): Promise<Transaction> {
    const transaction = await producer.transaction();
    await transaction.send({ topic, messages: [{ key: "checkpoint", value: stored(checkpoint) }] });
    return transaction;
  }

  function produce(suffix: string, lines: string, ...flags: string[]): void {
    const target = ["-b", kafka.brokers.join(","), "-t", `${prefix}.${suffix}`];
    execFileSync("kcat", ["-P", ...target, "-K", "\t", ...flags], { input: lines });
  }

  describe("records", () => {
    it("sends each type to its own topic, keyed by id, and markers in order to the commits topic", async () => {
      const sink = await started({ partitions: 3 });
      const edge = entity("e1", { kind: "edge", typeName: "Wrote" });
      await sink.deliver([marker("begin", "snapshot"), entity("b1"), edge, marker("end", "snapshot")], "1");
      await sink.deliver([entity("b1", { op: "update", json: "second" }), marker("c1")], "2");

      expect(await pairs("node.Book")).toEqual([
        ["b1", '{"id":"b1"}'],
        ["b1", "second"],
      ]);
      expect(await pairs("edge.Wrote")).toEqual([["e1", '{"id":"e1"}']]);
      expect(await read("commits")).toMatchObject(
        ["begin", "end", "c1"].map((value) => ({ partition: 0, key: null, value })),
      );
    });

    it("puts the kind and type in the key on a single topic", async () => {
      const sink = await started({ topic: `${prefix}.all` });
      await sink.deliver([entity("a/b"), entity("e1", { kind: "edge", typeName: "Écrit" }), marker("c1")], "1");
      expect((await read("all")).map((record) => record.key)).toEqual(["node/Book/a/b", "edge/Écrit/e1"]);
      expect(await values("commits")).toEqual(["c1"]);
    });

    it("keeps every byte of an odd key", async () => {
      const ids = ["", "～", "😀", "'\\", "\ufeffa", "a\nb\0c", "NULL", "k".repeat(10_000)];
      await (
        await started()
      ).deliver(
        ids.map((id) => entity(id)),
        "1",
      );
      expect(await pairs("node.Book")).toEqual(ids.map((id) => [id, JSON.stringify({ id })]));
    });

    it.each([
      [true, ["updated", "deleted", null, "inserted"]],
      [false, ["updated", "deleted", "inserted"]],
    ])("follows a delete with a true null only when asked (tombstones: %s)", async (tombstones, expected) => {
      const update = entity("b1", { op: "update", json: "updated" });
      const removal = entity("b1", { op: "delete", json: "deleted" });
      const sink = await started({ tombstones, partitions: 4 });
      await sink.deliver([update, removal, entity("b1", { json: "inserted" })], "1");
      expect(await pairs("node.Book")).toEqual(expected.map((value) => ["b1", value]));
    });

    it("puts the key 100:48069 on partition 9 of 12, as Java's client does", async () => {
      await (await started({ partitions: 12 })).deliver([entity("100:48069")], "1");
      expect(await read("node.Book")).toMatchObject([{ partition: 9, key: "100:48069" }]);
    });

    it("partitions as other clients do, by the count that the topic really has", async () => {
      await createTopic("node.Book", {}, 7);
      await createTopic("reference", {}, 7);
      const ids = Array.from({ length: 300 }, (_, n) => `${n}${"é😀x".repeat(n % 5)}${"ÿ".repeat(n % 3)}`);
      produce("reference", ids.map((id) => `${id}\tx\n`).join(""), "-X", "partitioner=murmur2");
      await (
        await started({ partitions: 2 })
      ).deliver(
        ids.map((id) => entity(id)),
        "1",
      );

      const places = async (suffix: string) => (await read(suffix)).map(({ partition, key }) => [partition, key]);
      expect(await places("node.Book")).toEqual(await places("reference"));
    });

    itOnSample("delivers many batches whole, with each key's events in order", async () => {
      await createTopic("node.Book", { "max.message.bytes": "30000" }, 6);
      const messages = Array.from({ length: 40_000 }, (_, n) =>
        entity(`b${n % 101}`, { json: `${n}:${"é".repeat(n % 150)}` }),
      );
      const sink = await started();
      await sink.deliver(messages.slice(0, 30_000), "1");
      await sink.deliver(messages.slice(30_000), "2");

      const records = (await read("node.Book")).map(({ key, value }) => `${key} ${value}`);
      const byKey = (a: string, b: string): number => parseInt(a.slice(1)) - parseInt(b.slice(1));
      expect(records.sort(byKey)).toEqual(messages.map(({ id, json }) => `${id} ${json}`).sort(byKey));
    });

    it("stops at a record that is too large, names it, and shows nothing of that delivery", async () => {
      const sink = await started();
      const huge = entity("b2", { op: "update", json: "x".repeat(1_400_000) });
      await expect(sink.deliver([entity("b1"), marker("c1"), huge], "1")).rejects.toMatchObject({
        ...failure("payload_too_large", 'node Book "b2"'),
        details: { resource_limit: { resource: "max.message.bytes", limit: 1_048_588 } },
      });
      expect(await read("node.Book")).toEqual([]);
      expect(await read("commits")).toEqual([]);
      expect(await newSink().open()).toBe("start");
    });

    it("sends a record of exactly the topic's limit, and refuses one byte more", async () => {
      await createTopic("node.Book", { "max.message.bytes": "2000000" });
      const fits = "x".repeat(2_000_000 - 75);
      const sink = await started();
      await sink.deliver([entity("b0"), entity("b", { json: fits }), entity("b2")], "1");
      expect((await values("node.Book")).map((value) => value?.length)).toEqual([11, fits.length, 11]);
      await expect(sink.deliver([entity("b", { json: `${fits}x` })], "2")).rejects.toMatchObject({
        details: { resource_limit: { limit: 2_000_000, actual: 2_000_001 } },
      });
    });
  });

  describe("topics", () => {
    it.each([
      ["B".repeat(245), "over the limit of 249"],
      ["a_b", "collides with"],
    ])("refuses a type whose topic cannot exist (%#)", async (typeName, message) => {
      const sink = await started();
      await expect(
        sink.deliver([entity("1", { typeName: "a.b" }), entity("2", { typeName })], "1"),
      ).rejects.toMatchObject(failure("bad_request", message));
      expect(await read("node.a.b")).toEqual([]);
    });

    it("tries again while there are fewer brokers than replicas", async () => {
      await expect(newSink({ replicationFactor: 3 }).open()).rejects.toMatchObject(
        failure("service_unavailable", "INVALID_REPLICATION_FACTOR"),
      );
    });

    it.each([
      ["checkpoint", "cleanup.policy", "delete"],
      ["checkpoint", "cleanup.policy", "compact,delete"],
      ["checkpoint", "compression.type", "lz4"],
      ["commits", "cleanup.policy", "compact"],
    ])("refuses a %s topic with %s=%s", async (suffix, setting, value) => {
      await createTopic(suffix, { "cleanup.policy": "compact", [setting]: value });
      await expect(newSink().open()).rejects.toMatchObject(failure("bad_request", setting));
    });
  });

  describe("checkpoints", () => {
    it("answers the last checkpoint exactly, and stores it in the published layout", async () => {
      const sink = await started();
      await sink.deliver([entity("b1")], 'é "two"\n');
      await sink.close();

      expect(await newSink().open()).toBe('é "two"\n');
      expect(await pairs("checkpoint")).toEqual([
        ["checkpoint", '{"format":1,"sink":"shop","checkpoint":"start"}'],
        ["checkpoint", '{"format":1,"sink":"shop","checkpoint":"é \\"two\\"\\n"}'],
      ]);
    });

    it("never believes an aborted checkpoint, however many follow the committed one", async () => {
      await started();
      const writer = await otherWriter();
      for (let n = 0; n < 25; n++) await (await begin(writer, "aborted")).abort();
      expect(await newSink().open()).toBe("start");
    });

    it("believes a checkpoint committed between two aborted ones of the same producer", async () => {
      await started();
      const writer = await otherWriter();
      await (await begin(writer, "aborted")).abort();
      await (await begin(writer, "committed")).commit();
      await (await begin(writer, "aborted")).abort();
      expect(await newSink().open()).toBe("committed");
    });

    it("aborts the open transaction of a dead worker, and never believes its checkpoint", async () => {
      await (await started()).deliver([entity("b1")], "1");
      const transaction = await begin(await otherWriter(), "open");
      await transaction.send({ topic: `${prefix}.node.Book`, messages: [{ key: "b2", value: "lost" }] });

      const sink = newSink();
      expect(await sink.open()).toBe("1");
      await expect(transaction.commit()).rejects.toThrow();
      await sink.deliver([entity("b2")], "2");
      expect(await values("node.Book")).toEqual(['{"id":"b1"}', '{"id":"b2"}']);
    });

    it("waits for a checkpoint that a stranger's open transaction hides", async () => {
      const sink = await started();
      const stranger = await begin(await otherWriter(`stranger.${prefix}`), "stranger");
      await sink.deliver([], "hidden");
      const lookUps = vi.spyOn(BrokerConnection.prototype, "offset");
      const opening = newSink().open();
      await Promise.race([opening, vi.waitUntil(() => lookUps.mock.calls.length > 10, SOON)]);
      await stranger.abort();
      expect(await opening).toBe("hidden");
    });

    it("finds the checkpoint across the gaps that compaction leaves", async () => {
      const settings = { "segment.ms": "1", "min.cleanable.dirty.ratio": "0", "delete.retention.ms": "0" };
      await createTopic("checkpoint", { "cleanup.policy": "compact", ...settings });
      const sink = await started();
      for (let n = 1; n <= 5; n++) await sink.deliver([], String(n));
      const writer = await otherWriter();
      for (let n = 0; n < 12; n++) await (await begin(writer, "aborted")).abort();

      const everything = ["-C", "-b", kafka.brokers.join(","), "-t", `${prefix}.checkpoint`, "-e", "-q"];
      const flags = ["-X", "isolation.level=read_uncommitted", "-X", "fetch.wait.max.ms=10"];
      await vi.waitFor(async () => {
        await (await begin(writer, "aborted")).abort();
        const left = execFileSync("kcat", [...everything, ...flags], { encoding: "utf8" });
        expect(left.trim().split("\n").length).toBeLessThan(8);
      }, SOON);
      expect(await newSink().open()).toBe("5");
    });

    it.each([
      ["checkpoint\t{", "is not a checkpoint"],
      ["checkpoint\t", "is not a checkpoint"],
      ['checkpoint\t{"format":2}', "Upgrade graphfeed"],
    ])("refuses the record %j in place of a checkpoint", async (line, message) => {
      await started();
      produce("checkpoint", `${line}\n`, "-Z");
      await expect(newSink().open()).rejects.toMatchObject(failure("conflict", message));
    });

    it.each([
      ["node.Book", entity("b1")],
      ["commits", marker("c1")],
    ])("refuses a missing checkpoint beside output in %s, until it is restored", async (suffix, message) => {
      await (await started({ partitions: 5 })).deliver([message], "1");
      await deleteTopic("checkpoint");
      for (let attempt = 0; attempt < 2; attempt++) {
        await expect(newSink().open()).rejects.toMatchObject(failure("conflict", `"${prefix}.${suffix}", so this`));
      }
      produce("checkpoint", `checkpoint\t${stored("1")}\n`);
      expect(await newSink().open()).toBe("1");
    });

    it("refuses a missing checkpoint when the output has expired", async () => {
      await (await started()).deliver([marker("c1")], "1");
      await admin.fetchTopicOffsets(`${prefix}.commits`);
      await admin.deleteTopicRecords({ topic: `${prefix}.commits`, partitions: [{ partition: 0, offset: "-1" }] });
      await deleteTopic("checkpoint");
      await expect(newSink().open()).rejects.toMatchObject(failure("conflict", "not a first run"));
    });

    it("starts again after a first run that was killed before its first commit", async () => {
      expect(await newSink().open()).toBeUndefined();
      const transaction = await begin(await otherWriter(), "open");
      await transaction.send({ topic: `${prefix}.commits`, messages: [{ value: "lost" }] });
      await started();
      expect(await read("commits")).toEqual([]);
    });
  });

  describe("writers", () => {
    it("fences an older sink, which then writes nothing", async () => {
      const older = await started();
      const newer = newSink();
      expect(await newer.open()).toBe("start");
      await expect(older.deliver([entity("old")], "old")).rejects.toMatchObject(failure("conflict", "another worker"));
      await expect(older.deliver([], "old")).rejects.toMatchObject(failure("internal", "not open"));
      await newer.deliver([entity("new")], "new");
      expect(await values("node.Book")).toEqual(['{"id":"new"}']);
    });

    it("loses and repeats nothing when sinks take over in the middle of deliveries", async () => {
      await (await started({ partitions: 4 })).deliver([entity("b", { json: "first" })], "0");
      let delivered = 0;
      const runUntilFenced = async (sink: KafkaSink, from: number): Promise<void> => {
        for (let n = from + 1; ; n++, delivered++) {
          const events = ["a", "b", "c", "d", "e"].map((id) => entity(id, { json: `${n}${id}` }));
          await sink.deliver([...events, marker(String(n))], String(n));
        }
      };
      const endings: Promise<unknown>[] = [];
      for (let round = 1; round <= 12; round++) {
        const sink = newSink();
        endings.push(runUntilFenced(sink, Number(await sink.open())).catch((error: unknown) => error));
        await vi.waitUntil(() => delivered >= 2 * round, { ...SOON, interval: round });
      }
      const last = Number(await newSink().open());
      for (const ending of await Promise.all(endings))
        expect(ending, String(ending)).toMatchObject({ code: "conflict" });

      const numbers = Array.from({ length: last }, (_, n) => String(n + 1));
      expect(await values("commits")).toEqual(numbers);
      const expected = numbers.flatMap((n) => ["a", "b", "c", "d", "e"].map((id) => `${n}${id}`));
      expect((await values("node.Book")).sort()).toEqual([...expected, "first"].sort());
    });

    it("stores a batch once when its acknowledgement is lost", async () => {
      const sink = await started();
      const { produce: send } = BrokerConnection.prototype;
      const answered = new Set<unknown>();
      vi.spyOn(BrokerConnection.prototype, "produce").mockImplementation(async function (
        this: BrokerConnection,
        ...request
      ) {
        const failures = await send.apply(this, request);
        if (request[1].every((append) => answered.has(append))) return failures;
        for (const append of request[1]) answered.add(append);
        this.close();
        throw new RequestFailure(NO_ANSWER, "lost");
      });
      await sink.deliver([entity("b1"), entity("b2"), marker("c1")], "1");
      await sink.deliver([entity("b3"), marker("c2")], "2");
      expect((await read("node.Book")).map((record) => record.key)).toEqual(["b1", "b2", "b3"]);
      expect(await values("commits")).toEqual(["c1", "c2"]);
    });

    it("learns from the checkpoint that a commit whose answer was lost took effect", async () => {
      const sink = await started();
      const { endTransaction } = BrokerConnection.prototype;
      vi.spyOn(BrokerConnection.prototype, "endTransaction").mockImplementationOnce(async function (
        this: BrokerConnection,
        ...request
      ) {
        await endTransaction.apply(this, request);
        throw new RequestFailure(NO_ANSWER, "lost");
      });
      await expect(sink.deliver([marker("c1")], "1")).rejects.toMatchObject({ code: "service_unavailable" });
      expect(await newSink().open()).toBe("1");
      expect(await values("commits")).toEqual(["c1"]);
    });

    it("gives way to the worker that took over while its own transaction was overdue", async () => {
      const older = await started();
      const { endTransaction } = BrokerConnection.prototype;
      vi.spyOn(BrokerConnection.prototype, "endTransaction").mockImplementationOnce(async function (
        this: BrokerConnection,
        ...request
      ) {
        const newer = newSink();
        await newer.open();
        await newer.deliver([marker("new")], "new");
        vi.spyOn(Date, "now").mockReturnValue(Date.now() + 120_000);
        await endTransaction.apply(this, request);
      });
      await expect(older.deliver([marker("old")], "old")).rejects.toMatchObject(failure("conflict", "another worker"));
      expect(await values("commits")).toEqual(["new"]);
    });

    it("refuses a second sink on the same prefix, and leaves the first running", async () => {
      const first = await started();
      await expect(newSink({}, "other").open()).rejects.toMatchObject(failure("conflict", 'of the sink "shop"'));
      await first.deliver([marker("c1")], "1");
      expect(await values("commits")).toEqual(["c1"]);
    });

    it("lets only one of two sinks that start together on a prefix write", async () => {
      const [first, second] = [newSink(), newSink({}, "other")];
      expect([await first.open(), await second.open()]).toEqual([undefined, undefined]);
      await second.deliver([], "start");
      await expect(first.deliver([], "start")).rejects.toMatchObject({ code: "conflict" });
    });

    it("takes a transaction that timed out for passing trouble, not for another worker", async () => {
      await started();
      await createTopic("node.Book", { "max.message.bytes": "200" });
      const sink = newSink({ transactionTimeoutMs: 1 });
      await sink.open();
      const slow = Array.from({ length: 50_000 }, (_, n) => entity(String(n)));
      await expect(sink.deliver(slow, "1")).rejects.toMatchObject(failure("service_unavailable", "timed out"));
      expect(await newSink().open()).toBe("start");
      expect(await read("node.Book")).toEqual([]);
    });

    itOnSample("writes every record when leaders move to another broker during a transaction", async () => {
      const topic = `${prefix}.node.Book`;
      const assign = (nodes: number[]) => nodes.map((node, partition) => ({ partition, replicas: [node] }));
      const configEntries = [{ name: "max.message.bytes", value: "200" }];
      await admin.createTopics({
        topics: [{ topic, replicaAssignment: assign([1, 2]), configEntries }],
        waitForLeaders: false,
      });
      const sink = await started();
      await sink.deliver([entity("first")], "1");

      const ids = Array.from({ length: 20_000 }, (_, n) => String(n));
      const delivery = sink.deliver(
        ids.map((id) => entity(id)),
        "2",
      );
      await admin.alterPartitionReassignments({ topics: [{ topic, partitionAssignment: assign([2, 1]) }] });
      await delivery;
      // However the timing fell above, this delivery starts out with leaders that have since moved.
      await admin.alterPartitionReassignments({ topics: [{ topic, partitionAssignment: assign([2, 2]) }] });
      await untilListed(topic, /(leader 2, replicas: 2,.*){2}/s);
      await sink.deliver(
        ids.slice(0, 10).map((id) => entity(`again ${id}`)),
        "3",
      );

      const expected = ["first", ...ids, ...ids.slice(0, 10).map((id) => `again ${id}`)];
      expect((await read("node.Book")).map((record) => record.key).sort()).toEqual(expected.sort());
    });
  });
});
