import { expect, test } from "vitest";
import { Catalog, identify } from "../../src/graph/schema/catalog.js";
import { SCALARS } from "../../src/graph/schema/definition.js";
import { readSchema } from "../../src/graph/schema/parse-schema.js";
import { Pattern } from "../../src/graph/schema/pattern.js";
import { planSchema } from "../../src/graph/schema/plan.js";
import { spellType } from "../../src/graph/schema/spell-type.js";
import { seeded, seeds } from "../support/random.js";
import { sized } from "../support/sample.js";
import { attempt, expectPlace, mutated, Shares, some } from "./inputs.js";

const NAMES = ["a", "b", "id", "node", "enum", "src", "type", "constructor", "toString", "x_1"];
const TYPES = [...SCALARS, "String", "String", "[I64]", "[String]", "Vector(3)", "enum(1-2, a, b)"];
const WORDS = [
  ...NAMES,
  ...TYPES,
  ..."node edge interface implements N0 I @key @unique @index @range @check @card @src @dst @embed @rename_from".split(
    " ",
  ),
];

/** Patterns that mean the same to JavaScript's own engine, on ASCII text without line ends. */
function pattern(random, depth = 0) {
  const atom = () =>
    depth < 2 && random.chance(0.25)
      ? `(${random.pick(["", "?:"])}${pattern(random, depth + 1)})`
      : random.pick([
          "a",
          "b",
          "1",
          ".",
          "\\d",
          "\\w",
          "\\W",
          "\\s",
          "\\.",
          "[ab]",
          "[^a]",
          "[a-c1]",
          "[^\\d ]",
          "\\x61",
        ]);
  const part = () =>
    random.chance(0.12)
      ? random.pick(["^", "$", "\\b", "\\B"])
      : atom() + random.pick(["", "", "", "*", "+", "?", "*?", "{2}", "{0,2}", "{1,}"]);
  return some(random, 2, () => some(random, 3, part).join(""), 1).join("|");
}

/** A valid schema, and the types that it declares. */
function schema(random) {
  const gap = () => random.pick([" ", " ", "\n", "\r\n", " /* é😀 */ ", " // }\n"]);
  const note = () => random.pick(["", "", ' @description("a \\"b\\"\\n")', " @owner(ops, paged=true, n=-1.5)"]);
  const declared = {};
  const body = (name, kind, inherited = []) => {
    const properties = random.subset(NAMES).map((property) => [property, random.pick(TYPES) + random.pick(["", "?"])]);
    declared[name] = [...inherited, ...properties];
    const plain = properties.filter(([, type]) => !/Blob|\[|Vector/.test(type));
    const key = random.subset(plain.filter(([, type]) => !type.endsWith("?"))).map(([property]) => property);
    const rules = [
      ...(key.length > 0 ? [`@key(${[...(kind === "edge" ? ["@src", "@dst"] : []), ...key].join(", ")})`] : []),
      ...random.subset(plain).map(([property]) => `@${random.pick(["unique", "index"])}(${property})`),
      ...random.subset(kind === "node" ? properties : []).flatMap(([property, type]) => {
        if (/^\[?[IUF]\d/.test(type)) return `@range(${property}, ${random.pick(["0..9", "..1.5", "-3.."])})`;
        return type.startsWith("String") ? `@check(${property}, ${JSON.stringify(pattern(random))})` : [];
      }),
    ];
    return `{${[...properties.map(([property, type]) => `${property}: ${type}${note()}`), ...rules].join(gap())}}`;
  };
  const node = (index) => {
    const inherited = random.chance(0.3) ? [["shared", "Date?"]] : [];
    return `node N${index}${note()} ${inherited.length > 0 ? "implements I" : ""} ${body(`N${index}`, "node", inherited)}`;
  };
  const nodes = some(random, 3, node, 1);
  const card = () => random.pick(["", " @card(0..1)", " @card(1..)"]);
  const edges = some(
    random,
    2,
    (i) => `edge E${i}: N0 -> N${random.below(nodes.length)}${card()} ${body(`E${i}`, "edge")}`,
  );
  return { text: [...edges, "interface I { shared: Date? }", ...nodes].join(gap()), declared };
}

test.each(seeds(sized(1, 2)))(
  "a schema is read as declared, and a damaged one is usable or refused at a place (seed %i)",
  async (seed) => {
    const random = seeded(seed);
    const shares = new Shares();
    for (let round = 0; round < 60; round++) {
      const { text, declared } = schema(random);
      const original = await readSchema(text);
      const read = original.types.map(({ name, properties }) => [name, properties.map((p) => [p.name, spellType(p)])]);
      expect(Object.fromEntries(read), text).toEqual(declared);

      for (let variant = 0; variant < 12; variant++) {
        const damaged = mutated(random, text, WORDS);
        const { result, error } = await attempt(damaged, () => readSchema(damaged));
        if (error !== undefined) {
          const { line, column } = expectPlace(error, damaged);
          shares.add(line === 1 && column === 1 ? "refused at once" : "refused further in");
          continue;
        }
        shares.add("accepted");
        const planned = planSchema(identify("g", text, original), "g", damaged, result, "soft").schema;
        const { stored } = new Catalog("c", JSON.parse(JSON.stringify(planned)));
        const again = planSchema(stored, "g", damaged, result, "soft").steps;
        expect(again, damaged).toEqual([]);
      }
    }
    shares.expectAtLeast({ accepted: 0.08, "refused further in": 0.6 });
  },
);

test.each(seeds(sized(1, 2)))(
  "a pattern matches what JavaScript's engine matches, and a damaged one runs or is refused (seed %i)",
  async (seed) => {
    const random = seeded(seed);
    const shares = new Shares();
    const words = [
      "(?i)",
      "(?<n>",
      "(?-s:",
      "\\p{Lu}",
      "\\P",
      "[:alpha:]",
      "{1000}",
      "{,",
      "\\x{",
      "&&",
      "\\z",
      "|",
      "^",
    ];
    for (let round = 0; round < 200; round++) {
      const text = pattern(random);
      const values = some(random, 4, () => some(random, 6, () => random.pick([..."aab1 .c_"])).join(""), 1);
      const expected = values.findIndex((value) => !new RegExp(text).test(value));
      expect((await new Pattern(text).firstMismatch(values))?.index ?? -1, `${text} on ${values}`).toBe(expected);

      const damaged = mutated(random, text, words).slice(0, 400);
      const { error } = await attempt(damaged, () => new Pattern(damaged).firstMismatch(values));
      if (error !== undefined) expect(error.message).toMatch(/^the pattern .* is refused: /s);
      shares.add(error === undefined ? "accepted" : "refused");
    }
    shares.expectAtLeast({ accepted: 0.3, refused: 0.1 });
  },
);
