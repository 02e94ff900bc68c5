export type ValueType =
  | { readonly kind: "bool" }
  | { readonly kind: "int"; readonly bits: 8 | 32 | 64; readonly signed: boolean }
  | { readonly kind: "float"; readonly bits: 32 | 64 }
  | { readonly kind: "string" }
  | { readonly kind: "binary" }
  /** Days since 1970, in 32 bits. */
  | { readonly kind: "date" }
  /** Milliseconds since 1970 UTC, in 64 bits. */
  | { readonly kind: "timestamp" }
  /** With a `size` it is a vector. */
  | { readonly kind: "list"; readonly of: ValueType; readonly size?: number };

/** One cell outside its column. 64-bit integers and timestamps are bigints. */
export type Value = null | boolean | number | bigint | string | Uint8Array | Value[];

export const STRING: ValueType = { kind: "string" };
export const BYTE: ValueType = { kind: "int", bits: 8, signed: false };
export const NUMBER: ValueType = { kind: "float", bits: 64 };

/** Bytes per value, or undefined when that varies. */
export function widthOf(type: ValueType): number | undefined {
  switch (type.kind) {
    case "bool":
      return 1;
    case "int":
    case "float":
      return type.bits / 8;
    case "date":
      return 4;
    case "timestamp":
      return 8;
    default:
      return undefined;
  }
}

export function sameType(a: ValueType, b: ValueType): boolean {
  return a === b || JSON.stringify(a) === JSON.stringify(b);
}
