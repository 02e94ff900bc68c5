import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { optimize } from "../../src/graph/maintain/optimize.js";
import { seams } from "../../src/graph/store/seams.js";
import { filesOf } from "../support/folders.js";
import { newGraph, put, refusal, reopen } from "../support/graphs.js";
import { readFeed, textOf } from "../support/replay.js";

const SCHEMA = `
node Book { isbn: String @key  title: String?  note: String?  state: enum(new, used)? }
node Shelf { name: String @key }
edge Sits: Book -> Shelf { slot: I32?  @key(@src, @dst) }`;
const ADDED = SCHEMA.replace("title: String?", "pages: I32?  title: String?");
const DROPPED = SCHEMA.replace("note: String?", "");
const REQUIRED = SCHEMA.replace("title: String?", "title: String");
const UNIQUE = SCHEMA.replace("title: String?", "title: String? @unique");
const RETITLED = SCHEMA.replace("title: String?", 'heading: String? @rename_from("title")');
const RENAMED = SCHEMA.replace("node Book", 'node Work @rename_from("Book")').replace(": Book", ": Work");
const NO_EDGE = SCHEMA.replace(/edge .*/, "");
const EMIT = { schema_changes: "emit" };

const book = (isbn, data = {}, type = "Book") => ({ type, data: { isbn, ...data } });
const parsed = (changes) => changes.map((change) => JSON.parse(change));
const brief = (changes) => parsed(changes).map(({ op, type, id }) => `${op} ${type.name} ${id}`);
const kinds = (steps = []) => steps.map(({ kind }) => kind);
const feed = (graph, request) => readFeed((page) => graph.poll(page), request);
const apply = async (graph, schema_source, request = {}) =>
  (await graph.applySchema({ schema_source, ...request })).commit?.graph_commit_id;
const write = (graph, records, branch = "main") => put(graph, records, "upsert", { branch });

async function rowsOf(graph, type = "Book", branch = "main") {
  const lines = (await textOf(await graph.export({ branch, type_names: [type] }))).split("\n").slice(0, -1);
  return parsed(lines).map(({ data }) => data);
}

async function library() {
  const graph = await newGraph(SCHEMA);
  const first = await put(graph, [
    book("a", { title: "A", note: "old" }),
    book("b", { title: "B" }),
    { type: "Shelf", data: { name: "top" } },
    { edge: "Sits", from: "a", to: "top", data: { slot: 1 } },
  ]);
  await graph.createBranch({ name: "draft" });
  return { graph, first, start: `after:${first}` };
}

/** Too many bytes for a commit's own record, so they go into a dataset. */
const many = (data = {}) =>
  Array.from({ length: 300 }, (_, index) => book(`m${index}`, { title: `${index}`.padEnd(1000, "."), ...data }));

