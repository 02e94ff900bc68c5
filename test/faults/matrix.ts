/** Writer × seam × fault × what comes next, on any storage. */
import { beforeAll, describe, expect, it, onTestFinished, vi } from "vitest";
import { connectTo } from "../../connectors/lance/library.js";
import { LocalGraph, objectsAt } from "../../src/api/local-graph.js";
import { cleanup } from "../../src/graph/maintain/cleanup.js";
import { optimize } from "../../src/graph/maintain/optimize.js";
import { promote } from "../../src/graph/promote/promote.js";
import { Promoter } from "../../src/graph/promote/promoter.js";
import { seams } from "../../src/graph/store/seams.js";
import { SegmentWriter } from "../../src/graph/store/segment-writer.js";
import { ROOT, startNode } from "../support/command.js";
import { copyTo, newGraph, objectsOf } from "../support/graphs.js";
import { parseExact, readFeed, replay, stateOf, textOf } from "../support/replay.js";
import { expectNoLeftover } from "./leftovers.js";
import { item, load, SCHEMA, writers } from "./writers.js";

const WRITERS = writers({ cleanup, optimize, promote, SegmentWriter, Promoter });
const FAULTS = ["an error", "SIGKILL", "a racing commit", "a full disk"];
const NEXTS = ["the same handle", "a new handle", "cleanup"];

export const CELLS = Object.entries(WRITERS).flatMap(([writer, { seams: passed }]) =>
  passed.flatMap((seam) =>
    FAULTS.flatMap((fault) =>
      NEXTS.filter((next) => fault !== "SIGKILL" || next !== NEXTS[0]).map((next) => ({ writer, seam, fault, next })),
    ),
  ),
);

const open = (place) => LocalGraph.open(objectsAt(place));
const twoPasses = async ({ store }, keep) => {
  for (let pass = 0; pass < 2; pass++) await cleanup(store, { keep, graceMs: 0, confirm: true });
};

/** A branch that a failed write has not forked yet is still main. */
async function contents(graph, branch) {
  if (!(await graph.branches()).branches.includes(branch)) return contents(graph, "main");
  const { commit } = await graph.source.head(branch);
  const state = stateOf(await textOf(await graph.export({ branch })));
  return { branch, state, id: commit.id, depth: commit.depth };
}

/** The graph that a writer starts from, and what it makes of it without a fault. */
async function rehearse(name) {
  const { prepare, run, branch = "main", commits = 1, seams: listed } = WRITERS[name];
  const graph = await newGraph(SCHEMA);
  await load(graph, [item("a"), item("b")]);
  await load(graph, [item("b", "again")]);
  await prepare?.(graph);
  const before = await contents(graph, branch);
  const files = await objectsOf(graph);
  const passed = new Set();
  seams.hook = async (seam) => void passed.add(seam);
  await run(graph);
  seams.hook = undefined;
  const after = await contents(graph, branch);
  expect([...passed].sort(), name).toEqual(listed.toSorted());
  expect(after.depth - before.depth, name).toBe(commits);
  return { files, before, after };
}

/** Answers whether the writer reported success, and whether a racer committed. */
async function strike(graph, { writer, seam, fault }) {
  const { objects } = graph.store;
  const cause = Object.assign(new Error(fault), fault === "a full disk" && { code: "ENOSPC" });
  let [struck, spies] = [false, []];
  seams.hook = async (passing, at) => {
    if (struck || passing !== seam || at !== objects) return;
    struck = true;
    if (fault === "an error") throw cause;
    if (fault === "a full disk")
      spies = ["create", "overwrite", "persist"].map((method) => vi.spyOn(objects, method).mockRejectedValue(cause));
    else await load(await open(graph.uri), [item("racer")], { branch: WRITERS[writer].branch, from: "main" });
  };
  onTestFinished(() => (seams.hook = undefined));
  const error = await WRITERS[writer].run(graph).then(
    () => undefined,
    (thrown) => thrown,
  );
  for (const spy of spies) spy.mockRestore();
  expect(struck).toBe(true);
  if (error && fault === "a racing commit") expect(error.code).toMatch(/^(conflict|precondition_failed)$/);
  else if (error && error !== cause) expect(error.cause ?? error).toBe(cause);
  return !error;
}

/** `storage` has `place()`, which answers a new one, and `env` for a child process. */
export function describeMatrix(cells, storage) {
  describe.each([...new Set(cells.map(({ writer }) => writer))])("%s", (writer) => {
    const { run, branch = "main", drafts = false, commits = 1, late = ["published"] } = WRITERS[writer];
    const own = cells.filter((cell) => cell.writer === writer).map((cell) => ({ ...cell }));
    let files, before, after;

    beforeAll(async () => {
      ({ files, before, after } = await rehearse(writer));
      for (const cell of own) cell.place = await copyTo(storage.place(), files);
      const killed = own.filter(({ fault }) => fault === "SIGKILL");
      if (killed.length === 0) return;
      const child = startNode([`${ROOT}test/faults/killed-process.js`, JSON.stringify(killed)], { env: storage.env });
      expect(await child.ended).toMatchObject({ signal: "SIGKILL", stderr: "" });
    });

    it.each(own)("at $seam, after $fault, goes on with $next", async (cell) => {
      const { seam, fault, next, place } = cell;
      let graph = await open(place);
      const acknowledged = fault !== "SIGKILL" && (await strike(graph, cell));
      const raced = Number(fault === "a racing commit");
      const expectState = async ({ state, depth }) => {
        const found = await contents(graph, branch);
        expect(found.state).toEqual(
          raced ? new Map([...state, ["node/Item/racer", { data: { key: "racer" } }]]) : state,
        );
        expect(found.depth).toBe(depth + raced);
        const request = { branch: found.branch, start: `after:${before.id}`, schema_changes: "emit" };
        const { changes } = await readFeed((page) => graph.poll(page), request);
        expect(replay(new Map(before.state), changes.map(parseExact))).toEqual(found.state);
      };

      if (next !== "the same handle") graph = await open(place);
      if (next === "cleanup") await twoPasses(graph, 1000);
      const stands = acknowledged || (late.includes(seam) && !drafts && commits > 0);
      if (!stands) {
        await expectState(before);
        await run(graph);
      }
      await expectState(after);

      const promotes = writer === "promotion" || (seam === "published" && fault === "SIGKILL");
      if (promotes) {
        const { datasets } = await promote(graph.store, branch);
        expect(datasets.map(({ promotion }) => promotion)).toEqual(["promoted", "promoted"]);
        const fork = datasets.find(({ type_key }) => type_key === "node:Item").native_dataset_branch;
        const table = await (
          await connectTo(`${place}/tables`)
        ).openTable("node.Item", undefined, { branch: fork ?? undefined });
        const ids = (await table.query().select(["id"]).toArray()).map(({ id }) => `node/Item/${id}`);
        const { state } = await contents(graph, branch);
        expect(ids.sort()).toEqual([...state.keys()].filter((key) => key.startsWith("node/")).sort());
      }

      for (const name of (await graph.branches()).branches) if (name !== "main") await graph.deleteBranch(name);
      await load(graph, [item("last")]);
      await graph.store.upkeep.idle();
      if (promotes) await promote(graph.store);
      await twoPasses(graph, 1);
      await expectNoLeftover(objectsAt(place));
    });
  });
}
