export type TimeUnit = "s" | "ms" | "us" | "ns";

export type ValueType =
  | { readonly kind: "null" }
  | { readonly kind: "bool" }
  | { readonly kind: "int"; readonly bits: 8 | 16 | 32 | 64; readonly signed: boolean }
  /** `brain` marks bfloat16. */
  | { readonly kind: "float"; readonly bits: 16 | 32 | 64; readonly brain?: true }
  | { readonly kind: "decimal"; readonly bits: 128 | 256; readonly scale: number }
  | { readonly kind: "string" }
  | { readonly kind: "binary" }
  /** Since 1970: days in 32 bits, or milliseconds in 64. */
  | { readonly kind: "date"; readonly bits: 32 | 64 }
  /** Since midnight. */
  | { readonly kind: "time"; readonly unit: TimeUnit }
  /** Since 1970, in UTC if it is zoned. */
  | { readonly kind: "timestamp"; readonly unit: TimeUnit; readonly zoned: boolean }
  | { readonly kind: "duration"; readonly unit: TimeUnit }
  /** With a `size` and numbers for elements, it is a vector. */
  | { readonly kind: "list"; readonly of: ValueType; readonly size?: number }
  /** A `pair` is an entry of a map, and is written as an array. */
  | { readonly kind: "struct"; readonly fields: readonly StructField[]; readonly pair?: true };

export interface StructField {
  readonly name: string;
  readonly type: ValueType;
}

/** One cell of a graph outside its column. 64-bit integers and timestamps are bigints. */
export type Value = null | boolean | number | bigint | string | Uint8Array | readonly Value[];

export const NULL: ValueType = { kind: "null" };
export const STRING: ValueType = { kind: "string" };
export const BYTE: ValueType = { kind: "int", bits: 8, signed: false };
export const NUMBER: ValueType = { kind: "float", bits: 64 };

/** Bytes per value, or 0 for a type whose values are delimited by offsets or lie in its children. */
export function widthOf(type: ValueType): number {
  switch (type.kind) {
    case "null":
    case "bool":
      return 1;
    case "int":
    case "float":
    case "decimal":
    case "date":
      return type.bits / 8;
    case "time":
      return type.unit === "s" || type.unit === "ms" ? 4 : 8;
    case "timestamp":
    case "duration":
      return 8;
    default:
      return 0;
  }
}

export function hasOffsets({ kind }: ValueType): boolean {
  return kind === "string" || kind === "binary" || kind === "list";
}

export function childTypes(type: ValueType): ValueType[] {
  if (type.kind === "list") return [type.of];
  return type.kind === "struct" ? type.fields.map((field) => field.type) : [];
}

export function isVector(type: ValueType): boolean {
  return type.kind === "list" && type.size !== undefined && (type.of.kind === "float" || type.of.kind === "int");
}

export function sameType(a: ValueType, b: ValueType): boolean {
  return a === b || JSON.stringify(a) === JSON.stringify(b);
}

/** A type as a `.pg` schema writes it, and in the same manner where that language has no word for it. */
export function typeText(type: ValueType): string {
  switch (type.kind) {
    case "null":
      return "Null";
    case "bool":
      return "Bool";
    case "int":
      return `${type.signed ? "I" : "U"}${type.bits}`;
    case "float":
      return `${type.brain ? "BF" : "F"}${type.bits}`;
    case "decimal":
      return `Decimal${type.bits}(${type.scale})`;
    case "string":
      return "String";
    case "binary":
      return "Blob";
    case "date":
      return type.bits === 32 ? "Date" : "Date64";
    case "time":
      return `Time(${type.unit})`;
    case "timestamp":
      return type.unit === "ms" && !type.zoned ? "DateTime" : `DateTime(${type.unit}${type.zoned ? ", UTC" : ""})`;
    case "duration":
      return `Duration(${type.unit})`;
    case "list": {
      const element = typeText(type.of);
      if (type.size === undefined) return `[${element}]`;
      return element === "F32" ? `Vector(${type.size})` : `[${element}; ${type.size}]`;
    }
    case "struct":
      if (type.pair) return `(${childTypes(type).map(typeText).join(", ")})`;
      return `{${type.fields.map((field) => `${nameText(field.name)}: ${typeText(field.type)}`).join(", ")}}`;
  }
}

export function nameText(name: string): string {
  return /^[A-Za-z_]\w*$/.test(name) ? name : JSON.stringify(name);
}