describe("a plan", () => {
  it("lists each step in the contract's shape, and writes nothing", async () => {
    const { graph } = await library();
    const files = filesOf(graph.uri);
    const schema_source = `
      node Work @rename_from("Book") @description("d") {
        isbn: String @key  heading: String? @rename_from("title") @index  state: enum(new, used, lost)?  pages: I32?
      }
      node Shelf { name: String @key }
      node Reader { name: String @key }`;
    const [node, work] = [{ type_kind: "node" }, { type_kind: "node", type_name: "Work" }];
    expect(await graph.planSchema({ schema_source })).toEqual({
      supported: true,
      steps: [
        { kind: "rename_type", ...node, from: "Book", to: "Work" },
        { kind: "update_type_metadata", ...node, name: "Work", annotations: [{ name: "description", value: "d" }] },
        { kind: "rename_property", ...work, from: "title", to: "heading" },
        { kind: "extend_enum", ...work, property_name: "state", added_values: ["lost"] },
        { kind: "add_property", ...work, property_name: "pages", property_type: "I32?" },
        { kind: "drop_property", ...work, property_name: "note", mode: "soft" },
        { kind: "add_constraint", ...work, constraint: "@index(heading)" },
        { kind: "add_type", ...node, name: "Reader" },
        { kind: "drop_type", type_kind: "edge", name: "Sits", mode: "soft" },
      ],
    });
    expect(filesOf(graph.uri)).toEqual(files);
  });

  it.each([
    ["a required property", "note: String?", "note: String? pages: I32", /OG-MF-103/],
    ["another type", "note: String?", "note: I32?", /OG-MF-106/],
    ["a smaller enum", "new, used", "new", /OG-MF-106/],
    ["another key", "name: String @key", "name: String", /@key\(name\) cannot be removed/],
    ["a replaced key", "name: String @key", "code: String @key", /@key\(code\) cannot be added/],
    ["another endpoint", "-> Shelf", "-> Book", /endpoints cannot change/],
    ["another @card", "-> Shelf", "-> Shelf @card(0..1)", /@card cannot change/],
    ["a rule over stored values", "note: String?", 'note: String? @check(note, "x")', /cannot be added/],
    ["a rename from nothing", "note: String?", 'memo: String? @rename_from("nope")', /nope, which does not exist/],
    ["two renames of one", "note: String?", 'x: String? @rename_from("note") y: String? @rename_from("note")', /twice/],
  ])("refuses %s, and so does apply", async (_, from, to, reason) => {
    const graph = await newGraph(SCHEMA);
    const files = filesOf(graph.uri);
    const request = { schema_source: SCHEMA.replace(from, to) };
    const { supported, steps } = await graph.planSchema(request);
    expect([supported, JSON.stringify(steps)]).toEqual([false, expect.stringMatching(reason)]);
    const { code, message } = await refusal(graph.applySchema(request));
    expect([code, message]).toEqual(["bad_request", expect.stringMatching(reason)]);
    expect(filesOf(graph.uri)).toEqual(files);
  });
});

