import { type Command, Option } from "commander";
import { type CommitInfo, MAIN } from "../../../feed/wire.js";
import { type CommitsRequest, writerOf } from "../../client/api.js";
import { noteNextPage, printPages } from "../block-printer.js";
import { timeText } from "../change-text.js";
import {
  branchOption,
  changeOptionsOf,
  example,
  formatOption,
  limitOption,
  type PagingOptions,
  pathArgument,
  repeatable,
  uriOption,
  withChangeOptions,
  withPaging,
} from "../options.js";
import { note, print, printable, printJson } from "../output.js";
import { globalsOf, openTarget } from "../target.js";
import { noteUnknownTypes } from "../typos.js";

export function addCommitCommands(program: Command): void {
  const commit = program
    .command("commit")
    .summary("List the commits, or show what one of them changed")
    .description("List and inspect commits. Each version of a table is one commit, which you can name as in v12.")
    .addHelpText("after", example("commit list --lancedb ./data --table docs", "commit list shop.graph"));

  commit
    .command("list")
    .addArgument(pathArgument())
    .description("List the commits, newest first")
    .addOption(branchOption())
    .addOption(repeatable("--id <id>", "only the commits that changed the row with this id"))
    .addOption(repeatable("--type <name>", "only the commits that changed this type of a graph"))
    .addOption(limitOption("list at most this many commits"))
    .option("--page-token <token>", "continue an earlier list, from the token that it printed")
    .addOption(
      new Option("--unpublished", "list a graph's open proposals instead: commits that wait to be published").conflicts(
        "unattached",
      ),
    )
    .option("--unattached", "list a graph's unattached snapshots instead: trial commits that cannot be published")
    .addHelpText(
      "after",
      example(
        "commit list --lancedb ./data --table docs --limit 10",
        "commit list shop.graph --type Product --id kettle",
      ),
    )
    .action(
      async (
        path: string | undefined,
        options: PagingOptions &
          Pick<CommitsRequest, "branch" | "type" | "id"> & { unpublished?: true; unattached?: true },
        command: Command,
      ) => {
        const { graph } = await openTarget(command, path);
        const page = await graph.commits({
          listing: (options.unpublished && "unpublished") ?? (options.unattached && "unattached"),
          branch: options.branch,
          type: options.type,
          id: options.id,
          limit: options.limit,
          page_token: options.pageToken,
        });
        if (page.commits.length === 0) await noteUnknownTypes(graph, options);
        if (globalsOf(command).json === true) return printJson(page);
        await print(page.commits.map(commitLine).join(""));
        if (page.unreadable_commits !== undefined)
          note(`warning: commits whose changes can no longer be read are not listed (${page.unreadable_commits})`);
        noteNextPage(page.next_page_token);
      },
    );

  commit
    .command("show <id>")
    .description("Show a commit's parent, author and time")
    .addOption(uriOption())
    .addHelpText(
      "after",
      example("commit show --lancedb ./data --table docs v12", "commit show --store shop.graph <id>"),
    )
    .action(async (id: string, _options: unknown, command: Command) => {
      const info = await (await openTarget(command)).graph.commit(id);
      await (globalsOf(command).json === true ? printJson(info) : print(commitText(info)));
    });

  commit
    .command("publish <id>")
    .description("Add a graph's proposal (a prepared commit) to its branch, unchanged")
    .addOption(uriOption())
    .addHelpText("after", example("commit publish --store shop.graph <id>"))
    .action(async (id: string, _options: unknown, command: Command) => {
      const info = await writerOf((await openTarget(command)).graph).publishCommit(id);
      await (globalsOf(command).json === true ? printJson(info) : print(`published ${info.graph_commit_id}\n`));
    });

  commit
    .command("drop <id>")
    .description("Discard a graph's proposal or unattached snapshot")
    .addOption(uriOption())
    .addHelpText("after", example("commit drop --store shop.graph <id>"))
    .action(async (id: string, _options: unknown, command: Command) => {
      await writerOf((await openTarget(command)).graph).dropCommit(id);
      await (globalsOf(command).json === true
        ? printJson({ graph_commit_id: id, dropped: true })
        : print(`dropped ${id}\n`));
    });

  withPaging(withChangeOptions(commit.command("changes <id>")))
    .description("Show the rows that a commit changed, compared with the previous commit of its branch")
    .addOption(uriOption())
    .addOption(formatOption())
    .addHelpText(
      "after",
      example("commit changes --lancedb ./data --table docs v12", "commit changes --store shop.graph <id> --op delete"),
    )
    .action(runChanges);
}

function runChanges(id: string, { limit }: PagingOptions, command: Command): Promise<void> {
  return printPages(command, undefined, (graph, page_token) =>
    graph.commitChanges(id, { ...changeOptionsOf(command), limit, page_token }),
  );
}

function commitLine({ graph_commit_id, graph_branch, created_at, actor_id }: CommitInfo): string {
  return `${printable(`${graph_commit_id}  ${graph_branch ?? MAIN}  ${timeText(created_at)}${actor_id === null ? "" : `  by ${actor_id}`}`)}\n`;
}

function commitText(info: CommitInfo): string {
  const fields = Object.entries({
    commit: info.graph_commit_id,
    branch: info.graph_branch ?? MAIN,
    kind: info.published ? null : info.kind,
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
