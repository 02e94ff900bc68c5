/**
 * The checkpoint of a sink whose output cannot hold one. It is a stored format: numbered records under
 * `sinks/<name>-<digest>/checkpoint/`, each `{"format":1,"checkpoint":"…","output":{…}}`. The highest number counts.
 *
 * A record is created only if absent, so of two writers at one number only one goes on. That is the fence.
 */
import { hash } from "node:crypto";
import { GraphfeedError } from "../../feed/errors.js";
import { refuseNewerFormat, TakenOver } from "../../feed/sink.js";
import { membersOf } from "../../feed/values/json-reader.js";
import type { ObjectStore } from "./object-store.js";

const FORMAT = 1;
const DIGITS = 16;
const ATTEMPTS = 20;

export interface CheckpointRecord {
  /** Absent until the first delivery. */
  readonly checkpoint?: string | undefined;
  /** What the sink must know about its output. */
  readonly output?: Readonly<Record<string, unknown>> | undefined;
}

/** The digest keeps apart names that differ only in case. */
export function sinkFolder(sink: string): string {
  return `sinks/${sink}-${hash("sha256", sink).slice(0, 8)}`;
}

export class CheckpointLog {
  private readonly folder: string;
  private number = 0;

  constructor(
    private readonly objects: ObjectStore,
    sink: string,
  ) {
    this.folder = `${sinkFolder(sink)}/checkpoint`;
  }

  /** With `afresh`, a damaged record reads as none. */
  async peek(afresh = false): Promise<CheckpointRecord> {
    return (await this.newest(afresh)).record;
  }

  /** Shuts out earlier writers, and answers the last record that any of them wrote. */
  async claim(afresh: boolean): Promise<CheckpointRecord> {
    for (let attempt = 1; ; attempt++) {
      const { number, record } = await this.newest(afresh);
      this.number = number;
      try {
        // A damaged record must not turn into a first run, should the process end before its caller writes.
        await this.append(record === DAMAGED ? "damaged" : JSON.stringify({ format: FORMAT, ...record }));
        return record;
      } catch (error) {
        if (!(error instanceof TakenOver) || attempt === ATTEMPTS) throw error;
      }
    }
  }

  write(record: CheckpointRecord): Promise<void> {
    return this.append(JSON.stringify({ format: FORMAT, ...record }));
  }

  damaged(): GraphfeedError {
    return new GraphfeedError(
      "conflict",
      `the checkpoint in ${this.objects.locate(this.folder)} is damaged. Restore it, or choose a position with graphfeed sink reset`,
    );
  }

  private async append(text: string): Promise<void> {
    const next = this.number + 1;
    const created = await this.objects.create(this.key(next), Buffer.from(`${text}\n`));
    // A later writer removes the records before its own, so that creating one proves nothing by itself.
    const numbers = await this.numbers();
    if (!created || numbers.some((number) => number > next))
      throw new TakenOver("another worker took the sink over. Let several workers share it through coordination.redis");
    this.number = next;
    for (const old of numbers.filter((number) => number < next)) await this.objects.remove(this.key(old));
  }

  private async newest(afresh: boolean): Promise<{ number: number; record: CheckpointRecord }> {
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      const number = Math.max(0, ...(await this.numbers()));
      if (number === 0) return { number, record: {} };
      const bytes = await this.objects.read(this.key(number));
      if (bytes === undefined) continue;
      const { format, checkpoint, output } = Object.fromEntries(membersOf(bytes.toString().replace(/^\uFEFF/, "")));
      refuseNewerFormat(format, FORMAT, this.objects.locate(this.folder));
      if (format === FORMAT && (checkpoint === undefined || typeof checkpoint === "string"))
        return {
          number,
          record: { checkpoint, output: output ? Object.fromEntries(Object.entries(output)) : undefined },
        };
      if (afresh) return { number, record: DAMAGED };
      throw this.damaged();
    }
    throw new GraphfeedError("service_unavailable", "the checkpoint keeps being replaced before it can be read");
  }

  private async numbers(): Promise<number[]> {
    return (await this.objects.list(this.folder)).filter((name) => /^\d+$/.test(name)).map(Number);
  }

  private key(number: number): string {
    return `${this.folder}/${String(number).padStart(DIGITS, "0")}`;
  }
}

const DAMAGED: CheckpointRecord = {};
