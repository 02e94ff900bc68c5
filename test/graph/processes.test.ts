import { expect, it } from "vitest";
import { ROOT, startNode } from "../support/command.js";
import { newGraph } from "../support/graphs.js";
import { linesOf, parseExact, readFeed, replay, stateOf, textOf } from "../support/replay.js";
import { sample, sized } from "../support/sample.js";

const SCHEMA = "node Item { key: String @key  by: String  pad: String? }";
const writer = (graph, name, count) =>
  startNode([`${ROOT}test/graph/writer-process.js`, graph.uri, name, String(count)]);

/** Each commit is whole, and its before image is what the commit before it wrote. */
async function verifiedIds(graph) {
  const { blocks, changes } = await readFeed((request) => graph.poll(request), { start: "beginning" });
  expect(blocks.map((block) => block.changes.length)).toEqual(blocks.map(() => 2));
  expect(replay(new Map(), changes.map(parseExact))).toEqual(stateOf(await textOf(await graph.export({}))));
  return blocks.map(({ cause }) => cause.graph_commit_id);
}

it("four processes that write at once lose no acknowledged commit", async () => {
  const graph = await newGraph(SCHEMA);
  const each = sized(20, 60);
  const ends = await Promise.all(["a", "b", "c", "d"].map((name) => writer(graph, name, each).ended));
  expect(ends.map(({ code, stderr }) => [code, stderr])).toEqual(ends.map(() => [0, ""]));
  const acknowledged = ends.flatMap(({ stdout }) => linesOf(stdout));
  expect(acknowledged).toHaveLength(4 * each);
  expect((await verifiedIds(graph)).sort()).toEqual(acknowledged.sort());
});

it("writers that are killed leave only whole commits, and need no recovery", async () => {
  const graph = await newGraph(SCHEMA);
  const acknowledged = [];
  for (const commits of sample([3, 9, 16, 29], 2)) {
    const writers = ["a", "b"].map((name) => writer(graph, `${name}${commits}`, Infinity));
    await writers[0].printed("stdout", new RegExp(`^(.+\\n){${commits}}`));
    for (const { child } of writers) child.kill("SIGKILL");
    for (const { ended } of writers) acknowledged.push(...linesOf((await ended).stdout));
  }
  expect(await verifiedIds(graph)).toEqual(expect.arrayContaining(acknowledged));
});
