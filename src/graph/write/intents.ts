/** What a write asks for, sorted by id within each type. It is kept until the write lands, so that it can be staged again. */
import { type RowBlock, type RowBuffer, rowsOf, sortedBlocks } from "../../../feed/changes/row-buffer.js";
import type { SortedRows } from "../../../feed/changes/sorted-rows.js";
import type { Sorter, SortSpace } from "../../../feed/changes/sorter.js";
import { item } from "../../../feed/item.js";
import type { Batches, Row } from "../../../feed/source.js";
import type { Allocate } from "../../../feed/values/arena.js";
import { encodeColumns } from "../../../feed/values/column-codec.js";
import { type Column, numberAt, startOf, textAt, valueAt, viewOf } from "../../../feed/values/column.js";
import { concatenate } from "../../../feed/values/concatenate.js";
import { BYTE, NUMBER, type ValueType } from "../../../feed/values/value-type.js";
import type { Field, GraphType } from "../schema/catalog.js";
import { afterFields } from "../store/segment-columns.js";
import { repeatedId } from "./input-error.js";
import { checksOf, type PatternChecks } from "./pattern-checks.js";
import type { InputRecord } from "./record-reader.js";

export interface Intent {
  readonly id: string;
  readonly line: number;
  /** Undefined for a delete. */
  readonly row: Row | undefined;
}

/** One type's records from a part of the input, sorted and encoded. */
export interface SortedRun {
  /** The type's. */
  readonly key: string;
  readonly puts: number;
  readonly blocks: readonly Uint8Array[];
}

/** A byte for each field. */
const NAMED: ValueType = { kind: "binary" };

export class TypeIntents {
  puts = 0;
  /** The field that holds the id again, if there is one. A byte stands in for it until the rows are sorted. */
  readonly idField: Field | undefined;
  private readonly sorter: Sorter;
  private searchable: SortedRows | undefined;
  private offered = 0;

  /** With `partial`, it remembers which fields each record named. */
  constructor(
    private readonly type: GraphType,
    space: SortSpace,
    private readonly partial: boolean,
  ) {
    const key = type.fields[afterFields(type).findIndex(({ repeatsKey }) => repeatsKey)];
    this.idField = key === undefined || checksOf(type).has(key) ? undefined : key;
    const types = type.fields.map((field) => (field === this.idField ? BYTE : field.type));
    this.sorter = space.sorter([...types, NUMBER, BYTE, ...(partial ? [NAMED] : [])]);
  }

  get records(): number {
    return this.sorter.count;
  }

  add(line: number, { id, deletes, values }: InputRecord): void {
    const { ids, cells } = this.filling;
    ids.append(id);
    values.forEach((value, index) => item(cells, index).append(index === this.idField?.index ? 0 : (value ?? null)));
    this.endRecord(line, deletes, this.partial ? namedIn(values) : undefined);
  }

  /** For a reader that appends a record's id and fields itself, with a 0 for `idField`, and then calls `endRecord`. */
  get filling(): RowBuffer {
    return this.sorter.filling;
  }

  endRecord(line: number, deletes: boolean, named: Uint8Array | undefined): void {
    const { cells } = this.filling;
    const extras = this.type.fields.length;
    cells[extras]?.appendNumber(line);
    cells[extras + 1]?.appendNumber(deletes ? 1 : 0);
    cells[extras + 2]?.append(named ?? null);
    if (!deletes) this.puts++;
  }

  /** Records on consecutive lines, none of them a delete. A field has no column if they do not name it. */
  addColumns(firstLine: number, ids: Column, columns: readonly (Column | undefined)[]): void {
    const { length } = ids;
    const { filling } = this;
    const zeros = concatenate(BYTE, [{ column: undefined, start: 0, end: length }], true);
    filling.ids.copyRange(ids, 0, length);
    for (const [index, column] of columns.entries()) {
      const cell = item(filling.cells, index);
      if (index === this.idField?.index) cell.copyRange(zeros, 0, length);
      else if (column === undefined) cell.appendNulls(length);
      else cell.copyRange(column, 0, length);
    }
    const [lines, deletes, named] = filling.cells.slice(columns.length);
    for (let line = firstLine; line < firstLine + length; line++) lines?.appendNumber(line);
    deletes?.copyRange(zeros, 0, length);
    const names = namedIn(columns);
    for (let left = length; named !== undefined && left > 0; left--) named.append(names);
    this.puts += length;
  }

  /** Moves all of another instance's records here. None may have been spilled. */
  takeFrom(other: TypeIntents): void {
    this.filling.copyRange(other.filling.block(), 0, other.records);
    this.puts += other.puts;
    other.filling.clear();
    other.puts = 0;
  }

