import { describe, expect, it } from "vitest";
import { TempSpill } from "../../connectors/objects/temp-spill.js";
import { SortSpace } from "../../feed/changes/sorter.js";
import { cellJson } from "../../feed/values/cell-json.js";
import { ColumnBuilder } from "../../feed/values/column-builder.js";
import { bytesOf, textsOf, valueAt } from "../../feed/values/column.js";
import { gather } from "../../feed/values/gather.js";
import { JsonBytes, Literal } from "../../feed/values/json-bytes.js";
import { JsonRows } from "../../feed/values/json-row.js";
import { NUMBER, STRING } from "../../feed/values/value-type.js";
import { AWKWARD_IDS, byUtf8, seeded } from "../support/random.js";

const random = seeded(5);
const many = (count, make) => Array.from({ length: count }, make);
const text = () =>
  random.chance(0.02)
    ? random.pick(AWKWARD_IDS)
    : many(random.below(12), () =>
        random.pick([..."abc ~\x7f", ...(random.chance(0.1) ? '"\\\n\0é😀\u2028' : "")]),
      ).join("");
const anyDouble = () => new Float64Array(Uint32Array.from(many(2, () => random.below(2 ** 32))).buffer)[0];
const EDGES = [
  0,
  -0,
  1e-5,
  9.9999e-6,
  0.999999999,
  0.9999999996,
  999999.999999999,
  1e6,
  2 ** 32,
  2 ** 32 - 0.5,
  1e10,
  NaN,
];
const float = () =>
  random.pick([1, -1]) *
  (random.chance(0.1)
    ? random.pick([...EDGES, Infinity, anyDouble()])
    : Math.floor((random.below(2 ** 30) * 2 ** 20 + random.below(2 ** 20)) / 10 ** random.below(15)) /
      10 ** random.below(13));
const integer = (bits, signed) => [
  { kind: "int", bits, signed },
  () =>
    random.pick([0, 2 ** bits - 1, random.below(2 ** bits), 2 ** (bits - 1) + random.below(11)]) -
    (signed ? 2 ** (bits - 1) : 0),
];
const orNull = (make) => () => (random.chance(0.2) ? null : make());
const KINDS = [
  [STRING, text],
  [NUMBER, float],
  [{ kind: "float", bits: 32 }, () => Math.fround(float())],
  [{ kind: "bool" }, () => random.chance(0.5)],
  ...[8, 16, 32].flatMap((bits) => [integer(bits, true), integer(bits, false)]),
  [{ kind: "int", bits: 64, signed: true }, () => BigInt(random.below(2 ** 32) - 2 ** 31) << 32n],
  [{ kind: "list", of: STRING }, () => many(random.below(4), orNull(text))],
  [{ kind: "list", of: NUMBER }, () => many(random.below(4), orNull(float))],
];

function columnOf(type, values) {
  const builder = new ColumnBuilder(type);
  for (const value of values) builder.append(value);
  return builder.finish();
}

const valuesOf = (column) => many(column.length, (_, at) => valueAt(column, at));

describe.each(KINDS)("cells of %j", (type, make) => {
  it("are written from their bytes exactly as the general writer has them", () => {
    const column = columnOf(type, many(type.kind === "float" ? 100_000 : 3000, orNull(make)));
    const out = new JsonBytes();
    for (let at = 0; at < column.length; at++) {
      out.cell(column, at);
      const written = out.take();
      if (written !== cellJson(column, at)) expect(written).toBe(cellJson(column, at));
    }
  });

  it("are written alike by a writer that is prepared for their column", () => {
    const column = columnOf(type, many(30_000, orNull(make)));
    const [out, rows] = [new JsonBytes(), new JsonRows([{ lead: new Literal(',"é":'), column }])];
    for (let at = 0; at < column.length; at++) rows.write(out, at);
    expect(out.take() === many(column.length, (_, at) => `,"é":${cellJson(column, at)}`).join("")).toBe(true);
  });

  it("keep their values when copied in ranges or gathered", () => {
    const values = many(400, (_, at) => (at % 200 < 100 ? make() : orNull(make)()));
    const column = columnOf(type, values);
    const [builder, expected] = [new ColumnBuilder(type), []];
    for (let round = 0; round < 40; round++) {
      const start = random.below(values.length);
      const end = Math.min(values.length, start + random.pick([0, 1, 2, 70]));
      builder.copyRange(column, start, end);
      expected.push(...values.slice(start, end));
    }
    expect(valuesOf(builder.finish())).toEqual(expected);
    const order = Uint32Array.from([399, ...many(300, () => random.below(values.length))]);
    expect(valuesOf(gather(column, order))).toEqual(Array.from(order, (at) => values[at]));
  });
});

