/** A broker with an authorizer, a quota for one login, and the request limit of Azure Event Hubs. */
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import kafkajs from "kafkajs";
import { afterAll, beforeAll, expect, it, onTestFinished, vi } from "vitest";
import { BrokerConnection } from "../../connectors/kafka/broker-connection.js";
import { NO_ANSWER, RequestFailure } from "../../connectors/kafka/failures.js";
import { KafkaSink } from "../../connectors/kafka/kafka-sink.js";
import { JAVA_OPTIONS, readTopic, startKafka } from "../rig/kafka.js";
import { describeWithKafka } from "../rig/needs.js";
import { put, refusal } from "../support/graphs.js";
import { FULL, oneTestIn, sample, sized } from "../support/sample.js";
import { range } from "../support/tables.js";
import { configured, items, newItems, soon } from "../support/workers.js";

const itOnSample = oneTestIn(2);

const { AclOperationTypes, AclPermissionTypes, AclResourceTypes, ResourcePatternTypes } = kafkajs;

/** The rights that docs/reference/kafka.md lists, and the words in which a missing one is named. */
const RIGHTS = {
  create: [AclResourceTypes.TOPIC, AclOperationTypes.CREATE, "Create on the topic"],
  configs: [AclResourceTypes.TOPIC, AclOperationTypes.DESCRIBE_CONFIGS, "DescribeConfigs on the topic"],
  read: [AclResourceTypes.TOPIC, AclOperationTypes.READ, "Read on the topic"],
  write: [AclResourceTypes.TOPIC, AclOperationTypes.WRITE, "Write on the topic"],
  id: [AclResourceTypes.TRANSACTIONAL_ID, AclOperationTypes.WRITE, "Write on the transactional id"],
};

