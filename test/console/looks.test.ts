/** With CONSOLE_PICTURES=<folder>, every view is also saved there. docs/reference/console.png is history-light.png. */
import { join } from "node:path";
import { afterAll, beforeAll, expect, it } from "vitest";
import { put } from "../support/graphs.js";
import { SECRET, startReceiver } from "../support/receiver.js";
import { docs, newTable } from "../support/tables.js";
import { newBakery } from "./bakery.js";
import { describeInChromium, eventually, link, serveConfig, sourcesOf, visit } from "./browser.js";

const pictures = process.env.CONSOLE_PICTURES;

/** The texts whose contrast with what is behind them is under WCAG's 4.5. It runs in the page. */
const FAINT_TEXTS = `(() => {
  const parts = (colour) => colour.match(/[\\d.]+/g).map(Number);
  const linear = (part) => (part <= 10 ? part / 3294.6 : ((part / 255 + 0.055) / 1.055) ** 2.4);
  const light = ([r, g, b]) => 0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b) + 0.05;
  const behind = (element) => {
    const colour = parts(getComputedStyle(element).backgroundColor);
    return colour[3] === 0 ? behind(element.parentElement) : colour;
  };
  return [...document.body.querySelectorAll("*")]
    .filter((element) => element.checkVisibility() && [...element.childNodes].some((node) => node.data?.trim()))
    .filter((element) => {
      const ratio = light(parts(getComputedStyle(element).color)) / light(behind(element));
      return Math.max(ratio, 1 / ratio) < 4.5;
    })
    .map((element) => element.textContent);
})()`;

describeInChromium("the console's looks", () => {
  let server, receiver, views;
  beforeAll(async () => {
    const { graph, winter } = await newBakery();
    receiver = await startReceiver(() => 503);
    const sinks = {
      archive: { source: "bakery", file: { path: "./archive.ndjson" } },
      storefront: { source: "bakery", start: "beginning", webhook: { url: receiver.url, secret: SECRET } },
    };
    await put(graph.as("buyer"), [{ type: "Ingredient", data: { name: "honey", organic: true } }]);
    const { commit } = await graph.as("owner").merge({ source: "gluten-free", as_commit: true });
    const table = await newTable(docs([1, 2, 3]));
    await table.upsert(docs([2, 4], "b"));
    await newTable(docs([1]), undefined, { db: table.db, name: "support_ticket_chunks" });
    const lake = { lancedb: table.db, tables: "*" };
    server = await serveConfig({ sources: { ...sourcesOf({ bakery: graph }), lake }, sinks }, { args: ["--worker"] });
    views = {
      feed: ["feed", {}, ".state.good"],
      history: ["history", { commit: winter }, "main:has(.bars) .log li:nth-child(11) .brief [title]"],
      log: ["history", {}, ".log .brief [title]"],
      row: ["row", { id: "rye" }, ".moment"],
      tables: ["tables", {}, ".tables li:last-child .brief [title]", "lake.docs"],
      compare: ["compare", { from: "prices", to: "main" }, "ul.counts"],
      branches: ["review", {}, "[aria-label=Branches]"],
      review: ["review", { source: "gluten-free" }, "main:has(.preview:last-child details) .changes ul.counts"],
      conflicts: ["review", { source: "prices" }, "main:has(.conflict) ul.counts"],
      proposal: ["proposal", { id: commit.graph_commit_id }, "ul.counts"],
      sinks: ["sinks", {}, ".trouble"],
      missing: ["commit", { id: "nothing" }, "[role=alert]"],
    };
  });
  afterAll(() => Promise.all([server?.stop(), receiver?.stop()]));

  it("has every view legible in light and dark, and within the width of a phone", async () => {
    const { page } = await visit(`${server.url}/console`);
    const save = (name) => pictures && page.screenshot({ path: join(pictures, `${name}.png`) });
    for (const [name, [view, params, ready, source = "bakery"]] of Object.entries(views)) {
      await page.setViewportSize({ width: 1360, height: 744 });
      await page.goto("about:blank");
      await page.goto(link(server, source, view, params));
      await page.locator(ready).first().waitFor();
      for (const [width, height, suffix] of [
        [1360, 744, ""],
        [390, 860, "-narrow"],
      ]) {
        await page.setViewportSize({ width, height });
        expect(await page.evaluate("document.documentElement.scrollWidth"), name).toBe(width);
        for (const colorScheme of ["light", "dark"]) {
          await page.emulateMedia({ colorScheme });
          expect(await page.evaluate(FAINT_TEXTS), `${name} in ${colorScheme}`).toEqual([]);
          await save(`${name}-${colorScheme}${suffix}`);
        }
      }
    }
  });

  it("follows the system's theme until it is switched, and remembers the switch", async () => {
    const { page, press } = await visit(link(server, "bakery", "sinks"), { colorScheme: "dark" });
    const isDark = async () =>
      Number(/\d+/.exec(await page.evaluate("getComputedStyle(document.body).backgroundColor"))[0]) < 128;
    expect(await isDark()).toBe(true);
    await press("Theme");
    await eventually(isDark).toBe(false);
    await page.reload();
    await eventually(isDark).toBe(false);
    await press("Theme");
    await eventually(isDark).toBe(true);
    await page.emulateMedia({ colorScheme: "light" });
    await eventually(isDark).toBe(false);
  });
});
