import { expect, vi } from "vitest";
import { LocalGraph } from "../../src/api/local-graph.js";
import { check } from "../../src/graph/maintain/check.js";
import { textOf } from "../support/replay.js";

/**
 * For a graph that has only main, cleaned up to a head that made no dataset. A file is left over unless an export reads
 * it, or it is the record of a commit that a slot names, or a pack.
 */
export async function expectNoLeftover(objects) {
  const read = vi.spyOn(objects, "read");
  const graph = await LocalGraph.open(objects);
  await textOf(await graph.export({}));
  const used = new Set(read.mock.calls.map(([key]) => key));
  read.mockRestore();
  for (const { key } of await objects.walk("branches"))
    used.add(`commits/${/"commit":"(\w+)"/.exec((await objects.read(key)).toString())?.[1]}`);

  // Of two packs with one slot, one is left over. So is a record's own file once a pack has the record.
  const packed = new Set();
  for (const { key } of await objects.walk("commits/packs")) {
    const [, folder, first, last] = /([\w-]+)\.(\d+)-(\d+)\./.exec(key);
    const slots = Array.from({ length: last - first + 1 }, (_, n) => `${folder} ${Number(first) + n}`);
    if (key.endsWith(".pack") && !slots.some((slot) => packed.has(slot))) used.add(key);
    else used.delete(key);
    for (const slot of slots) packed.add(slot);
  }
  for (const { key } of await objects.walk("branches")) {
    const [, folder, countdown] = key.split("/");
    const slot = (await objects.read(key)).toString();
    const record = `commits/${/"commit":"(\w+)"/.exec(slot)?.[1]}`;
    if (slot.includes('"event":"commit"') && packed.has(`${folder} ${999_999_999_999 - countdown}`))
      used.delete(record);
  }

  const left = [];
  for (const folder of ["data", "commits", "drafts", "folds"])
    for (const { key } of await objects.walk(folder))
      if (!used.has(key.replace(/\.lance\/.*/, ".windows"))) left.push(key);
  expect(left).toEqual([]);
  expect((await check(graph.store)).problems).toEqual([]);
}