describe("apply", () => {
  it("rewrites no rows to add, rename and drop", async () => {
    const { graph } = await library();
    await put(graph, many());
    const data = filesOf(join(graph.uri, "data"));
    expect(data).not.toEqual({});
    for (const schema of [ADDED, DROPPED, RENAMED, NO_EDGE.replace("node Book", 'node Book @rename_from("Work")')])
      expect(await apply(graph, schema)).toBeDefined();
    expect(filesOf(join(graph.uri, "data"))).toEqual(data);
    expect((await rowsOf(await reopen(graph.uri))).length).toBe(302);
  });

  it("changes only its own branch, and makes no commit the second time", async () => {
    const { graph } = await library();
    const request = { schema_source: RETITLED, branch: "draft" };
    const applied = await graph.as("ines").applySchema(request);
    expect(applied).toMatchObject({
      applied: true,
      step_count: 1,
      commit: { graph_branch: "draft", actor_id: "ines" },
    });
    const { graph_manifest_version } = applied;
    expect(await graph.applySchema(request)).toMatchObject({ applied: false, commit: null, graph_manifest_version });
    expect([await graph.schema(), await graph.schema("draft")]).toEqual([
      { schema_source: SCHEMA },
      { schema_source: RETITLED },
    ]);
    expect((await rowsOf(graph, "Book", "draft"))[1]).toEqual({ isbn: "b", heading: "B" });
    expect((await refusal(write(graph, [book("b", { heading: "x" })]))).code).toBe("bad_request");
    expect((await refusal(apply(graph, ADDED, { branch: "nope" }))).code).toBe("not_found");
  });

  it("keeps ids when a rename changes the order of a key's names", async () => {
    const graph = await newGraph("node Bay { room: String  level: I32  size: I32?  @key(room, level) }");
    await put(graph, [{ type: "Bay", data: { room: "east", level: 4 } }]);
    await apply(graph, 'node Bay { area: String @rename_from("room")  level: I32  size: I32?  @key(area, level) }');
    const id = await put(graph, [{ type: "Bay", data: { area: "east", level: 4, size: 1 } }]);
    expect(brief((await graph.commitChanges(id, {})).changes)).toEqual(['update Bay ["4","east"]']);
  });

  it("swaps two names once, however often it is repeated", async () => {
    const { graph } = await library();
    const swapped = SCHEMA.replace(/title.*note: String\?/, (both) =>
      both.replace("title: String?", '$& @rename_from("note")').concat(' @rename_from("title")'),
    );
    await apply(graph, swapped);
    expect(await apply(graph, swapped)).toBeUndefined();
    expect((await rowsOf(graph))[0]).toEqual({ isbn: "a", title: "old", note: "A" });
  });

  it.each([
    ["required", REQUIRED, { title: null }, /"c" has no title/],
    ["@unique", UNIQUE, { title: "A" }, /"a" and "c" share title/],
  ])("checks stored rows before it makes a property %s, and later writes after", async (_, schema, data, reason) => {
    const { graph } = await library();
    await write(graph, [book("c", data)]);
    const { code, message } = await refusal(apply(graph, schema));
    expect([code, message]).toEqual(["conflict", expect.stringMatching(reason)]);
    const start = `after:${await write(graph, [book("c", { title: "C" })])}`;
    await apply(graph, schema);
    expect((await refusal(write(await reopen(graph.uri), [book("d", data)]))).code).toBe("bad_request");
    expect((await feed(graph, { start })).blocks.map(({ changes }) => changes)).toEqual([[]]);
  });

  it("takes a property out of the stored rows with allow_data_loss, and leaves history as it was", async () => {
    const { graph, first } = await library();
    const stored = async () => {
      const [pin] = (await graph.source.head("main")).commit.pins;
      return (await graph.store.state(pin)).stores([column]);
    };
    const { column } = (await graph.source.head("main")).commit.pins[0].type.fields[2];
    expect(await stored()).toBe(true);
    const { steps } = await graph.applySchema({ schema_source: DROPPED, allow_data_loss: true });
    expect([steps[0].mode, await stored()]).toEqual(["hard", false]);
    expect((await graph.diff({ from: first, to: "main", ...EMIT })).changes).toEqual([]);
    expect((await rowsOf(graph, "Book", "draft"))[0].note).toBe("old");
  });

  describe("in a race with another process", () => {
    function beforePublishing(act) {
      onTestFinished(() => void (seams.hook = undefined));
      seams.hook = async (seam) => {
        if (seam !== "validated") return;
        seams.hook = undefined;
        await act();
      };
    }

    it("checks the rows that won", async () => {
      const { graph } = await library();
      beforePublishing(async () => write(await reopen(graph.uri), [book("c")]));
      expect((await refusal(apply(graph, REQUIRED))).message).toMatch(/"c" has no title/);
    });

    it.each([false, true])("keeps the rows that won (allow_data_loss: %s)", async (allow_data_loss) => {
      const { graph } = await library();
      beforePublishing(async () => write(await reopen(graph.uri), [book("c", { title: "C", note: "n" })]));
      await apply(graph, DROPPED, { allow_data_loss });
      expect((await rowsOf(graph)).at(-1)).toEqual({ isbn: "c", title: "C" });
    });

    it("refuses a load that was read under the earlier schema", async () => {
      const { graph } = await library();
      beforePublishing(async () => apply(await reopen(graph.uri), REQUIRED));
      expect((await refusal(put(graph, [book("c")]))).details.read_set_conflict.member).toBe("schema");
      expect((await rowsOf(graph)).length).toBe(2);
    });

    it("runs a mutation again under the new schema", async () => {
      const { graph } = await library();
      beforePublishing(async () => apply(await reopen(graph.uri), ADDED));
      await graph.mutate({ query: 'query q() { insert Book { isbn: "c", title: "C" } }' });
      expect((await rowsOf(await reopen(graph.uri))).at(-1)).toEqual({ isbn: "c", title: "C" });
    });
  });
});

