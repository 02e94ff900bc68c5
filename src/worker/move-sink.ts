/** Moves a sink's checkpoint by command. Running workers are asked to step aside, and go on from the new position. */
import { randomUUID } from "node:crypto";
import type { Logger } from "pino";
import { pause } from "../../feed/backoff.js";
import { badRequest, hasCode, quote } from "../../feed/errors.js";
import { Occupied } from "../../feed/sink.js";
import { Filter } from "../../feed/view/filter.js";
import type { Lease } from "../app/leases.js";
import { isAtWork } from "../app/notice-board.js";
import { type Checkpoint, readCheckpoint, writeCheckpoint } from "./checkpoint.js";
import type { ConfiguredSink } from "./configured-sink.js";
import { eventCount, type Outlet } from "./deliverer.js";
import { requireFittingCheckpoint } from "./fitting-checkpoint.js";
import { snapshotAtCursor, type SnapshotScope, withFilterTypes } from "./partial-snapshots.js";
import { SinkRunner } from "./sink-runner.js";
import { requireKnownTypes, type Subscription } from "./subscription.js";

/** The request is renewed, so that one from a command that was killed soon lapses. */
const PAUSE_MS = 15_000;
const RENEW_MS = 3000;
const PATIENCE_MS = 30_000;

/** `start` is what a sink's configuration takes, or `checkpoint` to keep the position and accept the output as it is. */
export async function resetSink(sink: ConfiguredSink, start: string): Promise<void> {
  if (sink.connector.keeps === "rows" && start !== "snapshot" && start !== "checkpoint")
    throw badRequest("a mirror's rows must match its checkpoint, so it can be reset only with --start snapshot");
  await alone(sink, async () => writePosition(sink, await sink.subscribe(), start));
}

export interface Sent {
  /** The snapshot's rows, or for a mirror those that differed. */
  rows: number;
  /** If the topics were read back. */
  findings?: Parameters<NonNullable<Outlet["onResynced"]>>[0];
}

/** With `types`, it is of those alone. If it is interrupted, a worker sends the rest. */
export async function sendSnapshot(sink: ConfiguredSink, log: Logger, types?: readonly string[]): Promise<Sent> {
  if (types === undefined)
    return finishSnapshot(sink, log, (subscription) => writePosition(sink, subscription, "snapshot"));
  if (sink.connector.keeps !== undefined)
    throw badRequest(`a ${sink.connector.name} sink takes a snapshot of all of its types at once, so leave out --type`);
  const { positions, scope } = await sink.subscribe(false);
  const [known, filter] = [await sink.types(), new Filter({ type: scope.type })];
  requireKnownTypes({ type: types }, known);
  const asked = new Filter({ type: types });
  const foreign = known.find((type) => asked.takesType(type) && !filter.takesType(type));
  if (foreign !== undefined) throw badRequest(`the sink's filter does not name the type ${quote(foreign.name)}`);
  if (!(await positions.readsAnyCommit(scope.branch)))
    throw badRequest(
      "the source can export only its latest commit, so the sink needs a snapshot of all types. Leave out --type",
    );
  return finishSnapshot(sink, log, (subscription) => writeSnapshotInPlace(sink, subscription, { types }));
}

/** Makes a snapshot of the commit that the sink has reached its position. */
export function writeSnapshotInPlace(
  sink: ConfiguredSink,
  subscription: Subscription,
  scope: SnapshotScope,
): Promise<Checkpoint> {
  return sink.using(async (connected) => {
    const inPlace = async (stored: string | undefined): Promise<Checkpoint> => {
      const reached = stored === undefined ? undefined : readCheckpoint(stored);
      if (reached?.phase !== "stream")
        throw badRequest(
          "the sink has not started, or is partway through a commit or a snapshot. Let a worker deliver first",
          {
            reason: "no_checkpoint",
          },
        );
      await requireFittingCheckpoint(sink.name, subscription, reached);
      return { ...snapshotAtCursor(reached.cursor, scope), commit: reached.commit };
    };
    // Before the fence too, so that a refusal changes nothing.
    await inPlace(await connected.peek());
    const checkpoint = await inPlace(await connected.open());
    await connected.deliver([], writeCheckpoint(withFilterTypes(subscription, checkpoint)));
    return checkpoint;
  });
}

