/** TLS, SASL, gzip and Debezium's envelope, against a real broker and Kafka Connect's own converter. */
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { Cluster } from "../../connectors/kafka/cluster.js";
import { JAVA_OPTIONS, readTopic, startKafka } from "../rig/kafka.js";
import { describeWithKafka } from "../rig/needs.js";
import { describeWithPylance, pylance } from "../rig/pylance.js";
import { ROOT } from "../support/command.js";
import { tempFolder } from "../support/folders.js";
import { newGraph, put } from "../support/graphs.js";
import { linesOf, parseExact } from "../support/replay.js";
import { oneTestIn } from "../support/sample.js";
import { docs, newTable, range } from "../support/tables.js";
import { configured, items, newItems, soon } from "../support/workers.js";
import { CASES } from "../table/type-cases.js";

const itOnSample = oneTestIn(5, 1);

const PASSWORD = "hunter2-ü";

function certificates(folder) {
  const openssl = (args) => execFileSync("openssl", args.split(" "), { cwd: folder, stdio: "pipe" });
  const make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
  for (const name of ["ca", "stranger"]) openssl(`${make} -subj /CN=${name} -keyout ${name}.key -out ${name}.pem`);
  for (const name of ["broker", "client"])
    openssl(
      `${make} -subj /CN=${name} -keyout ${name}.key -out ${name}.pem -CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE`,
    );
  const read = (name) => readFileSync(join(folder, name), "utf8");
  writeFileSync(join(folder, "store.pem"), read("broker.key") + read("broker.pem"));
  writeFileSync(
    join(folder, "ca-utf16.pem"),
    Buffer.from(`\uFEFF${read("ca.pem").replaceAll("\n", "\r\n")}`, "utf16le"),
  );
  return read;
}

function readByConnect(schemas, texts) {
  const args = [...JAVA_OPTIONS, `${ROOT}test/rig/ReadConnect.java`, String(schemas)];
  const printed = execFileSync("java", args, {
    input: texts.join("\n"),
    encoding: "utf8",
    stdio: "pipe",
    maxBuffer: 1 << 28,
  });
  return linesOf(printed).map((line) => JSON.parse(line));
}

