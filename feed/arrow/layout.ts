/** A field as flechette's type, and a column of it as flechette's batch. Values are shared wherever the layouts agree. */
import * as arrow from "@uwdata/flechette";
import { GraphfeedError, quote } from "../errors.js";
import { item } from "../item.js";
import { cellJson } from "../values/cell-json.js";
import { ColumnBuilder } from "../values/column-builder.js";
import { type Column, isNull, NO_DATA, NO_OFFSETS, startOf } from "../values/column.js";
import { concatenate } from "../values/concatenate.js";
import { BYTE, type ValueType } from "../values/value-type.js";
import type { ArrowField, ArrowForm } from "./field.js";
import { blobColumn, blobField } from "./managed-blob.js";

const { SECOND, MILLISECOND, MICROSECOND, NANOSECOND } = arrow.TimeUnit;
const UNITS = { s: SECOND, ms: MILLISECOND, us: MICROSECOND, ns: NANOSECOND };
const FLOATS = { 16: arrow.float16, 32: arrow.float32, 64: arrow.float64 };
const BFLOAT16 = [
  ["ARROW:extension:name", "lance.bfloat16"],
  ["ARROW:extension:metadata", ""],
] as const;

type Batch = arrow.Batch<unknown>;

/** A dictionary's index type cannot number one more value. */
export class DictionaryFull extends GraphfeedError {
  constructor(field: string, capacity: number) {
    const message = `${quote(field)} has more than ${capacity} distinct values, which its dictionary type cannot number in one Arrow file. Exclude the column, or write JSON`;
    super("payload_too_large", message, { reason: "dictionary_full" });
  }
}

export class FieldLayout {
  readonly field: arrow.Field;
  /** How many values a row takes although it is null. */
  readonly slots: number;
  /** The dictionaries of this field and those nested in it, in the order of their ids. */
  readonly dictionaries: readonly Dictionary[];
  private readonly children: readonly FieldLayout[];
  private readonly dictionary: Dictionary | undefined;
  private readonly type: ValueType;
  private readonly form: ArrowForm | undefined;
  /** For a dictionary, the type of its values. */
  private readonly valueType: arrow.DataType;

  /** `label` names it in an error. A list's element has no name that a user knows. */
  constructor(field: ArrowField, nullable = field.form?.nullable ?? true, label = field.name) {
    const { name, type, form } = field.form?.managedBlob ? blobField(field.form) : field;
    [this.type, this.form] = [type, form];
    this.children = childLayouts(type, form, label);
    this.valueType = arrowType(
      type,
      form,
      this.children.map((child) => child.field),
    );
    this.dictionary = form?.dictionary && new Dictionary(label, type, this.valueType, form.dictionary);
    this.dictionaries = [this.dictionary ?? [], ...this.children.map((child) => child.dictionaries)].flat();
    const metadata = type.kind === "float" && type.brain ? BFLOAT16 : form?.metadata;
    this.field = arrow.field(name, this.dictionary?.type ?? this.valueType, nullable, metadata && new Map(metadata));
    const inner = this.children.reduce((sum, child) => sum + child.slots, 0);
    this.slots = 1 + (form?.bytes ?? 0) / 4 + inner * (type.kind === "list" ? (type.size ?? 0) : 1);
  }

  /** `parentFlags` are those of the struct around the column. */
  batch(given: Column, parentFlags?: Uint8Array): Batch {
    const column = this.form?.managedBlob ? blobColumn(given) : given;
    // Readers refuse a null in a field that is not nullable, even under a struct that is null there.
    const hidesNulls = !this.field.nullable && parentFlags !== undefined;
    const valid = hidesNulls ? column.valid?.map((flag, at) => (parentFlags[at] === 0 ? 1 : flag)) : column.valid;
    if (this.dictionary === undefined) return this.values(column, valid, parentFlags);
    const { type } = this.dictionary;
    const indexes = this.dictionary.indexesOf({ ...column, valid });
    const entries = this.dictionary.entries();
    const dictionary = new arrow.Column([this.values(entries, undefined)], this.valueType);
    return Object.assign(batchOf(type, column.length, valid, { values: indexes }), { dictionary });
  }

  private values(column: Column, valid: Uint8Array | undefined, parentFlags?: Uint8Array): Batch {
    const { type, form, children } = this;
    const { length, data } = column;
    const made = (parts: Parts): Batch => batchOf(this.valueType, length, valid, parts);
    switch (type.kind) {
      case "null":
        return batchOf(this.valueType, length, new Uint8Array(length), {});
      case "bool":
        return made({ values: packBits(data, length) });
      case "string":
      case "binary":
        if (form?.bytes === undefined) return made({ offsets: offsetsOf(column, form), values: data });
        return made({ values: padded(column, form.bytes, BYTE, asBytes(data)).data });
      case "list": {
        const [layout, items] = [item(children, 0), item(column.children, 0)];
        if (type.size === undefined) return made({ offsets: offsetsOf(column, form), children: [layout.batch(items)] });
        return made({ children: [layout.batch(padded(column, type.size, type.of, items))] });
      }
      case "struct": {
        const flags = column.valid ?? parentFlags;
        return made({ children: children.map((layout, index) => layout.batch(item(column.children, index), flags)) });
      }
      default:
        return made({ values: data });
    }
  }
}

/** The distinct values that a field has had. */
export class Dictionary {
  readonly type: arrow.DictionaryType;
  readonly capacity: number;
  private readonly positions = new Map<string, number>();
  private values: ColumnBuilder;

