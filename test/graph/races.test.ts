/** A write that loses races gives what it would have given had it started after the winners. */
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, describe, expect, it, vi } from "vitest";
import { check } from "../../src/graph/maintain/check.js";
import { cleanup } from "../../src/graph/maintain/cleanup.js";
import { optimize } from "../../src/graph/maintain/optimize.js";
import { seams } from "../../src/graph/store/seams.js";
import { SegmentWriter } from "../../src/graph/store/segment-writer.js";
import { CatchUp } from "../../src/graph/write/catch-up.js";
import { Staging } from "../../src/graph/write/staging.js";
import { tempFolder } from "../support/folders.js";
import { newGraph, put, refusal, reopen } from "../support/graphs.js";
import { racedBy, randomRaces, SCHEMA as LINKED_SCHEMA } from "../support/races.js";
import { seeds } from "../support/random.js";
import { parseExact, readFeed, replay, stateOf, textOf } from "../support/replay.js";
import { sized } from "../support/sample.js";

const ROWS = sized(6000, 100_000);
const SCHEMA = `node Item { key: String @key  n: I32?  tag: String? @unique }
edge Link: Item -> Item @card(0..3) { note: String? }`;
const item = (key, n = 0, tag = `tag of ${key}`) => ({ type: "Item", data: { key, n, tag } });
const items = (n) => Array.from({ length: ROWS }, (_, index) => item(`k${index}`, n));
const link = (id, from, to) => ({ edge: "Link", id, from, to });
/** Long enough that the edges become a dataset. A segment that rides in its commit is small, and is simply encoded again. */
const withNote = (edge) => ({ ...edge, data: { note: edge.id.padEnd(60) } });
const exported = async (graph) => stateOf(await textOf(await graph.export({})));

afterEach(() => {
  seams.hook = undefined;
  vi.restoreAllMocks();
});

/** The rows that a call stores in datasets and payloads, and how often it stages a whole type. */
async function workOf(graph, call) {
  const work = { rows: 0, stagings: 0 };
  const [{ write }, { stage }] = [SegmentWriter.prototype, Staging.prototype];
  vi.spyOn(SegmentWriter.prototype, "write").mockImplementation(function (changes) {
    if (this.segments === graph.store.segments) work.rows += changes.length;
    return write.call(this, changes);
  });
  vi.spyOn(Staging.prototype, "stage").mockImplementation(function (...args) {
    if (this.store === graph.store) work.stagings++;
    return stage.apply(this, args);
  });
  await call();
  vi.restoreAllMocks();
  return work;
}

async function expectFeedToMatch(graph, state, after) {
  const cold = await reopen(graph.uri);
  const { changes } = await readFeed((page) => cold.poll(page), { start: `after:${after}`, limit: 8192 });
  expect(replay(state, changes.map(parseExact))).toEqual(await exported(cold));
}

