/**
 * One pass of cleanup. Age alone protects nothing, since a merge or a new branch can adopt old files. So a pass
 * condemns what nothing needs, and deletes only what an earlier pass, at least a grace period ago, condemned too.
 */
import { isNoSpace } from "../../../connectors/objects/no-space.js";
import { inParallel } from "../../../feed/in-parallel.js";
import { branchFolder } from "../store/branch-log.js";
import type { GraphStore } from "../store/graph-store.js";
import type { Slot } from "../store/records.js";
import { type Plan, type PlanRequest, planPass } from "./cleanup-plan.js";
import { type Cleaned, report } from "./cleanup-report.js";
import { CondemnedList } from "./condemned-list.js";
import { condemnedRanges } from "./condemned-ranges.js";
import { retainedCommits } from "./retention.js";
import { commitIdsIn, type Lineal, openNotices, type Survey } from "./survey.js";

export const DEFAULT_GRACE_MS = 3_600_000;
const PAYLOAD = "payload/";
/** A draft is dead once its mark is gone, so that goes first, and its verdict last. */
const ORDER = ["drafts/", "commits/", "folds/", ""];

export interface CleanupRequest extends PlanRequest {
  readonly graceMs?: number | undefined;
  /** Without it, nothing is written. */
  readonly confirm?: boolean | undefined;
}

export async function cleanup(store: GraphStore, request: CleanupRequest): Promise<Cleaned> {
  const { graceMs = DEFAULT_GRACE_MS, confirm = false } = request;
  const list = new CondemnedList(store.objects);
  if (!confirm) return report(store, await preview(store, request, list, () => graceMs));
  try {
    return await report(store, await pass(store, request, list, graceMs));
  } catch (error) {
    if (!isNoSpace(error)) throw error;
    return report(store, await passOnFullDisk(store, request, list, graceMs));
  }
}

/** `graceOf` is given the grace period of the last pass. */
async function preview(
  store: GraphStore,
  request: PlanRequest,
  list: CondemnedList,
  graceOf: (lastMs: number) => number,
): Promise<Plan> {
  const { record } = await store.cleanups.newest();
  const dueMs = Date.now() - graceOf(record.graces.at(-1)?.[1] ?? Infinity);
  return planPass(store, request, await list.read(), dueMs);
}

async function pass(store: GraphStore, request: PlanRequest, list: CondemnedList, graceMs: number): Promise<Plan> {
  let entry = await store.cleanups.newest();
  const began = Date.now();
  // Announced first, so that a writer whose record or notice the survey misses knows this grace period.
  entry = await store.cleanups.append(entry, graceMs, entry.record.commits);
  const itemsSince = await list.read();
  const plan = await planPass(store, request, itemsSince, began - graceMs);
  const { found, going, doomed, garbage, removing } = plan;
  await store.seam("captured");

  await store.seam("publishing");
  let condemned = going.filter(({ standing }) => standing === "published");
  // A branch can start at a commit until the record that condemns it stands, so new ones are looked for after that too.
  for (let recorded = false; ; recorded = true) {
    const spared = await neededByNewBranches(store, found);
    const rest = condemned.filter((commit) => doomed.has(commit) || !spared.has(commit.id));
    if (recorded && rest.length === condemned.length) break;
    condemned = rest;
    const now = Date.now();
    const since = new Map(rest.map((one) => [one, doomed.has(one) ? 0 : (store.cleanups.condemnedAt(one) ?? now)]));
    const ranges = await condemnedRanges(store, found, entry.record.commits, since);
    entry = await store.cleanups.append(entry, graceMs, ranges);
  }
  await store.seam("published");

  // What frees room comes before what needs some.
  await removeFiles(store, plan);
  const dropsPayload = (id: string): boolean => removing.has(PAYLOAD + id);
  const emptied = [...found.commits.values()].filter(({ id }) => dropsPayload(id));
  const packed = await reclaimLoose(store, emptied, true);
  const listed = Date.now();
  await list.write(
    entry.number,
    garbage.map(([item]) => [item, itemsSince.get(item) ?? listed]),
  );
  const unmarked = condemned.filter((commit) => doomed.has(commit) && !dropsPayload(commit.id));
  await store.packer.reclaim([...packed, ...(await reclaimLoose(store, unmarked, false))], dropsPayload);
  await closeNotices(store, plan);
  await list.removeThoseIn(found.objects);
  await repack(store, found);
  return plan;
}