  constructor(
    private readonly name: string,
    private readonly of: ValueType,
    valueType: arrow.DataType,
    private readonly index: NonNullable<ArrowForm["dictionary"]>,
  ) {
    this.type = arrow.dictionary(valueType, arrow.int(index.bits, index.signed), index.ordered);
    this.capacity = 2 ** (index.bits - Number(index.signed));
    this.values = new ColumnBuilder(of);
  }

  clear(): void {
    this.positions.clear();
    this.values = new ColumnBuilder(this.of);
  }

  entries(): Column {
    return this.values.finish();
  }

  indexesOf(column: Column): Buffer {
    const { positions } = this;
    const width = this.index.bits / 8;
    const indexes = Buffer.alloc(column.length * width);
    for (let at = 0; at < column.length; at++) {
      if (isNull(column, at)) continue;
      const text = cellJson(column, at);
      if (!positions.has(text)) {
        if (positions.size === this.capacity) throw new DictionaryFull(this.name, this.capacity);
        positions.set(text, positions.size);
        this.values.copy(column, at);
      }
      indexes.writeUIntLE(positions.get(text) ?? 0, at * width, Math.min(width, 6));
    }
    return indexes;
  }
}

/** A map's entries and their keys are never null. */
function childLayouts(type: ValueType, form: ArrowForm | undefined, label: string): FieldLayout[] {
  if (type.kind === "list") {
    const element = form?.children?.[0];
    const isEntry = type.of.kind === "struct" && type.of.pair;
    const field = { name: element?.name ?? (isEntry ? "entries" : "item"), type: type.of, form: element };
    return [new FieldLayout(field, isEntry ? false : undefined, label)];
  }
  if (type.kind !== "struct") return [];
  return type.fields.map(
    (field, index) =>
      new FieldLayout({ ...field, form: form?.children?.[index] }, type.pair && index === 0 ? false : undefined),
  );
}

function arrowType(type: ValueType, form: ArrowForm | undefined, children: arrow.Field[]): arrow.DataType {
  switch (type.kind) {
    case "null":
      return arrow.nullType();
    case "bool":
      return arrow.bool();
    case "int":
      return arrow.int(type.bits, type.signed);
    case "float":
      return type.brain ? arrow.fixedSizeBinary(2) : FLOATS[type.bits]();
    case "decimal":
      return arrow.decimal(form?.precision ?? (type.bits === 128 ? 38 : 76), type.scale, type.bits);
    case "string":
      return form?.large ? arrow.largeUtf8() : arrow.utf8();
    case "binary":
      if (form?.bytes !== undefined) return arrow.fixedSizeBinary(form.bytes);
      return form?.large ? arrow.largeBinary() : arrow.binary();
    case "date":
      return type.bits === 32 ? arrow.dateDay() : arrow.dateMillisecond();
    case "time":
      return arrow.time(UNITS[type.unit]);
    case "timestamp":
      return arrow.timestamp(UNITS[type.unit], type.zoned ? (form?.zone ?? "UTC") : null);
    case "duration":
      return arrow.duration(UNITS[type.unit]);
    case "list": {
      const element = item(children, 0);
      if (type.of.kind === "struct" && type.of.pair) return { ...arrow.map(element, element), children: [element] };
      if (type.size !== undefined) return arrow.fixedSizeList(element, type.size);
      return form?.large ? arrow.largeList(element) : arrow.list(element);
    }
    case "struct":
      return arrow.struct(children);
  }
}

interface Parts {
  readonly values?: Uint8Array;
  readonly offsets?: Int32Array | BigInt64Array;
  readonly children?: Batch[];
}

function batchOf(type: arrow.DataType, length: number, valid: Uint8Array | undefined, parts: Parts): Batch {
  let nullCount = 0;
  if (valid !== undefined) for (let at = 0; at < length; at++) if (valid[at] === 0) nullCount++;
  const validity = valid === undefined || nullCount === 0 ? NO_DATA : packBits(valid, length);
  const { values, offsets, children } = parts;
  return new arrow.Batch({ type, length, nullCount, validity, values, offsets, children });
}

function offsetsOf({ offsets }: Column, form: ArrowForm | undefined): Parts["offsets"] {
  return form?.large ? BigInt64Array.from(offsets, BigInt) : offsets;
}

/** The contents of a column whose values have a fixed size, with that many zeros in place of each null. */
function padded(column: Column, size: number, type: ValueType, contents: Column): Column {
  const spans: { column: Column | undefined; start: number; end: number }[] = [];
  for (let at = 0; at < column.length; at++) {
    const source = isNull(column, at) || startOf(column, at + 1) === startOf(column, at) ? undefined : contents;
    const [last, start] = [spans.at(-1), startOf(column, at)];
    if (last !== undefined && last.column === source) last.end += size;
    else spans.push({ column: source, start, end: start + size });
  }
  return concatenate(type, spans, true);
}

function asBytes(data: Buffer): Column {
  return { type: BYTE, length: data.length, width: 1, valid: undefined, offsets: NO_OFFSETS, data, children: [] };
}

function packBits(flags: Uint8Array, length: number): Uint8Array {
  const bits = new Uint8Array(Math.ceil(length / 8));
  for (let at = 0; at < length; at++) if (flags[at] !== 0) bits[at >> 3] = (bits[at >> 3] ?? 0) | (1 << (at & 7));
  return bits;
}
