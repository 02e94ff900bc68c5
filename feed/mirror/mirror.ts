/** Keeps a table for each type in step with the feed. The destination only creates, reshapes, fills and compares tables. */
import {
  type BlockWriter,
  type Differences,
  Diverged,
  MAX_EXAMPLES,
  noDifferences,
  type Snapshot,
  type TypeDifferences,
  withRecordedIds,
} from "../block-sink.js";
import type { ShownType, TypedBlock, TypeSteps } from "../blocks.js";
import { quote } from "../errors.js";
import { memo } from "../memo.js";
import type { Batches, Row } from "../source.js";
import { qualifiedName } from "../wire.js";
import { type Dialect, Layout, type MirrorColumn, type MirrorTable, propertyHolder, type RowBatch } from "./layout.js";
import { NetRows } from "./net-rows.js";
import {
  changedTable,
  type FoundTable,
  inSafeOrder,
  misfits,
  type Reshaping,
  reshapingOf,
  survivors,
} from "./reshaping.js";

/** A mirror that is behind gathers commits for this long into one delivery. */
const GATHER_MS = 2000;

/** One destination's tables. Its calls come one at a time. */
export interface MirrorStore {
  readonly dialect: Dialect;
  /** How much memory the changes of one `apply` should take. */
  readonly batchBytes: number;
  /** Undefined if there is no such table. It throws for a table that this sink did not create. */
  find(name: string): Promise<FoundTable | undefined>;
  /** It returns the number of rows. */
  create(layout: Layout, rows: AsyncIterable<RowBatch> | []): Promise<number>;
  /** A store that cannot rename a table drops it. */
  rename(from: string, to: string): Promise<void>;
  drop(name: string): Promise<void>;
  reshape(layout: Layout, reshaping: Reshaping, found: FoundTable): Promise<void>;
  /** No key comes twice. */
  apply(layout: Layout, upserts: RowBatch, deletes: RowBatch): Promise<void>;
  /** With `repairs`, it also writes the rows that differ, and no others. */
  compare(layout: Layout, rows: AsyncIterable<RowBatch>, repairs: boolean): Promise<Differences>;
}

/** Two types with the same text have their values in the same places of a row. */
const placesText = memo((type: ShownType) => JSON.stringify(type));

export class Mirror implements BlockWriter {
  /** By type id. */
  private readonly recorded: Map<string, MirrorTable>;
  private readonly layouts = new Map<string, Layout>();
  private readonly pending = new Map<string, NetRows>();
  /** The store works on one batch while the next is read. */
  private applying = Promise.resolve();
  private gatheringSince: number | undefined;

  constructor(
    private readonly store: MirrorStore,
    tables: readonly MirrorTable[],
  ) {
    this.recorded = new Map(tables.map((table) => [table.typeId, table]));
  }

  async write(block: TypedBlock): Promise<void> {
    const { schema, runs, continues } = withRecordedIds(block, (id) => this.recorded.has(id));
    this.gatheringSince ??= performance.now();
    if (schema.length > 0 && !continues) await this.follow(schema);
    for (const { type, changes } of runs) {
      if (schema.some((stepped) => stepped.type.id === type.id && has(stepped, "drop_type"))) continue;
      const layout = this.layoutOf(type);
      if ((this.pending.get(type.id)?.layout ?? layout) !== layout) await this.flush();
      const rows = this.pending.get(type.id) ?? new NetRows(layout);
      this.pending.set(type.id, rows);
      rows.add(changes);
    }
    if ([...this.pending.values()].reduce((sum, { bytes }) => sum + bytes, 0) >= this.store.batchBytes)
      await this.flush();
  }

  waitMs(caughtUp: boolean): number {
    const { gatheringSince = performance.now() } = this;
    return caughtUp ? 0 : Math.max(0, gatheringSince + GATHER_MS - performance.now());
  }

  /** Applies all that has been written. It returns the tables, which the sink stores with its checkpoint. */
  async settle(): Promise<MirrorTable[]> {
    await this.flush();
    await this.applying;
    this.gatheringSince = undefined;
    return [...this.recorded.values()];
  }

  /** Throws if a table that one of these types would get is somebody else's. */
  async requireFree(typeNames: readonly string[]): Promise<void> {
    for (const name of typeNames) await this.store.find(this.store.dialect.tableName(name));
  }

  async requireIntact(): Promise<void> {
    for (const table of this.recorded.values()) await this.intact(table);
  }

