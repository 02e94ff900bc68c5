/** A three-way merge. A dry run is the same capture, classification and validation, without the staging that follows. */
import { TempSpill } from "../../../connectors/objects/temp-spill.js";
import { count, type TypeCounts } from "../../../feed/changes/counts.js";
import { opOf } from "../../../feed/changes/net.js";
import { asGap } from "../../../feed/gap.js";
import { SortSpace } from "../../../feed/changes/sorter.js";
import { badRequest, GraphfeedError, hasCode } from "../../../feed/errors.js";
import type { Batches, Change } from "../../../feed/source.js";
import { commitInfo, MAIN } from "../../../feed/wire.js";
import type { Merged, MergeRequest } from "../../client/api.js";
import { errorBody } from "../../client/protocol.js";
import { type Caller, demand } from "../../policy/caller.js";
import { branchMoved, deleteBranch, refuseReclaimed } from "../branches.js";
import type { GraphCommit } from "../store/commit-log.js";
import type { GraphStore } from "../store/graph-store.js";
import type { Slot } from "../store/records.js";
import { SegmentWriter } from "../store/segment-writer.js";
import type { Write } from "../write/publish.js";
import { Race } from "../write/race.js";
import { changeShape } from "../write/staging.js";
import { bothSides, isLeftAlone, type Sides, type ThreeWay, verdictOn } from "./classify.js";
import { Conflicts } from "./conflicts.js";
import { MergeConstraints } from "./constraints.js";
import { land, type Plan } from "./land.js";
import { mergedSchema } from "./merged-schema.js";
import { previewSchema } from "./schema-preview.js";
import { sameIds } from "./type-reader.js";
import { VirtualBase } from "./virtual-base.js";

const CAUSES = {
  divergent_insert: "was inserted on both branches, with different values",
  divergent_update: "was updated on both branches, to different values",
  delete_vs_update: "was deleted on one branch and updated on the other",
};
const DISPUTED_CAUSE = "differs between the branches, and their merge bases disagree about it";

interface Classified {
  readonly outcome: Merged["outcome"];
  /** What the target would receive. */
  readonly summary: TypeCounts[];
  /** The types in which the target has a change that the source lacks. */
  readonly ahead: ReadonlySet<ThreeWay>;
}

export async function merge(store: GraphStore, request: MergeRequest, caller: Caller): Promise<Merged> {
  const { actor } = caller;
  const { source, target = MAIN, dry_run, delete_branch, summary: wantsSummary } = request;
  requireTwoBranches(source, target);
  if (dry_run === true && delete_branch === true) throw badRequest("a dry run deletes no branch");
  if (request.as_commit === true && (dry_run === true || delete_branch === true))
    throw badRequest("as_commit goes with neither dry_run nor delete_branch");
  const draft = request.as_commit === true ? ({ kind: "unpublished" } as const) : undefined;
  if (dry_run !== true && wantsSummary === true) throw badRequest("only a dry run has a summary");
  if (request.images_as_text === true && request.details !== true) throw badRequest("images_as_text needs details");
  const receipt = { source, target, actor_id: actor ?? null };

  if (dry_run === true) {
    const plan = await capture(store, source, target);
    const { outcome, summary: taken } = await classify(store, plan, request);
    const { deletes, ...differences } = await previewSchema(store, plan);
    const summary = [...deletes, ...taken];
    return { ...receipt, outcome, commit: null, dry_run, ...(wantsSummary === true && { summary }), ...differences };
  }
  return store.inTurn(target, async () => {
    const race = new Race(store, target, draft !== undefined);
    const { outcome, commit, sourceSlot } = await mergeInto(store, request, { actor, draft }, race).finally(() =>
      race.end(),
    );
    return {
      ...receipt,
      outcome,
      commit: commit === undefined ? null : commitInfo(commit),
      ...(delete_branch === true && (await deleteSource(store, sourceSlot, caller))),
    };
  });
}

/** The plan of a merge that would succeed. It throws what the merge would throw, and writes nothing. */
export async function checkedPlan(store: GraphStore, source: string, target: string): Promise<Plan> {
  requireTwoBranches(source, target);
  const plan = await capture(store, source, target);
  await classify(store, plan, { source, target });
  return plan;
}

function requireTwoBranches(source: string, target: string): void {
  if (source === target) throw badRequest("a branch cannot be merged into itself");
}

