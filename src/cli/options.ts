/** Options that several commands share. */
import { Argument, type Command, InvalidArgumentError, Option } from "commander";
import {
  type ChangesRequest,
  filterOptions,
  type FilterRequest,
  viewOptions,
  type ViewRequest,
} from "../../feed/view/filter.js";
import { TOPICS } from "./help.js";
import { globalsOf } from "./target.js";

/** The formats that are written as a file for each type. */
export const FILE_FORMATS = ["arrow", "parquet"] as const;

export type Format = "text" | "json" | "ndjson" | FileOutput["format"];

export interface FileOutput {
  readonly format: (typeof FILE_FORMATS)[number];
  readonly folder: string;
}

const FORMAT_HELP: Record<Format, string> = {
  text: "text is for people, and is the default",
  json: "json is one document",
  ndjson: "ndjson is one change on each line",
  arrow: "arrow writes Arrow files to --out",
  parquet: "parquet writes Parquet files there",
};

class RepeatableOption extends Option {}

export function isRepeatable(option: Option): boolean {
  return option instanceof RepeatableOption;
}

export function repeatable(flags: string, description: string, allowed?: readonly string[]): Option {
  return new RepeatableOption(flags, `${description}; may be repeated`).argParser(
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
  const [vectors, int64] = [
    new Option("--vectors <form>", "write each vector in full (the default), or only its SHA-256 digest"),
    new Option("--int64 <form>", "write 64-bit integers as JSON numbers (the default), or as strings"),
  ];
  return command
    .optionsGroup(TOPICS.filters)
    .addOption(repeatable("--id <id>", "only the row with this id, which for a table is the value of its key"))
    .addOption(
      repeatable(
        "--where <condition>",
        "only the rows that match, such as 'age >= 18', or in a graph 'Person: age >= 18'",
      ),
    )
    .addOption(repeatable("--include <column>", "only this column and the key; in a graph, write Type.property"))
    .addOption(
      repeatable(
        "--exclude <column>",
        "leave out this column; in a graph, write Type.property, or *.property for all types",
      ),
    )
    .optionsGroup(TOPICS.output)
    .addOption(vectors.choices(["full", "digest"]))
    .addOption(int64.choices(["number", "string"]));
}

export function withFilters(command: Command): Command {
  return withViewOptions(command)
    .optionsGroup(TOPICS.filters)
    .addOption(
      repeatable("--op <op>", "only the changes of one kind: insert, update or delete", ["insert", "update", "delete"]),
    )
    .addOption(typeOption())
    .addOption(repeatable("--kind <kind>", "in a graph, only the types of one kind: node or edge", ["node", "edge"]));
}

export function typeOption(): Option {
  return repeatable("--type <name>", "only this table, or this type of a graph").helpGroup(TOPICS.filters);
}

export function withChangeOptions(command: Command): Command {
  const schemaChanges = new Option(
    "--schema-changes <policy>",
    "when columns change: emit the change and continue (a table's default), or refuse with an error (a graph's default)",
  );
  return withFilters(command)
    .optionsGroup(TOPICS.output)
    .option("--changed", "also list the columns that each update changed")
    .addOption(schemaChanges.choices(["refuse", "emit"]));
}

export function withPaging(command: Command): Command {
  return command
    .optionsGroup(TOPICS.output)
    .addOption(pageSizeOption())
    .option("--page-token <token>", "print only the page that this token names");
}

export function pageSizeOption(): Option {
  return limitOption("how many changes to read at a time; all of them are still printed");
}

export function withDiffOptions(command: Command, formats: readonly Format[] = ["text", "json"]): Command {
  return withPaging(withChangeOptions(command))
    .option("--summary", "print only the number of changes; with --changed, also for each column")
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
  return new Option("--branch <name>", "the branch to use (default: main)");
}

export function uriOption(): Option {
  return new Option("--uri <path>", "another name for --store").helpGroup(TOPICS.graph);
}

export function pathArgument(): Argument {
  return new Argument("[path]", "the folder or s3:// address of a graph, in place of --store");
}

export function limitOption(description: string): Option {
  return new Option("--limit <n>", description).argParser((value: string) => {
    if (!/^\d{1,15}$/.test(value)) throw new InvalidArgumentError("It must be a whole number.");
    return Number(value);
  });
}

export function formatOption(formats: readonly Format[] = ["text", "json", "ndjson"]): Option {
  const description = formats.map((format) => FORMAT_HELP[format]).join("; ");
  return new Option("--format <format>", description).choices(formats);
}

/** `--format json` and `--json` are the same, down to how errors are printed. */
export function formatOf(command: Command): Format {
  const { format } = command.opts<{ format?: Format }>();
  if (format === "json") (command.parent?.parent ?? command.parent)?.setOptionValue("json", true);
  return format ?? (globalsOf(command).json === true ? "json" : "text");
}

export function folderOption(more = ""): Option {
  return new Option("--out <folder>", `the folder for the files of --format arrow or parquet${more}`);
}

export function changesFolderOption(): Option {
  return folderOption(", or - to print Arrow streams on standard output");
}

export function printsStreams({ format, out }: { readonly format?: string; readonly out?: string }): boolean {
  return format === "arrow" && out === "-";
}

export function recordFormatOption(): Option {
  const description = "JSON lines (the default), or one Arrow or Parquet file for a table or for each type of a graph";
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
      `error: --format ${format ?? "arrow"} and --out must be used together; to save a format other than arrow or parquet, redirect the output with >`,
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
