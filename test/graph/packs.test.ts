import { cpSync, readdirSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, beforeAll, describe, expect, it, vi } from "vitest";
import { LocalStore } from "../../connectors/objects/local-store.js";
import { commitAtTime } from "../../feed/lineage/time-point.js";
import { LocalGraph } from "../../src/api/local-graph.js";
import { check } from "../../src/graph/maintain/check.js";
import { cleanup } from "../../src/graph/maintain/cleanup.js";
import { optimize, packHistory } from "../../src/graph/maintain/optimize.js";
import { slotKey, slotNumber } from "../../src/graph/store/branch-log.js";
import { PackBlocks } from "../../src/graph/store/pack-blocks.js";
import { Packer } from "../../src/graph/store/packer.js";
import { graphfeed } from "../support/command.js";
import { tempFolder } from "../support/folders.js";
import { copyTo, newGraph, objectsOf, put, refusal, reopen, unpackedGraph } from "../support/graphs.js";
import { seeded, seeds } from "../support/random.js";
import { parseExact, readFeed, replay, stateOf, textOf } from "../support/replay.js";
import { sized } from "../support/sample.js";

const SCHEMA = "node Item { key: String @key  text: String? }\nnode Side { key: String @key }";
const REAL_SIZES = Packer.sizes;
const SMALL_SIZES = { smallest: 2, merged: [16, 4], loose: 1 };
const item = (key, text = undefined) => ({ type: "Item", data: { key, text } });
const feed = (graph, request = { start: "beginning" }) => readFeed((page) => graph.poll(page), request);
const packsOf = ({ uri }) => readdirSync(join(uri, "commits/packs")).map((name) => join(uri, "commits/packs", name));
const rangesOf = (graph) => packsOf(graph).map((path) => /\.(\d+-\d+)\./.exec(path)[1]);
const problemsOf = async ({ uri }) => (await check((await reopen(uri)).store)).problems;
const pass = async ({ uri }, request = {}) =>
  cleanup((await reopen(uri)).store, { keep: 1, graceMs: 0, confirm: true, ...request });

afterEach(() => void (Packer.sizes = REAL_SIZES));

async function write(graph, count) {
  const ids = [];
  for (let n = 0; n < count; n++) ids.push(await put(graph, [item(`k${n % 20}`, `${n} of ${count}`)]));
  return ids;
}

async function copyOf({ uri }) {
  const place = join(tempFolder(), "graph");
  cpSync(uri, place, { recursive: true });
  return reopen(place);
}

/** A cold handle that awaits `before(method, key)` before each request. */
async function watched({ uri }, before) {
  const [objects, plain] = [new LocalStore(uri), new LocalStore(uri)];
  for (const method of ["read", "create", "walk", "list"])
    objects[method] = async (key, ...rest) => (await before(method, key), plain[method](key, ...rest));
  return LocalGraph.open(objects);
}

