/** How a type becomes a table of a mirror: its names, its columns and its key. */
import { hash } from "node:crypto";
import { type ArrowField, requiredField } from "../arrow/field.js";
import type { ShownField, ShownImage, ShownType } from "../blocks.js";
import { gatherRows } from "../changes/gather-rows.js";
import { item } from "../item.js";
import type { EntityKind, Row } from "../source.js";
import { columnOfValues } from "../values/column-builder.js";
import type { Column } from "../values/column.js";
import { STRING } from "../values/value-type.js";

/** What a mirror records of a table beside its checkpoint. This is a stored format. */
export interface MirrorTable {
  readonly typeId: string;
  readonly kind: EntityKind;
  readonly typeName: string;
  readonly name: string;
  readonly columns: readonly MirrorColumn[];
  readonly key: readonly string[];
}

export interface MirrorColumn {
  readonly name: string;
  /** `id`, `from`, `to`, or a dot and a property's name. */
  readonly holds: string;
  /** Empty, unless the destination needs a further column for part of the value. */
  readonly suffix: string;
  /** In the destination's own words. */
  readonly type: string;
}

/** What differs from one kind of destination to another. */
export interface Dialect {
  /** A name that the destination accepts. It is the given one wherever that is possible. */
  tableName(name: string): string;
  columnName(name: string): string;
  /** `present` is the type that the field's column has now, if there is one. */
  columnsFor(field: ArrowField, present: string | undefined): Pick<MirrorColumn, "suffix" | "type">[];
  /** Whether two of its values are equal at the destination exactly when they are in the feed. */
  takesAsKey(field: ArrowField): boolean;
}

/** Rows with a column for each of a table's columns, or for each of its key's. */
export interface RowBatch {
  readonly ids: readonly string[];
  readonly columns: readonly Column[];
}

export interface LaidColumn extends MirrorColumn {
  readonly field: ArrowField;
}

const ID = "id";

export function propertyHolder(name: string): string {
  return `.${name}`;
}

/** `start` is what is left of a name that a destination cannot take. The digest keeps two such names apart. */
export function withDigest(start: string, name: string): string {
  return `${start}_${hash("sha256", name).slice(0, 8)}`;
}

/** The tables that a sink has stored with its checkpoint. Undefined if they are damaged. */
export function storedTables(stored: unknown): MirrorTable[] | undefined {
  return Array.isArray(stored) && stored.every(isTable) ? stored : undefined;
}

function isTable(value: unknown): value is MirrorTable {
  const { typeId, name, columns, key }: Record<string, unknown> = { ...(typeof value === "object" && value) };
  return typeof typeId === "string" && typeof name === "string" && Array.isArray(columns) && Array.isArray(key);
}

export class Layout {
  readonly columns: readonly LaidColumn[];
  readonly key: readonly LaidColumn[];
  readonly table: MirrorTable;

  /** `present` gives the type of the column that holds something now. */
  constructor(
    readonly type: ShownType,
    readonly name: string,
    dialect: Dialect,
    present: (holds: string) => string | undefined,
  ) {
    const fields = holdersOf(type.after);
    const ownKey = type.key?.map(propertyHolder) ?? [];
    const isUsable = (holds: string): boolean => {
      const field = fields.get(holds);
      return field !== undefined && dialect.takesAsKey(field);
    };
    const key = ownKey.length > 0 && ownKey.every(isUsable) ? ownKey : [ID];
    const held: [string, ArrowField][] = key.includes(ID) ? [[ID, requiredField(ID, STRING)], ...fields] : [...fields];
    const wanted = held.flatMap(([holds, field]) =>
      dialect.columnsFor(field, present(holds)).map((column) => ({ ...column, holds, field })),
    );
    // A property keeps its name wherever it can, and the columns that graphfeed adds give way.
    const owned = new Set(
      type.after.properties.map((field) => field.name).filter((name) => dialect.columnName(name) === name),
    );
    const taken = new Set(owned);
    this.columns = wanted.map(({ holds, suffix, type: typeText, field }) => {
      let spelled = field.name + suffix;
      if (holds !== propertyHolder(spelled) || !owned.has(spelled))
        while (taken.has(dialect.columnName(spelled))) spelled = `_${spelled}`;
      taken.add(dialect.columnName(spelled));
      return { name: dialect.columnName(spelled), holds, suffix, type: typeText, field };
    });
    this.key = key.flatMap((holds) => this.columns.filter((column) => column.holds === holds));
    this.table = {
      typeId: type.id,
      kind: type.kind,
      typeName: type.name,
      name,
      columns: this.columns.map(({ name, holds, suffix, type }) => ({ name, holds, suffix, type })),
      key: this.key.map((column) => column.name),
    };
  }

  /** For rows after a change. */
  rows(rows: readonly Row[]): RowBatch {
    return batchOf(rows, this.columns, this.type.after);
  }

  /** For rows before a change. */
  keys(rows: readonly Row[]): RowBatch {
    return batchOf(rows, this.key, this.type.before);
  }
}

function holdersOf({ endpoints, properties }: ShownImage): Map<string, ShownField> {
  return new Map([
    ...endpoints.map((field) => [field.name, field] as const),
    ...properties.map((field) => [propertyHolder(field.name), field] as const),
  ]);
}

function batchOf(rows: readonly Row[], columns: readonly MirrorColumn[], image: ShownImage): RowBatch {
  const ids = rows.map(({ id }) => id);
  const holders = holdersOf(image);
  const gathered = gatherRows(
    rows,
    columns.flatMap(({ holds }) => holders.get(holds) ?? []),
  );
  let next = 0;
  return {
    ids,
    columns: columns.map(({ holds }) => (holds === ID ? columnOfValues(STRING, ids) : item(gathered, next++))),
  };
}
