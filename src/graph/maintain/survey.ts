/** Everything that a graph's storage holds, read once for cleanup or for a check. */
import type { StoredObject } from "../../../connectors/objects/object-store.js";
import { generationOf } from "../../../feed/lineage/merge-base.js";
import { slotKey } from "../store/branch-log.js";
import type { GraphCommit } from "../store/commit-log.js";
import { damagedStore } from "../store/frame.js";
import type { GraphStore } from "../store/graph-store.js";
import type { Slot } from "../store/records.js";
import { inParallel } from "./in-parallel.js";

const FOLDERS = [
  "branches",
  "cleanups",
  "commits",
  "condemned",
  "data",
  "drafts",
  "folds",
  "notices",
  "promotions",
  "schemas",
  "verdicts",
];

/** A commit's record without its pins and layouts, so that a long history fits in memory. */
export interface Lineal {
  readonly id: string;
  readonly parents: readonly string[];
  readonly branch: string;
  readonly life: number;
  readonly slot: number;
  readonly depth: number;
  readonly generation: number;
  readonly time: number;
  /** `abandoned` lost its race or its writer, and `expired` is a draft that can no longer be used. */
  readonly standing: "published" | "draft" | "expired" | "abandoned";
  /** It is neither published nor a live draft, but one request of a writer that has stalled would make it so. */
  readonly mayLand: boolean;
  /** Its time is then when it was drafted, not when it was published. */
  readonly drafted: boolean;
  readonly reclaimed: boolean;
  readonly payloadBytes: number;
}

export interface Survey {
  /** The newest slot of every branch that exists. */
  readonly heads: readonly Slot[];
  /** By key, the notices of new branches whose slots are still free. */
  readonly notices: ReadonlyMap<string, Slot>;
  readonly commits: ReadonlyMap<string, Lineal>;
  readonly objects: readonly StoredObject[];
}

/** Read them before the heads, so that a branch which is being made is found as one or the other. */
export async function openNotices(store: GraphStore): Promise<Map<string, Slot>> {
  const notices = await store.notices.all();
  for (const [key, { branch, number }] of notices)
    if ((await store.branches.slot(branch, number)) !== undefined) notices.delete(key);
  return notices;
}

/** Heads come before the listing: whatever they name was written before them, and so is in it. */
export async function survey(
  store: GraphStore,
  onCommit: (commit: GraphCommit, lineal: Lineal) => void,
): Promise<Survey> {
  const notices = await openNotices(store);
  const heads = await store.branches.live();
  const objects = await listObjects(store);
  const commits = new Map<string, Lineal>();
  await inParallel(commitIdsIn(objects), async (id) => {
    const commit = await store.commits.usable(id);
    if (commit === undefined) return;
    const { branch, life, slot, depth, time, reclaimed = false } = commit.record;
    const parents = [commit.parent ?? [], commit.mergedParent ?? []].flat();
    const lineal = {
      id,
      parents,
      branch,
      life,
      slot,
      depth,
      generation: generationOf(commit),
      time,
      ...(await standingOf(store, commit)),
      drafted: commit.record.kind !== "published",
      reclaimed,
      payloadBytes: commit.payload.length,
    };
    commits.set(id, lineal);
    onCommit(commit, lineal);
  });
  const found = { heads, notices, commits, objects };
  await refuseDamage(store, found);
  return found;
}

/** What a lost slot or record named would pass for garbage, and a backup of that one file could then mend nothing. */
async function refuseDamage(store: GraphStore, { heads, commits }: Survey): Promise<void> {
  const named = new Set(heads.map(({ commit }) => commit));
  for (const commit of commits.values()) {
    if (commit.standing === "published") for (const parent of commit.parents) named.add(parent);
    else await requireSlotBefore(store, commit);
  }
  for (const id of named) {
    if (commits.get(id)?.standing === "published") continue;
    const { branch, slot } = (await store.commits.require(id)).record;
    await store.branches.requireSlot(branch, slot);
  }
}

/** The newest slots leave no hole when they are lost, but a record is written only once the slot before its own stands. */
export async function requireSlotBefore(
  store: GraphStore,
  { id, branch, slot }: Pick<Lineal, "id" | "branch" | "slot">,
): Promise<void> {
  if (slot > 0 && (await store.branches.slot(branch, slot - 1)) === undefined)
    throw damagedStore(`a slot of a branch is missing, and is followed by commits/${id}`, slotKey(branch, slot - 1));
}

/** Only graphfeed's own folders: `init --force` shares one with other files. */
export async function listObjects(store: GraphStore): Promise<StoredObject[]> {
  let objects: StoredObject[] = [];
  for (const folder of FOLDERS) objects = objects.concat(await store.objects.walk(folder));
  return objects;
}

export function commitIdsIn(objects: readonly StoredObject[]): string[] {
  return objects.flatMap(({ key }) => /^commits\/(\w+)$/.exec(key)?.[1] ?? []);
}

async function standingOf(store: GraphStore, commit: GraphCommit): Promise<Pick<Lineal, "standing" | "mayLand">> {
  const { id, record } = commit;
  // In this order, a proposal that is published meanwhile is not missed.
  if (record.kind !== "published" && (await store.drafts.live(id)) !== undefined)
    return { standing: "draft", mayLand: false };
  const holder = record.reclaimed === true ? id : (await store.branches.slot(record.branch, record.slot))?.commit;
  if (holder === id) return { standing: "published", mayLand: false };
  return record.kind === "published"
    ? { standing: "abandoned", mayLand: holder === undefined }
    : { standing: "expired", mayLand: holder === undefined && (await store.drafts.mayLive(commit)) };
}
