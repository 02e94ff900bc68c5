import { GraphfeedError, hasCode, noSuchCommit, quote } from "../../../feed/errors.js";
import { generationOf } from "../../../feed/lineage/merge-base.js";
import { Unretained } from "../../../feed/source.js";
import { forkAt, headConflict } from "../branches.js";
import { Outlived } from "../store/cleanup-log.js";
import type { GraphCommit } from "../store/commit-log.js";
import { SegmentGone } from "../store/damage.js";
import { headMoved } from "../store/drafts.js";
import { damagedStore } from "../store/frame.js";
import type { GraphStore } from "../store/graph-store.js";
import { newId } from "../store/new-id.js";
import type { DraftKind, Slot } from "../store/records.js";
import { CatchUp } from "./catch-up.js";
import { commitContent, type MergedSide } from "./commit-content.js";
import { foldingOf } from "./folding.js";
import { Race } from "./race.js";
import { Staging } from "./staging.js";

const OUTLIVED_ATTEMPTS = 3;

export interface Write {
  readonly branch: string;
  /** The branch to fork when `branch` does not exist. */
  readonly from: string | undefined;
  readonly actor: string | undefined;
  /** The head that the branch must have. */
  readonly expected?: string | undefined;
  readonly draft?: Draft | undefined;
  /** Stages and validates against `staging.base`, and says whether to commit. It is called again when it cannot catch up with the winners of a race. */
  stage(staging: Staging): Promise<boolean>;
}

/** A commit that claims no slot. */
export interface Draft {
  readonly kind: DraftKind;
  /** The snapshot that it is stacked on. */
  readonly on?: GraphCommit | undefined;
}

export interface Published {
  readonly commit: GraphCommit | undefined;
  readonly forked: boolean;
}

/** The slot that a write starts from: its branch's head, or the head of the branch that it will fork. */
export async function startingSlot(store: GraphStore, { branch, from }: Pick<Write, "branch" | "from">): Promise<Slot> {
  const own = await store.branches.newest(branch);
  return own !== undefined && own.event !== "deleted" ? own : store.branches.head(from ?? branch);
}

/** Stages a write and claims its branch's next slot, trying again on the new head after each lost race. */
export async function publish(store: GraphStore, write: Write): Promise<Published> {
  const progress = { forked: false };
  for (let attempt = 1; ; attempt++) {
    try {
      const commit = await publishOnce(store, write, progress);
      return { commit, forked: progress.forked };
    } catch (error) {
      if (!(error instanceof Outlived) || attempt === OUTLIVED_ATTEMPTS) throw error;
    }
  }
}

async function publishOnce(
  store: GraphStore,
  write: Write,
  progress: { forked: boolean },
): Promise<GraphCommit | undefined> {
  let staging: Staging | undefined;
  const race = new Race(store, write.branch, write.draft !== undefined);
  try {
    for (;;) {
      const [outset] = await Promise.all([store.cleanups.outset(), race.begin()]);
      let slot: Slot | undefined = await startingSlot(store, write);
      const { expected, draft } = write;
      if (expected !== undefined && expected !== slot.commit)
        throw headMoved(
          `the head of ${quote(slot.branch)} is ${slot.commit}, not ${quote(expected)}; nothing was written`,
          expected,
          slot.commit,
        );
      if (
        draft?.on !== undefined &&
        (draft.on.record.slot !== slot.number + 1 || (await store.drafts.live(draft.on.id)) === undefined)
      )
        throw noSuchCommit(draft.on.id);
      const head = draft?.on ?? (await store.commits.require(slot.commit));
      if (staging === undefined || !((await staging.holdsOn(head)) || (await CatchUp.onto(store, staging, head)))) {
        if (staging !== undefined && race.isOverdue) throw await outraced(store, write.branch, staging.base);
        await staging?.discard();
        staging = new Staging(store, head, outset);
        await store.seam("captured");
        if (!(await write.stage(staging))) return undefined;
        await store.seam("validated");
      }
      // The fork waits until here, so that a refused write leaves no branch behind.
      if (slot.branch !== write.branch) {
        slot = await forkAt(store, slot.graph, write.branch, head, staging.outset);
        progress.forked ||= slot !== undefined;
        await store.seam("forked");
      }
      const commit = slot && (await claimNext(store, slot, head, staging, write));
      if (commit !== undefined) return commit;
      if (!(await race.lost(CatchUp.suits(staging)))) throw await outraced(store, write.branch, head);
    }
  } catch (error) {
    const cause = staging === undefined ? error : await abandon(staging, error);
    if (!(cause instanceof Unretained)) throw cause;
    throw damagedStore(
      "files of its current state are gone",
      cause instanceof SegmentGone ? cause.file : cause.message,
    );
  } finally {
    await race.end();
  }
}

/** Discards what a failed write has staged, unless it may stand, and answers the error to report. */
export async function abandon(staging: Staging, error: unknown): Promise<unknown> {
  if (hasCode(error, "outcome_unknown")) return error;
  await staging.discard();
  if (error instanceof GraphfeedError && error.code !== "internal") return error;
  // A file that is missing, or a failure of Lance, may be the work of a cleanup that the write has outlived.
  return staging.outset.confirm().then(
    () => error,
    (other: unknown) => (other instanceof Outlived ? other : error),
  );
}

/** Undefined if another writer was first. Nothing is read after the claim, so a commit that stands is never reported failed. */
export async function claimNext(
  store: GraphStore,
  last: Slot,
  head: GraphCommit,
  staging: Staging,
  { actor, draft, merged }: Pick<Write, "actor" | "draft"> & { merged?: MergedSide },
): Promise<GraphCommit | undefined> {
  const id = newId();
  const catalog = staging.schema ?? head.catalog;
  const { payload, outsets, ...content } = await commitContent(store, id, head, staging, merged);
  const generation = 1 + Math.max(generationOf(head), merged ? generationOf(merged.parent) : 0);
  const next: Slot = { ...last, number: last.number + 1, event: "commit", commit: id, time: undefined };
  // Looking first spares the syncs of a record that has lost already.
  if ((await store.branches.slot(next.branch, next.number)) !== undefined) return undefined;
  const commit = await store.commits.write(
    {
      id,
      kind: draft?.kind ?? "published",
      ...(draft?.kind === "unattached" && { root: draft.on?.record.root ?? id }),
      parent: head.id,
      mergedParent: merged?.parent.id,
      branch: next.branch,
      life: next.life,
      slot: next.number,
      depth: head.depth + 1,
      ...(generation > head.depth + 1 && { generation }),
      actor,
      time: Math.max(Date.now() * 1000, head.time + 1, merged?.parent.time ?? 0),
      schema: catalog.id,
      ...content,
    },
    payload,
  );
  await store.seam("publishing");
  try {
    await staging.outset.confirm(merged?.parent.record);
    for (const outset of outsets) await outset.confirm();
  } catch (error) {
    // Cleanup would otherwise spare what the record names until the branch moves.
    await store.commits.discard(id).catch(() => undefined);
    throw error;
  }
  if (draft === undefined && !(await store.branches.claim(next))) {
    await store.commits.discard(id);
    return undefined;
  }
  const made = draft === undefined ? commit : await store.drafts.add(commit);
  await store.seam("published").catch(() => undefined);
  await foldingOf(store).committed(commit, staging.outset);
  return made;
}

function outraced(store: GraphStore, branch: string, expected: GraphCommit): Promise<GraphfeedError> {
  return headConflict(
    store,
    { branch, commit: expected.id },
    `other writers kept moving branch ${quote(branch)}; nothing was written. Try again in smaller loads, or while they pause`,
  );
}
