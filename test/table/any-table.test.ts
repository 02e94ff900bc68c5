/** Tables that LanceDB itself would not open: by their names, or because of their newest version. */
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, it, vi } from "vitest";
import { LocalTable } from "../../src/api/local-table.js";
import { describeWithPylance, pylance } from "../rig/pylance.js";
import { graphfeed } from "../support/command.js";
import { tempFolder } from "../support/folders.js";
import { refusal } from "../support/graphs.js";
import { textOf } from "../support/replay.js";
import { describeOnS3 } from "../support/s3.js";
import { arrowTable, brief, DOCS, docs, feedOf, lancedb, manifestPath } from "../support/tables.js";

const python = pylance("current", { LANCE_ENABLE_UNSTABLE_DATA_OVERLAY_FILES: "1", AWS_EC2_METADATA_DISABLED: "true" });
const oldPython = pylance("old");
const NAMES = ["my table", "é文 100% #1 a%41 v1.2 shop$docs"];

/** A dictionary column is never read without Lance. */
const ROWS = `
rows = lambda ids: pa.table({"id": ids, "tag": pa.array([str(id) for id in ids]).dictionary_encode()})
table = lance.write_dataset(rows([1, 2]), root, storage_options=storage)
`;
const HISTORY = `${ROWS}
table.create_scalar_index("id", "BTREE")
table.delete("id = 1")
table.insert(rows([3]))
`;
const CHANGES = ["insert 1", "insert 2", "delete 1", "insert 3"];
const write = (code, root, storage = null, owner = python) => owner(code, { root, storage });
const changesOf = async (table, request?) => brief((await feedOf(table, { start: "beginning", ...request })).changes);
const keeping = (branch?) => ({ copy: { folder: tempFolder(), reader: "job", branch } });

describeWithPylance("a table", () => {
  afterEach(() => vi.unstubAllEnvs());

  it.each([...NAMES.map((name) => [name, `${name}.lance`]), ["bare", "bare"]])(
    "named %s is followed, with its branches and into a kept copy",
    async (name, folder) => {
      const db = tempFolder();
      await write(`${HISTORY}table.create_branch("dev").insert(rows([4]))`, join(db, folder));
      const [files, temporary] = [readdirSync(db, { recursive: true }), tempFolder()];
      const copy = keeping("dev");
      vi.stubEnv("TMPDIR", temporary);
      expect(await changesOf(await LocalTable.open(db, name))).toEqual(CHANGES);
      for (const use of [{}, copy, copy])
        expect(await changesOf(await LocalTable.open(db, name, {}, use), { branch: "dev" })).toEqual([
          ...CHANGES,
          "insert 4",
        ]);
      expect([readdirSync(db, { recursive: true }), readdirSync(temporary)]).toEqual([files, []]);
    },
  );

  it("with an odd name is followed in the old formats, and with blobs or stable row ids", async () => {
    const db = tempFolder();
    const old = ROWS.replace("storage_options=storage", 'data_storage_version="legacy"');
    await write(`${old}table.delete("id = 1")`, join(db, "a b.lance"), null, oldPython);
    expect(await changesOf(await LocalTable.open(db, "a b"))).toEqual(CHANGES.slice(0, 3));
    await write(
      `blobs = pa.table({"id": [1, 2], "b\`": lance.blob_array([b"x" * 100_000, b"yz"])})
lance.write_dataset(blobs, root, enable_stable_row_ids=True)`,
      join(db, "c?d.lance"),
    );
    const exported = await textOf(await (await LocalTable.open(db, "c?d")).export({}));
    expect([exported.length > 133_000, exported.includes('"b`":"base64:eXo="')]).toEqual([true, true]);
  });

  it("with an odd name says so when the temporary folder cannot be written, and reports no gap", async () => {
    const db = tempFolder();
    await write(ROWS, join(db, "a b.lance"));
    vi.stubEnv("TMPDIR", join(db, "absent"));
    expect(await refusal((await LocalTable.open(db, "a b")).commitChanges("v1", {}))).toMatchObject({
      code: "service_unavailable",
      message: expect.stringContaining("TMPDIR"),
    });
  });

  it("in a LanceDB namespace is named by its id or by its folder", async () => {
    const db = tempFolder();
    const connection = await lancedb.connect(db);
    await connection.createNamespace(["shop"]);
    await connection.createTable("docs", arrowTable(DOCS, docs([1])), ["shop"]);
    const folder = readdirSync(db).find((name) => name.endsWith("_shop$docs"));
    for (const name of ["shop$docs", folder])
      expect(await changesOf(await LocalTable.open(db, name))).toEqual(["insert 1"]);
    expect(await refusal(LocalTable.open(db, "docs"))).toMatchObject({
      code: "not_found",
      message: expect.stringMatching(/ has "shop\$docs"$/),
      details: { reason: "no_such_table" },
    });
    mkdirSync(join(db, "00000000_shop$docs"));
    expect((await refusal(LocalTable.open(db, "shop$docs"))).message).toContain(folder);
  });

  it.each(["shallow_clone", "deep_clone"])(
    "made by %s starts with its first version, until that is cleaned up",
    async (how) => {
      const db = tempFolder();
      const clone = `clone = table.${how}(root.replace("docs", "clone"), 3)\nclone.insert(rows([5, 6]))\nclone.create_branch("dev")`;
      await write(HISTORY + clone, join(db, "docs.lance"));
      const table = await LocalTable.open(db, "clone");
      for (const branch of ["main", "dev"]) {
        const { blocks, changes } = await feedOf(table, { start: "beginning", branch, limit: 1 });
        expect(brief(changes)).toEqual(["insert 2", "insert 5", "insert 6"]);
        expect(Object.keys(blocks[0].cause).filter((name) => /coalesced|parent/.test(name))).toEqual([]);
      }
      expect(await changesOf(await LocalTable.open(db, "clone", {}, keeping()))).toHaveLength(3);
      expect((await refusal(table.commit("v2"))).code).toBe("not_found");

      await python(`clone.branches.delete("dev")\nclone.cleanup_old_versions(dt.timedelta(0))`);
      expect((await refusal(table.poll({ start: "beginning" }))).code).toBe("change_feed_gap");
    },
  );
});

