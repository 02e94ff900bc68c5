import { expect, test } from "vitest";
import { JsonSyntaxError, readJson, writeJson } from "../../feed/values/json-reader.js";
import { newGraph, put } from "../support/graphs.js";
import { seeded, seeds } from "../support/random.js";
import { textOf } from "../support/replay.js";
import { sized } from "../support/sample.js";
import { attempt, expectPlace, mutated, Shares, some } from "./inputs.js";

const STRINGS = ['""', '"a"', '"é😀"', '"\\ud83d\\ude00"', '"\\u0000\\n\\/"', '"a\\\\"', '"__proto__"', '"\u2028\x7f"'];
const NUMBERS = ["0", "-0", "7", "-1.50", "1e3", "1E-2", "0.1e+1", "9007199254740993", "5e-324"];

function jsonText(random, depth = 0) {
  const gap = () => random.pick(["", "", " ", "\t", "\r\n"]);
  const inner = () => gap() + jsonText(random, depth + 1) + gap();
  const form = depth > 3 ? 0 : random.below(depth === 0 ? 2 : 4) + (depth === 0 ? 2 : 0);
  if (form < 2) return random.pick([...STRINGS, ...NUMBERS, "true", "false", "null"]);
  if (form === 2) return `[${some(random, 3, inner)}]`;
  return `{${random.subset(STRINGS.slice(random.below(8))).map((key) => `${key}${gap()}:${inner()}`)}}`;
}

/** What JSON.parse takes, and the reader refuses on purpose. */
const STRICTER = /is repeated|half of a surrogate pair|nested more than/;

test.each(seeds(sized(1, 2)))("the JSON reader takes what JSON.parse takes, and reads the same (seed %i)", (seed) => {
  const random = seeded(seed);
  const shares = new Shares();
  const outcome = (read) => {
    try {
      return { value: read() };
    } catch (error) {
      return { error };
    }
  };
  for (let round = 0; round < 3000; round++) {
    const whole = jsonText(random);
    const text = round % 4 === 0 ? whole : mutated(random, whole, [...STRINGS, ...NUMBERS]);
    const [ours, theirs] = [outcome(() => writeJson(readJson(text))), outcome(() => JSON.parse(text))];
    if (ours.error === undefined) expect(theirs, text).toStrictEqual({ value: JSON.parse(ours.value) });
    else {
      expect(ours.error, text).toBeInstanceOf(JsonSyntaxError);
      expect(ours.error.offset, text).toBeLessThanOrEqual(text.length);
      // A key may be repeated by another spelling, which the grammar above has.
      if (theirs.error === undefined)
        expect(ours.error.message, text).toMatch(text === whole ? /is repeated/ : STRICTER);
    }
    shares.add(
      ours.error === undefined ? "accepted" : ours.error.offset > 0 ? "refused further in" : "refused at once",
    );
  }
  shares.expectAtLeast({ accepted: 0.25, "refused further in": 0.3 });
});

const SCHEMA = `
  node A { k: String @key  s: String?  b: Bool?  i: I32?  u: U64?  f: F32?  d: F64?  day: Date?  at: DateTime?  blob: Blob?
           list: [I64]?  v: Vector(2)?  e: enum(x, y)?  c: String?  @range(i, ..7)  @check(c, "^a") }
  node Pair { f: F32  at: DateTime  one: I32? @unique  @key(f, at) }
  edge L: A -> A { w: F64?  @key(@src, @dst) }`;
const VALUES = {
  s: STRINGS,
  b: ["true", "false"],
  i: ["-2147483648", "7", "3.0", "-0"],
  u: ["0", "18446744073709551615"],
  f: [...NUMBERS, "3.4028235e38"],
  d: [...NUMBERS, "1.7976931348623157e308"],
  day: ['"2024-02-29"', '"0000-01-01"', "-100000000", "100000000"],
  at: ['"2024-02-29T23:59:59.999+05:30"', '"1969-12-31"', "-1", "8640000000000000"],
  blob: ['"base64:"', '"base64:AP8="'],
  list: ["[]", "[null,-9223372036854775808]"],
  v: ["[0.1,-0]"],
  e: ['"x"', '"y"'],
  c: ['"a"', '"ab"'],
};
const WORDS = [
  ...Object.values(VALUES).flat(),
  ...'"type" "edge" "id" "op" "delete" "data" "from" "A" "l" "k"'.split(" "),
];

