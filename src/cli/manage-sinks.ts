/** The `sink` commands. */
import { Deployment } from "../app/deployment.js";
import type { SinkError, SinkStatus } from "../client/api.js";
import { readConfig } from "../config/read-config.js";
import { processTelemetry } from "../process/telemetry.js";
import { ConfiguredSink } from "../worker/configured-sink.js";
import { resetSink, sendSnapshot } from "../worker/move-sink.js";
import { sinkStatus } from "../worker/sink-status.js";
import { timeText } from "./change-text.js";
import { print, printable, printJson } from "./output.js";

export function showStatus(path: string, name: string | undefined, json: boolean): Promise<void> {
  return withDeployment(path, async (deployment) => {
    const sinks = name === undefined ? ConfiguredSink.all(deployment) : [new ConfiguredSink(deployment, name)];
    const statuses = await Promise.all(sinks.map((sink) => sinkStatus(sink, false)));
    if (json) await printJson(name === undefined ? { sinks: statuses } : statuses[0]);
    else await print(statuses.map(statusText).join("\n") || "the configuration has no sinks\n");
  });
}

export function reset(path: string, name: string, start: string, json: boolean): Promise<void> {
  return withDeployment(path, async (deployment) => {
    const sink = new ConfiguredSink(deployment, name);
    await resetSink(sink, start);
    const status = await sinkStatus(sink, false);
    await (json ? printJson(status) : print(statusText(status)));
  });
}

export function snapshot(path: string, name: string, json: boolean): Promise<void> {
  return withDeployment(path, async (deployment) => {
    const sink = new ConfiguredSink(deployment, name);
    const rows = await sendSnapshot(sink, processTelemetry().log.child({ sink: name }));
    const status = await sinkStatus(sink, false);
    await (json ? printJson({ ...status, rows }) : print(`sent a snapshot of ${rows} rows\n${statusText(status)}`));
  });
}

export async function withDeployment(path: string, use: (deployment: Deployment) => Promise<void>): Promise<void> {
  const deployment = new Deployment(await readConfig(path));
  try {
    await use(deployment);
  } finally {
    deployment.close();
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
    `  position    ${positions[phase ?? "none"]}`,
    ...(lag_commits === null
      ? []
      : [`  lag         ${lag_commits} commit${lag_commits === 1 ? "" : "s"}, ${Math.round(lag_seconds ?? 0)} s`]),
    ...trouble("last error", status.last_error),
    ...trouble("unreadable", status.status_error),
  ];
  return lines.map((line) => `${printable(line)}\n`).join("");
}
