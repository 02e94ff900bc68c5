import { newGraph } from "../support/graphs.js";
import { MemorySource, nodeType, TEXT } from "../support/memory-source.js";
import { describeSource } from "./source-conformance.js";
import { graphSource, ITEM, tableSource } from "./sources.js";

describeSource("a graph", async () => graphSource(await newGraph(ITEM)));

describeSource("the plain model", async () => {
  const type = nodeType("item", "Item", { key: TEXT, n: { kind: "int", bits: 64, signed: true }, text: TEXT });
  const source = new MemorySource([type]);
  const rows = new Map();
  const write = async (puts, deletes = []) => {
    for (const { key, n, text } of puts) rows.set(key, [key, n ?? null, text ?? null]);
    for (const key of deletes) rows.delete(key);
    source.add([[type, rows]]);
  };
  return { source, write };
});

for (const stable of [false, true]) {
  describeSource(`a LanceDB table ${stable ? "with" : "without"} stable row ids`, () =>
    tableSource({ storageOptions: { newTableEnableStableRowIds: String(stable) } }),
  );
}
