/** What ended a job, as an exit code and a command that gets it going again. */
import type { Command } from "commander";
import { GraphfeedError } from "../../../feed/errors.js";
import { JobFailure } from "../failure.js";
import { CommandFailed } from "./exec-output.js";

type Flags = Readonly<Record<string, unknown>>;

const NOT_FOR_BASELINE = [
  "start",
  "cursor",
  "until",
  "onGap",
  "limit",
  "format",
  "exec",
  "changed",
  "schemaChanges",
  "detailedExitCodes",
];

/** `cursor` is how far the job got. Without `detailed`, the feed's refusals all exit 1. */
export function jobFailure(
  error: unknown,
  command: Command,
  cursor: string | undefined,
  detailed: boolean,
): JobFailure {
  const { cursorFile, exec } = command.opts<{ cursorFile?: string; exec?: string }>();
  const position = cursorFile === undefined && cursor !== undefined ? { start: undefined, cursor } : {};
  const again = (flags: Flags = {}): string => commandLine(command, command.name(), { ...position, ...flags });
  const dropped = Object.fromEntries(NOT_FOR_BASELINE.map((name) => [name, undefined]));
  const baseline = commandLine(command, "baseline", { ...dropped, out: "baseline.jsonl" });
  const failure = (exitCode: number, recovery: string | undefined): JobFailure =>
    new JobFailure(error, recovery, detailed || exec !== undefined ? exitCode : undefined);

  if (error instanceof CommandFailed) return failure(8, again());
  if (!(error instanceof GraphfeedError)) return new JobFailure(error, again(), undefined);
  const { change_feed_gap, change_diff_refusal, duplicate_key, null_key } = error.details;
  if (change_feed_gap !== undefined) return failure(3, baseline);
  // A start that is not on the branch is a typo more often than not, and a baseline is no cure for that.
  if (error.rejectsCursor) return failure(5, error.message.includes("first-parent chain") ? undefined : baseline);
  if (change_diff_refusal !== undefined)
    return failure(6, error.message.includes("schema_changes=emit") ? again({ schemaChanges: "emit" }) : baseline);
  if (duplicate_key !== undefined)
    return failure(7, command.optsWithGlobals().server === undefined ? again({ onDuplicateKey: "last" }) : undefined);
  if (null_key !== undefined) return failure(7, baseline);
  if (error.code === "unauthorized" || error.code === "forbidden") return failure(77, undefined);
  return new JobFailure(
    error,
    error.code === "service_unavailable" || error.code === "internal" ? again() : undefined,
    undefined,
  );
}

function commandLine(command: Command, verb: string, changes: Flags): string {
  const words = Object.entries<unknown>({ ...command.optsWithGlobals(), ...changes }).flatMap(([name, given]) => {
    const flag = `--${name.replace(/[A-Z]/g, "-$&").toLowerCase()}`;
    if (given === undefined || given === true) return given === true ? flag : [];
    // It may hold a password.
    if (name === "exec") return `${flag} "$COMMAND"`;
    const values = [given].flat().map(String);
    const shown = name === "key" ? [values.join(",")] : name === "server" ? values.map(withoutQuery) : values;
    return shown.map((value) => `${flag} ${shellWord(value)}`);
  });
  return `graphfeed changes ${verb} ${words.join(" ")}`;
}

function withoutQuery(url: string): string {
  return url.replace(/[?#].*/s, "");
}

function shellWord(text: string): string {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}
