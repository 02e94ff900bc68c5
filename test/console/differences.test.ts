import { expect, it } from "vitest";
import { countCharacters, differingSpans } from "../../src/console/parts/differences.js";
import { seeded, seeds } from "../support/random.js";

const FAMILY = "👨‍👩‍👧";
const marked = (text, other) => differingSpans(text, other).map(([start, end]) => text.slice(start, end));

it("marks whole words, numbers and characters", () => {
  expect(marked("one quick brown fox ran off", "one quack brown fox ran on")).toEqual(["quick", "off"]);
  expect(marked("[1.25,-3.125,700]", "[1.25,-3.126,700,8]")).toEqual(["-3.125", ""]);
  expect(marked(`a ${FAMILY} b`, "a 👨‍👩‍👦 b")).toEqual([FAMILY]);
  expect([countCharacters(FAMILY.repeat(3)), countCharacters("abc", 2)]).toEqual([3, 2]);
});

it.each(seeds(3))("leaves unmarked only what the other text has too, in the same order, with seed %i", (seed) => {
  const { below, pick } = seeded(seed);
  const pieces = ["a", "bb", " ", " ", ",", "0.5", "😀", "😁", FAMILY, "e\u0301"];
  for (let round = 0; round < 200; round++) {
    const words = Array.from({ length: below(40) }, () => pick(pieces));
    const edited = words.flatMap((word) => (below(8) > 0 ? word : pick([[], pick(pieces), [word, pick(pieces)]])));
    const [text, other] = [words.join(""), edited.join("")];
    const spans = differingSpans(text, other);
    expect(spans.length > 0).toBe(text !== other);
    let [at, found] = [0, 0];
    for (const [start, end] of [...spans, [text.length, text.length]]) {
      expect([start >= at, text.slice(start, end).isWellFormed()]).toEqual([true, true]);
      found = other.indexOf(text.slice(at, start), found);
      expect(found, JSON.stringify([text, other])).toBeGreaterThanOrEqual(0);
      [at, found] = [end, found + start - at];
    }
  }
});
