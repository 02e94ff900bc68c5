import type { EntityType } from "../source.js";

/** UTF-8 byte order. JavaScript's own `<` compares UTF-16 units, which puts 😀 before U+FF5E. */
export function compareIds(a: string, b: string): number {
  const shared = Math.min(a.length, b.length);
  for (let at = 0; at < shared; at++) {
    const x = a.charCodeAt(at);
    const y = b.charCodeAt(at);
    if (x !== y) return x >= 0xd800 && y >= 0xd800 ? surrogatesLast(x) - surrogatesLast(y) : x - y;
  }
  return a.length - b.length;
}

function surrogatesLast(unit: number): number {
  return unit < 0xe000 ? unit + 0x10000 : unit;
}

/** The order of types in a block: nodes before edges, then by type id. */
export function compareTypes(a: Pick<EntityType, "kind" | "id">, b: Pick<EntityType, "kind" | "id">): number {
  if (a.kind !== b.kind) return a.kind === "node" ? -1 : 1;
  return compareIds(a.id, b.id);
}

/** The first position in sorted `ids` that is not below `id`. */
export function lowerBound(ids: readonly string[], id: string): number {
  let low = 0;
  let high = ids.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (compareIds(ids[middle] ?? "", id) < 0) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** At most `units` UTF-16 units from the start of an id, never half a character. It sorts at or before the id. */
export function prefixOf(id: string, units: number): string {
  const prefix = id.slice(0, units);
  return prefix.isWellFormed() ? prefix : prefix.slice(0, -1);
}
