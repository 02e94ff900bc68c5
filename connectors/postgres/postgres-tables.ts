/** A mirror's tables in one schema of PostgreSQL. Every write belongs to the delivery's transaction. */
import { hash, randomBytes } from "node:crypto";
import { type Differences, type Example, noDifferences } from "../../feed/block-sink.js";
import { item } from "../../feed/item.js";
import type { Dialect, LaidColumn, Layout, RowBatch } from "../../feed/mirror/layout.js";
import type { MirrorStore } from "../../feed/mirror/mirror.js";
import { foreignTable, type FoundTable, type Reshaping } from "../../feed/mirror/reshaping.js";
import { isVectorType, postgresDialect } from "./column-types.js";
import { copyContent } from "./copy-rows.js";
import { DIFFERING, RowStatements, STAGE, stagedName } from "./row-statements.js";
import { quoted, type Session } from "./session.js";

/** The planner knows nothing of a new temporary table, and a scan of the mirror would make cost follow the table. */
const BY_INDEX = "set local enable_hashjoin = off; set local enable_mergejoin = off; set local jit = off";

const FIND = `
  select k.conname as mark, c.relfilenode::text as file,
    (select json_agg(json_build_array(attname, regexp_replace(format_type(atttypid, atttypmod), '^.*[.]', '')))
      from pg_attribute where attrelid = c.oid and attnum > 0 and not attisdropped) as columns,
    (select json_agg(attname order by array_position(k.conkey, attnum))
      from pg_attribute where attrelid = c.oid and attnum = any(k.conkey)) as key
  from pg_class c join pg_namespace n on n.oid = c.relnamespace
    left join pg_constraint k on k.conrelid = c.oid and k.contype = 'p'
  where n.nspname = $1 and c.relname = $2`;

interface Described {
  readonly mark: string | null;
  readonly file: string;
  readonly columns: [name: string, type: string][];
  readonly key: string[];
}

export interface Place {
  readonly schema: string;
  /** The schema of pgvector's type, if the extension is installed. */
  readonly vectorSchema: string | null;
}

export class PostgresTables implements MirrorStore {
  readonly batchBytes = 16 << 20;
  readonly dialect: Dialect;
  /** The name of a table's primary key starts with this. Unlike an oid, that outlasts a dump and restore. */
  private readonly mark: string;
  /** The tables that this transaction has made, altered or compared, and whose files are to be recorded anew. */
  private readonly renewed = new Set<string>();

  /**
   * `files` has each table's file number at the last delivery, which TRUNCATE and a restore change. `writing` begins the
   * transaction, unless it has begun.
   */
  constructor(
    private readonly session: Session,
    private readonly place: Place,
    sink: string,
    private readonly files = new Map<string, string>(),
    private readonly writing = () => Promise.resolve(),
  ) {
    this.dialect = postgresDialect(place.vectorSchema !== null);
    this.mark = `graphfeed_${hash("sha256", sink).slice(0, 16)}_`;
  }

  async find(name: string): Promise<FoundTable | undefined> {
    const found = await this.described(name);
    const intact = this.renewed.has(name) || found?.file === this.files.get(name);
    return found && { columns: new Map(found.columns), key: found.key, intact, mayBeHalfChanged: false };
  }

  /** Call it before the transaction commits. */
  async recordedFiles(): Promise<[table: string, file: string][]> {
    for (const name of this.renewed) {
      const file = (await this.described(name))?.file;
      if (file === undefined) this.files.delete(name);
      else this.files.set(name, file);
    }
    this.renewed.clear();
    return [...this.files];
  }

  /** The key's index is built last, which is several times faster than adding to it row by row. */
  async create(layout: Layout, rows: AsyncIterable<RowBatch> | []): Promise<number> {
    const table = this.qualified(layout.name);
    let count = 0;
    this.renewed.add(layout.name);
    await this.run(`create table ${table} (${layout.columns.map((column) => this.definition(column)).join()})`);
    await this.session.copy(
      `copy ${table} from stdin (format binary, freeze)`,
      copyContent(layout, layout.columns, rows, (more) => (count += more)),
    );
    await this.run(`alter table ${table} ${this.primaryKey(layout)}`);
    return count;
  }

  rename(from: string, to: string): Promise<void> {
    this.renewed.add(from).add(to);
    return this.alter([`alter table ${this.qualified(from)} rename to ${quoted(to)}`]);
  }

  drop(name: string): Promise<void> {
    this.renewed.add(name);
    return this.alter([`drop table ${this.qualified(name)}`]);
  }

