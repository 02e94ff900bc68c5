/** What a Kafka sink's records look like to other people's clients. */
import { createServer } from "node:http";
import { once } from "node:events";
import kafkajs from "kafkajs";
import fc from "fast-check";
import { describe, expect, it, onTestFinished } from "vitest";
import { avroName } from "../../connectors/kafka/avro/avro-types.js";
import { ROOT } from "../support/command.js";
import { tempFolder } from "../support/folders.js";
import { newGraph, put, refusal } from "../support/graphs.js";
import { inProcess } from "../support/mirrors.js";
import { oneTestIn, sample } from "../support/sample.js";
import { docs, newTable, range } from "../support/tables.js";
import { describeWithTopics } from "../support/topics.js";
import { configured, items, newItems } from "../support/workers.js";
import { CASES } from "../table/type-cases.js";

const itOnSample = oneTestIn(2);

it("gives every name a name of its own that Avro allows", () => {
  const names = ["a b", "a_b", "a_x20_b", "size_x1", "1st", "é😀", "", "__proto__"].map(avroName);
  expect(names).toEqual([
    "a_x20_b",
    "a_b",
    "a_x5f_x20_b",
    "size_x1",
    "_x31_st",
    "_xe9__x1f600_",
    "_x_",
    "_x5f__proto__",
  ]);
  const unescaped = (name) =>
    name.replace(/_x([0-9a-f]*)_/g, (_, code) => (code ? String.fromCodePoint(parseInt(code, 16)) : ""));
  const awkward = fc
    .array(fc.constantFrom("_", "x", "5", "f", "g", " ", "_x5f_", "é"), { maxLength: 8 })
    .map((parts) => parts.join(""));
  const roundTrips = (name) => /^[A-Za-z_]\w*$/.test(avroName(name)) && unescaped(avroName(name)) === name;
  fc.assert(fc.property(awkward, roundTrips), { seed: 1, numRuns: 20_000 });
});

describe("a Kafka sink's settings", () => {
  const avro = { format: "flat", encoding: "avro", schema_registry: { url: "http://127.0.0.1:1" } };
  it.each([
    [{ encoding: "avro", format: "flat" }, {}, /set both encoding: avro and schema_registry/],
    [{ ...avro, format: "native" }, {}, /needs format: debezium or flat/],
    [{ ...avro, format: "debezium", decimals: "string" }, {}, /decimals applies only to encoding: json/],
    [{ ...avro, schema_registry: { url: "http://ann:hunter2@127.0.0.1:1" } }, {}, /^(?!.*hunter2).*without a login/],
    [{ format: "flat" }, { oversized: "reference" }, /use oversized: dead_letter/],
    [{ format: "flat", tombstones: false }, {}, /each delete as a tombstone/],
    [{ times: "iso" }, {}, /times applies only to format: debezium/],
    [{ topic_template: "cdc.{table}" }, {}, /must contain {type}/],
    [{ topic_template: "cdc/{type}" }, {}, /only ASCII letters/],
    [{ topic_template: "cdc.{type}", topic: "all" }, {}, /topic or topic_template, not both/],
  ])("refuse %j with %j", async (kafka, sink, message) => {
    const config = configured({ store: "g" }, { out: { ...sink, kafka: { brokers: ["127.0.0.1:1"], ...kafka } } });
    expect((await refusal(inProcess(config))).message).toMatch(message);
  });

  it("refuse two sinks on one template's topics, and dead letters anywhere else", async () => {
    const sink = { kafka: { brokers: ["127.0.0.1:1"], topic_template: "cdc.{source}.{type}" } };
    const refused = async (sinks) => (await refusal(inProcess(configured({ store: "g" }, sinks)))).message;
    expect(await refused({ one: sink, two: { ...sink, type: ["A"] } })).toMatch(
      /the sink one gives its types the same topics/,
    );
    expect(await refused({ one: { oversized: "dead_letter", file: { path: "out" } } })).toMatch(
      /no place for dead letters/,
    );
  });
});