/** Starts again whenever it cannot catch up with the winners of a race. */
async function mergeInto(
  store: GraphStore,
  request: MergeRequest,
  author: Pick<Write, "actor" | "draft">,
  race: Race,
): Promise<{ outcome: Merged["outcome"]; commit?: GraphCommit; sourceSlot: Slot }> {
  await race.begin();
  for (let lost: Slot | undefined; ;) {
    const plan = await capture(store, request.source, request.target ?? MAIN);
    const { sourceSlot, targetSlot } = plan;
    const { outcome, ahead } = await classify(store, plan, request).catch(async (error: unknown) => {
      if (lost === undefined || !hasCode(error, "conflict")) throw error;
      // The caller may have seen a dry run without conflicts, so it is told that the target has moved too.
      const { details } = await branchMoved(store, lost, "nothing was merged");
      throw new GraphfeedError("conflict", error.message, { ...details, ...error.details });
    });
    await store.seam("validated");
    if (plan.upToDate) return { outcome, sourceSlot };
    const landed = await land(store, plan, ahead, author, race);
    if (landed !== undefined)
      return { outcome: landed.overtaken ? "merged" : outcome, commit: landed.commit, sourceSlot };
    if (race.isOverdue) throw await branchMoved(store, targetSlot, "nothing was merged; merge again");
    lost ??= targetSlot;
  }
}

async function capture(store: GraphStore, sourceName: string, targetName: string): Promise<Plan> {
  const outset = await store.cleanups.outset();
  const [sourceSlot, targetSlot] = [await store.branches.head(sourceName), await store.branches.head(targetName)];
  const [source, target] = [
    await store.commits.require(sourceSlot.commit),
    await store.commits.require(targetSlot.commit),
  ];
  const base = await VirtualBase.of(store, source, target);
  const captured = { sourceSlot, targetSlot, source, target, outset };
  if (base.commits.some(({ id }) => id === source.id))
    return { ...captured, upToDate: true, targetKeptSchema: true, catalog: target.catalog, types: [] };
  for (const commit of [source, ...base.commits]) await refuseReclaimed(store, commit);

  const schema = await mergedSchema(store, base, source, target).catch((error: unknown) => {
    throw asGap(error, source.id);
  });
  await store.seam("captured");
  return { ...captured, upToDate: false, ...schema };
}

/** Constraints count only once every entity has one outcome. */
async function classify(
  store: GraphStore,
  { types, upToDate, targetKeptSchema, source, catalog }: Plan,
  { details, images_as_text }: MergeRequest,
): Promise<Classified> {
  const [clashes, breaches] = [new Conflicts(), new Conflicts()];
  const summary: TypeCounts[] = [];
  const ahead = new Set<ThreeWay>();
  const spill = new TempSpill();
  const constraints = new MergeConstraints(catalog, new SortSpace(spill), breaches);
  const untouched = targetKeptSchema && types.every((way) => isLeftAlone(way, "target"));
  try {
    for (const way of types) {
      const { type } = way.reader;
      if (isLeftAlone(way, "source") && isLeftAlone(way, "target")) continue;
      const rehearsal = new SegmentWriter(undefined, type, changeShape(way.target));
      async function* judged(): Batches<Sides> {
        for await (const batch of await bothSides(way)) {
          const taken: Change[] = [];
          for (const sides of batch) {
            const verdict = verdictOn(sides);
            if (verdict === "take" && sides.source) taken.push(sides.source);
            else if (verdict !== "take" && verdict !== "keep")
              clashes.add(type, sides.id, verdict, sides.disputed ? DISPUTED_CAUSE : CAUSES[verdict]);
            else if (sides.source === undefined) ahead.add(way);
          }
          for (const change of taken) count(summary, type, opOf(change));
          await rehearsal.write(taken);
          // An untouched target ends with the source's own state, which holds its constraints.
          if (!untouched) yield batch;
        }
      }
      await constraints.check(type, judged(), () => store.state(way.target));
      await rehearsal.finish();
    }
    const conflicts = [clashes, breaches].find(({ any }) => any);
    if (details === true) await conflicts?.illustrate(types, images_as_text === true);
    if (conflicts !== undefined) throw conflicts.refusal();
  } catch (error) {
    throw asGap(error, source.id);
  } finally {
    await spill.close();
  }
  // Twins never share a state, so only their rows tell whether the target stood still.
  const stoodStill = (way: ThreeWay): boolean => isLeftAlone(way, "target") || (hasTwinBase(way) && !ahead.has(way));
  const forward = targetKeptSchema && types.every(stoodStill);
  return { outcome: upToDate ? "already_up_to_date" : forward ? "fast_forward" : "merged", summary, ahead };
}

function hasTwinBase({ base: { only }, target }: ThreeWay): boolean {
  return only?.own !== undefined && (only.type.key !== target.type.key || !sameIds(only.ids, target.ids));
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
