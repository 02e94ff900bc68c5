/** Arrow's columns straight into a load, against the JSONL that is made of the same file. */
import { expect, it } from "vitest";
import { ArrowWriter } from "../../feed/arrow/writer.js";
import { columnOfValues } from "../../feed/values/column-builder.js";
import { catalogOf, intakeOf } from "../support/intake.js";
import { seeded, seeds } from "../support/random.js";
import { sized } from "../support/sample.js";
import { dataFile } from "./data-files.js";

const SCHEMA = `
  node A { key: String @key  s: String?  i: I32?  u: U32?  l: I64?  ul: U64?  f: F32?  d: F64?  b: Bool?  e: enum(x, y)?
           day: Date?  at: DateTime?  blob: Blob?  v: Vector(2)?  ts: [String]?  ls: [I64]?  r: I32?  @range(r, 0..9) }
  node Pair { n: I32  s: String  @key(n, s) }
  node Free { s: String }
  edge Link: A -> A { d: F64? }`;
const catalog = catalogOf(SCHEMA);

const STRING = { kind: "string" };
const int = (bits, signed = true) => ({ kind: "int", bits, signed });
const float = (bits) => ({ kind: "float", bits });
const time = (unit) => ({ kind: "timestamp", unit, zoned: false });
const list = (of) => ({ kind: "list", of });

/** Each source is an Arrow type, values that any property fed from it can hold, and values that some cannot. */
const TEXTS = [
  [STRING, ["a", "", " b ", "é😀", '"\\\n\0', "\uFEFFx", "NA"], [Buffer.of(0xc3), Buffer.of(0xa9), "x".repeat(70_000)]],
  [int(32), [1, -2], []],
];
const INTEGERS = [
  [int(8), [0, 7], [-128]],
  [int(16, false), [0, 9], [65_535]],
  [int(32), [0, 3], [-1, 2 ** 31 - 1, -(2 ** 31)]],
  [int(32, false), [0, 4], [2 ** 32 - 1, 2 ** 31]],
  [int(64), [0n, 5n], [-1n, 2n ** 31n, -(2n ** 31n), 2n ** 32n, 2n ** 53n + 1n, -(2n ** 53n) - 1n, -(2n ** 63n)]],
  [int(64, false), [0n, 6n], [2n ** 32n + 1n, 2n ** 53n, 2n ** 64n - 1n]],
  [float(64), [1, -0], [0.5, 2 ** 53]],
];
const FLOATS = [
  [float(32), [0.1, -0, 1e-40], [NaN, Infinity, 3.4028234e38]],
  [float(64), [0.1, -0, 5e-324, 1e21], [NaN, -Infinity, 1e39, 3.4028235e38]],
  ...INTEGERS,
];
const listsOf = (sources) => sources.map(([type, good, odd]) => [list(type), [[], good, [null]], [odd]]);
const SOURCES = {
  ...Object.fromEntries(["key", "s", "from", "to", "id"].map((name) => [name, TEXTS])),
  ...Object.fromEntries(["i", "u", "l", "ul", "r", "n"].map((name) => [name, INTEGERS])),
  f: FLOATS,
  d: FLOATS,
  b: [
    [{ kind: "bool" }, [true, false], []],
    [int(8), [0, 1], [2]],
  ],
  e: [[STRING, ["x", " Y", ""], ["z"]]],
  day: [
    [{ kind: "date", bits: 32 }, [0, -5, 100_000_000], [100_000_001]],
    [STRING, ["2020-02-29"], ["2021-02-29"]],
  ],
  at: [
    [time("ms"), [0n, -1n, 8_640_000_000_000_000n], [8_640_000_000_000_001n]],
    [time("us"), [-1000n, 1_700_000_000_123_000n], [-1n, 9_007_199_254_741_000n, 9_007_199_254_741_001n]],
    [time("ns"), [1_700_000_000_123_000_000n], [1n]],
    [time("s"), [5n], []],
  ],
  blob: [[{ kind: "binary" }, [Buffer.of(), Buffer.of(0xff, 0)], []]],
  v: [32, 64].map((bits) => [list(float(bits)), [[0.1, -0]], [[1], [], [1, null], [NaN, 1]]]),
  ts: listsOf(TEXTS),
  ls: listsOf(INTEGERS),
};
/** For each type, the columns that its files always have, and those that some have. */
const COLUMNS = {
  A: [["key"], "s i u l ul f d b e day at blob v ts ls r".split(" ")],
  Pair: [["n", "s"], []],
  Free: [["s"], ["id"]],
  Link: [
    ["from", "to"],
    ["d", "id"],
  ],
};

