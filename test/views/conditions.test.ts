import { join } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import { LocalTable } from "../../src/api/local-table.js";
import { describeWithPylance, pylance } from "../rig/pylance.js";
import { tempFolder } from "../support/folders.js";
import { newGraph, put, refusal } from "../support/graphs.js";
import { linesOf, textOf } from "../support/replay.js";
import { brief, feedOf, newTable } from "../support/tables.js";

const idsOf = async (source, request) =>
  linesOf(await textOf(await source.export(request)))
    .map((line) => JSON.parse(line).id)
    .join();
const kinds = (blocks) =>
  blocks.flatMap(({ schema = [] }) => schema.map((step) => `${step.kind} ${step.property_name ?? step.to}`));

describeWithPylance("a condition on a table", () => {
  let table;
  beforeAll(async () => {
    const db = tempFolder();
    await pylance("current")(
      `
      from decimal import Decimal
      import numpy as np
      columns = {
          "id": pa.array([1, 2, 3]),
          "Big": pa.array([2**63, 2**63 + 1, None], pa.uint64()),
          "unit price": pa.array([Decimal("1.10"), Decimal("-0.05"), None], pa.decimal128(9, 2)),
          "größe": pa.array([0.1, float("nan"), None], pa.float32()),
          "half": pa.array(np.array([0.1, 2, 3], np.float16)),
          "at": pa.array([1767225600_000000001, 1767225600_000000002, None], pa.timestamp("ns", "UTC")),
          "day": pa.array([20454, 20455, None], pa.date32()),
          "clock": pa.array([34_200_000_000, 1, None], pa.time64("us")),
          "took": pa.array([5, 50, None], pa.duration("ms")),
          "ok": pa.array([True, False, None]),
          "tags": pa.array([["a", None], [], None]),
          "meta": pa.array([{"lang": "de"}, {"lang": None}, None]),
          "state": pa.array(["open", "it's: done", None]).dictionary_encode(),
          "raw": pa.array([b"x", None, None]),
      }
      lance.write_dataset(pa.table(columns), root)`,
      { root: join(db, "docs.lance") },
    );
    table = await LocalTable.open(db, "docs");
  });

  it.each([
    ["Big > 9223372036854775808", "2"],
    ["docs: `unit price` = 1.1", "1"],
    ['`unit price` < "0"', "2"],
    ["größe = 0.1", "1"],
    ["größe != 1e-1", "2"],
    ["half = 0.1", "1"],
    ['at > "2026-01-01T01:00:00.000000001+01:00"', "2"],
    ['day >= date("2026-01-02")', "2"],
    ['clock = "09:30"', "1"],
    ["took in [50, null]", "2"],
    ["not ok = true", "2"],
    ['tags contains "a"', "1"],
    ['meta.lang = "de"', "1"],
    ["meta.lang is null", "2,3"],
    ['state = "it\'s: done"', "2"],
    ["raw is not null", "1"],
    ['id > 2 or @id = "1"', "1,3"],
  ])("%s has the rows %s", async (where, ids) => {
    expect(await idsOf(table, { where: [where] })).toBe(ids);
  });

  it.each([
    ["big = 1", /has no property "big" \(did you mean "Big"\?\)/],
    ["dosc: ok = true", /no type "dosc" \(did you mean "docs"\?\)/],
    ["docs: state = 'open'", /column 15: expected a value, with text in double quotes/],
    ["took > 1.5", /took takes a whole number/],
    ["`unit price` = 1.001", /at most 2 decimal places/],
    ['day = "31.12.2026"', /day takes a date, such as/],
    ['raw = "x"', /Blob, which cannot be tested with =/],
    ['meta.land = "de"', /meta has no field "land"/],
    ["id in 1", /in takes a list/],
    ["id = 1 AND ok = true", /expected and, or, or the end of the condition, found "AND"/],
    ["at > now()", /expected a value/],
    [`${"(".repeat(100)}id = 1`, /nested more than 64 deep/],
  ])("%s is refused", async (where, message) => {
    expect(await refusal(table.poll({ where: [where] }))).toMatchObject({
      code: "bad_request",
      message: expect.stringMatching(message),
    });
  });
});

