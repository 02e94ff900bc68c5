import type { Command } from "commander";
import { printPages } from "../block-printer.js";
import {
  changeOptionsOf,
  example,
  formatOf,
  formatOption,
  type PagingOptions,
  uriOption,
  withChangeOptions,
  withPaging,
} from "../options.js";
import { openTarget } from "../target.js";

interface DiffOptions extends PagingOptions {
  readonly from: string;
  readonly to: string;
}

export function addDiffCommand(program: Command): void {
  withPaging(withChangeOptions(program.command("diff")))
    .description("Show the net change between any two points")
    .requiredOption("--from <point>", "a branch or a commit; of a table also v<number> or a tag")
    .requiredOption("--to <point>", "the same")
    .addOption(uriOption())
    .addOption(formatOption(["text", "json"]))
    .addHelpText("after", example("diff --lancedb ./data --table docs --from v3 --to v9"))
    .action(async (options: DiffOptions, command: Command) => {
      const { from, to, limit } = options;
      const format = formatOf(command);
      const { graph } = await openTarget(command);
      await printPages(format, options.pageToken, (page_token) =>
        graph.diff({ ...changeOptionsOf(command), from, to, limit, page_token }),
      );
    });
}
