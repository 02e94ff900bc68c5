/** The commands that keep running, and how they stop. */
import { once, setMaxListeners } from "node:events";
import type { Config } from "../config/config-shape.js";
import { openSources } from "../config/open-sources.js";
import { readConfig } from "../config/read-config.js";
import { Policy } from "../policy/policy.js";
import { readAccess } from "../server/access.js";
import { startServer } from "../server/api-server.js";
import { baseApp, listen, type Listening } from "../server/http-server.js";
import { operationRoutes } from "../server/routes/operations.js";
import { processTelemetry, type Telemetry } from "../server/telemetry.js";
import { Worker } from "../worker/worker.js";
import { print } from "./output.js";

const DEFAULT_BIND = "127.0.0.1:8080";

export interface ServeOptions {
  readonly bind?: string;
  readonly unauthenticated?: boolean;
  readonly worker?: boolean;
}

export interface WorkerOptions {
  readonly config: string;
  readonly once?: boolean;
  readonly bind?: string;
}

export async function serve(given: Config | string, options: ServeOptions): Promise<void> {
  const config = typeof given === "string" ? await readConfig(given) : given;
  const { bind = DEFAULT_BIND, tokens_file, unauthenticated = false } = config.server ?? {};
  const policies = new Map<string, Policy>();
  for (const [id, { policy }] of [...Object.entries(config.sources), ["", config.server ?? {}] as const])
    if (policy !== undefined) policies.set(id, await Policy.read(policy, id === "" ? "server" : "source"));
  const access = await readAccess(tokens_file, options.unauthenticated ?? unauthenticated, policies);
  const telemetry = processTelemetry();
  const worker = options.worker === true ? new Worker(config, telemetry) : undefined;
  const graphs = await openSources(config.sources, telemetry.metrics);
  const stop = stopSignal(telemetry);
  const server = await startServer({ graphs, access, telemetry, bind: options.bind ?? bind });
  if (access.open) telemetry.log.warn("the server is open: anyone who can connect may read and write");
  await whileListening(server, async () => {
    // A stopped sink is reported at exit. It does not take the server down.
    const [sinks] = await Promise.allSettled([worker?.run(false, stop), stop.aborted || once(stop, "abort")]);
    if (sinks.status === "rejected") throw sinks.reason;
  });
}

export async function work(options: WorkerOptions): Promise<void> {
  const config = await readConfig(options.config);
  const telemetry = processTelemetry();
  const worker = new Worker(config, telemetry);
  const stop = stopSignal(telemetry);
  const run = (): Promise<void> => worker.run(options.once === true, stop);
  if (options.once === true && options.bind === undefined) return run();

  const app = baseApp(telemetry);
  operationRoutes(app, telemetry.metrics, () =>
    Promise.resolve(
      worker.failures.size === 0 ? undefined : `stopped sinks: ${[...worker.failures.keys()].join(", ")}`,
    ),
  );
  await whileListening(await listen(app, options.bind ?? "127.0.0.1:0"), run);
}

async function whileListening(server: Listening, run: () => Promise<void>): Promise<void> {
  try {
    await print(`OMNIGRAPH_LISTEN_ADDR=${server.address}\n`);
    await run();
  } finally {
    await server.close();
  }
}

/** The first SIGTERM or SIGINT asks for a clean stop. A second one kills the process, as it would by default. */
function stopSignal({ log }: Telemetry): AbortSignal {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  const stop = (signal: NodeJS.Signals): void => {
    process.off("SIGTERM", stop).off("SIGINT", stop);
    log.info({ signal }, "stopping");
    controller.abort();
  };
  process.on("SIGTERM", stop).on("SIGINT", stop);
  return controller.signal;
}