describe("a view of a graph", () => {
  const SCHEMA = `node Person { name: String @key  age: I32?  city: String? }  edge Knows: Person -> Person { since: I32?  @key(@src, @dst) }`;
  const person = (name, age?, city?) => ({ type: "Person", data: { name, age, city } });
  const people = async () => {
    const graph = await newGraph(SCHEMA);
    await put(graph, [
      person("ann", 30, "Oslo"),
      person("bob", 10),
      { edge: "Knows", from: "ann", to: "bob", data: { since: 1 } },
    ]);
    return graph;
  };

  it("leaves the types that it does not name whole, and tests an edge's ends", async () => {
    const graph = await people();
    const records = linesOf(
      await textOf(await graph.export({ include: ["Person.city"], where: ["Person: age > 18"] })),
    );
    expect(records.map((line) => JSON.parse(line).data)).toEqual([{ since: 1 }, { name: "ann", city: "Oslo" }]);
    expect(await idsOf(graph, { where: ['knows: to = "ann"'] })).toBe("ann,bob");
    expect(await idsOf(graph, { type_names: ["Knows"], where: ['@src = "ann"'], include: ["*.since"] })).toBe(
      '["ann","bob"]',
    );
  });

  it("needs the type's name where several are in scope, also when the second comes later", async () => {
    const graph = await people();
    for (const request of [{ where: ["age > 1"] }, { include: ["age"] }, { exclude: ["age"] }])
      expect((await refusal(graph.poll(request))).details.reason).toBe("several_types");
    const request = { kind: ["node"], where: ["age > 1"], schema_changes: "emit" };
    const { cursor } = await graph.poll(request);
    await graph.applySchema({ schema_source: `${SCHEMA} node Pet { name: String @key }` });
    expect((await refusal(graph.poll({ ...request, cursor }))).message).toMatch(
      /which of these types it is for: Person, Pet/,
    );
    expect((await refusal(graph.poll({ where: ["Person: age > 1", "Person: age < 9"] }))).message).toMatch(
      /only one where/,
    );
  });

  it("decides each op before op chooses among them", async () => {
    const graph = await people();
    const { head_commit_id } = await graph.commits({});
    await put(graph, [person("ann", 3), person("bob", 20)]);
    const request = { start: `after:${head_commit_id}`, where: ["Person: age > 18"] };
    expect(brief((await feedOf(graph, request)).changes)).toEqual(["delete ann", "insert bob"]);
    expect(brief((await feedOf(graph, { ...request, op: ["update"] })).changes)).toEqual([]);
  });

  it("binds the cursor", async () => {
    const graph = await people();
    const views = [
      {},
      { id: ["ann"] },
      { where: ["Person: age > 1"] },
      { where: ["Person: age > 2"] },
      { include: ["Person.age"] },
    ];
    const cursors = await Promise.all(views.map(async (view) => (await graph.poll(view)).cursor));
    for (const [at, view] of views.entries())
      expect((await refusal(graph.poll({ ...view, cursor: cursors.at(at - 1) }))).details.reason).toBe(
        "cursor_rejected",
      );
    expect((await graph.poll({ id: [], where: [], include: [] })).cursor).toBe(cursors[0]);
  });

  it("stops at the drop of a property that its condition tests, after the commits before it", async () => {
    const graph = await people();
    const request = { where: ["Person: age > 18"], schema_changes: "emit" };
    const { cursor } = await graph.poll(request);
    await put(graph, [person("cy", 40)]);
    await graph.applySchema({ schema_source: SCHEMA.replace("age: I32?", "") });
    const page = await graph.poll({ ...request, cursor });
    expect(brief(page.blocks.flatMap(({ changes }) => changes))).toEqual(["insert cy"]);
    const error = await refusal(graph.poll({ ...request, cursor: page.cursor }));
    expect([error.code, error.details]).toEqual(["conflict", { reason: "condition_unusable" }]);
    expect(error.message).toMatch(/tests "Person.age", which was dropped/);
    expect((await refusal(graph.baseline({ ...request, cursor: page.cursor }))).details.reason).toBe(
      "no_such_property",
    );
  });

  it("stops where a new type that lacks the tested property takes the name in the condition", async () => {
    const graph = await people();
    const request = { where: ["Person: age > 18"], schema_changes: "emit" };
    const { cursor } = await graph.poll(request);
    const renamed = SCHEMA.replaceAll("Person", "Adult");
    await graph.applySchema({ schema_source: renamed.replace("node Adult", 'node Adult @rename_from("Person")') });
    await graph.applySchema({ schema_source: `${renamed} node Person { name: String @key }` });
    expect((await refusal(feedOf(graph, { ...request, cursor }))).message).toMatch(/a type Person that has no "age"/);
  });

  it("counts a summary's updates by property", async () => {
    const graph = await people();
    const { head_commit_id: from } = await graph.commits({});
    await put(graph, [person("ann", 31, "Rome"), person("bob", 11), person("cy", 1)]);
    const counts = { kind: "node", type: "Person", inserted: 1, updated: 2, deleted: 0 };
    expect((await graph.diff({ from, to: "main", summary: true })).summary).toEqual([counts]);
    expect((await graph.diff({ from, to: "main", summary: true, changed: true })).summary).toEqual([
      { ...counts, properties: { age: 2, city: 1 } },
    ]);
  });
});

