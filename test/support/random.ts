/** A seeded generator (mulberry32), so that a failing run can be repeated. */
export function seeded(seed: number) {
  let state = seed >>> 0;
  const next = () => {
    state = (state + 0x6d2b79f5) >>> 0;
    let t = Math.imul(state ^ (state >>> 15), state | 1);
    t ^= t + Math.imul(t ^ (t >>> 7), t | 61);
    return ((t ^ (t >>> 14)) >>> 0) / 2 ** 32;
  };
  const below = (count: number) => Math.floor(next() * count);
  return {
    below,
    chance: (probability: number) => next() < probability,
    pick: <T>(choices: readonly T[]) => choices[below(choices.length)],
    subset: <T>(choices: readonly T[]) => choices.filter(() => next() < 0.5),
  };
}

/** Seeds 1 to `count`, or to GRAPHFEED_SEEDS, or just the one in GRAPHFEED_SEED. */
export function seeds(count: number) {
  const only = process.env.GRAPHFEED_SEED;
  return only
    ? [Number(only)]
    : Array.from({ length: Number(process.env.GRAPHFEED_SEEDS ?? count) }, (_, index) => index + 1);
}

export function byUtf8(a: string, b: string) {
  return Buffer.compare(Buffer.from(a), Buffer.from(b));
}

/** Ids that break a filter, an order or a token when handled carelessly. */
export const AWKWARD_IDS = [
  "",
  " ",
  "～",
  "😀",
  "a'b",
  "a''b",
  "a\\",
  "a\\'b",
  '"',
  "`",
  "%",
  "\uFEFFa",
  "a\u0000b",
  "line\nbreak",
  "__proto__",
  "constructor",
  "x".repeat(10_000),
  `${"x".repeat(10_000)}y`,
  "\u0001".repeat(2000),
  `${"é".repeat(319)}😀😀`,
];
