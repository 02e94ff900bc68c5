import { addressAt } from "../../connectors/lance/stored-rows.js";
import { expect } from "../../feed/malformed.js";
import { PinRows, type Selection } from "./pin-rows.js";
import { entityId } from "./table-key.js";
import { keyIndexesOf, type TablePin } from "./table-pin.js";

/** The rows that have one of the ids, among some rows or else all. It reads no column but the key's. */
export async function soughtRows(
  pin: TablePin,
  ids: readonly string[],
  among?: readonly Selection[],
): Promise<Selection[]> {
  const [keys, wanted] = [new PinRows(pin, keyIndexesOf(pin)), new Set<string | undefined>(ids)];
  const found = new Map<number, number[]>();
  for await (const { columns, addresses, start, end } of among === undefined ? keys.all() : keys.selected(among)) {
    for (let at = start; at < end; at++) {
      if (!wanted.has(entityId(columns, pin.type.keyMembers, at))) continue;
      const { fragment, offset } = addressAt(addresses, at);
      if (found.get(fragment)?.push(offset) === undefined) found.set(fragment, [offset]);
    }
  }
  return selectionsOf(pin, found);
}

/** `rows` has their offsets by the id of their fragment. */
export function selectionsOf({ manifest }: TablePin, rows: ReadonlyMap<number, readonly number[]>): Selection[] {
  const fragments = manifest.fragments.filter(({ id }) => rows.has(id));
  expect(fragments.length === rows.size, "Lance has a fragment that the manifest lacks");
  return fragments.map((fragment) => ({ fragment, offsets: Uint32Array.from(rows.get(fragment.id) ?? []).sort() }));
}
