/** The same type or property, added on two branches. */
import { cpSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { check } from "../../src/graph/maintain/check.js";
import { promote } from "../../src/graph/promote/promote.js";
import { Segments } from "../../src/graph/store/segments.js";
import { TypeState } from "../../src/graph/store/type-state.js";
import { ROOT } from "../support/command.js";
import { filesOf, tempFolder } from "../support/folders.js";
import { newGraph, put, refusal, reopen } from "../support/graphs.js";
import { parseExact, readFeed, replay, stateOf, textOf } from "../support/replay.js";

const SCHEMA = "node Book { isbn: String @key  title: String? }";
const PAGES = SCHEMA.replace("title", "pages: I32?  title");
const BOTH = `${PAGES}
node Reader { name: String @key  mail: String? @unique }
edge Read: Reader -> Book { stars: I32?  @key(@src, @dst) }`;
const EMIT = { schema_changes: "emit" };
const book = (isbn, data = {}) => ({ type: "Book", data: { isbn, ...data } });
const reader = (name, data = {}) => ({ type: "Reader", data: { name, ...data } });
const read = (from, to) => ({ edge: "Read", from, to });
const write = (graph, branch, ...records) => put(graph, records, "merge", { branch });
const apply = (graph, branch, schema_source) => graph.applySchema({ schema_source, branch });
const merge = (graph, source, target = "main") => graph.merge({ source, target });
const brief = ({ changes }) =>
  changes
    .map(parseExact)
    .map(({ op, id }) => `${op} ${id}`)
    .sort();
const exported = async (graph, branch = "main") => stateOf(await textOf(await graph.export({ branch })));

async function added(onDev, onMain = onDev) {
  const graph = await newGraph(SCHEMA);
  await write(graph, "main", book("a"), book("b"));
  await graph.createBranch({ name: "dev" });
  await apply(graph, "dev", onDev);
  await apply(graph, "main", onMain);
  return graph;
}

async function filled() {
  const graph = await added(BOTH);
  await write(graph, "dev", book("a", { pages: 1 }), reader("ann", { mail: "a@" }), reader("sam"), read("ann", "a"));
  await write(graph, "main", book("b", { pages: 2 }), reader("bob"), reader("sam"), read("bob", "b"));
  return graph;
}

describe("what two branches added alike", () => {
  it("merges as one, and the target's consumers see only the rows that arrive", async () => {
    const graph = await filled();
    const [before, { cursor }] = [await exported(graph), await graph.poll({})];
    const ids = async () => (await graph.source.head("main")).commit.pins.map(({ type }) => type.id);
    const [idsBefore, files] = [await ids(), filesOf(graph.uri)];
    expect((await graph.merge({ source: "dev", dry_run: true })).outcome).toBe("merged");
    expect(filesOf(graph.uri)).toEqual(files);
    await merge(graph, "dev");

    const cold = await reopen(graph.uri);
    const feed = await readFeed((page) => cold.poll(page), { cursor });
    expect(brief(feed)).toEqual(['insert ["ann","a"]', "insert ann", "update a"]);
    expect(replay(before, feed.changes.map(parseExact))).toEqual(await exported(cold));
    expect(await ids()).toEqual(idsBefore);
    expect((await refusal(write(cold, "main", reader("eve", { mail: "a@" })))).code).toBe("bad_request");
    expect((await check(cold.store)).problems).toEqual([]);
  });

  it("stays one in later merges, diffs and reviews, in both directions and from third branches", async () => {
    const graph = await filled();
    await graph.createBranch({ name: "of-dev", from: "dev" });
    await graph.createBranch({ name: "of-main" });
    await merge(graph, "dev");
    expect(brief(await graph.diff({ from: "dev", to: "main" }))).toEqual([
      'insert ["bob","b"]',
      "insert bob",
      "update b",
    ]);
    expect((await merge(graph, "main", "dev")).outcome).toBe("fast_forward");
    await write(graph, "dev", book("a", { pages: 3 }));
    expect(brief(await graph.branchDiff({ source: "dev" }))).toEqual(["update a"]);
    await write(graph, "of-dev", { type: "Reader", id: "ann", op: "delete" });
    await write(graph, "of-main", book("b", { pages: 4 }));
    for (const [source, target] of [
      ["of-dev", "main"],
      ["of-main", "dev"],
      ["dev", "main"],
      ["main", "of-dev"],
    ])
      await merge(graph, source, target);
    const state = await exported(graph);
    expect([...state].map(([key, { data }]) => [key, data.pages]).sort()).toEqual([
      ['edge/Read/["bob","b"]', undefined],
      ["node/Book/a", "#3"],
      ["node/Book/b", "#4"],
      ["node/Reader/bob", undefined],
      ["node/Reader/sam", undefined],
    ]);
    expect(await exported(graph, "of-dev")).toEqual(state);
  });

  it.each([
    [[reader("x", { mail: "1" })], [reader("x", { mail: "2" })], "divergent_insert"],
    [[book("a", { pages: 1 })], [book("a", { pages: 2 })], "divergent_update"],
    [[reader("x", { mail: "1" })], [reader("y", { mail: "1" })], "unique_violation"],
    [[reader("x"), read("x", "a")], [{ type: "Book", id: "a", op: "delete" }], "orphan_edge"],
  ])("has conflicts as any type has: %j against %j", async (onDev, onMain, kind) => {
    const graph = await added(BOTH);
    await write(graph, "dev", ...onDev);
    await write(graph, "main", ...onMain);
    expect((await refusal(merge(graph, "dev"))).details.merge_conflicts).toMatchObject([{ kind }]);
  });

  it.each([
    [
      "renamed",
      BOTH.replace("pages: I32?", 'length: I32? @rename_from("pages")').replace(
        "stars: I32?",
        'rating: I32? @rename_from("stars")',
      ),
    ],
    ["extended", BOTH.replace("mail:", "age: I32?  mail:")],
    ["cut down", BOTH.replace("stars: I32?", "")],
  ])("takes the change of a side that has since %s it", async (_, schema_source) => {
    for (const branch of ["dev", "main"]) {
      const graph = await filled();
      await apply(graph, branch, schema_source);
      await merge(graph, "dev");
      expect(await graph.schema()).toEqual({ schema_source });
      const state = await exported(graph);
      expect([state.size, ...["a", "b"].map((id) => Object.values(state.get(`node/Book/${id}`).data))]).toEqual([
        7,
        ["a", "#1"],
        ["b", "#2"],
      ]);
    }
  });

  it("is one however it was written, and in whatever steps", async () => {
    const graph = await added(
      `${SCHEMA} node Reader { name: String @key }`,
      `node Reader { mail: String?  name: String  @key(name) } ${SCHEMA}`,
    );
    await apply(graph, "dev", `${SCHEMA} node Reader { name: String @key  mail: String? }`);
    await write(graph, "dev", reader("ann", { mail: "a@" }));
    await merge(graph, "dev");
    expect((await exported(graph)).get("node/Reader/ann")).toEqual({ data: { name: "ann", mail: "a@" } });
  });

  it("holds a @unique that one side adds later over the other's stored rows", async () => {
    const graph = await added(PAGES);
    await write(graph, "main", book("a", { pages: 1 }));
    await merge(graph, "main", "dev");
    await apply(graph, "main", PAGES.replace("pages: I32?", "$& @unique"));
    await write(graph, "main", book("b", { pages: 2 }));
    await merge(graph, "main", "dev");
    for (const pages of [1, 2])
      expect((await refusal(write(graph, "dev", book("c", { pages })))).code).toBe("bad_request");
  });

  it("does not bring back the values of a twin that was dropped", async () => {
    const graph = await added(PAGES);
    await write(graph, "main", book("a", { pages: 1 }));
    await write(graph, "dev", book("b", { pages: 2 }));
    await graph.createBranch({ name: "dropped" });
    await apply(graph, "dropped", SCHEMA);
    await graph.createBranch({ name: "added", from: "dropped" });
    await merge(graph, "dev", "added");
    await merge(graph, "dev");
    await merge(graph, "added");
    await merge(graph, "main", "dropped");
    for (const branch of ["main", "dropped"])
      expect([...(await exported(graph, branch)).values()].map(({ data }) => data.pages)).toEqual([undefined, "#2"]);
  });

  it("is promoted on both branches before and after the merge", async () => {
    const graph = await filled();
    await promote(graph.store, "dev");
    await merge(graph, "dev");
    await merge(graph, "main", "dev");
    const { datasets } = await promote(graph.store, "dev");
    expect(datasets.map(({ promotion }) => promotion)).toEqual(["promoted", "promoted", "promoted"]);
    const { connect } = await import("@lancedb/lancedb");
    const table = await (await connect(join(graph.uri, "tables"))).openTable("node.Reader");
    expect((await table.query().toArray()).map(({ name }) => name).sort()).toEqual(["ann", "bob", "sam"]);
  });

  it("costs no more to merge both ways after many rounds, and scans no table", async () => {
    const graph = await filled();
    await write(graph, "dev", ...Array.from({ length: 3000 }, (_, n) => [reader(`r${n}`), book(`b${n}`)]).flat());
    const [opens, scans] = [vi.spyOn(Segments.prototype, "open"), vi.spyOn(TypeState.prototype, "rows")];
    onTestFinished(() => void vi.restoreAllMocks());
    const counts = [];
    for (let round = 0; round < 8; round++) {
      for (const branch of ["dev", "main"])
        await write(graph, branch, reader(branch + round), book(branch, { pages: round }));
      for (const spy of [opens, scans]) spy.mockClear();
      await graph.merge({ source: "dev", dry_run: true });
      counts.push([opens.mock.calls.length, scans.mock.calls.length]);
      await merge(graph, "dev");
      await merge(graph, "main", "dev");
    }
    expect(counts[7]).toEqual([counts[1][0], 0]);
  });
});

describe("what two branches added under one name is refused", () => {
  const pages = (text) => SCHEMA.replace("title", `pages: ${text}  title`);
  const node = (body) => `${SCHEMA} node Reader { ${body} }`;
  it.each([
    [
      pages("I32?"),
      pages("I64?"),
      'Book.pages, but only the source has "pages: I32?", and only the target has "pages: I64?"',
    ],
    [pages("I32? @range(pages, 1..)"), PAGES, 'Book.pages, but only the source has "@range(pages, 1..)"'],
    [pages("enum(a)?"), pages("enum(a, b)?"), 'only the target has "pages: enum(a, b)?"'],
    [node("a: I32 @key  b: I32"), node("a: I32  b: I32 @key"), 'node Reader, but only the source has "@key(a)"'],
    [node("a: I32 @key"), node("a: I32 @key  b: I32?"), 'node Reader, but only the target has "b: I32?"'],
    [BOTH, BOTH.replace("Reader -> Book", "Book -> Reader"), 'edge Read, but only the source has "Reader -> Book"'],
    [BOTH, BOTH.replace("-> Book", "$& @card(0..1)"), 'only the target has "@card(0..1)"'],
  ])("where the definitions differ, until one is dropped (%#)", async (onDev, onMain, words) => {
    const graph = await added(onDev, onMain);
    const { code, message, details } = await refusal(merge(graph, "dev"));
    expect([code, details.reason, message]).toEqual(["conflict", "definitions_differ", expect.stringContaining(words)]);
    await apply(graph, "dev", SCHEMA);
    expect((await merge(graph, "dev")).outcome).toBe("merged");
  });
});

it.each([
  ["Book.pages", PAGES, book("b", { pages: 2 })],
  ["node Reader", `${SCHEMA} node Reader { name: String @key }`, undefined],
])("%s is not lost to a drop that both sides have seen, and that only one followed", async (label, schema, record) => {
  const graph = await added(schema);
  if (record) await write(graph, "main", record);
  await graph.createBranch({ name: "joined" });
  await merge(graph, "dev", "joined");
  await apply(graph, "dev", SCHEMA);
  await merge(graph, "dev", "joined");
  await merge(graph, "dev");
  expect(await graph.schema()).toEqual({ schema_source: schema });

  for (const request of [{ source: "joined" }, { source: "main", target: "joined", dry_run: true }]) {
    const { details, message } = await refusal(graph.merge(request));
    expect([details.reason, message]).toEqual(["drop_disputed", expect.stringContaining(label)]);
  }
  await apply(graph, "main", SCHEMA);
  expect((await merge(graph, "joined")).outcome).toBe("merged");
});

it("a property that one side dropped and added again is not the one that the other side kept", async () => {
  const graph = await added(SCHEMA);
  await write(graph, "main", book("a", { title: "old" }));
  for (const schema of ["node Book { isbn: String @key }", SCHEMA]) await apply(graph, "dev", schema);
  await merge(graph, "dev");
  expect((await exported(graph)).get("node/Book/a")).toEqual({ data: { isbn: "a" } });
});

it("a stored graph with twins has a schema of format 2, and goes on merging", async () => {
  const folder = tempFolder();
  cpSync(join(ROOT, "test/formats/golden/twins-2/store"), folder, { recursive: true });
  const formats = (path) =>
    readdirSync(join(path, "schemas")).map((name) => readFileSync(join(path, "schemas", name), "latin1").slice(0, 11));
  const graph = await reopen(folder);
  expect(brief(await graph.branchDiff({ source: "dev", ...EMIT }))).toEqual(["update a", "update ann"]);
  expect((await merge(graph, "dev")).outcome).toBe("fast_forward");
  expect(await exported(graph)).toEqual(await exported(graph, "dev"));

  const fresh = await filled();
  expect(formats(fresh.uri)).not.toContain("graphfeed 2");
  await merge(fresh, "dev");
  expect(formats(fresh.uri)).toContain("graphfeed 2");
});
