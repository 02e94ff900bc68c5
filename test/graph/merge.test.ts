import { describe, expect, it, vi } from "vitest";
import { Datasets } from "../../connectors/lance/datasets.js";
import { LocalStore } from "../../connectors/objects/local-store.js";
import { LocalGraph } from "../../src/api/local-graph.js";
import { SegmentWriter } from "../../src/graph/store/segment-writer.js";
import { TypeState } from "../../src/graph/store/type-state.js";
import { filesOf } from "../support/folders.js";
import { newGraph, put, refusal, reopen } from "../support/graphs.js";
import { parseExact, readFeed, stateOf, textOf } from "../support/replay.js";

const SCHEMA = `
node Book { isbn: String @key  title: String?  pages: I32?  code: String? @unique }
node Shelf { name: String @key }
edge Sits: Book -> Shelf @card(0..1) { @key(@src, @dst) }
edge Cites: Book -> Book @card(1..) { @key(@src, @dst) }`;
const book = (isbn, data = {}) => ({ type: "Book", data: { isbn, ...data } });
const shelf = (name) => ({ type: "Shelf", data: { name } });
const edge = (type, from, to) => ({ edge: type, from, to });
const gone = (type, id) => ({ [type === "Book" || type === "Shelf" ? "type" : "edge"]: type, id, op: "delete" });
const brief = (changes) => changes.map(parseExact).map(({ op, id }) => `${op} ${id}`);
const exported = async (graph, branch?) => stateOf(await textOf(await graph.export({ branch })));

async function diverged(base, onDraft, onMain) {
  const graph = await newGraph(SCHEMA);
  await put(graph, base);
  await graph.createBranch({ name: "draft" });
  await put(graph, onDraft, "merge", { branch: "draft" });
  await put(graph, onMain);
  return graph;
}

/** A dry run first: it must write nothing, and answer as the merge does. A refused merge writes nothing either. */
async function mergeDraft(graph) {
  const files = filesOf(graph.uri);
  const attempt = (request) =>
    graph.merge({ source: "draft", ...request }).then(
      ({ outcome }) => outcome,
      (error) => error.details.merge_conflicts ?? error,
    );
  const dry = await attempt({ dry_run: true });
  expect(filesOf(graph.uri)).toEqual(files);
  expect(await attempt({})).toEqual(dry);
  if (typeof dry === "string") return dry;
  expect(filesOf(graph.uri)).toEqual(files);
  return dry.map(({ kind, type_name, entity_id }) => `${kind} ${type_name} ${entity_id}`);
}

describe("the truth table", () => {
  it.each([
    "A A A A",
    "A A B B",
    "A A - -",
    "A B A B",
    "A - A -",
    "- - A A",
    "- A - A",
    "- A A A",
    "A B B B",
    "A - - -",
    "- A B divergent_insert",
    "A B C divergent_update",
    "A - B delete_vs_update",
    "A B - delete_vs_update",
  ])("base, source, target, result: %s", async (row) => {
    const [base, source, target, result] = row.split(" ");
    const records = (title) => [title === "-" ? gone("Book", "x") : book("x", { title })];
    const graph = await diverged(records(base), records(source), [...records(target), shelf("moves main")]);
    expect(await mergeDraft(graph)).toEqual(result.length > 1 ? [`${result} Book x`] : "merged");
    expect((await exported(graph)).get("node/Book/x")?.data.title ?? "-").toBe(result.length > 1 ? target : result);
  });

  it("shows a conflict's three images when asked", async () => {
    const graph = await diverged([book("x", { pages: 1 })], [book("x", { pages: 2 })], [gone("Book", "x")]);
    const { details } = await refusal(graph.merge({ source: "draft", dry_run: true, details: true }));
    expect(details.merge_conflicts).toMatchObject([
      { base: { properties: { pages: 1 } }, source: { properties: { pages: 2 } }, target: null },
    ]);
  });

  it("never combines fields", async () => {
    const graph = await diverged([book("x")], [book("x", { title: "A" })], [book("x", { pages: 1 })]);
    expect(await mergeDraft(graph)).toEqual(["divergent_update Book x"]);
  });

  it("leaves no edge when one branch inserts it again and the other deletes it", async () => {
    const sits = edge("Sits", "x", "s");
    const graph = await diverged([book("x"), shelf("s"), sits], [sits], [gone("Sits", '["x","s"]')]);
    expect(await mergeDraft(graph)).toBe("merged");
    expect([...(await exported(graph)).keys()]).toEqual(["node/Book/x", "node/Shelf/s"]);
  });
});

