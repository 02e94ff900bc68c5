/** What must happen to a mirror's table so that it has a layout's columns. */
import { Diverged } from "../block-sink.js";
import type { SchemaStep } from "../changes/schema-steps.js";
import { GraphfeedError, quote } from "../errors.js";
import { type LaidColumn, type Layout, type MirrorColumn, type MirrorTable, propertyHolder } from "./layout.js";

/** A table as the destination has it. It may have columns that its users added. */
export interface FoundTable {
  /** Each column's type, by its name. */
  readonly columns: ReadonlyMap<string, string>;
  readonly key: readonly string[];
  /** Nothing shows that it has been emptied, restored or replaced since the last delivery. */
  readonly intact: boolean;
  /** An interrupted delivery may have given it columns that are not recorded. */
  readonly mayBeHalfChanged: boolean;
}

/** The steps apply in the order of these members. */
export interface Reshaping {
  /** The table gets another key, and loses all of its rows. */
  readonly rekeys: boolean;
  readonly drops: readonly string[];
  readonly renames: readonly Rename[];
  /** These columns keep their names, may get another type, and become null. */
  readonly clears: readonly LaidColumn[];
  readonly adds: readonly LaidColumn[];
}

/** `evidence` completes "… which this sink did not create". */
export function foreignTable(table: string, evidence = ""): GraphfeedError {
  return new GraphfeedError(
    "conflict",
    `the destination has a table ${quote(table)}, which this sink did not create${evidence}. It is left as it is: rename or drop it, or choose another destination`,
    { reason: "foreign_table" },
  );
}

export function changedTable(table: string): Diverged {
  return new Diverged(`the table ${quote(table)} is not as the last delivery left it`);
}

export type Rename = readonly [from: string, to: string];

/** The columns of a table that the destination lacks, or has with another type or another part in the key. */
export function misfits(table: MirrorTable, found: FoundTable): string[] {
  const rekeyed = sameNames(table.key, found.key) ? [] : table.key;
  return table.columns
    .filter(({ name, type }) => found.columns.get(name) !== type || rekeyed.includes(name))
    .map(({ name }) => name);
}

/** The recorded columns whose values outlast these steps, each with what it holds after them. */
export function survivors(recorded: MirrorTable, steps: readonly SchemaStep[]): MirrorColumn[] {
  const fates = new Map<string, string | undefined>();
  for (const step of steps) {
    if (step.kind === "drop_property") fates.set(propertyHolder(step.property_name), undefined);
    if (step.kind === "rename_property") fates.set(propertyHolder(step.from), propertyHolder(step.to));
  }
  return recorded.columns.flatMap((column) => {
    const holds = fates.has(column.holds) ? fates.get(column.holds) : column.holds;
    return holds === undefined ? [] : { ...column, holds };
  });
}

/** `formerName` is the present name of the column whose values a new one takes over, if there is one. */
export function reshapingOf(
  layout: Layout,
  found: FoundTable,
  recorded: MirrorTable | undefined,
  formerName: (column: LaidColumn) => string | undefined,
): Reshaping {
  const kept = new Map<string, string>();
  const fresh: LaidColumn[] = [];
  for (const column of layout.columns) {
    const former = formerName(column);
    if (former === undefined) fresh.push(column);
    else kept.set(former, column.name);
  }
  const isReused = ({ name }: LaidColumn): boolean => found.columns.has(name) && !kept.has(name);
  const clears = fresh.filter(isReused);
  const names = (recorded?.columns ?? []).map(({ name }) => name);
  const rekeys = !sameNames(
    layout.table.key,
    found.key.map((name) => kept.get(name) ?? ""),
  );
  if (recorded !== undefined && !found.mayBeHalfChanged)
    spareColumns(
      [...found.columns.keys()].filter((name) => !names.includes(name)),
      layout,
      rekeys,
    );
  return {
    rekeys,
    drops: names.filter((name) => found.columns.has(name) && !kept.has(name) && !clears.some((c) => c.name === name)),
    renames: inSafeOrder([...kept]),
    clears,
    adds: fresh.filter((column) => !isReused(column)),
  };
}

/** Throws if the values in a column that the table's users added would be lost. */
function spareColumns(theirs: readonly string[], { name, columns }: Layout, rekeys: boolean): void {
  const wanted = theirs.find((own) => columns.some((column) => column.name === own));
  const endangered = wanted ?? (rekeys ? theirs[0] : undefined);
  if (endangered === undefined) return;
  const danger =
    wanted === undefined
      ? "the source's key has changed, so every row must be written again, which would empty it. Save its values and drop it"
      : "the source now has one of that name. Rename or drop it";
  throw new GraphfeedError(
    "conflict",
    `the table ${quote(name)} has a column ${quote(endangered)} that this sink did not add, and ${danger}`,
    { reason: "foreign_column" },
  );
}

/** Renames that hold all at once, as steps of which none takes a name that is still in use. */
export function inSafeOrder(renames: readonly Rename[]): Rename[] {
  const real = renames.filter(([from, to]) => from !== to);
  const sources = new Set(real.map(([from]) => from));
  const blocked = real.filter(([, to]) => sources.has(to));
  return [
    ...blocked.map(([from], index): Rename => [from, `graphfeed_renaming_${index}`]),
    ...real.filter(([, to]) => !sources.has(to)),
    ...blocked.map(([, to], index): Rename => [`graphfeed_renaming_${index}`, to]),
  ];
}

function sameNames(one: readonly string[], other: readonly string[]): boolean {
  return JSON.stringify(one) === JSON.stringify(other);
}
