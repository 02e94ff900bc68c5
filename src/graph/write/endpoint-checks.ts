/** Keeps every edge attached: finds the edges of removed nodes, and checks that written edges name nodes that exist. */
import { mapBatches } from "../../../feed/changes/merge.js";
import type { Sorter, SortSpace } from "../../../feed/changes/sorter.js";
import { quote } from "../../../feed/errors.js";
import { item } from "../../../feed/item.js";
import type { Batches, Row } from "../../../feed/source.js";
import { numberAt, textAt } from "../../../feed/values/column.js";
import { NUMBER, STRING } from "../../../feed/values/value-type.js";
import type { Endpoint, GraphType } from "../schema/catalog.js";
import type { TypeState } from "../store/type-state.js";
import { inputError, NO_LINE } from "./input-error.js";

/** A stored edge whose node the write removes. */
export interface Orphan {
  readonly id: string;
  readonly node: string;
  readonly endpoint: Endpoint;
  /** The line that deletes the node, or `NO_LINE`. */
  readonly line: number;
}

export function endpointOf(row: Row, endpoint: Endpoint): string {
  return textAt(item(row.columns, endpoint.field.index), row.at);
}

export class EndpointChecks {
  /** By node type name. */
  private readonly removed = new Map<string, Sorter>();
  private readonly needed = new Map<Endpoint, Sorter>();

  constructor(private readonly space: SortSpace) {}

  noteRemoved(type: GraphType, id: string, line: number): void {
    const sorter = this.removed.get(type.name) ?? this.space.sorter([NUMBER]);
    this.removed.set(type.name, sorter);
    sorter.add(id, [line]);
  }

  losesNodes(edgeType: GraphType): boolean {
    return edgeType.endpoints.some((endpoint) => this.removed.has(endpoint.nodeType));
  }

  /** Call it for every edge that a record names, changed or not, once all node types are staged. */
  noteEdge(type: GraphType, before: Row | undefined, after: Row, line: number): void {
    for (const endpoint of type.endpoints) {
      const node = endpointOf(after, endpoint);
      if (before !== undefined && !this.removed.has(endpoint.nodeType) && endpointOf(before, endpoint) === node)
        continue;
      const sorter = this.needed.get(endpoint) ?? this.space.sorter([NUMBER]);
      this.needed.set(endpoint, sorter);
      sorter.add(node, [line]);
    }
  }

  /** Sorted by edge id. An edge that loses both its nodes comes twice. */
  async orphans(edges: TypeState): Promise<Batches<Orphan>> {
    const { endpoints } = edges.type;
    const found = this.space.sorter([STRING, NUMBER, NUMBER]);
    for (const [end, endpoint] of endpoints.entries()) {
      for await (const nodes of this.removed.get(endpoint.nodeType)?.sorted() ?? []) {
        const lines = new Map(nodes.map((node) => [node.id, numberAt(item(node.columns, 0), node.at)]));
        for await (const matches of edges.find(endpoint.field.column, [...lines.keys()])) {
          for (const { id, key } of matches) found.add(id, [key, end, lines.get(key) ?? NO_LINE]);
          await this.space.relieve();
        }
      }
    }
    return mapBatches(found.sorted(), ({ id, columns, at }) => ({
      id,
      node: textAt(item(columns, 0), at),
      endpoint: item(endpoints, numberAt(item(columns, 1), at)),
      line: numberAt(item(columns, 2), at),
    }));
  }

  async verify(type: GraphType, nodesAfter: (endpoint: Endpoint) => Promise<TypeState>): Promise<void> {
    for (const endpoint of type.endpoints) {
      const needed = this.needed.get(endpoint);
      if (needed === undefined) continue;
      let last: string | undefined;
      const distinct = mapBatches(needed.sorted(), (node) => {
        const repeated = node.id === last;
        last = node.id;
        return repeated ? undefined : node;
      });
      for await (const pairs of (await nodesAfter(endpoint)).join(distinct, "presence")) {
        const missing = pairs.find(([, node]) => node === undefined)?.[0];
        if (missing === undefined) continue;
        const line = numberAt(item(missing.columns, 0), missing.at);
        throw inputError(
          line,
          `there would be no ${endpoint.nodeType} with the id ${quote(missing.id)}`,
          type,
          endpoint.label,
        );
      }
    }
  }
}
