/** The readers of Lance's files: against what Lance itself says of them, and against damage. */
import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { readDeletions } from "../../connectors/lance/format/deletions.js";
import { Malformed } from "../../feed/malformed.js";
import { Manifest } from "../../connectors/lance/format/manifest.js";
import { readOperation } from "../../connectors/lance/format/transaction.js";
import { TableFolder } from "../../connectors/lance/table-folder.js";
import { GraphfeedError } from "../../feed/errors.js";
import { LocalTable } from "../../src/api/local-table.js";
import { describeWithPylance, pylance } from "../rig/pylance.js";
import { graphfeed } from "../support/command.js";
import { tempFolder } from "../support/folders.js";
import { refusal } from "../support/graphs.js";
import { seeded, seeds } from "../support/random.js";
import { sized } from "../support/sample.js";
import { brief, docs, feedOf, manifestPath, newTable, range, slowly } from "../support/tables.js";

describeWithPylance("a manifest", () => {
  const writers = {
    current: pylance("current", { LANCE_ENABLE_UNSTABLE_DATA_OVERLAY_FILES: "1" }),
    old: pylance("old"),
  };

  it.each(["current", "old"])("from the %s pylance reads as pylance reads it", async (age) => {
    const root = join(tempFolder(), "docs.lance");
    const write = `
      rows = pa.table({"id": range(150000), "s": pa.array([{"a": 1, "b": [2]}] * 150000)})
      table = lance.write_dataset(rows, root, max_rows_per_file=140000)
      for where in ["id in (3, 140001)", "id % 7 = 0", "id > 70000 and id < 135000"]: table.delete(where)
      table.add_columns({"twice": "id * 2"})
      table.optimize.compact_files()
      lance.write_dataset(rows.slice(0, 1), root, mode="overwrite").checkout_version(1).restore()`;
    await writers[age](write, { root });
    const told = await writers.current(
      `
      result = []
      for version in lance.dataset(root).versions():
          table = lance.dataset(root, version=version["version"])
          def fragment(f):
              live = set(f.to_table(columns=[], with_row_address=True)["_rowaddr"].to_numpy() % 2**32)
              deleted = [offset for offset in range(f.physical_rows) if offset not in live]
              return [f.fragment_id, f.physical_rows, [[file.path, file.fields] for file in f.data_files()], len(deleted), sum(deleted)]
          result.append({
              "seconds": int(version["timestamp"].timestamp()),
              "columns": [[field.id(), field.name()] for field in table.lance_schema.fields()],
              "fragments": [fragment(f) for f in table.get_fragments()],
          })`,
      { root },
    );

    const folder = new TableFolder(root);
    const manifests = await Promise.all((await folder.versions()).map((version) => folder.manifest(version)));
    const encodings = new Set();
    const read = async (manifest) => ({
      seconds: Math.floor(manifest.time / 1e6),
      columns: manifest.columns.map(({ id, name }) => [id, name]),
      fragments: await Promise.all(
        manifest.fragments.map(async (fragment) => {
          const { id, physicalRows, files, deletions } = fragment;
          const deleted = await folder.deleted(manifest, fragment);
          encodings.add(deletions?.encoding);
          return [
            id,
            physicalRows,
            files.map((file) => [file.name, file.fieldIds]),
            deleted.length,
            deleted.reduce((a, b) => a + b, 0),
          ];
        }),
      ),
    });
    expect(await Promise.all(manifests.map(read))).toEqual(told);
    expect(encodings).toEqual(new Set([undefined, "arrow", "roaring"]));
    expect(
      (await Promise.all(manifests.map((manifest) => folder.operation(manifest)))).map(({ kind }) => kind).join(),
    ).toBe("overwrite,edit,edit,edit,edit,edit,rewrite,overwrite,restore");
    expect(manifests.filter((manifest) => manifest.opaque)).toEqual([]);
  });

  it("with overlays, which change cells but no data file, is compared in full", async () => {
    const db = tempFolder();
    const write = `
      from lance.file import LanceFileWriter
      table = lance.write_dataset(pa.table({"id": [1, 2], "n": [1, 2]}), root)
      with LanceFileWriter(root + "/data/overlay.lance", version=table.data_storage_version) as file: file.write_batch(pa.table({"n": [20]}))
      O = lance.LanceOperation
      overlay = O.DataOverlayFile(lance.fragment.DataFile.create(table, "overlay.lance"), [1])
      lance.LanceDataset.commit(table, O.DataOverlay([O.DataOverlayGroup(0, [overlay])]), read_version=1)`;
    await writers.current(write, { root: `${db}/docs.lance` });
    const args = ["commit", "changes", "v2", "--lancedb", db, "--table", "docs"];
    expect((await graphfeed(args, { env: { LANCE_ENABLE_UNSTABLE_DATA_OVERLAY_FILES: "1" } })).stdout).toContain(
      "~ docs 2  n: 2 → 20",
    );
    expect((await graphfeed(args)).stderr).toMatch(/^error: .* uses a feature of Lance that this graphfeed lacks/);
  });

  it("of a compaction by a Lance that damaged nulls is not taken at its word", async () => {
    const db = tempFolder();
    const write = `
      import random
      random.seed(1)
      first = 0
      for _ in range(6):
          ids = range(first, first + random.randint(2, 9))
          texts = pa.array([random.choice(["", None, "x"]) for _ in ids], pa.string())
          numbers = pa.array([random.choice([None, 1]) for _ in ids], pa.int32())
          table = lance.write_dataset(pa.table({"id": ids, "text": texts, "n": numbers}), root, mode="append")
          first = ids.stop
      table.delete("id = 3")
      table.optimize.compact_files(target_rows_per_fragment=12)`;
    await writers.old(write, { root: `${db}/docs.lance` });
    const { changes } = await feedOf(await LocalTable.open(db, "docs"), { start: "after:v7" });
    expect(changes.length).toBeGreaterThan(0);
    expect((await feedOf(slowly(await LocalTable.open(db, "docs")), { start: "after:v7" })).changes).toEqual(changes);
  });
});

