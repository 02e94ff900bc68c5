/** Which versions a table has now. Retention leaves holes, so only a listing shows that nothing is newer. */
import { type BigIntStats, statSync } from "node:fs";
import { hasCode } from "../../feed/errors.js";
import { unlessAbsent } from "../objects/errno.js";
import { namesIn } from "../objects/local-store.js";
import { type S3Entry, S3Store } from "../objects/s3-store.js";

const LAST_VERSION = 2n ** 64n - 1n;
const LAST_DIGITS = { high: "18446744073", low: 709_551_615 };
/** Well above the tick of any clock that gives files a fraction of a second. */
const SETTLED_MS = 25;
const RELIST_MS = 1000;
/** The head, its parent, and room for Lance's own other files. */
const TOP_ENTRIES = 4;

export interface ManifestFile {
  readonly path: string;
  /** Differs for a file that was replaced. */
  readonly stamp: string;
}

export interface VersionIndex {
  /** Rising. */
  all(): Promise<readonly number[]> | readonly number[];
  /** Zero when there is none. */
  newest(): Promise<number> | number;
  /** Whether the newest is this one or a later one. */
  reaches(version: number): Promise<boolean> | boolean;
  locate(version: number): Promise<ManifestFile | undefined> | ManifestFile | undefined;
}

/** In the naming that sorts the newest first. */
export function manifestName(version: number): string {
  return `${LAST_VERSION - BigInt(version)}.manifest`;
}

export function oldManifestName(version: number): string {
  return `${version}.manifest`;
}

function versionOf(name: string): number | undefined {
  if (!/^\d{1,20}\.manifest$/.test(name)) return undefined;
  const digits = name.slice(0, -".manifest".length);
  const version = digits.length === 20 ? countedDown(digits) : Number(digits);
  return Number.isSafeInteger(version) && version > 0 ? version : undefined;
}

/** Every listing does this for every name, and a bigint would be most of its cost. */
function countedDown(digits: string): number {
  return digits.startsWith(LAST_DIGITS.high)
    ? LAST_DIGITS.low - Number(digits.slice(LAST_DIGITS.high.length))
    : Number(LAST_VERSION - BigInt(digits));
}

function rising(names: readonly string[]): number[] {
  const versions = new Set<number>();
  for (const name of names) versions.add(versionOf(name) ?? 0);
  versions.delete(0);
  return [...versions].sort((a, b) => a - b);
}

interface Listing {
  readonly versions: readonly number[];
  readonly stamp: string;
  readonly newestStamp: string | undefined;
  /** When the folder was first seen with this stamp, and when it was listed. */
  readonly seen: number;
  readonly listed: number;
}

export class LocalVersions implements VersionIndex {
  private listing: Listing | undefined;

  /** `onUpheaval` is called when the version that was the newest is found removed or replaced. */
  constructor(
    private readonly folder: string,
    private readonly onUpheaval: () => void,
  ) {}

  /**
   * An earlier listing stands while the folder's own times do, provided that it was made a clock tick after they were
   * first seen: a change within one tick would not move them. Some mounts never move them, so the ends are checked too,
   * and no listing lasts over a second.
   */
  all(): readonly number[] {
    const { folder, listing } = this;
    const stat = statOf(folder);
    const now = performance.now();
    const newest = listing?.versions.at(-1) ?? 0;
    const newestStays = this.locate(newest)?.stamp === listing?.newestStamp;
    if (!newestStays) this.onUpheaval();
    const unmoved = listing?.stamp === stampOf(stat);
    if (unmoved && stat !== undefined && stat.ctimeNs % 1_000_000_000n !== 0n) {
      const stands = listing.listed - listing.seen >= SETTLED_MS && now - listing.listed < RELIST_MS;
      if (stands && newestStays && this.locate(newest + 1) === undefined) return listing.versions;
    }
    const names = namesIn(folder);
    // A listing that raced a commit and a cleanup could miss both the old head and the new.
    if (stampOf(statOf(folder)) !== stampOf(stat)) names.push(...namesIn(folder));
    const versions = rising(names);
    const newestStamp = this.locate(versions.at(-1) ?? 0)?.stamp;
    this.listing = { versions, stamp: stampOf(stat), newestStamp, seen: unmoved ? listing.seen : now, listed: now };
    return versions;
  }

  newest(): number {
    return this.all().at(-1) ?? 0;
  }

