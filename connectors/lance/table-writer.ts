/**
 * Writes one branch of an ordinary Lance table. Rows come as Arrow IPC files, and go to Lance's native calls as they are:
 * its JavaScript layer would encode them again, with apache-arrow's faults. Each write answers the version that it made.
 */
import { basename, dirname } from "node:path";
import type { Table } from "@lancedb/lancedb";
import {
  Data,
  type DataType,
  type Field,
  RecordBatch,
  RecordBatchFileWriter,
  RecordBatchReader,
  Struct,
} from "apache-arrow";
import { MAIN } from "../../feed/wire.js";
import { lance } from "./library.js";
import { OpenTables } from "./open-tables.js";
import { holdsText } from "./sql.js";

/** Behind Lance's default, so that older readers can open it too. They know 2.1 by name, but crash on its pages. */
const FILE_FORMAT = "2.0";

type Made = Promise<{ version: number }>;

interface NativeMerge {
  whenMatchedUpdateAll(): NativeMerge;
  whenNotMatchedInsertAll(): NativeMerge;
  execute(rows: Buffer): Made;
}

interface NativeTable {
  readonly inner: { add(rows: Buffer, mode: string): Made; mergeInsert(on: string[]): NativeMerge };
}

interface NativeConnection {
  readonly inner: {
    createTable(
      name: string,
      rows: Buffer,
      mode: string,
      namespace: [],
      options: Record<string, string>,
    ): Promise<{ close(): void }>;
  };
}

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
    const { inner } = (await this.tables.connection()) as unknown as NativeConnection;
    (await inner.createTable(this.name, rows, "create", [], { new_table_data_storage_version: FILE_FORMAT })).close();
    return 1;
  }

  /** With the rows' schema, whatever the table had. */
  async overwrite(rows: Buffer): Promise<number> {
    return (await (await this.native()).add(withBatch(rows), "overwrite")).version;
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

  private async native(): Promise<NativeTable["inner"]> {
    return ((await this.open()) as unknown as NativeTable).inner;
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

/** Lance refuses to write a file that has no batch, but takes one whose batch has no rows. */
function withBatch(rows: Buffer): Buffer {
  const reader = RecordBatchReader.from(rows).open();
  if (!reader.isFile() || reader.numRecordBatches > 0) return rows;
  const batch = new RecordBatch(reader.schema, noValues(new Struct(reader.schema.fields)));
  return Buffer.from(RecordBatchFileWriter.writeAll([batch]).toUint8Array(true));
}

function noValues<T extends DataType>(type: T): Data<T> {
  // Null for a type that is not nested, whatever apache-arrow declares.
  const children = Array.isArray(type.children)
    ? type.children.map((field: Field<DataType>) => noValues(field.type))
    : [];
  return new Data(type, 0, 0, 0, [new Int32Array(1), new Uint8Array(0), new Uint8Array(0)], children);
}
