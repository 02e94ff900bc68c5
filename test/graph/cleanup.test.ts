import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterEach, describe, expect, it, onTestFinished, vi } from "vitest";
import { check } from "../../src/graph/maintain/check.js";
import { cleanup } from "../../src/graph/maintain/cleanup.js";
import { optimize } from "../../src/graph/maintain/optimize.js";
import { promote } from "../../src/graph/promote/promote.js";
import { slotKey } from "../../src/graph/store/branch-log.js";
import { seams } from "../../src/graph/store/seams.js";
import { ROOT } from "../support/command.js";
import { filesOf, tempFolder } from "../support/folders.js";
import { newGraph, put, refusal, reopen, unpackedGraph } from "../support/graphs.js";
import { seeded, seeds } from "../support/random.js";
import { parseExact, readFeed, replay, stateOf, textOf } from "../support/replay.js";

const HOUR = 3_600_000;
const SCHEMA = "node Item { key: String @key  text: String? }";
const item = (key, text = undefined) => ({ type: "Item", data: { key, text } });
/** Too large to ride in its commit, so it makes a dataset. */
const bulk = (prefix) => [1, 2, 3].map((n) => item(`${prefix}${n}`, prefix.repeat(100_000)));

/** A proposal, or with `kind` another draft, of one large row. */
async function draft(graph, key, kind = "commit") {
  const query = `query q($text: String) as ${kind} { insert Item { key: "${key}", text: $text } }`;
  const params = JSON.stringify({ text: key.repeat(300_000) });
  return (await graph.mutate({ query, params })).commit.graph_commit_id;
}

const exported = async (graph, branch = "main") => stateOf(await textOf(await graph.export({ branch })));
const keysOf = async (graph, branch = "main") =>
  [...(await exported(await reopen(graph.uri), branch)).keys()].map((key) => key.split("/")[2]);
const feed = (graph, request) => readFeed((page) => graph.poll(page), request);
const datasetsOf = ({ uri }) => readdirSync(join(uri, "data")).filter((name) => name.endsWith(".lance"));
const expectSound = async ({ uri }) => expect((await check((await reopen(uri)).store)).problems).toEqual([]);

/** Each pass has a handle of its own, as another process would. */
async function pass({ uri }, request = {}) {
  return cleanup((await reopen(uri)).store, { keep: 1, graceMs: 0, confirm: true, ...request });
}

async function twoPasses(graph, request = {}) {
  await pass(graph, request);
  return pass(graph, request);
}

/** Runs `action` once, at the next such seam. */
function at(seam, action) {
  seams.hook = async (name) => {
    if (name !== seam) return;
    seams.hook = undefined;
    await action();
  };
}

function later(milliseconds) {
  vi.setSystemTime(Date.now() + milliseconds);
}