describe("a long history", () => {
  let files, ids;
  const longGraph = async () => reopen(await copyTo(join(tempFolder(), "graph"), files));

  beforeAll(async () => {
    const graph = await newGraph(SCHEMA);
    ids = await write(graph, 340);
    files = await objectsOf(graph);
  });

  it("is packed by its writer, and only its newest commits keep files with content", async () => {
    const graph = await longGraph();
    expect(rangesOf(graph)).toEqual(["0-255", "256-287", "288-319"]);
    const sizeOf = (number) => statSync(join(graph.uri, slotKey("main", number))).size;
    expect([0, 1, 319, 320].map((number) => sizeOf(number) > 0)).toEqual([true, false, false, true]);
    // Those of slots 320 to 340, the first commit, and the folder of packs.
    expect(readdirSync(join(graph.uri, "commits"))).toHaveLength(23);
    const { blocks, changes } = await feed(graph);
    expect(blocks.map(({ cause }) => cause.graph_commit_id)).toEqual(ids);
    expect(replay(new Map(), changes.map(parseExact))).toEqual(stateOf(await textOf(await graph.export({}))));
    expect(await check(graph.store)).toMatchObject({ ok: true, commits: 341 });
  });

  it("finds the commit of a time, on main and on a fork, and reads few blocks for one that is packed", async () => {
    const graph = await longGraph();
    await graph.createBranch({ name: "fork", from_commit: ids[99] });
    for (let n = 0; n < 70; n++) await put(graph, [item("forked", String(n))], "merge", { branch: "fork" });
    for (const branch of ["main", "fork"]) {
      const { commits } = await graph.commits({ branch });
      for (const [back, { created_at: time }] of commits.slice(0, -1).entries()) {
        const cold = await reopen(graph.uri);
        const tip = (await cold.source.head(branch)).commit;
        const entries = vi.spyOn(PackBlocks.prototype, "entries");
        expect((await commitAtTime(cold.source, tip, time)).id).toBe(commits[back].graph_commit_id);
        const blocks = new Set(entries.mock.calls.map(([, block]) => block));
        entries.mockRestore();
        if (branch === "main" && back > 30) expect(blocks.size).toBeLessThanOrEqual(2);
        expect((await commitAtTime(cold.source, tip, time - 1)).id).toBe(commits[back + 1].graph_commit_id);
      }
    }
  });

  it("is caught up with, checked and cleaned in few reads", async () => {
    const graph = await longGraph();
    const readsOf = async (work) => {
      const keys = [];
      await work(await watched(graph, (method, key) => method === "read" && keys.push(key)));
      return keys.filter((key) => /^(commits|branches|folds)\//.test(key)).length;
    };
    expect(await readsOf((cold) => feed(cold))).toBeLessThan(90);
    expect(await readsOf((cold) => cold.commitChanges(ids[100], {}))).toBeLessThan(20);
    expect(await readsOf(({ store }) => check(store))).toBeLessThan(130);
    expect(await readsOf(({ store }) => cleanup(store, { keep: 1 }))).toBeLessThan(130);
  });

  it("is not read again by cleanup once cleanup has finished with it", async () => {
    const graph = await longGraph();
    await optimize(graph.store, undefined);
    for (let passes = 0; passes < 2; passes++) await pass(graph);
    const cold = await reopen(graph.uri);
    const included = vi.spyOn(cold.store.commits, "usable");
    await cleanup(cold.store, { keep: 1, graceMs: 0, confirm: true });
    expect(included.mock.calls.length).toBeLessThan(30);
    expect((await cold.commits({ limit: 1000 })).commits).toHaveLength(342);
    expect((await refusal(cold.commitChanges(ids[100], {}))).code).toBe("change_feed_gap");
    expect(await problemsOf(graph)).toEqual([]);
    expect(packsOf(graph).filter((path) => readFileSync(path).includes(" of 340"))).toEqual([]);
  });

  it.each([
    ["a changed byte in a block", (path) => writeFileSync(path, flipped(readFileSync(path), 30_000))],
    ["a changed byte in an index", (path) => writeFileSync(path, flipped(readFileSync(path), 100))],
    ["a pack that is cut short", (path) => truncateSync(path, 30_000)],
    ["an empty pack", (path) => truncateSync(path, 0)],
    ["another pack's content", (path, other) => cpSync(other, path)],
    ["a lost pack", (path) => rmSync(path)],
  ])("with %s is refused by readers and by cleanup, and named by check", async (_name, spoil) => {
    const graph = await longGraph();
    const [path, other] = packsOf(graph);
    spoil(path, other);
    for (const work of [(cold) => feed(cold), (cold) => pass(cold)])
      expect((await refusal(work(await reopen(graph.uri)))).details.reason).toBe("damaged");
    // A lost pack also shows in the records that the head needs from it.
    const named = (await problemsOf(graph)).map(({ file }) => file).filter((file) => !/^commits\/\w+$/.test(file));
    expect(named).toEqual([expect.stringMatching(/^commits\/packs\/main-/)]);
  });

  it("that has lost its newest pack is refused, and no slot of it is claimed again", async () => {
    const graph = await longGraph();
    rmSync(packsOf(graph).at(-1));
    for (const work of [(cold) => feed(cold), (cold) => pass(cold), (cold) => put(cold, [item("late")])])
      expect((await refusal(reopen(graph.uri).then(work))).details.reason).toBe("damaged");
    expect((await check(LocalGraph.unverified(new LocalStore(graph.uri)).store)).ok).toBe(false);
  });

  it("that was copied without its empty files is whole", async () => {
    const kept = files.filter(([, bytes]) => bytes.length > 0);
    const graph = await reopen(await copyTo(join(tempFolder(), "graph"), kept));
    const id = await put(graph, [item("new")]);
    expect((await feed(graph)).blocks.map(({ cause }) => cause.graph_commit_id)).toEqual([...ids, id]);
    expect(await problemsOf(graph)).toEqual([]);
  });

  it("that was copied beside its writer, slots first, goes on after its last pack", async () => {
    const kept = files.filter(([key]) => !key.startsWith("branches/") || slotNumber(key) < 300);
    const graph = await reopen(await copyTo(join(tempFolder(), "graph"), kept));
    const id = await put(graph, [item("new")]);
    expect((await feed(graph)).blocks.map(({ cause }) => cause.graph_commit_id)).toEqual([...ids.slice(0, 319), id]);
  });

  it("is not read on under the name of another branch", async () => {
    const graph = await longGraph();
    await graph.createBranch({ name: "other" });
    const until = ids.at(-1);
    const reader = graph.feed;
    const { cursor } = await reader.poll({ start: "beginning", until });
    expect((await refusal(reader.poll({ branch: "other", cursor, until }))).code).toBe("bad_request");
  });

  it("leaves no whole block in memory for the sake of one cached commit", async () => {
    const { payload } = await (await longGraph()).store.commits.require(ids[100]);
    expect(payload.buffer.byteLength).toBeLessThanOrEqual(Math.max(payload.length, Buffer.poolSize));
  });

  it("with a pack of a newer format is refused by name", async () => {
    const graph = await longGraph();
    const [path] = packsOf(graph);
    writeFileSync(path, readFileSync(path, "latin1").replace("graphfeed 2", "graphfeed 3"), "latin1");
    expect((await refusal(feed(graph))).message).toContain("format 3, from a newer graphfeed");
  });
});

function flipped(bytes, at) {
  bytes[at] ^= 1;
  return bytes;
}

describe("many branches that were written at the same time", () => {
  const BRANCHES = ["a", "b", "c", "d", "e", "f"];
  let graph;

  beforeAll(async () => {
    Packer.sizes = { smallest: 8, merged: [], loose: 1 };
    const writer = await newGraph(SCHEMA);
    for (let n = 0; n < 8; n++)
      for (const branch of BRANCHES) await put(writer, [item(`k${n}`)], "merge", { branch, from: "main" });
    graph = await objectsOf(writer);
  });

  const place = async () => ({ uri: await copyTo(join(tempFolder(), "graph"), graph) });

  it("cost a walk through one of them a look at one block for each commit", async () => {
    const { store } = await reopen((await place()).uri);
    const ids = [];
    for (let slot = 1; slot < 8; slot++) ids.push((await store.branches.requireSlot("f", slot)).commit);
    await store.packs.refresh();
    const looks = vi.spyOn(PackBlocks.prototype, "entries");
    for (const id of ids) await store.commits.require(id);
    expect(looks.mock.calls.length).toBeLessThan(ids.length + BRANCHES.length);
    looks.mockRestore();
  });

  it("do not each cost a listing of the packs when none is due", async () => {
    Packer.sizes = { smallest: 8, merged: [], loose: 1 };
    let listings = 0;
    const { store } = await watched(await place(), (method) => method === "walk" && listings++);
    await store.packer.packAll();
    expect(listings).toBeLessThan(4);
  });
});

describe("beside packing", () => {
  it("a listing that misses a pack as it is replaced makes cleanup give up no commit", async () => {
    Packer.sizes = { smallest: 4, merged: [], loose: 1 };
    const graph = await newGraph(SCHEMA);
    const on = { branch: "side", from: "main" };
    const ids = [];
    for (let n = 0; n < 8; n++) ids.push(await put(graph, [item(`k${n}`)], "merge", on));
    for (let n = 0; n < 4; n++) await put(graph, [item(`m${n}`)]);
    await graph.createBranch({ name: "early", from_commit: ids[4] });
    await put(graph, [item("early")], "merge", { branch: "early" });
    await graph.merge({ source: "early", target: "main", delete_branch: true });
    for (let passes = 0; passes < 2; passes++) await pass(graph);

    const { store } = await reopen(graph.uri);
    const { objects, packs } = store;
    const walk = objects.walk.bind(objects);
    vi.spyOn(packs, "blocksUpTo").mockImplementationOnce(async (...rest) => {
      const isMissed = ({ key }) => /\/side-\w+\.4-7\./.test(key);
      vi.spyOn(objects, "walk").mockImplementationOnce(async (key) =>
        (await walk(key)).filter((one) => !isMissed(one)),
      );
      await packs.refresh();
      return packs.blocksUpTo(...rest);
    });
    await cleanup(store, { keep: 1, graceMs: 0, confirm: true });
    expect((await (await reopen(graph.uri)).merge({ source: "side" })).outcome).toBe("merged");
  });

  it("a writer that stalled before its slot cannot claim it once it is packed", async () => {
    Packer.sizes = SMALL_SIZES;
    const graph = await newGraph(SCHEMA);
    let others;
    const late = await watched(graph, async (method, key) => {
      if (method === "create" && key.startsWith("branches/")) await (others ??= write(graph, 20));
    });
    const id = await put(late, [item("late")]);
    const { blocks } = await feed(await reopen(graph.uri));
    expect(blocks.map(({ cause }) => cause.graph_commit_id)).toEqual([...(await others), id]);
  });

  it("a reader goes on after the packs that it knew were merged, and after its head was packed", async () => {
    Packer.sizes = SMALL_SIZES;
    const graph = await newGraph(SCHEMA);
    const first = await write(graph, 6);
    const reader = await reopen(graph.uri);
    const { cursor } = await reader.poll({ start: "beginning", until: first[0] });
    const later = await write(graph, 40);
    const { blocks } = await feed(reader, { cursor });
    expect(blocks.map(({ cause }) => cause.graph_commit_id)).toEqual([...first.slice(1), ...later]);
  });

  it("a packer that stalled with records from before a cleanup brings no deleted commit back", async () => {
    const graph = await unpackedGraph(SCHEMA);
    const old = await put(graph, [item("a", "x".repeat(300_000))]);
    await write(graph, 40);
    await optimize(graph.store, undefined);
    let cleaning;
    const stalled = await watched(graph, async (method, key) => {
      if (method !== "create" || !key.endsWith(".pack")) return;
      // These passes pack nothing themselves, so the stalled one is the only pack.
      const packAll = vi.spyOn(Packer.prototype, "packAll").mockResolvedValue();
      await (cleaning ??= pass(graph).then(() => pass(graph).then(() => pass(graph))));
      packAll.mockRestore();
    });
    await packHistory(stalled.store);
    expect(readFileSync(packsOf(graph)[0], "latin1")).not.toContain('"reclaimed"');
    const cold = await reopen(graph.uri);
    expect((await refusal(cold.createBranch({ name: "back", from_commit: old }))).code).toBe("change_feed_gap");
    await pass(graph, { keep: 1000 });
    expect((await refusal(cold.createBranch({ name: "back", from_commit: old }))).code).toBe("change_feed_gap");
    expect(await problemsOf(graph)).toEqual([]);
  });

  it("a running handle notices a graph that was restored from a backup and written past its old head", async () => {
    Packer.sizes = SMALL_SIZES;
    const graph = await newGraph(SCHEMA);
    const first = await write(graph, 3);
    const backup = await copyOf(graph);
    await write(graph, 9);
    await feed(graph);
    const other = await write(backup, 12);
    rmSync(graph.uri, { recursive: true });
    cpSync(backup.uri, graph.uri, { recursive: true });
    expect((await feed(graph)).blocks.map(({ cause }) => cause.graph_commit_id)).toEqual([...first, ...other]);
  });
});

describe("a graph of format 1", () => {
  it("is packed by nothing but optimize, which tells older releases to refuse it", async () => {
    const graph = await unpackedGraph(SCHEMA);
    await write(graph, 45);
    await pass(graph, { keep: 100 });
    const formats = () => [
      JSON.parse(readFileSync(join(graph.uri, "graph.json"), "utf8")).format,
      readFileSync(join(graph.uri, "cleanups", readdirSync(join(graph.uri, "cleanups"))[0]), "utf8").slice(0, 11),
      readdirSync(join(graph.uri, "commits")).includes("packs"),
    ];
    expect(formats()).toEqual([1, "graphfeed 1", false]);
    expect(await graphfeed(["optimize", graph.uri])).toMatchObject({ code: 0, stderr: /now has format 2/ });
    await pass(graph, { keep: 100 });
    expect(formats()).toEqual([2, "graphfeed 2", true]);
    const packedSlot = join(graph.uri, slotKey("main", 31));
    expect([readFileSync(packedSlot, "utf8"), statSync(packedSlot).nlink]).toEqual(["graphfeed 2 packed\n", 31]);
    expect(await graphfeed(["optimize", graph.uri])).toMatchObject({ code: 0, stderr: "" });
    // This handle was opened before the change.
    await write(graph, 32);
    expect(rangesOf(graph)).toEqual(["0-31", "32-63"]);
  });

  it("has the files that replace a lost pack", async () => {
    const backup = await unpackedGraph(SCHEMA);
    const ids = await write(backup, 72);
    const graph = await copyOf(backup);
    await packHistory(graph.store);
    rmSync(packsOf(graph)[0]);
    for (const part of ["branches", "commits"])
      cpSync(join(backup.uri, part), join(graph.uri, part), { recursive: true });
    await packHistory((await reopen(graph.uri)).store);
    expect([rangesOf(graph), await problemsOf(graph)]).toEqual([["0-31", "32-63"], []]);
    expect((await feed(await reopen(graph.uri))).blocks.map(({ cause }) => cause.graph_commit_id)).toEqual(ids);
  });

  /** Every answer about the history, with a refusal's code in place of one that is refused. */
  async function answersOf({ uri }) {
    const graph = await reopen(uri);
    const answers = [];
    const ask = async (call) => answers.push(await call.catch(({ code }) => code));
    for (const branch of (await graph.branches()).branches) {
      const { commits } = await graph.commits({ branch, limit: 1000 });
      answers.push(commits, await textOf(await graph.export({ branch })));
      await ask(feed(graph, { branch, start: "beginning", on_gap: "coalesce", schema_changes: "emit" }));
      for (const { graph_commit_id: id } of commits) await ask(graph.commitChanges(id, { schema_changes: "emit" }));
      await ask(graph.merge({ source: branch, dry_run: true }).then(({ outcome }) => outcome));
    }
    return answers;
  }

  const histories = seeds(sized(1, 2));
  it.each(histories)("with random history %i answers and is cleaned the same once it is packed", async (seed) => {
    Packer.sizes = SMALL_SIZES;
    const { pick, below } = seeded(seed);
    const plain = await unpackedGraph(SCHEMA);
    const names = ["main", "main", "one", "two"];
    for (let step = 0; step < 90; step++) {
      const [branch, other, key] = [pick(names), pick(names), `k${step}`];
      const propose = async () => {
        const { commit } = await plain.mutate({
          branch,
          query: `query q() as commit { insert Side { key: "${key}" } }`,
        });
        await plain.publishCommit(commit.graph_commit_id);
      };
      await pick([
        () => put(plain, [item(key), { type: "Side", data: { key } }], "merge", { branch, from: other }),
        () => put(plain, [item(key, "x".repeat(pick([1, 40_000, 270_000])))], "merge", { branch }),
        () => plain.merge({ source: other, target: branch, delete_branch: below(3) === 0 }),
        () => optimize(plain.store, undefined, branch),
        () => plain.applySchema({ branch: "main", schema_source: `${SCHEMA}\nnode Late { key: String @key }` }),
        propose,
      ])().catch((error) => expect(error.code).toMatch(/^(not_found|bad_request|conflict)$/));
    }
    const packed = await copyOf(plain);
    await packHistory(packed.store);
    expect(packsOf(packed).length).toBeGreaterThan(1);
    expect(await answersOf(packed)).toEqual(await answersOf(plain));

    const { commits } = await plain.commits({ limit: 1000 });
    const holds = async () => [{ holder: "late", commit: commits.at(-3).graph_commit_id, branch: "main" }];
    for (const request of [{ keep: 20 }, { keep: 20 }, { keep: 3 }, { keep: 3, holds }, { keep: 1 }, { keep: 1 }]) {
      expect(await pass(packed, request)).toEqual(await pass(plain, request));
      expect(await answersOf(packed)).toEqual(await answersOf(plain));
    }
    expect(await problemsOf(packed)).toEqual([]);
  });
});
