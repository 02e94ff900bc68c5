import { type Command, Option } from "commander";
import { type Merged, writerOf } from "../../client/api.js";
import { printPages } from "../block-printer.js";
import { countsText, schemaLines } from "../change-text.js";
import { confirm } from "../confirm.js";
import { diffOptionsOf, example, formatOf, uriOption, withDiffOptions } from "../options.js";
import { note, print, printJson } from "../output.js";
import { globalsOf, openTarget, type Target } from "../target.js";

interface Into {
  readonly into?: string;
}

interface MergeOptions extends Into {
  readonly deleteBranch?: boolean;
  readonly dryRun?: boolean;
  readonly summary?: boolean;
  readonly asCommit?: boolean;
  readonly details?: boolean;
}

export function addBranchCommands(program: Command): void {
  const branch = program
    .command("branch")
    .description("Create, list, compare, merge and delete branches")
    .addHelpText("after", example("branch create draft --store shop.graph", "branch merge draft --store shop.graph"));
  const verb = (usage: string, description: string, sample: string): Command =>
    branch
      .command(usage)
      .description(description)
      .addOption(uriOption())
      .addHelpText("after", example(`branch ${sample} --store shop.graph`));
  const into = (): Option =>
    new Option("--into <branch>", "the target branch, which would receive the changes (default: main)");

  verb("create <name>", "Create a branch. No data is copied", "create draft")
    .addOption(
      new Option("--from <branch>", "start at the latest commit of this branch (default: main)").conflicts(
        "fromCommit",
      ),
    )
    .option("--from-commit <id>", "start at this commit")
    .action(async (name: string, { from, fromCommit }: { from?: string; fromCommit?: string }, command: Command) => {
      const created = await writerOf((await writeTarget(command)).graph).createBranch({
        name,
        from,
        from_commit: fromCommit,
      });
      await answer(command, created, `created ${name} at commit ${created.from_commit_id}\n`);
    });

  verb("list", "List the branches", "list").action(async (_options: unknown, command: Command) => {
    const listing = await (await openTarget(command)).graph.branches();
    await answer(command, listing, listing.branches.map((name) => `${name}\n`).join(""));
  });

  verb("delete <name>", "Delete a branch. Its commits can still be read by their ids", "delete draft").action(
    async (name: string, _options: unknown, command: Command) => {
      const target = await writeTarget(command);
      await confirmDeleting(command, target, name);
      await answer(command, await writerOf(target.graph).deleteBranch(name), `deleted ${name}\n`);
    },
  );

  verb(
    "merge-base <source>",
    "Show the common ancestor that a merge would compare both branches with",
    "merge-base draft",
  )
    .addOption(into())
    .action(async (source: string, options: Into, command: Command) => {
      const base = await (await openTarget(command)).graph.mergeBase({ source, target: options.into });
      await answer(command, base, `${base.merge_base.graph_commit_id}\n`);
    });

  withDiffOptions(
    verb(
      "diff <source>",
      "Show what a branch changed since its common ancestor with the target",
      "diff draft --summary",
    ).addOption(into().helpGroup("What to compare:")),
  ).action(runReview);

  verb("merge <source>", "Merge the branch <source> into the target, as one commit", "merge draft --dry-run --summary")
    .addOption(into())
    .addOption(
      new Option(
        "--delete-branch",
        "delete <source> after the merge, unless it got another commit meanwhile",
      ).conflicts("dryRun"),
    )
    .option("--dry-run", "only check whether the merge would succeed, and write nothing")
    .addOption(
      new Option(
        "--as-commit",
        "prepare the merge as a proposal, which changes no branch until you run 'commit publish'",
      ).conflicts(["dryRun", "deleteBranch"]),
    )
    .option(
      "--details",
      "with --json, show each conflicting row as it is in the common ancestor, the source and the target",
    )
    .option("--summary", "with --dry-run, count the changes that the target would receive")
    .action(runMerge);
}

function runReview(source: string, { into: target }: Into, command: Command): Promise<void> {
  const options = diffOptionsOf(command);
  // A person is shown a change of schema. A program has to ask for it, since its images then differ in shape.
  const schema_changes = options.schema_changes ?? (formatOf(command) === "text" ? "emit" : undefined);
  return printPages(command, source, (graph, page_token) =>
    graph.branchDiff({ ...options, schema_changes, source, target, page_token }),
  );
}

async function runMerge(
  source: string,
  { into, deleteBranch, dryRun, summary, asCommit, details }: MergeOptions,
  command: Command,
): Promise<void> {
  const target = await (dryRun === true ? openTarget(command) : writeTarget(command));
  if (deleteBranch === true) await confirmDeleting(command, target, source);
  const merged = await writerOf(target.graph).merge({
    source,
    target: into,
    delete_branch: deleteBranch,
    dry_run: dryRun,
    summary,
    as_commit: asCommit,
    details,
  });
  await answer(command, merged, mergedText(merged));
  if (merged.branch_deleted === false) note(`warning: ${merged.branch_delete_error_details?.error ?? ""}`);
}

function mergedText({
  source,
  target,
  outcome,
  commit,
  dry_run,
  summary = [],
  branch_deleted,
  ...differences
}: Merged): string {
  const title = `${dry_run === true ? "dry run of " : ""}${source} into ${target}: ${outcome.replaceAll("_", " ")}`;
  const lines = [
    commit === null ? title : `${title}, ${commit.published ? "commit" : "proposal"} ${commit.graph_commit_id}`,
    ...schemaLines(differences),
    ...summary.map(countsText),
  ];
  return `${[...lines, ...(branch_deleted === true ? [`deleted ${source}`] : [])].join("\n")}\n`;
}

async function writeTarget(command: Command): Promise<Target> {
  const target = await openTarget(command);
  if (globalsOf(command).quiet !== true) note(`writing to ${target.name}`);
  return target;
}

async function confirmDeleting(command: Command, { remote, name }: Target, branch: string): Promise<void> {
  if (remote && globalsOf(command).yes !== true)
    await confirm(`Delete branch ${branch} of ${name}?`, "this deletes a branch through a server");
}

function answer(command: Command, json: object, text: string): Promise<void> {
  return globalsOf(command).json === true ? printJson(json) : print(text);
}
