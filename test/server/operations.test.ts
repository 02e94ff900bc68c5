import { once } from "node:events";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Compile } from "typebox/compile";
import { expect, test } from "vitest";
import { VERSION } from "../../src/process/version.js";
import { serve, start } from "../support/command.js";
import { tempFolder } from "../support/folders.js";
import { jsonl, reopen } from "../support/graphs.js";
import { linesOf } from "../support/replay.js";
import { item, json, ndjson, newShop, rawConnection, SCHEMA, served } from "./shop.js";

test("a server whose graph is gone is alive but not ready", async () => {
  const { graph, path } = await newShop();
  const { ask } = await served(graph);
  expect((await ask("/readyz")).body).toEqual({ ready: true, status: "ready" });
  rmSync(path, { recursive: true });
  const { status, headers, body, text } = await ask("/readyz");
  expect([status, headers.get("retry-after"), body.disposition?.action, body.ready]).toEqual([
    503,
    "1",
    "retry",
    false,
  ]);
  expect(text).not.toContain(path);
  expect((await ask("/healthz")).body).toEqual({
    status: "ok",
    version: VERSION,
    internal_schema_version: expect.any(Number),
  });
});

test("metrics count requests by route, so that ids and typos add no series", async () => {
  const { graph, commits } = await newShop();
  const { ask } = await served(graph);
  for (const path of [`commits/${commits[0]}`, `commits/${commits[1]}`, "/typo"]) await ask(path);
  const { text } = await ask("/metrics");
  expect(text).toContain(
    'graphfeed_http_request_duration_seconds_count{method="GET",route="/graphs/:graph_id/commits/:commit_id",status="200"} 2',
  );
  expect(text).not.toMatch(new RegExp(`typo|${commits[0]}`));
});

/** Makes a key that the document does not mention a failure too. */
function closed(schema) {
  if (typeof schema !== "object" || schema === null) return schema;
  if (Array.isArray(schema)) return schema.map(closed);
  const inner = Object.fromEntries(Object.entries(schema).map(([key, value]) => [key, closed(value)]));
  return schema.type === "object" ? { additionalProperties: false, ...inner } : inner;
}

test("every JSON answer fits the OpenAPI document", async () => {
  const { graph, commits } = await newShop();
  const { ask } = await served(graph);
  const { openapi, paths } = (await ask("/openapi.json")).body;
  expect(openapi).toBe("3.1.0");
  const data = jsonl([item("c")]);
  const calls = [
    ["/healthz"],
    ["/readyz"],
    ["/graphs"],
    ["/graphs/discovery"],
    ["changes?start=beginning"],
    ["changes?start=beginning&limit=1"],
    ["changes?limit=9000"],
    ["changes?start=beginning&types=true&cursors=true&wait=1"],
    ["changes/stream?cursor=x"],
    ["sinks"],
    ["sinks/preview?sink=none&merge=main"],
    ["commits"],
    ["commits?limit=1"],
    ["commits/{commit_id}"],
    ["commits/{commit_id}/changes?limit=1"],
    [`diff?from=main&to=${commits[0]}&changed=true&limit=1`],
    ["branches", json({ name: "draft", from_commit: commits[0] })],
    ["branches"],
    ["branches/diff?source=main&target=draft"],
    ["branches/diff?source=main&target=draft&summary=true"],
    ["branches/merge-base?source=draft"],
    ["branches/merge", json({ source: "main", target: "draft", dry_run: true, summary: true })],
    ["branches/merge", json({ source: "main", target: "draft", delete_branch: true })],
    ["branches/{name}", { method: "DELETE" }],
    ["query", json({ query: "branch list" })],
    ["read", json({ query_source: `branch diff main to "${commits[0]}"` })],
    ["mutate", json({ query: "branch create other" })],
    ["change", json({ query: "branch delete other" })],
    ["mutate/if-graph-commit", json({ query: "branch list" })],
    ["commits/{commit_id}/publish", { method: "POST" }],
    ["commits/{commit_id}", { method: "DELETE" }],
    ["snapshot"],
    ["schema"],
    ["schema/plan", json({ schema_source: "node Item { sku: String @key }" })],
    ["schema/apply", json({ schema_source: `${SCHEMA} node More { n: I32 }` })],
    ["load", json({ data })],
    ["ingest", json({ data: "" })],
    ["load/ndjson", ndjson(data)],
    ["export", json({ branch: "none" })],
    ["changes/baseline", json({ branch: "none" })],
  ];
  const unseen = new Set(Object.keys(paths));
  for (const [path, init] of calls) {
    const { status, body } = await ask(path.replace("{commit_id}", commits[0]).replace("{name}", "draft"), init);
    const route = (path.startsWith("/") ? path : `/graphs/{graph_id}/${path}`).split("?")[0];
    const { responses } = paths[route][init?.method.toLowerCase() ?? "get"];
    const { schema } = responses[status === 200 ? 200 : "default"].content["application/json"];
    expect(schema.required, path).toBeDefined();
    expect([...Compile(closed(schema)).Errors(body)], path).toEqual([]);
    unseen.delete(route);
  }
  expect([...unseen].sort()).toEqual(["/metrics", "/openapi.json"]);
});

