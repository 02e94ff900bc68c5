/** What ended a job, as an exit code and a command that gets it going again. */
import type { Command, Option } from "commander";
import { GraphfeedError, type Remedy } from "../../../feed/errors.js";
import { JobFailure } from "../failure.js";

type Flags = Readonly<Record<string, unknown>>;

const RETRY: Remedy = { action: "retry" };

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

/** By an error's reason, or else its code. */
const DETAILED_EXIT_CODES = new Map([
  ["gap", 3],
  ["cursor_rejected", 5],
  ["not_on_branch", 5],
  ["schema_boundary", 6],
  ["condition_unusable", 6],
  ["duplicate_key", 7],
  ["null_key", 7],
  ["command_failed", 8],
  ["unauthorized", 77],
  ["forbidden", 77],
]);

/** `cursor` is how far the job got. Without `detailed`, the feed's refusals all exit 1. */
export function jobFailure(
  error: unknown,
  command: Command,
  cursor: string | undefined,
  detailed: boolean,
): JobFailure {
  if (!(error instanceof GraphfeedError)) return new JobFailure(error, undefined, undefined);
  const { code, details } = error;
  const { reason = code, remedy = code === "service_unavailable" ? RETRY : undefined } = details;
  const exitCode = DETAILED_EXIT_CODES.get(reason) ?? DETAILED_EXIT_CODES.get(code);
  const tellsApart = detailed || command.getOptionValue("exec") !== undefined;
  return new JobFailure(error, remedy && commandFor(remedy, command, cursor), tellsApart ? exitCode : undefined);
}

/** Undefined where no command carries the remedy out. */
function commandFor(remedy: Remedy, command: Command, cursor: string | undefined): string | undefined {
  const resumes = command.getOptionValue("cursorFile") === undefined && cursor !== undefined;
  const position = resumes ? { start: undefined, cursor } : {};
  switch (remedy.action) {
    case "retry":
      return commandLine(command, command.name(), position);
    case "baseline": {
      const dropped = Object.fromEntries(NOT_FOR_BASELINE.map((name) => [name, undefined]));
      return commandLine(command, "baseline", { ...dropped, out: "baseline.jsonl" });
    }
    case "set_option": {
      const name = settableOption(command, remedy.option)?.attributeName();
      return name && commandLine(command, command.name(), { ...position, [name]: remedy.value });
    }
    default:
      return undefined;
  }
}

/** The program's own options describe the source. Through a server, only its configuration can set those. */
function settableOption(command: Command, name: string): Option | undefined {
  const ofSource = command.optsWithGlobals().server === undefined ? command.parent?.parent?.options : undefined;
  return [...command.options, ...(ofSource ?? [])].find((option) => option.name() === name.replaceAll("_", "-"));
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
