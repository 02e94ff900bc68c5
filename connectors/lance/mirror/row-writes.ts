/** Writes rows to a mirror's table, and finds those in which it differs from the source. */
import type { Table } from "@lancedb/lancedb";
import { addDifference, type Differences, noDifferences } from "../../../feed/block-sink.js";
import { gatherRows } from "../../../feed/changes/gather-rows.js";
import { SortSpace } from "../../../feed/changes/sorter.js";
import { GraphfeedError } from "../../../feed/errors.js";
import { item } from "../../../feed/item.js";
import type { Layout, RowBatch } from "../../../feed/mirror/layout.js";
import { idAt, NO_KEY, type Rows, type Unequal, unequalRows } from "../../../feed/mirror/unequal-rows.js";
import type { Row } from "../../../feed/source.js";
import { rangeBytes } from "../../../feed/values/column.js";
import { sameCell } from "../../../feed/values/equality.js";
import { TempSpill } from "../../objects/temp-spill.js";
import type { Manifest } from "../format/manifest.js";
import { LanceFailure, NAN_IN_VECTOR } from "../lance-failure.js";
import { batchesOf, nativeTable } from "../native-calls.js";
import { atAddresses, holdsLiteral, literalOf, quotedName } from "../sql.js";
import { type Address, ADDRESS_TYPE, addressAt } from "../stored-rows.js";
import type { TableHandles } from "../table-handles.js";
import { VersionReader } from "../version-reader.js";
import { writeFiles } from "./arrow-files.js";
import { lanceField } from "./dialect.js";

/** Lance takes longer than in proportion for a longer list of values. */
const LISTED_VALUES = 16_384;
const REPAIR_BYTES = 32 << 20;

export function appendRows(table: Table, layout: Layout, rows: Parameters<typeof writeFiles>[1]): Promise<void> {
  return writeFiles(layout.columns.map(lanceField), rows, (file) =>
    nativeTable(table)
      .add(file, "append")
      .catch((error: unknown) => {
        if (!(error instanceof LanceFailure) || error.cause !== NAN_IN_VECTOR) throw error;
        return merge(table, layout, file);
      }),
  );
}

export function upsertRows(table: Table, layout: Layout, rows: Pick<RowBatch, "columns">): Promise<void> {
  return writeFiles(layout.columns.map(lanceField), [rows], (file) => merge(table, layout, file));
}

function merge(table: Table, { table: { key } }: Layout, file: Buffer): Promise<unknown> {
  return nativeTable(table)
    .mergeInsert([...key])
    .whenMatchedUpdateAll()
    .whenNotMatchedInsertAll()
    .execute(file);
}

/** A filter on each member of the key finds these rows and maybe others, so the exact ones are deleted by their addresses. */
export async function deleteKeys(table: Table, { key }: Layout, { ids, columns }: RowBatch): Promise<void> {
  const addresses: Address[] = [];
  for (let start = 0; start < ids.length; start += LISTED_VALUES) {
    const places = ids.slice(start, start + LISTED_VALUES).map((_, at) => start + at);
    const wanted = new Set(places.map((at) => idAt(columns, at)));
    const tests = key.flatMap(({ name }, index) => {
      const literals = [...new Set(places.map((at) => literalOf(item(columns, index), at)))];
      return literals.every((literal) => literal !== undefined) ? holdsLiteral([name], literals) : [];
    });
    const query = table.query().select([...key.map(({ name }) => quotedName(name)), "_rowaddr"]);
    const types = [...columns.map(({ type }) => type), ADDRESS_TYPE];
    for await (const found of batchesOf(query.where(tests.join(" AND ") || "true"), LISTED_VALUES, types)) {
      const [members, stored] = [found.slice(0, -1), item(found, key.length)];
      for (let at = 0; at < stored.length; at++)
        if (wanted.has(idAt(members, at))) addresses.push(addressAt(stored, at));
    }
  }
  await deleteAt(table, addresses);
}

