/** Which commits stay readable. */
import type { Lineal, Survey } from "./survey.js";

export interface Retention {
  /** Commits on each live branch. With both limits, a commit goes only when it is past both. */
  readonly keep?: number | undefined;
  readonly olderThanMs?: number | undefined;
}

/** Someone outside the policy who needs a commit, and with `branch` everything after it there. */
export interface Hold {
  readonly holder: string;
  readonly commit: string;
  readonly branch?: string | undefined;
}

export interface Held extends Hold {
  /** How many commits would go without it, leaving other holders aside. */
  readonly commits: number;
}

export function retainedCommits(
  found: Survey,
  policy: Retention,
  holds: readonly Hold[],
): { retained: Set<string>; held: Held[] } {
  const { heads, commits } = found;
  const { keep = 1, olderThanMs } = policy;
  const cutoff = olderThanMs === undefined ? Infinity : (Date.now() - olderThanMs) * 1000;
  const tips = tipsOf(found);
  const retained = new Set([...tips, ...mergeBases(commits, tips)]);
  // A proposal may have been published at any time before the commit that follows it.
  const keepLateHead = (id: string): void => {
    const { drafted = false, parents = [] } = commits.get(id) ?? {};
    for (const kept of [id, ...parents.slice(0, Number(drafted))]) retained.add(kept);
  };
  if (olderThanMs !== undefined) for (const { commit } of heads) keepLateHead(commit);
  for (const { id, time, depth, standing, branch, life, slot, parents } of commits.values()) {
    const head = heads.find((slotted) => slotted.branch === branch);
    const newerThanSurvey = head !== undefined && slot > head.number && life >= head.life;
    // The first commit has no rows, and lets a reader coalesce from the beginning.
    if (standing === "published" && (time >= cutoff || depth === 0 || newerThanSurvey)) retained.add(id);
    // However old the parent is, it was the head until then, and a reader that is hardly behind stands on it.
    if (standing === "published" && time >= cutoff && parents[0] !== undefined) keepLateHead(parents[0]);
  }
  for (const { commit } of heads) {
    const least = (commits.get(commit)?.depth ?? 0) - keep + 1;
    for (const id of chainDownTo(commits, commit, least)) retained.add(id);
  }

  const needs = holds.map((hold) => {
    const head = heads.find(({ branch }) => branch === hold.branch)?.commit;
    const chain = head === undefined ? [] : chainDownTo(commits, head, commits.get(hold.commit)?.depth ?? Infinity);
    return {
      hold,
      extra: [...new Set([hold.commit, ...chain])].filter(
        (id) => !retained.has(id) && commits.get(id)?.reclaimed === false,
      ),
    };
  });
  for (const id of needs.flatMap(({ extra }) => extra)) retained.add(id);
  return { retained, held: needs.map(({ hold, extra }) => ({ ...hold, commits: extra.length })) };
}

/** The commits that must stay whole, condemned or not, because a commit that may still land would need them. */
export function neededByLateCommits(found: Survey): Set<string> {
  const late = [...found.commits.values()].filter(({ mayLand }) => mayLand);
  if (late.length === 0) return new Set();
  const ids = late.map(({ id }) => id);
  return new Set([
    ...ids,
    ...late.flatMap(({ parents }) => parents),
    ...mergeBases(found.commits, [...tipsOf(found), ...ids]),
  ]);
}

/** Heads, the commits that branches are being started at, and live drafts. */
function tipsOf({ heads, notices, commits }: Survey): string[] {
  return [
    ...[...heads, ...notices.values()].map(({ commit }) => commit),
    ...[...commits.values()].flatMap(({ id, standing }) => (standing === "draft" ? id : [])),
  ];
}

function chainDownTo(commits: Survey["commits"], tip: string, depth: number): string[] {
  const chain: string[] = [];
  for (
    let commit = commits.get(tip);
    commit !== undefined && commit.depth >= depth;
    commit = commits.get(commit.parents[0] ?? "")
  )
    chain.push(commit.id);
  return chain;
}

/**
 * Every base of every pair of tips, in one walk. A base is reached from both tips and none of its children is, so it is
 * among the commits that more tips reach than reach any one child.
 */
function mergeBases(commits: Survey["commits"], tips: readonly string[]): string[] {
  const reached = new Map<string, { all: bigint; children: bigint[] }>();
  const reach = (id: string, by: bigint): void => {
    const { all = 0n, children = [] } = reached.get(id) ?? {};
    reached.set(id, { all: all | by, children: [...children, by] });
  };
  let marks = 0n;
  for (const id of tips) reach(id, 1n << marks++);
  const bases: string[] = [];
  const newestFirst = (a: Lineal, b: Lineal): number => b.generation - a.generation;
  for (const { id, parents } of [...commits.values()].sort(newestFirst)) {
    const visit = reached.get(id);
    if (visit === undefined) continue;
    reached.delete(id);
    const isBase = !visit.children.includes(visit.all);
    if (isBase) bases.push(id);
    // Where two tips have several bases, a merge also reads the bases of those.
    const all = isBase ? visit.all | (1n << marks++) : visit.all;
    for (const parent of parents) reach(parent, all);
  }
  return bases;
}
