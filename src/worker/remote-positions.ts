/** Checkpoints against a source behind another server. They hold that server's cursor, and name their commit beside it. */
import { decodeTime } from "ulid";
import { hasCode } from "../../feed/errors.js";
import { item } from "../../feed/item.js";
import { isTimePoint } from "../../feed/lineage/time-point.js";
import type { FeedScope } from "../../feed/paging/poll.js";
import { unknownStart } from "../../feed/paging/position.js";
import { isOwnToken, tokenPoints } from "../../feed/paging/token.js";
import { membersOf } from "../../feed/values/json-reader.js";
import { type CommitInfo, MAIN } from "../../feed/wire.js";
import { newId } from "../graph/store/new-id.js";
import { BEGINNING } from "../remote/omnigraph-positions.js";
import { RemoteFeed } from "../remote/remote-feed.js";
import type { History } from "../remote/server-history.js";
import { type Checkpoint, commitOfCheckpoint, writeCheckpoint } from "./checkpoint.js";
import { type BranchHead, type Lag, type Positions, requireKnownTypes, secondsSince } from "./subscription.js";

/** The most commits that are listed to find a sink's own. */
const LISTED = 1000;

export class RemotePositions implements Positions {
  readonly namesCommits = true;

  constructor(private readonly feed: RemoteFeed) {}

  async first(scope: FeedScope, given: string, former?: string): Promise<Checkpoint> {
    const { feed } = this;
    const start = isTimePoint(given) ? await feed.startAt(given, scope.branch) : given;
    if (former === undefined && scope.type !== undefined) requireKnownTypes(scope, await feed.types(scope.branch));
    if (start === "snapshot" || start === "beginning") {
      // It refuses an excluded name that the source lacks. A sink that has run may exclude one that has gone since.
      if (former === undefined) await feed.poll(scope);
      if (start === "beginning") return { phase: "stream", cursor: BEGINNING };
      const { cursor, replaces = cursor } = Object.fromEntries(membersOf(former ?? ""));
      return {
        phase: "snapshot",
        snapshot: newId(),
        counts: [],
        replaces: typeof replaces === "string" ? replaces : undefined,
      };
    }
    if (start !== "now" && !start.startsWith("after:")) throw unknownStart(start);
    const named = start === "now" ? (await this.head(scope.branch)).commitId : start.slice("after:".length);
    const { cursor = "" } = await feed.poll({ ...scope, start: `after:${named}`, until: named });
    // A table's commit can be named by its version or a tag.
    return { phase: "stream", cursor, commit: isOwnToken(cursor) ? tokenPoints(cursor).at.id : named };
  }

  requireSnapshot(scope: FeedScope): Promise<void> {
    return this.feed.requireSnapshot(scope);
  }

  async requireResumable(scope: FeedScope, checkpoint: Checkpoint): Promise<void> {
    if (checkpoint.phase === "snapshot") return;
    const position =
      checkpoint.phase === "stream" ? { cursor: checkpoint.cursor } : { page_token: checkpoint.page_token };
    await this.feed.poll({ ...scope, ...position, limit: 1 }).catch((error: unknown) => {
      // A gap or a schema change is for the worker to meet.
      if (!hasCode(error, "change_feed_gap") && !hasCode(error, "conflict")) throw error;
    });
  }

  readsAnyCommit(branch: string | undefined): Promise<boolean> {
    return this.feed.readsAnyCommit(branch);
  }

  async head(branch: string | undefined): Promise<BranchHead> {
    // The default is left out, as a server's own clients leave it out.
    const named = branch === MAIN ? undefined : branch;
    const newest = await this.feed.history(named, 1);
    const head = item(newest.commits, 0);
    return { commitId: head.graph_commit_id, lagOf: (checkpoint) => this.lagOf(named, newest, checkpoint) };
  }

  async canStartAfter(branch: string, commitId: string): Promise<boolean> {
    const { commits } = await this.feed.history(branch, LISTED);
    return commits.some(({ graph_commit_id }) => graph_commit_id === commitId);
  }

  startSince(): Promise<string> {
    return Promise.resolve("beginning");
  }

  private async lagOf(branch: string | undefined, newest: History, checkpoint: Checkpoint): Promise<Lag | undefined> {
    // A sink that has read the same source on its storage has the commit only in its cursor.
    const { commit: commitId = commitOfCheckpoint(writeCheckpoint(checkpoint)) } = checkpoint;
    const head = item(newest.commits, 0);
    const isSnapshot = checkpoint.phase === "snapshot";
    const atHead = commitId === undefined ? isSnapshot : commitId === head.graph_commit_id;
    const behind = atHead ? { commits: 0, seconds: 0 } : await this.behind(branch, newest, commitId);
    if (!isSnapshot) return behind && { commitId, ...behind };
    return { commitId, commits: (behind?.commits ?? 0) + 1, seconds: secondsSince(decodeTime(checkpoint.snapshot)) };
  }

  private async behind(
    branch: string | undefined,
    newest: History,
    commitId: string | undefined,
  ): Promise<Omit<Lag, "commitId"> | undefined> {
    const { commits, more } = newest.more ? await this.feed.history(branch, LISTED) : newest;
    const head = item(newest.commits, 0);
    // The commits that were made after `newest` was read do not count.
    const listed = commits.filter((commit) => commit.graph_manifest_version <= head.graph_manifest_version);
    const own = commits.find(({ graph_commit_id }) => graph_commit_id === commitId);
    if (own !== undefined && !listed.includes(own)) return undefined;
    const due = own === undefined ? listed : listed.slice(0, listed.indexOf(own));
    const ageOf = ({ created_at, published_at = created_at }: CommitInfo): number => secondsSince(published_at / 1000);
    if (own !== undefined || !more || commitId === undefined) {
      // A graph's first commit has no changes.
      const counted =
        commitId === undefined && due.at(-1)?.parent_commit_id === null && !/^v\d/.test(head.graph_commit_id)
          ? due.slice(0, -1)
          : due;
      const oldest = counted.at(-1);
      return { commits: counted.length, seconds: oldest === undefined ? 0 : ageOf(oldest) };
    }
    // Further back than one page, the version numbers and the time of the sink's own commit have to do.
    const last = await this.feed.commit(commitId, branch);
    return { commits: head.graph_manifest_version - last.graph_manifest_version, seconds: ageOf(last) };
  }
}
