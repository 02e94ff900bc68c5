/** The condemned commits as cleanup's log holds them: runs of each branch's slots. */
import type { GraphStore } from "../store/graph-store.js";
import { mayBePacked } from "../store/packer.js";
import type { CleanupRecord } from "../store/records.js";
import type { Lineal, Survey } from "./survey.js";

type Run = [first: number, last: number, since: number];

/**
 * `condemned` gives each commit's time, which is zero once its deletion has begun. A pack may be made from a record as it
 * was before cleanup marked it. So on a branch that is long enough for packs, the log keeps the deleted commits for ever.
 */
export async function condemnedRanges(
  store: GraphStore,
  { commits }: Survey,
  recorded: CleanupRecord["commits"],
  condemned: ReadonlyMap<Lineal, number>,
): Promise<CleanupRecord["commits"]> {
  const lastDeleted = new Map<string, number>();
  for (const [branch, runs] of recorded) {
    const last = runs.findLast(([, , since]) => since === 0)?.[1];
    // It is asked after the survey. If it is short even now, any pack will have the marks that the survey saw.
    if (last !== undefined && mayBePacked((await store.branches.newest(branch))?.number ?? 0))
      lastDeleted.set(branch, last);
  }

  const standing = new Map<string, Lineal[]>([...lastDeleted.keys()].map((branch) => [branch, []]));
  for (const commit of commits.values()) {
    if (commit.standing !== "published" || commit.reclaimed) continue;
    const ofBranch = standing.get(commit.branch) ?? [];
    standing.set(commit.branch, ofBranch);
    ofBranch.push(commit);
  }
  return [...standing].flatMap(([branch, ofBranch]) => {
    const runs = runsOf(ofBranch, condemned, lastDeleted.get(branch) ?? -1);
    return runs.length === 0 ? [] : [[branch, runs] as const];
  });
}

/** Up to `lastDeleted`, a slot that none of the `standing` commits has is one of a deleted commit, or of no commit at all. */
function runsOf(standing: readonly Lineal[], condemned: ReadonlyMap<Lineal, number>, lastDeleted: number): Run[] {
  const runs: Run[] = [];
  const add = (first: number, last: number, since: number | undefined): void => {
    if (since === undefined || last < first) return;
    const previous = runs.at(-1);
    if (previous?.[1] === first - 1 && previous[2] === since) previous[1] = last;
    else runs.push([first, last, since]);
  };
  let next = 0;
  for (const commit of standing.toSorted((a, b) => a.slot - b.slot)) {
    add(next, Math.min(commit.slot - 1, lastDeleted), 0);
    add(commit.slot, commit.slot, condemned.get(commit));
    next = commit.slot + 1;
  }
  add(next, lastDeleted, 0);
  return runs;
}
