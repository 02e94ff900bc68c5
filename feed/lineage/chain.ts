import type { Commit, Source } from "../source.js";

export function isFirstParentEdge(parent: Commit, child: Commit): boolean {
  return child.parent === parent.id;
}

/** A commit as a token names it. */
export interface ChainPoint {
  readonly id: string;
  readonly depth: number;
}

/** The named commit if it lies on `tip`'s first-parent chain, at the cost of one look-up by depth. */
export async function findOnChain(source: Source, tip: Commit, point: ChainPoint): Promise<Commit | undefined> {
  if (point.depth > tip.depth) return undefined;
  const found = await commitAt(source, tip, point.depth);
  return found.id === point.id ? found : undefined;
}

export async function commitAt(source: Source, tip: Commit, depth: number): Promise<Commit> {
  return depth === tip.depth ? tip : source.ancestor(tip, depth);
}
