import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterEach, describe, expect, it, vi } from "vitest";
import { Suspect } from "../../connectors/lance/dataset-files.js";
import { Datasets } from "../../connectors/lance/datasets.js";
import { OpenFile } from "../../connectors/lance/format/pages/open-file.js";
import { ABSENT, SortedDataset } from "../../connectors/lance/sorted-dataset.js";
import { ColumnBuilder } from "../../feed/values/column-builder.js";
import { valueAt } from "../../feed/values/column.js";
import { NUMBER, STRING } from "../../feed/values/value-type.js";
import { datasetIn } from "../support/datasets.js";
import { tempFolder } from "../support/folders.js";
import { AWKWARD_IDS, byUtf8, seeded, seeds } from "../support/random.js";
import { lancedb, range } from "../support/tables.js";

afterEach(() => vi.restoreAllMocks());

const FIELDS = [
  { name: "flag", type: { kind: "bool" }, of: (n) => (n % 7 === 0 ? null : n % 3 === 0) },
  { name: "count", type: { kind: "int", bits: 64, signed: true }, of: (n) => BigInt(n) - 9n },
  { name: "score", type: NUMBER, of: (n) => [NaN, -0, n / 8][n % 3] },
  { name: "day", type: { kind: "date", bits: 32 }, of: (n) => n >> 9 },
  { name: "at", type: { kind: "timestamp", unit: "ms", zoned: false }, of: (n) => BigInt(n * 1000) },
  { name: "city", type: STRING, of: (n) => (n % 10 === 0 ? null : `Città ${n % 50}`) },
  { name: "blob", type: { kind: "binary" }, of: (n) => Buffer.from(`${n}`) },
  { name: "unset", type: STRING, of: () => null },
  { name: "tags", type: { kind: "list", of: STRING }, of: (n) => [`${n}`] },
];

/** `ends` says where each fragment ends. */
async function written(ids, ends = [ids.length], fields = []) {
  const db = tempFolder();
  const chunks = ends.map((end, index) => {
    const column = ({ name, type, of }) => {
      const builder = new ColumnBuilder(type);
      for (let n = ends[index - 1] ?? 0; n < end; n++) builder.append(of(n));
      return [name, builder.finish()];
    };
    return new Map([{ name: "id", type: STRING, of: (n) => ids[n] }, ...fields].map(column));
  });
  const writer = await new Datasets(db).create("d", chunks[0]);
  for (const chunk of chunks.slice(1)) await writer.append(chunk);
  const [folder, version] = [join(db, "d.lance"), await writer.close()];
  const { files } = await datasetIn(db, "d", version);
  return { db, folder, version, dataset: await SortedDataset.open(files, version) };
}

const anywhere = (key) => ({ key, start: 0, end: Infinity });

describe("a sorted dataset", () => {
  it.each(seeds(1))("finds each key that is in its window and no other, seed %i", async (seed) => {
    const random = seeded(seed);
    const letters = ["a", "b", "é", "～", "😀", "\uFFFD", "\0"];
    const key = () =>
      range(1 + random.below(9))
        .map(() => random.pick(letters))
        .join("");
    const ids = [...new Set([...range(14_000).map(key), ...AWKWARD_IDS])].sort(byUtf8);
    const { dataset } = await written(ids, [1, 2 + random.below(500), 6000 + random.below(2000), ids.length]);
    const positions = new Map(ids.map((id, position) => [id, position]));
    expect(dataset.rows).toBe(ids.length);

    const keys = [...ids, ...range(1000).map(key), "\uD800", "\u{10FFFF}"];
    expect(dataset.find("id", keys.map(anywhere))).toEqual(keys.map((id) => positions.get(id) ?? ABSENT));
    const windows = range(2000).map(() => {
      const position = random.below(ids.length);
      const reach = () => random.pick([-1, 0, 1, 2, random.below(8192)]);
      return { key: ids[position], start: position - reach(), end: position + reach(), position };
    });
    expect(dataset.find("id", windows)).toEqual(
      windows.map(({ start, end, position }) => (start <= position && position < end ? position : ABSENT)),
    );
  });

  it("takes rows in the order asked, and declines a column that it does not have", async () => {
    const ids = range(12_000).map((n) => `k${100_000 + n}`);
    const { dataset } = await written(ids, [5000, 5001, 12_000], FIELDS);
    for (const positions of [range(12_000), [11_999, 0, 5000, 4999, 5000, 5001], []]) {
      const taken = dataset.take(positions, FIELDS);
      for (const { name, type, of } of FIELDS) {
        expect([taken.get(name).type, taken.get(name).length]).toEqual([type, positions.length]);
        expect(positions.map((_, at) => valueAt(taken.get(name), at))).toEqual(positions.map(of));
      }
    }
    for (const field of [
      { name: "other", type: STRING },
      { name: "count", type: NUMBER },
    ])
      expect(dataset.take([1], [field])).toBeUndefined();
    expect(() => dataset.take([12_000], FIELDS)).toThrow(RangeError);
  });

  it("reads one chunk for a key, once it knows where the chunks start", async () => {
    const ids = range(60_000).map((n) => `k${100_000 + n}`);
    const { dataset } = await written(ids);
    const wanted = (shift) => range(10).map((n) => anywhere(ids[n * 6000 + 5 + shift]));
    dataset.find("id", wanted(0));
    const reads = vi.spyOn(OpenFile.prototype, "read");
    expect(dataset.find("id", wanted(1))).toEqual(range(10).map((n) => n * 6000 + 6));
    expect(reads).toHaveBeenCalledTimes(10);
  });

  it("says when it cannot read its keys", async () => {
    const { dataset } = await written(["a", "b".repeat(5 << 20)]);
    expect(dataset.find("id", [anywhere("c")])).toBeUndefined();
  });

  it("never takes a key for absent where a file is gone, rows are deleted or there is no such column", async () => {
    const { db, folder, version, dataset } = await written(["a", "b"], [2], FIELDS);
    await (await (await lancedb.connect(db)).openTable("d")).delete("id = 'a'");
    const { files } = await datasetIn(db, "d", version);
    for (const at of [version + 1, version + 2]) await expect(SortedDataset.open(files, at)).rejects.toThrow(Suspect);
    for (const key of ["count", "other"]) expect(dataset.find(key, [anywhere("b")])).toBeUndefined();
    expect(dataset.find("id", [anywhere("b")])).toEqual([1]);
    rmSync(join(folder, "data", readdirSync(join(folder, "data"))[0]));
    expect(() => dataset.find("id", [anywhere("b")])).toThrow(Suspect);
    expect(() => dataset.take([1], FIELDS)).toThrow(Suspect);
  });
});
