/** Lines that are read straight from their bytes, against the general reader alone. */
import { afterEach, expect, it, vi } from "vitest";
import { LineShapes } from "../../src/graph/write/jsonl/line-shapes.js";
import { catalogOf, intakeOf } from "../support/intake.js";
import { seeded, seeds } from "../support/random.js";

const SCHEMA = `
  node A { key: String @key  s: String?  i: I32?  u: U32?  f: F32?  d: F64  l: I64?  b: Bool?  e: enum(x, y)?
           t: Date?  v: Vector(2)?  ts: [String]?  r: I32?  c: String?  @range(r, 0..9)  @check(c, "^a") }
  node Pair { n: I32  s: String  @key(n, s) }
  node Free { s: String? }
  node Own { id: String @key }
  edge Link: A -> A { d: F64? }
  edge Keyed: A -> A { @key(@src, @dst) }`;
const catalog = catalogOf(SCHEMA);

const STRINGS = ['"a"', '"ab, }c]"', '""', '"aé😀"', '"a\\"\\\\"', '"\\u0061"', '"a\x7f"'];
const FLOATS = "0 -0 -0.0 1.5 0.1 -12.625 1e3 1E-2 123456789012345 0.30000000000000004 9007199254740993 16777217".split(
  " ",
);
const GOOD = {
  ...Object.fromEntries(["key", "s", "id", "from", "to"].map((name) => [name, STRINGS])),
  ...Object.fromEntries(["i", "n"].map((name) => [name, ["0", "-0", "7", "-2147483648", "2147483647", "3.0"]])),
  u: ["0", "4294967295", "-0"],
  f: FLOATS,
  d: FLOATS,
  l: ["1", "-9223372036854775808"],
  b: ["true", "false"],
  e: ['"x"', '"y"'],
  t: ['"2020-02-29"', "5"],
  v: ["[1,2]", "[ 0.5, -1e2 ]"],
  ts: ["[]", '["a]",null,"\\"]"]'],
  r: ["0", "9"],
  c: ['"a"', '"ab"'],
};
const ODD = [
  ...'null nul nullx true 01 -01 - 1. .5 1.2.3 1e 1e999 +1 2147483648 -2147483649 4294967296 -1 10 1.5 "b" " "\\" "\\x" "\\ud83d"'.split(
    " ",
  ),
  ...[
    '"a\tb"',
    '"a\nb"',
    '"a\\\nb"',
    "",
    " 1",
    "1 ",
    "[1]",
    "[1,\n2]",
    "[[1],2]",
    "{}",
    '1,"d":2',
    `"${"x".repeat(65_537)}"`,
  ],
];
/** `$name` stands for a value. One that is named twice is the same both times. */
const SHAPES = [
  '{"type":"A","data":{"key":$key,"s":$s,"i":$i,"u":$u,"f":$f,"d":$d}}',
  '{"type":"A","data":{"key":$key,"s":$s,"d":$d,"l":$l,"b":$b,"e":$e,"t":$t,"v":$v,"ts":$ts,"r":$r,"c":$c}}',
  '{"type":"A","id":$key,"data":{"d":$d,"key":$key}}',
  ' { "data": { "key": $key, "d": $d }, "type": "A" } ',
  '{"type":"A","id":$id,"op":"delete"}',
  '{"type":"A","op":"delete","data":{"key":$key}}',
  '{"type":"Pair","data":{"n":$n,"s":$s}}',
  '{"type":"Free","data":{"s":$s}}',
  '{"type":"Free","id":$id,"data":null}',
  '{"type":"Free","data":{"id":$id,"s":$s}}',
  '{"type":"Own","data":{"id":$id}}',
  '{"edge":"link","from":$from,"to":$to,"data":{"d":$d}}',
  '{"edge":"Link","id":$id,"from":$from,"to":$to}',
  '{"edge":"Keyed","from":$from,"to":$to}',
];
const PARTIAL_SHAPES = ['{"type":"A","id":$id,"data":{"s":$s}}', '{"type":"Pair","id":$id,"data":{"n":$n}}'];

async function outcome(chunks, partial) {
  const { general, ...result } = await intakeOf(catalog, chunks, partial);
  return { result, general };
}

afterEach(() => vi.restoreAllMocks());

it.each(seeds(2))("give the same records, lines and refusals (seed %i)", async (seed) => {
  const random = seeded(seed);
  const seen = { lines: 0, general: 0, refused: 0 };
  for (let round = 0; round < 600; round++) {
    const partial = random.chance(0.3);
    const shapes = [0, 1].map(() => random.pick(partial ? [...SHAPES, ...PARTIAL_SHAPES] : SHAPES));
    const ending = random.pick(["\n", "\r\n", "\r"]);
    const lines = Array.from({ length: 30 }, (_, line) => {
      const chosen = new Map();
      const text = random.pick(shapes).replace(/\$(\w+)/g, (_, name) => {
        chosen.set(name, chosen.get(name) ?? random.pick(GOOD[name]));
        return line > 25 && random.chance(0.15) ? random.pick(random.chance(0.3) ? ["null"] : ODD) : chosen.get(name);
      });
      if (line > 25 && random.chance(0.03)) return random.pick([`${text}x`, text + text, text.slice(0, -1)]);
      return random.chance(0.03) ? random.pick(["", `\uFEFF${text}`]) : text;
    });
    const bytes = Buffer.from(lines.join(ending) + random.pick(["", ending]));
    const cut = random.below(bytes.length);

    const quick = await outcome([bytes.subarray(0, cut), bytes.subarray(cut)], partial);
    const learning = vi.spyOn(LineShapes.prototype, "mayLearn").mockReturnValue(false);
    const plain = await outcome([Buffer.from(lines.join("\n"))], partial);
    learning.mockRestore();
    expect(quick.result, bytes.toString().slice(0, 5000)).toEqual(plain.result);
    seen.lines += plain.general;
    seen.general += quick.general;
    seen.refused += Number(quick.result.refusal !== undefined);
  }
  expect(seen.general / seen.lines).toBeLessThan(0.35);
  expect(seen.refused).toBeGreaterThan(200);
  expect(seen.refused).toBeLessThan(500);
});
