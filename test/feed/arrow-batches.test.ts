import { describe, expect, it } from "vitest";
import { ArrowWriter } from "../../feed/arrow/writer.js";
import { cutAtWholeBatches, gatherRows } from "../../feed/changes/gather-rows.js";
import { columnOfValues } from "../../feed/values/column-builder.js";
import { valueAt } from "../../feed/values/column.js";
import { NUMBER, STRING } from "../../feed/values/value-type.js";
import { repeatedTexts, textColumn } from "../../feed/values/whole-columns.js";
import { AWKWARD_IDS, seeded } from "../support/random.js";

const random = seeded(7);
const many = (count, make) => Array.from({ length: count }, make);
const orNull = (make) => () => (random.chance(0.3) ? null : make());
const text = () => random.pick(["", "a", "four", ...AWKWARD_IDS]);
const valuesOf = (column) => many(column.length, (_, at) => valueAt(column, at));

const flat = (type, make, form?) => ({ type, form, column: (rows) => columnOfValues(type, many(rows, orNull(make))) });
const FLAT = [
  flat({ kind: "null" }, () => null),
  flat({ kind: "bool" }, () => random.chance(0.5)),
  flat({ kind: "int", bits: 16, signed: true }, () => random.below(99)),
  flat(STRING, text),
  flat(STRING, text, { name: "c", nullable: true, large: true }),
  flat({ kind: "binary" }, () => Buffer.from("abc"), { name: "c", nullable: true, bytes: 3 }),
  flat({ kind: "list", of: STRING }, () => many(random.below(3), orNull(text))),
  flat({ kind: "list", of: NUMBER, size: 2 }, () => [1, random.below(9)]),
];
function struct(members) {
  const type = { kind: "struct", fields: members.map(({ type }, index) => ({ name: `m${index}`, type })) };
  const column = (rows) => ({
    ...columnOfValues(
      type,
      many(rows, () => null),
    ),
    valid: Uint8Array.from(many(rows, () => random.below(2))),
    children: members.map((member) => member.column(rows)),
  });
  return { type, column };
}

describe("an Arrow writer that reuses the headers of an earlier one", () => {
  it.each(["stream", "file"] as const)("gives the bytes that flechette gives for a %s", (format) => {
    for (let round = 0; round < 60; round++) {
      const some = () => many(1 + random.below(3), () => random.pick(FLAT));
      const kinds = random.chance(0.5) ? some() : [...some(), struct(some())];
      const fields = kinds.map(({ type, form }, index) => ({ name: `c${index}`, type, form }));
      for (let use = 0; use < 5; use++) {
        const rows = random.pick([0, 1, 8, 9, 50]);
        const [columns, metadata] = [kinds.map(({ column }) => column(rows)), { key: random.pick(["a", "b", "long"]) }];
        const bytesFor = (list) => {
          const writer = new ArrowWriter(format, list, metadata);
          return Buffer.concat([...writer.batch(columns), ...writer.end()]).toString("hex");
        };
        expect(bytesFor(fields)).toBe(bytesFor([...fields]));
      }
    }
  });
});

it("columns that are made in one step hold their texts", () => {
  for (const texts of [[], ["", "ab", "c"], many(50, text)]) expect(valuesOf(textColumn(texts))).toEqual(texts);
  expect(valuesOf(repeatedTexts(["é", undefined, "", "ab"], [2, 1, 1, 2]))).toEqual(["é", "é", null, "", "ab", "ab"]);
});

it("a row that is left out of a whole batch leaves none of its bytes behind", () => {
  const fields = [STRING, NUMBER].map((type, index) => ({ type, index }));
  const stored = [columnOfValues(STRING, ["a", "secret", "c"]), columnOfValues(NUMBER, [1, 2, 3])];
  for (const valid of [undefined, Uint8Array.of(1, 0, 1)]) {
    const columns = stored.map((column) => ({ ...column, valid }));
    const [texts, numbers] = gatherRows([{ id: "a", columns, at: 0 }, undefined, { id: "c", columns, at: 2 }], fields);
    expect([valuesOf(texts), valuesOf(numbers)]).toEqual([
      ["a", null, "c"],
      [1, null, 3],
    ]);
    expect([texts.data.toString(), numbers.data.readDoubleLE(8)]).toEqual(["ac", 0]);
  }
});

it("a list is cut around each large batch that it has whole, and nowhere else", () => {
  const batchOf = (bytes) => {
    const columns = [
      columnOfValues(
        STRING,
        many(4, () => "x".repeat(bytes)),
      ),
    ];
    return many(4, (_, at) => ({ id: "", columns, at }));
  };
  const [small, large] = [batchOf(10), batchOf(100_000)];
  const rows = [...small, ...large, ...large, ...large.slice(0, 3), ...small, ...large, ...large.toReversed()];
  const parts = [...cutAtWholeBatches(rows, (row) => row)];
  expect(parts.map(({ length }) => length)).toEqual([4, 4, 4, 7, 4, 4]);
  expect(parts.flat().every((row, at) => row === rows[at])).toBe(true);
  expect(gatherRows(parts[1], [{ index: 0, type: STRING }])[0]).toBe(large[0].columns[0]);
});
