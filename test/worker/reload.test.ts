import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { serve } from "../support/command.js";
import { put } from "../support/graphs.js";
import { SECRET } from "../support/receiver.js";
import { docs, DOCS, newTable } from "../support/tables.js";
import { configured, items, newItems, soon } from "../support/workers.js";

const file = (name, more = {}) => ({ start: "beginning", file: { path: `${name}.ndjson` }, ...more });
const NOTHING = { started: [], stopped: [], restarted: [] };

async function launched(source, sinks, args = ["worker"]) {
  const { folder, path, launch } = configured(source, sinks);
  const running = await launch(...args);
  const lines = (text) =>
    text
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  const logged = (pattern) => lines(running.output.stderr).filter(({ msg }) => pattern.test(msg));
  const ids = (name) => {
    const output = join(folder, `${name}.ndjson`);
    return existsSync(output) ? lines(readFileSync(output, "utf8")).flatMap(({ id }) => id ?? []) : [];
  };
  const write = (next, more = {}, from = source) => configured(from, next, more, folder);
  /** Returns the log line that ends the reload. */
  const hangUp = async () => {
    const outcomes = () => logged(/was reloaded|stays in use/);
    const before = outcomes().length;
    running.child.kill("SIGHUP");
    await soon(() => expect(outcomes().length).toBeGreaterThan(before));
    return outcomes()[before];
  };
  return {
    ...running,
    ...{ path, folder, logged, write, hangUp },
    reload: (...args) => (write(...args), hangUp()),
    holds: (name, expected) => soon(() => expect(ids(name).join("")).toBe(expected)),
    get: (route) => fetch(running.url + route),
  };
}