describe("the feed and diffs", () => {
  it.each([
    ["an added property", [ADDED], "Book"],
    ["a dropped property", [DROPPED], "Book"],
    ["a renamed property", [RETITLED], "Book"],
    ["a property dropped and added again", [DROPPED, SCHEMA], "Book"],
    ["a dropped type", [NO_EDGE], "Sits"],
    ["a type dropped and added again", [NO_EDGE, SCHEMA], "Sits"],
  ])("refuse %s by default, whatever the filter", async (_, schemas, type_name) => {
    const { graph, first } = await library();
    const ids = [];
    for (const schema of schemas) ids.push(await apply(graph, schema));
    const type = ["Shelf"];
    const page = await graph.poll({ start: "beginning", type });
    expect([page.blocks.length, page.caught_up]).toEqual([1, false]);
    for (const [ask, graph_commit_id] of [
      [() => graph.poll({ cursor: page.cursor, type }), ids[0]],
      [() => graph.commitChanges(ids[0], {}), ids[0]],
      [() => graph.diff({ from: first, to: "main", type }), ids.at(-1)],
      [() => graph.diff({ from: "main", to: first }), first],
      [() => graph.branchDiff({ source: "main", target: "draft", summary: true }), ids.at(-1)],
    ])
      expect((await refusal(ask())).details).toEqual({
        reason: "schema_boundary",
        remedy: { action: "set_option", option: "schema_changes", value: "emit" },
        change_diff_refusal: { reason: "schema_boundary", graph_commit_id, type_name },
      });
    const { blocks } = await feed(graph, { cursor: page.cursor, type, ...EMIT });
    expect(blocks.map(({ cause }) => cause.graph_commit_id)).toEqual(ids);
  });

  it("pass a renamed type and a new one by default", async () => {
    const { graph, start } = await library();
    await apply(graph, `${RENAMED} node Reader { name: String @key }`);
    await write(graph, [book("a", { title: "A2" }, "Work")]);
    await write(graph, [{ type: "Reader", data: { name: "r" } }]);
    const { blocks } = await feed(graph, { start });
    expect(blocks.map(({ changes }) => brief(changes))).toEqual([[], ["update Work a"], ["insert Reader r"]]);
  });

  it("keep identity through renames, with no change but the real one", async () => {
    const { graph, first } = await library();
    const before = await feed(graph, { start: "beginning", type: ["Book"] });
    await apply(graph, RENAMED);
    await apply(graph, RENAMED.replace("title: String?", 'pages: I32?  heading: String? @rename_from("title")'));
    await write(graph, [book("a", { heading: "A2" }, "Work"), book("b", { heading: "B" }, "Work")]);
    const { blocks, changes } = await feed(graph, { cursor: before.cursor, type: ["Book"], limit: 1, ...EMIT });
    expect(blocks.map(({ schema }) => kinds(schema))).toEqual([
      ["rename_type"],
      ["rename_property", "add_property"],
      [],
    ]);
    const rest = { isbn: "a", note: "old", state: null };
    const update = {
      kind: "node",
      type: { id: parsed(before.changes)[0].type.id, name: "Work" },
      id: "a",
      op: "update",
      before: { properties: { ...rest, heading: "A", pages: null } },
      after: { properties: { ...rest, heading: "A2", pages: null } },
    };
    expect(parsed(changes)).toEqual([update]);
    expect(parsed((await graph.diff({ from: first, to: "main", ...EMIT })).changes)).toEqual([
      { ...update, before: { properties: { ...rest, title: "A" } } },
    ]);
  });

  it("keep a reader that began with a type's newest name on it through a further rename", async () => {
    const { graph, start } = await library();
    const until = await write(graph, [{ type: "Shelf", data: { name: "low" } }]);
    await write(graph, [book("c")]);
    await apply(graph, RENAMED);
    const { cursor } = await feed(graph, { start, until, type: ["Work"] });
    await apply(graph, RENAMED.replaceAll("Work", "Opus").replace('"Book"', '"Work"'));
    await write(graph, [book("d", {}, "Opus")]);
    expect(brief((await feed(graph, { cursor, type: ["Work"] })).changes)).toEqual(["insert Book c", "insert Opus d"]);
  });

  it.each([[[]], [["Sits.slot"]]])(
    "let a type's newest name find its earlier changes in a commit and a diff, excluding %j",
    async (exclude) => {
      const { graph, first } = await library();
      const id = await write(graph, [book("c"), book("d"), { type: "Shelf", data: { name: "low" } }]);
      await apply(graph, RENAMED);
      const request = { type: ["Work"], exclude, limit: 1 };
      for (const read of [
        (page_token) => graph.commitChanges(id, { ...request, page_token }),
        (page_token) => graph.diff({ from: first, to: id, ...request, page_token }),
      ]) {
        const page = await read();
        const rest = await read(page.next_page_token);
        expect([brief(page.changes), brief(rest.changes)]).toEqual([["insert Book c"], ["insert Book d"]]);
      }
    },
  );

  it("keep an excluded property hidden when it and its type are renamed", async () => {
    const { graph, start } = await library();
    await apply(graph, RENAMED.replace("note: String?", 'memo: String? @rename_from("note")'));
    await write(graph, [book("a", { memo: "x" }, "Work"), book("c", { memo: "y" }, "Work")]);
    const { blocks, changes } = await feed(graph, { start, exclude: ["Book.note"], ...EMIT });
    expect(brief(changes)).toEqual(["insert Work c"]);
    expect(JSON.stringify(blocks)).not.toMatch(/memo|note/);
  });

  it("never bring back the values of a property that was dropped and added again", async () => {
    const { graph, first, start } = await library();
    await apply(graph, DROPPED);
    await apply(graph, SCHEMA);
    expect((await rowsOf(graph))[0]).toEqual({ isbn: "a", title: "A" });
    const net = await graph.diff({ from: first, to: "main", ...EMIT });
    expect([kinds(net.schema), net.changes]).toEqual([["drop_property", "add_property"], []]);
    await write(graph, [book("a", { note: "old" })]);
    const { changes } = await feed(graph, { start, ...EMIT });
    expect(parsed(changes).map(({ before, after }) => [before.properties.note, after.properties.note])).toEqual([
      [null, "old"],
    ]);
  });

  it("delete the rows of a dropped type, whose namesake is another type and starts empty", async () => {
    const { graph, start } = await library();
    await apply(graph, NO_EDGE);
    await apply(graph, SCHEMA);
    expect(await rowsOf(graph, "Sits")).toEqual([]);
    await put(graph, [{ edge: "Sits", from: "a", to: "top" }]);
    const { blocks, changes } = await feed(graph, { start, ...EMIT });
    expect(blocks.map((block) => [...kinds(block.schema), ...parsed(block.changes).map(({ op }) => op)])).toEqual([
      ["drop_type", "delete"],
      ["add_type"],
      ["insert"],
    ]);
    expect(new Set(parsed(changes).map(({ type }) => type.id)).size).toBe(2);
  });

  it("stay right over folds on both sides of a change", async () => {
    const { graph } = await library();
    const loaded = await put(graph, many({ note: "kept" }));
    await apply(graph, ADDED.replace("note: String?", ""));
    for (let pages = 1; pages <= 36; pages++) await write(graph, [book("m7", { pages })]);
    expect(filesOf(join(graph.uri, "folds"))).not.toEqual({});
    await optimize(graph.store, undefined);
    await apply(graph, ADDED);
    const cold = await reopen(graph.uri);
    expect((await rowsOf(cold)).filter(({ note, pages }) => note ?? pages)).toMatchObject([{ isbn: "m7", pages: 36 }]);
    expect(parsed((await cold.diff({ from: loaded, to: "main", ...EMIT })).changes)).toMatchObject([
      { id: "m7", before: { properties: { note: "kept" } }, after: { properties: { note: null, pages: 36 } } },
    ]);
    await cold.createBranch({ name: "past", from_commit: loaded });
    expect((await rowsOf(cold, "Book", "past")).filter(({ note }) => note === "kept").length).toBe(300);
  });
});

