import type { Command } from "commander";
import { fileError } from "../../../connectors/objects/file-error.js";
import { hasCode } from "../../../feed/errors.js";
import type { Snapshot } from "../../client/api.js";
import { inFile, readUserText } from "../../config/user-files.js";
import { TOPICS } from "../help.js";
import {
  branchOption,
  example,
  fileOutputOf,
  folderOption,
  viewOptionsOf,
  recordFormatOption,
  pathArgument,
  typeOption,
  withViewOptions,
} from "../options.js";
import { print, printable, printJson } from "../output.js";
import { ProgressLine } from "../progress.js";
import { globalsOf, openTarget, storeOf } from "../target.js";
import { addLoadCommand } from "./load.js";

export function addGraphCommands(program: Command): void {
  program
    .command("init")
    .addArgument(pathArgument())
    .description("Create a graph from a schema file")
    .requiredOption("--schema <file>", "the .pg file that declares the node and edge types")
    .option("--force", "allow a folder that already holds other files; an existing graph is never replaced")
    .option("--if-missing", "if the graph already exists, change nothing and exit with 0")
    .addHelpText("after", example("init --schema shop.pg shop.graph"))
    .action(runInit);

  addLoadCommand(program);

  const exporting = program
    .command("export")
    .addArgument(pathArgument())
    .summary("Write all current rows as JSON lines, Arrow or Parquet")
    .description("Print all current rows of a table or a graph as JSON lines, or write them to Arrow or Parquet files.")
    .addOption(branchOption().helpGroup(TOPICS.filters))
    .optionsGroup(TOPICS.output)
    .addOption(recordFormatOption())
    .addOption(folderOption());
  withViewOptions(exporting)
    .addOption(typeOption())
    .addHelpText(
      "after",
      example(
        "export --lancedb ./data --table docs --format arrow --out rows",
        "export shop.graph --type Product > products.jsonl",
      ),
    )
    .action(runExport);

  program
    .command("snapshot")
    .addArgument(pathArgument())
    .description("Count the current rows of each type")
    .addOption(branchOption())
    .addHelpText("after", example("snapshot shop.graph"))
    .action(async (path: string | undefined, options: { branch?: string }, command: Command) => {
      const snapshot = await (await openTarget(command, path)).graph.snapshot(options.branch);
      await (globalsOf(command).json === true ? printJson(snapshot) : print(snapshotText(snapshot)));
    });
}

async function runExport(
  path: string | undefined,
  { branch, type }: { branch?: string; type?: string[] },
  command: Command,
): Promise<void> {
  const output = fileOutputOf(command);
  const target = await openTarget(command, path);
  const [view, progress] = [{ branch, ...viewOptionsOf(command) }, ProgressLine.of(command, output === undefined)];
  if (output === undefined) {
    const request = { ...view, type_names: type };
    const records = await ((await target.feed()).export?.(request) ?? target.graph.export(request));
    for await (const lines of progress?.counting(records) ?? records) await print(lines);
    return;
  }
  const { exportRowFiles } = await import("../files/row-files.js");
  const files = await exportRowFiles(target, { ...view, type }, output, progress);
  await print(files.map((file) => `${printable(file)}\n`).join(""));
}

async function runInit(
  path: string | undefined,
  options: { schema: string; force?: boolean; ifMissing?: boolean },
  command: Command,
): Promise<void> {
  const store = storeOf(command, path);
  if (store === undefined) command.error("error: name the folder of the new graph");
  const { LocalGraph, objectsAt } = await import("../../api/local-graph.js");
  const source = await readUserText(options.schema, "the schema");
  try {
    await inFile(options.schema, () =>
      LocalGraph.init(objectsAt(store), source, { force: options.force, actor: globalsOf(command).as }),
    );
  } catch (error) {
    if (options.ifMissing !== true || !hasCode(error, "conflict")) throw fileError("create a graph at", store, error);
    // A folder of other files is a conflict too.
    await LocalGraph.open(objectsAt(store)).catch(() => Promise.reject(error));
    return print(`${store} is a graph already, and stays as it is\n`);
  }
  await print(`initialized ${store}\n`);
}

function snapshotText({ graph_branch, graph_manifest_version, datasets }: Snapshot): string {
  const width = Math.max(...datasets.map(({ type_name }) => type_name.length));
  // A graph that nobody promotes has nothing to say about it.
  const promotes = datasets.some(({ promotion = "pending" }) => promotion !== "pending");
  const lines = datasets.map(
    ({ entity_kind, type_name, entity_count, promotion }) =>
      `  ${entity_kind} ${type_name.padEnd(width)}  ${entity_count}${promotes ? `  ${promotion ?? ""}` : ""}\n`,
  );
  return `branch ${graph_branch}, version ${graph_manifest_version}\n${lines.join("")}`;
}