/** A webhook that answers nothing until it is released. */
async function heldWebhook() {
  let release;
  const released = new Promise((resolve) => (release = resolve));
  const seen = [];
  const server = createServer((request, response) => {
    seen.push(request.url);
    request.resume();
    void released.then(() => response.end());
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => void server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}`;
  const sink = (path) => ({ start: "beginning", webhook: { url: url + path, secret: SECRET } });
  return { sink, seen, release };
}

it("starts, stops and restarts only the sinks that changed", async () => {
  const graph = await newItems();
  await put(graph, items("a"));
  const worker = await launched(graph, { same: file("same"), gone: file("gone"), edited: file("edited") });
  for (const name of ["same", "gone", "edited"]) await worker.holds(name, "a");

  const next = { added: file("added"), edited: file("edited", { max_event_bytes: 9999 }), same: file("same") };
  expect(await worker.reload(next)).toMatchObject({ started: ["added"], stopped: ["gone"], restarted: ["edited"] });
  await put(graph, items("b"));
  for (const name of ["same", "added", "edited"]) await worker.holds(name, "ab");
  await soon(async () => expect(await worker.metric('sink_events_total{sink="same"}')).toBe(2));
  expect(await (await worker.get("/metrics")).text()).not.toContain('sink="gone"');
  expect(await worker.hangUp()).toMatchObject(NOTHING);
  expect((await worker.stop()).code).toBe(0);
  await worker.holds("gone", "a");
});

it("keeps the old configuration when the file is wrong, and says what needs a restart", async () => {
  const graph = await newItems();
  const out = file("out");
  const worker = await launched(graph, { out });
  writeFileSync(worker.path, "sources:\n  g: { store: g, tokn: hunter2 }\n");
  expect((await worker.hangUp()).msg).toMatch(/graphfeed\.yaml: line 2, column \d+: .*tokn/);
  expect((await worker.reload({})).msg).toContain("has no sinks");

  const both = { out, added: file("added") };
  const moved = { state: "elsewhere", coordination: { redis: "redis://:hunter2@127.0.0.1:0" } };
  expect((await worker.reload(both, moved)).msg).toMatch(/nothing was reloaded.*state and coordination; restart/);
  const reloaded = await worker.reload(both, { server: { max_streams: 1 } }, { store: graph.uri, promote: true });
  expect(reloaded).toMatchObject({ ...NOTHING, started: ["added"] });
  expect(worker.logged(/server and promote was not applied; restart/)).toHaveLength(1);

  await put(graph, items("a"));
  await worker.holds("out", "a");
  const { code, stderr } = await worker.stop();
  expect([code, stderr.includes("hunter2"), existsSync(join(worker.folder, "elsewhere"))]).toEqual([0, false, false]);
});

it("starts a stopped sink again with a rotated token, and restarts every sink without ending", async () => {
  const graph = await newItems();
  await put(graph, items("a"));
  const env = { GRAPHFEED_SERVER_BEARER_TOKEN: "second" };
  const server = await serve(["--store", graph.uri, "--graph", "g"], { env });
  const sources = (token) => ({ sources: { g: { store: graph.uri }, far: { server: server.url, graph: "g", token } } });
  const worker = await launched(graph, { near: file("near") });
  const far = file("far", { source: "far" });
  await worker.reload({ near: file("near"), far }, sources("first"));
  await soon(async () => expect(await (await worker.get("/readyz")).text()).toContain("stopped sinks: far"));

  const next = { near: file("near", { max_event_bytes: 9999 }), far };
  expect(await worker.reload(next, sources("second"))).toMatchObject({ restarted: ["near", "far"] });
  await worker.holds("far", "a");
  expect((await worker.get("/readyz")).status).toBe(200);
  expect((await worker.stop()).code).toBe(0);
  await server.stop();
});

it("follows a whole database's settings with its kept copies, and the server shows the new sinks", async () => {
  const { db } = await newTable(docs([1]));
  await newTable(docs([2]), DOCS, { db, name: "notes" });
  const all = { keep_copy: "copies", file: { path: "all.ndjson" } };
  const args = ["serve", "--worker", "--unauthenticated"];
  const worker = await launched({ lancedb: db, tables: "docs", key: ["id"] }, { all }, args);
  const shown = async () => (await (await worker.get("/graphs/g.docs/sinks")).json()).sinks.map(({ name }) => name);
  const streams = (name) =>
    soon(async () => expect(await worker.metric(`sink_state{sink="${name}",state="streaming"}`)).toBe(1));
  await streams("all.docs");
  expect(await shown()).toEqual(["all.docs"]);

  const wider = { lancedb: db, tables: "*", key: ["id"] };
  expect(await worker.reload({ all }, {}, wider)).toMatchObject({ restarted: ["all"] });
  for (const name of ["all.docs", "all.notes"]) await streams(name);
  expect(worker.logged(/the served sources was not applied/)).toHaveLength(1);
  expect((await worker.get("/graphs/g.notes/sinks")).status).toBe(404);

  await worker.reload({ one: { source: "g.docs", file: { path: "one.ndjson" } } }, {}, wider);
  expect(await shown()).toEqual(["one"]);
  expect(await (await worker.get("/metrics")).text()).not.toContain('sink="all');
  expect((await worker.stop()).code).toBe(0);
});

/** A worker whose reload waits for a delivery to the webhook's old address. */
async function reloading() {
  const [graph, hook] = [await newItems(), await heldWebhook()];
  await put(graph, items("a"));
  const worker = await launched(graph, { hook: hook.sink("/old"), same: file("same"), gone: file("gone") });
  await soon(() => expect(hook.seen).toEqual(["/old"]));
  await worker.holds("gone", "a");
  worker.write({ hook: hook.sink("/new"), same: file("same") });
  worker.child.kill("SIGHUP");
  await soon(async () => expect(await worker.metric('sink_state{sink="gone",state="idle"}')).toBe(1));
  return { graph, hook, worker };
}

it("lets the old run finish first, delivers to the others meanwhile, and ends on the last of many files", async () => {
  const { graph, hook, worker } = await reloading();
  for (const name of ["x", "y", "last"]) {
    worker.write({ hook: hook.sink("/new"), same: file("same"), [name]: file(name) });
    worker.child.kill("SIGHUP");
  }
  await put(graph, items("b"));
  await worker.holds("same", "ab");
  expect(hook.seen).toEqual(["/old"]);
  hook.release();
  await worker.holds("last", "ab");
  await soon(() => expect(hook.seen).toEqual(["/old", "/new"]));
  expect((await worker.stop()).code).toBe(0);
  expect(worker.logged(/was reloaded/).map(({ started }) => started)).toEqual([[], ["last"]]);
});

it("stops cleanly on SIGTERM during a reload, and starts nothing more", async () => {
  const { graph, hook, worker } = await reloading();
  await put(graph, items("b"));
  const ended = worker.stop();
  await worker.printed("stderr", /stopping/);
  worker.child.kill("SIGHUP");
  hook.release();
  expect([(await ended).code, hook.seen, worker.logged(/was reloaded/)]).toEqual([0, ["/old"], []]);
});
