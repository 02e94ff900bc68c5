/** `sync`: the worker with one sink, no configuration file, and words for a person in place of a log. */
import type { Command } from "commander";
import { type Logger, pino } from "pino";
import { Registry } from "prom-client";
import { GraphfeedError, messageOf } from "../../feed/errors.js";
import { item } from "../../feed/item.js";
import { TakenOver } from "../../feed/sink.js";
import { membersOf } from "../../feed/values/json-reader.js";
import { Deployment } from "../app/deployment.js";
import { restated } from "../client/protocol.js";
import { connectorsOf } from "../config/config-shape.js";
import { commitOfCheckpoint, writeCheckpoint } from "../worker/checkpoint.js";
import type { ConfiguredSink } from "../worker/configured-sink.js";
import { eventsIn } from "../worker/deliverer.js";
import { Worker } from "../worker/worker.js";
import { note, print, printJson } from "./output.js";
import { ProgressLine } from "./progress.js";
import { stopSignal } from "./stop-signal.js";
import { syncConfig } from "./sync-config.js";
import { globalsOf } from "./target.js";

interface SyncOptions {
  readonly follow?: boolean;
  readonly verify?: boolean;
  readonly repair?: boolean;
  readonly allTables?: boolean;
}

export async function runSync({ follow, verify, repair, allTables }: SyncOptions, command: Command): Promise<void> {
  if (repair === true && verify !== true) command.error("error: --repair needs --verify");
  const { config, name } = syncConfig(command);
  const progress = ProgressLine.of(command);
  const isMirror = connectorsOf(item(Object.values(config.sinks ?? {}), 0))[0]?.connector.keeps === "rows";
  const explain = (error: unknown): string => withAdvice(error, isMirror, allTables === true);
  const log = plainLog(progress, name, follow === true ? explain : undefined);
  const deployment = new Deployment(config, new Registry(), log);
  try {
    if (verify !== true) await deliver(deployment, log, follow === true, progress, globalsOf(command).json === true);
    else await (await import("./verify-sinks.js")).verify(deployment, name, repair === true, command);
  } finally {
    await deployment.close();
  }
}

async function deliver(
  deployment: Deployment,
  log: Logger,
  follows: boolean,
  progress: ProgressLine | undefined,
  json: boolean,
): Promise<void> {
  const counts = { inserted: 0, updated: 0, deleted: 0 };
  const worker = new Worker(deployment, { log, metrics: new Registry() }, follows ? "alone" : "once", {
    read: (count) => progress?.add(count, "rows", "syncing"),
    delivered: (delivery) => {
      const events = eventsIn(delivery);
      counts.inserted += events.insert;
      counts.updated += events.update;
      counts.deleted += events.delete;
    },
  });
  const stop = stopSignal();
  await worker.run(stop).catch((error: unknown) => {
    if (worker.failures.size === 0) throw error;
  });
  progress?.clear();

  const { failures, supervisors } = worker;
  const synced = supervisors.flatMap(({ sink, checkpoint, failure }) =>
    failure === undefined
      ? { name: sink.name, commit: (checkpoint && commitOfCheckpoint(writeCheckpoint(checkpoint))) ?? null }
      : [],
  );
  const isOne = supervisors.length === 1 && supervisors[0]?.sink.table === undefined;
  const [commit = null, interrupted] = [isOne ? synced[0]?.commit : null, stop.aborted && !follows];
  if (synced.length > 0 || failures.size === 0) {
    const reach = isOne ? `to ${commit ?? "no commit yet"}` : `${synced.length} of ${supervisors.length} tables`;
    const counted = Object.entries(counts).map(([what, count]) => `${count.toLocaleString("en")} ${what}`);
    if (json)
      await printJson({ ok: failures.size === 0 && !interrupted, commit, ...counts, ...(!isOne && { sinks: synced }) });
    else await print(`synced ${reach}: ${counted.join(", ")}\n`);
  }
  if (failures.size > 0) throw syncFailure(failures);
  if (interrupted) throw new GraphfeedError("service_unavailable", "the sync was stopped before it had caught up");
}

function syncFailure(failures: ReadonlyMap<ConfiguredSink, unknown>): GraphfeedError {
  const messages = [...failures].map(
    ([sink, error]) =>
      (sink.table === undefined ? "" : `${sink.table}: `) +
      withAdvice(error, sink.connector.keeps === "rows", sink.table !== undefined),
  );
  const [first] = failures.values();
  const message = messages.join("\n");
  return failures.size === 1 && first instanceof GraphfeedError
    ? restated(first, message)
    : new GraphfeedError("conflict", message);
}

/** Errors tell pollers and workers how to go on, and a sync has neither their cursor nor their configuration. */
function withAdvice(error: unknown, isMirror: boolean, isOneOfAll: boolean): string {
  if (!(error instanceof GraphfeedError)) return messageOf(error);
  if (error instanceof TakenOver) return "another sync or a repair of this copy has started, and has taken it over";
  const { reason, remedy } = error.details;
  if (reason === "no_such_key_column" && isOneOfAll)
    return `${error.message}. With --all-tables, --key applies to every table, so sync this one by itself with --table`;
  if (reason !== "damaged_checkpoint" && remedy?.action !== "baseline" && !error.rejectsCursor) return error.message;
  const advice = isMirror
    ? "add --verify --repair once, which makes the copy match this source and these filters"
    : "sync to another folder or topic prefix";
  const cause = error.message.replace(/\. Take a new baseline[^.]*$/, "");
  const naming = error.rejectsCursor
    ? ". If the destination's checkpoint is another sync's, give this one a --name"
    : "";
  return `${cause}. For a sync: ${advice}${naming}`;
}

/** A sink that stops is reported at the end. With `explain`, a table that stops while the others run on is also reported at once. */
function plainLog(progress: ProgressLine | undefined, name: string, explain?: (error: unknown) => string): Logger {
  const write = (line: string): void => {
    const { msg, sink = name, first_run, err, table } = Object.fromEntries(membersOf(line));
    if (first_run === true || (err !== undefined && (sink === name || explain === undefined))) return;
    const about = sink === name || table !== undefined ? "" : `${String(sink).slice(name.length + 1)}: `;
    progress?.clear();
    note(`warning: ${about}${typeof err === "string" ? `left out: ${err}` : String(msg)}`);
  };
  return pino({ level: "warn", serializers: { err: explain ?? messageOf } }, { write });
}
