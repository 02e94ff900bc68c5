/** A sink as any process sees it. Nothing here writes, or shuts a worker out. */
import { isAtWork } from "../app/notice-board.js";
import type { SinkStatus } from "../client/api.js";
import { readCheckpoint } from "./checkpoint.js";
import type { ConfiguredSink } from "./configured-sink.js";
import { sinkError } from "./sink-supervisor.js";

/** The position is the output's own. With `trustsWorker`, a running worker's report will do, which spares a connection. */
export async function sinkStatus(sink: ConfiguredSink, trustsWorker: boolean): Promise<SinkStatus> {
  const { name, branch, connector, config } = sink;
  let trouble: unknown;
  const noting = (error: unknown): undefined => void (trouble ??= error);
  const report = await sink.deployment.board.report(name).catch(noting);
  const worker = isAtWork(report) ? `${report.host}:${report.pid}` : null;
  const reported = report?.checkpoint;
  const stored =
    trustsWorker && worker !== null && reported !== undefined
      ? reported
      : await sink
          .using((connected) => connected.peek())
          .catch((error: unknown) => {
            noting(error);
            return reported;
          });
  const measured = await measure(sink, stored).catch(noting);
  const last_verification = await sink.deployment.board.verification(name).catch(noting);
  const resting = report?.state === "stopped" ? "stopped" : "idle";
  return {
    name,
    source: config.source,
    branch,
    output: connector.name,
    destination: sink.output.destination,
    state: worker === null || report === undefined ? resting : report.state,
    worker,
    ...{ phase: null, commit_id: null, head_commit_id: null, lag_commits: null, lag_seconds: null, ...measured },
    last_error: report?.last_error ?? null,
    status_error: trouble === undefined ? null : sinkError(trouble, sink),
    ...(last_verification && { last_verification }),
  };
}

/** The lag of the position that a worker last reported, whether or not that worker still runs. */
export async function reportedLag(sink: ConfiguredSink): Promise<Partial<SinkStatus>> {
  const checkpoint = (await sink.deployment.board.report(sink.name))?.checkpoint;
  return checkpoint === undefined ? {} : measure(sink, checkpoint);
}

async function measure(sink: ConfiguredSink, stored: string | undefined): Promise<Partial<SinkStatus>> {
  const head = await sink.head();
  const checkpoint = stored === undefined ? undefined : readCheckpoint(stored);
  const lag = checkpoint && (await head.lagOf(checkpoint));
  return {
    phase: checkpoint?.phase ?? null,
    commit_id: lag?.commitId ?? null,
    head_commit_id: head.commitId,
    lag_commits: lag?.commits ?? null,
    lag_seconds: lag?.seconds ?? null,
  };
}
