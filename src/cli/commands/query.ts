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
      .addOption(new Option("--query <file>", "a .gq file").conflicts("queryString"))
      .option("-e, --query-string <text>", "the text itself");

  verb("query", "Run a GQ statement that reads")
    .addOption(
      new Option("--format <format>", "one json document, or a row a line (the default)").choices(["json", "jsonl"]),
    )
    .addHelpText("after", example("query --store shop.graph -e 'branch merge draft dry run'"))
    .action(async (options: QueryOptions, command: Command) => {
      const request = await requestOf(undefined, options, command);
      const read = await (await openTarget(command)).graph.query(request);
      if (options.format === "json" || globalsOf(command).json === true) return print(`${readJsonText(read)}\n`);
      await print(read.rows.map((row) => `${row}\n`).join(""));
      if (read.page?.next_page_token !== undefined) note(`more with: after page "${read.page.next_page_token}"`);
    });

  verb("mutate [name]", "Run a GQ mutation as one commit, or a statement that writes")
    .addOption(new Option("--params <json>", "the parameters, as an object").conflicts("paramsFile"))
    .option("--params-file <file>", "the same, from a file")
    .addOption(branchOption())
    .option("--if-commit <id>", "only if this is still the branch's head")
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
