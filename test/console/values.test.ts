import { afterAll, beforeAll, expect, it } from "vitest";
import { newGraph, put } from "../support/graphs.js";
import { range } from "../support/tables.js";
import { describeInChromium, link, serveConfig, sourcesOf, visit } from "./browser.js";

const LONG_NAME = "a_property_with_a_very_long_name";
const AUTHOR = "nightly-embedding-job@example.com";
const SCHEMA = `node Item { key: String @key  text: String?  vec: Vector(64)?  ${LONG_NAME}: I32? }`;
const item = (key, data) => ({ type: "Item", data: { key, ...data } });
const words = (changes = {}) =>
  range(200)
    .map((at) => changes[at] ?? `w${at}`)
    .join(" ");
const vector = (changes = {}) => range(64).map((at) => changes[at] ?? at + 0.125);

describeInChromium("the console's long values", () => {
  let server;
  beforeAll(async () => {
    const graph = await newGraph(SCHEMA);
    await put(graph, [item("name", {}), item("text", { text: words() }), item("vec", { vec: vector() })]);
    await put(graph.as(AUTHOR), [
      item("emoji", { text: "😀".repeat(100) }),
      item("family", { text: "👨‍👩‍👧".repeat(150) }),
      item("name", { [LONG_NAME]: 1 }),
      item("text", { text: words({ 50: "first", 150: "second" }) }),
      item("vec", { vec: vector({ 40: 40.375, 63: -1 }) }),
    ]);
    server = await serveConfig({ sources: sourcesOf({ g: graph }) });
  });
  afterAll(() => server?.stop());
  const change = (id) => `.change:has(.entity :text-is("${id}"))`;

  it("shows every place where a text or a vector changed, and counts characters as they are seen", async () => {
    const { page, shows, texts } = await visit(link(server, "g", "history"));
    await shows(`${change("text")} b`, ["w50", "w150", "first", "second"]);
    expect((await texts(`${change("text")} ins`))[0]).toMatch(
      /^…w44 .* first .*w56…w14\d .* second .*w15\d…893 characters$/,
    );
    await page.locator(`${change("vec")} dd button`).click();
    await shows(`${change("vec")} :is(del, ins)`, [
      "[40] 40.125 [63] 63.125 (2 changed)64 values",
      "[40] 40.375 [63] -1.0 (2 changed)64 values",
    ]);
    expect(await texts(`${change("emoji")} .string`)).toContain(`"${"😀".repeat(100)}"`);
    expect((await texts(`${change("family")} .string`))[1]).toMatch(/^"(👨‍👩‍👧)+…150 characters$/u);
  });

  it.each([1360, 390])("cuts no name or author that has room, at %i px", async (width) => {
    const { page, sees } = await visit(link(server, "g", "history"), { viewport: { width, height: 800 } });
    await sees(AUTHOR);
    const isWhole = (element) => element.clientWidth > 0 && element.scrollWidth <= element.clientWidth;
    if (width > 390) expect(await page.locator(".who").first().evaluate(isWhole)).toBe(true);
    await page.locator(".log a").first().click();
    const lines = await page.locator(`${change("name")} dt .name`).evaluate((name) => name.getClientRects().length);
    expect(lines).toBeLessThanOrEqual(width > 390 ? 1 : 2);
  });
});
