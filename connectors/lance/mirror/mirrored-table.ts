/** One table of a mirror: its marks, its versions, and Lance's calls on it. */
import { rename } from "node:fs/promises";
import type { Table } from "@lancedb/lancedb";
import { quote } from "../../../feed/errors.js";
import { foreignTable } from "../../../feed/mirror/reshaping.js";
import { MAIN } from "../../../feed/wire.js";
import { storeAt } from "../../objects/destination.js";
import { sync } from "../../objects/durable-files.js";
import { isS3 } from "../../objects/s3-address.js";
import { type LanceColumn, MIRROR_MARKS } from "../format/columns.js";
import type { Manifest } from "../format/manifest.js";
import { createTable } from "../native-calls.js";
import { OpenTables } from "../open-tables.js";
import { quotedName } from "../sql.js";
import { namesAt, pathIn } from "../table-files.js";
import { TableFolder } from "../table-folder.js";
import { TableHandles } from "../table-handles.js";

/** In the metadata of the key's first column: the sink that made the table, the key, and the last delivery that wrote to it. */
export const MARKS = { sink: `${MIRROR_MARKS}sink`, key: `${MIRROR_MARKS}key`, stamp: `${MIRROR_MARKS}stamp` };
/** Earlier formats have no maps, and lose the nulls of a struct. */
const FILE_FORMAT = "2.2";
/** Each compaction writes rows anew, so a busy mirror would fill a disk within Lance's usual week. */
const KEPT_VERSIONS_MS = 3_600_000;

export function markedColumn({ columns }: Manifest): LanceColumn | undefined {
  return columns.find(({ metadata }) => metadata.has(MARKS.sink));
}

export function stampOf(manifest: Manifest): string | undefined {
  return markedColumn(manifest)?.metadata.get(MARKS.stamp);
}

export class MirroredTable {
  readonly folder: TableFolder;
  readonly handles: TableHandles;
  private readonly tables: OpenTables;
  private readonly folderName: string;
  private connectedAt = 0;

  constructor(
    private readonly database: string,
    readonly name: string,
    private readonly sink: string,
  ) {
    this.folderName = `${name}.lance`;
    this.folder = new TableFolder(pathIn(database, this.folderName));
    this.handles = new TableHandles(this.folder.root, MAIN, this.folder);
    this.tables = new OpenTables(database, 1);
  }

  /** Undefined if there is no such table. It throws for one that this sink did not create. */
  async newest(): Promise<Manifest | undefined> {
    const version = await this.folder.newest();
    const manifest = version === 0 ? undefined : await this.folder.manifest(version);
    const maker = manifest && markedColumn(manifest)?.metadata.get(MARKS.sink);
    if (manifest === undefined || maker === this.sink) return manifest;
    throw foreignTable(
      this.name,
      maker === undefined ? ", or which was overwritten" : ` (the sink ${quote(maker)} did)`,
    );
  }

  /** A handle on the newest version. Once the table has been restored, Lance refuses every write through it. */
  async open(): Promise<Table> {
    // Lance caches by path and version number, which a table that is made again reuses.
    if (this.connectedAt !== this.folder.upheavals) this.tables.forgetAll();
    this.connectedAt = this.folder.upheavals;
    return (await this.tables.connection()).openTable(this.name);
  }

  async create(emptyFile: Buffer): Promise<void> {
    this.tables.forgetAll();
    await createTable(await this.tables.connection(), this.name, emptyFile, FILE_FORMAT);
  }

  /** The versions go first, so that a crash leaves none whose files are missing. */
  async drop(): Promise<void> {
    const store = storeAt(this.database);
    for (const { key } of await store.walk(`${this.folderName}/_versions`)) await store.remove(key);
    await store.remove(this.folderName);
  }

  /** LanceDB cannot rename a table, but a folder on a disk can be. On S3 the table is dropped. */
  async moveTo(other: MirroredTable): Promise<void> {
    if (isS3(this.database)) return this.drop();
    await rename(this.folder.root, other.folder.root);
    await sync(this.database);
  }

  async stamp(handle: Table, stamp: string): Promise<void> {
    const manifest = await this.newest();
    const path = quotedName((manifest && markedColumn(manifest)?.name) ?? "");
    await handle.updateFieldMetadata([{ path, metadata: { [MARKS.stamp]: stamp } }]);
  }

  /**
   * Fences every handle that is open, and goes back to `base` unless that would lose an index which a user has made since.
   * It returns whether it went back.
   */
  async restore(base: number | undefined): Promise<boolean> {
    const handle = await this.open();
    const indexes = async (): Promise<string[]> => (await handle.listIndices()).map(({ name }) => name);
    const [newest, present] = [await handle.version(), await indexes()];
    await handle.checkout(base ?? newest);
    const earlier = await indexes();
    const goesBack = base !== undefined && present.every((name) => earlier.includes(name));
    if (!goesBack) await handle.checkout(newest);
    await handle.restore();
    await this.persist();
    return goesBack;
  }

  /** Joins small fragments, brings every index up to date, and removes old versions. */
  async compact(): Promise<void> {
    await (await this.open()).optimize({ cleanupOlderThan: new Date(Date.now() - KEPT_VERSIONS_MS) });
    await this.persist();
  }

  /** Lance never syncs. Given the version that a few rows were written over, this syncs just the files that came since. */
  async persist(base?: Manifest): Promise<void> {
    if (isS3(this.database)) return;
    const newest = await this.newest();
    if (base === undefined || newest === undefined) return storeAt(this.database).persist(this.folderName);
    const filesOf = (manifest: Manifest): string[] =>
      manifest.fragments
        .flatMap(({ files, deletions }) => [...files, ...(deletions === undefined ? [] : [deletions])])
        .map((file) => this.folder.pathOf(manifest, file));
    const known = new Set(filesOf(base));
    const paths = filesOf(newest).filter((path) => !known.has(path));
    for (let version = base.version + 1; version <= newest.version; version++)
      paths.push((await this.folder.manifestPath(version)) ?? this.folder.root);
    const folders = (await namesAt(this.folder.root)).map((name) => pathIn(this.folder.root, name));
    for (const path of [...paths, ...folders, this.folder.root]) await sync(path);
  }
}
