/** A topic replays to its source, and `sink verify` proves it. */
import { execFileSync } from "node:child_process";
import { pino } from "pino";
import { describe, expect, it, vi } from "vitest";
import { CheckpointTopic } from "../../connectors/kafka/checkpoint-topic.js";
import { KafkaSink } from "../../connectors/kafka/kafka-sink.js";
import { badRequest } from "../../feed/errors.js";
import { sendSnapshot } from "../../src/worker/move-sink.js";
import { Resync } from "../../src/worker/resync.js";
import { verifySink } from "../../src/worker/verify-sink.js";
import { newGraph, put, refusal } from "../support/graphs.js";
import { inProcess } from "../support/mirrors.js";
import { oneTestIn, sample, sampleOfEach } from "../support/sample.js";
import { docs, newTable, range } from "../support/tables.js";
import { describeWithTopics, FORMATS } from "../support/topics.js";
import { configured, soon } from "../support/workers.js";

const itOnSample = oneTestIn(2);

const SILENT = pino({ level: "silent" });
const SHOP = "node Item { key: String @key  n: I32? }  node Note { key: String @key  n: I32? }";
const rowsOf = (type, keys, n = 0) => [...keys].map((key) => ({ type, data: { key, n } }));
const keysAndValues = (rows) => rows.map(({ key, n }) => `${key}${n}`).join(" ");

async function running(source, sink, folder?) {
  const config = configured(source, { out: sink }, {}, folder);
  const worker = await inProcess(config);
  return {
    ...config,
    ...worker,
    snapshot: (types?) => sendSnapshot(worker.sink("out"), SILENT, types),
    verify: (repairs = false) => verifySink(worker.sink("out"), repairs, SILENT),
  };
}

