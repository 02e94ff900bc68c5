/** A three-way merge. A dry run is the same capture, classification and validation, without the staging that follows. */
import { TempSpill } from "../../../connectors/objects/temp-spill.js";
import { count, type TypeCounts } from "../../../feed/changes/counts.js";
import { mapBatches } from "../../../feed/changes/merge.js";
import { opOf } from "../../../feed/changes/net.js";
import { asGap } from "../../../feed/gap.js";
import { SortSpace } from "../../../feed/changes/sorter.js";
import { badRequest, GraphfeedError } from "../../../feed/errors.js";
import { mergeBase } from "../../../feed/lineage/merge-base.js";
import type { Batches, Change } from "../../../feed/source.js";
import { commitInfo, MAIN } from "../../../feed/wire.js";
import type { Merged, MergeRequest } from "../../client/api.js";
import { errorBody } from "../../client/protocol.js";
import { type Caller, demand } from "../../policy/caller.js";
import { branchMoved, deleteBranch, refuseReclaimed } from "../branches.js";
import { GraphSource } from "../graph-source.js";
import type { Catalog } from "../schema/catalog.js";
import type { Outset } from "../store/cleanup-log.js";
import type { GraphCommit } from "../store/commit-log.js";
import type { GraphStore } from "../store/graph-store.js";
import type { Slot } from "../store/records.js";
import { SegmentWriter } from "../store/segment-writer.js";
import { abandon, claimNext, type Write } from "../write/publish.js";
import { changeShape, Staging } from "../write/staging.js";
import { bothSides, type Sides, type ThreePins, verdictOn } from "./classify.js";
import { Conflicts } from "./conflicts.js";
import { MergeConstraints } from "./constraints.js";
import { mergedSchema } from "./merged-schema.js";

const CAUSES = {
  divergent_insert: "was inserted on both branches, with different values",
  divergent_update: "was updated on both branches, to different values",
  delete_vs_update: "was deleted on one branch and updated on the other",
};

interface Plan {
  readonly sourceSlot: Slot;
  readonly targetSlot: Slot;
  readonly source: GraphCommit;
  readonly target: GraphCommit;
  readonly outset: Outset;
  readonly outcome: Merged["outcome"];
  readonly catalog: Catalog;
  /** In the order of a block. */
  readonly types: readonly ThreePins[];
}

export async function merge(store: GraphStore, request: MergeRequest, caller: Caller): Promise<Merged> {
  const { actor } = caller;
  const { source, target = MAIN, dry_run, delete_branch, summary: wantsSummary } = request;
  if (source === target) throw badRequest("a branch cannot be merged into itself");
  if (dry_run === true && delete_branch === true) throw badRequest("a dry run deletes no branch");
  if (request.as_commit === true && (dry_run === true || delete_branch === true))
    throw badRequest("as_commit goes with neither dry_run nor delete_branch");
  const draft = request.as_commit === true ? ({ kind: "unpublished" } as const) : undefined;
  if (dry_run !== true && wantsSummary === true) throw badRequest("only a dry run has a summary");
  if (request.images_as_text === true && request.details !== true) throw badRequest("images_as_text needs details");
  const receipt = { source, target, actor_id: actor ?? null };

  if (dry_run === true) {
    const plan = await capture(store, source, target);
    const summary = await classify(store, plan, request);
    return { ...receipt, outcome: plan.outcome, commit: null, dry_run, ...(wantsSummary === true && { summary }) };
  }
  return store.inTurn(target, async () => {
    const plan = await capture(store, source, target);
    await classify(store, plan, request);
    await store.seam("validated");
    const commit = plan.outcome === "already_up_to_date" ? null : commitInfo(await land(store, plan, { actor, draft }));
    return {
      ...receipt,
      outcome: plan.outcome,
      commit,
      ...(delete_branch === true && (await deleteSource(store, plan.sourceSlot, caller))),
    };
  });
}

