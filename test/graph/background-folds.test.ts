import { afterEach, describe, expect, it, vi } from "vitest";
import { LocalGraph, objectsAt } from "../../src/api/local-graph.js";
import { check } from "../../src/graph/maintain/check.js";
import { cleanup } from "../../src/graph/maintain/cleanup.js";
import { foldLimits } from "../../src/graph/maintain/fold.js";
import { seams } from "../../src/graph/store/seams.js";
import { newGraph, put } from "../support/graphs.js";
import { stateOf, textOf } from "../support/replay.js";

const HOUR = 3_600_000;
const SCHEMA = "node Item { key: String @key  n: String }";
const [DUE, BOUND] = [4, 16];
foldLimits.segments = DUE;

afterEach(() => {
  seams.hook = undefined;
  vi.useRealTimers();
});

const open = ({ uri }) => LocalGraph.open(objectsAt(uri));

/** A handle that folds in the background, with the rows that its graph must have. */
async function lasting() {
  const graph = await newGraph(SCHEMA);
  const [failures, rows] = [[], new Map()];
  graph.store.upkeep.moveToBackground((error) => failures.push(error));
  let n = 0;
  return {
    graph,
    failures,
    idle: () => graph.store.upkeep.idle(),
    /** Each commit updates a row, adds one, and removes one of an earlier commit. */
    async write(commits, writer = graph) {
      for (const end = n + commits; n < end; n++) {
        const puts = ["same", `k${n}`].map((key) => ({ type: "Item", data: { key, n: String(n) } }));
        await put(writer, [...puts, { type: "Item", id: `k${n - 3}`, op: "delete" }]);
        for (const { data } of puts) rows.set(`node/Item/${data.key}`, { data });
        rows.delete(`node/Item/k${n - 3}`);
      }
    },
    /** "D" for each dataset of the head, and "i" for each inline segment. */
    async layout() {
      const [pin] = (await graph.source.head("main")).commit.pins;
      return (await graph.store.layout(pin)).map((ref) => ("dataset" in ref ? "D" : "i")).join("");
    },
    async expectWhole() {
      await graph.store.upkeep.idle();
      const cold = await open(graph);
      expect(stateOf(await textOf(await cold.export({})))).toEqual(rows);
      expect((await check(cold.store)).problems).toEqual([]);
    },
  };
}

/** Holds the next fold before its record, until the returned function is called. */
function holdNextFold() {
  let release;
  const released = new Promise((resolve) => (release = resolve));
  const reached = new Promise((resolve) => {
    seams.hook = async (seam) => {
      if (seam !== "chained") return;
      seams.hook = undefined;
      resolve();
      await released;
    };
  });
  return { reached, release };
}

/** The fold is of the state two commits before the head, and no commit names it yet. */
async function withUnadoptedFold() {
  const handle = await lasting();
  const { reached, release } = holdNextFold();
  await handle.write(DUE);
  await reached;
  await handle.write(2);
  release();
  await handle.idle();
  expect(await handle.layout()).toBe("iiiiii");
  return handle;
}

it("folds the head after the commit that makes it due, where every process finds it", async () => {
  const { write, idle, layout, expectWhole } = await lasting();
  await write(DUE);
  await idle();
  expect(await layout()).toBe("D");
  await expectWhole();
});

it("lets writes pass a fold, and the next one adopts it", async () => {
  const { write, layout, expectWhole } = await withUnadoptedFold();
  await write(1);
  expect(await layout()).toMatch(/^(Diii|D)$/);
  await expectWhole();
});

it("folds the segments that come during a long fold among themselves", async () => {
  const { graph, write, layout, expectWhole } = await lasting();
  const { reached, release } = holdNextFold();
  await write(DUE);
  await reached;
  await write(DUE);
  await vi.waitFor(async () => expect(await layout()).toBe("iiiiD"));
  await write(1);
  release();
  await graph.store.upkeep.idle();
  await write(1);
  await expectWhole();
  expect(await layout()).toMatch(/^(DDii|D)$/);
});

it("does not adopt a fold whose segments another process has folded, or whose type has other columns", async () => {
  const refolded = await withUnadoptedFold();
  await refolded.write(1, await open(refolded.graph));
  await refolded.write(1);
  await refolded.expectWhole();

  const { graph, write, idle } = await withUnadoptedFold();
  await graph.applySchema({ schema_source: SCHEMA.replace("n: String", "n: String  more: I32?") });
  await put(graph, [{ type: "Item", data: { key: "wide", n: "", more: 7 } }]);
  await write(DUE);
  await idle();
  expect(await textOf(await (await open(graph)).export({}))).toContain('"more":7');
});

it("does not adopt a fold that a restored backup lacks", async () => {
  const { graph, write, expectWhole } = await withUnadoptedFold();
  for (const folder of ["folds", "data"]) await graph.store.objects.remove(folder);
  await write(1);
  await expectWhole();
});

it("keeps the segments bounded when every fold in the background fails", async () => {
  const { graph, write, idle, layout, failures, expectWhole } = await lasting();
  const full = vi.spyOn(graph.store.segments.datasets, "create").mockRejectedValue(new Error("no room"));
  await write(BOUND);
  await expect(write(1)).rejects.toThrow("no room");
  await idle();
  expect([failures[0].message, (await layout()).length]).toEqual(["no room", BOUND]);
  full.mockRestore();
  await write(1);
  expect((await layout()).length).toBeLessThan(DUE);
  await expectWhole();
});

it("stops a fold when it is closed, and leaves no file of it", async () => {
  const { graph, write, failures, expectWhole } = await lasting();
  await write(DUE);
  await graph.store.upkeep.close();
  expect([failures, await graph.store.objects.walk("data"), await graph.store.objects.walk("folds")]).toEqual([
    [],
    [],
    [],
  ]);
  await expectWhole();
});

describe("a fold that cleanup deletes before it is adopted", () => {
  const pass = async (graph, graceMs) => cleanup((await open(graph)).store, { keep: 1, graceMs, confirm: true });
  const passTime = (ms) => vi.setSystemTime(Date.now() + ms);

  it("is not named by a write that begins afterwards", async () => {
    const { graph, write, expectWhole } = await withUnadoptedFold();
    await pass(graph, HOUR);
    passTime(HOUR);
    await pass(graph, HOUR);
    expect(await graph.store.objects.walk("data")).toEqual([]);
    await write(1);
    await expectWhole();
  });

  it("is not named by a write that has just chosen it, however quick that write is", async () => {
    const { graph, write, expectWhole } = await withUnadoptedFold();
    await pass(graph, 10 * HOUR);
    passTime(2 * HOUR);
    const { commits, objects } = graph.store;
    vi.spyOn(commits, "write").mockImplementationOnce(async (record, payload) => {
      expect(record.changes[0].layout[0]).toHaveProperty("dataset");
      await pass(graph, HOUR);
      expect(await objects.walk("data")).toEqual([]);
      return commits.write(record, payload);
    });
    await write(1);
    await expectWhole();
  });
});
