/**
 * Checks what a clean merge would leave. Each side holds its constraints by itself, so a breach always pairs a change
 * of one side with a change of the other, and only `@card` has to look at stored rows.
 */
import { groupById, mapBatches, mergeSorted } from "../../../feed/changes/merge.js";
import type { Sorter, SortSpace } from "../../../feed/changes/sorter.js";
import { quote } from "../../../feed/errors.js";
import { item } from "../../../feed/item.js";
import type { Batches, Row } from "../../../feed/source.js";
import { isNull, textAt } from "../../../feed/values/column.js";
import { STRING } from "../../../feed/values/value-type.js";
import type { Catalog, Endpoint, GraphType, UniqueKey } from "../schema/catalog.js";
import { uniqueText } from "../schema/entity-id.js";
import type { TypeState } from "../store/type-state.js";
import { endpointOf } from "../write/endpoint-checks.js";
import { fieldLabel } from "../write/record-reader.js";
import { Tally } from "../write/tally.js";
import type { Sides } from "./classify.js";
import type { Conflicts } from "./conflicts.js";

export class MergeConstraints {
  /** By node type name: what either side deleted. */
  private readonly deleted = new Map<string, Sorter>();

  constructor(
    private readonly catalog: Catalog,
    private readonly space: SortSpace,
    private readonly conflicts: Conflicts,
  ) {}

  /** Node types must come first. `target` is this type before the merge. */
  async check(type: GraphType, entities: Batches<Sides>, target: () => Promise<TypeState>): Promise<void> {
    const { space } = this;
    const deleted = space.sorter([]);
    const uniques = type.uniqueKeys.map((key) => [key, space.sorter([STRING])] as const);
    const ends = type.endpoints.flatMap((endpoint) =>
      this.deleted.has(endpoint.nodeType) ? [[endpoint, space.sorter([STRING])] as const] : [],
    );
    const [from] = type.endpoints;
    const required = type.fields.filter(({ definition }) => !definition.nullable);
    const contested = space.sorter([]);
    const tally = from && new Tally(space, from.field.column);
    const { min, max = Infinity } = type.definition.kind === "edge" ? type.definition.cardinality : { min: 0 };

    for await (const batch of entities) {
      for (const { id, source, target: other } of batch) {
        const after = (source ?? other)?.after;
        if (source && !other && from && (min > 0 || max < Infinity))
          tally?.move(id, 0, source.before && endpointOf(source.before, from), after && endpointOf(after, from));
        if (other && !source && from && min > 0)
          for (const row of [other.before, other.after]) if (row) contested.add(endpointOf(row, from), []);
        if (after === undefined) {
          if (type.kind === "node") deleted.add(id, []);
          continue;
        }
        // One side may have made a property required while the other wrote rows without it.
        const lacking = required.find(({ index }) => isNull(item(after.columns, index), after.at));
        if (lacking !== undefined)
          this.conflicts.add(
            type,
            id,
            "value_constraint_violation",
            `has no ${lacking.name}, which the other branch made required`,
          );
        for (const [endpoint, sorter] of ends) sorter.add(endpointOf(after, endpoint), [id]);
        for (const [key, sorter] of uniques) {
          const text = uniqueText(key, after);
          if (text !== undefined) sorter.add(text, [id]);
        }
      }
      await space.relieve();
    }

    if (deleted.count > 0) this.deleted.set(type.name, deleted);
    for (const [key, sorter] of uniques) await this.checkUnique(type, key, sorter);
    for (const [endpoint, sorter] of ends) await this.checkEndpoint(type, endpoint, sorter);
    if (from === undefined || tally === undefined || (min === 0 && max === Infinity)) return;
    const counts = tally.counts(await target(), min > 0, max === Infinity ? min : Infinity);
    const outside = mapBatches(counts, (count) => (count.count < min || count.count > max ? count : undefined));
    // Too few edges are the merge's doing only where both sides changed them, and a source that is deleted needs none.
    const caused = mapBatches(marked(contested, outside), ([count, both]) =>
      both || count.count > max ? count : undefined,
    );
    for await (const breaches of marked(this.deleted.get(from.nodeType), caused)) {
      for (const [{ id, count }] of breaches.filter(([, isDeleted]) => !isDeleted)) {
        const cause = `would have ${count} ${type.name} edges, outside @card(${min}..${max === Infinity ? "" : max})`;
        this.conflicts.add(type, id, "cardinality_violation", cause, { holder: this.catalog.nodeAt(from) });
      }
    }
  }

  private async checkUnique(type: GraphType, key: UniqueKey, holders: Sorter): Promise<void> {
    for await (const groups of groupById(holders.sorted())) {
      for (const [first, second] of groups) {
        if (first === undefined || second === undefined) continue;
        const cause = `would share ${key.fields.map(fieldLabel).join(", ")} with ${quote(holderOf(first))}, which @unique forbids`;
        this.conflicts.add(type, holderOf(second), "unique_violation", cause, { rival: { type, id: holderOf(first) } });
      }
    }
  }

  private async checkEndpoint(type: GraphType, endpoint: Endpoint, edges: Sorter): Promise<void> {
    for await (const batch of marked(this.deleted.get(endpoint.nodeType), edges.sorted())) {
      for (const [edge] of batch.filter(([, isDeleted]) => isDeleted)) {
        const cause = `points ${endpoint.label} ${endpoint.nodeType} ${quote(edge.id)}, which the other branch deleted`;
        const rival = { type: this.catalog.nodeAt(endpoint), id: edge.id };
        this.conflicts.add(type, holderOf(edge), "orphan_edge", cause, { rival });
      }
    }
  }
}

/** Says of each entry, sorted by id, whether that is one of `ids`. */
function marked<T extends { readonly id: string }>(
  ids: Sorter | undefined,
  entries: Batches<T>,
): Batches<readonly [T, boolean]> {
  const streams = mergeSorted<{ id: string; entry: T | undefined }>([
    mapBatches(ids?.sorted() ?? mergeSorted<Row>([]), ({ id }) => ({ id, entry: undefined })),
    mapBatches(entries, (entry) => ({ id: entry.id, entry })),
  ]);
  let lastListed: string | undefined;
  return mapBatches(streams, ({ id, entry }) => {
    if (entry === undefined) lastListed = id;
    return entry && ([entry, id === lastListed] as const);
  });
}

function holderOf({ columns, at }: Row): string {
  return textAt(item(columns, 0), at);
}
