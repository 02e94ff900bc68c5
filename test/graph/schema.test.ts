import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { GraphfeedError } from "../../feed/errors.js";
import { parseSchema, readSchema } from "../../src/graph/schema/parse-schema.js";
import { Pattern } from "../../src/graph/schema/pattern.js";

const RAILWAY = String.raw`// Stations and the track between them.
interface Signed { sign: String @key @description("On the \"platform\"") }
node Station @instruction("Prefer the sign") implements Signed {
  state: enum(open, in-progress, 24h)
  platforms: [U32]? /* numbered from one */
  blurb: String? @index
  meaning: Vector(3)? @embed("blurb", model="tiny")
  @range(platforms, 1..40)
  @check(sign, "^[A-Z]{3}\\d?$")
}
edge Track: Station -> Station @card(1..8) @colour(red, width=1.5, dashed=true) {
  gauge: F64
  @key(@src, dst, gauge)
}
edge Twin: Station -> Station
`;

async function refusal(source: string) {
  try {
    await readSchema(source);
  } catch (error) {
    if (error instanceof GraphfeedError) return error;
    throw error;
  }
  throw new Error("the schema was accepted");
}

function lastType(source: string) {
  return parseSchema(source).types.at(-1);
}

describe("a valid schema", () => {
  test("yields every type, property, constraint and annotation", () => {
    const text = { form: "scalar", scalar: "String" };
    const required = { nullable: false, annotations: [] };
    const description = { name: "description", value: 'On the "platform"' };
    const sign = { name: "sign", type: text, nullable: false, annotations: [description] };
    const between = { kind: "edge", from: "Station", to: "Station" };
    expect(parseSchema(RAILWAY)).toStrictEqual({
      interfaces: [{ name: "Signed", properties: [sign] }],
      types: [
        {
          kind: "node",
          name: "Station",
          implements: ["Signed"],
          annotations: [{ name: "instruction", value: "Prefer the sign" }],
          properties: [
            sign,
            { name: "state", type: { form: "enum", members: ["24h", "in-progress", "open"] }, ...required },
            { name: "platforms", type: { form: "list", scalar: "U32" }, nullable: true, annotations: [] },
            { name: "blurb", type: text, nullable: true, annotations: [] },
            {
              name: "meaning",
              type: { form: "vector", size: 3 },
              nullable: true,
              annotations: [{ name: "embed", value: "blurb", options: [["model", "tiny"]] }],
            },
          ],
          constraints: [
            { rule: "key", fields: ["sign"] },
            { rule: "index", fields: ["blurb"] },
            { rule: "range", property: "platforms", min: "1", max: "40" },
            { rule: "check", property: "sign", pattern: "^[A-Z]{3}\\d?$" },
          ],
        },
        {
          ...between,
          name: "Track",
          cardinality: { min: 1, max: 8 },
          annotations: [{ name: "colour", value: "red", options: Object.entries({ width: "1.5", dashed: "true" }) }],
          properties: [{ name: "gauge", type: { form: "scalar", scalar: "F64" }, ...required }],
          constraints: [{ rule: "key", fields: ["@src", "@dst", "gauge"] }],
        },
        { ...between, name: "Twin", cardinality: { min: 0 }, annotations: [], properties: [], constraints: [] },
      ],
    });
  });

  test.each(["\r\n", "\r"])("reads the same with a byte order mark and %j line ends", (end) => {
    expect(parseSchema(`\uFEFF${RAILWAY.replaceAll("\n", end)}`)).toEqual(parseSchema(RAILWAY));
  });

  test("may name properties after keywords and after members of Object", () => {
    const names = ["node", "edge", "interface", "implements", "enum", "type", "id", "from", "constructor", "toString"];
    const node = lastType(`node A { ${names.map((name) => `${name}: Bool @constructor`).join(" ")} }`);
    expect(node.properties.map(({ name }) => name)).toEqual(names);
  });

  test.each([
    ["a type used before its declaration", "edge E: A -> A node A implements I {} interface I {}"],
    ["one name for a node, an edge and an interface", "interface A {} node A implements A {} edge A: A -> A"],
    ["node names that differ by case", "node Ab {} node AB {}"],
    ["an index on a list or a vector", "node A { a: [I32] @index b: Vector(2147483647) @index }"],
    ["an enum, a float and a date in a key", "node A { a: enum(x) b: F32 c: Date @key(a, b, c) }"],
    ["equal bounds spelled differently", "node A { a: F64 @range(a, -0.50..-0.5) }"],
    [
      "an embedding whose source only the node has",
      "interface I { v: Vector(2) @embed(t) } node A implements I { t: String }",
    ],
    ["comment marks inside a string", 'node A @description("/* // ") {}'],
  ])("may have %s", (_, source) => {
    expect(() => parseSchema(source)).not.toThrow();
  });

  test("starts a constraint at a parenthesis, even straight after a property", () => {
    expect(lastType("node A { a: I32 b: I32 @unique (a) @unique(a) }").constraints).toEqual([
      { rule: "unique", fields: ["a"] },
    ]);
  });

  test("reads bare src as a property when the edge declares one", () => {
    expect(lastType("node A {} edge E: A -> A { src: I32 @unique(src, dst, @src) }").constraints).toEqual([
      { rule: "unique", fields: ["src", "@dst", "@src"] },
    ]);
  });

  test("keeps every digit of a bound", () => {
    expect(lastType("node A { a: U64 @range(a, ..18446744073709551615) }").constraints).toStrictEqual([
      { rule: "range", property: "a", max: "18446744073709551615" },
    ]);
  });

  test("keeps an interface's key and annotations when a property is redeclared", () => {
    const node = lastType(`
      interface I { a: enum(x, y) @key @description("old") @tag }
      interface J { a: enum(x, y) @key }
      node A implements I, J { a: enum(y, x) @index @description("new") }`);
    expect(node.constraints.map(({ rule }) => rule)).toEqual(["key", "index"]);
    expect(node.properties).toHaveLength(1);
    expect(node.properties[0].annotations).toEqual([{ name: "tag" }, { name: "description", value: "new" }]);
  });
});