  /** A version that is there needs no listing, while the last listing's newest shows that this is still its table. */
  reaches(version: number): boolean {
    const { listing } = this;
    const sameTable =
      listing?.newestStamp !== undefined && this.locate(listing.versions.at(-1) ?? 0)?.stamp === listing.newestStamp;
    return (sameTable && this.locate(version) !== undefined) || version <= this.newest();
  }

  locate(version: number): ManifestFile | undefined {
    for (const name of [manifestName(version), oldManifestName(version)]) {
      const path = `${this.folder}/${name}`;
      const stat = statOf(path);
      if (stat !== undefined) return { path, stamp: stampOf(stat) };
    }
    return undefined;
  }
}

/** The newest names sort first, so one short listing finds the head. What is known of the rest holds while that is unchanged. */
export class S3Versions implements VersionIndex {
  private readonly store: S3Store;
  private known = new Map<number, ManifestFile | undefined>();
  private top = "";
  /** The listing showed all versions from the first of these to the second. */
  private listed: readonly [number, number] = [1, 0];
  private oldNaming = false;
  /** Under some policies, S3 denies a request for an object that does not exist. */
  private hidesAbsence = false;

  constructor(
    folder: string,
    private readonly onUpheaval: () => void,
  ) {
    this.store = new S3Store(folder);
  }

  async all(): Promise<readonly number[]> {
    return this.note(await this.store.entries("", "level"), true);
  }

  async newest(): Promise<number> {
    const top = this.oldNaming ? [] : await this.store.entries("", "level", TOP_ENTRIES);
    const usable = top.some(({ name }) => /^\d{20}\.manifest$/.test(name)) && !top.some(({ name }) => isOldName(name));
    const complete = top.length < TOP_ENTRIES;
    const holdsHead = usable && (complete || !(await this.hasSuccessor(top)));
    return (holdsHead ? this.note(top, complete) : await this.all()).at(-1) ?? 0;
  }

  async reaches(version: number): Promise<boolean> {
    return version <= (await this.newest());
  }

  async locate(version: number): Promise<ManifestFile | undefined> {
    const { known, listed } = this;
    if (known.has(version) || (listed[0] <= version && version <= listed[1])) return known.get(version);
    for (const name of listed[1] === 0
      ? [manifestName(version), oldManifestName(version)]
      : [this.oldNaming ? oldManifestName(version) : manifestName(version)]) {
      const stamp = await this.store.stamp(name);
      if (stamp !== undefined) return known.set(version, { path: this.store.locate(name), stamp }).get(version);
    }
    return undefined;
  }

  /** Names that were copied in order look sorted on a store that lists in the order of writing, with newer ones last. */
  private async hasSuccessor(top: readonly S3Entry[]): Promise<boolean> {
    if (this.hidesAbsence) return false;
    const next = (rising(top.map(({ name }) => name)).at(-1) ?? 0) + 1;
    try {
      return (await this.store.stamp(manifestName(next))) !== undefined;
    } catch (error) {
      if (!hasCode(error, "internal") || error.details.reason !== "permission_denied") throw error;
      this.hidesAbsence = true;
      return false;
    }
  }

  private note(entries: readonly S3Entry[], complete: boolean): number[] {
    const versions = rising(entries.map(({ name }) => name));
    const top = JSON.stringify(entries.slice(0, TOP_ENTRIES));
    const [, last] = this.listed;
    const lastStamp = this.known.get(last)?.stamp;
    if (complete || top !== this.top) this.known = new Map();
    for (const { name, stamp } of entries) {
      const version = versionOf(name);
      if (version !== undefined) this.known.set(version, { path: this.store.locate(name), stamp });
    }
    this.oldNaming = entries.some(({ name }) => isOldName(name));
    [this.top, this.listed] = [top, [complete ? 1 : (versions[0] ?? 1), versions.at(-1) ?? 0]];
    // Also when it has only left the short listing: a table that was made again may have grown past it.
    if (last > 0 && this.known.get(last)?.stamp !== lastStamp) this.onUpheaval();
    return versions;
  }
}

function isOldName(name: string): boolean {
  return /^\d{1,19}\.manifest$/.test(name);
}

function statOf(path: string): BigIntStats | undefined {
  return unlessAbsent(() => statSync(path, { bigint: true, throwIfNoEntry: false }));
}

function stampOf(stat: BigIntStats | undefined): string {
  return stat === undefined ? "" : `${stat.ino} ${stat.size} ${stat.mtimeNs} ${stat.ctimeNs}`;
}