/** `begin` stores a snapshot's checkpoint, and this delivers until the sink is past that. */
export async function finishSnapshot(
  sink: ConfiguredSink,
  log: Logger,
  begin: (subscription: Subscription) => Promise<Checkpoint>,
): Promise<Sent> {
  const result: Sent = { rows: 0 };
  await alone(sink, async (lease) => {
    const subscription = await sink.subscribe();
    let checkpoint = await begin(subscription);
    const sent = new AbortController();
    await new SinkRunner({
      subscribe: () => Promise.resolve(subscription),
      connect: () => sink.connect(),
      once: true,
      stop: sent.signal,
      pause,
      holdsLease: lease?.holds,
      log,
      onResynced: (findings) => (result.findings = findings),
      onDelivered: (delivery) => {
        if (checkpoint.phase !== "snapshot" || checkpoint.resync !== "gone") result.rows += eventCount(delivery);
        checkpoint = delivery.checkpoint;
        if (checkpoint.phase !== "snapshot") sent.abort();
      },
      onRetry: () => undefined,
    }).feed();
    if (!sent.signal.aborted)
      throw new Occupied("the lease was lost part-way; a worker will send the rest of the snapshot");
    return checkpoint;
  });
  return result;
}

/** `scope` is for the start `snapshot`. */
export function writePosition(
  sink: ConfiguredSink,
  subscription: Subscription,
  start: string,
  scope?: SnapshotScope,
): Promise<Checkpoint> {
  return sink.using(async (connected) => {
    // Before the fence, so that a mistyped commit changes nothing.
    const former = await connected.peek().catch((error: unknown) => {
      if (!hasCode(error, "conflict")) throw error;
      return undefined;
    });
    await sink.requireViewInDatabase();
    if (start === "checkpoint" && former !== undefined)
      await requireFittingCheckpoint(sink.name, subscription, readCheckpoint(former));
    if (start === "snapshot") await subscription.positions.requireSnapshot?.(subscription.scope);
    const chosen =
      start === "checkpoint" ? undefined : await subscription.positions.first(subscription.scope, start, former);
    const stored = await connected.open(true);
    if (chosen === undefined && stored === undefined)
      throw badRequest("the sink has no checkpoint to keep; choose another --start", { reason: "lost_checkpoint" });
    const checkpoint = { ...(chosen ?? readCheckpoint(stored ?? "")), ...scope };
    await connected.deliver([], writeCheckpoint(withFilterTypes(subscription, checkpoint)));
    return checkpoint;
  });
}

/** A worker that does not step aside in time is shut out by the sink's fence, like any other. */
export async function alone(
  sink: ConfiguredSink,
  work: (lease: Lease | undefined) => Promise<Checkpoint>,
): Promise<void> {
  const { name, leases } = sink;
  const { board } = sink.deployment;
  const id = randomUUID();
  let asked = board.postPause(name, { id, until: Date.now() + PAUSE_MS });
  const ask = (until: number): Promise<void> =>
    (asked = asked.catch(() => undefined).then(() => board.postPause(name, { id, until })));
  await asked;
  const renewal = setInterval(() => void ask(Date.now() + PAUSE_MS).catch(() => undefined), RENEW_MS);
  let lease: Lease | undefined;
  try {
    const deadline = performance.now() + PATIENCE_MS + (leases?.milliseconds ?? 0);
    const isFree = async (): Promise<boolean> =>
      leases === undefined
        ? !isAtWork(await board.report(name))
        : (lease = await leases.take(name, false)) !== undefined;
    while (!(await isFree()) && performance.now() < deadline) await pause(100);
    if (leases !== undefined && lease === undefined)
      throw new Occupied(`a worker still holds the lease of ${name}; stop that worker first`);
    await board.postReport(name, { state: "idle", checkpoint: writeCheckpoint(await work(lease)) });
  } finally {
    clearInterval(renewal);
    await lease?.release();
    await ask(0).catch(() => undefined);
  }
}
