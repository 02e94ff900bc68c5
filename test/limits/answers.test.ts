import { once } from "node:events";
import { request as httpRequest } from "node:http";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { follow } from "../../src/client/follow.js";
import { RemoteGraph } from "../../src/client/remote-graph.js";
import { BACKLOG_LIMITS } from "../../src/server/answers/backlog.js";
import { STALL_MS } from "../../src/server/answers/stalls.js";
import { item, json, newShop, rawConnection, SCHEMA, served } from "../server/shop.js";
import { newGraph, put } from "../support/graphs.js";
import { range } from "../support/tables.js";
import { soon } from "../support/workers.js";
import { STATED } from "./page.js";

/** Of one change, which is more than the system's buffers take for a reader that has stalled. */
const LARGE = 6 << 20;
const large = (sku: string, letter = "x") => item(sku, { note: letter.repeat(LARGE) });

let graph, commit;
beforeAll(async () => {
  graph = await newGraph(`${SCHEMA} // ${"a small answer ".repeat(3000)}`);
  await graph.createBranch({ name: "draft" });
  commit = await put(graph, [large("a")]);
  await put(graph, [large("a", "y")], "merge", { branch: "draft" });
});

const get = (path: string) => `GET /graphs/shop/${path} HTTP/1.1\r\nHost: localhost\r\n\r\n`;
const post = (path: string, body: string) =>
  `POST /graphs/shop/${path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: ${body.length}\r\n\r\n${body}`;

async function serving(limits = {}, source = graph) {
  const server = await served(source, {}, limits);
  const metric = async (name: string) =>
    Number((await server.ask("/metrics")).text.split(`\ngraphfeed_http_${name} `)[1].split("\n")[0]);
  const waiting = (place: string) => metric(`waiting_answer_bytes{place="${place}"}`);
  /** Sends requests, and reads nothing. */
  const stall = (requests: string) => {
    const socket = connect(Number(new URL(server.url).port), "127.0.0.1").on("error", () => undefined);
    onTestFinished(() => void socket.destroy());
    socket.pause().write(requests);
    return socket;
  };
  /** Has the head of an answer, and has read nothing more. */
  const begun = async (path: string, body?: string) => {
    const options = body === undefined ? {} : { method: "POST", headers: { "Content-Type": "application/json" } };
    const request = httpRequest(`${server.url}/graphs/shop/${path}`, { agent: false, ...options }).end(body);
    onTestFinished(() => void request.destroy());
    return (await once(request, "response"))[0].on("error", () => undefined);
  };
  return { ...server, metric, waiting, stall, begun };
}

/** In the heap and in buffers, after a collection. */
async function liveBytes() {
  setFlagsFromString("--expose-gc");
  for (let round = 0; round < 2; round++) {
    await sleep(0);
    runInNewContext("gc")();
  }
  const { heapUsed, external } = process.memoryUsage();
  return heapUsed + external;
}

