// Takes one writer to a seam in each of several graphs, and dies there. One death serves them all, since starting is slow.
import process from "node:process";
import { LocalGraph, objectsAt } from "../../dist/src/api/local-graph.js";
import { cleanup } from "../../dist/src/graph/maintain/cleanup.js";
import { optimize } from "../../dist/src/graph/maintain/optimize.js";
import { promote } from "../../dist/src/graph/promote/promote.js";
import { Promoter } from "../../dist/src/graph/promote/promoter.js";
import { seams } from "../../dist/src/graph/store/seams.js";
import { SegmentWriter } from "../../dist/src/graph/store/segment-writer.js";
import { writers } from "./writers.js";

const all = writers({ cleanup, optimize, promote, SegmentWriter, Promoter });
const stops = new Map();
seams.hook = (seam, objects) => stops.get(objects)(seam);
for (const { writer, seam, place } of JSON.parse(process.argv[2])) {
  const objects = objectsAt(place);
  const graph = await LocalGraph.open(objects);
  await new Promise((reached, failed) => {
    stops.set(objects, (passing) => passing === seam && new Promise(() => reached()));
    all[writer].run(graph).then(() => failed(new Error(`${writer} never passed ${seam}`)), failed);
  });
}
process.kill(process.pid, "SIGKILL");
