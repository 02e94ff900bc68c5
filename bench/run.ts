/** `npm run bench [-- <name>…]`. Exits 1 if a target is missed. */
import { mkdtemp, rm } from "node:fs/promises";
import { cpus, totalmem } from "node:os";
import { join } from "node:path";
import { documentBenchmark, graphArrowBenchmark, manyDocumentsBenchmark } from "./arrow.js";
import { catchUpBenchmark, largeCommitBenchmark } from "./backlog.js";
import { branchBenchmark } from "./branches.js";
import { bulkBenchmark } from "./bulk.js";
import { coldBenchmark } from "./cold.js";
import { commitBenchmark } from "./commits.js";
import { consoleBenchmark } from "./console.js";
import { diskBenchmark } from "./disk.js";
import { flatBenchmark } from "./flat.js";
import { foldBenchmark } from "./folds.js";
import { graphBenchmark } from "./graph.js";
import { idleRateBenchmark } from "./idle-rate.js";
import { kafkaGapBenchmark } from "./kafka-gap.js";
import { deliveryBenchmark, kafkaBenchmark } from "./kafka.js";
import { type Benchmark, scratchFolder } from "./measure.js";
import { memoryBenchmark } from "./memory.js";
import { lanceMirrorBenchmark, largeMirrorBenchmark, postgresBenchmark, smallVersionBenchmark } from "./mirrors.js";
import { pagingBenchmark } from "./paging.js";
import { promptnessBenchmark } from "./promptness.js";
import { raceBenchmark } from "./races.js";
import { nestedBenchmark, tableOnS3Benchmark } from "./real-tables.js";
import { backfillBenchmark, fragmentBenchmark, overwriteBenchmark } from "./rewrites.js";
import { shapeBenchmark } from "./shapes.js";
import { sizeBenchmark } from "./sizes.js";
import { streamBenchmark } from "./streams.js";
import { idleBenchmark, tableBenchmark, vectorBenchmark } from "./table.js";
import { historyBenchmark, pythonBenchmark, timeBenchmark } from "./views.js";

const BENCHMARKS = new Map<string, Benchmark>([
  ["commits", commitBenchmark],
  ["cold", coldBenchmark],
  ["large-commit", largeCommitBenchmark],
  ["catch-up", catchUpBenchmark],
  ["documents", documentBenchmark],
  ["many-documents", manyDocumentsBenchmark],
  ["graph-arrow", graphArrowBenchmark],
  ["bulk", bulkBenchmark],
  ["races", raceBenchmark],
  ["folds", foldBenchmark],
  ["sizes", sizeBenchmark],
  ["flat", flatBenchmark],
  ["paging", pagingBenchmark],
  ["shapes", shapeBenchmark],
  ["idle-rate", idleRateBenchmark],
  ["promptness", promptnessBenchmark],
  ["memory", memoryBenchmark],
  ["disk", diskBenchmark],
  ["graph", graphBenchmark],
  ["branches", branchBenchmark],
  ["table", tableBenchmark],
  ["overwrites", overwriteBenchmark],
  ["backfills", backfillBenchmark],
  ["fragments", fragmentBenchmark],
  ["nested", nestedBenchmark],
  ["table-on-s3", tableOnS3Benchmark],
  ["idle", idleBenchmark],
  ["vectors", vectorBenchmark],
  ["kafka", kafkaBenchmark],
  ["kafka-gap", kafkaGapBenchmark],
  ["delivery", deliveryBenchmark],
  ["postgres", postgresBenchmark],
  ["lancedb-mirror", lanceMirrorBenchmark],
  ["mirror-versions", smallVersionBenchmark],
  ["large-mirrors", largeMirrorBenchmark],
  ["history", historyBenchmark],
  ["times", timeBenchmark],
  ["python", pythonBenchmark],
  ["streams", streamBenchmark],
  ["console", consoleBenchmark],
]);

const names = process.argv.length > 2 ? process.argv.slice(2) : [...BENCHMARKS.keys()];
console.log(
  `${cpus().length} × ${cpus()[0]?.model ?? "CPU"}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}\n`,
);
console.log("| Work | Measured | Target | |\n|---|---|---|---|");
const scratch = scratchFolder();
for (const name of names) {
  const benchmark = BENCHMARKS.get(name);
  if (benchmark === undefined)
    throw new Error(`there is no benchmark ${name}; there is ${[...BENCHMARKS.keys()].join(", ")}`);
  const folder = await mkdtemp(join(scratch, name));
  for await (const { work, measured, target = "", met, cold } of benchmark(folder)) {
    const verdict = met === undefined ? "" : met ? "met" : cold === true ? "short" : "MISSED";
    console.log(`| ${work} | ${measured} | ${target} | ${verdict} |`);
    if (verdict === "MISSED") process.exitCode = 1;
  }
  await rm(folder, { recursive: true });
}
