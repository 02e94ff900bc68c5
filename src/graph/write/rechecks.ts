/**
 * The constraints of a write that catches up with a later head. Its result on the earlier head met them, and differs
 * from the new result only in the ids that are noted here, so only their keys and nodes are looked up.
 */
import { mapBatches } from "../../../feed/changes/merge.js";
import type { SortSpace } from "../../../feed/changes/sorter.js";
import type { Row } from "../../../feed/source.js";
import type { Endpoint, GraphType, UniqueKey } from "../schema/catalog.js";
import { uniqueText } from "../schema/entity-id.js";
import { TypeState } from "../store/type-state.js";
import { endpointOf } from "./endpoint-checks.js";
import { KeySet } from "./key-set.js";
import type { Staging } from "./staging.js";

/** One id's row on the earlier head and on the later one, and what the write makes of each. */
export interface Images {
  readonly was: Row | undefined;
  readonly now: Row | undefined;
  readonly planned: Row | undefined;
  readonly wanted: Row | undefined;
}

export class Rechecks {
  /** Under a node type's name, its nodes that are gone. Under the others, the keys to look up for that constraint. */
  private readonly keys = new Map<string | UniqueKey | Endpoint | GraphType, KeySet>();

  constructor(
    private readonly staging: Staging,
    private readonly space: SortSpace,
  ) {}

  note(type: GraphType, id: string, { was, now, planned, wanted }: Images): void {
    if (type.kind === "node" && planned !== undefined && wanted === undefined) this.add(type.name, id);
    for (const key of type.uniqueKeys) {
      const text = wanted && uniqueText(key, wanted);
      if (text !== undefined && text !== (planned && uniqueText(key, planned))) this.add(key, text);
    }
    if (wanted !== undefined && wanted !== now)
      for (const endpoint of type.endpoints) this.add(endpoint, endpointOf(wanted, endpoint));
    const [source] = type.endpoints;
    const { min, max } = boundsOf(type);
    if (source === undefined || (min === 0 && max === Infinity)) return;
    const sources = new Set([was, now, planned, wanted].map((row) => row && endpointOf(row, source)));
    if (sources.size > 1) for (const node of sources) if (node !== undefined) this.add(type, node);
  }

  /** For a type that has been amended, once all node types have been. */
  async pass(type: GraphType): Promise<boolean> {
    const { staging } = this;
    for (const endpoint of type.endpoints) {
      for await (const nodes of this.keys.get(endpoint)?.batches() ?? [])
        if ((await this.present(endpoint, nodes)).length < nodes.length) return false;
    }
    // The head meets its constraints by itself.
    if (!staging.staged.has(type.key)) return true;

    for (const { nodeType, field } of type.endpoints) {
      for await (const gone of this.keys.get(nodeType)?.batches() ?? []) {
        const staged = new TypeState(type, [], await staging.segmentsOf(type));
        for await (const matches of staged.find(field.column, gone)) if (matches.length > 0) return false;
      }
    }
    for (const key of type.uniqueKeys) {
      for await (const texts of this.keys.get(key)?.batches() ?? []) {
        const counts = await countsIn(await staging.after(type), key.column, texts, 2);
        if (texts.some((text) => counts.get(text) === 2)) return false;
      }
    }
    const [source] = type.endpoints;
    if (source === undefined) return true;
    for await (const nodes of this.keys.get(type)?.batches() ?? [])
      if (!(await this.withinBounds(type, source, nodes))) return false;
    return true;
  }

  private async withinBounds(type: GraphType, source: Endpoint, nodes: readonly string[]): Promise<boolean> {
    const { min, max } = boundsOf(type);
    const { column } = source.field;
    const after = await countsIn(await this.staging.after(type), column, nodes, max === Infinity ? min : max + 1);
    if ([...after.values()].some((count) => count > max)) return false;
    // Too few edges count only where the write changes their number, and a source that it deletes needs none.
    const short = nodes.filter((node) => (after.get(node) ?? 0) < min);
    const before = await countsIn(await this.staging.before(type), column, short, min);
    const changed = short.filter((node) => before.get(node) !== after.get(node));
    return changed.length === 0 || (await this.present(source, changed)).length === 0;
  }

  /** Those of the nodes that exist once the write has landed. */
  private async present(endpoint: Endpoint, ids: readonly string[]): Promise<string[]> {
    const nodes = await this.staging.after(this.staging.base.catalog.nodeAt(endpoint));
    const found: string[] = [];
    for await (const batch of mapBatches(nodes.join([ids.map((id) => ({ id }))], "presence"), ([, row]) => row?.id))
      found.push(...batch);
    return found;
  }

  private add(under: string | UniqueKey | Endpoint | GraphType, key: string): void {
    const keys = this.keys.get(under) ?? new KeySet(this.space);
    this.keys.set(under, keys);
    keys.add(key);
  }
}

function boundsOf({ definition }: GraphType): { min: number; max: number } {
  const { min, max = Infinity } = definition.kind === "edge" ? definition.cardinality : { min: 0 };
  return { min, max };
}

/** How many rows hold each key, counted as far as `most`. A key that no row holds is left out. */
async function countsIn(
  state: TypeState,
  column: string,
  keys: readonly string[],
  most: number,
): Promise<Map<string, number>> {
  const counts = new Map<string, number>();
  let open = keys.length;
  for await (const matches of state.find(column, keys)) {
    for (const { key } of matches) {
      const count = (counts.get(key) ?? 0) + 1;
      if (count <= most) counts.set(key, count);
      if (count === most) open--;
    }
    if (open === 0) break;
  }
  return counts;
}
