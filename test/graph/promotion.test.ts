import { connect } from "@lancedb/lancedb";
import { expect, it } from "vitest";
import { promote } from "../../src/graph/promote/promote.js";
import { newGraph, put } from "../support/graphs.js";

it("a promoted table follows the head", async () => {
  const graph = await newGraph("node Item { key: String @key  n: I32? }  edge Link: Item -> Item");
  const item = (key, n) => ({ type: "Item", data: { key, n } });
  const rows = async () =>
    (await (await (await connect(`${graph.uri}/tables`)).openTable("node.Item")).query().toArray())
      .map(({ id, n }) => `${id}${n}`)
      .sort();
  await put(graph, [item("a", 1), item("b", 1)]);
  expect((await promote(graph.store)).datasets.map(({ promotion }) => promotion)).toEqual(["promoted", "promoted"]);
  expect(await rows()).toEqual(["a1", "b1"]);
  await put(graph, [item("a", 2), item("c", 1)], "overwrite");
  expect((await promote(graph.store)).datasets.map(({ promotion }) => promotion)).toEqual(["promoted", "promoted"]);
  expect(await rows()).toEqual(["a2", "c1"]);
});
