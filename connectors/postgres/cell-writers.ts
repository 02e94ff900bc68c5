/** Cells in the binary form that COPY takes. Each is written exactly, or refused: PostgreSQL would round some in silence. */
import type { ArrowForm } from "../../feed/arrow/field.js";
import { item } from "../../feed/item.js";
import type { LaidColumn } from "../../feed/mirror/layout.js";
import { cellJson, unscaledAt } from "../../feed/values/cell-json.js";
import { bigintAt, type Column, isNull, numberAt, startOf, viewOf } from "../../feed/values/column.js";
import { copyBytes } from "../../feed/values/concatenate.js";
import { float16Value } from "../../feed/values/float-text.js";
import { DAY_MS } from "../../feed/values/time-text.js";
import type { TimeUnit } from "../../feed/values/value-type.js";
import { isVectorType, JSON_TYPE, NANOSECONDS, numericDigits, scalarType } from "./column-types.js";

/** PostgreSQL counts from the year 2000. */
const EPOCH_DAYS = 10_957;
const DAY_US = 86_400_000_000n;
const EPOCH_US = BigInt(EPOCH_DAYS) * DAY_US;
/** The first value of each type, and the one after its last. */
const DATES = [-2_451_545, 2_145_031_949] as const;
const RANGES = {
  timestamp: [-211_813_488_000_000_000n, 9_223_371_331_200_000_000n],
  time: [0n, DAY_US + 1n],
  duration: [-(2n ** 63n) + 1n, 2n ** 63n - 1n],
} as const;
const MICROSECONDS = { s: 1_000_000n, ms: 1000n, us: 1n };

/** Its message completes "the column … of the row …". */
export class Unwritable extends Error {}

export class CopyBuffer {
  length = 0;
  bytes: Buffer;
  view: DataView;

  constructor(size: number) {
    this.bytes = Buffer.allocUnsafeSlow(size);
    this.view = viewOf(this.bytes);
  }

  /** Makes room for that many bytes, and returns where they go. Read `bytes` and `view` only afterwards. */
  take(count: number): number {
    const start = this.length;
    if ((this.length += count) > this.bytes.length) {
      this.bytes = Buffer.concat([this.bytes], 2 * this.length);
      this.view = viewOf(this.bytes);
    }
    return start;
  }

  /** The same for a value, which has its size before it. */
  value(size: number): number {
    const start = this.take(4 + size);
    this.view.setInt32(start, size);
    return start + 4;
  }

  null(): void {
    const start = this.take(4);
    this.view.setInt32(start, -1);
  }
}

export type CellWriter = (at: number) => void;

export function cellWriter(out: CopyBuffer, { type, suffix, field }: LaidColumn, column: Column): CellWriter {
  if (suffix === NANOSECONDS)
    return orNull(out, column, (at) => {
      const start = out.value(2);
      out.view.setInt16(start, Number(belowMicroseconds(bigintAt(column, at))));
    });
  if (type === JSON_TYPE)
    return orNull(out, column, (at) => {
      const json = cellJson(column, at);
      const start = out.value(Buffer.byteLength(json));
      out.bytes.write(json, start);
    });
  if (isVectorType(type)) return orNull(out, column, vectorWriter(out, column));
  const write = column.type.kind === "list" ? arrayWriter : scalarWriter;
  return orNull(out, column, write(out, column, field.form));
}

function orNull(out: CopyBuffer, { valid }: Column, write: CellWriter): CellWriter {
  return valid === undefined ? write : (at) => (valid[at] === 0 ? out.null() : write(at));
}

function scalarWriter(out: CopyBuffer, column: Column, form: ArrowForm | undefined): CellWriter {
  const { type, data } = column;
  switch (type.kind) {
    case "bool":
      return (at) => {
        const start = out.value(1);
        out.bytes[start] = Number(data[at] !== 0);
      };
    case "int":
      return integerWriter(out, column, type.signed ? type.bits : 2 * type.bits);
    case "float": {
      const read = floatReader(column);
      return (at) => {
        const [value, start] = [read(at), out.value(type.bits === 64 ? 8 : 4)];
        // A dump and restore keeps only one NaN, and a comparison must find no difference afterwards.
        if (type.bits === 64) out.view.setFloat64(start, Number.isNaN(value) ? NaN : value);
        else out.view.setFloat32(start, Number.isNaN(value) ? NaN : value);
      };
    }
    case "decimal": {
      const factor = 10n ** BigInt(Math.max(0, -type.scale));
      return (at) =>
        writeNumeric(out, unscaledAt(column, at) * factor, Math.max(0, type.scale), numericDigits(type, form));
    }
    case "string":
    case "binary":
      return bytesWriter(out, column, type.kind === "string" && data.includes(0));
    case "date":
      return (at) => {
        const days = (type.bits === 32 ? numberAt(column, at) : Number(bigintAt(column, at)) / DAY_MS) - EPOCH_DAYS;
        if (!(days >= DATES[0] && days < DATES[1] && Number.isInteger(days))) throw outOfRange(column, at, "date");
        const start = out.value(4);
        out.view.setInt32(start, days);
      };
    case "time":
    case "timestamp":
    case "duration":
      return timeWriter(out, column, type.kind, type.unit);
    default:
      return () => out.null();
  }
}

