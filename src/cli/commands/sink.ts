import type { Command } from "commander";
import { example } from "../options.js";
import { globalsOf } from "../target.js";

interface ConfigOption {
  readonly config: string;
}

const START = /^(snapshot|now|beginning|checkpoint|after:.+|at:.+)$/;
const STARTS =
  "now, beginning, after:<commit>, at:<time>, snapshot, or checkpoint to keep the position and accept the output as it is";

export function addSinkCommands(program: Command): void {
  const configured = (parent: Command, usage: string, description: string, sample: string): Command =>
    parent
      .command(usage)
      .description(description)
      .requiredOption("--config <file>", "the YAML configuration")
      .addHelpText("after", example(`${sample} --config graphfeed.yaml`));
  const calls = (): Promise<typeof import("../manage-sinks.js")> => import("../manage-sinks.js");
  const json = (command: Command): boolean => globalsOf(command).json === true;

  const sink = program
    .command("sink")
    .description("See, move and verify the configuration's sinks")
    .addHelpText("after", example("sink status --config graphfeed.yaml"));
  configured(
    sink,
    "status [name]",
    "Show a sink's position, lag and last error, or every sink's",
    "sink status",
  ).action(async (name: string | undefined, { config }: ConfigOption, command: Command) =>
    (await calls()).showStatus(config, name, json(command)),
  );
  configured(sink, "reset <name>", "Move a sink's checkpoint", "sink reset shop-kafka --start beginning")
    .requiredOption("--start <start>", STARTS)
    .action(async (name: string, { config, start }: ConfigOption & { start: string }, command: Command) => {
      if (!START.test(start)) command.error(`error: --start is ${STARTS}`);
      return (await calls()).reset(config, name, start, json(command));
    });
  configured(sink, "snapshot <name>", "Send a new snapshot; the stream goes on from it", "sink snapshot shop-kafka")
    .option("--type <name>", "only this type; repeatable", (name, earlier: string[] | undefined) => [
      ...(earlier ?? []),
      name,
    ])
    .action(async (name: string, { config, type }: ConfigOption & { type?: string[] }, command: Command) =>
      (await calls()).snapshot(config, name, type, json(command)),
    );
  configured(
    sink,
    "verify <name>",
    "Compare a mirror or Kafka topics with the source at its checkpoint; exit 9 if they differ",
    "sink verify pg",
  )
    .option("--repair", "write the rows that differ")
    .action(async (name: string, { config, repair }: ConfigOption & { repair?: boolean }, command: Command) => {
      const { verify } = await import("../verify-sinks.js");
      return (await calls()).withDeployment(config, (deployment) => verify(deployment, name, repair === true, command));
    });
  configured(
    sink,
    "preview <name>",
    "Show what a merge would send a sink. It writes nothing",
    "sink preview pg --merge draft",
  )
    .requiredOption("--merge <branch>", "the branch that would be merged into the sink's")
    .action(async (name: string, { config, merge }: ConfigOption & { merge: string }, command: Command) => {
      const { printPreview } = await import("../print-preview.js");
      return (await calls()).withDeployment(config, (deployment) =>
        printPreview(deployment, name, merge, json(command)),
      );
    });

  const group = program
    .command("config")
    .description("Work with a configuration")
    .addHelpText("after", example("config check --config graphfeed.yaml"));
  configured(
    group,
    "check",
    "Validate a configuration, and try each connection. It writes nothing",
    "config check",
  ).action(async ({ config }: ConfigOption, command: Command) =>
    (await import("../check-config.js")).checkConfig(config, json(command)),
  );
}
