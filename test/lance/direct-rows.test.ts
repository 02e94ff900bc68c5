/** The reader of data files against Lance itself, and against damage. */
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterEach, describe, expect, it, vi } from "vitest";
import { readDirectly } from "../../connectors/lance/direct-rows.js";
import { ConstantPage, NestedConstantPage } from "../../connectors/lance/format/pages/constant.js";
import { readEncoding } from "../../connectors/lance/format/pages/encoding.js";
import { FullZipPage } from "../../connectors/lance/format/pages/full-zip.js";
import { MiniBlockPage } from "../../connectors/lance/format/pages/mini-block.js";
import { OpenFile } from "../../connectors/lance/format/pages/open-file.js";
import { Message } from "../../connectors/lance/format/message.js";
import { TableFolder } from "../../connectors/lance/table-folder.js";
import { TableHandles } from "../../connectors/lance/table-handles.js";
import { VersionReader } from "../../connectors/lance/version-reader.js";
import { readIpc } from "../../feed/arrow/reader.js";
import { valueAt } from "../../feed/values/column.js";
import { sameCell } from "../../feed/values/equality.js";
import { describeWithPylance, pylance } from "../rig/pylance.js";
import { tempFolder } from "../support/folders.js";
import { seeded, seeds } from "../support/random.js";
import { oneTestIn } from "../support/sample.js";
import { lancedb, newTable, range } from "../support/tables.js";
import { NESTED_COLUMNS } from "./nested-columns.js";
import { SHAPED_COLUMNS } from "./shaped-columns.js";

const THOROUGH = process.env.GRAPHFEED_SEEDS !== undefined;
const met = vi.hoisted(() => new Set());
const described = vi.hoisted(
  () => (encoding) =>
    encoding.kind === "lz4"
      ? `lz4 ${encoding.inner.kind}`
      : encoding.symbols
        ? "fsst"
        : encoding.items
          ? "vector"
          : encoding.kind,
);

vi.mock("../../connectors/lance/format/pages/values.js", async (original) => {
  const values = await original();
  const noting =
    (name) =>
    (encoding, ...rest) => {
      met.add(
        `${name === "chunkValues" ? "values" : encoding.bits === 16 ? "levels" : "dictionary"} ${described(encoding)}`,
      );
      return values[name](encoding, ...rest);
    };
  const runValues = (...given) => met.add("values runs") && values.runValues(...given);
  return { ...values, chunkValues: noting("chunkValues"), blockValues: noting("blockValues"), runValues };
});

afterEach(() => vi.restoreAllMocks());

async function opened(root) {
  const folder = new TableFolder(root);
  const manifest = await folder.manifest(await folder.newest());
  const handles = new TableHandles(root, "main", folder);
  const direct = (
    columns,
    parts = manifest.fragments.map((fragment) => ({ fragment, offsets: range(fragment.physicalRows) })),
  ) => readDirectly(parts, columns, (file) => folder.pathOf(manifest, file));
  return { manifest, direct, scan: (columns) => new VersionReader(handles, manifest, columns).scan() };
}

/** Compares every cell, read in order and some out of it. Answers the columns that were declined. */
async function declinedIn(root, random) {
  const { manifest, direct, scan } = await opened(root);
  const read = new Map(manifest.columns.map((column) => [column, direct([column])?.[0]]));
  const columns = manifest.columns.filter((column) => read.get(column) !== undefined);
  let row = 0;
  for await (const batch of columns.length > 0 ? scan(columns) : []) {
    for (const [index, column] of columns.entries()) {
      const [ours, theirs] = [read.get(column), batch.columns[index]];
      for (let at = 0; at < batch.end; at++)
        if (!sameCell(ours, row + at, theirs, at)) throw new Error(`${column.name} differs in row ${row + at}`);
    }
    row += batch.end;
  }
  expect(columns.filter((column) => read.get(column).length !== row)).toEqual([]);
  const [fragment] = manifest.fragments;
  const offsets = range(100).map(() => random.below(fragment.physicalRows));
  direct(columns, [{ fragment, offsets }]).forEach((column, index) => {
    const wrong = offsets.filter((offset, at) => !sameCell(column, at, read.get(columns[index]), offset));
    expect(wrong, columns[index].name).toEqual([]);
  });
  if (THOROUGH) console.log(`compared ${row * columns.length} cells`);
  return manifest.columns.filter((column) => !columns.includes(column)).map(({ name }) => name);
}

