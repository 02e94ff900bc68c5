/** The server and the worker as processes. Fastify loads only for one that listens, which `worker --once` does not. */
import { pause } from "../../feed/backoff.js";
import { Deployment } from "../app/deployment.js";
import { ServedSources } from "../app/served-sources.js";
import type { Config } from "../config/config-shape.js";
import { readConfig } from "../config/read-config.js";
import { processTelemetry, type Telemetry } from "../process/telemetry.js";
import { accessOf } from "../server/access.js";
import type { Listening } from "../server/http-server.js";
import { ConfiguredSink } from "../worker/configured-sink.js";
import { keepPromoted, measurePromotions } from "../worker/promotions.js";
import { reloader } from "../worker/reload.js";
import { Worker } from "../worker/worker.js";
import { print } from "./output.js";
import { stopSignal } from "./stop-signal.js";

const DEFAULT_BIND = "127.0.0.1:8080";

export interface ServeOptions {
  readonly bind?: string;
  readonly unauthenticated?: boolean;
  readonly worker?: boolean;
}

export interface WorkerOptions {
  readonly config: string;
  readonly once?: boolean;
  readonly keepRunning?: boolean;
  readonly bind?: string;
}

export async function serve(given: Config | string, options: ServeOptions): Promise<void> {
  const config = typeof given === "string" ? await readConfig(given) : given;
  const { bind = DEFAULT_BIND, max_streams } = config.server ?? {};
  const access = await accessOf(config, options.unauthenticated);
  const telemetry = processTelemetry();
  await running(config, telemetry, async (deployment) => {
    const worker = options.worker === true ? new Worker(deployment, telemetry, "lasting") : undefined;
    const served = await ServedSources.open(deployment, telemetry.log);
    const { graphs, remotes } = served;
    const { log } = telemetry;
    const reload =
      worker && typeof given === "string"
        ? reloader({ path: given, deployment, worker, log, serves: true })
        : undefined;
    const stop = stopSignal(log, reload);
    const configured = worker ?? { sinks: ConfiguredSink.all(deployment) };
    const sinks = (): ConfiguredSink[] => configured.sinks;
    const limits = max_streams === undefined ? {} : { readers: max_streams };
    const { startServer } = await import("../server/api-server.js");
    const server = await startServer({ graphs, remotes, access, telemetry, sinks, limits, bind: options.bind ?? bind });
    if (access.open) log.warn("the server is open: anyone who can connect may read and write");
    void served.watch(stop);
    // A stopped sink is reported at exit. It does not take the server down.
    await whileListening(server, () => promoting(deployment, telemetry, worker?.run(stop) ?? pause(Infinity, stop)));
  });
}

export async function work(options: WorkerOptions): Promise<void> {
  const config = await readConfig(options.config);
  const telemetry = processTelemetry();
  await running(config, telemetry, async (deployment) => {
    const mode = options.once === true ? "once" : options.keepRunning === true ? "lasting" : "alone";
    const worker = new Worker(deployment, telemetry, mode);
    const { log } = telemetry;
    const reload =
      mode === "once" ? undefined : reloader({ path: options.config, deployment, worker, log, serves: false });
    const stop = stopSignal(log, reload);
    const run = (): Promise<void> =>
      options.once === true
        ? worker.run(stop).finally(() => keepPromoted(deployment, log, true, stop))
        : promoting(deployment, telemetry, worker.run(stop));
    if (options.once === true && options.bind === undefined) return run();

    const { baseApp, listen } = await import("../server/http-server.js");
    const { operationRoutes } = await import("../server/routes/operations.js");
    const app = baseApp(telemetry);
    operationRoutes(app, telemetry.metrics, () => {
      const stopped = Array.from(worker.failures.keys(), ({ name }) => name);
      return Promise.resolve(stopped.length === 0 ? undefined : `stopped sinks: ${stopped.join(", ")}`);
    });
    await whileListening(await listen(app, options.bind ?? "127.0.0.1:0"), run);
  });
}

async function running(
  config: Config,
  { metrics, log }: Telemetry,
  run: (deployment: Deployment) => Promise<void>,
): Promise<void> {
  const deployment = new Deployment(config, metrics, log);
  deployment.listenForCommits();
  measurePromotions(deployment, metrics);
  try {
    await run(deployment);
  } finally {
    await deployment.close();
  }
}

/** Promotes for as long as the work lasts. */
async function promoting(deployment: Deployment, { log }: Telemetry, work: Promise<void>): Promise<void> {
  const ending = new AbortController();
  const promoted = keepPromoted(deployment, log, false, ending.signal);
  await work.finally(() => {
    ending.abort();
    return promoted;
  });
}

async function whileListening(server: Listening, run: () => Promise<void>): Promise<void> {
  try {
    await print(`OMNIGRAPH_LISTEN_ADDR=${server.address}\n`);
    await run();
  } finally {
    await server.close();
  }
}
