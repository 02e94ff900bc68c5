/** Checkpoints against a source that is opened on its storage. */
import { decodeTime } from "ulid";
import { GraphfeedError } from "../../feed/errors.js";
import { commitAt, retainedDepths } from "../../feed/lineage/chain.js";
import type { FeedScope } from "../../feed/paging/poll.js";
import { cursorAt, holdCommit, namedCommit, startPosition, tokenCommit } from "../../feed/paging/position.js";
import { snapshotAt } from "../../feed/paging/snapshot.js";
import { readToken, type Token, tokenPoints } from "../../feed/paging/token.js";
import type { Commit, Head, Source } from "../../feed/source.js";
import { Filter } from "../../feed/view/filter.js";
import { MAIN } from "../../feed/wire.js";
import { newId } from "../graph/store/new-id.js";
import { type Checkpoint, readCheckpoint } from "./checkpoint.js";
import { type BranchHead, type Lag, type Positions, requireKnownTypes, secondsSince } from "./subscription.js";

export class SourcePositions implements Positions {
  readonly namesCommits = false;

  constructor(private readonly source: Source) {}

  async first(scope: FeedScope, start: string, former?: string): Promise<Checkpoint> {
    const { source } = this;
    const head = await source.head(scope.branch ?? MAIN);
    const filter = new Filter(scope);
    const position = await startPosition(
      source,
      head,
      filter,
      start === "snapshot" ? "now" : start,
      tokenIn(former, head, filter),
    );
    if (former === undefined || (position.aliases ?? []).length === 0)
      requireKnownTypes(
        scope,
        [position.commit, head.commit].flatMap(({ pins }) => pins.map((pin) => pin.type)),
      );
    await holdCommit(source, position.commit);
    if (start !== "snapshot") return { phase: "stream", cursor: cursorAt(head, filter, position) };
    return { phase: "snapshot", snapshot: newId(), page_token: snapshotAt(head, filter, position), counts: [] };
  }

  async requireResumable(scope: FeedScope, checkpoint: Checkpoint): Promise<void> {
    const head = await this.source.head(scope.branch ?? MAIN);
    const token = tokenOf(checkpoint, head, new Filter(scope));
    if (token !== undefined) await tokenCommit(this.source, head.commit, token.at);
  }

  readsAnyCommit(): Promise<boolean> {
    return Promise.resolve(true);
  }

  async head(branch: string): Promise<BranchHead> {
    const { commit } = await this.source.head(branch);
    return { commitId: commit.id, lagOf: (checkpoint) => lagOf(this.source, commit, checkpoint) };
  }

  async canStartAfter(branch: string, commitId: string): Promise<boolean> {
    const { gone, reclaimed } = await namedCommit(this.source, await this.source.head(branch), commitId);
    return gone !== true && reclaimed !== true;
  }

  async startSince(branch: string, mainCommitId: string): Promise<string> {
    const { source } = this;
    const main = await source.commit(mainCommitId, MAIN);
    const shared = main && (await lastShared(source, main, (await source.head(branch)).commit));
    return shared === undefined ? "beginning" : `after:${shared.id}`;
  }
}

/** Undefined unless the checkpoint is of this branch and filter. */
function tokenIn(stored: string | undefined, head: Head, filter: Filter): Token | undefined {
  try {
    return tokenOf(readCheckpoint(stored ?? ""), head, filter);
  } catch (error) {
    if (error instanceof GraphfeedError) return undefined;
    throw error;
  }
}

function tokenOf(checkpoint: Checkpoint, head: Head, filter: Filter): Token | undefined {
  if (checkpoint.phase === "stream") return readToken(checkpoint.cursor, "cursor", { head, filter });
  if (checkpoint.page_token === undefined) return undefined;
  return readToken(checkpoint.page_token, checkpoint.phase === "commit" ? "feed" : "snapshot", { head, filter });
}

async function lagOf(source: Source, tip: Commit, checkpoint: Checkpoint): Promise<Lag | undefined> {
  if (checkpoint.phase === "snapshot") {
    const at = checkpoint.page_token === undefined ? undefined : tokenPoints(checkpoint.page_token).at;
    const commits = Math.max(0, tip.depth - (at ?? tip).depth) + 1;
    return { commitId: at?.id, commits, seconds: secondsSince(decodeTime(checkpoint.snapshot)) };
  }
  const { at, from } = tokenPoints(checkpoint.phase === "stream" ? checkpoint.cursor : checkpoint.page_token);
  if (at.depth > tip.depth) return undefined;
  const done = checkpoint.phase === "stream" ? at : (from ?? (await commitAt(source, tip, at.depth - 1)));
  const lag = { commitId: done.id, commits: tip.depth - done.depth, seconds: 0 };
  if (lag.commits === 0) return lag;
  for await (const depth of retainedDepths(source, tip, done.depth + 1, 1)) {
    const commit = await commitAt(source, tip, depth);
    if (commit.gone) continue;
    // No sink could have delivered a proposal before it was published.
    return { ...lag, seconds: secondsSince(((await source.publishedAt?.(commit)) ?? commit.time) / 1000) };
  }
  return lag;
}

/** The newest commit on both first-parent chains. Undefined when they share only their origin. */
async function lastShared(source: Source, one: Commit, other: Commit): Promise<Commit | undefined> {
  let shared: Commit | undefined;
  for (let [low, high] = [1, Math.min(one.depth, other.depth)]; low <= high;) {
    const depth = Math.floor((low + high) / 2);
    const commit = await commitAt(source, other, depth);
    if (commit.id === (await commitAt(source, one, depth)).id) [shared, low] = [commit, depth + 1];
    else high = depth - 1;
  }
  return shared;
}
