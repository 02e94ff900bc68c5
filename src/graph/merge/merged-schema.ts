/** The schema that a merge leaves, and each of its types at the three commits. */
import { compareTypes } from "../../../feed/changes/order.js";
import { GraphfeedError } from "../../../feed/errors.js";
import { type Catalog, type GraphType, tightened } from "../schema/catalog.js";
import { hasChangesOf } from "../schema/schema-facts.js";
import { emptyPin, type GraphCommit, type GraphPin, pinOf } from "../store/commit-log.js";
import type { GraphStore } from "../store/graph-store.js";
import { columnsLost } from "../store/segment-columns.js";
import type { ThreePins } from "./classify.js";

export interface MergedSchema {
  readonly catalog: Catalog;
  /** In the order of a block. Each pin reads its rows as the merged schema has them. */
  readonly types: readonly ThreePins[];
  readonly targetKeptSchema: boolean;
}

/** The side whose schema has the other's changes, if there are any, decides it. */
export async function mergedSchema(
  store: GraphStore,
  base: GraphCommit,
  source: GraphCommit,
  target: GraphCommit,
): Promise<MergedSchema> {
  const covers = (whole: GraphCommit, part: GraphCommit): boolean =>
    hasChangesOf(whole.catalog.stored, part.catalog.stored, base.catalog.stored);
  const targetKeptSchema = covers(base, target);
  const targetDecides = covers(target, source);
  if (!targetDecides && !covers(source, target))
    throw refusal(
      "both branches changed the schema since their base, each in its own way. Undo one side's change with schema apply, or make it on the other side too if it adds no type or property",
    );
  const { catalog } = targetDecides ? target : source;

  for (const [side, name] of [
    [source, "source"],
    [target, "target"],
  ] as const) {
    if (side.catalog.id === catalog.id) continue;
    for (const pin of side.pins) {
      const type = catalog.types.find(({ key }) => key === pin.type.key);
      if (type !== undefined) await refuseRevival(store, pin, type);
      if (pin.state === pinOf(base, pin.type)?.state) continue;
      if (type === undefined)
        throw refusal(`the ${name} wrote to ${pin.type.name}, which the other branch dropped. Drop it on both`);
      if (tightened(pin.type, type).uniqueKeys.length > 0)
        throw refusal(
          `the ${name} wrote to ${pin.type.name}, where the other branch added @unique. Add that @unique on both`,
        );
    }
  }
  for (const type of catalog.types) {
    const pin = pinOf(base, type);
    if (pin !== undefined) await refuseRevival(store, pin, type);
  }
  const as = (commit: GraphCommit, type: GraphType): GraphPin => ({ ...(pinOf(commit, type) ?? emptyPin(type)), type });
  const types = catalog.types
    .toSorted(compareTypes)
    .map((type) => ({ base: as(base, type), source: as(source, type), target: as(target, type) }));
  return { catalog, types, targetKeptSchema };
}

/** After merges that cross, a property can come back to a branch that still stores values from before it was dropped. */
async function refuseRevival(store: GraphStore, pin: GraphPin, type: GraphType): Promise<void> {
  const gained = columnsLost(type, pin.type);
  if (gained.length > 0 && (await store.state(pin)).stores(gained))
    throw refusal(`it would bring back a property of ${type.name} that one branch dropped. Drop it on both`);
}

function refusal(cause: string): GraphfeedError {
  return new GraphfeedError("conflict", `the branches cannot be merged across their schemas: ${cause}`);
}
