import { rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, vi } from "vitest";
import { KeyDigests } from "../../src/table/key-digests.js";
import { refusal } from "../support/graphs.js";
import { seeded, seeds } from "../support/random.js";
import { parseExact, replay, stateOf, textOf } from "../support/replay.js";
import { sized } from "../support/sample.js";
import { arrow, brief, docs, feedOf, lancedb, newTable, range, slowly } from "../support/tables.js";

describe("two rows with one key", () => {
  it.each(["no", "an", "a lost"])("are refused at the version that adds the second, with %s index", async (index) => {
    const { owner, add, open, root } = await newTable(docs([1, 2]));
    if (index !== "no") await owner.createIndex("id", { config: lancedb.Index.btree() });
    await add(docs([3]));
    await add(docs([2], "b"));
    if (index === "a lost") rmSync(join(root, "_indices"), { recursive: true });

    const table = await open();
    const page = await table.poll({ start: "beginning" });
    expect([brief(page.blocks.at(-1).changes), page.caught_up]).toEqual([["insert 3"], false]);
    const duplicate_key = { type_name: "docs", id: "2", graph_commit_id: (await table.commit("main")).graph_commit_id };
    for (const call of [() => table.poll({ cursor: page.cursor }), () => table.export({}), () => table.baseline({})])
      expect(await refusal(call())).toMatchObject({ code: "conflict", details: { duplicate_key } });

    const { changes } = await feedOf(await open({ on_duplicate_key: "last" }), { cursor: page.cursor });
    expect(changes.map(parseExact)).toMatchObject([
      { op: "update", before: { properties: { text: "a" } }, after: { properties: { text: "b" } } },
    ]);
    expect(brief((await feedOf(await open({ assume_unique_keys: true }), { cursor: page.cursor })).changes)).toEqual([
      "insert 2",
    ]);
  });

  it("never make deleting one of them a delete", async () => {
    const { owner, add, open } = await newTable(docs([1, 2]));
    await add(docs([2], "b"));
    await owner.delete("text = 'b'");
    expect((await refusal((await open()).commitChanges("v3", {}))).details.duplicate_key.graph_commit_id).toMatch(
      /^v2-/,
    );
    expect(brief((await (await open({ on_duplicate_key: "last" })).commitChanges("v3", {})).changes)).toEqual([
      "update 2",
    ]);
    expect((await (await open()).diff({ from: "v1", to: "v3" })).changes).toEqual([]);
  });

  it("are found in one version even when keys are assumed unique, before any of its block", async () => {
    const { add, open } = await newTable(docs([1]));
    await add(docs([...range(3000, 2), 999]));
    const table = await open({ assume_unique_keys: true });
    expect((await refusal(table.poll({ start: "after:v1", limit: 1 }))).details.duplicate_key.id).toBe("999");
  });

  it("are found beside more changed keys than a query can list", async () => {
    const { add, open } = await newTable(docs(range(5000)));
    await add(docs(range(20_000, 5000)));
    await add(docs([...range(20_000, 25_000), 4321]));
    const table = await open();
    expect((await feedOf(table, { start: "after:v1", until: "v2", limit: 8000 })).changes.length).toBe(20_000);
    expect((await refusal(table.commitChanges("v3", {}))).details.duplicate_key.id).toBe("4321");
  });

  it("replay to the export under `last`, through deletes and compactions", async () => {
    const { owner, add, open } = await newTable(docs([1, 2, 2, 3]));
    await add([...docs([1, 3], "b"), ...docs([3], "c")]);
    await owner.update({ where: "id = 1 AND text = 'a'", values: { text: "d" } });
    await owner.optimize();
    await owner.delete("text = 'c'");
    const table = await open({ on_duplicate_key: "last" });
    const { blocks, changes } = await feedOf(table, { start: "beginning" });
    const exported = stateOf(await textOf(await table.export({})));
    expect([...exported.values()].map(({ data }) => data.text)).toEqual(["d", "a", "b"]);
    expect(replay(new Map(), changes.map(parseExact))).toEqual(exported);
    expect((await feedOf(slowly(await open({ on_duplicate_key: "last" })), { start: "beginning" })).blocks).toEqual(
      blocks,
    );
  });
});