  /** Hands over the values of the records that came since the last call. No spill may lie between the two. */
  offerTo(checks: PatternChecks): void {
    const { type, records } = this;
    const fresh = records - this.offered;
    this.offered = records;
    if (fresh === 0 || checksOf(type).size === 0) return;
    const [ids, ...columns] = this.filling.block();
    const end = ids?.length ?? 0;
    if (fresh > end) throw new RangeError("records were spilled before their patterns were checked");
    const [lines, deletes] = [item(columns, type.fields.length), item(columns, type.fields.length + 1)];
    // A reader that has failed may have left half a record behind.
    for (let at = end - fresh; at < deletes.length; at++) {
      if (numberAt(deletes, at) === 1) continue;
      for (const field of checksOf(type).keys())
        checks.add(type, field, valueAt(item(columns, field.index), at), numberAt(lines, at));
    }
  }

  /** Records with one id come in the order of their lines. */
  async *sorted(): Batches<Intent> {
    for await (const block of this.sorter.blocks())
      for (const rows of rowsOf(this.withKey(block))) yield rows.map((row) => this.intentIn(row));
  }

  /** The ids and fields of the records in order, if none is a delete. It refuses an id that comes twice. Each block may overwrite the last. */
  async *distinctRows(): AsyncGenerator<RowBlock> {
    const width = 1 + this.type.fields.length;
    let last: { id: string; line: number } | undefined;
    for await (const block of this.sorter.blocks(true)) {
      const [ids, lines] = [item(block, 0), item(block, width)];
      if (last?.id === textAt(ids, 0)) throw repeatedId(this.type, last.id, numberAt(lines, 0), last.line);
      const at = firstRepeat(ids);
      if (at > 0) throw repeatedId(this.type, textAt(ids, at), numberAt(lines, at), numberAt(lines, at - 1));
      last = { id: textAt(ids, ids.length - 1), line: numberAt(lines, ids.length - 1) };
      yield this.withKey(block).slice(0, width);
    }
  }

  /** Gives up all of the records, for the `addRun` of another instance. None may have been spilled. */
  takeRun(forSorting: Allocate, forRun: Allocate): SortedRun {
    const { puts, filling } = this;
    const blocks = Array.from(sortedBlocks(filling.block(), forSorting), (block) => encodeColumns(block, forRun));
    filling.clear();
    this.puts = 0;
    return { key: this.type.key, puts, blocks };
  }

  /** The run's lines are counted from the one after `linesBefore`. Its type must have no `@check`. */
  async addRun({ puts, blocks }: SortedRun, linesBefore: number): Promise<void> {
    this.puts += puts;
    await this.sorter.addRun(
      blocks.map(({ buffer, byteOffset, length }) => Buffer.from(buffer, byteOffset, length)),
      (block) => addToEach(item(block, 1 + this.type.fields.length), linesBefore),
    );
  }

  /** The last record for each of these ids, which are in order. No record may be added afterwards. */
  async naming(ids: readonly string[]): Promise<Intent[]> {
    this.searchable ??= await this.sorter.searchable();
    const found = await this.searchable.lastRows(ids);
    return found.map(({ id, block, at }) => this.intentIn({ id, columns: this.withKey(block).slice(1), at }));
  }

  /** Whether the record behind one of these rows named a field. */
  names(row: Row, field: Field): boolean {
    const named = row.columns[this.type.fields.length + 2];
    return named === undefined || named.data[startOf(named, row.at) + field.index] === 1;
  }

  private withKey(block: RowBlock): RowBlock {
    return this.idField === undefined ? block : block.with(1 + this.idField.index, item(block, 0));
  }

  private intentIn(row: Row): Intent {
    const extras = this.type.fields.length;
    return {
      id: row.id,
      line: numberAt(item(row.columns, extras), row.at),
      row: numberAt(item(row.columns, extras + 1), row.at) === 1 ? undefined : row,
    };
  }
}

export function namedIn(values: readonly unknown[]): Uint8Array {
  return Uint8Array.from(values, (value) => (value === undefined ? 0 : 1));
}

/** The place of the first id that equals the one before it, or 0. Sorted neighbors mostly differ in their last byte. */
function firstRepeat({ length, offsets, data }: Column): number {
  for (let at = 1; at < length; at++) {
    const start = offsets[at] ?? 0;
    let left = (offsets[at + 1] ?? 0) - start;
    const before = start - left;
    if (before !== offsets[at - 1]) continue;
    while (left > 0 && data[start + left - 1] === data[before + left - 1]) left--;
    if (left === 0) return at;
  }
  return 0;
}

function addToEach(numbers: Column, amount: number): void {
  const view = viewOf(numbers.data);
  for (let at = 0; at < 8 * numbers.length; at += 8) view.setFloat64(at, view.getFloat64(at, true) + amount, true);
}
