/**
 * One pass of cleanup. Age alone protects nothing, since a merge or a new branch can adopt old files. So a pass
 * condemns what nothing needs, and deletes only what an earlier pass, at least a grace period ago, condemned too.
 */
import { promotionPins } from "../promote/promote.js";
import { Frames } from "../store/frame.js";
import type { GraphStore } from "../store/graph-store.js";
import type { CleanupRecord, CondemnedRecord } from "../store/records.js";
import { itemOf, Needs, recordItems } from "./needs.js";
import { type Held, type Hold, retainedCommits, type Retention } from "./retention.js";
import { inParallel, type Lineal, type Survey, survey } from "./survey.js";

export const GARBAGE = ["history", "deleted_branches", "expired_proposals", "abandoned"] as const;
type Garbage = (typeof GARBAGE)[number];

export const DEFAULT_GRACE_MS = 3_600_000;
/** A draft is dead once its mark is gone, so that goes first, and its verdict last. */
const ORDER = ["drafts/", "commits/", "payload/", "folds/", ""];

export interface CleanupRequest extends Retention {
  readonly graceMs?: number | undefined;
  /** Without it, nothing is written. */
  readonly confirm?: boolean | undefined;
  /** It is asked after the survey, so that it cannot be behind it. */
  readonly holds?: (() => Promise<readonly Hold[]>) | undefined;
}

export interface Cleaned {
  readonly found: Record<Garbage, { commits: number; bytes: number }>;
  /** By this pass, or without `confirm` by the next. */
  readonly bytes_removed: number;
  /** What waits for a later pass. */
  readonly bytes_condemned: number;
  readonly holds: readonly Held[];
  readonly datasets: readonly { type_key: string; bytes_removed: number; old_versions_removed: number; error: null }[];
}

interface Origin {
  readonly commit: Lineal;
  readonly typeKey?: string;
}

