import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { GraphfeedError, initGraph, openGraph } from "../src/index.js";
import { VERSION } from "../src/process/version.js";
import { graphfeed, ROOT, startNode } from "./support/command.js";
import { tempFolder } from "./support/folders.js";
import { refusal } from "./support/graphs.js";
import { textOf } from "./support/replay.js";

const SCHEMA = "node N { k: I64 @key  many: [U64]?  f: F64?  constructor: String? }";

test("the package exports these names and no others", async () => {
  const script = 'console.log(Object.keys(await import("graphfeed")).join())';
  const { stdout } = await startNode(["--input-type=module", "-e", script], { cwd: ROOT }).ended;
  expect(stdout).toBe("GraphfeedError,initGraph,openGraph,openTable\n");
  expect(
    Object.keys(await initGraph(tempFolder(), SCHEMA))
      .sort()
      .join(),
  ).toBe(
    "applySchema,baseline,branchDiff,branches,commit,commitChanges,commits,createBranch,deleteBranch,diff,dropCommit,export,load,merge,mergeBase,mutate,planSchema,poll,publishCommit,query,schema,snapshot",
  );
});

test("the version is package.json's", async () => {
  expect(VERSION).toBe(JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8")).version);
  expect((await graphfeed(["--version"])).stdout).toBe(`${VERSION}\n`);
});

test("an integer is a bigint exactly when a double cannot be trusted with it", async () => {
  const graph = await initGraph(tempFolder(), SCHEMA);
  const { commit } = await graph.load(
    '{"type":"N","data":{"k":-9007199254740993,"many":[9007199254740991,9007199254740992,18446744073709551615],"f":1e21,"constructor":"c"}}',
  );
  const { changes } = await graph.commitChanges(commit.graph_commit_id);
  expect(changes[0].id).toBe("-9007199254740993");
  expect(changes[0].after.properties).toEqual({
    k: -9007199254740993n,
    many: [9007199254740991, 9007199254740992n, 18446744073709551615n],
    f: 1e21,
    constructor: "c",
  });
  expect((await graph.poll({ start: "beginning" })).blocks[0].changes).toEqual(changes);
});

test("one handle follows another's loads from a baseline, as text, bytes or a stream", async () => {
  const path = tempFolder();
  const writer = await initGraph(path, SCHEMA, { actor: "ines" });
  const reader = await openGraph(path);
  const record = (k) => `{"type":"N","data":{"k":${k}}}\n`;
  await writer.load(record(1));
  const baseline = await reader.baseline();
  await writer.load(Buffer.from(record(2)));
  await writer.load(new Blob([record(3)]).stream());
  expect(await textOf(baseline.records)).toBe('{"type":"N","id":"1","data":{"k":1}}\n');
  const { blocks } = await reader.poll({ cursor: baseline.handshake().resume_cursor });
  expect(blocks.map(({ cause, changes }) => [cause.actor_id, changes[0].id])).toEqual([
    ["ines", "2"],
    ["ines", "3"],
  ]);
});

test("failures are GraphfeedErrors with a code and details", async () => {
  const missing = await refusal(openGraph(tempFolder()));
  expect([missing instanceof GraphfeedError, missing.code]).toEqual([true, "not_found"]);
  const graph = await initGraph(tempFolder(), SCHEMA);
  for (const text of ['\n{"type":"N","data":{"k":"x"}}', '\n{"type":"N","data":{"k":1,"constructor":"\uD800"}}'])
    expect(await refusal(graph.load(text))).toMatchObject({
      code: "bad_request",
      details: { input_error: { line: 2 } },
    });
});

test("a blank actor and a file address with a host are refused", async () => {
  const path = tempFolder();
  expect((await refusal(initGraph(path, SCHEMA, { actor: " " }))).message).toMatch(/actor is blank/);
  await initGraph(`file://${path}`, SCHEMA);
  expect((await refusal(openGraph(path, { actor: "" }))).message).toMatch(/actor is blank/);
  expect((await refusal(openGraph("file://data/shop"))).message).toMatch(/three slashes/);
});

test("a mistyped option is refused before anything is written, and a foreign one passes", async () => {
  const graph = await initGraph(tempFolder(), SCHEMA);
  await graph.load('{"type":"N","data":{"k":1}}', { branch: "draft", from: "main" });
  const query = "query q() { insert N { k: 2 } }";
  const refusals = [
    graph.merge({ source: "draft", dryRun: true }),
    graph.merge({ source: "draft", dry_run: "true" }),
    graph.merge({ source: "draft", into: "other" }),
    graph.mutate({ query, ifCommit: "x" }),
    graph.load('{"type":"N","data":{"k":3}}', { brnach: "draft" }),
    graph.poll({ strat: "beginning" }),
    graph.snapshot("draft"),
  ].map(async (call) => (await refusal(call)).message);
  expect(await Promise.all(refusals)).toEqual([
    'unknown key "dryRun" (did you mean "dry_run"?)',
    "dry_run must be true or false",
    'unknown key "into" (did you mean "target"?)',
    'unknown key "ifCommit" (did you mean "if_commit"?)',
    'unknown key "brnach" (did you mean "branch"?)',
    'unknown key "strat" (did you mean "start"?)',
    "give the request as an object, such as { branch }",
  ]);
  expect((await graph.commits()).commits).toHaveLength(1);

  await graph.merge(await graph.mergeBase({ source: "draft" }));
  const page = await graph.poll({ start: "beginning", type: "N" });
  expect(page.blocks.map(({ changes }) => changes.length)).toEqual([1]);
  expect((await graph.poll({ ...page, type: ["N"] })).blocks).toEqual([]);
  const range = { from: page.blocks[0].cause.parent_commit_id, to: "main" };
  expect((await graph.diff({ ...(await graph.diff(range)), ...range })).changes).toHaveLength(1);
});