describe("a Roaring bitmap", () => {
  it("may hold runs", () => {
    const words = (...values) => Buffer.from(Uint16Array.from(values).buffer);
    // Two containers: runs 5 to 7 and 9, then an array with 65536 + 2.
    const bytes = Buffer.concat([words(12347, 1), Buffer.of(1), words(0, 3, 1, 0), words(2, 5, 2, 9, 0), words(2)]);
    expect([...readDeletions({ encoding: "roaring", count: 5 }, bytes, 70_000)]).toEqual([5, 6, 7, 9, 65_538]);
  });
});

/** Version 3 edits rows, 4 reserves fragments and 5 compacts. */
async function sample() {
  const table = await newTable(docs(range(8)));
  await table.owner.delete("id = 1");
  await table.upsert(docs([2, 9], "b"));
  await table.owner.optimize();
  return table;
}

function damage(bytes: Buffer, random) {
  const copy = Buffer.from(bytes);
  const at = random.below(copy.length);
  return random.pick([
    () => copy.subarray(0, at),
    () => Buffer.concat([copy.subarray(0, at), copy.subarray(at + 1 + random.below(4))]),
    () => copy.fill(random.pick([0, 0xff]), at, Math.min(copy.length, at + 1 + random.below(8))),
    () => copy.fill(copy[at] ^ (1 << random.below(8)), at, at + 1),
    () => copy.fill(copy[at] ^ (1 << random.below(8)), at, at + 1),
  ])();
}