function integerWriter(out: CopyBuffer, column: Column, bits: number): CellWriter {
  if (bits > 64) return (at) => writeNumeric(out, bigintAt(column, at), 0, 20);
  const source = viewOf(column.data);
  if (bits === 64)
    return (at) => {
      const start = out.value(8);
      out.view.setInt32(start, column.width === 8 ? source.getInt32(at * 8 + 4, true) : 0);
      out.view.setInt32(start + 4, source.getInt32(at * column.width, true));
    };
  return (at) => {
    const start = out.value(bits === 32 ? 4 : 2);
    if (bits === 32) out.view.setInt32(start, numberAt(column, at));
    else out.view.setInt16(start, numberAt(column, at));
  };
}

function floatReader({ type, width, data }: Column): (at: number) => number {
  const source = viewOf(data);
  if (width === 2)
    return (at) => float16Value(source.getUint16(at * 2, true), type.kind === "float" && type.brain === true);
  return width === 4 ? (at) => source.getFloat32(at * 4, true) : (at) => source.getFloat64(at * 8, true);
}

function bytesWriter(out: CopyBuffer, { data, offsets }: Column, mayHoldNul: boolean): CellWriter {
  return (at) => {
    const from = offsets[at] ?? 0;
    const to = offsets[at + 1] ?? 0;
    if (mayHoldNul && data.subarray(from, to).includes(0))
      throw new Unwritable("holds the character NUL, which PostgreSQL's text cannot");
    const start = out.value(to - from);
    copyBytes(data, from, to, out.bytes, start);
  };
}

function timeWriter(out: CopyBuffer, column: Column, kind: keyof typeof RANGES, unit: TimeUnit): CellWriter {
  const [least, beyond] = RANGES[kind];
  const [epoch, size] = [kind === "timestamp" ? EPOCH_US : 0n, kind === "duration" ? 16 : 8];
  return (at) => {
    const ticks = column.width === 8 ? bigintAt(column, at) : BigInt(numberAt(column, at));
    const micros = (unit === "ns" ? (ticks - belowMicroseconds(ticks)) / 1000n : ticks * MICROSECONDS[unit]) - epoch;
    if (micros < least || micros >= beyond) throw outOfRange(column, at, kind === "duration" ? "interval" : kind);
    const start = out.value(size);
    out.view.setBigInt64(start, micros);
    // An interval also has days and months.
    if (size === 16) out.view.setBigInt64(start + 8, 0n);
  };
}

/** From 0 to 999, also before 1970. */
function belowMicroseconds(nanoseconds: bigint): bigint {
  return ((nanoseconds % 1000n) + 1000n) % 1000n;
}

/** A numeric is a count, a weight, a sign and a scale, and then its digits in groups of four on either side of the point. */
function writeNumeric(out: CopyBuffer, unscaled: bigint, scale: number, precision: number): void {
  const digits = String(unscaled < 0n ? -unscaled : unscaled);
  if (digits.length > precision) throw new Unwritable(`has more than the ${precision} digits that its type declares`);
  const fractionGroups = Math.ceil(scale / 4);
  const padded = digits + "0".repeat(4 * fractionGroups - scale);
  const groups = padded.padStart(4 * Math.ceil(padded.length / 4), "0").match(/.{4}/g) ?? [];
  const words = [groups.length, groups.length - fractionGroups - 1, unscaled < 0n ? 0x4000 : 0, scale, ...groups];
  const start = out.value(2 * words.length);
  words.forEach((word, index) => out.view.setInt16(start + 2 * index, Number(word)));
}

/** An array is its dimensions, a flag, its elements' type, its length and its first index, and then its elements. */
function arrayWriter(out: CopyBuffer, column: Column, form: ArrowForm | undefined): CellWriter {
  const [items, itemForm] = [item(column.children, 0), form?.children?.[0]];
  const writeItem = orNull(out, items, scalarWriter(out, items, itemForm));
  const oid = scalarType(items.type, itemForm)?.oid ?? 0;
  return (at) => {
    const [from, to] = [startOf(column, at), startOf(column, at + 1)];
    const start = out.value(20);
    [1, 0, oid, to - from, 1].forEach((word, index) => out.view.setInt32(start + 4 * index, word));
    for (let index = from; index < to; index++) writeItem(index);
    out.view.setInt32(start - 4, out.length - start);
  };
}

/** pgvector's form is the dimension, two unused bytes, and the elements. */
function vectorWriter(out: CopyBuffer, column: Column): CellWriter {
  const items = item(column.children, 0);
  const read = floatReader(items);
  return (at) => {
    const [from, to] = [startOf(column, at), startOf(column, at + 1)];
    let place = out.value(4 + 4 * (to - from));
    const { view } = out;
    view.setInt32(place, (to - from) << 16);
    for (let index = from; index < to; index++) {
      const value = read(index);
      if (!Number.isFinite(value) || isNull(items, index))
        throw new Unwritable(`holds ${cellJson(items, index).replaceAll('"', "")}, which a vector of pgvector cannot`);
      view.setFloat32((place += 4), value);
    }
  };
}

function outOfRange(column: Column, at: number, sqlType: string): Unwritable {
  return new Unwritable(`is ${cellJson(column, at)}, which PostgreSQL's ${sqlType} cannot hold`);
}