describe("a reader that stalls", () => {
  test("is cut off and frees what it held, whatever it asked for", async () => {
    const server = await serving({ stallMs: 240 });
    const requests = [
      get("changes?start=beginning"),
      get("changes?start=beginning&wait=1"),
      get("changes/stream?start=beginning"),
      get(`commits/${commit}/changes`),
      get("diff?from=main&to=draft"),
      get("branches/diff?source=draft"),
      post("export", "{}"),
      post("changes/baseline", "{}"),
      post("branches/merge", '{"source":"draft","details":true}'),
      get("schema").repeat(200),
    ];
    requests.forEach(server.stall);
    await soon(async () => expect(await server.metric("streams_cut_total")).toBe(requests.length));
    await soon(async () => expect([await server.waiting("memory"), await server.waiting("file")]).toEqual([0, 0]));
  });

  test.each([
    ["polls", (n) => get(`changes?start=beginning&limit=${n}`)],
    ["long polls", (n) => get(`changes?start=beginning&wait=1&limit=${n}`)],
    ["streams", (n) => get(`changes/stream?start=beginning&limit=${n}`)],
    ["exports", () => post("export", "{}")],
  ])("holds no memory past the limit, and keeps nobody waiting: %s", async (_, request) => {
    const server = await serving({ waitingBytes: 2 * LARGE });
    const expected = (await server.ask("changes?start=beginning")).text;
    const before = await liveBytes();
    range(12, 1).map(request).forEach(server.stall);
    await soon(async () => expect(await server.waiting("file")).toBeGreaterThanOrEqual(11 * LARGE));
    await soon(async () => expect((await liveBytes()) - before).toBeLessThan(7 * LARGE));
    expect((await server.ask("changes?start=beginning")).text === expected).toBe(true);
    expect(await server.metric("streams_cut_total")).toBe(0);
  });

  test("shares its page with the others that wait for it", async () => {
    const server = await serving();
    await Promise.all(range(5).map(() => server.begun("changes/stream?start=beginning&limit=77")));
    expect(Math.round((await server.waiting("memory")) / LARGE)).toBe(1);
  });

  test("gets its whole export when it comes back, although its place in the source was given up", async () => {
    const own = await newGraph(SCHEMA);
    await put(own, [
      ...range(1500).map((n) => item(`é${n}`, { note: "n".repeat(4000) })),
      ...range(1500).map((n) => ({ type: "Shelf", data: { name: `${n}`.padEnd(2000, "s") } })),
    ]);
    let expected = "";
    for await (const lines of await own.export({})) expected += lines;
    const rows = vi.spyOn(own.source, "rows");
    const response = await (await serving({ waitingBytes: 0 }, own)).begun("export", "{}");
    expect((await text(response)) === expected).toBe(true);
    expect(rows.mock.calls.filter(([, floor]) => floor !== "").length).toBeGreaterThan(1);
  });
});

test.runIf(process.platform === "linux")("a reader that is slow but moving is not cut off", async () => {
  const server = await serving({ stallMs: 600 });
  const response = await server.begun("changes?start=beginning");
  let bytes = 0;
  // Too slow for the server's own writes to move within the limit.
  for await (const chunk of response) if ((bytes += chunk.length) < 1 << 20) await sleep(chunk.length / 700);
  expect(bytes).toBe(Number(response.headers["content-length"]));
});

test("with no room anywhere a large read is a 503, which a follower outlasts, and small reads and writes go on", async () => {
  const server = await serving({ waitingBytes: 0, spilledBytes: 1.5 * LARGE });
  const stalled = await server.begun("changes?start=beginning");
  const { status, headers, body } = await server.ask("changes?start=beginning");
  expect([status, headers.get("retry-after"), body.reason]).toEqual([
    STATED.get("Waiting answers in temporary files").status,
    "1",
    "answers_waiting",
  ]);
  expect((await server.ask("commits")).status).toBe(200);
  expect((await server.ask("branches", json({ name: "more" }))).status).toBe(200);
  const remote = new RemoteGraph({ url: server.url, graph: "shop" });
  const blocks = follow(remote, { start: "beginning", until: commit, onRetry: () => stalled.destroy() });
  expect((await blocks.next()).value.changes[0].id).toBe("a");
});

test("the large answer to a write that was made is sent although there is no room", async () => {
  const own = await newGraph(SCHEMA);
  const server = await serving({ waitingBytes: 0, spilledBytes: 0 }, own);
  const schema_source = `${SCHEMA} node Wide { ${range(2000)
    .map((n) => `property_${n}: String?`)
    .join(" ")} }`;
  await own.applySchema({ schema_source: `${SCHEMA} node Wide {}` });
  const { status, text: answer } = await server.ask("schema/apply", json({ schema_source }));
  expect([status, answer.length > 64 << 10]).toEqual([200, true]);
});

