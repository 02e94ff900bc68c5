/**
 * Lance's native calls, which take and give Arrow IPC files. Its JavaScript layer would pass them through apache-arrow,
 * which costs a copy, cannot decode every type, and writes no values for a Bool column that is all null.
 */
import type { Connection, Query, Table } from "@lancedb/lancedb";
import { readIpc, type WantedColumns } from "../../feed/arrow/reader.js";
import { decoding } from "../../feed/malformed.js";
import type { Column } from "../../feed/values/column.js";

type Made = Promise<{ version: number }>;

interface NativeMerge {
  whenMatchedUpdateAll(): NativeMerge;
  whenNotMatchedInsertAll(): NativeMerge;
  execute(rows: Buffer): Made;
}

export interface NativeTable {
  add(rows: Buffer, mode: "append" | "overwrite"): Made;
  mergeInsert(on: string[]): NativeMerge;
  addColumnsWithSchema(schema: Buffer): Made;
}

interface NativeConnection {
  createTable(
    name: string,
    rows: Buffer,
    mode: string,
    namespace: [],
    options: Record<string, string>,
  ): Promise<{ close(): void }>;
}

interface NativeQuery {
  nativeExecute(options: { maxBatchLength: number }): Promise<{ next(): Promise<Buffer | null> }>;
}

export function nativeTable(table: Table): NativeTable {
  return (table as unknown as { inner: NativeTable }).inner;
}

export async function createTable(connection: Connection, name: string, rows: Buffer, format: string): Promise<void> {
  const { inner } = connection as unknown as { inner: NativeConnection };
  (await inner.createTable(name, rows, "create", [], { new_table_data_storage_version: format })).close();
}

/** A query's answer, as columns of these types. */
export async function* batchesOf(query: Query, maxRows: number, types: WantedColumns): AsyncGenerator<Column[]> {
  const stream = await (query as unknown as NativeQuery).nativeExecute({ maxBatchLength: maxRows });
  for (let file = await stream.next(); file !== null; file = await stream.next()) {
    const ipc = file;
    yield* decoding("Lance's answer", () => readIpc(ipc, types));
  }
}