  async replace({ types, contents }: Snapshot): Promise<TypeDifferences[]> {
    const { store } = this;
    const successors = new Map(types.map((type) => [type.id, this.predecessorOf(type, types)]));
    const kept = new Set(successors.values());
    const gone = [...this.recorded.values()].filter((table) => !kept.has(table));
    const names = await this.arrange(
      gone,
      types.map((type) => ({ type, former: successors.get(type.id) })),
    );
    this.recorded.clear();
    this.layouts.clear();

    const results: TypeDifferences[] = [];
    for await (const { type, rows } of contents) {
      const [name = type.name, former] = [names.get(type.id), successors.get(type.id)];
      const found = await store.find(name);
      const layout = this.newLayout(type, name, found && (former?.columns ?? []));
      let differences: Differences;
      if (found === undefined) {
        const count = await store.create(layout, batchesOf(layout, rows));
        differences = { ...noDifferences(count), missing: count };
      } else {
        const sameName = ({ name, type }: MirrorColumn): string | undefined =>
          found.columns.get(name) === type ? name : undefined;
        await store.reshape(layout, reshapingOf(layout, found, former, sameName), found);
        differences = await store.compare(layout, batchesOf(layout, rows), true);
      }
      this.recorded.set(type.id, layout.table);
      results.push({ kind: type.kind, name: type.name, ...differences });
    }
    return results;
  }

  /** It changes nothing. */
  async compare({ types, contents }: Snapshot): Promise<TypeDifferences[]> {
    const results: TypeDifferences[] = [];
    for await (const { type, rows } of contents) {
      const table = this.predecessorOf(type, types);
      const found = table && (await this.store.find(table.name));
      const layout = this.newLayout(type, table?.name ?? type.name, table?.columns);
      const columns = found && misfits(layout.table, found);
      const differences =
        columns?.length === 0
          ? await this.store.compare(layout, batchesOf(layout, rows), false)
          : await allUnlike(rows, columns);
      results.push({ kind: type.kind, name: type.name, ...differences });
    }
    return results;
  }

  private async follow(schema: readonly TypeSteps[]): Promise<void> {
    // A server that sends only JSON does not say which columns a type has after its steps.
    if (
      [...this.recorded.values()].some(({ typeId, kind, typeName: name }) => typeId === qualifiedName({ kind, name }))
    )
      throw new Diverged("the source's schema has changed");
    await this.flush();
    await this.applying;
    const staying = schema.filter((stepped) => !has(stepped, "drop_type"));
    const formers = new Map(staying.map(({ type }) => [type.id, this.recorded.get(type.id)]));
    const gone = schema.flatMap(({ type }) => (formers.has(type.id) ? [] : (this.recorded.get(type.id) ?? [])));
    for (const former of formers.values()) if (former !== undefined) await this.intact(former);
    for (const { type } of schema) {
      this.recorded.delete(type.id);
      this.layouts.delete(type.id);
    }
    const names = await this.arrange(
      gone,
      staying.map(({ type }) => ({ type, former: formers.get(type.id) })),
      [...this.recorded.values()],
    );
    for (const stepped of staying) {
      const [name = stepped.type.name, former] = [names.get(stepped.type.id), formers.get(stepped.type.id)];
      const layout =
        former === undefined ? await this.addTable(stepped, name) : await this.alterTable(stepped, { ...former, name });
      this.recorded.set(stepped.type.id, layout.table);
    }
  }

  private async addTable(stepped: TypeSteps, name: string): Promise<Layout> {
    if (!has(stepped, "add_type") || (await this.store.find(name)) !== undefined) throw unfitting(stepped.type);
    const layout = this.newLayout(stepped.type, name, []);
    await this.store.create(layout, []);
    return layout;
  }

  private async alterTable({ type, steps }: TypeSteps, former: MirrorTable): Promise<Layout> {
    const found = await this.intact(former);
    const left = survivors(former, steps);
    const layout = this.newLayout(type, former.name, left);
    const added = steps.flatMap((step) => (step.kind === "add_property" ? propertyHolder(step.property_name) : []));
    const reshaping = reshapingOf(layout, found, former, ({ holds, suffix, type: typeText }) => {
      if (added.includes(holds)) return undefined;
      const earlier = left.find((column) => column.holds === holds && column.suffix === suffix);
      if (earlier?.type !== typeText) throw unfitting(type);
      return earlier.name;
    });
    if (reshaping.rekeys) throw unfitting(type);
    await this.store.reshape(layout, reshaping, found);
    return layout;
  }