async function deleteAt(table: Table, addresses: readonly Address[]): Promise<void> {
  for (let start = 0; start < addresses.length; start += LISTED_VALUES) {
    const some = addresses.slice(start, start + LISTED_VALUES);
    if ((await table.delete(atAddresses(some))).numDeletedRows !== some.length)
      throw new GraphfeedError("service_unavailable", "another program compacted the mirror's table during a delivery");
  }
}

/** With `table`, which must be a handle on the same version, it also repairs the rows. */
export async function compareRows(
  stored: { readonly handles: TableHandles; readonly manifest: Manifest },
  layout: Layout,
  source: AsyncIterable<RowBatch>,
  table: (() => Promise<Table>) | undefined,
): Promise<Differences> {
  const differences = noDifferences();
  const types = layout.columns.map(({ field }) => field.type);
  const read = layout.columns.flatMap(({ name, field: { type } }) =>
    stored.manifest.columns.flatMap((column) => (column.name === name ? { ...column, type } : [])),
  );
  async function* sourceRows(): AsyncGenerator<Rows, void> {
    for await (const { ids, columns } of source) {
      differences.rows += ids.length;
      yield { columns, start: 0, end: ids.length };
    }
  }
  async function* mirrorRows(): AsyncGenerator<Rows, void> {
    for await (const { columns, addresses, start, end } of new VersionReader(
      stored.handles,
      stored.manifest,
      read,
    ).scan())
      yield { columns: [...columns, addresses], start, end };
  }

  const spill = new TempSpill();
  try {
    let [due, bytes]: [Unequal[], number] = [[], 0];
    for await (const batch of unequalRows(
      { rows: sourceRows(), types },
      { rows: mirrorRows(), types: [...types, ADDRESS_TYPE] },
      layout.key.map((member) => layout.columns.indexOf(member)),
      new SortSpace(spill),
    )) {
      for (const unequal of batch) note(differences, layout, unequal);
      if (table === undefined) continue;
      for (const unequal of batch) bytes += sizeOf(unequal);
      due = due.concat(batch);
      if (bytes < REPAIR_BYTES) continue;
      await repair(await table(), layout, due);
      [due, bytes] = [[], 0];
    }
    if (table !== undefined && due.length > 0) await repair(await table(), layout, due);
    return differences;
  } finally {
    await spill.close();
  }
}

function note(differences: Differences, layout: Layout, { id: key, source, mirror }: Unequal): void {
  const [id, [held]] = [key === NO_KEY ? null : key, mirror];
  if (source !== undefined && held !== undefined) {
    const columns = layout.columns.flatMap(({ name }, index) =>
      sameCell(item(source.columns, index), source.at, item(held.columns, index), held.at) ? [] : name,
    );
    addDifference(differences, { id, problem: "different", columns });
  } else if (source !== undefined) addDifference(differences, { id, problem: "missing" });
  for (let extra = source === undefined ? 0 : 1; extra < mirror.length; extra++)
    addDifference(differences, { id, problem: "extra" });
}

/** Extra rows go first, since a merge would move a second row with the same key away from its address. */
async function repair(table: Table, layout: Layout, unequal: readonly Unequal[]): Promise<void> {
  const fields = layout.columns.map(({ field: { type } }, index) => ({ index, type }));
  const wanted = (isHeld: boolean): Pick<RowBatch, "columns"> => {
    const rows = unequal.flatMap(({ source, mirror }) => (mirror.length > 0 === isHeld ? (source ?? []) : []));
    return { columns: gatherRows(rows, fields) };
  };
  const extra = unequal.flatMap(({ source, mirror }) => mirror.slice(source === undefined ? 0 : 1));
  await deleteAt(
    table,
    extra.map(({ columns, at }) => addressAt(item(columns, fields.length), at)),
  );
  await upsertRows(table, layout, wanted(true));
  await appendRows(table, layout, [wanted(false)]);
}

/** With an allowance for each row's objects. */
function sizeOf({ source, mirror }: Unequal): number {
  const rowBytes = ({ columns, at }: Row): number =>
    columns.reduce((sum, column) => sum + rangeBytes(column, at, at + 1), 256);
  return mirror.reduce((sum, row) => sum + rowBytes(row), source === undefined ? 0 : rowBytes(source));
}
