import { mapBatches } from "../../../feed/changes/merge.js";
import type { SortSpace } from "../../../feed/changes/sorter.js";
import { type GraphfeedError, quote } from "../../../feed/errors.js";
import type { Change, Row } from "../../../feed/source.js";
import type { Endpoint, GraphType, UniqueKey } from "../schema/catalog.js";
import { uniqueText } from "../schema/entity-id.js";
import type { TypeState } from "../store/type-state.js";
import { endpointOf } from "./endpoint-checks.js";
import { inputError } from "./input-error.js";
import { fieldLabel } from "./record-reader.js";
import { type Count, Tally } from "./tally.js";

interface Cardinality {
  readonly min: number;
  readonly max?: number;
  readonly source: Endpoint;
  readonly tally: Tally;
}

/** One type's `@unique` and `@card` constraints, checked for the keys that a write touches. */
export class CountChecks {
  private readonly uniques: readonly (readonly [UniqueKey, Tally])[];
  private readonly cardinality: Cardinality | undefined;

  constructor(
    private readonly type: GraphType,
    space: SortSpace,
  ) {
    this.uniques = type.uniqueKeys.map((key) => [key, new Tally(space, key.column)]);
    const [source] = type.endpoints;
    const bounds = type.definition.kind === "edge" ? type.definition.cardinality : { min: 0 };
    if (source !== undefined && (bounds.min > 0 || bounds.max !== undefined)) {
      this.cardinality = { ...bounds, source, tally: new Tally(space, source.field.column) };
    }
  }

  note({ id, before, after }: Change, line: number): void {
    for (const [key, tally] of this.uniques)
      tally.move(id, line, before && uniqueText(key, before), after && uniqueText(key, after));
    if (this.cardinality === undefined) return;
    const { source, tally } = this.cardinality;
    const sourceOf = (row: Row | undefined): string | undefined => row && endpointOf(row, source);
    tally.move(id, line, sourceOf(before), sourceOf(after));
  }

  /** `stored` is this type before the write; `nodesAfter` gives a node type after it. */
  async verify(stored: TypeState, nodesAfter: (endpoint: Endpoint) => Promise<TypeState>): Promise<void> {
    for (const [key, tally] of this.uniques) {
      for await (const counts of tally.counts(stored, false)) {
        const shared = counts.find(({ count }) => count > 1);
        if (shared !== undefined) throw this.notUnique(key, shared);
      }
    }
    if (this.cardinality === undefined) return;

    const { min, max = Infinity, source, tally } = this.cardinality;
    const outside = mapBatches(tally.counts(stored, min > 0, max === Infinity ? min : Infinity), (count) =>
      count.count < min || count.count > max ? count : undefined,
    );
    // A source that the write deletes needs no edges.
    for await (const pairs of (await nodesAfter(source)).join(outside, "presence")) {
      const breach = pairs.find(([, node]) => node !== undefined)?.[0];
      if (breach !== undefined) throw this.outOfBounds(this.cardinality, breach);
    }
  }

  private notUnique(key: UniqueKey, { id: text, taker, other }: Count): GraphfeedError {
    const value = text.startsWith("=") ? `the value ${quote(text.slice(1))}` : "a value";
    const cause = `@unique is broken: ${quote(taker?.id ?? "")} would share ${value} with ${quote(other ?? "")}`;
    return inputError(taker?.line ?? 0, cause, this.type, key.fields.map(fieldLabel).join(", "));
  }

  private outOfBounds({ min, max, source }: Cardinality, { id, count, taker, giverLine }: Count): GraphfeedError {
    const cause = `@card(${min}..${max ?? ""}) is broken: ${source.nodeType} ${quote(id)} would have ${count} of these edges`;
    return inputError((count < min ? giverLine : undefined) ?? taker?.line ?? 0, cause, this.type, "from");
  }
}
