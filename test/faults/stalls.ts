/** A writer of each kind stalls before one of its requests, while two cleanups run a grace period apart. */
import { beforeAll, describe, expect, it } from "vitest";
import { GraphfeedError } from "../../feed/errors.js";
import { LocalGraph, objectsAt } from "../../src/api/local-graph.js";
import { check } from "../../src/graph/maintain/check.js";
import { cleanup } from "../../src/graph/maintain/cleanup.js";
import { optimize } from "../../src/graph/maintain/optimize.js";
import { Packer } from "../../src/graph/store/packer.js";
import { copyTo, newGraph, objectsOf, put } from "../support/graphs.js";
import { stateOf, textOf } from "../support/replay.js";
import { FULL, sample } from "../support/sample.js";
import { expectNoLeftover } from "./leftovers.js";

const SCHEMA = "node Item { key: String @key  text: String? }\nnode Side { key: String @key  text: String? }";
const WIDER = SCHEMA.replace("@key", "@key  n: I32?");
/** Too large to ride in its commit, so it makes a dataset. */
const LARGE = "x".repeat(270_000);
/** The commit that takes slot 4 makes a pack, and merges it with the one before. */
const SMALL_PACKS = { smallest: 2, merged: [8, 4], loose: 1 };
const row = (type, key, text = undefined) => ({ type, data: { key, text } });
const INSERT = { params: JSON.stringify({ text: LARGE }) };
const inserting = (as) => ({
  ...INSERT,
  query: `query q($text: String) ${as} { insert Item { key: "new", text: $text } }`,
});
const open = (place) => LocalGraph.open(objectsAt(place));

const onSide = (graph) => put(graph, [row("Side", "s", LARGE)], "merge", { branch: "side", from: "main" });
const deleteSide = (graph) => graph.deleteBranch("side");
const publishing = async (graph, { commit }) => graph.publishCommit(commit.graph_commit_id);
const sideHead = async (graph) => (await graph.source.head("side")).commit.id;

/** `meanwhile` lets go of what the writer builds on. `run` is given what `prepare` returned. */
const WRITERS = {
  "a load": { run: (graph) => put(graph, [row("Item", "new", LARGE), row("Side", "small")]) },
  "a load that forks": {
    prepare: onSide,
    run: (graph) => put(graph, [row("Item", "new", LARGE)], "merge", { branch: "fork", from: "side" }),
    meanwhile: deleteSide,
  },
  "a new branch": {
    prepare: async (graph) => (await onSide(graph), sideHead(graph)),
    run: (graph, from_commit) => graph.createBranch({ name: "fork", from_commit }),
    meanwhile: deleteSide,
  },
  "a merge": { prepare: onSide, run: (graph) => graph.merge({ source: "side" }), meanwhile: deleteSide },
  "a proposal and its publication": {
    run: async (graph) => publishing(graph, await graph.mutate(inserting("as commit"))),
  },
  "a proposed merge with a schema change": {
    prepare: async (graph) => {
      await onSide(graph);
      await graph.applySchema({ schema_source: WIDER, branch: "side" });
    },
    run: async (graph) => publishing(graph, await graph.merge({ source: "side", as_commit: true })),
    meanwhile: deleteSide,
  },
  "a snapshot": {
    run: async (graph) => {
      const { commit } = await graph.mutate(inserting("as unattached branch"));
      expect((await (await open(graph.uri)).commitChanges(commit.graph_commit_id, {})).changes).toHaveLength(1);
    },
  },
  "a schema change": {
    run: (graph) => graph.applySchema({ schema_source: WIDER.replace("text: String?", "text: String? @unique") }),
  },
  "a fold": {
    prepare: async (graph) => {
      for (let n = 0; n < 30; n++) await put(graph, [row("Item", "c", String(n))]);
      await graph.createBranch({ name: "same" });
    },
    run: (graph) => put(graph, [row("Item", "new")]),
  },
  "a fold in the background, and its adoption": {
    prepare: async (graph) => {
      // With its upkeep closed, the handle leaves main with a fold that is due.
      graph.store.upkeep.moveToBackground(() => undefined);
      await graph.store.upkeep.close();
      for (let n = 0; n < 30; n++) await put(graph, [row("Item", "c", String(n))]);
      await graph.createBranch({ name: "side" });
      await put(graph, [row("Item", "d")]);
    },
    run: async (graph) => {
      graph.store.upkeep.moveToBackground(() => undefined);
      try {
        for (const type of ["Side", "Item"]) await put(graph, [row(type, "s")], "merge", { branch: "side" });
        await graph.store.upkeep.idle();
        await put(graph, [row("Item", "new")]);
      } finally {
        // A fold goes on after a refused write, and what it leaves must be there before the last cleanups begin.
        await graph.store.upkeep.idle();
      }
    },
    // While the fold stalls, the write that started it goes on, and may move the branch once.
    meanwhile: (graph) => deleteSide(graph).catch(() => deleteSide(graph)),
  },
  "a write that packs": {
    sizes: SMALL_PACKS,
    prepare: (graph) => put(graph, [row("Item", "c")]),
    run: (graph) => put(graph, [row("Item", "new", LARGE)]),
    meanwhile: async (graph) => {
      for (let n = 0; n < 4; n++) await put(graph, [row("Side", "rival", String(n))]);
    },
  },
  "cleanup of packs": {
    sizes: SMALL_PACKS,
    prepare: async (graph) => {
      for (const text of [LARGE, "small", "again"]) await put(graph, [row("Item", "a", text)]);
      await optimize(graph.store, undefined);
      await cleanup(graph.store, { graceMs: 0, confirm: true });
    },
    run: (graph) => cleanup(graph.store, { graceMs: 0, confirm: true }),
    meanwhile: async (graph) => {
      for (let n = 0; n < 4; n++) await put(graph, [row("Side", "rival", String(n))]);
    },
  },
  optimize: { run: (graph) => optimize(graph.store, undefined) },
  "a branch's deletion": { prepare: onSide, run: (graph) => graph.deleteBranch("side") },
  cleanup: {
    prepare: async (graph) => {
      await onSide(graph);
      await deleteSide(graph);
      await cleanup(graph.store, { graceMs: 0, confirm: true });
      await optimize(graph.store, undefined);
      const old = await put(graph, [row("Item", "a", LARGE)]);
      await put(graph, [row("Item", "a", "small")]);
      return old;
    },
    run: (graph) => cleanup(graph.store, { graceMs: 0, confirm: true }),
    meanwhile: (graph, from_commit) =>
      graph.createBranch({ name: "side", from_commit }).catch((error) => expect(error.code).toBe("change_feed_gap")),
  },
};

