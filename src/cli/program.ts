import { Command, CommanderError, Option } from "commander";
import { VERSION } from "../process/version.js";
import { splitKey } from "../table/key-names.js";
import { addBranchCommands } from "./commands/branch.js";
import { addChangeCommands } from "./commands/changes.js";
import { addCommitCommands } from "./commands/commit.js";
import { addDiffCommand } from "./commands/diff.js";
import { addGraphCommands } from "./commands/graph.js";
import { addMaintenanceCommands } from "./commands/maintain.js";
import { addQueryCommands } from "./commands/query.js";
import { addSchemaCommands } from "./commands/schema.js";
import { addServiceCommands } from "./commands/services.js";
import { addSinkCommands } from "./commands/sink.js";
import { addSyncCommands } from "./commands/sync.js";
import { reportFailure, reportUsage } from "./failure.js";
import { formatHelp, TOPICS } from "./help.js";
import { example, refuseBlankValues } from "./options.js";
import { checkRepeatedFlags } from "./repeated-flags.js";
import type { GlobalOptions } from "./target.js";
import { refuseCommand, refuseExtraArguments } from "./typos.js";

const program = new Command("graphfeed")
  .description(
    "graphfeed tells you which rows of a LanceDB table were inserted, updated or deleted in each version. It can " +
      "print those changes, keep a copy of the table up to date in PostgreSQL or LanceDB, or send them to Kafka " +
      "and other systems. It does the same for its own versioned graphs, which you do not need for a table.\n\n" +
      "For a command's options and examples, run: graphfeed <command> --help",
  )
  .optionsGroup(TOPICS.table)
  .option("--lancedb <path>", "the folder or s3:// address of the LanceDB database")
  .option("--table <name>", "the name of the table")
  .option(
    "--key <columns>",
    "the columns that identify a row, as a,b (default: the table's primary key, or else the column id)",
    splitKey,
  )
  .addOption(
    new Option(
      "--on-duplicate-key <policy>",
      "when two rows have the same key: fail (the default), or use the row that was stored last",
    ).choices(["fail", "last"]),
  )
  .addOption(
    new Option("--on-null-key <policy>", "when a row's key is null: fail (the default), or skip the row").choices([
      "fail",
      "skip",
    ]),
  )
  .option("--assume-unique-keys", "save time by not checking whether another row has the key of a changed row")
  .optionsGroup(TOPICS.graph)
  .option("--store <path>", "the folder or s3:// address of a graph")
  .option("--server <url>", "the address of a server; put its token in GRAPHFEED_BEARER_TOKEN")
  .option("--graph <id>", "the id of the table or graph on the server")
  .option("--as <actor>", "record this name as the author of a write; with --server, fail unless the token is theirs")
  .optionsGroup(TOPICS.output)
  .option("--json", "print results and errors as JSON")
  .option("--quiet", "do not print progress, or where a write goes")
  .optionsGroup(TOPICS.general)
  .option("--yes", "do not ask before an overwrite, a branch deletion or a cleanup, on S3 or through a server")
  .version(VERSION, "-V, --version", "print the version of graphfeed")
  .helpOption("-h, --help", "print this help")
  .configureHelp({ showGlobalOptions: true, formatHelp })
  .addHelpText(
    "after",
    example(
      "sync --lancedb ./data --table docs --to postgres://localhost/app",
      "changes poll --lancedb ./data --table docs --start after:v12",
      "diff --lancedb ./data --table docs --from v3 --to v9",
      "init --schema shop.pg shop.graph",
      "load --data stock.jsonl --mode merge shop.graph",
      "changes poll --store shop.graph --start beginning",
    ),
  )
  .allowExcessArguments()
  .showHelpAfterError("(add --help for usage)")
  .exitOverride();

for (const add of [
  addSyncCommands,
  addGraphCommands,
  addSchemaCommands,
  addBranchCommands,
  addCommitCommands,
  addChangeCommands,
  addDiffCommand,
  addQueryCommands,
  addMaintenanceCommands,
  addServiceCommands,
  addSinkCommands,
])
  add(program);

checkRepeatedFlags(program);
program.on("command:*", ([word = ""]: string[]) => refuseCommand(program, word));
program.hook("preAction", (_program, command) => {
  refuseExtraArguments(command);
  refuseBlankValues(command);
});

try {
  await program.parseAsync();
} catch (error) {
  const json = program.opts<GlobalOptions>().json === true;
  process.exitCode = await (error instanceof CommanderError ? reportUsage(error, json) : reportFailure(error, json));
}
