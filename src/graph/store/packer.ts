/**
 * Gathers a branch's older slots and commit records into packs, and those into larger ones. It takes no lock. Each step
 * stores a whole pack before it removes what the pack replaces, so any number may run at once, stall or be killed.
 */
import { setImmediate as nextTurn } from "node:timers/promises";
import type { ObjectStore } from "../../../connectors/objects/object-store.js";
import { inParallel } from "../../../feed/in-parallel.js";
import { branchFolder, type BranchLog, placeholder, slotKey } from "./branch-log.js";
import type { CleanupLog } from "./cleanup-log.js";
import { type CommitLog, reclaimed } from "./commit-log.js";
import { PACKED_FORMAT } from "./frame.js";
import { formatOf } from "./marker.js";
import { type Pack, PackEncoder, type PackEntry, PACKS } from "./pack-format.js";
import { type Packs, withSlot } from "./packs.js";
import type { CommitRecord, Slot } from "./records.js";
import { seams } from "./seams.js";

/** A pack is made in memory, so packs that would together be larger than this stay apart. */
const MERGED_BYTES = 32 << 20;
/** It bounds what one write sets off, where packing has fallen behind. */
const PACKS_AFTER_A_WRITE = 4;

type PlacedCommit = Pick<CommitRecord, "id" | "branch" | "slot">;

/** Whether a branch whose newest slot has this number is long enough to have packs. */
export function mayBePacked(newest: number): boolean {
  return newest + 1 >= Packer.sizes.smallest + Packer.sizes.loose;
}

/** Whether claiming this slot leaves enough older ones for another pack. */
export function completesPack(slot: number): boolean {
  return mayBePacked(slot) && (slot + 1 - Packer.sizes.loose) % Packer.sizes.smallest === 0;
}

export class Packer {
  /**
   * In slots. A pack has `smallest` or one of `merged`, and starts at a multiple of that, so two never overlap in part.
   * The `loose` newest stay in files of their own, where readers that keep up look for them. Only tests change these.
   */
  static sizes = { smallest: 32, merged: [16_384, 2048, 256], loose: 8 };

  constructor(
    private readonly objects: ObjectStore,
    private readonly packs: Packs,
    private readonly branches: BranchLog,
    private readonly commits: CommitLog,
    private readonly cleanups: CleanupLog,
  ) {}

  /** After a write. A graph of format 1 is left as it is. */
  async packSome(branch: string, stop: AbortSignal): Promise<void> {
    if ((await formatOf(this.objects)) !== PACKED_FORMAT) return;
    await this.packs.refresh();
    for (let made = 0; made < PACKS_AFTER_A_WRITE && !stop.aborted; made++) if (!(await this.step(branch))) return;
  }

  /** Everything that is due, on every branch that there is or was. */
  async packAll(): Promise<void> {
    if ((await formatOf(this.objects)) !== PACKED_FORMAT) return;
    // Finding the branches lists the packs.
    for (const branch of await this.branches.names()) while (await this.step(branch));
  }

  /** Writes the packs that have any of these commits anew, with what cleanup leaves of each. */
  async reclaim(commits: readonly PlacedCommit[], dropsPayload: (id: string) => boolean): Promise<void> {
    if (commits.length === 0) return;
    const ids = new Set(commits.map(({ id }) => id));
    const edit = (entry: PackEntry): PackEntry => {
      const { slot, commit } = entry;
      return commit && ids.has(slot.commit) ? { slot, commit: reclaimed(commit, dropsPayload(slot.commit)) } : entry;
    };
    const { current } = await this.packs.wholeListing();
    const packs = commits.flatMap(({ branch, slot }) => withSlot(current.get(branchFolder(branch)) ?? [], slot) ?? []);
    for (const pack of new Set(packs)) await this.rewrite(pack, edit);
    this.commits.forget();
  }

  /** Finishes what packers that were killed have left: superseded packs, and the files of those of these commits that are packed. */
  async tidy(loose: readonly PlacedCommit[]): Promise<void> {
    await this.removeSuperseded();
    const packed: Slot[] = [];
    for (const { id, branch, slot } of loose) {
      const entry = await this.packs.entry(branchFolder(branch), slot);
      if (entry?.commit?.header.id === id) packed.push(entry.slot);
    }
    if (packed.length === 0) return;
    await this.syncPacks();
    await this.removeLoose(packed);
  }

