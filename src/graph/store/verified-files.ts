import { crc32 } from "node:zlib";
import { type DatasetFiles, Suspect } from "../../../connectors/lance/dataset-files.js";
import { type FileSource, NOT_FETCHED, type ReadBytes } from "../../../connectors/lance/format/pages/file-source.js";
import { item } from "../../../feed/item.js";
import {
  BLOCK_BYTES,
  type CheckedRecord,
  CHECKSUMS_VERSION,
  fileSums,
  matchesBlocks,
  TABLE_FILE,
} from "./checksums.js";
import { type DatasetBytes, Parts, SMALL_FILE_BYTES, type StoredFile } from "./dataset-bytes.js";
import type { Frame } from "./frame.js";

/** A look-up verifies no larger index that has only a checksum of the whole. Unlike a data file, one grows with its type. */
const WHOLE_INDEX_BYTES = 16 << 20;
/** A file can decay without a change to its stamp. */
const TRUSTED_MS = 60_000;

export const MISSING = "is missing";

interface ListedFile extends StoredFile {
  readonly crc: number | undefined;
  /** Where its blocks' checksums start in the dataset's table. */
  readonly firstBlock: number | undefined;
  /** For a file that the table lacks: those checksums, worked out while the whole file was verified. */
  blocks?: Uint32Array;
  source?: FileSource;
  verified?: { readonly stamp: string; readonly at: number; readonly done: Promise<void> };
}

/** What one look-up has fetched, and what it waits for. */
class Lookup extends Parts {
  readonly unverified = new Set<ListedFile>();
}

/** A dataset's files, compared with its record whenever they are read. What does not match throws `Suspect`. */
export class VerifiedFiles implements DatasetFiles {
  readonly remote: boolean;
  /** Where the windows' checksums start in the table. Undefined for a dataset that has no table. */
  private readonly firstWindow: number | undefined;
  private readonly files = new Map<string, ListedFile>();
  private readonly table: Buffer | ListedFile;
  private lookup = new Lookup();

  constructor(
    private readonly bytes: DatasetBytes,
    { header: { files = [], checksums }, payload }: Frame<CheckedRecord>,
  ) {
    this.remote = bytes.remote;
    let firstBlock = checksums === CHECKSUMS_VERSION ? 0 : undefined;
    for (const [name, size, crc] of files) {
      this.files.set(name, { name, bytes: size, crc, firstBlock });
      if (firstBlock !== undefined && name !== TABLE_FILE) firstBlock += Math.ceil(size / BLOCK_BYTES);
    }
    this.firstWindow = firstBlock;
    this.table = this.files.get(TABLE_FILE) ?? payload;
  }

  get hasTable(): boolean {
    return this.firstWindow !== undefined;
  }

  /** Whether a file that has passed is known to be as it was written. */
  get hasChecksums(): boolean {
    return [...this.files.values()].every(({ crc }) => crc !== undefined);
  }

  /** These checksums of windows' columns, if the dataset has any. */
  async windowSums(indexes: readonly number[]): Promise<number[] | undefined> {
    const { firstWindow } = this;
    if (firstWindow === undefined) return undefined;
    return this.reading(() => indexes.map((index) => this.entry(firstWindow + index)));
  }

  async whole(name: string): Promise<Buffer> {
    const file = this.listed(name);
    const pieces: Buffer[] = [];
    for await (const piece of this.bytes.pieces(file)) pieces.push(Buffer.from(piece));
    const content = Buffer.concat(pieces);
    if (file.crc !== undefined && crc32(content) !== file.crc) throw new Suspect([name]);
    return content;
  }

  /** A large file is read once for all of its windows. */
  async verify(name: string): Promise<void> {
    const file = this.listed(name);
    const stamp = file.bytes <= SMALL_FILE_BYTES ? undefined : await this.bytes.stamp(file);
    const { verified } = file;
    if (verified !== undefined && verified.stamp === stamp && performance.now() < verified.at + TRUSTED_MS)
      return verified.done;
    const done = this.compare(file);
    file.verified = stamp === undefined ? undefined : { stamp, at: performance.now(), done };
    await done.catch((error: unknown) => {
      file.verified = undefined;
      throw error;
    });
  }

