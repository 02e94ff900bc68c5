import { gapAt } from "../gap.js";
import { GraphfeedError } from "../errors.js";
import { item } from "../item.js";
import type { Commit, Source } from "../source.js";
import { commitAt } from "./chain.js";

interface Visit {
  readonly commit: Commit;
  /** Steps from each head; infinite where it is not reached. */
  readonly distances: [number, number];
  /** It lies behind a common ancestor. */
  stale: boolean;
}

export function generationOf(commit: Pick<Commit, "generation" | "depth">): number {
  return commit.generation ?? commit.depth;
}

/**
 * The common ancestors of two sets of heads, through either parent, that lie behind no other. The first is the nearest
 * to both, then the one of the greater generation, then the smaller id. The walk goes by falling generation, so it
 * ends where the two met.
 */
export async function mergeBases(
  source: Source,
  ones: readonly Commit[],
  others: readonly Commit[],
): Promise<Commit[]> {
  const open = new Map<string, Visit>();
  const reach = (commit: Commit, distances: readonly [number, number], stale: boolean): void => {
    const visit = open.get(commit.id) ?? { commit, distances: [Infinity, Infinity], stale };
    for (const side of [0, 1] as const) visit.distances[side] = Math.min(visit.distances[side], distances[side]);
    visit.stale ||= stale;
    open.set(commit.id, visit);
  };
  for (const one of ones) reach(one, [0, Infinity], false);
  for (const other of others) reach(other, [Infinity, 0], false);

  const bases: Visit[] = [];
  while ([...open.values()].some(({ stale }) => !stale)) {
    const visit = [...open.values()].reduce((a, b) => (generationOf(b.commit) > generationOf(a.commit) ? b : a));
    const { commit, distances } = visit;
    open.delete(commit.id);
    const common = distances.every(Number.isFinite);
    if (common && !visit.stale) bases.push(visit);
    if (common && open.size === 0) break;
    for (const parent of await parentsOf(source, commit))
      reach(parent, [distances[0] + 1, distances[1] + 1], visit.stale || common);
  }
  const sum = ({ distances }: Visit): number => distances[0] + distances[1];
  const [best] = bases.sort(
    (a, b) =>
      sum(a) - sum(b) || generationOf(b.commit) - generationOf(a.commit) || (a.commit.id < b.commit.id ? -1 : 1),
  );
  if (best === undefined)
    throw new GraphfeedError(
      "conflict",
      `commits ${item(ones, 0).id} and ${item(others, 0).id} have no common ancestor`,
    );
  if (best.commit.gone) throw gapAt(best.commit.id);
  return bases.map(({ commit }) => commit);
}

async function parentsOf(source: Source, commit: Commit): Promise<Commit[]> {
  if (commit.depth === 0) return [];
  const first = await commitAt(source, commit, commit.depth - 1);
  if (commit.mergedParent === undefined) return [first];
  const merged = await source.commit(commit.mergedParent);
  if (merged === undefined) throw gapAt(commit.mergedParent);
  return [first, merged];
}
