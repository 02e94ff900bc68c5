import { beforeAll, describe, expect, it, vi } from "vitest";
import { TypeState } from "../../src/graph/store/type-state.js";
import { RemoteGraph } from "../../src/client/remote-graph.js";
import { served } from "../server/shop.js";
import { newGraph, put, refusal } from "../support/graphs.js";
import { parseExact } from "../support/replay.js";

const SCHEMA = `
node Item { key: String @key  n: I64?  f: F32?  day: Date?  tags: [String]?  size: enum(s, m)?  code: String? @unique  seen: DateTime?  @range(n, -5..) }
edge Link: Item -> Item`;

async function shop() {
  const graph = await newGraph(SCHEMA);
  await put(graph, [
    '{"type":"Item","data":{"key":"a","n":9007199254740992,"f":0.1,"day":"2020-01-01","tags":["x"],"size":"s","code":"c"}}',
    '{"type":"Item","data":{"key":"b","n":9007199254740993,"day":"2021-01-01","tags":[]}}',
    { type: "Item", data: { key: "😀", n: -1 } },
    { type: "Item", data: { key: "null" } },
    { edge: "Link", id: "ab", from: "a", to: "b" },
    { edge: "Link", id: "ba", from: "b", to: "a" },
  ]);
  return graph;
}

let graph;
beforeAll(async () => void (graph = await shop()));

/** The ids that a query would change, found without moving the branch. */
async function touched(body, { declared = "", params = undefined, api = graph } = {}) {
  const { commit } = await api.mutate({ query: `query q(${declared}) as unattached branch { ${body} }`, params });
  return commit === null
    ? ""
    : (await api.commitChanges(commit.graph_commit_id, {})).changes.map((change) => parseExact(change).id).join(" ");
}

describe("where", () => {
  it.each([
    ["n = 9007199254740993", "b"],
    ["n != -1", "a b"],
    ["not n > 0", "😀"],
    ["n = null", ""],
    ["n is null", "null"],
    ['n is not null and not (n < 0 or key = "a")', "b"],
    ['n < 0 or n >= 0 and key = "b"', "b 😀"],
    ["not n in [-1, null]", ""],
    ["f = 0.1", "a"],
    ['day <= date("2020-06-01")', "a"],
    ['tags contains "x"', "a"],
    ['size = "s" or key contains "ul"', "a null"],
    ['key > "～"', "😀"],
    ['@id in ["b", "absent"] or key = "b"', "b"],
  ])("%s matches %j", async (where, ids) => {
    expect(await touched(`update Item set { seen: now() } where ${where}`)).toBe(ids);
  });

  it("on ids or endpoints scans nothing", async () => {
    const scans = vi.spyOn(TypeState.prototype, "rows");
    expect([
      await touched('delete Link where from = "a"'),
      await touched('delete Link where @dst = "a" and @src != "x"'),
    ]).toEqual(["ab", "ba"]);
    expect(await touched('delete Item where key = "a" and n > 0')).toBe("a ab ba");
    expect(scans).not.toHaveBeenCalled();
    scans.mockRestore();
  });

  it("keeps every digit of a parameter through a server", async () => {
    const api = new RemoteGraph({ url: (await served(graph)).url, graph: "shop" });
    for (const params of ['{"n":9007199254740993}', '{"n":"9007199254740993"}'])
      expect(
        await touched("update Item set { f: 1 } where n = $n", { declared: "$n: I64, $unused: Date?", params, api }),
      ).toBe("b");
  });
});

