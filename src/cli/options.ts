/** Options that several commands share. */
import { type Command, InvalidArgumentError, Option } from "commander";
import {
  type ChangesRequest,
  filterOptions,
  type FilterRequest,
  viewOptions,
  type ViewRequest,
} from "../../feed/view/filter.js";
import { globalsOf } from "./target.js";

/** The formats that are written as a file for each type. */
export const FILE_FORMATS = ["arrow", "parquet"] as const;

export type Format = "text" | "json" | "ndjson" | FileOutput["format"];

export interface FileOutput {
  readonly format: (typeof FILE_FORMATS)[number];
  readonly folder: string;
}

class RepeatableOption extends Option {}

export function isRepeatable(option: Option): boolean {
  return option instanceof RepeatableOption;
}

export function repeatable(flags: string, description: string, allowed?: readonly string[]): Option {
  return new RepeatableOption(flags, `${description}; repeatable`).argParser(
    (value: string, earlier: string[] | false | undefined) => {
      if (allowed?.includes(value) === false)
        throw new InvalidArgumentError(`Allowed choices are ${allowed.join(", ")}.`);
      // It is false after the flag's --no- form.
      return [...(Array.isArray(earlier) ? earlier : []), value];
    },
  );
}

export interface PagingOptions {
  readonly limit?: number;
  readonly pageToken?: string;
}

export function withViewOptions(command: Command): Command {
  return command
    .addOption(repeatable("--id <id>", "only this entity"))
    .addOption(repeatable("--where <condition>", "only the rows that match, as 'Person: age >= 18'"))
    .addOption(repeatable("--include <Type.property>", "only this property, and the key"))
    .addOption(repeatable("--exclude <Type.property>", "leave this property out, * for any type"))
    .addOption(
      new Option("--vectors <form>", "digest puts a SHA-256 in place of each vector").choices(["full", "digest"]),
    )
    .addOption(new Option("--int64 <form>", "string quotes 64-bit integers").choices(["number", "string"]));
}

export function withFilters(command: Command): Command {
  return withViewOptions(
    command
      .addOption(repeatable("--kind <kind>", "only node or edge", ["node", "edge"]))
      .addOption(repeatable("--type <name>", "only this type"))
      .addOption(repeatable("--op <op>", "only insert, update or delete", ["insert", "update", "delete"])),
  );
}

export function withChangeOptions(command: Command): Command {
  const schemaChanges = new Option("--schema-changes <policy>", "default: refuse for a graph, emit for a table");
  return withFilters(command)
    .option("--changed", "list the properties that each update changed")
    .addOption(schemaChanges.choices(["refuse", "emit"]));
}

export function withPaging(command: Command): Command {
  return command
    .addOption(limitOption("changes in a page; every page is printed"))
    .option("--page-token <token>", "print just this page");
}

export function withDiffOptions(command: Command, formats: readonly Format[] = ["text", "json"]): Command {
  return withPaging(withChangeOptions(command))
    .option("--summary", "count the changes by type, and with --changed by property")
    .addOption(formatOption(formats));
}

export function diffOptionsOf(command: Command): ChangesRequest & { limit?: number; summary?: boolean } {
  const { limit, summary } = command.opts<{ limit?: number; summary?: boolean }>();
  return { ...changeOptionsOf(command), limit, summary };
}

export function viewOptionsOf(command: Command): ViewRequest {
  return viewOptions(command.opts());
}

export function filtersOf(command: Command): FilterRequest {
  return filterOptions(command.opts());
}

export function changeOptionsOf(command: Command): ChangesRequest {
  const { changed, schemaChanges } = command.opts<{ changed?: boolean; schemaChanges?: string }>();
  return { ...filtersOf(command), changed, schema_changes: schemaChanges };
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

export function formatOption(formats: readonly Format[] = ["text", "json", "ndjson"]): Option {
  return new Option("--format <format>", "text is for a person, and json is one document").choices(formats);
}

/** `--format json` and `--json` are the same, down to how errors are printed. */
export function formatOf(command: Command): Format {
  const { format } = command.opts<{ format?: Format }>();
  if (format === "json") (command.parent?.parent ?? command.parent)?.setOptionValue("json", true);
  return format ?? (globalsOf(command).json === true ? "json" : "text");
}

export function folderOption(more = ""): Option {
  return new Option("--out <folder>", `where --format arrow or parquet puts its files${more}`);
}

export function changesFolderOption(): Option {
  return folderOption("; - prints Arrow streams");
}

export function printsStreams({ format, out }: { readonly format?: string; readonly out?: string }): boolean {
  return format === "arrow" && out === "-";
}

export function recordFormatOption(): Option {
  const description = "jsonl (the default), or an Arrow or Parquet file for each type";
  return new Option("--format <format>", description).choices(["jsonl", ...FILE_FORMATS]);
}

export function fileFormatOf(command: Command): FileOutput["format"] | undefined {
  return FILE_FORMATS.find((format) => format === command.opts<{ format?: string }>().format);
}

/** Undefined unless the command is to write Arrow or Parquet files. */
export function fileOutputOf(command: Command): FileOutput | undefined {
  const [format, { out: folder }] = [fileFormatOf(command), command.opts<{ out?: string }>()];
  if ((format === undefined) !== (folder === undefined))
    command.error(
      `error: --format ${format ?? "arrow"} and --out go together; redirect any format but arrow and parquet with >`,
    );
  return format === undefined || folder === undefined ? undefined : { format, folder };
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
