import { type Command, Option } from "commander";
import { GRAPH_ID } from "../../client/protocol.js";
import { example } from "../options.js";
import type { ServeOptions, WorkerOptions } from "../run-services.js";
import { globalsOf, storeOf, tablesOf } from "../target.js";

export function addServiceCommands(program: Command): void {
  program
    .command("serve")
    .description("Serve graphs over HTTP")
    .option("--config <file>", "the YAML configuration; or name one source, and its id with --graph")
    .option("--bind <host:port>", "where to listen (default: 127.0.0.1:8080)")
    .option("--unauthenticated", "with no tokens, let anyone who can connect read and write")
    .option("--policy <file>", "the one source's policy")
    .option("--all-tables", "serve every table of --lancedb, as <graph>.<table>")
    .option("--worker", "also run the configuration's sinks")
    .addHelpText(
      "after",
      example("serve --store shop.graph --graph shop --unauthenticated", "serve --config graphfeed.yaml --worker"),
    )
    .action(async (options: ServeOptions & { config?: string; policy?: string }, command: Command) => {
      const store = storeOf(command);
      const source = tablesOf(command) ?? (store === undefined ? undefined : { store });
      const { graph = source && "table" in source ? source.table : undefined } = globalsOf(command);
      if (options.config !== undefined && (source ?? graph ?? options.policy) !== undefined)
        command.error("error: --config names the graphs, so it excludes --store, --lancedb, --graph and --policy");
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
    .description("Deliver the feed to the configuration's sinks")
    .requiredOption("--config <file>", "the YAML configuration")
    .option("--once", "exit when every sink has caught up")
    .addOption(
      new Option("--keep-running", "stay up when every sink has stopped, to be scraped and reset").conflicts("once"),
    )
    .option("--bind <host:port>", "where /healthz, /readyz and /metrics are served (default: a free loopback port)")
    .addHelpText("after", example("worker --config graphfeed.yaml --once"))
    .action(async (options: WorkerOptions) => {
      const { work } = await import("../run-services.js");
      return work(options);
    });
}
