/** Typed rows straight into a load. It never refuses: rows with a fault are left to be read as JSONL. */
import { IN_MEMORY, SortSpace } from "../../../feed/changes/sorter.js";
import { item } from "../../../feed/item.js";
import { Arena } from "../../../feed/values/arena.js";
import { ColumnBuilder, columnOfValues } from "../../../feed/values/column-builder.js";
import { type Column, isNull, startOf, valueAt } from "../../../feed/values/column.js";
import { sameCell } from "../../../feed/values/equality.js";
import { STRING } from "../../../feed/values/value-type.js";
import type { Field, GraphType } from "../schema/catalog.js";
import { tupleText } from "../schema/entity-id.js";
import { newId } from "../store/new-id.js";
import type { Intake } from "./intake.js";
import { TypeIntents } from "./intents.js";
import type { ReadAhead } from "./jsonl/read-ahead.js";
import { checksOf } from "./pattern-checks.js";
import { MAX_ID_BYTES, readersOf } from "./record-reader.js";
import type { RowBatch, TypedRows } from "./row-batches.js";

/** Small enough to be sorted within the processor's cache. */
const RUN_BYTES = 4 << 20;

/** For the batches of one file, which are all of one type. */
export class TypedReader {
  /** Rows that have not entered the load yet. */
  private readonly held: TypeIntents;
  private readonly arena = new Arena();

  /** Undefined if the schema has changed since the file was opened, or if the type has a `@check`. */
  static of({ type: definition }: RowBatch, intake: Intake, text: ReadAhead): TypedReader | undefined {
    const type = intake.catalog.named(definition.kind, definition.name);
    const isSame = type !== undefined && JSON.stringify(type.definition) === JSON.stringify(definition);
    return isSame && checksOf(type).size === 0 ? new TypedReader(type, intake, text) : undefined;
  }

  private constructor(
    private readonly type: GraphType,
    private readonly intake: Intake,
    private readonly text: ReadAhead,
  ) {
    this.held = new TypeIntents(type, new SortSpace(IN_MEMORY), intake.options.partial);
  }

  /** Takes the batch's first rows, and returns their number. If that is not all of them, none is held back. */
  async read(batch: RowBatch): Promise<number> {
    const { type, held, intake } = this;
    let taken = 0;
    for (const rows of batch.typed()) {
      const columns = type.fields.map(({ name }) => rows.columns.get(name));
      const isSound = type.fields.every((field) => allows(type, field, columns[field.index], intake.options.partial));
      if (!isSound) break;
      const firstLine = await this.text.nextLine();
      const ids = idsOf(type, rows);
      if (ids === undefined) break;
      held.addColumns(firstLine, ids, columns);
      this.text.skipLines(rows.length);
      taken += rows.length;
      if (held.filling.bytes >= RUN_BYTES) await this.spill();
    }
    if (taken < batch.length) await this.flush();
    return taken;
  }

  /** Brings the rows that are held back into the load. */
  async flush(): Promise<void> {
    if (this.held.records === 0) return;
    this.intake.of(this.type).takeFrom(this.held);
    await this.intake.endBatch();
  }

  private async spill(): Promise<void> {
    const { arena } = this;
    arena.reset();
    await this.intake.of(this.type).addRun(this.held.takeRun(arena.allocate, arena.allocate), 0);
    await this.intake.endBatch();
  }
}

function allows(type: GraphType, field: Field, column: Column | undefined, partial: boolean): boolean {
  if (column === undefined) return partial || field.definition.nullable;
  if (!field.definition.nullable && column.valid?.includes(0) === true) return false;
  for (const rule of readersOf(type).get(field.name)?.rules ?? [])
    for (let at = 0; at < column.length; at++) if (rule(valueAt(column, at)) !== undefined) return false;
  return true;
}

function idsOf(type: GraphType, { length, columns }: TypedRows): Column | undefined {
  const given = columns.get("@id");
  if (given === undefined && type.keyFields === undefined)
    return columnOfValues(
      STRING,
      Array.from({ length }, () => newId()),
    );
  const derived = type.keyFields && keyTexts(type.keyFields, columns);
  const ids = derived ?? given;
  if (ids === undefined || ids.valid?.includes(0) === true) return undefined;
  for (let at = 0; ids.data.length > MAX_ID_BYTES && at < length; at++)
    if (startOf(ids, at + 1) - startOf(ids, at) > MAX_ID_BYTES) return undefined;
  for (let at = 0; given !== undefined && given !== ids && at < length; at++)
    if (!isNull(given, at) && !sameCell(given, at, ids, at)) return undefined;
  return ids;
}

/** Undefined if a part of the key has no column. */
function keyTexts(key: readonly Field[], columns: TypedRows["columns"]): Column | undefined {
  const parts = key.flatMap(({ name }) => columns.get(name) ?? []);
  if (parts.length < key.length) return undefined;
  const first = item(parts, 0);
  if (parts.length === 1 && first.type.kind === "string") return first;
  const texts = new ColumnBuilder(STRING);
  for (let at = 0; at < first.length; at++)
    texts.append(tupleText(key, (field) => valueAt(item(parts, key.indexOf(field)), at)) ?? null);
  return texts.finish();
}
