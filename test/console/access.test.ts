import { once } from "node:events";
import { createServer, request } from "node:http";
import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import { put } from "../support/graphs.js";
import { items, newItems } from "../support/workers.js";
import { describeInChromium, eventually, link, serveConfig, sourcesOf, visit } from "./browser.js";

const TOKENS = { reader: "reader-secret", lander: "lander-secret", guest: "guest-secret" };
const rule = (id, actions, scope = {}) => ({ id, allow: { actors: { group: id }, actions, ...scope } });
const POLICY = {
  version: 1,
  groups: { read: ["reader", "lander"], land: ["lander"], visit: ["guest"] },
  protected_branches: ["main"],
  rules: [
    rule("read", ["read"]),
    rule("land", ["branch_merge", "commit_publish"]),
    rule("visit", ["read"], { branch_scope: "protected" }),
  ],
};

describeInChromium("the console's access", () => {
  let server, graph, first;
  const signIn = async ({ page }, token) => {
    await page.getByLabel("Bearer token").fill(token);
    await page.keyboard.press("Enter");
  };
  beforeAll(async () => {
    graph = await newItems();
    first = await put(graph, items("a"));
    await put(graph, items("b"), "merge", { branch: "draft", from: "main" });
    const { g, other } = sourcesOf({ g: graph, other: await newItems() });
    server = await serveConfig(
      {
        sources: { g: { ...g, policy: "./policy.yaml" }, other },
        sinks: {
          out: { source: "g", file: { path: "out" } },
          masked: {
            source: "g",
            mask: ["Item.key"],
            mask_secret: "a secret that is long enough to use",
            file: { path: "masked" },
          },
        },
        server: { tokens_file: "./tokens.json" },
      },
      { files: { "policy.yaml": POLICY, "tokens.json": TOKENS } },
    );
  });
  afterAll(() => server?.stop());

  it("sends its files without a token, under a policy that the browser enforces, and outside the API's document", async () => {
    const answer = await fetch(`${server.url}/console/main.js`);
    expect(await answer.text()).toMatch(/includes Preact[^]*Permission is hereby granted/);
    expect(Object.fromEntries(answer.headers)).toMatchObject({
      "content-security-policy": expect.stringMatching(/^default-src 'none';(?!.*unsafe).*frame-ancestors 'none'/),
      "x-content-type-options": "nosniff",
      "referrer-policy": "no-referrer",
    });
    const again = await fetch(answer.url, { headers: { "If-None-Match": answer.headers.get("etag") } });
    expect(again.status).toBe(304);
    expect(await (await fetch(`${server.url}/openapi.json`)).text()).not.toContain("/console");

    const { page, faults } = await visit(`${server.url}/console`);
    await expect(page.evaluate("document.body.innerHTML = '<b>'")).rejects.toThrow("TrustedHTML");
    await page.evaluate("document.head.append(Object.assign(document.createElement('style'), { textContent: 'p{}' }))");
    await eventually(() => faults).toEqual([
      "a violation of require-trusted-types-for",
      "a violation of style-src-elem",
    ]);
    faults.length = 0;
  });

  it("asks for a token, goes on to the link, keeps the token out of addresses, and forgets it", async () => {
    const shared = link(server, "g", "commit", { id: first });
    const viewer = await visit(shared);
    const { page, sees, shows, press, requests } = viewer;
    await signIn(viewer, "two words");
    await sees("A token is ASCII text without spaces");
    await signIn(viewer, "wrong");
    await sees("The server does not know that token");
    await signIn(viewer, TOKENS.reader);
    await shows(".entity", ["a"]);
    await page.reload();
    await shows(".entity", ["a"]);
    expect(page.url()).toBe(shared);
    expect(requests.filter(({ url }) => url.href.includes("secret"))).toEqual([]);
    const stored = () => page.evaluate("[sessionStorage, localStorage].map(Object.values).concat(document.cookie)");
    expect(await stored()).toEqual([[TOKENS.reader], [], ""]);

    await page.goto(link(server, "nope", "feed"));
    await sees("This server has no such graph");
    await page.getByRole("link", { name: "other" }).click();
    await sees("No changes yet");
    await press("Forget token");
    await shows("main h1", ["This server needs a token"]);
    expect(await stored()).toEqual([[], [], ""]);
  });

  it("shows a token what it may read of a graph whose branches it may not list", async () => {
    const viewer = await visit(link(server, "g", "history"));
    await signIn(viewer, TOKENS.guest);
    await viewer.shows(".entity", ["a"]);
    await viewer.page.goto(link(server, "g", "commit", { id: first }));
    await viewer.shows("main > article .entity", ["a"]);
    await viewer.page.keyboard.press("1");
    await viewer.shows(".state", ["Live"]);
    await viewer.page.getByLabel("Branch").fill("draft");
    await viewer.page.keyboard.press("Enter");
    await viewer.sees('this needs "read" on branch "draft"');
  });

  it("previews a merge for a sink only to a token that may read both branches", async () => {
    const preview = (token, query) =>
      fetch(`${server.url}/graphs/g/sinks/preview?${query}`, { headers: { Authorization: `Bearer ${token}` } });
    expect(await (await preview(TOKENS.reader, "sink=out&merge=draft")).json()).toMatchObject({
      summary: [{ type: "Item", inserted: 1 }],
      changes: [{ id: "b", op: "insert" }],
    });
    expect(await (await preview(TOKENS.reader, "sink=masked&merge=draft")).json()).toMatchObject({
      summary: [{ inserted: 1 }],
      changes: [],
    });
    expect((await preview(TOKENS.guest, "sink=out&merge=draft")).status).toBe(403);
    expect((await preview("wrong", "sink=out&merge=draft")).status).toBe(401);
    expect((await preview(TOKENS.reader, "sink=other&merge=draft")).status).toBe(404);
  });

  it("merges only as far as the viewer's token allows, and in that actor's name", async () => {
    const viewer = await visit(link(server, "g", "review", { source: "draft" }));
    await signIn(viewer, TOKENS.reader);
    await viewer.press("Propose the merge");
    await viewer.sees("Your token does not allow this");
    await viewer.press("Use another token");
    await signIn(viewer, TOKENS.lander);
    await viewer.press("Propose the merge");
    await viewer.press("Drop");
    await viewer.sees('this needs "commit_drop"');
    await viewer.press("Publish to main");
    await viewer.sees("is now on main");
    expect((await graph.commits({})).commits[0].actor_id).toBe("lander");
  });

  it("works behind a proxy that adds a prefix", async () => {
    const strays = [];
    const proxy = createServer((incoming, outgoing) => {
      if (!incoming.url.startsWith("/tools/feed/")) return (strays.push(incoming.url), outgoing.writeHead(404).end());
      const { method, headers } = incoming;
      const onward = request(server.url + incoming.url.slice("/tools/feed".length), { method, headers }, (answer) =>
        answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)),
      );
      incoming.pipe(onward.on("error", () => outgoing.destroy()));
    }).listen(0, "127.0.0.1");
    await once(proxy, "listening");
    onTestFinished(() => proxy.close().closeAllConnections());
    const root = `http://127.0.0.1:${proxy.address().port}/tools/feed`;
    const viewer = await visit(`${root}/console/`);
    await signIn(viewer, TOKENS.reader);
    await viewer.sees('"a"');
    expect([viewer.page.url(), strays]).toEqual([`${root}/console#/g/feed`, []]);
  });
});