test("SIGTERM lets a load in flight finish, refuses new connections and exits 0", async () => {
  const { path } = await newShop();
  const server = await serve(["--store", path, "--graph", "shop", "--unauthenticated"]);
  const data = jsonl([item("late")]);
  const { socket, answer } = rawConnection(server.url);
  socket.write(
    `POST /graphs/shop/load/ndjson HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/x-ndjson\r\nContent-Length: ${data.length}\r\nExpect: 100-continue\r\n\r\n`,
  );
  await once(socket, "data");
  const ended = server.stop();
  await server.printed("stderr", /"stopping"/);
  await expect
    .poll(() =>
      fetch(`${server.url}/healthz`).then(
        () => "open",
        () => "closed",
      ),
    )
    .toBe("closed");
  socket.write(data);

  expect(await answer).toContain("HTTP/1.1 200 OK");
  const { code, stdout, stderr } = await ended;
  expect([code, stdout]).toEqual([0, `OMNIGRAPH_LISTEN_ADDR=${new URL(server.url).host}\n`]);
  expect(linesOf(stderr).map((line) => JSON.parse(line))).toContainEqual(
    expect.objectContaining({ level: "info", method: "POST", path: "/graphs/shop/load/ndjson", status: 200 }),
  );
  expect((await (await reopen(path)).commits({})).commits).toHaveLength(5);
});

test("a stopped sink shows in the metrics and the exit code, and leaves the server serving", async () => {
  const config = join(tempFolder(), "f.yaml");
  // The mistyped type stops the sink before it connects.
  writeFileSync(
    config,
    `sources:\n  shop: { store: ${(await newShop()).path} }\nsinks:\n  out: { source: shop, type: [Itme], kafka: { brokers: ["127.0.0.1:0"] } }\n`,
  );
  expect(await start(["worker", "--config", config]).ended).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("sink out stopped"),
  });
  const server = await serve(["--config", config, "--worker", "--unauthenticated"]);
  await server.printed("stderr", /the sink has stopped/);
  expect(await (await fetch(`${server.url}/metrics`)).text()).toContain('graphfeed_sink_stopped{sink="out"} 1');
  expect((await fetch(`${server.url}/graphs/shop/changes`)).status).toBe(200);
  expect((await server.stop()).code).toBe(1);
});

test("a configuration serves each of its sources, with its tokens file", async () => {
  const [folder, one, two] = [tempFolder(), await newShop(), await newShop()];
  writeFileSync(join(folder, "tokens.json"), '{"ines":"secret"}');
  writeFileSync(
    join(folder, "f.yaml"),
    `sources:\n  two: { store: ${two.path} }\n  one: { store: ${one.path} }\nserver: { tokens_file: tokens.json }\n`,
  );
  const { url, stop } = await serve(["--config", join(folder, "f.yaml")]);
  const get = async (path) =>
    (await fetch(`${url}/graphs/${path}`, { headers: { Authorization: "Bearer secret" } })).json();
  expect((await get("discovery")).graphs.map(({ graph_id }) => graph_id)).toEqual(["one", "two"]);
  expect((await get("two/commits")).head_commit_id).toBe(two.commits[2]);
  expect((await get(`two/changes?cursor=${(await get("one/changes")).cursor}`)).error).toMatch(
    /^change cursor rejected:/,
  );
  await stop();
});
