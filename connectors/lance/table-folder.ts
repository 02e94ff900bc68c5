/** The files of someone else's Lance table. Nothing here writes. */
import { type BigIntStats, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { LRUCache } from "lru-cache";
import { isErrno } from "../objects/durable-files.js";
import { checkArrowDeletions, readDeletions } from "./format/deletions.js";
import type { FileRef, Fragment } from "./format/fragments.js";
import { expect, Malformed } from "./format/malformed.js";
import { Manifest } from "./format/manifest.js";
import { type Operation, readOperation } from "./format/transaction.js";

const LAST_VERSION = 2n ** 64n - 1n;
const MANIFEST_CACHE_BYTES = 48 << 20;
/** Well above the tick of any clock that gives files a fraction of a second. */
const SETTLED_MS = 25;
const RELIST_MS = 1000;

interface Listing {
  readonly versions: readonly number[];
  readonly stamp: string;
  readonly newestStamp: string | undefined;
  /** When the folder was first seen with this stamp, and when it was listed. */
  readonly seen: number;
  readonly listed: number;
}

/** One line of versions: a table's main branch, or another. */
export class TableFolder {
  /** Counts the times that a manifest which had been read was found removed or replaced. */
  upheavals = 0;
  private listing: Listing | undefined;
  private readonly deletions = new LRUCache<string, Uint32Array>({
    maxSize: 16 << 20,
    sizeCalculation: (offsets) => 256 + offsets.byteLength,
  });
  private readonly soundDeletions = new LRUCache<string, true>({ maxSize: 1 << 16, sizeCalculation: () => 1 });
  private readonly manifests = new LRUCache<number, { stamp: string; manifest: Manifest }>({
    maxSize: MANIFEST_CACHE_BYTES,
    sizeCalculation: ({ manifest }) => Math.min(8192 + 12 * manifest.bytes, MANIFEST_CACHE_BYTES / 4),
  });

  constructor(readonly root: string) {}

  /**
   * Rising. Retention leaves holes, so only a listing shows that nothing is newer. An earlier listing stands while the
   * folder's own times do, provided that it was made a clock tick after they were first seen: a change within one tick
   * would not move them. Some mounts never move them, so the ends are checked too, and no listing lasts over a second.
   */
  versions(): readonly number[] {
    const folder = join(this.root, "_versions");
    const { listing } = this;
    const stat = statOf(folder);
    const now = performance.now();
    const newest = listing?.versions.at(-1) ?? 0;
    const newestStays = this.locate(newest)?.stamp === listing?.newestStamp;
    if (!newestStays) this.upheavals++;
    const unmoved = listing?.stamp === stampOf(stat);
    if (unmoved && stat !== undefined && stat.ctimeNs % 1_000_000_000n !== 0n) {
      const stands = listing.listed - listing.seen >= SETTLED_MS && now - listing.listed < RELIST_MS;
      if (stands && newestStays && this.locate(newest + 1) === undefined) return listing.versions;
    }
    const names = namesIn(folder);
    // A listing that raced a commit and a cleanup could miss both the old head and the new.
    if (stampOf(statOf(folder)) !== stampOf(stat)) names.push(...namesIn(folder));
    const versions = [...new Set(names.flatMap(versionOf))].sort((a, b) => a - b);
    const newestStamp = this.locate(versions.at(-1) ?? 0)?.stamp;
    this.listing = { versions, stamp: stampOf(stat), newestStamp, seen: unmoved ? listing.seen : now, listed: now };
    return versions;
  }

  /** Undefined when there is none now. A table that was dropped and made again never gets its predecessor's. */
  manifest(version: number): Manifest | undefined {
    const found = this.locate(version);
    const known = this.manifests.get(version);
    if (known !== undefined && known.stamp === found?.stamp) return known.manifest;
    if (this.manifests.delete(version)) this.upheavals++;
    const bytes = found && unlessAbsent(() => readFileSync(found.path));
    if (found === undefined || bytes === undefined) return undefined;
    const manifest = Manifest.read(bytes);
    expect(manifest.version === version, "a manifest holds another version than its name says");
    this.manifests.set(version, { stamp: found.stamp, manifest });
    return manifest;
  }

  /** Undefined when no transaction is stored. */
  operation(manifest: Manifest): Operation | undefined {
    const { transactionFile: name } = manifest;
    try {
      const file = /^[\w-]+\.txn$/.test(name) ? join(this.root, "_transactions", name) : undefined;
      const bytes =
        manifest.inlineTransaction ?? (file === undefined ? undefined : unlessAbsent(() => readFileSync(file)));
      return bytes && readOperation(bytes);
    } catch (error) {
      if (error instanceof Malformed) return { kind: "unknown" };
      throw error;
    }
  }

  pathOf(manifest: Manifest, { folder, name, base }: FileRef): string {
    if (base === undefined) return join(this.root, folder, name);
    const { path, isDatasetRoot } = manifest.basePath(base);
    const root = path.startsWith("file://") ? fileURLToPath(path) : path;
    expect(!root.includes("://"), "a file lies in an object store");
    return join(root, isDatasetRoot ? folder : "", name);
  }

  /** The offsets of a fragment's deleted rows, rising. */
  deleted(manifest: Manifest, { deletions, physicalRows }: Fragment): Uint32Array {
    if (deletions === undefined) return new Uint32Array(0);
    const key = `${deletions.name} ${deletions.count} ${physicalRows}`;
    const offsets =
      this.deletions.get(key) ?? readDeletions(deletions, readFileSync(this.pathOf(manifest, deletions)), physicalRows);
    this.deletions.set(key, offsets);
    this.soundDeletions.set(deletions.name, true);
    return offsets;
  }

  /** Lance allocates whatever size a damaged Arrow file names, and that kills the process. So it sees only sound ones. */
  checkDeletions(manifest: Manifest): void {
    for (const { deletions } of manifest.fragments) {
      if (deletions?.encoding !== "arrow" || this.soundDeletions.has(deletions.name)) continue;
      checkArrowDeletions(readFileSync(this.pathOf(manifest, deletions)));
      this.soundDeletions.set(deletions.name, true);
    }
  }

  private locate(version: number): { path: string; stamp: string } | undefined {
    for (const name of [manifestName(version), `${version}.manifest`]) {
      const path = join(this.root, "_versions", name);
      const stat = statOf(path);
      if (stat !== undefined) return { path, stamp: stampOf(stat) };
    }
    return undefined;
  }
}

/** In the naming that sorts the newest first. */
export function manifestName(version: number): string {
  return `${LAST_VERSION - BigInt(version)}.manifest`;
}

function versionOf(name: string): number[] {
  const digits = /^(\d{1,20})\.manifest$/.exec(name)?.[1];
  if (digits === undefined) return [];
  const version = Number(digits.length === 20 ? LAST_VERSION - BigInt(digits) : digits);
  return Number.isSafeInteger(version) && version > 0 ? [version] : [];
}

function statOf(path: string): BigIntStats | undefined {
  return unlessAbsent(() => statSync(path, { bigint: true, throwIfNoEntry: false }));
}

function stampOf(stat: BigIntStats | undefined): string {
  return stat === undefined ? "" : `${stat.ino} ${stat.size} ${stat.mtimeNs} ${stat.ctimeNs}`;
}

/** A denied or failed listing throws. */
export function namesIn(folder: string): string[] {
  return (statOf(folder) && unlessAbsent(() => readdirSync(folder))) ?? [];
}

export function unlessAbsent<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (isErrno(error, "ENOENT", "ENOTDIR")) return undefined;
    throw error;
  }
}
