/** Everything that a graph's storage holds, read once for cleanup or for a check. */
import type { StoredObject } from "../../../connectors/objects/object-store.js";
import { inParallel } from "../../../feed/in-parallel.js";
import { generationOf } from "../../../feed/lineage/merge-base.js";
import { slotKey } from "../store/branch-log.js";
import type { GraphCommit } from "../store/commit-log.js";
import { damagedStore } from "../store/frame.js";
import type { GraphStore } from "../store/graph-store.js";
import type { PackBlock } from "../store/pack-format.js";
import { endOf } from "../store/packs.js";
import type { Slot } from "../store/records.js";

const FOLDERS = [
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
  /** All but the packed commits that earlier passes have finished with, and that no walk of the history needs. */
  readonly commits: ReadonlyMap<string, Lineal>;
  /** Adds a commit to `commits` even if it is one of those. */
  readonly include: (id: string) => Promise<void>;
  /** The schemas of the commits that are left out. */
  readonly schemas: ReadonlySet<string>;
  readonly objects: readonly StoredObject[];
}

/** Read them before the heads, so that a branch which is being made is found as one or the other. */
export async function openNotices(store: GraphStore): Promise<Map<string, Slot>> {
  const notices = await store.notices.all();
  for (const [key, { branch, number }] of notices)
    if ((await store.branches.slot(branch, number)) !== undefined) notices.delete(key);
  return notices;
}

/** Heads come before the listing: whatever they name was written before them, and so is in it or in a pack. */
export async function survey(
  store: GraphStore,
  onCommit: (commit: GraphCommit, lineal: Lineal) => void,
): Promise<Survey> {
  const notices = await openNotices(store);
  const heads = await store.branches.live();
  const objects = await listObjects(store);
  const [commits, states] = [new Map<string, Lineal>(), new Set<string>()];
  const include = async (id: string): Promise<void> => {
    const commit = commits.has(id) ? undefined : await store.commits.usable(id);
    if (commit === undefined) return;
    const lineal = await linealOf(store, commit);
    commits.set(id, lineal);
    if (!lineal.reclaimed) for (const { state } of commit.pins) states.add(state);
    onCommit(commit, lineal);
  };
  const blocks = await packedBlocks(store);
  await inParallel(commitIdsIn(objects), include);
  const skipped = await includePacked(store, blocks, commits, include);
  const schemas = new Set(skipped.flatMap(({ finished }) => finished?.schemas ?? []));
  const found = { heads, notices, commits, objects, schemas, include };
  await refuseDamage(store, found);
  // The report counts a file toward the commit that wrote it.
  if (skipped.length > 0) await inParallel([...states], include);
  return found;
}

type BranchBlock = PackBlock & { readonly folder: string };

/** Ask after listing the records' own files: one that the listing missed was in a pack by then. */
async function packedBlocks({ packs }: GraphStore): Promise<BranchBlock[]> {
  const blocks: BranchBlock[] = [];
  for (const [folder, ofBranch] of (await packs.wholeListing()).current)
    for (const block of await packs.blocksUpTo(folder, endOf(ofBranch))) blocks.push({ ...block, folder });
  return blocks;
}

/**
 * Returns the blocks that need no reading. Earlier passes have finished with all their commits, and those are older than
 * every commit that is left, so they lie on no path from a head to a merge base that could still be kept.
 */
async function includePacked(
  { packs }: GraphStore,
  blocks: readonly BranchBlock[],
  commits: ReadonlyMap<string, Lineal>,
  include: (id: string) => Promise<void>,
): Promise<BranchBlock[]> {
  const read = async ({ folder, first, last }: BranchBlock): Promise<void> => {
    for await (const entries of packs.between(folder, first, last))
      for (const { commit } of entries) if (commit !== undefined) await include(commit.header.id);
  };
  for (const block of blocks) if (block.finished === undefined) await read(block);
  let oldest = Infinity;
  // The first commit always stays.
  for (const { reclaimed, depth, generation } of commits.values())
    if (!reclaimed && depth > 0) oldest = Math.min(oldest, generation);
  for (const block of blocks)
    if (block.finished !== undefined && block.finished.topGeneration >= oldest) await read(block);
  return blocks.filter(({ finished }) => finished !== undefined && finished.topGeneration < oldest);
}

async function linealOf(store: GraphStore, commit: GraphCommit): Promise<Lineal> {
  const { id, branch, life, slot, depth, time, reclaimed = false } = commit.record;
  return {
    id,
    parents: [commit.parent ?? [], commit.mergedParent ?? []].flat(),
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
    throw damagedStore(
      `an entry of a branch's history is missing, and is followed by commits/${id}`,
      slotKey(branch, slot - 1),
    );
}

/** Only graphfeed's own folders: `init --force` shares one with other files. Slots are left out, since none is ever removed. */
export async function listObjects({ objects }: GraphStore): Promise<StoredObject[]> {
  const found: StoredObject[][] = [];
  for (const folder of FOLDERS) found.push(await objects.walk(folder));
  if (objects.halfWritten !== undefined)
    for (const folder of await objects.list("branches")) found.push(await objects.halfWritten(`branches/${folder}`));
  return found.flat();
}

export function foldKeysIn(objects: readonly StoredObject[]): Set<string> {
  return new Set(objects.flatMap(({ key }) => (key.startsWith("folds/") ? key : [])));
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
