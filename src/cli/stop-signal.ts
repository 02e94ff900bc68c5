import { setMaxListeners } from "node:events";
import type { Logger } from "pino";

export const STOP_SIGNALS = ["SIGTERM", "SIGINT"] as const;

/**
 * The first SIGTERM or SIGINT asks for a clean stop. A second one kills the process, as it would by default.
 *
 * On a terminal, SIGHUP says that it has closed, and is a clean stop too. Elsewhere it comes from log rotation, a service
 * manager's reload or the end of a session under `nohup`, none of which wants the process to end. There it calls `reload`.
 *
 * A terminal that still answers proves nothing: some send the signal just before they close.
 */
export function stopSignal(log?: Logger, reload?: () => void): AbortSignal {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  const stop = (signal: NodeJS.Signals): void => {
    for (const known of STOP_SIGNALS) process.off(known, stop);
    log?.info({ signal }, "stopping");
    controller.abort();
  };
  const goOn = (signal: NodeJS.Signals): void =>
    log?.warn({ signal }, "the signal is ignored; restart the process to have it read its configuration again");
  for (const signal of STOP_SIGNALS) process.on(signal, stop);
  process.on("SIGHUP", process.stdout.isTTY || process.stderr.isTTY ? stop : (reload ?? goOn));
  return controller.signal;
}
