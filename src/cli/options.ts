/** Options that several commands share. */
import { type Command, InvalidArgumentError, Option } from "commander";
import type { FilterRequest } from "../../feed/changes/filter.js";
import { globalsOf } from "./target.js";

export type Format = "text" | "json" | "ndjson";

export function repeatable(flags: string, description: string, allowed?: readonly string[]): Option {
  return new Option(flags, `${description}; repeatable`).argParser((value: string, earlier: string[] | undefined) => {
    if (allowed?.includes(value) === false)
      throw new InvalidArgumentError(`Allowed choices are ${allowed.join(", ")}.`);
    return [...(earlier ?? []), value];
  });
}

export function withFilters(command: Command): Command {
  return command
    .addOption(repeatable("--kind <kind>", "only node or edge", ["node", "edge"]))
    .addOption(repeatable("--type <name>", "only this type"))
    .addOption(repeatable("--op <op>", "only insert, update or delete", ["insert", "update", "delete"]));
}

export function filtersOf({ kind, type, op }: FilterRequest): FilterRequest {
  return { kind, type, op };
}

export function branchOption(): Option {
  return new Option("--branch <name>", "the branch (default: main)");
}

export function uriOption(): Option {
  return new Option("--uri <path>", "the same as --store");
}

export function limitOption(description: string): Option {
  return new Option("--limit <n>", description).argParser((value: string) => {
    if (!/^\d{1,15}$/.test(value)) throw new InvalidArgumentError("It must be a whole number.");
    return Number(value);
  });
}

export function formatOption(): Option {
  return new Option("--format <format>", "text for a person, one json document, or ndjson events").choices([
    "text",
    "json",
    "ndjson",
  ]);
}

/** `--format json` and `--json` are the same, down to how errors are printed. */
export function formatOf(command: Command): Format {
  const { format } = command.opts<{ format?: Format }>();
  if (format === "json") command.parent?.parent?.setOptionValue("json", true);
  return format ?? (globalsOf(command).json === true ? "json" : "text");
}

/** A blank value is nearly always a shell variable that was not set. */
export function refuseBlankValues(command: Command): void {
  for (const [name, given] of Object.entries(command.optsWithGlobals<Record<string, unknown>>())) {
    if ([given].flat().some((value) => typeof value === "string" && value.trim() === ""))
      command.error(`error: --${name.replace(/[A-Z]/g, "-$&").toLowerCase()} has a blank value`);
  }
}

export function example(...lines: string[]): string {
  return `\nExample:\n${lines.map((line) => `  graphfeed ${line}`).join("\n")}`;
}
