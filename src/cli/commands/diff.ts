import type { Command } from "commander";
import { changeCount } from "../../../feed/blocks.js";
import { MAX_LIMIT } from "../../../feed/paging/page-packer.js";
import { blockPagesOf } from "../../../feed/subscription.js";
import { printPages } from "../block-printer.js";
import {
  diffOptionsOf,
  example,
  FILE_FORMATS,
  fileOutputOf,
  changesFolderOption,
  printsStreams,
  uriOption,
  withDiffOptions,
} from "../options.js";
import { printPaths } from "../output.js";
import { ProgressLine } from "../progress.js";
import { openTarget } from "../target.js";

interface DiffOptions {
  readonly from: string;
  readonly to: string;
  readonly summary?: boolean;
  readonly pageToken?: string;
}

export function addDiffCommand(program: Command): void {
  const diff = program
    .command("diff")
    .summary("Show the rows that differ between two versions, branches or times")
    .description(
      "Show the rows that differ between two versions, branches or times. This is the net change, so a row that " +
        "changed several times appears once.",
    )
    .optionsGroup("What to compare:")
    .requiredOption(
      "--from <point>",
      "the old state: a table's version such as v3 or its tag, a branch, a commit id, or at:<time> such as at:-24h",
    )
    .requiredOption("--to <point>", "the new state, in any form that --from takes");
  withDiffOptions(diff, ["text", "json", ...FILE_FORMATS])
    .addOption(changesFolderOption())
    .addOption(uriOption())
    .addHelpText(
      "after",
      example(
        "diff --lancedb ./data --table docs --from v3 --to v9",
        "diff --store shop.graph --from at:-24h --to main --summary",
      ),
    )
    .action(runDiff);
}

async function runDiff({ from, to, summary, pageToken }: DiffOptions, command: Command): Promise<void> {
  const [output, request] = [fileOutputOf(command), { ...diffOptionsOf(command), from, to }];
  if (output === undefined)
    return printPages(command, to, (graph, page_token) => graph.diff({ ...request, page_token }));
  if ((summary ?? pageToken) !== undefined)
    command.error(
      `error: --format ${output.format} writes all of the changes, so it cannot be used with --summary or --page-token`,
    );

  const [feed, progress] = [await (await openTarget(command)).feed(), ProgressLine.of(command)];
  const files = await (await import("../files/change-output.js")).changeOutput(output, printPaths);
  const { withColumns } = await import("../../../feed/encode/arrow-streams.js");
  const prints = printsStreams({ format: output.format, out: output.folder });
  try {
    for await (const { block, ...end } of blockPagesOf((page_token) =>
      feed.diff({ ...request, changed: true, limit: request.limit ?? MAX_LIMIT, page_token }),
    )) {
      const shown = prints ? await withColumns(block, (commitId) => feed.typesIn?.(request, commitId)) : block;
      await files.write({ blocks: [shown], ...end });
      progress?.add(changeCount(block), "changes");
    }
    progress?.clear();
    await files.settle();
  } finally {
    progress?.clear();
    await files.close();
  }
}