describe("a merge's constraints", () => {
  const base = [
    book("x"),
    book("y"),
    book("z"),
    shelf("s"),
    shelf("t"),
    edge("Cites", "z", "x"),
    edge("Cites", "z", "y"),
  ];
  const uncite = (to) => [gone("Cites", `["z","${to}"]`)];
  it.each([
    [[edge("Sits", "x", "s")], [gone("Shelf", "s")], ['orphan_edge Sits ["x","s"]']],
    [[gone("Book", "y")], [edge("Sits", "y", "t")], ['orphan_edge Sits ["y","t"]']],
    [[book("x", { code: "c" })], [book("y", { code: "c" })], ["unique_violation Book y"]],
    [[edge("Sits", "x", "s")], [edge("Sits", "x", "t")], ["cardinality_violation Sits x"]],
    [uncite("x"), uncite("y"), ["cardinality_violation Cites z"]],
    [[gone("Book", "z")], uncite("y"), "merged"],
    [[edge("Sits", "x", "s"), book("x", { code: "c" })], [edge("Sits", "x", "s"), book("y", { code: "d" })], "merged"],
  ])("for %j against %j give %j", async (onDraft, onMain, expected) => {
    const graph = await diverged(base, onDraft, onMain);
    expect(await mergeDraft(graph)).toEqual(expected);
    if (expected === "merged") return;
    const [conflict] = (await refusal(graph.merge({ source: "draft", details: true }))).details.merge_conflicts;
    expect((conflict.source ?? conflict.target).properties).toBeDefined();
  });
});

