import { chmodSync, cpSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, vi } from "vitest";
import { Datasets } from "../../connectors/lance/datasets.js";
import { LocalStore } from "../../connectors/objects/local-store.js";
import { LocalGraph } from "../../src/api/local-graph.js";
import { Staging } from "../../src/graph/write/staging.js";
import { filesOf, tempFolder } from "../support/folders.js";
import { newGraph, put, refusal, reopen } from "../support/graphs.js";
import { parseExact, readFeed, replay, stateOf, textOf } from "../support/replay.js";
import { oneTestIn } from "../support/sample.js";

const itOnSample = oneTestIn(2);

const SCHEMA =
  "node Item { key: String @key  n: I32?  tag: String? @unique }  node Other { n: I32? }  edge Link: Item -> Item";
const item = (key, n = 0, tag = undefined) => ({ type: "Item", data: { key, n, tag } });
const items = (count, n = 0) => Array.from({ length: count }, (_, index) => item(`k${index}`, n));
const feedOf = (graph, request = { start: "beginning" }) => readFeed((page) => graph.poll(page), request);

/** A cold handle whose object store can be watched and interfered with. */
async function watched(path) {
  const objects = new LocalStore(path);
  const create = objects.create.bind(objects);
  const onSlot = (act) =>
    vi
      .spyOn(objects, "create")
      .mockImplementation((key, bytes) =>
        key.startsWith("branches/") ? act(() => create(key, bytes)) : create(key, bytes),
      );
  return { graph: await LocalGraph.open(objects), reads: vi.spyOn(objects, "read"), onSlot };
}

/** How many rows Lance hands over during a call. */
async function lanceRows(call) {
  let rows = 0;
  const read = Datasets.prototype.read;
  const spy = vi.spyOn(Datasets.prototype, "read").mockImplementation(async function* (...args) {
    for await (const columns of read.apply(this, args)) {
      rows += columns.get("id").length;
      yield columns;
    }
  });
  await call().finally(() => spy.mockRestore());
  return rows;
}

describe("init", () => {
  it("does not take the first files of a rival for a stranger's", async () => {
    const path = tempFolder();
    const objects = new LocalStore(path);
    const list = objects.list.bind(objects);
    objects.list = async (prefix) => {
      objects.list = list;
      await LocalGraph.init(new LocalStore(path), SCHEMA);
      rmSync(join(path, "branches"), { recursive: true });
      return list(prefix);
    };
    await LocalGraph.init(objects, SCHEMA);
    expect((await (await LocalGraph.open(objects)).branches()).branches).toEqual(["main"]);
  });

  it("never replaces a graph, and takes a folder with other files only by force", async () => {
    const objects = new LocalStore(tempFolder());
    writeFileSync(objects.locate("notes.txt"), "mine");
    expect((await refusal(LocalGraph.init(objects, SCHEMA))).message).toContain("is not empty");
    await LocalGraph.init(objects, SCHEMA, { force: true });
    const files = filesOf(objects.locate(""));
    expect((await refusal(LocalGraph.init(objects, "node X { a: I32 }", { force: true }))).message).toContain(
      "is a graph already",
    );
    expect(filesOf(objects.locate(""))).toEqual(files);
  });

  it("has one winner in a race", async () => {
    const path = join(tempFolder(), "graph");
    const results = await Promise.allSettled(
      [1, 2, 3, 4].map((n) => LocalGraph.init(new LocalStore(path), `node N${n} { a: I32 }`)),
    );
    expect(results.filter(({ status }) => status === "fulfilled")).toHaveLength(1);
    const winner = results.findIndex(({ status }) => status === "fulfilled") + 1;
    expect((await (await reopen(path)).schema()).schema_source).toBe(`node N${winner} { a: I32 }`);
  });

  it.each(["with space", "100%25 #1?a=b", 'it\'s "é😀"', "a:b\\c", "[x]*{y}"])(
    "works in a folder named %s, and after a move",
    async (name) => {
      const parent = tempFolder();
      const graph = await newGraph(SCHEMA, join(parent, name));
      await put(graph, items(9000));
      await put(graph, [item("k1", 1)]);
      expect(readdirSync(parent)).toEqual([name]);
      renameSync(graph.uri, join(parent, "moved"));
      expect((await feedOf(await reopen(join(parent, "moved")))).changes).toHaveLength(9001);
    },
  );
});