it.each(seeds(sized(1, 2)))(
  "a process that has digested the keys finds every duplicate that comparing whole versions finds, seed %i",
  async (seed) => {
    const random = seeded(seed);
    const { owner, add, open } = await newTable(docs(range(40)));
    for (let step = 0; step < 50; step++) {
      const id = random.below(45);
      await random.pick([
        () => add(docs([id, random.below(45)], `t${step}`)),
        () => owner.delete(`id = ${id} AND text ${random.pick(["=", "<>"])} 'a'`),
        () => owner.update({ where: `id = ${id} AND text = 'a'`, values: { text: `u${step}` } }),
        () => owner.delete(`id < ${id} AND text <> 'a'`),
        () =>
          random.chance(0.5)
            ? owner.optimize()
            : owner
                .version()
                .then((last) => owner.checkout(1 + random.below(last)))
                .then(() => owner.restore()),
      ])();
    }
    const find = vi.spyOn(KeyDigests.prototype, "find");
    const last = () => open({ on_duplicate_key: "last" });
    const { blocks } = await feedOf(await last(), { start: "beginning" });
    expect(find.mock.settledResults.filter(({ value }) => value?.size > 0).length).toBeGreaterThan(10);
    find.mockRestore();
    expect(blocks).toEqual((await feedOf(slowly(await last()), { start: "beginning" })).blocks);
  },
);

describe("a key", () => {
  it("that is null is refused, whatever the policy", async () => {
    const { add, open } = await newTable(docs([1]));
    await add(docs([null]));
    for (const options of [{}, { on_duplicate_key: "last" }, { assume_unique_keys: true }])
      expect((await refusal((await open(options)).poll({ start: "after:v1" }))).details.null_key).toMatchObject({
        type_name: "docs",
      });
  });

  it("of several columns pairs rows that agree in all of them", async () => {
    const { add, owner, open } = await newTable([...docs([1], "a"), ...docs([1, 2], "b")]);
    await add(docs([2], "a"));
    await owner.delete("id = 1 AND text = 'b'");
    const { changes } = await feedOf(await open({ key: ["text", "id"] }), { start: "after:v1" });
    expect(brief(changes)).toEqual(['insert ["a","2"]', 'delete ["b","1"]']);
  });

  it("binds the cursor, however it was chosen", async () => {
    const { open } = await newTable(docs([1]));
    const { cursor } = await (await open()).poll({});
    expect((await (await open({ key: ["id"] })).poll({ cursor })).caught_up).toBe(true);
    expect((await refusal((await open({ key: ["text"] })).poll({ cursor }))).message).toMatch(
      /^change cursor rejected: .*another key/,
    );
  });

  it("that is no column gets the list of columns, and is not needed for the history", async () => {
    const { open } = await newTable([{ slug: "a" }], { slug: "text", "Page Count": "int" });
    for (const [table, name] of [
      [await open(), "id"],
      [await open({ key: ["Slug"] }), "Slug"],
    ]) {
      for (const call of [() => table.poll({}), () => table.poll({ start: "beginning" }), () => table.export({})])
        expect((await refusal(call())).message).toMatch(
          new RegExp(`no column "${name}".* the columns are slug, "Page Count"$`),
        );
      expect((await table.commits({})).commits.length).toBe(1);
    }
  });

  it.each([
    ["cast", { path: "id", dataType: new arrow.Int64() }, "(id: I64)"],
    ["renamed", { path: "id", rename: "doc" }, "(none)"],
  ])("that is %s ends the feed after the blocks before it", async (_, alteration, now) => {
    const { owner, add, open } = await newTable(docs([1]));
    await add(docs([2]));
    await owner.alterColumns([alteration]);
    const table = await open({ key: ["id"] });
    const page = await table.poll({ start: "after:v1" });
    expect(brief(page.blocks[0].changes)).toEqual(["insert 2"]);
    for (const call of [() => table.poll({ cursor: page.cursor }), () => table.diff({ from: "v1", to: "v3" })]) {
      const { message, details } = await refusal(call());
      expect(details.change_diff_refusal).toMatchObject({
        reason: "schema_boundary",
        graph_commit_id: expect.stringMatching(/^v3-/),
      });
      expect(message).toContain(`changed its key from (id: I32) to ${now}, so its rows cannot be paired`);
    }
    expect((await refusal(table.poll({ cursor: page.cursor }))).message).toContain("paired. Take a new baseline");
  });
});
