import { resolve } from "node:path";
import { type Command, Option } from "commander";
import { replaceFile } from "../../../connectors/objects/durable-files.js";
import { fileError } from "../../../connectors/objects/file-error.js";
import { hasCode } from "../../../feed/errors.js";
import type { BaselineRequest } from "../../../feed/paging/baseline.js";
import type { FilterRequest } from "../../../feed/view/filter.js";
import type { Handshake } from "../../../feed/wire.js";
import { readCursorFile, requireWritable, withCursorFile, writeCursorFile } from "../cursor-file.js";
import { runJob } from "../jobs/job.js";
import { removeLeftoversOf } from "../leftovers.js";
import {
  branchOption,
  example,
  FILE_FORMATS,
  fileFormatOf,
  filtersOf,
  changesFolderOption,
  type Format,
  formatOption,
  limitOption,
  recordFormatOption,
  uriOption,
  withChangeOptions,
  withFilters,
} from "../options.js";
import { note, print, printJson } from "../output.js";
import { ProgressLine } from "../progress.js";
import { globalsOf, openTarget, type Target } from "../target.js";
import { noteUnknownTypes } from "../typos.js";

interface BaselineOptions extends FilterRequest {
  readonly out: string;
  readonly branch?: string;
  readonly cursorFile?: string;
}

export function addChangeCommands(program: Command): void {
  const changes = program
    .command("changes")
    .description("Read the change feed")
    .addHelpText("after", example("changes poll --store shop.graph --start beginning"));

  withJobOptions(changes.command("poll"), ["text", "json", "ndjson", ...FILE_FORMATS])
    .description("Print every commit's changes from a position up to the head")
    .option("--detailed-exit-codes", "tell a gap, a rejected cursor and the like apart, as follow does")
    .addHelpText(
      "after",
      example(
        "changes poll --store shop.graph --start beginning --cursor-file job.cursor --format ndjson",
        "changes poll --store shop.graph --start beginning --cursor-file job.cursor --exec ./load.sh",
        "changes poll --lancedb ./data --table docs --key id --start after:v12 --until v20 --format arrow --out batch",
      ),
    )
    .action((_options, command: Command) => runJob(command, false));

  withJobOptions(changes.command("follow"), ["text", "ndjson", ...FILE_FORMATS])
    .description("Like poll, and then go on with each new commit")
    .addHelpText("after", example("changes follow --store shop.graph --cursor-file job.cursor --format ndjson"))
    .action((_options, command: Command) => runJob(command, true));

  withFilters(changes.command("baseline"))
    .description("Write the head's records to a file, and print the cursor that continues from them")
    .requiredOption("--out <path>", "the file for the records, or the folder for --format arrow or parquet")
    .addOption(recordFormatOption())
    .addOption(uriOption())
    .addOption(branchOption())
    .option("--cursor-file <file>", "also keep the cursor in this file")
    .addOption(keepCopyOption())
    .addHelpText("after", example("changes baseline --store shop.graph --out shop.jsonl --cursor-file job.cursor"))
    .action(runBaseline);
}

function withJobOptions(command: Command, formats: readonly Format[]): Command {
  const onGap = new Option("--on-gap <policy>", "coalesce passes over commits that were cleaned up, in one block");
  return withChangeOptions(command)
    .addOption(uriOption())
    .addOption(branchOption())
    .addOption(
      new Option("--start <start>", "now (the default), beginning, after:<commit> or at:<time>").conflicts("cursor"),
    )
    .option("--cursor <cursor>", "go on from an earlier run")
    .option("--cursor-file <file>", "go on from this file if it exists, and keep the cursor there")
    .option("--until <commit>", "end with this commit, or at:<time>")
    .addOption(keepCopyOption())
    .addOption(onGap.choices(["fail", "coalesce"]))
    .addOption(limitOption("changes in a page; every page is printed"))
    .addOption(formatOption(formats))
    .addOption(changesFolderOption())
    .option(
      "--exec <command>",
      "give the events, or the new files' paths, to this shell command, and move the cursor only if it exits 0",
    );
}

function keepCopyOption(): Option {
  return new Option(
    "--keep-copy <folder>",
    "keep the files of the cursor's version of a table here, safe from its cleanup",
  );
}

async function runBaseline(options: BaselineOptions, command: Command): Promise<void> {
  const { out, cursorFile } = options;
  if (cursorFile !== undefined && resolve(cursorFile) === resolve(out))
    command.error("error: --out and --cursor-file must differ");
  const target = await openTarget(command);
  if (fileFormatOf(command) === undefined) await requireWritable(out);
  await withCursorFile(cursorFile, () => writeBaseline(target, options, command));
}

async function writeBaseline(target: Target, options: BaselineOptions, command: Command): Promise<void> {
  const [{ out, cursorFile, branch }, format] = [options, fileFormatOf(command)];
  await noteUnknownTypes(target.graph, options);
  const [feed, progress] = [await target.feed(), ProgressLine.of(command)];
  const write = async (request: BaselineRequest): Promise<Handshake & { readonly files?: readonly string[] }> => {
    if (format !== undefined)
      return (await import("../files/row-files.js")).writeRowFiles(feed, request, { format, folder: out }, progress);
    const baseline = await (feed.baseline?.(request) ?? target.graph.baseline(request));
    await removeLeftoversOf(out);
    await replaceFile(out, progress?.counting(baseline.records) ?? baseline.records).catch((error: unknown) =>
      Promise.reject(fileError("write", out, error)),
    );
    return baseline.handshake();
  };
  const written = await withFormerCursor(write, { branch, ...filtersOf(command) }, cursorFile);
  const { snapshot_commit_id, resume_cursor, files = [out] } = written;
  if (cursorFile !== undefined) await writeCursorFile(cursorFile, resume_cursor);
  await feed.release?.(resume_cursor);
  if (globalsOf(command).json === true) return printJson(written);
  await print(
    `${files.map((file) => `wrote ${file} at commit ${snapshot_commit_id}\n`).join("")}cursor: ${resume_cursor}\n`,
  );
}

/** A job may exclude a property that has gone since it began. Its cursor is sent only then, as older servers refuse one. */
async function withFormerCursor<T>(
  write: (request: BaselineRequest) => Promise<T>,
  request: BaselineRequest,
  cursorFile?: string,
): Promise<T> {
  try {
    return await write(request);
  } catch (error) {
    if (!hasCode(error, "bad_request") || error.details.reason !== "no_such_property") throw error;
    const cursor = cursorFile === undefined ? undefined : await readCursorFile(cursorFile);
    if (cursor === undefined) throw error;
    const written = await write({ ...request, cursor });
    note(`warning: ${error.message}. If it was renamed in a commit that is gone, the baseline shows it`);
    return written;
  }
}
