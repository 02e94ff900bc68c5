/** Writers, readers and cleanup, interleaved under faults. GRAPHFEED_SEED replays one run. */
import { afterEach, expect, it, vi } from "vitest";
import { LocalGraph } from "../../src/api/local-graph.js";
import { cleanup } from "../../src/graph/maintain/cleanup.js";
import { foldLimits } from "../../src/graph/maintain/fold.js";
import { optimize } from "../../src/graph/maintain/optimize.js";
import { Packer } from "../../src/graph/store/packer.js";
import { foldingOf } from "../../src/graph/write/folding.js";
import { put } from "../support/graphs.js";
import { seeds } from "../support/random.js";
import { parseExact, readFeed, replay, stateOf, textOf } from "../support/replay.js";
import { sized } from "../support/sample.js";
import { expectNoLeftover } from "./leftovers.js";
import { Injected, World } from "./world.js";

vi.mock("../../connectors/lance/datasets.js", async (original) => ({
  ...(await original()),
  Datasets: (await import("./world.js")).MemoryDatasets,
}));
vi.mock("../../src/graph/store/new-id.js", () => ({ newId: () => String(++World.current.ids).padStart(26, "0") }));
vi.mock("node:timers/promises", () => ({
  setTimeout: (ms) => World.current.sleep(ms),
  setImmediate: () => World.current.sleep(0),
}));
afterEach(() => vi.restoreAllMocks());

foldLimits.segments = 3;
// Packs are then made, merged and rewritten all the time, and right behind the head.
Packer.sizes = { smallest: 2, merged: [16, 4], loose: 1 };

const GRACE_MS = 1500;
const STEPS = 25;
const SCHEMA = "node Item { key: String @key  by: String }\nnode Side { key: String @key  by: String }";

function isExpected(error) {
  if (error instanceof Injected || error.cause instanceof Injected) return true;
  return ["conflict", "change_feed_gap", "service_unavailable"].includes(error.code);
}

/** What a reader must see at each commit, from the commit's parents and the write that its actor's name stands for. */
function modelOf(graph, writes) {
  const states = new Map();
  const stateAt = async (id) => {
    if (states.has(id)) return states.get(id);
    const { parent_commit_id: parent, merged_parent_commit_id: merged, actor_id: actor } = await graph.commit(id);
    const state = new Map(parent ? await stateAt(parent) : []);
    const { records = [], branch } = writes.get(actor) ?? {};
    for (const { type, id: gone, data } of records)
      if (data) state.set(`node/${type}/${data.key}`, { data });
      else state.delete(`node/${type}/${gone}`);
    if (merged) for (const [key, row] of await stateAt(merged)) if (key.includes(`/${branch}.`)) state.set(key, row);
    return states.set(id, state).get(id);
  };
  return stateAt;
}

