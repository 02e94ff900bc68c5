/** What graphfeed relies on in Lance. An upgrade that changes one of these must fail here, not in a feed. */
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { Datasets } from "../../connectors/lance/datasets.js";
import { arrow, lance } from "../../connectors/lance/library.js";
import { Suspect } from "../../connectors/lance/dataset-files.js";
import { ColumnBuilder } from "../../feed/values/column-builder.js";
import { valueAt } from "../../feed/values/column.js";
import { STRING } from "../../feed/values/value-type.js";
import { ROOT } from "../support/command.js";
import { datasetIn } from "../support/datasets.js";
import { filesOf, tempFolder } from "../support/folders.js";
import { refusal } from "../support/graphs.js";
import { AWKWARD_IDS, seeded } from "../support/random.js";

const ID = [{ name: "id", type: STRING }];
const names = (count, from = 0) => Array.from({ length: count }, (_, n) => `k${from + n}`);

function columns(values, type = STRING) {
  const builder = new ColumnBuilder(type);
  for (const value of values) builder.append(value);
  return new Map([["id", builder.finish()]]);
}

async function written(links, { type = STRING, indexed = false } = {}) {
  const folder = tempFolder();
  const writer = await new Datasets(folder).create("d", columns(links[0], type));
  for (const link of links.slice(1)) await writer.append(columns(link, type));
  if (indexed) await writer.index("id");
  return { folder, dataset: await datasetIn(folder, "d", await writer.close()), datasets: new Datasets(folder) };
}

async function valuesOf(batches) {
  const values = [];
  for await (const batch of batches)
    for (let at = 0; at < batch.get("id").length; at++) values.push(valueAt(batch.get("id"), at));
  return values;
}

async function matching(datasets, dataset, keys) {
  const values = [];
  for (const step of await datasets.matching(dataset, "id", keys))
    values.push(...(await valuesOf(await datasets.take(dataset, await step(), ID))));
  return values;
}

describe("Lance", () => {
  it("is the pinned version, and shares our copy of Arrow", async () => {
    expect(JSON.parse(readFileSync(`${ROOT}node_modules/@lancedb/lancedb/package.json`, "utf8")).version).toBe(
      "0.40.0",
    );
    const table = await (await lance().connect(tempFolder())).createTable("t", [{ id: "a" }]);
    expect(await table.query().toArrow()).toBeInstanceOf(arrow().Table);
  });

  it("reads any range of rows in the order in which they were written, across fragments", async () => {
    const { datasets, dataset } = await written([names(5000), names(1, 5000), names(30_000, 5001)], { indexed: true });
    for (const [offset, count] of [
      [0, 35_001],
      [4999, 3],
      [20_001, 8192],
      [35_000, 1],
    ]) {
      expect(await valuesOf(datasets.range(dataset, offset, count, ID))).toEqual(names(count, offset));
    }
  });

  it("writes a BTREE in the order of its values' bytes, with nulls first", async () => {
    const values = [...AWKWARD_IDS, "a", "A", "a ", "ab", ...Array(5000).fill(null), ...names(9000)];
    const { datasets, dataset } = await written([values.slice(0, 7000), values.slice(7000)], { indexed: true });
    for (const id of [...AWKWARD_IDS, "a"]) expect(await matching(datasets, dataset, [id])).toEqual([id]);
    expect((await matching(datasets, dataset, names(10_000))).sort()).toEqual(names(9000).sort());
  });

  it("lists every row of a repeated key in a BTREE", async () => {
    const { datasets, dataset } = await written([[...names(100), ...Array(10_000).fill("same")]], { indexed: true });
    expect(await matching(datasets, dataset, ["same"])).toHaveLength(10_000);
  });

  it("keeps every bit of a float, and nulls apart from empty values, over long runs", async () => {
    const random = seeded(1);
    const list = (of) => ({ kind: "list", of });
    const cases = [
      [{ kind: "float", bits: 64 }, [0, -0, null, 5e-324]],
      [{ kind: "float", bits: 32 }, [0, -0]],
      [{ kind: "bool" }, [true, false, null]],
      [STRING, ["", null, "\uFEFF"]],
      [list(STRING), [[], null, [""], [null]]],
      [list({ kind: "bool" }), [[], null, [true, null]]],
      [list({ kind: "float", bits: 32 }), [null, [], [0, -0]]],
    ];
    for (const [type, choices] of cases) {
      const mixed = Array.from({ length: 5000 }, () => random.pick(choices));
      const links = [
        mixed,
        ...choices.map((choice) => Array(9000).fill(choice)),
        [...Array(70_000).fill(choices[0]), choices.at(-1)],
      ];
      const { datasets, dataset } = await written(links, { type });
      const expected = links.flat();
      const found = await valuesOf(datasets.range(dataset, 0, expected.length, [{ name: "id", type }]));
      const text = (values) => JSON.stringify(values, (_, value) => (Object.is(value, -0) ? "-0" : value));
      expect(text(found) === text(expected), JSON.stringify(type)).toBe(true);
    }
  });

  it("holds a value of 40 MB beside small ones", async () => {
    const values = ["a", "x".repeat(40_000_000), ...names(5000)];
    const { datasets, dataset } = await written([values]);
    expect((await valuesOf(datasets.range(dataset, 0, values.length, ID))).map((text) => text.length)).toEqual(
      values.map((text) => text.length),
    );
  });

  it("writes file format 2.2 inside the dataset's folder, and nothing when it reads", async () => {
    const { datasets, dataset, folder } = await written([names(10)], { indexed: true });
    const files = filesOf(folder);
    expect(readdirSync(folder)).toEqual(["d.lance"]);
    const footer = readFileSync(
      join(
        folder,
        Object.keys(files).find((name) => name.includes("/data/")),
      ),
    ).subarray(-8);
    expect([footer.readUInt16LE(0), footer.readUInt16LE(2), footer.toString("latin1", 4)]).toEqual([2, 2, "LANC"]);
    await valuesOf(datasets.range(dataset, 0, 10, ID));
    expect(filesOf(folder)).toEqual(files);
  });

  it.each([/\/data\//, /_indices\/.*page_data/, /13\.manifest$/])(
    "is not asked in place of a missing file (%s)",
    async (pattern) => {
      const { datasets, dataset, folder } = await written([names(10)], { indexed: true });
      rmSync(
        join(
          folder,
          Object.keys(filesOf(folder)).find((name) => pattern.test(name)),
        ),
      );
      expect(await refusal(matching(datasets, dataset, ["k1"]))).toBeInstanceOf(Suspect);
    },
  );

  it("reports a damaged file in words that we know", async () => {
    const { datasets, dataset, folder } = await written([names(10)]);
    const path = join(
      folder,
      Object.keys(filesOf(folder)).find((name) => name.includes("/data/")),
    );
    writeFileSync(path, readFileSync(path).fill(0));
    expect(await refusal(valuesOf(datasets.range(dataset, 0, 10, ID)))).toMatchObject({ cause: { kind: "damaged" } });
  });
});
