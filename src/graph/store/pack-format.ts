/**
 * How a pack is written. It holds a run of one branch's slots, each with the record of the commit that claimed it. An
 * index comes first, and then the blocks. Each of those is a frame with its own checksum, so it can be read alone.
 */
import { generationOf } from "../../../feed/lineage/merge-base.js";
import { type Formats, type Frame, framed, PACKED_FORMAT } from "./frame.js";
import { newId } from "./new-id.js";
import type { CommitRecord, Layout, SegmentRef, Slot } from "./records.js";

export const PACKS = "commits/packs";
/** One commit is read by reading its block, so a block ends once it has either this many slots or this many bytes. */
const BLOCK_SLOTS = 32;
const BLOCK_PAYLOAD_BYTES = 32 << 10;
const PACK_KEY = /^commits\/packs\/([\w-]+)\.(\d+)-(\d+)\.(\w*)-(\w*)\.(\d+)\.(\d+)\.\w+\.pack$/;

export const PACK_FORMATS: Formats<object> = { newest: PACKED_FORMAT, of: () => PACKED_FORMAT };

export interface PackEntry {
  readonly slot: Slot;
  /** Absent for a slot that creates or deletes its branch. */
  readonly commit?: Frame<CommitRecord> | undefined;
}

/** A run of slots, with the lowest and the highest id among their commits. Both are empty if there is no commit. */
export interface Extent {
  readonly first: number;
  readonly last: number;
  readonly lowId: string;
  readonly highId: string;
}

/** All of it but the size is in the pack's name, so one listing tells which pack has a slot or a commit. */
export interface Pack extends Extent {
  readonly key: string;
  readonly bytes: number;
  /** The name of its branch's folder. */
  readonly folder: string;
  /** Counts the times that cleanup has written these slots anew. */
  readonly revision: number;
  readonly indexBytes: number;
}

export interface PackBlock extends Extent {
  /** From the end of the index. */
  readonly offset: number;
  readonly bytes: number;
  /** Present once cleanup is done with all of its commits. It is all that later passes need to know of them. */
  readonly finished?: { readonly topGeneration: number; readonly schemas: readonly string[] } | undefined;
}

export interface PackIndex {
  readonly blocks: readonly PackBlock[];
}

/**
 * The slot is null where the record implies it. A layout mostly repeats its type's previous one in the block, so only
 * what follows the first `shared` segments of that one is stored.
 */
type StoredEntry =
  | readonly [slot: Slot | null, record: CommitRecord, payloadBytes: number, shared: readonly number[]]
  | readonly [slot: Slot];

export interface StoredBlock {
  readonly graph: string;
  readonly entries: readonly StoredEntry[];
}

/** Undefined for any other file. */
export function packOf(key: string, bytes: number): Pack | undefined {
  const [, folder, first, last, lowId = "", highId = "", revision, indexBytes] = PACK_KEY.exec(key) ?? [];
  if (folder === undefined) return undefined;
  const numbers = { first: Number(first), last: Number(last), revision: Number(revision) };
  return { key, bytes, folder, lowId, highId, ...numbers, indexBytes: Number(indexBytes) };
}

/** The name that a frame's checksum covers, so that it is not taken for a part of another pack. */
export function partName(folder: string, { first, last }: Extent, part: "index" | "block"): string {
  return `${folder}/${first}-${last}/${part}`;
}

/** Takes one branch's slots in order, and makes a pack of them. */
export class PackEncoder {
  private readonly blocks: PackBlock[] = [];
  private readonly parts: Buffer[] = [];
  private pending: PackEntry[] = [];
  private pendingBytes = 0;
  private offset = 0;

  constructor(private readonly folder: string) {}

  add(entry: PackEntry): void {
    this.pending.push(entry);
    this.pendingBytes += entry.commit?.payload.length ?? 0;
    if (this.pending.length === BLOCK_SLOTS || this.pendingBytes >= BLOCK_PAYLOAD_BYTES) this.endBlock();
  }

  finish(revision: number): { key: string; bytes: Buffer } {
    const { folder, blocks } = this;
    this.endBlock();
    const ids = blocks.flatMap(({ lowId, highId }) => (lowId === "" ? [] : [lowId, highId]));
    const extent = extentOf(blocks[0]?.first, blocks.at(-1)?.last, ids);
    const index = framed(partName(folder, extent, "index"), PACKED_FORMAT, { blocks }, new Uint8Array());
    const { first, last, lowId, highId } = extent;
    return {
      key: `${PACKS}/${folder}.${first}-${last}.${lowId}-${highId}.${revision}.${index.length}.${newId()}.pack`,
      bytes: Buffer.concat([index, ...this.parts]),
    };
  }

