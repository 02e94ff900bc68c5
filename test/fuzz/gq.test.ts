import { expect, test } from "vitest";
import { parseStatement } from "../../src/graph/gq/parse-statement.js";
import { newGraph, put } from "../support/graphs.js";
import { seeded, seeds } from "../support/random.js";
import { linesOf, textOf } from "../support/replay.js";
import { sized } from "../support/sample.js";
import { attempt, expectPlace, mutated, Shares, some } from "./inputs.js";

const SCHEMA = `
  node T { k: String @key  n: I32?  s: String?  day: Date?  list: [I64]?  v: Vector(2)?  e: enum(x, y)?  blob: Blob?
           @range(n, -9..9)  @check(s, "^[^!]*$") }
  edge L: T -> T { w: F32?  @key(@src, @dst) }`;
const VALUES = { k: ["a", "b", "c", "d", 'q"', "é"], n: [-1, 0, 1, 2], s: ["", "a", "ab", "b\\"] };
const WORDS = [
  ..."insert update delete set where and or not in is null contains starts_with T L k n s day list v e blob w".split(
    " ",
  ),
  ...'from to @id @src $p $q now() date("2020-02-30") [] [1,2] [null] 1.5 "x" "!" as commit unattached match'.split(
    " ",
  ),
];
const ORDERS = {
  "=": (a, b) => a === b,
  "!=": (a, b) => a !== b,
  "<": (a, b) => a < b,
  "<=": (a, b) => a <= b,
  ">": (a, b) => a > b,
  ">=": (a, b) => a >= b,
};

/** A `where` as text, and as a function of a row to 1, 0, or ½ for unknown. */
function predicate(random, depth = 0) {
  if (depth < 3 && random.chance(0.35)) {
    const parts = some(random, 3, () => predicate(random, depth + 1), 1);
    if (parts.length === 1) return [`not (${parts[0][0]})`, (row) => 1 - parts[0][1](row)];
    const [word, join] = random.pick([
      ["and", Math.min],
      ["or", Math.max],
    ]);
    return [parts.map(([text]) => `(${text})`).join(` ${word} `), (row) => join(...parts.map(([, of]) => of(row)))];
  }
  const field = random.pick(["k", "k", "n", "s"]);
  const name = field === "k" ? random.pick(["k", "@id"]) : field;
  const [wanted, list] = [random.pick(VALUES[field]), random.subset(VALUES[field])];
  const known = (holds) => (row) => (row[field] === undefined ? 0.5 : Number(holds(row[field])));
  const order = random.pick(["=", "=", ...Object.keys(ORDERS)]);
  return random.pick([
    [`${name} ${order} ${JSON.stringify(wanted)}`, known((value) => ORDERS[order](value, wanted))],
    [`${name} in ${JSON.stringify(list)}`, known((value) => list.includes(value))],
    [`${name} is null`, (row) => Number(row[field] === undefined)],
    ["n >= $p", (row) => (row.n === undefined ? 0.5 : Number(row.n >= 1))],
    ['s contains "b"', (row) => (row.s === undefined ? 0.5 : Number(row.s.includes("b")))],
  ]);
}

/** A query, and what it does to a Map of rows. */
function query(random) {
  const values = (fields) => Object.fromEntries(fields.map((field) => [field, random.pick(VALUES[field])]));
  const spell = (row) => Object.entries(row).map(([field, value]) => `${field}: ${JSON.stringify(value)}`);
  const deletes = random.chance(0.2);
  const statement = () => {
    const [where, holds] = predicate(random);
    const matches = (rows) => [...rows.values()].filter((row) => holds(row) === 1);
    if (deletes) return [`delete T where ${where}`, (rows) => matches(rows).forEach(({ k }) => rows.delete(k))];
    const [row, set] = [values(["k", ...random.subset(["n", "s"])]), values([random.pick(["n", "s"])])];
    return random.pick([
      [`insert T { ${spell(row).join(", ")} }`, (rows) => rows.set(row.k, { ...row })],
      [
        `update T set { ${spell(set)} } where ${where}`,
        (rows) => matches(rows).forEach((one) => Object.assign(one, set)),
      ],
    ]);
  };
  const statements = some(random, deletes ? 2 : 6, statement, 1);
  return {
    text: `query q($p: I32, $q: [String]?) {\n${statements.map(([text]) => text).join("\n")}\n}`,
    run: (rows) => statements.forEach(([, run]) => run(rows)),
  };
}