describe("a large write that keeps losing races", () => {
  const links = () => Array.from({ length: ROWS }, (_, index) => link(`e${index}`, `k${index}`, "k0")).map(withNote);
  const toOther = (rival, n) => put(rival, [item("other", n)]);
  const toSame = (rival, n) => put(rival, [item("k7", 100 + n)]);
  const relink = (rival, n) => put(rival, [link("e7", "k1", `k${n}`), { type: "Item", id: `gone${n}`, op: "delete" }]);

  it.each([
    ["an append to an empty type", false, (graph) => put(graph, items(1), "append"), toOther, 1],
    ["a merge load, to writes of its own ids", true, (graph) => put(graph, items(1)), toSame, 1],
    ["an upsert, to writes of its own ids", true, (graph) => put(graph, items(1), "upsert"), toSame, 1],
    ["an overwrite, to writes of another id", true, (graph) => put(graph, items(1), "overwrite"), toOther, 2],
    ["a load of edges, to edges and deleted nodes", true, (graph) => put(graph, links()), relink, 1],
    ["a mutation", true, (g) => g.mutate({ query: "query q() { update Item set { n: 1 } where n = 0 }" }), toSame, 1],
    ["optimize", true, (graph) => optimize(graph.store, undefined), toSame, 0],
  ])("stores its rows once: %s", async (_name, filled, write, winner, stagings) => {
    const rival = await newGraph(SCHEMA);
    if (filled) await put(rival, items(0));
    if (filled) await put(rival, [item("gone0"), item("gone1"), item("gone2")]);
    const graph = await reopen(rival.uri);
    const races = racedBy(
      graph,
      [0, 1, 2].map((n) => () => winner(rival, n)),
    );
    const work = await workOf(graph, () => write(graph));
    expect([races.length, work.stagings]).toEqual([0, stagings]);
    expect(work.rows).toBeGreaterThanOrEqual(ROWS - 1);
    expect(work.rows).toBeLessThan(ROWS + 20);
  });

  it("has the winners' rows as its before images, through their folds and a cleanup", async () => {
    const rival = await newGraph(SCHEMA);
    const start = await put(rival, items(0));
    const [graph, state] = [await reopen(rival.uri), await exported(rival)];
    const stream = async () => {
      for (let n = 0; n < 40; n++) await put(rival, [item(`k${n}`, n % 3), item(`new${n}`)]);
    };
    racedBy(graph, [stream, () => put(rival, [{ type: "Item", id: "k1", op: "delete" }])]);
    const id = await put(graph, items(1));
    expect(readdirSync(join(graph.uri, "folds"))).not.toEqual([]);
    await expectFeedToMatch(graph, new Map(state), start);

    await optimize(graph.store, undefined);
    for (let pass = 0; pass < 2; pass++) await cleanup(graph.store, { keep: 3, graceMs: 0, confirm: true });
    const { changes } = await (await reopen(graph.uri)).commitChanges(id, { limit: 3 });
    expect(changes.map(parseExact).map((change) => [change.id, change.before?.properties.n])).toEqual([
      ["k0", "#0"],
      ["k1", undefined],
      ["k100", "#0"],
    ]);
    expect((await check(graph.store)).problems).toEqual([]);
  });

  it("applies a mutation to the winners' rows when the schema has been read anew meanwhile", async () => {
    const rival = await newGraph(SCHEMA);
    await put(rival, items(0).slice(0, 40));
    const graph = await reopen(rival.uri);
    const evict = () => graph.store.commits.catalogs.clear();
    racedBy(graph, [() => put(rival, [item("k7", 0, "won"), item("new")]).then(evict)]);
    const { affected_nodes } = await graph.mutate({ query: "query q() { update Item set { n: 1 } where n = 0 }" });
    const missed = [...(await exported(rival)).values()].filter(({ data }) => data.n !== "#1");
    expect([affected_nodes, missed]).toEqual([41, []]);
  });

  it("keeps what won against optimize", async () => {
    const rival = await newGraph(SCHEMA);
    for (const records of [items(0), [item("a")]]) await put(rival, records);
    const graph = await reopen(rival.uri);
    const stream = async () => {
      for (let n = 0; n < 40; n++) await put(rival, [item(`k${n}`, 5), { type: "Item", id: `k9${n}`, op: "delete" }]);
    };
    let state;
    racedBy(graph, [stream, async () => (await put(rival, [item("k1", 6)]), (state = await exported(rival)))]);
    await optimize(graph.store, undefined);
    expect(await exported(await reopen(graph.uri))).toEqual(state);
    expect(await graph.store.layout((await graph.source.head("main")).commit.pins[0])).toHaveLength(3);
  });

  it.each([
    ["merge", item("other", 0, "tag of k5"), 'line 6: Item.tag: @unique is broken: "k5" would share'],
    ["append", item("k5"), 'line 6: Item: the id "k5" exists already'],
  ])("is refused with its line in mode %s, and leaves no file", async (mode, winner, message) => {
    const rival = await newGraph(SCHEMA);
    const graph = await reopen(rival.uri);
    racedBy(graph, [() => put(rival, [winner])]);
    expect((await refusal(put(graph, items(1), mode))).message).toContain(message);
    expect(readdirSync(join(graph.uri, "data"))).toEqual([]);
  });

  it("has format 2 only if it amends its dataset", async () => {
    const rival = await newGraph(SCHEMA);
    const graph = await reopen(rival.uri);
    const formats = [];
    for (const [n, winner] of [toOther, toSame].entries()) {
      racedBy(graph, [() => winner(rival, n)]);
      formats.push(readFileSync(join(graph.uri, "commits", await put(graph, items(n))), "latin1").slice(0, 11));
    }
    expect(formats).toEqual(["graphfeed 1", "graphfeed 2"]);
  });
});