describeWithKafka("a Kafka sink on a broker with limits", () => {
  let kafka, admin;
  const configs = (...args) =>
    promisify(execFile)("java", [...JAVA_OPTIONS, "org.apache.kafka.tools.ConfigCommand", ...args]);
  const setQuota = (...change) =>
    configs("--bootstrap-server", kafka.brokers[0], "--alter", "--user", "slow", ...change);

  beforeAll(async () => {
    kafka = await startKafka(1, {
      listeners: { LOGIN: "SASL_PLAINTEXT" },
      properties: `
inter.broker.listener.name=PLAINTEXT
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS;User:slow
sasl.enabled.mechanisms=PLAIN
listener.name.login.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_feed="pw" user_slow="pw";
socket.request.max.bytes=1046528
quota.window.num=${sized(2, 11)}`,
    });
    admin = new kafkajs.Kafka({ brokers: kafka.brokers, logLevel: kafkajs.logLevel.NOTHING }).admin();
    await setQuota("--add-config", `producer_byte_rate=${200 << 10}`);
  });
  afterAll(async () => {
    await admin?.disconnect();
    await kafka?.stop();
  });

  const as = (username, more = {}, start = "beginning") => ({
    start,
    kafka: { brokers: [kafka.listeners.LOGIN], sasl: { mechanism: "plain", username, password: "pw" }, ...more },
  });
  const plain = (more = {}, start = "beginning") => ({ start, kafka: { brokers: kafka.brokers, ...more } });
  const keysIn = async (topic) => (await readTopic(kafka.brokers, topic)).map(({ key }) => key);
  const keysOf = (count, first = 0) => range(count, first).map((n) => String(n).padStart(6, "0"));
  const errorsOf = async (config) => {
    const { checks } = JSON.parse((await config.run("config", "check", "--json")).stdout);
    return Object.fromEntries(checks.map(({ subject, error }) => [subject.replace("sink ", ""), error]));
  };

  it.each(sample(["beginning", "snapshot"], 1))(
    "lands exactly once what its quota does not let through in one transaction (start: %s)",
    { timeout: 400_000 },
    async (start) => {
      const graph = await newItems();
      const keys = keysOf(sized(900, 20_000));
      await put(graph, items(keys, 0, "x".repeat(600)));
      // Small batches make a small load take several requests.
      const configEntries = [{ name: "max.message.bytes", value: String(sized(100_000, 1_048_588)) }];
      await admin.createTopics({ topics: [{ topic: `${start}.node.Item`, configEntries }], waitForLeaders: false });
      const sink = as("slow", { transaction_timeout_ms: sized(2000, 60_000) }, start);
      const { code, stderr } = await configured(graph, { [start]: sink }).run("worker", "--once");
      expect(code, stderr).toBe(0);
      expect(await keysIn(`${start}.node.Item`)).toEqual(keys);
      expect((await keysIn(`${start}.checkpoint`)).length).toBeGreaterThan(2);
      const markers = (await readTopic(kafka.brokers, `${start}.commits`)).map(({ value }) => JSON.parse(value));
      expect(markers.at(-1).counts).toMatchObject([{ inserted: keys.length }]);
    },
  );

  it("repeats no record when it halves a request that the broker did store", async () => {
    const { produce } = BrokerConnection.prototype;
    vi.spyOn(BrokerConnection.prototype, "produce").mockImplementation(async function (...request) {
      const answer = await produce.apply(this, request);
      if (request[1].every(({ batch }) => batch.length < 80_000)) return answer;
      throw new RequestFailure(NO_ANSWER, "lost", { lost: true });
    });
    const sink = new KafkaSink("s", { brokers: kafka.brokers, topicPrefix: "halved" }, () => undefined);
    onTestFinished(() => (vi.restoreAllMocks(), sink.close()));
    const keys = keysOf(100);
    const messages = keys.map((id) => ({ about: "entity", kind: "node", typeName: "T", id, json: "x".repeat(1000) }));
    await sink.open();
    expect((await refusal(sink.deliver(messages, "1"))).code).toBe("service_unavailable");
    expect(await sink.open()).toBeUndefined();
    await sink.deliver(messages, "1");
    expect(await keysIn("halved.node.T")).toEqual(keys);
  });

  itOnSample("shrinks its requests below the broker's limit, and still sends a commit in one transaction", async () => {
    const graph = await newItems();
    const keys = keysOf(500);
    await put(graph, items(keys, 0, "x".repeat(6000)));
    const sinks = { one: plain(), many: plain({ partitions: 6 }), rows: plain({}, "snapshot") };
    expect(await configured(graph, sinks).run("worker", "--once")).toMatchObject({
      code: 0,
      stderr: expect.not.stringContaining("retry_in_ms"),
    });
    for (const name of Object.keys(sinks)) {
      expect((await keysIn(`${name}.node.Item`)).sort()).toEqual(keys);
      expect(await keysIn(`${name}.checkpoint`)).toHaveLength(2);
    }
  });

  it.runIf(FULL)("retries a record that is over the request limit alone, with advice that works", async () => {
    const graph = await newItems();
    await put(graph, items("a", 0, "x".repeat(1_047_000)));
    const running = await configured(graph, { alone: plain() }).launch("worker");
    await running.printed("stderr", /retry_in_ms.*one record of \d+ bytes.*max_event_bytes/);
    await running.stop();
    await configured(graph, { alone: { ...plain(), max_event_bytes: 1_000_000, oversized: "reference" } }).once();
    expect(await keysIn("alone.node.Item")).toEqual(["a"]);
  });

  it("works with the documented rights, and names each one that is missing, in config check too", async () => {
    const names = ["all", ...Object.keys(RIGHTS)];
    const acl = names.flatMap((name) =>
      Object.entries(RIGHTS)
        .filter(([right]) => right !== name)
        .map(([right, [resourceType, operation]]) => ({
          ...{ principal: "User:feed", host: "*", permissionType: AclPermissionTypes.ALLOW, resourceType, operation },
          resourceName: right === "id" ? `graphfeed.${name}` : `${name}.`,
          resourcePatternType: right === "id" ? ResourcePatternTypes.LITERAL : ResourcePatternTypes.PREFIXED,
        })),
    );
    await admin.createAcls({ acl });
    const graph = await newItems();
    await put(graph, items("a"));
    const config = configured(graph, Object.fromEntries(names.map((name) => [name, as("feed")])));

    const before = (await admin.listTopics()).sort();
    const checked = await errorsOf(config);
    expect([checked.all, (await admin.listTopics()).sort()]).toEqual([null, before]);
    // Only a second run has a checkpoint to read.
    await config.run("worker", "--once");
    await put(graph, items("b"));
    const { stderr } = await config.run("worker", "--once");
    expect(await keysIn("all.node.Item")).toEqual(["a", "b"]);
    const named = (message) => [...new Set(message.match(/\w+ on the (topic|transactional id)/g))];
    for (const [name, [, , words]] of Object.entries(RIGHTS)) {
      expect(named(checked[name]), name).toEqual([words]);
      expect(named(new RegExp(`sink ${name} stopped: .*`).exec(stderr)[0]), name).toEqual([words]);
    }
  });

  it("says beforehand that it may not read its events back, and then sends a whole snapshot as it can", async () => {
    const allowed = (resourceType, operation, resourceName) => ({
      ...{ principal: "User:feed", host: "*", permissionType: AclPermissionTypes.ALLOW, resourceType, operation },
      ...{ resourceName, resourcePatternType: ResourcePatternTypes.PREFIXED },
    });
    const names = { id: "graphfeed.blind", read: "blind.checkpoint" };
    await admin.createAcls({
      acl: Object.entries(RIGHTS).map(([right, [type, operation]]) =>
        allowed(type, operation, names[right] ?? "blind."),
      ),
    });
    const graph = await newItems();
    await put(graph, items("ab"));
    const config = configured(graph, { blind: as("feed", { format: "flat" }) });
    const lacks = /lacks the permission Read on the topic \\?"blind.node.Item/;
    expect((await errorsOf(config)).blind).toMatch(lacks);
    expect(await config.run("worker", "--once")).toMatchObject({ code: 0, stderr: expect.stringMatching(lacks) });
    expect(await config.run("sink", "snapshot", "blind")).toMatchObject({
      code: 0,
      stderr: expect.stringMatching(lacks),
    });
    expect(await keysIn("blind.node.Item")).toHaveLength(4);
    expect((await config.run("sink", "verify", "blind", "--repair")).stderr).toMatch(lacks);
  });

  itOnSample("is refused by config check for whatever stops its worker, in the broker's own words", async () => {
    const compact = [{ name: "cleanup.policy", value: "compact" }];
    const topics = [{ topic: "compact.commits", configEntries: compact }, { topic: "rival_node_Item" }];
    await admin.createTopics({ topics, waitForLeaders: false });
    const graph = await newItems();
    await put(graph, items("a"));
    await configured(graph, { lost: plain() }).once();
    await admin.deleteTopics({ topics: ["lost.checkpoint"] });
    await soon(async () => expect(await admin.listTopics()).not.toContain("lost.checkpoint"));
    const refusals = {
      compact: [plain(), /is compacted/],
      rival: [plain(), /collides with "rival_node_Item"/],
      lost: [plain(), /not a first run/],
      policy: [plain({ partitions: 100_000 }), /number of partitions.*\(POLICY_VIOLATION\)/],
      patient: [plain({ transaction_timeout_ms: 1_000_000 }), /transaction_timeout_ms/],
    };
    const config = configured(
      graph,
      Object.fromEntries(Object.entries(refusals).map(([name, [sink]]) => [name, sink])),
    );
    const checked = await errorsOf(config);
    const { stderr } = await config.run("worker", "--once");
    for (const [name, [, cause]] of Object.entries(refusals)) {
      expect(checked[name], name).toMatch(cause);
      expect(new RegExp(`sink ${name} stopped: .*`).exec(stderr)?.[0], name).toMatch(cause);
    }
    expect(stderr).not.toContain("retry_in_ms");

    if (!FULL) return;
    await configs(.../kafka-configs.sh (.*)/.exec(checked.compact)[1].replace("<broker>", kafka.brokers[0]).split(" "));
    await configured(graph, { compact: plain() }).once();
  });

  it.runIf(FULL)("tries again while there are fewer brokers than replicas, and says how many there are", async () => {
    const running = await configured(await newItems(), { few: plain({ replication_factor: 2 }) }).launch("worker");
    await running.printed("stderr", /retry_in_ms.*only 1 broker.*INVALID_REPLICATION_FACTOR/);
    expect((await running.stop()).code).toBe(0);
  });
});
