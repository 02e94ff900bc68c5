import { once } from "node:events";
import { get } from "node:http";
import { createInterface } from "node:readline";
import { EventSource } from "eventsource";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { HeadWatch } from "../../src/push/head-watch.js";
import { serve } from "../support/command.js";
import { put, reopen } from "../support/graphs.js";
import { docs, newTable, range } from "../support/tables.js";
import { items, newItems, soon } from "../support/workers.js";
import { item, newShop, newShopWithGap, served } from "./shop.js";

const idsIn = (page) => page.blocks.flatMap(({ changes }) => changes.map(({ id }) => id));

async function opened(url, query, headers = {}) {
  const request = get(`${url}/graphs/shop/changes/stream?${query}`, { headers, agent: false });
  onTestFinished(() => void request.destroy());
  return (await once(request, "response"))[0].on("error", () => undefined);
}

/** A stream's pages, one at a time. Undefined is its end. */
async function lines(url, query, headers = {}) {
  const response = await opened(url, query, { accept: "application/x-ndjson", ...headers });
  const reader = createInterface({ input: response }).on("error", () => undefined);
  const iterator = reader[Symbol.asyncIterator]();
  return async () => JSON.parse((await iterator.next()).value ?? "null") ?? undefined;
}

function listening(url) {
  const source = new EventSource(url);
  onTestFinished(() => source.close());
  const [events, errors] = [[], []];
  source.onmessage = ({ data, lastEventId }) => events.push({ ...JSON.parse(data), lastEventId });
  source.addEventListener("error", (event) => errors.push(event.data ? JSON.parse(event.data).code : event.code));
  return { source, events, errors };
}

describe("a long poll", () => {
  it("answers at once when there is a block, at a commit, or empty when its time is up", async () => {
    const { graph } = await newShop();
    const { ask } = await served(graph);
    expect((await ask("changes?start=beginning&wait=60")).text).toBe((await ask("changes?start=beginning")).text);
    const { body: idle } = await ask("changes?wait=0.05");
    expect(idle).toEqual((await ask("changes")).body);
    const waiting = ask(`changes?cursor=${idle.cursor}&wait=60`);
    await soon(async () => expect((await ask("/metrics")).text).toContain("graphfeed_http_waiting_readers 1"));
    await put(graph, [item("new")]);
    expect(idsIn((await waiting).body)).toEqual(["new"]);
    expect((await ask("changes?wait=61")).body.error).toBe("wait is from 0 to 60 seconds, not 61");
  });

  it("is refused beyond the server's limit, and answered when the server stops", async () => {
    const { ask, close } = await served((await newShop()).graph, {}, { readers: 1 });
    const waiting = ask("changes?wait=60");
    await soon(async () => expect((await ask("/metrics")).text).toContain("graphfeed_http_waiting_readers 1"));
    expect([(await ask("changes/stream")).status, (await ask("changes")).status]).toEqual([503, 200]);
    await close();
    expect((await waiting).body).toMatchObject({ blocks: [], caught_up: true });
  });
});

describe("a waiting reader", () => {
  const NEVER = 2 ** 30;
  async function woken(source, pollMs, commit) {
    const head = vi.spyOn(source, "head");
    const moved = new HeadWatch(source, pollMs).moved(await source.head("main"), 30_000);
    await soon(() => expect(head.mock.settledResults.length).toBeGreaterThan(1));
    await commit();
    return moved;
  }

  it("is woken without polling by a commit in its process, in another, and by a table's owner", async () => {
    const [graph, table] = [await newItems(), await newTable(docs([1]))];
    expect(await woken(graph.source, NEVER, () => put(graph, items("a")))).toBe(true);
    expect(await woken((await reopen(graph.uri)).source, NEVER, () => put(graph, items("b")))).toBe(true);
    expect(await woken((await table.open()).source, NEVER, () => table.add(docs([2])))).toBe(true);
  });

  it("is woken by polling where no hint comes", async () => {
    const graph = await newItems();
    const { source } = await reopen(graph.uri);
    source.watch = undefined;
    expect(await woken(source, 20, () => put(graph, items("a")))).toBe(true);
  });
});

