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
import { example, refuseBlankValues } from "./options.js";
import { checkRepeatedFlags } from "./repeated-flags.js";
import type { GlobalOptions } from "./target.js";
import { refuseCommand, refuseExtraArguments } from "./typos.js";

const program = new Command("graphfeed")
  .description("Tells consumers exactly what changed, commit by commit.")
  .version(VERSION)
  .option("--store <path>", "open a graph's folder or s3:// address directly")
  .option("--lancedb <path>", "read a table of this LanceDB folder or s3:// address")
  .option("--table <name>", "the table")
  .option("--key <columns>", "its key, as column[,column…] (default: its primary key, else id)", splitKey)
  .addOption(
    new Option("--on-duplicate-key <policy>", "fail (the default), or take the row stored last").choices([
      "fail",
      "last",
    ]),
  )
  .addOption(
    new Option("--on-null-key <policy>", "fail (the default), or leave such rows out").choices(["fail", "skip"]),
  )
  .option("--assume-unique-keys", "do not look for a second row with a changed row's key")
  .option("--server <url>", "go through a server, with the token in GRAPHFEED_BEARER_TOKEN")
  .option("--graph <id>", "the graph's id on the server")
  .option("--as <actor>", "record this actor on a direct write; through a server, insist that the token is theirs")
  .option("--json", "print JSON, errors too")
  .option("--quiet", "print no progress, and do not name the target of a write")
  .option("--yes", "do not ask before overwriting or deleting a branch through a server or on S3, or cleaning up there")
  .configureHelp({ showGlobalOptions: true })
  .addHelpText(
    "after",
    example(
      "sync --lancedb ./data --table docs --to postgres://localhost/app",
      "init --schema shop.pg shop.graph",
      "load --data stock.jsonl --mode merge shop.graph",
      "changes poll --store shop.graph --start beginning",
      "changes poll --lancedb ./data --table docs --start after:v12",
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