describe("a view of a table whose columns change", () => {
  const COLUMNS = { id: "int", n: "int", text: "text" };
  const ROWS = [1, 2, 3].map((id) => ({ id, n: id, text: `t${id}` }));

  it("takes a tested column for null until it is added, and follows its cast", async () => {
    const { owner, open } = await newTable(ROWS, COLUMNS);
    await owner.addColumns([{ name: "score", valueSql: "cast(n * 10 as int)" }]);
    await owner.alterColumns([{ path: "score", dataType: "int64" }]);
    await owner.update({ where: "id = 1", values: { score: 99 } });
    const { blocks } = await feedOf(await open(), { start: "beginning", where: ["score >= 20"], include: ["text"] });
    expect(blocks.map(({ changes }) => brief(changes))).toEqual([[], ["insert 2", "insert 3"], [], ["insert 1"]]);
    expect(kinds(blocks)).toEqual([]);
    const back = await (await open()).diff({ from: "v2", to: "v1", where: ["score >= 20"] });
    expect(brief(back.changes)).toEqual(["delete 2", "delete 3"]);
  });

  it("takes up a column that is renamed to the name of a dropped one, with all of its values", async () => {
    const { owner, open } = await newTable(ROWS, COLUMNS);
    const [table, request] = [await open(), { include: ["text"] }];
    const { cursor } = await table.poll(request);
    await owner.addColumns([{ name: "better", valueSql: "concat(text, '!')" }]);
    await owner.dropColumns(["text"]);
    await owner.alterColumns([{ path: "better", rename: "text" }]);
    const { blocks, changes } = await feedOf(table, { ...request, cursor });
    expect(kinds(blocks)).toEqual(["drop_property text", "add_property text"]);
    expect(changes.map((change) => JSON.parse(change).after.properties.text)).toEqual(["t1!", "t2!", "t3!"]);
  });

  it("gives no snapshot after a gap in which an included or tested column lost its name", async () => {
    const { owner, open, cleanUp } = await newTable(ROWS, COLUMNS);
    const table = await open();
    const views = [{ include: ["n"] }, { where: ["n > 1"] }];
    const cursors = await Promise.all(views.map(async (view) => (await table.poll(view)).cursor));
    await owner.alterColumns([{ path: "n", rename: "count" }]);
    await cleanUp();
    for (const [at, view] of views.entries())
      expect((await refusal(table.baseline({ ...view, cursor: cursors[at] }))).details.reason).toBe("no_such_property");
  });
});
