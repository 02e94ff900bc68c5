import { type Command, InvalidArgumentError, Option } from "commander";
import { branchOption, example, pathArgument } from "../options.js";

const UNIT_SECONDS = new Map([
  ["s", 1],
  ["m", 60],
  ["h", 3600],
  ["d", 86_400],
  ["w", 604_800],
]);

export function addMaintenanceCommands(program: Command): void {
  const calls = (): Promise<typeof import("../maintain-graph.js")> => import("../maintain-graph.js");
  const add = (name: string, summary: string, more: string, ...samples: string[]): Command =>
    program
      .command(name)
      .addArgument(pathArgument())
      .summary(summary)
      .description(`${summary}. ${more}`)
      .addHelpText("after", example(...samples));

  add(
    "cleanup",
    "Free space by removing old commits and unused files",
    "This takes two runs: one marks the files, and a run after the grace period deletes them. Give --keep, --older-than or both.",
    "cleanup shop.graph --keep 100",
    "cleanup --config graphfeed.yaml --older-than 7d --confirm",
  )
    .option("--keep <n>", "keep the last n commits of each branch", (text) => {
      if (!/^[1-9]\d{0,14}$/.test(text)) throw new InvalidArgumentError("It must be a whole number from 1.");
      return Number(text);
    })
    .addOption(duration("--older-than <time>", "remove only the commits that are older than this, such as 12h or 7d"))
    .addOption(duration("--grace <time>", "how long a marked file is kept before it is deleted (default: 1h)"))
    .option(
      "--config <file>",
      "keep the commits that this configuration's sinks have not delivered yet; without a path, clean up all of its graphs, or the source that --graph names",
    )
    .option("--confirm", "do the cleanup; without this, only show what would be removed")
    .action(async (path: string | undefined, _options, command: Command) => (await calls()).runCleanup(path, command));

  add(
    "optimize",
    "Compact the stored rows of each type",
    "A later cleanup can then free the rows that were replaced or deleted. It also upgrades a graph of storage format 1 to format 2, which cannot be undone.",
    "optimize shop.graph",
  )
    .addOption(branchOption())
    .action(async (path: string | undefined, _options, command: Command) => (await calls()).runOptimize(path, command));

  add(
    "promote",
    "Copy the current rows into ordinary Lance tables",
    "They are in the graph's tables/ folder, one for each type, where LanceDB can query and index them.",
    "promote shop.graph",
  )
    .addOption(branchOption())
    .option(
      "--rebuild",
      "write the tables again from scratch, which unblocks them and erases what other programs wrote there, indexes included",
    )
    .action(async (path: string | undefined, _options, command: Command) => (await calls()).runPromote(path, command));

  add(
    "check",
    "Look for missing or damaged files",
    "It reads the whole graph, lists such files, and exits with 1 if there are any.",
    "check shop.graph",
  ).action(async (path: string | undefined, _options, command: Command) => (await calls()).runCheck(path, command));
}

/** In seconds. */
function duration(flags: string, description: string): Option {
  return new Option(flags, description).argParser((text: string) => {
    const [, count, unit = ""] = /^(\d{1,9})([smhdw])$/.exec(text === "0" ? "0s" : text) ?? [];
    const seconds = Number(count) * (UNIT_SECONDS.get(unit) ?? NaN);
    if (Number.isNaN(seconds))
      throw new InvalidArgumentError("It must be a whole number and s, m, h, d or w, such as 7d.");
    return seconds;
  });
}