  async reshape(layout: Layout, { rekeys, drops, renames, clears, adds }: Reshaping, found: FoundTable): Promise<void> {
    const table = this.qualified(layout.name);
    this.renewed.add(layout.name);
    const altered = (action: string): string => `alter table ${table} ${action}`;
    const mark = rekeys ? (await this.described(layout.name))?.mark : undefined;
    const unkeying = [
      `delete from ${table}`,
      altered(`drop constraint ${quoted(mark ?? "")}`),
      ...found.key.map((name) => altered(`alter ${quoted(name)} drop not null`)),
    ];
    // A column is changed in place, so that its indexes and grants stay.
    const clearing = (column: LaidColumn): string =>
      found.columns.get(column.name) === column.type
        ? `update ${table} set ${quoted(column.name)} = null where ${quoted(column.name)} is not null`
        : altered(`alter ${quoted(column.name)} type ${this.typeOf(column)} using null`);
    await this.alter([
      ...(rekeys ? unkeying : []),
      ...drops.map((name) => altered(`drop ${quoted(name)}`)),
      ...renames.map(([from, to]) => altered(`rename ${quoted(from)} to ${quoted(to)}`)),
      ...clears.map(clearing),
      ...adds.map((column) => altered(`add ${this.definition(column)}`)),
      ...(rekeys ? [altered(this.primaryKey(layout))] : []),
    ]);
  }

  async apply(layout: Layout, upserts: RowBatch, deletes: RowBatch): Promise<void> {
    const statements = new RowStatements(layout, this.qualified(layout.name));
    // Deletes come first, since a unique index of the user's may need the values that they free.
    if (deletes.ids.length > 0) {
      await this.stage(layout, layout.key, [deletes]);
      await this.run(`${BY_INDEX}; ${statements.delete(STAGE)}; drop table ${STAGE}`);
    }
    if (upserts.ids.length > 0) {
      await this.stage(layout, layout.columns, [upserts]);
      // An update takes half the time of an insert that meets its key.
      const update = statements.update(STAGE);
      await this.run(BY_INDEX);
      const updated = update === undefined ? 0 : (await this.session.query(update)).rowCount;
      await this.run(`${updated === upserts.ids.length ? "" : statements.insert(STAGE)}; drop table ${STAGE}`);
    }
  }

  async compare(layout: Layout, rows: AsyncIterable<RowBatch>, repairs: boolean): Promise<Differences> {
    const { session } = this;
    const statements = new RowStatements(layout, this.qualified(layout.name));
    const differences = noDifferences(await this.stage(layout, layout.columns, rows));
    await this.run(`set local work_mem = '8MB'; set local jit = off; ${statements.findDiffering()}`);
    const counts = await session.query<{ problem: Example["problem"]; count: string }>(statements.countDiffering());
    for (const { problem, count } of counts.rows) differences[problem] = Number(count);
    const examples = await session.query<{ members: string[]; problem: Example["problem"]; equal: boolean[] }>(
      statements.examples(),
    );
    for (const { members, problem, equal } of examples.rows) {
      const id = members.length === 1 ? item(members, 0) : JSON.stringify(members);
      const columns = layout.columns.flatMap(({ name }, index) => (equal[index] === true ? [] : name));
      differences.examples.push({ id, problem, ...(problem === "different" && { columns }) });
    }
    if (repairs && counts.rows.length > 0) await this.run(`analyze ${DIFFERING}; ${statements.repair()}`);
    await this.run(`drop table ${STAGE}, ${DIFFERING}`);
    return differences;
  }

  qualified(name: string): string {
    return `${quoted(this.place.schema)}.${quoted(name)}`;
  }

  private async described(name: string): Promise<Described | undefined> {
    const { rows } = await this.session.query<Described>(FIND, [this.place.schema, name]);
    const [found] = rows;
    if (found === undefined || found.mark?.startsWith(this.mark) === true) return found;
    const isAnothers = found.mark?.startsWith("graphfeed_") === true;
    throw foreignTable(name, isAnothers ? " (a sink of another name did)" : ", or whose primary key was replaced");
  }

  /** It returns the number of rows. */
  private async stage(
    layout: Layout,
    columns: readonly LaidColumn[],
    rows: AsyncIterable<RowBatch> | readonly RowBatch[],
  ): Promise<number> {
    const definitions = columns.map((column, index) => this.definition({ ...column, name: stagedName(index) }));
    let count = 0;
    await this.run(`create temporary table ${STAGE} (${definitions.join()}) on commit drop`);
    await this.session.copy(
      `copy ${STAGE} from stdin (format binary)`,
      copyContent(layout, columns, rows, (more) => (count += more)),
    );
    return count;
  }

  /** A table cannot be altered while checks of its rows are deferred. */
  private async alter(statements: readonly string[]): Promise<void> {
    if (statements.length > 0)
      await this.run(`set constraints all immediate; ${statements.join("; ")}; set constraints all deferred`);
  }

  private async run(statements: string): Promise<void> {
    await this.writing();
    await this.session.query(statements);
  }

  private primaryKey({ key }: Layout): string {
    const members = key.map(({ name }) => quoted(name));
    return `add constraint ${this.mark}${randomBytes(6).toString("hex")} primary key (${members.join()})`;
  }

  private definition(column: LaidColumn): string {
    return `${quoted(column.name)} ${this.typeOf(column)}`;
  }

  private typeOf({ type }: LaidColumn): string {
    return isVectorType(type) ? `${quoted(this.place.vectorSchema ?? "")}.${type}` : type;
  }
}
