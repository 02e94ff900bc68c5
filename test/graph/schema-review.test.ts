/** A review, a dry run and a proposal show every difference of the schema, and count the values that a drop takes. */
import { describe, expect, it } from "vitest";
import { graphfeed } from "../support/command.js";
import { newGraph, put, refusal } from "../support/graphs.js";
import { newTable } from "../support/tables.js";

const SCHEMA = `interface Named { name: String? }
node Person { key: String @key  email: String?  size: enum(s, m)?  note: String? @description("old") }
edge Knows: Person -> Person { }`;
const person = (key, data = {}) => ({ type: "Person", data: { key, ...data } });
const said = ({ schema_rules = [] }) =>
  schema_rules.map(({ change, type_name, property_name, rule }) =>
    [change, [type_name, property_name].filter(Boolean).join("."), rule].join(" "),
  );
const EMIT = { schema_changes: "emit" };

async function branched(schema_source) {
  const graph = await newGraph(SCHEMA);
  await put(graph, [person("a", { email: "a@", note: "x" }), person("b", { email: "b@" })]);
  await graph.createBranch({ name: "next" });
  await graph.applySchema({ branch: "next", schema_source });
  return graph;
}

describe("the rules that differ between two schemas", () => {
  it.each([
    ["email: String?", "email: String? @unique", ["added Person @unique(email)"]],
    ["email: String?", "email: String", ["added Person.email required"]],
    ["email: String?", "email: String? @index", ["added Person @index(email)"]],
    ["enum(s, m)", "enum(s, m, l)", ["added Person.size enum member l"]],
    ['"old"', '"new"', ['removed Person.note @description("old")', 'added Person.note @description("new")']],
    ["node Person {", 'node Person @description("p") {', ['added Person @description("p")']],
    ["node Person {", "node Person implements Named {", ["added Person implements Named"]],
    ["email: String?", "email: String?  age: I32?  @range(age, 0..9)", ["added Person @range(age, 0..9)"]],
    ["interface Named { name: String? }", "", ["removed Named interface", "removed Named.name String?"]],
    [
      "edge Knows",
      "edge Likes: Person -> Person @card(0..2) { how: enum(a, b) } edge Knows",
      ["added Likes Person -> Person", "added Likes @card(0..2)", "added Likes.how enum(a, b)"],
    ],
    ["size: enum(s, m)?", 'fit: enum(m, s)? @rename_from("size")', []],
    ['note: String? @description("old")', "", []],
    [
      'note: String? @description("old")',
      'memo: String? @rename_from("note")',
      ['removed Person.memo @description("old")'],
    ],
  ])("are the same in a review, a dry run and a proposal, where %s becomes %s", async (old, fresh, expected) => {
    const graph = await branched(SCHEMA.replace(old, fresh));
    const { commit } = await graph.merge({ source: "next", as_commit: true });
    for (const page of [
      await graph.branchDiff({ source: "next", ...EMIT }),
      await graph.branchDiff({ source: "next", summary: true, ...EMIT }),
      await graph.merge({ source: "next", dry_run: true }),
      await graph.commitChanges(commit.graph_commit_id, EMIT),
    ])
      expect(said(page)).toEqual(expected);
  });

  it("include one that a renamed type lost", async () => {
    const renamed = SCHEMA.replaceAll("Person", "Human").replace("node Human", 'node Human @rename_from("Person")');
    const graph = await branched(renamed.replace(' @description("old")', ""));
    for (const page of [
      await graph.branchDiff({ source: "next", ...EMIT }),
      await graph.merge({ source: "next", dry_run: true }),
    ])
      expect(said(page)).toEqual(['removed Human.note @description("old")']);
  });

  it("are only those that the branch added, also with several merge bases", async () => {
    const graph = await branched(SCHEMA.replace("email: String?", "email: String? @index"));
    await put(graph, [person("c")]);
    await graph.createBranch({ name: "was", from: "main" });
    await graph.merge({ source: "next" });
    await graph.merge({ source: "was", target: "next" });
    const schema_source = SCHEMA.replace("email: String?", "email: String? @index").replace("(s, m)", "(s, m, l)");
    await graph.applySchema({ branch: "next", schema_source });
    expect(said(await graph.branchDiff({ source: "next" }))).toEqual(["added Person.size enum member l"]);
    expect(said(await graph.branchDiff({ source: "next", type: ["Knows"] }))).toEqual([]);
  });

  it("are printed by the command's review and dry run, with the values that a drop takes from the target", async () => {
    const graph = await branched(
      SCHEMA.replace('note: String? @description("old")', "").replace("(s, m)?", "(s, m, l)?  @unique(size)"),
    );
    await put(graph, [person("b", { note: "y" })]);
    const printed = async (...args) => (await graphfeed(["branch", ...args, "--store", graph.uri])).stdout;
    const rules = "  * Person.size: add enum member l\n  * Person: add @unique(size)\n";
    expect(await printed("diff", "next")).toMatch(/drop property note\n/);
    expect(await printed("diff", "next", "--summary")).toContain(`drop property note (1 value is lost)\n${rules}`);
    expect((await refusal(graph.merge({ source: "next" }))).details.reason).toBe("unique_type_written");
    await put(graph, [person("b", { email: "b@" })]);
    expect(await printed("merge", "next", "--dry-run")).toContain(`drop property note (1 value is lost)\n${rules}`);
  });
});

it("a dry run counts the values that the target has now", async () => {
  const graph = await branched(SCHEMA.replace('note: String? @description("old")', ""));
  await put(graph, [person("b", { note: "y" }), person("c", { note: "" }), person("d")]);
  expect((await graph.merge({ source: "next", dry_run: true })).dropped_values).toEqual([
    { type_kind: "node", type_name: "Person", property_name: "note", values: 3 },
  ]);
});

it("a dry run counts the rows of a type that it would drop", async () => {
  const graph = await branched("node Other { key: String @key }");
  expect((await graph.merge({ source: "next", dry_run: true, summary: true })).summary).toEqual([
    { kind: "node", type: "Person", inserted: 0, updated: 0, deleted: 2 },
  ]);
});

it("a table's summary counts the values of a dropped column, and shows one that may now be null", async () => {
  const table = await newTable([{ id: 1, text: "a" }, { id: 2 }, { id: 3, text: "" }]);
  await table.owner.addColumns([{ name: "n", valueSql: "1" }]);
  await table.owner.alterColumns([{ path: "n", nullable: true }]);
  await table.owner.dropColumns(["text"]);
  const page = await (await table.open()).diff({ from: "v2", to: "main", summary: true });
  expect(page.dropped_values).toEqual([{ type_kind: "node", type_name: "docs", property_name: "text", values: 2 }]);
  expect(said(page)).toEqual(["removed docs.n required"]);
});

it("a column that is cast loses no values", async () => {
  const table = await newTable([{ id: 1, text: "a" }]);
  await table.owner.addColumns([{ name: "n", valueSql: "cast(1 as int)" }]);
  await table.owner.alterColumns([{ path: "n", dataType: "int64" }]);
  const page = await (await table.open()).diff({ from: "v2", to: "main", summary: true });
  expect([page.schema.map(({ kind }) => kind), page.dropped_values]).toEqual([
    ["drop_property", "add_property"],
    undefined,
  ]);
});
