/** The bytes of a dataset's files as they are stored, on a disk or behind requests. Nothing here verifies them. */
import { closeSync, readSync, statSync } from "node:fs";
import { isAbsolute } from "node:path";
import { setImmediate } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import { Suspect } from "../../../connectors/lance/dataset-files.js";
import { NOT_FETCHED, type ReadBytes } from "../../../connectors/lance/format/pages/file-source.js";
import { openForReading, ownCopy } from "../../../connectors/lance/format/pages/open-file.js";
import { unlessAbsent } from "../../../connectors/objects/errno.js";
import type { ObjectStore } from "../../../connectors/objects/object-store.js";
import { hasCode } from "../../../feed/errors.js";
import { inParallel } from "../../../feed/in-parallel.js";

/** What is fetched and cached as one. A request costs as much as transferring several. */
const PART_BYTES = 32 << 10;
const SPARE_PARTS = 2;
const KEPT_OPEN = 64;
/** Up to this size, one request for all of a file costs no more than one for a part of it. */
export const SMALL_FILE_BYTES = 256 << 10;
const PIECE_BYTES = { disk: 1 << 20, remote: 16 << 20 };

const cache = new LRUCache<string, Buffer>({ maxSize: 32 << 20, sizeCalculation: ({ length }) => 256 + length });
let generations = 0;

export interface StoredFile {
  readonly name: string;
  readonly bytes: number;
}

/** A store that ignores `range` will do for small files. */
interface RangedStore extends ObjectStore {
  read(key: string, range?: readonly [first: number, count: number]): Promise<Buffer | undefined>;
  stamp?(key: string): Promise<string | undefined>;
}

/** The parts that one read has used, which must not be evicted before it ends, and those that it lacks. */
export class Parts {
  readonly held = new Map<string, Buffer>();
  readonly lacking = new Map<StoredFile, Set<number>>();
}

export class DatasetBytes {
  readonly remote: boolean;
  /** Whatever is cached of the files, here or by their readers, has this in its key. */
  generation = ++generations;
  private descriptors: Map<string, number> | undefined;
  /** Nearly every number is asked of the same part as the one before. */
  private numbers: { readonly index: number; readonly part: Buffer } | undefined;

  constructor(
    private readonly objects: RangedStore,
    readonly folder: string,
  ) {
    this.remote = !isAbsolute(objects.locate(folder));
  }

  forget(): void {
    this.generation = ++generations;
    this.numbers = undefined;
  }

  /** By name. */
  async sizes(): Promise<Map<string, number>> {
    const found = await this.objects.walk(this.folder);
    return new Map(found.map(({ key, bytes }) => [key.slice(this.folder.length + 1), bytes]));
  }

  /** Changes when the file is written to or replaced. */
  async stamp({ name }: StoredFile): Promise<string | undefined> {
    if (this.remote) return this.objects.stamp?.(`${this.folder}/${name}`);
    const stat = unlessAbsent(() => statSync(this.pathOf(name)));
    return stat && `${stat.ino} ${stat.size} ${stat.ctimeMs}`;
  }

  /** All of a file, past any cache. A piece is valid until the next is asked for. */
  async *pieces(file: StoredFile): AsyncGenerator<Buffer> {
    const step = PIECE_BYTES[this.remote ? "remote" : "disk"];
    const room = Buffer.allocUnsafe(this.remote ? 0 : Math.min(step, file.bytes));
    for (let position = 0; position < file.bytes; position += step) {
      const length = Math.min(step, file.bytes - position);
      if (this.remote) {
        yield await this.request(file, position, length);
        continue;
      }
      if (position > 0) await setImmediate();
      this.fromDisk(file, (read) => read(room, position, length));
      yield room.subarray(0, length);
    }
  }

  /** A look-up visits each file twice, for the ids and then for the rows. Within this call, the file is opened once. */
  keepingOpen<T>(read: () => T): T {
    const descriptors = (this.descriptors = new Map<string, number>());
    try {
      return read();
    } finally {
      this.descriptors = undefined;
      for (const descriptor of descriptors.values()) closeSync(descriptor);
    }
  }

