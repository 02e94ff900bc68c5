/**
 * A few rows straight from the data files. A query costs Lance milliseconds, and loading it a fifth of a second. This
 * only ever answers or declines: what is missing, damaged or not known is for Lance or the file's source to report.
 */
import { isUtf8 } from "node:buffer";
import { item } from "../../feed/item.js";
import { expect } from "../../feed/malformed.js";
import { ColumnBuilder } from "../../feed/values/column-builder.js";
import { type Column, NO_DATA, NO_OFFSETS } from "../../feed/values/column.js";
import { type ValueType, widthOf } from "../../feed/values/value-type.js";
import { announce, declining } from "./declines.js";
import type { LanceColumn } from "./format/columns.js";
import type { DataFile, Fragment } from "./format/fragments.js";
import type { ColumnCursor } from "./format/pages/column-pages.js";
import { withDataFile } from "./format/pages/data-file.js";
import { type FileSource, gathering } from "./format/pages/file-source.js";
import { Cell, type Shape } from "./format/pages/page.js";
import type { FragmentRows } from "./stored-rows.js";

/** Of the values of one answer. Lance reads more than that in windows. */
const MOST_BYTES = 8 << 20;
const VARYING: Shape = { bits: 0, items: 0 };

export interface TypedColumn extends LanceColumn {
  readonly type: ValueType;
  /** For a list with offsets that is to be read: the field of its values, which must be plain and never null. */
  readonly values?: TypedColumn;
}

/** The column with its `values`, if it is a list of scalars. A page that has a null among those is declined when it is met. */
export function withListValues(column: TypedColumn): TypedColumn {
  const { type, plainItemType: plainType, fieldIds } = column;
  if (type.kind !== "list" || plainType === undefined || type.of.kind === "list" || type.of.kind === "null")
    return column;
  return { ...column, values: { ...column, id: item(fieldIds, 1), type: type.of, plainType } };
}

/** The rows in this order, whether deleted or not. Rising offsets cost least. */
export function readDirectly(
  parts: readonly FragmentRows[],
  columns: readonly TypedColumn[],
  sourceOf: (file: DataFile) => string | FileSource,
): Column[] | undefined {
  const shapes = columns.map(shapeOf);
  if (!shapes.every((shape) => shape !== undefined)) {
    announce({ reason: "a column's type is not read directly" });
    return undefined;
  }
  return declining(() => {
    const cell = new Cell();
    const budget = { bytes: MOST_BYTES };
    const outputs = columns.map(({ type, values }) =>
      values === undefined
        ? new Output(type, cell, budget)
        : new ListOutput(type, new Output(values.type, cell, budget), cell),
    );
    gathering(parts, ({ fragment, offsets }) => {
      const places = columns.map((column) => placeOf(fragment, column.values ?? column));
      places.forEach((place, index) => {
        if (place === undefined) item(outputs, index).addNulls(offsets.length);
      });
      for (const file of fragment.files) {
        if (!places.some((place) => place?.file === file)) continue;
        withDataFile({ source: sourceOf(file), rows: fragment.physicalRows, bytes: file.bytes }, (open) => {
          gathering(places.entries(), ([index, place]) => {
            if (place?.file === file) item(outputs, index).add(open(place.index, item(shapes, index)), offsets);
          });
        });
      }
    });
    return outputs.map((output) => output.finish());
  });
}

/** Undefined for a column that no file of the fragment has, which is null there. */
export function placeOf(
  fragment: Fragment,
  { id, required }: LanceColumn,
): { file: DataFile; index: number } | undefined {
  const files = fragment.files.filter(({ fieldIds }) => fieldIds.includes(id));
  const file = files[0];
  expect(!fragment.opaque && id >= 0 && files.length <= 1, "a column's place is not known");
  expect(file === undefined ? !required : file.columns.length === file.fieldIds.length, "a column has no place");
  return file && { file, index: item(file.columns, file.fieldIds.indexOf(id)) };
}

/** Undefined for a type whose values Lance does not hand over as they are stored: JSON, say, or a dictionary. */
export function shapeOf({ plainType, type, values }: TypedColumn): Shape | undefined {
  if (values !== undefined) {
    const shape = shapeOf(values);
    return shape && { ...shape, list: true };
  }
  if (plainType === undefined || plainType.includes("dict:")) return undefined;
  switch (type.kind) {
    case "string":
    case "binary": {
      if (plainType === type.kind || plainType === `large_${type.kind}`) return VARYING;
      const bytes = /^fixed_size_binary:([1-9]\d*)$/.exec(plainType)?.[1];
      return bytes === undefined ? undefined : { bits: 8 * Number(bytes), items: 0 };
    }
    case "list": {
      const { of, size = 0 } = type;
      const numeric = of.kind === "int" || of.kind === "float";
      return numeric && size > 0 ? { bits: size * of.bits, items: size } : undefined;
    }
    case "struct":
      return undefined;
    default:
      return { bits: type.kind === "bool" ? 1 : 8 * widthOf(type), items: 0 };
  }
}

class Output {
  private readonly builder: ColumnBuilder;

  constructor(
    private readonly type: ValueType,
    private readonly cell: Cell,
    private readonly budget: { bytes: number },
  ) {
    this.builder = new ColumnBuilder(type);
  }

  add(cursor: ColumnCursor, offsets: FragmentRows["offsets"]): void {
    gathering(offsets, (offset) => {
      if (cursor.read(offset, this.cell)) this.addCell();
      else this.builder.append(null);
    });
  }

  addCell(): void {
    const { builder, cell, type } = this;
    expect((this.budget.bytes -= cell.length) >= 0, "the rows are too large");
    if (type.kind !== "list") builder.appendBytes(cell.data, 0, cell.length);
    else builder.copy(vectorOver(type, cell.data), 0);
  }

  get length(): number {
    return this.builder.length;
  }

  addNulls(count: number): void {
    for (let added = 0; added < count; added++) this.builder.append(null);
  }

  finish(): Column {
    const column = this.builder.finish();
    const { data, offsets, valid } = column;
    if (this.type.kind === "null") expect(column.length === 0 || valid?.includes(1) === false, "a null has a value");
    if (this.type.kind === "string")
      expect(isUtf8(data) && offsets.every((at) => ((data[at] ?? 0) & 0xc0) !== 0x80), "a string is not UTF-8");
    return column;
  }
}

class ListOutput {
  private readonly ends = [0];
  private readonly valid: number[] = [];

  constructor(
    private readonly type: ValueType,
    private readonly values: Output,
    private readonly cell: Cell,
  ) {}

  add(cursor: ColumnCursor, offsets: FragmentRows["offsets"]): void {
    this.cell.onItem = () => this.values.addCell();
    gathering(offsets, (offset) => this.endList(cursor.read(offset, this.cell)));
  }

  addNulls(count: number): void {
    for (let added = 0; added < count; added++) this.endList(false);
  }

  finish(): Column {
    const { type, valid } = this;
    return {
      type,
      length: valid.length,
      width: 0,
      valid: valid.includes(0) ? Uint8Array.from(valid) : undefined,
      offsets: Int32Array.from(this.ends),
      data: NO_DATA,
      children: [this.values.finish()],
    };
  }

  private endList(valid: boolean): void {
    this.valid.push(Number(valid));
    this.ends.push(this.values.length);
  }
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