const OTHERS = [
  'query q($p: I32) { insert T { k: "a", day: date("2020-02-29"), list: [1, null], v: [1, 2.5], e: "x", blob: "base64:AA==" } }',
  'query q($p: I32) @description("x") as commit { insert T { k: "b" } insert L { from: "b", to: "b", w: $p } }',
  'query q($p: I32) as unattached branch { delete L where from in ["a"] or w < 0.5 delete T where list contains $p }',
];

const rowsOf = async (graph) =>
  new Map(
    linesOf(await textOf(await graph.export({ type_names: ["T"] })))
      .map((line) => JSON.parse(line))
      .map(({ id, data }) => [id, data]),
  );
const headOf = async (graph) => (await graph.commits({ limit: 1 })).head_commit_id;

test.each(seeds(sized(1, 2)))("a query does what a plain model does (seed %i)", async (seed) => {
  const random = seeded(seed);
  const graph = await newGraph(SCHEMA);
  const rows = new Map();
  for (let round = 0; round < 60; round++) {
    const { text, run } = query(random);
    await graph.mutate({ query: text, params: '{"p":1}' });
    run(rows);
    expect(await rowsOf(graph), text).toEqual(rows);
  }
});

test.each(seeds(sized(1, 2)))(
  "a damaged query runs, or is refused at a place and writes nothing (seed %i)",
  async (seed) => {
    const random = seeded(seed);
    const graph = await newGraph(SCHEMA);
    await put(
      graph,
      VALUES.k.map((k) => ({ type: "T", data: { k } })),
    );
    const shares = new Shares();
    for (let round = 0; round < 600; round++) {
      const whole = random.chance(0.3) ? random.pick(OTHERS) : query(random).text;
      const damagesParams = random.chance(0.1);
      const text = damagesParams ? whole : mutated(random, whole, WORDS);
      const params = damagesParams ? mutated(random, '{"p":1,"q":["a"]}') : '{"p":1}';
      const head = await headOf(graph);
      const { error } = await attempt([text, params], () => graph.mutate({ query: text, params }));
      if (error === undefined) {
        shares.add("accepted");
        continue;
      }
      expect(await headOf(graph), text).toBe(head);
      // The place of a fault in the parameters is the parameter.
      if (/^(params |parameter \w+: |query \w+ (has no|needs the) parameter )/.test(error.message))
        shares.add("parameter");
      else
        shares.add(expectPlace(error, text).column === 1 && text[0] !== "q" ? "refused at once" : "refused further in");
    }
    shares.expectAtLeast({ accepted: 0.05, "refused further in": 0.6 });
  },
);

test.each(seeds(sized(1, 2)))("a damaged statement is answered or refused (seed %i)", async (seed) => {
  const random = seeded(seed);
  const graph = await newGraph(SCHEMA);
  const commit = await put(graph, [{ type: "T", data: { k: "a" } }]);
  await graph.createBranch({ name: "kept" });
  const statements = [
    ...[
      "branch list;",
      'branch create "x/y" from kept',
      `branch create z from commit "${commit}"`,
      'branch delete "x/y"',
    ],
    ...["branch merge kept into main dry run", "branch merge kept as commit", "branch merge-base kept into main"],
    ...[
      `branch diff "${commit}" to main limit 1`,
      'branch diff kept after page "x" limit 2',
      `commit drop "${commit}"`,
    ],
  ];
  const words = [
    ...statements.flatMap((text) => text.split(" ")),
    '""',
    '".."',
    '"a//b"',
    '"\0"',
    `"${"x".repeat(300)}"`,
  ];
  const shares = new Shares();
  for (let round = 0; round < 400; round++) {
    const text = mutated(random, random.pick(statements), words);
    const parsed = await attempt(text, () => parseStatement(text));
    if (parsed.error !== undefined) expectPlace(parsed.error, text);
    for (const route of ["query", "mutate"]) await attempt(text, () => graph[route]({ query: text }));
    shares.add(parsed.error ? "refused further in" : parsed.result ? "parsed" : "no statement");
  }
  shares.expectAtLeast({ parsed: 0.08, "refused further in": 0.4 });
});
