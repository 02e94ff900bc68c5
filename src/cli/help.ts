/** The layout of `--help`: commands by job, and options by topic. */
import type { Command, Help, Option } from "commander";

/** The headings that several commands share. They come in this order, after a command's own headings. */
export const TOPICS = {
  table: "To read a LanceDB table:",
  graph: "To use a graph or a server:",
  filters: "Which rows and columns:",
  output: "Output:",
  general: "General:",
} as const;

const JOBS = {
  "Keep a copy:": ["sync", "export", "tables"],
  "Read changes:": ["changes", "diff", "commit"],
  "Run as a service:": ["worker", "serve", "sink", "config"],
  "Work on a graph:": ["init", "load", "schema", "branch", "mutate", "query", "snapshot"],
  "Maintain a graph:": ["cleanup", "optimize", "promote", "check"],
};

const READ_A_CONFIGURATION = ["worker", "sink", "config"];
const NEED_STORAGE = ["init", ...JOBS["Maintain a graph:"]];
const WRITE_A_GRAPH = [
  ...NEED_STORAGE,
  ...["load", "mutate", "schema plan", "schema apply", "commit publish", "commit drop"],
  ...["branch create", "branch delete", "branch merge"],
];
const ASK_FIRST = ["load", "branch delete", "branch merge", "cleanup"];

/** Commander's own layout puts the options before the commands, and all global options in one list. */
export function formatHelp(command: Command, help: Help): string {
  const commands = commandsByJob(command).map(([heading, members]) => ({
    heading,
    rows: members.map((member) => ({
      term: help.subcommandTerm(member).replace(" [options]", ""),
      text: help.subcommandDescription(member),
    })),
  }));
  const positional = help
    .visibleArguments(command)
    .map((argument) => ({ term: help.argumentTerm(argument), text: help.argumentDescription(argument) }));
  const options = optionsByTopic(command, help).map(([heading, members]) => ({
    heading,
    rows: members.map((option) => ({ term: help.optionTerm(option), text: help.optionDescription(option) })),
  }));
  const lists = [commands, [{ heading: "Arguments:", rows: positional }, ...options]].flatMap((sections) => {
    const width = Math.max(...sections.flatMap(({ rows }) => rows.map(({ term }) => term.length)));
    return sections.flatMap(({ heading, rows }) =>
      help.formatItemList(
        heading,
        rows.map(({ term, text }) => help.formatItem(term, width, text, help)),
        help,
      ),
    );
  });
  const description = help.boxWrap(command.description(), help.helpWidth ?? 80);
  return [`Usage: ${help.commandUsage(command)}`, "", description, "", ...lists].join("\n");
}

function commandsByJob({ commands, parent }: Command): [heading: string, members: Command[]][] {
  const jobs = Object.entries(parent === null ? JOBS : {}).map(([heading, names]): [string, Command[]] => [
    heading,
    names.flatMap((name) => commands.filter((command) => command.name() === name)),
  ]);
  return [...jobs, ["Commands:", commands.filter((command) => !jobs.some(([, members]) => members.includes(command)))]];
}

function optionsByTopic(command: Command, help: Help): [heading: string, members: Option[]][] {
  const own = help.visibleOptions(command);
  const globals = help.visibleGlobalOptions(command).filter((option) => isOfUse(option, command));
  const headingOf = (option: Option): string => option.helpGroupHeading ?? "Options:";
  // `--uri` is explained by `--store`, so it comes after it, and `--help` comes last.
  const isLate = ({ long }: Option): boolean => long === "--uri" || long === "--help";
  const options = [...own.filter((option) => !isLate(option)), ...globals, ...own.filter(isLate)];
  const shared: string[] = Object.values(TOPICS);
  const headings = new Set([...own.map(headingOf).filter((heading) => !shared.includes(heading)), ...shared]);
  return [...headings].map((heading) => [heading, options.filter((option) => headingOf(option) === heading)]);
}

/** Every command accepts every global option, but its help shows only those that it has a use for. */
function isOfUse({ long, helpGroupHeading }: Option, command: Command): boolean {
  const path = command.parent?.parent ? `${command.parent.name()} ${command.name()}` : command.name();
  const isAmong = (names: readonly string[]): boolean => names.some((name) => `${path} `.startsWith(`${name} `));
  if (long === "--version") return false;
  if (long === "--yes") return isAmong(ASK_FIRST);
  if (long === "--as") return isAmong(WRITE_A_GRAPH);
  if (long === "--server" && isAmong([...NEED_STORAGE, "serve"])) return false;
  if (long === "--graph" && isAmong(NEED_STORAGE)) return path === "cleanup";
  if (helpGroupHeading === TOPICS.table) return !isAmong([...READ_A_CONFIGURATION, ...WRITE_A_GRAPH]);
  if (helpGroupHeading === TOPICS.graph) return !isAmong([...READ_A_CONFIGURATION, "tables"]);
  return true;
}
