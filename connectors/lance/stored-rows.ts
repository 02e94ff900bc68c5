import type { Column } from "../../feed/values/column.js";
import type { ValueType } from "../../feed/values/value-type.js";

/** Where a row is stored. The two make 64 bits, which is more than a number holds. */
export interface Address {
  readonly fragment: number;
  readonly offset: number;
}

/** The rows from `start` to `end` of some columns. */
export interface StoredRows {
  readonly columns: readonly Column[];
  readonly addresses: Column;
  readonly start: number;
  readonly end: number;
}

export const ADDRESS_TYPE: ValueType = { kind: "int", bits: 64, signed: false };

export function addressAt({ data }: Column, at: number): Address {
  return { fragment: data.readUInt32LE(at * 8 + 4), offset: data.readUInt32LE(at * 8) };
}

export function addressText({ fragment, offset }: Address): string {
  return String((BigInt(fragment) << 32n) + BigInt(offset));
}

export function compareAddresses(a: Address, b: Address): number {
  return a.fragment - b.fragment || a.offset - b.offset;
}
