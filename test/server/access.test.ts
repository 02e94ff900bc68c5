import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeAll, beforeEach, describe, expect, test, vi } from "vitest";
import { readAccess } from "../../src/server/access.js";
import { graphfeed, serve } from "../support/command.js";
import { tempFolder } from "../support/folders.js";
import { refusal } from "../support/graphs.js";
import { json, ndjson, newShop, served } from "./shop.js";

const bearer = (token: string, more = {}) => ({ headers: { Authorization: `Bearer ${token}`, ...more } });

function tokensFile(content: string | Buffer) {
  const path = join(tempFolder(), "tokens.json");
  writeFileSync(path, content);
  return path;
}

let shop, server;
beforeAll(async () => {
  shop = await newShop();
  server = await served(shop.graph, { ines: "secret-1", tomás: "secret-2" });
});

describe("with tokens", () => {
  test.each([{}, bearer("secret-3"), bearer(""), { headers: { Authorization: "Basic secret-1" } }])(
    "%j is a 401, before anything else is checked",
    async (init) => {
      for (const path of ["changes?limit=x", "/graphs/other/changes", "/graphs/discovery", "/graphs"]) {
        const { status, body, headers } = await server.ask(path, {
          headers: { ...init.headers, "Omnigraph-Http-Api": "0.1" },
        });
        expect([status, body.code, headers.get("www-authenticate")]).toEqual([401, "unauthorized", "Bearer"]);
      }
    },
  );

  test("every graph route in the OpenAPI document needs one, and no probe does", async () => {
    for (const [path, methods] of Object.entries((await server.ask("/openapi.json")).body.paths)) {
      const [method] = Object.keys(methods);
      const { status } = await server.ask(path.replace(/\{\w+\}/g, "shop"), { method });
      expect(status, path).toBe(path.startsWith("/graphs") ? 401 : 200);
    }
  });

  test("a token reads", async () => {
    const [id] = shop.commits;
    for (const path of [
      "changes",
      "commits",
      `commits/${id}`,
      `commits/${id}/changes`,
      "snapshot",
      "schema",
      "/graphs/discovery",
    ])
      expect((await server.ask(path, bearer("secret-1"))).status, path).toBe(200);
  });

  test("a token neither loads, exports nor takes a baseline", async () => {
    const { headers } = bearer("secret-1");
    const calls = [
      ["load", json({ data: "" }, headers)],
      ["ingest", json({ data: "" }, headers)],
      ["load/ndjson", ndjson(Buffer.alloc(20e6, "\n"), headers)],
      ["export", json({}, headers)],
      ["changes/baseline", json({}, headers)],
      ["/graphs", { headers }],
    ];
    for (const [path, init] of calls)
      expect(await server.ask(path, init), path).toMatchObject({
        status: 403,
        body: { code: "forbidden", disposition: { action: "refresh" } },
      });
  });

  test("If-Actor holds only for the token's own actor", async () => {
    const asserting = (token, actor) =>
      server.ask("schema", bearer(token, { "Omnigraph-If-Actor": Buffer.from(actor).toString("latin1") }));
    expect((await asserting("secret-2", "tomás")).status).toBe(200);
    expect(await asserting("secret-2", "ines")).toMatchObject({ status: 412, body: { code: "actor_mismatch" } });
  });
});

describe("tokens", () => {
  beforeEach(() => {
    for (const name of Object.keys(process.env)) if (/^(GRAPHFEED|OMNIGRAPH)_/.test(name)) vi.stubEnv(name, undefined);
  });
  afterEach(() => vi.unstubAllEnvs());
  const actorOf = async (token: string, file?: string) =>
    (await readAccess(file, false)).authenticate(`bearer ${token}`);

  test.each(["OMNIGRAPH", "GRAPHFEED"])(
    "come from the configured file, else %s's JSON, file or single token",
    async (prefix) => {
      vi.stubEnv(`${prefix}_SERVER_BEARER_TOKEN`, "t\n");
      expect(await actorOf("t")).toBe("default");
      vi.stubEnv(`${prefix}_SERVER_BEARER_TOKENS_FILE`, tokensFile('\uFEFF{\r\n"from-file": "t"}\r\n'));
      expect(await actorOf("t")).toBe("from-file");
      vi.stubEnv(`${prefix}_SERVER_BEARER_TOKENS_JSON`, '{"from-json":"t"}');
      expect(await actorOf("t")).toBe("from-json");
      expect(await actorOf("t", tokensFile(Buffer.from('\uFEFF{"configured":"t"}', "utf16le")))).toBe("configured");
    },
  );

  test("named GRAPHFEED_ win over those named OMNIGRAPH_, and over --unauthenticated", async () => {
    vi.stubEnv("OMNIGRAPH_SERVER_BEARER_TOKEN", "old");
    vi.stubEnv("GRAPHFEED_SERVER_BEARER_TOKEN", "new");
    expect(await actorOf("new")).toBe("default");
    expect((await refusal(actorOf("old"))).code).toBe("unauthorized");
    expect((await readAccess(undefined, true)).open).toBe(false);
  });

  test("may be absent only when that is asked for", async () => {
    vi.stubEnv("OMNIGRAPH_UNAUTHENTICATED", "1");
    expect((await readAccess(undefined, false)).open).toBe(true);
    vi.stubEnv("GRAPHFEED_UNAUTHENTICATED", "0");
    expect((await refusal(readAccess(undefined, false))).message).toMatch(/--unauthenticated/);
  });

  test.each([
    "",
    "{}",
    '["hunter2"]',
    '{"a": hunter2}',
    '{"a":"hunter2","b":"hunter2"}',
    '{"a":"hunter2","a":"x"}',
    '{"a":"hunter2 x"}',
    '{"a":""}',
    '{" ":"hunter2"}',
  ])("in a file holding %j are refused without being shown, and never mean an open server", async (content) => {
    const path = tokensFile(content);
    const { message } = await refusal(readAccess(path, true));
    expect(message).toContain(path);
    expect(message).not.toContain("hunter2");
  });
});

describe("graphfeed serve", () => {
  test("does not start without tokens", async () => {
    expect(await graphfeed(["serve", "--store", shop.path, "--graph", "shop", "--bind", "127.0.0.1:0"])).toMatchObject({
      code: 1,
      stdout: "",
      stderr: expect.stringContaining("--unauthenticated"),
    });
  });

  test("shows no token in its logs, answers or metrics", async () => {
    const env = { OMNIGRAPH_SERVER_BEARER_TOKEN: "hunter2", GRAPHFEED_LOG_LEVEL: "debug" };
    const { url, stop } = await serve(["--store", shop.path, "--graph", "shop"], { env });
    let answers = "";
    for (const path of [
      "graphs/shop/changes",
      "graphs/shop/changes?token=hunter2",
      "graphs/%zz?token=hunter2",
      "nowhere?token=hunter2",
      "metrics",
    ])
      for (const token of ["hunter2", "hunter22"])
        answers += await (await fetch(`${url}/${path}`, bearer(token))).text();
    const { stdout, stderr } = await stop();
    expect(stderr).toContain('"status":401');
    expect(answers + stdout + stderr).not.toContain("hunter2");
  });
});
