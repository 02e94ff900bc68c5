import { beforeAll, describe, expect, test } from "vitest";
import { jsonl } from "../support/graphs.js";
import { soon } from "../support/workers.js";
import { item, json, ndjson, newShop, rawConnection, served } from "./shop.js";

let shop, server;
beforeAll(async () => {
  shop = await newShop();
  server = await served(shop.graph);
});

describe("the version header", () => {
  const request = (line: string, ...headers: string[]) =>
    [`${line} HTTP/1.1`, "Host: localhost", "Connection: close", ...headers, "", ""].join("\r\n");

  test.each([
    ["a success", 200, request("GET /graphs/shop/changes")],
    ["a HEAD of the probe", 200, request("HEAD /healthz")],
    ["a HEAD that fails", 404, request("HEAD /graphs/other/changes")],
    ["metrics", 200, request("GET /metrics")],
    ["a stream", 200, request("POST /graphs/shop/export")],
    ["a bad parameter", 400, request("GET /graphs/shop/changes?limit=x")],
    ["an unknown route", 404, request("GET /nowhere")],
    ["a wrong method", 405, request("PUT /graphs/shop/changes")],
    [
      "a body that is too large",
      413,
      request("POST /graphs/shop/export", "Content-Type: application/json", "Content-Length: 2000000") +
        " ".repeat(2e6),
    ],
    ["a malformed URL", 400, request("GET /graphs/shop/commits/%zz")],
    ["an overlong path", 400, request(`GET /graphs/shop/commits/${"a".repeat(5000)}`)],
    ["overlong headers", 400, request("GET /healthz", `X-Padding: ${"a".repeat(20_000)}`)],
    ["an unknown expectation", 200, request("GET /healthz", "Expect: wonders")],
    ["a request without Host", 400, "GET /healthz HTTP/1.1\r\nConnection: close\r\n\r\n"],
    ["HTTP/1.0", 200, "GET /healthz HTTP/1.0\r\n\r\n"],
    ["bytes that are not HTTP", 400, "hello\r\n\r\n"],
  ])("comes exactly once with %s", async (_name, status, bytes) => {
    const { socket, answer } = rawConnection(server.url);
    socket.write(bytes);
    const [head, body] = (await answer).split("\r\n\r\n");
    expect(head).toMatch(`HTTP/1.1 ${status} `);
    expect(head.match(/^omnigraph-http-api:.*$/gim)).toEqual(["Omnigraph-Http-Api: 0.14"]);
    if (status >= 400 && !bytes.startsWith("HEAD"))
      expect(JSON.parse(body).disposition).toEqual({ effects: "none", action: "fix" });
  });

  test("may be left out of a request, but not differ", async () => {
    const sending = (version) => ({ headers: { "Omnigraph-Http-Api": version } });
    expect((await server.ask("schema", sending("0.14"))).status).toBe(200);
    expect((await server.ask("/healthz", sending("0.15"))).status).toBe(200);
    expect(await server.ask("/graphs/other/schema", sending("0.15"))).toMatchObject({
      status: 400,
      body: { code: "api_contract_mismatch" },
    });
  });
});

