import { type Command, InvalidArgumentError, Option } from "commander";
import { branchOption, example } from "../options.js";

const UNIT_SECONDS = new Map([
  ["s", 1],
  ["m", 60],
  ["h", 3600],
  ["d", 86_400],
  ["w", 604_800],
]);

export function addMaintenanceCommands(program: Command): void {
  const calls = (): Promise<typeof import("../maintain-graph.js")> => import("../maintain-graph.js");
  const add = (name: string, description: string, ...samples: string[]): Command =>
    program
      .command(`${name} [path]`)
      .description(description)
      .addHelpText("after", example(...samples));

  add(
    "cleanup",
    "Reclaim history and abandoned files. It takes two passes, a grace period apart",
    "cleanup shop.graph --keep 100",
    "cleanup --config graphfeed.yaml --older-than 7d --confirm",
  )
    .option("--keep <n>", "keep this many commits of each branch", (text) => {
      if (!/^[1-9]\d{0,14}$/.test(text)) throw new InvalidArgumentError("It must be a whole number from 1.");
      return Number(text);
    })
    .addOption(duration("--older-than <time>", "keep the commits that are younger"))
    .addOption(duration("--grace <time>", "how long a file stands condemned before it is deleted (default: 1h)"))
    .option(
      "--config <file>",
      "keep what its sinks have not delivered; without a path, clean its graphs, or the one in --graph",
    )
    .option("--confirm", "go ahead; without it, only show what would go")
    .action(async (path: string | undefined, _options, command: Command) => (await calls()).runCleanup(path, command));

  add("optimize", "Compact each type's rows now, and let an older graph use packs", "optimize shop.graph")
    .addOption(branchOption())
    .action(async (path: string | undefined, _options, command: Command) => (await calls()).runOptimize(path, command));

  add("promote", "Bring the ordinary Lance tables under tables/ up to the head", "promote shop.graph")
    .addOption(branchOption())
    .option("--rebuild", "write them anew, which clears a block and erases what others wrote there")
    .action(async (path: string | undefined, _options, command: Command) => (await calls()).runPromote(path, command));

  add("check", "Read the whole store, and name any file that is missing or damaged", "check shop.graph").action(
    async (path: string | undefined, _options, command: Command) => (await calls()).runCheck(path, command),
  );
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