describe("a merge", () => {
  const DRAFT = { branch: "draft" };

  /** The merge's block, or its error. A dry run must agree. */
  async function merged(graph, source = "draft", target = "main") {
    const dry = await graph.merge({ source, target, dry_run: true }).catch((error) => error);
    const real = await graph.merge({ source, target }).catch((error) => error);
    expect([dry.outcome, dry.message]).toEqual([real.outcome, real.message]);
    if (real instanceof Error) return real;
    const { schema, changes } = await graph.commitChanges(real.commit.graph_commit_id, EMIT);
    return [real.outcome, ...kinds(schema), ...brief(changes)];
  }

  it("carries the source's schema and rows to a target that stood still", async () => {
    const { graph } = await library();
    const schema = `${ADDED} node Reader { name: String @key }`;
    await apply(graph, schema, DRAFT);
    await write(graph, [book("a", { pages: 9 }), { type: "Reader", data: { name: "r" } }], "draft");
    expect((await merged(graph)).sort()).toEqual(
      ["fast_forward", "add_property", "add_type", "update Book a", "insert Reader r"].sort(),
    );
    expect(await graph.schema()).toEqual({ schema_source: schema });
  });

  it.each([
    ["draft", "main", ["merged", "rename_property", "update Book a"]],
    ["main", "draft", ["merged", "update Book b"]],
  ])("of %s into %s puts one side's writes under the other's new names", async (source, target, block) => {
    const { graph } = await library();
    await apply(graph, RETITLED, DRAFT);
    await write(graph, [book("a", { heading: "A2" })], "draft");
    await write(graph, [book("b", { title: "B2" })]);
    expect(await merged(graph, source, target)).toEqual(block);
    expect((await rowsOf(graph, "Book", target)).map(({ heading }) => heading)).toEqual(["A2", "B2"]);
  });

  it("takes a write to a property that the other side dropped for no change and no conflict", async () => {
    const { graph } = await library();
    await write(graph, [book("a", { note: "x" }), book("b", { note: "y" })], "draft");
    await apply(graph, DROPPED);
    await write(graph, [book("a", { title: "A2" })]);
    expect(await merged(graph)).toEqual(["merged"]);
    expect((await rowsOf(graph)).map(({ title }) => title)).toEqual(["A2", "B"]);
  });

  it("shows no change for a property that came and went on the source", async () => {
    const { graph, first } = await library();
    await apply(graph, ADDED, DRAFT);
    await write(graph, [book("a", { pages: 9 })], "draft");
    await apply(graph, SCHEMA, DRAFT);
    expect(await merged(graph)).toEqual(["fast_forward"]);
    expect((await graph.diff({ from: first, to: "main" })).changes).toEqual([]);
  });

  it.each([
    ["draft", "main"],
    ["main", "draft"],
  ])("of %s into %s is a value_constraint_violation for a row without a newly required value", async (...pair) => {
    const { graph } = await library();
    await apply(graph, REQUIRED, DRAFT);
    await write(graph, [book("c")]);
    expect((await merged(graph, ...pair)).details.merge_conflicts).toMatchObject([
      { kind: "value_constraint_violation", type_name: "Book", entity_id: "c" },
    ]);
    await write(graph, [book("c", { title: "C" })]);
    expect((await merged(graph, ...pair))[0]).toBe("merged");
  });

  it("finds an edge of a new type whose node the other side deleted", async () => {
    const { graph } = await library();
    await apply(graph, `${SCHEMA} edge Cites: Book -> Book`, DRAFT);
    await put(graph, [{ edge: "Cites", id: "e", from: "a", to: "b" }], "merge", DRAFT);
    await put(graph, [{ type: "Book", id: "b", op: "delete" }]);
    expect((await merged(graph)).details.merge_conflicts).toMatchObject([{ kind: "orphan_edge", entity_id: "e" }]);
  });

  it.each([
    ["both changed the schema", DROPPED, (graph) => apply(graph, ADDED), /both branches changed the schema/, SCHEMA],
    [
      "a dropped type was written",
      NO_EDGE,
      (graph) => put(graph, [{ edge: "Sits", from: "b", to: "top" }]),
      /target wrote to Sits, which the other branch dropped/,
      NO_EDGE,
    ],
    [
      "a type with a new @unique was written",
      UNIQUE,
      (graph) => write(graph, [book("c", { title: "C" })]),
      /target wrote to Book, where the other branch added @unique/,
      UNIQUE,
    ],
  ])("is refused when %s, and works once the advice is followed", async (_, onDraft, act, reason, remedy) => {
    const { graph } = await library();
    const schema_source = `${onDraft} node Reader { name: String @key }`;
    await apply(graph, schema_source, DRAFT);
    await act(graph);
    const files = filesOf(graph.uri);
    expect(await merged(graph)).toMatchObject({ code: "conflict", message: expect.stringMatching(reason) });
    expect(filesOf(graph.uri)).toEqual(files);
    await apply(graph, remedy);
    expect((await merged(graph))[0]).toBe("merged");
    expect(await graph.schema()).toEqual({ schema_source });
  });

  it("holds a @unique that both sides added, over the rows of both", async () => {
    const { graph } = await library();
    await apply(graph, ADDED.replace("title: String?", "$& @unique"), DRAFT);
    await write(graph, [book("c", { title: "C" })], "draft");
    await write(graph, [book("d", { title: "C" })]);
    await apply(graph, UNIQUE);
    expect((await merged(graph)).details.merge_conflicts).toMatchObject([{ kind: "unique_violation" }]);
    await write(graph, [book("d", { title: "D" })]);
    expect(await merged(graph)).toEqual(["merged", "add_property", "insert Book c"]);
    for (const title of "ACD") expect((await refusal(write(graph, [book("e", { title })]))).code).toBe("bad_request");
  });

  it.each([
    ["an enum member", SCHEMA.replace("used", "used, lost")],
    ["a required property", REQUIRED],
    ["a constraint", UNIQUE],
    ["a description", SCHEMA.replace("node Shelf", '$& @description("d")')],
    ["another property of the same name", ADDED.replace("pages: I32?", "pages: I64?")],
  ])("never loses %s that the target added while the source changed the schema too", async (_, schema) => {
    const { graph } = await library();
    await apply(graph, ADDED, DRAFT);
    await apply(graph, schema);
    expect((await merged(graph)).message).toMatch(/both branches changed the schema/);
  });

  it("brings no dropped value back between branches that merged crosswise", async () => {
    const { graph } = await library();
    await apply(graph, ADDED, DRAFT);
    await write(graph, [book("a", { pages: 9 })], "draft");
    await graph.createBranch({ name: "early", from: "draft" });
    await write(graph, [book("b", { title: "B2" })]);
    for (const name of ["x", "y", "z"]) await write(graph, [{ type: "Shelf", data: { name } }]);
    await graph.merge({ source: "main", target: "draft" });
    await graph.merge({ source: "early" });
    await apply(graph, SCHEMA);
    expect(await merged(graph)).toEqual(["merged"]);
    expect(await graph.schema()).toEqual({ schema_source: SCHEMA });
  });
});

