/** What one pass of cleanup condemns and what it removes. Nothing here writes. */
import { inParallel } from "../../../feed/in-parallel.js";
import { qualifiedName } from "../../../feed/wire.js";
import { promotionPins } from "../promote/promote.js";
import { segmentsOf } from "../store/change-segments.js";
import type { GraphCommit } from "../store/commit-log.js";
import { Frames } from "../store/frame.js";
import type { GraphStore } from "../store/graph-store.js";
import type { DatasetRecord } from "../store/records.js";
import { itemOf, Needs, recordItems } from "./needs.js";
import { type Held, type Hold, neededByLateCommits, retainedCommits, type Retention } from "./retention.js";
import { foldKeysIn, type Lineal, type Survey, survey } from "./survey.js";

/** Only names that graphfeed gives: after `init --force`, `data/` or `schemas/` may hold a user's own files. */
const ID = "[0-9A-HJKMNP-TV-Z]{26}";
const DATASET_FILE = new RegExp(`^(data/${ID})\\.(lance/.*|windows)$`, "s");
const OWN_FILE = new RegExp(`^((commits|notices|schemas|verdicts|drafts/[^/]+/\\d+)/${ID}|folds/${ID}-[^/]+)$`);
const HALF_WRITTEN = /\/\.[^/]*\.[\da-f-]{36}\.tmp$/;

export interface PlanRequest extends Retention {
  /** It is asked after the survey, so that it cannot be behind it. */
  readonly holds?: (() => Promise<readonly Hold[]>) | undefined;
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
    const named = record.changes.flatMap(({ segment, layout }) => [
      ...segmentsOf(segment),
      ...(lineal.mayLand ? layout : []),
    ]);
    if (lineal.standing === "published") for (const item of items.slice(0, 2)) this.lineage.add(item);
    else this.unpublished.set(id, [...items, ...named.map(itemOf)]);
    for (const item of [...items, `payload/${id}`]) this.claim(item, { commit: lineal });
    for (const { type: key, segment, layout } of record.changes) {
      const origin = { commit: lineal, typeKey: qualifiedName(catalog.type(key)) };
      this.changed.set(id, [...(this.changed.get(id) ?? []), origin.typeKey]);
      this.claim(`folds/${id}-${key}`, origin);
      for (const ref of [...segmentsOf(segment), ...layout]) if ("dataset" in ref) this.claim(itemOf(ref), origin);
    }
  }

  /** An item counts toward the first commit that names it, and toward a published one before any other. */
  private claim(item: string, origin: Origin): void {
    const rank = ({ commit }: Origin): number => (commit.standing === "published" ? commit.time : Infinity);
    const known = this.origins.get(item);
    if (known === undefined || rank(origin) < rank(known)) this.origins.set(item, origin);
  }
}

export interface Plan {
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

/** What was condemned at `dueMs` or before has had its grace period. */
export async function planPass(
  store: GraphStore,
  request: PlanRequest,
  itemsSince: ReadonlyMap<string, number>,
  dueMs: number,
): Promise<Plan> {
  const ledger = new Ledger();
  const found = await survey(store, (commit, lineal) => ledger.add(commit, lineal));
  for (const schema of found.schemas) ledger.lineage.add(`schemas/${schema}`);
  const holds = (await request.holds?.()) ?? [];
  for (const { commit } of holds) await found.include(commit);
  const { retained, held } = retainedCommits(found, request, holds);
  const sinceOf = (commit: Lineal): number | undefined =>
    commit.standing === "published" ? store.cleanups.condemnedAt(commit) : itemsSince.get(`commits/${commit.id}`);
  const isDue = (since: number | undefined): boolean => since !== undefined && since <= dueMs;
  const all = [...found.commits.values()].filter(({ reclaimed }) => !reclaimed);
  const late = neededByLateCommits(found);
  const wanted = all.filter(({ id }) => retained.has(id) || late.has(id));
  // Once its deletion has begun, nothing brings a commit back.
  const lost = await withFilesGone(
    store,
    found,
    wanted.filter((commit) => commit.standing === "published" && sinceOf(commit) !== undefined),
  );
  const isLost = (commit: Lineal): boolean => sinceOf(commit) === 0 || lost.has(commit);
  const stays = (commit: Lineal): boolean => retained.has(commit.id) && !isLost(commit);
  const going = all.filter((commit) => !stays(commit));
  const doomed = new Set(going.filter((commit) => isLost(commit) || (isDue(sinceOf(commit)) && !late.has(commit.id))));

  const folded = foldKeysIn(found.objects);
  const needs = new Needs(store, folded);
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
  const unnamed = [...removing].filter((item) => item.startsWith("data/") && !ledger.origins.has(item));
  for (const item of await ofLateFolds(store, folded, needs, unnamed)) removing.delete(item);
  return { found, ledger, held, going, doomed, garbage, removing };
}

/** Those of the datasets that a stalled writer may still record as the fold of a state that is needed. */
async function ofLateFolds(
  store: GraphStore,
  folded: ReadonlySet<string>,
  needs: Needs,
  datasets: readonly string[],
): Promise<string[]> {
  const records = new Frames<DatasetRecord>(store.objects, "a segment's record");
  const late: string[] = [];
  await inParallel(datasets, async (item) => {
    const fold = (await records.read(`${item}.windows`))?.header.fold;
    if (fold !== undefined && needs.items.has(fold) && !folded.has(fold)) late.push(item);
  });
  return late;
}

/** On a full disk, a pass deletes the datasets of condemned commits before it can record that it has begun. */
async function withFilesGone(
  store: GraphStore,
  { objects }: Survey,
  condemned: readonly Lineal[],
): Promise<Set<Lineal>> {
  const lost = new Set<Lineal>();
  if (condemned.length === 0) return lost;
  const keys = new Set(objects.map(({ key }) => key));
  const areWhole = async (commits: readonly Lineal[]): Promise<boolean> => {
    const needs = new Needs(store);
    await needs.addAll(commits.map(({ id }) => id));
    // A fold may be newer than the listing.
    for (const key of [...needs.items].flatMap((item) => (item.startsWith("data/") ? `${item}.windows` : [])))
      if (!keys.has(key) && (await store.objects.read(key)) === undefined) return false;
    return true;
  };
  if (await areWhole(condemned)) return lost;
  for (const commit of condemned) if (!(await areWhole([commit]))) lost.add(commit);
  return lost;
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
