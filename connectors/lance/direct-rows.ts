/**
 * A few rows straight from the data files on a local disk. A query costs Lance milliseconds, and loading it a fifth
 * of a second. This only ever answers or declines: what is missing, damaged or not known is for Lance to report.
 */
import { isUtf8 } from "node:buffer";
import { item } from "../../feed/item.js";
import { ColumnBuilder } from "../../feed/values/column-builder.js";
import { type Column, NO_DATA, NO_OFFSETS } from "../../feed/values/column.js";
import { type ValueType, widthOf } from "../../feed/values/value-type.js";
import type { LanceColumn } from "./format/columns.js";
import type { DataFile, Fragment } from "./format/fragments.js";
import { expect } from "./format/malformed.js";
import type { ColumnCursor } from "./format/pages/column-pages.js";
import { withDataFile } from "./format/pages/data-file.js";
import { Cell, type Shape } from "./format/pages/page.js";
import type { FragmentRows } from "./stored-rows.js";

/** Of the values of one answer. Lance reads more than that in windows. */
const MOST_BYTES = 8 << 20;
const VARYING: Shape = { bits: 0, items: 0 };

export type TypedColumn = LanceColumn & { readonly type: ValueType };

/** The rows in this order, whether deleted or not. Rising offsets cost least. */
export function readDirectly(
  parts: readonly FragmentRows[],
  columns: readonly TypedColumn[],
  pathOf: (file: DataFile) => string,
): Column[] | undefined {
  const shapes = columns.map(shapeOf);
  if (!shapes.every((shape) => shape !== undefined)) return undefined;
  return declining(() => {
    const cell = new Cell();
    const budget = { bytes: MOST_BYTES };
    const outputs = columns.map(({ type }) => new Output(type, cell, budget));
    for (const { fragment, offsets } of parts) {
      const places = columns.map((column) => placeOf(fragment, column));
      places.forEach((place, index) => {
        if (place === undefined) item(outputs, index).addNulls(offsets.length);
      });
      for (const file of fragment.files) {
        if (!places.some((place) => place?.file === file)) continue;
        withDataFile({ path: pathOf(file), rows: fragment.physicalRows, bytes: file.bytes }, (open) => {
          places.forEach((place, index) => {
            if (place?.file === file) item(outputs, index).add(open(place.index, item(shapes, index)), offsets);
          });
        });
      }
    }
    return outputs.map((output) => output.finish());
  });
}

export function declining<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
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
export function shapeOf({ plainType, type }: TypedColumn): Shape | undefined {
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
  /** The cell, as a column of one row. */
  private single: Column;
  private viewed: Buffer;

  constructor(
    private readonly type: ValueType,
    private readonly cell: Cell,
    private readonly budget: { bytes: number },
  ) {
    this.builder = new ColumnBuilder(type);
    this.single = columnOver(type, (this.viewed = cell.data));
  }

  add(cursor: ColumnCursor, offsets: FragmentRows["offsets"]): void {
    const { builder, cell, type } = this;
    for (const offset of offsets) {
      if (!cursor.read(offset, cell)) {
        builder.append(null);
        continue;
      }
      expect((this.budget.bytes -= cell.length) >= 0, "the rows are too large");
      if (this.viewed !== cell.data) this.single = columnOver(type, (this.viewed = cell.data));
      if (type.kind === "string" || type.kind === "binary") this.single.offsets[1] = cell.length;
      builder.copy(this.single, 0);
    }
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

function columnOver(type: ValueType, data: Buffer, length = 1): Column {
  const width = widthOf(type);
  const size = type.kind === "list" ? (type.size ?? 0) : 0;
  return {
    type,
    length,
    width,
    valid: undefined,
    offsets: width > 0 ? NO_OFFSETS : Int32Array.of(0, size),
    data: type.kind === "list" ? NO_DATA : data,
    children: type.kind === "list" ? [columnOver(type.of, data, size)] : [],
  };
}
