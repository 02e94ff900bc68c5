import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { SinkState, SinkStatus, SinkVerification } from "../../client/api.js";
import { pause } from "../../../feed/backoff.js";
import { BranchTag, CommitLink, Time } from "../parts/commit-labels.js";
import { counted, duration, figure } from "../parts/figures.js";
import { Empty, Failure, Waiting } from "../parts/notices.js";
import { Name } from "../parts/stored-text.js";
import { useSession } from "../shell/session.js";
import { isOutage, useWhileVisible } from "../shell/use-load.js";
import { LagChart } from "./lag-chart.js";
import { LastError, Trouble } from "./trouble.js";

const REFRESH_MS = 2000;
/** A server that is up may still wait long for a destination or a source. */
const OVERDUE_MS = 8000;

const STATES: Record<SinkState, readonly [tone: string, meaning: string]> = {
  starting: ["info", "A worker is connecting"],
  snapshotting: ["info", "Sending a snapshot"],
  streaming: ["good", "Delivering commits as they land"],
  retrying: ["warn", "The last attempt failed, and the worker is trying again"],
  stopped: ["bad", "An error has stopped it"],
  paused: ["", "A command is moving its checkpoint"],
  standby: ["", "Another worker has it"],
  idle: ["", "No worker is running it"],
};

export function SinksView(): VNode {
  const { api, answering } = useSession();
  const [{ sinks, error, overdue }, setState] = useState<{
    sinks?: readonly SinkStatus[];
    error?: unknown;
    overdue?: true;
  }>({});
  useWhileVisible(error === undefined || isOutage(error), async (signal) => {
    while (!signal.aborted) {
      const timer = setTimeout(() => setState((before) => ({ ...before, overdue: true })), OVERDUE_MS);
      await api.sinks({ lag_history: true }, signal).then(setState, (failure: unknown) => {
        if (!signal.aborted) setState((before) => ({ ...before, error: failure }));
      });
      clearTimeout(timer);
      await pause(REFRESH_MS, signal);
    }
  });
  const isCurrent = answering && error === undefined && overdue !== true;
  return (
    <div class="stack">
      <div class="bar">
        <h1>Sinks</h1>
      </div>
      {error !== undefined && <Failure error={error} />}
      {!sinks && error === undefined && <Waiting>Reading the sinks’ status…</Waiting>}
      {sinks?.length === 0 && (
        <Empty title="No sinks">
          This server’s configuration has none for this graph, or none on a branch that you may read. A sink delivers
          the feed to PostgreSQL, LanceDB, Parquet, Kafka, Redis, a webhook or a file.
        </Empty>
      )}
      <div class="stack">
        {sinks?.map((sink) => (
          <SinkCard key={sink.name} sink={sink} isCurrent={isCurrent} />
        ))}
      </div>
    </div>
  );
}

function lagWords({ lag_commits, lag_seconds }: SinkStatus): string {
  if (lag_commits === null) return "not known";
  return lag_commits === 0 ? "caught up" : `${counted(lag_commits, "commit")}, ${duration(lag_seconds ?? 0)}`;
}

function Verification({ result }: { result: SinkVerification }): VNode {
  const { ok, repaired, rows, missing, extra, different } = result;
  const found = `${figure(missing)} missing, ${figure(extra)} extra, ${figure(different)} different`;
  let outcome = ok ? `${counted(rows, "row")}, equal to the source` : found;
  if (repaired) outcome = `repaired ${found}`;
  return (
    <>
      <span class={ok ? "" : "bad"}>{outcome}</span> at <CommitLink id={result.commit} />, <Time at={result.at} />
    </>
  );
}

function SinkCard({ sink, isCurrent }: { sink: SinkStatus; isCurrent: boolean }): VNode {
  const [tone, meaning] = isCurrent ? STATES[sink.state] : ["warn", `It was last seen ${sink.state}`];
  const samples = sink.lag_history ?? [];
  const where = { snapshot: "in a snapshot of", stream: "after", commit: "in the commit after" };
  return (
    <article class="card sink" aria-label={sink.name} data-row tabIndex={-1}>
      <header class="facts">
        <h2>
          <Name text={sink.name} />
        </h2>
        <span class={`state ${tone}`}>{isCurrent ? sink.state : "not known"}</span>
        <span>{meaning}</span>
        <span class="end">
          <BranchTag name={sink.branch} /> → {sink.output}
        </span>
      </header>
      <div class="panels">
        <dl class="status">
          <dt>Writes to</dt>
          <dd>
            <Name text={sink.destination ?? sink.output} />
          </dd>
          <dt>Lag</dt>
          <dd>{isCurrent ? lagWords(sink) : "not known"}</dd>
          <dt>Position</dt>
          <dd>
            {sink.phase === null || sink.commit_id === null ? (
              "none yet"
            ) : (
              <>
                {where[sink.phase]} <CommitLink id={sink.commit_id} />
              </>
            )}
          </dd>
          <dt>Head</dt>
          <dd>{sink.head_commit_id === null ? "not known" : <CommitLink id={sink.head_commit_id} />}</dd>
          <dt>Worker</dt>
          <dd>{sink.worker === null ? "none" : <Name text={sink.worker} />}</dd>
          <dt>Verified</dt>
          <dd>{sink.last_verification ? <Verification result={sink.last_verification} /> : "never"}</dd>
          {sink.last_error === null && (
            <>
              <dt>Last error</dt>
              <dd>none</dd>
            </>
          )}
        </dl>
        <LagChart title="Commits behind" samples={samples} measure="lag_commits" />
        <LagChart title="Time behind" samples={samples} measure="lag_seconds" />
      </div>
      <LastError sink={sink} />
      {sink.status_error && <Trouble tone="warn" title="The status is incomplete" error={sink.status_error} />}
    </article>
  );
}
