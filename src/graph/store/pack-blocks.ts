/** Reads the indexes and blocks of packs, and keeps the latest in memory. */
import { LRUCache } from "lru-cache";
import type { ObjectStore } from "../../../connectors/objects/object-store.js";
import { Frames } from "./frame.js";
import {
  decodeBlock,
  type Pack,
  PACK_FORMATS,
  type PackBlock,
  type PackEntry,
  type PackIndex,
  partName,
  type StoredBlock,
} from "./pack-format.js";

const INDEX_CACHE_BYTES = 4 << 20;
/** In stored bytes. A block takes a few times as much in memory. */
const BLOCK_CACHE_BYTES = 2 << 20;
/** A reader that goes from one block to the next is catching up, and is given this much in each request. */
const READ_AHEAD_BYTES = 1 << 20;

/** Another process has replaced the pack with a larger one, or with a later revision. */
export class PackGone extends Error {}

interface Piece {
  readonly key: string;
  readonly offset: number;
  readonly bytes: Buffer;
}

export class PackBlocks {
  private readonly indexFrames: Frames<PackIndex>;
  private readonly blockFrames: Frames<StoredBlock>;
  private readonly indexes = new LRUCache<string, Promise<readonly PackBlock[]>>({ maxSize: INDEX_CACHE_BYTES });
  private readonly blocks = new LRUCache<PackBlock, Promise<PackEntry[]>>({ maxSize: BLOCK_CACHE_BYTES });
  private lastRead: { readonly folder: string; readonly block: PackBlock } | undefined;
  private ahead: Piece | undefined;

  constructor(private readonly objects: ObjectStore) {
    this.indexFrames = new Frames<PackIndex>(objects, "a pack's index", PACK_FORMATS);
    this.blockFrames = new Frames<StoredBlock>(objects, "a block of a pack", PACK_FORMATS);
  }

  index(pack: Pack): Promise<readonly PackBlock[]> {
    return cached(this.indexes, pack.key, pack.indexBytes, async () => {
      const read = (): Promise<Buffer | undefined> => this.range(pack, 0, pack.indexBytes);
      const frame = await this.indexFrames.readWith(read, pack.key, partName(pack.folder, pack, "index"));
      if (frame === undefined) throw new PackGone();
      return frame.header.blocks;
    });
  }

  entries(pack: Pack, block: PackBlock): Promise<PackEntry[]> {
    return cached(this.blocks, block, Math.min(block.bytes, BLOCK_CACHE_BYTES), async () => {
      const { folder, key } = pack;
      const offset = pack.indexBytes + block.offset;
      const { lastRead } = this;
      const follows = lastRead?.folder === folder && lastRead.block.last + 1 === block.first;
      this.lastRead = { folder, block };
      // Such a reader does not come back, and would push all else out of the cache.
      if (follows) this.blocks.delete(lastRead.block);
      // What failed its checksum is read again from storage, and not from what was read ahead.
      const read = (isRepeat: boolean): Promise<Buffer | undefined> =>
        follows && !isRepeat ? this.readAhead(pack, offset, block.bytes) : this.range(pack, offset, block.bytes);
      const frame = await this.blockFrames.readWith(read, key, partName(folder, block, "block"));
      if (frame === undefined) throw new PackGone();
      return decodeBlock(frame);
    });
  }

  private async readAhead(pack: Pack, offset: number, length: number): Promise<Buffer | undefined> {
    let piece = this.ahead;
    if (piece?.key !== pack.key || offset < piece.offset || offset + length > piece.offset + piece.bytes.length) {
      const bytes = await this.range(pack, offset, Math.max(length, READ_AHEAD_BYTES));
      if (bytes === undefined) return undefined;
      piece = this.ahead = { key: pack.key, offset, bytes };
    }
    // A copy, so that one cached commit does not keep the whole piece in memory.
    return Buffer.from(piece.bytes.subarray(offset - piece.offset, offset - piece.offset + length));
  }

  /** A pack that was cut short gives fewer bytes, which fail their checksum. S3 would refuse the request instead. */
  private async range({ key, bytes }: Pack, offset: number, length: number): Promise<Buffer | undefined> {
    return offset < bytes ? this.objects.read(key, [offset, Math.min(length, bytes - offset)]) : Buffer.alloc(0);
  }
}

/** Those who ask at once share one read. A failure is not kept. */
function cached<K extends string | object, V>(
  cache: LRUCache<K, Promise<V>>,
  key: K,
  size: number,
  read: () => Promise<V>,
): Promise<V> {
  const known = cache.get(key);
  if (known !== undefined) return known;
  const reading = read();
  cache.set(key, reading, { size });
  reading.catch(() => cache.delete(key));
  return reading;
}
