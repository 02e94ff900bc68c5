import { resolve } from "node:path";
import { type Command, Option } from "commander";
import { replaceFile } from "../../../connectors/objects/durable-files.js";
import { type FilterRequest, isNamed } from "../../../feed/changes/filter.js";
import { badRequest, hasCode, quote } from "../../../feed/errors.js";
import type { GraphApi } from "../../client/api.js";
import { catchUp } from "../../client/catch-up.js";
import { fileError } from "../../config/user-files.js";
import { BlockPrinter } from "../block-printer.js";
import { readCursorFile, requireWritable, writeCursorFile } from "../cursor-file.js";
import {
  branchOption,
  changeOptionsOf,
  example,
  filtersOf,
  formatOf,
  formatOption,
  limitOption,
  uriOption,
  withChangeOptions,
  withFilters,
} from "../options.js";
import { ClosedPipe, note, print, printJson, syncOutput } from "../output.js";
import { globalsOf, openTarget } from "../target.js";

interface FeedOptions extends FilterRequest {
  readonly branch?: string;
  readonly cursorFile?: string;
}

interface PollOptions extends FeedOptions {
  readonly start?: string;
  readonly cursor?: string;
  readonly limit?: number;
  readonly onGap?: string;
}

export function addChangeCommands(program: Command): void {
  const changes = program.command("changes").description("Read the change feed");

  withChangeOptions(changes.command("poll"))
    .description("Print every commit's changes from a position up to the head")
    .addOption(uriOption())
    .addOption(branchOption())
    .addOption(new Option("--start <start>", "now (the default), beginning or after:<commit>").conflicts("cursor"))
    .option("--cursor <cursor>", "go on from an earlier poll")
    .option("--cursor-file <file>", "go on from this file if it exists, and keep the cursor there")
    .addOption(keepCopyOption())
    .addOption(
      new Option("--on-gap <policy>", "coalesce passes over commits that were cleaned up, in one block").choices([
        "fail",
        "coalesce",
      ]),
    )
    .addOption(limitOption("changes in a page; every page is printed"))
    .addOption(formatOption())
    .addHelpText(
      "after",
      example(
        "changes poll --store shop.graph --start beginning --cursor-file job.cursor --format ndjson",
        "changes poll --lancedb ./data --table docs --key id --start after:v12",
      ),
    )
    .action(runPoll);

  withFilters(changes.command("baseline"))
    .description("Write the head's records to a file, and print the cursor that continues from them")
    .requiredOption("--out <file>", "where the records go")
    .addOption(uriOption())
    .addOption(branchOption())
    .option("--cursor-file <file>", "also keep the cursor in this file")
    .addOption(keepCopyOption())
    .addHelpText("after", example("changes baseline --store shop.graph --out shop.jsonl --cursor-file job.cursor"))
    .action(runBaseline);
}

function keepCopyOption(): Option {
  return new Option(
    "--keep-copy <folder>",
    "keep the files of the cursor's version of a table here, safe from its cleanup",
  );
}

async function runPoll(options: PollOptions, command: Command): Promise<void> {
  const { branch, limit, start, cursorFile } = options;
  const format = formatOf(command);
  const { graph, release } = await openTarget(command);
  let saved = cursorFile === undefined ? undefined : await readCursorFile(cursorFile);
  if (cursorFile !== undefined) await requireWritable(cursorFile);
  await noteUnknownTypes(graph, options);
  const resumed = saved !== undefined;
  const position = resumed ? { cursor: saved } : { start, cursor: options.cursor };

  const printer = new BlockPrinter(format);
  let opening = format === "json" ? '{"blocks":[' : "";
  let cursor: string | undefined;
  try {
    for await (const page of catchUp(graph, {
      branch,
      limit,
      on_gap: options.onGap,
      ...changeOptionsOf(command),
      ...position,
    })) {
      const closing =
        format === "json" && page.caught_up === true
          ? `],"cursor":${JSON.stringify(page.cursor)},"caught_up":true}\n`
          : "";
      await print(opening + printer.page(page.blocks, page.cursor === undefined) + closing);
      opening = "";
      // Half of a JSON document is of no use to its reader, so there the cursor waits for the end.
      if (page.cursor === undefined || (format === "json" && closing === "")) continue;
      cursor = page.cursor;
      if (cursorFile === undefined || cursor === saved) continue;
      syncOutput();
      if ((await readCursorFile(cursorFile)) !== saved)
        throw badRequest(
          `another run has moved ${cursorFile} meanwhile, so this one leaves it alone; run one job on it at a time`,
        );
      await writeCursorFile(cursorFile, (saved = cursor));
      await release?.(cursor);
    }
  } catch (error) {
    if (resumed && hasCode(error, "bad_request") && error.message.startsWith("change cursor rejected")) {
      error.message += ` (the cursor is from ${cursorFile ?? ""})`;
    }
    if (cursor !== undefined) note(`cursor: ${cursor}`);
    // For `| head` a closed pipe is the normal end. For a job it is work left undone.
    if (error instanceof ClosedPipe && cursorFile !== undefined)
      throw badRequest(`the reader closed the output early; the next poll repeats everything after ${cursorFile}`);
    throw error;
  }
  if (format === "ndjson") note(`cursor: ${cursor ?? ""}`);
  if (format === "text") await print(`${printer.printedAny ? "" : "no new commits\n"}\ncursor: ${cursor ?? ""}\n`);
}

async function runBaseline(options: FeedOptions & { out: string }, command: Command): Promise<void> {
  const { out, cursorFile, branch } = options;
  if (cursorFile !== undefined && resolve(cursorFile) === resolve(out))
    command.error("error: --out and --cursor-file must differ");
  const { graph, release } = await openTarget(command);
  for (const path of [out, cursorFile ?? out]) await requireWritable(path);
  await noteUnknownTypes(graph, options);
  const baseline = await graph.baseline({ branch, ...filtersOf(command) });
  await replaceFile(out, baseline.records).catch((error: unknown) => Promise.reject(fileError("write", out, error)));
  const handshake = baseline.handshake();
  if (cursorFile !== undefined) await writeCursorFile(cursorFile, handshake.resume_cursor);
  await release?.(handshake.resume_cursor);
  if (globalsOf(command).json === true) return printJson(handshake);
  await print(`wrote ${out} at commit ${handshake.snapshot_commit_id}\ncursor: ${handshake.resume_cursor}\n`);
}

/** A filter may name a type of the past or the future, so this is no error. More often it is a typo. */
async function noteUnknownTypes(graph: GraphApi, { branch, type }: FeedOptions): Promise<void> {
  if (type === undefined) return;
  const types = (await graph.snapshot(branch)).datasets.map(({ entity_kind, type_name }) => ({
    kind: entity_kind,
    name: type_name,
  }));
  for (const name of type.filter((given) => !types.some((known) => isNamed(known, given))))
    note(`warning: there is no type ${quote(name)} now; the types are ${types.map((known) => known.name).join(", ")}`);
}
