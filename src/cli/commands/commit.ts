import type { Command } from "commander";
import type { FilterRequest } from "../../../feed/changes/filter.js";
import { blockJson, type CommitInfo, MAIN } from "../../../feed/wire.js";
import { BlockPrinter } from "../block-printer.js";
import { timeText } from "../change-text.js";
import {
  branchOption,
  example,
  filtersOf,
  formatOf,
  formatOption,
  limitOption,
  uriOption,
  withFilters,
} from "../options.js";
import { note, print, printable, printJson } from "../output.js";
import { globalsOf, openTarget } from "../target.js";

interface Paging {
  readonly limit?: number;
  readonly pageToken?: string;
}

export function addCommitCommands(program: Command): void {
  const commit = program.command("commit").description("Read history");

  commit
    .command("list [path]")
    .description("List a branch's commits, newest first")
    .addOption(branchOption())
    .addOption(limitOption("at most this many"))
    .option("--page-token <token>", "go on from an earlier page")
    .addHelpText("after", example("commit list shop.graph --limit 10"))
    .action(async (path: string | undefined, options: Paging & { branch?: string }, command: Command) => {
      const { graph } = await openTarget(command, path);
      const page = await graph.commits({ branch: options.branch, limit: options.limit, page_token: options.pageToken });
      if (globalsOf(command).json === true) return printJson(page);
      await print(page.commits.map(commitLine).join(""));
      noteNextPage(page.next_page_token);
    });

  commit
    .command("show <id>")
    .description("Show one commit")
    .addOption(uriOption())
    .addHelpText("after", example("commit show --store shop.graph <id>"))
    .action(async (id: string, _options: unknown, command: Command) => {
      const info = await (await openTarget(command)).graph.commit(id);
      await (globalsOf(command).json === true ? printJson(info) : print(commitText(info)));
    });

  withFilters(commit.command("changes <id>"))
    .description("Show what a commit changed against its first parent")
    .addOption(uriOption())
    .addOption(limitOption("changes in a page; every page is printed"))
    .option("--page-token <token>", "print just this page")
    .addOption(formatOption())
    .addHelpText("after", example("commit changes --store shop.graph <id> --op delete"))
    .action(runChanges);
}

async function runChanges(id: string, options: Paging & FilterRequest, command: Command): Promise<void> {
  const format = formatOf(command);
  const { graph } = await openTarget(command);
  const printer = new BlockPrinter(format);
  let page_token = options.pageToken;
  do {
    const page = await graph.commitChanges(id, { ...filtersOf(options), limit: options.limit, page_token });
    if (options.pageToken !== undefined && format === "json") return print(`${blockJson(page)}\n`);
    page_token = page.next_page_token;
    await print(printer.page([page], page_token !== undefined));
  } while (page_token !== undefined && options.pageToken === undefined);
  if (format === "json") await print("\n");
  noteNextPage(page_token);
}

function noteNextPage(token: string | undefined): void {
  if (token !== undefined) note(`more with: --page-token ${token}`);
}

function commitLine({ graph_commit_id, graph_branch, created_at, actor_id }: CommitInfo): string {
  return `${printable(`${graph_commit_id}  ${graph_branch ?? MAIN}  ${timeText(created_at)}${actor_id === null ? "" : `  by ${actor_id}`}`)}\n`;
}

function commitText(info: CommitInfo): string {
  const fields = Object.entries({
    commit: info.graph_commit_id,
    branch: info.graph_branch ?? MAIN,
    version: info.graph_manifest_version,
    parent: info.parent_commit_id,
    merged: info.merged_parent_commit_id,
    actor: info.actor_id,
    time: timeText(info.created_at),
  });
  return fields
    .flatMap(([name, value]) => (value === null ? [] : `${name.padEnd(8)} ${printable(String(value))}\n`))
    .join("");
}
