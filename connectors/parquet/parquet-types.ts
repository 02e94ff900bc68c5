/** The few Arrow types that Parquet lacks, each as the nearest type that holds the same values. */
import type { ArrowField, ArrowForm } from "../../feed/arrow/field.js";
import { GraphfeedError, quote } from "../../feed/errors.js";
import { item } from "../../feed/item.js";
import { unscaledAt } from "../../feed/values/cell-json.js";
import { bigintAt, type Column, isNull, nullColumn, numberAt } from "../../feed/values/column.js";
import { childTypes, NULL, type ValueType, widthOf } from "../../feed/values/value-type.js";

export interface ParquetField {
  readonly field: ArrowField;
  convert(column: Column): Column;
}

/**
 * Without `keepsSizes`, a list of fixed size becomes a plain one. Older readers, such as pyarrow 21, refuse a file in which
 * such a list is null, as it is on the absent side of every insert and delete.
 */
export function parquetField({ name, type, form }: ArrowField, keepsSizes: boolean, label = name): ParquetField {
  const children = childTypes(type).map((child, index) =>
    parquetField({ name, type: child, form: form?.children?.[index] }, keepsSizes, label),
  );
  const stored = storedType(type, children, keepsSizes);
  const factor = type.kind === "decimal" ? 10n ** BigInt(Math.max(0, -type.scale)) : inSeconds(type) ? 1000n : 1n;
  return {
    field: { name, type: stored, form: form && storedForm(form, type, stored, children) },
    convert: (column) => {
      if (stored.kind === "null") return nullColumn(NULL, column.length);
      if (factor !== 1n) return multiplied(column, stored, factor, label);
      const converted = children.map((child, index) => child.convert(item(column.children, index)));
      return { ...column, type: stored, children: converted };
    },
  };
}

function storedType(type: ValueType, children: readonly ParquetField[], keepsSizes: boolean): ValueType {
  switch (type.kind) {
    case "list":
      return { kind: "list", of: item(children, 0).field.type, ...(keepsSizes && type.size && { size: type.size }) };
    case "struct": {
      const fields = type.fields.map(({ name }, index) => ({ name, type: item(children, index).field.type }));
      return fields.length === 0 ? NULL : { ...type, fields };
    }
    case "time":
    case "timestamp":
      return inSeconds(type) ? { ...type, unit: "ms" } : type;
    case "date":
      return type.bits === 64 ? { kind: "timestamp", unit: "ms", zoned: false } : type;
    case "decimal":
      return type.scale < 0 ? { kind: "decimal", bits: 256, scale: 0 } : type;
    default:
      return type;
  }
}

/** Parquet has dictionaries of its own, which cannot fill up. */
function storedForm(form: ArrowForm, type: ValueType, stored: ValueType, children: readonly ParquetField[]): ArrowForm {
  const { name, nullable, precision, managedBlob } = form;
  if (managedBlob || stored.kind === "null") return { name, nullable: nullable || !managedBlob, large: true };
  const losesSize = type.kind === "list" && stored.kind === "list" && type.size !== stored.size;
  const scale = type.kind === "decimal" ? type.scale : 0;
  return {
    ...form,
    dictionary: undefined,
    bytes: form.bytes === 0 ? undefined : form.bytes,
    precision: precision && Math.min(76, scale < 0 ? precision - scale : Math.max(precision, scale)),
    metadata: losesSize ? undefined : form.metadata,
    children: form.children && children.flatMap(({ field }) => field.form ?? []),
  };
}

function inSeconds(type: ValueType): boolean {
  return (type.kind === "time" || type.kind === "timestamp") && type.unit === "s";
}

function multiplied(column: Column, type: ValueType, factor: bigint, label: string): Column {
  const width = widthOf(type);
  const data = Buffer.alloc(width * column.length);
  const read = type.kind === "decimal" ? unscaledAt : width === 8 ? bigintAt : numberAt;
  for (let at = 0; at < column.length; at++) {
    const value = isNull(column, at) ? 0n : BigInt(read(column, at)) * factor;
    if (BigInt.asIntN(8 * width, value) !== value)
      throw new GraphfeedError(
        "conflict",
        `${quote(label)} has a value that is too large for Parquet. Exclude the column`,
        {
          reason: "value_refused",
        },
      );
    for (let word = 0; word < width; word += 4)
      data.writeUInt32LE(Number(BigInt.asUintN(32, value >> BigInt(8 * word))), at * width + word);
  }
  return { ...column, type, width, data };
}