it("a block has a dropped type's deletes before the inserts of its successor", async () => {
  const { graph, start } = await library();
  for (let slot = 0; slot < 8; slot++) {
    for (const schema of [NO_EDGE, SCHEMA]) await apply(graph, schema, { branch: "draft" });
    await write(graph, [{ edge: "Sits", from: "a", to: "top", data: { slot } }], "draft");
    await graph.merge({ source: "draft" });
  }
  const { blocks } = await feed(graph, { start, ...EMIT });
  expect(blocks.map(({ changes }) => parsed(changes).map(({ op }) => op))).toEqual(Array(8).fill(["delete", "insert"]));
});

it.each([
  ["One", "Two"],
  ["Two", "One"],
])("a block has the deletes of %s before the rows of %s, which took its name", async (dropped, renamed) => {
  const graph = await newGraph("node One { isbn: String @key }\nnode Two { isbn: String @key }");
  const start = `after:${await put(graph, [book("a", {}, dropped)])}`;
  await graph.createBranch({ name: "draft" });
  await write(graph, [book("a", {}, renamed)], "draft");
  await apply(graph, `node ${dropped} @rename_from("${renamed}") { isbn: String @key }`, { branch: "draft" });
  await graph.merge({ source: "draft" });
  const { changes } = await feed(graph, { start, limit: 1, ...EMIT });
  expect(brief(changes)).toEqual([`delete ${dropped} a`, `insert ${dropped} a`]);
});