describe("a merge", () => {
  it("gives a conflict's images as exact text when asked, with vectors as digests", async () => {
    const graph = await newGraph("node Item { key: String @key  n: I64  f: F64  v: Vector(2) }");
    const properties = (f) => `{"key":"a","n":9007199254740993,"f":${f},"v":[1,2]}`;
    const write = (f, branch) => put(graph, [`{"type":"Item","data":${properties(f)}}`], "merge", { branch });
    await graph.createBranch({ name: "draft" });
    await write("3.0", "draft");
    await write("-0.0", "main");
    const request = { source: "draft", images_as_text: true };
    const [{ base, source, target }] = (await refusal(graph.merge({ ...request, details: true }))).details
      .merge_conflicts;
    expect([base, source, target]).toEqual([
      null,
      expect.stringContaining('"n":9007199254740993,"f":3.0,"v":"sha256:'),
      expect.stringContaining('"n":9007199254740993,"f":-0.0,"v":"sha256:'),
    ]);
    expect((await refusal(graph.merge(request))).message).toBe("images_as_text needs details");
  });

  it("leaves a node with too few edges as its own branch had it", async () => {
    const graph = await diverged([book("x"), edge("Cites", "x", "x")], [gone("Book", "x")], [shelf("s")]);
    await put(graph, [book("x")], "merge", { branch: "draft" });
    expect(await mergeDraft(graph)).toBe("merged");
  });

  it("never lowers a type's version", async () => {
    const graph = await diverged([], [book("a")], [book("b")]);
    for (const isbn of "cdef") await put(graph, [book(isbn)]);
    const version = async () =>
      (await graph.snapshot()).datasets.find(({ type_name }) => type_name === "Book").published_dataset_version;
    const before = await version();
    await graph.merge({ source: "main", target: "draft" });
    await graph.merge({ source: "draft" });
    expect(await version()).toBeGreaterThan(before);
  });

  it("is one block against its first parent, and a fast-forward is one too", async () => {
    const graph = await diverged([book("x")], [book("a"), book("passing")], []);
    await put(graph, [gone("Book", "passing"), book("x", { pages: 1 })], "merge", { branch: "draft" });
    const { cursor } = await graph.poll({});
    const review = await graph.branchDiff({ source: "draft" });
    const { summary } = await graph.merge({ source: "draft", dry_run: true, summary: true });
    expect(summary).toEqual([{ kind: "node", type: "Book", inserted: 1, updated: 1, deleted: 0 }]);
    expect((await graph.branchDiff({ source: "draft", summary: true })).summary).toEqual(summary);

    const { outcome, commit } = await graph.as("wren").merge({ source: "draft" });
    expect([outcome, commit.actor_id, commit.parent_commit_id]).toEqual([
      "fast_forward",
      "wren",
      review.base_commit_id,
    ]);
    expect((await graph.poll({ cursor })).blocks).toMatchObject([
      { cause: { merged_parent_commit_id: review.to_commit_id }, changes: review.changes },
    ]);
    expect(await graph.merge({ source: "draft" })).toMatchObject({ outcome: "already_up_to_date", commit: null });
    await put(graph, [book("b")], "merge", { branch: "draft" });
    expect(await mergeDraft(graph)).toBe("fast_forward");
  });

  it("can put its base off the source's chain, and the feed then points to branch diff", async () => {
    const graph = await diverged([], [book("a")], [book("m")]);
    await graph.merge({ source: "main", target: "draft" });
    const { merge_base } = await graph.mergeBase({ source: "draft" });
    expect(
      (await refusal(graph.poll({ branch: "draft", start: `after:${merge_base.graph_commit_id}` }))).message,
    ).toMatch(/use branch diff$/);
    expect(brief((await graph.branchDiff({ source: "draft" })).changes)).toEqual(["insert a"]);
  });

  it("past the chain's ceiling is refused before any byte is written, by a dry run too", async () => {
    const graph = await diverged(
      [],
      Array.from({ length: 12 }, (_, n) => book(`b${n}`, { title: "x".repeat(1 << 20) })),
      [],
    );
    const files = filesOf(graph.uri);
    const ceiling = vi.spyOn(SegmentWriter, "maxLinks", "get").mockReturnValue(1);
    const created = vi.spyOn(Datasets.prototype, "create");
    for (const dry_run of [true, false])
      expect((await refusal(graph.merge({ source: "draft", dry_run }))).details.resource_limit).toMatchObject({
        resource: "segment_links",
      });
    expect([filesOf(graph.uri), created.mock.calls]).toEqual([files, []]);
    ceiling.mockRestore();
    expect(await mergeDraft(graph)).toBe("fast_forward");
  });

  async function racing(graph, branch, rival) {
    const objects = new LocalStore(graph.uri);
    const create = objects.create.bind(objects);
    vi.spyOn(objects, "create").mockImplementation(async (key, bytes) => {
      if (key.startsWith(`branches/${branch}`)) await rival();
      return create(key, bytes);
    });
    return LocalGraph.open(objects);
  }

  it("loses cleanly when the target moves", async () => {
    const graph = await diverged([], [book("a")], [book("m")]);
    const merging = await racing(graph, "main", () => put(graph, [book("a", { pages: 1 })]));
    expect((await refusal(merging.merge({ source: "draft" }))).details.read_set_conflict.member).toBe(
      "graph_head:main",
    );
    expect((await exported(graph)).get("node/Book/a").data.pages).toBe("#1");
  });

  it("deletes its source when asked, but never a commit that it did not merge", async () => {
    const graph = await diverged([], [book("a")], []);
    const merging = await racing(graph, "draft", () => put(graph, [book("late")], "merge", { branch: "draft" }));
    const request = { source: "draft", delete_branch: true };
    expect(await merging.merge(request)).toMatchObject({
      outcome: "fast_forward",
      branch_deleted: false,
      branch_delete_error_details: { code: "conflict" },
    });
    expect((await graph.merge(request)).branch_deleted).toBe(true);
    expect([(await graph.branches()).branches, (await exported(await reopen(graph.uri))).size]).toEqual([["main"], 2]);
  });

  it("scans no table, and neither does a diff, also across an earlier merge", async () => {
    const graph = await diverged(
      Array.from({ length: 20_000 }, (_, n) => book(`b${n}`)),
      [book("b1", { pages: 1 })],
      [book("b2", { pages: 2 })],
    );
    const scans = vi.spyOn(TypeState.prototype, "entries");
    for (const isbn of ["b3", "b4"]) {
      await graph.merge({ source: "draft" });
      await put(graph, [gone("Book", isbn)], "merge", { branch: "draft" });
    }
    expect(brief((await graph.diff({ from: "main", to: "draft" })).changes)).toEqual(["update b2", "delete b4"]);
    expect(scans).not.toHaveBeenCalled();
    scans.mockRestore();
  });

  it.each([
    { source: "main" },
    { source: "draft", dry_run: true, delete_branch: true },
    { source: "draft", summary: true },
  ])("of %j is refused", async (request) => {
    expect((await refusal((await diverged([], [], [])).merge(request))).code).toBe("bad_request");
  });
});

