/** Writes one branch of an ordinary Lance table. Rows come as Arrow IPC files. Each write returns the version that it made. */
import { basename, dirname } from "node:path";
import type { Table } from "@lancedb/lancedb";
import { MAIN } from "../../feed/wire.js";
import { lance } from "./library.js";
import { createTable, type NativeTable, nativeTable } from "./native-calls.js";
import { OpenTables } from "./open-tables.js";
import { holdsText } from "./sql.js";

/** Behind Lance's default, so that older readers can open it too. They know 2.1 by name, but crash on its pages. */
const FILE_FORMAT = "2.0";

export class TableWriter {
  private readonly name: string;
  private readonly tables: OpenTables;
  private latest: Table | undefined;

  constructor(
    root: string,
    private readonly branch: string,
  ) {
    this.name = basename(root, ".lance");
    this.tables = new OpenTables(dirname(root), 1);
  }

  async create(rows: Buffer): Promise<number> {
    await createTable(await this.tables.connection(), this.name, rows, FILE_FORMAT);
    return 1;
  }

  /** With the rows' schema, whatever the table had. */
  async overwrite(rows: Buffer): Promise<number> {
    return (await (await this.native()).add(rows, "overwrite")).version;
  }

  async append(rows: Buffer): Promise<number> {
    return (await (await this.native()).add(rows, "append")).version;
  }

  async upsert(key: string, rows: Buffer): Promise<number> {
    return (
      await (await this.native()).mergeInsert([key]).whenMatchedUpdateAll().whenNotMatchedInsertAll().execute(rows)
    ).version;
  }

  async delete(key: string, ids: readonly string[]): Promise<number> {
    return (await (await this.open()).delete(holdsText(key, ids))).version;
  }

  /** Unless the column has an index. */
  async index(key: string): Promise<void> {
    const table = await this.open();
    if ((await table.listIndices()).some(({ columns }) => columns.includes(key))) return;
    await table.createIndex(key, { config: lance().Index.btree() });
  }

  /** Also brings the indexes up to date, and removes versions that are a week old. */
  async compact(): Promise<void> {
    await (await this.open()).optimize();
  }

  async forkFromMain(version: number): Promise<void> {
    const main = await (await this.tables.connection()).openTable(this.name);
    (await (await main.branches()).create(this.branch, MAIN, version)).close();
    main.close();
  }

  async removeFork(): Promise<void> {
    const main = await (await this.tables.connection()).openTable(this.name);
    await (await main.branches()).delete(this.branch);
    main.close();
  }

  close(): void {
    this.latest?.close();
    this.tables.forgetAll();
  }

  private async native(): Promise<NativeTable> {
    return nativeTable(await this.open());
  }

  /** At its newest version, since others may have indexed or compacted it. */
  private async open(): Promise<Table> {
    const table = await this.tables.table(this.name, (connection) =>
      connection.openTable(this.name, undefined, { branch: this.branch }),
    );
    this.latest = table;
    await table.checkoutLatest();
    return table;
  }
}
