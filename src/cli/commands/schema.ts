import type { Command } from "commander";
import { type PlanStep, type SchemaRequest, writerOf } from "../../client/api.js";
import { inFile, readUserText } from "../../config/user-files.js";
import { branchOption, example, pathArgument } from "../options.js";
import { print, printable, printJson } from "../output.js";
import { globalsOf, openTarget } from "../target.js";

interface ChangeOptions {
  readonly schema: string;
  readonly allowDataLoss?: boolean;
  readonly branch?: string;
}

export function addSchemaCommands(program: Command): void {
  const schema = program
    .command("schema")
    .description("Show or change the schema of a graph")
    .addHelpText("after", example("schema plan --schema shop.pg shop.graph"));
  schema
    .command("show")
    .addArgument(pathArgument())
    .description("Print the schema")
    .addOption(branchOption())
    .addHelpText("after", example("schema show shop.graph"))
    .action(async (path: string | undefined, { branch }: { branch?: string }, command: Command) => {
      const shown = await (await openTarget(command, path)).graph.schema(branch);
      await (globalsOf(command).json === true
        ? printJson(shown)
        : print(shown.schema_source.replace(/(?<!\n)$/, "\n")));
    });

  const change = (verb: string, description: string): Command =>
    schema
      .command(verb)
      .addArgument(pathArgument())
      .description(description)
      .requiredOption("--schema <file>", "the .pg file with the complete new schema")
      .option("--allow-data-loss", "also remove the values of dropped properties from the stored rows right away")
      .addOption(branchOption())
      .addHelpText("after", example(`schema ${verb} --schema shop.pg shop.graph`));
  change("plan", "Show the steps that a change to a new schema would take, without writing anything").action(
    async (path: string | undefined, options: ChangeOptions, command: Command) => {
      const [{ graph }, request] = [await openTarget(command, path), await requestOf(options)];
      const plan = await inFile(options.schema, () => writerOf(graph).planSchema(request));
      const verdict = plan.supported ? (plan.steps.length === 0 ? "nothing to change" : "supported") : "not supported";
      await (globalsOf(command).json === true ? printJson(plan) : print(`${stepsText(plan.steps)}${verdict}\n`));
    },
  );
  change("apply", "Change a branch to a new schema, as one commit").action(
    async (path: string | undefined, options: ChangeOptions, command: Command) => {
      const [{ graph }, request] = [await openTarget(command, path), await requestOf(options)];
      const applied = await inFile(options.schema, () => writerOf(graph).applySchema(request));
      const outcome =
        applied.commit === null ? "nothing to change" : `applied as commit ${applied.commit.graph_commit_id}`;
      await (globalsOf(command).json === true ? printJson(applied) : print(`${stepsText(applied.steps)}${outcome}\n`));
    },
  );
}

async function requestOf({ schema, allowDataLoss, branch }: ChangeOptions): Promise<SchemaRequest> {
  return { schema_source: await readUserText(schema, "the schema"), allow_data_loss: allowDataLoss, branch };
}

function stepsText(steps: readonly PlanStep[]): string {
  const text = ({ kind, from, to, ...rest }: PlanStep): string => {
    const words = [...Object.values(rest), ...(to === undefined ? [] : [from, "→", to])];
    return `  ${kind.replaceAll("_", " ")}: ${words.map((word) => (typeof word === "string" ? word : JSON.stringify(word))).join(" ")}`;
  };
  return steps.map((step) => `${printable(text(step))}\n`).join("");
}
