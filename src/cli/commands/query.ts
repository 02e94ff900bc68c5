import { type Command, Option } from "commander";
import { type MutateRequest, writerOf, type Written } from "../../client/api.js";
import { readJsonText } from "../../client/protocol.js";
import { inFile, readUserText } from "../../config/user-files.js";
import { branchOption, example, uriOption } from "../options.js";
import { note, print, printable, printJson } from "../output.js";
import { globalsOf, openTarget } from "../target.js";

interface QueryOptions {
  readonly query?: string;
  readonly queryString?: string;
  readonly params?: string;
  readonly paramsFile?: string;
  readonly branch?: string;
  readonly ifCommit?: string;
  readonly format?: string;
}

export function addQueryCommands(program: Command): void {
  const verb = (usage: string, description: string): Command =>
    program
      .command(usage)
      .description(description)
      .addOption(uriOption())
      .addOption(new Option("--query <file>", "read the GQ text from this file").conflicts("queryString"))
      .option("-e, --query-string <text>", "the GQ text, in place of --query");

  verb("query", "Run a read-only statement in GQ, the language of graphs")
    .addOption(
      new Option("--format <format>", "one JSON document, or one row on each line (jsonl, the default)").choices([
        "json",
        "jsonl",
      ]),
    )
    .addHelpText("after", example("query --store shop.graph -e 'branch merge draft dry run'"))
    .action(async (options: QueryOptions, command: Command) => {
      const request = await requestOf(undefined, options, command);
      const read = await (await openTarget(command)).graph.query(request);
      if (options.format === "json" || globalsOf(command).json === true) return print(`${readJsonText(read)}\n`);
      await print(read.rows.map((row) => `${row}\n`).join(""));
      if (read.page?.next_page_token !== undefined) note(`more with: after page "${read.page.next_page_token}"`);
    });

  verb("mutate", "Change a graph with a GQ mutation or statement")
    .argument("[name]", "the name of the mutation to run, if the text has several")
    .addOption(new Option("--params <json>", "the mutation's parameters, as a JSON object").conflicts("paramsFile"))
    .option("--params-file <file>", "read the parameters from this JSON file")
    .addOption(branchOption())
    .option(
      "--if-commit <id>",
      "write only if this is still the latest commit of the branch, and otherwise exit with 4",
    )
    .addHelpText("after", example(`mutate --store shop.graph --query stock.gq --params '{"sku":"a"}'`))
    .action(async (name: string | undefined, options: QueryOptions, command: Command) => {
      const request = await requestOf(name, options, command);
      const target = await openTarget(command);
      if (globalsOf(command).quiet !== true) note(`writing to ${target.name}`);
      const written = await inFile(options.query ?? "the query", () => writerOf(target.graph).mutate(request));
      await (globalsOf(command).json === true ? printJson(written) : print(`${printable(writtenText(written))}\n`));
    });
}

async function requestOf(name: string | undefined, options: QueryOptions, command: Command): Promise<MutateRequest> {
  const query = options.query === undefined ? options.queryString : await readUserText(options.query, "the query");
  if (query === undefined) command.error("error: give --query <file> or -e <text>");
  const params =
    options.paramsFile === undefined ? options.params : await readUserText(options.paramsFile, "the parameters");
  return { query, name, params, branch: options.branch, if_commit: options.ifCommit };
}

function writtenText({ query_name, branch, affected_nodes, affected_edges, commit, outcome }: Written): string {
  const effect =
    outcome === undefined ? `${affected_nodes} nodes, ${affected_edges} edges` : (outcome.merge ?? outcome.kind);
  return `${query_name} on ${branch}: ${effect}${commit === null ? "" : `; ${commit.kind} commit ${commit.graph_commit_id}`}`;
}
