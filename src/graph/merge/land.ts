/** Stages a merge that has no conflict, and publishes it. */
import { mapBatches } from "../../../feed/changes/merge.js";
import { netChange } from "../../../feed/changes/net.js";
import { asGap } from "../../../feed/gap.js";
import { branchMoved } from "../branches.js";
import { type Catalog, tightened } from "../schema/catalog.js";
import type { Outset } from "../store/cleanup-log.js";
import { type GraphCommit, pinOf } from "../store/commit-log.js";
import type { GraphStore } from "../store/graph-store.js";
import type { Slot } from "../store/records.js";
import { CatchUp } from "../write/catch-up.js";
import { abandon, claimNext, type Write } from "../write/publish.js";
import type { Race } from "../write/race.js";
import type { Redo } from "../write/redo.js";
import { Staging } from "../write/staging.js";
import { bothSides, isLeftAlone, type ThreeWay, verdictOn } from "./classify.js";
import { hasOnlyThese } from "./type-reader.js";
import { DISPUTED } from "./virtual-base.js";

export interface Plan {
  readonly sourceSlot: Slot;
  readonly targetSlot: Slot;
  readonly source: GraphCommit;
  readonly target: GraphCommit;
  readonly outset: Outset;
  readonly upToDate: boolean;
  readonly targetKeptSchema: boolean;
  readonly catalog: Catalog;
  /** In the order of a block. */
  readonly types: readonly ThreeWay[];
}

export interface Landed {
  readonly commit: GraphCommit;
  /** Other writers changed the target's rows after the merge was classified. */
  readonly overtaken: boolean;
}

/** `ahead` has the types in which the target has a change that the source lacks. Undefined if the merge must start again. */
export async function land(
  store: GraphStore,
  plan: Plan,
  ahead: ReadonlySet<ThreeWay>,
  author: Pick<Write, "actor" | "draft">,
  race: Race,
): Promise<Landed | undefined> {
  const { types, source, target, catalog, outset } = plan;
  const staging = new Staging(store, target, outset);
  staging.schema = catalog;
  try {
    const changed = types.filter((way) => !isLeftAlone(way, "source"));
    for (const way of changed) await stage(staging, way);
    if (catalog !== source.catalog && catalog !== target.catalog)
      await store.commits.writeSchema(catalog.id, catalog.stored);
    // Under a new schema the winners' rows would need checks of their own.
    if (catalog.id === target.catalog.id) {
      staging.redo = redoOfMerge(changed);
      for (const type of catalog.types) staging.rely(type);
    }

    for (let slot = plan.targetSlot; ;) {
      const head = staging.base;
      const stoodStill = ({ reader: { type } }: ThreeWay): boolean =>
        pinOf(head, type)?.state === pinOf(target, type)?.state;
      const still = changed.filter(stoodStill);
      const adopted = still.filter(isAdoptable).map((way) => way.source);
      const mirrored = still.filter((way) => !isAdoptable(way) && !ahead.has(way)).map((way) => way.reader.type.key);
      const commit = await claimNext(store, slot, head, staging, {
        ...author,
        merged: { parent: source, adopted, mirrored },
      });
      if (commit !== undefined) return { commit, overtaken: !types.every(stoodStill) };

      if (!(await race.lost(CatchUp.suits(staging))))
        throw await branchMoved(store, slot, "nothing was merged; merge again");
      await race.begin();
      slot = await store.branches.head(slot.branch);
      const next = await store.commits.require(slot.commit);
      if (!(await hasSameBases(store, head, next)) || !(await CatchUp.onto(store, staging, next))) break;
    }
    await staging.discard();
    return undefined;
  } catch (error) {
    throw asGap(await abandon(staging, error), source.id);
  }
}

async function stage(staging: Staging, way: ThreeWay): Promise<void> {
  const { type } = way.reader;
  const taken = mapBatches(staging.counted(await bothSides(way)), (sides) =>
    verdictOn(sides) === "take" ? sides.source : undefined,
  );
  await staging.stage(type, taken);
  // A unique key is looked up in a column of its own, which the target's stored rows lack.
  const { own } = way.target;
  if (own !== undefined && !isAdoptable(way) && tightened(own, type).uniqueKeys.length > 0) await staging.rewrite(type);
}

/** The source's state can become the target's only if it is stored under the merged schema's key and columns. */
function isAdoptable(way: ThreeWay): boolean {
  return isLeftAlone(way, "target") && way.source.type === way.reader.type && hasOnlyThese(way.source);
}

/** A later head has the merge bases of an earlier one if only commits with one parent lie between them. */
async function hasSameBases(store: GraphStore, earlier: GraphCommit, later: GraphCommit): Promise<boolean> {
  let commit = later;
  while (commit.depth > earlier.depth && commit.mergedParent === undefined)
    commit = await store.commits.ancestor(commit.id, commit.depth - 1);
  return commit.id === earlier.id;
}

/** What was staged holds unless a winner has changed an entity that the source changed too. That is as a rule a conflict. */
function redoOfMerge(changed: readonly ThreeWay[]): Redo {
  const ways = new Map(changed.map((way) => [way.reader.type.key, way]));
  return {
    async rows({ key }, touched) {
      const way = ways.get(key);
      if (way === undefined) return new Map();
      const ids = touched.map(({ id }) => id);
      const [atBase, atSource] = [await way.base.rows(ids), await way.reader.lookup(way.source, ids)];
      const clashes = atBase.some((was, at) => was === DISPUTED || netChange("", was, atSource[at]) !== undefined);
      return clashes ? undefined : new Map();
    },
    cascades: () => Promise.resolve(false),
  };
}