it("strings are decoded and quoted alike in bulk and one by one, however long", () => {
  const texts = [...many(3000, text), "é".repeat(200_000), "x"];
  expect(textsOf(columnOf(STRING, texts))).toEqual(texts);
  const out = new JsonBytes();
  for (const one of texts) {
    out.string(one);
    out.literal(new Literal(one));
  }
  expect(out.take()).toBe(texts.map((one) => JSON.stringify(one) + one).join(""));
});

describe("the sorter", () => {
  const short = () => many(random.below(7), () => random.pick(["\0", "\0", "a", "é"])).join("");
  it.each([
    [
      "merges of spills",
      6000,
      2000,
      () => (random.chance(0.05) ? random.pick(AWKWARD_IDS) : String(random.below(900))),
    ],
    ["ids that differ only in NULs", 6000, 20_000, short],
    [
      "equal ids that fill several blocks of each run",
      150_000,
      1_500_000,
      () => random.pick(["a", "b", "b", "b", "c"]),
    ],
  ])("is stable through %s, and can be read twice", async (_, count, budget, id) => {
    const spill = new TempSpill();
    const space = new SortSpace(spill, budget);
    const sorter = space.sorter([NUMBER]);
    const added = many(count, (_, n) => [id(), n]);
    for (const [id, n] of added) {
      sorter.add(id, [n]);
      await space.relieve();
      if (sorter.bytes > budget) expect.fail(`it holds ${sorter.bytes} bytes`);
    }
    const expected = added.toSorted(([a], [b]) => (a === b ? 0 : byUtf8(a, b))).join("\n");
    for (let pass = 0; pass < 2; pass++) {
      const sorted = [];
      for await (const rows of sorter.sorted())
        sorted.push(...rows.map((row) => [row.id, valueAt(row.columns[0], row.at)]));
      expect(sorted.join("\n")).toBe(expected);
    }
    await spill.close();
  });

  it("holds one large row of each run while it merges them", async () => {
    let reads = 0;
    const spill = { put: async (bytes) => async () => (reads++, bytes) };
    const space = new SortSpace(spill, 1_000_000);
    const sorter = space.sorter([STRING]);
    for (let n = 0; n < 40; n++) {
      sorter.add(String(100 + ((n * 7) % 40)), ["x".repeat(260_000)]);
      await space.relieve();
    }
    let [rows, most] = [0, 0];
    for await (const batch of sorter.sorted()) [most, rows] = [Math.max(most, reads - rows), rows + batch.length];
    expect([rows, most]).toEqual([40, 10]);
  });

  it("keeps its batches small where large rows sort together", async () => {
    const sorter = new SortSpace(new TempSpill()).sorter([STRING]);
    for (let n = 0; n < 20_000; n++)
      sorter.add(n % 200 === 0 ? `big${n}` : `small${n}`, ["x".repeat(n % 200 === 0 ? 50_000 : 1)]);
    const sizes = [];
    for await (const [first] of sorter.sorted()) sizes.push(bytesOf(first.columns[0]));
    expect(Math.max(...sizes)).toBeLessThan(400_000);
  });
});
