import { afterAll, beforeAll, expect, it } from "vitest";
import { newGraph, put } from "../support/graphs.js";
import { oneTestIn } from "../support/sample.js";
import { newTable } from "../support/tables.js";
import { api, describeInChromium, eventually, link, serveConfig, sourcesOf, visit } from "./browser.js";

const itOnSample = oneTestIn(2);

const SCHEMA = `node Item { key: String @key  n: I64?  f: F64?  text: String?  constructor: String?  vec: Vector(3)? }
edge Near: Item -> Item { }`;
const MARKUP = `<img src=x onerror="document.title='run'"><script>document.title='run'</script>`;
const item = (key, data = {}) => ({ type: "Item", data: { key, ...data } });
const keyAt = (index) => `k${String(index).padStart(5, "0")}`;
const many = (count, data) => Array.from({ length: count }, (_, index) => item(keyAt(index), data(index)));

describeInChromium("the console's diffs", () => {
  let server, graph, table, renaming, moving;
  const commits = {};
  const commit = (name, params) => visit(link(server, "g", "commit", { id: commits[name], ...params }));
  beforeAll(async () => {
    graph = await newGraph(SCHEMA);
    const long = "x".repeat(10_000);
    await put(graph, [
      '{"type":"Item","data":{"key":"a","n":9007199254740992,"f":0.0,"constructor":"null"}}',
      item("long", { text: `${long}before` }),
    ]);
    commits.exact = await put(graph, [
      '{"type":"Item","data":{"key":"a","n":9007199254740993,"f":-0.0,"text":""}}',
      item("long", { text: `${long}after` }),
    ]);
    commits.odd = await put(graph.as(MARKUP), [
      item(MARKUP, { text: MARKUP }),
      item(" \u202eevil\n", { text: 'a\u0000\tb\u200b\\n"\u00a0' }),
      item(long),
      { edge: "Near", id: "e", from: "a", to: MARKUP },
    ]);
    await put(
      graph,
      many(20_000, () => ({ n: 0, vec: [0, 0, 0] })),
    );
    commits.large = await put(
      graph,
      many(20_001, (n) => ({ n: n + 1, vec: [n, 0.1, -1] })),
    );
    await graph.createBranch({ name: "team/next" });
    const schema_source = SCHEMA.replace("text: String?", 'body: String? @rename_from("text")  extra: I32?');
    await graph.applySchema({ schema_source, branch: "team/next" });
    const renamed = item(MARKUP, { body: "plain", extra: 7 });
    await put(graph, [renamed], "merge", { branch: "team/next" });

    renaming = await newGraph("node Item { key: String @key  old: I32? }");
    await put(
      renaming,
      many(51, () => ({ old: 1 })),
    );
    await renaming.createBranch({ name: "next" });
    const newName = 'node Item { key: String @key  fresh: I32? @rename_from("old") }';
    await renaming.applySchema({ schema_source: newName, branch: "next" });
    await put(
      renaming,
      many(51, () => ({ fresh: 2 })),
      "merge",
      { branch: "next" },
    );

    moving = await newGraph("node Item { key: String @key  n: I32?  text: String? }  node Tag { key: String @key }");
    await put(
      moving,
      many(60, () => ({ n: 0, text: "old" })),
    );
    commits.views = await put(moving, [
      ...many(60, (n) => ({ n: n + 1, text: n < 6 ? "new" : "old" })),
      { type: "Tag", data: { key: "t" } },
    ]);
    const dropped = await newTable([{ id: 1, text: "one" }, { id: 2, text: "two" }, { id: 3 }]);
    await dropped.owner.dropColumns(["text"]);

    table = await newTable(Array.from({ length: 60 }, (_, id) => ({ id: 100 + id, text: "one" })));
    await table.owner.addColumns([{ name: "__proto__", valueSql: "CAST('NaN' AS DOUBLE)" }]);
    const swept = await newTable([{ id: 1, text: "one" }]);
    await swept.add([{ id: 2, text: "two" }]);
    await swept.cleanUp();
    const tables = {
      dropped: { lancedb: dropped.db, table: "docs" },
      docs: { lancedb: table.db, table: "docs" },
      swept: { lancedb: swept.db, table: "docs" },
    };
    server = await serveConfig({ sources: { ...sourcesOf({ g: graph, renaming, moving }), ...tables } });
  });
  afterAll(() => server?.stop());

  it("shows each changed property exactly, and a long one where it differs", async () => {
    const { page, shows, texts, press } = await commit("exact");
    await shows(".change:first-child .pairs > div", [
      "n9007199254740992 → 9007199254740993",
      "f0.0 → -0.0",
      'textnull → ""',
      'constructor"null" → null',
    ]);
    await press("2 unchanged");
    await shows(".change:first-child dt", ["key", "n", "f", "text", "constructor", "vec"]);
    const lead = `…${"x".repeat(24)}`;
    expect(await texts(".change:last-child :is(del, ins)")).toEqual([
      `${lead}before"10,006 characters`,
      `${lead}after"10,005 characters`,
    ]);
    await page.locator("ins button").click();
    await shows(".change:last-child ins", [`"${"x".repeat(10_000)}after"fold`]);
  });

  it("shows markup as text, and characters that draw nothing as escapes", async () => {
    const { page, shows, texts } = await commit("odd");
    await shows(".entity", [String.raw`" \u202eevil\n"`, MARKUP, `${"x".repeat(140)}…show more`, "e"]);
    expect(await texts(".value.string")).toEqual(
      expect.arrayContaining([String.raw`"a\u0000\tb\u200b\\n\"\u00a0"`, JSON.stringify(MARKUP)]),
    );
    expect(await texts(".ends")).toEqual([`a → ${MARKUP}`]);
    expect((await texts(".facts"))[0]).toContain(`by ${MARKUP}`);
    expect(await page.locator("main :is(img, script)").count()).toBe(0);
    expect(await page.title()).toBe("commit · g · graphfeed");
  });

  itOnSample("shows a large commit's rows before its counts come, and pages it at a flat cost", async () => {
    const { page, shows, press, asked, nodes, sees } = await visit(link(server, "g", "sinks"));
    let release;
    const released = new Promise((resolve) => (release = resolve));
    await page.route(/summary=true/, (route) => released.then(() => route.continue()));
    await page.goto(link(server, "g", "commit", { id: commits.large }));
    const rows = (first) => Array.from({ length: 50 }, (_, at) => keyAt(first + at));
    await shows(".entity", rows(0));
    await sees("Counting…");
    release();
    await shows(".counts li", ["Item +1 ~20,000"]);

    const size = await nodes();
    expect(size).toBeLessThan(2000);
    for (const first of [50, 100, 150]) {
      await page.keyboard.press("]");
      await shows(".entity", rows(first));
    }
    expect(await nodes()).toBe(size);
    expect(asked(/\/changes\?.*vectors=digest.*limit=50/)).toHaveLength(4);
    expect([asked(/\/changes\?/).length, asked(/\/diff/).length]).toEqual([4, 1]);

    await page.locator(".change:last-child dd button").click();
    await shows(".change:last-child .pairs > div", ["n0 → 200", "vec[0.0,0.0,0.0] → [199.0,0.1,-1.0]"]);

    const shown = page.url();
    await page.goto(`${shown.replace(/&page=.*/, "")}&include=Item.vec&where=Item: n = 200`);
    await shows(".entity", [keyAt(199)]);
    await page.locator(".change dd button").click();
    await shows(".change .value", ['"k00199"', "[199.0,0.1,-1.0]"]);
    await page.goto(page.url().replace("Item.vec", "Item.n"));
    await shows(".change .value", ['"k00199"', "200"]);

    const colleague = await visit(shown);
    await colleague.shows(".entity", rows(150));
    await colleague.shows(".pager span", ["151–200 of 20,001"]);
    await page.goto(shown);
    await shows(".entity", rows(150));
    await press("Previous");
    await shows(".entity", rows(100));
    await press("inserts");
    await shows(".entity", [keyAt(20_000)]);
    await shows(".pager span", ["1–1 of 1"]);
    await page.getByLabel("Kind").selectOption("edge");
    await sees("No change matches these filters");
  });

  itOnSample(
    "compares any two points across a schema change, in either direction, and pins them in a link",
    async () => {
      const { page, shows, press, sees } = await visit(link(server, "g", "compare"));
      await sees("Name two points");
      await page.keyboard.press("/");
      await page.keyboard.type("main");
      await page.getByLabel("To", { exact: true }).fill("team/next");
      await page.keyboard.press("Enter");
      await shows(".steps li", ["schema Rename Item.text to body", "schema Add Item.extra as I32?"]);
      await shows(".pairs > div", [`body (was text)${JSON.stringify(MARKUP)} → "plain"`, "extraabsent → 7"]);
      await press("Swap");
      await shows(".pairs > div", [`text (was body)"plain" → ${JSON.stringify(MARKUP)}`, "extra7 → absent"]);

      await page.getByRole("link", { name: "Pin the link" }).click();
      const { from_commit_id, to_commit_id } = await api(
        server,
        "g",
        "diff?from=team/next&to=main&schema_changes=emit",
      );
      await eventually(() => page.url()).toBe(link(server, "g", "compare", { from: from_commit_id, to: to_commit_id }));
      await page.goto(link(server, "g", "compare", { from: "nowhere" }));
      await sees('there is no branch or commit "nowhere"');
      await page.goto(link(server, "g", "compare", { from: "main", to: "main" }));
      await sees("No row differs");
    },
  );

  itOnSample("pairs a renamed property on a later page too, also from a link and before the counts come", async () => {
    const { page, shows, press } = await visit(link(server, "renaming", "sinks"));
    await page.route(/summary=true/, () => undefined);
    await page.goto(link(server, "renaming", "compare", { from: "main", to: "next" }));
    await press("Next");
    await shows(".pairs > div", ["fresh (was old)1 → 2"]);
    await page.reload();
    await shows(".pairs > div", ["fresh (was old)1 → 2"]);
  });

  itOnSample("reads a table's versions, the first one too, offers no review, and says what cleanup took", async () => {
    const { page, shows, sees, press } = await visit(link(server, "docs", "history"));
    await shows(".log .id", ["v2", "v1"]);
    await shows(".change:first-child .pairs > div", ['__proto__absent → "NaN"']);
    await page.locator(".log a").last().click();
    await shows(".change:first-child .image > div", ["id100", 'text"one"']);
    await press("Next");
    await shows(".pager span", ["51–60"]);
    await page.keyboard.press("4");
    await sees("A LanceDB table has no review");

    await page.getByLabel("Graph").selectOption("swept");
    await page.getByRole("link", { name: "History" }).click();
    await sees("parent not available");
    await sees("This part of the history is gone");
    await page.keyboard.press("1");
    await shows(".state", ["Live"]);
  });

  itOnSample("counts updates by property, and narrows the changes by a condition and to some properties", async () => {
    const { page, shows, sees, press } = await visit(link(server, "moving", "commit", { id: commits.views }));
    await shows(".bars li", ["Item.n 60", "Item.text 6"]);
    expect(await page.locator("progress").evaluateAll((bars) => bars.map((bar) => bar.position))).toEqual([1, 0.1]);
    const type = (label, text) =>
      page
        .getByLabel(label)
        .fill(text)
        .then(() => page.keyboard.press("Enter"));
    await type("Where", 'Item: n > 5; Tag: key = "a;b"');
    await shows(".pager span", ["1–50 of 55"]);
    await shows(".change:first-child .sign", ["+"]);
    await type("Where", "");
    await type("Include", "Item.text");
    await shows(".pairs dt", Array(6).fill("text"));
    await type("Include", "Item.txet");
    await sees(/did you mean/);
    await press("Clear filters");
    await shows(".pager span", ["1–50 of 61"]);
    expect(await page.getByLabel("Include").inputValue()).toBe("");
  });

  itOnSample("gives the true total for a type that is named as it was renamed later", async () => {
    const schema_source = (await moving.schema()).schema_source.replace("Item", 'Thing @rename_from("Item")');
    await moving.applySchema({ schema_source });
    const { shows } = await visit(link(server, "moving", "commit", { id: commits.views, type: "Thing" }));
    await shows(".pager span", ["1–50 of 60"]);
  });

  itOnSample("compares anew when it is asked again, and takes a commit by the short id that it shows", async () => {
    const tag = (key, more?) => put(moving, [{ type: "Tag", data: { key } }], "merge", more);
    const aside = await tag("aside", { branch: "gone", from: "main" });
    await tag("more", { branch: "gone" });
    await moving.merge({ source: "gone", delete_branch: true });
    const { page, shows, press, sees } = await visit(link(server, "moving", "compare"));
    await page.getByLabel("From").fill(aside.slice(-7).toLowerCase());
    await press("Compare");
    await shows(".entity", ["more"]);
    expect(await page.getByLabel("From").inputValue()).toBe(aside);
    await tag("newer");
    await press("Compare");
    await shows(".entity", ["more", "newer"]);
    await page.goto(link(server, "moving", "commit", { id: commits.views.slice(-7) }));
    await shows("h1 .id", [commits.views]);
    await page.goto(link(server, "moving", "compare", { from: "0000000" }));
    await sees('there is no branch or commit "0000000"');
  });

  itOnSample("says how many values go with a table's column", async () => {
    const { shows } = await visit(link(server, "dropped", "compare", { from: "v1" }));
    await shows(".steps li, .empty strong", ["schema Drop docs.text, and its 2 values", "2 values dropped"]);
  });
});
