import { expect, it, test, vi } from "vitest";
import { Walk } from "../../src/console/history/walk.js";
import { put, refusal } from "../support/graphs.js";
import { oneTestIn } from "../support/sample.js";
import { items, newItems } from "../support/workers.js";
import { describeInChromium, eventually, link, serveConfig, sourcesOf, visit } from "./browser.js";
import { seeded } from "../support/random.js";

const itOnSample = oneTestIn(2);

/** The commit that a line comes to, by following it down the drawing as an eye would. */
function endOf(rows, from, column) {
  const row = rows.slice(from + 1).find(({ passing }) => !passing.includes(column));
  return row?.arriving.includes(column) ? row.commit.graph_commit_id : undefined;
}

test.each([1, 2, 3])(
  "every line of a random history leads to its commit's parent, also with equal or unruly clocks (seed %i)",
  async (seed) => {
    const { below } = seeded(seed);
    const random = () => below(1000) / 1000;
    const graph = await newItems();
    const branches = ["main"];
    const pick = () => branches[Math.floor(random() * branches.length)];
    vi.useFakeTimers({ toFake: ["Date"] });
    for (let step = 0; step < 80; step++) {
      vi.setSystemTime(Date.now() + (seed === 3 ? random() * 2000 - 900 : seed * 1000 - 1000));
      const [roll, source, target] = [random(), pick(), pick()];
      if (roll < 0.15) branches.push((await graph.createBranch({ name: `b${step}`, from: source })).name);
      else if (roll > 0.5 || source === target) await put(graph, items([`k${step}`]), "merge", { branch: source });
      else {
        const delete_branch = roll < 0.22 && source !== "main";
        await graph.merge({ source, target, delete_branch });
        if (delete_branch) branches.splice(branches.indexOf(source), 1);
      }
    }
    vi.useRealTimers();

    const parentsOf = (commit) => [commit.parent_commit_id, commit.merged_parent_commit_id].filter(Boolean);
    const reachable = new Set();
    for (const branch of branches) reachable.add((await graph.commits({ branch })).head_commit_id);
    for (const id of reachable) for (const parent of parentsOf(await graph.commit(id))) reachable.add(parent);

    const walk = await Walk.from(graph, branches);
    const rows = [...(await walk.page(0)).rows, ...(await walk.page(1)).rows];
    expect(rows.map(({ commit }) => commit.graph_commit_id).sort()).toEqual([...reachable].sort());
    expect(rows.map(({ leaving }, at) => leaving.map((column) => endOf(rows, at, column)))).toEqual(
      rows.map(({ commit }) => parentsOf(commit)),
    );
    expect(rows.filter(({ column }) => column === 0).map(({ commit }) => commit)).toEqual(
      (await graph.commits({})).commits,
    );
  },
);

test("a history is out of date once a branch is made, moved or deleted, and not before", async () => {
  const graph = await newItems();
  const names = async () => (await graph.branches()).branches;
  for (const change of [
    () => graph.createBranch({ name: "next" }),
    () => put(graph, items("a"), "merge", { branch: "next" }),
    () => graph.deleteBranch("next"),
  ]) {
    const walk = await Walk.from(graph, await names());
    expect(await walk.isOutdated(await names())).toBe(false);
    await change();
    expect(await walk.isOutdated(await names())).toBe(true);
  }
});

test("a list of commits begins where `until` says, and is empty for a time before the first", async () => {
  const graph = await newItems();
  const [first, second] = [await put(graph, items("a")), await put(graph, items("b"))];
  const listed = async (until) => (await graph.commits({ until, limit: 1 })).commits.map((one) => one.graph_commit_id);
  expect([await listed(first), await listed("at:-1h")]).toEqual([[first], []]);
  expect(await listed("at:9999-01-01")).toEqual([second]);
  const aside = await put(graph, items("c"), "merge", { branch: "other", from: "main" });
  expect((await refusal(listed(aside))).details.reason).toBe("not_on_branch");
});

/** Pages and single commits. The looks at the heads are left out, since they come with time. */
const READS = /\/commits(\?.*limit=51|\/\w+$)/;

