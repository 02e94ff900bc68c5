import { describe, expect, test } from "vitest";
import { RemoteGraph } from "../../src/client/remote-graph.js";
import { jsonl, newGraph, put, refusal } from "../support/graphs.js";
import { linesOf, parseExact, readFeed, replay, stateOf, textOf } from "../support/replay.js";
import { soon } from "../support/workers.js";
import { item, json, ndjson, newShop, newShopWithGap, SCHEMA, served } from "./shop.js";

describe("the feed", () => {
  test.each([1, 2, 1000])("replayed in pages of %i equals the export, digit for digit", async (limit) => {
    const { url, ask } = await served((await newShop()).graph);
    const remote = new RemoteGraph({ url, graph: "shop" });
    const { changes } = await readFeed((request) => remote.poll(request), { start: "beginning", limit });
    const { text } = await ask("export", json({}));
    expect(text).toContain('"count":9007199254740993,"price":1.0e21,"weight":0.1');
    expect(replay(new Map(), changes.map(parseExact))).toEqual(stateOf(text));
  });

  test("ORs repeated filters, and binds the cursor to them in any order", async () => {
    const { ask } = await served((await newShop()).graph);
    const { body } = await ask("changes?start=beginning&op=update&op=delete&kind=node");
    expect(body.blocks.map(({ changes }) => changes.map(({ op, id }) => `${op} ${id}`))).toEqual([
      [],
      ["update a"],
      ["delete b"],
    ]);
    expect((await ask(`changes?cursor=${body.cursor}&kind=node&op=delete&op=update`)).body.caught_up).toBe(true);
    expect((await ask(`changes?cursor=${body.cursor}`)).body.error).toMatch(/^change cursor rejected:/);
  });

  test("advances past a 40 MB row", async () => {
    const graph = await newGraph(SCHEMA);
    await put(graph, [item("a"), item("b", { note: "x".repeat(40e6) }), item("c")]);
    const remote = new RemoteGraph({ url: (await served(graph)).url, graph: "shop" });
    const { changes, pages } = await readFeed((request) => remote.poll(request), { start: "beginning" });
    expect(changes.map((change) => JSON.parse(change).after.properties.note?.length)).toEqual([
      undefined,
      40e6,
      undefined,
    ]);
    expect(pages).toBe(3);
    expect(linesOf(await textOf((await remote.baseline({})).records))).toHaveLength(3);
  });

  test("gives what is readable, then a 410 that shows no path", async () => {
    const { graph, path, readable, lost } = await newShopWithGap();
    const { ask } = await served(graph);
    const { body } = await ask("changes?start=beginning&limit=2000");
    expect([body.blocks.map(({ cause }) => cause.graph_commit_id), body.caught_up]).toEqual([[readable], false]);
    const gap = await ask(`changes?cursor=${body.cursor}`);
    expect(gap).toMatchObject({
      status: 410,
      body: {
        code: "change_feed_gap",
        disposition: { action: "refresh" },
        change_feed_gap: { first_unreadable_commit_id: lost, cursor: body.cursor },
      },
    });
    expect(gap.text).not.toMatch(new RegExp(`${path}|\\.lance|dataset`));
  });
});

