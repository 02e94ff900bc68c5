/** Promotion in the background, for the sources that ask for it, and its metric. */
import type { Logger } from "pino";
import { Gauge, type Registry } from "prom-client";
import { backoffMs, pause } from "../../feed/backoff.js";
import { messageOf } from "../../feed/errors.js";
import { MAIN } from "../../feed/wire.js";
import type { SourceApi } from "../api/source-api.js";
import type { Deployment } from "../app/deployment.js";
import { writerOf } from "../client/api.js";
import type { Config } from "../config/config-shape.js";
import { promote } from "../graph/promote/promote.js";
import { promotionsOf } from "../graph/promote/promoted-table.js";
import { LiveFeed } from "../push/live-feed.js";
import { isLasting } from "./lasting.js";
import { ATTEMPTS_WHEN_ONCE } from "./sink-runner.js";

/** Commits that come faster share a version of the table. */
const LEAST_GAP_MS = 1000;
/** A rebuild by command, or a foreign write, moves no head. */
const LOOK_MS = 30_000;

export function promotedBranches({ sources }: Config): [source: string, branch: string][] {
  return Object.entries(sources).flatMap(([id, { promote: asked = false }]) =>
    (asked === true ? [MAIN] : asked === false ? [] : asked).map((branch): [string, string] => [id, branch]),
  );
}

export function measurePromotions(deployment: Deployment, metrics: Registry): void {
  const { sources } = deployment.config;
  const graphs = Object.keys(sources).filter((id) => sources[id]?.store !== undefined);
  const watched = [
    ...graphs.map((id): [string, string] => [id, MAIN]),
    ...promotedBranches(deployment.config).filter(([, branch]) => branch !== MAIN),
  ];
  new Gauge({
    name: "graphfeed_promotion_pins",
    help: "Types by whether their promoted table holds the head's rows",
    labelNames: ["source", "branch", "state"],
    registers: [metrics],
    async collect() {
      for (const [source, branch] of watched) {
        const states = await deployment
          .source(source)
          .then((api) => promotionStates(api, branch))
          .catch(() => undefined);
        for (const state of ["promoted", "pending", "blocked"]) {
          if (states === undefined) this.remove({ source, branch, state });
          else this.set({ source, branch, state }, states.filter((one) => one === state).length);
        }
      }
    },
  });
}

/** Most graphs are never promoted, and for those one listing spares each scrape a look at every type. */
async function promotionStates(api: SourceApi, branch: string): Promise<(string | undefined)[]> {
  if (branch === MAIN && (await api.writer?.store.objects.list(promotionsOf(MAIN)))?.length === 0)
    return (await api.source.head(MAIN)).commit.pins.map(() => "pending");
  return (await api.snapshot(branch)).datasets.map(({ promotion }) => promotion);
}

/** A failure is logged, and tried again. With `once` each branch is promoted once, and a failure that stays is thrown. */
export async function keepPromoted(
  deployment: Deployment,
  log: Logger,
  once: boolean,
  stop: AbortSignal,
): Promise<void> {
  const wanted = promotedBranches(deployment.config);
  const turn = async (source: string, branch: string): Promise<() => Promise<unknown>> => {
    const graph = await deployment.source(source);
    const head = await graph.source.head(branch);
    const { datasets } = await promote(writerOf(graph).store, branch);
    for (const { dataset_path, blocked_reason } of datasets) {
      const key = `${source} ${branch} ${dataset_path}`;
      if (blocked_reason === undefined) warned.delete(key);
      else if (!warned.has(key))
        log.warn(
          { source, branch, dataset_path },
          `promotion is blocked: ${blocked_reason}. Run graphfeed promote --rebuild`,
        );
      if (blocked_reason !== undefined) warned.add(key);
    }
    return () => LiveFeed.of(graph.source).heads.moved(head, LOOK_MS, stop);
  };
  const warned = new Set<string>();
  const keep = async ([source, branch]: [string, string]): Promise<void> => {
    for (let failures = 0; !stop.aborted;) {
      try {
        const moved = await turn(source, branch);
        if (once) return;
        failures = 0;
        await Promise.all([moved(), pause(LEAST_GAP_MS, stop)]);
      } catch (error) {
        failures++;
        if (once && (isLasting(error) || failures >= ATTEMPTS_WHEN_ONCE)) throw error;
        // With several processes, all but one find the table taken.
        log[failures > 3 ? "warn" : "debug"]({ source, branch }, `promotion will be tried again: ${messageOf(error)}`);
        await pause(backoffMs(failures), stop);
      }
    }
  };
  if (once) for (const one of wanted) await keep(one);
  else await Promise.all(wanted.map(keep));
}
