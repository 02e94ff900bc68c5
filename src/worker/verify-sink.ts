/** Compares a sink's destination with the source at the very commit that the sink has reached, and repairs it. */
import type { Logger } from "pino";
import type { Snapshot, TypeDifferences } from "../../feed/block-sink.js";
import { pause } from "../../feed/backoff.js";
import { badRequest, GraphfeedError, hasCode } from "../../feed/errors.js";
import { MAX_LIMIT } from "../../feed/paging/page-packer.js";
import { wholeSnapshot } from "../../feed/paging/whole-snapshot.js";
import { Occupied, type Sink } from "../../feed/sink.js";
import type { Lease } from "../app/leases.js";
import { type Checkpoint, commitOfCheckpoint, readCheckpoint, writeCheckpoint } from "./checkpoint.js";
import type { ConfiguredSink } from "./configured-sink.js";
import { alone, finishSnapshot, writePosition, writeSnapshotInPlace } from "./move-sink.js";
import { snapshotAtCursor, snapshotOfAddedTypes, snapshotPageOf } from "./partial-snapshots.js";
import { Resync } from "./resync.js";
import type { Subscription } from "./subscription.js";

export interface Verification {
  /** The two were equal, or the destination has been repaired. */
  readonly ok: boolean;
  readonly commit: string;
  readonly repaired: boolean;
  readonly types: readonly TypeDifferences[];
  /** The Kafka topics whose oldest records retention has removed. */
  readonly incomplete?: readonly string[];
}

/** A large commit takes several transactions, and a verification waits this long for one to end. */
const COMMIT_PATIENCE_MS = 10_000;

/** There is nothing to compare the destination with. A repair then brings it to the source's head. */
class Unverifiable extends GraphfeedError {
  constructor(reason: string, problem: string) {
    super("conflict", `${problem}. With --repair, the destination is brought up to the source's latest commit`, {
      reason,
    });
  }
}

export async function verifySink(sink: ConfiguredSink, repairs: boolean, log: Logger): Promise<Verification> {
  const subscription = await sink.subscribe(false);
  const isMirror = sink.connector.keeps === "rows";
  if (!isMirror && subscription.format === undefined) {
    const problem = subscription.encoder?.format
      ? "a sink that filters by op lacks some of its source's changes, so it cannot be verified"
      : `a ${sink.connector.name} sink cannot be verified; kafka, postgres and lancedb sinks can`;
    throw badRequest(problem, { reason: "not_verifiable" });
  }
  const found = await (isMirror ? compare : compareTopics)(sink, subscription).catch((error: unknown) => {
    if (repairs && lacksPosition(error)) return undefined;
    throw error;
  });
  // Only a repair makes workers step aside, so a destination that is right never holds them up.
  const isDone = found !== undefined && (found.ok || !repairs);
  const result = isDone ? found : await (isMirror ? repair(sink) : repairTopics(sink, log, found === undefined));
  const { types, ok, commit, repaired } = result;
  const total = (count: "rows" | "missing" | "extra" | "different"): number =>
    types.reduce((sum, type) => sum + type[count], 0);
  const totals = {
    rows: total("rows"),
    missing: total("missing"),
    extra: total("extra"),
    different: total("different"),
  };
  await sink.deployment.board.postVerification(sink.name, { ok, commit, repaired, at: Date.now() * 1000, ...totals });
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
  return { ok: delivered(types).every(isEqual), commit, repaired: false, types: delivered(types) };
}

async function compareTopics(sink: ConfiguredSink, subscription: Subscription): Promise<Verification> {
  const { encoder, format } = subscription;
  return sink.using(async ({ replay }) => {
    if (!replay || !encoder || !format) throw new TypeError("the sink cannot be read back");
    const refusal = await replay.refusal();
    if (refusal !== undefined) throw new GraphfeedError("forbidden", refusal, { reason: "missing_right" });
    let read = await replay.read();
    for (
      const end = performance.now() + COMMIT_PATIENCE_MS;
      await isMidway(subscription, delivered(read.checkpoint));
    ) {
      if (performance.now() > end)
        throw new GraphfeedError(
          "service_unavailable",
          "the sink is inside a commit, a snapshot or a repair. Verify when a worker has delivered that",
        );
      read = await pause(50).then(() => replay.read());
    }
    const stored = delivered(read.checkpoint);
    const checkpoint = snapshotAtCursor(cursorIn(stored), {});
    const first = await snapshotPageOf(subscription, checkpoint, checkpoint.page_token, MAX_LIMIT).catch(
      asUnverifiable,
    );
    const commit = first.block.cause.graph_commit_id;
    // A repair at the head would pass over commits that the source can still deliver.
    if (commit !== commitOfCheckpoint(stored))
      throw new GraphfeedError("conflict", headOnly(stored, commit), { reason: "checkpoint_unreadable" });
    const resync = new Resync(subscription, { replay, encoder, format }, checkpoint, first);
    const findings = await resync
      .compare(read)
      .catch(asUnverifiable)
      .finally(() => resync.close());
    return { ok: findings.types.every(isEqual), commit, repaired: false, ...findings };
  });
}

/** A repair must not take such a sink to the head, past the commits that it has yet to deliver. */
async function isMidway(subscription: Subscription, stored: string): Promise<boolean> {
  const checkpoint = readCheckpoint(stored);
  return checkpoint.phase !== "stream" || (await snapshotOfAddedTypes(subscription, checkpoint)) !== undefined;
}

async function repairTopics(sink: ConfiguredSink, log: Logger, atHead: boolean): Promise<Verification> {
  const scope = { resync: "instead" } as const;
  const { findings } = await finishSnapshot(sink, log, (subscription) =>
    atHead ? writePosition(sink, subscription, "snapshot", scope) : writeSnapshotInPlace(sink, subscription, scope),
  );
  if (findings === undefined)
    throw new GraphfeedError("conflict", "the topics were not read back, so verify them again");
  // A row that is too large goes to the dead letters once more, and its topic still lacks it.
  const left =
    sink.config.oversized === "dead_letter" ? await compareTopics(sink, await sink.subscribe(false)) : undefined;
  return left?.ok === false ? left : { ok: true, repaired: true, ...findings };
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
  const { replaces: cursor, page_token } = snapshotAtCursor(cursorIn(stored), {});
  const snapshot = await wholeSnapshot(feed, { ...scope, cursor, page_token }, onRead);
  const given = snapshot.cause.graph_commit_id;
  if (given === commitOfCheckpoint(stored)) return snapshot;
  throw new Unverifiable("checkpoint_unreadable", headOnly(stored, given));
}

function delivered<T>(found: T | undefined): T {
  if (found === undefined) throw new Unverifiable("no_checkpoint", "nothing has been delivered to the destination yet");
  return found;
}

function cursorIn(stored: string): string {
  const checkpoint = readCheckpoint(stored);
  if (checkpoint.phase === "stream") return checkpoint.cursor;
  throw new Unverifiable("no_checkpoint", "the sink has not finished its snapshot yet");
}

function headOnly(stored: string, head: string): string {
  return `the source cannot be read at the sink's checkpoint, ${commitOfCheckpoint(stored) ?? ""}: its server can export only its latest commit, which is ${head}. Verify when the sink has caught up`;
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
