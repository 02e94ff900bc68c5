/** Which of PostgreSQL's types holds each of the feed's, and the names that it accepts. */
import type { ArrowForm } from "../../feed/arrow/field.js";
import { type Dialect, withDigest } from "../../feed/mirror/layout.js";
import type { ValueType } from "../../feed/values/value-type.js";

/** The column that holds a time's digits below the microsecond. */
export const NANOSECONDS = "_ns";
export const JSON_TYPE = "json";
const NAME_BYTES = 63;
const MAX_DIMENSIONS = 16_000;
const SYSTEM_COLUMNS = ["tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"];
const KEY_KINDS = ["string", "int", "binary", "bool", "decimal", "date", "timestamp"];

/** As `format_type` spells it, with the id that an array names its elements by. */
export interface ScalarType {
  readonly text: string;
  readonly oid: number;
}

export function postgresDialect(hasVectors: boolean): Dialect {
  return {
    tableName: fitted,
    columnName: (name) => (SYSTEM_COLUMNS.includes(name) ? `${name}_` : fitted(name)),
    takesAsKey: ({ type }) => KEY_KINDS.includes(type.kind),
    columnsFor: ({ type, form }, present) => {
      const main = { suffix: "", type: sqlType(type, form, hasVectors && present !== "real[]") };
      return hasNanoseconds(type) ? [main, { suffix: NANOSECONDS, type: "smallint" }] : [main];
    },
  };
}

export function isVectorType(text: string): boolean {
  return text.startsWith("vector(");
}

/** A column that is `real[]` stays so when pgvector is installed later, since its users' queries rely on it. */
function sqlType(type: ValueType, form: ArrowForm | undefined, mayBeVector: boolean): string {
  // Not jsonb, which refuses NUL in a text and turns -0.0 into 0.
  if (type.kind !== "list") return scalarType(type, form)?.text ?? JSON_TYPE;
  const { of, size = 0 } = type;
  if (mayBeVector && of.kind === "float" && of.bits <= 32 && size > 0 && size <= MAX_DIMENSIONS)
    return `vector(${size})`;
  const element = hasNanoseconds(of) ? undefined : scalarType(of, form?.children?.[0]);
  return element === undefined ? JSON_TYPE : `${element.text}[]`;
}

/** Undefined for a list or a struct. */
export function scalarType(type: ValueType, form: ArrowForm | undefined): ScalarType | undefined {
  switch (type.kind) {
    case "bool":
      return { text: "boolean", oid: 16 };
    case "int": {
      const bits = type.signed ? type.bits : 2 * type.bits;
      if (bits <= 16) return { text: "smallint", oid: 21 };
      if (bits === 32) return { text: "integer", oid: 23 };
      return bits === 64 ? { text: "bigint", oid: 20 } : { text: "numeric(20,0)", oid: 1700 };
    }
    case "float":
      return type.bits === 64 ? { text: "double precision", oid: 701 } : { text: "real", oid: 700 };
    case "decimal":
      return { text: `numeric(${numericDigits(type, form)},${Math.max(0, type.scale)})`, oid: 1700 };
    case "null":
    case "string":
      return { text: "text", oid: 25 };
    case "binary": {
      const isUuid = form?.bytes === 16 && form.metadata?.some(([, value]) => value === "arrow.uuid");
      return isUuid === true ? { text: "uuid", oid: 2950 } : { text: "bytea", oid: 17 };
    }
    case "date":
      return { text: "date", oid: 1082 };
    case "time":
      return { text: "time without time zone", oid: 1083 };
    case "timestamp":
      return type.zoned
        ? { text: "timestamp with time zone", oid: 1184 }
        : { text: "timestamp without time zone", oid: 1114 };
    case "duration":
      return { text: "interval", oid: 1186 };
    case "list":
    case "struct":
      return undefined;
  }
}

export function numericDigits({ bits, scale }: ValueType & { kind: "decimal" }, form: ArrowForm | undefined): number {
  const precision = form?.precision ?? (bits === 128 ? 38 : 76);
  return scale < 0 ? precision - scale : Math.max(precision, scale);
}

function hasNanoseconds(type: ValueType): boolean {
  return "unit" in type && type.unit === "ns";
}

/** PostgreSQL would cut a longer name in silence. */
function fitted(name: string): string {
  if (name !== "" && !name.includes("\0") && Buffer.byteLength(name) <= NAME_BYTES) return name;
  const text = name.replaceAll("\0", "_");
  const { read } = new TextEncoder().encodeInto(text, new Uint8Array(NAME_BYTES - withDigest("", name).length));
  return withDigest(text.slice(0, read), name);
}
