import { afterAll, beforeAll, expect, it, onTestFinished } from "vitest";
import { cleanup } from "../../src/graph/maintain/cleanup.js";
import { freeAddresses } from "../rig/ports.js";
import { put } from "../support/graphs.js";
import { SECRET, startReceiver } from "../support/receiver.js";
import { oneTestIn } from "../support/sample.js";
import { docs, newTable, range } from "../support/tables.js";
import { configured, items, newItems } from "../support/workers.js";
import { api, describeInChromium, eventually, link, serveConfig, sourcesOf, visit } from "./browser.js";

const itOnSample = oneTestIn(2);

describeInChromium("the console's live views", () => {
  let server, graphs, table;
  beforeAll(async () => {
    graphs = { live: await newItems(), busy: await newItems(), swept: await newItems(), held: await newItems() };
    table = await newTable(docs([1]));
    server = await serveConfig({ sources: { ...sourcesOf(graphs), docs: { lancedb: table.db, table: "docs" } } });
  });
  afterAll(() => server?.stop());

  it("shows commits as they land, loses none over a pause, and keeps its filters in the link", async () => {
    const { live } = graphs;
    const { page, shows, sees, press, texts } = await visit(link(server, "live", "feed"));
    await sees("No changes yet");
    await put(live, items("ab"));
    await shows(".entity", ["a", "b"]);
    await page.keyboard.press("p");
    await shows(".state", ["Paused"]);
    await put(live, items("a", 1));
    await put(live, [{ type: "Item", id: "b", op: "delete" }]);
    const colleague = await visit(page.url());
    await colleague.shows(".entity", ["b", "a", "a", "b"]);
    expect(await texts(".entity")).toEqual(["a", "b"]);
    await page.keyboard.press("p");
    await shows(".entity", ["b", "a", "a", "b"]);
    const { blocks } = await api(server, "live", "changes?start=beginning");
    expect(await texts("[data-opens].id")).toEqual(
      blocks.map(({ cause }) => cause.graph_commit_id.slice(-7)).reverse(),
    );

    await press("updates");
    await shows(".change", ["~Item an0 → 12 unchanged"]);
    await colleague.page.goto(page.url());
    await put(live, [...items("a", 2), ...items("c")]);
    for (const showing of [colleague.shows, shows]) await showing(".pairs dd", ["1 → 2", "0 → 1"]);
    await page.keyboard.press("j");
    await page.keyboard.press("Enter");
    await shows("h1 .id", [(await live.commits({})).head_commit_id]);
  });

  itOnSample("holds no connection while its tab is hidden, and then shows each commit once", async () => {
    const { live } = graphs;
    await live.createBranch({ name: "rest" });
    const { page, shows, asked } = await visit(link(server, "live", "feed", { branch: "rest", op: "delete" }));
    const hide = (value) =>
      page.evaluate(`Object.defineProperty(document, "hidden", { value: ${value}, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"))`);
    await eventually(() => asked(/wait=25/).length).toBeGreaterThan(0);
    const earlier = await page.locator(".entity").allTextContents();
    await Promise.all([page.waitForEvent("requestfailed"), hide(true)]);
    const requests = asked(/\/changes/).length;
    await put(live, items("xy"), "merge", { branch: "rest" });
    for (const id of "xy") await put(live, [{ type: "Item", id, op: "delete" }], "merge", { branch: "rest" });
    expect(asked(/\/changes/)).toHaveLength(requests);
    await hide(false);
    await shows(".entity", ["y", "x", ...earlier]);
  });

  itOnSample("steps over a large commit, and keeps a bounded number of rows", async () => {
    const { busy } = graphs;
    const keys = (prefix, length) => Array.from({ length }, (_, at) => `${prefix}${1000 + at}`);
    await put(busy, items(keys("small", 3)));
    await put(busy, items(keys("large", 5000)));
    await put(busy, items(["next"]));
    const { page, shows, sees, asked, texts } = await visit(link(server, "busy", "feed"));
    await shows(".entity", ["next", ...keys("large", 20), ...keys("small", 3)]);
    await shows(".more a", ["See all of this commit’s changes"]);
    expect(asked(/\/changes\?.*wait=0/)).toHaveLength(3);

    for (let round = 0; round < 20; round++) await put(busy, items(keys(`r${round}-`, 19)));
    await sees("r19-1000");
    expect(await texts(".entity")).toEqual([...Array(15).keys()].flatMap((back) => keys(`r${19 - back}-`, 19)));
    expect(await page.locator(".more").count()).toBe(0);
  });

  itOnSample(
    "opens on the commits that a cleanup has left, without asking for a gap, and passes one that comes in a pause",
    async () => {
      const { swept } = graphs;
      const sweep = async (keep) => {
        for (let pass = 0; pass < 2; pass++) await cleanup(swept.store, { keep, graceMs: 0, confirm: true });
      };
      for (const n of range(100)) await put(swept, items([`k${n}`]));
      await sweep(10);
      const { page, shows, sees } = await visit(link(server, "swept", "feed"));
      await shows(".state, .entity", ["Live", ...range(9).map((back) => `k${99 - back}`)]);
      await page.keyboard.press("2");
      await shows(".log li:nth-child(n+9):nth-child(-n+11) .brief", ["+ Item k91", "cleaned up", "cleaned up"]);
      expect(await (await fetch(`${server.url}/metrics`)).text()).not.toContain('status="410"');

      await page.keyboard.press("1");
      await shows(".state", ["Live"]);
      await page.keyboard.press("p");
      await shows(".state", ["Paused"]);
      for (const n of range(30, 100)) await put(swept, items([`k${n}`]));
      await sweep(2);
      await page.keyboard.press("p");
      await sees("Some commits could not be read, and were skipped");
      await shows(".state, article:nth-of-type(-n+2) .entity", ["Live", "k129", "k99"]);
    },
  );

  itOnSample("names the versions of a table that a repeated key makes unreadable, and shows the others", async () => {
    await table.add(docs([1], "again"));
    await table.owner.delete("text = 'again'");
    await table.add(docs([2]));
    const { shows, texts } = await visit(link(server, "docs", "feed"));
    await shows(".state, .entity", ["Live", "2", "1"]);
    expect(await texts("article:has(.more .warn) header .id")).toContain("v2");
    await table.add(docs([3]));
    await shows(".entity", ["3", "2", "1"]);
  });

  itOnSample(
    "holds a pause through a change of filters, and says how many commits it left out afterwards",
    async () => {
      const { held } = graphs;
      await put(held, [...items("a", 1), ...items("b", 5)]);
      const { page, shows, press, sees } = await visit(link(server, "held", "feed"));
      await shows(".state, .entity", ["Live", "a", "b"]);
      await press("Pause");
      for (const round of range(22))
        await put(
          held,
          items(
            range(20).map((at) => `r${round}-${at}`),
            9,
          ),
        );
      await page.getByLabel("Where").fill("n > 2");
      await page.keyboard.press("Enter");
      await shows(".state, .entity", ["Paused", "b"]);
      await press("Resume");
      await sees("it has left out 9 older commits");
      await shows(".state", ["Live"]);
      expect(await page.locator("article").count()).toBe(22 + 1 - 9);
    },
  );

  itOnSample("stops where its branch was made again, and goes on from the head when told to", async () => {
    const { live } = graphs;
    await put(live, items(["old"]), "merge", { branch: "a/b", from: "main" });
    const { page, shows, sees, press } = await visit(link(server, "live", "feed", { branch: "a/b" }));
    await sees('"old"');
    await page.keyboard.press("p");
    await shows(".state", ["Paused"]);
    await live.deleteBranch("a/b");
    await live.createBranch({ name: "a/b" });
    await page.keyboard.press("p");
    await sees("This position no longer fits");
    await press("Skip to the newest commit");
    await shows(".state", ["Live"]);
    await put(live, items(["new"]), "merge", { branch: "a/b" });
    await shows(".entity", ["new"]);
  });

  itOnSample("waits out a server that goes away, and misses nothing", async () => {
    const graph = await newItems();
    const [bind] = await freeAddresses(1);
    const start = () => serveConfig({ sources: sourcesOf({ g: graph }) }, { args: ["--bind", bind] });
    const first = await start();
    const feed = await visit(link(first, "g", "feed"));
    const other = await visit(link(first, "g", "sinks"));
    await Promise.all([feed.shows(".state", ["Live"]), other.sees("No sinks")]);
    await first.stop();
    await other.page.keyboard.press("2");
    await Promise.all([feed.shows(".state", ["Not answering"]), other.sees("The server is not answering")]);
    await put(graph, items("z"));
    await start();
    await Promise.all([feed.shows(".entity", ["z"]), other.shows(".entity", ["z"])]);
    await feed.shows(".state, [role=alert]", ["Live"]);
  });

  itOnSample("shows a sink's state, its last error, and its lag from before the page was opened", async () => {
    const graph = await newItems();
    let status = 204;
    const receiver = await startReceiver(() => status);
    onTestFinished(receiver.stop);
    const worker = configured(
      graph,
      { hook: { start: "now", webhook: { url: receiver.url, secret: SECRET } } },
      { server: { unauthenticated: true } },
    );
    await worker.once();
    for (const key of "abc") await put(graph, items(key));
    const served = await worker.launch("serve");
    const sink = async (query = "?lag_history=true") => (await api(served, "g", `sinks${query}`)).sinks[0];
    await eventually(async () => (await sink()).lag_history.length).toBeGreaterThan(1);
    expect(await sink("")).not.toHaveProperty("lag_history");

    status = 503;
    await worker.launch("worker");
    await eventually(async () => (await sink()).state).toBe("retrying");
    const { page, shows, sees } = await visit(link(served, "g", "sinks"));
    await sees(/^3 commits, /);
    await shows(".state", ["retrying"]);
    await shows(".trouble .said", [(await sink()).last_error.message]);
    status = 204;
    await sees("caught up");
    await shows(".state", ["streaming"]);

    const late = await visit(page.url());
    const chart = late.page.getByRole("img", { name: /^Commits behind: at most 3 / });
    expect(await chart.locator(".line").getAttribute("d")).toMatch(/^M[\d.]+ 0\.0.*600\.0 100\.0h0$/);
  });
});
