import { rmSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { tempFolder } from "../support/folders.js";
import { refusal } from "../support/graphs.js";
import { arrow, arrowTable, brief, docs, feedOf, manifestPath, newTable } from "../support/tables.js";

const about = { type_kind: "node", type_name: "docs" };
const images = (change) => [JSON.parse(change).before?.properties, JSON.parse(change).after?.properties];

describe("a column change", () => {
  it("is a step, and makes updates only where a new column is filled", async () => {
    const { owner, open } = await newTable(docs([1, 2]));
    await owner.addColumns([{ name: "embedding", valueSql: "arrow_cast(NULL, 'FixedSizeList(2, Float32)')" }]);
    await owner
      .mergeInsert("id")
      .whenMatchedUpdateAll()
      .execute(arrowTable({ id: "int", embedding: "vec" }, [{ id: 2, embedding: [1, 2] }]));
    await owner.alterColumns([{ path: "text", rename: "Body Text" }]);
    await owner.dropColumns(["embedding"]);
    await owner.addColumns([{ name: "twice", valueSql: "nullif(id, 1) * 2" }]);
    const { blocks } = await feedOf(await open(), { start: "after:v1" });
    expect(blocks.map(({ schema, changes }) => [schema, changes.map(images)])).toEqual([
      [[{ kind: "add_property", ...about, property_name: "embedding", property_type: "Vector(2)?" }], []],
      [
        undefined,
        [
          [
            { id: 2, text: "a", embedding: null },
            { id: 2, text: "a", embedding: [1, 2] },
          ],
        ],
      ],
      [[{ kind: "rename_property", ...about, from: "text", to: "Body Text" }], []],
      [[{ kind: "drop_property", ...about, property_name: "embedding", mode: "soft" }], []],
      [
        [expect.objectContaining({ property_name: "twice" })],
        [
          [
            { id: 2, "Body Text": "a" },
            { id: 2, "Body Text": "a", twice: 4 },
          ],
        ],
      ],
    ]);
  });

  it("that is added, set and cleared again is no row change in a diff", async () => {
    const { owner, open } = await newTable(docs([1]));
    await owner.addColumns([{ name: "n", valueSql: "CAST(NULL AS INT)" }]);
    for (const n of ["1", "NULL"]) await owner.update({ valuesSql: { n } });
    expect(await (await open()).diff({ from: "v1", to: "v4" })).toMatchObject({
      schema: [{ kind: "add_property" }],
      changes: [],
    });
  });

  it("is followed by identity through a rename and an overwrite that numbers the fields anew", async () => {
    const { owner, connection, open } = await newTable([{ id: 1, a: "x", b: "y" }], {
      id: "int",
      a: "text",
      b: "text",
    });
    await owner.alterColumns([{ path: "a", rename: "c" }]);
    await connection.createTable(
      "docs",
      arrowTable({ b: "text", id: "int", a: "text", c: "text" }, [{ id: 1, b: "y", c: "x" }]),
      { mode: "overwrite" },
    );
    const { schema, changes } = await (await open()).diff({ from: "v1", to: "v3" });
    expect([schema.map(({ kind, to, property_name }) => `${kind} ${to ?? property_name}`), changes]).toEqual([
      ["rename_property c", "add_property a"],
      [],
    ]);
  });

  it("is refused on request, after the blocks before it, and the cursor goes on without the request", async () => {
    const { owner, open } = await newTable(docs([1]));
    await owner.alterColumns([{ path: "text", rename: "body" }]);
    const table = await open();
    const { blocks, cursor } = await table.poll({ start: "beginning", schema_changes: "refuse" });
    expect(brief(blocks[0].changes)).toEqual(["insert 1"]);
    expect((await refusal(table.poll({ cursor, schema_changes: "refuse" }))).details.change_diff_refusal.reason).toBe(
      "schema_boundary",
    );
    expect((await table.poll({ cursor })).blocks[0].schema.length).toBe(1);
  });
});

describe("an excluded column", () => {
  /** `secret` becomes `hidden`, is cast, and a harmless column takes its first name. */
  async function renamed() {
    const table = await newTable(
      [
        { id: 1, secret: 4711 },
        { id: 2, secret: 4711 },
      ],
      { id: "int", secret: "int" },
    );
    const { owner } = table;
    const later = async () => {
      await owner.alterColumns([{ path: "secret", rename: "hidden" }]);
      await owner.alterColumns([{ path: "hidden", dataType: new arrow.Int64() }]);
      await owner.addColumns([
        { name: "secret", valueSql: "0" },
        { name: "seen", valueSql: "1" },
      ]);
      await owner.delete("true");
    };
    return { ...table, later };
  }

  it("stays hidden through a rename and a cast, at every cursor and on every page", async () => {
    const { open, later } = await renamed();
    const exclude = ["docs.secret"];
    let { cursor } = await (await open()).poll({ exclude });
    await later();
    const blocks = [];
    for (const until of ["v2", "v3", "v4", "v5"]) {
      const feed = await feedOf(await open(), { cursor, exclude, until, limit: 1 });
      blocks.push(...feed.blocks);
      ({ cursor } = feed);
    }
    expect(blocks.map(({ changes }) => changes.length)).toEqual([0, 0, 2, 2]);
    expect(JSON.stringify(blocks.map(({ schema, changes }) => [schema, changes.map(images)]))).not.toMatch(
      /4711|secret|hidden/,
    );
  });

  it("is hidden under its earlier name too, and that name alone is then an error", async () => {
    const { owner, open } = await renamed();
    await owner.update({ valuesSql: { secret: "4712" } });
    await owner.alterColumns([{ path: "secret", rename: "hidden" }]);
    const table = await open();
    const exclude = ["*.hidden"];
    const answers = [
      await feedOf(table, { start: "beginning", exclude }),
      await table.commitChanges("v1", { exclude }),
      await table.diff({ from: "v1", to: "v2", exclude }),
    ];
    expect(answers.map(({ changes }) => changes.map(images))).toEqual([
      [
        [undefined, { id: 1 }],
        [undefined, { id: 2 }],
      ],
      [
        [undefined, { id: 1 }],
        [undefined, { id: 2 }],
      ],
      [],
    ]);
    expect((await refusal(table.baseline({ exclude: ["docs.secret"] }))).code).toBe("bad_request");
  });

  it("stays hidden when it is renamed and cast at once", async () => {
    const { owner, open } = await renamed();
    await owner.alterColumns([{ path: "secret", rename: "hidden", dataType: new arrow.Int64() }]);
    await owner.delete("id = 1");
    const { blocks } = await feedOf(await open(), { start: "after:v1", exclude: ["docs.secret"] });
    expect(blocks.map(({ schema, changes }) => [schema, changes.map(images)])).toEqual([
      [undefined, []],
      [undefined, [[{ id: 1 }, undefined]]],
    ]);
  });

  const rename = (owner) => owner.alterColumns([{ path: "secret", rename: "other" }]);
  const add = (owner, name) => owner.addColumns([{ name, valueSql: "CAST(id AS INT)" }]);
  it.each([
    ["a new column takes its field id", (owner) => owner.dropColumns(["secret"]).then(() => add(owner, "other"))],
    ["it is renamed and a new column takes its name", (owner) => rename(owner).then(() => add(owner, "secret"))],
  ])("is neither guessed to be there nor gone when %s in versions that were cleaned up", async (_, change) => {
    const { owner, open, add: append, cleanUp } = await newTable([{ id: 1 }], { id: "int" });
    await append([{ id: 2 }]);
    await add(owner, "secret");
    const table = await open({}, { copy: { folder: tempFolder(), reader: "job" } });
    const exclude = ["docs.secret"];
    const { cursor } = await table.poll({ exclude });
    await change(owner);
    await cleanUp();
    const { message, details } = await refusal(table.poll({ cursor, exclude }));
    expect(details.change_diff_refusal.reason).toBe("schema_boundary");
    const [start] = /after:v3-\w+$/.exec(message);
    expect((await feedOf(table, { start, exclude: [...exclude, "docs.other"] })).changes).toEqual([]);
  });

  it("does not stop the feed when another column is added in versions that were cleaned up", async () => {
    const { owner, open, cleanUp } = await renamed();
    const table = await open({}, { copy: { folder: tempFolder(), reader: "job" } });
    const { cursor } = await table.poll({ exclude: ["docs.secret"] });
    await add(owner, "n");
    await owner.delete("id = 2");
    await cleanUp();
    expect((await feedOf(table, { cursor, exclude: ["docs.secret"] })).changes.map(images)).toEqual([
      [{ id: 1 }, { id: 1, n: 1 }],
      [{ id: 2 }, undefined],
    ]);
  });

  it("is not let out by a restore that brings it back under another name", async () => {
    const { owner, open } = await renamed();
    await rename(owner);
    await owner.dropColumns(["other"]);
    await owner.checkout(2);
    await owner.restore();
    const error = await refusal(feedOf(await open(), { start: "after:v1", exclude: ["docs.secret"] }));
    expect(error.details.change_diff_refusal.graph_commit_id).toMatch(/^v4-/);
  });

  it("is matched by name when a kept copy outlives its table", async () => {
    const { db, open, connection } = await newTable([{ id: 1, secret: "s", title: "a" }], {
      id: "int",
      secret: "text",
      title: "text",
    });
    const table = await open({}, { copy: { folder: tempFolder(), reader: "job" } });
    const { cursor } = await table.poll({ exclude: ["docs.secret"] });
    await connection.dropTable("docs");
    const again = await newTable(
      [{ id: 1, secret: "s", title: "a" }],
      { id: "int", title: "text", secret: "text" },
      { db },
    );
    await again.owner.update({ values: { title: "b" } });
    rmSync(manifestPath(again.root, 1));
    const { blocks } = await feedOf(table, { cursor, exclude: ["docs.secret"] });
    expect(blocks.map(({ schema, changes }) => [schema, changes.map(images)])).toEqual([
      [
        undefined,
        [
          [
            { id: 1, title: "a" },
            { id: 1, title: "b" },
          ],
        ],
      ],
    ]);
  });

  it("is dropped from the reader's view when a column that it saw takes the excluded name", async () => {
    const { owner, open } = await newTable([{ id: 1, old: 1, next: 2 }], { id: "int", old: "int", next: "int" });
    const request = { exclude: ["docs.old"] };
    const { cursor } = await (await open()).poll(request);
    await owner.dropColumns(["old"]);
    await owner.alterColumns([{ path: "next", rename: "old" }]);
    const { blocks } = await feedOf(await open(), { ...request, cursor });
    expect(blocks.map(({ schema }) => schema)).toEqual([
      undefined,
      [{ kind: "drop_property", ...about, property_name: "next", mode: "soft" }],
    ]);
  });
});