describeWithPylance("a version that needs a newer Lance", () => {
  const OVERLAY = `
with table.get_fragment(0).write_overlay(["id"]) as writer:
    writer.write_batch(pa.table({"_rowaddr": pa.array([1], pa.uint64()), "id": [9]}))
    group = writer.finish()
lance.LanceDataset.commit(table, lance.LanceOperation.DataOverlay([group]), read_version=table.version)`;
  const INLINE = 'table.update_config({"lance.deletions.inline_max_bytes": "4096"})\ntable.delete("id = 1")';
  const NEWER_FILE = 'lance.write_dataset(rows([3]), root, mode="append", data_storage_version="2.3")';

  it.each([
    ["data overlay files", 2, OVERLAY],
    ["inline deletions", 3, INLINE],
    ["file format 2.3", 2, NEWER_FILE],
  ])("for %s is refused by name, after all that comes before", async (feature, version, code) => {
    const db = tempFolder();
    await write(`${ROWS}table.create_branch("early")\n${code}`, join(db, "docs.lance"));
    const refused = {
      message: expect.stringMatching(`^v${version}-\\w+ of table docs cannot be read: .* lacks .${feature}`),
      details: { reason: "newer_format", remedy: { action: "upgrade" } },
    };
    for (const use of [{}, keeping()]) {
      const table = await LocalTable.open(db, "docs", {}, use);
      expect(await changesOf(table, { until: "v1" })).toEqual(["insert 1", "insert 2"]);
      const { blocks, cursor } = await table.poll({ start: "beginning" });
      expect(blocks).toHaveLength(version - 1);
      for (const call of [
        () => table.poll({ cursor }),
        () => table.diff({ from: "v1", to: "main" }),
        () => table.baseline({}),
      ])
        expect(await refusal(call())).toMatchObject(refused);
    }
    expect(await textOf(await (await LocalTable.open(db, "docs")).export({ branch: "early" }))).toMatch(/^(.+\n){2}$/);
  });

  it("for a flag that nobody knows yet is refused by its number, with no command to repeat", async () => {
    const db = tempFolder();
    const root = join(db, "docs.lance");
    await write(`${ROWS}table.delete("id = 1")`, root);
    const bytes = readFileSync(manifestPath(root, 2));
    // The flags for readers and for writers, both 1, become one field with bit 20 set too.
    bytes.set([0x48, 0x81, 0x80, 0x40], bytes.lastIndexOf(Buffer.of(0x48, 1, 0x50, 1)));
    writeFileSync(manifestPath(root, 2), bytes);
    const poll = ["changes", "poll", "--lancedb", db, "--table", "docs", "--start", "beginning", "--format", "ndjson"];
    const { code, stdout, stderr } = await graphfeed(poll);
    expect([code, stdout.match(/"insert"/g).length]).toEqual([1, 2]);
    expect(stderr).toMatch(/v2-\w+ of table docs cannot be read: .*the feature flag 1048576/);
    expect(stderr).not.toMatch(/recover with|\.rs\b/);
  });
});

describeOnS3("a table on S3", (s3) => {
  describeWithPylance("written by pylance", () => {
    it("is followed under any name, and up to a version that needs a newer Lance", async () => {
      const db = s3.place();
      const storage = Object.fromEntries(Object.entries(s3.env).map(([name, value]) => [name.toLowerCase(), value]));
      const name = `${NAMES.join(" ")}?`;
      await write(HISTORY, `${db}/${encodeURIComponent(name)}.lance`, storage);
      await write(`${HISTORY}table.create_branch("dev").insert(rows([4]))`, `${db}/my%20table.lance`, storage);
      for (const use of [() => ({}), keeping]) {
        expect(await changesOf(await LocalTable.open(db, name, {}, use()))).toEqual(CHANGES);
        const branched = await LocalTable.open(db, "my table", {}, use("dev"));
        expect(await changesOf(branched, { branch: "dev" })).toEqual([...CHANGES, "insert 4"]);
      }

      await write(
        `${ROWS}table.update_config({"lance.deletions.inline_max_bytes": "4096"})\ntable.delete("id = 1")`,
        `${db}/docs.lance`,
        storage,
      );
      const table = await LocalTable.open(db, "docs");
      const { blocks, cursor } = await table.poll({ start: "beginning" });
      expect(brief(blocks[0].changes)).toEqual(["insert 1", "insert 2"]);
      expect((await refusal(table.poll({ cursor }))).message).toMatch(/^v3-.*inline deletions/);
    });
  });
});
