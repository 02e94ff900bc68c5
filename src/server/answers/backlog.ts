/** Where answers wait for their readers: in memory up to a limit, and past it in temporary files. */
import { Gauge, type Registry } from "prom-client";
import { TempSpill } from "../../../connectors/objects/temp-spill.js";
import { AtLimit } from "../failures.js";

export interface BacklogLimits {
  /** In memory. */
  readonly waitingBytes: number;
  /** In temporary files. */
  readonly spilledBytes: number;
}

export const BACKLOG_LIMITS: BacklogLimits = { waitingBytes: 64 << 20, spilledBytes: 2 * 2 ** 30 };

/** What a connection may hold outside the backlog. An answer of at most this size is never refused. */
export const SMALL_BYTES = 64 << 10;
const SLICE_BYTES = 128 << 10;

/** One answer's bytes, for all the readers that share them. */
export class Kept {
  readers = 0;

  constructor(
    readonly length: number,
    private readonly store: Buffer | TempSpill,
    /** It fails if the temporary file cannot be written. */
    readonly ready: Promise<unknown> | undefined,
    private readonly free: () => void,
  ) {}

  /** The next bytes to send. A slice of a file takes memory of its own, so it is smaller. */
  slice(start: number): Buffer | Promise<Buffer> {
    const { store, length } = this;
    if (store instanceof TempSpill) return store.read(start, Math.min(SMALL_BYTES, length - start));
    return store.subarray(start, start + SLICE_BYTES);
  }

  release(): void {
    if (--this.readers === 0) this.free();
  }
}

export class Backlog {
  private readonly limits: BacklogLimits;
  private readonly used = { memory: 0, file: 0 };
  private readonly kept = new WeakMap<Buffer, Kept>();
  private readonly spilling = new Set<Promise<unknown>>();

  constructor(metrics: Registry, limits: Partial<BacklogLimits> = {}) {
    this.limits = { ...BACKLOG_LIMITS, ...limits };
    const { used } = this;
    new Gauge({
      name: "graphfeed_http_waiting_answer_bytes",
      help: "Answers that wait for their readers, by where they are kept",
      labelNames: ["place"],
      registers: [metrics],
      collect() {
        for (const [place, bytes] of Object.entries(used)) this.set({ place }, bytes);
      },
    });
  }

  /** Takes room in memory, if there is any, and returns the way to give it back. */
  reserve(bytes: number): (() => void) | undefined {
    return this.used.memory + bytes > this.limits.waitingBytes ? undefined : this.take("memory", bytes);
  }

  /** The caller must release it. With no room anywhere it is refused, unless it is `vital`, and then stays in memory. */
  async keep(bytes: Buffer, vital: boolean): Promise<Kept> {
    const shared = this.kept.get(bytes);
    let kept = shared !== undefined && shared.readers > 0 ? shared : this.store(bytes);
    try {
      if (kept === undefined) throw new Error("the temporary files are at their limit");
      this.kept.set(bytes, kept);
      kept.readers++;
      await kept.ready;
    } catch (cause) {
      kept?.release();
      const message = "this server has no room for more responses that wait for slow readers; try again";
      if (!vital) throw new AtLimit(message, "answers_waiting", { cause });
      kept = new Kept(bytes.length, bytes, undefined, this.take("memory", bytes.length));
      kept.readers++;
    }
    return kept;
  }

  /** An answer on its way to a file is still in memory, so no more should be made until those are written. */
  async settled(): Promise<void> {
    if (this.spilling.size > 0) await Promise.allSettled(this.spilling);
  }

  private store(bytes: Buffer): Kept | undefined {
    const { length } = bytes;
    const free = this.reserve(length);
    if (free !== undefined) return new Kept(length, bytes, undefined, free);
    if (this.used.file + length > this.limits.spilledBytes) return undefined;
    const [spill, freeFile] = [new TempSpill(), this.take("file", length)];
    const writing = spill.put(bytes).finally(() => this.spilling.delete(writing));
    this.spilling.add(writing);
    return new Kept(length, spill, writing, () => {
      freeFile();
      void spill.close();
    });
  }

  private take(place: keyof Backlog["used"], bytes: number): () => void {
    this.used[place] += bytes;
    return () => void (this.used[place] -= bytes);
  }
}