describeWithPylance("a data file", () => {
  const python = pylance("current");
  const run = (code, values) => python(`${SHAPED_COLUMNS}\n${code}`, values);
  const newRoot = () => join(tempFolder(), "t.lance");

  oneTestIn(2).each(["2.1", "2.2"].flatMap((version) => seeds(1).map((seed) => [version, seed])))(
    "of format %s has the cells that Lance reads, from either writer, seed %i",
    async (version, seed) => {
      const random = seeded(seed);
      const [small, large, compacted] = [newRoot(), newRoot(), newRoot()];
      const sizes = [1, 64, 100 + random.below(900), 1088, ...(THOROUGH ? [2, 1024, 1025 + random.below(4000)] : [])];
      await run(
        `write_pages(small, [shaped(n, seed + n) for n in sizes], version)
write_pages(large, [shaped(n, seed + n) for n in larger], version)
lance.write_dataset(shaped(rows, seed), compacted, max_rows_per_file=rows // 2, data_storage_version=version)`,
        {
          small,
          large,
          compacted,
          sizes,
          rows: THOROUGH ? 2 * (100 + random.below(10_000)) : 1500,
          larger: THOROUGH ? [9000 + random.below(40_000), 8192] : [8300],
          seed,
          version,
        },
      );
      met.clear();
      const pages = [MiniBlockPage, ConstantPage, FullZipPage].map((page) => vi.spyOn(page.prototype, "reader"));
      for (const root of [small, large, compacted]) expect(await declinedIn(root, random)).toEqual([]);
      await (await (await lancedb.connect(join(compacted, ".."))).openTable("t")).optimize();
      expect((await opened(compacted)).manifest.fragments).toHaveLength(1);
      expect(await declinedIn(compacted, random)).toEqual([]);

      for (const page of pages[1].mock.contexts)
        met.add(`constant ${page.value ? (page.levels ? "or null" : "value") : "null"}`);
      for (const page of pages[2].mock.contexts) met.add(`zipped ${described(page.values)}`);
      const named = (place, ...kinds) => kinds.map((kind) => `${place} ${kind}`);
      expect([...met]).toEqual(
        expect.arrayContaining([
          ...named("values", "flat", "packed", "runs", "variable", "fsst", "vector"),
          ...named("levels", version === "2.1" ? "flat" : "runs", "packed", "evenly-packed"),
          ...named("dictionary", "flat", "variable"),
          ...named("zipped", "variable", "fsst", "vector"),
          "constant null",
          ...(version === "2.1"
            ? []
            : [...named("dictionary", "packed", "evenly-packed"), ...named("constant", "value", "or null")]),
        ]),
      );
      for (const root of [small, large, compacted]) rmSync(root, { recursive: true });
    },
  );

  oneTestIn(2).each(["2.1", "2.2"].flatMap((version) => seeds(1).map((seed) => [version, seed])))(
    "of format %s has the lists and structs that Lance reads, seed %i",
    async (version, seed) => {
      const [paged, long] = [newRoot(), newRoot()];
      await run(
        `${NESTED_COLUMNS}
pages = [nested(n, seed, version) for n in sizes]
write_pages(paged, pages, version)
with pa.ipc.new_file(paged + "/written.arrow", pages[0].schema) as file: file.write_table(pa.concat_tables(pages).combine_chunks())
lance.write_dataset(nested(rows, seed + 1, version), long, data_storage_version=version)`,
        { paged, long, sizes: [1, 40, 100], rows: THOROUGH ? 2500 : 1100, seed, version },
      );
      const pages = [MiniBlockPage, NestedConstantPage, FullZipPage].map((page) => vi.spyOn(page.prototype, "reader"));
      expect(await declinedIn(long, seeded(seed))).toEqual([]);
      for (const page of pages) expect(page).toHaveBeenCalled();

      // Lance fails on some nested columns whose pages differ in their layers, so these are compared with what was written.
      const { manifest, direct } = await opened(paged);
      const types = manifest.columns.map(({ type }) => type);
      const [written] = readIpc(readFileSync(join(paged, "written.arrow")), types);
      const wrong = direct(manifest.columns).flatMap((column, index) =>
        range(141).every((row) => sameCell(column, row, written[index], row)) ? [] : manifest.columns[index].name,
      );
      expect(wrong).toEqual([]);
      for (const root of [paged, long]) rmSync(root, { recursive: true });
    },
  );

  it("is left to Lance for a column that is converted, compressed otherwise or very large", async () => {
    const root = newRoot();
    await python(
      `
      n = 3000
      columns = {
          "id": pa.array(range(n)),
          "list": pa.array([[n] for n in range(n)]),
          "struct": pa.array([{"a": n} for n in range(n)]),
          "json": pa.array(['{"a":%d}' % n for n in range(n)], pa.json_()),
          "dictionary": pa.array(["a", "b"] * (n // 2)).dictionary_encode(),
          "holes": pa.array([[1.0, None]] * n, pa.list_(pa.float32(), 2)),
          "zstd": pa.array(["text %d" % n * 9 for n in range(n)]),
          "blob": pa.array([b"x"] * n, pa.large_binary()),
          "huge": pa.array([np.random.default_rng(n).bytes(3000) for n in range(n)]),
          "last": pa.array(["%d" % n for n in range(n)]),
      }
      hints = {"zstd": {"lance-encoding:compression": "zstd"}, "blob": {"lance-encoding:blob": "true"}}
      schema = pa.schema([pa.field(name, column.type, metadata=hints.get(name)) for name, column in columns.items()])
      lance.write_dataset(pa.table(columns, schema), root, data_storage_version="2.1")`,
      { root },
    );
    expect(await declinedIn(root, seeded(1))).toEqual(["json", "dictionary", "holes", "zstd", "blob", "huge"]);
  });

  it.each([
    ["current", "2.0"],
    ["old", "legacy"],
    ["old", "2.0"],
  ])("from the %s pylance in format %s is left to Lance", async (age, version) => {
    const root = newRoot();
    const write = `lance.write_dataset(pa.table({"id": [1, 2], "text": ["a", "b"]}), root, data_storage_version=version)`;
    await (age === "old" ? pylance(age) : python)(write, { root, version });
    expect(await declinedIn(root, seeded(1))).toEqual(["id", "text"]);
  });

  it.each(seeds(1))(
    "that is cut short is declined, and a flipped bit in its metadata changes no row, seed %i",
    async (seed) => {
      const random = seeded(seed);
      const root = newRoot();
      const names = [
        "narrow4_some",
        "runs8_none",
        "flag_some",
        "double_none",
        "texts_some",
        "bytes_none",
        "point_some",
      ];
      await run(`lance.write_dataset(shaped(1500, seed).select(names), root)`, { root, seed, names });
      const { manifest, direct } = await opened(root);
      const [fragment] = manifest.fragments;
      const path = join(root, "data", fragment.files[0].name);
      const sound = readFileSync(path);
      // Without the size in the manifest, which would give every cut away.
      const parts = [
        {
          fragment: { ...fragment, files: [{ ...fragment.files[0], bytes: 0 }] },
          offsets: [0, 1, 511, 512, 1023, 1024, 1499],
        },
      ];
      const values = () => direct(manifest.columns, parts)?.map((column) => range(7).map((at) => valueAt(column, at)));
      const flipped = (at) => {
        const bytes = Buffer.from(sound);
        bytes[at] ^= 1 << random.below(8);
        writeFileSync(path, bytes);
        return values();
      };
      const truth = values();
      const metadata = Number(sound.readBigUInt64LE(sound.length - 40));
      let declined = 0;
      for (let at = metadata; at < sound.length; at++) {
        const read = flipped(at);
        if (read === undefined) declined++;
        else expect(read, `byte ${at - metadata}`).toEqual(truth);
      }
      expect(declined).toBeGreaterThan(0.8 * (sound.length - metadata));
      // Among the values, a flipped bit may be another value. It only has to end, without throwing.
      for (let round = 0; round < 500; round++) flipped(random.below(metadata));
      for (const length of [
        0,
        39,
        40,
        metadata,
        sound.length - 1,
        ...range(20).map(() => random.below(sound.length)),
      ]) {
        writeFileSync(path, sound.subarray(0, length));
        expect(values()).toBeUndefined();
      }
      rmSync(path);
      expect(values()).toBeUndefined();
    },
  );
});

