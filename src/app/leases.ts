/** Which process works on a sink. That is all a lease decides: the sink's own fence keeps its output right. */
import type { RedisCoordination } from "../../connectors/redis/coordination.js";

const LEASE_MS = 10_000;
const LONGEST_RENEWAL_MS = 1000;
/** Long enough for a waiting process to take a sink that was let go, and to report its new load. */
const HANDOVER_MS = 1500;

export interface Lease {
  /** The lease is lost, or wanted by a process with less to do. */
  readonly ended: AbortSignal;
  /** Asks Redis. While that is out of reach, the lease holds until its time is up. */
  readonly holds: () => Promise<boolean>;
  release(): Promise<void>;
}

export class Leases {
  private readonly held = new Set<string>();
  private handedOver = { sink: "", until: 0 };

  constructor(
    private readonly redis: RedisCoordination,
    readonly milliseconds = LEASE_MS,
  ) {}

  /** Undefined while another process has it. With `shares`, the two even out their sinks. */
  async take(sink: string, shares: boolean): Promise<Lease | undefined> {
    const { redis, held, milliseconds } = this;
    if (this.handedOver.sink === sink && performance.now() < this.handedOver.until) return undefined;
    let expiry = performance.now() + milliseconds;
    if (!(await redis.claim(sink, milliseconds, shares ? held.size : undefined)).held) return undefined;
    held.add(sink);

    const ending = new AbortController();
    const settle = (kept: boolean): boolean => {
      if (!kept || performance.now() > expiry) ending.abort();
      return !ending.signal.aborted;
    };
    const renew = async (): Promise<void> => {
      const asked = performance.now();
      const claim = await redis.claim(sink, milliseconds, undefined).catch(() => undefined);
      if (claim?.held === true) expiry = asked + milliseconds;
      if (!settle(claim?.held !== false) || !shares || performance.now() < this.handedOver.until) return;
      if (claim?.rivals.some((load) => load <= held.size - 2) !== true) return;
      this.handedOver = { sink, until: performance.now() + HANDOVER_MS };
      ending.abort();
    };
    const timer = setInterval(() => void renew(), Math.min(LONGEST_RENEWAL_MS, milliseconds / 4));
    return {
      ended: ending.signal,
      holds: async () => settle(!(await redis.heldByAnother(sink).catch(() => false))),
      release: async () => {
        clearInterval(timer);
        held.delete(sink);
        await redis.release(sink).catch(() => undefined);
      },
    };
  }
}