it.each([
  ['update Item set { key: "z" } where n > 0', /column 57: Item.key: a key cannot be updated/],
  ["update Item set { n: -6 } where n > 0", /outside @range/],
  ['update Item set { code: "c" } where key = "b"', /@unique is broken/],
  ['update Item set { size: "xl" } where n > 0', /one of m, s/],
  ['update Link set { n: 1 } where from = "a"', /an edge cannot be updated/],
  ["delete Item where nope = 1", /no property "nope"; it has key, n/],
  ['delete Item where n contains "1"', /cannot be tested with contains/],
  ["delete Item where n = $n", /\$n is not declared/],
  ["delete Thing where n = 1", /no type "Thing"; the schema has Item, Link/],
  ['delete Item where n = 1 insert Item { key: "z" }', /cannot also insert or update/],
  ["insert Item { n: 1 }", /key/],
  [`delete Item where ${"(".repeat(100)}`, /nested more than 64/],
])("%s is refused", async (body, cause) => {
  expect(await refusal(touched(body))).toMatchObject({ code: "bad_request", message: expect.stringMatching(cause) });
});

it("parameters and names are checked", async () => {
  const query = "query one($n: I32) { delete Item where n = $n }\nquery two() { delete Item where n = 0 }";
  const cause = async (request) => (await refusal(graph.mutate({ query, ...request }))).message;
  expect(await cause({})).toMatch(/name the query to run; the queries are one, two/);
  expect(await cause({ name: "one" })).toMatch(/needs the parameter n/);
  expect(await cause({ name: "one", params: '{"n":1.5}' })).toMatch(/^parameter n:/);
  expect(await cause({ name: "one", params: '{"n":1,"m":2}' })).toMatch(/no parameter "m"/);
});

describe("a commit on no branch", () => {
  const draft = async (api, as, key) =>
    (await api.mutate({ query: `query q() as ${as} { insert Item { key: "${key}" } }` })).commit;
  const listed = async (api, listing) =>
    (await api.commits({ listing })).commits.map((commit) => commit.graph_commit_id);

  it("can be stacked, goes with the one below it, and expires when the branch moves", async () => {
    const own = await shop();
    const { cursor } = await own.poll({});
    const root = (await draft(own, "unattached branch", "1")).graph_commit_id;
    const middle = (await draft(own, `unattached branch on "${root}"`, "2")).graph_commit_id;
    const top = await draft(own, `unattached branch on "${middle}"`, "3");
    expect(top).toMatchObject({ kind: "unattached", root_commit_id: root, parent_commit_id: middle });
    expect((await own.commitChanges(top.graph_commit_id, {})).changes.length).toBe(1);
    expect((await own.diff({ from: "main", to: top.graph_commit_id })).changes.length).toBe(3);
    expect([(await own.poll({ cursor })).blocks, await listed(own, "unpublished")]).toEqual([[], []]);

    await own.dropCommit(middle);
    expect(await listed(own, "unattached")).toEqual([root]);
    expect((await refusal(own.commit(top.graph_commit_id))).code).toBe("not_found");
    await put(own, [{ type: "Item", data: { key: "moved" } }]);
    expect(await listed(own, "unattached")).toEqual([]);
    expect((await refusal(draft(own, `unattached branch on "${root}"`, "4"))).code).toBe("not_found");
  });

  it("is either published as it was or dropped, when the two race", async () => {
    const own = await shop();
    const remote = new RemoteGraph({ url: (await served(own)).url, graph: "shop" });
    const winners = new Set();
    for (let round = 0; round < 8; round++) {
      const proposal = await draft(own, "commit", `k${round}`);
      const id = proposal.graph_commit_id;
      const [publisher, dropper] = round % 2 === 0 ? [own, remote] : [remote, own];
      const [published, dropped] = await Promise.allSettled([publisher.publishCommit(id), dropper.dropCommit(id)]);
      expect(published.status).not.toBe(dropped.status);
      winners.add(published.status);
      expect((await own.commits({ limit: 1 })).head_commit_id === id).toBe(published.status === "fulfilled");
      if (published.status === "fulfilled")
        expect(await own.commit(id)).toEqual({ ...proposal, kind: "published", published: true });
    }
    expect(winners.size).toBe(2);
  });
});