async function simulate(seed) {
  const world = new World(seed, 5 * GRACE_MS);
  const { random } = world;
  for (const clock of [Date, performance]) vi.spyOn(clock, "now").mockImplementation(() => world.now);
  vi.spyOn(Math, "random").mockImplementation(() => random.below(1000) / 1000);
  const [writes, acknowledged, snapshots, blocks, failures] = [new Map(), [], [], [], []];
  const seen = { gaps: 0, merges: 0, removed: 0, adoptions: 0 };

  /** Each write is made under a name of its own. */
  const named = (graph, describe) => {
    const name = `w${writes.size}`;
    writes.set(name, describe(name));
    return [graph.as(name), writes.get(name)];
  };
  const row = (type, key, by) => ({
    type,
    data: { key, by: random.chance(type === "Side" ? 0.3 : 0.04) ? by.padEnd(270_000) : by },
  });
  const write = async (graph) => {
    if (random.chance(0.15)) return optimize(graph.store, undefined);
    const keys = [..."abcdefgh"];
    const [writer, { records }] = named(graph, (by) => ({
      records: [row("Item", random.pick(keys), by), { type: "Item", id: random.pick([..."xy"]), op: "delete" }].concat(
        random.chance(0.4) ? [row("Item", "z", by)] : [],
      ),
    }));
    if (random.chance(0.5)) records[1] = row("Item", records[1].id, "back");
    acknowledged.push(await put(writer, records));
    // A write that follows at once passes the fold that this one has started, and a later one adopts it.
    if (random.chance(0.45)) await write(graph);
  };
  const branchAndMerge = async (graph) => {
    const branch = `b${writes.size}`;
    const [writer, { records }] = named(graph, (by) => ({ records: [row("Side", `${branch}.1`, by)] }));
    await put(writer, records, "merge", { branch, from: "main" });
    await world.sleep(random.below(GRACE_MS));
    const [merger] = named(graph, () => ({ branch }));
    // The branch may go while the merge adopts its files.
    const deleted = world.sleep(random.below(150)).then(() => graph.deleteBranch(branch));
    const [merged] = await Promise.allSettled([merger.merge({ source: branch }), deleted]);
    if (merged.reason && merged.reason.code !== "not_found") throw merged.reason;
    if (!merged.value) return;
    seen.merges++;
    acknowledged.push(merged.value.commit.graph_commit_id);
  };
  const reader = () => {
    let [cursor, at] = [];
    return async (graph) => {
      if (cursor === undefined) {
        const { records, handshake } = await graph.baseline({});
        const state = stateOf(await textOf(records));
        ({ resume_cursor: cursor, snapshot_commit_id: at } = handshake());
        snapshots.push([at, state]);
      }
      const feed = await readFeed((page) => graph.poll(page), { cursor, limit: 2 }).catch((error) => {
        if (error.code !== "change_feed_gap") throw error;
        seen.gaps++;
        cursor = undefined;
        throw error;
      });
      for (const { cause, changes } of feed.blocks) {
        blocks.push([at, cause, changes]);
        at = cause.graph_commit_id;
      }
      cursor = feed.cursor;
    };
  };
  const clean = async ({ store }, keep = 1 + random.below(3)) => {
    seen.removed += (await cleanup(store, { keep, graceMs: GRACE_MS, confirm: true })).bytes_removed;
  };

  const live = async (step, pauseMs) => {
    let process, graph;
    const open = async () => {
      const opened = await LocalGraph.open(process.objects);
      if (step !== write) return opened;
      opened.store.upkeep.moveToBackground((error) => failures.push(error));
      const folding = foldingOf(opened.store);
      const footing = folding.footing.bind(folding);
      folding.footing = async (...given) => {
        const found = await footing(...given);
        seen.adoptions += found.outsets.length;
        return found;
      };
      return opened;
    };
    for (let done = 0; done < STEPS; done++) {
      await world.sleep(random.below(pauseMs));
      process ??= world.connect();
      const work = (async () => step((graph ??= await open())))();
      const outcome = await Promise.race([work, process.killed]).catch((error) => {
        if (!isExpected(error)) throw error;
      });
      if (outcome === "killed") process = graph = undefined;
    }
    await Promise.race([graph?.store.upkeep.idle(), process?.killed]);
  };

  await world.run(
    (async () => {
      await LocalGraph.init(world.connect().objects, SCHEMA);
      world.faulty = true;
      const pauses = [1500, 1500, 100, 1200, 3000, 2500, 3500];
      const steps = [write, write, branchAndMerge, reader(), reader(), clean, clean];
      await Promise.all(steps.map((step, index) => live(step, pauses[index])));
      world.faulty = false;
      expect(failures.filter((error) => !isExpected(error))).toEqual([]);

      const graph = await LocalGraph.open(world.connect().objects);
      const stateAt = modelOf(graph, writes);
      for (const [id, state] of snapshots) expect(state).toEqual(await stateAt(id));
      for (const [last, cause, changes] of blocks) {
        expect(cause.parent_commit_id).toBe(last);
        expect(replay(new Map(await stateAt(last)), changes.map(parseExact))).toEqual(
          await stateAt(cause.graph_commit_id),
        );
      }
      const { commits } = await graph.commits({ limit: 1000 });
      expect(commits.map((commit) => commit.graph_commit_id)).toEqual(
        expect.arrayContaining(acknowledged.filter(Boolean)),
      );
      const actors = commits.flatMap((commit) => commit.actor_id ?? []);
      expect(new Set(actors).size).toBe(actors.length);

      for (const name of (await graph.branches()).branches) if (name !== "main") await graph.deleteBranch(name);
      // The dataset of a fold that was never recorded is spared while its state is a head's.
      const [writer, { records }] = named(graph, (by) => ({
        records: ["Item", "Side"].map((type) => ({ type, data: { key: "last", by } })),
      }));
      const last = await put(writer, records);
      // Two passes close the notice of a writer that died, and two more remove what it held.
      for (let pass = [...world.files.keys()].some((key) => key.startsWith("notices/")) ? 4 : 2; pass > 0; pass--) {
        await clean(graph, 1);
        await world.sleep(GRACE_MS);
      }
      const cold = await LocalGraph.open(world.connect().objects);
      expect(stateOf(await textOf(await cold.export({})))).toEqual(await stateAt(last));
      await expectNoLeftover(world.connect().objects);
    })(),
  );
  const packs = [...world.files.keys()].filter((key) => key.endsWith(".pack")).length;
  return { trace: world.trace.digest("hex"), counts: { ...seen, ...world.faults, blocks: blocks.length, packs } };
}

it.each(seeds(sized(2, 4)))(
  "no reader sees a wrong state, and no acknowledged commit is lost, with seed %i",
  async (seed) => {
    expect((await simulate(seed)).counts.blocks).toBeGreaterThan(0);
  },
);

it("meets every fault, and repeats itself request by request from a seed", async () => {
  const first = await simulate(1);
  expect(await simulate(1)).toEqual(first);
  expect(Object.keys(first.counts).filter((name) => first.counts[name] === 0)).toEqual([]);
});