describeWithTopics("a Kafka sink's topics", (rig, output) => {
  const produce = (topic, lines, ...flags) =>
    execFileSync("kcat", ["-P", "-b", rig.kafka.brokers[0], "-t", topic, "-K", "|", "-Z", ...flags], { input: lines });

  const formats = sampleOfEach(
    FORMATS,
    (format) => format.split(" ")[0],
    (format) => format.endsWith("Avro"),
  );
  describe.each(formats)("in the format %s", (format) => {
    const itInOneFormat = oneTestIn(formats.length, formats.indexOf(format));
    const [isNative, isFlat] = [format === "native", format.startsWith("flat")];

    itInOneFormat("hold the source after a gap, and get only what differs unless they are native", async () => {
      const [table, out] = [await newTable(docs([1, 2, 3, 4])), output(format)];
      const sink = await running({ lancedb: table.db, table: "docs" }, { kafka: out.kafka, on_gap: "snapshot" });
      await sink.once();
      await table.owner.delete("id = 1");
      await table.upsert(docs([2, 5], "b"));
      await table.cleanUp();
      const expected = isNative
        ? ["c 2", "c 3", "c 4", "c 5", "d 1"]
        : isFlat
          ? ["d 1", "r 2", "r 5"]
          : ["c 5", "d 1", "u 2"];
      expect(await out.sentBy("docs", sink.once)).toEqual(expected);
      expect(await out.held("docs", true)).toEqual([...docs([2], "b"), ...docs([3, 4]), ...docs([5], "b")]);
      expect((await out.markers()).filter(({ op }) => op === "snapshot_begin")).toHaveLength(isNative ? 2 : 1);
      expect(await sink.verify()).toMatchObject({ ok: true, types: [{ name: "docs", rows: 4 }] });
    });

    itInOneFormat("follow a renamed type, a dropped one, and a changed view", async () => {
      const [graph, out] = [await newGraph(SHOP), output(format)];
      await put(graph, [...rowsOf("Item", "abc"), ...rowsOf("Note", "n")]);
      const sink = await running(graph, { kafka: out.kafka });
      await sink.once();
      await graph.applySchema({
        schema_source: 'node Good @rename_from("Item") { key: String @key  n: I32? }',
        allow_data_loss: true,
      });
      await put(graph, [...rowsOf("Good", "a", 1), { type: "Good", id: "b", op: "delete" }]);
      await sink.once();
      expect([await out.held("Item", true), await out.held("Note", true)]).toEqual([[], []]);
      expect(keysAndValues(await out.held("Good", true))).toBe("a1 c0");

      const narrowed = await running(graph, { kafka: out.kafka, where: "Good: n > 0" }, sink.folder);
      expect(await out.sentBy("Good", narrowed.snapshot)).toEqual(isNative ? ["c a", "d c"] : ["d c", "r a"]);
      expect(keysAndValues(await out.held("Good"))).toBe("a1");
      expect((await narrowed.verify()).ok).toBe(true);
    });

    itInOneFormat("are verified and repaired", async () => {
      const [graph, out] = [await newGraph(SHOP), output(format, { partitions: 1 })];
      await put(graph, rowsOf("Item", "abcd"));
      const sink = await running(graph, { kafka: out.kafka });
      await sink.once();
      await put(graph, [...rowsOf("Item", "a", 1), { type: "Item", id: "d", op: "delete" }]);
      await sink.once();
      // The first records of a and d come again, b gets a tombstone, and c a value that is in no format.
      await rig.python(
        `
        import confluent_kafka as kafka
        reader = kafka.Consumer({"bootstrap.servers": brokers, "group.id": "x", "enable.auto.commit": False})
        reader.assign([kafka.TopicPartition(topic, 0, kafka.OFFSET_BEGINNING)])
        a, b, c, d = reader.consume(4, 60)
        reader.close()
        writer = kafka.Producer({"bootstrap.servers": brokers})
        for record, value in ((a, a.value()), (b, None), (c, b'{"after":{"'), (d, d.value())):
            writer.produce(topic, key=record.key(), value=value)
        writer.flush()`,
        { brokers: rig.kafka.brokers.join(), topic: out.topicOf("Item") },
      );
      await put(graph, rowsOf("Item", "e"));
      const examples = [
        { id: "a", problem: "different", columns: ["n"] },
        { id: "b", problem: "missing" },
        { id: "c", problem: "different" },
        { id: "d", problem: "extra" },
      ];
      const { ok, types } = await sink.verify();
      expect([ok, types.find(({ name }) => name === "Item")]).toEqual([
        false,
        { kind: "node", name: "Item", rows: 3, missing: 1, extra: 1, different: 2, examples },
      ]);
      expect(await sink.verify(true)).toMatchObject({ ok: true, repaired: true });
      expect(await sink.verify()).toMatchObject({ ok: true, repaired: false });
      await sink.once();
      expect((await out.markers()).slice(-2)).toMatchObject([
        { resync: true, counts: [{ type: "Item", inserted: 2, updated: 1, deleted: 1 }] },
        { counts: [{ inserted: 1 }] },
      ]);
    });

    it.skipIf(isNative)(
      "get the rows again that a renamed or dropped column had a value in, and none for a new column",
      async () => {
        const columns = { id: "int", text: "text", note: "text" };
        const table = await newTable(
          [1, 2, 3].map((id) => ({ id, text: id === 1 ? "a" : null, note: id === 2 ? "n" : null })),
          columns,
        );
        const out = output(format);
        const sink = await running({ lancedb: table.db, table: "docs" }, { kafka: out.kafka });
        await sink.once();
        await table.owner.addColumns([{ name: "more", valueSql: "cast(null as string)" }]);
        expect(await out.sentBy("docs", sink.once)).toEqual([]);
        expect((await sink.verify()).ok).toBe(true);
        await table.owner.alterColumns([{ path: "text", rename: "body" }]);
        await table.owner.dropColumns(["note"]);
        expect(await out.sentBy("docs", sink.once)).toEqual(isFlat ? ["r 1", "r 2"] : ["u 1", "u 2"]);
        expect(await out.held("docs")).toEqual([{ id: 1, body: "a" }, { id: 2 }, { id: 3 }]);
      },
    );
  });

  oneTestIn(2).each(["native", "debezium"])(
    "take an added type alone, and one type's snapshot, on a shared topic in the format %s",
    async (format) => {
      const graph = await newGraph(SHOP);
      const out = output(format, { topic: `shared-${format}` });
      await put(graph, [...rowsOf("Item", "ab"), ...rowsOf("Note", "mn")]);
      const first = await running(graph, { kafka: out.kafka, type: ["Item"] });
      await first.once();
      produce(out.kafka.topic, "somebody else's|record\n");
      await put(graph, [...rowsOf("Item", "a", 1), ...rowsOf("Note", "m", 1)]);
      const sink = await running(graph, { kafka: out.kafka, type: ["Item", "Note"] }, first.folder);
      await sink.succeed("config", "check");
      const short = (events) => events.map((event) => event.replace(/node\/\w+\//, "").replace("c ", "r ")).sort();
      expect(short(await out.sentBy("", sink.once))).toEqual(["r m", "r n", "u a", "u m"]);

      const snapshot = async () =>
        expect(await sink.succeed("sink", "snapshot", "out", "--type", "Note")).toMatch(/snapshot of 2 rows\n/);
      expect(short(await out.sentBy("", snapshot))).toEqual(["r m", "r n"]);
      expect((await out.markers()).slice(-2)).toMatchObject([
        { op: "type_snapshot_begin", types: ["Note"] },
        { op: "type_snapshot_end" },
      ]);
      expect((await sink.run("sink", "snapshot", "out", "--type", "Nte")).stderr).toMatch(/did you mean "Note"/);
      expect(await sink.succeed("sink", "verify", "out")).toMatch(
        /Item: 2 rows, equal.*\n.*Note: 2 rows, equal|Note: 2 rows, equal.*\n.*Item: 2 rows, equal/,
      );
    },
  );

  it("move every row to its new key when the key's column is renamed", async () => {
    const [table, out] = [await newTable(docs([1, 2])), output("debezium")];
    const source = { lancedb: table.db, table: "docs" };
    const { once, folder } = await running(source, { kafka: out.kafka });
    await once();
    await table.owner.alterColumns([{ path: "id", rename: "number" }]);
    await (await running({ ...source, key: ["number"] }, { kafka: out.kafka }, folder)).snapshot();
    expect(await out.held("docs", true)).toEqual([1, 2].map((number) => ({ number, text: "a" })));
  });

  it("move every row to its new key when a property takes the name of the id", async () => {
    const [graph, out] = [await newGraph(SHOP), output("flat")];
    await put(graph, rowsOf("Item", "a"));
    const sink = await running(graph, { kafka: out.kafka });
    await sink.once();
    await graph.applySchema({ schema_source: SHOP.replace("n: I32?", "n: I32?  id: I32?") });
    await sink.once();
    expect(await out.held("Item")).toEqual([{ _id: "a", key: "a", n: 0 }]);
  });

  itOnSample("get each correction once, wherever the comparison's deliveries are interrupted", async () => {
    const [table, out] = [await newTable(docs(range(9000))), output("debezium", { compression: "lz4" })];
    const sink = await running({ lancedb: table.db, table: "docs" }, { kafka: out.kafka, on_gap: "snapshot" });
    await sink.once();
    await table.owner.delete("id < 8500");
    await table.cleanUp();
    const { deliver } = KafkaSink.prototype;
    const spy = vi.spyOn(KafkaSink.prototype, "deliver").mockImplementation(async function (messages, checkpoint) {
      await deliver.call(this, messages, checkpoint);
      if (messages.length > 0) throw new Error("the answer was lost");
    });
    await sink.once().finally(() => spy.mockRestore());
    expect(await out.held("docs", true)).toHaveLength(500);
    expect((await out.markers()).at(-1).counts).toMatchObject([{ inserted: 0, updated: 0, deleted: 8500 }]);
  });

  it.each(sample(["flat", "native"], 1))(
    "are found equal while the source and the worker go on, in the format %s",
    async (format) => {
      const topic_config = format === "flat" ? { "segment.ms": 100, "min.cleanable.dirty.ratio": 0.01 } : {};
      const [graph, out] = [await newGraph(SHOP), output(format, { partitions: 4, topic_config })];
      await put(graph, rowsOf("Item", range(200).map(String)));
      const sink = await running(graph, { kafka: out.kafka });
      await sink.once();
      await sink.launch("worker");
      let isDone = false;
      const writing = (async () => {
        for (let n = 1; !isDone; n++) await put(graph, rowsOf("Item", range(20, (7 * n) % 190).map(String), n));
      })();
      const commits = new Set();
      try {
        while (commits.size < 12) {
          const { ok, commit, types } = await sink.verify();
          expect(ok, JSON.stringify(types)).toBe(true);
          commits.add(commit);
        }
      } finally {
        isDone = true;
        await writing;
      }
    },
  );

  it("are called incomplete when retention has removed records, and a repair sends those rows as a snapshot's", async () => {
    const [graph, out] = [await newGraph(SHOP), output("debezium", { partitions: 1 })];
    await put(graph, rowsOf("Item", "abc"));
    const sink = await running(graph, { kafka: out.kafka });
    await sink.once();
    await rig.admin.fetchTopicOffsets(out.topicOf("Item"));
    await rig.admin.deleteTopicRecords({ topic: out.topicOf("Item"), partitions: [{ partition: 0, offset: "2" }] });
    const { code, stdout } = await sink.run("sink", "verify", "out");
    expect([code, stdout]).toEqual([
      9,
      expect.stringMatching(/2 missing[^]*Item" is incomplete: retention has removed/),
    ]);
    expect(await out.sentBy("Item", () => sink.succeed("sink", "verify", "out", "--repair"))).toEqual(["r a", "r b"]);
    await soon(async () => expect((await sink.verify()).ok).toBe(true));
  });

  it("are left alone by a sink that shares their template, and cannot be verified without every op", async () => {
    const graph = await newGraph(SHOP);
    await put(graph, [...rowsOf("Item", "a"), ...rowsOf("Note", "n")]);
    const [items, notes] = [0, 1].map(() => output("flat", { topic_template: "pair.{source}.{type}" }));
    const other = await running(graph, { kafka: notes.kafka, type: ["Note"] });
    const sink = await running(graph, { kafka: items.kafka, type: ["Item"] });
    await other.once();
    await sink.once();
    await graph.applySchema({ schema_source: SHOP.replace("node Item", 'node Good @rename_from("Item")') });
    await sink.once();
    await sink.snapshot();
    const held = await Promise.all(["Item", "Good", "Note"].map((type) => items.held(`pair.g.${type}`)));
    expect(held.map(keysAndValues)).toEqual(["", "a0", "n0"]);

    const intruder = await running(graph, { kafka: output("flat", { topic_template: "pair.{source}.{type}" }).kafka });
    expect((await refusal(intruder.once())).message).toMatch(
      /records were already written to "pair.g.Good", "pair.g.Note"/,
    );
    const inserts = await running(graph, { kafka: output("native").kafka, op: ["insert"] });
    expect((await refusal(inserts.verify())).message).toMatch(/filters by op/);
  });

  it("of a renamed edge get deletes of that kind, and a node of the same name keeps its rows", async () => {
    const [graph, out] = [await newGraph(`${SHOP}  edge Item: Item -> Item`), output("native")];
    await put(graph, [...rowsOf("Item", "a"), { edge: "Item", id: "e", from: "a", to: "a" }]);
    const sink = await running(graph, { kafka: out.kafka });
    await sink.once();
    await graph.applySchema({ schema_source: `${SHOP}  edge Tie: Item -> Item @rename_from("Item")` });
    await sink.once();
    expect(keysAndValues(await out.held("Item"))).toBe("a0");
    const events = await out.read(`${out.prefix}.edge.Item`);
    expect(events.map(({ value }) => `${value.op} ${value.kind}`)).toEqual(["insert edge", "delete edge"]);
  });

  it.each(["this release", "the first"])(
    "are told from a consumer's own topics, after a checkpoint of %s",
    async (release) => {
      const [graph, out] = [await newGraph(SHOP), output("flat")];
      await put(graph, [...rowsOf("Item", "a"), ...rowsOf("Note", "n")]);
      const first = await running(graph, { kafka: out.kafka });
      const { record } = CheckpointTopic.prototype;
      const spy = vi.spyOn(CheckpointTopic.prototype, "record").mockImplementation(function (...parts) {
        return { ...record.apply(this, parts), ...(release === "the first" && { headers: undefined }) };
      });
      await first.once().finally(() => spy.mockRestore());
      await rig.admin.createTopics({ topics: [{ topic: out.topicOf("Item_retry") }], waitForLeaders: false });
      produce(out.topicOf("Item_retry"), '{"id":"z"}|{"key":"z","n":0}\n');
      expect((await first.verify()).ok).toBe(true);
      await (await running(graph, { kafka: out.kafka, type: ["Item"] }, first.folder)).snapshot();
      expect(
        (await Promise.all(["Item", "Note", "Item_retry"].map((type) => out.held(type)))).map(keysAndValues),
      ).toEqual(["a0", "", "z0"]);
    },
  );

  it("can be handed to another sink", async () => {
    const graph = await newGraph(SHOP);
    await put(graph, [...rowsOf("Item", "a"), ...rowsOf("Note", "n")]);
    const [one, two] = [0, 1].map(() => output("flat", { topic_template: "handed.{type}" }));
    const { once, folder } = await running(graph, { kafka: one.kafka });
    await once();
    const giver = await running(graph, { kafka: one.kafka, type: ["Item"] }, folder);
    await giver.snapshot();
    await (await running(graph, { kafka: two.kafka, type: ["Note"] })).snapshot();
    await giver.snapshot();
    expect(keysAndValues(await one.held("handed.Note"))).toBe("n0");
  });

  itOnSample("lose no commit to a repair that follows an interrupted one", async () => {
    const [graph, out] = [await newGraph(SHOP), output("flat")];
    await put(graph, rowsOf("Item", "a"));
    const sink = await running(graph, { kafka: out.kafka });
    await sink.once();
    produce(out.topicOf("Item"), '{"id":"z"}|{"key":"z"}\n');
    await put(graph, rowsOf("Item", "b"));
    await put(graph, [{ type: "Item", id: "b", op: "delete" }]);
    const spy = vi.spyOn(Resync.prototype, "events").mockImplementation(() => {
      throw badRequest("interrupted");
    });
    await refusal(sink.verify(true)).finally(() => spy.mockRestore());
    const sent = await out.sentBy("Item", async () => {
      expect((await refusal(sink.verify(true))).message).toMatch(/inside a commit, a snapshot or a repair/);
      await sink.once();
    });
    expect(sent).toEqual(["d b", "d z", "r b"]);
  });

  it.each(FORMATS.filter((format) => !format.startsWith("flat")))(
    "never get a value again that the view has come to hide, in the format %s",
    async (format) => {
      const [graph, out] = [
        await newGraph("node Item { key: String @key  n: I32  pin: String  mail: String }"),
        output(format),
      ];
      await put(graph, [{ type: "Item", data: { key: "a", n: 1, pin: "private", mail: "private" } }]);
      const { once, folder } = await running(graph, { kafka: out.kafka });
      await once();
      await put(graph, [{ type: "Item", id: "a", op: "delete" }]);
      const view = { exclude: ["Item.pin"], mask: ["Item.mail"], mask_secret: "a secret of some length" };
      await (await running(graph, { kafka: out.kafka, ...view }, folder)).snapshot();
      const [, { value }] = await out.read(out.topicOf("Item"));
      expect(value.before.properties ?? value.before).toMatchObject({ key: "a", n: 1 });
      expect(JSON.stringify(value)).not.toContain("private");
    },
  );

  it("get a large row once, and alone where both of its images are too large", async () => {
    const [table, out, referring] = [await newTable(docs([1], "a".repeat(2000))), output("debezium"), output("native")];
    const source = { lancedb: table.db, table: "docs" };
    const sink = await running(source, { kafka: out.kafka, on_gap: "snapshot", max_event_bytes: 3500 });
    await sink.once();
    await table.upsert(docs([1], "b".repeat(2000)));
    await table.cleanUp();
    expect(await out.sentBy("docs", sink.once)).toEqual(["r 1"]);

    const other = await running(source, { kafka: referring.kafka, oversized: "reference", max_event_bytes: 1000 });
    await other.once();
    expect(await referring.sentBy("docs", other.snapshot)).toEqual(["c 1"]);
    expect((await other.verify()).ok).toBe(true);
  });
});