  source(name: string): FileSource {
    const file = this.listed(name);
    const { crc, bytes: size } = file;
    if (crc !== undefined && (file.firstBlock ?? file.blocks) !== undefined)
      return (file.source ??= this.verifying(file, crc));

    const { bytes, lookup } = this;
    if (crc !== undefined && (size <= WHOLE_INDEX_BYTES || !name.startsWith("_indices/"))) {
      lookup.unverified.add(file);
      throw NOT_FETCHED;
    }
    return {
      identity: `${bytes.generation} ${name} unverified`,
      size,
      during: (use) => bytes.during(file, lookup, use),
    };
  }

  async reading<T>(read: () => T): Promise<T> {
    const lookup = new Lookup();
    for (;;) {
      this.lookup = lookup;
      try {
        return this.bytes.keepingOpen(read);
      } catch (error) {
        if (error !== NOT_FETCHED) throw error;
      } finally {
        this.lookup = new Lookup();
      }
      for (const file of lookup.unverified) await this.compare(file);
      lookup.unverified.clear();
      await this.bytes.fetch(lookup);
    }
  }

  /** After a read that went wrong, since the fault may lie in what was cached. */
  forget(): void {
    this.bytes.forget();
    for (const file of this.files.values()) file.verified = file.source = undefined;
  }

  /** Each of these files that is not as it was written, and how. The table is always among them. By default, all are. */
  async faults(names: Iterable<string> = this.files.keys()): Promise<[name: string, fault: string][]> {
    const sizes = await this.bytes.sizes();
    const faults: [string, string][] = [];
    for (const name of new Set([...names, TABLE_FILE])) {
      const [file, size] = [this.files.get(name), sizes.get(name)];
      if (file === undefined) continue;
      if (size !== file.bytes)
        faults.push([name, size === undefined ? MISSING : `has ${size} bytes, not ${file.bytes}`]);
      else if (file.crc !== undefined && (await this.failsTwice(file))) faults.push([name, "fails its checksum"]);
    }
    return faults;
  }

  private verifying(file: ListedFile, crc: number): FileSource {
    const { name, blocks, firstBlock = 0 } = file;
    const sumOf = (block: number): number => (blocks ? item(blocks, block) : this.entry(firstBlock + block));
    const verified =
      (read: ReadBytes): ReadBytes =>
      (into, position, length) => {
        read(into, position, length);
        const bytes = new Uint8Array(into.buffer, into.byteOffset, length);
        if (!matchesBlocks(bytes, position, crc, sumOf)) throw new Suspect([name]);
      };
    return {
      identity: `${this.bytes.generation} ${name}`,
      size: file.bytes,
      blockBytes: BLOCK_BYTES,
      during: (use) => this.bytes.during(file, this.lookup, (read) => use(verified(read))),
    };
  }

  /** Bytes that were changed on their way here are no damage. */
  private async failsTwice(file: ListedFile): Promise<boolean> {
    const first = await this.crcOf(file);
    if (first === file.crc) return false;
    const second = await this.crcOf(file);
    if (second !== first && second !== file.crc) throw new Suspect([file.name]);
    return second === first;
  }

  private async compare(file: ListedFile): Promise<void> {
    const { name, crc, firstBlock } = file;
    if (crc === undefined) {
      if ((await this.bytes.sizes()).get(name) !== file.bytes) throw new Suspect([name]);
    } else if (firstBlock === undefined) {
      const sums = await fileSums(this.bytes.pieces(file));
      if (sums.crc !== crc) throw new Suspect([name]);
      file.blocks = sums.blocks;
    } else if ((await this.crcOf(file)) !== crc) throw new Suspect([name]);
  }

  private async crcOf(file: ListedFile): Promise<number> {
    let crc = 0;
    for await (const piece of this.bytes.pieces(file)) crc = crc32(piece, crc);
    return crc;
  }

  /** The table is not verified by itself. A wrong entry fails like a wrong block, and `faults` tells which it was. */
  private entry(index: number): number {
    const { table } = this;
    return Buffer.isBuffer(table) ? table.readUInt32LE(4 * index) : this.bytes.numberAt(table, index, this.lookup);
  }

  private listed(name: string): ListedFile {
    const file = this.files.get(name);
    if (file === undefined) throw new Suspect([], "it has lost a file");
    return file;
  }
}
