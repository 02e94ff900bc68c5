/** Servers of the first release, and Omnigraph, send no `reason` or `remedy`. Only here are they told from a message's words. */
import type { ErrorCode, ErrorDetails, Remedy } from "../../feed/errors.js";

const BASELINE: Remedy = { action: "baseline" };

export function detailsOfOlderServer(code: ErrorCode, message: string, sent: ErrorDetails): ErrorDetails {
  const setting = (option: string, value: string): Remedy => ({ action: "set_option", option, value });
  if (sent.change_feed_gap !== undefined) return { reason: "gap", remedy: BASELINE };
  if (sent.change_diff_refusal?.reason === "schema_boundary") {
    const remedy = message.includes("schema_changes=emit") ? setting("schema_changes", "emit") : BASELINE;
    return { reason: "schema_boundary", remedy };
  }
  if (sent.duplicate_key !== undefined) return { reason: "duplicate_key", remedy: setting("on_duplicate_key", "last") };
  if (sent.null_key !== undefined) return { reason: "null_key", remedy: BASELINE };
  if (code === "bad_request" && message.startsWith("change cursor rejected: "))
    return message.includes("first-parent chain")
      ? { reason: "not_on_branch" }
      : { reason: "cursor_rejected", remedy: BASELINE };
  if (message.endsWith("so save it as UTF-8")) return { reason: "not_utf8" };
  const name = /^there is no branch (?:or commit )?"([^"\\]*)"/.exec(message)?.[1];
  return code === "not_found" && name !== undefined ? { reason: "no_such_branch", missing_branch: { name } } : {};
}
