import { type Command, Option } from "commander";
import { TOPICS } from "../help.js";
import { branchOption, example, repeatable, withFilters } from "../options.js";

export function addSyncCommands(program: Command): void {
  const sync = program
    .command("sync")
    .summary("Keep a copy up to date in PostgreSQL, LanceDB, Parquet or Kafka")
    .description(
      "Keep a copy of a table or a graph up to date in PostgreSQL, LanceDB, Parquet or Kafka. The first run copies " +
        "every row, and each later run writes only what has changed. The position is stored at the destination, " +
        "so no configuration or state file is needed.",
    )
    .optionsGroup("The copy:")
    .requiredOption(
      "--to <destination>",
      "where to write: postgres://host/database, lancedb:<path>, parquet:<path> or kafka://host:port/<topic prefix>",
    )
    .option("--follow", "keep running, and copy each new change as it is made")
    .addOption(branchOption())
    .option("--name <name>", "a name for this sync, needed only to tell two syncs into one destination apart")
    .optionsGroup("Checking the copy:")
    .addOption(
      new Option("--verify", "only compare the copy with the source, and exit with 9 if they differ").conflicts(
        "follow",
      ),
    )
    .option("--repair", "with --verify, also fix the rows that differ")
    .optionsGroup(TOPICS.table)
    .option("--all-tables", "copy every table of the database, in place of --table");
  withFilters(sync)
    .optionsGroup(TOPICS.filters)
    .addOption(
      repeatable(
        "--mask <column>",
        "replace each value of this column with its HMAC-SHA256; in a graph, write Type.property",
      ),
    )
    .addOption(new Option("--mask-secret <secret>", "the secret key for --mask").env("GRAPHFEED_MASK_SECRET"))
    .addHelpText(
      "after",
      example(
        "sync --lancedb ./data --table docs --to postgres://localhost/app",
        "sync --lancedb ./data --table docs --to postgres://localhost/app --verify",
        "sync --lancedb ./data --all-tables --to lancedb:./replica --follow",
        "sync --store shop.graph --to parquet:./changes",
      ),
    )
    .action(async (options: object, command: Command) => (await import("../run-sync.js")).runSync(options, command));

  program
    .command("tables")
    .summary("List the tables of a LanceDB database")
    .description("List the tables of a LanceDB database, with the key, latest version and row count of each.")
    .addHelpText("after", example("tables --lancedb ./data"))
    .action(async (_options, command: Command) => (await import("../list-tables.js")).printTables(command));
}
