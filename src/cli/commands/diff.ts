import type { Command } from "commander";
import { printPages } from "../block-printer.js";
import { diffOptionsOf, example, uriOption, withDiffOptions } from "../options.js";

interface DiffOptions {
  readonly from: string;
  readonly to: string;
}

export function addDiffCommand(program: Command): void {
  withDiffOptions(program.command("diff"))
    .description("Show the net change between any two points")
    .requiredOption("--from <point>", "a branch or a commit; of a table also v<number> or a tag")
    .requiredOption("--to <point>", "the same")
    .addOption(uriOption())
    .addHelpText("after", example("diff --lancedb ./data --table docs --from v3 --to v9"))
    .action(({ from, to }: DiffOptions, command: Command) =>
      printPages(command, to, (graph, page_token) => graph.diff({ ...diffOptionsOf(command), from, to, page_token })),
    );
}
