/** In a graph of many types, a commit's record follows its change. */
import { readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, it, vi } from "vitest";
import { check } from "../../src/graph/maintain/check.js";
import { cleanup } from "../../src/graph/maintain/cleanup.js";
import { optimize } from "../../src/graph/maintain/optimize.js";
import { newGraph, put, refusal, reopen } from "../support/graphs.js";
import { seeded, seeds } from "../support/random.js";
import { parseExact, readFeed, replay, stateOf, textOf } from "../support/replay.js";
import { FULL, sized } from "../support/sample.js";

const schemaOf = (types) =>
  Array.from({ length: types }, (_, index) => `node T${index} { key: String @key  n: I32? }`).join("\n");
const row = (type, n, key = "a") => ({ type: `T${type}`, data: { key, n } });
const recordOf = (graph, id) => join(graph.uri, "commits", id);
const exported = async (graph, branch = "main") => stateOf(await textOf(await graph.export({ branch })));
const twoPasses = async ({ store }) => {
  for (let pass = 0; pass < 2; pass++) await cleanup(store, { graceMs: 0, confirm: true });
};

it("one-row commits to 4,000 types have small records, and a head is read from a few of them", async () => {
  const graph = await newGraph(schemaOf(4000));
  const sizes = [];
  let longest = 0;
  for (let n = 0; n < sized(150, 5000); n++) {
    let commit = await graph.store.commits.require(await put(graph, [row(n % 4000, n)]));
    sizes.push(statSync(recordOf(graph, commit.id)).size);
    let chain = 1;
    for (; commit.record.pinsOver !== undefined; chain++)
      commit = await graph.store.commits.require(commit.record.pinsOver);
    longest = Math.max(longest, chain);
  }
  expect(sizes[0]).toBeLessThan(600);
  expect(sizes.reduce((sum, size) => sum + size) / sizes.length).toBeLessThan(1500);
  expect(longest).toBeLessThanOrEqual(6);

  const cold = await reopen(graph.uri);
  const read = vi.spyOn(cold.store.objects, "read");
  const { pins } = (await cold.source.head("main")).commit;
  // A packed record is one block of its pack, which is found through the index at the pack's start.
  const records = read.mock.calls.filter(([key, range]) => key.startsWith("commits/") && range?.[0] !== 0);
  expect(records.length).toBeLessThanOrEqual(6);
  expect(pins.filter(({ rows }) => rows === 1)).toHaveLength(Math.min(4000, sizes.length));
});

it.each([
  [256, "graphfeed 1"],
  [257, "graphfeed 2"],
])("a record of a graph with %i types starts with %s", async (types, start) => {
  const graph = await newGraph(schemaOf(types));
  expect(readFileSync(recordOf(graph, await put(graph, [row(0, 0)])), "latin1").slice(0, 11)).toBe(start);
});

it("a lost record that a later one builds on is named, and cleanup refuses to go on", async () => {
  const graph = await newGraph(schemaOf(300));
  const under = await put(
    graph,
    Array.from({ length: 20 }, (_, type) => row(type, 0)),
  );
  for (const n of [1, 2]) await put(graph, [row(0, n)]);
  rmSync(recordOf(graph, under));
  const cold = await reopen(graph.uri);
  for (const call of [() => cold.export({}), () => twoPasses(cold)])
    expect((await refusal(call())).details.reason).toBe("damaged");
  expect((await check(cold.store)).problems.map(({ file }) => file)).toEqual([`commits/${under}`]);
});

it.each(seeds(sized(1, 10)))(
  "drafts, merges, schema changes and cleanups keep every pin, with seed %i",
  async (seed) => {
    const { below, pick } = seeded(seed);
    const graph = await newGraph(schemaOf(300));
    const model = new Map();
    const rows = (key) =>
      [...new Set(Array.from({ length: pick([1, 1, 9, 40]) }, () => below(300)))].map((type) =>
        row(type, below(1000), key),
      );
    const apply = (state, records) =>
      records.reduce(
        (all, { type, data }) => all.set(`node/${type}/${data.key}`, { data: parseExact(JSON.stringify(data)) }),
        state,
      );
    const draft = async (as, records) => {
      const inserts = records.map(({ type, data }) => `insert ${type} { key: "${data.key}", n: ${data.n} }`);
      return (await graph.mutate({ query: `query q() as ${as} { ${inserts.join("\n")} }` })).commit.graph_commit_id;
    };
    const steps = [
      async (records) => void (await put(graph, records)),
      async (records) => void (await graph.publishCommit(await draft("commit", records))),
      async (records, step) => {
        await put(graph, records, "merge", { branch: `b${step}`, from: "main" });
        const own = rows("main");
        await put(graph, own);
        apply(model, own);
        await graph.merge({ source: `b${step}`, delete_branch: true });
      },
      async (records) => {
        const [lower, upper] = [rows("lower"), rows("upper")];
        const root = await draft("unattached branch", lower);
        const top = await draft(`unattached branch on "${root}"`, upper);
        const { changes } = await (await reopen(graph.uri)).diff({ from: "main", to: top });
        expect(replay(new Map(), changes.map(parseExact))).toEqual(apply(new Map(), [...lower, ...upper]));
        await put(graph, records);
        // A cleanup that is killed can leave a snapshot's record without the one under it.
        rmSync(recordOf(graph, root));
      },
      async (records, step) => {
        await graph.applySchema({ schema_source: `node New${step} { key: String @key }\n${schemaOf(300)}` });
        await put(graph, records);
      },
    ];
    for (let step = 0; step < 15; step++) {
      const { cursor } = await graph.poll({});
      const [before, records] = [new Map(model), rows("a")];
      await steps[step < steps.length ? step : below(steps.length)](records, step);
      apply(model, records);
      const cold = await reopen(graph.uri);
      const { changes } = await readFeed((page) => cold.poll(page), { cursor });
      expect(replay(before, changes.map(parseExact))).toEqual(model);
      if (step % 4 === 3) await twoPasses(cold);
    }
    if (FULL) await optimize(graph.store, undefined);
    await twoPasses(graph);
    expect(await exported(await reopen(graph.uri))).toEqual(model);
    expect((await check(graph.store)).problems).toEqual([]);
  },
);
