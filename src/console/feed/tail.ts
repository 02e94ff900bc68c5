/** The end of a branch's feed. It steps over the rest of a large commit, and over one that cannot be read. */
import type { SchemaStep } from "../../../feed/changes/schema-steps.js";
import { GraphfeedError } from "../../../feed/errors.js";
import type { FeedScope, PollRequest } from "../../../feed/paging/poll.js";
import { pollOnce, WAIT_SECONDS } from "../../../feed/subscription.js";
import { type Cause, causeOfInfo, type CommitInfo, type FeedPage } from "../../../feed/wire.js";
import type { GraphApi } from "../../client/api.js";
import { type Change, IMAGES, readChange } from "../changes/change.js";
import { tableVersion } from "../parts/commit-labels.js";

const RECENT_COMMITS = 20;
const PAGE = 100;
const CHANGES_OF_A_COMMIT = 20;
export const KEPT_ROWS = 300;
/** The refusals that concern one commit, and say nothing of the next. */
const OF_ONE_COMMIT = ["gap", "duplicate_key", "null_key", "schema_boundary"];

export interface Entry {
  readonly cause: Cause;
  readonly steps: readonly SchemaStep[];
  readonly changes: readonly Change[];
  /** The commit has changes beyond these. */
  readonly more: boolean;
  /** Why its changes cannot be read. */
  readonly problem?: string;
}

interface Step {
  /** Oldest first. */
  readonly entries: Entry[];
  readonly caughtUp: boolean;
}

export class Tail {
  /** The last commit that it has passed. It is null before a table's first version. */
  at: string | null | undefined;
  /** The branch has commits with changes from before its start. */
  hasEarlier = false;
  /** It has stepped over commits that it could not even list. */
  hasSkipped = false;
  private position: Pick<PollRequest, "start" | "cursor"> | undefined;
  private recent = RECENT_COMMITS;

  /** With `until`, it first catches up only as far as that commit. */
  constructor(
    private readonly api: GraphApi,
    private readonly scope: FeedScope,
    private until?: string,
  ) {}

  skipToHead(): void {
    [this.position, this.until, this.recent] = [undefined, undefined, 0];
  }

  /** Once the signal has come, the position stays where it was. */
  async next(waits: boolean, signal: AbortSignal): Promise<Step> {
    if (this.position === undefined) {
      const commits = await this.listed(this.recent);
      signal.throwIfAborted();
      this.startAmong(commits);
    }
    try {
      return await this.poll(waits, signal);
    } catch (error) {
      if (!(error instanceof GraphfeedError) || !OF_ONE_COMMIT.includes(error.details.reason ?? "")) throw error;
      const commits = await this.listed(RECENT_COMMITS);
      signal.throwIfAborted();
      return { entries: this.stepOver(error, commits), caughtUp: false };
    }
  }

  private async poll(waits: boolean, signal: AbortSignal): Promise<Step> {
    const request = { ...this.scope, ...IMAGES, ...this.position, until: this.until, limit: PAGE, cursors: true };
    const page = await pollOnce<FeedPage>(this.api, { ...request, wait: waits ? WAIT_SECONDS : 0 }, signal);
    signal.throwIfAborted();
    // A block that only had the rest of a page gets the next one to itself.
    const blocks = page.cursor === undefined && page.blocks.length > 1 ? page.blocks.slice(0, -1) : page.blocks;
    const last = blocks.at(-1);
    const cursor = page.cursor ?? last?.cursor;
    if (last !== undefined) this.moveAfter(last.cause.graph_commit_id);
    if (cursor !== undefined) this.position = { cursor };
    if (page.caught_up === true) this.until = undefined;
    const entries = blocks.map(({ cause, schema = [], changes, cursor: end }) => ({
      cause,
      steps: schema,
      changes: changes.slice(0, CHANGES_OF_A_COMMIT).map(readChange),
      more: end === undefined || changes.length > CHANGES_OF_A_COMMIT,
    }));
    return { entries, caughtUp: page.caught_up === true };
  }

  private stepOver(error: GraphfeedError, commits: readonly CommitInfo[]): Entry[] {
    if (commits[0]?.graph_commit_id === this.at) throw error;
    const refused = commits.find(({ parent_commit_id }) => parent_commit_id === this.at);
    if (refused === undefined) {
      this.hasSkipped = true;
      this.startAmong(commits);
      return [];
    }
    this.moveAfter(refused.graph_commit_id);
    return [{ cause: causeOfInfo(refused), steps: [], changes: [], more: false, problem: error.message }];
  }

  /** The newest commits, and the one before them. */
  private async listed(count: number): Promise<readonly CommitInfo[]> {
    return (await this.api.commits({ branch: this.scope.branch, until: this.until, limit: count + 1 })).commits;
  }

  /** As far back as the commits follow each other, and no cleanup has removed their rows. */
  private startAmong(commits: readonly CommitInfo[]): void {
    const oldest = commits.find(({ parent_commit_id }, at) => {
      const older = commits[at + 1];
      return parent_commit_id !== older?.graph_commit_id || older.reclaimed;
    });
    this.hasEarlier = oldest?.parent_commit_id !== null;
    // A table's first version has rows of its own.
    const fromNothing = oldest === undefined || (!this.hasEarlier && tableVersion(oldest.graph_commit_id));
    this.moveAfter(fromNothing ? null : oldest.graph_commit_id);
  }

  private moveAfter(id: string | null): void {
    this.at = id;
    this.position = { start: id === null ? "beginning" : `after:${id}` };
  }
}

/** Newest first, and no more than the screen keeps. `leftOut` counts the commits that have made room. */
export interface Kept {
  readonly entries: readonly Entry[];
  readonly leftOut: number;
}

export function withNewer(kept: Kept, arrived: readonly Entry[]): Kept {
  const all = [...arrived.toReversed(), ...kept.entries];
  let rows = 0;
  const entries = all.filter(({ changes }) => (rows += 1 + changes.length) <= KEPT_ROWS);
  return { entries, leftOut: kept.leftOut + all.length - entries.length };
}