describe("reading directly", () => {
  it("takes one read for each chunk once the metadata is known, and keeps no file open", async () => {
    const { root } = await newTable(range(30_000).map((id) => ({ id, text: `text ${id}` })));
    const { manifest, direct } = await opened(root);
    const parts = [{ fragment: manifest.fragments[0], offsets: [0, 1, 2, 15_000, 29_999] }];
    await sleep(40);
    direct(manifest.columns, parts);
    const descriptors = readdirSync("/dev/fd").length;
    const reads = vi.spyOn(OpenFile.prototype, "read");
    const [, texts] = direct(manifest.columns, parts);
    expect([valueAt(texts, 3), reads.mock.calls.length]).toEqual(["text 15000", 6]);
    expect(readdirSync("/dev/fd").length).toBeLessThanOrEqual(descriptors);
  });

  it("sees a file that was written over, at once or later", async () => {
    const tables = [await newTable([{ id: 1, text: "one" }]), await newTable([{ id: 2, text: "two" }])];
    const paths = tables.map(({ root }) => join(root, "data", readdirSync(join(root, "data"))[0]));
    const contents = paths.map((path) => readFileSync(path));
    const { manifest, direct } = await opened(tables[0].root);
    for (let round = 0; round < 40; round++) {
      writeFileSync(paths[0], contents[round % 2]);
      if (round % 10 === 0) await sleep(40);
      expect(direct(manifest.columns).map((column) => valueAt(column, 0))).toEqual(round % 2 ? [2, "two"] : [1, "one"]);
    }
  });

  it.each([
    ["a compressed buffer", [0x0a, 6, 0x08, 32, 0x12, 2, 0x08, 2]],
    ["an unknown field", [0x0a, 4, 0x08, 32, 0x18, 1]],
    ["an unknown kind", [0x7a, 2, 0x08, 32]],
    ["two kinds", [0x0a, 2, 0x08, 32, 0x2a, 2, 0x08, 32]],
    ["an odd width", [0x2a, 2, 0x08, 24]],
    ["no kind", []],
  ])("refuses an encoding with %s", (_, bytes) => {
    expect(() => readEncoding(new Message(Buffer.from(bytes)))).toThrow(/known/);
  });
});
