/** Commit records of format 2 must open in every later release. The golden folders are never rewritten. */
import { cpSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { check } from "../../src/graph/maintain/check.js";
import { ROOT } from "../support/command.js";
import { tempFolder } from "../support/folders.js";
import { put, reopen } from "../support/graphs.js";
import { parseExact, readFeed, replay, stateOf, textOf } from "../support/replay.js";

/** Each block of the stored graph, as the type, id and two values of each change. The graph must also take a commit. */
async function blocksOf(name: string, record) {
  const folder = tempFolder();
  cpSync(join(ROOT, "test/formats/golden", name, "store"), folder, { recursive: true });
  const graph = await reopen(folder);
  await put(graph, [record]);
  const { blocks, changes } = await readFeed((request) => graph.poll(request), { start: "beginning" });
  expect(replay(new Map(), changes.map(parseExact))).toEqual(stateOf(await textOf(await graph.export({}))));
  expect((await check(graph.store)).problems).toEqual([]);
  return blocks.map((block) =>
    block.changes
      .map((change) => JSON.parse(change))
      .map(({ type, id, before, after }) => [type.name, id, before?.properties.n, after?.properties.n]),
  );
}

it("records that list only some pins give every type's rows", async () => {
  const blocks = await blocksOf("many-types-2", { type: "T9", data: { key: "a", n: 4 } });
  expect(blocks[0]).toHaveLength(10);
  expect(blocks.slice(1)).toEqual([[["T0", "a", 1, 2]], [["T256", "z", undefined, 3]], [["T9", "a", 1, 4]]]);
});

it("an amended change has the winner's rows as its before images, and lacks the row that the winner made equal", async () => {
  const [, , amended] = await blocksOf("amended-2", { type: "Item", data: { key: "k02", n: 2 } });
  expect(amended).toHaveLength(39);
  expect(amended.slice(0, 3)).toEqual([
    ["Item", "k00", 5, 1],
    ["Item", "k02", undefined, 1],
    ["Item", "k03", 0, 1],
  ]);
});
