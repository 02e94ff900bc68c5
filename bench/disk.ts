import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { Contender } from "./contender.js";
import { type Benchmark, command } from "./measure.js";
import { emptyGraph, exportTo, loadFile, openGraph, peopleFile } from "./ours.js";
import { editJsonl, person, scattered } from "./people.js";

const ROWS = 1_000_000;
const COMMITS = 10_000;
const ROWS_PER_COMMIT = 10;

export const diskBenchmark: Benchmark = async function* (folder) {
  const [store, table] = [await emptyGraph(join(folder, "graph")), join(folder, "table")];
  await loadFile(store, await peopleFile(folder, ROWS));
  const graph = await openGraph(store);
  for (let step = 0; step < COMMITS * ROWS_PER_COMMIT; step += ROWS_PER_COMMIT) {
    const puts = Array.from({ length: ROWS_PER_COMMIT }, (_, more) => person(scattered(step + more, ROWS), 1));
    await graph.load([Buffer.from(editJsonl({ puts, deletes: [] }))], {});
  }
  // The first pass condemns, and the second deletes.
  for (let pass = 0; pass < 2; pass++) await command("cleanup", store, "--keep", "100", "--grace", "0s", "--confirm");
  await command("check", store);
  const owner = Contender.python();
  await owner.call("lance_table.create", table, await exportTo(store, join(folder, "rows.jsonl")));
  await owner.close();

  const [ours, theirs] = [sizeOf(store), sizeOf(table)];
  for (const [work, measure] of [
    ["Bytes of 1M rows after 10,000 commits of 10 and a cleanup to 100, against one Lance table", "files"],
    ["The same in whole blocks of the file system", "blocks"],
  ] as const) {
    const ratio = ours[measure] / theirs[measure];
    const measured = `${ratio.toFixed(2)}×: ${(ours[measure] / 1e6).toFixed(1)} against ${(theirs[measure] / 1e6).toFixed(1)} MB`;
    yield { work, measured, target: "at most 2×", met: ratio <= 2 };
  }
};

function sizeOf(folder: string): { files: number; blocks: number } {
  const total = { files: 0, blocks: 0 };
  const counted = new Set<number>();
  for (const name of readdirSync(folder, { recursive: true, encoding: "utf8" })) {
    const stat = statSync(join(folder, name));
    // As `du` does, a file with several names is counted once.
    if (counted.has(stat.ino)) continue;
    counted.add(stat.ino);
    total.files += stat.isFile() ? stat.size : 0;
    total.blocks += 512 * stat.blocks;
  }
  return total;
}