describe("publishing", () => {
  it("validates again after losing a race", async () => {
    const rival = await newGraph(SCHEMA);
    const { graph, onSlot } = await watched(rival.uri);
    const spy = onSlot(async (claim) => {
      spy.mockRestore();
      await put(rival, [item("a", 1, "taken")]);
      return claim();
    });
    expect((await refusal(put(graph, [item("b", 1, "taken")]))).message).toContain("@unique is broken");
    expect(readdirSync(join(graph.uri, "commits"))).toHaveLength(2);
  });

  it("notices a rival's edge to a node that it deletes", async () => {
    const rival = await newGraph(SCHEMA);
    await put(rival, [item("a")]);
    const { graph, onSlot } = await watched(rival.uri);
    const spy = onSlot(async (claim) => {
      spy.mockRestore();
      await put(rival, [{ edge: "Link", from: "a", to: "a" }]);
      return claim();
    });
    await put(graph, [{ type: "Item", id: "a", op: "delete" }]);
    expect(await textOf(await graph.export({}))).toBe("");
  });

  it("keeps its staged data when the winner touched only other types", async () => {
    const rival = await newGraph(SCHEMA);
    const { graph, onSlot } = await watched(rival.uri);
    let staged;
    const spy = onSlot(async (claim) => {
      spy.mockRestore();
      staged = readdirSync(join(graph.uri, "data"));
      await put(rival, [{ type: "Other" }]);
      return claim();
    });
    await put(graph, items(20_000));
    expect(readdirSync(join(graph.uri, "data"))).toEqual(staged);
    expect((await graph.snapshot()).datasets.map((dataset) => dataset.entity_count)).toEqual([0, 20_000, 1]);
  });

  it.each([
    ["keeps its edges when a rival only updates a node", item("c", 1), 1],
    ["checks its edges again when a rival deletes a node", { type: "Item", id: "c", op: "delete" }, 2],
  ])("%s", async (_name, rivalRecord, stagings) => {
    const rival = await newGraph(SCHEMA);
    await put(rival, [item("a"), item("b"), item("c")]);
    const { graph, onSlot } = await watched(rival.uri);
    let races = 1;
    onSlot(async (claim) => {
      if (races-- > 0) await put(rival, [rivalRecord]);
      return claim();
    });
    const stage = vi.spyOn(Staging.prototype, "stage");
    await put(graph, [{ edge: "Link", from: "a", to: "b" }]);
    const ofEdges = stage.mock.calls.filter(([type]) => type.name === "Link").length;
    stage.mockRestore();
    // The rival's delete stages its cascade too.
    expect(ofEdges - (rivalRecord.op ? 1 : 0)).toBe(stagings);
  });

  it("refuses an edge whose node a rival deletes meanwhile", async () => {
    const rival = await newGraph(SCHEMA);
    await put(rival, [item("a"), item("b")]);
    const { graph, onSlot } = await watched(rival.uri);
    onSlot(async (claim) => {
      await put(rival, [{ type: "Item", id: "b", op: "delete" }]);
      await put(rival, [item("c")]);
      return claim();
    });
    expect((await refusal(put(graph, [{ edge: "Link", from: "a", to: "b" }]))).message).toMatch(
      /no Item with the id "b"/,
    );
  });

  it("reads nothing once its slot is claimed, so a commit that stands is never reported failed", async () => {
    const { graph, reads, onSlot } = await watched((await newGraph(SCHEMA)).uri);
    onSlot((claim) => claim().finally(() => reads.mockRejectedValue(new Error("EMFILE"))));
    expect(await put(graph, [item("a")])).toMatch(/^\w{26}$/);
  });

  it("neither reads nor fills a branch that has lost a slot", async () => {
    const graph = await newGraph(SCHEMA);
    for (let n = 1; n <= 8; n++) await put(graph, [item(`k${n}`)]);
    const [branch] = readdirSync(join(graph.uri, "branches"));
    rmSync(join(graph.uri, "branches", branch, "999999999992"));
    for (const use of [(cold) => cold.export({}), (cold) => put(cold, [item("new")])])
      expect((await refusal(reopen(graph.uri).then(use))).message).toMatch(
        /damaged: an entry of a branch's history is missing/,
      );
  });

  it("says that the graph is damaged when a write needs a file that is gone", async () => {
    const graph = await newGraph(SCHEMA);
    await put(graph, items(20_000));
    rmSync(join(graph.uri, "data"), { recursive: true });
    expect((await refusal(put(await reopen(graph.uri), [item("k1", 1)]))).message).toMatch(/the graph is damaged/);
  });

  it("shows nothing of a write that fails before its slot, not even by id", async () => {
    const { graph, onSlot } = await watched((await newGraph(SCHEMA)).uri);
    const spy = onSlot(() => Promise.reject(new Error("disk full")));
    expect((await refusal(put(graph, items(20_000)))).message).toBe("disk full");
    spy.mockRestore();
    const landed = await put(graph, [item("a")]);
    const { commits } = await graph.commits({});
    const orphan = readdirSync(join(graph.uri, "commits")).find(
      (id) => !commits.some((commit) => commit.graph_commit_id === id),
    );
    expect((await refusal(graph.commit(orphan))).code).toBe("not_found");
    expect((await feedOf(graph)).blocks.map(({ cause }) => cause.graph_commit_id)).toEqual([landed]);
  });

  it("keeps its data and says that the outcome is unknown when it fails after its slot", async () => {
    const { graph, onSlot } = await watched((await newGraph(SCHEMA)).uri);
    onSlot((claim) => claim().then(() => Promise.reject(new Error("sync failed"))));
    expect((await refusal(put(graph, items(20_000)))).code).toBe("outcome_unknown");
    expect((await feedOf(await reopen(graph.uri))).changes).toHaveLength(20_000);
  });

  it("tells a branch from an earlier one of its name", async () => {
    const graph = await newGraph(SCHEMA);
    await put(graph, [item("a")]);
    await put(graph, [], "merge", { branch: "b", from: "main" });
    const { cursor } = await graph.poll({ branch: "b" });
    const { branches } = (await reopen(graph.uri)).store;
    const last = await branches.head("b");
    await branches.claim({ ...last, number: last.number + 1, event: "deleted" });
    expect((await refusal(graph.poll({ branch: "b", cursor }))).code).toBe("not_found");
    await put(graph, [item("b")], "merge", { branch: "b", from: "main" });
    expect((await refusal(graph.poll({ branch: "b", cursor }))).message).toContain("deleted and created again");
    expect((await feedOf(graph, { branch: "b", start: "beginning" })).changes).toHaveLength(2);
  });
});

