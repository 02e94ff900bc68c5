import type { Command } from "commander";
import { fileError } from "../../../connectors/objects/file-error.js";
import { hasCode } from "../../../feed/errors.js";
import type { Snapshot } from "../../client/api.js";
import { inFile, readUserText } from "../../config/user-files.js";
import {
  branchOption,
  example,
  fileOutputOf,
  folderOption,
  viewOptionsOf,
  recordFormatOption,
  repeatable,
  withViewOptions,
} from "../options.js";
import { print, printable, printJson } from "../output.js";
import { ProgressLine } from "../progress.js";
import { globalsOf, openTarget, storeOf } from "../target.js";
import { addLoadCommand } from "./load.js";

export function addGraphCommands(program: Command): void {
  program
    .command("init [path]")
    .description("Create a graph from a schema")
    .requiredOption("--schema <file>", "the .pg schema")
    .option("--force", "use a folder that holds other files; it never replaces a graph")
    .option("--if-missing", "leave a graph that is there as it is, and succeed")
    .addHelpText("after", example("init --schema shop.pg shop.graph"))
    .action(runInit);

  addLoadCommand(program);

  withViewOptions(program.command("export [path]"))
    .description("Print every record as JSONL, or write an Arrow or Parquet file for each type")
    .addOption(branchOption())
    .addOption(repeatable("--type <name>", "only this type"))
    .addOption(recordFormatOption())
    .addOption(folderOption())
    .addHelpText(
      "after",
      example(
        "export shop.graph --type Product > products.jsonl",
        "export --lancedb ./data --table docs --format arrow --out rows",
      ),
    )
    .action(runExport);

  program
    .command("snapshot [path]")
    .description("Show the types at a branch's head, with their counts")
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