function file(random) {
  const value = (name) => `"${name}":${random.chance(0.1) ? "null" : random.pick(VALUES[name])}`;
  // Lines of one shape reach the reader that goes straight from their bytes.
  const shape = random.subset(Object.keys(VALUES));
  const keys = some(random, 8, (index) => `"k${index}"`, 1);
  const nodes = keys.map((k) => `{"type":"A","data":{${[`"k":${k}`, ...shape.map(value)]}}}`);
  const others = random.subset([
    `{"edge":"L","from":${random.pick(keys)},"to":${random.pick(keys)},"data":{"w":${random.pick(NUMBERS)}}}`,
    `{"type":"Pair","data":{"f":${random.pick(VALUES.f)},"at":${random.pick(VALUES.at)}}}`,
    `{"type":"A","id":"k9","op":"delete"}`,
    "",
  ]);
  return [...nodes, ...others].join(random.pick(["\n", "\n", "\r\n", "\r"]));
}

/** Still JSON, so that it is the value's own reader that has to decide. */
function withOtherValue(random, text) {
  const { 0: value, index } = random.pick([...text.matchAll(/(?<=":)("[^"]*"|\[.*?\]|[^,{}]+)/g)]);
  const digit = value.replace(/\d/g, (old) => (random.chance(0.2) ? `${random.below(10)}` : old));
  return text.slice(0, index) + random.pick([digit, digit, random.pick(WORDS)]) + text.slice(index + value.length);
}

test.each(seeds(sized(1, 2)))(
  "a damaged file is refused at a line and changes nothing, or loads and exports to what reloads the same (seed %i)",
  async (seed) => {
    const random = seeded(seed);
    const [graph, copy] = [await newGraph(SCHEMA), await newGraph(SCHEMA)];
    const empty = (await copy.commits({})).head_commit_id;
    const headOf = async () => (await graph.commits({ limit: 1 })).head_commit_id;
    await put(graph, [{ type: "A", data: { k: "k9" } }]);
    const shares = new Shares();
    for (let round = 0; round < 250; round++) {
      const whole = file(random);
      const text =
        round % 25 === 0 ? whole : random.chance(0.35) ? withOtherValue(random, whole) : mutated(random, whole, WORDS);
      const bytes = Buffer.from(text);
      const lenient = random.chance(0.2);
      if (!lenient && text !== whole && random.chance(0.05))
        bytes[random.below(bytes.length)] = 0x80 + random.below(0x80);
      const cut = random.below(bytes.length);
      const request = {
        mode: text === whole ? "merge" : random.pick(["merge", "merge", "upsert", "append", "overwrite"]),
      };
      const head = await headOf();
      const { error } = await attempt(text, () =>
        lenient ? graph.loadLenient(text, request) : graph.load([bytes.subarray(0, cut), bytes.subarray(cut)], request),
      );
      if (error !== undefined) {
        expect(text, error.message).not.toBe(whole);
        expect(await headOf(), text).toBe(head);
        // These are about a stored entity, and name that.
        if (error.details.key_conflict || /the overwrite (removes|leaves out)/.test(error.message))
          shares.add("conflict");
        else shares.add(expectPlace(error, text).line > 1 ? "refused further in" : "refused at the first line");
        continue;
      }
      shares.add("accepted");
      const exported = await textOf(await graph.export({}));
      await copy.createBranch({ name: `round-${round}`, from_commit: empty });
      await copy.load([Buffer.from(exported)], { branch: `round-${round}` });
      expect(await textOf(await copy.export({ branch: `round-${round}` })), text).toBe(exported);
    }
    shares.expectAtLeast({ accepted: 0.1, "refused further in": 0.4 });
  },
);