it.each(seeds(sized(2, 60)))("random races end as a serial model says, with seed %i", async (seed) => {
  await randomRaces(seed, join(tempFolder(), "graph"), 25);
});

describe("a writer whose attempts are slower than a stream's", () => {
  it("lands while the stream pauses for it, and leaves no request behind", async () => {
    const rival = await newGraph(SCHEMA);
    const graph = await reopen(rival.uri);
    const read = vi.spyOn(rival.store.precedence.records, "read");
    let [written, landed] = [0, false];
    const stream = (async () => {
      while (!landed) await put(rival, [item("other", ++written)]);
    })();
    // Every attempt lasts until the stream has committed again, or has seen the request.
    const paused = () => read.mock.settledResults.at(-1)?.value !== undefined;
    seams.hook = async (seam, objects) => {
      if (seam !== "publishing" || objects !== graph.store.objects) return;
      const seen = written;
      await vi.waitUntil(() => written > seen + 1 || paused(), { interval: 2, timeout: 60_000 });
    };
    await put(graph, items(1).slice(0, 100)).finally(() => (landed = true));
    await stream;
    expect([(await exported(rival)).size, readdirSync(join(graph.uri, "precedence"))]).toEqual([101, []]);
  });

  it("holds the others up only for as long as it asked, if it is killed", async () => {
    const graph = await newGraph(SCHEMA);
    await graph.store.precedence.ask("main", 20);
    await put(graph, [item("a")]);
    expect(readdirSync(join(graph.uri, "precedence"))).toEqual([]);
  });
});

describe("a large write checks again what a winner touched", () => {
  const node = (key, n = 0) => ({ type: "Item", data: { key, n } });
  const gone = (id) => ({ type: "Item", id, op: "delete" });
  const edge = (type, id, from, to, n = 0) => ({ edge: type, id, from, to, data: { n } });
  const filler = Array.from({ length: 40 }, (_, index) => node(`k${index}`));
  const links = filler.map(({ data: { key } }) => edge("Link", key, key, key));
  const owns = filler.map(({ data: { key } }) => edge("Owns", key, key, key));
  const loading =
    (records, mode = "merge") =>
    (graph) =>
      put(graph, records, mode);
  const deleting = (graph) => graph.mutate({ query: "query q() { delete Item where n = 1 }" });

  it.each([
    [
      "its new edge's node is deleted",
      loading([...links, edge("Link", "new", "a", "c")]),
      [gone("c")],
      'no Item with the id "c"',
    ],
    [
      "its changed edge's node is deleted",
      loading([edge("Link", "ab", "a", "b", 1), ...filler]),
      [gone("b")],
      'no Item with the id "b"',
    ],
    [
      "a source gains an edge",
      loading([...links, edge("Link", "new", "a", "c")]),
      [edge("Link", "won", "a", "a")],
      "@card(0..2) is broken",
    ],
    [
      "a source's only edge is overwritten",
      loading(owns, "overwrite"),
      [edge("Owns", "won", "c", "c")],
      "@card(1..) is broken",
    ],
    [
      "a node that is left out gains an edge",
      loading([...filler, node("a"), node("b")], "overwrite"),
      [edge("Link", "won", "c", "a")],
      "the overwrite leaves out",
    ],
    ["a deleted node gains an edge", loading([...filler, gone("c")]), [edge("Link", "won", "a", "c")], ["ab"]],
    ["a node no longer matches", deleting, [node("b", 0), node("c", 1)], ["ab"]],
    ["a node matches now", deleting, [node("b", 0), node("a", 1), edge("Link", "won", "b", "b")], ["won"]],
  ])("when %s", async (_name, write, winner, expected) => {
    const rival = await newGraph(LINKED_SCHEMA);
    await put(rival, [...filler, node("a"), node("b", 1), node("c"), edge("Link", "ab", "a", "b")]);
    const graph = await reopen(rival.uri);
    racedBy(graph, [() => put(rival, winner)]);
    const onto = vi.spyOn(CatchUp, "onto");
    const outcome = await write(graph).then(
      async () => [...(await exported(rival)).keys()].flatMap((key) => /^edge\/Link\/(.*)/.exec(key)?.[1] ?? []),
      ({ message }) => message,
    );
    expect(outcome).toEqual(Array.isArray(expected) ? expected : expect.stringContaining(expected));
    expect(onto.mock.settledResults.map(({ value }) => value)).toEqual([Array.isArray(expected)]);
  });
});
