/** A sink's error, with the next step for its operator. The step follows from the error's data, never from its words. */
import type { ComponentChildren, VNode } from "preact";
import type { SinkError, SinkStatus } from "../../client/api.js";
import { Time } from "../parts/commit-labels.js";
import { Prose } from "../parts/stored-text.js";

const RESTART = "restart the worker. The sink goes on from its checkpoint.";

export function LastError({ sink }: { sink: SinkStatus }): VNode | null {
  const { state, last_error: error } = sink;
  if (error === null) return null;
  if (state === "stopped")
    return <Trouble tone="bad" title="It stopped here" error={error} step={stepAfter(error, sink)} />;
  if (state === "retrying") {
    const step = "Fix the cause if it does not pass. The worker tries again by itself, and loses nothing.";
    return <Trouble tone="warn" title="The last attempt failed" error={error} step={step} />;
  }
  const title = sink.worker === null ? "An error of an earlier run" : "An earlier error, which has passed";
  return <Trouble tone="muted" title={title} error={error} />;
}

function stepAfter({ code, reason, remedy }: SinkError, { name }: SinkStatus): ComponentChildren {
  if (reason === "webhook_gone")
    return `Make the receiver accept deliveries again, or correct the sink’s url. Then ${RESTART}`;
  if (remedy?.action === "baseline" || reason === "cursor_rejected" || code === "change_feed_gap") {
    return (
      <>
        Send the sink a new snapshot with <code>graphfeed sink snapshot {name} --config &lt;file&gt;</code>. If the
        worker has exited, start it again.
      </>
    );
  }
  switch (remedy?.action) {
    case "set_option":
      return `Set ${remedy.option}: ${remedy.value} in the configuration. Then ${RESTART}`;
    case "upgrade":
      return `Install a newer graphfeed. Then ${RESTART}`;
    case "restore":
      return `Restore the damaged files from a backup. Then ${RESTART}`;
    default:
      return `Fix the cause. Then ${RESTART}`;
  }
}

interface Props {
  readonly tone: "bad" | "warn" | "muted";
  readonly title: string;
  readonly error: SinkError;
  readonly step?: ComponentChildren;
}

export function Trouble({ tone, title, error, step }: Props): VNode {
  return (
    <div class="trouble">
      <p class="facts">
        <strong class={tone}>{title}</strong>
        {error.reason !== undefined && <code>{error.reason}</code>}
        <Time at={error.at} />
      </p>
      <p class="said">
        <Prose text={error.message} />
      </p>
      {step !== undefined && <p class="step">{step}</p>}
    </div>
  );
}