/** A pass must store two small records before it deletes anything. This makes room for them. */
async function passOnFullDisk(
  store: GraphStore,
  request: PlanRequest,
  list: CondemnedList,
  graceMs: number,
): Promise<Plan> {
  const plan = await preview(store, request, list, () => graceMs);
  // The list is in memory by now. If the pass fails, losing it would only cost those items their place that still wait.
  if ([...(await list.read()).values()].every((since) => since <= Date.now() - graceMs)) {
    await list.removeThoseIn(plan.found.objects);
    try {
      await pass(store, request, list, graceMs);
      return plan;
    } catch (error) {
      if (!isNoSpace(error)) throw error;
    }
  }
  // Writers know only the grace period of the last pass that could be recorded.
  await removeFiles(store, await preview(store, request, list, (lastMs) => Math.max(graceMs, lastMs)));
  await pass(store, request, list, graceMs);
  return plan;
}

/** A branch that was made during the survey would lose nothing, but would answer with gaps until the next pass. */
async function neededByNewBranches(store: GraphStore, found: Survey): Promise<Set<string>> {
  const notices = await openNotices(store);
  const starts: Slot[] = [];
  for (const { branch, life } of await store.branches.live())
    if (!found.heads.some((head) => head.branch === branch && head.life === life))
      starts.push(await store.branches.requireSlot(branch, life));
  if (starts.length + notices.size === 0) return new Set();
  return retainedCommits({ ...found, notices, heads: [...starts, ...found.heads] }, {}, []).retained;
}

/** Removes the items that take no write to remove. */
async function removeFiles(store: GraphStore, { removing, found }: Plan): Promise<void> {
  const files = [...removing].filter((item) => !item.startsWith(PAYLOAD) && !found.notices.has(item));
  for (const stage of ORDER) {
    const staged = files.filter((item) => ORDER.find((prefix) => item.startsWith(prefix)) === stage);
    await inParallel(staged, async (item) => {
      if (/^data\/\w+$/.test(item)) await store.segments.remove(item.slice("data/".length));
      else await store.objects.remove(item);
      await store.seam("chunk");
    });
  }
}

/**
 * Marks the records that have files of their own, and returns the other commits, which are in packs. Each record is
 * replaced by a copy, and a disk that is nearly full may have room for only one at a time.
 */
async function reclaimLoose(store: GraphStore, commits: readonly Lineal[], dropsPayload: boolean): Promise<Lineal[]> {
  const packed = new Set(commits.filter(({ branch, slot }) => slot < store.packs.end(branchFolder(branch))));
  const loose = commits.filter((commit) => !packed.has(commit));
  const reclaim = async (commit: Lineal): Promise<void> => {
    if (!(await store.commits.reclaim(commit.id, dropsPayload))) packed.add(commit);
  };
  try {
    await inParallel(loose, reclaim);
  } catch (error) {
    if (!isNoSpace(error)) throw error;
    for (const commit of loose) await reclaim(commit);
  }
  return [...packed];
}

/** Packs that have shrunk can now be merged. That needs room, and can wait for a later pass. */
async function repack({ packer }: GraphStore, { objects, commits }: Survey): Promise<void> {
  await packer.tidy(commitIdsIn(objects).flatMap((id) => commits.get(id) ?? []));
  await packer.packAll().catch((error: unknown) => {
    if (!isNoSpace(error)) throw error;
  });
}

/** Nobody else may ever take the slot of a branch that a killed writer was about to start, so cleanup takes it. */
async function closeNotices(store: GraphStore, { removing, found }: Plan): Promise<void> {
  for (const [key, notice] of found.notices) {
    if (!removing.has(key)) continue;
    await store.branches.claim({ ...notice, event: "deleted" });
    await store.objects.remove(key);
  }
}
