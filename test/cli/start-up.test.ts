/** A scheduled job starts a new process for each small read, so what that process loads is most of its time. */
import { readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { MAIN, ROOT, startNode } from "../support/command.js";
import { newGraph, put } from "../support/graphs.js";
import { docs, newTable, range } from "../support/tables.js";

const TO_ARROW = ["changes", "poll", "--format", "arrow", "--out", "-"];
/** Each is told by a path in the name of a loaded file, or in the bundler's comment before a module. */
const HEAVY = {
  "the Arrow writer": "@uwdata/flechette/",
  Lance: "lance.cjs",
  "Lance's native library": "@lancedb/lancedb/dist/native.js",
  "the graph's writer": "graph/write/publish.js",
  "the table's reader": "table/table-source.js",
  TypeBox: "connectors/typebox/",
  Kafka: "connectors/kafka/",
  "the server": "server/api-server.js",
  "the worker": "worker/worker.js",
};
const MOST_FILES = 40;

async function loadedBy(args: string[]) {
  const { code, stderr } = await startNode(["--import", `${ROOT}test/cli/loaded-scripts.js`, MAIN, ...args]).ended;
  expect(code, stderr).toBe(0);
  const files = JSON.parse(stderr.split("\n").at(-1));
  const modules = files.flatMap((url) => [url, ...(readFileSync(new URL(url), "utf8").match(/^\/\/ \.\S+$/gm) ?? [])]);
  expect(files.length).toBeLessThanOrEqual(MOST_FILES);
  // Any other package would be loaded from node_modules, a file at a time.
  expect(files.filter((url) => url.includes("/node_modules/") && !url.includes("/@lancedb/"))).toEqual([]);
  return Object.keys(HEAVY).filter((name) => modules.some((path) => path.includes(HEAVY[name])));
}

it("--help loads nothing heavy", async () => {
  expect(await loadedBy(["--help"])).toEqual([]);
});

it("a poll of a graph's small commit loads neither Lance nor any installed package", async () => {
  const graph = await newGraph("node Item { key: String @key }");
  await put(graph, [{ type: "Item", data: { key: "a" } }]);
  expect(await loadedBy([...TO_ARROW, "--store", graph.uri, "--start", "beginning"])).toEqual([
    "the Arrow writer",
    "the graph's writer",
  ]);
});

it("a poll of a table's small version loads Lance only to look for repeated keys", async () => {
  const { db, upsert } = await newTable(docs(range(5000)));
  await upsert(docs([7], "b"));
  const poll = [...TO_ARROW, "--lancedb", db, "--table", "docs", "--start", "after:v1"];
  expect(await loadedBy([...poll, "--assume-unique-keys"])).toEqual(["the Arrow writer", "the table's reader"]);
  expect(await loadedBy(poll)).toEqual(["the Arrow writer", "Lance", "Lance's native library", "the table's reader"]);
});

it("the package has the licence of each library in the command's bundle", () => {
  const notices = readFileSync(`${ROOT}dist/src/cli/THIRD-PARTY-NOTICES.txt`, "utf8");
  for (const name of ["commander", "@uwdata/flechette", "@lancedb/lancedb", "apache-arrow"])
    expect(notices).toContain(`======== ${name} `);
});
