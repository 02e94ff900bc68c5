/** Reads a running worker's configuration again, and applies what can be applied without a restart. */
import { isDeepStrictEqual } from "node:util";
import type { Logger } from "pino";
import { messageOf } from "../../feed/errors.js";
import type { Deployment } from "../app/deployment.js";
import type { Config } from "../config/config-shape.js";
import { readConfig } from "../config/read-config.js";
import { promotedBranches } from "./promotions.js";
import type { Worker } from "./worker.js";

export interface ReloadOptions {
  readonly path: string;
  /** The one that the process started with. The server and promotion stay on it. */
  readonly deployment: Deployment;
  readonly worker: Worker;
  readonly log: Logger;
  /** Whether the process also serves the sources. */
  readonly serves: boolean;
}

/** Returns the function that asks for a reload. Reloads take turns, and all the requests made during one share the next. */
export function reloader({ path, deployment: first, worker, log, serves }: ReloadOptions): () => void {
  let current = first;
  const reload = async (): Promise<void> => {
    const config = await readConfig(path);
    // A file without sinks has no default state.
    const state = current.config.state ?? config.state;
    // A sink that began with the old state or leases would lose its checkpoint at the restart, or fight with other workers.
    const blocking = differing({
      state: [state, config.state ?? state],
      coordination: [first.config.coordination, config.coordination],
    });
    if (blocking !== "") {
      log.warn(`nothing was reloaded, because of the change to ${blocking}; restart the process to apply the file`);
      return;
    }
    const next = current.reconfigured({ ...config, state });
    const changes = await worker.reconfigure(next);
    if (changes === undefined) return;
    current = next;
    const waiting = differing({
      server: [first.config.server, config.server],
      promote: [promotions(first.config), promotions(config)],
      ...(serves && { "the served sources": [servedSources(first.config), servedSources(config)] }),
    });
    if (waiting !== "") log.warn(`the change to ${waiting} was not applied; restart the process to apply it`);
    log.info(changes, "the configuration was reloaded");
  };

  let [last, isQueued] = [Promise.resolve(), false];
  return () => {
    if (isQueued) return;
    isQueued = true;
    last = last.then(() => {
      isQueued = false;
      return reload().catch((error: unknown) => log.error(`the old configuration stays in use: ${messageOf(error)}`));
    });
  };
}

/** The names of the pairs that differ, for a message. */
function differing(pairs: Record<string, unknown[]>): string {
  return Object.entries(pairs)
    .flatMap(([name, [before, after]]) => (isDeepStrictEqual(before, after) ? [] : name))
    .join(" and ");
}

function promotions(config: Config): Set<unknown> {
  return new Set(promotedBranches(config).map(([id, branch]) => [config.sources[id]?.store, branch]));
}

/** Of a remote source, a server has only the status of its sinks, under its policy. */
function servedSources({ sources }: Config): Map<string, unknown> {
  return new Map(
    Object.entries(sources).map(([id, source]) => [
      id,
      source.server === undefined ? { ...source, promote: undefined } : source.policy,
    ]),
  );
}
