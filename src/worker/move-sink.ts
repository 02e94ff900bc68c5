/** Moves a sink's checkpoint by command. Running workers are asked to step aside, and go on from the new position. */
import { randomUUID } from "node:crypto";
import type { Logger } from "pino";
import { pause } from "../../feed/backoff.js";
import { badRequest, hasCode } from "../../feed/errors.js";
import { Occupied } from "../../feed/sink.js";
import type { Lease } from "../app/leases.js";
import { isAtWork } from "../app/notice-board.js";
import { type Checkpoint, readCheckpoint, writeCheckpoint } from "./checkpoint.js";
import type { ConfiguredSink } from "./configured-sink.js";
import { eventCount } from "./deliverer.js";
import { requireFittingCheckpoint } from "./fitting-checkpoint.js";
import { SinkRunner } from "./sink-runner.js";
import type { Subscription } from "./subscription.js";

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

/** Answers the number of rows. If it is interrupted, a worker sends the rest. */
export async function sendSnapshot(sink: ConfiguredSink, log: Logger): Promise<number> {
  let rows = 0;
  await alone(sink, async (lease) => {
    const subscription = await sink.subscribe();
    let checkpoint = await writePosition(sink, subscription, "snapshot");
    const sent = new AbortController();
    await new SinkRunner({
      subscribe: () => Promise.resolve(subscription),
      connect: () => sink.connect(),
      once: true,
      stop: sent.signal,
      pause,
      holdsLease: lease?.holds,
      log,
      onDelivered: (delivery) => {
        checkpoint = delivery.checkpoint;
        rows += eventCount(delivery);
        if (checkpoint.phase !== "snapshot") sent.abort();
      },
      onRetry: () => undefined,
    }).feed();
    if (!sent.signal.aborted)
      throw new Occupied("the lease was lost part-way; a worker will send the rest of the snapshot");
    return checkpoint;
  });
  return rows;
}

function writePosition(sink: ConfiguredSink, subscription: Subscription, start: string): Promise<Checkpoint> {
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
    const checkpoint = chosen ?? readCheckpoint(stored ?? "");
    await connected.deliver([], writeCheckpoint(checkpoint));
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
      throw new Occupied(`a worker keeps the lease of ${name}; stop it first`);
    await board.postReport(name, { state: "idle", checkpoint: writeCheckpoint(await work(lease)) });
  } finally {
    clearInterval(renewal);
    await lease?.release();
    await ask(0).catch(() => undefined);
  }
}
