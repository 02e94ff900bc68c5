import { type Command, InvalidArgumentError, Option } from "commander";
import { hasCode } from "../../../feed/errors.js";
import { didYouMean } from "../../../feed/suggest.js";
import { type GraphApi, type Loaded, type LoadProgress, writerOf } from "../../client/api.js";
import { restated } from "../../client/protocol.js";
import { inFile } from "../../config/user-files.js";
import type { FileOptions } from "../../import/file-options.js";
import { openInput } from "../../import/open-input.js";
import { countsText } from "../change-text.js";
import { confirm } from "../confirm.js";
import { branchOption, example, pathArgument } from "../options.js";
import { note, print, printJson } from "../output.js";
import { ProgressLine } from "../progress.js";
import { givenTableFlag, withTableFlags } from "../table-flags.js";
import { globalsOf, openTarget } from "../target.js";

const MODES = ["append", "merge", "overwrite", "upsert", "insert", "replace"];

interface LoadOptions extends Partial<FileOptions> {
  readonly data: string;
  readonly branch?: string;
  readonly from?: string;
  readonly maxDeletes?: string;
}

export function addLoadCommand(program: Command): void {
  const mode = new Option(
    "--mode <mode>",
    "when a row's id already exists: append (or insert) fails, merge (or replace) replaces the row, and upsert " +
      "changes only the given properties. overwrite is a merge that also deletes the rows that the file lacks. " +
      "Required for JSONL; with --type, the default is merge",
  )
    .choices(MODES)
    .argParser((text) => {
      if (MODES.includes(text)) return text;
      throw new InvalidArgumentError(`Allowed choices are ${MODES.join(", ")}${didYouMean(text, MODES)}.`);
    });
  const command = program
    .command("load")
    .addArgument(pathArgument())
    .summary("Load a JSONL, CSV, TSV, Arrow or Parquet file into a graph")
    .description(
      "Load a JSONL, CSV, TSV, Arrow or Parquet file into a graph, as one commit. You rarely need the options " +
        "for layout, columns and values: when a file can be read in two ways, the error names the one to add.",
    )
    .optionsGroup("What to load:")
    .requiredOption("--data <file>", "the file to load, which may be gzipped, or - for standard input")
    .option("--type <name>", "the node or edge type of the rows; required for every format but JSONL")
    .addOption(mode)
    .addOption(branchOption())
    .option("--from <branch>", "if --branch does not exist, create it from this branch")
    .option("--max-deletes <n or n%>", "fail if an overwrite would delete more rows of any one type than this")
    .option("--encoding <name>", "the encoding of a file that is neither UTF-8 nor UTF-16, such as windows-1252");
  withTableFlags(command)
    .addHelpText(
      "after",
      example(
        "load --data stock.jsonl --mode merge shop.graph",
        "load --data people.csv --type Person shop.graph",
        "load --data prices.tsv --type Price --decimal comma --date-order dmy shop.graph",
        "load --data knows.arrow --type Knows --mode append shop.graph",
        "load --data nightly.csv.gz --type Person --mode overwrite shop.graph",
        "load --data - --type Person --mode upsert shop.graph",
      ),
    )
    .action(runLoad);
}

async function runLoad(uri: string | undefined, options: LoadOptions, command: Command): Promise<void> {
  const { data, type, branch, from, mode = "merge" } = options;
  const stray = type === undefined ? givenTableFlag(command) : undefined;
  if (stray !== undefined)
    command.error(`error: ${stray} is for CSV, TSV, Arrow and Parquet, which need --type <name>`);
  if (options.mode === undefined && type === undefined)
    command.error(
      "error: required option '--mode <mode>' not specified; for CSV, TSV, Arrow or Parquet, --type <name> is enough",
    );
  const { json, quiet, yes } = globalsOf(command);
  const [target, { DataFile }] = await Promise.all([openTarget(command, uri), import("../../import/data-file.js")]);
  const input = await openInput(data);
  if (mode === "overwrite" && target.remote && yes !== true)
    await confirm(
      `Overwrite types of ${target.name}?`,
      "an overwrite through a server removes what the file leaves out",
      data !== "-",
    );
  if (quiet !== true) note(`loading into ${target.name}, branch ${branch ?? "main"}`);

  const progress = ProgressLine.of(command);
  const file = new DataFile(
    input,
    { ...options, mode },
    () => schemaOf(target.graph, options),
    (text) => note(`warning: ${input.name}: ${text}`),
  );
  const onProgress =
    progress && ((at: LoadProgress) => progress.show(progressText(at, input.bytesRead(), input.seekable?.size)));
  const request = { mode, branch, from, max_deletes: options.maxDeletes, onProgress };
  const loaded = await inFile(input.name, () =>
    writerOf(target.graph)
      .load(file.jsonl(), request)
      .catch((error: unknown) => Promise.reject(file.reworded(error))),
  ).finally(() => {
    progress?.clear();
    input.close();
  });
  if (json === true) return printJson(loaded);
  await print(loadedText(loaded));
  if (mode === "overwrite" && quiet !== true) await noteEffect(target.graph, loaded);
}

function progressText({ phase, type, records }: LoadProgress, bytesRead: number, size = 0): string {
  const share = phase === "reading" && size > 0 ? ` (${Math.min(100, Math.floor((100 * bytesRead) / size))}%)` : "";
  return `${phase}${type === undefined ? "" : ` ${type}`}: ${records.toLocaleString("en")} records${share}`;
}

/** The receipt does not show what an overwrite deleted. The load stands also if its caller may not read. */
async function noteEffect(graph: GraphApi, { commit }: Loaded): Promise<void> {
  if (commit?.parent_commit_id == null) return;
  const range = { from: commit.parent_commit_id, to: commit.graph_commit_id, summary: true };
  const { summary } = await graph.diff(range).catch(() => ({ summary: undefined }));
  if (summary !== undefined)
    note(summary.length === 0 ? "nothing differs" : ["it changed:", ...summary.map(countsText)].join("\n"));
}

async function schemaOf(graph: GraphApi, { branch, from }: Pick<LoadOptions, "branch" | "from">): Promise<string> {
  try {
    return (await graph.schema(branch)).schema_source;
  } catch (error) {
    if (from !== undefined && hasCode(error, "not_found")) return schemaOf(graph, { branch: from });
    if (!hasCode(error, "forbidden")) throw error;
    throw restated(error, `${error.message}; loading CSV, TSV, Arrow or Parquet reads the branch's schema`);
  }
}

function loadedText({ commit, branch, branch_created, mode, nodes, edges, total_entities }: Loaded): string {
  if (commit === null) return "the input has no records; nothing was committed\n";
  const lines = [
    `loaded ${total_entities} record${total_entities === 1 ? "" : "s"} (${mode}) on ${branch_created ? "the new branch " : ""}${branch}: commit ${commit.graph_commit_id}`,
    ...nodes.map(({ name, entities_loaded }) => `  node ${name}: ${entities_loaded}`),
    ...edges.map(({ name, entities_loaded }) => `  edge ${name}: ${entities_loaded}`),
  ];
  return `${lines.join("\n")}\n`;
}