describe("a baseline", () => {
  test("is the export and then a cursor that misses nothing", async () => {
    const { graph, commits } = await newShop();
    const { ask } = await served(graph);
    const { text, headers } = await ask("changes/baseline", json({}));
    expect(headers.get("content-type")).toBe("application/x-ndjson");
    const lines = linesOf(text);
    const { baseline } = JSON.parse(lines.pop());
    expect(lines).toEqual(linesOf((await ask("export", json({}))).text));
    expect(baseline.snapshot_commit_id).toBe(commits[2]);
    const next = await put(graph, [item("z")]);
    expect((await ask(`changes?cursor=${baseline.resume_cursor}`)).body.blocks).toMatchObject([
      { cause: { graph_commit_id: next } },
    ]);
  });

  test("is narrowed by type, and binds its cursor to op too", async () => {
    const { ask } = await served((await newShop()).graph);
    const [record, { baseline }] = linesOf(
      (await ask("changes/baseline", json({ type: ["Shelf"], op: ["delete"] }))).text,
    ).map(parseExact);
    expect(record.id).toBe("top");
    expect((await ask(`changes?type=Shelf&op=delete&cursor=${baseline.resume_cursor}`)).status).toBe(200);
    expect((await ask(`changes?type=Shelf&cursor=${baseline.resume_cursor}`)).status).toBe(400);
  });

  test("that fails is cut off without a cursor, and the log says why", async () => {
    const { send, ask, url, logs } = await served((await newShopWithGap()).graph);
    const response = await send("changes/baseline", json({}));
    expect(response.status).toBe(200);
    let received = "";
    await refusal(
      (async () => {
        for await (const text of response.body.pipeThrough(new TextDecoderStream())) received += text;
      })(),
    );
    expect(received).not.toMatch(/"baseline"|"error"/);
    await soon(() => expect(logs).toContainEqual(expect.objectContaining({ msg: "request", status: "cut_off" })));
    expect(logs.find(({ err }) => err).err.code).toBe("change_feed_gap");

    const baseline = await new RemoteGraph({ url, graph: "shop" }).baseline({});
    expect((await refusal(textOf(baseline.records))).code).toBe("service_unavailable");
    expect(() => baseline.handshake()).toThrow();
    expect(await ask("changes/baseline", json({ type: ["Shelf"] }))).toMatchObject({
      status: 410,
      body: { code: "change_feed_gap" },
    });
  });
});

describe("a load", () => {
  test.each([
    ["a record on several lines", JSON.stringify(item("c"), null, 2)],
    ["an extra envelope key", jsonl([{ ...item("c"), origin: "till" }])],
    ["an undeclared property", jsonl([item("c", { colour: "red" })])],
  ])("with %s is refused by /load/ndjson and taken by /load", async (_name, data) => {
    const { ask } = await served(await newGraph(SCHEMA));
    expect(await ask("load/ndjson", ndjson(data))).toMatchObject({ status: 400, body: { input_error: { line: 1 } } });
    expect((await ask("commits")).body.commits).toHaveLength(1);
    expect(await ask("load", json({ data }))).toMatchObject({
      status: 200,
      body: { mode: "merge", total_entities: 1, uri: expect.any(String) },
    });
  });

  test("answers the whole receipt, and takes a BOM, CRLF and more than 1 MiB", async () => {
    const { ask } = await served(await newGraph(SCHEMA));
    const { body } = await ask(
      "load/ndjson?mode=append",
      ndjson(`\uFEFF${JSON.stringify(item("c", { note: "x".repeat(2e6) }))}\r\n\r\n`),
    );
    expect(body).toEqual({
      branch: "main",
      base_branch: null,
      branch_created: false,
      mode: "append",
      nodes: [{ name: "Item", entities_loaded: 1 }],
      edges: [],
      total_entities: 1,
      actor_id: null,
      embedding_generation: null,
      commit: (await ask("commits")).body.commits[0],
    });
    expect((await ask("load", json({ data: "" }))).body.commit).toBeNull();
  });

  test("makes a missing branch only when told where to fork it", async () => {
    const { ask } = await served((await newShop()).graph);
    const body = ndjson(jsonl([item("c")]));
    expect((await ask("load/ndjson?branch=a%2Fb", body)).status).toBe(404);
    expect((await ask("load/ndjson?branch=a%2Fb&from=main", body)).body).toMatchObject({
      branch: "a/b",
      base_branch: "main",
      branch_created: true,
    });
    expect((await ask("commits?branch=a%2Fb")).body.commits).toHaveLength(5);
    expect((await ask("commits")).body.commits).toHaveLength(4);
  });

  test("through /ingest points to its successor", async () => {
    const { status, headers } = await (
      await served(await newGraph(SCHEMA))
    ).ask("ingest", json({ data: jsonl([item("c")]) }));
    expect([status, headers.get("deprecation"), headers.get("link")]).toEqual([
      200,
      "true",
      '<load>; rel="successor-version"',
    ]);
  });
});
