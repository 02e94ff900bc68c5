/** The files of someone else's Lance table. Nothing here writes. */
import { unescape } from "node:querystring";
import { fileURLToPath } from "node:url";
import { LRUCache } from "lru-cache";
import { inParallel } from "../../feed/in-parallel.js";
import { item } from "../../feed/item.js";
import { expect, Malformed } from "../../feed/malformed.js";
import { MAIN } from "../../feed/wire.js";
import { isS3 } from "../objects/s3-address.js";
import { checkArrowDeletions, readDeletions } from "./format/deletions.js";
import { FragmentReader } from "./format/fragment-list.js";
import type { FileRef, Fragment } from "./format/fragments.js";
import { Manifest } from "./format/manifest.js";
import { type Operation, readOperation } from "./format/transaction.js";
import { pathIn, readIfThere, readWhole } from "./table-files.js";
import { LocalVersions, S3Versions, type VersionIndex } from "./version-index.js";

const MANIFEST_CACHE_BYTES = 48 << 20;
const NONE_DELETED = new Uint32Array(0);

/** Where a branch of the table at `root` keeps its versions. */
export function branchRoot(root: string, branch: string): string {
  return branch === MAIN ? root : pathIn(root, "tree", branch);
}

/** One line of versions: a table's main branch, or another. */
export class TableFolder {
  /** Counts the times that a manifest which had been read was found removed or replaced. */
  upheavals = 0;
  private readonly index: VersionIndex;
  private readonly deletions = new LRUCache<string, { offsets: Uint32Array; physicalRows: number }>({
    maxSize: 16 << 20,
    sizeCalculation: ({ offsets }) => 256 + offsets.byteLength,
  });
  private readonly fragmentReader = new FragmentReader();
  private readonly operations = new WeakMap<Manifest, Operation>();
  private readonly soundDeletions = new LRUCache<string, true>({ maxSize: 1 << 16, sizeCalculation: () => 1 });
  private readonly manifests = new LRUCache<number, { stamp: string; manifest: Manifest }>({
    maxSize: MANIFEST_CACHE_BYTES,
    sizeCalculation: ({ manifest }) => Math.min(8192 + 12 * manifest.bytes, MANIFEST_CACHE_BYTES / 4),
  });

  constructor(readonly root: string) {
    this.index = new (isS3(root) ? S3Versions : LocalVersions)(pathIn(root, "_versions"), () => this.upheavals++);
  }

  /** Rising. */
  async versions(): Promise<readonly number[]> {
    return this.index.all();
  }

  /** Zero when there is none. */
  async newest(): Promise<number> {
    return this.index.newest();
  }

  /** Whether the newest version is this one or a later one. */
  async reaches(version: number): Promise<boolean> {
    return this.index.reaches(version);
  }

  /** Undefined when there is none now. A table that was dropped and made again never gets its predecessor's. */
  async manifest(version: number): Promise<Manifest | undefined> {
    const found = await this.index.locate(version);
    const known = this.manifests.get(version);
    if (known !== undefined && known.stamp === found?.stamp) return known.manifest;
    if (this.manifests.delete(version)) this.upheavals++;
    const bytes = found && (await readIfThere(found.path));
    if (found === undefined || bytes === undefined) return undefined;
    // A reader that was first has handed its own out already, and types are told apart by identity.
    const rival = this.manifests.get(version);
    if (rival?.stamp === found.stamp) return rival.manifest;
    const manifest = Manifest.read(bytes, this.fragmentReader);
    expect(manifest.version === version, "a manifest holds another version than its name says");
    this.manifests.set(version, { stamp: found.stamp, manifest });
    return manifest;
  }

  async manifestPath(version: number): Promise<string | undefined> {
    return (await this.index.locate(version))?.path;
  }

  /** Undefined when no transaction is stored. */
  async operation(manifest: Manifest): Promise<Operation | undefined> {
    const operation = this.operations.get(manifest) ?? (await this.readOperation(manifest));
    if (operation !== undefined) this.operations.set(manifest, operation);
    return operation;
  }

  private async readOperation(manifest: Manifest): Promise<Operation | undefined> {
    const { transactionFile: name } = manifest;
    try {
      const file = /^[\w-]+\.txn$/.test(name) ? pathIn(this.root, "_transactions", name) : undefined;
      const bytes = manifest.inlineTransaction ?? (file === undefined ? undefined : await readIfThere(file));
      return bytes && readOperation(bytes);
    } catch (error) {
      if (error instanceof Malformed) return { kind: "unknown" };
      throw error;
    }
  }

  pathOf(manifest: Manifest, { folder, name, base }: FileRef): string {
    if (base === undefined) return pathIn(this.root, folder, name);
    const { path, isDatasetRoot } = manifest.basePath(base);
    const root = path.startsWith("file://") ? fileURLToPath(path) : isS3(path) ? unescape(path) : path;
    expect(isS3(this.root) ? isS3(root) : !root.includes("://"), "a file lies in another kind of store than its table");
    return pathIn(root, isDatasetRoot ? folder : "", name);
  }

  /** The offsets of a fragment's deleted rows, rising. */
  async deleted(manifest: Manifest, fragment: Fragment): Promise<Uint32Array> {
    const { deletions, physicalRows } = fragment;
    const known = this.knownDeleted(fragment);
    if (known !== undefined || deletions === undefined) return known ?? NONE_DELETED;
    const offsets = readDeletions(deletions, await readWhole(this.pathOf(manifest, deletions)), physicalRows);
    this.deletions.set(deletions.name, { offsets, physicalRows });
    this.soundDeletions.set(deletions.name, true);
    return offsets;
  }

  /** The same for each of several fragments. */
  async deletedIn(manifest: Manifest, fragments: readonly Fragment[]): Promise<Uint32Array[]> {
    const found = fragments.map((fragment) => this.knownDeleted(fragment) ?? fragment);
    const unread = [...found.keys()].filter((index) => !(found[index] instanceof Uint32Array));
    if (unread.length > 0)
      await inParallel(unread, async (index) => {
        found[index] = await this.deleted(manifest, item(fragments, index));
      });
    return found.filter((offsets) => offsets instanceof Uint32Array);
  }

  private knownDeleted({ deletions, physicalRows }: Fragment): Uint32Array | undefined {
    if (deletions === undefined) return NONE_DELETED;
    const known = this.deletions.get(deletions.name);
    return known?.physicalRows === physicalRows && known.offsets.length === deletions.count ? known.offsets : undefined;
  }

  /** Lance allocates whatever size a damaged Arrow file names, and that kills the process. So it sees only sound ones. */
  async checkDeletions(manifest: Manifest): Promise<void> {
    const unchecked = manifest.fragments.flatMap(({ deletions }) =>
      deletions?.encoding === "arrow" && !this.soundDeletions.has(deletions.name) ? deletions : [],
    );
    await inParallel(unchecked, async (deletions) => {
      checkArrowDeletions(await readWhole(this.pathOf(manifest, deletions)));
      this.soundDeletions.set(deletions.name, true);
    });
  }
}