describe("cost", () => {
  itOnSample("does not follow the history", async () => {
    const writer = await newGraph(SCHEMA);
    let [worstWrite, worstPacking] = [0, 0];
    for (let n = 0; n < 600; n++) {
      if (n % 13 > 0) {
        await put(writer, [item(`k${n % 150}`, n)]);
        continue;
      }
      const { graph, reads, onSlot } = await watched(writer.uri);
      let own;
      onSlot((claim) => ((own = reads.mock.calls.length), claim()));
      await put(graph, [item(`k${n % 150}`, n)]);
      [worstWrite, worstPacking] = [Math.max(worstWrite, own), Math.max(worstPacking, reads.mock.calls.length - own)];
    }
    expect(worstWrite).toBeLessThan(75);
    expect(worstPacking).toBeLessThan(100);

    const { graph, reads } = await watched(writer.uri);
    const { cursor } = await graph.poll({});
    expect(reads.mock.calls.length).toBeLessThan(6);
    reads.mockClear();
    await graph.poll({ cursor });
    expect(reads).toHaveBeenCalledTimes(2);

    const { blocks, changes } = await feedOf(writer);
    reads.mockClear();
    await graph.commitChanges(blocks[300].cause.graph_commit_id, {});
    expect(reads.mock.calls.length).toBeLessThan(6);
    expect(replay(new Map(), changes.map(parseExact))).toEqual(stateOf(await textOf(await graph.export({}))));
  });

  it("does not follow the table, and paging through a commit reads it once", async () => {
    const writer = await newGraph(SCHEMA);
    const links = Array.from({ length: 40_000 }, (_, n) => ({ edge: "Link", from: `k${n}`, to: `k${n + 1}` }));
    const bulk = await put(writer, [...Array.from({ length: 49_152 }, (_, n) => item(`k${n}`, 0, `t${n}`)), ...links]);

    let small;
    const records = [
      item("k7", 1, "new"),
      item("k30000", 1),
      { type: "Item", id: "k20000", op: "delete" },
      { edge: "Link", from: "k1", to: "k40000" },
    ];
    expect(await lanceRows(async () => (small = await put(await reopen(writer.uri), records)))).toBeLessThan(20);
    const cold = await reopen(writer.uri);
    expect(await lanceRows(async () => expect((await cold.commitChanges(small, {})).changes).toHaveLength(6))).toBe(0);
    expect((await refusal(put(cold, [item("x", 0, "t45000")]))).message).toContain('with "k45000"');
    await put(cold, [item("x", 0, "t7")]);

    const paged = () => feedOf(cold, { start: "beginning", until: bulk, type: ["Item"], limit: 500 });
    expect(await lanceRows(paged)).toBe(49_152);
  });

  it("does not follow rows that were deleted", async () => {
    const graph = await newGraph(SCHEMA);
    await put(
      graph,
      items(20_000).map(({ data }) => item(data.key, 0, data.key.padEnd(200))),
    );
    await put(
      graph,
      items(19_990).map(({ data }) => ({ type: "Item", id: data.key, op: "delete" })),
    );
    await put(graph, [item("new")]);
    expect(await lanceRows(async () => textOf(await (await reopen(graph.uri)).export({})))).toBe(10);
  });

  it("does not follow a node's edges when @card has only a minimum", async () => {
    const graph = await newGraph(
      "node Item { key: String @key n: I32? tag: String? }  edge Link: Item -> Item @card(1..)",
    );
    const link = (n) => ({ edge: "Link", id: `e${n}`, from: "hub", to: "hub" });
    await put(graph, [item("hub"), ...Array.from({ length: 20_000 }, (_, n) => link(n))]);
    expect(await lanceRows(() => put(graph, [link(-1)]))).toBeLessThan(10);
  });

  itOnSample("stays bounded over large commits too, and folding changes no answer", async () => {
    const graph = await newGraph(SCHEMA);
    await put(graph, items(60_000));
    const { cursor } = await graph.poll({});
    const state = stateOf(await textOf(await graph.export({})));
    for (let n = 1; n <= 12; n++) {
      const deletes = Array.from({ length: 50 }, (_, index) => ({
        type: "Item",
        id: `k${20_000 + n * 50 + index}`,
        op: "delete",
      }));
      await put(graph, [...items(6000, n), ...deletes]);
      const { commit } = await graph.source.head("main");
      expect(commit.record.changes[0].layout.length).toBeLessThanOrEqual(6);
    }
    const cold = await reopen(graph.uri);
    expect(replay(state, (await feedOf(cold, { cursor })).changes.map(parseExact))).toEqual(
      stateOf(await textOf(await cold.export({}))),
    );
  });
});

