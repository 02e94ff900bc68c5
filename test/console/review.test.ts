import { afterAll, beforeAll, expect, it } from "vitest";
import { graphfeed } from "../support/command.js";
import { filesOf } from "../support/folders.js";
import { newGraph, put } from "../support/graphs.js";
import { oneTestIn } from "../support/sample.js";
import { api, describeInChromium, link, serveConfig, sourcesOf, visit } from "./browser.js";

const itOnSample = oneTestIn(2);

const item = (key, data = {}) => ({ type: "Item", data: { key, ...data } });

const person = (key, data = {}) => ({ type: "Person", data: { key, ...data } });
const RULED = `node Person { key: String @key  email: String? @unique  size: enum(s, m)?  note: String? }
edge Boss: Person -> Person @card(0..1) { }`;

describeInChromium("the console's review", () => {
  let server, graph, ruled;
  const write = (branch, ...records) => put(graph, records, "merge", { branch, from: "main" });
  const head = async () => (await graph.commits({ limit: 1 })).head_commit_id;
  const proposals = async () =>
    (await graph.commits({ listing: "unpublished" })).commits.map(({ graph_commit_id }) => graph_commit_id);
  const review = (source) => visit(link(server, "g", "review", { source }));
  beforeAll(async () => {
    graph = await newGraph("node Item { key: String @key  n: I64?  f: F64? }");
    await put(graph, [item("a", { n: 1, f: 1.5 }), item("b", { n: 1 })]);
    ruled = await newGraph(RULED);
    await put(ruled, [person("a", { note: "x" }), person("b", { note: "y" }), person("c")]);
    server = await serveConfig({ sources: sourcesOf({ g: graph, ruled }) });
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

  itOnSample("warns of what the source gained between its review and the proposal", async () => {
    await write("moving", item("reviewed"));
    const { page, shows, press } = await review("moving");
    await shows(".entity", ["reviewed"]);
    await write("moving", item("slipped"));
    await press("Propose the merge");
    await shows(".entity", ["reviewed", "slipped"]);
    await page.getByRole("link", { name: "See what they changed" }).click();
    await shows(".entity", ["slipped"]);
  });

  itOnSample("refuses a proposal whose target has moved, and leads to a new one that can be dropped", async () => {
    await write("late", item("late"));
    const { page, press, sees, shows } = await review("late");
    await press("Propose the merge");
    await sees("Not published yet");
    const [expired, moved] = [page.url(), await write("main", item("meanwhile"))];
    await press("Publish to main");
    await sees("Not published: main has moved");
    expect(await head()).toBe(moved);

    await page.getByRole("link", { name: "Review late again" }).click();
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
    await page.getByRole("link", { name: "Review late again" }).click();
    await sees("Dry run: no conflicts");
  });

  itOnSample("says when a publish got no answer, and lands it once when it is pressed again", async () => {
    await write("lost", item("lost"));
    const { page, press, sees } = await review("lost");
    await press("Propose the merge");
    await page.route(/\/publish$/, (route) => route.fetch().then(() => route.abort()), { times: 1 });
    await sees("Back to the review");
    await page.route(/\/commits\/\w+$/, (route) => route.abort(), { times: 1 });
    await press("Publish to main");
    await sees("the outcome is not known");
    expect(await page.getByText("Not published yet").count()).toBe(0);
    const landed = await head();
    await press("Publish to main");
    await sees("is now on main");
    expect([await head(), page.url()]).toEqual([
      landed,
      link(server, "g", "proposal", { id: landed, source: "lost", target: "main" }),
    ]);
  });

  itOnSample("sets base, source and target side by side, exactly, and offers no merge until they agree", async () => {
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

  itOnSample(
    "names each proposal's branch, notices the same merge twice, and knows when someone else has published",
    async () => {
      for (const branch of ["one", "two"]) await write(branch, item(branch));
      const propose = async (source) => (await graph.merge({ source, as_commit: true })).commit.graph_commit_id;
      const { page, shows, sees, press } = await review("one");
      await sees("Propose the merge");
      const first = await propose("one");
      await press("Propose the merge");
      await shows("h1 .id", [first]);
      await Promise.all([propose("two"), sees("Back to the review of one")]);
      await propose("one");
      await page.getByRole("link", { name: "Back to the review" }).click();
      await shows("[aria-label='Open proposals'] a .name", ["one", "two", "one"]);
      await shows("[aria-label='Open proposals'] .warn", [`the same merge as ${first.slice(-7)}`]);
      await page.getByRole("link", { name: "Open the proposal" }).click();
      await sees("Not published yet");

      await graph.publishCommit(first);
      await press("Drop");
      await shows(".notice > strong", ["Published"]);
    },
  );

  itOnSample(
    "names the branch that was reviewed, although it inherited its head, and finds a proposed row there",
    async () => {
      await write("parent", item("inherited"));
      await graph.createBranch({ name: "child", from: "parent" });
      const { page, press, sees, shows } = await review("child");
      await press("Propose the merge");
      await sees("Back to the review of child");
      await page.getByRole("link", { name: "inherited" }).click();
      await shows(".moment .entity", ["inherited"]);
    },
  );

  itOnSample("shows the rows and edges that break a constraint together, with advice for that constraint", async () => {
    const on = (branch, ...records) => put(ruled, records, "merge", { branch, from: "main" });
    const boss = (id, to) => ({ edge: "Boss", id, from: "a", to });
    await on("ours", person("d", { email: "same" }), boss("e1", "b"));
    await on("theirs", person("e", { email: "same" }), boss("e2", "c"));
    const { shows, texts } = await visit(link(server, "ruled", "review", { source: "ours", target: "theirs" }));
    await shows(".conflict .tag", ["unique violation", "cardinality violation"]);
    const rows = async (card) => (await texts(`.conflict:nth-of-type(${card}) tbody tr`)).sort();
    const [absent, holder] = ["does not exist", (key) => `key"${key}"email"same"sizenullnotenull`];
    expect(await rows(1)).toEqual([
      `Person d${absent}${holder("d")}${absent}`,
      `Person e${absent}${absent}${holder("e")}`,
    ]);
    expect(await rows(2)).toEqual([
      `Boss e1${absent}(from)"a"(to)"b"${absent}`,
      `Boss e2${absent}${absent}(from)"a"(to)"c"`,
    ]);
    expect(await texts(".conflict .more")).toEqual([
      expect.stringMatching(/^Give one of the two rows another value/),
      expect.stringMatching(/^Add or delete edges/),
    ]);
  });

  itOnSample(
    "shows new constraints and the values that a drop takes, in the review, the dry run and the proposal",
    async () => {
      await ruled.createBranch({ name: "strict" });
      const schema_source = RULED.replace("(s, m)?  note: String?", "(s, m, l)? @unique");
      await ruled.applySchema({ branch: "strict", schema_source });
      const { page, shows, press, sees } = await visit(link(server, "ruled", "review", { source: "strict" }));
      const lines = [
        "Drop Person.note, and its 2 values",
        "Person.size gains enum member l",
        "Person gains @unique(size)",
      ].map((line) => `schema ${line}`);
      await shows(".steps li", [...lines, ...lines]);
      await press("Propose the merge");
      await sees("Not published yet");
      await shows(".steps li, .empty strong", [...lines, "2 values dropped"]);
      expect(await page.getByText("the same data").count()).toBe(0);
      await page.goto(link(server, "ruled", "feed", { branch: "strict" }));
      await shows(".steps li", lines);
    },
  );
});