/** Each branch's schema and rows, through a handle that has read nothing yet. The side branch and the rival's row are left out. */
async function contents(place) {
  const graph = await open(place);
  const found = {};
  for (const branch of (await graph.branches()).branches) {
    const rows = stateOf(await textOf(await graph.export({ branch })));
    rows.delete("node/Side/rival");
    await graph.poll({ branch, cursor: (await graph.poll({ branch })).cursor });
    found[branch] = {
      rows: [...rows].map(([key, { data }]) => [key, data.text?.length]),
      ...(await graph.schema(branch)),
    };
  }
  delete found.side;
  return found;
}

/**
 * `storage.watch(place, onRequest)` returns an object store that awaits `onRequest(line)` before each request.
 * `storage.decisive` matches the requests that take effect, which even a quick run tries. A full run tries every request,
 * or with `storage.choose(requests, name)` those that it returns.
 */
export function describeStalls(storage, names = sample(Object.keys(WRITERS), 5)) {
  const twoPasses = async (place) => {
    for (let pass = 0; pass < 2; pass++) {
      await cleanup((await open(place)).store, { graceMs: storage.graceMs, confirm: true });
      await storage.passGrace();
    }
  };

  describe.each(names)("%s", (name) => {
    const { prepare, run, meanwhile, sizes = Packer.sizes } = WRITERS[name];
    let files, prepared, before, after;
    const lines = [];

    beforeAll(() => {
      const usual = Packer.sizes;
      Packer.sizes = sizes;
      return () => void (Packer.sizes = usual);
    });

    beforeAll(async () => {
      const graph = await newGraph(SCHEMA);
      for (const key of "ab") await put(graph, [row("Item", key, key)]);
      prepared = await prepare?.(graph);
      [files, before] = [await objectsOf(graph), await contents(graph.uri)];
      const place = await copyTo(storage.place(), files);
      await run(LocalGraph.unverified(storage.watch(place, (line) => void lines.push(line))), prepared);
      const made = lines.length;
      after = await contents(place);
      lines.length = made;
    });

    it("is refused or lands whole, wherever it stalls", { timeout: FULL ? 3_600_000 : 120_000 }, async () => {
      const made = lines.map((line, index) => ({ line, index }));
      const all = storage.choose?.(made, name) ?? made;
      const decisive = all.filter(({ line }) => storage.decisive.test(line));
      expect(decisive).not.toEqual([]);
      const raced = all.map((request) => ({ ...request, raced: true }));
      for (const { line, index, raced: hasRival } of new Set([...decisive, ...sample([...all, ...raced], 1, name)])) {
        const place = await copyTo(storage.place(), files);
        let [count, stall] = [0, undefined];
        const objects = storage.watch(place, async () => {
          if (count++ !== index) return;
          stall = (async () => {
            if (hasRival) await put(await open(place), [row("Side", "rival")]);
            await meanwhile?.(await open(place), prepared);
            // A cleanup that was not overtaken goes on with what it had decided.
            if (!name.startsWith("cleanup") || !line.includes("cleanups/")) await twoPasses(place);
          })();
          await stall.catch(() => undefined);
        });
        const error = await run(LocalGraph.unverified(objects), prepared).then(
          () => undefined,
          (thrown) => thrown,
        );
        await stall;

        const where = `stalled at request ${index}${hasRival ? " with a rival" : ""}, ${line}: ${error?.stack}`;
        if (error !== undefined) {
          expect(error, where).toBeInstanceOf(GraphfeedError);
          expect(error.code, where).toMatch(
            /^(conflict|precondition_failed|not_found|change_feed_gap|service_unavailable)$/,
          );
        }
        const expected = error === undefined ? after : before;
        expect(await contents(place), where).toEqual(expected);
        await twoPasses(place);
        expect(await contents(place), where).toEqual(expected);
        const graph = await open(place);
        expect((await check(graph.store)).problems, where).toEqual([]);
        if (!FULL) continue;

        for (const branch of (await graph.branches()).branches) if (branch !== "main") await graph.deleteBranch(branch);
        await put(graph, [row("Item", "last")]);
        await twoPasses(place);
        await expectNoLeftover(objectsAt(place));
      }
    });
  });
}
