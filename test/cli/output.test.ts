import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { item, newShop, SCHEMA, served } from "../server/shop.js";
import { graphfeed } from "../support/command.js";
import { tempFolder } from "../support/folders.js";
import { newGraph, put } from "../support/graphs.js";
import { linesOf } from "../support/replay.js";

let shop, server;
beforeAll(async () => {
  shop = await newShop();
  server = await served(shop.graph);
});

/** Runs a command on the folder and through the server, and insists on one result. */
async function bothWays(line: string, code = 0) {
  const args = line.replace(/#(\d)/, (_, index) => shop.commits[index]).split(" ");
  const [direct, remote] = await Promise.all([
    graphfeed([...args, "--store", shop.path]),
    graphfeed([...args, "--server", server.url, "--graph", "shop"]),
  ]);
  expect(remote).toEqual(direct);
  expect(direct.code, direct.stderr).toBe(code);
  return direct;
}

describe("--store and --server print the same", () => {
  test.each([
    ["export", '"count":9007199254740993,"price":1.0e21,"weight":0.1'],
    ["export --type Shelf", '{"type":"Shelf","id":"top","data":{"name":"top"}}\n'],
    ["snapshot", "node Item   1"],
    ["snapshot --json", '"entity_count":1'],
    ["schema show", SCHEMA],
    ["schema show --json", JSON.stringify({ schema_source: SCHEMA })],
    ["commit list --limit 2", "by ines"],
    ["commit list --json", '"graph_branch":null'],
    ["commit show #1", "actor    ines"],
    ["commit show #1 --json", '"kind":"published"'],
    ["commit changes #1", "9007199254740992 → 9007199254740993"],
    ["commit changes #0 --json --limit 1", '"price":3.0,"weight":0.1'],
    ["commit changes #1 --format ndjson", '"count":9007199254740993'],
    ["changes poll --start beginning --format json --kind node --op update", '"count":9007199254740993'],
    ["changes poll", "no new commits"],
  ])("for %s", async (line, part) => expect((await bothWays(line)).stdout).toContain(part));

  test.each(["commit show nothing", "export --type Nope", "changes poll --start x", "changes poll --limit 9000"])(
    "when %s fails",
    async (line) =>
      expect(await bothWays(line, 1)).toMatchObject({ stdout: "", stderr: expect.stringMatching(/^error: .*\n$/) }),
  );

  test("for a baseline, whose file is the export", async () => {
    const out = join(tempFolder(), "out.jsonl");
    const { stdout } = await bothWays(`changes baseline --json --out ${out}`);
    expect(JSON.parse(stdout)).toEqual({ snapshot_commit_id: shop.commits[2], resume_cursor: expect.any(String) });
    expect(readFileSync(out, "utf8")).toBe((await server.ask("export", { method: "POST" })).text);
  });
});

test("--json rejoins split blocks into the document that one page would be", async () => {
  const { stdout } = await bothWays("changes poll --start beginning --json --limit 1");
  expect(stdout).toBe(`${(await server.ask("changes?start=beginning")).text}\n`);
});

test("--page-token prints just that page", async () => {
  const path = `commits/${shop.commits[0]}/changes?limit=1`;
  const token = (await server.ask(path)).body.next_page_token;
  const { stdout } = await bothWays(`commit changes #0 --json --limit 1 --page-token ${token}`);
  expect(stdout).toBe(`${(await server.ask(`${path}&page_token=${token}`)).text}\n`);
});

test("ndjson marks the last event of each block, wherever pages end, and keeps the cursor off standard output", async () => {
  const { stdout, stderr } = await bothWays("changes poll --start beginning --format ndjson --limit 3");
  const events = linesOf(stdout).map((line) => JSON.parse(line));
  expect(events.map(({ cause, last }) => [shop.commits.indexOf(cause.graph_commit_id), last])).toEqual([
    [0, undefined],
    [0, undefined],
    [0, undefined],
    [0, true],
    [1, true],
    [2, undefined],
    [2, true],
  ]);
  expect(stderr).toBe(`cursor: ${(await server.ask("changes")).body.cursor}\n`);
});

test("a poll goes on past the 128 commits of one request", async () => {
  const graph = await newGraph(SCHEMA);
  for (let count = 0; count < 130; count++) await put(graph, [item("a", { count })]);
  const { stdout } = await graphfeed(["changes", "poll", "--store", graph.uri, "--start", "beginning", "--json"]);
  expect(JSON.parse(stdout).blocks).toHaveLength(130);
});

test("a filter on a type that does not exist is pointed out", async () => {
  expect((await bothWays("changes poll --type Itme --type sits")).stderr).toBe(
    'warning: there is no type "Itme" now (did you mean "Item"?); the types are Sits, Item, Shelf\n',
  );
});

describe("a person", () => {
  test("sees each commit's header, then +, ~ and - lines", async () => {
    const { stdout } = await bothWays(`changes poll --start beginning --type Item --type Sits --limit 1`);
    expect(
      stdout
        .replace(/\b[0-9A-Z]{26}\b/g, "ID")
        .replace(/\d{4}-\S+ \S+ UTC/g, "TIME")
        .replace(/cursor: \S+/, "CURSOR"),
    ).toBe(`\
commit ID  main  TIME
  + Item a  sku: "a", count: 9007199254740992, price: 3.0, weight: 0.1
  + Item b  sku: "b", note: "é😀"
  + Sits ["b","top"] (b -> top)

commit ID  main  TIME  by ines
  ~ Item a  count: 9007199254740992 → 9007199254740993, price: 3.0 → 1.0e21

commit ID  main  TIME
  - Item b  sku: "b", note: "é😀"
  - Sits ["b","top"] (b -> top)

CURSOR
`);
  });

  test("is not sent stored control characters, and sees where long values differ", async () => {
    const graph = await newGraph(SCHEMA);
    const long = (end) => item("long", { note: "x".repeat(500) + end });
    await put(graph.as("eve\x1b[2J"), [item("a\x1b[31m", { note: "one\ntwo\r\x9b\x7f\u202e" }), long("old")]);
    await put(graph, [long("new")]);
    const { stdout } = await graphfeed(["changes", "poll", "--store", graph.uri, "--start", "beginning"]);
    expect(stdout.replaceAll("\n", "")).not.toMatch(/[\p{Cc}\u202e]/u);
    expect(stdout).toContain(String.raw`note: "one\ntwo\r\u009b\u007f\u202e"`);
    expect(stdout).toMatch(/note: …x{16}old" → …x{16}new"/);
  });
});
