/**
 * One pass of cleanup. Age alone protects nothing, since a merge or a new branch can adopt old files. So a pass
 * condemns what nothing needs, and deletes only what an earlier pass, at least a grace period ago, condemned too.
 */
import { Frames } from "../store/frame.js";
import type { GraphStore } from "../store/graph-store.js";
import type { CleanupRecord, CondemnedRecord, Slot } from "../store/records.js";
import { type PlanRequest, planPass } from "./cleanup-plan.js";
import { type Cleaned, report } from "./cleanup-report.js";
import { inParallel } from "./in-parallel.js";
import { retainedCommits } from "./retention.js";
import type { Lineal, Survey } from "./survey.js";

export const DEFAULT_GRACE_MS = 3_600_000;
/** A draft is dead once its mark is gone, so that goes first, and its verdict last. */
const ORDER = ["drafts/", "commits/", "payload/", "folds/", ""];

export interface CleanupRequest extends PlanRequest {
  readonly graceMs?: number | undefined;
  /** Without it, nothing is written. */
  readonly confirm?: boolean | undefined;
}

export async function cleanup(store: GraphStore, request: CleanupRequest): Promise<Cleaned> {
  const { graceMs = DEFAULT_GRACE_MS, confirm = false } = request;
  const lists = new Frames<CondemnedRecord>(store.objects, "a list of condemned files");
  let entry = await store.cleanups.newest();
  const began = Date.now();
  // Announced first, so that a writer which publishes during the survey knows this grace period.
  if (confirm) entry = await store.cleanups.append(entry, graceMs, entry.record.commits);
  const lastList = Math.max(0, ...(await store.objects.list("condemned")).map(Number).filter(Number.isInteger));
  const itemsSince = new Map((await lists.read(`condemned/${lastList}`))?.header.items);
  const plan = await planPass(store, request, itemsSince, began - graceMs);
  const { found, going, doomed, garbage, removing } = plan;
  await store.seam("captured");
  if (!confirm) return report(store, plan);

  await store.seam("publishing");
  const spared = await neededByNewBranches(store, found);
  const published = going.filter(
    (commit) => commit.standing === "published" && (doomed.has(commit) || !spared.has(commit.id)),
  );
  const now = Date.now();
  const ranges = rangesOf(
    published.map((commit) => [commit, doomed.has(commit) ? 0 : (store.cleanups.condemnedAt(commit) ?? now)]),
  );
  const { number } = await store.cleanups.append(entry, graceMs, ranges);
  await store.seam("published");
  const listed = Date.now();
  await lists.create(`condemned/${number}`, { items: garbage.map(([item]) => [item, itemsSince.get(item) ?? listed]) });
  await inParallel(
    published.filter((commit) => doomed.has(commit)),
    ({ id }) => store.commits.reclaim(id, removing.has(`payload/${id}`)),
  );
  await remove(store, removing);
  for (const { key } of found.objects) if (/^condemned\/\d+$/.test(key)) await store.objects.remove(key);
  return report(store, plan);
}

/** A branch that was made during the survey would lose nothing, but would answer with gaps until the next pass. */
async function neededByNewBranches(store: GraphStore, found: Survey): Promise<Set<string>> {
  const starts: Slot[] = [];
  for (const { branch, life } of await store.branches.live())
    if (!found.heads.some((head) => head.branch === branch && head.life === life))
      starts.push(await store.branches.requireSlot(branch, life));
  if (starts.length === 0) return new Set();
  return retainedCommits({ ...found, heads: [...starts, ...found.heads] }, {}, []).retained;
}

function rangesOf(condemned: readonly (readonly [Lineal, number])[]): CleanupRecord["commits"] {
  const branches = new Map<string, [number, number, number][]>();
  for (const [{ branch, slot }, since] of condemned.toSorted(([a], [b]) => a.slot - b.slot)) {
    const ranges = branches.get(branch) ?? [];
    branches.set(branch, ranges);
    const last = ranges.at(-1);
    if (last?.[1] === slot - 1 && last[2] === since) last[1] = slot;
    else ranges.push([slot, slot, since]);
  }
  return [...branches];
}

async function remove(store: GraphStore, items: ReadonlySet<string>): Promise<void> {
  for (const stage of ORDER) {
    const staged = [...items].filter((item) => ORDER.find((prefix) => item.startsWith(prefix)) === stage);
    await inParallel(staged, async (item) => {
      if (stage === "payload/") await store.commits.reclaim(item.slice(stage.length), true);
      else if (/^data\/\w+$/.test(item)) await store.segments.remove(item.slice("data/".length));
      else await store.objects.remove(item);
      await store.seam("chunk");
    });
  }
}
