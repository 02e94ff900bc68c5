import type { EntityType } from "../source.js";

/** Past this length `<` is many times faster than a loop. It is right unless both ids have a high unit. */
const SHORT_UNITS = 64;
const HIGH_UNIT = /[\ud800-\uffff]/;

/** UTF-8 byte order. JavaScript's own `<` compares UTF-16 units, which puts 😀 before U+FF5E. */
export function compareIds(a: string, b: string): number {
  const shared = Math.min(a.length, b.length);
  if (shared > SHORT_UNITS && !(HIGH_UNIT.test(a) && HIGH_UNIT.test(b))) return a < b ? -1 : Number(a !== b);
  for (let at = 0; at < shared; at++) {
    const x = a.charCodeAt(at);
    const y = b.charCodeAt(at);
    if (x !== y) return x >= 0xd800 && y >= 0xd800 ? surrogatesLast(x) - surrogatesLast(y) : x - y;
  }
  return a.length - b.length;
}

/** The length of two ids' common start, never half a character. It bisects, since the engine compares whole strings many times faster. */
export function sharedUnits(a: string, b: string): number {
  let low = 0;
  for (let high = Math.min(a.length, b.length); low < high;) {
    const middle = (low + high + 1) >>> 1;
    if (a.slice(low, middle) === b.slice(low, middle)) low = middle;
    else high = middle - 1;
  }
  return (a.charCodeAt(low - 1) & 0xfc00) === 0xd800 ? low - 1 : low;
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