describe("a stream", () => {
  it("gives an EventSource each commit once, across a restart of the server", async () => {
    const { graph, path } = await newShop();
    const args = ["--store", path, "--graph", "shop", "--unauthenticated"];
    const first = await serve(args);
    const { events } = listening(`${first.url}/graphs/shop/changes/stream?type=Item`);
    await soon(() => expect(events).toHaveLength(1));
    await put(graph, [item("line\nbreak\r\n\ndata: x")]);
    await soon(() => expect(events).toHaveLength(2));
    expect((await first.stop()).code).toBe(0);
    await put(graph, [item("missed")]);
    const second = await serve([...args, "--bind", first.url.slice("http://".length)]);
    await soon(() => expect(events.flatMap(idsIn)).toEqual(["line\nbreak\r\n\ndata: x", "missed"]));
    expect(events.every(({ cursor, lastEventId }) => cursor === lastEventId)).toBe(true);
    await second.stop();
  });

  it("has no id inside a block, is the polls' own pages, and ends at until for good", async () => {
    const { graph, commits } = await newShop();
    const { ask } = await served(graph);
    const query = `start=beginning&limit=3&until=${commits[1]}`;
    const first = await ask(`changes?${query}`);
    const second = await ask(`changes?limit=3&page_token=${first.body.next_page_token}`);
    const { text, headers } = await ask(`changes/stream?${query}`);
    expect(text).toBe(`data: ${first.text}\n\nid: ${second.body.cursor}\ndata: ${second.text}\n\n`);
    expect([headers.get("content-type"), headers.get("omnigraph-http-api")]).toEqual([
      "text/event-stream; charset=utf-8",
      "0.14",
    ]);
    expect((await ask(`changes/stream?${query}`, { headers: { "Last-Event-ID": second.body.cursor } })).status).toBe(
      204,
    );
  });

  it("sends a commit that was made while it was inside a block", async () => {
    const { graph } = await newShop();
    const stream = graph.stream({ start: "beginning", limit: 1, heartbeat: 60 }, AbortSignal.timeout(30_000));
    await stream.next();
    await put(graph, [item("late")]);
    let last;
    for await (last of stream) if (last.blocks[0].changes[0].includes("late")) break;
    expect(last.blocks[0].changes[0]).toContain("late");
  });

  it("moves its cursor past commits that its filter hides, and carries it on heartbeats", async () => {
    const { graph } = await newShop();
    const { url, ask } = await served(graph);
    const next = await lines(url, "type=Shelf&heartbeat=0.1");
    const { cursor: before } = await next();
    await put(graph, [item("hidden")]);
    const { cursor } = (await ask("changes?type=Shelf")).body;
    let page;
    while ((page = await next()).cursor === before);
    expect([idsIn(page), page.cursor, await next()]).toEqual([[], cursor, { blocks: [], cursor, caught_up: true }]);
  });

  it("reports a gap after the pages before it, and an EventSource then gives up", async () => {
    const { url } = await served((await newShopWithGap()).graph);
    const next = await lines(url, "start=beginning");
    expect([idsIn(await next()).length, (await next()).code, await next()]).toEqual([
      1000,
      "change_feed_gap",
      undefined,
    ]);
    const { source, errors } = listening(`${url}/graphs/shop/changes/stream?start=beginning`);
    await soon(() => expect(source.readyState).toBe(EventSource.CLOSED));
    expect(errors.filter(Boolean)).toEqual(["change_feed_gap", 410]);
  });

  it("ends with an error when its branch is deleted, and never follows a new one of that name", async () => {
    const { graph } = await newShop();
    await graph.createBranch({ name: "draft" });
    const next = await lines((await served(graph)).url, "branch=draft");
    await next();
    await graph.deleteBranch("draft");
    await graph.createBranch({ name: "draft" });
    expect([(await next()).error, await next()]).toEqual([expect.stringMatching(/no branch|created again/), undefined]);
  });

  it("needs a token and the right to read, even for a page that another reader has made", async () => {
    const { graph } = await newShop();
    const { url, ask } = await served(graph, { ines: "secret" });
    expect(idsIn(await (await lines(url, "start=beginning", { authorization: "Bearer secret" }))())).toHaveLength(7);
    expect((await ask("changes/stream?start=beginning")).status).toBe(401);
    const barred = graph.for({ actor: "bo", allows: (_action, branch) => branch !== "main" });
    await expect(barred.stream({ start: "beginning" }, new AbortController().signal).next()).rejects.toMatchObject({
      code: "forbidden",
    });
    await expect(barred.poll({ start: "beginning", wait: 1 })).rejects.toMatchObject({ code: "forbidden" });
  });

  it("shares one derivation with every stream at its position, and none with other options", async () => {
    const { graph } = await newShop();
    const { url } = await served(graph);
    const readers = await Promise.all(range(50).map((n) => lines(url, n === 0 ? "exclude=Item.note" : "")));
    await Promise.all(readers.map((next) => next()));
    const changes = vi.spyOn(graph.source, "changes");
    await put(graph, [item("new", { note: "secret" })]);
    const pages = await Promise.all(readers.map((next) => next()));
    expect(pages.map((page) => JSON.stringify(page).includes("secret"))).toEqual(range(50).map((n) => n > 0));
    expect(changes).toHaveBeenCalledTimes(2);
  });

  it("that stalls is not read ahead of, holds nobody back, and is cut off only when memory is short", async () => {
    const graph = await newItems();
    const [roomy, tight] = [await served(graph), await served(graph, {}, { waitingBytes: 1, stallMs: 200 })];
    const stalled = await opened(roomy.url, "limit=1&changed=true", { accept: "application/x-ndjson" });
    await opened(tight.url, "limit=1&int64=string");
    const next = await lines(roomy.url, "limit=1");
    await next();
    const derived = vi.spyOn(graph.source, "changes");
    const keys = range(40, 10).map(String);
    await put(graph, items(keys, 0, "x".repeat(1 << 20)));
    for (const key of keys) expect(idsIn(await next())).toEqual([key]);
    expect(derived.mock.calls.length).toBeLessThan(40 + 2 * 20);

    await soon(async () => {
      await (await tight.send("changes/stream?start=beginning&limit=1")).body.cancel();
      expect((await tight.ask("/metrics")).text).toMatch(/graphfeed_http_streams_cut_total [1-9]/);
    });
    const late = [];
    for await (const line of createInterface({ input: stalled }).on("error", () => undefined))
      if (late.push(...idsIn(JSON.parse(line))) === 40) break;
    expect(late).toEqual(keys);
  });
});
