import { item } from "../../feed/item.js";
import { type Column, NO_OFFSETS } from "../../feed/values/column.js";
import { concatenate } from "../../feed/values/concatenate.js";
import type { ValueType } from "../../feed/values/value-type.js";
import type { Fragment } from "./format/fragments.js";

/** Where a row is stored. The two make 64 bits, which is more than a number holds. */
export interface Address {
  readonly fragment: number;
  readonly offset: number;
}

export interface FragmentRows {
  readonly fragment: Fragment;
  readonly offsets: Uint32Array | readonly number[];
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

export function addressColumn(parts: readonly FragmentRows[]): Column {
  const length = parts.reduce((sum, { offsets }) => sum + offsets.length, 0);
  const data = Buffer.allocUnsafe(8 * length);
  let at = 0;
  for (const { fragment, offsets } of parts)
    for (const offset of offsets) at = data.writeUInt32LE(fragment.id, data.writeUInt32LE(offset, at));
  return { type: ADDRESS_TYPE, length, width: 8, valid: undefined, offsets: NO_OFFSETS, data, children: [] };
}

export function compareAddresses(a: Address, b: Address): number {
  return a.fragment - b.fragment || a.offset - b.offset;
}

/** Just these runs of the rows, of which there is at least one. */
export function pickedRows(rows: StoredRows, runs: readonly Pick<StoredRows, "start" | "end">[]): StoredRows {
  return joinedRows(runs.map(({ start, end }) => ({ columns: rows.columns, addresses: rows.addresses, start, end })));
}

/** The rows of one or more batches that have the same types of columns. */
export function joinedRows(parts: readonly StoredRows[]): StoredRows {
  const first = item(parts, 0);
  if (parts.length === 1) return first;
  const joined = (columnOf: (part: StoredRows) => Column): Column =>
    concatenate(
      columnOf(first).type,
      parts.map((part) => ({ column: columnOf(part), start: part.start, end: part.end })),
    );
  const addresses = joined((part) => part.addresses);
  const columns = first.columns.map((_, index) => joined((part) => item(part.columns, index)));
  return { columns, addresses, start: 0, end: addresses.length };
}
