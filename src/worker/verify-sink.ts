/** Compares a sink's destination with the source at the very commit that the sink has reached, and repairs it. */
import type { Snapshot, TypeDifferences } from "../../feed/block-sink.js";
import { badRequest, GraphfeedError, hasCode } from "../../feed/errors.js";
import { isOwnToken, snapshotTokenOf } from "../../feed/paging/token.js";
import { wholeSnapshot } from "../../feed/paging/whole-snapshot.js";
import { Occupied, type Sink } from "../../feed/sink.js";
import type { Lease } from "../app/leases.js";
import { type Checkpoint, commitOfCheckpoint, readCheckpoint, writeCheckpoint } from "./checkpoint.js";
import type { ConfiguredSink } from "./configured-sink.js";
import { alone } from "./move-sink.js";
import type { Subscription } from "./subscription.js";

export interface Verification {
  /** The two were equal, or the destination has been repaired. */
  readonly ok: boolean;
  readonly commit: string;
  readonly repaired: boolean;
  readonly types: readonly TypeDifferences[];
}

/** There is nothing to compare the destination with. A repair then brings it to the source's head. */
class Unverifiable extends GraphfeedError {
  constructor(reason: string, problem: string) {
    super("conflict", `${problem}. With --repair, the destination is brought to the source's head`, { reason });
  }
}

export async function verifySink(sink: ConfiguredSink, repairs: boolean): Promise<Verification> {
  if (sink.connector.keeps !== "rows")
    throw badRequest(`a ${sink.connector.name} sink cannot be verified; postgres and lancedb sinks can`, {
      reason: "not_verifiable",
    });
  const found = await compare(sink, await sink.subscribe(false)).catch((error: unknown) => {
    if (repairs && lacksPosition(error)) return undefined;
    throw error;
  });
  // Only a repair makes workers step aside, so a destination that is right never holds them up.
  const result = found !== undefined && (found.ok || !repairs) ? found : await repair(sink);
  const { types, ...outcome } = result;
  const total = (count: "rows" | "missing" | "extra" | "different"): number =>
    types.reduce((sum, type) => sum + type[count], 0);
  const totals = {
    rows: total("rows"),
    missing: total("missing"),
    extra: total("extra"),
    different: total("different"),
  };
  await sink.deployment.board.postVerification(sink.name, { ...outcome, at: Date.now() * 1000, ...totals });
  return result;
}

async function compare(sink: ConfiguredSink, subscription: Subscription): Promise<Verification> {
  let commit = "";
  const read = async (stored: string): Promise<Snapshot> => {
    const snapshot = await snapshotAt(subscription, stored);
    commit = snapshot.cause.graph_commit_id;
    return snapshot;
  };
  const types = await sink.using(async (output) => output.compare?.(read)).catch(asUnverifiable);
  if (types === undefined) throw new Unverifiable("no_checkpoint", "nothing has been delivered to the destination yet");
  return { ok: types.every(isEqual), commit, repaired: false, types };
}

async function repair(sink: ConfiguredSink): Promise<Verification> {
  await sink.requireViewInDatabase();
  let result: Verification = { ok: false, commit: "", repaired: false, types: [] };
  await alone(sink, async (lease) => {
    const subscription = await sink.subscribe();
    const attempt = (atHead: boolean): Promise<Checkpoint> =>
      sink.using(async (output) => {
        const { checkpoint, ...done } = await rewrite(output, subscription, lease, atHead).catch(asUnverifiable);
        result = { ok: true, commit: done.commit, repaired: true, types: done.types };
        return checkpoint;
      });
    return attempt(false).catch((error: unknown) => {
      if (!lacksPosition(error)) throw error;
      return attempt(true);
    });
  });
  return result;
}

/** It is a delivery like any other: it fences, writes, and stores the checkpoint. */
async function rewrite(
  output: Sink,
  subscription: Subscription,
  lease: Lease | undefined,
  atHead: boolean,
): Promise<Pick<Verification, "commit" | "types"> & { checkpoint: Checkpoint }> {
  const { feed, scope, positions, onRead } = subscription;
  const stored = await output.open(true);
  const first = atHead ? await positions.first(scope, "snapshot", stored) : undefined;
  const snapshot =
    first?.phase === "snapshot"
      ? await wholeSnapshot(feed, { ...scope, page_token: first.page_token, cursor: first.replaces }, onRead)
      : await snapshotAt(subscription, stored ?? "");
  const types = (await output.blocks?.replace(snapshot)) ?? [];
  const [{ cursor }, commit] = [snapshot, snapshot.cause.graph_commit_id];
  const checkpoint: Checkpoint = { phase: "stream", cursor, ...(positions.namesCommits && { commit }) };
  if ((await lease?.holds()) === false) throw new Occupied("the lease was lost part-way, so repair again");
  await output.deliver([], writeCheckpoint(checkpoint));
  await feed.release?.(cursor);
  return { commit, types, checkpoint };
}

async function snapshotAt(
  { feed, scope, onRead }: Subscription,
  stored: string,
): Promise<Snapshot & { readonly cursor: string }> {
  const checkpoint = readCheckpoint(stored);
  if (checkpoint.phase !== "stream")
    throw new Unverifiable("no_checkpoint", "the sink has not finished its snapshot yet");
  const { cursor } = checkpoint;
  const page_token = isOwnToken(cursor) ? snapshotTokenOf(cursor) : undefined;
  const snapshot = await wholeSnapshot(feed, { ...scope, cursor, page_token }, onRead);
  const [wanted = "", given] = [commitOfCheckpoint(stored), snapshot.cause.graph_commit_id];
  if (given === wanted) return snapshot;
  throw new Unverifiable(
    "checkpoint_unreadable",
    `the source cannot be read at the sink's checkpoint, ${wanted}: its server gives the rows of its head only, which is ${given}. Verify when the sink has caught up`,
  );
}

function asUnverifiable(error: unknown): never {
  if (!(error instanceof GraphfeedError)) throw error;
  const commit = error.details.change_feed_gap?.first_unreadable_commit_id;
  if (commit !== undefined)
    throw new Unverifiable(
      "checkpoint_unreadable",
      `the source cannot be read at the sink's checkpoint, ${commit}, because a cleanup has removed that commit. Verify when the sink has caught up`,
    );
  throw error.rejectsCursor ? new Unverifiable("checkpoint_rejected", error.message) : error;
}

function lacksPosition(error: unknown): boolean {
  return error instanceof Unverifiable || (hasCode(error, "conflict") && error.details.reason === "damaged_checkpoint");
}

function isEqual({ missing, extra, different, examples }: TypeDifferences): boolean {
  return missing + extra + different + examples.length === 0;
}
