/** From `graphfeed load` to a real broker and to HTTP, read back by clients that share no code with graphfeed. */
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { readTopic } from "../rig/kafka.js";
import { describeWithKafka } from "../rig/needs.js";
import { freeAddresses } from "../rig/ports.js";
import { sharedKafka } from "../rig/shared-kafka.js";
import { graphfeed, ROOT, serve, start } from "../support/command.js";
import { tempFolder } from "../support/folders.js";
import { newGraph, put } from "../support/graphs.js";
import { linesOf, parseExact, replay, stateOf, textOf } from "../support/replay.js";
import { sized } from "../support/sample.js";
import { docs, newTable } from "../support/tables.js";

const CORPUS = process.env.GRAPHFEED_CORPUS;

describeWithKafka("graphfeed worker", () => {
  let kafka;
  beforeAll(async () => void (kafka = await sharedKafka()));
  afterAll(() => kafka?.stop());

  function configure(store, sinks) {
    const path = join(tempFolder(), "graphfeed.yaml");
    const entries = Object.entries(sinks).map(([name, sink]) => [
      name,
      { source: "g", ...sink, kafka: { brokers: kafka.brokers, ...sink.kafka } },
    ]);
    writeFileSync(path, JSON.stringify({ sources: { g: { store } }, sinks: Object.fromEntries(entries) }));
    return ["worker", "--config", path];
  }
  const events = async (topic) => (await readTopic(kafka.brokers, topic)).map(({ value }) => parseExact(value));
  async function succeed(args, options?) {
    const { code, stdout, stderr } = await graphfeed(args, options);
    expect(code, stderr).toBe(0);
    return stdout;
  }

  it("delivers the example to a topic for each type, with a marker for each commit", async () => {
    const cwd = `${ROOT}examples/bakery`;
    const store = join(tempFolder(), "bakery");
    await succeed(["init", "--schema", "schema.pg", store], { cwd });
    for (const file of readdirSync(cwd).filter((name) => name.endsWith(".jsonl")))
      await succeed(["load", "--data", file, "--mode", "merge", store], { cwd });
    const env = { BAKERY_GRAPH: store, KAFKA_BROKER: kafka.brokers[0] };
    const config = join(tempFolder(), "kafka-sink.yaml");
    const example = readFileSync(`${ROOT}examples/kafka-sink.yaml`, "utf8");
    writeFileSync(config, example.replace("topic_prefix: bakery", "topic_prefix: example"));
    for (let run = 0; run < 2; run++) await succeed(["worker", "--config", config, "--once"], { env });

    const loaves = await readTopic(kafka.brokers, "example.node.Loaf");
    expect(loaves.map(({ key, value }) => `${JSON.parse(value).op} ${key}`)).toEqual([
      "insert rye",
      "insert walnut",
      "update rye",
      "delete walnut",
    ]);
    const printed = await succeed(["changes", "poll", "--store", store, "--start", "beginning", "--format", "ndjson"]);
    expect(loaves.map(({ value }) => value)).toEqual(linesOf(printed).filter((line) => line.includes('"name":"Loaf"')));
    expect((await events("example.commits")).map(({ counts }) => counts.length)).toEqual([3, 1, 2]);
  });

  it("follows a table through a new column and its owner's cleanup, with a copy", async () => {
    const { db, owner, upsert, cleanUp } = await newTable(docs([1, 2]));
    const path = join(tempFolder(), "graphfeed.yaml");
    const sink = { source: "t", keep_copy: "copy", changed: true, kafka: { brokers: kafka.brokers } };
    writeFileSync(path, JSON.stringify({ sources: { t: { lancedb: db, table: "docs" } }, sinks: { table: sink } }));
    const work = () => succeed(["worker", "--config", path, "--once"]);
    await work();
    await upsert(docs([1], "b"));
    await owner.addColumns([{ name: "n", valueSql: "CAST(NULL AS INT)" }]);
    await owner.delete("id = 2");
    await cleanUp();
    await work();
    await work();

    const rows = await events("table.node.docs");
    expect(rows.map(({ op, id, changed }) => [op, id, changed])).toEqual([
      ["insert", "1", undefined],
      ["insert", "2", undefined],
      ["update", "1", ["text"]],
      ["delete", "2", undefined],
    ]);
    expect((await events("table.commits")).at(-1)).toMatchObject({
      cause: { coalesced_from: rows[0].cause.graph_commit_id },
      schema: [{ kind: "add_property", property_name: "n" }],
    });
    expect(readdirSync(join(path, "../copy/copy.lance/_versions")).length).toBe(1);
  });

  it("leaves each event in Kafka once, however often it is killed", async () => {
    const graph = await newGraph("node Item { key: String @key  n: I32  pad: String }");
    const items = (count, n) =>
      Array.from({ length: count }, (_, key) => ({ type: "Item", data: { key: `k${key}`, n, pad: "x".repeat(300) } }));
    await put(graph, items(30_000, 0));
    const worker = configure(graph.uri, { killed: { kafka: { partitions: 3 } } });
    let expected = 30_000;
    for (let round = 1; round <= sized(3, 9); round++) {
      const running = start(worker);
      await running.printed("stderr", /"delivered"/);
      // Once the snapshot has begun, its commit is fixed and every later one is streamed.
      const counts = round === 2 || round === 5 ? [25_000] : [5, 5];
      for (const [index, count] of counts.entries()) await put(graph, items(count, round * 10 + index));
      running.child.kill("SIGKILL");
      await running.ended;
      await put(graph, items(3, -round));
      expected += counts.reduce((sum, count) => sum + count, 3);
    }
    await succeed([...worker, "--once"]);

    const delivered = await events("killed.node.Item");
    expect(delivered).toHaveLength(expected);
    expect(replay(new Map(), delivered)).toEqual(stateOf(await textOf(await graph.export({}))));
    const markers = await events("killed.commits");
    const { commits } = await graph.commits({});
    expect(markers.slice(0, 2).map(({ op }) => op)).toEqual(["snapshot_begin", "snapshot_end"]);
    expect(markers.slice(1).map(({ cause }) => cause.graph_commit_id)).toEqual(
      commits
        .map((commit) => commit.graph_commit_id)
        .reverse()
        .slice(1),
    );
  }, 240_000);

  it("follows new commits, serves its probes, and stops cleanly", async () => {
    const graph = await newGraph("node Item { key: String @key }");
    const running = start(configure(graph.uri, { live: { start: "beginning" } }));
    const [, address] = await running.printed("stdout", /ADDR=(.+)\n/);
    await put(graph, [{ type: "Item", data: { key: "a" } }]);
    await running.printed("stderr", /"delivered"/);
    expect((await fetch(`http://${address}/readyz`)).status).toBe(200);
    expect(await (await fetch(`http://${address}/metrics`)).text()).toContain(
      'graphfeed_sink_events_total{sink="live"} 1',
    );
    running.child.kill("SIGTERM");
    expect((await running.ended).code).toBe(0);
    expect(await events("live.node.Item")).toHaveLength(1);
  });

  it("stops a failing sink alone, names the cause, and exits 1", async () => {
    const graph = await newGraph("node Big { key: String @key  text: String }  node Small { key: String @key }");
    for (const letter of ["a", "b"])
      await put(graph, [{ type: "Big", data: { key: "huge", text: letter.repeat(700_000) } }]);
    await put(graph, [{ type: "Small", data: { key: "s" } }]);
    const sinks = {
      all: { start: "beginning" },
      small: { start: "beginning", type: ["Small"] },
      typo: { type: ["Smal"] },
      down: { kafka: { brokers: await freeAddresses(1) } },
    };
    const { code, stderr } = await graphfeed([...configure(graph.uri, sinks), "--once"]);
    expect(code).toBe(1);
    for (const cause of [
      /sink all stopped: .*"huge"/,
      /sink typo stopped: .*no type "Smal"/,
      /sink down stopped: .*127\.0\.0\.1/,
    ])
      expect(stderr).toMatch(cause);
    expect([(await events("all.node.Big")).length, (await events("small.node.Small")).length]).toEqual([1, 1]);
  });

  describe.skipIf(!CORPUS)("on the graphs in GRAPHFEED_CORPUS (folders with schema.pg and seed.jsonl)", () => {
    it.each(CORPUS ? readdirSync(CORPUS) : ["none"])(
      "%s replays to its export over HTTP and from Kafka",
      async (name) => {
        const store = join(tempFolder(), name);
        const load = (lines, mode = "merge") =>
          graphfeed(["load", "--data", "-", "--mode", mode, "--json", store], { input: lines.join("\n") });
        const sink = (prefix, start) => ({ start, kafka: { topic: `${prefix}-${name}`, partitions: 3 } });
        const worker = [
          ...configure(store, {
            [`s-${name}`]: sink("snapshot", "snapshot"),
            [`b-${name}`]: sink("beginning", "beginning"),
          }),
          "--once",
        ];
        await succeed(["init", "--schema", join(CORPUS, name, "schema.pg"), store]);
        await succeed(["load", "--data", join(CORPUS, name, "seed.jsonl"), "--mode", "append", store]);
        await succeed(worker);

        const seed = linesOf(readFileSync(join(CORPUS, name, "seed.jsonl"), "utf8"));
        const nodes = seed.filter((line) => JSON.parse(line).type);
        const records = linesOf(await succeed(["export", store])).map(JSON.parse);
        expect(records).toHaveLength(seed.length);
        const again = JSON.parse((await load(nodes)).stdout).commit.graph_commit_id;
        expect(JSON.parse(await succeed(["commit", "changes", again, "--store", store, "--json"])).changes).toEqual([]);

        const titled = records.filter(({ type, data }) => type && (data.name ?? data.title));
        const edits = titled.map(({ type, id, data }) =>
          JSON.stringify({ type, id, data: { [data.name ? "name" : "title"]: `Renamed ${id}` } }),
        );
        expect((await load(edits, "upsert")).code).toBe(0);
        // A delete may break a minimum, and is then rightly refused.
        for (const { type, id } of titled.slice(-6)) await load([JSON.stringify({ type, id, op: "delete" })]);
        await succeed(worker);
        const state = stateOf(await succeed(["export", store]));

        const server = await serve(["--store", store, "--graph", "g", "--unauthenticated"]);
        const changes = [];
        for (let query = "start=beginning"; query;) {
          const page = parseExact(await (await fetch(`${server.url}/graphs/g/changes?limit=37&${query}`)).text());
          changes.push(...page.blocks.flatMap((block) => block.changes));
          query = page.caught_up ? "" : page.cursor ? `cursor=${page.cursor}` : `page_token=${page.next_page_token}`;
        }
        await server.stop();
        expect(changes.map(({ op, kind }) => `${op} ${kind}`)).toEqual(
          expect.arrayContaining(["update node", "delete node", "delete edge"]),
        );
        expect(replay(new Map(), changes)).toEqual(state);
        for (const prefix of ["snapshot", "beginning"])
          expect(replay(new Map(), await events(`${prefix}-${name}`))).toEqual(state);
      },
    );
  });
});
