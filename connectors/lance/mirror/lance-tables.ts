/** A mirror's tables in a LanceDB database. */
import { randomUUID } from "node:crypto";
import type { Table } from "@lancedb/lancedb";
import type { ArrowField } from "../../../feed/arrow/field.js";
import type { Differences } from "../../../feed/block-sink.js";
import { messageOf, quote } from "../../../feed/errors.js";
import type { LaidColumn, Layout, RowBatch } from "../../../feed/mirror/layout.js";
import type { MirrorStore } from "../../../feed/mirror/mirror.js";
import { changedTable, type FoundTable, type Reshaping } from "../../../feed/mirror/reshaping.js";
import type { Manifest } from "../format/manifest.js";
import { lance } from "../library.js";
import { nativeTable } from "../native-calls.js";
import { quotedName } from "../sql.js";
import { emptyFile } from "./arrow-files.js";
import { LANCE_DIALECT, lanceField, lanceType, loosenedPaths } from "./dialect.js";
import { markedColumn, MARKS, MirroredTable, stampOf } from "./mirrored-table.js";
import { appendRows, compareRows, deleteKeys, upsertRows } from "./row-writes.js";

/** Each delivery adds a fragment that the key's index does not cover, and every later one has to scan those. */
const DELIVERIES_PER_COMPACTION = 64;

/** What the checkpoint's record says of a table besides its columns. This is a stored format. */
export interface TableState {
  readonly name: string;
  /** The table has the same in its metadata, unless it was restored or made again. Empty if its rows are not known. */
  readonly stamp: string;
  /** Since the last compaction. */
  readonly deliveries: number;
}

/** A table that the delivery under way may have written to, and its version before that, or 0. */
export type Touched = readonly [name: string, version: number];

interface Writing {
  readonly base: Manifest | undefined;
  handle: Table | undefined;
  /** Nothing but rows and their deletions has been written. */
  rowsOnly: boolean;
}

export class LanceTables implements MirrorStore {
  readonly dialect = LANCE_DIALECT;
  readonly batchBytes = 64 << 20;
  /** For a comparison: the version of each table that belongs to the checkpoint. */
  pinned: ReadonlyMap<string, Manifest | undefined> | undefined;
  private readonly states: Map<string, TableState>;
  private readonly tables = new Map<string, MirroredTable>();
  private readonly writing = new Map<string, Writing>();

  /** `announce` must store its list durably, and fails for a writer that has been fenced. */
  constructor(
    private readonly database: string,
    private readonly sink: string,
    states: readonly TableState[],
    private readonly announce: (touched: readonly Touched[]) => Promise<void>,
  ) {
    this.states = new Map(states.map((state) => [state.name, state]));
  }

  table(name: string): MirroredTable {
    const table = this.tables.get(name) ?? new MirroredTable(this.database, name, this.sink);
    this.tables.set(name, table);
    return table;
  }

  async find(name: string): Promise<FoundTable | undefined> {
    const manifest = await this.manifestOf(name);
    if (manifest === undefined) return undefined;
    const columns = manifest.columns.map(({ name, type, form }) => [name, type ? lanceType(type, form) : ""] as const);
    const key = (markedColumn(manifest)?.metadata.get(MARKS.key) ?? "").split("`");
    const intact = this.writing.has(name) || this.hasOwnStamp(name, manifest);
    return { columns: new Map(columns), key, intact, mayBeHalfChanged: !intact };
  }

  async create(layout: Layout, rows: AsyncIterable<RowBatch> | []): Promise<number> {
    const [table, writing] = [this.table(layout.name), await this.touch(layout.name)];
    await table.create(emptyFile(this.markedFields(layout)));
    writing.handle = await table.open();
    // A successor that came before the table was there could not fence this handle.
    await this.announce(this.touched);
    let count = 0;
    async function* counted(): AsyncGenerator<RowBatch> {
      for await (const batch of rows) {
        count += batch.ids.length;
        yield batch;
      }
    }
    await appendRows(await this.handleOn(layout.name), layout, counted());
    await this.indexKey(layout);
    return count;
  }

  async rename(from: string, to: string): Promise<void> {
    const [leaving, arriving] = [await this.touch(from), await this.touch(to)];
    await this.table(from).moveTo(this.table(to));
    this.tables.delete(to);
    [leaving.handle, arriving.handle] = [undefined, (await this.table(to).newest()) && (await this.table(to).open())];
    arriving.rowsOnly = false;
  }

  async drop(name: string): Promise<void> {
    (await this.touch(name)).handle = undefined;
    await this.table(name).drop();
    this.tables.delete(name);
  }

  async reshape(layout: Layout, { rekeys, drops, renames, clears, adds }: Reshaping): Promise<void> {
    if (!rekeys && drops.length + renames.length + clears.length + adds.length === 0) return;
    const table = await this.handleOn(layout.name);
    if (rekeys) {
      await nativeTable(table).add(emptyFile(this.markedFields(layout)), "overwrite");
      return;
    }
    const dropped = [...drops, ...clears.map(({ name }) => name)];
    if (dropped.length > 0) await table.dropColumns(dropped.map(quotedName));
    for (const [from, rename] of renames) await table.alterColumns([{ path: quotedName(from), rename }]);
    const added = [...clears, ...adds]
      .map(lanceField)
      .map((field) => ({ ...field, form: { ...field.form, nullable: true } }));
    if (added.length > 0) await nativeTable(table).addColumnsWithSchema(emptyFile(added));
  }

