import { hash } from "node:crypto";
import { LRUCache } from "lru-cache";
import { type ObjectStore, Unsettled } from "../../../connectors/objects/object-store.js";
import { badRequest, GraphfeedError, noSuchBranch, quote } from "../../../feed/errors.js";
import { damagedStore, Frames, MARKER, PACKED_FORMAT } from "./frame.js";
import { isSameSlot } from "./pack-format.js";
import type { Packs } from "./packs.js";
import type { CommitRecord, Slot } from "./records.js";

const MAX_NAME_LENGTH = 255;
/** Slot names count down from here, so that the newest is the first in a sorted listing. */
const LAST_SLOT = 999_999_999_999;
const NEWER_PLACEHOLDER = Buffer.from(`graphfeed ${PACKED_FORMAT} packed\n`);

/** Branches, each an append-only sequence of numbered slots. Claiming a slot is the only write that takes effect. */
export class BranchLog {
  /** Each is told the branch of every slot that this process claims. */
  readonly listeners = new Set<(branch: string) => void>();
  private readonly slots: Frames<Slot>;
  private readonly lastSeen = new LRUCache<string, Slot>({ max: 1024 });

  /** `afterClaim` is called once a slot of this process stands, and must not fail. */
  constructor(
    private readonly objects: ObjectStore,
    private readonly packs: Packs,
    private readonly afterClaim: (slot: Slot) => Promise<void>,
  ) {
    this.slots = new Frames(objects, "an entry of a branch's history", undefined, ({ branch, number }) =>
      slotKey(branch, number),
    );
  }

  async slot(branch: string, number: number): Promise<Slot | undefined> {
    const folder = branchFolder(branch);
    const packed = number < this.packs.end(folder) ? await this.packs.entry(folder, number) : undefined;
    return packed?.slot ?? this.slotFromFile(folder, number);
  }

  /** As its file has it, unless that is only a placeholder. A branch's first slot never is. */
  async slotFromFile(folder: string, number: number): Promise<Slot | undefined> {
    const key = keyIn(folder, number);
    const bytes = await this.objects.read(key);
    if (bytes === undefined) return undefined;
    if (number === 0 || (bytes.length > 0 && !bytes.equals(NEWER_PLACEHOLDER))) {
      const read = async (isRepeat: boolean): Promise<Buffer | undefined> =>
        isRepeat ? this.objects.read(key) : bytes;
      return (await this.slots.readWith(read, key))?.header;
    }
    const packed = await this.searchPacks(folder, number);
    if (packed === undefined)
      throw damagedStore("an entry of a branch's history is neither in its file nor in a pack", key);
    return packed;
  }

  private async searchPacks(folder: string, number: number): Promise<Slot | undefined> {
    return (await this.packs.searching(() => this.packs.entry(folder, number)))?.slot;
  }

  async requireSlot(branch: string, number: number): Promise<Slot> {
    const slot = (await this.slot(branch, number)) ?? (await this.searchPacks(branchFolder(branch), number));
    if (slot === undefined) throw damagedStore("an entry of a branch's history is missing", slotKey(branch, number));
    return slot;
  }

  /**
   * Two reads when nothing is new, and otherwise the logarithm of what is. The slot seen last is read again, so that a
   * store that was replaced or restored under a running process is not taken for an idle one.
   */
  async newest(branch: string): Promise<Slot | undefined> {
    checkBranchName(branch);
    let newest = await this.lateSlot(branch);
    if (newest === undefined) return undefined;

    let absent = Infinity;
    for (let stride = 1; newest.number + 1 < absent; stride *= 2) {
      const probe: number = absent === Infinity ? newest.number + stride : Math.floor((newest.number + absent) / 2);
      const found = await this.slot(branch, probe);
      if (found === undefined) absent = probe;
      else newest = found;
    }
    if (this.lastSeen.get(branch)?.number !== newest.number) await this.refuseHole(branch, absent);
    this.lastSeen.set(branch, newest);
    return newest;
  }

  /** Where the search for the newest slot starts. The packs count even where a copy of the graph lacks their slots' files. */
  private async lateSlot(branch: string): Promise<Slot | undefined> {
    const [folder, seen] = [branchFolder(branch), this.lastSeen.get(branch)];
    const again = seen && (await this.slotFromFile(folder, seen.number));
    if (seen !== undefined && again !== undefined && isSameSlot(seen, again)) return again;
    const [name] = await Promise.all([
      this.objects.first?.(`branches/${folder}`),
      seen === undefined ? this.packs.listOnce() : this.packs.refresh(),
    ]);
    const [listed, lastPacked] = [slotNumber(name), this.packs.end(folder) - 1];
    if (listed > lastPacked) return (await this.slot(branch, listed)) ?? this.slot(branch, Math.max(0, lastPacked));
    return (await this.slot(branch, lastPacked + 1)) ?? this.slot(branch, lastPacked);
  }

  /** A writer that filled a lost slot would hide its own commit behind the older ones after it. */
  private async refuseHole(branch: string, absent: number): Promise<void> {
    const beyond = (await this.slot(branch, absent + 1)) ?? (await this.slot(branch, absent + 8));
    if (beyond !== undefined && (await this.slot(branch, absent)) === undefined)
      throw damagedStore("an entry of a branch's history is missing", slotKey(branch, absent));
  }

  /** The newest slot of a branch that exists. */
  async head(branch: string): Promise<Slot> {
    const slot = await this.newest(branch);
    if (slot === undefined || slot.event === "deleted") throw noSuchBranch(branch);
    return slot;
  }

