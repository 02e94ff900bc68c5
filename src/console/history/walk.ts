/**
 * The commits behind some branches, newest first, read only as far as they are shown. The API lists first-parent chains
 * by the page. What was merged from a branch that is gone, or not drawn, is on none of them and is looked up by id.
 */
import type { CommitInfo } from "../../../feed/wire.js";
import type { GraphApi } from "../../client/api.js";
import { unlessUnreadable } from "../shell/session.js";
import { type Drawing, Lanes } from "./lanes.js";

export const PAGE = 50;
const PAGES_OF_DRIFT = 4;

export interface HistoryRow extends Drawing {
  readonly commit: CommitInfo;
  /** The branches whose head it is. */
  readonly heads: readonly string[];
  /** Where the commit that it merges was made, if that can be read. */
  readonly merged: CommitInfo | undefined;
  /** Its parent is cleaned up, or hidden from this token. */
  readonly cut: boolean;
  /** Its parent's rows are gone, or hidden. */
  readonly lacksParent: boolean;
}

type Api = Pick<GraphApi, "commits" | "commit">;

export class Walk {
  private readonly rows: HistoryRow[] = [];
  private readonly known = new Map<string, CommitInfo>();
  /** What a listing has after a commit: the parent, or across a hole an older one. Undefined at its end. */
  private readonly below = new Map<string, CommitInfo | undefined>();
  private readonly continuations = new Map<string, { branch: string; page_token: string }>();
  private readonly heads = new Map<string, string[]>();
  private readonly frontier = new Map<string, CommitInfo>();
  private readonly placed = new Set<string>();
  private lanes = new Lanes(undefined);
  private turn: Promise<unknown> = Promise.resolve();

  private constructor(
    private readonly api: Api,
    private readonly until: string | undefined,
  ) {}

  /**
   * The first branch is the trunk. Any other that cannot be read is left out, since it may just have been deleted.
   * With `until`, which is `at:<time>`, each branch begins where it was then.
   */
  static async from(api: Api, branches: readonly string[], until?: string): Promise<Walk> {
    const walk = new Walk(api, until);
    const tips = await Promise.all(
      branches.map((branch, at) => (at === 0 ? walk.list(branch) : walk.list(branch).catch(unlessUnreadable))),
    );
    branches.forEach((branch, at) => {
      const tip = tips[at];
      if (tip === undefined) return;
      walk.frontier.set(tip.graph_commit_id, tip);
      if (until === undefined)
        walk.heads.set(tip.graph_commit_id, [...(walk.heads.get(tip.graph_commit_id) ?? []), branch]);
    });
    walk.lanes = new Lanes(tips[0]?.graph_commit_id);
    return walk;
  }

  /** Whether these branches, or their heads, are other than those that the walk began at. */
  async isOutdated(branches: readonly string[]): Promise<boolean> {
    const pages = await Promise.all(
      branches.map((branch) => this.api.commits({ branch, limit: 1 }).catch(unlessUnreadable)),
    );
    const present = branches.flatMap((branch, at) => {
      const head = pages[at]?.commits[0];
      return head === undefined ? [] : this.heads.get(head.graph_commit_id)?.includes(branch) === true;
    });
    return present.includes(false) || present.length !== [...this.heads.values()].flat().length;
  }

  /** Pages count from 0. One that failed can be asked for again. */
  page(number: number): Promise<{ rows: HistoryRow[]; hasOlder: boolean }> {
    const end = (number + 1) * PAGE;
    const read = this.turn.then(async () => {
      while (this.rows.length < end && this.frontier.size > 0) await this.step();
      return { rows: this.rows.slice(end - PAGE, end), hasOlder: this.rows.length > end || this.frontier.size > 0 };
    });
    this.turn = read.catch(() => undefined);
    return read;
  }

  /** The page of a commit that was on this one. Commits that were made since have pushed it down. */
  async pageOf(id: string, number: number): Promise<number> {
    for (let later = number; later <= number + PAGES_OF_DRIFT; later++)
      if ((await this.page(later)).rows.some(({ commit }) => commit.graph_commit_id === id)) return later;
    return number;
  }

  private async step(): Promise<void> {
    const commit = this.newest();
    const id = commit.graph_commit_id;
    const [parent, merged] = await Promise.all([this.older(commit), this.lookUp(commit.merged_parent_commit_id)]);
    this.frontier.delete(id);
    this.placed.add(id);
    const [first, second] = [parent, merged].map((older) => {
      if (older === undefined || this.placed.has(older.graph_commit_id)) return undefined;
      this.frontier.set(older.graph_commit_id, older);
      return older.graph_commit_id;
    });
    const cut = commit.parent_commit_id !== (parent?.graph_commit_id ?? null);
    const lacksParent = cut || parent?.reclaimed === true;
    this.rows.push({
      commit,
      heads: this.heads.get(id) ?? [],
      merged,
      cut,
      lacksParent,
      ...this.lanes.place(id, first, second),
    });
  }

  /** Writers' clocks differ, so a commit waits for those that are known to descend from it, whatever its time. */
  private newest(): CommitInfo {
    const behind = new Set<string>();
    const parentsOf = (commit: CommitInfo | undefined): string[] =>
      [commit?.parent_commit_id, commit?.merged_parent_commit_id].flatMap((id) => id ?? []);
    const waiting = [...this.frontier.values()];
    const ahead = waiting.flatMap(parentsOf);
    for (const id of ahead) {
      if (!behind.has(id)) ahead.push(...parentsOf(this.known.get(id)));
      behind.add(id);
    }
    return waiting
      .filter(({ graph_commit_id }) => !behind.has(graph_commit_id))
      .reduce((best, other) => (other.created_at > best.created_at ? other : best));
  }

  private async older({ graph_commit_id: id, parent_commit_id: parent }: CommitInfo): Promise<CommitInfo | undefined> {
    if (this.below.has(id)) return this.below.get(id);
    const continuation = this.continuations.get(id);
    const listed =
      continuation && (await this.list(continuation.branch, continuation.page_token).catch(unlessUnreadable));
    return listed ?? this.lookUp(parent);
  }

  private async lookUp(id: string | null): Promise<CommitInfo | undefined> {
    if (id === null) return undefined;
    const commit = this.known.get(id) ?? (await this.api.commit(id).catch(unlessUnreadable));
    if (commit !== undefined) this.known.set(id, commit);
    return commit;
  }

  /** Answers the page's first commit. */
  private async list(branch: string, page_token?: string): Promise<CommitInfo | undefined> {
    const { commits, next_page_token } = await this.api.commits({
      branch,
      until: this.until,
      limit: PAGE + 1,
      page_token,
    });
    commits.forEach((commit, at) => {
      const id = commit.graph_commit_id;
      this.known.set(id, commit);
      if (at + 1 < commits.length || next_page_token === undefined) this.below.set(id, commits[at + 1]);
      else this.continuations.set(id, { branch, page_token: next_page_token });
    });
    return commits[0];
  }
}
