/** `npm test` runs a sample of each long suite, and `npm run test:full` runs all of it. */
import { it } from "vitest";
import { seeded } from "./random.js";

export const FULL = process.env.GRAPHFEED_FULL === "1";

export const SEED = Number(process.env.GRAPHFEED_SAMPLE ?? 1);
if (!Number.isInteger(SEED)) throw new Error("GRAPHFEED_SAMPLE must be an integer");

export function sized<T>(quick: T, full: T): T {
  return FULL ? full : quick;
}

/**
 * `count` members of the list in their own order, or all of them in a full run. The choice depends only on
 * GRAPHFEED_SAMPLE and the arguments, so a run can be repeated. Lists of one length need different labels to get
 * different choices.
 */
export function sample<T>(list: readonly T[], count: number, label = ""): T[] {
  if (FULL) return [...list];
  const random = seeded(Buffer.from(label).reduce((seed, byte) => Math.imul(seed, 31) + byte, SEED));
  let wanted = count;
  return list.filter((_, index) => {
    const chosen = random.below(list.length - index) < wanted;
    if (chosen) wanted--;
    return chosen;
  });
}

/** A sample that has a member of every kind, for each of the ways to tell kinds apart. */
export function sampleOfEach<T>(list: readonly T[], ...ways: ((member: T) => unknown)[]): T[] {
  const chosen = new Set<T>();
  for (const kindOf of ways) {
    for (const kind of new Set(list.map(kindOf))) {
      const members = list.filter((member) => kindOf(member) === kind);
      if (!members.some((member) => chosen.has(member))) chosen.add(sample(members, 1, String(kind))[0]);
    }
  }
  return list.filter((member) => FULL || chosen.has(member));
}

/** Steps from 1 to `last` at which to kill a process: an early one, which every run reaches, one in twelve, and the last. */
export function sampleOfSteps(last: number): number[] {
  const steps = Array.from({ length: last }, (_, index) => index + 1);
  return sampleOfEach(steps, (step) => (step === last ? "last" : step <= 4 ? "early" : Math.ceil(step / 12)));
}

/**
 * Returns an `it` for slow tests. A quick run has one in every `count` of the tests that are declared with it, and shows
 * the others as skipped. GRAPHFEED_SAMPLE says which: 1 begins with the first test, 2 with the second, and so on.
 *
 * `turn` begins that many tests later. A suite that is repeated for `count` variants passes the variant's index, so that
 * each test runs in exactly one variant.
 */
export function oneTestIn(count: number, turn = 0) {
  let declared = 0;
  const next = () => it.runIf(FULL || (++declared - SEED - turn) % count === 0);
  const each =
    (cases: readonly unknown[]) =>
    (name: string, ...rest) => {
      for (const one of cases) next().each([one])(name, ...rest);
    };
  return Object.assign((name: string, ...rest) => next()(name, ...rest), { each });
}
