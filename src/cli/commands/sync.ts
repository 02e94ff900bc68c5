import { type Command, Option } from "commander";
import { branchOption, example, repeatable, withFilters } from "../options.js";

export function addSyncCommands(program: Command): void {
  withFilters(program.command("sync"))
    .description("Keep a copy in PostgreSQL, LanceDB, Parquet or Kafka in step, without a configuration file")
    .requiredOption(
      "--to <destination>",
      "postgres://host/database, lancedb:<path>, parquet:<path> or kafka://host:port/<prefix>",
    )
    .addOption(repeatable("--mask <Type.property>", "put an HMAC-SHA256 in place of each value"))
    .addOption(new Option("--mask-secret <secret>", "the HMAC's secret").env("GRAPHFEED_MASK_SECRET"))
    .option("--all-tables", "every table of --lancedb")
    .addOption(branchOption())
    .option("--follow", "go on with each new commit")
    .addOption(
      new Option("--verify", "only compare the copy with the source; exit 9 if they differ").conflicts("follow"),
    )
    .option("--repair", "with --verify, write the rows that differ")
    .option("--name <name>", "tells two syncs into one destination apart")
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
    .description("List a LanceDB database's tables, with their keys, versions and row counts")
    .addHelpText("after", example("tables --lancedb ./data"))
    .action(async (_options, command: Command) => (await import("../list-tables.js")).printTables(command));
}
