import { newGraph, put } from "../support/graphs.js";
import { MemorySource, nodeType, TEXT } from "../support/memory-source.js";
import { arrowTable, newTable } from "../support/tables.js";
import { describeSource } from "./source-conformance.js";

describeSource("a graph", async () => {
  const graph = await newGraph("node Item { key: String @key  n: I64?  text: String? }");
  const record = ({ key, n = null, text = null }) =>
    `{"type":"Item","data":{"key":${JSON.stringify(key)},"n":${n},"text":${JSON.stringify(text)}}}`;
  const write = (puts, deletes = []) =>
    put(graph, [...puts.map(record), ...deletes.map((id) => ({ type: "Item", id, op: "delete" }))]);
  return { source: graph.source, write };
});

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
  describeSource(`a LanceDB table ${stable ? "with" : "without"} stable row ids`, async () => {
    const columns = { key: "text", n: "long", text: "text" };
    const { owner, open } = await newTable([], columns, {
      name: "Item",
      storageOptions: { newTableEnableStableRowIds: String(stable) },
    });
    const write = (puts, deletes = []) => {
      let merge = owner.mergeInsert("key").whenMatchedUpdateAll().whenNotMatchedInsertAll();
      if (deletes.length > 0)
        merge = merge.whenNotMatchedBySourceDelete({ where: `key IN ('${deletes.join("','")}')` });
      return merge.execute(arrowTable(columns, puts));
    };
    return { source: (await open({ key: ["key"] })).source, write };
  });
}