describe("reading", () => {
  it("writes nothing", async () => {
    const writer = await newGraph(SCHEMA);
    await put(writer, items(9000));
    const id = await put(writer, [item("k1", 1)]);
    const files = filesOf(writer.uri);
    const graph = await reopen(writer.uri);
    await Promise.all([
      feedOf(graph),
      graph.commitChanges(id, {}),
      graph.snapshot(),
      graph.commits({}),
      textOf((await graph.baseline({})).records),
    ]);
    expect(filesOf(writer.uri)).toEqual(files);
  });

  it("notices a graph that was replaced, or restored from a backup, under a running handle", async () => {
    const graph = await newGraph(SCHEMA);
    await put(graph, [item("a")]);
    const backup = join(tempFolder(), "backup");
    cpSync(graph.uri, backup, { recursive: true });
    await put(graph, [item("b")]);
    const { cursor } = await graph.poll({});

    rmSync(graph.uri, { recursive: true });
    cpSync(backup, graph.uri, { recursive: true });
    expect((await refusal(graph.poll({ cursor }))).message).toContain("not in this branch's history");
    rmSync(graph.uri, { recursive: true });
    const other = await newGraph(SCHEMA, graph.uri);
    for (const key of ["a", "b"]) await put(other, [item(key)]);
    expect((await refusal(graph.poll({ cursor }))).message).toContain("another source");
  });

  it.each(["data", "_versions", "."])("reports a gap when a dataset's %s is gone", async (part) => {
    const writer = await newGraph(SCHEMA);
    await put(writer, [item("a")]);
    const lost = await put(writer, items(20_000));
    const dataset = readdirSync(join(writer.uri, "data")).find((name) => name.endsWith(".lance"));
    rmSync(join(writer.uri, "data", dataset, part), { recursive: true });

    const graph = await reopen(writer.uri);
    const first = await graph.poll({ start: "beginning" });
    expect([first.blocks.length, first.caught_up]).toEqual([1, false]);
    const error = await refusal(graph.poll({ cursor: first.cursor }));
    expect(error.details.change_feed_gap).toEqual({ first_unreadable_commit_id: lost, cursor: first.cursor });
    expect(error.message).not.toContain(dataset.slice(0, 26));
  });

  it("refuses an object with any byte changed, or cut short", async () => {
    const writer = await newGraph("node Item { key: String @key  n: I32? }");
    const path = join(writer.uri, "commits", await put(writer, [item("a")]));
    const sound = readFileSync(path);
    const { changes } = await feedOf(writer);
    for (let at = 0; at < sound.length; at++) {
      for (const damaged of [sound.subarray(0, at), sound.map((byte, index) => (index === at ? byte ^ 4 : byte))]) {
        writeFileSync(path, damaged);
        const outcome = await feedOf(await reopen(writer.uri)).catch((error) => error);
        if (outcome instanceof Error) expect(outcome.message).toMatch(/^the graph is damaged|from a newer graphfeed/);
        else expect(outcome.changes).toEqual(changes);
      }
    }
  });

  it("refuses a newer format by name", async () => {
    const graph = await newGraph(SCHEMA);
    const record = join(graph.uri, "commits", await put(graph, [item("a")]));
    writeFileSync(record, readFileSync(record, "latin1").replace("graphfeed 1", "graphfeed 2"), "latin1");
    expect((await refusal((await reopen(graph.uri)).poll({}))).message).toContain("format 2, from a newer graphfeed");
    writeFileSync(join(graph.uri, "graph.json"), '{"format":3}');
    expect((await refusal(reopen(graph.uri))).message).toContain("format 3, from a newer graphfeed");
  });

  it("says when a folder is no graph", async () => {
    const folder = join(tempFolder(), "empty");
    mkdirSync(folder);
    chmodSync(folder, 0o555);
    for (const path of [folder, join(folder, "absent")])
      expect((await refusal(reopen(path))).message).toContain("there is no graph at");
    expect(readdirSync(folder)).toEqual([]);
  });
});
