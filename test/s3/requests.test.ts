import { expect, it } from "vitest";
import { pagesOf } from "../../feed/subscription.js";
import { LocalGraph, objectsAt } from "../../src/api/local-graph.js";
import { copyTo, newGraph, objectsOf, put } from "../support/graphs.js";
import { describeOnS3 } from "../support/s3.js";
import { oneTestIn, sized } from "../support/sample.js";

const itOnSample = oneTestIn(2);

const SCHEMA = "node Item { key: String @key  n: I64? }\nnode Other { key: String @key }";
const item = (key, n = 0) => [{ type: "Item", data: { key, n } }];

describeOnS3("requests to S3", (s3) => {
  /** The history is written on disk, which is quicker, and then copied. */
  async function ofDepth(depth) {
    const local = await newGraph(SCHEMA);
    for (let n = 0; n < depth; n++) await put(local, item(`k${n % 50}`, n));
    return copyTo(s3.place(), await objectsOf(local));
  }

  itOnSample("are as few at a great depth as at 10", async () => {
    const costs = [];
    for (const depth of [10, sized(208, 2000)]) {
      const place = await ofDepth(depth);
      let graph;
      const opening = await s3.counted(async () => (graph = await LocalGraph.open(objectsAt(place))));
      const { cursor } = await graph.poll({});
      const idle = await s3.counted(() => graph.poll({ cursor }));
      // One in 32 folds, so each series has one. The first fold of a process also connects Lance.
      for (let n = 0; n < 33; n++) await put(graph, item("warm", n));
      const series = [];
      for (let n = 0; n < 33; n++) series.push(await s3.counted(() => put(graph, item("k1", -1 - n))));
      // One in 32 also makes a pack, once its slot is claimed. In a server, no write waits for that.
      const commits = series.map((lines) => 1 + lines.findIndex((line) => /^PUT .*\/branches\//.test(line)));
      expect(series.flat().length / series.length).toBeLessThanOrEqual(20);
      commits.sort((a, b) => a - b);
      costs.push({ opening: opening.length, idle: idle.length, commit: commits[16], worst: commits.at(-1) });
    }

    const [shallow, deep] = costs;
    expect(shallow.idle).toBeLessThanOrEqual(2);
    expect(Math.max(shallow.worst, deep.worst)).toBeLessThanOrEqual(20);
    expect({ ...deep, worst: 0 }).toEqual({ ...shallow, worst: 0 });
  });

  itOnSample("to catch up are a few for each pack and for each of the newest commits", async () => {
    const depth = sized(646, 10_022);
    const place = await ofDepth(depth);
    let blocks = 0;
    const requests = await s3.counted(async () => {
      const { feed } = await LocalGraph.open(objectsAt(place));
      for await (const page of pagesOf(feed, { start: "beginning" })) blocks += page.blocks.length;
    });
    // Both depths leave the most commits unpacked that there can be.
    expect(blocks).toBe(depth);
    expect(requests.length).toBeLessThanOrEqual(sized(120, 200));
  });

  it("of a merge write only its commit and its slot", async () => {
    const graph = await LocalGraph.open(objectsAt(await ofDepth(3)));
    await put(graph, [...item("theirs"), { type: "Other", data: { key: "o" } }], "merge", {
      branch: "b",
      from: "main",
    });
    await put(graph, item("ours"));
    const requests = await s3.counted(() => graph.merge({ source: "b" }));
    expect(requests.filter((line) => !/^(GET|HEAD) /.test(line)).map((line) => line.split("/")[3])).toEqual([
      "commits",
      "branches",
    ]);
  });
});
