/** A merge that loses races ends as it would have, had it started after the winners. */
import { cpSync } from "node:fs";
import { afterEach, expect, it, vi } from "vitest";
import { check } from "../../src/graph/maintain/check.js";
import { CatchUp } from "../../src/graph/write/catch-up.js";
import { Staging } from "../../src/graph/write/staging.js";
import { tempFolder } from "../support/folders.js";
import { newGraph, put, reopen } from "../support/graphs.js";
import { racedBy, SCHEMA, writesOf } from "../support/races.js";
import { seeded, seeds } from "../support/random.js";
import { parseExact, readFeed, replay, stateOf, textOf } from "../support/replay.js";
import { sized } from "../support/sample.js";

const exported = async (graph, branch = "main") => stateOf(await textOf(await graph.export({ branch })));
const item = (key, n = 0) => ({ type: "Item", data: { key, n } });

afterEach(() => vi.restoreAllMocks());

it.each([
  ["is staged once beside writes to other ids", (rival, n) => put(rival, [item("other", n)]), 1],
  [
    "starts again after another merge, which may have moved its base",
    async (rival, n) => {
      await put(rival, [item("other", n)], "merge", { branch: `b${n}`, from: "main" });
      await rival.merge({ source: `b${n}` });
    },
    3,
  ],
])("a large merge %s", async (_name, winner, stagings) => {
  const rival = await newGraph(SCHEMA);
  const rows = Array.from({ length: 500 }, (_, index) => item(`k${index}`));
  await put(rival, rows, "merge", { branch: "side", from: "main" });
  const graph = await reopen(rival.uri);
  racedBy(
    graph,
    [0, 1].map((n) => () => winner(rival, n)),
  );
  const stage = vi.spyOn(Staging.prototype, "stage");
  expect((await graph.merge({ source: "side" })).outcome).toBe("merged");
  expect(stage.mock.contexts.filter(({ store }) => store === graph.store)).toHaveLength(stagings);
  expect((await exported(await reopen(graph.uri))).size).toBe(501);
});

it.each(seeds(sized(1, 30)))("random merges end as on a copy where nobody races them, with seed %i", async (seed) => {
  const random = seeded(seed);
  const nextWrite = writesOf(random);
  const rival = await newGraph(SCHEMA);
  const graph = await reopen(rival.uri);
  vi.spyOn(CatchUp, "suits").mockImplementation(({ redo }) => redo !== undefined);
  const write = async (branch, size) => nextWrite(await exported(rival, branch), size).run(rival, branch);
  const summary = (merging) =>
    merging.then(
      ({ outcome }) => outcome,
      (error) => error.details?.merge_conflicts ?? Promise.reject(error),
    );

  for (let round = 0; round < sized(10, 20); round++) {
    for (let count = 0; count < 2; count++) await write("main", 6);
    await rival.createBranch({ name: "side" });
    await write("side", 3);
    const copy = tempFolder();
    cpSync(rival.uri, copy, { recursive: true });
    const winner = async () => {
      await write("main", 2);
      cpSync(rival.uri, copy, { recursive: true });
    };
    racedBy(graph, new Array(1 + random.below(2)).fill(winner));
    const raced = await summary(graph.merge({ source: "side" }));
    const alone = await reopen(copy);
    expect(raced).toEqual(await summary(alone.merge({ source: "side" })));
    expect(await exported(rival)).toEqual(await exported(alone));
    await rival.deleteBranch("side");
  }
  const cold = await reopen(rival.uri);
  const { changes } = await readFeed((page) => cold.poll(page), { start: "beginning" });
  expect(replay(new Map(), changes.map(parseExact))).toEqual(await exported(cold));
  expect((await check(cold.store)).problems).toEqual([]);
});