  async apply(layout: Layout, upserts: RowBatch, deletes: RowBatch): Promise<void> {
    const isFirst = !this.writing.has(layout.name);
    const { base } = await this.touch(layout.name);
    if (isFirst && (base === undefined || !this.hasOwnStamp(layout.name, base))) throw changedTable(layout.name);
    const table = await this.readyFor(layout);
    await deleteKeys(table, layout, deletes);
    await upsertRows(table, layout, upserts);
  }

  async compare(layout: Layout, rows: AsyncIterable<RowBatch>, repairs: boolean): Promise<Differences> {
    const { name } = layout;
    if (repairs) await this.indexKey(layout);
    const manifest = await this.manifestOf(name);
    if (manifest === undefined) throw changedTable(name);
    const stored = { handles: this.table(name).handles, manifest };
    return compareRows(stored, layout, rows, repairs ? () => this.readyFor(layout) : undefined);
  }

  /** Goes back to before a delivery that was interrupted, and fences its writer. */
  async recover(touched: readonly Touched[]): Promise<TableState[]> {
    for (const [name, version] of touched) {
      const table = this.table(name);
      if ((await table.newest()) === undefined) continue;
      const base = version === 0 ? undefined : await table.folder.manifest(version);
      if (!(await table.restore(base && this.hasOwnStamp(name, base) ? version : undefined)))
        this.states.set(name, { name, stamp: "", deliveries: 0 });
    }
    return [...this.states.values()];
  }

  /** Stamps and syncs what the delivery has written. `due` has the tables that should be compacted next. */
  async finish(): Promise<{ states: TableState[]; due: string[] }> {
    const due: string[] = [];
    for (const [name, { base, handle, rowsOnly }] of this.writing) {
      const deliveries = ((this.states.get(name)?.deliveries ?? 0) + 1) % DELIVERIES_PER_COMPACTION;
      this.states.delete(name);
      if (handle === undefined) continue;
      const stamp = randomUUID();
      await this.table(name).stamp(handle, stamp);
      await this.table(name).persist(rowsOnly ? base : undefined);
      this.states.set(name, { name, stamp, deliveries });
      if (deliveries === 0) due.push(name);
    }
    this.close();
    return { states: [...this.states.values()], due };
  }

  /** No row changes, so a failure does no harm. */
  async compact(names: readonly string[], warn: (message: string) => void): Promise<void> {
    for (const name of names) {
      await this.table(name)
        .compact()
        .catch((error: unknown) =>
          warn(
            `the table ${quote(name)} was not compacted, as happens while an old version has a tag: ${messageOf(error)}`,
          ),
        );
    }
  }

  close(): void {
    for (const { handle } of this.writing.values()) handle?.close();
    this.writing.clear();
  }

  private hasOwnStamp(name: string, manifest: Manifest): boolean {
    return stampOf(manifest) === (this.states.get(name)?.stamp ?? "");
  }

  private get touched(): Touched[] {
    return [...this.writing].map(([name, { base }]) => [name, base?.version ?? 0]);
  }

  private async manifestOf(name: string): Promise<Manifest | undefined> {
    return this.pinned === undefined ? this.table(name).newest() : this.pinned.get(name);
  }

  /** The handle is opened before the table is announced, so whoever reads the announcement can fence it. */
  private async touch(name: string): Promise<Writing> {
    const known = this.writing.get(name);
    if (known !== undefined) return known;
    const table = this.table(name);
    const handle = (await table.newest()) && (await table.open());
    const base = handle && (await table.folder.manifest(await handle.version()));
    const writing = { base, handle, rowsOnly: true };
    this.writing.set(name, writing);
    await this.announce(this.touched);
    return writing;
  }

  private async handleOn(name: string, rowsOnly = false): Promise<Table> {
    const writing = await this.touch(name);
    if (writing.handle === undefined) throw changedTable(name);
    writing.rowsOnly &&= rowsOnly;
    return writing.handle;
  }

  /** A source's column can begin to allow nulls without a schema step. */
  private async readyFor({ name, columns }: Layout): Promise<Table> {
    const table = await this.handleOn(name, true);
    const stored = new Map((await this.table(name).newest())?.columns.map(({ name, form }) => [name, form]));
    const paths = columns.map(lanceField).flatMap(({ name, form }) => loosenedPaths(form, stored.get(name) ?? form));
    if (paths.length > 0) await table.alterColumns(paths.map((path) => ({ path, nullable: true })));
    return table;
  }

  private async indexKey({ name, key }: Layout): Promise<void> {
    const table = await this.handleOn(name);
    const indexed = (await table.listIndices()).flatMap(({ columns }) => columns);
    for (const member of key.filter(
      (column) => ![column.name, quotedName(column.name)].some((one) => indexed.includes(one)),
    ))
      await table.createIndex(quotedName(member.name), { config: lance().Index.btree() });
  }

  private markedFields({ columns, key }: Layout): ArrowField[] {
    // No column's name has a backtick.
    const marks = [
      [MARKS.sink, this.sink],
      [MARKS.key, key.map(({ name }) => name).join("`")],
    ] as const;
    const marked = (column: LaidColumn): ArrowField => {
      const { form, ...field } = lanceField(column);
      return { ...field, form: column === key[0] ? { ...form, metadata: [...(form.metadata ?? []), ...marks] } : form };
    };
    return columns.map(marked);
  }
}
