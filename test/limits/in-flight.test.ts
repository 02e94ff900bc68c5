import { once } from "node:events";
import { expect, onTestFinished, test, vi } from "vitest";
import { RemoteGraph } from "../../src/client/remote-graph.js";
import { item, json, ndjson, newShop, rawConnection, served } from "../server/shop.js";
import { graphfeed } from "../support/command.js";
import { jsonl, refusal } from "../support/graphs.js";
import { hurry, STATED } from "./page.js";

const FREE = 64 << 10;
const small = (sku = "small") => ndjson(jsonl([item(sku)]));

async function shop(limits = {}, tokens = {}) {
  const { graph } = await newShop();
  const server = await served(graph, tokens, limits);
  const inFlight = async () =>
    Number(/^graphfeed_http_writes_in_flight (\d+)/m.exec((await server.ask("/metrics")).text)[1]);
  /** Sends only a request's head, and waits until the server has seen it. Without a length the body comes in chunks. */
  const begin = async (length?: number, path = "load/ndjson", token = "none") => {
    const connection = rawConnection(server.url);
    connection.answer.catch(() => undefined);
    onTestFinished(() => void connection.socket.destroy());
    const framing = length === undefined ? "Transfer-Encoding: chunked" : `Content-Length: ${length}`;
    const type = path.endsWith("ndjson") ? "x-ndjson" : "json";
    connection.socket.write(
      `POST /graphs/shop/${path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer ${token}\r\nConnection: close\r\nExpect: 100-continue\r\nContent-Type: application/${type}\r\n${framing}\r\n\r\n`,
    );
    await once(connection.socket, "data");
    return connection;
  };
  const reaches = (count) => vi.waitFor(async () => expect(await inFlight()).toBe(count), { timeout: 60_000 });
  return { ...server, graph, begin, inFlight, reaches };
}

const chunk = (text) => `${Buffer.byteLength(text).toString(16)}\r\n${text}\r\n`;

test("writes up to the stated number are taken, the next is a 503, and reads go on", async () => {
  const { limit, status } = STATED.get("Writes in flight");
  const server = await shop();
  const held = [];
  while (held.length < limit - 1) held.push(await server.begin(10));
  expect((await server.ask("load/ndjson", small())).status).toBe(200);
  await server.begin(10);

  const head = (await server.graph.commits({ limit: 1 })).head_commit_id;
  for (const [path, init] of [
    ["load/ndjson", small("refused")],
    ["mutate", json({ query: 'query q() { insert Item { sku: "refused" } }' })],
    ["branches", json({ name: "refused" })],
    ["branches/refused", { method: "DELETE" }],
  ]) {
    const answer = await server.ask(path, init);
    expect([answer.status, answer.headers.get("retry-after"), answer.body.disposition]).toEqual([
      status,
      "1",
      { effects: "none", action: "retry" },
    ]);
  }
  for (const [path, init] of [
    ["/healthz"],
    ["changes"],
    ["export", json({})],
    ["query", json({ query: "branch list" })],
  ])
    expect((await server.ask(path, init)).status).toBe(200);
  expect((await server.graph.commits({ limit: 1 })).head_commit_id).toBe(head);

  for (const { socket } of held) socket.destroy();
  await server.reaches(1);
  expect((await server.ask("load/ndjson", small())).status).toBe(200);
});

test("bodies take the stated room before they are read, and never shut out a small write", async () => {
  const { limit, status } = STATED.get("Bodies of writes in flight");
  const server = await shop();
  const each = 16 << 20;
  const held = [];
  while (held.length < limit / each) held.push(await server.begin(each + FREE));
  expect(await server.inFlight()).toBe(held.length);

  const blank = (bytes) => ndjson(" ".repeat(bytes));
  expect((await server.ask("load/ndjson", blank(FREE))).status).toBe(200);
  expect((await server.ask("load/ndjson", blank(FREE + 1))).status).toBe(status);
  expect((await server.ask("load/ndjson", blank(each))).status).toBe(status);
  expect((await server.ask("load/ndjson", blank(33 << 20))).status).toBe(413);
  const unmeasured = await server.begin();
  unmeasured.socket.write(chunk(" ".repeat(1 << 20)) + chunk(""));
  expect(await unmeasured.answer).toMatch(`HTTP/1.1 ${status} `);

  held[0].socket.destroy();
  await server.reaches(held.length - 1);
  expect((await server.ask("load/ndjson", blank(each + FREE))).status).toBe(200);
});

