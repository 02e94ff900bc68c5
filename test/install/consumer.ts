/** A user's program. It is compiled and run against an installed package, and prints what it read. */
import { type Change, GraphfeedError, openGraph, openTable, type Table } from "graphfeed";
import { createClient } from "graphfeed/client";

const brief = (changes: readonly Change[]): string => changes.map(({ op, id }) => `${op} ${id}`).join(", ");

const graph = await openGraph("bakery.graph");
const { blocks } = await graph.poll({ start: "beginning", type: ["Loaf"] });
console.log(brief(blocks.flatMap(({ changes }) => changes)));

const table: Table = await openTable("bakery.graph/tables", "node.Loaf", { key: ["slug"] });
console.log((await table.snapshot()).datasets[0]?.entity_count);

for await (const block of createClient({ url: process.argv[2] ?? "", graph: "bakery" }).follow({
  start: "beginning",
  op: ["update"],
})) {
  if (block.changes.length === 0) continue;
  console.log(brief(block.changes));
  break;
}

await graph.commit("none").catch((error: unknown) => console.log(error instanceof GraphfeedError && error.code));

/** The compiler must refuse both, which it would not if the package's types were missing or loose. */
export function mistakes(): void {
  // @ts-expect-error A table is read-only.
  void table.load;
  // @ts-expect-error A limit is a number.
  void graph.poll({ limit: "10" });
}
