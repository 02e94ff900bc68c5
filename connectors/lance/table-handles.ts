import { basename, dirname } from "node:path";
import type { Connection, Table } from "@lancedb/lancedb";
import { Unretained } from "../../feed/source.js";
import type { Manifest } from "./format/manifest.js";
import { OpenTables } from "./open-tables.js";
import { failsToDecode } from "./table-features.js";
import type { TableFolder } from "./table-folder.js";
import { openStandIn } from "./table-stand-in.js";

const OPEN_VERSIONS = 8;
const PLAIN_NAME = /^[\w-][\w.-]*\.lance$/;

/** Lance's handles on the versions of one branch of a table. */
export class TableHandles {
  private connectedAt = 0;
  private readonly tables: OpenTables;
  private readonly standIns = new WeakSet<Table>();

  constructor(
    private readonly tableRoot: string,
    private readonly branch: string,
    readonly folder: TableFolder,
  ) {
    this.tables = new OpenTables(dirname(tableRoot), OPEN_VERSIONS);
  }

  /** Without `withIndexes`, Lance may or may not have them. */
  async open(manifest: Manifest, withIndexes = false): Promise<Table> {
    const { tables, folder } = this;
    // Lance caches by path and version number, which a table that is made again reuses.
    if (this.connectedAt !== folder.upheavals) this.forget();
    const table = await tables.table(manifest.fingerprint, (connection) => this.checkOut(connection, manifest));
    if (!withIndexes || !this.standIns.has(table)) return table;
    return tables.table(`${manifest.fingerprint} with indexes`, () => openStandIn(folder.root, manifest, true));
  }

  /** After a failure, nothing that Lance has cached is trusted. */
  forget(): void {
    this.connectedAt = this.folder.upheavals;
    this.tables.forgetAll();
  }

  private async checkOut(connection: Connection, manifest: Manifest): Promise<Table> {
    const { version, fingerprint } = manifest;
    await this.folder.checkDeletions(manifest);
    let table = await this.byName(connection, manifest);
    if (table === undefined) this.standIns.add((table = await openStandIn(this.folder.root, manifest, false)));
    await this.folder.newest();
    if ((await this.folder.manifest(version))?.fingerprint !== fingerprint)
      throw new Unretained("its manifest is gone");
    return table;
  }

  /** Undefined where it takes a stand-in. */
  private async byName(connection: Connection, { version, columns }: Manifest): Promise<Table | undefined> {
    const { tableRoot, branch } = this;
    if (!PLAIN_NAME.test(basename(tableRoot)) || columns.some(({ needsStandIn }) => needsStandIn)) return undefined;
    try {
      return await connection.openTable(basename(tableRoot, ".lance"), undefined, { version, branch });
    } catch (error) {
      // The fault may lie with the newest version, which Lance reads first.
      if (failsToDecode(error)) return undefined;
      throw error;
    }
  }
}