test("a temporary folder that cannot be written is a 503, and the log has the cause", async () => {
  const server = await serving({ waitingBytes: 0 });
  vi.stubEnv("TMPDIR", `${graph.uri}/absent`);
  onTestFinished(() => void vi.unstubAllEnvs());
  expect((await server.ask("changes?start=beginning")).status).toBe(503);
  expect([server.logs.find(({ err }) => err).err.code, await server.waiting("file")]).toEqual(["ENOENT", 0]);
});

test("only the stated number of answers are made at once, and a slow route holds up no other", async () => {
  const { graph: own } = await newShop();
  const server = await serving({}, own);
  const { cursor } = (await server.ask("changes")).body;
  const woken = range(40, 1).map((n) => server.ask(`changes?cursor=${cursor}&wait=60&limit=${n}`));
  await soon(async () => expect(await server.metric("waiting_readers")).toBe(40));
  let open;
  const opened = new Promise((resolve) => (open = resolve));
  const real = own.source.changes.bind(own.source);
  const making = vi.spyOn(own.source, "changes").mockImplementation((...args) => opened.then(() => real(...args)));
  const id = await put(own, [item("new")]);
  await soon(() => expect(making).toHaveBeenCalledTimes(16));
  expect((await server.ask("schema")).status).toBe(200);

  const others = range(20).map(() => server.ask(`commits/${id}/changes`));
  await soon(() => expect(making.mock.calls.length).toBeGreaterThan(20));
  for (const path of ["/healthz", "/readyz", "/metrics", "commits"]) expect((await server.ask(path)).status).toBe(200);
  expect(making.mock.calls.length).toBeLessThanOrEqual(STATED.get("Answers being made").limit);
  open();
  for (const answer of await Promise.all([...woken, ...others])) expect(answer.text).toContain('"id":"new"');
});

describe("pipelined requests", () => {
  test("are answered in order, and none is started before the answer before it is sent", async () => {
    const server = await serving();
    const made = vi.spyOn(graph.source, "commit");
    onTestFinished(() => made.mockRestore());
    const socket = server.stall(
      `${get(`commits/${commit}/changes`).repeat(3)}${post("query", '{"query":"branch list"}')}GET /healthz HTTP/1.0\r\n\r\n`,
    );
    await soon(async () => expect(await server.waiting("memory")).toBeGreaterThan(LARGE));
    await server.ask("changes?start=beginning");
    expect(made).toHaveBeenCalledTimes(1);
    expect((await text(socket)).match(/(?<=\r\n\r\n\{")\w+/g)).toEqual([
      "cause",
      "cause",
      "cause",
      "query_name",
      "status",
    ]);
  });

  test("past the stated number close their connection, and free their places", async () => {
    const { limit } = STATED.get("Pipelined requests that wait");
    const server = await serving();
    const behindPoll = (count: number) =>
      get("changes?wait=60") + "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n".repeat(count);
    const [first, second] = [rawConnection(server.url), rawConnection(server.url)];
    first.socket.write(behindPoll(limit + 17));
    expect(await first.answer.catch(() => "")).toBe("");
    second.socket.write(`${get("schema").repeat(100)}GET /healthz HTTP/1.0\r\n\r\n`);
    expect((await second.answer).match(/HTTP\/1.1 200/g)).toHaveLength(101);
  });
});

test("a long history is sent in pieces, as the same text", async () => {
  const own = await newGraph("node A {}");
  const head = await own.source.head("main");
  const at = (depth: number) => ({ ...head.commit, id: `c${depth}`, depth });
  own.source.head = async () => ({ ...head, commit: at(1200) });
  own.source.ancestor = async (_, depth) => at(depth);
  const { headers, text: answer } = await (await serving({}, own)).ask("commits");
  expect([answer, headers.get("content-length")]).toEqual([JSON.stringify(await own.commits({})), null]);
});

test("the limits on waiting answers are as stated", () => {
  expect(
    ["Waiting answers in memory", "Waiting answers in temporary files", "Silence of a reader"].map(
      (what) => STATED.get(what).limit,
    ),
  ).toEqual([BACKLOG_LIMITS.waitingBytes, BACKLOG_LIMITS.spilledBytes, STALL_MS / 1000]);
});