  /** Frees the files of packed slots and records. The first slot stays whole, since it gives the branch's name. */
  private async removeLoose(slots: readonly Slot[]): Promise<void> {
    const { objects } = this;
    const keys = slots.flatMap(({ branch, number }) => (number > 0 ? slotKey(branch, number) : []));
    if (objects.shrink !== undefined)
      await objects.shrink(keys, placeholder((await this.cleanups.newest()).record.packs === true));
    // The records go last, since they are what shows cleanup that this was cut short.
    await inParallel(slots, async ({ event, commit }) => {
      if (event === "commit") await objects.remove(`commits/${commit}`);
      await seams.hook?.("freed", objects);
    });
  }

  /** Lists the packs again, and removes those that others have replaced. */
  private async removeSuperseded(): Promise<void> {
    const { superseded } = await this.packs.refresh();
    if (superseded.length === 0) return;
    await this.syncPacks();
    await inParallel(superseded, ({ key }) => this.objects.remove(key));
  }

  /** Another process may have made a pack a moment ago, and not have synced its name yet. Only the folder needs it. */
  private syncPacks(): Promise<void> {
    return this.objects.persist(PACKS, Infinity);
  }

  /** Makes one pack and lists the packs again, or returns false if none is due by the last listing. */
  private async step(branch: string): Promise<boolean> {
    const folder = branchFolder(branch);
    const newest = (await this.branches.newest(branch))?.number ?? 0;
    if (!mayBePacked(newest)) return false;
    const packs = this.packs.of(folder);
    const merged = dueMerge(packs);
    // It lies before the last pack only if one was lost, and its slots and records were restored from an older backup.
    const first = packs.reduce((next, pack) => (pack.first === next ? pack.last + 1 : next), 0);
    if (merged !== undefined) await this.rewrite({ ...merged, folder, revision: 0 }, (entry) => entry);
    else if (mayBePacked(newest - first)) await this.gather(branch, first);
    else return false;
    return true;
  }

  private async gather(branch: string, first: number): Promise<void> {
    const entries: PackEntry[] = [];
    await inParallel(Array(Packer.sizes.smallest).keys(), async (index) => {
      const slot = await this.branches.requireSlot(branch, first + index);
      entries[index] = {
        slot,
        commit: slot.event === "commit" ? await this.commits.requireFrame(slot.commit) : undefined,
      };
    });
    const encoder = new PackEncoder(branchFolder(branch));
    for (const entry of entries) encoder.add(entry);
    await this.store(encoder, 0);
    await this.removeLoose(entries.map(({ slot }) => slot));
    await this.removeSuperseded();
  }

  private async rewrite(
    { folder, first, last, revision }: Pick<Pack, "folder" | "first" | "last" | "revision">,
    edit: (entry: PackEntry) => PackEntry,
  ): Promise<void> {
    const encoder = new PackEncoder(folder);
    for await (const entries of this.packs.between(folder, first, last)) {
      for (const entry of entries) encoder.add(edit(entry));
      // Reading a disk does not let other requests in.
      await nextTurn();
    }
    await this.store(encoder, revision + 1);
    await this.removeSuperseded();
  }

  private async store(encoder: PackEncoder, revision: number): Promise<void> {
    const { key, bytes } = encoder.finish(revision);
    await seams.hook?.("packing", this.objects);
    await this.objects.create(key, bytes);
    await seams.hook?.("packed", this.objects);
  }
}

/** The longest run of slots whose packs can become one. */
function dueMerge(packs: readonly Pack[]): Pick<Pack, "first" | "last"> | undefined {
  for (const span of Packer.sizes.merged) {
    const runs = new Map<number, { slots: number; bytes: number }>();
    for (const { first, last, bytes } of packs.filter((pack) => pack.last + 1 - pack.first < span)) {
      const start = first - (first % span);
      const run = runs.get(start) ?? { slots: 0, bytes: 0 };
      runs.set(start, { slots: run.slots + last + 1 - first, bytes: run.bytes + bytes });
    }
    for (const [first, { slots, bytes }] of runs)
      if (slots === span && bytes <= MERGED_BYTES) return { first, last: first + span - 1 };
  }
  return undefined;
}
