/** What PostgreSQL's errors mean for a sink. None of them repeats the address that it was given. */
import pg from "pg";
import { GraphfeedError, messageOf } from "../../feed/errors.js";

/** Connections, deadlocks, resources, shutdowns, the system, and a standby. */
const PASSING = /^(08|40|53|57|58|XX|25006)/;
const NO_PASSWORD = /client password must be a|empty password returned/;

export function postgresFailure(error: unknown, place: string): GraphfeedError {
  const server = `PostgreSQL at ${place}`;
  if (NO_PASSWORD.test(messageOf(error)))
    return new GraphfeedError("unauthorized", `${server} wants a password. Put it in the address, or in PGPASSWORD`);
  if (!(error instanceof pg.DatabaseError)) {
    const cause = messageOf(error instanceof AggregateError ? error.errors[0] : error);
    return passing(`${server} is unreachable: ${cause}`);
  }
  const { code = "", message, detail } = error;
  const said = detail === undefined ? message : `${message} (${detail.replaceAll("\n", "; ")})`;
  if (code === "55P03")
    return passing(`another session of ${server} holds a lock that the sink needs`, "destination_locked");
  if (PASSING.test(code)) return passing(`${server} could not continue: ${said}`);
  if (code.startsWith("28")) return new GraphfeedError("unauthorized", `${server} refused the login: ${said}`);
  if (code === "42501")
    return new GraphfeedError("forbidden", `${server} refused: ${said}. Grant that to the sink's role`);
  if (code.startsWith("23")) {
    const advice = "A commit is written in several statements, so make that constraint DEFERRABLE, or drop it";
    return new GraphfeedError("conflict", `${server} refused: ${said}. ${advice}`, { reason: "dependent_object" });
  }
  // The first is for a column that is dropped, and the second for one that gets another type.
  const isDependedOn = code === "2BP01" || (code === "0A000" && detail !== undefined);
  const advice = isDependedOn
    ? ". graphfeed never drops what you have made: drop or change that, and start the sink again"
    : "";
  const details = { reason: isDependedOn ? "dependent_object" : "destination_refused" };
  return new GraphfeedError("conflict", `${server} refused: ${said}${advice}`, details);
}

function passing(message: string, reason = "receiver_unavailable"): GraphfeedError {
  return new GraphfeedError("service_unavailable", message, { reason, remedy: { action: "retry" } });
}
