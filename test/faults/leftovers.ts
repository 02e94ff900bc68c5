import { expect, vi } from "vitest";
import { LocalGraph } from "../../src/api/local-graph.js";
import { check } from "../../src/graph/maintain/check.js";
import { textOf } from "../support/replay.js";

/**
 * For a graph that has only main, cleaned up to a head that made no dataset. A file is left over unless an export reads
 * it, or it is the record of a commit that a slot names.
 */
export async function expectNoLeftover(objects) {
  const read = vi.spyOn(objects, "read");
  const graph = await LocalGraph.open(objects);
  await textOf(await graph.export({}));
  const used = new Set(read.mock.calls.map(([key]) => key));
  read.mockRestore();
  for (const { key } of await objects.walk("branches"))
    used.add(`commits/${/"commit":"(\w+)"/.exec((await objects.read(key)).toString())?.[1]}`);

  const left = [];
  for (const folder of ["data", "commits", "drafts", "folds"])
    for (const { key } of await objects.walk(folder))
      if (!used.has(key.replace(/\.lance\/.*/, ".windows"))) left.push(key);
  expect(left).toEqual([]);
  expect((await check(graph.store)).problems).toEqual([]);
}