function bytesOf({ uri }) {
  const files = Object.keys(filesOf(uri)).filter((name) => !/^(cleanups|condemned)\//.test(name));
  return files.reduce((sum, name) => sum + statSync(join(uri, name)).size, 0);
}

afterEach(() => {
  seams.hook = undefined;
  vi.useRealTimers();
});

describe("cleanup", () => {
  it("previews without a write, then removes the bytes that it reported, class by class", async () => {
    const graph = await newGraph(SCHEMA);
    const growth = async (write) => {
      const [before, known] = [bytesOf(graph), existsSync(join(graph.uri, "data")) ? datasetsOf(graph) : []];
      await write();
      return { bytes: bytesOf(graph) - before, dataset: datasetsOf(graph).find((name) => !known.includes(name)) };
    };
    const history = await growth(() => put(graph, bulk("a")));
    await graph.createBranch({ name: "side" });
    const deleted_branches = await growth(() => put(graph, bulk("b"), "merge", { branch: "side" }));
    await graph.deleteBranch("side");
    const expired_proposals = await growth(() => draft(graph, "c"));
    const abandoned = await growth(async () => {
      const dead = tempFolder();
      at("publishing", () => cpSync(graph.uri, dead, { recursive: true }));
      await put(graph, bulk("d"));
      rmSync(graph.uri, { recursive: true });
      cpSync(dead, graph.uri, { recursive: true });
    });
    const emptying = await growth(async () => put(await reopen(graph.uri), [item("x")], "overwrite"));
    await optimize((await reopen(graph.uri)).store, undefined);

    const [files, bytes] = [filesOf(graph.uri), bytesOf(graph)];
    const preview = await pass(graph, { confirm: false });
    expect(filesOf(graph.uri)).toEqual(files);
    const near = (expected) => expect.toSatisfy((found) => found <= expected && found > expected - 3000);
    expect(preview.found).toEqual({
      // The slots and records of published commits stay.
      history: { commits: 2, bytes: near(history.bytes + emptying.bytes) },
      deleted_branches: { commits: 1, bytes: near(deleted_branches.bytes) },
      expired_proposals: { commits: 1, bytes: expired_proposals.bytes },
      abandoned: { commits: 1, bytes: abandoned.bytes },
    });

    expect(await pass(graph)).toEqual(preview);
    expect([preview.bytes_removed, bytesOf(graph)]).toEqual([0, bytes]);
    const second = await pass(graph);
    expect([second.bytes_removed, second.bytes_condemned]).toEqual([preview.bytes_condemned, 0]);
    // Each of three records gains a mark.
    expect(second.bytes_removed - (bytes - bytesOf(graph))).toBeOneOf([48, 52, 56, 60]);
    expect(second.datasets).toMatchObject([{ type_key: "node:Item", old_versions_removed: 5 }]);
    expect(datasetsOf(graph)).toHaveLength(1);
    expect(await pass(graph)).toMatchObject({ bytes_removed: 0, bytes_condemned: 0 });
    expect(await keysOf(graph)).toEqual(["x"]);
    await expectSound(graph);
  });

  it("leaves of a small commit a record that does not grow with the segments under it", async () => {
    const graph = await unpackedGraph(SCHEMA);
    const ids = [];
    for (let n = 0; n < 40; n++) ids.push(await put(graph, [item(`k${n}`)]));
    await twoPasses(graph);
    const [second, thirtieth] = [ids[1], ids[29]].map((id) => statSync(join(graph.uri, "commits", id)).size);
    expect(thirtieth - second).toBeLessThan(16);
    expect(await keysOf(graph)).toHaveLength(40);
    await expectSound(graph);
  });

  it("deletes nothing within the grace period, and a laxer pass brings the commits back", async () => {
    const graph = await newGraph(SCHEMA);
    const first = await put(graph, bulk("a"));
    await put(graph, [item("x")], "overwrite");
    await optimize(graph.store, undefined);
    await pass(graph, { graceMs: HOUR });
    later(HOUR - 60_000);
    expect((await pass(graph, { graceMs: HOUR })).bytes_removed).toBe(0);
    expect((await refusal(graph.commitChanges(first, {}))).code).toBe("change_feed_gap");

    later(HOUR);
    await pass(graph, { keep: 10, graceMs: HOUR });
    expect((await feed(graph, { start: "beginning" })).blocks.map(({ changes }) => changes.length)).toEqual([3, 4, 0]);
    // The grace period starts anew.
    expect((await pass(graph, { graceMs: HOUR })).bytes_removed).toBe(0);
    later(HOUR);
    expect((await pass(graph, { graceMs: HOUR })).bytes_removed).toBeGreaterThan(0);
  });

  it("keeps by age the commit that was the head at the limit, and with both limits whatever either keeps", async () => {
    const graph = await newGraph(SCHEMA);
    const [a, b] = [await put(graph, [item("a")]), await put(graph, [item("b")])];
    await put(graph, [item("c")]);
    const { cursor } = await graph.poll({});
    later(10 * HOUR);
    await put(graph, [item("d")]);
    await twoPasses(graph, { keep: 3, olderThanMs: HOUR });
    expect((await refusal(graph.poll({ start: `after:${a}` }))).code).toBe("change_feed_gap");
    expect((await feed(graph, { start: `after:${b}` })).changes).toHaveLength(2);
    await twoPasses(graph, { keep: undefined, olderThanMs: HOUR });
    expect((await refusal(graph.poll({ start: `after:${b}` }))).code).toBe("change_feed_gap");
    expect((await feed(graph, { cursor })).changes).toHaveLength(1);
  });

  it("keeps live proposals and stacked snapshots, and forgets dropped ones", async () => {
    const graph = await newGraph(SCHEMA);
    await put(graph, [item("a")]);
    const live = await draft(graph, "b");
    const dropped = await draft(graph, "c");
    const below = await draft(graph, "d", "unattached branch");
    const above = await draft(graph, "e", `unattached branch on "${below}"`);
    await graph.dropCommit(dropped);
    await twoPasses(graph);
    expect(Object.keys(filesOf(graph.uri)).filter((name) => name.includes(dropped))).toEqual([]);
    expect((await refusal(graph.publishCommit(dropped))).code).toBe("not_found");
    expect((await (await reopen(graph.uri)).diff({ from: live, to: above })).changes).toHaveLength(3);
    await graph.publishCommit(live);
    expect((await twoPasses(graph)).found.expired_proposals.commits).toBe(2);
    expect([await keysOf(graph), datasetsOf(graph).length]).toEqual([["a", "b"], 1]);
    await expectSound(graph);
  });

  it("keeps the state that a promoted table holds, so that promotion goes on", async () => {
    const graph = await newGraph(SCHEMA);
    await put(graph, bulk("a"));
    await promote(graph.store);
    const [base] = datasetsOf(graph);
    await put(graph, [item("x")]);
    await optimize(graph.store, undefined);
    const tables = filesOf(join(graph.uri, "tables"));
    await twoPasses(graph);
    expect([datasetsOf(graph).includes(base), filesOf(join(graph.uri, "tables"))]).toEqual([true, tables]);
    expect((await promote(graph.store)).datasets).toMatchObject([{ promotion: "promoted" }]);
    await twoPasses(graph);
    expect(datasetsOf(graph)).not.toContain(base);
  });

  it("leaves alone the files of others in a shared folder, and removes its own half-written ones", async () => {
    const graph = await newGraph(SCHEMA);
    const theirs = ["data/.notes.tmp", "data/docs.lance/data/1.lance", "drafts/letter", "schemas/shop.pg"];
    const ours = "commits/.01MAPMT677S8BB29SGYJ9AHY64.45150ba8-e4bf-43fb-a402-741d059cb1b8.tmp";
    for (const name of [...theirs, ours]) {
      mkdirSync(dirname(join(graph.uri, name)), { recursive: true });
      writeFileSync(join(graph.uri, name), "text");
    }
    await twoPasses(graph);
    expect([...theirs, ours].filter((name) => existsSync(join(graph.uri, name)))).toEqual(theirs);
  });

  it.each([
    ["a head's record", (ids) => [`commits/${ids[2]}`]],
    ["an older record", (ids) => [`commits/${ids[0]}`]],
    ["a first slot", () => [slotKey("side", 0)]],
    ["the newest slots", () => [slotKey("side", 2), slotKey("side", 3)]],
    ["a branch's folder", () => [dirname(slotKey("side", 0))]],
  ])("refuses a graph that has lost %s, so that restoring it is enough", async (_, lost) => {
    const graph = await newGraph(SCHEMA);
    await graph.createBranch({ name: "side" });
    const ids = [];
    for (const key of "abc") ids.push(await put(graph, [item(key)], "merge", { branch: "side" }));
    for (const name of lost(ids)) rmSync(join(graph.uri, name), { recursive: true });
    const commits = filesOf(join(graph.uri, "commits"));
    for (let run = 0; run < 2; run++) expect((await refusal(pass(graph))).message).toContain("the graph is damaged");
    expect(filesOf(join(graph.uri, "commits"))).toEqual(commits);
  });
});

describe("after cleanup", () => {
  it("a reclaimed commit is a gap with no partial page, from which coalescing or a baseline recovers", async () => {
    const graph = await newGraph(SCHEMA);
    const ids = [];
    for (const key of "abcde") ids.push(await put(graph, [item(key)]));
    const { cursor } = await graph.poll({ start: "beginning", until: ids[0] });
    await twoPasses(graph, { keep: 2 });

    for (const handle of [graph, await reopen(graph.uri)]) {
      expect(await refusal(handle.poll({ start: "beginning" }))).toMatchObject({
        code: "change_feed_gap",
        details: { change_feed_gap: { first_unreadable_commit_id: ids[0] } },
      });
      for (const call of [
        () => handle.poll({ cursor }),
        () => handle.poll({ cursor, on_gap: "coalesce" }),
        () => handle.commitChanges(ids[1], {}),
        () => handle.diff({ from: ids[1], to: ids[3] }),
        () => handle.createBranch({ name: "late", from_commit: ids[1] }),
      ])
        expect((await refusal(call())).code, String(call)).toBe("change_feed_gap");
      expect((await handle.commits({})).commits).toHaveLength(6);
      const { blocks, changes } = await feed(handle, { start: "beginning", on_gap: "coalesce" });
      expect(blocks.map((block) => block.changes.length)).toEqual([4, 1]);
      expect(replay(new Map(), changes.map(parseExact))).toEqual(await exported(handle));
    }

    const baseline = await graph.baseline({});
    const state = stateOf(await textOf(baseline.records));
    await put(graph, [item("a", "new")]);
    const { changes } = await feed(graph, { cursor: baseline.handshake().resume_cursor });
    expect(replay(state, changes.map(parseExact))).toEqual(await exported(graph));
  });

  it("branches still merge on their bases, and conflicts are still found", async () => {
    const graph = await newGraph(SCHEMA);
    await put(graph, [item("a"), item("b")]);
    for (const name of ["one", "two"]) await graph.createBranch({ name });
    for (const text of "12") {
      await put(graph, [item("a", text)]);
      await put(graph, [item("c", text)], "merge", { branch: "one" });
      await put(graph, [item("a", `two ${text}`)], "merge", { branch: "two" });
    }
    await put(graph, [{ type: "Item", id: "b", op: "delete" }], "merge", { branch: "one" });
    for (const branch of ["main", "one", "two"]) await optimize(graph.store, undefined, branch);
    expect((await twoPasses(graph)).bytes_removed).toBeGreaterThan(0);
    expect((await graph.merge({ source: "one" })).outcome).toBe("merged");
    expect(await keysOf(graph)).toEqual(["a", "c"]);
    expect((await refusal(graph.merge({ source: "two" }))).message).toContain("updated on both branches");
  });

  it.each(seeds(2))("random history %i reads and merges as its twin that is never cleaned", async (seed) => {
    const { pick } = seeded(seed);
    const [graph, twin] = [await newGraph(SCHEMA), await newGraph(SCHEMA)];
    const names = ["main", "one", "two"];
    for (let step = 0; step < 45; step++) {
      const [branch, other, key] = [pick(names), pick(names), `${step}`];
      const action = pick([
        (g) => put(g, [item(key)], "merge", { branch }),
        (g) => put(g, [item(key), item(branch, key)], "merge", { branch, from: other }),
        (g) => g.createBranch({ name: branch, from: other }),
        (g) => g.merge({ source: other, target: branch }),
        (g) => g.merge({ source: other, target: branch, delete_branch: step % 2 === 0 }),
        (g) => optimize(g.store, undefined, branch),
      ]);
      const outcome = (g) =>
        action(g).then(
          () => "done",
          ({ code }) => code,
        );
      expect(await outcome(graph), `step ${step}`).toBe(await outcome(twin));
      if (step % 3 === 0) await pass(graph);
    }
    const cold = await reopen(graph.uri);
    for (const branch of (await twin.branches()).branches)
      expect(await exported(cold, branch)).toEqual(await exported(twin, branch));
    await expectSound(graph);
  });

  it.each(["graph-1", "review-1"])("the stored %s exports the same, and takes a commit", async (name) => {
    const folder = tempFolder();
    cpSync(join(ROOT, "test/formats/golden", name, "store"), folder, { recursive: true });
    const everything = async () => {
      const graph = await reopen(folder);
      const texts = [JSON.stringify(await graph.commits({ listing: "unpublished" }))];
      for (const branch of (await graph.branches()).branches) texts.push(await textOf(await graph.export({ branch })));
      return texts;
    };
    const [graph, before] = [await reopen(folder), await everything()];
    expect(Object.values((await twoPasses(graph)).found).some(({ commits }) => commits > 0)).toBe(true);
    expect(await everything()).toEqual(before);
    expect((await optimize(graph.store, undefined)).length).toBeGreaterThan(0);
    await twoPasses(graph);
    expect((await everything()).slice(1)).toEqual(before.slice(1));
    await expectSound(graph);
  });
});

describe("beside cleanup", () => {
  it("a reader inside a commit gets a gap, and one at the head goes on", async () => {
    const graph = await newGraph(SCHEMA);
    await put(graph, [item("0")]);
    const id = await put(graph, bulk("a"));
    const { next_page_token: page_token } = await graph.commitChanges(id, { limit: 1 });
    await optimize(graph.store, undefined);
    const { cursor } = await graph.poll({});
    const running = (await (await reopen(graph.uri)).export({}))[Symbol.asyncIterator]();
    const { value: start } = await running.next();
    await twoPasses(graph);
    expect((await refusal(graph.commitChanges(id, { limit: 1, page_token }))).code).toBe("change_feed_gap");
    expect(stateOf(start + (await textOf({ [Symbol.asyncIterator]: () => running }))).size).toBe(4);
    await put(graph, [item("z")]);
    expect((await feed(graph, { cursor })).changes).toHaveLength(1);
  });

  it("an export whose files go under it ends in a gap, and never short", async () => {
    const graph = await newGraph(`${SCHEMA} node Other { key: String @key  text: String? }`);
    const both = (prefix) => [...bulk(prefix), ...bulk(prefix).map((record) => ({ ...record, type: "Other" }))];
    await put(graph, both("a"));
    const running = (await (await reopen(graph.uri)).export({}))[Symbol.asyncIterator]();
    await running.next();
    await put(graph, both("b"), "overwrite");
    await optimize(graph.store, undefined);
    await twoPasses(graph);
    expect((await refusal(textOf({ [Symbol.asyncIterator]: () => running }))).code).toBe("change_feed_gap");
  });

  it("an export ends in a gap too if its process still has the newest of the small segments in memory", async () => {
    const graph = await newGraph(`${SCHEMA} node Other { key: String @key }`);
    await put(graph, bulk("a"));
    for (const key of ["x", "y", "z"]) await put(graph, [{ type: "Other", data: { key } }]);
    await exported(graph);
    const running = await graph.export({});
    await optimize(graph.store, undefined);
    for (let passes = 0; passes < 2; passes++) await cleanup(graph.store, { keep: 1, graceMs: 0, confirm: true });
    expect((await refusal(textOf(running))).code).toBe("change_feed_gap");
  });

  it("a write whose staged files were condemned lands, and keeps them", async () => {
    const graph = await newGraph(SCHEMA);
    let staged;
    at("publishing", async () => {
      expect((await pass(graph, { graceMs: HOUR })).found.abandoned.commits).toBe(1);
      staged = datasetsOf(graph);
    });
    await put(graph, bulk("a"));
    later(2 * HOUR);
    await pass(graph, { graceMs: HOUR });
    expect([datasetsOf(graph), await keysOf(graph)]).toEqual([staged, ["a1", "a2", "a3"]]);
  });

  it.each(["chained", "validated", "publishing"])("a write that is outlived at %s starts again", async (seam) => {
    const graph = await newGraph(SCHEMA);
    let removed;
    at(seam, async () => (removed = (await twoPasses(graph)).bytes_removed));
    await put(graph, bulk("a"));
    // Once its record stands, cleanup cannot know that the writer has yet to make its last check.
    expect(removed > 0).toBe(seam !== "publishing");
    await twoPasses(graph);
    expect([seams.hook, await keysOf(graph)]).toEqual([undefined, ["a1", "a2", "a3"]]);
    await expectSound(graph);
  });

  it("a schema change that lost its new schema starts again, and leaves nothing in cleanup's way", async () => {
    const graph = await newGraph(SCHEMA);
    at("validated", () => twoPasses(graph));
    await graph.applySchema({ schema_source: `${SCHEMA} node Other { key: String @key }` });
    await expectSound(graph);
    await twoPasses(graph);
    expect(readdirSync(join(graph.uri, "commits"))).toHaveLength(2);
    expect((await graph.schema()).schema_source).toContain("Other");
  });

  async function merging(during) {
    const graph = await newGraph(SCHEMA);
    await put(graph, bulk("a"), "merge", { branch: "side", from: "main" });
    at("publishing", async () => {
      await (await reopen(graph.uri)).deleteBranch("side");
      await during(graph);
    });
    return { graph, merged: graph.merge({ source: "side" }) };
  }

  it("a merge adopts the condemned files of a branch that was just deleted, and they stay", async () => {
    const { graph, merged } = await merging(async (g) =>
      expect((await pass(g, { graceMs: HOUR })).found.deleted_branches.bytes).toBeGreaterThan(0),
    );
    expect((await merged).outcome).toBe("fast_forward");
    later(2 * HOUR);
    await twoPasses(graph);
    expect(await keysOf(graph)).toEqual(["a1", "a2", "a3"]);
    await expectSound(graph);
  });

  it("a merge that would adopt deleted files is refused", async () => {
    const { graph, merged } = await merging(twoPasses);
    expect((await refusal(merged)).message).toContain("nothing was written");
    expect(await keysOf(graph)).toEqual([]);
    await expectSound(graph);
  });

  it("a branch that is made from an old commit during a pass works at once", async () => {
    const graph = await newGraph(SCHEMA);
    const old = await put(graph, [item("a")]);
    await put(graph, [item("b")]);
    at("captured", () => graph.createBranch({ name: "side", from_commit: old }));
    await pass(graph);
    await put(graph, [item("c")], "merge", { branch: "side" });
    await graph.merge({ source: "side" });
    expect(await keysOf(graph)).toEqual(["a", "b", "c"]);
  });

  it("of two cleanups, the earlier gives way", async () => {
    const graph = await newGraph(SCHEMA);
    for (const key of "ab") await put(graph, [item(key)]);
    at("captured", () => pass(graph, { keep: 5 }));
    expect((await refusal(pass(graph))).message).toContain("another cleanup is running");
    expect((await feed(graph, { start: "beginning" })).changes).toHaveLength(2);
  });
});

describe("cleanup's records", () => {
  it.each(["cleanups", "condemned"])("of a newer format in %s are refused, by check too", async (folder) => {
    const graph = await newGraph(SCHEMA);
    await pass(graph);
    const file = join(graph.uri, folder, readdirSync(join(graph.uri, folder))[0]);
    writeFileSync(file, readFileSync(file, "utf8").replace("graphfeed 1", "graphfeed 2"));
    for (const call of [() => pass(graph), async () => check((await reopen(graph.uri)).store)])
      expect((await refusal(call())).message).toMatch(/format 2, from a newer graphfeed.*Upgrade/);
  });
});

describe("optimize", () => {
  it("folds each type in a commit that is an empty block, and then has nothing to do", async () => {
    const graph = await newGraph(`${SCHEMA} node Other { key: String @key }`);
    for (const records of [bulk("a"), [item("b")], [{ type: "Item", id: "a1", op: "delete" }]])
      await put(graph, records);
    const [before, { cursor }] = [await exported(graph), await graph.poll({})];
    expect(await optimize(graph.store, "janitor")).toMatchObject([
      { type_key: "node:Item", fragments_removed: 3, fragments_added: 1, committed: true },
      { type_key: "node:Other", fragments_removed: 0, fragments_added: 0, committed: false },
    ]);
    expect(await optimize(graph.store, "janitor")).toMatchObject([{ committed: false }, { committed: false }]);
    expect((await feed(graph, { cursor })).blocks).toMatchObject([{ cause: { actor_id: "janitor" }, changes: [] }]);
    expect(await exported(await reopen(graph.uri))).toEqual(before);
  });

  it("does not undo a write that lands meanwhile", async () => {
    const graph = await newGraph(SCHEMA);
    for (const key of "ab") await put(graph, [item(key)]);
    at("validated", async () => put(await reopen(graph.uri), [item("c")]));
    expect(await optimize(graph.store, undefined)).toMatchObject([{ fragments_removed: 3 }]);
    expect(await keysOf(graph)).toEqual(["a", "b", "c"]);
  });
});

it("--older-than keeps the head that an old proposal has just replaced", async () => {
  const graph = await newGraph(SCHEMA);
  await put(graph, [item("a")]);
  const proposal = await draft(graph, "p");
  const { cursor } = await graph.poll({});
  const later = vi.spyOn(Date, "now").mockReturnValue(Date.now() + 2 * HOUR);
  onTestFinished(() => later.mockRestore());
  await graph.publishCommit(proposal);
  for (const blocks of [1, 2]) {
    await twoPasses(graph, { olderThanMs: HOUR });
    expect((await feed(await reopen(graph.uri), { cursor })).blocks).toHaveLength(blocks);
    await put(graph, [item(`b${blocks}`)]);
  }
});

it.each([
  ["softly", false, []],
  ["from a commit that wrote another type too", true, [{ type: "Other", data: { key: "o" } }]],
])("optimize and cleanup erase a property that was dropped %s", async (_name, allow_data_loss, more) => {
  const schema = `${SCHEMA}\nnode Other { key: String @key }`;
  const graph = await newGraph(schema);
  const holders = () =>
    Object.keys(filesOf(graph.uri)).filter((name) => readFileSync(join(graph.uri, name)).includes("hush-hush"));
  await put(graph, [item("a", "hush-hush"), ...more]);
  await graph.applySchema({ schema_source: schema.replace("text: String?", ""), allow_data_loss });
  expect(holders()).not.toEqual([]);
  await optimize(graph.store, undefined);
  await twoPasses(graph);
  expect(holders()).toEqual([]);
  expect((await optimize(graph.store, undefined)).filter(({ committed }) => committed)).toEqual([]);
});