describe("an invalid schema", () => {
  const EDGE = "node A {}\nedge E: A -> A";

  // » marks the line and column that the error has to report.
  test.each([
    ["»", "the schema has no node type"],
    ["»// nothing yet\ninterface I {}", "the schema has no node type"],
    ["»nodeA {}", 'expected "node", "edge" or "interface", found "nodeA"'],
    ["node »a {}", 'expected a type name (capital first letter), found "a"'],
    ["node A»\u00a0{}", 'A: expected "{", found "\u00a0" (U+00A0)'],
    ["node A { a: I32»", 'or "}", found the end of the schema'],
    ["node A { a: I32\n»node B {}", 'A: expected "}" before the next node'],
    ["node A { a: I32», b: I32 }", "A: expected only whitespace between members"],
    ["node A { »Name: I32 }", "A: expected a property name (lower-case first letter)"],
    ["node A { a »I32 }", 'A.a: expected ":" and a type'],
    ["node A { a: »Strings }", "A.a: expected a type (String, Bool,"],
    ["node A {}\n »/* open\n", "this comment is never closed"],
    ["/* /* */ »*/ node A {}", 'found "*"'],
    ['node A @description(»"open\n) {}\\', "A: this string is never closed"],
    ['node A { a: String @check(a, "x»\\d") }', "A: unknown escape"],
    ["node A { a: [»Blob] }", "A.a: a list cannot hold Blob values"],
    ["node A { a: [»[I32]] }", "A.a: expected a scalar type as the list's element"],
    ["node A { a: enum(») }", "A.a: expected an enum member"],
    ["node A { a: enum(x, y, »x) }", 'A.a: the enum lists "x" twice'],
    ["node A { a: Vector(»0) }", "A.a: the size of a vector must be from 1 to 2147483647"],
    ["node A { a: Vector(»2147483648) }", "A.a: the size of a vector must be from 1 to 2147483647"],
    ["node A {}\nnode »A {}", "A: node A is already declared on line 1"],
    ["interface I {}\ninterface »I {}", "I: interface I is already declared on line 1"],
    ["node A {} edge Ab: A -> A\nedge »AB: A -> A", "edge names must differ by more than case"],
    ["node A { a: I32\n»a: I32 }", "A.a: this property is already declared on line 1"],
    ["node A { »__proto__: I32 }", 'A.__proto__: names that start with "_" are reserved'],
    [`${EDGE} { »to: I32 }`, `E.to: "to" is reserved for an edge's endpoint`],
    ["node A {} interface I {} edge E: A -> »I", 'E: there is no node type "I"'],
    ["node A implements »I {}", 'A: there is no interface "I"'],
    ["interface I {} node A implements I, »I {}", "A: interface I is listed twice"],
    ["interface I { a: I32 } node A implements I { »a: I32? }", "A.a: I declares it as I32, so it cannot also be I32?"],
    ["interface I { a: I32 } interface J { a: I64 } node A implements I, »J {}", "A.a: I declares it as I32"],
    ["interface I { a: I32 »@key(a) }", "I: an interface holds only properties"],
    ["interface I { a: I32? »@key } node A implements I {}", "A.a: a key property cannot be nullable"],
    [
      "interface I { a: I32 @key }\nnode A implements I { b: I32 »@key }",
      "A.b: a type has one @key, and there is one on line 1",
    ],
    ["node A { a: I32 @key »@key(a) }", "A: a type has one @key"],
    ["node A { a: I32 @index »@index }", "A.a: @index is given twice"],
    ["node A »@key(a) { a: I32 }", "A: @key belongs inside the type's braces"],
    ["node A { a: I32 @key(a, »a) }", 'A: @key lists "a" twice'],
    ["node A { @key(»constructor) }", "A.constructor: @key names a property that this type does not have"],
    ["node A { a: [I32] »@key }", "A.a: @key cannot cover a list, a vector or a Blob, and this is [I32]"],
    ["node A { a: Vector(2) @unique(»a) }", "A.a: @unique cannot cover a list, a vector or a Blob"],
    ["node A { a: Blob »@index }", "A.a: @index cannot cover a Blob"],
    ["node A { @unique(»@src) }", "A: @src is an edge's endpoint, and a node has none"],
    [`${EDGE} { a: I32 »@key }`, "E.a: an edge's key must contain both endpoints; write @key(@src, @dst, a)"],
    [`${EDGE} { @unique(src, »@src) }`, 'E: @unique lists "@src" twice'],
    [`${EDGE} { @unique(»from) }`, "the endpoints are @src and @dst"],
    [`${EDGE} { a: I32 »@range(a, 1..) }`, "E: @range is allowed only on node types"],
    [`${EDGE} { a: String »@check(a, "x") }`, "E: @check is allowed only on node types"],
    [`${EDGE} »@card(2..1)`, "E: the minimum of @card, 2, is above its maximum, 1"],
    [`${EDGE} @card(»..1)`, "E: expected a whole number as the minimum of @card"],
    [`${EDGE} @card(0..»9007199254740992)`, "E: the maximum of @card must be from 0 to 9007199254740991"],
    ["node A »@card(0..1) {}", "A: @card is written once, straight after an edge's target type"],
    ["node A { a: Date @range(»a, 1..) }", "A.a: @range needs a number or a list of numbers, not Date"],
    ["node A { a: I32 »@range(a, ..) }", "A.a: @range needs at least one bound"],
    ["node A { a: I32 @range(»1..2) }", "A: expected the name of the property that @range applies to"],
    ["node A { a: F64 @range(a, »1e3..) }", "A: expected bounds in plain decimals"],
    ["node A { a: F64 »@range(a, -0.25..-0.5) }", "A.a: the minimum of @range, -0.25, is above its maximum, -0.5"],
    ["node A { a: I64 »@range(a, 9007199254740993..9007199254740992) }", "is above its maximum"],
    ['node A { a: [String] @check(»a, "x") }', "A.a: @check needs a String, not [String]"],
    ['node A { a: String @check(a, »"(?=x)") }', 'A.a: the pattern "(?=x)" is refused: look-around'],
    ['node A { a: String »@embed("a") }', "A.a: @embed needs a Vector property, not String"],
    ['node A { v: Vector(2) @embed(»"t") }', 'A.v: @embed names "t", which is not a property of this type'],
    ['node A { t: I32 v: Vector(2) @embed(»"t") }', 'A.v: @embed needs a String source, but "t" is I32'],
    ['node A { t: String v: Vector(2) @embed("t", »size=2) }', 'A.v: @embed has no option "size"'],
    [`${EDGE} { t: String v: Vector(2) »@embed("t") }`, "E.v: @embed is allowed only on a node property"],
    ['node A { a: I32 »@instruction("x") }', "A.a: @instruction is allowed only on a type"],
    ["node A »@rename_from {}", 'A: expected @rename_from("previous name")'],
    ['node A @description("x") »@description("y") {}', "A: @description is given twice"],
    ["node A @tag(x, a=1, »a=2) {}", 'A: @tag sets "a" twice'],
  ])("%j is refused at the mark: %s", async (marked, cause) => {
    const before = marked.slice(0, marked.indexOf("»")).split("\n");
    const [line, column] = [before.length, before.at(-1).length + 1];
    const error = await refusal(marked.replace("»", ""));
    expect(error.message).toContain(cause);
    expect(error.message).toMatch(new RegExp(`^line ${line}, column ${column}: `));
    expect(error).toMatchObject({ code: "bad_request", details: { input_error: { line, column } } });
  });

  test.each(["\n", "\r\n", "\r"])("has its columns counted in characters and its lines ended by %j", async (end) => {
    expect((await refusal(`\uFEFFnode A { // note${end}/* 🚂é */ a: Text }`)).details).toStrictEqual({
      input_error: { line: 2, column: 13, type_name: "A", property: "a" },
    });
  });

  test("never fails without a position, however it was damaged", () => {
    const pieces = [
      ...'{}()[]:,?@"\\=-.\r\0🚂\ud800',
      "",
      "..",
      "/*",
      "//",
      "@key",
      "@src",
      "node ",
      "Blob",
      "9".repeat(30),
    ];
    const edit = fc.tuple(fc.nat(RAILWAY.length), fc.nat(8), fc.constantFrom(...pieces));
    const property = fc.property(fc.array(edit, { minLength: 1, maxLength: 3 }), (edits) => {
      const source = edits.reduce(
        (text, [at, cut, piece]) => text.slice(0, at) + piece + text.slice(at + cut),
        RAILWAY,
      );
      try {
        parseSchema(source);
      } catch (error) {
        expect(error).toMatchObject({ name: "GraphfeedError", code: "bad_request" });
        const { line, column } = error.details.input_error;
        expect(error.message).toMatch(new RegExp(`^line ${line}, column ${column}: `));
        expect(column).toBeLessThanOrEqual([...source.split(/\r\n|\r|\n/)[line - 1]].length + 1);
      }
    });
    fc.assert(property, { seed: 7, numRuns: 2000 });
  });
});

