/** What stands in the place of content: that it is coming, that there is none, or why it cannot be had. */
import type { ComponentChildren, VNode } from "preact";
import { useContext, useLayoutEffect } from "preact/hooks";
import { type ErrorCode, GraphfeedError, hasCode, messageOf } from "../../../feed/errors.js";
import { RemoteError } from "../../client/protocol.js";
import { AskForToken, SessionContext } from "../shell/session.js";
import { Prose } from "./stored-text.js";

export type Words = readonly [title: string, advice?: string];

const WORDS: Partial<Record<ErrorCode, Words>> = {
  service_unavailable: ["The server is not answering", "This page goes on by itself when the server is back."],
  unauthorized: ["This server needs a token"],
  forbidden: ["Your token does not allow this"],
  not_found: ["Not found"],
  bad_request: ["The server refused this request"],
  method_not_allowed: ["This source is read-only"],
  conflict: ["This cannot be done as things stand"],
  change_feed_gap: ["This part of the history is gone", "Cleanup has removed data that it needs."],
  outcome_unknown: ["No answer came, so the outcome is not known", "Reload to see whether it took effect."],
};

function wordsFor(error: unknown): Words {
  if (!(error instanceof GraphfeedError)) return ["The console failed"];
  if (error.rejectsCursor)
    return ["This position no longer fits", "The branch, or the source, may have been made again."];
  if (error instanceof RemoteError && error.status === 503)
    return ["The server cannot answer just now", "This page tries again by itself."];
  if (error.details.change_diff_refusal?.reason === "schema_boundary")
    return ["The schemas at the two ends cannot be compared"];
  return WORDS[error.code] ?? ["The server failed"];
}

interface FailureProps {
  readonly error: unknown;
  /** In place of the usual ones for this kind of error. */
  readonly words?: Words | undefined;
  /** Ways on. */
  readonly children?: ComponentChildren;
}

export function Failure({ error, words, children }: FailureProps): VNode {
  const askForToken = useContext(AskForToken);
  const reload = useContext(SessionContext)?.reload;
  useLayoutEffect(() => {
    if (hasCode(error, "unauthorized")) askForToken(true);
  }, [error]);
  const [title, advice] = words ?? wordsFor(error);
  const passing = hasCode(error, "service_unavailable");
  return (
    <div class={`notice ${passing ? "warn" : "bad"}`} role="alert">
      <strong>{title}</strong>
      {advice !== undefined && <p>{advice}</p>}
      <p class="said">
        <Prose text={messageOf(error)} />
      </p>
      {!passing && (
        <div class="bar">
          {children}
          {hasCode(error, "forbidden") && <button onClick={() => askForToken(false)}>Use another token</button>}
          {reload && <button onClick={reload}>Reload</button>}
        </div>
      )}
    </div>
  );
}

/** A write is never repeated unasked, so the usual words for an outage would be untrue. */
export function WriteFailure({ error }: { error: unknown }): VNode | null {
  if (error === undefined) return null;
  const words: Words = ["The server could not take this now", "Nothing was written. Try again."];
  return <Failure error={error} words={hasCode(error, "service_unavailable") ? words : undefined} />;
}

export function Empty({ title, children }: { title: string; children?: ComponentChildren }): VNode {
  return (
    <div class="empty">
      <strong>{title}</strong>
      <p>{children}</p>
    </div>
  );
}

export function Waiting({ children }: { children: ComponentChildren }): VNode {
  return (
    <p class="waiting" role="status">
      {children}
    </p>
  );
}
