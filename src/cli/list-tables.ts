/** `graphfeed tables`. */
import type { Command } from "commander";
import { messageOf } from "../../feed/errors.js";
import { item } from "../../feed/item.js";
import { MAIN } from "../../feed/wire.js";
import { LocalTable } from "../api/local-table.js";
import type { SourceConfig } from "../config/config-shape.js";
import { listTables } from "../table/find-table.js";
import { missingKey } from "../table/table-type.js";
import { note, print, printable, printJson } from "./output.js";
import { globalsOf, tableOf } from "./target.js";

/** A null is something that `error` kept from being known. */
interface TableInfo {
  readonly name: string;
  key: readonly string[] | null;
  version: number | null;
  rows: number | null;
  error: string | null;
}

export async function printTables(command: Command): Promise<void> {
  const source = tableOf(command);
  if (source === undefined) command.error("error: name the database with --lancedb <path>");
  const tables: TableInfo[] = [];
  for (const name of source.table === undefined ? await listTables(source.lancedb) : [source.table])
    tables.push(await describe(source, name));
  if (globalsOf(command).json === true) return printJson({ tables });
  if (tables.length === 0) return print(`${printable(source.lancedb)} has no tables\n`);

  const rows = tables.map(({ name, key, version, rows }) =>
    [name, key?.join(",") ?? "-", String(version ?? "-"), rows?.toLocaleString("en") ?? "-"].map(printable),
  );
  rows.unshift(["table", "key", "version", "rows"]);
  const widths = item(rows, 0).map((_, index) => Math.max(...rows.map((cells) => item(cells, index).length)));
  const aligned = (cell: string, index: number): string => cell[index < 2 ? "padEnd" : "padStart"](item(widths, index));
  await print(rows.map((cells) => `${cells.map(aligned).join("  ")}\n`).join(""));
  for (const { error } of tables) if (error !== null) note(`warning: ${error}`);
}

async function describe(source: SourceConfig & { lancedb: string }, name: string): Promise<TableInfo> {
  const info: TableInfo = { name, key: null, version: null, rows: null, error: null };
  try {
    const table = await LocalTable.open(source.lancedb, name, source);
    const { graph_manifest_version, datasets } = await table.snapshot();
    [info.version, info.rows] = [graph_manifest_version, item(datasets, 0).entity_count];
    const { type, state } = item((await table.source.head(MAIN)).commit.pins, 0);
    if (type.keyFault !== undefined) throw missingKey(type, state);
    info.key = type.keyNames;
  } catch (error) {
    info.error = messageOf(error);
  }
  return info;
}
