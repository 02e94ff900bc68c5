/**
 * Finds slots and commit records in a graph's packs. Every pack has all the slots that its name gives, and their
 * records. So any pack that has a slot will do, and a pack may be removed once another one supersedes it.
 */
import { encodeTime, TIME_MAX } from "ulid";
import type { ObjectStore } from "../../../connectors/objects/object-store.js";
import { GraphfeedError } from "../../../feed/errors.js";
import { item } from "../../../feed/item.js";
import { damagedStore, type Frame } from "./frame.js";
import { PackBlocks, PackGone } from "./pack-blocks.js";
import { type Extent, type Pack, type PackBlock, type PackEntry, packOf, PACKS } from "./pack-format.js";
import type { CommitRecord } from "./records.js";

const ATTEMPTS = 8;

/** The packs of a graph, as one listing found them. */
export interface PackListing {
  /** By branch folder, in the order of their slots. */
  readonly current: ReadonlyMap<string, readonly Pack[]>;
  readonly superseded: readonly Pack[];
}

interface ReadBlock {
  readonly first: number;
  readonly entries: readonly PackEntry[];
}

export class Packs {
  private readonly blocks: PackBlocks;
  private listing: PackListing = { current: new Map(), superseded: [] };
  private lastBlock: (ReadBlock & { readonly folder: string }) | undefined;
  private lastFoundIn = "";
  private listingsBegun = 0;
  private listingTaken = 0;

  constructor(private readonly objects: ObjectStore) {
    this.blocks = new PackBlocks(objects);
  }

  /** Lists the packs again. Until then, the other methods know only those of the last listing. */
  async refresh(): Promise<PackListing> {
    const number = ++this.listingsBegun;
    const packs = (await this.objects.walk(PACKS)).flatMap(({ key, bytes }) => packOf(key, bytes) ?? []);
    // An answer that was slow may be older than one that came meanwhile.
    if (number > this.listingTaken)
      [this.listing, this.listingTaken, this.lastBlock] = [listingOf(packs), number, undefined];
    return this.listing;
  }

  async listOnce(): Promise<void> {
    if (this.listingTaken === 0) await this.refresh();
  }

  /** A new listing that misses no pack. The other methods may soon go by a later one, which can. */
  async wholeListing(): Promise<PackListing> {
    let whole = this.listing;
    await this.searching((listing) => Promise.resolve(void (whole = listing)));
    return whole;
  }

  /** The first slot after the branch's packs. */
  end(folder: string): number {
    return endOf(this.of(folder));
  }

  /** In the order of their slots. */
  of(folder: string): readonly Pack[] {
    return this.listing.current.get(folder) ?? [];
  }

  holding(folder: string, slot: number): Pack | undefined {
    return withSlot(this.of(folder), slot);
  }

  /** Undefined if no known pack has the slot. */
  async entry(folder: string, slot: number): Promise<PackEntry | undefined> {
    const { listing } = this;
    const found = await this.blockOf(folder, slot);
    // A listing that came meanwhile may be of a graph that has been replaced.
    if (found !== undefined && listing === this.listing) this.lastBlock = { ...found, folder };
    return found && item(found.entries, slot - found.first);
  }

  /** The same without waiting, if the slot is in the block that was read last. */
  inLastBlock(folder: string, slot: number): PackEntry | undefined {
    const { lastBlock } = this;
    return lastBlock?.folder === folder ? lastBlock.entries[slot - lastBlock.first] : undefined;
  }

  /**
   * Undefined if no known pack has the commit. Ids rise with time, so few blocks of each branch can have it. Readers
   * mostly stay on one branch, so that of the last commit comes first.
   */
  find(id: string): Promise<Frame<CommitRecord> | undefined> {
    const mayHold = ({ lowId, highId }: Extent): boolean => lowId <= id && id <= highId;
    const findIn = async (pack: Pack): Promise<Frame<CommitRecord> | undefined> => {
      for (const block of (await this.blocks.index(pack)).filter(mayHold)) {
        const commit = (await this.blocks.entries(pack, block)).find((one) => one.commit?.header.id === id)?.commit;
        if (commit === undefined) continue;
        this.lastFoundIn = pack.folder;
        // A copy, so that a cached commit does not keep its whole block in memory.
        return { header: commit.header, payload: Buffer.from(commit.payload) };
      }
      return undefined;
    };
    return this.amidReplacements(async () => {
      for (const packs of startingWith(this.listing, this.lastFoundIn))
        for (const pack of packs.filter(mayHold)) {
          const commit = await findIn(pack);
          if (commit !== undefined) return commit;
        }
      return undefined;
    });
  }

