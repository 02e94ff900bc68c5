/** Between the feed's columns and apache-arrow's. Values and offsets are shared; only flags are repacked. */
import type { Data, DataType, Table } from "apache-arrow";
import { item } from "../../feed/item.js";
import { type Column, NO_DATA, NO_OFFSETS, unpackBits } from "../../feed/values/column.js";
import { type ValueType, widthOf } from "../../feed/values/value-type.js";
import { arrow } from "./library.js";

export function toArrowTable(columns: ReadonlyMap<string, Column>): Table {
  const { Field, makeData, RecordBatch, Schema, Struct, Table } = arrow();
  const children = [...columns.values()].map(toData);
  const fields = [...columns.keys()].map((name, index) => new Field(name, item(children, index).type, true));
  const struct = makeData({ type: new Struct(fields), length: item(children, 0).length, children });
  return new Table([new RecordBatch(new Schema(fields), struct)]);
}

function toData(column: Column): Data {
  const { Binary, DateDay, Field, Float, Int, List, makeData, Precision, TimestampMillisecond, Utf8 } = arrow();
  const { type, length, valid, offsets: valueOffsets, data } = column;
  const common = {
    length,
    nullBitmap: valid && packBits(valid),
    nullCount: valid?.reduce((n, flag) => n + 1 - flag, 0) ?? 0,
  };
  switch (type.kind) {
    case "bool":
      // apache-arrow writes no values for a Bool column that is all null, and Lance refuses the batch.
      return makeData({ ...common, type: new Int(false, 8), data });
    case "int":
      return makeData({ ...common, type: new Int(type.signed, type.bits), data });
    case "float":
      return makeData({ ...common, type: new Float(type.bits === 32 ? Precision.SINGLE : Precision.DOUBLE), data });
    case "date":
      return makeData({ ...common, type: new DateDay(), data });
    case "timestamp":
      return makeData({ ...common, type: new TimestampMillisecond(), data });
    case "string":
      return makeData({ ...common, type: new Utf8(), valueOffsets, data });
    case "binary":
      return makeData({ ...common, type: new Binary(), valueOffsets, data });
    case "list": {
      // Vectors too are stored with offsets: in a fixed-size list a null takes as much room as a value.
      const child = toData(item(column.children, 0));
      return makeData({
        ...common,
        type: new List<DataType>(new Field("item", child.type, true)),
        valueOffsets,
        child,
      });
    }
    default:
      throw new TypeError(`a graph stores no ${type.kind} values`);
  }
}

/** `data` must come straight from IPC, where nothing is sliced. */
export function fromArrowData(type: ValueType, data: Data): Column {
  const { length } = data;
  const width = widthOf(type);
  const valid = data.nullCount > 0 ? unpackBits(data.nullBitmap, length) : undefined;
  const column = (offsets: Int32Array, bytes: Buffer, children: Column[] = []): Column => ({
    type,
    length,
    width,
    valid,
    offsets,
    data: bytes,
    children,
  });
  const values: unknown = data.values;
  if (width > 0) return column(NO_OFFSETS, bufferOf(values).subarray(0, length * width));

  const stored: unknown = data.valueOffsets;
  if (!(stored instanceof Int32Array)) throw new TypeError(`a ${type.kind} column has no 32-bit offsets`);
  const offsets = length === 0 ? new Int32Array(1) : stored.subarray(0, length + 1);
  if (type.kind !== "list") return column(offsets, bufferOf(values));
  return column(offsets, NO_DATA, [fromArrowData(type.of, item(data.children, 0))]);
}

function bufferOf(view: unknown): Buffer {
  return ArrayBuffer.isView(view) ? Buffer.from(view.buffer, view.byteOffset, view.byteLength) : NO_DATA;
}

function packBits(flags: Uint8Array): Uint8Array {
  const bits = new Uint8Array(Math.ceil(flags.length / 64) * 8);
  for (let at = 0; at < flags.length; at++) if (flags[at] !== 0) bits[at >> 3] = (bits[at >> 3] ?? 0) | (1 << (at & 7));
  return bits;
}
