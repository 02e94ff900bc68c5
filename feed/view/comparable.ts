/** Brings a column's cells and a condition's literals into one form, in which they can be compared without rounding. */
import { item } from "../item.js";
import { unscaledAt } from "../values/cell-json.js";
import { bigintAt, type Column, isNull, numberAt, startOf, textAt } from "../values/column.js";
import { float16Bits, float16Value } from "../values/float-text.js";
import { type Json, JsonNumber } from "../values/json-reader.js";
import { parseInstant } from "../values/time-input.js";
import { PER_SECOND } from "../values/time-text.js";
import type { Value, ValueType } from "../values/value-type.js";

export interface Comparable {
  /** The literals that fit, as a message names them. */
  readonly takes: string;
  /** For a cell that is not null. */
  cell(column: Column, at: number): Value;
  /** Undefined for one that does not fit. A list takes the literals of its elements. */
  literal(json: Json): Value | undefined;
}

const DAY_NS = 86_400n * PER_SECOND.ns;

/** Undefined for a type that can be tested only for null. */
export function comparableOf(type: ValueType): Comparable | undefined {
  switch (type.kind) {
    case "bool":
      return {
        takes: "true or false",
        cell: ({ data }, at) => data[at] !== 0,
        literal: (json) => (typeof json === "boolean" ? json : undefined),
      };
    case "string":
      return {
        takes: "text in double quotes",
        cell: textAt,
        literal: (json) => (typeof json === "string" ? json : undefined),
      };
    case "int":
    case "duration":
      return { takes: "a whole number", cell: integerAt, literal: (json) => scaled(json, 0) };
    case "decimal":
      return {
        takes: `a number with at most ${Math.max(0, type.scale)} decimal places`,
        cell: (column, at) => unscaledAt(column, at) * 10n ** BigInt(Math.max(0, -type.scale)),
        literal: (json) => scaled(typeof json === "string" ? new JsonNumber(json) : json, Math.max(0, type.scale)),
      };
    case "float":
      return floats(type.bits, type.brain === true);
    case "date":
      return instants('a date, such as "2026-01-31"', type.bits === 32 ? DAY_NS : PER_SECOND.ns / PER_SECOND.ms);
    case "timestamp":
      return instants('a time, such as "2026-01-31T09:30:00Z"', PER_SECOND.ns / PER_SECOND[type.unit]);
    case "time":
      return instants('a time of day, such as "09:30:00"', PER_SECOND.ns / PER_SECOND[type.unit], "1970-01-01T");
    case "list":
      return type.of.kind === "list" ? undefined : listsOf(comparableOf(type.of));
    default:
      return undefined;
  }
}

function integerAt(column: Column, at: number): bigint {
  return column.width === 8 ? bigintAt(column, at) : BigInt(numberAt(column, at));
}

/** A number's digits as one integer, with this many decimal places. */
function scaled(json: Json, places: number): bigint | undefined {
  const [, whole, digits = ""] = (json instanceof JsonNumber && /^(-?\d+)(?:\.(\d+))?$/.exec(json.text)) || [];
  const fraction = digits.replace(/0+$/, "");
  return whole === undefined || fraction.length > places ? undefined : BigInt(whole + fraction.padEnd(places, "0"));
}

/** A literal is rounded as a stored value was, so that `= 0.1` finds the 0.1 that the feed shows. */
function floats(bits: number, brain: boolean): Comparable {
  const rounded = (value: number): number =>
    bits === 64 ? value : bits === 32 ? Math.fround(value) : float16Value(float16Bits(value, brain), brain);
  return {
    takes: "a number",
    cell: bits === 16 ? ({ data }, at) => float16Value(data.readUInt16LE(at * 2), brain) : numberAt,
    literal: (json) => {
      const value = json instanceof JsonNumber ? Number(json.text) : NaN;
      if (!Number.isFinite(value)) return undefined;
      return Number.isFinite(rounded(value)) ? rounded(value) : value;
    },
  };
}

/** In nanoseconds. `prefix` makes a whole time of a literal. */
function instants(takes: string, tickNs: bigint, prefix = ""): Comparable {
  return {
    takes,
    cell: (column, at) => integerAt(column, at) * tickNs,
    literal: (json) => {
      const instant = typeof json === "string" ? parseInstant(prefix + json) : undefined;
      return typeof instant === "bigint" ? instant : undefined;
    },
  };
}

function listsOf(elements: Comparable | undefined): Comparable | undefined {
  if (elements === undefined) return undefined;
  const cell = (column: Column, at: number): Value => {
    const [items, start] = [item(column.children, 0), startOf(column, at)];
    return Array.from({ length: startOf(column, at + 1) - start }, (_, index) =>
      isNull(items, start + index) ? null : elements.cell(items, start + index),
    );
  };
  return { ...elements, cell };
}
