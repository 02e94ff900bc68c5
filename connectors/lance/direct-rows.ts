/**
 * A few rows straight from the data files. A query costs Lance milliseconds, and loading it a fifth of a second. This
 * only ever answers or declines: what is missing, damaged or not known is for Lance or the file's source to report.
 */
import { item } from "../../feed/item.js";
import { expect } from "../../feed/malformed.js";
import type { Column } from "../../feed/values/column.js";
import { type ValueType, widthOf } from "../../feed/values/value-type.js";
import { announce, declining } from "./declines.js";
import type { LanceColumn, Leaf } from "./format/columns.js";
import type { DataFile, Fragment } from "./format/fragments.js";
import { withDataFile } from "./format/pages/data-file.js";
import { type FileSource, gathering } from "./format/pages/file-source.js";
import { Cell, type Shape } from "./format/pages/page.js";
import { columnOf, LeafOutput } from "./leaf-outputs.js";
import type { FragmentRows } from "./stored-rows.js";

/** Of the values of one answer. Lance reads more than that in windows. */
const MOST_BYTES = 8 << 20;
const VARYING: Shape = { bits: 0, items: 0 };

export interface TypedColumn extends LanceColumn {
  readonly type: ValueType;
}

/** Where a column lies in a fragment: its file, and there the position of each of its leaves. */
export interface Place {
  readonly file: DataFile;
  readonly indexes: readonly number[];
}

/** The rows in this order, whether deleted or not. Rising offsets cost least. */
export function readDirectly(
  parts: readonly FragmentRows[],
  columns: readonly TypedColumn[],
  sourceOf: (file: DataFile) => string | FileSource,
): Column[] | undefined {
  const shapes = columns.map(shapesOf);
  if (!shapes.every((some) => some !== undefined)) {
    announce({ reason: "a column's type is not read directly" });
    return undefined;
  }
  return declining(() => {
    const cell = new Cell();
    const budget = { bytes: MOST_BYTES };
    const outputs = columns.map(({ leaves = [] }) => leaves.map((leaf) => new LeafOutput(leaf, cell, budget)));
    gathering(parts, ({ fragment, offsets }) => {
      const places = columns.map((column) => placeOf(fragment, column));
      places.forEach((place, index) => {
        if (place === undefined) for (const output of item(outputs, index)) output.addNulls(offsets.length);
      });
      for (const file of fragment.files) {
        if (!places.some((place) => place?.file === file)) continue;
        withDataFile({ source: sourceOf(file), rows: fragment.physicalRows, bytes: file.bytes }, (open) => {
          gathering(places.keys(), (column) => {
            const place = places[column];
            if (place?.file !== file) return;
            gathering(place.indexes.keys(), (leaf) => {
              const cursor = open(item(place.indexes, leaf), item(item(shapes, column), leaf));
              item(item(outputs, column), leaf).add(cursor, offsets);
            });
          });
        });
      }
    });
    return columns.map(({ type }, index) => columnOf(type, item(outputs, index)));
  });
}

/** Undefined for a column that no file of the fragment has, which is null there. */
export function placeOf(fragment: Fragment, { id, fieldIds, leaves = [], required }: LanceColumn): Place | undefined {
  const files = fragment.files.filter((file) => fieldIds.some((field) => file.fieldIds.includes(field)));
  const file = files[0];
  expect(!fragment.opaque && id >= 0 && files.length <= 1, "a column's place is not known");
  expect(file === undefined ? !required : file.columns.length === file.fieldIds.length, "a column has no place");
  if (file === undefined) return undefined;
  const indexes = leaves.map((leaf) => file.columns[file.fieldIds.indexOf(leaf.id)] ?? -1);
  expect(!indexes.includes(-1), "a field of a column has no place");
  return { file, indexes };
}

/** For each leaf. Undefined for a column whose values Lance does not hand over as they are stored: JSON, say, or a dictionary. */
export function shapesOf({ leaves }: LanceColumn): Shape[] | undefined {
  const shapes = leaves?.map((leaf) => {
    const shape = shapeOf(leaf);
    return shape && leaf.parents.length > 0 ? { ...shape, parents: leaf.parents } : shape;
  });
  return shapes?.every((shape) => shape !== undefined) ? shapes : undefined;
}

function shapeOf({ logicalType, type }: Leaf): Shape | undefined {
  if (logicalType.includes("dict:")) return undefined;
  switch (type.kind) {
    case "string":
    case "binary": {
      if (logicalType === type.kind || logicalType === `large_${type.kind}`) return VARYING;
      const bytes = /^fixed_size_binary:([1-9]\d*)$/.exec(logicalType)?.[1];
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
