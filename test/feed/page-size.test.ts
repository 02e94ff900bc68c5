import { expect, it } from "vitest";
import { put, reopen } from "../support/graphs.js";
import { range } from "../support/tables.js";
import { items, newItems } from "../support/workers.js";

it("a page does not count a column's one long value for each null beside it", async () => {
  const graph = await newItems();
  await put(graph, [...items("z", 0, "x".repeat(600_000)), ...items(range(40).map(String))]);
  const { block } = await (await reopen(graph.uri)).feed.snapshot({ limit: 1000 });
  expect(block.runs[0].changes).toHaveLength(41);
});