function arrowOf(fields, batches) {
  const writer = new ArrowWriter("stream", fields);
  return Buffer.concat([...batches.flatMap((columns) => writer.batch(columns)), ...writer.end()]);
}

async function bothWays(bytes, options) {
  const read = (wrap) => intakeOf(catalog, wrap(dataFile(bytes, SCHEMA, options).jsonl()), options.mode === "upsert");
  const typed = await read((input) => input);
  const plain = await read(async function* (input) {
    yield* input;
  });
  expect(typed.refusal).toEqual(plain.refusal);
  return { typed, plain };
}

it.each(seeds(1))("gives the same records, rows and refusals (seed %i)", async (seed) => {
  const random = seeded(seed);
  const seen = { refused: 0, parsed: 0 };
  const rounds = sized(300, 10_000);
  for (let round = 0; round < rounds; round++) {
    const type = random.pick(["A", "A", "A", ...Object.keys(COLUMNS)]);
    const [required, optional] = COLUMNS[type];
    const names = [...required, ...optional.filter(() => random.chance(0.3))];
    const sources = names.map((name) => random.pick(SOURCES[name]));
    const oddChance = random.pick([0, 0.02, 0.1]);
    const batches = [3, 0, 4].map((length) =>
      sources.map(([from, good, odd], index) => {
        const usual = index < required.length || names[index] === "id" ? good : [...good, null];
        const values = Array.from({ length }, () => random.pick(random.chance(oddChance) ? [null, ...odd] : usual));
        const column = columnOfValues(from, values);
        // The place of a null may hold anything.
        const hides = usual !== good && random.chance(0.2);
        return hides
          ? { ...column, valid: Uint8Array.from(values, (value, at) => value !== null && at !== 1) }
          : column;
      }),
    );
    // An id beside the key must agree with it.
    if (type === "A" && random.chance(0.2)) {
      names.push("id");
      sources.push(sources[0]);
      for (const columns of batches)
        columns.push(
          random.chance(0.8)
            ? columns[0]
            : columnOfValues(sources[0][0], Array(columns[0].length).fill(random.pick([null, sources[0][1][0]]))),
        );
    }
    const fields = names.map((name, index) => ({ name, type: sources[index][0] }));
    const options = {
      type,
      mode: random.pick(["merge", "upsert"]),
      ...(random.chance(0.2) && { null: ["NA", "NaN"], truncateTimes: true }),
    };
    const { typed, plain } = await bothWays(arrowOf(fields, batches), options);
    if (plain.refusal !== undefined) {
      seen.refused++;
      continue;
    }
    expect(typed.records, JSON.stringify(fields)).toEqual(plain.records);
    seen.parsed += typed.general;
  }
  expect(seen.parsed).toBe(0);
  expect(seen.refused).toBeGreaterThan(rounds / 10);
  expect(seen.refused).toBeLessThan(rounds / 2);
});

it("keeps the order and the row numbers through sorted runs, and around a row too large to be taken whole", async () => {
  const fields = ["key", "s"].map((name) => ({ name, type: STRING }));
  const batch = (length, large) => [
    columnOfValues(
      STRING,
      Array.from({ length }, (_, at) => `k${(at * 7) % 1000}`),
    ),
    columnOfValues(
      STRING,
      Array.from({ length }, (_, at) => String(at).padEnd(at === large ? 2 << 20 : 1000)),
    ),
  ];
  const { typed, plain } = await bothWays(arrowOf(fields, [batch(5000), batch(900, 800), batch(5000)]), { type: "A" });
  expect(plain.refusal).toBeUndefined();
  expect(JSON.stringify(typed.records) === JSON.stringify(plain.records)).toBe(true);
  expect(typed.general).toBeGreaterThan(0);
});
