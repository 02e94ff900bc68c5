/** What a write asks for, sorted by id within each type. It is kept until the write lands, so that it can be staged again. */
import { mapBatches } from "../../../feed/changes/merge.js";
import type { RowBuffer } from "../../../feed/changes/row-buffer.js";
import type { SortedRows } from "../../../feed/changes/sorted-rows.js";
import type { Sorter, SortSpace } from "../../../feed/changes/sorter.js";
import { item } from "../../../feed/item.js";
import type { Batches, Row } from "../../../feed/source.js";
import { numberAt, startOf, valueAt } from "../../../feed/values/column.js";
import { BYTE, NUMBER, type Value, type ValueType } from "../../../feed/values/value-type.js";
import type { Field, GraphType } from "../schema/catalog.js";
import { checksOf, type PatternChecks } from "./pattern-checks.js";
import type { InputRecord } from "./record-reader.js";

export interface Intent {
  readonly id: string;
  readonly line: number;
  /** Undefined for a delete. */
  readonly row: Row | undefined;
}

/** A byte for each field. */
const NAMED: ValueType = { kind: "binary" };

export class TypeIntents {
  puts = 0;
  private readonly sorter: Sorter;
  private searchable: SortedRows | undefined;
  private offered = 0;

  /** With `partial`, it remembers which fields each record named. */
  constructor(
    private readonly type: GraphType,
    space: SortSpace,
    private readonly partial: boolean,
  ) {
    this.sorter = space.sorter([...type.fields.map((field) => field.type), NUMBER, BYTE, ...(partial ? [NAMED] : [])]);
  }

  get records(): number {
    return this.sorter.count;
  }

  add(line: number, { id, deletes, values }: InputRecord): void {
    const { ids, cells } = this.filling;
    ids.append(id);
    values.forEach((value, index) => item(cells, index).append(value ?? null));
    this.endRecord(line, deletes, this.partial ? namedIn(values) : undefined);
  }

  /** For a reader that appends a record's id and fields itself, and then calls `endRecord`. */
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
  sorted(): Batches<Intent> {
    return mapBatches(this.sorter.sorted(), (row) => this.intentIn(row));
  }

  /** The last record for each of these ids, which are in order. No record may be added afterwards. */
  async naming(ids: readonly string[]): Promise<Intent[]> {
    this.searchable ??= await this.sorter.searchable();
    return (await this.searchable.lastRows(ids)).map((row) => this.intentIn(row));
  }

  /** Whether the record behind one of these rows named a field. */
  names(row: Row, field: Field): boolean {
    const named = row.columns[this.type.fields.length + 2];
    return named === undefined || named.data[startOf(named, row.at) + field.index] === 1;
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

export function namedIn(values: readonly (Value | undefined)[]): Uint8Array {
  return Uint8Array.from(values, (value) => (value === undefined ? 0 : 1));
}
