import { type Command, Option } from "commander";
import { GRAPH_ID } from "../../client/protocol.js";
import { example } from "../options.js";
import type { ServeOptions, WorkerOptions } from "../run-services.js";
import { globalsOf, storeOf, tablesOf } from "../target.js";

export function addServiceCommands(program: Command): void {
  program
    .command("serve")
    .summary("Serve tables and graphs over HTTP, with a web console")
    .description(
      "Serve tables and graphs over HTTP, with a web console. Name them in a configuration file, or name one " +
        "with --lancedb or --store and give it an id with --graph. The id of a table defaults to its name.",
    )
    .option("--config <file>", "the YAML configuration file")
    .option("--bind <host:port>", "the address to listen on (default: 127.0.0.1:8080)")
    .option("--unauthenticated", "run without tokens, so that anyone who can connect may read and write")
    .option("--policy <file>", "without --config, the file of access rules for the table or graph")
    .option(
      "--all-tables",
      "serve every table of --lancedb, each with the id <graph>.<table>, where --graph gives the first part",
    )
    .option("--worker", "also deliver changes to the sinks in --config, as the worker command does")
    .addHelpText(
      "after",
      example(
        "serve --lancedb ./data --table docs --unauthenticated",
        "serve --store shop.graph --graph shop --unauthenticated",
        "serve --config graphfeed.yaml --worker",
      ),
    )
    .action(async (options: ServeOptions & { config?: string; policy?: string }, command: Command) => {
      const store = storeOf(command);
      const source = tablesOf(command) ?? (store === undefined ? undefined : { store });
      const { graph = source && "table" in source ? source.table : undefined } = globalsOf(command);
      if (options.config !== undefined && (source ?? graph ?? options.policy) !== undefined)
        command.error(
          "error: --config names the sources, so it cannot be used with --store, --lancedb, --graph or --policy",
        );
      const { serve } = await import("../run-services.js");
      if (options.config !== undefined) return serve(options.config, options);
      if (source === undefined)
        command.error("error: give --config <file>, --store <path> --graph <id>, or --lancedb <path> --table <name>");
      if (graph === undefined || !GRAPH_ID.test(graph))
        command.error("error: give a --graph id of 1 to 64 letters, digits, '_' and '-'");
      if (options.worker === true) command.error("error: --worker needs --config");
      return serve({ sources: { [graph]: { ...source, policy: options.policy } } }, options);
    });

  program
    .command("worker")
    .summary("Deliver changes to the destinations in a configuration file")
    .description(
      "Deliver changes to the sinks in a configuration file, until you stop it. A sink is a destination, such " +
        "as Kafka, PostgreSQL or a webhook.",
    )
    .requiredOption("--config <file>", "the YAML configuration file")
    .option("--once", "exit when every sink has caught up")
    .addOption(
      new Option(
        "--keep-running",
        "do not exit when errors have stopped every sink, so that you can still read the metrics and reset the sinks",
      ).conflicts("once"),
    )
    .option("--bind <host:port>", "the address for /healthz, /readyz and /metrics (default: a free port on 127.0.0.1)")
    .addHelpText("after", example("worker --config graphfeed.yaml --once"))
    .action(async (options: WorkerOptions) => {
      const { work } = await import("../run-services.js");
      return work(options);
    });
}