describe("a refusal", () => {
  test.each([
    ["changes?colour=red", /unknown key "colour"; known here: branch/],
    ["changes?limit=1&limit=2", /"limit" may be given once/],
    ["changes?branch=main&branch=main", /"branch" may be given once/],
    ["changes?limit=0", /limit must be a whole number from 1/],
    ["changes?limit=-1", /limit must be a whole number from 1/],
    ["changes?limit=1.5", /limit must be a whole number/],
    ["changes?kind=vertex", /must be one of node, edge/],
    ["changes?op=upsert", /must be one of insert, update, delete/],
    ["changes?start=yesterday", /start must be/],
    ["changes?start=now&cursor=x", /at most one/],
    ["changes?cursor=x", /^change cursor rejected:/, { reason: "cursor_rejected", remedy: { action: "baseline" } }],
    ["changes?start=after:nothing", /^change cursor rejected:/, { reason: "not_on_branch" }],
    ["changes?branch=%20main", /not a branch name/],
    ["commits?limit=1001", /from 1 to 1000/],
    ["schema?colour=red", /unknown key "colour"/],
  ])("of GET %s is a 400 that names the cause", async (path, cause, details = {}) => {
    const { status, body } = await server.ask(path);
    expect([status, body]).toEqual([
      400,
      {
        error: expect.stringMatching(cause),
        code: "bad_request",
        disposition: { effects: "none", action: "fix" },
        ...details,
      },
    ]);
  });

  test.each([
    ["cut-off JSON", "export", { ...json({}), body: "{" }, /not valid JSON/],
    ["Latin-1", "load", { ...json({}), body: Buffer.from('{"data":"é"}', "latin1") }, /not valid UTF-8/],
    ["a list for a body", "export", json([]), /must be an object/],
    ["a mistyped key", "export", json({ types: ["Item"] }), /unknown key "types"/],
    ["a branch in the query, not the body", "export?branch=draft", json({}), /unknown key "branch"/],
    ["an unknown type", "export", json({ type_names: ["Nope"] }), /no type "Nope"/],
    ["a load without data", "load", json({}), /data is required/],
    ["an unknown mode", "load/ndjson?mode=smash", ndjson(""), /mode must be/],
  ])("of %s is a 400 that names the cause", async (_name, path, init, cause) => {
    expect(await server.ask(path, init)).toMatchObject({ status: 400, body: { error: expect.stringMatching(cause) } });
  });

  test.each([
    "/nowhere",
    "/graphs/other/changes",
    "changes?branch=draft",
    "commits/nothing",
    "commits/nothing/changes",
  ])("of GET %s is a 404", async (path) =>
    expect(await server.ask(path)).toMatchObject({ status: 404, body: { code: "not_found" } }),
  );

  test("of a method lists the right ones", async () => {
    const { status, body, headers } = await server.ask("export");
    expect([status, body.code, headers.get("allow")]).toEqual([405, "method_not_allowed", "POST"]);
  });

  test.each([
    ["load", "application/x-ndjson", "application/json"],
    ["export", "text/plain", "application/json"],
    ["load/ndjson", "application/json", "application/x-ndjson"],
  ])("of %s as %s is a 415 that names the right type", async (path, sent, wanted) => {
    expect(await server.ask(path, json({}, { "Content-Type": sent }))).toMatchObject({
      status: 415,
      body: { code: "unsupported_media_type", error: expect.stringContaining(wanted) },
    });
  });

  test("of a page above 8192 changes is a 413 with the limit", async () => {
    expect((await server.ask("changes?limit=8192")).status).toBe(200);
    for (const path of ["changes", `commits/${shop.commits[0]}/changes`]) {
      expect(await server.ask(`${path}?limit=8193`)).toMatchObject({
        status: 413,
        body: {
          code: "payload_too_large",
          resource_limit: { resource: "commit_changes_page_changes", limit: 8192, actual: 8193 },
        },
      });
    }
  });

  test.each([
    ["export", 1 << 20, json],
    ["load", 32 << 20, json],
    ["load/ndjson", 32 << 20, ndjson],
  ])("of a body for %s above %i bytes is a 413 that reaches the sender", async (path, limit, kind) => {
    for (const actual of [limit + 1, limit + (8 << 20)]) {
      expect(await server.ask(path, { ...kind(""), body: Buffer.alloc(actual, " ") })).toMatchObject({
        status: 413,
        body: { resource_limit: { resource: "request_body_bytes", limit, actual } },
      });
    }
  });

  test.each([
    ["export", 413],
    ["load/ndjson", 415],
    ["nowhere", 404],
  ])("of a body for %s waits for a sender that reads nothing until it has sent it all", async (path, status) => {
    const { socket, answer } = rawConnection(server.url);
    const body = Buffer.alloc(20e6, " ");
    socket
      .pause()
      .write(
        `POST /graphs/shop/${path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Type: application/json\r\nContent-Length: ${body.length}\r\n\r\n`,
      );
    socket.write(body, () => socket.resume());
    expect(await answer).toMatch(`HTTP/1.1 ${status} `);
  });

  test("of the first commit's changes, or of a taken key, is a 409 with its details", async () => {
    const first = (await server.ask(`commits/${shop.commits[0]}`)).body.parent_commit_id;
    expect(await server.ask(`commits/${first}/changes`)).toMatchObject({
      status: 409,
      body: {
        code: "conflict",
        disposition: { action: "refresh" },
        change_diff_refusal: { reason: "parentless_commit", graph_commit_id: first },
      },
    });
    expect(await server.ask("load/ndjson?mode=append", ndjson(jsonl([item("a")])))).toMatchObject({
      status: 409,
      body: { key_conflict: { entity_kind: "node", type_name: "Item", entity_id: "a" } },
    });
  });

  test("for an unexpected cause is a 500 that leaves the cause to the log", async () => {
    const { graph } = await newShop();
    const { ask, logs } = await served({
      for: () => ({ schema: () => Promise.reject(new Error(`EIO at ${graph.uri}`)) }),
    });
    const { status, body, text } = await ask("schema");
    expect([status, body.code]).toEqual([500, "internal"]);
    expect(text).not.toContain(graph.uri);
    await soon(() =>
      expect(logs.find(({ err }) => err?.message.includes("EIO")).reqId).toBe(/req-\w+/.exec(body.error)[0]),
    );
  });
});

test("null options, a BOM, a charset, `set` and an empty body are accepted", async () => {
  const { text } = await server.ask("export", json({}));
  expect((await server.ask("export", json({ branch: null, type_names: null }))).text).toBe(text);
  expect(
    (
      await server.ask("export", {
        ...json({}, { "Content-Type": "application/json; charset=utf-8" }),
        body: "\uFEFF{}",
      })
    ).text,
  ).toBe(text);
  expect((await server.ask("export", { method: "POST" })).text).toBe(text);
  expect((await server.ask("changes?set=a%3Db&set=c")).status).toBe(200);
});
