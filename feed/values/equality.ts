import { item } from "../item.js";
import { type Column, isNull, startOf } from "./column.js";

/** Typed equality of two cells of one type, on their bytes: null, "" and [] all differ, and so do 0.0 and -0.0. */
export function sameCell(a: Column, aAt: number, b: Column, bAt: number): boolean {
  if (a === b && aAt === bAt) return true;
  const aNull = isNull(a, aAt);
  const bNull = isNull(b, bAt);
  if (aNull || bNull) return aNull === bNull;

  if (a.type.kind === "struct")
    return a.children.every((child, index) => sameCell(child, aAt, item(b.children, index), bAt));

  const aStart = startOf(a, aAt);
  const bStart = startOf(b, bAt);
  const length = startOf(a, aAt + 1) - aStart;
  if (length !== startOf(b, bAt + 1) - bStart) return false;
  if (a.type.kind !== "list") return sameBytes(a.data, aStart, b.data, bStart, length);

  const aItems = item(a.children, 0);
  const bItems = item(b.children, 0);
  const { width } = aItems;
  if (width > 0 && aItems.valid === undefined && bItems.valid === undefined) {
    return sameBytes(aItems.data, aStart * width, bItems.data, bStart * width, length * width);
  }
  for (let index = 0; index < length; index++) {
    if (!sameCell(aItems, aStart + index, bItems, bStart + index)) return false;
  }
  return true;
}

function sameBytes(a: Buffer, aStart: number, b: Buffer, bStart: number, length: number): boolean {
  // The native call costs more than a short loop.
  if (length > 64) return a.compare(b, bStart, bStart + length, aStart, aStart + length) === 0;
  for (let index = 0; index < length; index++) if (a[aStart + index] !== b[bStart + index]) return false;
  return true;
}