  /** The branch's last known block that has an id made by this time, in microseconds. */
  blockAround(folder: string, time: number): Promise<Extent | undefined> {
    const later = encodeTime(Math.min(Math.max(0, Math.floor(time / 1000) + 1), TIME_MAX));
    const hasBegun = ({ lowId }: Extent): boolean => lowId < later;
    return this.amidReplacements(async () => {
      const pack = this.of(folder).findLast(hasBegun);
      return pack && (await this.blocks.index(pack)).findLast(hasBegun);
    });
  }

  /**
   * Looks for something in a new listing. A listing that runs beside the replacement of a pack can miss both the old
   * one and the new, so only two that agree prove that it is absent.
   */
  async searching<T>(look: (listing: PackListing) => Promise<T | undefined>): Promise<T | undefined> {
    let earlier: string | undefined;
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      const listing = await this.refresh();
      const [names, found] = [namesIn(listing), await look(listing)];
      if (found !== undefined || names === earlier) return found;
      earlier = names;
    }
    throw keepsChanging();
  }

  /** The blocks that hold the branch's slots from 0 to `end`, in order. Neighbors overlap if a pack is replaced meanwhile. */
  async blocksUpTo(folder: string, end: number): Promise<PackBlock[]> {
    const all: PackBlock[] = [];
    for (let slot = 0; slot < end; slot = item(all, all.length - 1).last + 1) {
      const look = (): Promise<readonly PackBlock[] | undefined> =>
        this.amidReplacements(async () => {
          const pack = this.holding(folder, slot);
          return pack && this.blocks.index(pack);
        });
      const index = (await look()) ?? (await this.searching(look));
      if (index === undefined) throw missingPack(folder, slot);
      for (const block of index) if (block.last >= slot) all.push(block);
    }
    return all;
  }

  /** The branch's entries from `first` to `last`, a block at a time. They must all be in packs. */
  async *between(folder: string, first: number, last: number): AsyncGenerator<readonly PackEntry[]> {
    for (let slot = first; slot <= last;) {
      const block = (await this.blockOf(folder, slot)) ?? (await this.searching(() => this.blockOf(folder, slot)));
      if (block === undefined) throw missingPack(folder, slot);
      yield block.entries.slice(slot - block.first, last + 1 - block.first);
      slot = block.first + block.entries.length;
    }
  }

  private blockOf(folder: string, slot: number): Promise<ReadBlock | undefined> {
    return this.amidReplacements(async () => {
      const pack = this.holding(folder, slot);
      const block = pack && withSlot(await this.blocks.index(pack), slot);
      return block && { first: block.first, entries: await this.blocks.entries(pack, block) };
    });
  }

  private async amidReplacements<T>(read: () => Promise<T>): Promise<T> {
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      try {
        return await read();
      } catch (error) {
        if (!(error instanceof PackGone)) throw error;
        await this.refresh();
      }
    }
    throw keepsChanging();
  }
}

/** The first slot after one branch's packs. */
export function endOf(packs: readonly Pack[]): number {
  return (packs.at(-1)?.last ?? -1) + 1;
}

function missingPack(folder: string, slot: number): GraphfeedError {
  return damagedStore(`the pack file with entry ${slot} of a branch's history is missing`, `${PACKS}/${folder}.*.pack`);
}

/** Two packs of a branch either lie apart, or one has all the slots of the other. The larger counts, or else the later. */
function listingOf(packs: readonly Pack[]): PackListing {
  const [current, superseded] = [new Map<string, Pack[]>(), [] as Pack[]];
  const bestFirst = (a: Pack, b: Pack): number =>
    a.first - b.first || b.last - a.last || b.revision - a.revision || (a.key < b.key ? -1 : 1);
  for (const pack of packs.toSorted(bestFirst)) {
    const ofBranch = current.get(pack.folder) ?? [];
    current.set(pack.folder, ofBranch);
    (pack.last <= (ofBranch.at(-1)?.last ?? -1) ? superseded : ofBranch).push(pack);
  }
  return { current, superseded };
}

/** The packs of each branch. */
function* startingWith({ current }: PackListing, first: string): Generator<readonly Pack[]> {
  yield current.get(first) ?? [];
  for (const [folder, packs] of current) if (folder !== first) yield packs;
}

function namesIn({ current }: PackListing): string {
  return [...current.values()].flatMap((packs) => packs.map(({ key }) => key)).join();
}

/** The pack or the block that has the slot. */
export function withSlot<T extends Extent>(sorted: readonly T[], slot: number): T | undefined {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (item(sorted, middle).last < slot) low = middle + 1;
    else high = middle;
  }
  const found = sorted[low];
  return found !== undefined && found.first <= slot ? found : undefined;
}

function keepsChanging(): GraphfeedError {
  return new GraphfeedError("service_unavailable", "the graph's packs keep being replaced before they can be read", {
    reason: "storage_unavailable",
    remedy: { action: "retry" },
  });
}
