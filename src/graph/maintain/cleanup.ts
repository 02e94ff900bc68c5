/**
 * One pass of cleanup. Age alone protects nothing, since a merge or a new branch can adopt old files. So a pass
 * condemns what nothing needs, and deletes only what an earlier pass, at least a grace period ago, condemned too.
 */
import { promotionPins } from "../promote/promote.js";
import type { GraphCommit } from "../store/commit-log.js";
import { Frames } from "../store/frame.js";
import type { GraphStore } from "../store/graph-store.js";
import type { CleanupRecord, CondemnedRecord, Slot } from "../store/records.js";
import { itemOf, Needs, recordItems } from "./needs.js";
import { type Held, type Hold, retainedCommits, type Retention } from "./retention.js";
import { inParallel, type Lineal, type Survey, survey } from "./survey.js";

export const GARBAGE = ["history", "deleted_branches", "expired_proposals", "abandoned"] as const;
type Garbage = (typeof GARBAGE)[number];

export const DEFAULT_GRACE_MS = 3_600_000;
/** A draft is dead once its mark is gone, so that goes first, and its verdict last. */
const ORDER = ["drafts/", "commits/", "payload/", "folds/", ""];
/** Only names that graphfeed gives: after `init --force`, `data/` or `schemas/` may hold a user's own files. */
const ID = "[0-9A-HJKMNP-TV-Z]{26}";
const DATASET_FILE = new RegExp(`^(data/${ID})\\.(lance/.*|windows)$`, "s");
const OWN_FILE = new RegExp(`^((commits|schemas|verdicts|drafts/[^/]+/\\d+)/${ID}|folds/${ID}-[^/]+)$`);
const HALF_WRITTEN = /\/\.[^/]*\.[\da-f-]{36}\.tmp$/;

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

/** What the commits say of the items, gathered while they are read. */
class Ledger {
  /** The records and schemas of published commits, which are never removed. */
  readonly lineage = new Set<string>();
  /** What each of the others wrote or names. */
  readonly unpublished = new Map<string, string[]>();
  readonly origins = new Map<string, Origin>();
  /** The types that each commit changed. */
  readonly changed = new Map<string, string[]>();

  add(commit: GraphCommit, lineal: Lineal): void {
    const { id, record, catalog } = commit;
    const items = recordItems(commit);
    if (lineal.standing === "published") for (const item of items.slice(0, 2)) this.lineage.add(item);
    else this.unpublished.set(id, [...items, ...record.changes.map(({ segment }) => itemOf(segment))]);
    for (const item of [...items, `payload/${id}`]) this.claim(item, { commit: lineal });
    for (const { type: key, segment, layout } of record.changes) {
      const { kind, name } = catalog.type(key);
      const origin = { commit: lineal, typeKey: `${kind}:${name}` };
      this.changed.set(id, [...(this.changed.get(id) ?? []), origin.typeKey]);
      this.claim(`folds/${id}-${key}`, origin);
      for (const ref of [segment, ...layout]) if ("dataset" in ref) this.claim(itemOf(ref), origin);
    }
  }

  /** An item counts toward the first commit that names it, and toward a published one before any other. */
  private claim(item: string, origin: Origin): void {
    const rank = ({ commit }: Origin): number => (commit.standing === "published" ? commit.time : Infinity);
    const known = this.origins.get(item);
    if (known === undefined || rank(origin) < rank(known)) this.origins.set(item, origin);
  }
}

interface Plan {
  readonly found: Survey;
  readonly ledger: Ledger;
  readonly held: readonly Held[];
  /** The commits that are not retained, and those of them whose grace period is over. */
  readonly going: readonly Lineal[];
  readonly doomed: ReadonlySet<Lineal>;
  /** The items that no retained commit needs, with their sizes, and those of them that this pass removes. */
  readonly garbage: readonly (readonly [item: string, bytes: number])[];
  readonly removing: ReadonlySet<string>;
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

/** What was condemned at `dueMs` or before has had its grace period. */
async function planPass(
  store: GraphStore,
  request: CleanupRequest,
  itemsSince: ReadonlyMap<string, number>,
  dueMs: number,
): Promise<Plan> {
  const ledger = new Ledger();
  const found = await survey(store, (commit, lineal) => ledger.add(commit, lineal));
  const { retained, held } = retainedCommits(found, request, (await request.holds?.()) ?? []);
  const sinceOf = (commit: Lineal): number | undefined =>
    commit.standing === "published" ? store.cleanups.condemnedAt(commit) : itemsSince.get(`commits/${commit.id}`);
  const isDue = (since: number | undefined): boolean => since !== undefined && since <= dueMs;
  // Once its deletion has begun, nothing brings a commit back.
  const stays = (commit: Lineal): boolean => retained.has(commit.id) && sinceOf(commit) !== 0;
  const all = [...found.commits.values()].filter(({ reclaimed }) => !reclaimed);
  const going = all.filter((commit) => !stays(commit));
  const doomed = new Set(going.filter((commit) => isDue(sinceOf(commit))));

  const needs = new Needs(store);
  const need = async (commits: readonly Lineal[]): Promise<void> => {
    for (const item of commits.flatMap(({ id }) => ledger.unpublished.get(id) ?? [])) needs.items.add(item);
    // The states that a dead commit names may be gone, and nothing can start from it.
    await needs.addAll(
      commits.flatMap(({ id, standing }) => (standing === "published" || standing === "draft" ? id : [])),
    );
  };
  await need(all.filter(stays));
  // Whatever the records say of a head, its rows are never given up.
  await needs.addAll(found.heads.map(({ commit }) => commit));
  const branches = found.heads.map(({ branch }) => branch);
  for (const pin of await promotionPins(store, branches)) await needs.addPin(pin);
  const garbage = [...sizesOf(found)].filter(([item]) => !needs.items.has(item) && !ledger.lineage.has(item));
  // A write in flight may have started from any commit that is not past its grace period.
  await need(going.filter((commit) => !doomed.has(commit)));
  const removing = new Set(
    garbage.map(([item]) => item).filter((item) => isDue(itemsSince.get(item)) && !needs.items.has(item)),
  );
  return { found, ledger, held, going, doomed, garbage, removing };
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

async function report(store: GraphStore, plan: Plan): Promise<Cleaned> {
  const { found, ledger, held, going, doomed, garbage, removing } = plan;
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
  for (const { id } of doomed)
    for (const typeKey of ledger.changed.get(id) ?? []) ofType(typeKey).old_versions_removed++;
  let [bytes_removed, bytes_condemned] = [0, 0];
  for (const [item, bytes] of garbage) {
    const { commit, typeKey = ledger.changed.get(commit?.id ?? "")?.[0] } = ledger.origins.get(item) ?? {};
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
    const dataset = DATASET_FILE.exec(key)?.[1];
    const item = dataset ?? (OWN_FILE.test(key) || HALF_WRITTEN.test(key) ? key : undefined);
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