describe("a @check pattern", () => {
  test.each([
    ["b+", "abbc", "ac"],
    ["^a$", "a", "a\n"],
    ["^.$", "🚂", "\n"],
    ["^\\d+$", "4٤", "4²"],
    ["^\\w+$", "naïve_語", "a-b"],
    ["\\W", "a-b", "é"],
    ["^\\s$", "\u2003", "\u200b"],
    ["^[^\\W_]+$", "é7", "é_"],
    ["^[\\S-]$", "-", "\u00a0"],
    ["^[]a-c[:digit:]]+$", "]b7", "٤"],
    ["^\\u00e9\\U0001F682\\x{41}\\/$", "é🚂A/", "e"],
    ["(?iu)^(?<word>é)(?-i:x)$", "Éx", "ÉX"],
    ["^a{ 02 }{2}$", "aaaa", "aa"],
    ["^\\p{Greek}\\PL$", "λ1", "λλ"],
  ])("%s matches %j and not %j", async (pattern, matching, other) => {
    expect(await new Pattern(pattern).firstMismatch([matching, other])).toMatchObject({ index: 1 });
  });

  test.each([
    ["(?<!a)b", "look-around"],
    ["(a)\\1", "back-references"],
    ["[a-z&&[^x]]", "class operations"],
    ["[a-z--x]", "class operations"],
    ["[a[bc]]", "nested classes"],
    ["[\\w-.]", "a range needs one character at each end"],
    ["[z-a]", "runs backwards"],
    ["[a", "never closed"],
    ["(a", "never closed"],
    ["a)", "closes no group"],
    ["*a", "nothing to repeat"],
    ["a{,3}", "must start a count"],
    ["a{1001}", "may not exceed 1000"],
    ["(a{100}){100}", "multiplied when nested"],
    ["\\<a", "one-sided word boundaries"],
    ["\\Qa\\E", "\\Q is not a valid escape"],
    ["\\p{Nowhere}", "\\p{Nowhere} is not a known class"],
    ["\\x{d800}", "not a Unicode character"],
    ["(?x)a b", "flags in (?x) are not supported"],
    ["(?-u)\\w", "flags in (?-u) are not supported"],
  ])("%s is refused: %s", async (pattern, cause) => {
    await expect(readSchema(`node A { a: String @check(a, ${JSON.stringify(pattern)}) }`)).rejects.toThrow(cause);
  });

  test("is refused when it nests too deep for the stack", () => {
    expect(() => new Pattern("(".repeat(100_000))).toThrow("nest more than 250 deep");
  });

  test("finishes on input that stalls a backtracking engine", async () => {
    expect(await new Pattern("^(a+)+$").firstMismatch([`${"a".repeat(50_000)}!`])).toMatchObject({ index: 0 });
  });
});
