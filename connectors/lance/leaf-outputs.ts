/** Builds a column from the cells of its leaves, which Lance stores one by one. A flat column is its own leaf. */
import { isUtf8 } from "node:buffer";
import { item } from "../../feed/item.js";
import { expect } from "../../feed/malformed.js";
import { ColumnBuilder } from "../../feed/values/column-builder.js";
import { type Column, NO_DATA, NO_OFFSETS } from "../../feed/values/column.js";
import { childTypes, type ValueType, widthOf } from "../../feed/values/value-type.js";
import type { Leaf } from "./format/columns.js";
import type { ColumnCursor } from "./format/pages/column-pages.js";
import { gathering } from "./format/pages/file-source.js";
import type { Cell, Ending } from "./format/pages/page.js";
import type { FragmentRows } from "./stored-rows.js";

const NULL_ROW: Ending = { depth: 0, kind: "null" };
/** What a null or an empty list inside a row takes of the budget. */
const GAP_BYTES = 4;

/** The cells of a list or a struct, as one of its leaves tells them. */
interface ParentCells {
  readonly valid: number[];
  /** Of a list: where each starts among its items. */
  readonly starts: number[] | undefined;
}

export class LeafOutput {
  /** From the column itself inwards. */
  readonly parents: readonly ParentCells[];
  private readonly builder: ColumnBuilder;

  constructor(
    { type, parents }: Leaf,
    private readonly cell: Cell,
    private readonly budget: { bytes: number },
  ) {
    this.builder = new ColumnBuilder(type);
    this.parents = parents.map((parent) => ({ valid: [], starts: parent === "list" ? [] : undefined }));
  }

  add(cursor: ColumnCursor, offsets: FragmentRows["offsets"]): void {
    const { cell } = this;
    if (this.parents.length > 0) {
      cell.onEntry = (firstDepth, ending) => this.addEntry(firstDepth, ending);
      gathering(offsets, (offset) => cursor.read(offset, cell));
      return;
    }
    gathering(offsets, (offset) => {
      if (cursor.read(offset, cell)) this.addValue();
      else this.builder.appendNulls(1);
    });
  }

  addNulls(count: number): void {
    for (let added = 0; added < count; added++) this.addEntry(0, NULL_ROW);
  }

  finish(): Column {
    const column = this.builder.finish();
    const { type, data, offsets, valid } = column;
    if (type.kind === "null") expect(column.length === 0 || valid?.includes(1) === false, "a null has a value");
    if (type.kind === "string")
      expect(isUtf8(data) && offsets.every((at) => ((data[at] ?? 0) & 0xc0) !== 0x80), "a string is not UTF-8");
    return column;
  }

  /** A null struct has a null in each of its fields, but a null list has no items. */
  private addEntry(firstDepth: number, ending: Ending): void {
    const { parents, builder } = this;
    if (firstDepth > 0) this.spend(ending.kind === "value" ? 0 : GAP_BYTES);
    for (let depth = firstDepth; depth < parents.length; depth++) {
      const { valid, starts } = item(parents, depth);
      valid.push(Number(depth < ending.depth || ending.kind === "empty"));
      starts?.push(parents[depth + 1]?.valid.length ?? builder.length);
      if (starts !== undefined && depth >= ending.depth) return;
    }
    if (ending.kind === "value") this.addValue();
    else builder.appendNulls(1);
  }

  private addValue(): void {
    const { builder, cell } = this;
    this.spend(cell.length);
    if (builder.type.kind !== "list") builder.appendBytes(cell.data, 0, cell.length);
    else builder.copy(vectorOver(builder.type, cell.data), 0);
  }

  private spend(bytes: number): void {
    expect((this.budget.bytes -= bytes) >= 0, "the rows are too large");
  }
}

/** Each leaf repeats what its parents hold, and all must agree. */
export function columnOf(type: ValueType, leaves: readonly LeafOutput[]): Column {
  let next = 0;
  const build = (own: ValueType, depth: number): Column => {
    const first = next;
    const cells = item(leaves, first).parents[depth];
    if (cells === undefined) return item(leaves, next++).finish();
    const children = childTypes(own).map((child) => build(child, depth + 1));
    for (const other of leaves.slice(first + 1, next)) {
      const { valid, starts } = item(other.parents, depth);
      expect(same(valid, cells.valid) && same(starts, cells.starts), "the fields of a struct disagree");
    }
    const { valid, starts } = cells;
    return {
      type: own,
      length: valid.length,
      width: 0,
      valid: valid.includes(0) ? Uint8Array.from(valid) : undefined,
      offsets: starts === undefined ? NO_OFFSETS : Int32Array.from([...starts, item(children, 0).length]),
      data: NO_DATA,
      children,
    };
  };
  return build(type, 0);
}

function same(a: readonly number[] = [], b: readonly number[] = []): boolean {
  return a.length === b.length && a.every((value, index) => value === b[index]);
}

/** A vector's bytes, as a column of one row. */
function vectorOver(type: ValueType & { kind: "list" }, data: Buffer): Column {
  const { of, size = 0 } = type;
  const values = {
    type: of,
    length: size,
    width: widthOf(of),
    valid: undefined,
    offsets: NO_OFFSETS,
    data,
    children: [],
  };
  return { ...values, type, length: 1, width: 0, offsets: Int32Array.of(0, size), data: NO_DATA, children: [values] };
}
