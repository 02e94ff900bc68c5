// Commits until it is done or killed, and prints each commit's id once it is acknowledged.
import process from "node:process";
import { openGraph } from "../../dist/src/index.js";

const [path, name, count] = process.argv.slice(2);
const graph = await openGraph(path, { actor: name });
for (let n = 0; n < Number(count); n++) {
  const pad = n % 10 === 9 ? "x".repeat(300_000) : null;
  const records = [`${name}-${n}`, "shared"].map((key) =>
    JSON.stringify({ type: "Item", data: { key, by: `${name}-${n}`, pad } }),
  );
  const { commit } = await graph.load(records.join("\n"));
  process.stdout.write(`${commit.graph_commit_id}\n`);
}
