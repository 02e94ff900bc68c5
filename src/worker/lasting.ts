import { GraphfeedError } from "../../feed/errors.js";

/** Whether trying again is known not to help. Only such a failure stops a sink, and any other is retried. */
export function isLasting(error: unknown): boolean {
  if (!(error instanceof GraphfeedError)) return false;
  if (error.code === "internal") return error.details.reason !== undefined;
  return error.code !== "service_unavailable" && error.code !== "outcome_unknown";
}
