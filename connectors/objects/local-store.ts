import { closeSync, existsSync, openSync, readdirSync, readFileSync, readSync, renameSync, statSync } from "node:fs";
import { mkdir, readdir, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join, resolve, sep } from "node:path";
import { createFile, replaceByLink, replaceFile, sync, temporaryBeside } from "./durable-files.js";
import { isErrno, unlessAbsent } from "./errno.js";
import { writingIn } from "./no-space.js";
import type { ObjectStore, StoredObject } from "./object-store.js";
import { watchFolder } from "./watch-folder.js";

/** A file system can serve several with one write of its journal. */
const SYNCS_AT_ONCE = 8;
/** File systems allow a file a thousand names or more. */
const LINKS_TO_A_FILE = 256;
const IF_THERE = { throwIfNoEntry: false } as const;
const TEMPORARY = /^\..*\.tmp$/;

/** A folder on a file system that has hard links. */
export class LocalStore implements ObjectStore {
  private readonly root: string;
  private readonly start: string;
  private readonly durableFolders = new Set<string>();

  constructor(root: string) {
    this.root = resolve(root);
    this.start = join(this.root, sep);
  }

  // eslint-disable-next-line @typescript-eslint/require-await -- failures must reject, as in every store
  async read(key: string, range?: readonly [number, number]): Promise<Buffer | undefined> {
    // Objects are small. Four trips through the thread pool, or building an ENOENT error, cost more than reading one.
    const path = this.locate(key);
    return unlessAbsent(() => {
      if (range !== undefined) return readRange(path, ...range);
      const stat = statSync(path, IF_THERE);
      return stat && readSized(path, stat.size);
    });
  }

  create(key: string, bytes: Uint8Array): Promise<boolean> {
    const path = this.locate(key);
    return writingIn(this.root, async () => {
      await this.makeFolder(dirname(path));
      if (!(await createFile(path, bytes))) return false;
      await sync(dirname(path));
      return true;
    });
  }

  overwrite(key: string, bytes: Uint8Array, durable = false): Promise<void> {
    const path = this.locate(key);
    const temporary = temporaryBeside(path);
    return writingIn(this.root, async () => {
      await this.makeFolder(dirname(path));
      if (durable) return replaceFile(path, [bytes]);
      try {
        await writeFile(temporary, bytes);
        await rename(temporary, path);
      } catch (error) {
        await rm(temporary, { force: true });
        throw error;
      }
    });
  }

  /** They become hard links to one file. */
  async shrink(keys: readonly string[], bytes: Uint8Array): Promise<void> {
    for (let start = 0; start < keys.length; start += LINKS_TO_A_FILE) {
      const [first = "", ...others] = keys.slice(start, start + LINKS_TO_A_FILE);
      await this.overwrite(first, bytes);
      for (const key of others) await writingIn(this.root, () => replaceByLink(this.locate(first), this.locate(key)));
    }
  }

  move(from: string, to: string): Promise<void> {
    const path = this.locate(to);
    return writingIn(this.root, async () => {
      await this.makeFolder(dirname(path));
      unlessAbsent(() => renameSync(this.locate(from), path));
      await sync(dirname(path));
    });
  }

  watch(prefix: string, wake: () => void): () => void {
    const folder = this.locate(prefix);
    // The name shows before its writer has synced it. Waking at once would pass on what a power cut can still undo.
    return watchFolder(folder, () => void sync(folder).then(wake, wake));
  }

  // eslint-disable-next-line @typescript-eslint/require-await -- as for `read`
  async list(prefix: string): Promise<string[]> {
    return namesIn(this.locate(prefix)).filter((name) => !TEMPORARY.test(name));
  }

  // eslint-disable-next-line @typescript-eslint/require-await -- as for `read`
  async halfWritten(prefix: string): Promise<StoredObject[]> {
    const keys = namesIn(this.locate(prefix)).flatMap((name) => (TEMPORARY.test(name) ? `${prefix}/${name}` : []));
    return keys.map((key) => ({ key, bytes: statSync(this.locate(key), IF_THERE)?.size ?? 0 }));
  }

  async walk(prefix: string): Promise<StoredObject[]> {
    const found: StoredObject[] = [];
    for (const key of namesIn(this.locate(prefix)).map((name) => `${prefix}/${name}`)) {
      const stat = statSync(this.locate(key), IF_THERE);
      if (stat?.isDirectory() === true) for (const inner of await this.walk(key)) found.push(inner);
      else if (stat !== undefined) found.push({ key, bytes: stat.size });
    }
    return found;
  }

  async remove(key: string): Promise<void> {
    try {
      // A file system that copies on write needs room even for this.
      await writingIn(this.root, () => rm(this.locate(key), { recursive: true, force: true }));
    } catch (error) {
      if (!isErrno(error, "ENOTEMPTY")) throw error;
    }
  }

  locate(prefix: string): string {
    return prefix === "" ? this.root : this.start + prefix;
  }

  async persist(prefix: string, sinceMs = 0): Promise<void> {
    const folder = this.locate(prefix);
    const paths = (await readdir(folder, { recursive: true }))
      .map((name) => join(folder, name))
      .filter((path) => sinceMs === 0 || (statSync(path, IF_THERE)?.mtimeMs ?? 0) >= sinceMs)
      .concat(folder);
    await writingIn(this.root, async () => {
      while (paths.length > 0) await Promise.all(paths.splice(0, SYNCS_AT_ONCE).map(sync));
      await this.makeFolder(dirname(folder));
      await sync(dirname(folder));
    });
  }

  /** A folder that exists may have been made a moment ago by a process that has not synced its name yet. */
  private async makeFolder(folder: string): Promise<void> {
    if (this.durableFolders.has(folder) && existsSync(folder)) return;
    const first = await mkdir(folder, { recursive: true });
    const top = first !== undefined && first.length <= this.root.length ? dirname(first) : this.root;
    for (let made = folder; made !== top; made = dirname(made)) await sync(dirname(made));
    this.durableFolders.add(folder);
  }
}

/** Spares `readFileSync` its second look at the size, unless the file was replaced meanwhile. */
function readSized(path: string, size: number): Buffer {
  const file = openSync(path, "r");
  try {
    const bytes = Buffer.allocUnsafe(size + 1);
    return readSync(file, bytes, 0, size + 1, 0) === size ? bytes.subarray(0, size) : readFileSync(file);
  } finally {
    closeSync(file);
  }
}

/** Fewer bytes if the file ends first. */
function readRange(path: string, offset: number, length: number): Buffer {
  const file = openSync(path, "r");
  try {
    const bytes = Buffer.allocUnsafe(length);
    return bytes.subarray(0, readSync(file, bytes, 0, length, offset));
  } finally {
    closeSync(file);
  }
}

/** None for a folder that is absent. A denied or failed listing throws. */
export function namesIn(folder: string): string[] {
  return unlessAbsent(() => statSync(folder, IF_THERE) && readdirSync(folder)) ?? [];
}
