import { resolve } from "node:path";
import { type Command, Option } from "commander";
import { replaceFile } from "../../../connectors/objects/durable-files.js";
import { fileError } from "../../../connectors/objects/file-error.js";
import { hasCode } from "../../../feed/errors.js";
import type { BaselineRequest } from "../../../feed/paging/baseline.js";
import type { FilterRequest } from "../../../feed/view/filter.js";
import type { Handshake } from "../../../feed/wire.js";
import { readCursorFile, requireWritable, withCursorFile, writeCursorFile } from "../cursor-file.js";
import { TOPICS } from "../help.js";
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
  pageSizeOption,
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
    .summary("Read the inserts, updates and deletes of each version, in order")
    .description(
      "Read the inserts, updates and deletes of a table or a graph, one commit after another. Each version of a " +
        "table is one commit. A cursor is the position after the last commit that you have read.",
    )
    .addHelpText("after", example("changes poll --lancedb ./data --table docs --start beginning"));

  withJobOptions(changes.command("poll"), ["text", "json", "ndjson", ...FILE_FORMATS])
    .summary("Print the changes from a position to the latest commit, and exit")
    .description(
      "Print the changes from a position to the latest commit, and exit. Each version of a table is one commit. " +
        "With --cursor-file, each run continues where the last one stopped.",
    )
    .option(
      "--detailed-exit-codes",
      "exit with a separate code for each cause of failure, as follow does, such as 3 for history that was cleaned up",
    )
    .addHelpText(
      "after",
      example(
        "changes poll --lancedb ./data --table docs --start beginning --cursor-file job.cursor --format ndjson",
        "changes poll --lancedb ./data --table docs --key id --start after:v12 --until v20 --format arrow --out batch",
        "changes poll --store shop.graph --start beginning --cursor-file job.cursor --exec ./load.sh",
      ),
    )
    .action((_options, command: Command) => runJob(command, false));

  withJobOptions(changes.command("follow"), ["text", "ndjson", ...FILE_FORMATS])
    .summary("Print the changes from a position, and keep printing new ones")
    .description(
      "Print the changes from a position, and keep printing new ones until you stop it. Each version of a table " +
        "is one commit. With --cursor-file, each run continues where the last one stopped.",
    )
    .addHelpText(
      "after",
      example(
        "changes follow --lancedb ./data --table docs --cursor-file job.cursor --format ndjson",
        "changes follow --store shop.graph --start beginning",
      ),
    )
    .action((_options, command: Command) => runJob(command, true));

  const baseline = changes
    .command("baseline")
    .summary("Write all current rows to a file, and print the cursor to continue from")
    .description(
      "Write all current rows to a file, and print the cursor from which poll or follow reads the changes after " +
        "them. Use it to start a consumer, or to recover one whose cursor no longer works.",
    )
    .optionsGroup("The baseline:")
    .requiredOption("--out <path>", "the file for the rows, or the folder for --format arrow or parquet")
    .addOption(recordFormatOption())
    .option("--cursor-file <file>", "also save the cursor in this file")
    .addOption(keepCopyOption())
    .addOption(branchOption())
    .addOption(uriOption());
  withFilters(baseline)
    .addHelpText(
      "after",
      example(
        "changes baseline --lancedb ./data --table docs --out docs.jsonl --cursor-file job.cursor",
        "changes baseline --store shop.graph --format parquet --out rows",
      ),
    )
    .action(runBaseline);
}

function withJobOptions(command: Command, formats: readonly Format[]): Command {
  const start = new Option(
    "--start <start>",
    "where to start without a cursor: now (the default), beginning, after:<commit> such as after:v12, or at:<time> such as at:-24h",
  );
  const onGap = new Option(
    "--on-gap <policy>",
    "when commits were cleaned up before you read them: fail (the default), or coalesce them into one net change",
  );
  command
    .optionsGroup("Where to start and stop:")
    .addOption(start.conflicts("cursor"))
    .option("--cursor <cursor>", "continue from the cursor that an earlier run printed")
    .option("--cursor-file <file>", "continue from the cursor in this file if it exists, and save the new cursor there")
    .option("--until <commit>", "stop after this commit, such as v20, or at:<time>")
    .addOption(branchOption())
    .addOption(onGap.choices(["fail", "coalesce"]))
    .addOption(keepCopyOption())
    .addOption(uriOption())
    .optionsGroup(TOPICS.output)
    .addOption(formatOption(formats))
    .addOption(changesFolderOption())
    .option(
      "--exec <command>",
      "pipe the changes as NDJSON, or the paths of the new files, to this shell command; the cursor moves only if it exits with 0",
    );
  return withChangeOptions(command).addOption(pageSizeOption());
}

function keepCopyOption(): Option {
  return new Option(
    "--keep-copy <folder>",
    "keep the table's version at the cursor in this folder, so that you can continue after LanceDB has cleaned it up; use it with --cursor-file",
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
