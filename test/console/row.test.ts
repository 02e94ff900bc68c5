import { afterAll, beforeAll, expect, it } from "vitest";
import { cleanup } from "../../src/graph/maintain/cleanup.js";
import { newGraph, put } from "../support/graphs.js";
import { docs, newTable, range } from "../support/tables.js";
import { items, newItems } from "../support/workers.js";
import { describeInChromium, link, serveConfig, sourcesOf, visit } from "./browser.js";

const SCHEMA = "node Item { key: String @key  n: I64? }  node Tag { key: String @key }";
const ODD = "a/b?c=d&e #%";
const row = (type, key, n?) => ({ type, data: { key, ...(n !== undefined && { n }) } });

describeInChromium("the console's history of a row", () => {
  let server, graph, table;
  const ids = [];
  beforeAll(async () => {
    graph = await newGraph(SCHEMA);
    ids.unshift(await put(graph.as("ines"), [row("Item", ODD, 1), row("Tag", ODD)]));
    for (let n = 0; n < 68; n++) await put(graph, [row("Item", "busy", n)]);
    ids.unshift(await put(graph.as("omar"), [row("Item", ODD, 2), row("Item", "busy", 68)]));
    await graph.applySchema({ schema_source: SCHEMA.replace("Item", 'Thing @rename_from("Item")') });
    ids.unshift(await put(graph.as("yuki"), [{ type: "Thing", id: ODD, op: "delete" }]));

    const swept = await newItems();
    for (let n = 0; n < 5; n++) await put(swept, items("a", n));
    for (let pass = 0; pass < 2; pass++) await cleanup(swept.store, { keep: 3, graceMs: 0, confirm: true });

    table = await newTable(docs([1, 2], "one"));
    await table.upsert(docs([2], "two"));
    await table.owner.optimize();
    await newTable(docs(range(60)), undefined, { db: table.db, name: "other" });
    const lake = { lancedb: table.db, tables: "*" };
    const repeated = await newTable(docs([1]));
    await repeated.add(docs([1], "again"));
    await repeated.owner.delete("text = 'again'");
    await repeated.upsert(docs([1], "b"));
    const twice = { lancedb: repeated.db, table: "docs" };
    server = await serveConfig({ sources: { ...sourcesOf({ g: graph, swept }), lake, twice } });
  });
  afterAll(() => server?.stop());

  it("leads from a change to every value of its row, with who wrote it, through a rename of its type", async () => {
    const { page, shows, texts, asked } = await visit(link(server, "g", "commit", { id: ids[1] }));
    await page.getByRole("link", { name: ODD }).click();
    await shows(".moment .type", ["Thing", "Item", "Item"]);
    expect((await texts(".moment header")).map((text) => /by (\D+)\d{4}-/.exec(text)[1])).toEqual([
      "yuki",
      "omar",
      "ines",
    ]);
    expect(await texts(".moment dd:last-of-type")).toEqual([`"${ODD}"`, "2", "1 → 2", `"${ODD}"`, "1"]);
    expect(asked(/\/changes\?.*id=/)).toHaveLength(3);
    await page.getByRole("link", { name: "Show every row with this id" }).click();
    await shows(".moment:last-child .type", expect.arrayContaining(["Item", "Tag"]));
    await page.locator(".moment [data-opens].id").first().click();
    await shows("h1 .id", [ids[0]]);
  });

  it("finds a row by its id, pages a long history, and looks again when it is asked again", async () => {
    const { page, shows, sees, press } = await visit(link(server, "g", "row"));
    const find = (id) =>
      page
        .getByLabel("Id")
        .fill(id)
        .then(() => press("Find"));
    await find("busy");
    await shows(
      ".moment ins",
      range(20).map((back) => `${68 - back}`),
    );
    await press("Show older changes");
    await shows(
      ".moment ins",
      range(40).map((back) => `${68 - back}`),
    );
    await find("late");
    await sees("No change to this row was found");
    await put(graph, [row("Thing", "late", 1)]);
    await press("Find");
    await shows(".moment .entity", ["late"]);
  });

  it("says how many commits a cleanup kept it from checking", async () => {
    const { shows, sees } = await visit(link(server, "swept", "row", { id: "a" }));
    await shows(".moment ins", ["4", "3"]);
    await sees("3 commits could not be checked");
  });

  it("passes over the versions in which a table had the row's key twice", async () => {
    const { shows, sees } = await visit(link(server, "twice", "row", { id: "1" }));
    await shows(".moment dd", ['"a" → "b"', "1", '"a"']);
    await sees("could not be checked");
  });

  it("lists a database's tables with their last change, and follows a row back to a table's first version", async () => {
    const { page, shows } = await visit(`${server.url}/console#/lake`);
    await shows(".tables .brief", ["~ docs 2: text", "more than 50 changes, first in other"]);
    await shows(".tables li > :is(:nth-child(2), .id)", ["2 rows", "v2", "60 rows", "v1"]);
    await page.getByRole("link", { name: "v2" }).click();
    await page.locator(".entity").click();
    await shows(".moment dd", ['"one" → "two"', "2", '"one"']);
  });
});
