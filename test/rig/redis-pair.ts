/** A Redis primary and its replica, behind one address that follows the primary. */
import { setTimeout as sleep } from "node:timers/promises";
import { type RunningRedis, startRedis } from "./redis.js";
import { type Relay, startRelay } from "./relay.js";

const PATIENCE_MS = 120_000;

export class RedisPair {
  static async start(...settings: string[]): Promise<RedisPair> {
    const start = (): Promise<RunningRedis> => startRedis("--repl-diskless-sync-delay", "0", ...settings);
    const [primary, replica] = [await start(), await start()];
    await replica.cli("REPLICAOF", "127.0.0.1", new URL(primary.url).port);
    return new RedisPair(primary, replica, await startRelay(primary.url));
  }

  private constructor(
    public primary: RunningRedis,
    public replica: RunningRedis,
    readonly relay: Relay,
  ) {}

  get url(): string {
    return `redis://${this.relay.address}`;
  }

  /** Redis's own FAILOVER. The connections to the old primary stay open. */
  async failOver(): Promise<void> {
    const { primary, replica } = this;
    await until(primary, /state=online/);
    await primary.cli("FAILOVER");
    await until(replica, /role:master/);
    [this.primary, this.replica] = [replica, primary];
    this.relay.moveTo(replica.url);
    await until(primary, /master_failover_state:no-failover/);
  }

  async stop(): Promise<void> {
    this.relay.stop();
    await Promise.all([this.primary.stop(), this.replica.stop()]);
  }
}

async function until(redis: RunningRedis, state: RegExp): Promise<void> {
  const deadline = performance.now() + PATIENCE_MS;
  while (!state.test((await redis.cli("INFO", "replication")).join())) {
    if (performance.now() > deadline) throw new Error(`Redis never reported ${state.source}`);
    await sleep(50);
  }
}