describeInChromium("the console's history", () => {
  it("draws branches and merges, reads only the page that it shows, and is walked by keys", async () => {
    const graph = await newItems();
    const ids = [];
    const write = async (key, branch = "main") =>
      ids.unshift(await put(graph, items([key]), "merge", { branch, from: "main" }));
    for (let step = 0; step < 160; step++) await write(`k${step}`);
    await write("merged", "done/one");
    await write("beside");
    ids.unshift((await graph.merge({ source: "done/one", delete_branch: true })).commit.graph_commit_id);
    await write("open", "open/two");
    const server = await serveConfig({ sources: sourcesOf({ g: graph }) });
    const short = (from, to) => ids.slice(from, to).map((id) => id.slice(-7));

    const { page, shows, texts, asked, sees } = await visit(link(server, "g", "history"));
    await shows(".log .id", short(0, 50));
    expect((await texts(".what")).slice(0, 4)).toEqual(["open/two", "mainmerge done/one", "main", "done/one"]);
    const circles = await page.locator(".log circle").evaluateAll((all) => all.map((one) => one.getAttribute("class")));
    expect(circles.slice(0, 5).map((names) => names.trim())).toEqual([
      "lane-1",
      "lane-0 merge",
      "lane-0",
      "lane-1",
      "lane-0",
    ]);
    expect(asked(READS)).toHaveLength(3);
    await shows(".log li:nth-child(-n+2) .brief", ["+ Item open", "+ Item merged"]);

    await shows(".entity", ["open"]);
    for (const key of ["j", "j", "j", "k", "Enter"]) await page.keyboard.press(key);
    await shows(".entity", ["merged"]);
    expect(page.url()).toBe(link(server, "g", "history", { commit: ids[1], row: ids[1] }));
    const focused = () => page.locator(":focus").textContent();
    await page.keyboard.press("l");
    expect(await focused()).toContain("+Item merged");
    await page.keyboard.press("h");
    expect(await focused()).toContain("merge done/one");

    await page.keyboard.press(".");
    await shows(".log .id", short(50, 100));
    expect(asked(READS).length).toBeLessThanOrEqual(6);
    await page.keyboard.press(",");
    await shows(".log .id", short(0, 50));
    await page.getByLabel("Branch").selectOption("main");
    await shows(".log .id", short(1, 51));

    await page.keyboard.press("Escape");
    await page.keyboard.press("?");
    await sees("Next and previous row");
    await page.getByLabel("Use these keys").uncheck();
    await page.keyboard.press("Escape");
    await eventually(() => page.getByRole("dialog").count()).toBe(0);
    await page.keyboard.press("5");
    expect(await page.evaluate("location.hash")).toContain("/history");

    await page.clock.install();
    await page.reload();
    await shows(".log .id", short(1, 51));
    await write("newest");
    await eventually(() => page.clock.fastForward(5000).then(() => texts(".bar [role=status] button"))).toEqual([
      "Show what is new",
    ]);
    await page.getByRole("button", { name: "Show what is new" }).click();
    await shows(".log li:first-child .id", short(0, 1));
  });

  itOnSample("says what each commit changed, jumps to a time, and returns to the row that was opened", async () => {
    vi.useFakeTimers({ toFake: ["Date"], now: Date.parse("2025-03-01T00:00:00.250Z") });
    const graph = await newItems();
    const ids = [];
    for (let hour = 0; hour < 120; hour++) {
      vi.setSystemTime(Date.now() + 3_600_000);
      ids.unshift(await put(graph, items("a", hour)));
    }
    vi.useRealTimers();
    ids.unshift(await put(graph, [...items("a"), ...items("bc")]));
    const schema_source = "node Item { key: String @key  n: I64? @index  text: String? }";
    ids.unshift((await graph.applySchema({ schema_source })).commit.graph_commit_id);
    const server = await serveConfig({ sources: sourcesOf({ g: graph }) });
    const { page, shows, press, sees, asked } = await visit(link(server, "g", "history"), {
      viewport: { width: 390, height: 600 },
    });
    await shows(".log li:nth-child(-n+3) .brief", ["schema change", "Item +2 ~1", "~ Item a: n"]);
    expect(asked(/\/changes\?/).length).toBeLessThan(35);

    const isBackAt = async (id, range) => {
      await shows(".commits .pager span", [range]);
      await eventually(() => page.evaluate("document.activeElement.title")).toBe(id);
      const { y } = await page.locator(":focus").boundingBox();
      expect(y > 0 && y < 600).toBe(true);
    };
    await press("Older");
    await page.getByTitle(ids[95]).first().click();
    await shows("h1 .id", [ids[95]]);
    await page.goBack();
    await isBackAt(ids[95], "51–100");
    await page.getByTitle(ids[90]).first().click();
    await page.getByRole("link", { name: "← History" }).click();
    await isBackAt(ids[90], "51–100");
    for (let n = 0; n < 15; n++) await put(graph, items("z", n));
    await page.reload();
    await isBackAt(ids[90], "101–138");

    let release;
    const released = new Promise((resolve) => (release = resolve));
    await page.route(/limit=51/, (route) => released.then(() => route.continue()));
    await page.reload();
    await page.getByLabel("Time").focus();
    release();
    await shows(".commits .pager span", ["101–138"]);
    expect(await page.locator(":focus").getAttribute("aria-label")).toBe("Time");

    const jump = (time) =>
      page
        .getByLabel("Time")
        .fill(time)
        .then(() => press("Jump"));
    await jump("2025-03-02 05:00:00 UTC");
    await shows(".log li:first-child time", ["2025-03-02"]);
    await shows(".log li:first-child .id", [ids.at(-29).slice(-7)]);
    await jump("2025-03-02");
    await shows(".log li:first-child .id", [ids.at(-47).slice(-7)]);
    await jump("2024-01-01");
    await sees("The history does not go back that far");
    await jump("soon");
    await sees("at:soon");
    await press("Newest");
    await shows(".log li:first-child .brief", ["~ Item z: n"]);
  });
});
