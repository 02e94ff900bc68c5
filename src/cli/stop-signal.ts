import { setMaxListeners } from "node:events";
import type { Logger } from "pino";

/** The first SIGTERM or SIGINT asks for a clean stop. A second one kills the process, as it would by default. */
export function stopSignal(log?: Logger): AbortSignal {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  const stop = (signal: NodeJS.Signals): void => {
    process.off("SIGTERM", stop).off("SIGINT", stop);
    log?.info({ signal }, "stopping");
    controller.abort();
  };
  process.on("SIGTERM", stop).on("SIGINT", stop);
  return controller.signal;
}