describe("an unknown", () => {
  /** Adds a field to a manifest's own message. */
  function extend(path, field: number[]) {
    const file = readFileSync(path);
    const start = Number(file.readBigUInt64LE(file.length - 16));
    file.writeUInt32LE(file.readUInt32LE(start) + field.length, start);
    writeFileSync(path, Buffer.concat([file.subarray(0, -16), Buffer.from(field), file.subarray(-16)]));
  }

  it("field of a manifest means the fallback, which is counted once and gives the same", async () => {
    const { root, open } = await sample();
    extend(manifestPath(root, 3), [0xf8, 0x03, 1]);
    let fallbacks = 0;
    const table = await open();
    table.source.meter = { derived: () => undefined, fellBack: () => fallbacks++ };
    const { changes } = await feedOf(table, { start: "after:v2", until: "v3", limit: 1 });
    expect([brief(changes), fallbacks]).toEqual([["update 2", "insert 9"], 1]);
  });

  it("operation is not taken for a known one", () => {
    const transaction = (tag) => readOperation(Buffer.from([...tag, 0])).kind;
    expect([[0xa2, 0x06], [0x9a, 0x07], [0xe2, 0x12], [0x12]].map(transaction)).toEqual([
      "edit",
      "unknown",
      "unknown",
      "unknown",
    ]);
  });
});

describe("a damaged file", () => {
  it.each(seeds(1))("is read or called malformed, and nothing else, seed %i", async (seed) => {
    const random = seeded(seed);
    const { root } = await sample();
    const manifests = range(5, 1).map((version) => readFileSync(manifestPath(root, version)));
    const [{ deletions }] = Manifest.read(manifests[2]).fragments;
    const deleted = readFileSync(join(root, "_deletions", deletions.name));
    const bitmap = Buffer.from(Uint16Array.of(12346, 0, 1, 0, 0, 1, 16, 0, 1, 2).buffer);
    const outcomes = { read: 0, malformed: 0 };
    for (let round = 0; round < 30_000; round++) {
      try {
        if (round % 3 === 0) {
          const manifest = Manifest.read(damage(random.pick(manifests), random));
          if (!manifest.opaque && manifest.compactsFaithfully) readOperation(manifest.inlineTransaction ?? Buffer.of());
        } else if (round % 3 === 1) readDeletions(deletions, damage(deleted, random), 8);
        else readDeletions({ ...deletions, encoding: "roaring" }, damage(bitmap, random), 8);
        outcomes.read++;
      } catch (error) {
        if (!(error instanceof Malformed)) throw error;
        outcomes.malformed++;
      }
    }
    expect(Math.min(outcomes.read, outcomes.malformed)).toBeGreaterThan(1000);
  });

  // Without checksums, some damage is a valid table with other content. Then the answer must be what Lance reads.
  it.each(seeds(sized(1, 2)))("gives a typed error or a true answer, seed %i", async (seed) => {
    const random = seeded(seed);
    const { db, root, open } = await sample();
    const answer = async (table) =>
      (await feedOf(table, { start: "after:v1" })).blocks.map(({ schema, changes }) => ({ schema, changes }));
    const sound = await answer(await open());
    const files = ["_versions", "_deletions", "_transactions"].flatMap((folder) =>
      readdirSync(join(root, folder)).flatMap((name) =>
        name.endsWith(".json") ? [] : join("docs.lance", folder, name),
      ),
    );
    const outcomes = new Set();
    for (let round = 0; round < 120; round++) {
      const copy = tempFolder();
      cpSync(db, copy, { recursive: true });
      const file = join(copy, random.pick(files));
      writeFileSync(file, damage(readFileSync(file), random));
      const got = await answer(await LocalTable.open(copy, "docs")).catch((error) => error);
      if (got instanceof Error) {
        expect(got, `round ${round}: ${got.stack}`).toBeInstanceOf(GraphfeedError);
        expect(got.message).not.toContain(copy);
        outcomes.add("error");
      } else if (JSON.stringify(got) === JSON.stringify(sound)) {
        outcomes.add("sound");
      } else {
        expect(got, `round ${round}: ${file}`).toEqual(await answer(slowly(await LocalTable.open(copy, "docs"))));
      }
      rmSync(copy, { recursive: true });
    }
    expect(outcomes.size).toBe(2);
  });

  it("is named by its version, and is no gap", async () => {
    const { root, open } = await sample();
    writeFileSync(manifestPath(root, 3), "");
    const error = await refusal((await open()).poll({ start: "after:v2" }));
    expect([error.code, error.message]).toEqual([
      "internal",
      expect.stringMatching(/^v3 of table docs cannot be read: a file is damaged/),
    ]);
  });
});
