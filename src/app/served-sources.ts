/** The sources that a server serves. A whole database is served as its tables, which come and go. */
import type { Logger } from "pino";
import { pause } from "../../feed/backoff.js";
import { messageOf } from "../../feed/errors.js";
import type { SourceApi } from "../api/source-api.js";
import { splitId } from "../client/protocol.js";
import type { Deployment } from "./deployment.js";

export class ServedSources {
  /** By id. It changes while `watch` runs. */
  readonly graphs = new Map<string, SourceApi>();
  /** The ids of those behind other servers. */
  readonly remotes: string[] = [];
  private readonly databases: string[] = [];

  static async open(deployment: Deployment, log: Logger): Promise<ServedSources> {
    const served = new ServedSources(deployment, log);
    for (const id of Object.keys(deployment.config.sources)) {
      if (deployment.remote(id) !== undefined) served.remotes.push(id);
      else if (deployment.isDatabase(id)) served.databases.push(id);
      else served.graphs.set(id, await deployment.checkedSource(id));
    }
    for (const id of served.databases) await served.list(id);
    return served;
  }

  private constructor(
    private readonly deployment: Deployment,
    private readonly log: Logger,
  ) {}

  async watch(stop: AbortSignal): Promise<void> {
    const watching = this.databases.map(async (id) => {
      while (!stop.aborted) {
        await this.list(id).catch((error: unknown) => this.log.debug({ source: id }, messageOf(error)));
        await pause(this.deployment.listingMs(id), stop);
      }
    });
    await Promise.all(watching);
  }

  /** A table without a usable key is served too: its history can be read, and a poll says what is wrong. */
  private async list(database: string): Promise<void> {
    const { deployment, graphs } = this;
    const ids = (await deployment.tablesOf(database)).map((table) => `${database}.${table}`);
    for (const id of graphs.keys()) if (splitId(id)[0] === database && !ids.includes(id)) graphs.delete(id);
    for (const id of ids.filter((one) => !graphs.has(one))) {
      const api = await deployment.source(id).catch(() => undefined);
      if (api === undefined) continue;
      graphs.set(id, api);
      await api.poll({}).catch((error: unknown) => this.log.warn({ source: id }, messageOf(error)));
    }
  }
}
