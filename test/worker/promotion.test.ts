import { connect } from "@lancedb/lancedb";
import { expect, it } from "vitest";
import { graphfeed } from "../support/command.js";
import { put } from "../support/graphs.js";
import { configured, items, newItems, soon } from "../support/workers.js";

const open = async (graph, branch = undefined) =>
  (await connect(`${graph.uri}/tables`)).openTable("node.Item", undefined, { branch });
const idsOf = async (graph, branch = undefined) =>
  (await (await open(graph, branch)).query().toArray())
    .map(({ id }) => id)
    .sort()
    .join("");

async function withDraft() {
  const graph = await newItems();
  await put(graph, items("ab"));
  await graph.createBranch({ name: "draft" });
  await put(graph, items("d"), "merge", { branch: "draft" });
  return graph;
}

it("the command promotes a branch, fails on a block, and clears it with --rebuild", async () => {
  const graph = await withDraft();
  expect(await graphfeed(["promote", graph.uri, "--branch", "draft"])).toMatchObject({
    code: 0,
    stdout: "tables/node.Item.lance on branch draft  promoted\n",
  });
  expect([await idsOf(graph), await idsOf(graph, "draft")]).toEqual(["ab", "abd"]);

  await (await open(graph)).delete("id = 'a'");
  const blocked = await graphfeed(["promote", graph.uri]);
  expect(blocked.code).not.toBe(0);
  expect(blocked.stdout).toContain(
    "blocked: version 2 of the table was written by something other than graphfeed promote",
  );
  expect(blocked.stderr).toContain("promote --rebuild");

  const rebuilt = await graphfeed(["promote", graph.uri, "--rebuild", "--json"]);
  expect(JSON.parse(rebuilt.stdout)).toMatchObject({
    branch: "main",
    datasets: [{ type_key: "node:Item", dataset_path: "tables/node.Item.lance", promotion: "promoted" }],
  });
  expect([await idsOf(graph), await idsOf(graph, "draft")]).toEqual(["ab", "abd"]);
});

it("a worker with no sink promotes the branches that are listed", async () => {
  const graph = await withDraft();
  await configured({ store: graph.uri, promote: ["main", "draft"] }, {}).once();
  expect([await idsOf(graph), await idsOf(graph, "draft")]).toEqual(["ab", "abd"]);
});

it("a server follows the head, and shows a block in its snapshot, metrics and log", async () => {
  const graph = await withDraft();
  const server = await configured({ store: graph.uri, promote: true }, {}).launch("serve", "--unauthenticated");
  const pins = (state) => server.metric(`promotion_pins{source="g",branch="main",state="${state}"}`);
  const dataset = async (branch) =>
    (await (await fetch(`${server.url}/graphs/g/snapshot?branch=${branch}`)).json()).datasets[0];
  await soon(async () => expect(await pins("promoted")).toBe(1));
  await put(graph, items("c"));
  await soon(async () => expect(await dataset("main")).toMatchObject({ promotion: "promoted", entity_count: 3 }));
  expect(await idsOf(graph)).toBe("abc");
  expect((await dataset("draft")).promotion).toBe("pending");

  await (await open(graph)).delete("id = 'a'");
  await put(graph, items("e"));
  await soon(() => expect(server.output.stderr).toContain("promotion is blocked"));
  expect([await pins("promoted"), await pins("pending"), await pins("blocked")]).toEqual([0, 0, 1]);
  expect(await dataset("main")).toMatchObject({ promotion: "blocked", blocked_reason: expect.stringContaining("3") });
  expect((await server.stop()).code).toBe(0);
});
