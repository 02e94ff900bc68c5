import { expect, it } from "vitest";
import { CheckpointLog } from "../../connectors/objects/checkpoint-log.js";
import { TakenOver } from "../../feed/sink.js";
import { LocalGraph, objectsAt } from "../../src/api/local-graph.js";
import { promote } from "../../src/graph/promote/promote.js";
import { seams } from "../../src/graph/store/seams.js";
import { describeSource } from "../feed/source-conformance.js";
import { graphSource, ITEM } from "../feed/sources.js";
import { put, refusal } from "../support/graphs.js";
import { readFeed } from "../support/replay.js";
import { describeOnS3, s3Error } from "../support/s3.js";
import { oneTestIn } from "../support/sample.js";
import { brief } from "../support/tables.js";
import { items } from "../support/workers.js";

const open = (place) => LocalGraph.open(objectsAt(place));
const feed = async (graph) => brief((await readFeed((page) => graph.poll(page), { start: "beginning" })).changes);
const isSlot = (line) => /^PUT .*\/branches\//.test(line);

describeOnS3("a graph on S3", (s3) => {
  async function newGraph() {
    const place = s3.place();
    await LocalGraph.init(objectsAt(place), ITEM);
    return open(place);
  }

  describeSource("it", async () => graphSource(await newGraph()));

  it("lets racing writers each commit once", async () => {
    const { uri } = await newGraph();
    const writers = await Promise.all([..."abcd"].map(() => open(uri)));
    await Promise.all(writers.map((graph, n) => put(graph, items("abcd"[n])).then(() => put(graph, items("efgh"[n])))));
    expect((await feed(await open(uri))).sort()).toEqual([..."abcdefgh"].map((key) => `insert ${key}`));
  });

  it("is refused by a store that ignores conditional writes, before anything is published", async () => {
    const graph = await newGraph();
    s3.meddle = async (_line, forward) => {
      const answer = await forward();
      return answer.status === 412 ? { status: 200 } : answer;
    };
    const cause = /does not honour conditional writes/;
    expect((await refusal(put(await open(graph.uri), items("a")))).message).toMatch(cause);
    expect((await refusal(LocalGraph.init(objectsAt(s3.place()), ITEM))).message).toMatch(cause);
    expect(await feed(graph)).toEqual([]);
  });

  it.each([
    ["took effect", true, "hang up"],
    ["took effect", true, s3Error(500, "InternalError")],
    ["did not", false, "hang up"],
  ])("settles a publish that got no answer and %s", async (_name, arrives, answer) => {
    const graph = await newGraph();
    s3.meddle = async (line, forward) => {
      if (!isSlot(line)) return undefined;
      s3.meddle = undefined;
      if (arrives) await forward();
      return answer;
    };
    const id = await put(graph, items("a"));
    expect(s3.meddle).toBeUndefined();
    const { blocks } = await (await open(graph.uri)).poll({ start: "beginning" });
    expect(blocks.map(({ cause }) => cause.graph_commit_id)).toEqual([id]);
  });

  it("does not take a rival's slot for its own after a lost answer", async () => {
    const graph = await newGraph();
    s3.meddle = async (line) => {
      if (!isSlot(line)) return undefined;
      s3.meddle = undefined;
      await put(await open(graph.uri), items("r"));
      return "hang up";
    };
    await put(graph, items("a"));
    expect(await feed(graph)).toEqual(["insert r", "insert a"]);
  });

  it("retries throttling and broken connections, Lance's too", async () => {
    const graph = await newGraph();
    const failed = new Set();
    const faults = [s3Error(503, "SlowDown"), s3Error(408, "RequestTimeout"), "hang up"];
    s3.meddle = (line) => (failed.has(line) ? undefined : faults[failed.add(line).size % 3]);
    await put(graph, items("a", 0, "x".repeat(300_000)));
    failed.clear();
    expect(await feed(await open(graph.uri))).toEqual(["insert a"]);
    expect([...failed].filter((line) => line.includes(".lance/"))).not.toEqual([]);
  });

  oneTestIn(2).each([
    ["throttles", /\/commits\//, s3Error(503, "SlowDown"), "service_unavailable"],
    ["denies", /\.windows/, s3Error(403, "AccessDenied"), "internal"],
    ["denies Lance", /\.lance\//, s3Error(403, "AccessDenied"), "internal"],
  ])("reports no gap, and no secret, while the store %s", async (_name, path, answer, code) => {
    const { uri } = await newGraph();
    const graph = await open(uri);
    await put(await open(uri), items("a", 0, "x".repeat(300_000)));
    s3.meddle = (line) => (path.test(line) ? answer : undefined);
    const error = await refusal(feed(graph));
    expect(error.code === "GenericFailure" ? "internal" : (error.code ?? "internal"), error.message).toBe(code);
    expect(error.message).not.toContain("dummy");
    s3.meddle = undefined;
    expect(await feed(graph)).toEqual(["insert a"]);
  });

  it("repairs a fork that was half made, and lets no branch's name reach another's fork", async () => {
    const graph = await newGraph();
    await put(graph, items("a"));
    for (const branch of ["b", "b/."]) await put(graph, items("b"), "merge", { branch, from: "main" });
    seams.hook = async (seam, objects) => {
      if (seam !== "forked") return;
      seams.hook = undefined;
      for (const { key } of await objects.walk("tables/node.Item.lance/_refs")) await objects.remove(key);
      throw new Error("cut short");
    };
    await refusal(promote(graph.store, "b"));
    await promote(graph.store, "b");
    expect((await refusal(promote(graph.store, "b/."))).message).toMatch(/cannot be promoted/);
    const stateOn = async (branch) => (await graph.snapshot(branch)).datasets[0].promotion;
    expect([await stateOn("b"), await stateOn("b/.")]).toEqual(["promoted", "pending"]);
  });

  it("goes on past a page of a listing that is short but not the last", async () => {
    const objects = objectsAt(s3.place());
    const page = (content) => ({ status: 200, body: `<ListBucketResult>${content}</ListBucketResult>` });
    const key = objects.locate("folder/a").split("/").slice(3).join("/");
    s3.meddle = (line) =>
      line.includes("continuation-token")
        ? page(`<Contents><Key>${key}</Key></Contents>`)
        : page("<IsTruncated>true</IsTruncated><NextContinuationToken>more</NextContinuationToken>");
    expect(await objects.first("folder")).toBe("a");
  });

  it("lets only one of two workers claim a checkpoint when an answer is lost", async () => {
    const place = s3.place();
    const [first, second] = [0, 1].map(() => new CheckpointLog(objectsAt(place), "out"));
    s3.meddle = async (line) => {
      if (!line.startsWith("PUT")) return undefined;
      s3.meddle = undefined;
      await second.claim(false);
      return "hang up";
    };
    await first.claim(false);
    expect(await refusal(second.write({ checkpoint: "stale" }))).toBeInstanceOf(TakenOver);
  });

  it("names a bucket that does not exist, and refuses keys in an address without repeating them", async () => {
    expect((await refusal(open("s3://absent/graph"))).message).toMatch(/NoSuchBucket/);
    expect(() => objectsAt("s3://key:hush@graphs/graph")).toThrow(/^(?!.*hush).*AWS_ variables/);
  });
});