describeWithTopics("a Kafka sink's records", (rig, output) => {
  const delivered = async (source, sink) => {
    const config = configured(source, { out: { start: "beginning", ...sink } });
    const worker = await inProcess(config);
    await worker.once();
    return { ...config, ...worker };
  };
  const settingsOf = async (name) => {
    const { resources } = await rig.admin.describeConfigs({
      resources: [{ type: kafkajs.ConfigResourceTypes.TOPIC, name }],
    });
    return Object.fromEntries(
      resources[0].configEntries.map(({ configName, configValue }) => [configName, configValue]),
    );
  };

  it("are flat rows and tombstones, with headers, on compacted topics that a template names", async () => {
    const graph = await newGraph("node Day { key: String @key  on: Date? }  edge Day2: Day -> Day");
    await put(graph, [
      { type: "Day", data: { key: "a", on: "2024-02-29" } },
      { edge: "Day2", id: "e", from: "a", to: "a" },
    ]);
    await put(graph, [{ edge: "Day2", id: "e", op: "delete" }]);
    const out = output("flat", {
      headers: true,
      topic_template: "flat.{source}.{kind}.{type}",
      topic_config: { "segment.ms": 3_600_000 },
    });
    await delivered(graph, { kafka: out.kafka });
    const [second, first] = (await graph.commits({})).commits;
    const headers = (op, type, { graph_commit_id, graph_manifest_version }) => ({
      ...{ "graphfeed.op": op, "graphfeed.type": type },
      ...{ "graphfeed.commit": graph_commit_id, "graphfeed.version": String(graph_manifest_version) },
    });
    expect([...(await out.read("flat.g.node.Day")), ...(await out.read("flat.g.edge.Day2"))]).toEqual([
      { key: { id: "a" }, value: { id: "a", key: "a", on: "2024-02-29" }, headers: headers("insert", "Day", first) },
      { key: { id: "e" }, value: { id: "e", from: "a", to: "a" }, headers: headers("insert", "Day2", first) },
      { key: { id: "e" }, value: null, headers: headers("delete", "Day2", second) },
    ]);
    expect(await settingsOf("flat.g.node.Day")).toMatchObject({ "cleanup.policy": "compact", "segment.ms": "3600000" });

    const mixed = configured(graph, { out: { kafka: output("flat", { topic: "mixed-flat" }).kafka } });
    expect((await mixed.run("config", "check")).stdout).toMatch(/would share the Kafka topic "mixed-flat"/);
    const wrong = configured(graph, { out: { kafka: output("flat", { topic_config: { "segment.sm": 1 } }).kafka } });
    expect((await wrong.run("config", "check")).stdout).toMatch(/FAILED.*segment\.sm/);
  });

  oneTestIn(2).each(["debezium", "debezium in Avro"])(
    "have times as text with times: iso, and transactions, in the format %s",
    async (format) => {
      const graph = await newGraph("node Day { key: String @key  on: Date?  at: DateTime? }");
      await put(graph, [{ type: "Day", data: { key: "a", on: "2024-02-29", at: "2024-02-29T10:00:00.5" } }]);
      const out = output(format, { times: "iso", transactions: true, heartbeat_ms: 60_000 });
      await delivered(graph, { kafka: out.kafka });
      const [{ value }] = await out.read(out.topicOf("Day"));
      expect(value).toMatchObject({
        op: "c",
        after: { on: "2024-02-29", at: "2024-02-29T10:00:00.500" },
        transaction: { total_order: 1 },
      });
      expect((await out.read(`${out.prefix}.transaction`)).map((record) => record.value)).toMatchObject([
        { status: "BEGIN", id: value.source.commit },
        { status: "END", data_collections: [{ data_collection: "node.Day", event_count: 1 }] },
      ]);
      expect(await out.read(`__debezium-heartbeat.${out.prefix}`)).toMatchObject([{ key: { serverName: out.prefix } }]);
    },
  );

  oneTestIn(5).each([
    ["zstd", "producer"],
    ["lz4", "producer"],
    ["gzip", "snappy"],
    ["none", "zstd"],
    ["none", "lz4"],
  ])("are written with %s, stored as %s, and read back", async (compression, stored) => {
    const graph = await newItems();
    // A record is over the topic's limit unless it is compressed, or the broker's own codec counts.
    const text = "x".repeat(stored === "producer" ? 2_000_000 : 100_000);
    await put(graph, [...items("a", 0, text), ...items(range(500).map(String), 0, "y")]);
    const out = output("flat", { compression, topic_config: { "compression.type": stored } });
    const sink = await delivered(graph, { kafka: out.kafka });
    const rows = await out.held("Item");
    expect([rows.length, rows.at(-1).text === text]).toEqual([501, true]);
    expect(await sink.succeed("sink", "verify", "out")).toMatch(/501 rows, equal/);
  });

  it.each(sample(["native", "debezium", "flat in Avro"], 1))(
    "go to the dead letters when they are too large, in the format %s",
    async (format) => {
      const [graph, out] = [await newItems(), output(format, { partitions: 1 })];
      await put(graph, [...items("a", 0, "x".repeat(1_100_000)), ...items("b", 0, "x".repeat(5000)), ...items("c")]);
      const sink = await delivered(graph, {
        kafka: out.kafka,
        oversized: "dead_letter",
        max_event_bytes: format === "native" ? 4000 : undefined,
      });
      const dead = format === "native" ? ["a", "b"] : ["a"];
      expect((await out.read(out.topicOf("Item"))).length).toBe(3 - dead.length);
      expect(await out.read(`${out.prefix}.dead-letters`, false)).toMatchObject(
        dead.map((id) => ({
          key: `node/Item/${id}`,
          value: { id, op: "insert", truncated: true, type: { name: "Item" } },
        })),
      );
      const { code, stdout } = await sink.run("sink", "verify", "out", "--repair");
      expect([code, stdout]).toEqual([9, expect.stringMatching(/missing +"a"[^]*too large for their topic/)]);
    },
  );

  it("get a warning from config check where Debezium's envelope would lack both images", async () => {
    const config = configured(await newItems(), { out: { kafka: output("debezium").kafka, oversized: "reference" } });
    expect(await config.run("config", "check")).toMatchObject({
      code: 0,
      stderr: expect.stringMatching(/Use oversized: dead_letter/),
    });
  });

  describe("in Avro", () => {
    it("hold every type of a table exactly", async () => {
      const [db, out] = [tempFolder(), output("flat in Avro")];
      const columns = Object.entries(CASES).map(([name, [array]]) => `"${name}": ${array}`);
      await rig.python(
        `
        columns = {${columns.join(", ")}, "two words": pa.array([-4503599627370497]), "class": pa.array([{"a-b": 1}])}
        filled = {name: pa.concat_arrays([array] * 7).slice(0, 7) for name, array in columns.items()}
        lance.write_dataset(pa.table({"id": range(7), **filled}), root)`,
        { root: `${db}/docs.lance` },
      );
      const sink = await delivered({ lancedb: db, table: "docs" }, { kafka: out.kafka });
      const values = { brokers: rig.kafka.brokers.join(), topic: out.topicOf("docs"), url: rig.registry.url };
      const unequal = await rig.python(
        `result = __import__("runpy").run_path(script)["unequal"](root, records(brokers, topic, url))`,
        {
          ...values,
          script: `${ROOT}test/kafka/avro_oracle.py`,
        },
      );
      expect(unequal).toEqual({ rows: 7, unequal: [] });
      expect(await sink.succeed("sink", "verify", "out")).toMatch(/7 rows, equal/);
    });

    itOnSample("register a version for a new column, and stop before a change that the registry refuses", async () => {
      const [table, out] = [await newTable(docs([1])), output("debezium in Avro")];
      const subject = `${out.topicOf("docs")}-value`;
      const registry = (path, init?) => fetch(`${rig.registry.url}${path}`, init).then((answer) => answer.json());
      await table.owner.addColumns([{ name: "n", valueSql: "7" }]);
      await table.owner.dropColumns(["n"]);
      await table.owner.addColumns([{ name: "n", valueSql: "'seven'" }]);
      const config = configured(
        { lancedb: table.db, table: "docs" },
        { out: { start: "beginning", kafka: out.kafka } },
      );
      await config.succeed("config", "check");
      expect(await registry("/subjects")).not.toContain(subject);

      const { code, stderr } = await config.run("worker", "--once");
      const refused = `refuses a new version of the subject \\"${subject}\\", in which \\"n\\" changes from \\"long\\" to \\"string\\"`;
      expect([code, stderr]).toEqual([1, expect.stringContaining(refused)]);
      expect(await registry(`/subjects/${subject}/versions`)).toEqual([1, 2]);
      expect(await out.held("docs")).toEqual(docs([1]));
      expect((await config.run("config", "check")).stdout).toMatch(/FAILED.*"n" changes from/);

      const level = (compatibility) =>
        registry("/config", {
          method: "PUT",
          headers: { "Content-Type": "application/json" },
          body: JSON.stringify({ compatibility }),
        });
      await level("NONE");
      await config.once().finally(() => level("BACKWARD"));
      expect(await out.held("docs")).toEqual([{ id: 1, text: "a", n: "seven" }]);
    });

    itOnSample("wait for a registry that is down, log in to it, and stop when it refuses the login", async () => {
      let outages = 2;
      const front = createServer(async (request, response) => {
        const { method, url, headers } = request;
        if (headers.authorization !== `Basic ${btoa("ann:hunter2")}`) return response.writeHead(401).end();
        if (outages-- > 0) return outages === 0 ? response.writeHead(503).end() : request.destroy();
        const body = method === "GET" ? undefined : Buffer.concat(await request.toArray());
        const answer = await fetch(rig.registry.url + url, {
          method,
          body,
          headers: { "Content-Type": headers["content-type"] },
        });
        response.writeHead(answer.status).end(await answer.text());
      }).listen(0, "127.0.0.1");
      onTestFinished(() => void front.close());
      await once(front, "listening");
      const login = (password) => ({
        schema_registry: { url: `http://127.0.0.1:${front.address().port}/`, username: "ann", password },
      });
      const [graph, out] = [await newItems(), output("flat in Avro", login("hunter2"))];
      await put(graph, items("a"));
      const { warnings } = await delivered(graph, { kafka: out.kafka });
      expect(warnings.filter((warning) => /Schema Registry at .* cannot be reached/.test(warning))).toHaveLength(2);
      expect(await out.held("Item")).toEqual([{ id: "a", key: "a", n: 0 }]);

      const wrong = configured(graph, { out: { kafka: output("flat in Avro", login("hunter3")).kafka } });
      for (const command of [
        ["config", "check"],
        ["worker", "--once"],
      ]) {
        const { code, stdout, stderr } = await wrong.run(...command);
        expect([code, stdout + stderr]).toEqual([
          1,
          expect.stringMatching(/^(?![^]*(hunter|retry_in))[^]*answered 401/),
        ]);
      }
    });
  });
});
