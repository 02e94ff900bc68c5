import type { Command } from "commander";
import { example } from "../options.js";
import { globalsOf } from "../target.js";

interface ConfigOption {
  readonly config: string;
}

const START = /^(snapshot|now|beginning|checkpoint|after:.+|at:.+)$/;
const STARTS =
  "now, beginning, after:<commit>, at:<time>, snapshot, or checkpoint to keep the position and accept the destination as it is";

export function addSinkCommands(program: Command): void {
  const configured = (parent: Command, usage: string, description: string, sample: string): Command =>
    parent
      .command(usage)
      .description(description)
      .requiredOption("--config <file>", "the YAML configuration file")
      .addHelpText("after", example(`${sample} --config graphfeed.yaml`));
  const calls = (): Promise<typeof import("../manage-sinks.js")> => import("../manage-sinks.js");
  const json = (command: Command): boolean => globalsOf(command).json === true;

  const sink = program
    .command("sink")
    .summary("Inspect, reset and verify the destinations of a worker")
    .description(
      "Inspect, reset and verify sinks. A sink is a destination in the configuration file that a worker delivers " +
        "changes to, and its checkpoint is the position that it has reached.",
    )
    .addHelpText("after", example("sink status --config graphfeed.yaml"));
  configured(
    sink,
    "status [name]",
    "Show the position, lag and last error of one sink, or of all",
    "sink status",
  ).action(async (name: string | undefined, { config }: ConfigOption, command: Command) =>
    (await calls()).showStatus(config, name, json(command)),
  );
  configured(
    sink,
    "reset <name>",
    "Move a sink to another position, to send changes again or to skip them",
    "sink reset shop-kafka --start beginning",
  )
    .requiredOption("--start <start>", `the new position: ${STARTS}`)
    .action(async (name: string, { config, start }: ConfigOption & { start: string }, command: Command) => {
      if (!START.test(start)) command.error(`error: --start must be ${STARTS}`);
      return (await calls()).reset(config, name, start, json(command));
    });
  configured(
    sink,
    "snapshot <name>",
    "Send all current rows to a sink again; later changes follow them",
    "sink snapshot shop-kafka",
  )
    .option(
      "--type <name>",
      "only this table, or this type of a graph; may be repeated",
      (name, earlier: string[] | undefined) => [...(earlier ?? []), name],
    )
    .action(async (name: string, { config, type }: ConfigOption & { type?: string[] }, command: Command) =>
      (await calls()).snapshot(config, name, type, json(command)),
    );
  configured(
    sink,
    "verify <name>",
    "Compare a PostgreSQL, LanceDB or Kafka sink with its source, and exit with 9 if they differ",
    "sink verify pg",
  )
    .option("--repair", "also fix the rows that differ")
    .action(async (name: string, { config, repair }: ConfigOption & { repair?: boolean }, command: Command) => {
      const { verify } = await import("../verify-sinks.js");
      return (await calls()).withDeployment(config, (deployment) => verify(deployment, name, repair === true, command));
    });
  configured(
    sink,
    "preview <name>",
    "Show what merging a graph's branch would send to a sink, without writing anything",
    "sink preview pg --merge draft",
  )
    .requiredOption("--merge <branch>", "the branch that would be merged into the one that the sink reads")
    .action(async (name: string, { config, merge }: ConfigOption & { merge: string }, command: Command) => {
      const { printPreview } = await import("../print-preview.js");
      return (await calls()).withDeployment(config, (deployment) =>
        printPreview(deployment, name, merge, json(command)),
      );
    });

  const group = program
    .command("config")
    .description("Check a configuration file")
    .addHelpText("after", example("config check --config graphfeed.yaml"));
  configured(
    group,
    "check",
    "Validate a configuration file and try each connection, without writing anything",
    "config check",
  ).action(async ({ config }: ConfigOption, command: Command) =>
    (await import("../check-config.js")).checkConfig(config, json(command)),
  );
}
