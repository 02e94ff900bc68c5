import { setTimeout as sleep } from "node:timers/promises";
import { GraphfeedError, hasCode, noSuchCommit, quote } from "../../../feed/errors.js";
import { generationOf } from "../../../feed/lineage/merge-base.js";
import { Unretained } from "../../../feed/source.js";
import { foldedLayout } from "../maintain/fold.js";
import type { GraphCommit, GraphPin } from "../store/commit-log.js";
import { headMoved } from "../store/drafts.js";
import { damagedStore } from "../store/frame.js";
import type { GraphStore } from "../store/graph-store.js";
import { newId } from "../store/new-id.js";
import type { ChangeRecord, DraftKind, PinRecord, SegmentRef, Slot } from "../store/records.js";
import { Staging } from "./staging.js";

const MAX_ATTEMPTS = 200;
const MAX_PAUSE_MS = 100;
/** A large write that must stage again after every race would otherwise take hours to run out of attempts. */
const RESTAGE_MS = 300_000;

export interface Write {
  readonly branch: string;
  /** The branch to fork when `branch` does not exist. */
  readonly from: string | undefined;
  readonly actor: string | undefined;
  /** The head that the branch must have. */
  readonly expected?: string | undefined;
  readonly draft?: Draft | undefined;
  /** Stages and validates against `staging.base`, and says whether to commit. It is called again when a lost race has changed what it read. */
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

export interface MergedSide {
  readonly parent: GraphCommit;
  /** Its pins that become the new commit's as they are. */
  readonly adopted: readonly GraphPin[];
}

/** The slot that a write starts from: its branch's head, or the head of the branch that it will fork. */
export async function startingSlot(store: GraphStore, { branch, from }: Pick<Write, "branch" | "from">): Promise<Slot> {
  const own = await store.branches.newest(branch);
  return own !== undefined && own.event !== "deleted" ? own : store.branches.head(from ?? branch);
}

/** Stages a write and claims its branch's next slot, trying again on the new head after each lost race. */
export async function publish(store: GraphStore, write: Write): Promise<Published> {
  let staging: Staging | undefined;
  let forked = false;
  const deadline = performance.now() + RESTAGE_MS;
  try {
    for (let attempt = 1; ; attempt++) {
      let slot: Slot | undefined = await startingSlot(store, write);
      const { expected, draft } = write;
      if (expected !== undefined && expected !== slot.commit)
        throw headMoved(
          `the head of ${quote(slot.branch)} is ${slot.commit}, not ${quote(expected)}; nothing was written`,
          expected,
          slot.commit,
        );
      if (draft?.on !== undefined && draft.on.record.slot !== slot.number + 1) throw noSuchCommit(draft.on.id);
      const head = draft?.on ?? (await store.commits.require(slot.commit));
      if (staging === undefined || !(await staging.holdsOn(head))) {
        if (staging !== undefined && performance.now() > deadline)
          throw await outraced(store, write.branch, staging.base);
        await staging?.discard();
        staging = new Staging(store, head);
        if (!(await write.stage(staging))) return { commit: undefined, forked };
      }
      // The fork waits until here, so that a refused write leaves no branch behind.
      if (slot.branch !== write.branch) {
        slot = await store.branches.create(slot.graph, write.branch, head.id);
        forked = slot !== undefined;
      }
      const commit = slot && (await claimNext(store, slot, head, staging, write));
      if (commit !== undefined) return { commit, forked };
      if (attempt === MAX_ATTEMPTS) throw await outraced(store, write.branch, head);
      await sleep(Math.random() * Math.min(MAX_PAUSE_MS, 2 ** attempt));
    }
  } catch (error) {
    if (!hasCode(error, "outcome_unknown")) await staging?.discard();
    throw error instanceof Unretained ? damagedStore("files of its current state are gone", error.message) : error;
  }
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
  const payload: Buffer[] = [];
  const changes: ChangeRecord[] = [];
  const adopted = new Map(merged?.adopted.map((pin) => [pin.type.key, pin]));
  let offset = 0;
  for (const { pin, rowsAfter, segment } of staging.staged.values()) {
    const ref: SegmentRef = "dataset" in segment ? segment : { commit: id, bytes: segment.encoded.length };
    const layout = rowsAfter === 0 || adopted.has(pin.type.key) ? [] : [...(await foldedLayout(store, pin)), ref];
    changes.push({
      type: pin.type.key,
      segment: ref,
      ...("shape" in segment && { inline: { shape: segment.shape, offset } }),
      layout,
    });
    if ("dataset" in segment) continue;
    payload.push(segment.encoded);
    offset += segment.encoded.length;
  }
  const pins = head.record.pins.map((pin, index): PinRecord => {
    const [key, , , own] = pin;
    // Above both sides, so that it never falls when either branch later adopts this state.
    const version = Math.max(own, merged?.parent.pins[index]?.version ?? 0);
    const theirs = adopted.get(key);
    if (theirs !== undefined) return [key, theirs.state, theirs.rows, theirs.version];
    const staged = staging.staged.get(key);
    return staged === undefined ? pin : [key, id, staged.rowsAfter, version + 1];
  });

  const generation = 1 + Math.max(generationOf(head), merged ? generationOf(merged.parent) : 0);
  const next: Slot = { ...last, number: last.number + 1, event: "commit", commit: id };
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
      schema: head.catalog.id,
      pins,
      changes,
    },
    Buffer.concat(payload),
  );
  if (draft !== undefined) return store.drafts.add(commit);
  if (await store.branches.claim(next)) return commit;
  await store.commits.discard(id);
  return undefined;
}

async function outraced(store: GraphStore, branch: string, expected: GraphCommit): Promise<GraphfeedError> {
  const actual = (await store.branches.newest(branch))?.commit ?? null;
  return new GraphfeedError(
    "conflict",
    `other writers kept moving branch ${quote(branch)}; nothing was written. Try again in smaller loads, or while they pause`,
    { read_set_conflict: { member: `graph_head:${branch}`, expected: expected.id, actual } },
  );
}
