import { basename, dirname } from "node:path";
import type { Connection, Table } from "@lancedb/lancedb";
import { LRUCache } from "lru-cache";
import { Unretained } from "../../feed/source.js";
import type { Manifest } from "./format/manifest.js";
import { connectTo } from "./library.js";
import type { TableFolder } from "./table-folder.js";

const OPEN_VERSIONS = 8;

/** Lance's handles on the versions of one branch of a table. */
export class TableHandles {
  private connection: Promise<Connection> | undefined;
  private connectedAt = 0;
  private readonly tables = new LRUCache<string, Promise<Table>>({ max: OPEN_VERSIONS });

  constructor(
    private readonly tableRoot: string,
    private readonly branch: string,
    readonly folder: TableFolder,
  ) {}

  open(manifest: Manifest): Promise<Table> {
    // Lance caches by path and version number, which a table that is made again reuses.
    if (this.connectedAt !== this.folder.upheavals) this.forget();
    const table = this.tables.get(manifest.fingerprint) ?? this.checkOut(manifest);
    this.tables.set(manifest.fingerprint, table);
    return table;
  }

  /** After a failure, nothing that Lance has cached is trusted. */
  forget(): void {
    this.connection = undefined;
    this.connectedAt = this.folder.upheavals;
    this.tables.clear();
  }

  private async checkOut(manifest: Manifest): Promise<Table> {
    const { version, fingerprint } = manifest;
    await this.folder.checkDeletions(manifest);
    const connection = await (this.connection ??= connectTo(dirname(this.tableRoot)));
    const table = await connection.openTable(basename(this.tableRoot, ".lance"), undefined, {
      version,
      branch: this.branch,
    });
    await this.folder.newest();
    if ((await this.folder.manifest(version))?.fingerprint !== fingerprint)
      throw new Unretained("its manifest is gone");
    return table;
  }
}
