/** Lists and very long values of a graph's datasets, read without Lance, are those that were written. */
import { expect, it } from "vitest";
import { Datasets } from "../../connectors/lance/datasets.js";
import { ColumnBuilder } from "../../feed/values/column-builder.js";
import { valueAt } from "../../feed/values/column.js";
import { STRING } from "../../feed/values/value-type.js";
import { datasetIn } from "../support/datasets.js";
import { tempFolder } from "../support/folders.js";
import { seeded } from "../support/random.js";
import { sample, sized } from "../support/sample.js";
import { range } from "../support/tables.js";

const list = (of, size = undefined) => ({ kind: "list", of, size });
const [I32, I64] = [32, 64].map((bits) => ({ kind: "int", bits, signed: true }));
const F32 = { kind: "float", bits: 32 };
const words = (count, n) => range(count).reduce((text, at) => `${text} w${(n * 31 + at * at * 7) % 5003}`, "");

/** What a list holds, and how many rows a test has. Between them they take each of Lance's layouts and encodings. */
const VALUES = {
  "rising numbers": [I32, 3000, (random, n) => range(1 + random.below(4)).map((at) => n + at)],
  "one number": [I64, 3000, (random) => Array(1 + random.below(3)).fill(7n)],
  "runs of numbers": [I64, 3000, (random, n) => Array(1 + random.below(40)).fill(BigInt(n >> 6))],
  flags: [{ kind: "bool" }, 3000, (random) => range(1 + random.below(3)).map(() => random.chance(0.5))],
  "floats over several chunks": [F32, 40, (random) => range(1 + random.below(9000)).map(() => random.below(1e6) / 8)],
  "a few texts": [STRING, 3000, (random) => range(1 + random.below(3)).map(() => random.pick(["", "é", "tag"]))],
  "one text": [STRING, 3000, () => ["same"]],
  "distinct texts": [STRING, 3000, (random, n) => range(1 + random.below(3)).map((at) => words(4, n + at))],
  "long texts": [STRING, 300, (random, n) => range(1 + random.below(3)).map((at) => words(100, n + at))],
  "texts of over 32 KiB": [STRING, 12, (random, n) => range(1 + random.below(2)).map((at) => words(7000, n + at))],
};
const GAPS = [[], [null], [[]], [null, []]];

async function expectSame(columns) {
  const built = columns.map(({ name, type, values }) => {
    const builder = new ColumnBuilder(type);
    for (const value of values) builder.append(value);
    return [name, builder.finish()];
  });
  const folder = tempFolder();
  const datasets = new Datasets(folder);
  const dataset = await datasetIn(folder, "d", await (await datasets.create("d", new Map(built))).close(), true);
  const positions = range(columns[0].values.length).filter(
    (at, _, { length }) => (length - 1 - at) % Math.ceil(length / sized(150, 1500)) === 0,
  );
  const text = (values) => JSON.stringify(values, (_, value) => (typeof value === "bigint" ? `${value}n` : value));
  for (const column of columns) {
    const taken = (await datasets.take(dataset, positions, [column]))?.[0].get(column.name);
    expect(taken?.type, column.name).toEqual(column.type);
    const same = text(positions.map((_, at) => valueAt(taken, at))) === text(positions.map((at) => column.values[at]));
    expect(same, column.name).toBe(true);
  }
}

const KINDS = sample(Object.entries(VALUES), 3);

it.each(KINDS)("lists of %s are read among any share of null and empty ones", async (_, kind) => {
  const [of, rows, make] = kind;
  for (const scale of sized([1], [1, 0.1, rows > 1000 ? 30 : 3])) {
    const random = seeded(rows);
    const columns = GAPS.flatMap((gaps, index) =>
      (gaps.length === 0 ? [0] : [0.2, 0.99, 1]).map((share) => ({
        name: `gaps_${index}_${share * 100}`,
        type: list(of),
        values: range(Math.ceil(rows * scale)).map((n) => (random.chance(share) ? random.pick(gaps) : make(random, n))),
      })),
    );
    await expectSame(columns);
  }
});

it("vectors and single texts of over 32 KiB are read", async () => {
  const vector = (n) => range(1024).map((at) => ((n * 7919 + at * at) % 10_007) / 4);
  await expectSame([
    { name: "vector", type: list(F32, 1024), values: range(20).map((n) => (n % 5 === 0 ? null : vector(n))) },
    { name: "text", type: STRING, values: range(20).map((n) => [null, "", words(9000, n)][n % 3]) },
  ]);
});
