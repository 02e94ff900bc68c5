import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { graphfeed } from "../support/command.js";
import { filesOf, tempFolder } from "../support/folders.js";
import { newGraph, put } from "../support/graphs.js";
import { range } from "../support/tables.js";
import { configured } from "../support/workers.js";

const SCHEMA = "node Item { key: String @key  old: I32?  n: I32?  secret: String? } node Gone { key: String @key }";
const item = (key, data = {}) => ({ type: "Item", data: { key, ...data } });

describe("sink preview --merge", () => {
  const diverged = async () => {
    const graph = await newGraph(SCHEMA);
    await put(
      graph,
      [..."abcd"].map((key) => item(key, { old: 1, n: 1 })).concat({ type: "Gone", data: { key: "g" } }),
    );
    await graph.createBranch({ name: "draft" });
    const file = configured(graph, {
      s: { exclude: ["Item.secret"], changed: true, file: { path: join(tempFolder(), "s") } },
    });
    await file.once();
    const onDraft = (records) => put(graph, records, "upsert", { branch: "draft" });
    return { graph, file, onDraft };
  };

  it.each([false, true])(
    "shows just what the merge then sends, and writes nothing (with a new schema: %s)",
    async (reshapes) => {
      const { graph, file, onDraft } = await diverged();
      await onDraft([
        item("a", { n: 2, secret: "s" }),
        item("b", { secret: "only" }),
        item("c", { n: 5 }),
        { type: "Item", id: "d", op: "delete" },
      ]);
      await onDraft(range(3000).map((n) => item(`new${n}`)));
      await put(graph, [item("c", { n: 5 }), item("e")], "upsert");
      if (reshapes) {
        const schema_source =
          'node Item { key: String @key  n: I32?  hidden: String? @rename_from("secret")  more: I32? } node New { key: String @key }';
        await graph.applySchema({ branch: "draft", schema_source, allow_data_loss: true });
        await onDraft([{ type: "New", data: { key: "x" } }]);
      }
      const [files, head] = [filesOf(graph.uri), await graph.feed.head()];
      const previewed = JSON.parse(await file.succeed("sink", "preview", "s", "--merge", "draft", "--json"));
      expect(await file.succeed("sink", "preview", "s", "--merge", "draft")).toContain("~ Item a  n: 1 → 2\n");
      expect(filesOf(graph.uri)).toEqual(files);

      await graph.merge({ source: "draft" });
      const view = ["--exclude", "Item.secret", "--changed", "--schema-changes", "emit", "--json"];
      const [sent] = JSON.parse(
        (await graphfeed(["changes", "poll", "--store", graph.uri, "--start", `after:${head}`, ...view])).stdout,
      ).blocks;
      expect([previewed.schema, previewed.changes]).toEqual([sent.schema, sent.changes]);
      expect(previewed.changes).toHaveLength(reshapes ? 3004 : 3002);
      expect(await file.succeed("sink", "preview", "s", "--merge", "draft")).toContain("(no changes)");
    },
  );

  it("refuses a merge that would conflict", async () => {
    const { graph, file, onDraft } = await diverged();
    await onDraft([item("a", { n: 2 })]);
    await put(graph, [item("a", { n: 3 })]);
    expect(await file.run("sink", "preview", "s", "--merge", "draft")).toMatchObject({
      code: 1,
      stdout: "",
      stderr: expect.stringContaining("divergent_update"),
    });
  });
});
