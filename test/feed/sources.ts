/** A graph and a table, as the conformance suite wants them. */
import { put } from "../support/graphs.js";
import { arrowTable, newTable } from "../support/tables.js";

export const ITEM = "node Item { key: String @key  n: I64?  text: String? }";

export function graphSource(graph) {
  const record = ({ key, n = null, text = null }) =>
    `{"type":"Item","data":{"key":${JSON.stringify(key)},"n":${n},"text":${JSON.stringify(text)}}}`;
  const write = (puts, deletes = []) =>
    put(graph, [...puts.map(record), ...deletes.map((id) => ({ type: "Item", id, op: "delete" }))]);
  return { source: graph.source, write };
}

export async function tableSource(options) {
  const columns = { key: "text", n: "long", text: "text" };
  const { owner, open } = await newTable([], columns, { name: "Item", ...options });
  const write = (puts, deletes = []) => {
    let merge = owner.mergeInsert("key").whenMatchedUpdateAll().whenNotMatchedInsertAll();
    if (deletes.length > 0) merge = merge.whenNotMatchedBySourceDelete({ where: `key IN ('${deletes.join("','")}')` });
    return merge.execute(arrowTable(columns, puts));
  };
  return { source: (await open({ key: ["key"] })).source, write };
}
