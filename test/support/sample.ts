/** `npm test` runs a sample of each long suite, and `npm run test:full` runs all of it. */
import { seeded } from "./random.js";

export const FULL = process.env.GRAPHFEED_FULL === "1";

const SEED = Number(process.env.GRAPHFEED_SAMPLE ?? 1);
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
