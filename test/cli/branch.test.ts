import { expect, test } from "vitest";
import { json, served } from "../server/shop.js";
import { graphfeed } from "../support/command.js";
import { newGraph, put } from "../support/graphs.js";

const SCHEMA = "node Item { key: String @key  n: I64 }";
const item = (key, n) => ({ type: "Item", data: { key, n } });

test.each(["directly", "through a server"])("a branch is made, reviewed, mended and merged %s", async (way) => {
  const graph = await newGraph(SCHEMA);
  const target =
    way === "directly" ? ["--store", graph.uri] : ["--server", (await served(graph)).url, "--graph", "shop", "--yes"];
  const run = async (line) => {
    const { stdout, stderr } = await graphfeed(["branch", ...line.split(" "), "--quiet", ...target]);
    return (stdout + stderr).replace(/\b[0-9A-Z]{26}\b/g, "ID");
  };
  await put(graph, [item("a", 1)]);
  expect(await run("create team/draft")).toBe("created team/draft at commit ID\n");
  await put(graph, [item("a", 2), item("b", 1)], "merge", { branch: "team/draft" });
  await put(graph, [item("a", 3)]);

  expect(await run("diff team/draft --limit 1")).toBe(
    'diff ID → ID\n  ~ Item a  n: 1 → 2\n  + Item b  key: "b", n: 1\n',
  );
  expect(JSON.parse(await run("diff team/draft --summary --json"))).toEqual({
    from_commit_id: "ID",
    to_commit_id: "ID",
    base_commit_id: "ID",
    summary: [{ kind: "node", type: "Item", inserted: 1, updated: 1, deleted: 0 }],
  });
  expect(await run("merge team/draft")).toMatch(
    /^error: the merge has 1 conflict.*\n {2}divergent_update: Item "a" was updated on both/,
  );
  await put(graph, [item("a", 2)]);
  expect(await run("merge team/draft --dry-run --summary")).toBe(
    "dry run of team/draft into main: merged\n  node Item  +1 ~0 -0\n",
  );
  expect(await run("merge team/draft --delete-branch")).toBe(
    "team/draft into main: merged, commit ID\ndeleted team/draft\n",
  );
  expect(
    (await run("create a/b")) + (await run("merge-base a/b")) + (await run("delete a/b")) + (await run("list")),
  ).toBe("created a/b at commit ID\nID\ndeleted a/b\nmain\n");
});

test("a token that may only read can review and dry-run, but not create, delete or merge", async () => {
  const graph = await newGraph(SCHEMA);
  await graph.createBranch({ name: "draft" });
  const { ask } = await served(graph, { ines: "secret" });
  const headers = { Authorization: "Bearer secret" };
  const calls = [
    ["branches/diff?source=draft", { headers }],
    ["branches/merge", json({ source: "draft", dry_run: true }, headers)],
    ["branches/merge", json({ source: "draft" }, headers)],
    ["branches/merge", json({ source: "draft", dry_run: false }, headers)],
    ["branches", json({ name: "other" }, headers)],
    ["branches/draft", { method: "DELETE", headers }],
  ];
  expect(await Promise.all(calls.map(async (call) => (await ask(...call)).status))).toEqual([
    200, 200, 403, 403, 403, 403,
  ]);
});