export async function cleanup(store: GraphStore, request: CleanupRequest): Promise<Cleaned> {
  const { graceMs = DEFAULT_GRACE_MS, confirm = false } = request;
  const lists = new Frames<CondemnedRecord>(store.objects, "a list of condemned files");
  let entry = await store.cleanups.newest();
  // Announced first, so that a writer which publishes during the survey knows this grace period.
  if (confirm) entry = await store.cleanups.append(entry, graceMs, entry.record.commits);
  const began = Date.now();
  const lastList = Math.max(0, ...(await store.objects.list("condemned")).map(Number).filter(Number.isInteger));
  const itemsSince = new Map((await lists.read(`condemned/${lastList}`))?.header.items);
  const isDue = (since: number | undefined): boolean => since !== undefined && began - since >= graceMs;

  const [origins, lineage, drafted] = [new Map<string, Origin>(), new Set<string>(), new Map<string, string[]>()];
  const states = new Map<string, string[]>();
  const found = await survey(store, (commit, lineal) => {
    const own = recordItems(commit);
    if (lineal.standing === "published") for (const item of own.slice(0, 2)) lineage.add(item);
    else drafted.set(commit.id, own);
    for (const item of [...own, `payload/${commit.id}`]) origins.set(item, { commit: lineal });
    for (const { type: key, segment, layout } of commit.record.changes) {
      const { kind, name } = commit.catalog.type(key);
      const origin = { commit: lineal, typeKey: `${kind}:${name}` };
      states.set(commit.id, [...(states.get(commit.id) ?? []), origin.typeKey]);
      origins.set(`folds/${commit.id}-${key}`, origin);
      for (const ref of [segment, ...layout])
        if ("dataset" in ref && (lineal.standing === "published" || !origins.has(itemOf(ref))))
          origins.set(itemOf(ref), origin);
    }
  });
  const { retained, held } = retainedCommits(found, request, (await request.holds?.()) ?? []);
  const all = [...found.commits.values()];
  const isLost = (commit: Lineal): boolean =>
    commit.reclaimed || (commit.standing === "published" && store.cleanups.condemnedAt(commit) === 0);
  const kept = all.filter((commit) => retained.has(commit.id) && !isLost(commit));
  const going = all.filter((commit) => !commit.reclaimed && (!retained.has(commit.id) || isLost(commit)));
  const sinceOf = (commit: Lineal): number | undefined =>
    commit.standing === "published" ? store.cleanups.condemnedAt(commit) : itemsSince.get(`commits/${commit.id}`);
  const doomed = new Set(going.filter((commit) => isDue(sinceOf(commit))));

  const needs = new Needs(store);
  const need = async (commits: readonly Lineal[]): Promise<void> => {
    await needs.addAll(commits.map(({ id }) => id));
    for (const item of commits.flatMap(({ id }) => drafted.get(id) ?? [])) needs.items.add(item);
  };
  await need(kept);
  for (const pin of await promotionPins(
    store,
    found.heads.map(({ branch }) => branch),
  ))
    await needs.addPin(pin);
  const garbage = [...sizesOf(found)].filter(([item]) => !needs.items.has(item) && !lineage.has(item));
  // A write in flight may have started from any commit that is not past its grace period.
  await need(going.filter((commit) => !doomed.has(commit)));
  const removing = new Set(
    garbage.map(([item]) => item).filter((item) => isDue(itemsSince.get(item)) && !needs.items.has(item)),
  );
  await store.seam("captured");

  if (confirm) {
    const now = Date.now();
    const published = going.filter(({ standing }) => standing === "published");
    const ranges = rangesOf(published.map((commit) => [commit, doomed.has(commit) ? 0 : (sinceOf(commit) ?? now)]));
    await store.seam("publishing");
    const { number } = await store.cleanups.append(entry, graceMs, ranges);
    await store.seam("published");
    const listed = Date.now();
    await lists.create(`condemned/${number}`, {
      items: garbage.map(([item]) => [item, itemsSince.get(item) ?? listed]),
    });
    await inParallel(
      published.filter((commit) => doomed.has(commit)),
      ({ id }) => store.commits.reclaim(id, removing.has(`payload/${id}`)),
    );
    await remove(store, removing);
    for (const { key } of found.objects) if (/^condemned\/\d+$/.test(key)) await store.objects.remove(key);
  }

  const kindOf = (commit: Lineal | undefined): Garbage => {
    if (commit === undefined || commit.standing === "abandoned") return "abandoned";
    if (commit.standing !== "published") return "expired_proposals";
    return found.heads.some(({ branch, life }) => branch === commit.branch && life === commit.life)
      ? "history"
      : "deleted_branches";
  };
  const tally = { history: none(), deleted_branches: none(), expired_proposals: none(), abandoned: none() };
  const datasets = new Map<string, Cleaned["datasets"][number]>();
  const ofType = (type_key: string): Cleaned["datasets"][number] => {
    const counts = datasets.get(type_key) ?? { type_key, bytes_removed: 0, old_versions_removed: 0, error: null };
    datasets.set(type_key, counts);
    return counts;
  };
  for (const { commit } of found.heads)
    for (const { type } of (await store.commits.require(commit)).pins) ofType(`${type.kind}:${type.name}`);
  for (const commit of going) tally[kindOf(commit)].commits++;
  for (const { id } of doomed) for (const typeKey of states.get(id) ?? []) ofType(typeKey).old_versions_removed++;
  let [bytes_removed, bytes_condemned] = [0, 0];
  for (const [item, bytes] of garbage) {
    const { commit, typeKey = states.get(commit?.id ?? "")?.[0] } = origins.get(item) ?? {};
    tally[kindOf(commit)].bytes += bytes;
    if (!removing.has(item)) bytes_condemned += bytes;
    else bytes_removed += bytes;
    if (removing.has(item) && typeKey !== undefined) ofType(typeKey).bytes_removed += bytes;
  }
  return { found: tally, bytes_removed, bytes_condemned, holds: held, datasets: [...datasets.values()] };
}

function none(): { commits: number; bytes: number } {
  return { commits: 0, bytes: 0 };
}

/** Every item that cleanup may remove. */
function sizesOf({ objects, commits }: Survey): Map<string, number> {
  const sizes = new Map<string, number>();
  for (const { key, bytes } of objects) {
    const dataset = /^(data\/\w+)\.(lance\/.*|windows)$/s.exec(key)?.[1];
    const item = dataset ?? (/^(commits|drafts|folds|schemas|verdicts)\/|\/\.[^/]*\.tmp$/.test(key) ? key : undefined);
    if (item !== undefined) sizes.set(item, (sizes.get(item) ?? 0) + bytes);
  }
  for (const { id, standing, payloadBytes } of commits.values())
    if (standing === "published" && payloadBytes > 0) sizes.set(`payload/${id}`, payloadBytes);
  return sizes;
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