  /** Drops and renames tables. It returns the name of each type's table, by type id. */
  private async arrange(
    gone: readonly MirrorTable[],
    types: readonly { readonly type: ShownType; readonly former: MirrorTable | undefined }[],
    others: readonly MirrorTable[] = [],
  ): Promise<Map<string, string>> {
    const { store } = this;
    const names = new Map(others.map(({ typeId, name }) => [typeId, name]));
    for (const { type, former } of types) if (former?.typeName === type.name) names.set(type.id, former.name);
    const taken = new Set(names.values());
    for (const { type } of types.filter((one) => !names.has(one.type.id))) {
      let spelled = type.name;
      while (taken.has(store.dialect.tableName(spelled))) spelled += `_${type.kind}`;
      taken.add(store.dialect.tableName(spelled));
      names.set(type.id, store.dialect.tableName(spelled));
    }
    for (const { name } of gone) if (await store.find(name)) await store.drop(name);
    const renames = types.flatMap(({ type, former }) =>
      former === undefined ? [] : [[former.name, names.get(type.id) ?? former.name] as const],
    );
    for (const [from, to] of inSafeOrder(renames)) {
      if ((await store.find(from)) === undefined) continue;
      // Only an interrupted delivery leaves a table of this sink's under a name that it has not recorded.
      if (await store.find(to)) await store.drop(to);
      await store.rename(from, to);
    }
    return names;
  }

  /** A type that was dropped and added again during a gap goes on in the table that has its name. */
  private predecessorOf(type: ShownType, all: readonly ShownType[]): MirrorTable | undefined {
    const isFree = ({ typeId, kind, typeName }: MirrorTable): boolean =>
      kind === type.kind && typeName === type.name && !all.some(({ id }) => id === typeId);
    return this.recorded.get(type.id) ?? [...this.recorded.values()].find(isFree);
  }

  private async intact(table: MirrorTable): Promise<FoundTable> {
    const found = await this.store.find(table.name);
    if (found === undefined) throw new Diverged(`the table ${quote(table.name)} is gone`);
    if (!found.intact || misfits(table, found).length > 0) throw changedTable(table.name);
    return found;
  }

  private layoutOf(type: ShownType): Layout {
    const known = this.layouts.get(type.id);
    if (known !== undefined && placesText(known.type) === placesText(type)) return known;
    const table = this.recorded.get(type.id);
    const layout = table && this.newLayout(type, table.name, table.columns);
    if (table === undefined || layout === undefined || columnsText(layout.table) !== columnsText(table))
      throw unfitting(type);
    this.layouts.set(type.id, layout);
    return layout;
  }

  private newLayout(type: ShownType, name: string, present: readonly MirrorColumn[] = []): Layout {
    return new Layout(
      type,
      name,
      this.store.dialect,
      (holds) => present.find((column) => column.holds === holds)?.type,
    );
  }

  private async flush(): Promise<void> {
    const batches = [...this.pending.values()];
    this.pending.clear();
    await this.applying;
    this.applying = this.apply(batches);
    // A failure shows at the next flush.
    this.applying.catch(() => undefined);
  }

  private async apply(batches: readonly NetRows[]): Promise<void> {
    for (const rows of batches) {
      const { upserts, deletes } = rows.split();
      await this.store.apply(rows.layout, rows.layout.rows(upserts), rows.layout.keys(deletes));
    }
  }
}

function has({ steps }: TypeSteps, kind: "add_type" | "drop_type"): boolean {
  return steps.some((step) => step.kind === kind);
}

function unfitting({ name }: ShownType): Diverged {
  return new Diverged(`the changes of ${name} do not fit the mirror's table`);
}

/** The order of the columns does not count. */
function columnsText({ columns, key }: MirrorTable): string {
  const texts = columns.map(({ name, holds, suffix, type }) => JSON.stringify([name, holds, suffix, type]));
  return JSON.stringify([texts.sort(), key]);
}

async function* batchesOf(layout: Layout, rows: Batches<Row>): AsyncGenerator<RowBatch> {
  for await (const batch of rows) yield layout.rows(batch);
}

/** For a table that is absent, or else has these columns wrong. */
async function allUnlike(rows: Batches<Row>, columns: readonly string[] | undefined): Promise<Differences> {
  const differences = noDifferences();
  const { examples } = differences;
  for await (const batch of rows) {
    differences.rows += batch.length;
    if (columns === undefined)
      for (const { id } of batch.slice(0, MAX_EXAMPLES - examples.length)) examples.push({ id, problem: "missing" });
  }
  if (columns === undefined) return { ...differences, missing: differences.rows };
  return { ...differences, different: differences.rows, examples: [{ id: null, problem: "different", columns }] };
}
