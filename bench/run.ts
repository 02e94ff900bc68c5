/** `npm run bench [-- <name>…]`. Exits 1 if a target is missed. */
import { cpus, totalmem } from "node:os";
import { branchBenchmark } from "./branches.js";
import { flatBenchmark } from "./flat.js";
import { kafkaBenchmark } from "./kafka.js";
import { streamBenchmark } from "./streams.js";
import { graphBenchmark } from "./graph.js";
import { type Benchmark, scratchFolder } from "./measure.js";
import { idleBenchmark, tableBenchmark, vectorBenchmark } from "./table.js";

const BENCHMARKS = new Map<string, Benchmark>([
  ["graph", graphBenchmark],
  ["branches", branchBenchmark],
  ["flat", flatBenchmark],
  ["table", tableBenchmark],
  ["idle", idleBenchmark],
  ["vectors", vectorBenchmark],
  ["kafka", kafkaBenchmark],
  ["streams", streamBenchmark],
]);

const names = process.argv.length > 2 ? process.argv.slice(2) : [...BENCHMARKS.keys()];
console.log(
  `${cpus().length} × ${cpus()[0]?.model ?? "CPU"}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}\n`,
);
console.log("| Work | Measured | Target | |\n|---|---|---|---|");
for (const name of names) {
  const benchmark = BENCHMARKS.get(name);
  if (benchmark === undefined)
    throw new Error(`there is no benchmark ${name}; there is ${[...BENCHMARKS.keys()].join(", ")}`);
  for await (const { work, measured, target, met, cold } of benchmark(scratchFolder())) {
    console.log(`| ${work} | ${measured} | ${target} | ${met ? "met" : cold === true ? "short" : "MISSED"} |`);
    if (!met && cold !== true) process.exitCode = 1;
  }
}