describe("a branch", () => {
  it("that is deleted while a load reads its input is not forked again", async () => {
    const graph = await diverged([], [], []);
    async function* input() {
      await graph.deleteBranch("draft");
      yield Buffer.from(JSON.stringify(book("x")));
    }
    expect((await refusal(graph.load(input(), { branch: "draft", from: "main" }))).code).toBe("not_found");
  });

  it("is one new file, and can start at a commit of a deleted one", async () => {
    const graph = await diverged([book("x")], [book("a")], []);
    const [{ graph_commit_id: from_commit }] = (await graph.commits({ branch: "draft" })).commits;
    const { cursor } = await graph.poll({ branch: "draft" });
    await graph.deleteBranch("draft");
    const files = Object.keys(filesOf(graph.uri)).length;
    await graph.createBranch({ name: "draft", from_commit });
    expect(Object.keys(filesOf(graph.uri)).length).toBe(files + 1);
    expect((await refusal(graph.poll({ branch: "draft", cursor }))).message).toMatch(/deleted and created again/);
    expect(
      brief((await readFeed((page) => graph.poll(page), { branch: "draft", start: "beginning" })).changes),
    ).toEqual(["insert x", "insert a"]);
  });

  it("is refused when its name is taken or its start unknown, and main stays", async () => {
    const graph = await diverged([], [], []);
    const calls = [
      () => graph.createBranch({ name: "draft" }),
      () => graph.createBranch({ name: "a b" }),
      () => graph.createBranch({ name: "a", from: "none" }),
      () => graph.createBranch({ name: "a", from_commit: "none" }),
      () => graph.deleteBranch("none"),
      () => graph.deleteBranch("main"),
    ];
    const codes = await Promise.all(calls.map(async (call) => (await refusal(call())).code));
    expect(codes).toEqual(["conflict", "bad_request", "not_found", "not_found", "not_found", "bad_request"]);
  });

  it("that is named as a commit makes that name ambiguous in a diff", async () => {
    const graph = await diverged([], [], []);
    const name = await put(graph, [book("x")]);
    await graph.createBranch({ name });
    expect((await refusal(graph.diff({ from: name, to: "main" }))).message).toMatch(/both a branch and a commit/);
  });
});
