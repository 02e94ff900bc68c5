/**
 * Commits that no slot names: proposals and unattached snapshots. One is live while the slot after its branch's head is
 * free and nobody has dropped it. Its publish and its drop race for one verdict.
 */
import { isNoSpace } from "../../../connectors/objects/no-space.js";
import type { ObjectStore } from "../../../connectors/objects/object-store.js";
import { GraphfeedError, noSuchCommit } from "../../../feed/errors.js";
import { type BranchLog, markKey, marksFolder } from "./branch-log.js";
import type { CommitLog, GraphCommit } from "./commit-log.js";
import { Frames } from "./frame.js";
import type { DraftKind, Verdict } from "./records.js";

export class Drafts {
  private readonly marks: Frames<object>;
  private readonly verdicts: Frames<Verdict>;

  constructor(
    private readonly objects: ObjectStore,
    private readonly branches: BranchLog,
    private readonly commits: CommitLog,
  ) {
    this.marks = new Frames(objects, "a draft's mark");
    this.verdicts = new Frames(objects, "a draft's verdict");
  }

  /** Makes a written record a draft that can be listed. */
  async add(commit: GraphCommit): Promise<GraphCommit> {
    try {
      await this.marks.create(markKey(commit.record), {});
    } catch (cause) {
      if (isNoSpace(cause) && !(await this.isMarked(commit))) throw cause;
      const message = `storage failed while storing draft ${commit.id}; check whether it was saved with: graphfeed commit show ${commit.id}`;
      throw new GraphfeedError("outcome_unknown", message, {}, { cause });
    }
    return asDraft(commit);
  }

  /** The id is a user's text. A commit that has been published is no draft. */
  async live(id: string): Promise<GraphCommit | undefined> {
    const commit = await this.stored(id);
    if (commit === undefined || (await this.branches.slot(commit.branch, commit.record.slot)) !== undefined)
      return undefined;
    const stands = async (link: GraphCommit): Promise<boolean> => !(await this.isDropped(link)) && this.isMarked(link);
    return (await this.allOfStack(commit, stands)) ? asDraft(commit) : undefined;
  }

  /** For a draft whose slot is free: whether it is live, or would be if a slow writer still stored its mark. */
  mayLive(commit: GraphCommit): Promise<boolean> {
    return this.allOfStack(commit, async (link) => !(await this.isDropped(link)));
  }

  /** Newest first. */
  async list(branch: string, kind: DraftKind): Promise<GraphCommit[]> {
    const head = await this.branches.head(branch);
    const found: GraphCommit[] = [];
    for (const id of (await this.objects.list(marksFolder(branch, head.number + 1))).sort().reverse()) {
      const commit = await this.live(id);
      if (commit?.record.kind === kind) found.push(commit);
    }
    return found;
  }

  /** Live or not. */
  async stored(id: string): Promise<GraphCommit | undefined> {
    const commit = await this.commits.stored(id);
    return commit?.record.kind === "published" ? undefined : commit;
  }

  /** Repeating it is harmless. */
  async publish(commit: GraphCommit): Promise<GraphCommit> {
    const { id, branch, record } = commit;
    if (record.kind === "unattached") {
      if ((await this.live(id)) === undefined) throw noSuchCommit(id);
      throw new GraphfeedError(
        "unattached_cannot_publish",
        `commit ${id} is an unattached snapshot, which can never be published`,
      );
    }
    if ((await this.decide(id, "publish")) !== "publish" || !(await this.isMarked(commit))) {
      if ((await this.commits.published(id)) === undefined) throw noSuchCommit(id);
      return commit;
    }
    const parent = await this.branches.requireSlot(branch, record.slot - 1);
    await this.branches.claim({ ...parent, number: record.slot, event: "commit", commit: id, time: Date.now() * 1000 });
    if ((await this.branches.requireSlot(branch, record.slot)).commit === id) return commit;
    const head = await this.branches.newest(branch);
    throw headMoved(
      `proposal ${id} has expired, because its branch has moved`,
      parent.commit,
      head?.event === "deleted" ? undefined : head?.commit,
    );
  }

  async drop({ id }: GraphCommit): Promise<void> {
    // Cleanup removes the verdict of a proposal that is published, which leaves room for another.
    if ((await this.decide(id, "drop")) === "publish" || (await this.commits.published(id)) !== undefined)
      throw cannotDrop(id);
  }

  /** Tests a draft and the snapshots under it. False too if the record of one is gone. */
  private async allOfStack(commit: GraphCommit, test: (link: GraphCommit) => Promise<boolean>): Promise<boolean> {
    let link: GraphCommit | undefined = commit;
    for (; link !== undefined && (await test(link)); link = await this.commits.stored(link.parent ?? ""))
      if (link.id === (commit.record.root ?? commit.id)) return true;
    return false;
  }

  private async isDropped({ id }: GraphCommit): Promise<boolean> {
    return (await this.verdicts.read(`verdicts/${id}`))?.header.verdict === "drop";
  }

  /** Asked after the verdict: cleanup removes a dropped draft's mark before its verdict. */
  private async isMarked({ record }: GraphCommit): Promise<boolean> {
    return (await this.marks.read(markKey(record))) !== undefined;
  }

  /** Undefined if cleanup has removed it, because the draft is no longer live. */
  private async decide(id: string, verdict: Verdict["verdict"]): Promise<Verdict["verdict"] | undefined> {
    await this.verdicts.create(`verdicts/${id}`, { verdict });
    return (await this.verdicts.read(`verdicts/${id}`))?.header.verdict;
  }
}

export function cannotDrop(id: string): GraphfeedError {
  return new GraphfeedError("conflict", `commit ${id} is published, or being published, so it cannot be dropped`);
}

export function headMoved(message: string, expected: string, actual: string | undefined): GraphfeedError {
  return new GraphfeedError("precondition_failed", message, {
    precondition_failure: { expected, ...(actual !== undefined && { actual }) },
  });
}

function asDraft(commit: GraphCommit): GraphCommit {
  const { kind, root } = commit.record;
  return kind === "published" ? commit : { ...commit, draft: { kind, root } };
}