describeWithKafka("Kafka in production", () => {
  const folder = tempFolder();
  let kafka, pem;
  beforeAll(async () => {
    pem = certificates(folder);
    const login = "org.apache.kafka.common.security";
    kafka = await startKafka(1, {
      listeners: { MUTUAL: "SSL", LOGIN: "SASL_SSL" },
      format: ["256", "512"].flatMap((bits) => ["--add-scram", `SCRAM-SHA-${bits}=[name=feed,password=hunter2]`]),
      properties: `
inter.broker.listener.name=PLAINTEXT
ssl.keystore.type=PEM
ssl.keystore.location=${folder}/store.pem
ssl.truststore.type=PEM
ssl.truststore.location=${folder}/ca.pem
listener.name.mutual.ssl.client.auth=required
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
listener.name.login.plain.connections.max.reauth.ms=2500
listener.name.login.plain.sasl.jaas.config=${login}.plain.PlainLoginModule required user_feed="hunter2-\\u00fc";
listener.name.login.scram-sha-256.sasl.jaas.config=${login}.scram.ScramLoginModule required;
listener.name.login.scram-sha-512.sasl.jaas.config=${login}.scram.ScramLoginModule required;`,
    });
  });
  afterAll(() => kafka?.stop());

  const records = (topic) => readTopic(kafka.brokers, topic);
  const via = (listener, ssl, sasl?) => ({
    start: "beginning",
    kafka: { brokers: [kafka.listeners[listener] ?? kafka.brokers[0]], ssl, sasl },
  });
  const as = (mechanism, password = "hunter2") => ({ mechanism, username: "feed", password });
  const plain = (kafkaOptions, sink = {}) => ({ ...sink, kafka: { brokers: kafka.brokers, ...kafkaOptions } });

  it("delivers over TLS with a client's certificate, and with each SASL mechanism, also after the login has expired", async () => {
    const graph = await newItems();
    await put(graph, items("a"));
    const ca = { ca: "ca.pem" };
    const sinks = {
      mutual: via("MUTUAL", { ca: "ca-utf16.pem", cert: "client.pem", key: pem("client.key") }),
      plain: via("LOGIN", ca, as("plain", PASSWORD)),
      scram256: via("LOGIN", ca, as("scram-sha-256")),
      scram512: via("LOGIN", { verify: false }, as("SCRAM-SHA-512")),
    };
    const running = await configured(graph, sinks, {}, folder).launch("worker");
    const delivered = (count) =>
      soon(async () => {
        for (const name of Object.keys(sinks))
          expect(await running.metric(`sink_events_total{sink="${name}"}`), running.output.stderr).toBe(count);
      });
    await delivered(1);
    await new Promise((resolve) => setTimeout(resolve, 2600));
    await put(graph, items("b"));
    await delivered(2);
    for (const name of Object.keys(sinks))
      expect((await records(`${name}.node.Item`)).map(({ key }) => key)).toEqual(["a", "b"]);
    expect((await running.stop()).stderr).not.toMatch(/"warn"(?!.*as on a first run)|hunter2/);
  });

  itOnSample("names each mistake in ssl and sasl, and shows no secret", async () => {
    const ca = { ca: "ca.pem" };
    const mistakes = {
      password: [via("LOGIN", ca, as("plain", "hunter2-wrong")), /Invalid username or password/],
      scram: [via("LOGIN", ca, as("scram-sha-512", "hunter2-wrong")), /invalid credentials/],
      authority: [via("LOGIN", { ca: "stranger.pem" }, as("plain", PASSWORD)), /certificate/],
      host: [via("LOGIN", { ...ca, servername: "other.example" }, as("plain", PASSWORD)), /does not match/],
      anonymous: [via("MUTUAL", ca), /certificate|ssl and sasl/],
      nologin: [via("LOGIN", ca), /ssl and sasl/],
      notls: [via("MUTUAL", undefined), /ssl and sasl/],
      needless: [via("none", true), /ssl and sasl/],
      missing: [via("LOGIN", { ca: "none.pem" }), /cannot read kafka.ssl.ca .*none.pem/],
      pair: [via("MUTUAL", { cert: "client.pem", key: "broker.key" }), /cannot be used together/],
    };
    const sinks = Object.fromEntries(Object.entries(mistakes).map(([name, [sink]]) => [name, sink]));
    const config = configured(await newItems(), sinks, {}, folder);
    const { code, stdout, stderr } = await config.run("config", "check", "--json");
    const errors = new Map(JSON.parse(stdout).checks.map(({ subject, error }) => [subject, error]));
    for (const [name, [, cause]] of Object.entries(mistakes)) expect(errors.get(`sink ${name}`), name).toMatch(cause);
    expect([code, /hunter2|PRIVATE/.test(stdout + stderr)]).toEqual([1, false]);

    const { password, authority, missing } = sinks;
    const worked = await configured(await newItems(), { password, authority, missing }, {}, folder).run("worker");
    expect([worked.code, /hunter2|retry_in/.test(worked.stderr)]).toEqual([1, false]);
  });

  itOnSample("follows oversized for a 700 kB update, unless gzip makes it fit", async () => {
    const graph = await newItems();
    const noise = () => randomBytes(525_000).toString("base64");
    for (const letter of "ab") await put(graph, items(["soft"], 0, letter.repeat(700_000)));
    for (const text of [noise(), noise()]) await put(graph, items(["hard"], 0, text));
    await put(graph, items(["small"]));
    const sink = (compression, oversized) => plain({ compression }, { start: "beginning", oversized });
    const sinks = { raw: sink("none", "reference"), zipped: sink("gzip", "reference"), strict: sink("gzip", "fail") };
    expect((await configured(graph, sinks).run("worker", "--once")).stderr).toMatch(
      /error: sink strict stopped: the update of node Item "hard"/,
    );
    const shapes = async (name) =>
      (await records(`${name}.node.Item`)).map(({ value }) => (JSON.parse(value).truncated ? "-" : "+")).join("");
    expect([await shapes("raw"), await shapes("zipped"), await shapes("strict")]).toEqual(["+-+-+", "+++-+", "+++"]);

    const cluster = new Cluster(kafka.brokers, {}, () => undefined);
    const place = { topic: "zipped.node.Item", partition: 0 };
    const [first] = (await (await cluster.leader(place)).fetch(place, 0n)).batches;
    cluster.close();
    expect([first.codec === 1, first.body.length < 20_000]).toEqual([true, true]);
  });

  describe("Debezium's envelope", () => {
    const SCHEMA = `node Book { isbn: String @key  copies: U64?  out: Date? }  node Note { id: I32?  text: String }
edge Cites: Book -> Book { @key(@src, @dst) }`;
    const book = (isbn, data = {}) => ({ type: "Book", data: { isbn, ...data } });
    let commits;
    beforeAll(async () => {
      const graph = await newGraph(SCHEMA);
      await put(graph, [book("a"), book("b"), book("c"), { edge: "Cites", from: "a", to: "b" }]);
      const debezium = { format: "debezium", transactions: true, heartbeat_ms: 60_000 };
      const sinks = {
        bare: plain(debezium),
        typed: plain({ ...debezium, schemas: true }),
        routed: plain({ format: "debezium", topic: "everything", tombstones: false }, { exclude: ["Book.copies"] }),
      };
      const worker = configured(graph, sinks);
      await worker.once();
      commits = [
        await put(graph.as("ines"), [
          '{"type":"Book","data":{"isbn":"a","copies":18446744073709551615,"out":"1970-01-11"}}',
          { type: "Book", id: "b", op: "delete" },
          { type: "Note", id: "n", data: { id: 7, text: "t" } },
        ]),
        await put(graph, [book("c")]),
      ];
      await worker.once();
    });

    it("has Debezium's keys, operations, tombstones and snapshot marks", async () => {
      const books = await records("bare.node.Book");
      const values = books.map(({ value }) => value && parseExact(value));
      expect(books.map(({ key }, at) => [key, values[at]?.op])).toEqual([
        ['{"id":"a"}', "r"],
        ['{"id":"b"}', "r"],
        ['{"id":"c"}', "r"],
        ['{"id":"a"}', "u"],
        ['{"id":"b"}', "d"],
        ['{"id":"b"}', undefined],
      ]);
      expect([books[5].value, values[4].before.isbn, values[4].after]).toEqual([null, "b", null]);
      const number = expect.stringMatching(/^#\d{13,19}$/);
      const times = { ts_ms: number, ts_us: number, ts_ns: number };
      expect(values[3]).toEqual({
        before: { id: "a", isbn: "a", copies: null, out: null },
        after: { id: "a", isbn: "a", copies: "#18446744073709551615", out: "#10" },
        source: {
          ...{
            version: expect.any(String),
            connector: "graphfeed",
            name: "bare",
            snapshot: "false",
            db: "g",
            sequence: null,
            ...times,
          },
          ...{
            schema: "node",
            table: "Book",
            branch: "main",
            commit: commits[0],
            actor: "ines",
            coalesced_from: null,
            snapshot_id: null,
          },
        },
        transaction: { id: commits[0], total_order: expect.any(String), data_collection_order: "#1" },
        op: "u",
        ...times,
      });
      const [cites] = (await records("bare.edge.Cites")).map(({ value }) => JSON.parse(value));
      expect([...values.slice(0, 3), cites].map(({ source }) => source.snapshot)).toEqual([
        "first",
        "true",
        "last_in_data_collection",
        "last",
      ]);
      expect(cites.after).toEqual({ id: '["a","b"]', from: "a", to: "b" });
      const [note] = await records("bare.node.Note");
      expect([note.key, JSON.parse(note.value).after]).toEqual(['{"_id":"n"}', { _id: "n", id: 7, text: "t" }]);
    });

    it("counts a commit's events on the transaction topic, and beats", async () => {
      const [begin, end, ...more] = await records("bare.transaction");
      expect([begin.key, end.key, more]).toEqual([`{"id":"${commits[0]}"}`, begin.key, []]);
      expect(JSON.parse(begin.value)).toEqual({
        status: "BEGIN",
        id: commits[0],
        event_count: null,
        data_collections: null,
        ts_ms: expect.any(Number),
      });
      const { status, event_count, data_collections } = JSON.parse(end.value);
      expect([
        status,
        event_count,
        data_collections.map((one) => `${one.data_collection} ${one.event_count}`).sort(),
      ]).toEqual(["END", 4, ["edge.Cites 1", "node.Book 2", "node.Note 1"]]);
      const [beat] = await records("__debezium-heartbeat.bare");
      expect([beat.key, JSON.parse(beat.value)]).toEqual(['{"serverName":"bare"}', { ts_ms: expect.any(Number) }]);
    });

    it("tells types apart on one topic, and shows no excluded property", async () => {
      const all = await records("everything");
      expect(all[0].key).toBe('{"id":"a","__dbz__physicalTableIdentifier":"routed.node.Book"}');
      expect(all.filter(({ value }) => value === null || value.includes("copies"))).toEqual([]);
    });

    itOnSample("reads the same through Connect's JsonConverter with and without schemas", async () => {
      const read = async (prefix, schemas) => {
        const topics = ["node.Book", "node.Note", "edge.Cites", "transaction"].map((name) => `${prefix}.${name}`);
        const all = (await Promise.all([...topics, `__debezium-heartbeat.${prefix}`].map(records))).flat();
        const texts = all.flatMap(({ key, value }) => [key, value ?? []].flat());
        const varying = /^(ts_.s|name|serverName|snapshot_id|copies)$/;
        const values = readByConnect(schemas, texts);
        return [JSON.parse(JSON.stringify(values, (key, value) => (varying.test(key) ? undefined : value))), values];
      };
      const [[bare], [typed, values]] = [await read("bare", false), await read("typed", true)];
      expect(typed).toEqual(bare);
      expect([typed.length, values[7].after.copies]).toEqual([26, "18446744073709551615"]);
    });

    itOnSample("keeps counting through a commit that is split between transactions", async () => {
      const graph = await newItems();
      await put(graph, items(range(20_000).map(String), 0, "x".repeat(900)));
      await configured(graph, {
        split: plain({ format: "debezium", transactions: true }, { start: "beginning" }),
      }).once();
      const orders = (await records("split.node.Item")).map(({ value }) => JSON.parse(value).transaction);
      expect(orders.map((one) => one.total_order + one.data_collection_order)).toEqual(
        range(20_000, 1).map((n) => 2 * n),
      );
      expect((await records("split.transaction")).map(({ value }) => JSON.parse(value).event_count)).toEqual([
        null,
        20_000,
      ]);
      expect((await records("split.checkpoint")).length).toBeGreaterThan(2);
    });

    itOnSample("gives each image its own side's schema, and a table its key's own type", async () => {
      const { db, owner } = await newTable(docs([7]));
      await owner.addColumns([{ name: "n", valueSql: "CAST(5 AS INT)" }]);
      await configured(
        { lancedb: db, table: "docs" },
        { grown: plain({ format: "debezium", schemas: true }, { start: "after:v1" }) },
      ).once();
      const [{ key, value }] = await records("grown.node.docs");
      expect(JSON.parse(key)).toEqual({
        schema: {
          type: "struct",
          fields: [{ type: "int32", optional: false, field: "id" }],
          optional: false,
          name: "grown.node.docs.Key",
        },
        payload: { id: 7 },
      });
      expect(readByConnect(true, [value])).toMatchObject([
        { before: { id: "7", text: "a" }, after: { id: "7", text: "a", n: "5" } },
      ]);
    });

    describeWithPylance("on a table with every type", () => {
      const python = pylance("current");
      it("gives Connect values that fit their schemas, in Debezium's units", async () => {
        const db = tempFolder();
        const columns = Object.entries(CASES).map(([name, [array]]) => `"${name}": ${array}.slice(0, 2)`);
        await python(`lance.write_dataset(pa.table({"id": [0, 1], ${columns.join(", ")}}), root)`, {
          root: `${db}/docs.lance`,
        });
        await configured(
          { lancedb: db, table: "docs" },
          { every: plain({ format: "debezium", schemas: true }) },
        ).once();
        const [first, second] = readByConnect(
          true,
          (await records("every.node.docs")).map(({ value }) => value),
        );
        expect(first.after).toMatchObject({
          ...{ uint8: "255", uint32: "4294967295", int64: "-9223372036854775808", uint64: "18446744073709551615" },
          ...{ decimal: "123.45", decimal256: `-${"9".repeat(70)}.001`, negativeScale: "1200", binary: "00ff" },
          ...{ date32: "10287", date64: "86400000", time32: "3661000", timeMs: "1500", timeNs: "1", seconds: "-1000" },
          ...{
            micros: "1969-12-31T23:59:59.999999Z",
            duration: "4611686018427387905",
            vector: ["0.1", "0.0"],
            dictionary: "x",
          },
          map: [
            { key: "a", value: "1" },
            { key: "b", value: null },
          ],
        });
        expect(second.after).toMatchObject({
          decimal: "-0.05",
          date32: "-719529",
          seconds: `${2 ** 40}000`,
          uint8: null,
          vector: ["0.1", null],
        });
      });
    });
  });
});
