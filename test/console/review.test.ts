import { afterAll, beforeAll, expect, it } from "vitest";
import { graphfeed } from "../support/command.js";
import { filesOf } from "../support/folders.js";
import { newGraph, put } from "../support/graphs.js";
import { api, describeInChromium, link, serveConfig, sourcesOf, visit } from "./browser.js";

const item = (key, data = {}) => ({ type: "Item", data: { key, ...data } });

describeInChromium("the console's review", () => {
  let server, graph;
  const write = (branch, ...records) => put(graph, records, "merge", { branch, from: "main" });
  const head = async () => (await graph.commits({ limit: 1 })).head_commit_id;
  const proposals = async () =>
    (await graph.commits({ listing: "unpublished" })).commits.map(({ graph_commit_id }) => graph_commit_id);
  const review = (source) => visit(link(server, "g", "review", { source }));
  beforeAll(async () => {
    graph = await newGraph("node Item { key: String @key  n: I64?  f: F64? }");
    await put(graph, [item("a", { n: 1, f: 1.5 }), item("b", { n: 1 })]);
    server = await serveConfig({ sources: sourcesOf({ g: graph }) });
  });
  afterAll(() => server?.stop());

  it("lands the commit that was shown, although the source has gone on, and writes nothing before it is asked", async () => {
    await write("team/one", item("seen"), item("both"));
    await write("main", item("both"));
    const [files, before] = [filesOf(graph.uri), await head()];
    const { page, shows, press, sees } = await visit(link(server, "g", "review"));
    await page.getByRole("link", { name: "team/one" }).click();
    await shows(".entity", ["both", "seen"]);
    await shows("[aria-label=Summary] li", ["Item +2"]);
    await shows("[aria-label='Dry run'] li", ["Item +1"]);
    expect(filesOf(graph.uri)).toEqual(files);

    await press("Propose the merge");
    await sees("Not published yet");
    await shows(".entity", ["seen"]);
    const [proposal] = await proposals();
    await write("team/one", item("unseen"));

    const colleague = await visit(`${page.url()}&op=delete`);
    await colleague.sees("Filters are on");
    expect(colleague.requests.filter(({ method }) => method !== "GET")).toEqual([]);
    expect(await head()).toBe(before);

    await page.getByRole("button", { name: "Publish to main" }).dispatchEvent("click", { detail: 2 });
    expect(await page.getByRole("button", { name: "Publish to main" }).isEnabled()).toBe(true);
    await press("Publish to main");
    await sees("is now on main");
    expect(await head()).toBe(proposal);
    expect((await api(server, "g", `diff?from=${before}&to=main`)).changes.map(({ id }) => id)).toEqual(["seen"]);
  });

  it("warns of what the source gained between its review and the proposal", async () => {
    await write("moving", item("reviewed"));
    const { page, shows, press } = await review("moving");
    await shows(".entity", ["reviewed"]);
    await write("moving", item("slipped"));
    await press("Propose the merge");
    await shows(".entity", ["reviewed", "slipped"]);
    await page.getByRole("link", { name: "See what they changed" }).click();
    await shows(".entity", ["slipped"]);
  });

  it("refuses a proposal whose target has moved, and leads to a new one that can be dropped", async () => {
    await write("late", item("late"));
    const { page, press, sees, shows } = await review("late");
    await press("Propose the merge");
    await sees("Not published yet");
    const [expired, moved] = [page.url(), await write("main", item("meanwhile"))];
    await press("Publish to main");
    await sees("Not published: main has moved");
    expect(await head()).toBe(moved);

    await page.getByRole("link", { name: "Review again" }).click();
    await press("Propose the merge");
    await sees("Not published yet");
    const [again] = await proposals();
    await page.keyboard.press("4");
    await shows("[aria-label='Open proposals'] [data-opens]", [again.slice(-7)]);
    await page.keyboard.press("j");
    await page.keyboard.press("Enter");
    await press("Drop");
    await sees("None of these changes landed");
    expect([await proposals(), await head()]).toEqual([[], moved]);
    await page.goto(expired);
    await sees("it expired when its branch moved");
  });

  it("says when a publish got no answer, and lands it once when it is pressed again", async () => {
    await write("lost", item("lost"));
    const { page, press, sees } = await review("lost");
    await press("Propose the merge");
    await page.route(/\/publish$/, (route) => route.fetch().then(() => route.abort()), { times: 1 });
    await press("Publish to main");
    await sees("the outcome is not known");
    const landed = await head();
    await press("Publish to main");
    await sees("is now on main");
    expect([await head(), page.url()]).toEqual([landed, link(server, "g", "proposal", { id: landed, source: "lost" })]);
  });

  it("sets base, source and target side by side, exactly, and offers no merge until they agree", async () => {
    const side = (n, f) => `{"type":"Item","data":{"key":"a","n":${n},"f":${f}}}`;
    const inserts = (n) => Array.from({ length: 10 }, (_, at) => item(`new${at}`, { n }));
    await write("clash", side("9007199254740993", "-0.0"), { type: "Item", id: "b", op: "delete" }, ...inserts(1));
    const ours = [side(1, "0.0"), item("b", { n: 2 }), ...inserts(2)];
    await write("main", ...ours);
    const { page, shows, sees, press, texts } = await review("clash");
    await sees("Dry run: 12 conflicts");
    const cells = (card) => texts(`.conflict:nth-of-type(${card}) tbody :is(th, td)`);
    expect(await texts(".conflict:first-of-type thead th")).toEqual([
      "Property",
      "Base",
      "Source clash",
      "Target main",
    ]);
    expect((await cells(1)).join(" ")).toBe('key "a" "a" "a" n 1 9007199254740993 1 f 1.5 -0.0 0.0');
    expect(await texts(".conflict:first-of-type mark")).toEqual(["9007199254740993", "-0.0", "0.0"]);
    expect((await cells(2)).join(" ")).toBe('key "b" deleted "b" n 1 2 f null null');
    expect((await cells(3)).slice(0, 2)).toEqual(["key", "does not exist"]);
    await press("Next");
    await shows(".conflict .entity", ["new8", "new9"]);
    expect(await page.getByRole("button", { name: "Propose the merge" }).count()).toBe(0);

    for (const place of [
      ["--store", graph.uri],
      ["--server", server.url, "--graph", "g"],
    ]) {
      const { stdout } = await graphfeed(["branch", "merge", "clash", "--dry-run", "--details", "--json", ...place]);
      const [{ source, target }] = JSON.parse(stdout).merge_conflicts;
      expect([source.properties, target.properties]).toEqual([
        { key: "a", n: "9007199254740993", f: -0 },
        { key: "a", n: "1", f: 0 },
      ]);
    }

    await write("clash", ...ours);
    await page.keyboard.press("r");
    await sees("It would receive no change to any row");
    await graph.merge({ source: "clash" });
    await page.keyboard.press("r");
    await sees("Nothing to merge");
  });
});
