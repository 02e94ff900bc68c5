/** The end of a branch's feed. Of a large commit it reads one page and steps over the rest, so no commit holds it up. */
import type { SchemaStep } from "../../../feed/changes/schema-steps.js";
import type { FeedScope, PollRequest } from "../../../feed/paging/poll.js";
import { pollOnce, WAIT_SECONDS } from "../../../feed/subscription.js";
import type { Cause, FeedPage } from "../../../feed/wire.js";
import type { GraphApi } from "../../client/api.js";
import { type Change, IMAGES, readChange } from "../changes/change.js";
import { tableVersion } from "../parts/commit-labels.js";

export const RECENT_COMMITS = 20;
const PAGE = 100;
const CHANGES_OF_A_COMMIT = 20;
export const KEPT_ROWS = 300;

export interface Entry {
  readonly cause: Cause;
  readonly steps: readonly SchemaStep[];
  readonly changes: readonly Change[];
  /** The commit has changes beyond these. */
  readonly more: boolean;
}

export class Tail {
  private position: Pick<PollRequest, "start" | "cursor"> | undefined;

  constructor(
    private readonly api: GraphApi,
    private readonly scope: FeedScope,
  ) {}

  skipToHead(): void {
    this.position = { start: "now" };
  }

  /** The next commits, oldest first. Once the signal has come, the position stays where it was. */
  async next(waits: boolean, signal: AbortSignal): Promise<{ entries: Entry[]; caughtUp: boolean }> {
    const position = this.position ?? (await this.recentPast());
    const request = { ...this.scope, ...IMAGES, ...position, limit: PAGE, cursors: true };
    const page = await pollOnce<FeedPage>(this.api, { ...request, wait: waits ? WAIT_SECONDS : 0 }, signal);
    signal.throwIfAborted();
    // A block that only had the rest of a page gets the next one to itself.
    const blocks = page.cursor === undefined && page.blocks.length > 1 ? page.blocks.slice(0, -1) : page.blocks;
    const last = blocks.at(-1);
    const cursor = page.cursor ?? last?.cursor;
    this.position = cursor === undefined && last ? { start: `after:${last.cause.graph_commit_id}` } : { cursor };
    const entries = blocks.map(({ cause, schema = [], changes, cursor: end }) => ({
      cause,
      steps: schema,
      changes: changes.slice(0, CHANGES_OF_A_COMMIT).map(readChange),
      more: end === undefined || changes.length > CHANGES_OF_A_COMMIT,
    }));
    return { entries, caughtUp: page.caught_up === true };
  }

  /** As far back as the recent commits follow each other without a hole. */
  private async recentPast(): Promise<{ start: string }> {
    const { commits, head_commit_id } = await this.api.commits({
      branch: this.scope.branch,
      limit: RECENT_COMMITS + 1,
    });
    const oldest = commits.find(({ parent_commit_id }, at) => parent_commit_id !== commits[at + 1]?.graph_commit_id);
    const id = oldest?.graph_commit_id ?? head_commit_id;
    // A table's first version has rows of its own.
    return { start: oldest?.parent_commit_id === null && tableVersion(id) !== undefined ? "beginning" : `after:${id}` };
  }
}

/** Newest first, and no more than the screen keeps. */
export function withNewer(kept: readonly Entry[], arrived: readonly Entry[]): Entry[] {
  let rows = 0;
  return [...arrived.toReversed(), ...kept].filter(({ changes }) => (rows += 1 + changes.length) <= KEPT_ROWS);
}