  /** The head of every branch that exists. */
  async live(): Promise<Slot[]> {
    const heads: Slot[] = [];
    for (const name of await this.names()) {
      const newest = await this.newest(name);
      if (newest !== undefined && newest.event !== "deleted") heads.push(newest);
    }
    return heads;
  }

  /** Every branch that there is or was. */
  async names(): Promise<string[]> {
    const names: string[] = [];
    const folders = new Set(await this.objects.list("branches"));
    // A copy that was made beside a writer can have the packs of a new branch, and not its folder.
    for (const folder of (await this.packs.refresh()).current.keys()) {
      const first = folders.has(folder) ? undefined : await this.packs.entry(folder, 0);
      if (first !== undefined) names.push(first.slot.branch);
    }
    for (const folder of folders) {
      const key = `branches/${folder}/${LAST_SLOT}`;
      // Without its first slot a branch would pass for none, and cleanup would take its data.
      const first =
        (await this.slots.read(key)) ??
        ((await this.objects.list(`branches/${folder}`)).length > 0 ? await this.slots.require(key) : undefined);
      if (first !== undefined) names.push(first.header.branch);
    }
    return names;
  }

  /** False when another writer has the slot. */
  async claim(slot: Slot): Promise<boolean> {
    const key = slotKey(slot.branch, slot.number);
    await this.objects.requireConditional?.(MARKER);
    try {
      if (!(await this.slots.create(key, slot))) return false;
    } catch (error) {
      // The failure may have come after the slot appeared.
      const holder = await this.slot(slot.branch, slot.number).then(
        (found) => found?.commit ?? (error instanceof Unsettled ? slot.commit : undefined),
        () => slot.commit,
      );
      if (holder !== slot.commit) throw error;
      throw new GraphfeedError(
        "outcome_unknown",
        `storage failed while publishing commit ${slot.commit}; check whether it was saved with: graphfeed commit show ${slot.commit}`,
        {},
        { cause: error },
      );
    }
    this.lastSeen.set(slot.branch, slot);
    for (const listener of this.listeners) listener(slot.branch);
    await this.afterClaim(slot);
    return true;
  }

  watch(branch: string, wake: () => void): () => void {
    const listener = (moved: string): void => {
      if (moved === branch) wake();
    };
    this.listeners.add(listener);
    const unwatch = this.objects.watch?.(`branches/${branchFolder(branch)}`, wake);
    return () => {
      this.listeners.delete(listener);
      unwatch?.();
    };
  }

  /** The slot that would start a branch at a commit. Undefined when the name is taken. */
  async firstSlot(graph: string, branch: string, commit: string): Promise<Slot | undefined> {
    const last = await this.newest(branch);
    if (last !== undefined && last.event !== "deleted") return undefined;
    const number = last === undefined ? 0 : last.number + 1;
    return { graph, branch, number, event: "created", life: number, commit };
  }

  /** Starts a branch at a commit. Undefined when the name is taken. */
  async create(graph: string, branch: string, commit: string): Promise<Slot | undefined> {
    const slot = await this.firstSlot(graph, branch, commit);
    return slot !== undefined && (await this.claim(slot)) ? slot : undefined;
  }
}

/**
 * What stays of a packed slot's file, so that nobody can claim the slot again. In a graph that an earlier release may
 * still have open, it starts as a file of a newer format does, which that release refuses by name.
 */
export function placeholder(wasUpgraded: boolean): Buffer {
  return wasUpgraded ? NEWER_PLACEHOLDER : Buffer.alloc(0);
}

/** From a slot's key or name. Zero for anything else. */
export function slotNumber(key: string | undefined): number {
  return LAST_SLOT - Number(/(?:^|\/)(\d{12})$/.exec(key ?? "")?.[1] ?? LAST_SLOT);
}

export function slotKey(branch: string, number: number): string {
  return keyIn(branchFolder(branch), number);
}

function keyIn(folder: string, number: number): string {
  return `branches/${folder}/${String(LAST_SLOT - number).padStart(12, "0")}`;
}

/** Holds a mark for each draft that waits for this slot. */
export function marksFolder(branch: string, slot: number): string {
  return `drafts/${branchFolder(branch)}/${slot}`;
}

export function markKey({ branch, slot, id }: CommitRecord): string {
  return `${marksFolder(branch, slot)}/${id}`;
}

let lastFolder: { branch: string; folder: string } | undefined;

/** The digest keeps apart names that differ only in case, or that a file system would not take. */
export function branchFolder(branch: string): string {
  if (lastFolder?.branch !== branch) {
    const readable = branch
      .slice(0, 40)
      .toLowerCase()
      .replace(/[^a-z0-9]/g, "_");
    lastFolder = { branch, folder: `${readable}-${hash("sha256", branch).slice(0, 24)}` };
  }
  return lastFolder.folder;
}

function checkBranchName(name: string): void {
  const refuse = (cause: string): never => {
    throw badRequest(`${quote(name)} is not a branch name: ${cause}`);
  };
  if (name.length > MAX_NAME_LENGTH) refuse(`it is longer than ${MAX_NAME_LENGTH} characters`);
  if (!/^[A-Za-z0-9._-]+(\/[A-Za-z0-9._-]+)*$/.test(name))
    refuse("use letters, digits, '.', '-' and '_', in parts joined by '/'");
  if (name.includes("..")) refuse("it holds '..'");
  if (name.endsWith(".lock")) refuse("it ends in '.lock'");
  if (/\.[0-9A-HJKMNP-TV-Z]{26}(\/|$)/.test(name)) refuse("a part of it ends in '.' and a ULID");
}