  during<T>(file: StoredFile, parts: Parts, use: (read: ReadBytes) => T): T {
    if (!this.remote) return this.fromDisk(file, use);
    return use((into, position, length) => {
      const found: (Buffer | undefined)[] = [];
      const first = Math.floor(position / PART_BYTES);
      for (let index = first; index * PART_BYTES < position + length; index++)
        found.push(this.part(file, index, parts));
      let [at, skipped] = [0, position - first * PART_BYTES];
      for (const part of found) {
        if (part === undefined) throw NOT_FETCHED;
        at += part.copy(into, at, skipped, Math.min(part.length, skipped + length - at));
        skipped = 0;
      }
    });
  }

  /** For the dataset's one file of 32-bit numbers, which is cached on a disk too. */
  numberAt(file: StoredFile, place: number, parts: Parts): number {
    const index = Math.floor((4 * place) / PART_BYTES);
    if (this.numbers?.index !== index) {
      const part = this.part(file, index, parts);
      if (part === undefined) throw NOT_FETCHED;
      this.numbers = { index, part };
    }
    return this.numbers.part.readUInt32LE((4 * place) % PART_BYTES);
  }

  /** Parts that lie close together come in one request. */
  async fetch(parts: Parts): Promise<void> {
    const { generation } = this;
    const runs: { file: StoredFile; first: number; last: number }[] = [];
    for (const [file, indexes] of parts.lacking) {
      if (file.bytes <= SMALL_FILE_BYTES) {
        runs.push({ file, first: 0, last: Math.ceil(file.bytes / PART_BYTES) - 1 });
        continue;
      }
      for (const index of [...indexes].sort((a, b) => a - b)) {
        const run = runs.at(-1);
        if (run?.file === file && index <= run.last + 1 + SPARE_PARTS) run.last = index;
        else runs.push({ file, first: index, last: index });
      }
    }
    await inParallel(runs, async ({ file, first, last }) => {
      const position = first * PART_BYTES;
      const bytes = await this.request(file, position, Math.min(file.bytes, (last + 1) * PART_BYTES) - position);
      for (let index = first; index <= last; index++) {
        const [key, start] = [`${generation} ${index} ${file.name}`, (index - first) * PART_BYTES];
        const part = ownCopy(bytes.subarray(start, start + PART_BYTES));
        cache.set(key, part);
        if (parts.lacking.get(file)?.has(index) === true) parts.held.set(key, part);
      }
    });
    parts.lacking.clear();
  }

  private part(file: StoredFile, index: number, parts: Parts): Buffer | undefined {
    const key = `${this.generation} ${index} ${file.name}`;
    const held = parts.held.get(key);
    if (held !== undefined) return held;
    let part = cache.get(key);
    if (part === undefined && !this.remote) {
      const room = Buffer.allocUnsafeSlow(Math.min(PART_BYTES, file.bytes - index * PART_BYTES));
      this.fromDisk(file, (read) => read(room, index * PART_BYTES, room.length));
      cache.set(key, (part = room));
    }
    if (part !== undefined) parts.held.set(key, part);
    else parts.lacking.set(file, (parts.lacking.get(file) ?? new Set<number>()).add(index));
    return part;
  }

  private async request({ name, bytes }: StoredFile, position: number, length: number): Promise<Buffer> {
    const range = length === bytes ? undefined : ([position, length] as const);
    const found = await this.objects.read(`${this.folder}/${name}`, range).catch((error: unknown) => {
      // S3 refuses a range that starts past the end of a file that was cut short.
      const isSuspect = hasCode(error, "internal") && (error.details.reason ?? "damaged") === "damaged";
      throw isSuspect ? new Suspect([name], undefined, { cause: error }) : error;
    });
    if (found?.length !== length) throw new Suspect([name]);
    return found;
  }

  private fromDisk<T>({ name }: StoredFile, use: (read: ReadBytes) => T): T {
    const { descriptors } = this;
    const descriptor = descriptors?.get(name) ?? this.open(name);
    if (descriptors !== undefined && descriptors.size < KEPT_OPEN) descriptors.set(name, descriptor);
    try {
      return use((into, position, length) => {
        let count: number;
        try {
          count = readSync(descriptor, into, 0, length, position);
        } catch (cause) {
          throw new Suspect([name], undefined, { cause });
        }
        if (count !== length) throw new Suspect([name]);
      });
    } finally {
      if (descriptors?.get(name) !== descriptor) closeSync(descriptor);
    }
  }

  private open(name: string): number {
    try {
      return openForReading(this.pathOf(name));
    } catch (cause) {
      throw new Suspect([name], undefined, { cause });
    }
  }

  private pathOf(name: string): string {
    return this.objects.locate(`${this.folder}/${name}`);
  }
}
