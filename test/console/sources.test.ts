import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { LocalGraph, objectsAt } from "../../src/api/local-graph.js";
import { serve } from "../support/command.js";
import { tempFolder } from "../support/folders.js";
import { put } from "../support/graphs.js";
import { describeOnS3 } from "../support/s3.js";
import { docs, newTable } from "../support/tables.js";
import { items, newItems } from "../support/workers.js";
import { describeInChromium, link, serveConfig, sourcesOf, visit } from "./browser.js";

describeInChromium("the console's sources", () => {
  describeOnS3("in S3", (s3) => {
    it("follows a graph's feed and a table's, live", async () => {
      const [store, db] = [s3.place(), s3.place()];
      await LocalGraph.init(objectsAt(store), "node Item { key: String @key  n: I64?  text: String? }");
      const graph = await LocalGraph.open(objectsAt(store));
      await put(graph, items("a"));
      const table = await newTable(docs([1]), undefined, { db });
      const config = join(tempFolder(), "graphfeed.yaml");
      writeFileSync(config, JSON.stringify({ sources: { g: { store }, docs: { lancedb: db, table: "docs" } } }));
      const server = await serve(["--config", config, "--unauthenticated"], { env: s3.env });

      const { page, shows } = await visit(link(server, "g", "feed"));
      await shows(".entity, .state", ["Live", "a"]);
      await put(graph, items("b"));
      await shows(".entity", ["b", "a"]);
      await page.getByLabel("Graph").selectOption("docs");
      await shows(".entity, .state", ["Live", "1"]);
      await table.upsert(docs([1], "b"));
      await shows(".pairs dd", ['"a" → "b"']);
      await server.stop();
    });
  });

  it("shows the sinks of a source on another server, and leaves its feed to that server's console", async () => {
    const graph = await newItems();
    const first = await put(graph, items("a"));
    const origin = await serveConfig({ sources: sourcesOf({ g: graph }) });
    const sinks = { out: { source: "far", file: { path: "out" } } };
    const follower = await serveConfig(
      { sources: { far: { server: origin.url, graph: "g" } }, sinks },
      { args: ["--worker"] },
    );

    const { page, shows, sees, texts } = await visit(`${follower.url}/console`);
    await shows(".status .id", [first.slice(-7), first.slice(-7)]);
    expect([await texts("nav a"), await page.locator("main a[href]").count()]).toEqual([["Sinks"], 0]);
    const there = await visit(link(origin, "g", "feed"));
    const next = await put(graph, items("b"));
    await there.shows(".entity", ["b", "a"]);
    await shows(".status .id", [next.slice(-7), next.slice(-7)]);
    await page.goto(link(follower, "far", "feed"));
    await sees("This source is on another server");
  });
});