test("an upload that is silent for the stated time is refused and gives up its place, unless it has no length", async () => {
  const { limit, status } = STATED.get("Silence during an upload");
  const server = await shop();
  hurry(limit, 50);
  const piped = await server.begin();
  const { socket, answer } = await server.begin(100);
  socket.on("data", () => socket.end());
  expect(await answer).toMatch(new RegExp(`HTTP/1.1 ${status} [^]*came for ${limit} seconds`));
  expect(await server.inFlight()).toBe(1);
  piped.socket.write(chunk(jsonl([item("late")])) + chunk(""));
  expect(await piped.answer).toMatch("HTTP/1.1 200 ");
});

test("a refused sender is not cut off while it keeps sending, so it can read why", async () => {
  const server = await shop();
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
  const { socket, answer } = await server.begin(33 << 20);
  socket.setNoDelay();
  const caughtUp = async () => {
    const probe = rawConnection(server.url);
    probe.socket.write("GET /healthz HTTP/1.0\r\n\r\n");
    await probe.answer;
  };
  for (let piece = 0; piece < 5; piece++) {
    socket.write(" ");
    await caughtUp();
    vi.advanceTimersByTime(4000);
  }
  expect(socket.readyState).toBe("open");
  vi.advanceTimersByTime(1000);
  expect(await answer).toMatch("HTTP/1.1 413 ");
});

test("a write that more bytes follow than its Content-Length gets its own answer, never a refusal of those", async () => {
  const server = await shop();
  const line = `${JSON.stringify(item("counted"))}\n`;
  const { socket, answer } = rawConnection(server.url);
  socket.write(
    `POST /graphs/shop/load/ndjson HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/x-ndjson\r\nContent-Length: ${line.length}\r\n\r\n${line}${line}`,
  );
  expect(await answer).toMatch(/^HTTP\/1.1 200 [^]*"total_entities":1,/);
});

test("a write whose sender has left keeps its place until it is made", async () => {
  const server = await shop();
  let open;
  void server.graph.store.inTurn("main", () => new Promise((resolve) => (open = resolve)));
  const queued = vi.spyOn(server.graph.store, "inTurn");
  const body = jsonl([item("left")]);
  const { socket } = await server.begin(body.length);
  socket.write(body);
  await vi.waitFor(() => expect(queued).toHaveBeenCalled(), { timeout: 60_000 });
  socket.destroy();
  await vi.waitFor(() => expect(server.logs.some(({ status }) => status === "cut_off")).toBe(true), {
    timeout: 60_000,
  });
  expect(await server.inFlight()).toBe(1);
  open();
  await server.reaches(0);
});

test("no way of failing keeps a place", async () => {
  const server = await shop();
  for (const [path, init] of [
    ["load/ndjson", ndjson("{")],
    ["load/ndjson?mode=x", small()],
    ["load/ndjson", json({})],
    ["load", { ...json({}), body: "{" }],
    ["mutate", json({ query: 1 })],
    ["commits/none", { method: "DELETE" }],
  ])
    expect((await server.ask(path, init)).status).toBeGreaterThanOrEqual(400);
  for (const rest of [chunk(" ".repeat(2 << 20)) + chunk(""), "not a chunk\r\n"]) {
    const { socket, answer } = await server.begin(undefined, "mutate");
    socket.write(rest);
    expect(await answer).toMatch(/HTTP\/1.1 4\d\d /);
  }
  const { socket } = await server.begin(100);
  socket.write("{", () => socket.resetAndDestroy());
  await server.reaches(0);
});

test("a request without a token takes no place", async () => {
  const server = await shop({}, { ines: "secret" });
  await server.begin(100);
  expect(await server.inFlight()).toBe(0);
});

test("a token that may only read takes no writer's place, on any route", async () => {
  const server = await shop({}, { ines: "secret" });
  for (const path of ["mutate", "change", "branches/merge"]) await server.begin(100, path, "secret");
  expect(await server.inFlight()).toBe(0);
});

test("hundreds of small writes at once all land, also without a length", async () => {
  const server = await shop();
  const uploads = await Promise.all(Array.from({ length: 300 }, () => server.begin()));
  uploads.forEach(({ socket }, index) => socket.write(chunk(jsonl([item(`many-${index}`)])) + chunk("")));
  for (const { answer } of uploads) expect(await answer).toMatch("HTTP/1.1 200 ");
  expect((await server.ask("export", json({}))).text.match(/"id":"many-/g)).toHaveLength(300);
});

test("the client and the command take a full server for one to try again", async () => {
  const server = await shop({ writes: 1 });
  await server.begin(10);
  const remote = new RemoteGraph({ url: server.url, graph: "shop" });
  expect(await refusal(remote.load([Buffer.alloc(8 << 20, " ")], {}))).toMatchObject({ code: "service_unavailable" });
  const args = ["load", "--server", server.url, "--graph", "shop", "--mode", "merge", "--data", "-"];
  expect(await graphfeed(args, { input: jsonl([item("c")]) })).toMatchObject({
    code: 75,
    stderr: expect.stringContaining("nothing was written, so try again"),
  });
});
