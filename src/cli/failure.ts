import type { CommanderError } from "commander";
import { badRequest, type ErrorCode, GraphfeedError, messageOf } from "../../feed/errors.js";
import { errorBody, RemoteError } from "../client/protocol.js";
import { withSignedZeros } from "../client/signed-zeros.js";
import { ClosedPipe, note, outputHasBegun, print } from "./output.js";
import { opened } from "./target.js";
import { withBranchSuggestion } from "./typos.js";

const USAGE_EXIT = 64;

const EXIT_CODES: Partial<Record<ErrorCode, number>> = {
  outcome_unknown: 2,
  actor_mismatch: 4,
  precondition_failed: 4,
  service_unavailable: 75,
};

/** What ended a batch job, with the command that recovers and an exit code of the job's choosing. */
export class JobFailure extends Error {
  constructor(
    cause: unknown,
    readonly recovery: string | undefined,
    readonly exitCode: number | undefined,
  ) {
    super(messageOf(cause), { cause });
  }
}

/** Commander has printed the help, or its own message, on standard error already. */
export async function reportUsage({ exitCode, code, message }: CommanderError, json: boolean): Promise<number> {
  if (exitCode === 0) return 0;
  const cause = code === "commander.help" ? "name a command; --help lists them" : message.replace(/^error: /, "");
  if (json) await reportFailure(badRequest(cause), json);
  return USAGE_EXIT;
}

/** Prints an error and answers the exit code. */
export async function reportFailure(thrown: unknown, json: boolean): Promise<number> {
  const { cause, recovery, exitCode } =
    thrown instanceof JobFailure ? thrown : new JobFailure(thrown, undefined, undefined);
  if (cause instanceof ClosedPipe) return 0;
  const error =
    cause instanceof GraphfeedError
      ? await withBranchSuggestion(cause, opened.graph)
      : new GraphfeedError("internal", messageOf(cause));
  if (json) {
    const body = withSignedZeros({
      ...errorBody(error),
      ...(error instanceof RemoteError && { http_status: error.status }),
      recover_with: recovery,
    });
    if (outputHasBegun()) note(body);
    else await print(`${body}\n`).catch(() => undefined);
  } else {
    note(`error: ${error.message}${error.cause === undefined ? "" : `\ncause: ${messageOf(error.cause)}`}`);
    if (recovery !== undefined) note(`recover with: ${recovery}`);
  }
  return exitCode ?? EXIT_CODES[error.code] ?? 1;
}
