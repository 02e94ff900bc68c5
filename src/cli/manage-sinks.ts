/** The `sink` commands. */
import { Deployment } from "../app/deployment.js";
import type { SinkError, SinkStatus, SinkVerification } from "../client/api.js";
import { readConfig } from "../config/read-config.js";
import { processTelemetry } from "../process/telemetry.js";
import { deliveringSinks } from "../worker/database-sinks.js";
import { resetSink, sendSnapshot } from "../worker/move-sink.js";
import { sinkStatus } from "../worker/sink-status.js";
import { requireKnownTypes } from "../worker/subscription.js";
import { timeText } from "./change-text.js";
import { print, printable, printJson } from "./output.js";

export function showStatus(path: string, name: string | undefined, json: boolean): Promise<void> {
  return withDeployment(path, async (deployment) => {
    const sinks = await deliveringSinks(deployment, name, true);
    await printStatuses(await Promise.all(sinks.map((sink) => sinkStatus(sink, false))), name, json);
  });
}

export function reset(path: string, name: string, start: string, json: boolean): Promise<void> {
  return withDeployment(path, async (deployment) => {
    const statuses: SinkStatus[] = [];
    for (const sink of await deliveringSinks(deployment, name)) {
      await resetSink(sink, start);
      statuses.push(await sinkStatus(sink, false));
    }
    await printStatuses(statuses, name, json);
  });
}

export function snapshot(path: string, name: string, types: string[] | undefined, json: boolean): Promise<void> {
  return withDeployment(path, async (deployment) => {
    const { log } = processTelemetry();
    const statuses: (SinkStatus & { rows: number; deleted: number | undefined })[] = [];
    const all = await deliveringSinks(deployment, name);
    // Of a whole database, a type is a table, which has a sink of its own.
    const tables = all.flatMap(({ table }) => (table === undefined ? [] : { kind: "node" as const, name: table }));
    if (tables.length > 0) requireKnownTypes({ type: types }, tables);
    for (const sink of all.filter(({ table }) => table === undefined || types?.includes(table) !== false)) {
      const { rows, findings } = await sendSnapshot(
        sink,
        log.child({ sink: sink.name }),
        tables.length > 0 ? undefined : types,
      );
      const deleted = findings?.types.reduce((sum, { extra }) => sum + extra, 0);
      statuses.push({ ...(await sinkStatus(sink, false)), rows, deleted });
      const sent = `sent a snapshot of ${rows} rows${deleted ? `, and deletes for ${deleted} that are gone` : ""}`;
      const done = sink.connector.keeps === "rows" ? `wrote the rows that differed: ${rows}` : sent;
      if (!json) await print(`${sink.name === name ? "" : `${sink.name}: `}${done}\n`);
    }
    await printStatuses(statuses, name, json);
  });
}

/** The JSON of one sink that was named is not in a list. */
function printStatuses(statuses: readonly SinkStatus[], name: string | undefined, json: boolean): Promise<void> {
  if (json) return printJson(statuses.find((status) => status.name === name) ?? { sinks: statuses });
  return print(statuses.map(statusText).join("\n") || "the configuration has no sinks\n");
}

export async function withDeployment(path: string, use: (deployment: Deployment) => Promise<void>): Promise<void> {
  const deployment = new Deployment(await readConfig(path));
  try {
    await use(deployment);
  } finally {
    await deployment.close();
  }
}

function statusText(status: SinkStatus): string {
  const { name, source, branch, output, state, worker, phase, commit_id, lag_commits, lag_seconds } = status;
  const isAtStart = commit_id === null && lag_commits !== null;
  const positions = {
    snapshot: `inside a snapshot${commit_id === null ? "" : ` of ${commit_id}`}`,
    stream: isAtStart ? "at the beginning" : `after ${commit_id ?? "a commit that this source does not have"}`,
    commit: isAtStart
      ? "inside the first commit"
      : `inside the commit after ${commit_id ?? "one that this source does not have"}`,
    none: status.status_error === null ? "none yet" : "unknown",
  };
  const trouble = (label: string, error: SinkError | null): string[] =>
    error === null ? [] : [`  ${label}  ${timeText(error.at)}  ${error.message}`];
  const lines = [
    `${name}  ${source}/${branch} → ${output}  ${state}${worker === null ? "" : ` on ${worker}`}`,
    `  writes to   ${status.destination ?? ""}`,
    `  position    ${positions[phase ?? "none"]}`,
    ...(lag_commits === null
      ? []
      : [`  lag         ${lag_commits} commit${lag_commits === 1 ? "" : "s"}, ${Math.round(lag_seconds ?? 0)} s`]),
    ...(status.last_verification === undefined ? [] : [`  verified    ${verificationText(status.last_verification)}`]),
    ...trouble("last error", status.last_error),
    ...trouble("unreadable", status.status_error),
  ];
  return lines.map((line) => `${printable(line)}\n`).join("");
}

function verificationText({ at, commit, ok, repaired, missing, extra, different }: SinkVerification): string {
  const found = `${missing} missing, ${extra} extra, ${different} different`;
  return `${timeText(at)}  at ${commit}: ${repaired ? `repaired ${found}` : ok ? "equal to the source" : found}`;
}