  private endBlock(): void {
    const entries = this.pending;
    const [first] = entries;
    if (first === undefined) return;
    const commits = entries.flatMap(({ commit }) => commit ?? []);
    const ids = commits.map(({ header }) => header.id);
    const extent = extentOf(first.slot.number, entries.at(-1)?.slot.number, ids);
    const { graph } = first.slot;
    const layouts = new Map<string, Layout>();
    const header: StoredBlock = { graph, entries: entries.map((entry) => storedEntry(graph, entry, layouts)) };
    const payload = Buffer.concat(
      commits.map((commit) => Buffer.concat([commit.payload], padded(commit.payload.length))),
    );
    const part = framed(partName(this.folder, extent, "block"), PACKED_FORMAT, header, payload);
    this.blocks.push({ ...extent, offset: this.offset, bytes: part.length, finished: finishedOf(entries) });
    this.parts.push(part);
    this.offset += part.length;
    [this.pending, this.pendingBytes] = [[], 0];
  }
}

export function decodeBlock({ header: { graph, entries }, payload }: Frame<StoredBlock>): PackEntry[] {
  const layouts = new Map<string, Layout>();
  let offset = 0;
  return entries.map((entry) => {
    if (entry.length === 1) return { slot: entry[0] };
    const [slot, stored, payloadBytes, shared] = entry;
    const changes = stored.changes.map((change, index) => {
      const layout = (layouts.get(change.type) ?? []).slice(0, shared[index]).concat(change.layout);
      layouts.set(change.type, layout);
      return { ...change, layout };
    });
    const commit = { header: { ...stored, changes }, payload: payload.subarray(offset, offset + payloadBytes) };
    offset += padded(payloadBytes);
    return { slot: slot ?? impliedSlot(graph, stored), commit };
  });
}

function storedEntry(graph: string, { slot, commit }: PackEntry, layouts: Map<string, Layout>): StoredEntry {
  if (commit === undefined) return [slot];
  const { header: record, payload } = commit;
  const shared: number[] = [];
  const changes = record.changes.map((change) => {
    const earlier = layouts.get(change.type) ?? [];
    const differs = change.layout.findIndex((ref, index) => !isSameRef(ref, earlier[index]));
    const count = differs === -1 ? change.layout.length : differs;
    layouts.set(change.type, change.layout);
    shared.push(count);
    return { ...change, layout: change.layout.slice(count) };
  });
  return [isSameSlot(slot, impliedSlot(graph, record)) ? null : slot, { ...record, changes }, payload.length, shared];
}

function impliedSlot(graph: string, { branch, slot, life, id }: CommitRecord): Slot {
  return { graph, branch, number: slot, event: "commit", life, commit: id };
}

export function isSameSlot(a: Slot, b: Slot): boolean {
  const fields = ["graph", "branch", "number", "event", "life", "commit", "time"] as const;
  return fields.every((field) => a[field] === b[field]);
}

function isSameRef(a: SegmentRef, b: SegmentRef | undefined): boolean {
  if (a.bytes !== b?.bytes) return false;
  return "dataset" in a ? "dataset" in b && a.dataset === b.dataset : "commit" in b && a.commit === b.commit;
}

function finishedOf(entries: readonly PackEntry[]): PackBlock["finished"] {
  const commits = entries.flatMap(({ commit }) => commit ?? []);
  if (!commits.every(({ header, payload }) => header.reclaimed === true && payload.length === 0)) return undefined;
  return {
    topGeneration: Math.max(0, ...commits.map(({ header }) => generationOf(header))),
    schemas: [...new Set(commits.map(({ header }) => header.schema))],
  };
}

function extentOf(first = 0, last = 0, ids: readonly string[]): Extent {
  const sorted = ids.toSorted();
  return { first, last, lowId: sorted[0] ?? "", highId: sorted.at(-1) ?? "" };
}

/** A payload starts on a multiple of four bytes, as it does in a commit's own file. */
function padded(bytes: number): number {
  return Math.ceil(bytes / 4) * 4;
}