async function capture(store: GraphStore, sourceName: string, targetName: string): Promise<Plan> {
  const outset = await store.cleanups.outset();
  const [sourceSlot, targetSlot] = [await store.branches.head(sourceName), await store.branches.head(targetName)];
  const [source, target] = [
    await store.commits.require(sourceSlot.commit),
    await store.commits.require(targetSlot.commit),
  ];
  const base = await store.commits.require((await mergeBase(new GraphSource(store), source, target)).id);
  const captured = { sourceSlot, targetSlot, source, target, outset };
  if (base.id === source.id) return { ...captured, outcome: "already_up_to_date", catalog: target.catalog, types: [] };
  for (const commit of [source, base]) await refuseReclaimed(store, commit);

  const { catalog, types, targetKeptSchema } = await mergedSchema(store, base, source, target);
  await store.seam("captured");
  return {
    ...captured,
    outcome: targetKeptSchema && types.every(isLeftAlone) ? "fast_forward" : "merged",
    catalog,
    types,
  };
}

function isLeftAlone({ base, target }: ThreePins): boolean {
  return base.state === target.state;
}

/** What the target would receive. Constraints count only once every entity has one outcome. */
async function classify(
  store: GraphStore,
  { types, outcome, source, catalog }: Plan,
  { details, images_as_text }: MergeRequest,
): Promise<TypeCounts[]> {
  const [clashes, breaches] = [new Conflicts(), new Conflicts()];
  const summary: TypeCounts[] = [];
  const spill = new TempSpill();
  const constraints = new MergeConstraints(catalog, new SortSpace(spill), breaches);
  try {
    for (const pins of types) {
      const { type, state } = pins.base;
      if (pins.source.state === state && isLeftAlone(pins)) continue;
      const rehearsal = new SegmentWriter(undefined, type, changeShape(pins.target));
      async function* judged(): Batches<Sides> {
        for await (const batch of await bothSides(store, pins)) {
          const taken: Change[] = [];
          for (const sides of batch) {
            const verdict = verdictOn(sides);
            if (verdict === "take" && sides.source) taken.push(sides.source);
            else if (verdict !== "take" && verdict !== "keep") clashes.add(type, sides.id, verdict, CAUSES[verdict]);
          }
          for (const change of taken) count(summary, type, opOf(change));
          await rehearsal.write(taken);
          // A fast-forward leaves the source's own state, which holds its constraints.
          if (outcome === "merged") yield batch;
        }
      }
      await constraints.check(type, judged(), () => store.state(pins.target));
      await rehearsal.finish();
    }
    const conflicts = [clashes, breaches].find(({ any }) => any);
    if (details === true) await conflicts?.illustrate(store, types, images_as_text === true);
    if (conflicts !== undefined) throw conflicts.refusal();
  } catch (error) {
    throw asGap(error, source.id);
  } finally {
    await spill.close();
  }
  return summary;
}

async function land(
  store: GraphStore,
  { types, source, target, targetSlot, catalog, outset }: Plan,
  author: Pick<Write, "actor" | "draft">,
): Promise<GraphCommit> {
  const staging = new Staging(store, target, outset);
  staging.schema = catalog;
  try {
    const changed = types.filter((pins) => pins.source.state !== pins.base.state);
    for (const pins of changed) {
      const taken = mapBatches(await bothSides(store, pins), (sides) =>
        verdictOn(sides) === "take" ? sides.source : undefined,
      );
      await staging.stage(pins.target.type, taken);
    }
    const adopted = changed.filter(isLeftAlone).map((pins) => pins.source);
    const commit = await claimNext(store, targetSlot, target, staging, {
      ...author,
      merged: { parent: source, adopted },
    });
    if (commit === undefined) throw await branchMoved(store, targetSlot, "nothing was merged; merge again");
    return commit;
  } catch (error) {
    throw asGap(await abandon(staging, error), source.id);
  }
}

/** The merge stands whatever happens here. */
async function deleteSource(
  store: GraphStore,
  merged: Slot,
  caller: Caller,
): Promise<Pick<Merged, "branch_deleted" | "branch_delete_error_details">> {
  try {
    demand(caller, "branch_delete", merged.branch);
    await deleteBranch(store, merged);
    return { branch_deleted: true };
  } catch (error) {
    const known =
      error instanceof GraphfeedError
        ? error
        : new GraphfeedError("internal", "storage failed while deleting the branch");
    return { branch_deleted: false, branch_delete_error_details: errorBody(known) };
  }
}
