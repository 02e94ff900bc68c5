import type { Commit, Source } from "../source.js";

export function isFirstParentEdge(parent: Commit, child: Commit): boolean {
  return child.parent === parent.id;
}

/** A commit as a token names it. */
export interface ChainPoint {
  readonly id: string;
  readonly depth: number;
}

/**
 * The named commit if it lies on `tip`'s first-parent chain, at the cost of one look-up by depth. One that is gone
 * cannot be told from another, and nothing can be read from it, so it is taken at its word.
 */
export async function findOnChain(source: Source, tip: Commit, point: ChainPoint): Promise<Commit | undefined> {
  if (point.depth > tip.depth) return undefined;
  const found = await commitAt(source, tip, point.depth);
  if (found.gone) return { ...found, id: point.id };
  return found.id === point.id ? found : undefined;
}

export async function commitAt(source: Source, tip: Commit, depth: number): Promise<Commit> {
  return depth === tip.depth ? tip : source.ancestor(tip, depth);
}

/** The depths on `tip`'s chain that are not gone, from `first` on in either direction. */
export async function* retainedDepths(
  source: Source,
  tip: Commit,
  first: number,
  step: 1 | -1,
): AsyncGenerator<number> {
  const listed = await source.retained?.(tip);
  if (listed === undefined) for (let depth = first; depth >= 0 && depth <= tip.depth; depth += step) yield depth;
  else if (step === 1) yield* listed.filter((depth) => depth >= first);
  else yield* listed.filter((depth) => depth <= first).reverse();
}
