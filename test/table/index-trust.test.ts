/** An owner's index can miss a key that was written in place. The oracle is the comparison of whole versions, which uses none. */
import { cpSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, it, vi } from "vitest";
import { withoutIndex } from "../../connectors/lance/sql.js";
import { VersionReader } from "../../connectors/lance/version-reader.js";
import { LocalTable } from "../../src/api/local-table.js";
import { describeWithPylance, pylance } from "../rig/pylance.js";
import { tempFolder } from "../support/folders.js";
import { refusal } from "../support/graphs.js";
import { brief, feedOf, lancedb, slowly } from "../support/tables.js";

const pythons = { current: pylance("current"), old: pylance("old") };
afterEach(() => vi.restoreAllMocks());

/** Enough rows that a new process asks Lance for a key, and does not read them all. */
const CREATE = `
table = lance.write_dataset(pa.table({"id": ["a"] + [f"r{n}" for n in range(1, 6000)], "k": range(6000)}), root)
table.create_scalar_index("id", "BTREE")`;
const OPEN = "table = lance.dataset(root)\n";
const append = (id, k) => `lance.write_dataset(pa.table({"id": ["${id}"], "k": [${k}]}), root, mode="append")\n${OPEN}`;
const IN_PLACE = {
  old: `
table.add_columns({"more": "k"})
table.merge_insert("k").when_matched_update_all().execute(pa.table({"id": ["z"], "k": [0]}))
lance.dataset(root).drop_columns(["more"])`,
  current: `
fragment = table.get_fragment(0).update_columns(pa.table({"k": [0], "id": ["z"]}), left_on="k")[0]
lance.LanceDataset.commit(table, lance.LanceOperation.Update(updated_fragments=[fragment]), read_version=table.version)`,
};
const UPKEEP = `${append("q", 7000)}table.optimize.optimize_indices()\ntable.optimize.compact_files()\ntable.optimize.optimize_indices()\n`;
const CLEANUP = `${UPKEEP}table.cleanup_old_versions(dt.timedelta(0), delete_unverified=True)\n`;

function owned(name = "docs") {
  const db = tempFolder();
  const root = join(db, `${name}.lance`);
  return {
    db,
    run: (code, age = "current") => pythons[age](`${code}\nresult = lance.dataset(root).version`, { root }),
    open: (options?, use?) => LocalTable.open(db, name, options, use),
  };
}

/** For each look-up of keys that the work makes, whether Lance was allowed an index and answered it. */
async function lookUps(work) {
  const [matching, scan] = ["matching", "scan"].map((method) => vi.spyOn(VersionReader.prototype, method));
  await work();
  const made = [...matching.mock.calls.map(([, usesIndex]) => usesIndex), ...scan.mock.calls.map(() => "scan")];
  vi.restoreAllMocks();
  return made;
}

describeWithPylance("an index that a write in place has left stale", () => {
  it.each([
    ["old", "nothing", ""],
    ["old", "a newer Lance's compaction and index update", UPKEEP],
    ["current", "nothing", ""],
    ["current", "a compaction and an index update", UPKEEP],
    ["current", "those and a cleanup", CLEANUP],
    [
      "current",
      "its removal and a restore",
      `was = table.version\ntable.drop_index("id_idx")\ntable.checkout_version(was).restore()`,
    ],
  ])("by the %s pylance, followed by %s, hides no duplicate from any start", async (age, _, later) => {
    const { db, run, open } = owned();
    await run(CREATE + IN_PLACE[age], age);
    const before = await run(OPEN + later);
    await run(`${append("z", 9000)}table.delete("k = 9000")`);
    // The index is stale indeed, and the filter that is meant to avoid it does.
    const owner = await (await lancedb.connect(db)).openTable("docs");
    expect([await owner.countRows("id IN ('z')"), await owner.countRows(withoutIndex("id IN ('z')"))]).toEqual([0, 1]);

    const start = `after:v${before}`;
    expect((await refusal((await open()).poll({ start }))).details.duplicate_key.id).toBe("z");
    const last = (use?) => open({ on_duplicate_key: "last" }, use);
    const { blocks, changes } = await feedOf(slowly(await last()), { start });
    expect(brief(changes)).toEqual(["update z", "update z"]);
    for (const [index, block] of blocks.entries())
      expect((await (await last()).poll({ start: `after:v${before + index}` })).blocks[0]).toEqual(block);
    const copy = { folder: tempFolder(), reader: "job" };
    expect((await feedOf(await last({ copy }), { start })).blocks).toEqual(blocks);
    expect((await feedOf(await last({ copy }), { start })).blocks).toEqual(blocks);
  });

  it("is believed again once it is dropped and made anew", async () => {
    const { run, open } = owned();
    await run(
      `${CREATE}${IN_PLACE.current}\n${OPEN}table.drop_index("id_idx")\ntable.create_scalar_index("id", "BTREE")`,
    );
    const version = await run(append("z", 9000));
    expect(await lookUps(async () => refusal((await open()).commitChanges(`v${version}`, {})))).toEqual([true]);
  });
});

describeWithPylance("a sound index", () => {
  const UPSERT = `table.add_columns({"more": "k"})\ntable.merge_insert("k").when_matched_update_all().write_mode("rewrite_columns").execute(pa.table({"id": ["z"], "k": [0]}))\ntable.drop_columns(["more"])\n`;

  it("is used after upserts in place, compactions and index updates, whatever the table's name", async () => {
    const { db, run } = owned();
    await run(`${CREATE}\n${UPSERT}${UPKEEP}${append("p", 8000)}table.optimize.compact_files()`);
    const version = await run(append("z", 9000));
    cpSync(join(db, "docs.lance"), join(db, "my docs"), { recursive: true });
    for (const name of ["docs", "my docs"]) {
      const read = async () =>
        expect((await refusal((await LocalTable.open(db, name)).commitChanges(`v${version}`, {}))).code).toBe(
          "conflict",
        );
      expect(await lookUps(read)).toEqual([true]);
    }
  });

  it("stays in use through a cleanup for a process that has seen its history, and for no other", async () => {
    const { run, open } = owned();
    await run(`${CREATE.replaceAll("6000", "60000")}\n${append("p", 80000)}`);
    const running = await open();
    await running.commitChanges("v3", {});
    const version = await run(`${OPEN}table.cleanup_old_versions(dt.timedelta(0))\n${append("q", 80001)}`);
    expect(await lookUps(() => running.commitChanges(`v${version}`, {}))).toEqual([true]);
    expect(await lookUps(async () => (await open()).commitChanges(`v${version}`, {}))).toEqual([false]);
  });
});
